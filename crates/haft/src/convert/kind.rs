//! Which files are documents.

use std::path::Path;

/// The formats that are read through a converter, by which converter it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Pdf,
    /// A word processor's file, a workbook or slides.
    Office,
    Notebook,
}

const OFFICE_EXTENSIONS: [&str; 24] = [
    "doc", "docm", "docx", "dotm", "dotx", "odp", "ods", "odt", "otp", "ots", "ott", "potm",
    "potx", "ppsm", "ppsx", "ppt", "pptm", "pptx", "xls", "xlsb", "xlsm", "xlsx", "xltm", "xltx",
];

const ZIP_MARK: &[u8] = b"PK\x03\x04";

/// The container of the old Office formats, and of the new ones when they are encrypted.
const COMPOUND_MARK: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

/// Viewers let a PDF start anywhere in this many bytes.
const PDF_START: usize = 1024;

impl Kind {
    /// The kind of the file that starts with `head`. The content decides, since people rename
    /// files: a `.xls` is often CSV or HTML, and a download has no extension at all.
    pub(crate) fn of(path: &Path, head: &[u8]) -> Option<Kind> {
        let named = Kind::by_name(path);
        let start = &head[..head.len().min(PDF_START)];
        if start.trim_ascii_start().starts_with(b"%PDF-")
            || (named == Some(Kind::Pdf) && memchr::memmem::find(start, b"%PDF-").is_some())
        {
            Some(Kind::Pdf)
        } else if head.starts_with(ZIP_MARK) || head.starts_with(COMPOUND_MARK) {
            Some(Kind::Office)
        } else {
            named.filter(|&kind| kind == Kind::Notebook && !head.is_empty())
        }
    }

    /// The kind that a file's extension suggests.
    pub(crate) fn by_name(path: &Path) -> Option<Kind> {
        let extension = path.extension()?.to_str()?;
        let is = |known: &str| extension.eq_ignore_ascii_case(known);
        if is("pdf") {
            Some(Kind::Pdf)
        } else if is("ipynb") {
            Some(Kind::Notebook)
        } else {
            OFFICE_EXTENSIONS.into_iter().any(is).then_some(Kind::Office)
        }
    }

    /// Its name in a result's data.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Kind::Pdf => "pdf",
            Kind::Office => "office",
            Kind::Notebook => "notebook",
        }
    }
}
