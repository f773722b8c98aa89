//! A text that stops the engine that searches it.
//!
//! The engine counts backtracking, but only within one match, and it does not count the scanning
//! in between: `(?=.*x)y` is quadratic with hardly any. Nor can it be cancelled. But it asks its
//! input for the bytes at nearly every step, and the input is ours. So this one looks at the clock
//! now and then, and unwinds out of the engine when the time is up.

use std::{
    cell::Cell,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use fancy_regex::Input;

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// The time for all the matches in a text.
const TIME: Duration = Duration::from_secs(2);
const TIME_PER_BYTE: Duration = Duration::from_nanos(250);

/// How many reads pass between two looks at the clock. Each may be followed by a whole scan.
const READS_PER_CHECK: usize = 16;

pub(super) struct InterruptibleText<'a> {
    text: &'a str,
    cancel: Cancel<'a>,
    deadline: Instant,
    /// How often the engine has asked for the bytes.
    reads: Cell<usize>,
}

impl<'a> InterruptibleText<'a> {
    pub(super) fn new(text: &'a str, cancel: Cancel<'a>) -> InterruptibleText<'a> {
        let deadline = Instant::now() + TIME + TIME_PER_BYTE.mul_f64(text.len() as f64);
        InterruptibleText { text, cancel, deadline, reads: Cell::new(0) }
    }

    pub(super) fn as_str(&self) -> &'a str {
        self.text
    }

    /// Runs `search`, which is the only place where the engine may be given this text.
    pub(super) fn search<T>(&self, search: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(|| search(self))) {
            Ok(result) => result,
            Err(payload) => match payload.downcast::<Error>() {
                // `as_bytes` stopped the engine.
                Ok(error) => Err(*error),
                Err(panic) => resume_unwind(panic),
            },
        }
    }

    /// Fails if the call was cancelled or the time is up.
    pub(super) fn check(&self) -> Result<()> {
        self.cancel.check()?;
        if Instant::now() > self.deadline { Err(too_much_work()) } else { Ok(()) }
    }
}

impl Input for InterruptibleText<'_> {
    type Match<'t>
        = Range<usize>
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        self.reads.set(self.reads.get().wrapping_add(1));
        // Where unwinding would abort the process, the checks between matches have to do.
        if cfg!(panic = "unwind")
            && self.reads.get().is_multiple_of(READS_PER_CHECK)
            && let Err(error) = self.check()
        {
            resume_unwind(Box::new(error));
        }
        self.text.as_bytes()
    }

    fn make_match(&self, start: usize, end: usize) -> Range<usize> {
        start..end
    }

    fn len(&self) -> usize {
        self.text.len()
    }

    fn is_char_boundary(&self, at: usize) -> bool {
        self.text.is_char_boundary(at)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, at: usize) -> usize {
        self.text.prev_codepoint_ix(at)
    }

    fn advance_position(&self, at: usize) -> usize {
        self.text.advance_position(at)
    }
}

pub(super) fn too_much_work() -> Error {
    Error::limit(
        "The pattern takes too much work on this text. Avoid a repeat of a repeat, such as \
         `(a+)+`, and `.*` in a look-around, or split the text.",
    )
}
