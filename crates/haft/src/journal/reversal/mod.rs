//! Working out what undoing some calls would do to the files as they are now.

mod git;
mod objects;
mod packed_refs;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use super::{
    Change, Chosen, Journal, Move, MoveKind, Omission, Phase, State, databases, git_files,
    outlook::{Outlook, Place},
    restore::cleaned_up,
    timeline::phases,
    trash::Label,
};
use crate::{
    Error, Result,
    call::path::within,
    store::{Kind, local::sharing},
};

/// How long to wait for a file to be closed. A process that is being started holds all that its
/// parent had open, even a file that the parent has finished writing since.
const CLOSING_TIME: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Reversal {
    /// What is to be done, in order. Changes go from what is there to what was, in path order.
    pub(crate) phases: Vec<Phase>,
    /// Paths that have changed since. They are among the changes too.
    pub(crate) conflicts: Vec<PathBuf>,
    /// Files that some program has open for writing. It would go on with the version that is replaced.
    pub(crate) in_use: Vec<PathBuf>,
    /// New files that may be all that is left of one that was deleted, and never saved.
    pub(crate) only_copies: Vec<PathBuf>,
    /// Those of the two above that would be lost for good, since they cannot be saved first.
    pub(crate) unsavable: Vec<PathBuf>,
    /// Paths whose old content was saved, but cannot be had. They are not among the changes.
    pub(crate) lost: Vec<(PathBuf, Error)>,
    /// Refs and indexes that cannot be taken back. Their repositories are not among the changes.
    pub(crate) broken: Vec<(PathBuf, Error)>,
    pub(crate) omitted: Vec<(PathBuf, Omission)>,
    /// Folders that the calls made, and that stay because there is something else in them.
    pub(crate) occupied: Vec<PathBuf>,
    /// Paths that cannot be restored without removing what the calls had nothing to do with.
    pub(crate) blocked: Vec<PathBuf>,
    /// Whether the calls deleted something that cannot be brought back.
    destroyed: bool,
}

impl Journal {
    pub(crate) fn reversal(&self, chosen: &Chosen) -> Result<Reversal> {
        let mut planner = self.plan(chosen, &[])?;
        let broken = [planner.dangling(), std::mem::take(&mut planner.out_of_reach)].concat();
        if !broken.is_empty() {
            planner = self.plan(chosen, &broken)?;
        }
        let mut reversal = planner.reversal;
        reversal.broken = broken;
        reversal.find_only_copies();
        reversal.unsavable = self.unsavable(&reversal);
        for paths in [&mut reversal.conflicts, &mut reversal.blocked] {
            paths.sort();
            paths.dedup();
        }
        Ok(reversal)
    }

    /// Plans for all but the repositories that have one of the `broken` files in them.
    fn plan(&self, chosen: &Chosen, broken: &[(PathBuf, Error)]) -> Result<Planner<'_>> {
        let mut planner = Planner {
            journal: self,
            outlook: Outlook::new(self.restorer()),
            ended: chosen.ended,
            is_unsure: chosen.is_unsure,
            out_of_reach: Vec::new(),
            reversal: Reversal::default(),
        };
        for phase in phases(git::sparing(&chosen.events, broken)).into_iter().rev() {
            match phase {
                Phase::Changes(changes) => planner.take_back_changes(changes)?,
                Phase::Moves(moves) => planner.take_back_moves(&moves)?,
            }
        }
        Ok(planner)
    }

    fn unsavable(&self, reversal: &Reversal) -> Vec<PathBuf> {
        let precious: HashSet<_> = reversal.conflicts.iter().chain(&reversal.only_copies).collect();
        let mut room = self.room();
        let mut fits = |state: &State| match *state {
            State::File { size, .. } => {
                size <= self.limits.undo_file_bytes as u64 && room.take(size)
            }
            State::Omitted { .. } => false,
            _ => true,
        };
        let steps = reversal.changes().filter(|step| precious.contains(&step.path));
        steps.filter(|step| !fits(&step.before)).map(|step| step.path.clone()).collect()
    }
}

