//! Getting from what a model wrote to a document and a path.

use std::borrow::Cow;

use super::{document::Document, parser, path::Path};
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    text::without_bom,
};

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
    pub(super) document: Document<'a>,
    pub(super) path: Path<'a>,
    /// Whether the path came as a first line, in front of the JSON.
    pub(super) is_two_line: bool,
}

impl<'a> Input<'a> {
    pub(super) fn parse(
        source: Source<'a>,
        path: Option<&'a str>,
        cancel: Cancel<'_>,
    ) -> Result<Input<'a>> {
        let has_path = path.is_some();
        let path = parser::parse(path.unwrap_or_default())?;
        let parse = |text: Cow<'a, str>| Document::parse(text, cancel);
        let text = match source {
            Source::Text(text) => unfenced(without_bom(text)),
            Source::File { name, bytes } => {
                let document = decode(bytes).and_then(|text| parse(text.into()));
                let document = document.map_err(|error| error.about(name))?;
                return Ok(Input { document, path, is_two_line: false });
            }
        };
        // `[0]` or `1` on a first line could be either a path or JSON, so JSON gets the first try.
        match parse(text.into()) {
            Ok(document) => Ok(Input { document, path, is_two_line: false }),
            Err(error) if error.kind == ErrorKind::Invalid && !has_path => {
                let (path, rest) = first_line_as_path(text).ok_or(error)?;
                let document = parse(unfenced(rest).into())
                    .map_err(|error| error.about("After the line with the path"))?;
                Ok(Input { document, path: path?, is_two_line: true })
            }
            Err(error) => Err(error),
        }
    }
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

/// The path on the first line and the text after it, unless that line is more like broken JSON.
fn first_line_as_path(text: &str) -> Option<(Result<Path<'_>>, &str)> {
    let (line, rest) = text.trim().split_once('\n')?;
    let path = parser::parse(line.trim_end());
    let is_json = line.starts_with(['{', '"'])
        || (line.starts_with('[') && (path.is_err() || line.contains(',')));
    (!is_json).then_some((path, rest))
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
