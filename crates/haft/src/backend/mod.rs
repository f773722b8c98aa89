//! Where the files are and commands run: on this machine, or on another.
//!
//! Single files are reached through the [`Store`](crate::store::Store) that is mounted for them. A
//! backend does the rest of what has to happen beside the files.

mod caches;
mod local;

use std::{path::Path, sync::Arc};

pub(crate) use self::{caches::Caches, local::LocalBackend};
use crate::{
    Effect, Error, Files, Find, Found, Output, Result,
    call::GitNeed,
    exec::{Consent, Guarantees, Invocation, Launching},
    journal::{Asker, Collector},
    policy::Facts,
    search::Grep,
    workspace::{Oversight, Recorder, Secrets, Watching},
};

/// Its methods block, unless they say otherwise.
pub(crate) trait Backend: Send + Sync {
    /// A source of what the policy has to know about paths, for one call. It does not block.
    fn facts(&self) -> Arc<dyn Facts>;

    fn find(&self, files: &Files, query: &Find) -> Result<Found>;

    fn grep(&self, files: &Files, query: &Grep) -> Result<Output>;

    /// The secret files of the workspace, if that is on another machine.
    fn secrets_elsewhere(&self) -> Result<Secrets>;

    /// What can be enforced on commands.
    fn guarantees(&self) -> Result<Guarantees>;

    /// The effects that `need` comes to, for a git command that runs in the real folder `cwd`.
    fn git_effects(&self, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>>;

    /// Fails, and says why, if `folder` is in a repository that cannot be read.
    fn check_git(&self, folder: &Path) -> Result<()>;

    /// Begins to record the changes to the workspace as those of one call.
    fn watch(
        &self,
        files: &Files,
        recorder: &Recorder,
        oversight: Oversight,
        asker: Asker,
    ) -> Result<Watching>;

    /// The journal's way to get at what was recorded elsewhere, if that is where commands run. It
    /// does not block.
    fn collector(&self) -> Option<Collector>;

    fn launch(
        &self,
        files: &Files,
        invocation: &Invocation,
        watching: &Watching,
        consent: Consent,
    ) -> Result<Launching>;

    /// Drops whatever it keeps for a caller.
    fn forget(&self, caller: &str);

    /// The last time that it was out of reach, if it ever was. It does not block.
    fn last_outage(&self) -> Option<Outage>;
}

/// A time when a backend could not be reached.
#[derive(Clone)]
pub(crate) struct Outage {
    /// Greater for each than for the one before.
    pub(crate) number: u64,
    pub(crate) error: Error,
}

/// Fails `work` if the backend was out of reach at any point in it. Code that passes over a file
/// which it cannot read would otherwise give half an answer as the whole.
pub(crate) fn unbroken<T>(backend: &dyn Backend, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = backend.last_outage().map(|outage| outage.number);
    let result = work();
    match backend.last_outage() {
        Some(outage) if Some(outage.number) != before => Err(outage.error),
        _ => result,
    }
}
