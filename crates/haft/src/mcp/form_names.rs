//! Naming the forms of approvals, for clients that replay a call.
//!
//! When a run resumes, LangGraph makes its call again from the start, and answers each form in turn
//! from a store, by the form's name. So the name differs whenever what is to be approved does. But it
//! fails on a name that it does not expect, so the names that it has seen have to come first.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// How much of an ask's key goes into the name of its form.
const KEY_IN_NAME: usize = 16;

/// For how many unfinished calls the names are kept.
const MAX_CALLS: usize = 1000;

/// A digest of a call's tool and arguments.
pub(super) type Binding = [u8; 32];

pub(super) fn approval_name(key: &str) -> String {
    format!("approval-{}", key.get(..KEY_IN_NAME).unwrap_or(key))
}

#[derive(Default)]
pub(super) struct FormNames {
    /// The name of each round's form, for the calls that have not ended. The oldest call is first.
    calls: Mutex<VecDeque<(Binding, Vec<String>)>>,
}

impl FormNames {
    /// The name that this round of the call has had before, or else `name`.
    pub(super) fn of_round(&self, call: Binding, round: usize, name: &str) -> String {
        let mut calls = self.calls.lock();
        let known = calls.iter().position(|(own, _)| *own == call);
        let mut names = known.and_then(|index| calls.remove(index)).unwrap_or_default().1;
        if names.len() == round {
            names.push(name.to_owned());
        }
        let name = names.get(round).map_or(name, String::as_str).to_owned();
        calls.push_back((call, names));
        if calls.len() > MAX_CALLS {
            calls.pop_front();
        }
        name
    }

    pub(super) fn forget(&self, call: Binding) {
        self.calls.lock().retain(|(own, _)| *own != call);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.lock().is_empty()
    }
}
