//! Limits on the text that goes in and comes out.

use haft_wording::size;

use crate::error::{Error, Result};

/// The most text that a query or a search may produce. What a result cannot show of it is saved.
pub(crate) const MAX_RESULT: usize = 16 << 20;

/// `text`, less a byte-order mark at its start.
pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Refuses an argument that is too long to be meant.
pub(crate) fn check_length(argument: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        return Err(Error::limit(format!("`{argument}` is over {}. Shorten it.", size(most))));
    }
    Ok(())
}

/// Refuses a result that has grown past [`MAX_RESULT`].
pub(crate) fn check_result(text: &str) -> Result<()> {
    if text.len() > MAX_RESULT { Err(result_too_long()) } else { Ok(()) }
}

pub(crate) fn result_too_long() -> Error {
    Error::limit(format!("The result is over {}. Ask for a part of it.", size(MAX_RESULT)))
}
