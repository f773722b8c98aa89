//! A response's body as it is, for tools that talk to APIs.

use crate::{net::Response, wording::size};

/// How much of a body is looked at to tell whether it is text.
const SAMPLE: usize = 2000;

/// The body as text, or else a note that says what it is. It blocks.
pub(super) fn text(response: &Response) -> Result<String, String> {
    let content_type = response.header("content-type");
    let text = haft_extract::decode(response.body(), content_type);
    let is_binary = |c: char| matches!(c, '\0'..='\x08' | '\x0e'..='\x1a');
    if !text.starts_with("%PDF-") && !text.chars().take(SAMPLE).any(is_binary) {
        return Ok(text);
    }
    let kind = content_type.and_then(|kind| kind.split(';').next()).unwrap_or("no stated type");
    Err(format!("The body is not text: {} of {kind:.100}.", size(response.body().len())))
}
