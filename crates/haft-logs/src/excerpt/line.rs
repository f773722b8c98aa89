//! One line of a log.

use std::borrow::Cow;

pub(super) struct Line<'a> {
    /// Counted from 1.
    pub(super) number: usize,
    /// Without its line feed, and already shortened if it was very long.
    pub(super) text: Cow<'a, str>,
}

impl Line<'_> {
    /// The bytes that it takes to print.
    pub(super) fn cost(&self) -> usize {
        self.text.len() + 1
    }
}
