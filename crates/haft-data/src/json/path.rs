//! A path, as a syntax tree.
//!
//! RFC 9535's rules on the types in a filter are those of the tree: a [`Test`] is true or false, an
//! [`Operand`] is one value or none, and a [`Query`] is any number of them.

use super::value::Value;

pub(super) struct Path<'a> {
    pub(super) source: &'a str,
    pub(super) segments: Vec<Segment>,
    /// Whether it is JSONPath, whose result is a list however many values it selects.
    pub(super) is_standard: bool,
    /// Whether a first segment was added, to apply it to each of the JSON Lines.
    pub(super) is_per_line: bool,
}

pub(super) struct Segment {
    pub(super) selectors: Vec<Selector>,
    /// Whether it applies at every depth, as after `..`.
    pub(super) descends: bool,
    /// Where it starts in the source.
    pub(super) start: usize,
}

pub(super) enum Selector {
    Name(String),
    Index(i64),
    /// A name in a plain path, which is an index if it meets an array.
    NameOrIndex(String),
    Wildcard,
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        step: i64,
    },
    Filter(Test),
}

impl Segment {
    /// The selector, if the segment can never select more than one value.
    pub(super) fn singular(&self) -> Option<&Selector> {
        match (&self.selectors[..], self.descends) {
            (
                [only @ (Selector::Name(_) | Selector::Index(_) | Selector::NameOrIndex(_))],
                false,
            ) => Some(only),
            _ => None,
        }
    }
}

/// A filter, as in `[?@.price < 10]`, or a part of one.
pub(super) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(Query),
    Compare(Operand, Comparison, Operand),
    /// `match` if it is about the `whole` text, and otherwise `search`.
    Matches {
        text: Operand,
        pattern: Operand,
        whole: bool,
    },
}

pub(super) enum Operand {
    Literal(Value<'static>),
    /// The value that a query selects, if it selects exactly one.
    Only(Query),
    Count(Query),
    Length(Box<Operand>),
}

pub(super) struct Query {
    /// Whether it starts with `$` rather than `@`.
    pub(super) from_root: bool,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
}
