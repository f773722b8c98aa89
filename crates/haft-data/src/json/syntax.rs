//! Checking a text: JSON or JSON Lines, perhaps with comments, trailing commas or Python's `NaN`.

use haft_wording::{clip, one_line};
use serde::de::IgnoredAny;

use crate::error::{Error, Result};

/// What Python writes for a float that JSON lacks, and the nearest that JSON has.
const NON_FINITE: [(&[u8], &[u8]); 2] = [(b"NaN", b"null"), (b"Infinity", b"1e999")];

/// Text that is valid JSON, except that the items of JSON Lines have no commas between them.
pub(super) struct Checked {
    pub(super) text: String,
    /// Whether it was JSON Lines, which `text` has in brackets.
    pub(super) is_lines: bool,
    pub(super) extras: Extras,
}

/// What a text had beyond JSON, that a result cannot show.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub(super) comments: bool,
    /// `NaN` or `Infinity`.
    pub(super) non_finite: bool,
}

/// Accepts only JSON itself.
pub(super) fn strict(text: String) -> Result<Checked> {
    // This neither recurses nor allocates values.
    serde_json::from_str::<IgnoredAny>(&text).map_err(|error| invalid(&text, &error))?;
    Ok(Checked { text, is_lines: false, extras: Extras::default() })
}

/// Accepts the rest too. If `is_lines`, it is JSON Lines even with one line or none.
pub(super) fn relaxed(mut text: String, is_lines: bool) -> Result<Checked> {
    let mut extras = Extras::default();
    let mut values = count_values(&text, is_lines);
    if values.is_err() {
        (text, extras) = without_extras(&text);
        values = count_values(&text, is_lines);
    }
    let is_lines = values? != 1 || is_lines;
    if is_lines {
        text.reserve_exact(2);
        text.insert(0, '[');
        text.push(']');
    }
    Ok(Checked { text, is_lines, extras })
}

/// How many values there are, each starting on a line of its own.
fn count_values(text: &str, may_be_empty: bool) -> Result<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut count = 0;
    while let Some(value) = values.next() {
        value.map_err(|error| invalid(text, &error))?;
        count += 1;
        let end = values.byte_offset();
        let rest = text[end..].trim_start_matches([' ', '\t']);
        if !rest.is_empty() && !rest.starts_with(['\n', '\r']) {
            let line = 1 + text[..end].matches('\n').count();
            let near = clip(rest.lines().next().unwrap_or_default(), 40);
            return Err(Error::invalid(format!(
                "The JSON is not valid: trailing characters at line {line}, near `{}`.",
                one_line(&near)
            )));
        }
    }
    if count == 0 && !may_be_empty {
        return Err(Error::invalid("The JSON is not valid: it is empty."));
    }
    Ok(count)
}

/// Puts spaces in place of comments and trailing commas, so that errors keep their lines.
fn without_extras(text: &str) -> (String, Extras) {
    let mut extras = Extras::default();
    let mut json = Vec::with_capacity(text.len());
    // Where in `json` the last token starts, and the one before it.
    let mut last: Option<usize> = None;
    let mut before_last: Option<usize> = None;
    let mut rest = text.as_bytes();
    while let Some(&byte) = rest.first() {
        if let Some(length) = comment(rest) {
            extras.comments = true;
            json.extend(rest[..length].iter().map(|&it| if it == b'\n' { it } else { b' ' }));
            rest = &rest[length..];
            continue;
        }
        if let (b']' | b'}', Some(comma), Some(item)) = (byte, last, before_last)
            && json[comma] == b','
            && !matches!(json[item], b'[' | b'{' | b',' | b':')
        {
            json[comma] = b' ';
        }
        if !byte.is_ascii_whitespace() {
            before_last = last.replace(json.len());
        }
        if let Some((word, number)) = NON_FINITE.iter().find(|(word, _)| rest.starts_with(word)) {
            extras.non_finite = true;
            json.extend_from_slice(number);
            rest = &rest[word.len()..];
            continue;
        }
        let length = match rest {
            [b'"', ..] => string(rest),
            // It is never closed, and to look again from each later one would be quadratic.
            [b'/', b'*', ..] => rest.len(),
            _ => 1,
        };
        // Errors count only line feeds.
        let is_lone_return = byte == b'\r' && rest.get(1) != Some(&b'\n');
        json.extend_from_slice(if is_lone_return { b"\n" } else { &rest[..length] });
        rest = &rest[length..];
    }
    (String::from_utf8(json).expect("only whole characters are replaced"), extras)
}

/// The length of the comment with which `bytes` start, if they do.
fn comment(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'/', b'/', ..] => Some(memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|end| end + "/**/".len()),
        _ => None,
    }
}

/// The length of the string with which `bytes` start, quotes included.
pub(super) fn string(bytes: &[u8]) -> usize {
    let is_escaped =
        |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let mut quotes = memchr::memchr_iter(b'"', bytes).skip(1);
    quotes.find(|&at| !is_escaped(at)).map_or(bytes.len(), |at| at + 1)
}

fn invalid(text: &str, error: &serde_json::Error) -> Error {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let near = line[line.floor_char_boundary(error.column().saturating_sub(20))..].trim();
    Error::invalid(match near {
        "" => format!("The JSON is not valid: {error}."),
        _ => format!("The JSON is not valid: {error}, near `{}`.", one_line(&clip(near, 40))),
    })
}
