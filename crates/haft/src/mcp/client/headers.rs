//! The HTTP headers of a request: the host's, and those that repeat parts of the body.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::{Error, Result, wording::clip};

/// Headers that the host gave. An error never shows a value.
pub(super) fn given(pairs: &[(String, String)]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let key = HeaderName::try_from(name).map_err(|_| {
            Error::invalid("a header's name is not valid. Give the name and the value apart.")
        })?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
            Error::invalid(format!("the value of the header {name} has a control character."))
        })?;
        value.set_sensitive(true);
        headers.insert(key, value);
    }
    Ok(headers)
}

/// Any text as a header's value: as it is if that is safe, and otherwise in Base64.
pub(super) fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    let encoded = || format!("=?base64?{}?=", BASE64_STANDARD.encode(text));
    HeaderValue::try_from(if is_plain { text.to_owned() } else { encoded() })
        .expect("both forms are printable ASCII")
}

/// The arguments that a schema marks with `x-mcp-header`.
#[derive(Default)]
pub(super) struct HeaderParams {
    /// Each header, and the JSON pointer to its argument. No header is here twice.
    pointers: Vec<(HeaderName, String)>,
}

impl HeaderParams {
    pub(super) fn new(schema: &Value) -> Result<HeaderParams> {
        let mut header_params = HeaderParams::default();
        header_params.collect(schema, "").map(|()| header_params)
    }

    fn collect(&mut self, schema: &Value, at: &str) -> Result<()> {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let pointer = format!("{at}/{}", name.replace('~', "~0").replace('/', "~1"));
            self.collect(property, &pointer)?;
            let Some(mark) = property.get("x-mcp-header") else { continue };
            let wrong = |problem| {
                Error::invalid(format!("the `x-mcp-header` of `{}` {problem}.", clip(name, 80)))
            };
            let header = mark.as_str().filter(|mark| !mark.is_empty());
            let header = header.and_then(|mark| format!("mcp-param-{mark}").parse().ok());
            let header: HeaderName = header.ok_or_else(|| wrong("is not a header's name"))?;
            if !is_primitive(&property["type"]) {
                return Err(wrong("is not on a string, an integer or a boolean"));
            }
            if self.pointers.iter().any(|(other, _)| *other == header) {
                return Err(wrong("is used twice"));
            }
            self.pointers.push((header, pointer));
        }
        Ok(())
    }

    pub(super) fn of(&self, arguments: &Value) -> HeaderMap {
        let mirror = |(header, pointer): &(HeaderName, String)| match arguments.pointer(pointer)? {
            Value::Null => None,
            Value::String(text) => Some((header.clone(), encode(text))),
            other => Some((header.clone(), encode(&other.to_string()))),
        };
        self.pointers.iter().filter_map(mirror).collect()
    }
}

fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => kinds.iter().all(|kind| kind == "null" || is_primitive(kind)),
        _ => matches!(kind.as_str(), Some("string" | "integer" | "boolean")),
    }
}