impl Reversal {
    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.phases.iter().flat_map(Phase::changes)
    }

    fn find_only_copies(&mut self) {
        if !self.destroyed {
            return;
        }
        // One whose content comes back under another name was only moved.
        let restored: HashSet<_> =
            self.changes().filter_map(|step| step.after.identity()).collect();
        let is_only_copy = |step: &&Change| {
            step.after == State::Absent
                && !matches!(step.before, State::File { size: 0, .. })
                && step.before.identity().is_some_and(|it| !restored.contains(&it))
        };
        self.only_copies = self.changes().filter(is_only_copy).map(|it| it.path.clone()).collect();
    }
}

struct Planner<'a> {
    journal: &'a Journal,
    outlook: Outlook<'a>,
    /// No change of the calls is later than this.
    ended: SystemTime,
    /// Whether some of the changes may be someone else's.
    is_unsure: bool,
    /// The refs that only git could take back.
    out_of_reach: Vec<(PathBuf, Error)>,
    reversal: Reversal,
}

/// Adds up `made`. The main file of a database whose log has changed stays in, even if it has not.
fn with_main_files(made: Vec<Change>) -> Vec<(Change, bool)> {
    let mains: HashSet<&Path> = made.iter().filter_map(|it| databases::main_of(&it.path)).collect();
    let mains: Vec<Change> = made.iter().filter(|it| mains.contains(&*it.path)).cloned().collect();
    let mut made = Change::compose(made);
    for main in mains {
        let search =
            |path: &Path| made.binary_search_by(|(change, _)| change.path.as_path().cmp(path));
        if let (Err(index), Ok(_)) = (search(&main.path), search(&databases::log_of(&main.path))) {
            made.insert(index, (Change { after: main.before.clone(), ..main }, false));
        }
    }
    made
}

type Steps = BTreeMap<PathBuf, Change>;

