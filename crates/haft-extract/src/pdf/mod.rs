//! The text of a PDF.
//!
//! On a bad file the parser may overflow its stack, loop or allocate without end. Only a process
//! can be stopped in all of those cases, so the caller runs [`read`] in a process of its own.

use std::panic::{self, AssertUnwindSafe};

use haft_wording as wording;
use pdf_extract::{Document as File, PlainTextOutput};

use crate::{
    document::{Document, Part, Unit},
    error::{Error, Result},
    page::tidy_title,
};

/// The longest file that is read.
const MAX_PAGES: usize = 5_000;

/// How many pages a note gives the numbers of.
const MAX_LISTED_PAGES: usize = 10;

/// The last sentence of every error.
const ADVICE: &str = "Look for another copy or another format.";

/// Reads a PDF, with one part for each page. This may crash or never return.
pub fn read(bytes: &[u8]) -> Result<Document> {
    panic::catch_unwind(|| extract(bytes)).unwrap_or_else(|_| Err(damaged(bytes)))
}

fn extract(bytes: &[u8]) -> Result<Document> {
    let mut file = File::load_mem(bytes).map_err(|_| damaged(bytes))?;
    // Many files are encrypted only to forbid editing, and open with the empty password.
    if file.is_encrypted() && file.decrypt("").is_err() {
        return Err(Error::unreadable(format!("The PDF needs a password. {ADVICE}")));
    }
    let numbers = file.get_pages();
    if numbers.len() > MAX_PAGES {
        return Err(Error::limit(format!(
            "The PDF has {} pages, and the limit is {MAX_PAGES}. {ADVICE}",
            numbers.len()
        )));
    }
    let pages: Vec<_> = numbers.into_keys().map(|number| page_text(&file, number)).collect();
    if pages.iter().all(Option::is_none) {
        return Err(damaged(bytes));
    }
    assemble(title(&file).as_deref().and_then(tidy_title), pages)
}

fn damaged(bytes: &[u8]) -> Error {
    Error::unreadable(format!(
        "The PDF ({}) is damaged, or uses a feature that cannot be read. {ADVICE}",
        wording::size(bytes.len())
    ))
}

/// The document, given the text of each page or `None` for one that could not be read.
fn assemble(title: Option<String>, pages: Vec<Option<String>>) -> Result<Document> {
    let mut parts = Vec::new();
    let mut blank = Vec::new();
    let mut broken = Vec::new();
    for (number, text) in (1..).zip(pages) {
        match text.as_deref() {
            None => broken.push(number),
            Some("") => blank.push(number),
            Some(_) => {}
        }
        parts.push(Part { name: None, text: text.unwrap_or_default() });
    }
    if blank.len() + broken.len() == parts.len() {
        return Err(Error::unreadable(format!(
            "The PDF ({}) has no text layer. It may be a scan, and there is no OCR. {ADVICE}",
            wording::count(parts.len(), "page")
        )));
    }
    let mut notes = Vec::new();
    if !blank.is_empty() {
        let numbers = wording::list(blank, MAX_LISTED_PAGES);
        notes.push(format!("Pages with no text layer (there is no OCR): {numbers}."));
    }
    if !broken.is_empty() {
        notes.push(format!("Unreadable pages: {}.", wording::list(broken, MAX_LISTED_PAGES)));
    }
    Ok(Document { title, unit: Unit::Page, parts, notes })
}

/// The text of one page, or `None` if the parser fails or panics on it.
fn page_text(document: &File, number: u32) -> Option<String> {
    let mut text = String::new();
    let mut output = PlainTextOutput::new(&mut text);
    let print = AssertUnwindSafe(|| pdf_extract::output_doc_page(document, &mut output, number));
    let Ok(Ok(())) = panic::catch_unwind(print) else { return None };
    text.retain(|c| !c.is_control() || c.is_whitespace());
    // A model that searches for "file" must find "ﬁle".
    let ligatures = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];
    for (ligature, letters) in ligatures {
        text = text.replace(ligature, letters);
    }
    Some(text.trim().to_owned())
}

fn title(document: &File) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}
