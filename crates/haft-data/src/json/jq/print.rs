//! Writing values as JSON.

use std::fmt::{self, Write};

use jaq_core::ValT;

use super::{meter, text::Text, value::Value};
use crate::json::document::Kind;

/// How many bytes of a value an error shows.
const MAX_SHOWN: usize = 60;

/// What stands after each item, and after each key.
#[derive(Clone, Copy)]
pub(super) struct Style {
    comma: &'static str,
    colon: &'static str,
}

/// As the results of paths are written.
pub(super) const SPACED: Style = Style { comma: ", ", colon: ": " };
/// As `tojson` writes.
const COMPACT: Style = Style { comma: ",", colon: ":" };

/// Text that fails a write which would take it past `most` bytes, and keeps what fits.
pub(super) struct Bounded {
    pub(super) text: String,
    pub(super) most: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fits = more.floor_char_boundary(self.most - self.text.len());
        self.text.push_str(&more[..fits]);
        if fits == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.push(more);
        Ok(())
    }
}

pub(super) fn to_json(value: &Value) -> Value {
    let mut text = Text::new("");
    write(value, COMPACT, &mut text).expect("the meter bounds a text, which never fails");
    Value::String(text)
}

pub(super) fn write(value: &Value, style: Style, out: &mut dyn Write) -> fmt::Result {
    match value {
        Value::Null => out.write_str("null"),
        Value::Boolean(boolean) => write!(out, "{boolean}"),
        Value::Number(number) => write!(out, "{number}"),
        Value::String(text) => write_string(text, out),
        _ => {
            let is_object = value.kind() == Kind::Object;
            out.write_char(if is_object { '{' } else { '[' })?;
            for (position, (key, child)) in value.clone().key_values().flatten().enumerate() {
                if position > 0 {
                    out.write_str(style.comma)?;
                }
                if is_object {
                    write(&key, style, out)?;
                    out.write_str(style.colon)?;
                }
                write(&child, style, out)?;
            }
            out.write_char(if is_object { '}' } else { ']' })
        }
    }
}

fn write_string(text: &str, out: &mut dyn Write) -> fmt::Result {
    meter::read(text);
    out.write_char('"')?;
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        out.write_str(&rest[..at])?;
        match rest.as_bytes()[at] {
            b'\n' => out.write_str(r"\n")?,
            b'\r' => out.write_str(r"\r")?,
            b'\t' => out.write_str(r"\t")?,
            byte @ (b'"' | b'\\') => write!(out, "\\{}", char::from(byte))?,
            control => write!(out, "\\u{control:04x}")?,
        }
        rest = &rest[at + 1..];
    }
    out.write_str(rest)?;
    out.write_char('"')
}

/// The start of the value, since jaq uses this only for its errors.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = Bounded { text: String::new(), most: MAX_SHOWN };
        let is_whole = write(self, SPACED, &mut shown).is_ok();
        write!(f, "{}{}", shown.text, if is_whole { "" } else { "…" })
    }
}
