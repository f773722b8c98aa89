//! What each engine gives back.

use serde_json::Value;

/// The answer to a question.
#[derive(Debug)]
pub struct Answer {
    /// What a model is told.
    pub text: String,
    /// The same for a program, where the text alone would have to be parsed.
    pub data: Option<Value>,
    /// Whole sentences about what was rounded, assumed or in doubt.
    pub notes: Vec<String>,
}

impl Answer {
    pub(crate) fn text(text: impl Into<String>) -> Answer {
        Answer { text: text.into(), data: None, notes: Vec::new() }
    }

    pub(crate) fn with_data(self, data: Value) -> Answer {
        Answer { data: Some(data), ..self }
    }

    pub(crate) fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Answer {
        self.notes.extend(notes);
        self
    }
}
