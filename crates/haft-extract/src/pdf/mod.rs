//! The text of a PDF.
//!
//! On a bad file pdf-extract may panic, overflow its stack, loop or allocate without end. Only a
//! process can be stopped in all of those cases. So the caller runs [`parse`] in a process of its
//! own, and has that send back the [`Parsed`].

use std::panic::{self, AssertUnwindSafe};

use haft_wording as wording;
use pdf_extract::{Document, PlainTextOutput};
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    page::{Page, tidy_title},
};

/// The last sentence of every error about a PDF.
pub const ADVICE: &str = "Look for an HTML version or another copy.";

/// How many pages a note gives the numbers of.
const MAX_LISTED_PAGES: usize = 10;

/// What [`parse`] found in a file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Parsed {
    /// The file could be opened.
    Text {
        /// The title in its metadata.
        title: Option<String>,
        /// The text of each page, or `None` for one that could not be read.
        pages: Vec<Option<String>>,
    },
    /// It was not read, for its length.
    TooManyPages {
        /// How many it has.
        pages: usize,
        /// How many were allowed.
        limit: usize,
    },
    /// It needs a password.
    Encrypted,
    /// It is no PDF that the parser understands.
    Broken,
}

/// Parses `body`, unless it has more than `max_pages`. This may crash or never return.
pub fn parse(body: &[u8], max_pages: usize) -> Parsed {
    panic::catch_unwind(|| extract(body, max_pages)).unwrap_or(Parsed::Broken)
}

impl Parsed {
    /// The text with its pages numbered, or why there is none. `file_size` is for the message.
    pub fn into_page(self, file_size: usize) -> Result<Page> {
        match self {
            Parsed::Text { title, pages } if pages.iter().any(Option::is_some) => {
                assemble(title.as_deref().and_then(tidy_title), &pages)
            }
            Parsed::Text { .. } | Parsed::Broken => Err(Error::unreadable(format!(
                "The PDF ({}) is damaged, or uses a feature that cannot be read. {ADVICE}",
                wording::size(file_size)
            ))),
            Parsed::TooManyPages { pages, limit } => Err(Error::limit(format!(
                "The PDF has {pages} pages, and the limit is {limit}. {ADVICE}"
            ))),
            Parsed::Encrypted => {
                Err(Error::unreadable(format!("The PDF needs a password. {ADVICE}")))
            }
        }
    }
}

fn assemble(title: Option<String>, pages: &[Option<String>]) -> Result<Page> {
    let mut content = String::new();
    let mut blank = Vec::new();
    let mut broken = Vec::new();
    for (number, text) in (1..).zip(pages) {
        content += &format!("--- Page {number} of {} ---\n\n", pages.len());
        match text.as_deref() {
            None => broken.push(number),
            Some("") => blank.push(number),
            Some(text) => content.extend([text, "\n\n"]),
        }
    }
    if blank.len() + broken.len() == pages.len() {
        return Err(Error::unreadable(format!(
            "The PDF ({}) has no text layer. It may be a scan, and there is no OCR. {ADVICE}",
            wording::count(pages.len(), "page")
        )));
    }
    content.truncate(content.trim_end().len());
    let mut notes = Vec::new();
    if !blank.is_empty() {
        let numbers = wording::list(blank, MAX_LISTED_PAGES);
        notes.push(format!("Pages with no text layer (there is no OCR): {numbers}."));
    }
    if !broken.is_empty() {
        notes.push(format!("Unreadable pages: {}.", wording::list(broken, MAX_LISTED_PAGES)));
    }
    Ok(Page { title, content, notes })
}

fn extract(body: &[u8], max_pages: usize) -> Parsed {
    let Ok(mut document) = Document::load_mem(body) else { return Parsed::Broken };
    // Many files are encrypted only to forbid editing, and open with the empty password.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Parsed::Encrypted;
    }
    let numbers = document.get_pages();
    if numbers.len() > max_pages {
        return Parsed::TooManyPages { pages: numbers.len(), limit: max_pages };
    }
    let pages = numbers.into_keys().map(|number| page_text(&document, number)).collect();
    Parsed::Text { title: title(&document), pages }
}

/// The text of one page, or `None` if the parser fails or panics on it.
fn page_text(document: &Document, number: u32) -> Option<String> {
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

fn title(document: &Document) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}
