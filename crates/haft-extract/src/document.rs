//! What a PDF or an office file holds, whichever format it came in.

use serde::{Deserialize, Serialize};

/// A document, as Markdown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Document {
    /// The title in its metadata. On one line, and never empty.
    pub title: Option<String>,
    /// What the parts are.
    pub unit: Unit,
    /// In order. One that is blank is still here, so that the rest keep their numbers.
    pub parts: Vec<Part>,
    /// Whole sentences for the model about what is missing or in doubt.
    pub notes: Vec<String>,
}

/// What a document is divided into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// Pages, as they are printed.
    #[default]
    Page,
    /// What lies between the page breaks that a word processor's file records. It may be several
    /// printed pages, since only laying the text out would show where the others fall.
    MarkedPage,
    /// Slides.
    Slide,
    /// Sheets.
    Sheet,
}

/// One page, slide or sheet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    /// A sheet's name, on one line.
    pub name: Option<String>,
    /// Markdown, with no blank line at either end.
    pub text: String,
}
