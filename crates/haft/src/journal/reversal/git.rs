//! Undoing changes in a `.git`, where a file's meaning depends on others.
//!
//! A repository is left whole: as it was before the calls, or else as it is now.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{Planner, Steps, objects};
use crate::{
    Error, Result,
    call::path::{rebase, within},
    journal::{
        Change, Event, State,
        git_files::{self, MAX_LIST, git_dir},
        outlook::Place,
    },
    store::Reader,
};

/// What git looks for, to tell that a folder is a repository.
const ESSENTIALS: [&str; 3] = ["HEAD", "objects", "refs"];

/// Lists the commits whose parents a repository does not need.
const SHALLOW: &str = "shallow";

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

/// The git directories that the calls made, those of submodules among them.
pub(super) fn new_repositories(made: &[(Change, bool)]) -> Vec<PathBuf> {
    let new = made.iter().filter(|(it, _)| it.before == State::Absent).map(|(it, _)| &*it.path);
    let new = BTreeSet::from_iter(new.filter(|path| git_dir(path).is_some()));
    let is_a_repository = |path: &&Path| {
        git_dir(path) == Some(path) || ESSENTIALS.iter().all(|name| new.contains(&*path.join(name)))
    };
    let mut found = Vec::from_iter(new.iter().copied().filter(is_a_repository).map(Path::to_owned));
    found.dedup_by(|inner, outer| within(outer, inner));
    found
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
        let leftovers = if is_used { None } else { self.leftovers(git_dir, steps)? };
        match leftovers {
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

    /// In each repository, a ref or an index that would point at an object which git has pruned.
    pub(super) fn dangling(&self) -> Vec<(PathBuf, Error)> {
        let mut by_repository: BTreeMap<PathBuf, BTreeMap<PathBuf, &Path>> = BTreeMap::new();
        for (index, phase) in self.reversal.phases.iter().enumerate() {
            let may_point = |it: &&Change| it.after.hash().is_some() || it.path.ends_with(SHALLOW);
            for Change { path, .. } in phase.changes().iter().filter(may_point) {
                let Some(owner) = git_files::owner_of_ids(path) else { continue };
                let [owner, file] = [owner, path].map(|it| self.outlook.destination(it, index + 1));
                by_repository.entry(owner).or_default().insert(file, path);
            }
        }
        let first_dangling = |(git_dir, files): (PathBuf, BTreeMap<PathBuf, &Path>)| {
            let (file, why) = self.first_dangling(&git_dir, files.keys())?;
            Some((files[file].to_owned(), Error::conflict(why)))
        };
        by_repository.into_iter().filter_map(first_dangling).collect()
    }

    /// It gives none if the repository cannot be read now, since this undo may be what repairs it.
    fn first_dangling<'p>(
        &self,
        git_dir: &Path,
        files: impl Iterator<Item = &'p PathBuf>,
    ) -> Option<(&'p PathBuf, String)> {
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
            let current = ids(mounts.open(&rebase(file, git_dir, &now)));
            let restored = ids(self.outlook.open(file));
            if *file != git_dir.join(SHALLOW) {
                // Git prunes nothing that the file points at now.
                named.extend(restored.difference(&current).map(|id| (*id, file)));
            } else if !current.is_subset(&restored) && self.has_newer_objects(&now) {
                return Some((file, "it cut off history, which git may have pruned since.".into()));
            }
        }
        let ids = named.keys().copied().collect();
        let id =
            objects::missing(&self.outlook, &git_dir.join("objects"), ids).ok()?.pop_first()?;
        let short = id.to_hex_with_len(12);
        Some((named[&id], format!("it pointed at {short}, which git has pruned since.")))
    }

    /// Whether any object has come or gone since the calls.
    fn has_newer_objects(&self, git_dir: &Path) -> bool {
        let mounts = &self.journal.mounts;
        let objects = git_dir.join("objects");
        let inside = mounts.list(&objects).unwrap_or_default();
        let mut folders = inside.iter().map(|it| objects.join(it.name())).chain([objects.clone()]);
        folders.any(|it| {
            mounts.stat(&it).ok().flatten().and_then(|it| it.modified()) > Some(self.ended)
        })
    }
}
