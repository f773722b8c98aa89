//! Carrying out a plan, and taking it back if a step fails.

use std::{collections::HashMap, path::Path};

use super::{
    Files, Plan, Seen, diff,
    plan::{Draft, Step},
};
use crate::{
    Error, ErrorKind, Result,
    store::{Expect, Kind, Metadata, Put, Version, changed, not_a_file},
    wording::count,
};

impl Plan<'_> {
    /// The versions that the plan was made from, as far as they are known.
    pub(crate) fn basis(self) -> Vec<Option<Version>> {
        self.versions.into_values().chain([self.peeked]).collect()
    }

    /// Whether the files that a reviewer saw are still as they were.
    pub(crate) fn check_versions(&self) -> Result<()> {
        let approved = &self.files.grant.versions;
        match self
            .versions
            .iter()
            .find(|(path, now)| approved.get(*path).is_some_and(|then| then != *now))
        {
            Some((path, _)) => {
                let message = "it changed after the change to it was approved. Call again.";
                Err(self.files.with_path(path, Error::conflict(message)))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn commit(&self) -> Result<()> {
        let mut commit = Commit::new(self.files, false);
        self.make(&mut commit, || Ok(()))
            .map_err(|error| with_leftovers(error, commit.roll_back().len()))
    }

    /// Folders come before the files in them. Removals come last, so that being killed in the
    /// middle of a move loses nothing, unless a folder is to take the file's place.
    pub(super) fn ordered(&self) -> Vec<&Step> {
        let mut ordered: Vec<&Step> = self.steps.iter().collect();
        ordered.sort_by_key(|step| match step {
            Step::Draft(draft) if draft.current().is_some() => 1,
            Step::Draft(draft) if !self.left.contains_key(&draft.path) => 2,
            _ => 0,
        });
        ordered
    }

    /// Takes every step, and then `last`. After an error, `commit` has to be rolled back.
    pub(super) fn make<'a>(
        &'a self,
        commit: &mut Commit<'a>,
        last: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let files = self.files;
        // The caller's own change to a file that it knows does not make it a stranger to it.
        let known: Vec<bool> = self.steps.iter().map(|step| knows(files, step)).collect();
        self.ordered().into_iter().try_for_each(|step| commit.apply(step))?;
        last()?;
        for (step, known) in self.steps.iter().zip(known) {
            remember(files, step, known);
            if let (Step::Draft(draft), false) = (step, self.rewrites)
                && let Some(line) = draft
                    .old()
                    .zip(draft.current())
                    .and_then(|(old, new)| diff::first_moved(old, new))
            {
                files.caller.note_shift(&draft.path, line);
            }
        }
        Ok(())
    }
}

/// The error of a commit that has been rolled back, but for some changes.
pub(super) fn with_leftovers(error: Error, kept: usize) -> Error {
    match kept {
        0 => error,
        // Not a conflict, whatever it began as: trying again would not start from the same files.
        _ => Error::new(ErrorKind::Failed, error.message())
            .with_hint(format_args!("{} could not be taken back.", count(kept, "change"))),
    }
}

fn knows(files: &Files, step: &Step) -> bool {
    match step {
        Step::Draft(draft) if draft.is_changed() => {
            files.has_changed(&draft.path, draft.old()) == Some(false)
        }
        Step::Append { path, .. } => files.has_changed(path, None) == Some(false),
        _ => false,
    }
}

fn remember(files: &Files, step: &Step, known: bool) {
    let see = |path: &Path, content: Option<&[u8]>| {
        let hashed = content.filter(|content| content.len() <= Seen::MAX_HASHED).map(Seen::content);
        if let Some(seen) = hashed.or_else(|| files.look_at(path)) {
            files.caller.see(path, seen);
        }
    };
    match step {
        Step::Draft(draft) if draft.old().is_none() || draft.current().is_none() => {
            files.caller.forget(&draft.path);
        }
        Step::Draft(draft) if known => see(&draft.path, draft.current()),
        Step::Append { path, .. } if known => see(path, None),
        Step::Copy { to: path, .. } | Step::Remove { path, .. } => files.caller.forget(path),
        Step::Rename { from, to, .. } => {
            for path in [from, to] {
                files.caller.forget_tree(path);
            }
        }
        _ => {}
    }
}

pub(super) struct Commit<'a> {
    files: &'a Files,
    durable: bool,
    done: Vec<&'a Step>,
    /// The step that failed, if its store may have made it all the same.
    pub(super) in_doubt: Option<&'a Step>,
}

