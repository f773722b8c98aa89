//! One paragraph's text, as it is put together from runs.
//!
//! Bold and italics are left out and nothing is escaped, so that a search finds any phrase.

use std::collections::HashMap;

use haft_wording as wording;

use crate::symbols::SymbolFont;

const STRIKE: &str = "~~";
const MAX_QUOTE_CHARS: usize = 60;

/// The formatting that changes what text means.
#[derive(Clone, Copy, Default)]
pub(super) struct Emphasis {
    pub(super) is_struck: bool,
    pub(super) is_raised: bool,
    pub(super) font: Option<SymbolFont>,
}

pub(super) struct Comment {
    /// What the range that it is about is called.
    pub(super) range: String,
    pub(super) author: String,
    pub(super) text: String,
}

#[derive(Default)]
pub(super) struct Paragraph {
    pub(super) text: String,
    /// The page of its first text.
    pub(super) page: Option<usize>,
    /// What is anchored in it and is read after it, such as text boxes.
    pub(super) floats: Vec<String>,
    pub(super) comments: Vec<Comment>,
    /// Where each range that a comment may be about starts in `text`.
    range_starts: HashMap<String, usize>,
    /// The start of the text of each range that has ended.
    pub(super) quotes: HashMap<String, String>,
    /// Whether `text` ends with a [`STRIKE`] that the next run may extend.
    ends_struck: bool,
}

impl Paragraph {
    pub(super) fn push(&mut self, text: &str, emphasis: Emphasis) {
        if text.is_empty() {
            return;
        }
        let is_struck = emphasis.is_struck && (self.ends_struck || !text.trim().is_empty());
        if is_struck && self.ends_struck {
            self.text.truncate(self.text.len() - STRIKE.len());
        } else if is_struck {
            self.text.push_str(STRIKE);
        }
        if let Some(font) = emphasis.font {
            let drawn = text.chars().map(|c| font.character(c));
            self.text.extend(drawn.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        } else if emphasis.is_raised && text.chars().all(|c| superscript(c).is_some()) {
            // Ten squared must not read as 102, while "1st" is best left as it is.
            self.text.extend(text.chars().filter_map(superscript));
        } else if text.is_ascii() {
            self.text.extend(text.split('\r'));
        } else {
            self.text.extend(text.chars().filter_map(as_typed));
        }
        if is_struck {
            self.text.push_str(STRIKE);
        }
        self.ends_struck = is_struck;
    }

    /// The place where the next text will go.
    pub(super) fn position(&mut self) -> usize {
        self.ends_struck = false;
        self.text.len()
    }

    /// Makes a link of the text from `start`, unless that spells out the target.
    pub(super) fn link(&mut self, start: usize, target: &str) {
        let label = self.text.get(start..).unwrap_or_default().trim();
        let address = target.strip_prefix("mailto:").unwrap_or(target);
        let is_internal = target.is_empty() || target.starts_with('#');
        if is_internal || label.is_empty() || label == address || label == target {
            return;
        }
        self.text.insert(start, '[');
        self.text.extend(["](", target, ")"]);
        self.ends_struck = false;
    }

    pub(super) fn start_range(&mut self, name: &str) {
        self.range_starts.insert(name.to_owned(), self.text.len());
    }

    pub(super) fn end_range(&mut self, name: &str) {
        let text = self.range_starts.get(name).and_then(|&start| self.text.get(start..));
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.quotes.insert(name.to_owned(), wording::clip(text, MAX_QUOTE_CHARS).into());
        }
    }
}

/// A soft hyphen or a space that does not break looks like any other, and would hide a phrase from
/// a search.
fn as_typed(character: char) -> Option<char> {
    match character {
        '\u{ad}' | '\r' => None,
        '\u{a0}' | '\u{202f}' => Some(' '),
        '\u{2011}' => Some('-'),
        _ => Some(character),
    }
}

fn superscript(character: char) -> Option<char> {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    match character {
        '-' | '−' => Some('⁻'),
        '+' => Some('⁺'),
        ' ' | ',' | '.' => Some(character),
        _ => character.to_digit(10).map(|digit| DIGITS[digit as usize]),
    }
}

/// A cell's text, when all of the cell is struck through.
pub(super) fn struck(text: String) -> String {
    if text.trim().is_empty() || text.contains(STRIKE) {
        return text;
    }
    [STRIKE, &text, STRIKE].concat()
}

/// The mark that stands for a picture or another thing that has no text, with its description.
pub(super) fn placeholder(kind: &str, description: &str) -> String {
    let words: Vec<&str> = description.split_whitespace().collect();
    if words.is_empty() { format!("[{kind}]") } else { format!("[{kind}: {}]", words.join(" ")) }
}
