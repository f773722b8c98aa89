//! The operators, on fractions that stay exact for as long as they can.

use std::{cell::Cell, ops::Neg};

use dashu_float::{ConstCache, Context, DBig, FpResult, Repr, round::mode::HalfAway};
use dashu_int::{
    IBig, Sign, UBig,
    ops::{Abs, BitTest, UnsignedAbs},
};
use dashu_ratio::RBig;

use crate::{
    budget::Budget,
    error::{Error, Result},
};

/// The digits of a numerator or a denominator, and so the range of all numbers.
pub(super) const MAX_DIGITS: usize = 10_000;
/// The same bound in bits.
const MAX_BITS: usize = (MAX_DIGITS as f64 * std::f64::consts::LOG2_10) as usize + 1;
/// The natural logarithm of the largest number, beyond which `exp` is not even tried.
const MAX_LOGARITHM: usize = (MAX_DIGITS as f64 * std::f64::consts::LN_10) as usize + 1;

/// The largest angle, as a power of ten.
const MAX_ANGLE: isize = 300;

/// The last digits of an approximation, which rounding errors may have reached.
const DOUBTFUL_DIGITS: usize = 10;

/// A function that can only be approximated.
pub(super) type Transcendental =
    fn(&Context<HalfAway>, &Repr<10>, Option<&mut ConstCache>) -> FpResult<DBig>;

#[derive(Clone)]
pub(super) struct Number {
    pub(super) value: RBig,
    /// False once anything on the way to `value` was rounded or approximated.
    pub(super) exact: bool,
}

impl Number {
    pub(super) fn exact(value: impl Into<RBig>) -> Number {
        Number { value: value.into(), exact: true }
    }

    pub(super) fn is_negative(&self) -> bool {
        self.value.sign() == Sign::Negative
    }

    /// Whether the size is below ten to the power of `exponent`.
    fn is_below(&self, exponent: isize) -> bool {
        self.value.clone().abs() < ten_to(exponent)
    }
}

impl Neg for Number {
    type Output = Number;

    fn neg(self) -> Number {
        Number { value: -self.value, ..self }
    }
}

/// Arithmetic at one precision.
pub(super) struct Arithmetic<'a> {
    /// The significant digits of an approximation. Always more than [`DOUBTFUL_DIGITS`].
    digits: usize,
    budget: &'a Budget<'a>,
    /// Whether any result so far was rounded to `digits`.
    approximated: Cell<bool>,
}

