//! Keeps text from being written into PDFs and office files, which `read` shows as text.

use std::path::Path;

use crate::{Error, Result, convert::Kind};

/// Fails if the file that starts with `head` is such a document.
pub(super) fn reject(path: &Path, head: &[u8]) -> Result<()> {
    let Some(kind) = kind(path, head) else { return Ok(()) };
    Err(Error::invalid(format!(
        "this is {kind}, which cannot be edited as text. Change it with a program or library for \
         its format, or write the text to a new file such as a `.md`."
    )))
}

/// Fails if `new` is text that would take the place of such a document.
pub(super) fn reject_replacement(path: &Path, old: &[u8], new: &[u8]) -> Result<()> {
    match kind(path, old) {
        Some(kind) if Kind::of(path, new) != Kind::of(path, old) => Err(Error::invalid(format!(
            "this is {kind}, and writing text over it would destroy it. Change it with a program or \
             library for its format, or write the text to a new file such as a `.md`. To replace \
             it all the same, delete it first."
        ))),
        _ => Ok(()),
    }
}

/// A warning for a new file of text whose name promises such a document.
pub(super) fn misnamed(path: &Path, content: &[u8]) -> Option<String> {
    let is_promised = matches!(Kind::by_name(path), Some(Kind::Pdf | Kind::Office));
    let note = "The file holds plain text: `write` does not convert it to the format of its name.";
    (is_promised && !content.is_empty() && kind(path, content).is_none()).then(|| note.to_owned())
}

fn kind(path: &Path, head: &[u8]) -> Option<&'static str> {
    match Kind::of(path, head)? {
        Kind::Pdf => Some("a PDF"),
        Kind::Office if Kind::by_name(path) == Some(Kind::Office) => Some("an office document"),
        Kind::Office => Some("an archive or an office document"),
        Kind::Notebook => None,
    }
}
