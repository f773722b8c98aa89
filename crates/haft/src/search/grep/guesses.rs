//! What a pattern that finds nothing may have been meant as. A guess is told only if it matches.

use std::sync::OnceLock;

use grep_regex::RegexMatcher;
use regex_syntax::hir::Hir;

use super::{
    dialects::{self, Reading},
    pattern::Syntax,
    query::Grep,
    rewrite,
};
use crate::search::index::Prefilter;

/// A longer pattern was made by a program, and is taken at its word.
const MAX_GUESSED: usize = 500;

pub(super) struct Guesses {
    syntax: Syntax,
    /// The pattern itself.
    exact: Hir,
    readings: Vec<Guess>,
    /// Whether to try the pattern in any case of ASCII. That changes nothing for the index.
    folds_ascii: bool,
    /// Most searches find something first, and never pay for these.
    each: OnceLock<Vec<(RegexMatcher, String)>>,
    any: OnceLock<Option<RegexMatcher>>,
}

struct Guess {
    pattern: Hir,
    /// The start of a sentence that says how to ask for it.
    advice: String,
    /// Whether in ASCII text it matches only what the pattern itself does.
    needs_non_ascii: bool,
}

const ANY_CASE: &str = "With `ignore_case`";

impl Guesses {
    pub(super) fn new(query: &Grep, syntax: Syntax, exact: Hir) -> Guesses {
        let pattern = &query.pattern;
        let is_short = pattern.len() <= MAX_GUESSED;
        let guess = |reading: Reading, needs_non_ascii| {
            let pattern = syntax.parse(&reading.regex).ok()?;
            // What matches the empty string matches every file, and proves nothing.
            let is_telling = pattern.properties().minimum_len().is_some_and(|length| length > 0);
            is_telling.then_some(Guess { pattern, advice: reading.advice, needs_non_ascii })
        };
        let mut readings = Vec::new();
        if is_short {
            for reading in dialects::other_readings(pattern, query.literal) {
                readings.extend(guess(reading, false));
            }
            if let Some(reading) = dialects::typographic(pattern, query.literal) {
                readings.extend(guess(reading, pattern.is_ascii()));
            }
        }
        let has_case = is_short && !query.ignore_case && pattern.contains(char::is_alphabetic);
        if has_case && !pattern.is_ascii() {
            let pattern = rewrite::with_any_case(&exact, false);
            readings.push(Guess { pattern, advice: ANY_CASE.to_owned(), needs_non_ascii: false });
        }
        let folds_ascii = has_case && pattern.is_ascii();
        Guesses {
            syntax,
            exact,
            readings,
            folds_ascii,
            each: OnceLock::new(),
            any: OnceLock::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.readings.is_empty() && !self.folds_ascii
    }

    /// A file that the pattern or any guess matches meets one of these.
    pub(super) fn prefilters(&self) -> impl Iterator<Item = Prefilter> {
        let readings = self.readings.iter().map(|guess| {
            let text = Prefilter::for_pattern(&guess.pattern);
            if guess.needs_non_ascii {
                Prefilter::All(vec![Prefilter::NotAscii, text])
            } else {
                text
            }
        });
        [Prefilter::for_pattern(&self.exact)].into_iter().chain(readings)
    }

    fn all(&self) -> impl Iterator<Item = (Hir, &str)> {
        let readings =
            self.readings.iter().map(|it| (rewrite::printable(&it.pattern), &*it.advice));
        let folded = self.folds_ascii.then(|| rewrite::with_any_case(&self.exact, true));
        readings.chain(folded.map(|folded| (folded, ANY_CASE)))
    }

    /// Each guess that can be run, and how to ask for it.
    pub(super) fn each(&self) -> &[(RegexMatcher, String)] {
        let build = |(it, advice): (Hir, &str)| Some((self.syntax.build(&it).ok()?, advice.into()));
        self.each.get_or_init(|| self.all().filter_map(build).collect())
    }

    /// Matches wherever the pattern or any guess does, so that one pass clears a file of them all.
    pub(super) fn any(&self) -> Option<&RegexMatcher> {
        let build = || {
            let mut choices: Vec<Hir> = self.all().map(|(parsed, _)| parsed).collect();
            if !self.folds_ascii {
                choices.push(rewrite::printable(&self.exact));
            }
            self.syntax.build(&Hir::alternation(choices)).ok()
        };
        self.any.get_or_init(build).as_ref()
    }
}
