//! A pattern, compiled for one text and searched within limits.

use std::ops::Range;

use fancy_regex::{CompileError, Expr, ParseError, Regex, RegexOptionsBuilder};

use super::{
    Args, Operation,
    dialect::translate,
    watched::{Watched, runaway},
};
use crate::{
    Error, Files, Result,
    tools::data::without_bom,
    wording::{clip, one_line},
};

/// Backtracking steps in the search for one match. Each new starting place takes one too, so the
/// limit grows with the text.
const BACKTRACKS: usize = 1_000_000;
const BACKTRACKS_PER_BYTE: usize = 32;

const MAX_COMPILED_BYTES: usize = 32 << 20;
const MAX_INSTRUCTIONS: usize = 100_000;

/// The pattern's [width] times the text's length. That bounds one pass of an automaton over the
/// text, which nothing can interrupt.
const MAX_PASS: usize = 500_000_000;

/// Where each group of a match is, from group 0.
pub(super) type Groups = [Option<Range<usize>>];

pub(super) struct Pattern<'a> {
    regex: Regex,
    text: Watched<'a>,
    max_matches: usize,
    /// Whether Python would match a `$` before the last line ending, where this engine does not.
    pub(super) misses_last_line: bool,
}

impl<'a> Pattern<'a> {
    pub(super) fn new(args: &Args, text: &'a str, files: &'a Files) -> Result<Pattern<'a>> {
        let translated = translate(without_bom(&args.pattern));
        let source = &*translated.source;
        let mut options = RegexOptionsBuilder::new();
        options
            .case_insensitive(args.case_insensitive)
            .multi_line(args.multiline)
            .dot_matches_new_line(args.dotall)
            .crlf(true)
            .backtrack_limit(BACKTRACKS + BACKTRACKS_PER_BYTE * text.len())
            .delegate_size_limit(MAX_COMPILED_BYTES)
            .max_prog_size(MAX_INSTRUCTIONS);
        let tree = Expr::parse_tree(source).map_err(|error| explain(error, source))?;
        if width(&tree.expr).saturating_mul(text.len()) > MAX_PASS {
            return Err(Error::limit(
                "The pattern is too long for this much text. Lower its `{n}` counts, or split the text.",
            ));
        }
        let regex = match args.operation {
            // With `(?x)`, the pattern may end in a comment, which only a line feed closes.
            Operation::Match => options
                .build(format!(r"\A(?:{source})\z"))
                .or_else(|_| options.build(format!("\\A(?:{source}\n)\\z"))),
            _ => options.build(source.to_owned()),
        };
        Ok(Pattern {
            regex: regex.map_err(|error| explain(error, source))?,
            text: Watched::new(text, &files.cancel),
            max_matches: files.limits.entries,
            misses_last_line: translated.has_end_anchor
                && !args.multiline
                && args.operation != Operation::Match
                && text.ends_with('\n'),
        })
    }

    /// The name of each group that has one, from group 0.
    pub(super) fn group_names(&self) -> Vec<Option<&str>> {
        self.regex.capture_names().collect()
    }

    pub(super) fn matches_all_of_it(&self) -> Result<bool> {
        self.text.search(|text| self.regex.is_match(text).map_err(|_| runaway()))
    }

    /// Gives `visit` the place of each match and of its groups.
    pub(super) fn each(
        &self,
        mut visit: impl FnMut(Range<usize>, &Groups) -> Result<()>,
    ) -> Result<()> {
        self.text.search(|text| {
            let mut groups = Vec::new();
            let mut done = 0;
            for (earlier, captures) in self.regex.captures_iter(text).enumerate() {
                if earlier == self.max_matches {
                    let advice = "Make the pattern stricter, or split the text.";
                    return Err(Error::limit(format!(
                        "There are over {earlier} matches. {advice}"
                    )));
                }
                text.check()?;
                groups.clear();
                groups.extend(captures.map_err(|_| runaway())?.iter());
                // `\K` in a look-around can put the start of a match anywhere.
                let in_order = |span: &Range<usize>| done <= span.start && span.start <= span.end;
                let span = groups[0].clone().filter(in_order).ok_or_else(|| {
                    Error::invalid(r"The matches overlap. Move `\K` out of the look-around.")
                })?;
                done = span.end;
                visit(span, &groups)?;
            }
            Ok(())
        })
    }
}

/// About how many places in a pattern a search can be at, all at once.
fn width(expr: &Expr) -> usize {
    let parts = expr.children_iter().map(width);
    match *expr {
        Expr::Alt(_) => parts.max().unwrap_or(1),
        Expr::Repeat { lo, hi, .. } => {
            parts.fold(if hi == usize::MAX { lo } else { hi }.max(1), usize::saturating_mul)
        }
        _ => parts.fold(0, usize::saturating_add).max(1),
    }
}

fn explain(error: fancy_regex::Error, source: &str) -> Error {
    let too_large =
        || Error::limit("The pattern is too large. Shorten it, or lower its `{n}` counts.");
    let problem = match error {
        fancy_regex::Error::ParseError(_, ParseError::RecursionExceeded) => {
            return Error::limit("The pattern nests too deeply. Remove some of its groups.");
        }
        fancy_regex::Error::ParseError(at, problem) => match source.get(at..) {
            None | Some("") => format!("{problem}, at the end"),
            Some(rest) => format!("{problem}, at `{}`", one_line(&clip(rest, 30))),
        },
        fancy_regex::Error::CompileError(error) => match *error {
            CompileError::PatternTooComplex => return too_large(),
            CompileError::InnerError(inner) => match inner.syntax_error() {
                // The lines above the last point into a pattern that the caller did not write.
                Some(syntax) => {
                    let message = syntax.to_string();
                    message.rsplit("error: ").next().unwrap_or_default().to_owned()
                }
                None => return too_large(),
            },
            other => other.to_string(),
        },
        other => other.to_string(),
    };
    Error::invalid(format!("`pattern` is not valid: {}.", clip(&problem, 300)))
}
