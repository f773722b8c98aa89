//! A JSON text, with an index of eight bytes for each key and value.
//!
//! The index has a list for each depth of nesting, in the order of the text. So the children of a
//! value lie side by side in the next list, up to where those of its neighbour begin.

use std::borrow::Cow;

use haft_wording::{clip, one_line};
use serde::de::IgnoredAny;

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// How deeply values may nest. Printing and comparing them recurse.
const MAX_DEPTH: usize = 512;

/// How many entries a level gains between two looks at whether the call was cancelled.
const ENTRIES_PER_CHECK: usize = 4096;

/// The six types that a JSON value can have.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names are JSON's own")]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Kind::Object => "object",
            Kind::Array => "array",
            Kind::String => "string",
            Kind::Number => "number",
            Kind::Boolean => "boolean",
            Kind::Null => "null",
        }
    }
}

pub(super) struct Document<'a> {
    /// Valid JSON, of less than 4 GiB.
    text: Cow<'a, str>,
    /// The entries at each depth. Below every level that has any there is another, perhaps empty.
    levels: Vec<Vec<Entry>>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// The offset in the text.
    start: u32,
    /// The place in the next level. The children of an object are its keys and values in turn.
    children: u32,
}

impl<'a> Document<'a> {
    pub(super) fn parse(text: Cow<'a, str>, cancel: Cancel<'_>) -> Result<Document<'a>> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::limit("The JSON is over 4 GiB."));
        }
        // This neither recurses nor allocates values, and from here on the text can be trusted.
        serde_json::from_str::<IgnoredAny>(&text).map_err(|error| invalid(&text, &error))?;

        let mut levels: Vec<Vec<Entry>> = vec![Vec::new()];
        let mut at = 0;
        let mut depth = 0;
        while let Some(&byte) = text.as_bytes().get(at) {
            match byte {
                b']' | b'}' => {
                    at += 1;
                    depth -= 1;
                }
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => at += 1,
                _ => {
                    if levels.len() == depth + 1 {
                        levels.push(Vec::new());
                    }
                    let entry =
                        Entry { start: at as u32, children: levels[depth + 1].len() as u32 };
                    levels[depth].push(entry);
                    if levels[depth].len().is_multiple_of(ENTRIES_PER_CHECK) {
                        cancel.check()?;
                    }
                    if matches!(byte, b'[' | b'{') {
                        depth += 1;
                    }
                    at += token(&text[at..]).len();
                }
            }
            if depth > MAX_DEPTH {
                return Err(Error::limit(format!("The JSON nests more than {MAX_DEPTH} deep.")));
            }
        }
        Ok(Document { text, levels })
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node { document: self, depth: 0, index: 0 }
    }

    /// How many keys and values there are.
    pub(super) fn values(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }
}

/// A key or a value in a document.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    depth: u32,
    index: u32,
}

impl<'a> Node<'a> {
    pub(super) fn kind(self) -> Kind {
        match self.text_from_here().as_bytes()[0] {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b't' | b'f' => Kind::Boolean,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// The text of a scalar, as it is written.
    pub(super) fn token(self) -> &'a str {
        token(self.text_from_here())
    }

    /// The items of an array or the values of an object. A scalar has none.
    pub(super) fn children(self) -> Children<'a> {
        let level = &self.document.levels[self.depth as usize];
        let below = &self.document.levels[self.depth as usize + 1];
        let start = level[self.index as usize].children;
        let end =
            level.get(self.index as usize + 1).map_or(below.len() as u32, |next| next.children);
        let stride = if self.kind() == Kind::Object { 2 } else { 1 };
        let first = Node { depth: self.depth + 1, index: start + stride - 1, ..self };
        Children { first, stride, count: (end - start) / stride }
    }

    /// The key of a value whose parent is an object.
    pub(super) fn key(self) -> Node<'a> {
        Node { index: self.index - 1, ..self }
    }

    /// The text from the node's start to the end of the document.
    fn text_from_here(self) -> &'a str {
        let entry = self.document.levels[self.depth as usize][self.index as usize];
        &self.document.text[entry.start as usize..]
    }
}

#[derive(Clone)]
pub(super) struct Children<'a> {
    first: Node<'a>,
    /// From one child to the next: 2 in an object, where keys lie between them, and otherwise 1.
    stride: u32,
    count: u32,
}

impl<'a> Children<'a> {
    pub(super) fn get(&self, position: usize) -> Option<Node<'a>> {
        let position = u32::try_from(position).ok().filter(|&position| position < self.count)?;
        Some(Node { index: self.first.index + position * self.stride, ..self.first })
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let node = self.get(0)?;
        self.first.index += self.stride;
        self.count -= 1;
        Some(node)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count as usize, Some(self.count as usize))
    }
}

impl DoubleEndedIterator for Children<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let node = self.get(self.len().checked_sub(1)?);
        self.count -= 1;
        node
    }
}

impl ExactSizeIterator for Children<'_> {}

/// The scalar or the opening bracket with which valid JSON starts.
fn token(text: &str) -> &str {
    let bytes = text.as_bytes();
    let length = match bytes[0] {
        b'[' | b'{' => 1,
        b'"' => {
            let is_escaped =
                |at: usize| bytes[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 1;
            let mut quotes = memchr::memchr_iter(b'"', bytes).skip(1);
            quotes.find(|&at| !is_escaped(at)).map_or(bytes.len(), |at| at + 1)
        }
        _ => {
            let end = bytes.iter().position(|&byte| matches!(byte, b',' | b']' | b'}' | ..=b' '));
            end.unwrap_or(bytes.len())
        }
    };
    &text[..length]
}

fn invalid(text: &str, error: &serde_json::Error) -> Error {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let near = line[line.floor_char_boundary(error.column().saturating_sub(20))..].trim();
    Error::invalid(match near {
        "" => format!("The JSON is not valid: {error}."),
        _ => format!("The JSON is not valid: {error}, near `{}`.", one_line(&clip(near, 40))),
    })
}
