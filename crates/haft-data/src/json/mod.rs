//! Queries of a JSON text, by paths and by jq filters.
//!
//! A `serde_json::Value` rounds long numbers, may sort keys, and takes up to forty times the size of
//! its text. The JSONPath crates work on one, and cannot be stopped. So queries here run on an index
//! of the text, and results are copied from the text itself.

mod document;
mod input;
mod jq;
mod lookups;
mod operations;
mod parser;
mod path;
mod print;
mod question;
mod route;
mod select;
mod syntax;
mod value;

use std::sync::Arc;

pub use self::{document::Kind, input::Source, jq::Mask, operations::Operation};
use self::{input::Input, question::Question};
use crate::{answer::Answer, cancel::Cancel, error::Result, text::without_bom};

/// Applies `operation` to what `path` selects in `source`, which by default is everything.
///
/// `path` may be a jq filter, which sees the JSON only after `mask`.
pub fn query(
    source: Source<'_>,
    path: Option<&str>,
    operation: Operation<'_>,
    mask: Option<Mask>,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Answer> {
    let cancel = Cancel::new(is_cancelled);
    let Input { document, path, is_two_line } = Input::parse(source, path, cancel)?;
    let question = Question {
        document: Arc::new(document),
        source: without_bom(path),
        operation,
        unquoted: is_two_line,
        mask,
        cancel,
    };
    question.answer()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_filter_that_is_running_can_be_cancelled() {
        let looks = Cell::new(0);
        let is_cancelled = || looks.replace(looks.get() + 1) > 0;
        let filter = Some("try until(false; .) catch 1");
        let result = query(Source::Text("1"), filter, Operation::Get, None, &is_cancelled);
        assert_eq!(result.unwrap_err().kind, ErrorKind::Cancelled);
    }
}
