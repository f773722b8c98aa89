//! Sending fields as a form.

use serde_json::{Map, Value};
use url::form_urlencoded::Serializer;

use crate::{Result, net::Request};

const URL_ENCODED: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// Whether the request's `Content-Type` says that its body is a form.
pub(super) fn is_declared(request: &Request) -> bool {
    has_type(request, URL_ENCODED) || has_type(request, MULTIPART)
}

fn has_type(request: &Request, name: &str) -> bool {
    request.header("content-type").is_some_and(|it| it.to_ascii_lowercase().starts_with(name))
}

/// Sets a body that is text. If it has no type and is like `a=1&b=2`, it is marked as a form.
pub(super) fn with_text(mut request: Request, text: &str) -> Result<Request> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.[]%".contains(c))
    };
    let is_field = |pair: &str| pair.split_once('=').is_some_and(|(name, _)| is_name(name));
    let is_form = !text.contains(char::is_whitespace) && text.split('&').all(is_field);
    if is_form && request.header("content-type").is_none() {
        request = request.with_header("content-type", URL_ENCODED)?;
    }
    Ok(request.with_body(text))
}

/// Sets the body to `object`, in the kind of form that the request declares, or else the usual one.
pub(super) fn with_fields(request: Request, object: &Map<String, Value>) -> Result<Request> {
    let mut fields = Vec::new();
    for (name, value) in object {
        flatten(name.clone(), value, &mut fields);
    }
    if !has_type(&request, MULTIPART) {
        let body = Serializer::new(String::new()).extend_pairs(fields).finish();
        if has_type(&request, URL_ENCODED) {
            return Ok(request.with_body(body));
        }
        return Ok(request.with_header("content-type", URL_ENCODED)?.with_body(body));
    }
    // No field can hold a hash of itself, and the preview is then the same as what is sent.
    let boundary = &blake3::hash(format!("{fields:?}").as_bytes()).to_hex()[..32];
    let mut body = String::new();
    for (name, value) in fields {
        // These are the escapes that browsers use.
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        body += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
        body.extend([&value, "\r\n"]);
    }
    body += &format!("--{boundary}--\r\n");
    let content_type = format!("{MULTIPART}; boundary={boundary}");
    Ok(request.with_header("content-type", &content_type)?.with_body(body))
}

/// A list repeats its name, and what is nested is named as in `address[city]`.
fn flatten(name: String, value: &Value, fields: &mut Vec<(String, String)>) {
    match value {
        Value::Null => {}
        Value::String(text) => fields.push((name, text.clone())),
        Value::Bool(_) | Value::Number(_) => fields.push((name, value.to_string())),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let is_nested = item.is_object() || item.is_array();
                let name = if is_nested { format!("{name}[{index}]") } else { name.clone() };
                flatten(name, item, fields);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                flatten(format!("{name}[{key}]"), member, fields);
            }
        }
    }
}
