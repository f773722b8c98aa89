//! What goes into the envelope of a request.

use serde_json::Value;

/// What a request says besides the conversation.
pub(crate) struct Settings<'a> {
    pub(crate) model: &'a str,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
}

/// A conversation in one dialect, ready for its envelope.
pub(super) struct Prompt<'a> {
    /// Never empty.
    pub(super) system: Option<&'a str>,
    /// Never an empty list.
    pub(super) tools: Option<&'a Value>,
    pub(super) messages: Vec<Value>,
}
