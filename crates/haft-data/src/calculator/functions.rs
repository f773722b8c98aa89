//! The functions and constants that an expression can name.

use std::cmp::Ordering;

use dashu_float::Context;
use dashu_int::{
    IBig, UBig,
    ops::{Abs, Gcd, UnsignedAbs},
};
use dashu_ratio::RBig;
use haft_wording::unknown;

use super::{
    arithmetic::{Arithmetic, MAX_DIGITS, Number, Transcendental, ten_to},
    statistics,
};
use crate::error::{Error, ErrorKind, Result};

type Unary = fn(&Arithmetic<'_>, &Number) -> Result<Number>;
type Binary = fn(&Arithmetic<'_>, &Number, &Number) -> Result<Number>;

/// How a function is applied, which also says how many arguments it takes.
#[derive(Clone, Copy)]
pub(super) enum Function {
    Approximate(Transcendental),
    One(Unary),
    Two(Binary),
    OneOrTwo(Unary, Binary),
    /// Combines any number of arguments, from the left.
    Fold(Binary),
    /// Takes any number of arguments, all at once.
    List(fn(&Arithmetic<'_>, &[Number]) -> Result<Number>),
}

use Function::{Approximate, Fold, List, One, OneOrTwo, Two};

const CONSTANTS: [&str; 3] = ["pi", "tau", "e"];

/// Each function, under the name that is suggested and then any others.
const FUNCTIONS: &[(&[&str], Function)] = &[
    (&["sqrt"], One(sqrt)),
    (&["cbrt"], One(|math, x| root(math, x, &Number::exact(3)))),
    (&["root"], Two(root)),
    (&["pow", "power"], Two(|math, x, y| math.power(x, y))),
    (&["hypot"], Two(hypot)),
    (&["exp"], One(|math, x| math.exp(x))),
    (&["ln"], Approximate(Context::ln)),
    (&["log"], OneOrTwo(|math, x| math.approximate(Context::ln, x), log)),
    (&["log2"], One(|math, x| log(math, x, &Number::exact(2)))),
    (&["log10"], One(|math, x| log(math, x, &Number::exact(10)))),
    (&["sin"], One(|math, x| math.periodic(Context::sin, x))),
    (&["cos"], One(|math, x| math.periodic(Context::cos, x))),
    (&["tan"], One(|math, x| math.periodic(Context::tan, x))),
    (&["asin", "arcsin"], Approximate(Context::asin)),
    (&["acos", "arccos"], Approximate(Context::acos)),
    (&["atan", "arctan"], Approximate(Context::atan)),
    (&["atan2", "arctan2"], Two(atan2)),
    // These grow like `exp`, which knows where the range ends.
    (&["sinh"], One(|math, x| math.exp(x).and_then(|_| math.approximate(Context::sinh, x)))),
    (&["cosh"], One(|math, x| math.exp(x).and_then(|_| math.approximate(Context::cosh, x)))),
    (&["tanh"], Approximate(Context::tanh)),
    (&["radians"], One(|math, x| math.multiply(x, &degree(math)?))),
    (&["degrees"], One(|math, x| math.divide(x, &degree(math)?))),
    (&["abs", "fabs"], One(|math, x| math.number(x.value.clone().abs(), x.exact))),
    (&["sign"], One(|math, x| math.number(x.value.signum(), x.exact))),
    (&["floor"], One(|math, x| math.whole(x, RBig::floor))),
    (&["ceil", "ceiling"], One(|math, x| math.whole(x, RBig::ceil))),
    (&["trunc", "int"], One(|math, x| math.whole(x, RBig::trunc))),
    (&["round"], OneOrTwo(|math, x| math.whole(x, RBig::round), round)),
    (&["min"], Fold(|_, a, b| Ok(if b.value < a.value { b } else { a }.clone()))),
    (&["max"], Fold(|_, a, b| Ok(if b.value > a.value { b } else { a }.clone()))),
    (&["sum"], Fold(|math, a, b| math.add(a, b))),
    (&["product", "prod"], Fold(|math, a, b| math.multiply(a, b))),
    (&["mean", "avg", "average"], List(statistics::mean)),
    (&["median"], List(statistics::median)),
    (&["mode"], List(statistics::mode)),
    (&["variance"], List(statistics::sample_variance)),
    (&["pvariance"], List(statistics::population_variance)),
    (&["stdev"], List(|math, all| sqrt(math, &statistics::sample_variance(math, all)?))),
    (&["pstdev"], List(|math, all| sqrt(math, &statistics::population_variance(math, all)?))),
    (&["gcd"], Fold(gcd)),
    (&["lcm"], Fold(lcm)),
    (&["factorial", "fact"], One(|math, n| perm(math, n, n))),
    (&["perm", "npr"], Two(perm)),
    (&["comb", "ncr", "choose", "binomial"], Two(comb)),
];

pub(super) fn constant(math: &Arithmetic<'_>, name: &str) -> Option<Result<Number>> {
    Some(match name {
        "pi" => math.pi(),
        "tau" => math.pi().and_then(|pi| math.add(&pi, &pi)),
        "e" => math.exp(&Number::exact(1)),
        _ => return None,
    })
}

pub(super) fn find(name: &str) -> Result<Function> {
    // Libraries disagree on which of the two these names mean.
    if matches!(name, "std" | "stddev" | "sd" | "var") {
        return Err(Error::invalid(format!(
            "`{name}` is ambiguous. Use `stdev` or `variance` for a sample, and `pstdev` or \
             `pvariance` for a whole population."
        )));
    }
    let found = FUNCTIONS.iter().find(|(names, _)| names.contains(&name));
    found.map(|&(_, function)| function).ok_or_else(|| {
        let known: Vec<_> = FUNCTIONS.iter().map(|(names, _)| names[0]).chain(CONSTANTS).collect();
        Error::invalid(unknown("name", name, &known))
    })
}

pub(super) fn call(math: &Arithmetic<'_>, name: &str, arguments: &[Number]) -> Result<Number> {
    let result = match (find(name)?, arguments) {
        (Approximate(function), [x]) => math.approximate(function, x),
        (One(function) | OneOrTwo(function, _), [x]) => function(math, x),
        (Two(function) | OneOrTwo(_, function), [x, y]) => function(math, x, y),
        (Fold(function), [first, rest @ ..]) => {
            rest.iter().try_fold(first.clone(), |so_far, next| function(math, &so_far, next))
        }
        (List(function), all @ [_, ..]) => function(math, all),
        (function, all) => {
            let wanted = match function {
                Two(_) => "two arguments",
                OneOrTwo(..) => "one or two arguments",
                _ => "one argument",
            };
            let given = all.len();
            Err(Error::invalid(format!(
                "It takes {wanted}, not {given}. Each comma starts another."
            )))
        }
    };
    result.map_err(|error| error.about(name))
}

fn sqrt(math: &Arithmetic<'_>, x: &Number) -> Result<Number> {
    root(math, x, &Number::exact(2))
}

fn root(math: &Arithmetic<'_>, x: &Number, degree: &Number) -> Result<Number> {
    math.power(x, &math.divide(&Number::exact(1), degree)?)
}

fn hypot(math: &Arithmetic<'_>, x: &Number, y: &Number) -> Result<Number> {
    root(math, &math.add(&math.multiply(x, x)?, &math.multiply(y, y)?)?, &Number::exact(2))
}

fn log(math: &Arithmetic<'_>, x: &Number, base: &Number) -> Result<Number> {
    let ln = |x| math.approximate(Context::ln, x);
    let log = math.divide(&ln(x)?, &ln(base)?)?;
    // If the nearest whole power gives `x` back, that is the exact logarithm.
    let nearest = Number::exact(log.value.round());
    match math.power(base, &nearest) {
        Ok(power) if x.exact && power.exact && power.value == x.value => Ok(nearest),
        Err(error) if error.kind == ErrorKind::Cancelled => Err(error),
        // A power that is out of range, or too much work, is not `x`.
        _ => Ok(log),
    }
}

fn atan2(math: &Arithmetic<'_>, y: &Number, x: &Number) -> Result<Number> {
    let half_turn = || math.pi().map(|pi| if y.is_negative() { -pi } else { pi });
    let slope = || math.approximate(Context::atan, &math.divide(y, x)?);
    match x.value.cmp(&RBig::ZERO) {
        Ordering::Greater => slope(),
        Ordering::Less => math.add(&slope()?, &half_turn()?),
        Ordering::Equal if y.value.is_zero() => Ok(y.clone()),
        Ordering::Equal => math.divide(&half_turn()?, &Number::exact(2)),
    }
}

fn degree(math: &Arithmetic<'_>) -> Result<Number> {
    math.divide(&math.pi()?, &Number::exact(180))
}

fn round(math: &Arithmetic<'_>, x: &Number, places: &Number) -> Result<Number> {
    let scale = match isize::try_from(integer(math, places)?) {
        Ok(places) if places.unsigned_abs() < MAX_DIGITS => Number::exact(ten_to(places)),
        _ => return Err(Error::limit(format!("It keeps fewer than {MAX_DIGITS} places."))),
    };
    math.divide(&math.whole(&math.multiply(x, &scale)?, RBig::round)?, &scale)
}

fn gcd(math: &Arithmetic<'_>, a: &Number, b: &Number) -> Result<Number> {
    let m = integer(math, a)?.unsigned_abs();
    let n = integer(math, b)?.unsigned_abs();
    let divisor = if m.is_zero() { n } else { m.gcd(n) };
    math.number(divisor.into(), a.exact && b.exact)
}

fn lcm(math: &Arithmetic<'_>, a: &Number, b: &Number) -> Result<Number> {
    match gcd(math, a, b)? {
        divisor if divisor.value.is_zero() => Ok(divisor),
        divisor => math.number((&a.value * &b.value / divisor.value).abs(), divisor.exact),
    }
}

fn perm(math: &Arithmetic<'_>, n: &Number, k: &Number) -> Result<Number> {
    let one = Number { value: RBig::ONE, exact: n.exact && k.exact };
    product(math, one, &natural(math, n)?, &natural(math, k)?, |_| UBig::ONE)
}

fn comb(math: &Arithmetic<'_>, n: &Number, k: &Number) -> Result<Number> {
    let one = Number { value: RBig::ONE, exact: n.exact && k.exact };
    let n = natural(math, n)?;
    let k = natural(math, k)?;
    let k = if k <= n { (&n - &k).min(k) } else { k };
    product(math, one, &n, &k, |taken| taken + 1u8)
}

/// Multiplies by `k` numbers from `n` down, each over its `divisor`. If `k` is huge, the product
/// soon leaves the range.
fn product(
    math: &Arithmetic<'_>,
    mut product: Number,
    n: &UBig,
    k: &UBig,
    divisor: fn(&UBig) -> UBig,
) -> Result<Number> {
    if k > n {
        return math.number(RBig::ZERO, product.exact);
    }
    let mut taken = UBig::ZERO;
    while taken < *k {
        let factor = RBig::from_parts((n - &taken).into(), divisor(&taken));
        product = math.number(product.value * factor, product.exact)?;
        taken += 1u8;
    }
    Ok(product)
}

fn integer(math: &Arithmetic<'_>, x: &Number) -> Result<IBig> {
    match math.snap_to_round(x).value.into_parts() {
        (numerator, denominator) if denominator.is_one() => Ok(numerator),
        _ => Err(Error::invalid("It needs a whole number.")),
    }
}

fn natural(math: &Arithmetic<'_>, x: &Number) -> Result<UBig> {
    integer(math, x)?.try_into().map_err(|_| Error::invalid("It takes no negative number."))
}
