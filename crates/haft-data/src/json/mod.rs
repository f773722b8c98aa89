//! Queries of a JSON text.
//!
//! A `serde_json::Value` rounds long numbers, may sort keys, and takes up to forty times the size of
//! its text. The JSONPath crates work on one, and cannot be stopped. So queries here run on an index
//! of the text, and results are copied from the text itself.

mod document;
mod input;
mod operations;
mod parser;
mod path;
mod print;
mod select;
mod value;

pub use self::{document::Kind, input::Source};
use self::{input::Input, operations::Target, select::Selection};
use crate::{answer::Answer, budget::Budget, cancel::Cancel, error::Result};

/// The steps of a query: enough to visit each value many times, but not once for each other value.
const STEPS: usize = 5_000_000;
const STEPS_PER_VALUE: usize = 32;

const TOO_MUCH_WORK: &str =
    "The path takes too much work. Use fewer `..`, and no `$` within a filter.";

/// What to do with the value that a path selects.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// Prints it.
    Get,
    /// Takes this field from each of its items.
    Map(&'a str),
    /// Keeps those of its items that have this field.
    Filter(&'a str),
    /// Lists its keys.
    Keys,
    /// Lists its values or items.
    Values,
    /// Says whether it is there.
    Exists,
    /// Says what kind it is, and whether that is the one expected.
    Validate(Option<Kind>),
}

/// Applies `operation` to what `path` selects in `source`, which by default is everything.
pub fn query(
    source: Source<'_>,
    path: Option<&str>,
    operation: Operation<'_>,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Answer> {
    let cancel = Cancel::new(is_cancelled);
    let Input { document, path, is_two_line } = Input::parse(source, path, cancel)?;
    let steps = STEPS + STEPS_PER_VALUE * document.values() + document.bytes();
    let budget = Budget::new(steps, cancel, TOO_MUCH_WORK);
    let selection = Selection::new(document.root(), &budget);
    let target = Target { selection: &selection, path: &path };
    let text = match operation {
        Operation::Get => target.get(is_two_line)?,
        Operation::Map(field) => target.map(field)?,
        Operation::Filter(field) => target.filter(field)?,
        Operation::Keys => target.keys()?,
        Operation::Values => target.values()?,
        Operation::Exists => target.exists()?,
        Operation::Validate(expected) => target.validate(expected)?,
    };
    Ok(Answer::text(text).with_notes(selection.into_note()))
}
