//! A PDF as Markdown.
//!
//! A PDF holds no paragraphs or tables, only glyphs and lines at positions. `content` collects
//! those into a `drawing`, and `spans` joins the glyphs into pieces of text. `layout` then takes out
//! the `ruled` tables, puts the rest in reading order with `bands`, finds the `unruled` tables, and
//! makes `prose` of what is left. `markdown` and `hyphens` come last, as they judge by the whole
//! document.
//!
//! On a bad file the parser may overflow its stack, loop or allocate without end. Only a process
//! can be stopped in all of those cases, so the caller runs [`read`] in a process of its own.

mod bands;
mod columns;
mod content;
mod drawing;
mod fields;
mod font;
mod hyphens;
mod layout;
mod line;
mod lookalikes;
mod markdown;
mod path;
mod prose;
mod ruled;
mod rules;
mod spans;
mod strikes;
mod table;
#[cfg(test)]
mod tests;
mod unicode;
mod unruled;

use std::panic::{self, AssertUnwindSafe};

use bstr::ByteSlice;
use haft_wording as wording;
use hayro_syntax::{DecryptionError, LoadPdfError, Pdf, object::Dict};

use self::{
    font::Fonts,
    layout::{Block, Layout},
};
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

/// What is wrong with a page.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Blank,
    Picture,
    Unreadable,
    Incomplete,
    Unmapped,
}

const NOTES: [(Flaw, &str); 5] = [
    (Flaw::Blank, "Pages with no text layer (there is no OCR)"),
    (Flaw::Picture, "Pages that are a picture, with little text beside it (there is no OCR)"),
    (Flaw::Unreadable, "Unreadable pages"),
    (Flaw::Incomplete, "Pages that could be read only in part"),
    (Flaw::Unmapped, "Pages whose fonts do not say which characters they draw (shown as \u{fffd})"),
];

/// Reads a PDF, with one part for each page. This may crash or never return.
pub fn read(bytes: &[u8]) -> Result<Document> {
    panic::catch_unwind(|| convert(bytes)).unwrap_or_else(|_| Err(damaged(bytes)))
}

fn convert(bytes: &[u8]) -> Result<Document> {
    let file = open(bytes)?;
    let mut fonts = Fonts::new();
    let mut layout = Layout::default();
    let mut pages = Vec::new();
    let mut flaws = Vec::new();
    for page in file.pages().iter() {
        let read = AssertUnwindSafe(|| {
            let drawing = content::draw(page, &mut fonts);
            let mut blocks = layout.page(&drawing);
            let flaw = match (blocks.is_empty(), drawing.is_incomplete) {
                (true, true) => Some(Flaw::Unreadable),
                (true, false) => Some(Flaw::Blank),
                (false, true) => Some(Flaw::Incomplete),
                (false, false) if drawing.is_picture() => Some(Flaw::Picture),
                (false, false) => drawing.has_unmapped_text().then_some(Flaw::Unmapped),
            };
            blocks.extend(fields::comments(page.raw()).into_iter().map(Block::Comment));
            (blocks, flaw)
        });
        let (blocks, flaw) =
            panic::catch_unwind(read).unwrap_or((Vec::new(), Some(Flaw::Unreadable)));
        pages.push(blocks);
        flaws.push(flaw);
    }

    let is_whole = is_whole(&file, bytes);
    if pages.iter().all(Vec::is_empty) {
        if !is_whole || !flaws.contains(&Some(Flaw::Blank)) {
            return Err(damaged(bytes));
        }
        return Err(Error::unreadable(format!(
            "The PDF ({}) has no text layer. It may be a scan, and there is no OCR. {ADVICE}",
            wording::count(pages.len(), "page")
        )));
    }
    let mut notes = notes(&flaws);
    if !is_whole {
        notes.push("The PDF is cut short or damaged, so pages may be missing.".to_owned());
    }
    let mut texts = markdown::write(&pages);
    hyphens::resolve(&mut texts);
    let parts = texts.into_iter().map(|text| Part { name: None, text }).collect();
    let title = file.metadata().title.as_deref().map(unicode::decode);
    Ok(Document { title: title.as_deref().and_then(tidy_title), unit: Unit::Page, parts, notes })
}

fn open(bytes: &[u8]) -> Result<Pdf> {
    // This tries the empty password, which opens a file that is encrypted only to forbid editing.
    let file = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
            Error::unreadable(format!("The PDF needs a password. {ADVICE}"))
        }
        _ => damaged(bytes),
    })?;
    let pages = file.pages().len();
    if pages > MAX_PAGES {
        return Err(Error::limit(format!(
            "The PDF has {pages} pages, and the limit is {MAX_PAGES}. {ADVICE}"
        )));
    }
    Ok(file)
}

/// Whether the file has its end and all its pages. The parser silently makes do without them.
fn is_whole(file: &Pdf, bytes: &[u8]) -> bool {
    let catalog = file.xref().get::<Dict>(file.xref().root_id());
    let declared = catalog.and_then(|catalog| catalog.get::<Dict>("Pages")?.get::<usize>("Count"));
    let has_end = bytes.rfind("%%EOF").is_some_and(|end| !bytes[end..].contains_str(" obj"));
    has_end && declared.is_some_and(|declared| declared <= file.pages().len())
}

fn notes(flaws: &[Option<Flaw>]) -> Vec<String> {
    let mut notes = Vec::new();
    for (flaw, label) in NOTES {
        let numbers: Vec<usize> =
            (1..=flaws.len()).filter(|number| flaws[number - 1] == Some(flaw)).collect();
        if !numbers.is_empty() {
            notes.push(format!("{label}: {}.", wording::list(numbers, MAX_LISTED_PAGES)));
        }
    }
    notes
}

fn damaged(bytes: &[u8]) -> Error {
    Error::unreadable(format!(
        "The PDF ({}) is damaged, or uses a feature that cannot be read. {ADVICE}",
        wording::size(bytes.len())
    ))
}