impl<'a> Commit<'a> {
    pub(super) fn new(files: &'a Files, durable: bool) -> Commit<'a> {
        Commit { files, durable, done: Vec::new(), in_doubt: None }
    }

    fn apply(&mut self, step: &'a Step) -> Result<()> {
        let (path, result) = match step {
            Step::Draft(draft) if !draft.is_changed() => return Ok(()),
            Step::Draft(draft) => {
                let version = draft.before.as_ref().map(|(_, version)| version.clone());
                (&draft.path, self.set(&draft.path, draft.current(), draft.new_mode, version))
            }
            Step::Append { path, bytes } => (
                path,
                self.files.mounts().store(path).and_then(|(store, at)| store.append(at, bytes)),
            ),
            Step::MakeFolder { path } => (path, self.make_folder(path)),
            Step::Copy { from, to, source, replace } => (to, self.copy(from, to, source, *replace)),
            Step::Remove { path, found } => (path, self.remove(path, &found.unchanged())),
            Step::Rename { from, to, replace, otherwise } => {
                match self.rename(from, to, *replace) {
                    Ok(false) => return otherwise.iter().try_for_each(|step| self.apply(step)),
                    result => (from, result.map(drop)),
                }
            }
            #[cfg(feature = "journal")]
            Step::Restore { journal, changes, .. } => {
                // Unlike any other step, it can fail half done.
                self.done.push(step);
                return journal
                    .restore(changes)
                    .map_err(|(path, error)| self.files.with_path(path, error));
            }
        };
        let is_unsure =
            |error: &Error| matches!(error.kind(), ErrorKind::Failed | ErrorKind::Timeout);
        if result.as_ref().is_err_and(is_unsure) && self.files.mounts().local(path).is_none() {
            self.in_doubt = Some(step);
        }
        result.map_err(|error| self.files.with_path(path, error))?;
        self.done.push(step);
        Ok(())
    }

    /// Takes back the steps that it can with no journal, and gives the others.
    pub(super) fn roll_back(&self) -> Vec<&'a Step> {
        let copies = self.done.iter().filter_map(|step| match step {
            Step::Copy { from, to, .. } => Some((&**from, &**to)),
            _ => None,
        });
        let copies = copies.collect();
        let done = self.done.iter().rev().copied();
        done.filter(|step| self.undo(step, &copies) != Some(true)).collect()
    }

    /// Says whether a step was taken back, or gives `None` if it cannot be.
    fn undo(&self, step: &Step, copies: &HashMap<&Path, &Path>) -> Option<bool> {
        let result = match step {
            Step::Draft(draft) => {
                self.set(&draft.path, draft.old(), draft.old_mode, self.version_of(draft))
            }
            // In a move, the copy may be all that is left of the file.
            Step::Copy { from, .. } if !matches!(self.files.mounts().stat(from), Ok(Some(_))) => {
                return None;
            }
            Step::Copy { from, to, source, replace: false } => self.remove_copy(from, to, source),
            Step::MakeFolder { path } => self.remove(path, &Expect::Folder),
            Step::Remove { path, found } if found.kind() != Kind::File => {
                self.copy(path, path, found, false)
            }
            Step::Remove { path, found } => self.copy(copies.get(&**path)?, path, found, false),
            Step::Rename { from, to, replace: false, .. } => self.rename(to, from, false).map(drop),
            _ => return None,
        };
        Some(result.is_ok())
    }

    /// The version of what we wrote, provided that it is still there.
    fn version_of(&self, draft: &Draft) -> Option<Version> {
        let (store, inner) = self.files.mounts().store(&draft.path).ok()?;
        let now = store.load(inner, usize::MAX).ok()?;
        (Some(&*now.bytes) == draft.current()).then_some(now.version)
    }

    fn set(
        &self,
        path: &Path,
        content: Option<&[u8]>,
        mode: Option<u32>,
        over: Option<Version>,
    ) -> Result<()> {
        let (store, inner) = self.files.mounts().store(path)?;
        let expect = over.map_or(Expect::Absent, Expect::Version);
        match content {
            Some(mut content) => {
                let size = content.len() as u64;
                store.write(
                    inner,
                    Put::new(&mut content, size, expect).with_mode(mode).durable(self.durable),
                )
            }
            None => store.remove(inner, &expect),
        }
    }

    fn make_folder(&self, path: &Path) -> Result<()> {
        let (store, inner) = self.files.mounts().store(path)?;
        store.make_dir(inner)
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let (store, inner) = self.files.mounts().store(path)?;
        store.remove(inner, expect)
    }

    /// Removes a copy, unless it has come to differ from its source.
    fn remove_copy(&self, from: &Path, to: &Path, source: &Metadata) -> Result<()> {
        let mounts = self.files.mounts();
        let expect = match source.kind() {
            Kind::Folder => Expect::Folder,
            Kind::File => {
                let hash = blake3::Hasher::new().update_reader(mounts.open(from)?)?.finalize();
                mounts.expecting(to, &hash)?
            }
            _ if mounts.stat(to)?.is_some_and(|now| now.target() == source.target()) => Expect::Any,
            _ => return Err(changed()),
        };
        self.remove(to, &expect)
    }

    fn copy(&self, from: &Path, to: &Path, source: &Metadata, replace: bool) -> Result<()> {
        let (store, inner) = self.files.mounts().store(to)?;
        match (source.kind(), source.target()) {
            (Kind::Folder, _) => store.make_dir(inner),
            (Kind::Link, Some(target)) => store.make_link(inner, target),
            (Kind::File, _) => {
                let mut file = self.files.mounts().open(from)?;
                let size = file.metadata().size();
                let expect = if replace { Expect::Any } else { Expect::Absent };
                // A copy belongs to us, so it must not run with its owner's rights.
                let mode = source.mode().filter(|_| !replace).map(|mode| mode & 0o777);
                store.write(
                    inner,
                    Put::new(&mut file, size, expect).with_mode(mode).durable(self.durable),
                )
            }
            (other, _) => Err(not_a_file(other)),
        }
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> Result<bool> {
        self.files.mounts().rename(from, to, &if replace { Expect::Any } else { Expect::Absent })
    }
}
