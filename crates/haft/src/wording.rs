//! The small pieces that messages are made of, which `haft_wording` holds.

use std::borrow::Cow;

#[doc(hidden)]
pub use haft_wording::highlight;
pub(crate) use haft_wording::*;

// Not a re-export, because cargo-semver-checks does not follow one into another crate.
/// Spells out every character that could move a terminal's cursor, reorder text or be invisible.
///
/// Line feeds and tabs are kept. Use it on a tool's output before showing that to a person.
///
/// ```
/// assert_eq!(haft::printable("ok\x1b[2K\rgone"), r"ok\u{1b}[2K\rgone");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    haft_wording::printable(text)
}
