//! The journal, for the host.

use std::{path::Path, sync::Arc};

use serde_json::json;

use super::{Runtime, call_guard::CallGuard, call_state::Origin, register::register, undo};
use crate::{
    Call, Error, Outcome, Result,
    journal::{
        Journal, Record, State, Storage, Undo, Waiting, {self},
    },
    policy::Answer,
    workspace::show_changes,
};

impl Runtime {
    /// Where the journal is kept.
    pub fn storage(&self) -> Storage {
        self.0.journal.as_ref().map_or(Storage::Off, |journal| journal.storage())
    }

    /// The latest calls in this workspace, by any process, newest first.
    pub async fn history(&self, most: usize) -> Result<Vec<Record>> {
        self.consult(move |journal, runtime| journal.history(most, false, runtime.cwd())).await
    }

    /// Like [`history`](Runtime::history), but only calls that changed files which are not ignored.
    pub async fn changes(&self, most: usize) -> Result<Vec<Record>> {
        self.consult(move |journal, runtime| journal.history(most, true, runtime.cwd())).await
    }

    /// What the calls that `which` would undo did to the files, as a diff.
    pub async fn diff(&self, which: Undo) -> Result<String> {
        self.consult(move |journal, runtime| {
            let changes = journal::net(journal.choose(&which)?.changes);
            // The journal has no copy of what was only copied or moved, but the disk still may.
            let content = |path: &Path, state: &State| {
                journal.content(state).or_else(|error| {
                    let now = runtime
                        .0
                        .paths
                        .mounts
                        .open(path)
                        .and_then(|file| file.read_all(runtime.0.limits.undo_file_bytes));
                    now.ok().filter(|now| state.hash() == Some(&blake3::hash(now))).ok_or(error)
                })
            };
            let mut text = show_changes(&changes, runtime.cwd(), content);
            runtime.0.mask.text(&mut text);
            Ok(text)
        })
        .await
    }

    /// Takes calls back, wholly or not at all. It is a `conflict` if a file has changed since.
    ///
    /// The undo is a call like any other: it is recorded, can be undone, and obeys deny rules. It
    /// needs no approval, since it is you who asks.
    pub async fn undo(&self, which: Undo) -> Outcome {
        let mut arguments = json!({});
        for id in which.id.iter() {
            arguments[if which.since { "since" } else { "id" }] = id.as_str().into()
        }
        which.force.then(|| arguments["force"] = true.into());
        let call = Call::new("undo", arguments);
        match register(undo::for_host(which), &self.0.paths, &self.0.limits) {
            Ok(tool) => CallGuard::new(self, call, Origin::Host(Arc::new(tool))).finish().await,
            Err(error) => Outcome::refused(call, error),
        }
    }

    /// The [parked](super::Builder::park_asks) asks of every workspace that shares this state
    /// folder, oldest first.
    pub async fn waiting(&self) -> Result<Vec<Waiting>> {
        self.consult(|journal, _| journal.waiting()).await
    }

    /// Approves or refuses a [waiting](Runtime::waiting) ask. The answer holds for the next call
    /// that is just the same, if it comes within [`Limits::approval_timeout`](crate::Limits::approval_timeout).
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<()> {
        let id = id.trim().to_lowercase();
        self.consult(move |journal, _| journal.answer(&id, &answer)).await
    }

    async fn consult<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Journal, &Runtime) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let journal = self.0.journal.clone().ok_or_else(undo::no_journal)?;
        let runtime = self.clone();
        tokio::task::spawn_blocking(move || work(&journal, &runtime))
            .await
            .unwrap_or_else(|_| Err(Error::cancelled()))
    }
}
