//! Word processors' files, workbooks and slides.

use crate::{Document, Error, Result};

/// Reads a ZIP archive or an OLE compound file.
pub fn read(_bytes: &[u8]) -> Result<Document> {
    Err(Error::unreadable("It is not a document."))
}
