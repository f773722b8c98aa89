//! How something that runs is watched, and what comes of that.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Oversight {
    /// A command whose sandbox hears of each change.
    Listener,
    /// Any other command. One that `is_confined` cannot reach the files that the policy hides.
    Command { is_confined: bool },
    /// A tool of unknown effects. Most change nothing, so nobody is asked about what cannot be saved.
    Tool,
}

#[derive(Default)]
pub(crate) struct Aftermath {
    /// For the model.
    pub(crate) notes: Vec<String>,
    /// Whether a note lists files that it has changed.
    pub(crate) has_changed: bool,
    /// Why the call has failed, whatever its command says.
    pub(crate) failure: Option<Error>,
}
