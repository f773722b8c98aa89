//! What a filter did that is valid jq, but may not be what its author meant.

use std::cell::RefCell;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubt {
    Rounded,
    ComparedWithDigits,
    JoinedDigits,
    SkippedNull,
}

thread_local! {
    /// Those of the one filter that runs on this thread, each once.
    static RAISED: RefCell<Vec<Doubt>> = const { RefCell::new(Vec::new()) };
}

impl Doubt {
    pub(super) fn raise(self) {
        RAISED.with_borrow_mut(|raised| {
            if !raised.contains(&self) {
                raised.push(self);
            }
        });
    }

    fn note(self) -> &'static str {
        match self {
            Doubt::Rounded => "A number was rounded, in its 20th digit or later.",
            Doubt::ComparedWithDigits => {
                "A number was compared with a string of digits, and any string is greater than any \
                 number. Convert it with `tonumber`."
            }
            Doubt::SkippedNull => "`add` left out values that are null or missing.",
            Doubt::JoinedDigits => {
                "`add` joined strings of digits. To sum them, put `map(tonumber)` before it."
            }
        }
    }
}

/// The notes on the doubts that were raised since the last call.
pub(super) fn take_notes() -> Vec<String> {
    RAISED.take().into_iter().map(|doubt| doubt.note().to_owned()).collect()
}
