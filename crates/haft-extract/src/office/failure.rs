//! The errors that more than one format gives.

use std::fmt::Display;

use haft_wording as wording;

use crate::Error;

/// A cause may quote the file, at any length.
const MAX_CAUSE_CHARS: usize = 200;

pub(super) fn damaged(cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = wording::clip(&cause, MAX_CAUSE_CHARS);
    Error::unreadable(format!(
        "The file is damaged or incomplete ({}). Get a new copy, or open it in an office program \
         and save it again.",
        wording::one_line(&cause),
    ))
}

pub(super) fn encrypted() -> Error {
    Error::unreadable("The file is encrypted. Ask for a copy that is saved without a password.")
}

pub(super) fn not_a_document() -> Error {
    Error::unreadable(
        "The file is a ZIP archive, but not a text document, workbook or presentation. Unpack it \
         with `unzip`, and read the files in it.",
    )
}

/// `excess` is what the document has too much of, such as `over 64 MiB of text`.
pub(super) fn too_large(excess: impl Display) -> Error {
    Error::limit(format!(
        "The document is too large to read: it has {excess}. Split it, or take what you need from \
         it with a script."
    ))
}
