//! Working out what undoing some calls would do to the files as they are now.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use super::{Change, Journal, Omission, State};
use crate::{Error, Result, policy::names};

#[derive(Default)]
pub(crate) struct Reversal {
    /// From what is there now to what was there before, in path order.
    pub(crate) changes: Vec<Change>,
    /// Paths that have changed since. They are among the changes too.
    pub(crate) conflicts: Vec<PathBuf>,
    /// New files that may be all that is left of one that was deleted, and never saved.
    pub(crate) only_copies: Vec<PathBuf>,
    /// Those of the two above that would be lost for good, since they cannot be saved first.
    pub(crate) unsavable: Vec<PathBuf>,
    /// Paths whose old content was saved, but cannot be had. They are not among the changes.
    pub(crate) lost: Vec<(PathBuf, Error)>,
    pub(crate) omitted: Vec<(PathBuf, Omission)>,
    /// Folders that the calls made, and that stay because there is something else in them.
    pub(crate) occupied: Vec<PathBuf>,
    /// Paths that cannot be restored without removing what the calls had nothing to do with.
    pub(crate) blocked: Vec<PathBuf>,
    /// Whether the calls deleted something that cannot be brought back.
    destroyed: bool,
}

impl Reversal {
    /// The repositories that would be parted from their files, since nothing in `.git` is moved.
    pub(crate) fn stranded(&self, mounts: &crate::store::Mounts) -> Vec<PathBuf> {
        let brings_back = self.changes.iter().any(|step| step.before == State::Absent);
        let has_moved = |folder: &&PathBuf| {
            brings_back && matches!(mounts.stat(&folder.join(".git")), Ok(Some(_)))
        };
        self.occupied.iter().filter(has_moved).cloned().collect()
    }
}

impl Journal {
    pub(crate) fn reversal(&self, made: &[Change]) -> Result<Reversal> {
        let mut reversal = Reversal::default();
        let mut changed_since = HashSet::new();
        let mut steps = Vec::new();
        for (change, interrupted) in Change::compose(made.iter().cloned()) {
            let mount = self.mounts.find(&change.path);
            if mount.is_some_and(|mount| names::is_in_git(mount.inner(&change.path))) {
                reversal.omitted.push((change.path, Omission::InGit));
                continue;
            }
            let now = self.restorer().look(&change)?;
            let Change { path, mut before, after } = change;
            // A mode that the calls left alone is not theirs to put back.
            let keeps_mode = before.mode() == after.mode()
                && std::mem::discriminant(&before) == std::mem::discriminant(&now);
            if keeps_mode && after != State::Absent {
                before = before.with_mode(now.mode());
            }
            if let Some(why) = before.omission().filter(|_| before == after) {
                reversal.omitted.push((path, why));
            } else if !now.agrees_with(&before) {
                if interrupted
                    || !now.holds_the_same(&after)
                    || !(keeps_mode || now.agrees_with(&after))
                {
                    changed_since.insert(path.clone());
                }
                // What has been left out stays so, even if it has changed since.
                let now = if before == State::Absent && after.omission().is_some() && now != after {
                    after
                } else {
                    now
                };
                steps.push(Change { path, before: now, after: before });
            }
        }

        let mut steps = self.possible(steps, &changed_since, &mut reversal)?;
        self.fit_folders(&mut steps, &mut reversal)?;
        reversal.changes = steps.into_values().collect();
        let paths = reversal.changes.iter().map(|change| &change.path);
        reversal.conflicts = paths.filter(|path| changed_since.contains(*path)).cloned().collect();
        if reversal.destroyed {
            let removed = reversal.changes.iter().filter(|step| {
                step.after == State::Absent && matches!(step.before, State::File { size: 1.., .. })
            });
            // One whose content comes back under another name was only moved.
            let restored: HashSet<_> =
                reversal.changes.iter().filter_map(|step| step.after.hash()).collect();
            reversal.only_copies = removed
                .filter(|step| step.before.hash().is_some_and(|hash| !restored.contains(hash)))
                .map(|step| step.path.clone())
                .collect();
        }
        reversal.unsavable = self.unsavable(&reversal);
        Ok(reversal)
    }

