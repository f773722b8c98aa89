//! Values as a filter compares them.

use std::{borrow::Cow, cmp::Ordering};

use super::document::{Kind, Node};

/// How much text can be read for one step of the budget.
pub(super) const BYTES_PER_STEP: usize = 16;

#[derive(Clone)]
pub(super) enum Value<'a> {
    Null,
    Boolean(bool),
    /// A number as JSON writes it.
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Node<'a>),
    Object(Node<'a>),
}

impl<'a> Value<'a> {
    pub(super) fn of(node: Node<'a>) -> Value<'a> {
        match node.kind() {
            Kind::Object => Value::Object(node),
            Kind::Array => Value::Array(node),
            Kind::String => Value::String(unquote(node.token())),
            Kind::Number => Value::Number(node.token().into()),
            Kind::Boolean => Value::Boolean(node.token() == "true"),
            Kind::Null => Value::Null,
        }
    }

    pub(super) fn count(n: usize) -> Value<'a> {
        Value::Number(n.to_string().into())
    }

    /// The steps that it takes to read the value.
    pub(super) fn cost(&self) -> usize {
        match self {
            Value::Number(text) | Value::String(text) => 1 + text.len() / BYTES_PER_STEP,
            _ => 1,
        }
    }

    /// The order of two numbers or two strings. Nothing else has one.
    pub(super) fn order(&self, other: &Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Value::Number(a), Value::Number(b)) => Some(compare_numbers(a, b)),
            (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

/// The content of a valid JSON string. One with half a surrogate pair keeps its escapes.
pub(super) fn unquote(token: &str) -> Cow<'_, str> {
    let inner = &token[1..token.len() - 1];
    if inner.contains('\\') {
        serde_json::from_str(token).map_or(inner.into(), Cow::Owned)
    } else {
        inner.into()
    }
}

/// Compares by every digit, since ids that differ may be the same as floats.
fn compare_numbers(a: &str, b: &str) -> Ordering {
    if let (Ok(a), Ok(b)) = (a.parse::<i64>(), b.parse::<i64>()) {
        return a.cmp(&b);
    }
    let a = normalize(a);
    let b = normalize(b);
    let by_size = a.place.cmp(&b.place).then_with(|| a.digits.cmp(&b.digits));
    a.sign.cmp(&b.sign).then(if a.sign < 0 { by_size.reverse() } else { by_size })
}

/// A number in the one form that all its spellings share. The default is zero.
#[derive(Default)]
struct Normalized {
    /// -1, 0 or 1.
    sign: i8,
    /// The power of ten just above its first digit.
    place: i64,
    /// With no zero at either end.
    digits: String,
}

fn normalize(number: &str) -> Normalized {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let extreme = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
    let unsigned = mantissa.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_start_matches('0');
    if significant.is_empty() {
        return Normalized::default();
    }
    let shift = significant.len() as i64 - fraction.len() as i64;
    let place = exponent.parse().unwrap_or(extreme).saturating_add(shift);
    let sign = if mantissa.starts_with('-') { -1 } else { 1 };
    Normalized { sign, place, digits: significant.trim_end_matches('0').to_owned() }
}
