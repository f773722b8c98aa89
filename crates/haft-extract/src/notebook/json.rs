//! JSON that remembers where it came from, so that a part can be replaced and the rest kept.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserializer,
    de::{IgnoredAny, Visitor},
};

/// The text of one well-formed value. It is always a slice of the file.
#[derive(Clone, Copy)]
pub(super) struct Value<'a>(pub &'a str);

/// An object's keys and values, in the file's order.
#[derive(Default)]
pub(super) struct Object<'a> {
    pub members: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Value<'a> {
    pub(super) fn parse(json: &'a str) -> serde_json::Result<Value<'a>> {
        serde_json::from_str::<IgnoredAny>(json)?;
        Ok(Value(json.trim()))
    }

    pub(super) fn object(self) -> Option<Object<'a>> {
        let values = values(self.0.strip_prefix('{')?);
        Some(Object {
            members: values.as_chunks().0.iter().map(|&[key, value]| (key, value)).collect(),
        })
    }

    pub(super) fn array(self) -> Option<Vec<Value<'a>>> {
        Some(values(self.0.strip_prefix('[')?))
    }

    pub(super) fn integer(self) -> Option<u64> {
        self.0.parse().ok()
    }

    pub(super) fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inside.contains('\\') {
            return Some(inside.into());
        }
        // As bytes, since JavaScript writes half of a surrogate pair where it cuts a string.
        let mut parser = serde_json::Deserializer::from_str(self.0);
        parser.deserialize_bytes(LossyString).ok().map(Cow::Owned)
    }

    /// A notebook's text, which is either a string or a list of strings.
    pub(super) fn text(self) -> Option<Cow<'a, str>> {
        if self.0.starts_with('"') {
            return self.string();
        }
        let text: Option<String> = self.array()?.into_iter().map(Value::string).collect();
        text.map(Cow::Owned)
    }

    /// Where the value is in `file`, of which it must be a slice.
    pub(super) fn range_in(self, file: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - file.as_ptr().addr();
        start..start + self.0.len()
    }
}

impl<'a> Object<'a> {
    /// The value of `key`. Of several, the last counts, as it does for Jupyter.
    pub(super) fn get(&self, key: &str) -> Option<Value<'a>> {
        let mut members = self.members.iter().rev();
        members.find(|(name, _)| name.string().as_deref() == Some(key)).map(|(_, value)| *value)
    }

    pub(super) fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.string()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Cow<'a, str>, Value<'a>)> {
        self.members.iter().map(|(key, value)| (key.string().unwrap_or_default(), *value))
    }
}

/// The values before a closing bracket. Keys count as values.
fn values(mut rest: &str) -> Vec<Value<'_>> {
    let mut values = Vec::new();
    loop {
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        if rest.is_empty() || rest.starts_with([']', '}']) {
            return values;
        }
        let (value, after) = rest.split_at(value_len(rest.as_bytes()));
        values.push(Value(value));
        rest = after;
    }
}

/// The length of the value that `json` starts with. It is known to be well-formed, and each level
/// of a notebook passes over its plots again, so this only looks for quotes and brackets.
fn value_len(json: &[u8]) -> usize {
    match json[0] {
        b'"' => return closing_quote(json) + 1,
        b'[' | b'{' => {}
        _ => return json.iter().take_while(|byte| !b"]}, \t\r\n".contains(byte)).count(),
    }
    let mut depth = 0;
    let mut at = 0;
    while let Some(next) =
        json[at..].iter().position(|byte| matches!(byte, b'"' | b'[' | b']' | b'{' | b'}'))
    {
        at += next;
        match json[at] {
            b'"' => at += closing_quote(&json[at..]),
            b'[' | b'{' => depth += 1,
            _ => depth -= 1,
        }
        at += 1;
        if depth == 0 {
            return at;
        }
    }
    json.len()
}

/// Where the string that `json` starts with ends, or the end of `json` if it does not.
fn closing_quote(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(rest) = json.get(at..)
        && let Some(next) = memchr::memchr2(b'"', b'\\', rest)
    {
        if rest[next] == b'"' {
            return at + next;
        }
        at += next + 2;
    }
    json.len() - 1
}

struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// `file` with a number of the same length in place of each `NaN` and `Infinity`. They are not
/// JSON, but Python writes and reads them, so charts with gaps bring them into notebooks.
pub(super) fn with_finite_numbers(file: &str) -> String {
    let mut finite = String::with_capacity(file.len());
    let mut rest = file;
    while !rest.is_empty() {
        let (outside, after) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        finite.push_str(&outside.replace("NaN", "0.0").replace("Infinity", "0.000000"));
        let len = if after.is_empty() { 0 } else { closing_quote(after.as_bytes()) + 1 };
        finite.push_str(&after[..len]);
        rest = &after[len..];
    }
    finite
}
