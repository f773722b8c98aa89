//! `regex`

use haft_data::regex::Search;
use schemars::JsonSchema;
use serde::Deserialize;

use super::to_output;
use crate::{Cx, Effects, Error, Files, Output, Result, Spec, Tool};

pub(super) struct Regex;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// `match` tests the whole text. `extract` gives the groups of each match.
    operation: Operation,
    pattern: String,
    text: String,
    /// For `replace`. `$1` and `${name}` are groups, and `$$` is `$`.
    replacement: Option<String>,
    #[serde(default)]
    case_insensitive: bool,
    /// `^` and `$` match at each line.
    #[serde(default)]
    multiline: bool,
    /// `.` matches line endings too.
    #[serde(default)]
    dotall: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Match,
    FindAll,
    Replace,
    Extract,
    Split,
}

impl Tool for Regex {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Applies a regular expression to a text. Look-around and \
                           back-references work.";
        super::spec::<Args>("regex", description)
            .with_aliases("operation", &["op", "action"])
            .with_aliases("pattern", &["regex"])
            .with_aliases("text", &["input", "string"])
            .with_aliases("case_insensitive", &["ignore_case"])
    }

    fn effects(&self, _: &Args) -> Result<Effects> {
        Ok(Effects::none())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        cx.files(move |files| apply(&args, files)).await
    }
}

fn apply(args: &Args, files: &Files) -> Result<Output> {
    let search = Search {
        pattern: &args.pattern,
        text: &args.text,
        case_insensitive: args.case_insensitive,
        multiline: args.multiline,
        dotall: args.dotall,
        max_matches: files.limits.entries,
        is_cancelled: &|| files.cancel.is_cancelled(),
    };
    to_output(match args.operation {
        Operation::Match => search.matches_whole_text(),
        Operation::FindAll => search.find_all(),
        Operation::Extract => search.extract(),
        Operation::Split => search.split(),
        Operation::Replace => {
            let missing = "`replace` needs `replacement`. To delete the matches, give \"\".";
            search.replace(args.replacement.as_deref().ok_or_else(|| Error::invalid(missing))?)
        }
    })
}
