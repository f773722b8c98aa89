//! Keeping a server's headers and variables out of errors and logs, even if it repeats them.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::mask::Mask;
use crate::wording::clip;

/// How many characters of a server's words go into an error.
const MAX_QUOTE: usize = 1000;

/// How many values that changed from one request to the next are remembered.
const MAX_FRESH: usize = 256;

/// The credentials of one server, each as its name and its value.
pub(crate) struct Secrets {
    /// Those in its settings.
    fixed: Vec<(String, String)>,
    /// Those that were made for single requests, newest first.
    fresh: Mutex<VecDeque<(String, String)>>,
}

impl Secrets {
    pub(crate) fn new(values: impl IntoIterator<Item = (String, String)>) -> Secrets {
        Secrets { fixed: values.into_iter().collect(), fresh: Mutex::default() }
    }

    pub(crate) fn add(&self, secret: &(String, String)) {
        let mut fresh = self.fresh.lock();
        if !fresh.contains(secret) {
            fresh.push_front(secret.clone());
            fresh.truncate(MAX_FRESH);
        }
    }

    /// `text` without the secrets. The mask is made each time, since only failures need one.
    pub(crate) fn hide(&self, text: &str) -> String {
        let mask = Mask::of_credentials(self.fixed.iter().chain(&*self.fresh.lock()));
        // What cannot be masked is not shown.
        let Ok(mask) = mask else { return String::new() };
        let mut text = text.to_owned();
        mask.text(&mut text);
        text
    }

    /// As much of what a server said as an error has room for.
    pub(crate) fn quote(&self, text: &str) -> String {
        clip(&self.hide(text.trim()), MAX_QUOTE).into_owned()
    }
}
