//! Integers that are too long for a JSON value, which holds them as floats.
//!
//! serde_json can keep all digits, but only by a feature that changes how every crate in a program
//! reads numbers. So the digits travel beside the value, and are put back when it is written.

use std::{io, sync::LazyLock};

use regex::bytes::Regex;
use serde::Serialize;
use serde_json::{
    Serializer, Value,
    ser::{CompactFormatter, Formatter},
};

/// How many of them one call may have. Any more are rounded.
const MAX_INTEGERS: usize = 10_000;

/// The least size of an integer that can be too long, and how many digits that has.
const LEAST: f64 = i64::MAX as f64;
const LEAST_DIGITS: usize = 19;

/// Each integer as it was rounded, and as it was written, in the order of the text.
#[derive(Clone, Debug, Default)]
pub(crate) struct LongIntegers(Vec<(f64, String)>);

impl LongIntegers {
    /// Those in a JSON text.
    pub(crate) fn in_json(json: &[u8]) -> LongIntegers {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("it is valid")
        });
        if !json.split(|byte| !byte.is_ascii_digit()).any(|run| run.len() >= LEAST_DIGITS) {
            return LongIntegers::default();
        }
        let tokens = TOKEN.find_iter(json).filter_map(|it| str::from_utf8(it.as_bytes()).ok());
        LongIntegers(tokens.filter_map(long).take(MAX_INTEGERS).collect())
    }

    /// Those that arguments have as text, which the runtime is about to parse.
    pub(crate) fn in_arguments(arguments: &Value) -> LongIntegers {
        let texts: Vec<&str> = match arguments {
            Value::Object(fields) => fields.values().filter_map(Value::as_str).collect(),
            other => other.as_str().into_iter().collect(),
        };
        let found = texts.into_iter().flat_map(|text| LongIntegers::in_json(text.as_bytes()).0);
        LongIntegers(found.take(MAX_INTEGERS).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `value` has a number that may have been rounded.
    pub(crate) fn may_be_in(value: &Value) -> bool {
        match value {
            Value::Number(number) => {
                number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= LEAST)
            }
            Value::Array(items) => items.iter().any(LongIntegers::may_be_in),
            Value::Object(fields) => fields.values().any(LongIntegers::may_be_in),
            _ => false,
        }
    }

    /// `value` as JSON, with the digits put back.
    pub(crate) fn write(&self, value: &impl Serialize) -> serde_json::Result<String> {
        let mut json = Vec::new();
        value.serialize(&mut Serializer::with_formatter(&mut json, self.clone()))?;
        Ok(String::from_utf8(json).expect("JSON is UTF-8"))
    }
}

impl Formatter for LongIntegers {
    /// Two integers can round to the same float, so each is used once.
    fn write_f64<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match self.0.iter().position(|(rounded, _)| *rounded == value) {
            Some(place) => writer.write_all(self.0.remove(place).1.as_bytes()),
            None => CompactFormatter.write_f64(writer, value),
        }
    }
}

fn long(token: &str) -> Option<(f64, String)> {
    let digits = token.strip_prefix('-').unwrap_or(token);
    let is_integer = !digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit());
    let fits = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
    let rounded = token.parse().ok().filter(|_| is_integer && !fits)?;
    Some((rounded, token.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_survive_a_value_even_where_two_round_alike() {
        let json = r#"{"a":[123456789012345678901234567890,123456789012345678901234567891],"b":"\"123456789012345678901234567899","c":-9223372036854775809,"d":1e+30,"e":18446744073709551615}"#;
        let value: Value = serde_json::from_str(json).unwrap();
        assert!(LongIntegers::may_be_in(&value));
        assert_ne!(value.to_string(), json);
        assert_eq!(LongIntegers::in_json(json.as_bytes()).write(&value).unwrap(), json);
    }
}
