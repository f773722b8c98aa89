//! `regex`

mod dialect;
mod pattern;
mod template;
mod watched;

use std::{fmt::Write, ops::Range};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::{pattern::Pattern, template::Template};
use super::{check_length, check_result, without_bom};
use crate::{Cx, Effects, Error, Files, Output, Result, Spec, Tool};

const MAX_PATTERN: usize = 64 << 10;

const NO_MATCHES: &str = "No matches found.";

const LAST_LINE: &str =
    "`$` matches only after the text's final line ending. To match before it, pass multiline=true.";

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

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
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
        check_length("pattern", &args.pattern, MAX_PATTERN)?;
        cx.files(move |files| apply(&args, files)).await
    }
}

fn apply(args: &Args, files: &Files) -> Result<Output> {
    let text = without_bom(&args.text);
    let pattern = Pattern::new(args, text, files)?;
    let output = match args.operation {
        Operation::Match => Ok(Output::json(pattern.matches_all_of_it()?.into())),
        Operation::FindAll => find_all(&pattern, text),
        Operation::Extract => extract(&pattern, text),
        Operation::Split => split(&pattern, text),
        Operation::Replace => {
            let missing = "`replace` needs `replacement`. To delete the matches, give \"\".";
            let replacement = args.replacement.as_deref().ok_or_else(|| Error::invalid(missing))?;
            check_length("replacement", replacement, MAX_PATTERN)?;
            replace(&pattern, text, &Template::parse(replacement, &pattern.group_names())?)
        }
    };
    Ok(output?.with_notes(pattern.misses_last_line.then(|| LAST_LINE.to_owned())))
}

fn find_all(pattern: &Pattern<'_>, text: &str) -> Result<Output> {
    let mut matches = Vec::new();
    pattern.each(|span, _| {
        matches.push(&text[span]);
        Ok(())
    })?;
    let shown = match matches.len() {
        0 => NO_MATCHES.to_owned(),
        n => numbered(format!("Found {n} match(es):"), &matches)?,
    };
    Ok(Output::text(shown).with_data(json!({"matches": matches})))
}

fn extract(pattern: &Pattern<'_>, text: &str) -> Result<Output> {
    let mut rows = String::new();
    let mut matches = Vec::new();
    pattern.each(|_, groups| {
        let group = |span: &Option<Range<usize>>| span.clone().map(|span| &text[span]);
        let groups: Vec<_> = groups.iter().map(group).collect();
        _ = write!(rows, "\nMatch {}: [", matches.len() + 1);
        for (number, group) in groups.iter().enumerate() {
            let comma = if number == 0 { "" } else { ", " };
            _ = write!(rows, "{comma}Group {number}: {}", group.unwrap_or("(unmatched)"));
            check_result(&rows)?;
        }
        rows.push(']');
        matches.push(groups);
        Ok(())
    })?;
    let shown = match matches.len() {
        0 => NO_MATCHES.to_owned(),
        n => format!("Found {n} match(es) with groups:{rows}"),
    };
    Ok(Output::text(shown).with_data(json!({"matches": matches})))
}

fn replace(pattern: &Pattern<'_>, text: &str, template: &Template<'_>) -> Result<Output> {
    let mut replaced = String::new();
    let mut done = 0;
    let mut count = 0;
    pattern.each(|span, groups| {
        replaced += &text[done..span.start];
        done = span.end;
        count += 1;
        template.pieces(text, groups).try_for_each(|piece| {
            replaced += piece;
            check_result(&replaced)
        })
    })?;
    replaced += &text[done..];
    check_result(&replaced)?;
    let shown = format!("Replaced {count} occurrence(s):\n{replaced}");
    Ok(Output::text(shown).with_data(json!({"count": count, "text": replaced})))
}

fn split(pattern: &Pattern<'_>, text: &str) -> Result<Output> {
    let mut parts = Vec::new();
    let mut done = 0;
    pattern.each(|span, _| {
        // An empty match at either end has nothing on its other side to separate.
        if span.end > 0 && span.start < text.len() {
            parts.push(&text[done..span.start]);
            done = span.end;
        }
        Ok(())
    })?;
    parts.push(&text[done..]);
    let shown = numbered(format!("Split into {} part(s):", parts.len()), &parts)?;
    Ok(Output::text(shown).with_data(json!({"parts": parts})))
}

fn numbered(mut heading: String, items: &[&str]) -> Result<String> {
    for (number, item) in (1..).zip(items) {
        _ = write!(heading, "\n{number}. {item}");
        check_result(&heading)?;
    }
    Ok(heading)
}
