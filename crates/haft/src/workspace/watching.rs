//! Having the journal watch the workspace while something runs whose changes cannot be foreseen.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Files, Recorder};
use crate::{
    Effect, ErrorKind, Result,
    call::path::within,
    journal::{
        self, ChangeKind,
        track::{Baseline, Findings, Snapshot, SnapshotFilter, Watch},
    },
    policy::{Access, Evaluator, Verdict},
};

/// Credits a call with the changes to the workspace, until it is finished or every clone is dropped.
/// Its methods block, and give notes for the model. The default watches nothing.
#[derive(Clone, Default)]
pub(crate) struct Watching {
    active: Option<Arc<Active>>,
}

struct Active {
    watch: Watch,
    files: Files,
    is_finished: AtomicBool,
}

impl Watching {
    /// Watches this machine's folders.
    pub(crate) fn local(files: &Files, recorder: &Recorder) -> Result<Watching> {
        Watching::begin(files, recorder, |filter, cleanups| {
            Ok(Box::new(Snapshot::take(&recorder.journal, filter, cleanups, &files.cancel)?))
        })
    }

    /// Returns once the journal is sure of every file's content. `take` makes a new baseline.
    pub(crate) fn begin(
        files: &Files,
        recorder: &Recorder,
        take: impl FnOnce(SnapshotFilter, i64) -> Result<Box<dyn Baseline>>,
    ) -> Result<Watching> {
        match recorder.journal.watch(&recorder.header, SnapshotFilter::of(files), take) {
            Ok(watch) => {
                let active = Active { watch, files: files.clone(), is_finished: false.into() };
                Ok(Watching { active: Some(Arc::new(active)) })
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            Err(error) => Err(error.with_hint("The call did not run.")),
        }
    }

    /// What has changed so far. From here on, commands in the foreground are credited first.
    pub(crate) fn detach(&self) -> Vec<String> {
        let Some(active) = &self.active else { return Vec::new() };
        notes(&active.files, active.watch.detach())
    }

    /// What has changed since it began or was detached.
    pub(crate) fn finish(&self) -> Vec<String> {
        let Some(active) = &self.active else { return Vec::new() };
        active.is_finished.store(true, Ordering::Relaxed);
        notes(&active.files, active.watch.finish())
    }

    /// Finishes with a process, which has ended by itself unless it was `killed`.
    pub(crate) fn finish_process(&self, killed: bool) -> Vec<String> {
        let notes = self.finish();
        if !killed
            && let Some(active) = &self.active
            && let Err(error) = active.watch.note_completed()
        {
            tracing::warn!(target: "haft", "{error}");
        }
        notes
    }
}

impl Drop for Active {
    /// Its call was dropped, perhaps on an async thread, where no tree may be walked.
    fn drop(&mut self) {
        if !*self.is_finished.get_mut() {
            let unfinished = FinishOnDrop(self.watch.clone());
            if let Ok(executor) = tokio::runtime::Handle::try_current() {
                executor.spawn_blocking(move || drop(unfinished));
            }
        }
    }
}

/// Finishes a watch even if the executor shuts down before it gets round to it.
struct FinishOnDrop(Watch);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        if let Err(error) = self.0.finish() {
            tracing::warn!(target: "haft", "{error}");
        }
    }
}

impl SnapshotFilter {
    /// The snapshot is of the whole workspace, whatever this tool is confined to.
    pub(crate) fn of(files: &Files) -> SnapshotFilter {
        let evaluator = Evaluator { confined: Vec::new(), ..Evaluator::clone(&files.evaluator) };
        let may_remove_git = |effect: &Effect| matches!(effect, Effect::SandboxWrite { path } if path.ends_with(".git"));
        SnapshotFilter {
            rules: evaluator.rules.fingerprint,
            trusts_git: !files.grant.iter().any(may_remove_git),
            hides: Box::new(move |path, is_folder| {
                let is_journal = |dir: &Path| dir == path || within(&dir.join("journal"), path);
                evaluator.paths.state_dir.as_deref().is_some_and(is_journal)
                    || evaluator.real_path(path, is_folder, Access::Read).0 == Verdict::Deny
            }),
        }
    }
}

fn notes(files: &Files, found: Result<Findings>) -> Vec<String> {
    let Findings { mut changes, overlapped } = match found {
        Ok(found) => found,
        Err(error) => {
            return vec![format!("What it changed is not known, and cannot be undone: {error}")];
        }
    };
    changes.retain(|change| {
        let is_folder = change.before.is_folder() || change.after.is_folder();
        !change.is_ignored() && files.shows(&change.path, is_folder)
    });
    let summary = journal::summarize(&changes, files.evaluator.cwd());
    let summary: Vec<_> = summary.into_iter().map(|(file, _)| file).collect();
    if summary.is_empty() {
        return Vec::new();
    }

    let mut note = format!("Files: {}.", journal::sentence(&summary));
    if overlapped {
        note += " Another command ran at the same time, and some of this may be its doing.";
    }
    let displaced = summary.iter().filter(|file| file.kind != ChangeKind::Created);
    let lost =
        journal::omissions(displaced.filter_map(|file| Some((file.path.clone(), file.left_out?))));
    if !lost.is_empty() {
        note += &format!(" Undo cannot restore {lost}.");
    }
    vec![note]
}
