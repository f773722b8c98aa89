//! Line endings: LF, CRLF and CR.

use std::borrow::Cow;

pub(crate) use crate::search::text::terminator;

/// The ending whose last byte is at `index`.
fn ending_at(text: &[u8], index: usize) -> &'static [u8] {
    match text[..=index] {
        [.., b'\r', b'\n'] => b"\r\n",
        [.., b'\n'] => b"\n",
        _ => b"\r",
    }
}

/// The ending of the last line that has one.
pub(crate) fn last(text: &[u8]) -> Option<&'static [u8]> {
    memchr::memrchr(terminator(text), text).map(|index| ending_at(text, index))
}

/// The ending of the line that holds `position`, if it has one, and the index of its last byte.
pub(super) fn next(text: &[u8], position: usize, terminator: u8) -> Option<(&'static [u8], usize)> {
    let index = position + memchr::memchr(terminator, &text[position..])?;
    Some((ending_at(text, index), index))
}

/// Splits text into lines and their endings. The last has no ending, and may be empty.
pub(super) fn split(text: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut lines = Vec::new();
    let mut rest = text;
    while let Some(end) = memchr::memchr2(b'\r', b'\n', rest) {
        let next = end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 };
        lines.push((&rest[..end], &rest[end..next]));
        rest = &rest[next..];
    }
    lines.push((rest, &[][..]));
    lines
}

/// Gives every line that ends in LF or CRLF the ending `to`. A lone CR is taken as meant.
pub(crate) fn convert(text: &[u8], to: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for (line, ending) in split(text) {
        converted.extend_from_slice(line);
        converted.extend_from_slice(if ending.ends_with(b"\n") { to } else { ending });
    }
    converted
}

/// Turns every ending into LF.
pub(crate) fn normalize(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}
