//! What reading a body gives, and in which format.

use haft_wording as wording;
use serde::Deserialize;

use crate::sections::Landmarks;

/// How a web page is written out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Format {
    /// With headings, links, lists and tables marked.
    #[default]
    Markdown,
    /// The words alone.
    Text,
    /// The source, decoded but otherwise as it came.
    Raw,
}

impl TryFrom<String> for Format {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Format, Self::Error> {
        match &*name.to_ascii_lowercase() {
            "markdown" => Ok(Format::Markdown),
            "text" => Ok(Format::Text),
            "raw" | "html" => Ok(Format::Raw),
            _ => Err("expected markdown, text or raw"),
        }
    }
}

/// A body, as text.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// On one line, and never empty.
    pub title: Option<String>,
    /// The text, in the format that was asked for.
    pub content: String,
    /// Whole sentences for the model about what is missing or in doubt.
    pub notes: Vec<String>,
    /// Its headings and anchors.
    pub landmarks: Landmarks,
}

/// The longest title, in characters.
const MAX_TITLE: usize = 300;

/// `title` as [`Page::title`] holds it.
pub(crate) fn tidy_title(title: &str) -> Option<String> {
    let words: Vec<&str> = title.split_whitespace().take(MAX_TITLE).collect();
    if words.is_empty() {
        return None;
    }
    Some(wording::clip(&words.join(" "), MAX_TITLE).into_owned())
}
