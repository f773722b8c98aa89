//! Between values and the types of Rust, as jaq's builtins need it.

use jaq_core::val;

use super::{meter, number::Number, value::Value};

impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Value>>(self) -> Result<S, Value> {
        match self.open() {
            Value::Array(array) => {
                meter::spend(array.len());
                Ok(array.iter().cloned().collect())
            }
            other => Err(other),
        }
    }

    fn is_int(&self) -> bool {
        matches!(self, Value::Number(number) if number.value().is_int())
    }

    fn as_isize(&self) -> Option<isize> {
        self.as_number().ok()?.to_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        self.as_number().ok().map(Number::to_float)
    }

    fn is_utf8_str(&self) -> bool {
        matches!(self, Value::String(_))
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.as_str().ok().map(str::as_bytes)
    }

    fn as_sub_str(&self, part: &[u8]) -> Value {
        Value::text(&String::from_utf8_lossy(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Value {
        Value::text(&String::from_utf8_lossy(bytes.as_ref()))
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Value {
        Value::Boolean(boolean)
    }
}

impl From<isize> for Value {
    fn from(integer: isize) -> Value {
        Value::Number(Number::Small(integer as i64))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Value {
        Value::Number(Number::Small(count as i64))
    }
}

/// NaN is `null`, as jq prints it.
impl From<f64> for Value {
    fn from(float: f64) -> Value {
        Number::from_float(float).map_or(Value::Null, Value::Number)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::text(&text)
    }
}

impl From<val::Range<Value>> for Value {
    fn from(ends: val::Range<Value>) -> Value {
        let start = ends.start.unwrap_or_default();
        let end = ends.end.unwrap_or_default();
        Value::object([("start", start), ("end", end)])
    }
}
