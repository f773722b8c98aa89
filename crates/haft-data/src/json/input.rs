//! Getting from what a model wrote to a document and a path.

use super::{
    document::{Document, Kind},
    parser,
};
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    text::without_bom,
};

/// A file with one of these is JSON Lines even if it has only one line.
const LINES_EXTENSIONS: [&str; 3] = ["jsonl", "ndjson", "jsonlines"];

/// Where the JSON is.
#[derive(Debug)]
pub enum Source<'a> {
    /// A model wrote it out, perhaps in a code fence or after a line with the path.
    Text(&'a str),
    /// It is all of a file.
    File {
        /// What messages call the file.
        name: &'a str,
        /// UTF-8, or UTF-16 with a byte-order mark.
        bytes: Vec<u8>,
    },
}

pub(super) struct Input<'a> {
    pub(super) document: Document,
    /// A path or a jq filter.
    pub(super) path: &'a str,
    /// Whether the path came as a first line, in front of the JSON.
    pub(super) is_two_line: bool,
}

impl<'a> Input<'a> {
    pub(super) fn parse(
        source: Source<'a>,
        path: Option<&'a str>,
        cancel: Cancel<'_>,
    ) -> Result<Input<'a>> {
        let whole = |document| Input { document, path: path.unwrap_or(""), is_two_line: false };
        let text = match source {
            Source::Text(text) => unfenced(without_bom(text)),
            Source::File { name, bytes } => {
                let document = read_file(name, bytes, cancel);
                return document.map(whole).map_err(|error| error.about(name));
            }
        };
        let parse = |text: &str| Document::relaxed(text.to_owned(), false, cancel);
        let parsed = parse(text);
        let Some((line, rest)) = first_line_as_path(text).filter(|_| path.is_none()) else {
            return parsed.map(whole);
        };
        let two_lines = |document| Input { document, path: line, is_two_line: true };
        match parsed {
            // `[0]` or `1` on a first line is JSON too. Before one array, it is an index.
            Ok(document) if document.root().is_lines() => match parse(rest) {
                Ok(one) if one.root().kind() == Kind::Array && !one.root().is_lines() => {
                    Ok(two_lines(one))
                }
                _ => Ok(whole(document)),
            },
            Err(error) if error.kind == ErrorKind::Invalid => parse(unfenced(rest))
                .map(two_lines)
                .map_err(|error| error.about("After the line with the path")),
            parsed => parsed.map(whole),
        }
    }
}

fn read_file(name: &str, bytes: Vec<u8>, cancel: Cancel<'_>) -> Result<Document> {
    let mut text = decode(bytes)?;
    if unfenced(&text).len() < text.len() {
        text = unfenced(&text).to_owned();
    }
    let extension = name.rsplit('.').next().unwrap_or_default();
    let is_named_lines = LINES_EXTENSIONS.iter().any(|it| it.eq_ignore_ascii_case(extension));
    // One array of records is no line, whatever the file is called.
    let inside = text.trim_start().strip_prefix('[');
    let is_records = inside.is_some_and(|inside| inside.trim_start().starts_with('{'));
    Document::relaxed(text, is_named_lines && !is_records, cancel)
}

/// What is inside the Markdown code fence that is all of `text`, or else `text`.
fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let Some(inside) = inside.map(|inside| inside.trim_matches('`')) else { return text };
    match inside.split_once('\n') {
        Some((language, code))
            if !code.trim().is_empty() && language.trim().chars().all(char::is_alphanumeric) =>
        {
            code
        }
        _ => inside.strip_prefix("json").unwrap_or(inside),
    }
}

/// The first line and the text after it, unless that line is more like the start of JSON.
fn first_line_as_path(text: &str) -> Option<(&str, &str)> {
    let (line, rest) = text.trim().split_once('\n')?;
    let line = line.trim_end();
    let is_index = || parser::parse(line).is_ok() && !line.contains(',');
    let is_json = line.starts_with(['{', '"', '/'])
        || (line.starts_with('[') && !line.starts_with("[.") && !is_index());
    (!is_json).then_some((line, rest))
}

/// The text of a file: UTF-8, unless a byte-order mark says UTF-16, as PowerShell's does.
fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        // An odd byte at the end, or half a surrogate pair, makes it no text.
        let (pairs, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
    };
    let text = match &bytes[..] {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, ..] => {
            bytes.drain(..3);
            String::from_utf8(bytes).ok()
        }
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| Error::invalid("the file is not UTF-8 text, so it is not JSON."))
}