impl Planner<'_> {
    fn take_back_changes(&mut self, made: Vec<Change>) -> Result<()> {
        let mut made = with_main_files(made);
        let new_repositories = git::new_repositories(&made);
        let touched: HashSet<PathBuf> = made.iter().map(|(it, _)| it.path.clone()).collect();
        let packing = self.unpack(&mut made, &touched)?;
        let mut changed_since = HashSet::from_iter(packing.made_again);
        let mut steps = Vec::new();
        for (change, interrupted) in made {
            // They do no harm, and commits that have been made since may need them.
            if change.adds_an_object()
                && !new_repositories.iter().any(|it| within(it, &change.path))
            {
                continue;
            }
            let Some((step, has_changed)) = self.step_back(change, interrupted)? else { continue };
            let has_changed = has_changed && !packing.unmoved.contains(&step.path);
            if has_changed && git_files::is_scratch(&step.path) {
                continue;
            }
            if has_changed || self.has_newer_parts(&step.path, &touched) {
                changed_since.insert(step.path.clone());
            }
            steps.push(step);
        }

        let mut steps = self.possible(steps, &changed_since)?;
        for git_dir in &new_repositories {
            self.remove_repository(git_dir, &changed_since, &mut steps)?;
        }
        self.keep_occupied_folders(&mut steps);
        let mut in_use = Vec::from_iter(steps.values().filter(|step| self.is_in_use(step)));
        let deadline = Instant::now() + CLOSING_TIME;
        while !in_use.is_empty() && Instant::now() < deadline {
            thread::sleep(CLOSING_TIME / 25);
            in_use.retain(|step| self.is_in_use(step));
        }
        self.reversal.in_use.extend(in_use.into_iter().map(|step| step.path.clone()));
        let arriving = steps.values().filter(|step| step.before == State::Absent);
        let arriving: Vec<PathBuf> = arriving.map(|step| step.path.clone()).collect();
        if !arriving.is_empty() {
            let deleted = sharing::deleted_with_a_writer();
            let is_written = |path: &&PathBuf| {
                deleted.contains(*path) && self.journal.mounts.local(path).is_some()
            };
            self.reversal.in_use.extend(arriving.iter().filter(is_written).cloned());
        }
        self.add_parents(&arriving, &mut steps)?;
        self.reversal
            .conflicts
            .extend(steps.keys().filter(|it| changed_since.contains(*it)).cloned());
        self.push(steps);
        Ok(())
    }

    /// The step that takes a change back, if one is needed, and whether the path has changed since.
    fn step_back(&mut self, change: Change, interrupted: bool) -> Result<Option<(Change, bool)>> {
        if let Some(why @ Omission::Cache) = change.before.omission().or(change.after.omission()) {
            self.reversal.omitted.push((change.path, why));
            return Ok(None);
        }
        let now = self.outlook.look(&change)?;
        let Change { path, mut before, after } = change;
        if let State::Omitted { why: Omission::Appended, mark: size } = before
            && now == after
            && let Place::Disk(place) = self.outlook.locate(&path)
            && let Some((start, whole)) = self.journal.save_start(&place, size as u64)
        {
            return Ok(Some((Change { path, before: whole, after: start }, false)));
        }
        // A mode that the calls left alone is not theirs to put back.
        let keeps_mode = before.mode() == after.mode()
            && std::mem::discriminant(&before) == std::mem::discriminant(&now);
        if keeps_mode && after != State::Absent {
            before = before.with_mode(now.mode());
        }
        // Nor are such attributes.
        if after != State::Absent && !before.has_other_attributes(&after) {
            before = before.with_attributes_of(&now);
        }
        if let Some(why) = before.omission().filter(|_| before == after) {
            self.reversal.omitted.push((path, why));
            return Ok(None);
        }
        if now.agrees_with(&before) && !now.has_other_attributes(&before) {
            return Ok(None);
        }
        let has_changed =
            interrupted || !now.holds_the_same(&after) || !(keeps_mode || now.agrees_with(&after));
        // What has been left out stays so, even if it has changed since.
        let stays_out = before == State::Absent && after.omission().is_some();
        let now = if stays_out { after } else { now };
        Ok(Some((Change { path, before: now, after: before }, has_changed)))
    }

    fn is_in_use(&self, step: &Change) -> bool {
        if step.before.hash().is_none() || step.before.holds_the_same(&step.after) {
            return false;
        }
        let Place::Disk(path) = self.outlook.locate(&step.path) else { return false };
        self.journal.mounts.is_open_for_writing(&path)
    }

    /// Whether `path` is a database that has been written to since, in a file that is not `touched`.
    fn has_newer_parts(&self, path: &Path, touched: &HashSet<PathBuf>) -> bool {
        let is_newer = |part: &PathBuf| {
            let Place::Disk(part) = self.outlook.locate(part) else { return false };
            let found = self.journal.mounts.local(&part).and(self.journal.mounts.stat(&part).ok());
            found.flatten().is_some_and(|it| it.size() > 0 && it.modified() > Some(self.ended))
        };
        let log = databases::log_of(path);
        !touched.contains(&log) && is_newer(&log)
    }

    /// Leaves out the steps that need what the journal does not have.
    fn possible(&mut self, steps: Vec<Change>, changed: &HashSet<PathBuf>) -> Result<Steps> {
        let mut moves = self.journal.restorer().moves(&steps)?;
        moves.retain(|_, source| {
            steps[*source].before.omission().is_none() || !changed.contains(&steps[*source].path)
        });
        let moved: HashSet<usize> = moves.into_iter().flat_map(<[usize; 2]>::from).collect();
        // What is about to be displaced will have been saved by the time that it is needed.
        let displaced: HashSet<_> =
            steps.iter().filter_map(|step| step.before.hash().copied()).collect();
        let mut possible = Steps::new();
        let mut impossible = Vec::new();
        for (index, step) in steps.into_iter().enumerate() {
            // A file that is surely the calls' own work goes, even if it is too large to keep for a redo.
            let is_own = !self.is_unsure && !changed.contains(&step.path);
            let removes_the_unsaved = step.before.omission().filter(|why| {
                step.after == State::Absent && !(is_own && *why == Omission::Oversized)
            });
            let omission = step.after.omission().or(removes_the_unsaved);
            let needed = step.after.hash().filter(|hash| !displaced.contains(*hash));
            if moved.contains(&index) {
                possible.insert(step.path.clone(), step);
            } else if let Some(why) = omission {
                self.reversal.destroyed |= step.before == State::Absent && why != Omission::Special;
                impossible.push((step.path.clone(), why));
                self.reversal.omitted.push((step.path, why));
            } else if let Some(Err(error)) = needed.map(|hash| self.journal.verify(hash)) {
                impossible.push((step.path.clone(), Omission::NoRoom));
                self.reversal.lost.push((step.path, error));
            } else {
                possible.insert(step.path.clone(), step);
            }
        }
        for (path, why) in impossible {
            let parts =
                databases::parts(&path).into_iter().filter(|it| possible.remove(it).is_some());
            self.reversal.omitted.extend(parts.map(|part| (part, why)));
        }
        Ok(possible)
    }

    fn keep_occupied_folders(&mut self, steps: &mut Steps) {
        let leaving =
            steps.values().rev().filter(|step| step.before.is_folder() && !step.after.is_folder());
        for folder in leaving.map(|step| step.path.clone()).collect::<Vec<_>>() {
            let goes =
                |name| steps.get(&folder.join(name)).is_some_and(|it| it.after == State::Absent);
            if self.outlook.list(&folder).into_iter().all(goes) {
                continue;
            }
            if steps.remove(&folder).is_some_and(|step| step.after != State::Absent) {
                self.reversal.blocked.push(folder);
            } else {
                self.reversal.occupied.push(folder);
            }
        }
    }

    /// Adds steps for the folders that lead to `paths`, where they have gone since.
    fn add_parents(&mut self, paths: &[PathBuf], steps: &mut Steps) -> Result<()> {
        let mut needed: Vec<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
        needed.dedup();
        while let Some(path) = needed.pop() {
            let planned = steps.get(path).map(|step| step.after.clone());
            match planned.clone().map_or_else(|| self.outlook.glance(path), Ok)? {
                State::Folder { .. } => {}
                State::Absent if planned.is_none() => {
                    needed.extend(path.parent());
                    let after = State::Folder { mode: None };
                    steps.insert(
                        path.into(),
                        Change { path: path.into(), before: State::Absent, after },
                    );
                }
                _ => self.reversal.blocked.push(path.into()),
            }
        }
        Ok(())
    }

    fn take_back_moves(&mut self, made: &[Move]) -> Result<()> {
        let mut moves = Vec::new();
        for back in made.iter().map(Move::reversed) {
            let source = self.outlook.glance(&back.from)?;
            let is_there =
                source != State::Absent && source.is_folder() == (back.kind != MoveKind::File);
            match (is_there, self.outlook.glance(&back.to)? != State::Absent) {
                _ if !is_there && Label::of(&back.from).is_some_and(|it| it.is_cache) => {
                    self.reversal.omitted.push((back.to, Omission::Cache));
                }
                (false, _) if back.kind == MoveKind::FromTrash => {
                    self.reversal.lost.push((back.to, cleaned_up()));
                }
                // Someone has moved it back already.
                (false, true) => {}
                (false, false) => {
                    let gone = Error::conflict("it has been moved or deleted since.");
                    self.reversal.lost.push((back.from, gone));
                }
                (true, true) => self.reversal.blocked.push(back.to),
                (true, false) => {
                    if back.kind == MoveKind::ToTrash {
                        self.note_newer_files(&back.from)?;
                    }
                    moves.push(back);
                }
            }
        }
        let mut steps = Steps::new();
        self.add_parents(&Vec::from_iter(moves.iter().map(|it| it.to.clone())), &mut steps)?;
        self.push(steps);
        if !moves.is_empty() {
            self.outlook.add_moves(&moves);
            self.reversal.phases.push(Phase::Moves(moves));
        }
        Ok(())
    }

    /// Counts as conflicts the files that have been changed in a folder which is to be deleted again.
    fn note_newer_files(&mut self, folder: &Path) -> Result<()> {
        let mut waiting = vec![folder.to_owned()];
        while let Some(path) = waiting.pop() {
            let Place::Disk(real) = self.outlook.locate(&path) else { continue };
            let Some(found) = self.journal.mounts.stat(&real)? else { continue };
            if found.kind() == Kind::Folder {
                waiting.extend(self.outlook.list(&path).iter().map(|name| path.join(name)));
            } else if found.stamp.is_some_and(|stamp| stamp.changed() > self.ended) {
                self.reversal.conflicts.push(path);
            }
        }
        Ok(())
    }

    fn push(&mut self, steps: Steps) {
        if !steps.is_empty() {
            let changes: Vec<Change> = steps.into_values().collect();
            self.outlook.add_changes(&changes);
            self.reversal.phases.push(Phase::Changes(changes));
        }
    }
}
