//! Having the journal watch the workspace while something runs whose changes cannot be foreseen.

use std::{
    collections::HashSet,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Aftermath, Files, Oversight, Recorder};
use crate::{
    Error, ErrorKind, Result,
    journal::{
        Asker, ChangeKind, FileChange, Hides, Omission, Phase, Recording, State,
        caches::BYTECODE,
        git_dir, summary,
        watch::{Entry, Findings, Method, Watch, unless_full},
    },
    policy::{Access, Evaluator, Verdict},
    wording,
};

/// How many paths a note names.
const MAX_NAMED: usize = 10;

/// How the note on changed files begins.
const FILES: &str = "Files: ";

/// Credits a call with the changes to the workspace, until it is finished or every clone is dropped.
/// Its methods block. The default watches nothing.
#[derive(Clone, Default)]
pub(crate) struct Watching {
    active: Option<Arc<Active>>,
}

struct Active {
    watch: Arc<Watch>,
    recording: Option<Arc<Recording>>,
    files: Files,
    is_finished: AtomicBool,
}

impl Watching {
    /// Watches this machine's folders. It returns once nothing there can be lost unasked.
    pub(crate) fn local(
        files: &Files,
        recorder: &Recorder,
        oversight: Oversight,
        asker: Asker,
    ) -> Result<Watching> {
        let Recorder { journal, header } = recorder;
        Watching::begin(files, recorder, || match oversight {
            Oversight::Listener => {
                let entry = Entry::new(journal, header, Method::Listener)?;
                let recording = Recording::new(entry.clone(), denied(files), asker);
                Ok((Watch::new(entry, recording.clone()), Some(recording)))
            }
            Oversight::Command { is_confined } => {
                let hides = if is_confined { denied(files) } else { Box::new(|_: &Path| false) };
                Ok((journal.compare(header, hides, Some(&asker), &files.cancel)?, None))
            }
            Oversight::Tool => {
                Ok((journal.compare(header, Box::new(|_| false), None, &files.cancel)?, None))
            }
        })
    }

    pub(crate) fn begin(
        files: &Files,
        recorder: &Recorder,
        start: impl FnOnce() -> Result<(Watch, Option<Arc<Recording>>)>,
    ) -> Result<Watching> {
        match unless_full(recorder.journal.prepare()).and_then(|_| start()) {
            Ok((watch, recording)) => {
                let is_finished = AtomicBool::new(false);
                let active =
                    Active { watch: Arc::new(watch), recording, files: files.clone(), is_finished };
                Ok(Watching { active: Some(Arc::new(active)) })
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            Err(error) => Err(error.with_hint("The call did not run.")),
        }
    }

    /// What the sandbox's listener is to tell of each change.
    pub(crate) fn recording(&self) -> Option<Arc<Recording>> {
        self.active.as_ref()?.recording.clone()
    }

    #[allow(dead_code, reason = "for the guest")]
    pub(crate) fn serial(&self) -> Option<i64> {
        Some(self.active.as_ref()?.watch.serial())
    }

    /// What has changed so far. From here on, it is a job.
    pub(crate) fn detach(&self) -> Aftermath {
        self.active.as_ref().map_or_else(Aftermath::default, |it| it.tell(it.watch.detach()))
    }

    /// What has changed since it began or was detached. It has ended by itself unless it was `killed`.
    pub(crate) fn finish(&self, killed: bool) -> Aftermath {
        match &self.active {
            Some(active) if !active.is_finished.swap(true, Ordering::Relaxed) => {
                active.tell(active.watch.finish(killed))
            }
            _ => Aftermath::default(),
        }
    }

    /// Ends it, since the command never started.
    pub(crate) fn abandon(&self) {
        if let Some(active) = &self.active {
            active.is_finished.store(true, Ordering::Relaxed);
            active.watch.abandon();
        }
    }
}

/// The files that the policy hides, whatever this tool is confined to.
fn denied(files: &Files) -> Box<Hides> {
    let evaluator = Evaluator { confined: Vec::new(), ..Evaluator::clone(&files.evaluator) };
    Box::new(move |path| {
        // What one conversation has made is still a secret from the rest.
        evaluator.real_path(path, false, Access::Read).0 == Verdict::Deny
            || (evaluator.may_be_secret(path, false) && evaluator.is_own_secret(path))
    })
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
struct FinishOnDrop(Arc<Watch>);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        if let Err(error) = self.0.finish(true) {
            tracing::warn!(target: "haft", "{error}");
        }
    }
}

impl Active {
    fn tell(&self, found: Result<Findings>) -> Aftermath {
        let mut aftermath = Aftermath::default();
        match found {
            Ok(found) => {
                aftermath.notes = self.notes(found.phases, found.is_unsure);
                aftermath.has_changed = aftermath.notes.iter().any(|note| note.starts_with(FILES));
                if !found.overwritten.is_empty() {
                    let names = found.overwritten.iter().map(|path| self.files.show(path));
                    aftermath.failure = Some(Error::conflict(format!(
                        "It wrote over an edit that was made to {} while it ran. Read the file, and make the edit again.",
                        wording::list(names, MAX_NAMED)
                    )));
                }
            }
            Err(error) => {
                aftermath.notes.push(format!("What it changed could not be recorded: {error}"));
            }
        }
        if let Some(refusal) = self.watch.refusal() {
            aftermath.failure = Some(refusal.about("It was stopped"));
        }
        aftermath
    }

    fn notes(&self, mut phases: Vec<Phase>, is_unsure: bool) -> Vec<String> {
        let mut caches = Vec::new();
        for phase in &mut phases {
            let Phase::Changes(changes) = phase else { continue };
            let packed = changes.iter().filter(|it| summary::is_packed(it, changes));
            let packed = HashSet::<_>::from_iter(packed.map(|it| it.path.clone()));
            changes.retain(|change| {
                let is_gone = change.after == State::Absent && !packed.contains(&change.path);
                if change.before.omission().or(change.after.omission()) == Some(Omission::Cache) {
                    let is_bytecode =
                        change.before == State::Absent && change.path.ends_with(BYTECODE);
                    caches.extend((!is_bytecode).then(|| self.files.show(&change.path) + "/"));
                    return false;
                }
                // Nearly every git command writes there, and says so itself.
                let is_routine = (git_dir(&change.path).is_some() && !is_gone) || change.is_minor();
                !is_routine
                    && self.files.may_name(
                        &change.path,
                        change.before.is_folder() || change.after.is_folder(),
                    )
            });
        }

        let mut notes = Vec::new();
        let files = summary::files(&phases, self.files.evaluator.cwd());
        if !files.is_empty() {
            let mut note = format!("{FILES}{}.", summary::sentence(&files));
            let lost = summary::omissions(files.iter().filter_map(lost));
            if !lost.is_empty() {
                note += &format!(" Undo cannot restore {lost}.");
            }
            notes.push(note);
            if is_unsure {
                notes
                    .push("That is what changed meanwhile, which may not all be its doing.".into());
            }
        }
        if !caches.is_empty() {
            let caches = wording::list(caches, MAX_NAMED);
            notes.push(format!("Caches changed, which undo leaves alone: {caches}."));
        }
        notes
    }
}

fn lost(file: &FileChange) -> Option<(String, &'static str)> {
    let why = file.left_out.filter(|_| file.kind != ChangeKind::Created)?;
    Some((file.path.clone(), why))
}
