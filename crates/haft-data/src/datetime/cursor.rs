//! The parser's place in a question.

use regex::Regex;

use crate::error::{Error, Result, expected};

/// A pattern for [`Cursor::take`], compiled once. Letter case does not matter in it.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            let pattern = ["(?i-u)^(?:", $($part,)+ ")"].concat();
            regex::Regex::new(&pattern).expect("the pattern is a valid literal")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

/// The input that is left, which has single spaces between its words. To look ahead, use a copy.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Moves past `pattern` and a space, if it is next. A group that took no part is empty.
    pub(super) fn take<const GROUPS: usize>(
        &mut self,
        pattern: &Regex,
    ) -> Option<[&'a str; GROUPS]> {
        let found = pattern.captures(self.rest)?;
        self.rest = self.rest[found[0].len()..].trim_start();
        Some(std::array::from_fn(|n| found.get(n + 1).map_or("", |group| group.as_str())))
    }

    /// Moves past the first of `phrases` that is next, unless it is only the start of a word.
    pub(super) fn eat(&mut self, phrases: &[&str]) -> bool {
        let after = phrases.iter().find_map(|phrase| {
            let (head, rest) = self.rest.split_at_checked(phrase.len())?;
            let is_cut =
                head.ends_with(char::is_alphabetic) && rest.starts_with(char::is_alphabetic);
            (head.eq_ignore_ascii_case(phrase) && !is_cut).then_some(rest)
        });
        let Some(after) = after else { return false };
        self.rest = after.trim_start();
        true
    }

    /// Like [`eat`](Self::eat), and gives the value that goes with the phrase.
    pub(super) fn eat_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        for &(phrase, value) in choices {
            if self.eat(&[phrase]) {
                return Some(value);
            }
        }
        None
    }

    /// Runs `parse`, and stays where it was if that finds nothing.
    pub(super) fn attempt<T>(
        &mut self,
        parse: impl FnOnce(&mut Cursor<'a>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut ahead = *self;
        let found = parse(&mut ahead)?;
        if found.is_some() {
            *self = ahead;
        }
        Ok(found)
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        expected(what, self.rest)
    }
}
