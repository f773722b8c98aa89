//! A plan as the journal has it: what is at each path before and after.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use super::{
    Files, Plan,
    commit::Commit,
    plan::{Draft, Step},
};
use crate::{
    Error, Result,
    journal::{
        BlobWriter, CallHeader, Change, Journal, Omission, State, {self},
    },
    store::{
        Kind, Metadata, {self},
    },
};

/// The journal, and the call that changes are to be recorded under.
pub(crate) struct Recorder {
    pub(crate) journal: Arc<Journal>,
    pub(crate) head: CallHeader,
}

impl Plan<'_> {
    /// Commits, having saved what it displaces. It gives a note if some of that could not be saved.
    pub(crate) fn commit_recorded(
        &self,
        Recorder { journal, head }: &Recorder,
    ) -> Result<Option<String>> {
        let files = self.files;
        let unharmed = |error: Error| error.with_hint("Nothing was changed.");
        journal.recover().map_err(unharmed)?;
        let mut ledger = ChangeList {
            files,
            blobs: journal.blobs(),
            changes: Vec::new(),
            moved: HashMap::new(),
        };
        self.ordered()
            .into_iter()
            .try_for_each(|step| ledger.add(step, false))
            .map_err(unharmed)?;
        let ChangeList { blobs, changes, moved, .. } = ledger;
        let changes = journal::net(changes);
        let undone = self.undone();
        if changes.is_empty() {
            let marked = if undone.is_empty() { Ok(()) } else { journal.mark_undone(head, undone) };
            return marked.and_then(|()| self.commit()).map(|()| None);
        }

        let unsaved = changes.iter().filter(|change| !moved.contains_key(&*change.path));
        let unsaved = journal::omissions(unsaved.filter_map(|change| {
            Some((files.show(&change.path), change.before.omission()?.phrase()))
        }));
        let intent = blobs.intend(head, changes).map_err(unharmed)?;
        let mut commit = Commit::new(files, journal.is_durable());
        match self.make(&mut commit, || intent.settle(undone)) {
            Ok(()) => Ok((!unsaved.is_empty()).then(|| format!("Undo cannot restore {unsaved}."))),
            Err(error) => {
                let kept = commit.roll_back();
                let paths: HashSet<&Path> = kept.iter().flat_map(|step| step.paths()).collect();
                let is_kept = |path: &Path| path.ancestors().any(|above| paths.contains(above));
                let doubtful = commit.in_doubt.map(Step::paths).unwrap_or_default();
                let in_doubt = |path: &Path| doubtful.iter().any(|own| path.starts_with(own));
                Err(match intent.abandon(is_kept, in_doubt).unwrap_or(kept.len()) {
                    0 => error,
                    left => super::commit::with_leftovers(error, left)
                        .with_hint("The journal has the record, so `undo` can try again."),
                })
            }
        }
    }
}

impl Step {
    /// The paths at and below which it changes things.
    fn paths(&self) -> Vec<&Path> {
        match self {
            Step::Draft(Draft { path, .. })
            | Step::Append { path, .. }
            | Step::MakeFolder { path }
            | Step::Copy { to: path, .. }
            | Step::Remove { path, .. } => vec![path],
            Step::Rename { from, to, .. } => vec![from, to],
            Step::Restore { changes, .. } => changes.iter().map(|change| &*change.path).collect(),
        }
    }
}

struct ChangeList<'a> {
    files: &'a Files,
    blobs: BlobWriter<'a>,
    changes: Vec<Change>,
    /// What is being moved. It needs no saving, since it will be somewhere else.
    moved: HashMap<&'a Path, State>,
}

impl<'a> ChangeList<'a> {
    fn add(&mut self, step: &'a Step, is_move: bool) -> Result<()> {
        self.files.cancel.check()?;
        let (path, before, after) = match step {
            Step::Draft(draft) if !draft.is_changed() => return Ok(()),
            Step::Draft(draft) => return self.add_draft(draft),
            Step::Append { path, bytes } => {
                let found = self.found(path)?;
                let old = self
                    .files
                    .mounts()
                    .open(path)
                    .and_then(|file| file.read_all(self.files.limits.undo_file_bytes));
                let Ok(old) = old else {
                    let omitted = State::omitted(Omission::Oversized, &found);
                    self.changes.push(Change {
                        path: path.clone(),
                        before: omitted.clone(),
                        after: omitted,
                    });
                    return Ok(());
                };
                let after =
                    self.blobs.keep_new(Arc::new([&old[..], bytes].concat()), Some(&found))?;
                (path, self.blobs.keep_old(Arc::new(old), &found)?, after)
            }
            Step::MakeFolder { path } => (path, State::Absent, State::Folder { mode: None }),
            Step::Copy { from, to, source, replace } => {
                let old = replace.then(|| self.found(to)).transpose()?;
                let before =
                    old.as_ref().map_or(Ok(State::Absent), |old| self.blobs.keep_file(to, old))?;
                let after = State::of(source, || Ok(self.identify(from, source, is_move)))?;
                if is_move {
                    self.moved.insert(from, after.clone());
                    (to, before, after)
                } else {
                    let mode =
                        old.as_ref().map_or(source.mode().map(|mode| mode & 0o777), Metadata::mode);
                    let is_file = source.kind() == Kind::File;
                    (to, before, after.with_mode(mode.filter(|_| is_file)))
                }
            }
            Step::Remove { path, found } => match self.moved.get(&**path) {
                Some(moved) => (path, moved.clone(), State::Absent),
                None => {
                    (path, State::of(found, || self.blobs.keep_file(path, found))?, State::Absent)
                }
            },
            Step::Rename { otherwise, .. } => {
                return otherwise.iter().try_for_each(|step| self.add(step, true));
            }
            Step::Restore { changes, .. } => {
                self.changes.extend_from_slice(changes);
                return self.blobs.keep_displaced(changes);
            }
        };
        self.changes.push(Change { path: path.clone(), before, after });
        Ok(())
    }

    fn add_draft(&mut self, draft: &Draft) -> Result<()> {
        let found = draft.before.as_ref().map(|_| self.found(&draft.path)).transpose()?;
        let before = draft
            .before
            .as_ref()
            .zip(found.as_ref())
            .map(|((old, _), found)| self.blobs.keep_old(old.clone(), found));
        let before = before.unwrap_or(Ok(State::Absent))?;
        let after = draft
            .after
            .clone()
            .map_or(Ok(State::Absent), |new| self.blobs.keep_new(new, found.as_ref()))?;
        self.changes.push(Change {
            path: draft.path.clone(),
            before,
            after: after.with_mode(draft.new_mode.or(draft.old_mode)),
        });
        Ok(())
    }

    /// Knows a file by its content, unless reading it would take far longer than moving it.
    fn identify(&self, path: &Path, found: &Metadata, is_move: bool) -> State {
        if is_move && found.size() > self.files.limits.undo_file_bytes as u64 {
            State::omitted(Omission::Oversized, found)
        } else {
            State::hashed(self.files.mounts(), path, found)
        }
    }

    fn found(&self, path: &Path) -> Result<Metadata> {
        self.files.mounts().stat(path)?.ok_or_else(|| self.files.with_path(path, store::changed()))
    }
}
