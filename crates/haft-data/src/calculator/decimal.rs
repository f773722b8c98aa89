//! Writing a fraction in decimal.

use dashu_int::ops::UnsignedAbs;
use dashu_ratio::RBig;

use super::arithmetic::{Number, float, fraction, ten_to};

/// The significant digits of a result that is rounded.
const DIGITS: usize = 20;

/// An exact result is written in full if it ends within this many decimal places.
const MAX_PLACES: usize = 100;

/// A fraction that is longer than this helps nobody.
const MAX_FRACTION: usize = 40;

/// A rounded result below ten to this power is written with an exponent.
const MIN_PLAIN_MAGNITUDE: isize = -7;

pub(crate) struct Decimal {
    pub(crate) text: String,
    /// The note that says so, if the text is not the exact value.
    pub(crate) rounding: Option<String>,
}

impl Decimal {
    pub(crate) fn of_fraction(value: RBig) -> Decimal {
        Decimal::of(&Number::exact(value))
    }

    pub(super) fn of(number: &Number) -> Decimal {
        let sign = if number.is_negative() { "-" } else { "" };
        let scaled = &number.value * ten_to(MAX_PLACES as isize);
        if number.exact && scaled.is_int() {
            let digits = scaled.numerator().unsigned_abs().to_string();
            let text = sign.to_owned() + &plain(&digits, -(MAX_PLACES as isize));
            return Decimal { text, rounding: None };
        }

        let rounded = float(&number.value, DIGITS).into_repr();
        let digits = rounded.significand().unsigned_abs().to_string();
        let magnitude = rounded.exponent() + digits.len() as isize - 1;
        let text = if (MIN_PLAIN_MAGNITUDE..DIGITS as isize).contains(&magnitude) {
            format!("{sign}{}", plain(&digits, rounded.exponent()))
        } else {
            format!("{sign}{}e{magnitude}", plain(&digits, 1 - digits.len() as isize))
        };
        if number.exact && fraction(&rounded) == number.value {
            return Decimal { text, rounding: None };
        }
        let mut note = format!("Rounded to {DIGITS} significant digits.");
        let ratio = number.value.to_string();
        if number.exact && ratio.len() <= MAX_FRACTION {
            note += &format!(" Exactly {ratio}.");
        }
        Decimal { text, rounding: Some(note) }
    }
}

/// The nearest decimal of so many significant digits.
pub(crate) fn round(value: &RBig, digits: usize) -> RBig {
    fraction(float(value, digits).repr())
}

/// Writes `digits` times ten to the power of `exponent`, with no zeros after the last decimal.
fn plain(digits: &str, exponent: isize) -> String {
    let places = exponent.unsigned_abs();
    if exponent >= 0 {
        return digits.to_owned() + &"0".repeat(places);
    }
    let padded = format!("{digits:0>width$}", width = places + 1);
    let (whole, decimals) = padded.split_at(padded.len() - places);
    match decimals.trim_end_matches('0') {
        "" => whole.to_owned(),
        decimals => format!("{whole}.{decimals}"),
    }
}