    fn unsavable(&self, reversal: &Reversal) -> Vec<PathBuf> {
        let precious: HashSet<_> = reversal.conflicts.iter().chain(&reversal.only_copies).collect();
        let mut room = self.budget();
        let mut fits = |state: &State| match *state {
            State::File { size, .. } if size > room.min(self.limits.undo_file_bytes as u64) => {
                false
            }
            State::File { size, .. } => {
                room -= size;
                true
            }
            State::Omitted { .. } => false,
            _ => true,
        };
        let steps = reversal.changes.iter().filter(|step| precious.contains(&step.path));
        steps.filter(|step| !fits(&step.before)).map(|step| step.path.clone()).collect()
    }

    /// Leaves out the steps that need what the journal does not have.
    fn possible(
        &self,
        steps: Vec<Change>,
        changed: &HashSet<PathBuf>,
        reversal: &mut Reversal,
    ) -> Result<BTreeMap<PathBuf, Change>> {
        let mut moves = self.restorer().moves(&steps)?;
        moves.retain(|_, source| {
            steps[*source].before.omission().is_none() || !changed.contains(&steps[*source].path)
        });
        let moved: HashSet<usize> = moves.into_iter().flat_map(<[usize; 2]>::from).collect();
        // What is about to be displaced will have been saved by the time that it is needed.
        let displaced: HashSet<_> =
            steps.iter().filter_map(|step| step.before.hash().copied()).collect();
        let mut possible = BTreeMap::new();
        for (index, step) in steps.into_iter().enumerate() {
            let omission = step
                .after
                .omission()
                .or(step.before.omission().filter(|_| step.after == State::Absent));
            let needed = step.after.hash().filter(|hash| !displaced.contains(*hash));
            match (omission, needed.map(|hash| self.verify(hash))) {
                (Some(why), _) if !moved.contains(&index) => {
                    reversal.destroyed |= step.before == State::Absent;
                    reversal.omitted.push((step.path, why))
                }
                (_, Some(Err(error))) if !moved.contains(&index) => {
                    reversal.lost.push((step.path, error))
                }
                _ => _ = possible.insert(step.path.clone(), step),
            }
        }
        Ok(possible)
    }

    /// Keeps the folders that would not be empty, and adds those that have gone since.
    fn fit_folders(
        &self,
        steps: &mut BTreeMap<PathBuf, Change>,
        reversal: &mut Reversal,
    ) -> Result<()> {
        let leaving =
            steps.values().rev().filter(|step| step.before.is_folder() && !step.after.is_folder());
        for folder in leaving.map(|step| step.path.clone()).collect::<Vec<_>>() {
            let goes =
                |path: &Path| steps.get(path).is_some_and(|step| step.after == State::Absent);
            if self
                .mounts
                .list(&folder)
                .is_ok_and(|entries| !entries.iter().all(|entry| goes(&folder.join(entry.name()))))
            {
                let is_in_the_way =
                    steps.remove(&folder).is_some_and(|step| step.after != State::Absent);
                if is_in_the_way { &mut reversal.blocked } else { &mut reversal.occupied }
                    .push(folder);
            }
        }

        let arriving = steps.values().filter(|step| step.before == State::Absent);
        let mut needed: Vec<PathBuf> =
            arriving.filter_map(|step| Some(step.path.parent()?.to_owned())).collect();
        needed.dedup();
        while let Some(path) = needed.pop() {
            let missing =
                Change { path, before: State::Absent, after: State::Folder { mode: None } };
            match steps
                .get(&missing.path)
                .map_or_else(|| self.restorer().look(&missing), |step| Ok(step.after.clone()))?
            {
                State::Folder { .. } => {}
                State::Absent if !steps.contains_key(&missing.path) => {
                    needed.extend(missing.path.parent().map(Path::to_owned));
                    steps.insert(missing.path.clone(), missing);
                }
                _ => reversal.blocked.push(missing.path),
            }
        }
        Ok(())
    }
}
