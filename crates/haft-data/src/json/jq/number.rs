//! Numbers as exact fractions, so that prices add up and long ids stay apart.

use std::{cmp::Ordering, fmt, rc::Rc};

use dashu_int::{IBig, ops::BitTest};
use dashu_ratio::RBig;

use super::{
    doubts::Doubt,
    meter::{self, Charge},
};
use crate::{calculator, error::Error};

/// The digits of a number, and the size of its exponent.
const MAX_DIGITS: usize = 10_000;
const MAX_BITS: usize = (MAX_DIGITS as f64 * std::f64::consts::LOG2_10) as usize + 1;

/// A sum of many quotients has an ever longer denominator. Past this, it is rounded.
const MAX_DENOMINATOR_BITS: usize = 1024;
const KEPT_DIGITS: usize = 100;

#[derive(Clone)]
pub(super) enum Number {
    Small(i64),
    Fraction(Rc<Fraction>),
}

pub(super) struct Fraction {
    _charge: Charge,
    value: RBig,
    /// As it was written, unless it was calculated.
    spelling: Option<Box<str>>,
}

impl Number {
    /// Reads a decimal such as `-1.5e3`, or gives `None` if `text` is not one.
    pub(super) fn parse(text: &str) -> Option<Number> {
        if let Ok(small) = text.parse() {
            return Some(Number::Small(small));
        }
        if !is_decimal(text) {
            return None;
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse::<isize>().unwrap_or(isize::MAX);
        if mantissa.len() > MAX_DIGITS || exponent.unsigned_abs() > MAX_DIGITS {
            out_of_range();
        }
        let digits: IBig = [whole, decimals].concat().parse().ok()?;
        let value = RBig::from(digits) * RBig::from(10).pow(exponent - decimals.len() as isize);
        // `+1.5`, `.5` and `01.5` are numbers to `tonumber`, but not to JSON.
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Some(if is_json { Number::fraction(value, Some(text)) } else { Number::new(value) })
    }

    pub(super) fn new(mut value: RBig) -> Number {
        if value.is_int()
            && let Ok(small) = i64::try_from(value.numerator())
        {
            return Number::Small(small);
        }
        if value.numerator().bit_len().abs_diff(value.denominator().bit_len()) > MAX_BITS {
            out_of_range();
        }
        if value.denominator().bit_len() > MAX_DENOMINATOR_BITS {
            let rounded = calculator::round(&value, KEPT_DIGITS);
            if rounded != value {
                Doubt::Rounded.raise();
            }
            value = rounded;
        }
        Number::fraction(value, None)
    }

    /// The shortest decimal that stands for a float, or `None` for NaN.
    pub(super) fn from_float(float: f64) -> Option<Number> {
        if float.is_infinite() {
            meter::stop(Error::limit("A function such as `exp` or `log` has no finite value."));
        }
        Number::parse(&format!("{float:e}")).map(|number| Number::new(number.value()))
    }

    fn fraction(value: RBig, spelling: Option<&str>) -> Number {
        pay_for(&value);
        let heap = bits(&value) / 8 + spelling.map_or(0, str::len);
        let charge = Charge::new(2 * size_of::<Fraction>() + heap);
        Number::Fraction(Rc::new(Fraction {
            _charge: charge,
            value,
            spelling: spelling.map(Box::from),
        }))
    }

    /// The exact value. This pays for one operation on it.
    pub(super) fn value(&self) -> RBig {
        match self {
            Number::Small(small) => RBig::from(*small),
            Number::Fraction(fraction) => {
                pay_for(&fraction.value);
                fraction.value.clone()
            }
        }
    }

    /// The value to calculate with. `1e999` stands for infinity, which only compares.
    pub(super) fn operand(&self) -> RBig {
        if self.is_infinite() {
            meter::stop(Error::invalid(
                "A value is infinite, and cannot be calculated with. Leave such values out with \
                 `select(fabs < 1e999)`.",
            ));
        }
        self.value()
    }

    pub(super) fn negated(&self) -> Number {
        let value = -self.value();
        if !self.is_infinite() {
            return Number::new(value);
        }
        let spelling = if value < RBig::ZERO { "-1e999" } else { "1e999" };
        Number::fraction(value, Some(spelling))
    }

    fn is_infinite(&self) -> bool {
        let Number::Fraction(fraction) = self else { return false };
        matches!(fraction.spelling.as_deref(), Some("1e999" | "-1e999"))
    }

    pub(super) fn to_isize(&self) -> Option<isize> {
        match self {
            Number::Small(small) => isize::try_from(*small).ok(),
            Number::Fraction(fraction) if fraction.value.is_int() => {
                isize::try_from(fraction.value.numerator()).ok()
            }
            Number::Fraction(_) => None,
        }
    }

    pub(super) fn to_float(&self) -> f64 {
        self.value().to_f64().value()
    }

    /// Applies an operator: as `small` if the operands and the result fit, and otherwise as `exact`.
    pub(super) fn combine(
        &self,
        other: &Number,
        small: fn(i64, i64) -> Option<i64>,
        exact: fn(RBig, RBig) -> RBig,
    ) -> Number {
        if let (Number::Small(a), Number::Small(b)) = (self, other)
            && let Some(result) = small(*a, *b)
        {
            return Number::Small(result);
        }
        Number::new(exact(self.operand(), other.operand()))
    }

    pub(super) fn power(&self, exponent: &Number) -> Option<Number> {
        let base = self.operand();
        let whole = exponent.to_isize().filter(|&times| times >= 0 || !base.is_zero());
        match whole {
            Some(times) if bits(&base).saturating_mul(times.unsigned_abs()) <= 4 * MAX_BITS => {
                let power = base.pow(times);
                pay_for(&power);
                Some(Number::new(power))
            }
            _ => Number::from_float(self.to_float().powf(exponent.to_float())),
        }
    }

    pub(super) fn compare(&self, other: &Number) -> Ordering {
        match (self, other) {
            (Number::Small(a), Number::Small(b)) => a.cmp(b),
            _ => self.value().cmp(&other.value()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Small(small) => small.fmt(f),
            Number::Fraction(fraction) => match &fraction.spelling {
                Some(spelling) => f.write_str(spelling),
                None => {
                    let decimal = calculator::Decimal::of_fraction(self.value());
                    if decimal.rounding.is_some() {
                        Doubt::Rounded.raise();
                    }
                    f.write_str(&decimal.text)
                }
            },
        }
    }
}

/// Whether `text` is a number in digits, unlike `inf` and `NaN`.
pub(super) fn is_decimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte))
        && text.parse::<f64>().is_ok()
}

fn bits(value: &RBig) -> usize {
    value.numerator().bit_len() + value.denominator().bit_len()
}

/// Reducing a fraction takes time by the square of its length.
fn pay_for(value: &RBig) {
    let words = bits(value) / 64;
    meter::spend(1 + words + words * words / 64);
}

fn out_of_range() -> ! {
    meter::stop(Error::limit(format!(
        "A number is outside the range from 1e-{MAX_DIGITS} to 1e{MAX_DIGITS}, or has more than \
         {MAX_DIGITS} digits."
    )))
}
