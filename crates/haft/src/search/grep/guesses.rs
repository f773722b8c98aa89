//! What a pattern that finds nothing may have been meant as. A guess is told only if it matches.

use grep_regex::RegexMatcher;
use regex_syntax::hir::Hir;

use super::{dialects, pattern::Syntax, query::Grep, rewrite};
use crate::search::index::Prefilter;

/// A longer pattern was made by a program, and is taken at its word.
const MAX_GUESSED: usize = 500;

pub(super) struct Guesses {
    /// The likeliest first, each with the start of a sentence that says how to ask for it.
    pub(super) each: Vec<(RegexMatcher, String)>,
    /// Matches wherever any of them does, so that one pass clears a file of them all.
    pub(super) any: RegexMatcher,
    pub(super) prefilter: Prefilter,
}

impl Guesses {
    /// `exact` is the pattern itself. Gives `None` if there is nothing to try.
    pub(super) fn new(query: &Grep, exact: &Hir) -> Option<Guesses> {
        let pattern = &query.pattern;
        if pattern.len() > MAX_GUESSED {
            return None;
        }
        let syntax = Syntax::of(query);
        let mut readings = dialects::other_readings(pattern, query.literal);
        readings.extend(dialects::typographic(pattern, query.literal));
        let mut guesses = Vec::new();
        for reading in readings {
            // What matches the empty string matches every file, and proves nothing.
            if let Ok(parsed) = syntax.parse(&reading.regex)
                && parsed.properties().minimum_len().is_some_and(|length| length > 0)
            {
                guesses.push((rewrite::printable(&parsed), reading.advice));
            }
        }
        let folded = rewrite::with_any_case(exact);
        if !query.ignore_case && folded != rewrite::printable(exact) {
            guesses.push((folded, "With `ignore_case`".to_owned()));
        }

        let mut each = Vec::new();
        let mut patterns = Vec::new();
        for (pattern, advice) in guesses {
            if let Ok(matcher) = syntax.build(&pattern) {
                each.push((matcher, advice));
                patterns.push(pattern);
            }
        }
        if each.is_empty() {
            return None;
        }
        let prefilter = Prefilter::Any(patterns.iter().map(Prefilter::for_pattern).collect());
        Some(Guesses { each, any: syntax.build(&Hir::alternation(patterns)).ok()?, prefilter })
    }
}
