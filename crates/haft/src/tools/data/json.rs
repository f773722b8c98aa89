//! `json`

use std::sync::Arc;

use haft_data::json::{self, Source};
use schemars::JsonSchema;
use serde::Deserialize;

use super::to_output;
use crate::{Cx, Effects, Error, Files, Output, Result, Spec, Tool};

pub(super) struct Json;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The JSON, as text.
    json: Option<String>,
    /// A file to read instead.
    file: Option<String>,
    /// `get` by default. `map` takes `field` from each item, and `filter` keeps those that have it.
    operation: Option<Operation>,
    /// jq such as `.a | map(.n) | add`, a path such as `a[0].b`, or JSONPath. By default, everything.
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

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

impl Tool for Json {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Queries JSON, given as text or in a file, with jq or a path: counts, \
                           sums, sorts and reshapes it. JSON Lines are an array.";
        super::spec::<Args>("json", description)
            .with_main_argument("json")
            .with_json_text("json")
            .with_aliases("json", &["input", "data", "text"])
            .with_aliases("file", &["file_path", "filename"])
            .with_aliases("operation", &["op", "action"])
            .with_aliases("path", &["query", "json_path", "jq", "filter", "expression", "expr"])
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
        cx.files(move |files| {
            let source = match given(&args.file) {
                Some(name) => Source::File { name, bytes: files.read(name)? },
                None => Source::Text(given(&args.json).unwrap_or_default()),
            };
            let is_cancelled = || files.cancel.is_cancelled();
            let path = given(&args.path);
            to_output(json::query(source, path, args.operation(), mask(files), &is_cancelled))
        })
        .await
    }
}

impl Args {
    fn operation(&self) -> json::Operation<'_> {
        let field = given(&self.field);
        match self.operation.unwrap_or_default() {
            Operation::Get => json::Operation::Get,
            Operation::Map => json::Operation::Map(field),
            Operation::Filter => json::Operation::Filter(field),
            Operation::Keys => json::Operation::Keys,
            Operation::Values => json::Operation::Values,
            Operation::Exists => json::Operation::Exists,
            Operation::Validate => json::Operation::Validate(self.expected_type.map(Kind::convert)),
        }
    }
}

impl Kind {
    fn convert(self) -> json::Kind {
        match self {
            Kind::Object => json::Kind::Object,
            Kind::Array => json::Kind::Array,
            Kind::String => json::Kind::String,
            Kind::Number => json::Kind::Number,
            Kind::Boolean => json::Kind::Boolean,
            Kind::Null => json::Kind::Null,
        }
    }
}

/// Masks what a filter reads. A result is masked too, but by then a secret may have another shape.
fn mask(files: &Files) -> Option<json::Mask> {
    if files.survey.has_begun() {
        files.look_for_secrets_if_stale();
    }
    if files.mask.is_empty() {
        return None;
    }
    let mask = files.mask.clone();
    Some(Arc::new(move |text| mask.text(text)))
}

/// To a model, the empty string means the same as no argument.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}
