//! Having the journal watch the workspace while something runs whose changes cannot be foreseen.

use std::{path::Path, sync::Arc};

use crate::{
    Cx, Effect, ErrorKind, Files, Result,
    call::path::within,
    journal::{
        ChangeKind, Findings, SnapshotFilter, Watch, {self},
    },
    policy::{Access, Verdict},
    workspace::Recorder,
};

/// A call's means to begin watching, from a thread that may block.
pub(crate) struct Watcher {
    recorder: Option<Recorder>,
    #[cfg(feature = "guest")]
    guest: Option<Arc<dyn super::Deputy>>,
}

/// Credits a call with the changes to the workspace, until it is finished or every clone is dropped.
/// Its methods block, and give notes for the model.
#[derive(Clone, Default)]
pub(crate) struct Watching {
    watch: Option<Arc<(Watch, Files)>>,
}

impl Cx {
    pub(crate) fn watcher(&self) -> Watcher {
        let has_disk = self
            .host()
            .files()
            .mounts()
            .workspace()
            .any(|mount| mount.is_a_disk() && !mount.read_only);
        Watcher {
            recorder: has_disk.then(|| self.host().recorder()).flatten(),
            #[cfg(feature = "guest")]
            guest: self.host().guest(),
        }
    }

    /// Watches while `work` runs, and adds what was found to the call's result.
    pub(crate) async fn watched<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let watcher @ Watcher { recorder: Some(_), .. } = self.watcher() else { return work.await };
        let watching = self.files(move |files| watcher.begin(files)).await?;
        let result = work.await;
        let notes = self.files(move |_| Ok(watching.finish())).await;
        for note in notes.into_iter().flatten() {
            self.host().note(note);
        }
        result
    }
}

impl Watcher {
    /// Returns once the journal is sure of every file's content.
    pub(crate) fn begin(self, files: &Files) -> Result<Watching> {
        let watch = self.recorder.map(|Recorder { journal, head }| {
            let filter = SnapshotFilter::of(files);
            #[cfg(feature = "guest")]
            let filter =
                SnapshotFilter { policy: self.guest.map(|it| it.policy(files)).into(), ..filter };
            journal.watch(&head, filter, &files.cancel)
        });
        match watch.transpose() {
            Ok(watch) => {
                Ok(Watching { watch: watch.map(|watch| Arc::new((watch, files.clone()))) })
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            Err(error) => Err(error.with_hint("The call did not run.")),
        }
    }
}

impl Watching {
    /// What has changed so far. From here on, commands in the foreground are credited first.
    pub(crate) fn detach(&self) -> Vec<String> {
        self.watch.as_deref().map(|(watch, files)| notes(files, watch.detach())).unwrap_or_default()
    }

    fn finish(&self) -> Vec<String> {
        self.watch.as_deref().map(|(watch, files)| notes(files, watch.finish())).unwrap_or_default()
    }

    /// Finishes with a process, which has ended by itself unless it was `killed`.
    pub(crate) fn finish_process(&self, killed: bool) -> Vec<String> {
        let notes = self.finish();
        if let Some((watch, _)) = self.watch.as_deref().filter(|_| !killed) {
            _ = watch.note_completed();
        }
        notes
    }
}

impl SnapshotFilter {
    pub(crate) fn of(files: &Files) -> SnapshotFilter {
        let evaluator = files.evaluator.unconfined();
        let may_remove_git = |effect: &Effect| matches!(effect, Effect::SandboxWrite { path } if path.ends_with(".git"));
        SnapshotFilter {
            #[cfg(feature = "guest")]
            policy: Default::default(),
            rules: evaluator.rules.fingerprint,
            trusts_git: !files.grant.claims.iter().any(|claim| may_remove_git(&claim.effect)),
            hides: Box::new(move |path: &Path, is_folder| {
                evaluator
                    .paths
                    .state_dir
                    .as_deref()
                    .is_some_and(|own| own == path || within(&own.join("journal"), path))
                    || evaluator.real_path(path, is_folder, false, Access::Read).0 == Verdict::Deny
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
        !change.is_ignored()
            && files.shows(&change.path, change.before.is_folder() || change.after.is_folder())
    });
    let told: Vec<_> = journal::summarize(&changes, files.evaluator.cwd())
        .into_iter()
        .map(|(told, _)| told)
        .collect();
    if told.is_empty() {
        return Vec::new();
    }
    let doubt = if overlapped {
        " Another command ran at the same time, and some of this may be its doing."
    } else {
        ""
    };
    let lost = told.iter().filter(|told| told.kind != ChangeKind::Created);
    let lost =
        journal::omissions(lost.filter_map(|told| Some((told.path.clone(), told.left_out?))));
    let lost = if lost.is_empty() { lost } else { format!(" Undo cannot restore {lost}.") };
    vec![format!("Files: {}.{doubt}{lost}", journal::sentence(&told))]
}