impl<'a> Arithmetic<'a> {
    pub(super) fn new(digits: usize, budget: &'a Budget<'a>) -> Arithmetic<'a> {
        Arithmetic { digits, budget, approximated: Cell::new(false) }
    }

    /// Whether another precision might have given another result.
    pub(super) fn has_approximated(&self) -> bool {
        self.approximated.get()
    }

    /// Admits the result of an operation: pays for it, and rounds it if it has grown too long.
    pub(super) fn number(&self, value: RBig, exact: bool) -> Result<Number> {
        self.budget.spend(1 + bits(&value) / 64)?;
        if value.numerator().bit_len().abs_diff(value.denominator().bit_len()) > MAX_BITS {
            return Err(out_of_range());
        }
        if exact && bits(&value) <= MAX_BITS {
            return Ok(Number::exact(value));
        }
        self.approximated.set(true);
        Ok(Number { value: fraction(float(&value, self.digits).repr()), exact: false })
    }

    /// Makes a round number of an approximation that differs from one only in its doubtful digits.
    /// Otherwise the square of `sqrt(2)` might have a floor of 1.
    pub(super) fn snap_to_round(&self, x: &Number) -> Number {
        if x.exact {
            return x.clone();
        }
        let trusted = float(&x.value, self.digits - DOUBTFUL_DIGITS).into_repr();
        let is_round = trusted.digits() <= self.digits / 2;
        if is_round { Number { value: fraction(&trusted), exact: false } } else { x.clone() }
    }

    pub(super) fn add(&self, a: &Number, b: &Number) -> Result<Number> {
        let sum = &a.value + &b.value;
        let exact = a.exact && b.exact;
        // Where approximations cancel out, all that is left is their error.
        let is_error = !exact
            && (&sum * ten_to((self.digits - DOUBTFUL_DIGITS) as isize)).abs()
                < a.value.clone().abs();
        self.number(if is_error { RBig::ZERO } else { sum }, exact)
    }

    pub(super) fn multiply(&self, a: &Number, b: &Number) -> Result<Number> {
        self.number(&a.value * &b.value, a.exact && b.exact)
    }

    pub(super) fn divide(&self, a: &Number, b: &Number) -> Result<Number> {
        if b.value.is_zero() {
            return Err(Error::invalid("Division by zero."));
        }
        self.number(&a.value / &b.value, a.exact && b.exact)
    }

    pub(super) fn floor_divide(&self, a: &Number, b: &Number) -> Result<Number> {
        self.whole(&self.divide(a, b)?, RBig::floor)
    }

    /// What is left over, with the sign of `a`.
    pub(super) fn remainder(&self, a: &Number, b: &Number) -> Result<Number> {
        let times = self.whole(&self.divide(a, b)?, RBig::trunc)?;
        self.add(a, &-self.multiply(&times, b)?)
    }

    /// What is left over, with the sign of `b`.
    pub(super) fn modulo(&self, a: &Number, b: &Number) -> Result<Number> {
        self.add(a, &-self.multiply(&self.floor_divide(a, b)?, b)?)
    }

    /// Rounds to a whole number.
    pub(super) fn whole(&self, x: &Number, round: fn(&RBig) -> IBig) -> Result<Number> {
        let x = self.snap_to_round(x);
        // The error of an approximation matters only at a whole or a half, where rounding jumps.
        let certain = x.exact || *x.value.denominator() > UBig::from(2u8);
        self.number(round(&x.value).into(), certain)
    }

    pub(super) fn power(&self, base: &Number, exponent: &Number) -> Result<Number> {
        let exponent = self.snap_to_round(exponent);
        let times = exponent.value.numerator();
        let degree = exponent.value.denominator();
        if base.value.is_zero() && exponent.is_negative() {
            return self.divide(&Number::exact(1), base);
        }
        if base.is_negative() {
            if !degree.bit(0) {
                return Err(Error::invalid("That root of a negative number is not real."));
            }
            let size = self.power(&-base.clone(), &exponent)?;
            return Ok(if times.bit(0) { -size } else { size });
        }
        if let Some(value) =
            exact_root(&base.value, degree).and_then(|root| exact_power(root, times))
        {
            return self.number(value, base.exact && exponent.exact);
        }
        self.exp(&self.multiply(&exponent, &self.approximate(Context::ln, base)?)?)
    }

    pub(super) fn exp(&self, x: &Number) -> Result<Number> {
        if x.value.clone().abs() > MAX_LOGARITHM.into() {
            return Err(out_of_range());
        }
        self.approximate(Context::exp, x)
    }

    /// A function of an angle.
    pub(super) fn periodic(&self, function: Transcendental, x: &Number) -> Result<Number> {
        // Taking off the whole turns needs as many digits of pi as the angle has.
        if !x.is_below(MAX_ANGLE) {
            return Err(Error::limit(format!("The angle is over 1e{MAX_ANGLE}.")));
        }
        let result = self.approximate(function, x)?;
        // The sine of an approximation of pi is only the error of that.
        let is_error = !x.exact && !x.is_below(0) && result.is_below(-(self.digits as isize) / 2);
        if is_error { self.number(RBig::ZERO, false) } else { Ok(result) }
    }

    pub(super) fn pi(&self) -> Result<Number> {
        self.budget.spend(self.digits)?;
        self.number(fraction(DBig::pi(self.digits).repr()), false)
    }

    pub(super) fn approximate(&self, function: Transcendental, x: &Number) -> Result<Number> {
        // All of an exact argument counts: the sine of 10^60 + 1 is not that of 10^60.
        let width = self.digits + if x.exact { bits(&x.value) / 3 } else { 0 };
        self.budget.spend(4 * width + width * width / 500)?;
        let argument = float(&self.snap_to_round(x).value, width);
        let result = match function(&Context::new(self.digits), argument.repr(), None) {
            Ok(result) if !result.value_ref().repr().is_infinite() => result,
            _ => return Err(Error::invalid("It has no real value there.")),
        };
        // A function is rational at a trivial point or two, such as exp(0), and nowhere else.
        let exact = x.exact && (x.value.is_zero() || x.value.is_one());
        let value = fraction(result.value().repr());
        self.number(value.clone(), exact && value.is_int())
    }
}

/// The `degree`th root of a number that is not negative, if it is a fraction.
fn exact_root(x: &RBig, degree: &UBig) -> Option<RBig> {
    if x.is_zero() || x.is_one() || degree.is_one() {
        return Some(x.clone());
    }
    let degree = usize::try_from(degree).ok().filter(|&degree| degree < bits(x))?;
    let root = |n: &UBig| Some(n.nth_root(degree)).filter(|root| root.pow(degree) == *n);
    Some(RBig::from_parts(root(&x.numerator().unsigned_abs())?.into(), root(x.denominator())?))
}

/// A whole power of a number that is not negative, unless it is far too long.
fn exact_power(x: RBig, times: &IBig) -> Option<RBig> {
    if x.is_zero() || x.is_one() {
        return Some(if times.is_zero() { RBig::ONE } else { x });
    }
    let times = isize::try_from(times).ok()?;
    let least_bits = (bits(&x) - 1).checked_mul(times.unsigned_abs())?;
    if least_bits > MAX_BITS {
        return None;
    }
    Some(x.pow(times))
}

/// The length of the longer of a fraction's two parts.
fn bits(x: &RBig) -> usize {
    x.numerator().bit_len().max(x.denominator().bit_len())
}

/// The nearest decimal of so many digits. `RBig::to_float` rounds twice, and can miss it.
pub(super) fn float(x: &RBig, digits: usize) -> DBig {
    let quotient = Context::new(digits).div_int(x.numerator(), x.denominator());
    quotient.expect("a fraction has a denominator, and no huge exponent").value()
}

/// The exact value of a decimal.
pub(super) fn fraction(x: &Repr<10>) -> RBig {
    if x.significand().is_zero() {
        return RBig::ZERO;
    }
    RBig::from(x.significand().clone()) * ten_to(x.exponent())
}

pub(super) fn ten_to(exponent: isize) -> RBig {
    RBig::from(10).pow(exponent)
}

pub(super) fn out_of_range() -> Error {
    Error::limit(format!(
        "A number is outside the range from 1e-{MAX_DIGITS} to 1e{MAX_DIGITS}. Work with its logarithm."
    ))
}
