//! Builtins that make and read strings: `join`, `fromjson` and the formats such as `@csv`.

use std::sync::Arc;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use jaq_core::{
    ValT,
    native::{bome, unary, v},
};

use crate::{
    cancel::Cancel,
    error::ErrorKind,
    json::{
        document::{Document, Kind},
        jq::{
            meter,
            native::Native,
            print,
            stored::{Store, Stored},
            text::Text,
            value::{Value, ValueError, ValueResult},
        },
    },
};

/// The most that a document's index takes for each byte of its text.
const INDEX_BYTES_PER_BYTE: usize = 8;

const HTML: &[(char, &str)] =
    &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&#39;"), ('"', "&quot;")];
const TSV: &[(char, &str)] = &[('\t', r"\t"), ('\n', r"\n"), ('\r', r"\r"), ('\\', r"\\")];
const CSV: &[(char, &str)] = &[('"', "\"\"")];
const SHELL: &[(char, &str)] = &[('\'', r"'\''")];

pub(super) fn natives() -> Vec<Native> {
    vec![
        ("tojson", v(0), |(_, value)| bome(Ok(print::to_json(&value)))),
        ("fromjson", v(0), |(_, text)| bome(from_json(&text))),
        ("join", v(1), |call| {
            unary(call, |items, between| join(items, between.as_str()?, "", &[]))
        }),
        ("@csv", v(0), |(_, row)| bome(join_row(row, ",", "\"", CSV))),
        ("@tsv", v(0), |(_, row)| bome(join_row(row, "\t", "", TSV))),
        ("escape_sh", v(0), |(_, text)| bome(escape(&text, SHELL))),
        ("escape_html", v(0), |(_, text)| bome(escape(&text, HTML))),
        ("encode_uri", v(0), |(_, text)| bome(encode_uri(&text))),
        ("encode_base64", v(0), |(_, text)| {
            bome(text.as_str().map(|it| STANDARD.encode(it).into()))
        }),
        ("decode_base64", v(0), |(_, text)| bome(decode_base64(&text))),
    ]
}

fn from_json(text: &Value) -> ValueResult {
    let json = text.as_str()?;
    meter::check_room(json.len() * INDEX_BYTES_PER_BYTE);
    let document = match Document::strict(json.to_owned(), Cancel::new(&|| false)) {
        Ok(document) => Arc::new(document),
        Err(error) if error.kind == ErrorKind::Limit => meter::stop(error),
        Err(_) => return Err(ValueError::typ(text.clone(), "JSON")),
    };
    let place = document.root().place();
    let store = Store::new(document, None, "");
    Ok(copy(Value::load(Stored { store, place })))
}

/// Takes all of a value out of its document, whose memory the meter does not count.
fn copy(value: Value) -> Value {
    match value.kind() {
        Kind::Array => value.values().flatten().map(copy).collect(),
        Kind::Object => {
            let members = value.key_values().flatten().map(|(key, value)| (key, copy(value)));
            Value::from_map(members).unwrap_or_default()
        }
        _ => value,
    }
}

fn join_row(row: Value, between: &str, quote: &str, escapes: &[(char, &str)]) -> ValueResult {
    if row.kind() != Kind::Array {
        return Err(ValueError::typ(row, "a row, which is an array such as `[.a, .b]`"));
    }
    join(row, between, quote, escapes)
}

/// Strings are escaped and put in `quote`, and `null` is left empty.
fn join(items: Value, between: &str, quote: &str, escapes: &[(char, &str)]) -> ValueResult {
    let mut joined = Text::new("");
    for (position, item) in items.values().enumerate() {
        let item = item?;
        if position > 0 {
            joined.push(between);
        }
        match item.kind() {
            Kind::Null => {}
            Kind::Boolean | Kind::Number => joined.push(item.into_string().as_str()?),
            Kind::String => {
                joined.push(quote);
                push_escaped(&mut joined, item.as_str()?, escapes);
                joined.push(quote);
            }
            Kind::Array | Kind::Object => {
                return Err(ValueError::typ(item, "text, without `tojson`"));
            }
        }
    }
    Ok(Value::String(joined))
}

fn escape(text: &Value, escapes: &[(char, &str)]) -> ValueResult {
    let mut escaped = Text::new("");
    push_escaped(&mut escaped, text.as_str()?, escapes);
    Ok(Value::String(escaped))
}

fn push_escaped(out: &mut Text, text: &str, escapes: &[(char, &str)]) {
    let mut done = 0;
    for (at, character) in text.char_indices() {
        if let Some((_, escape)) = escapes.iter().find(|(special, _)| *special == character) {
            out.push(&text[done..at]);
            out.push(escape);
            done = at + character.len_utf8();
        }
    }
    out.push(&text[done..]);
}

fn encode_uri(text: &Value) -> ValueResult {
    let mut encoded = Text::new("");
    for byte in text.as_str()?.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(char::from(byte).encode_utf8(&mut [0; 4]));
        } else {
            encoded.push(&format!("%{byte:02X}"));
        }
    }
    Ok(Value::String(encoded))
}

fn decode_base64(text: &Value) -> ValueResult {
    let bytes = STANDARD_NO_PAD.decode(text.as_str()?.trim_end().trim_end_matches('='));
    let bytes = bytes.map_err(|_| ValueError::typ(text.clone(), "base64"))?;
    Ok(Value::text(&String::from_utf8_lossy(&bytes)))
}
