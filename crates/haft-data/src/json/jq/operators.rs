//! jq's arithmetic operators, on every kind of value.

use std::{
    collections::BTreeSet,
    ops::{Add, Div, Mul, Neg, Rem, Sub},
    rc::Rc,
};

use dashu_ratio::RBig;
use jaq_core::ops::Math;

use super::{
    meter,
    number::Number,
    value::{Value, ValueError, ValueResult},
};
use crate::json::document::Kind;

impl Add for Value {
    type Output = ValueResult;

    fn add(self, other: Value) -> ValueResult {
        Ok(match (self.open(), other.open()) {
            (Value::Null, value) | (value, Value::Null) => value,
            (Value::Number(a), Value::Number(b)) => {
                Value::Number(a.combine(&b, i64::checked_add, |a, b| a + b))
            }
            (Value::String(mut a), Value::String(b)) => {
                a.push(&b);
                Value::String(a)
            }
            (Value::Array(mut a), Value::Array(b)) => {
                let array = Rc::make_mut(&mut a);
                for item in b.iter() {
                    array.push(item.clone());
                }
                Value::Array(a)
            }
            (Value::Object(mut a), Value::Object(b)) => {
                let object = Rc::make_mut(&mut a);
                for (key, value) in b.iter() {
                    object.insert(key.clone(), value.clone());
                }
                Value::Object(a)
            }
            (a, b) => return Err(ValueError::math(a, Math::Add, b)),
        })
    }
}

impl Sub for Value {
    type Output = ValueResult;

    fn sub(self, other: Value) -> ValueResult {
        match (self.open(), other.open()) {
            (Value::Number(a), Value::Number(b)) => {
                Ok(Value::Number(a.combine(&b, i64::checked_sub, |a, b| a - b)))
            }
            (Value::Array(a), Value::Array(b)) => {
                #[allow(clippy::mutable_key_type, reason = "its caches do not change the order")]
                let unwanted = BTreeSet::from_iter(b.iter());
                Ok(a.iter().filter(|item| !unwanted.contains(item)).cloned().collect())
            }
            (a, b) => Err(ValueError::math(a, Math::Sub, b)),
        }
    }
}

impl Mul for Value {
    type Output = ValueResult;

    fn mul(self, other: Value) -> ValueResult {
        match (self.open(), other.open()) {
            (Value::Number(a), Value::Number(b)) => {
                Ok(Value::Number(a.combine(&b, i64::checked_mul, |a, b| a * b)))
            }
            (text @ Value::String(_), times @ Value::Number(_))
            | (times @ Value::Number(_), text @ Value::String(_)) => repeat(&text, &times),
            (Value::Object(mut a), Value::Object(b)) => {
                let object = Rc::make_mut(&mut a);
                for (key, new) in b.iter() {
                    let merged = match object.insert(key.clone(), Value::Null) {
                        Some(old) if old.kind() == Kind::Object && new.kind() == Kind::Object => {
                            (old * new.clone())?
                        }
                        _ => new.clone(),
                    };
                    object.insert(key.clone(), merged);
                }
                Ok(Value::Object(a))
            }
            (a, b) => Err(ValueError::math(a, Math::Mul, b)),
        }
    }
}

impl Div for Value {
    type Output = ValueResult;

    fn div(self, other: Value) -> ValueResult {
        match (&self, &other) {
            (Value::Number(a), Value::Number(b)) if !b.value().is_zero() => {
                Ok(Value::Number(Number::new(a.operand() / b.operand())))
            }
            (Value::String(_), Value::String(_)) => Ok(split(self.as_str()?, other.as_str()?)),
            _ => Err(ValueError::math(self, Math::Div, other)),
        }
    }
}

impl Rem for Value {
    type Output = ValueResult;

    /// jq drops the decimals of both operands first.
    fn rem(self, other: Value) -> ValueResult {
        match (&self, &other) {
            (Value::Number(a), Value::Number(b)) if !b.value().trunc().is_zero() => {
                let exact = |a: RBig, b: RBig| RBig::from(a.trunc() % b.trunc());
                Ok(Value::Number(a.combine(b, i64::checked_rem, exact)))
            }
            _ => Err(ValueError::math(self, Math::Rem, other)),
        }
    }
}

impl Neg for Value {
    type Output = ValueResult;

    fn neg(self) -> ValueResult {
        Ok(Value::Number(self.as_number()?.negated()))
    }
}

fn repeat(text: &Value, times: &Value) -> ValueResult {
    // A price in quotes, times a quantity, would be that price written several times.
    if text.is_quoted_number() && text.as_str()? != "0" {
        return Err(ValueError::str(format_args!(
            "{text} is a string, which `*` would repeat. Convert it with `tonumber`"
        )));
    }
    let text = text.as_str()?;
    let times = times.as_number()?.to_float();
    if times < 0.0 {
        return Ok(Value::Null);
    }
    let times = times as usize;
    meter::check_room(text.len().saturating_mul(times).saturating_mul(2));
    Ok(Value::text(&text.repeat(times)))
}

fn split(text: &str, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        text.split_inclusive(|_| true).map(Value::text).collect()
    } else {
        text.split(separator).map(Value::text).collect()
    }
}
