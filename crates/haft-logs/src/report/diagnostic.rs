//! One thing that a compiler found wrong.

use serde::Serialize;

use super::text;

/// An error or a warning.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Diagnostic {
    /// The file, as the compiler named it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, from 1.
    pub column: Option<u32>,
    /// What is wrong. It can have several lines.
    pub message: String,
}

impl Diagnostic {
    /// The first line of the message.
    pub(crate) fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// How a summary lists it, with `label` in front of the message.
    pub(crate) fn entry(&self, label: &str) -> String {
        match text::place(self.file.as_deref(), self.line, self.column) {
            Some(place) => format!("{place}: {label}{}", self.message),
            None => format!("{label}{}", self.message),
        }
    }
}
