//! Keeping a server's headers and variables out of errors and logs, even if it repeats them.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::{call::secrets::Mask, wording::clip};

/// A shorter value, such as `true` or `debug`, is a setting.
const MIN_SECRET: usize = 6;

/// How many values that changed from one request to the next are remembered.
const MAX_FRESH: usize = 256;

#[derive(Default)]
pub(crate) struct Secrets {
    fixed: Vec<(String, String)>,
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
        let mut secrets = Vec::new();
        for (name, value) in self.fixed.iter().chain(&*self.fresh.lock()) {
            let token = value.split_once(' ').filter(|_| name.to_lowercase().contains("auth"));
            let forms = token.map(|(_, token)| token).into_iter().chain([&**value]);
            let forms = forms.filter(|form| form.trim().len() >= MIN_SECRET);
            secrets.extend(forms.map(|form| (name.clone(), form.to_owned())));
        }
        let Ok(mask) = Mask::new(&secrets) else { return String::new() };
        let mut text = text.to_owned();
        mask.text(&mut text);
        text
    }

    /// As much of what a server said as an error has room for.
    pub(crate) fn quote(&self, text: &str) -> String {
        clip(&self.hide(text.trim()), 1000).into_owned()
    }
}
