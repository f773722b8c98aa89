//! Undoing changes in a `.git`, where a file's meaning depends on others.
//!
//! A repository is left whole: as it was before the calls, or else as it is now.

use std::{
    collections::{BTreeMap, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{Planner, Steps, objects};
use crate::{
    Error, Result,
    call::path::{rebase, within},
    journal::{
        Change, Event, State,
        git_files::{self, MAX_LIST, Ref, git_dir},
        outlook::Place,
    },
    store::Reader,
};

/// What git looks for, to tell that a folder is a repository.
const ESSENTIALS: [&str; 3] = ["HEAD", "objects", "refs"];

/// The events that lie outside every repository with one of the `broken` files in it.
pub(super) fn sparing<'a>(
    events: &'a [Event],
    broken: &'a [(PathBuf, Error)],
) -> impl Iterator<Item = Event> + 'a {
    let spared = HashSet::<&Path>::from_iter(broken.iter().filter_map(|it| git_dir(&it.0)));
    let is_inside =
        move |path: &Path| path.parent().and_then(git_dir).is_some_and(|it| spared.contains(it));
    let is_elsewhere = move |event: &&Event| match event {
        Event::Change(change) => !is_inside(&change.path),
        Event::Move(it) => !it.paths().into_iter().all(&is_inside),
    };
    events.iter().filter(is_elsewhere).cloned()
}

