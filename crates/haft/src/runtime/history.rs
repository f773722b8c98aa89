//! The journal, for the host.

use std::{path::Path, sync::Arc};

use super::{Builder, Runtime, call_state::on_a_thread};
use crate::{
    Files, Result,
    call::{DEFAULT_CALLER, secrets::Mask},
    journal::{self, Journal, MAX_IN_MEMORY, Phase, Record, State, Storage, Undo, Waiting},
    policy::Answer,
    workspace::{
        credentials_of,
        preview::{secret, show_changes},
    },
};

impl Builder {
    /// Sets where the journal is kept: by default, in the state folder.
    pub fn journal(mut self, storage: Storage) -> Builder {
        self.storage = storage;
        self
    }

    /// Sets whether an ask that nobody is there to answer is left in the journal, for `haft
    /// approve` or [`Runtime::answer`]. Off by default. The journal must be on the disk.
    pub fn park_asks(mut self, yes: bool) -> Builder {
        self.parks_asks = yes;
        self
    }
}

impl Runtime {
    /// Where the journal is kept.
    pub fn storage(&self) -> Storage {
        self.0.journal.as_ref().map_or(Storage::Off, |journal| journal.storage())
    }

    /// The latest calls in this workspace, by any process, newest first.
    pub async fn history(&self, most: usize) -> Result<Vec<Record>> {
        self.history_of(None, most, false).await
    }

    /// Like [`history`](Runtime::history), but only calls that changed files outside any cache.
    pub async fn changes(&self, most: usize) -> Result<Vec<Record>> {
        self.history_of(None, most, true).await
    }

    /// The calls of one caller, or of all.
    pub(crate) async fn history_of(
        &self,
        caller: Option<String>,
        most: usize,
        only_changes: bool,
    ) -> Result<Vec<Record>> {
        self.with_journal(move |journal, runtime| {
            journal.history(caller.as_deref(), most, only_changes, runtime.cwd())
        })
        .await
    }

    /// What the calls that `which` would undo did to the files, as a diff.
    pub async fn diff(&self, which: Undo) -> Result<String> {
        self.with_journal(move |journal, runtime| {
            let phases = journal::net_phases(journal.choose(&which)?.events);
            let files =
                runtime.files_without_grant(which.caller.as_deref().unwrap_or(DEFAULT_CALLER));
            let content = |path: &Path, state: &State| {
                let is_hidden = which.caller.is_some() && !files.shows(path, false);
                if is_hidden || files.is_only_secret(path, false) {
                    return Err(secret());
                }
                // The journal has no copy of what was only copied or moved, but the disk still may.
                journal.content(state).or_else(|error| {
                    let read = || files.mounts().open(path)?.read_all(MAX_IN_MEMORY as usize);
                    read().ok().filter(|now| state.hash() == Some(&blake3::hash(now))).ok_or(error)
                })
            };
            let mut text = show_changes(&phases, runtime.cwd(), content);
            files.survey.take_in(|| runtime.backend().secrets_elsewhere())?;
            files.look_for_secrets();
            runtime.0.mask.text(&mut text);
            mask_of_saved_secrets(journal, &phases, &files).text(&mut text);
            Ok(text)
        })
        .await
    }

    /// The [parked](super::Builder::park_asks) asks of every workspace that shares this state
    /// folder: this one's first, and each workspace's oldest first.
    pub async fn waiting(&self) -> Result<Vec<Waiting>> {
        self.with_journal(|journal, _| journal.waiting()).await
    }

    /// Approves or refuses a [waiting](Runtime::waiting) ask. The answer holds for the next call
    /// that is just the same, if it comes within [`Limits::approval_timeout`](crate::Limits::approval_timeout).
    /// [`Answer::Always`] also keeps the rules, for the ask's own workspace.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<()> {
        let id = id.trim().to_lowercase();
        self.with_journal(move |journal, runtime| {
            let to_keep = journal.answer(&id, &answer)?;
            if answer == Answer::Always { runtime.0.kept.add(to_keep) } else { Ok(()) }
        })
        .await
    }

    /// It is an error if it is off.
    pub(crate) fn journal(&self) -> Result<&Arc<Journal>> {
        self.0.journal.as_ref().ok_or_else(journal::switched_off)
    }

    async fn with_journal<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Journal, &Runtime) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let journal = self.journal()?.clone();
        let runtime = self.clone();
        on_a_thread("The journal", move || work(&journal, &runtime)).await
    }
}

/// Masks what the secret files among some changes held, which may be nowhere else by now.
fn mask_of_saved_secrets(journal: &Journal, phases: &[Phase], files: &Files) -> Mask {
    let mut found = Vec::new();
    let changes = phases.iter().flat_map(Phase::changes);
    for change in changes.filter(|it| files.is_only_secret(&it.path, false)) {
        for content in
            [&change.before, &change.after].into_iter().flat_map(|it| journal.content(it))
        {
            found.extend(credentials_of(&files.evaluator, &change.path, &content));
        }
    }
    let mask = Mask::default();
    mask.set_found(found.iter());
    mask
}
