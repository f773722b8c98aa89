//! From the text of a pattern to a matcher.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use regex_syntax::{ParserBuilder, hir::Hir};
use unicode_normalization::UnicodeNormalization;

use super::{dialects, query::Grep, rewrite};
use crate::{Error, Result, wording::clip};

/// The longest pattern, in bytes.
const MAX_PATTERN: usize = 100_000;

/// How many characters of a parser's complaint, or of the advice, an error repeats.
const MAX_COMPLAINT: usize = 1000;

/// The options under which a search reads any pattern.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    ignore_case: bool,
    multiline: bool,
    /// Lines end the same in every file, unless the pattern is about that very difference.
    pub(super) any_ending: bool,
}

impl Syntax {
    pub(super) fn of(query: &Grep) -> Syntax {
        let pattern = &query.pattern;
        let has_cr = pattern.contains('\r') || (!query.literal && pattern.contains("\\r"));
        Syntax { ignore_case: query.ignore_case, multiline: query.multiline, any_ending: !has_cr }
    }

    /// The query's own pattern, parsed and ready to run.
    pub(super) fn compile(self, query: &Grep) -> Result<(Hir, RegexMatcher)> {
        if query.pattern.len() > MAX_PATTERN {
            return Err(Error::limit(format!(
                "A pattern can be {MAX_PATTERN} bytes long at most. Split the search."
            )));
        }
        let regex =
            if query.literal { regex::escape(&query.pattern) } else { query.pattern.clone() };
        let parsed = self
            .parse(&regex)
            .map_err(|error| invalid(&error, &dialects::advice_for_invalid(&regex, &error)))?;
        let built = if regex.is_ascii() {
            // It is as it was written, so there is no need to print it and its classes again.
            let mut builder = RegexMatcherBuilder::new();
            builder.case_insensitive(self.ignore_case).multi_line(true).crlf(self.any_ending);
            builder.dot_matches_new_line(self.multiline).line_terminator(self.terminator());
            builder.build(&self.with_endings(&regex))
        } else {
            self.build(&parsed)
        };
        let matcher = built.map_err(|error| match error.kind() {
            grep_regex::ErrorKind::NotAllowed(_) => {
                invalid(&error, "To match across lines, pass `multiline`.")
            }
            _ => invalid(&error, "To search for it as plain text, pass `literal`."),
        })?;
        Ok((parsed, matcher))
    }

    /// A letter that is typed matches however it is composed. An escape is one code point alone.
    pub(super) fn parse(self, regex: &str) -> Result<Hir, Box<regex_syntax::Error>> {
        let mut parser = ParserBuilder::new();
        parser.utf8(false).case_insensitive(self.ignore_case).multi_line(true);
        parser.crlf(self.any_ending).dot_matches_new_line(self.multiline);
        let regex = self.with_endings(regex);
        let parsed = parser.build().parse(&regex)?;
        if regex.is_ascii() {
            return Ok(parsed);
        }
        let mut choices = vec![rewrite::with_decomposed(&parsed)];
        let composed: String = regex.nfc().collect();
        if composed != regex
            && let Ok(parsed) = parser.build().parse(&composed)
        {
            choices.push(rewrite::with_decomposed(&parsed));
        }
        Ok(Hir::alternation(choices))
    }

    /// `pattern` must be [printable](rewrite::printable), as all that has been rewritten is.
    pub(super) fn build(self, pattern: &Hir) -> Result<RegexMatcher, grep_regex::Error> {
        RegexMatcherBuilder::new().line_terminator(self.terminator()).build(&pattern.to_string())
    }

    fn terminator(self) -> Option<u8> {
        (!self.multiline).then_some(b'\n')
    }

    fn with_endings(self, regex: &str) -> String {
        if self.multiline && self.any_ending { either_ending(regex) } else { regex.to_owned() }
    }
}

fn invalid(error: &dyn std::fmt::Display, advice: &str) -> Error {
    let complaint = error.to_string();
    let complaint = clip(&complaint, MAX_COMPLAINT);
    Error::invalid(format!(
        "The pattern is not valid: {complaint}\n{}",
        clip(advice, MAX_COMPLAINT)
    ))
}

/// Lets each line feed that a pattern spells out, other than in a class, stand for CRLF too.
fn either_ending(pattern: &str) -> String {
    dialects::replace_outside_classes(pattern, |token| {
        matches!(token, "\n" | r"\n").then_some(r"(?:\r?\n)")
    })
}
