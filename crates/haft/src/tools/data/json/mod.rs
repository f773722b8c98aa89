//! `json`
//!
//! A `serde_json::Value` rounds long numbers, may sort keys, and takes up to forty times the size of
//! its text. The JSONPath crates work on one, and cannot be stopped. So queries here run on an index
//! of the text, and results are copied from the text itself.

mod document;
mod filter;
mod input;
mod operations;
mod path;
mod print;
mod select;
mod value;

use schemars::JsonSchema;
use serde::Deserialize;

use self::{document::Kind, input::Input, operations::Target, select::Selection};
use super::budget::Budget;
use crate::{Cx, Effects, Error, Files, Output, Result, Spec, Tool};

/// The steps of a query: enough to visit each value many times, but not once for each other value.
const STEPS: usize = 5_000_000;
const STEPS_PER_VALUE: usize = 32;

const RUNAWAY: &str = "The path takes too much work. Use fewer `..`, and no `$` within a filter.";

pub(super) struct Json;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The JSON, as text.
    json: Option<String>,
    /// A file to read instead.
    file: Option<String>,
    /// `get` by default. `map` takes `field` from each item, and `filter` keeps those that have it.
    operation: Option<Operation>,
    /// Such as `a[0].b` or `a.*.b`, or JSONPath such as `$.a[?@.n > 1]`. By default, everything.
    path: Option<String>,
    /// A key or a path within each item.
    field: Option<String>,
    /// For `validate`.
    expected_type: Option<Kind>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    #[default]
    Get,
    Map,
    Filter,
    Keys,
    Values,
    Exists,
    Validate,
}

impl Tool for Json {
    type Args = Args;

    fn spec(&self) -> Spec {
        super::spec::<Args>("json", "Queries JSON, given as text or in a file.")
            .with_main_argument("json")
            .with_json_text("json")
            .with_aliases("json", &["input", "data", "text"])
            .with_aliases("file", &["file_path", "filename"])
            .with_aliases("operation", &["op", "action"])
            .with_aliases("path", &["query", "json_path"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        match (given(&args.json), given(&args.file)) {
            (Some(_), None) => Ok(Effects::none()),
            (None, Some(file)) => Ok(Effects::none().read(file)),
            (Some(_), Some(_)) => Err(Error::invalid("Give `json` or `file`, not both.")),
            (None, None) => {
                Err(Error::invalid("Give `json` or `file`. `path` is a place within the JSON."))
            }
        }
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        cx.files(move |files| query(&args, files)).await
    }
}

fn query(args: &Args, files: &Files) -> Result<Output> {
    let Input { document, path, is_two_line } = Input::of(args, files)?;
    let steps = STEPS + STEPS_PER_VALUE * document.values() + document.bytes();
    let budget = Budget::new(steps, &files.cancel, RUNAWAY);
    let selection = Selection::new(document.root(), &budget);
    let target = Target { selection: &selection, path: &path };
    let field = || {
        given(&args.field).ok_or_else(|| {
            Error::invalid("`map` and `filter` need `field`, a key that the items have.")
        })
    };
    let text = match args.operation.unwrap_or_default() {
        Operation::Get => target.get(is_two_line),
        Operation::Map => target.map(field()?),
        Operation::Filter => target.filter(field()?),
        Operation::Keys => target.keys(),
        Operation::Values => target.values(),
        Operation::Exists => target.exists(),
        Operation::Validate => target.validate(args.expected_type),
    };
    Ok(Output::text(text?).with_notes(selection.into_note()))
}

/// To a model, the empty string means the same as no argument.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}