impl Planner<'_> {
    /// Removes all of a repository that the calls made, or none of it if someone has worked in it.
    pub(super) fn remove_repository(
        &mut self,
        git_dir: &Path,
        changed: &HashSet<PathBuf>,
        steps: &mut Steps,
    ) -> Result<()> {
        if !steps.contains_key(git_dir) {
            return Ok(());
        }
        let is_anothers = |it: &Change| it.after != State::Absent || changed.contains(&it.path);
        let inside = steps.range(git_dir.to_owned()..).map(|(_, step)| step);
        let is_used = inside.take_while(|it| within(git_dir, &it.path)).any(is_anothers);
        match if is_used { None } else { self.leftovers(git_dir, steps)? } {
            Some(leftovers) => steps.extend(leftovers),
            None => {
                steps.retain(|path, _| !within(git_dir, path));
                self.reversal.conflicts.push(git_dir.to_owned());
                self.reversal.occupied.push(git_dir.to_owned());
            }
        }
        Ok(())
    }

    /// The steps that remove what earlier undos have left in a repository, such as the objects of
    /// later commits. It gives `None` if there is anything else in it that `steps` would leave.
    fn leftovers(&self, git_dir: &Path, steps: &Steps) -> Result<Option<Steps>> {
        let mut leftovers = Steps::new();
        let mut waiting = vec![git_dir.to_owned()];
        while let Some(path) = waiting.pop() {
            let step = match steps.get(&path) {
                Some(step) => step,
                None if git_files::is_object(&path) || git_files::is_scratch(&path) => {
                    let mut step =
                        Change { path: path.clone(), before: State::Absent, after: State::Absent };
                    step.before = self.outlook.look(&step)?;
                    if step.before.omission().is_some() {
                        return Ok(None);
                    }
                    leftovers.entry(path.clone()).or_insert(step)
                }
                None => return Ok(None),
            };
            if step.before.is_folder() {
                waiting.extend(self.outlook.list(&path).iter().map(|name| path.join(name)));
            }
        }
        Ok(Some(leftovers))
    }

    /// Looks for the refs that the calls made or deleted in `packed-refs`, where `git gc` puts them.
    ///
    /// It gives the deleted ones that someone has made again, and the made ones that are out of reach.
    pub(super) fn packed_refs(
        &self,
        made: &[(Change, bool)],
        touched: &HashSet<PathBuf>,
    ) -> (Vec<PathBuf>, Vec<(PathBuf, Error)>) {
        let mut by_list: BTreeMap<PathBuf, BTreeMap<&[u8], (&Change, Ref<'_>)>> = BTreeMap::new();
        for (change, _) in made {
            let Some(it) = Ref::at(&change.path) else { continue };
            let refs = by_list.entry(it.git_dir.join("packed-refs")).or_default();
            refs.insert(it.name.as_os_str().as_bytes(), (change, it));
        }
        let (mut made_again, mut out_of_reach) = (Vec::new(), Vec::new());
        for (list, refs) in by_list.into_iter().filter(|(list, _)| !touched.contains(list)) {
            let Place::Disk(list) = self.outlook.locate(&list) else { continue };
            let Ok(file) = self.journal.mounts.open(&list) else { continue };
            let is_newer = file.metadata().modified() > Some(self.ended);
            let Ok(lines) = file.read_all(MAX_LIST) else { continue };
            for (id, name) in lines.lines().filter_map(|line| line.split_once_str(" ")) {
                let Some((change, it)) = refs.get(name) else { continue };
                if !matches!(self.outlook.glance(&change.path), Ok(State::Absent)) {
                    continue;
                }
                // One that has a log is known to have changed by that.
                let has_a_log = touched.contains(&it.git_dir.join("logs").join(it.name));
                if change.after == State::Absent && is_newer && !has_a_log {
                    made_again.push(change.path.clone());
                } else if change.before == State::Absent
                    && change.after.hash() == Some(&blake3::hash(&[id, b"\n"].concat()))
                {
                    let why = "git has packed this ref since, so only git can set or delete it.";
                    out_of_reach.push((change.path.clone(), Error::conflict(why)));
                }
            }
        }
        (made_again, out_of_reach)
    }

    /// In each repository, a ref or an index that would point at an object which git has pruned.
    pub(super) fn dangling(&self) -> Vec<(PathBuf, Error)> {
        let mut by_repository: BTreeMap<PathBuf, BTreeMap<PathBuf, &Path>> = BTreeMap::new();
        for (index, phase) in self.reversal.phases.iter().enumerate() {
            let restored = phase.changes().iter().filter(|it| it.after.hash().is_some());
            for Change { path, .. } in restored {
                let Some(owner) = git_files::owner_of_ids(path) else { continue };
                let [owner, file] = [owner, path].map(|it| self.outlook.destination(it, index + 1));
                by_repository.entry(owner).or_default().insert(file, path);
            }
        }
        let first_dangling = |(git_dir, files): (PathBuf, BTreeMap<PathBuf, &Path>)| {
            let (file, id) = self.first_dangling(&git_dir, files.keys())?;
            let why =
                format!("it pointed at {}, which git has pruned since.", id.to_hex_with_len(12));
            Some((files[file].to_owned(), Error::conflict(why)))
        };
        by_repository.into_iter().filter_map(first_dangling).collect()
    }

    /// It gives none if the repository cannot be read now, since this undo may be what repairs it.
    fn first_dangling<'p>(
        &self,
        git_dir: &Path,
        files: impl Iterator<Item = &'p PathBuf>,
    ) -> Option<(&'p PathBuf, gix_hash::ObjectId)> {
        let Place::Disk(now) = self.outlook.locate(git_dir) else { return None };
        let mounts = &self.journal.mounts;
        let has = |name: &str| matches!(mounts.stat(&now.join(name)), Ok(Some(_)));
        // With alternates, its objects may be anywhere.
        if !ESSENTIALS.into_iter().all(has) || has("objects/info/alternates") {
            return None;
        }
        let mut named = BTreeMap::new();
        // A partial clone fetches the files that it lacks.
        let packs = self.outlook.list(&git_dir.join("objects/pack"));
        let is_partial = packs.iter().any(|name| name.as_bytes().ends_with(b".promisor"));
        for file in files.filter(|it| !(is_partial && git_files::is_index(it))) {
            let ids = |content: Result<Reader>| {
                let content = content.and_then(|it| it.read_all(MAX_LIST));
                objects::named_in(file, &content.unwrap_or_default())
            };
            // Git prunes nothing that the file points at now.
            let kept = ids(mounts.open(&rebase(file, git_dir, &now)));
            named.extend(ids(self.outlook.open(file)).difference(&kept).map(|id| (*id, file)));
        }
        let ids = named.keys().copied().collect();
        let id =
            objects::missing(&self.outlook, &git_dir.join("objects"), ids).ok()?.pop_first()?;
        Some((named[&id], id))
    }
}
