//! A JSON text, with an index of eight bytes for each key and value.
//!
//! The index has a list for each depth of nesting, in the order of the text. So the children of a
//! value lie side by side in the next list, up to where those of its neighbour begin.

use super::syntax::{self, Checked, Extras};
use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// How deeply values may nest. Printing and comparing them recurse.
pub(super) const MAX_DEPTH: usize = 512;

/// How many entries a level gains between two looks at whether the call was cancelled.
const ENTRIES_PER_CHECK: usize = 4096;

/// The six types that a JSON value can have, in the order in which jq sorts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are JSON's own")]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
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

pub(super) struct Document {
    /// Of less than 4 GiB.
    json: Checked,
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

impl Document {
    /// Reads JSON, and nothing else.
    pub(super) fn strict(text: String, cancel: Cancel<'_>) -> Result<Document> {
        Document::index(syntax::strict(text)?, cancel)
    }

    /// Also reads comments, trailing commas and JSON Lines, which become an array.
    pub(super) fn relaxed(text: String, is_lines: bool, cancel: Cancel<'_>) -> Result<Document> {
        Document::index(syntax::relaxed(text, is_lines)?, cancel)
    }

    fn index(json: Checked, cancel: Cancel<'_>) -> Result<Document> {
        let text = &json.text;
        if u32::try_from(text.len()).is_err() {
            return Err(Error::limit("The JSON is over 4 GiB."));
        }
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
        Ok(Document { json, levels })
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node { document: self, depth: 0, index: 0 }
    }

    pub(super) fn node(&self, place: Place) -> Node<'_> {
        Node { document: self, depth: place.depth, index: place.index }
    }

    /// How many keys and values there are.
    pub(super) fn values(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    pub(super) fn text(&self) -> &str {
        &self.json.text
    }

    pub(super) fn extras(&self) -> Extras {
        self.json.extras
    }
}

/// A node, without the borrow of its document.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    depth: u32,
    index: u32,
}

/// A key or a value in a document.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document,
    depth: u32,
    index: u32,
}

impl<'a> Node<'a> {
    pub(super) fn place(self) -> Place {
        Place { depth: self.depth, index: self.index }
    }

    /// Whether this is the array that JSON Lines are read as.
    pub(super) fn is_lines(self) -> bool {
        self.depth == 0 && self.document.json.is_lines
    }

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
        &self.document.json.text[entry.start as usize..]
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
        b'"' => syntax::string(bytes),
        _ => {
            let end = bytes.iter().position(|&byte| matches!(byte, b',' | b']' | b'}' | ..=b' '));
            end.unwrap_or(bytes.len())
        }
    };
    &text[..length]
}
