//! A downloaded body as text. `haft_extract` does the work.

use haft_extract::Body;
pub(super) use haft_extract::{Format, Page};
use url::Url;

#[cfg(target_os = "linux")]
use super::pdf;
use crate::{Cancel, Error, ErrorKind, Result, call::budget};

/// About how much memory the tree of a page takes, for each byte of its source.
const MEMORY_PER_BYTE: usize = 12;

/// Reads `body`, which came from `url`. This blocks until it is done or `cancel` fires.
pub(super) fn read(
    body: &[u8],
    content_type: Option<&str>,
    url: &Url,
    format: Format,
    full_page: bool,
    cancel: &Cancel,
) -> Result<Page> {
    budget::take(body.len().saturating_mul(MEMORY_PER_BYTE), cancel)?;
    let is_cancelled = || cancel.is_cancelled();
    let read = haft_extract::read(body, content_type, url, format, full_page, &is_cancelled);
    match read.map_err(convert_error)? {
        Body::Page(page) => Ok(page),
        #[cfg(target_os = "linux")]
        Body::Pdf => {
            pdf::parse(body, pdf::BUDGET, cancel)?.into_page(body.len()).map_err(convert_error)
        }
        #[cfg(not(target_os = "linux"))]
        Body::Pdf => Err(Error::failed("PDFs are read only on Linux. Look for an HTML version.")),
    }
}

/// Not a `From`, which would put the other crate's type in our public API.
fn convert_error(error: haft_extract::Error) -> Error {
    let kind = match error.kind {
        haft_extract::ErrorKind::Unreadable => ErrorKind::Failed,
        haft_extract::ErrorKind::Limit => ErrorKind::Limit,
        haft_extract::ErrorKind::Cancelled => ErrorKind::Cancelled,
    };
    Error::new(kind, error.message)
}
