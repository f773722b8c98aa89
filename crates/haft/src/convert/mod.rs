//! Documents as Markdown, and pictures as providers accept them.
//!
//! `read`, `grep`, `fetch` and imported tools all come here, so a file reads the same wherever it
//! is from. `haft_extract` does the work, and everything here blocks.

mod cache;
mod converted;
pub(crate) mod image;
mod kind;
mod pages;
mod reader;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::sync::Arc;

pub(crate) use self::{
    converted::{Converted, Parts},
    kind::Kind,
    pages::Pages,
    reader::{MAX_BYTES, check_size, translate},
};
use crate::{Cancel, Result, call::budget};

/// About how much memory reading a document takes, for each of its bytes.
const MEMORY_PER_BYTE: usize = 12;

/// The text of a whole file. It is kept for a while, so that reading on costs only a hash.
pub(crate) fn document(kind: Kind, bytes: &[u8], cancel: &Cancel) -> Result<Arc<Converted>> {
    check_size(bytes.len() as u64)?;
    let key = (kind, blake3::hash(bytes));
    if let Some(converted) = cache::get(&key) {
        return Ok(converted);
    }
    budget::take(bytes.len().saturating_mul(MEMORY_PER_BYTE), cancel)?;
    let converted = Arc::new(match kind {
        Kind::Pdf => Converted::new(kind, reader::pdf(bytes, reader::BUDGET, cancel)?),
        Kind::Office => Converted::new(kind, reader::office(bytes, cancel)?),
        Kind::Notebook => {
            Converted::notebook(haft_extract::notebook::read(bytes).map_err(translate)?)
        }
    });
    cache::put(key, converted.clone());
    Ok(converted)
}
