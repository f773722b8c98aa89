//! The workspace as it was when it was last looked at, and where each file's content can be had.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Baseline, SnapshotFilter,
    capture::Capture,
    node::{Body, Context, Folder, Node, Replaced},
    repo::Repo,
    scan::Scan,
};
use crate::{
    Cancel, Result,
    call::{
        parallel,
        path::{below, within},
    },
    journal::{
        Change, Journal, Omission, State, net,
        state::{mark, shared},
    },
    store::dir_cache::Tick,
};

pub(crate) struct Snapshot {
    filter: SnapshotFilter,
    /// How many times the journal had removed content when this was taken.
    cleanups: i64,
    /// Whether an ignore file has changed since, or a repository has come or gone.
    is_outdated: bool,
    roots: Vec<(PathBuf, Context)>,
    repos: Vec<Arc<Repo>>,
    folders: HashMap<PathBuf, Folder>,
    since: Tick,
    /// The files that have other names too, by inode.
    linked: HashMap<PathBuf, u64>,
}

type Folders = Vec<(PathBuf, Folder)>;

impl Baseline for Snapshot {
    fn serves(&self, filter: &SnapshotFilter, cleanups: i64) -> bool {
        !self.is_outdated
            && (self.cleanups, self.filter.rules) == (cleanups, filter.rules)
            && (filter.trusts_git || !self.filter.trusts_git)
            && self
                .repos
                .iter()
                .all(|repo| repo.has_its_objects() && repo.still_ignores(self.ignored()))
    }

    /// Whether the kernel vouches that nothing has changed.
    fn is_current(&self, journal: &Journal) -> bool {
        let look = journal.dir_cache.look();
        self.linked.is_empty() && self.roots.iter().all(|(root, _)| look.is_quiet(root, self.since))
    }

    fn refresh(&mut self, journal: &Journal, wants_changes: bool) -> Result<Vec<Change>> {
        let (known, cancel): (HashSet<u64>, _) =
            (self.linked.values().copied().collect(), Cancel::new());
        let mut changes = self.pass(journal, wants_changes, &cancel)?;
        // When a file gets a second name, nothing is heard under the first.
        let new: HashSet<u64> =
            self.linked.values().copied().filter(|inode| !known.contains(inode)).collect();
        if !new.is_empty() {
            for (path, folder) in &self.folders {
                let names = folder.nodes.iter().filter(|(_, node)| new.contains(&node.stamp.inode));
                self.linked.extend(names.map(|(name, node)| (path.join(name), node.stamp.inode)));
            }
            changes.extend(self.pass(journal, wants_changes, &cancel)?);
        }
        Ok(net(changes))
    }
}

impl Snapshot {
    pub(crate) fn take(
        journal: &Journal,
        filter: SnapshotFilter,
        cleanups: i64,
        cancel: &Cancel,
    ) -> Result<Snapshot> {
        let local = || {
            journal
                .mounts
                .workspace()
                .filter(|mount| mount.on_disk && !mount.read_only)
                .map(|mount| &mount.path)
        };
        let outermost =
            local().filter(|root| !local().any(|other| other != *root && within(other, root)));
        let roots: Vec<_> =
            outermost.map(|root| (root.clone(), Context::above(journal, root))).collect();
        let repos = roots.iter().filter_map(|(_, context)| context.repo.clone()).collect();
        let (folders, linked) = Default::default();
        let mut snapshot = Snapshot {
            filter,
            cleanups,
            is_outdated: false,
            roots,
            repos,
            folders,
            since: 0,
            linked,
        };
        snapshot.pass(journal, false, cancel).map(|_| snapshot)
    }

    fn ignored(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().flat_map(|(path, folder)| {
            let nodes = folder.nodes.iter();
            let ignored =
                nodes.filter(|(_, node)| matches!(node.body, Body::Omitted(Omission::Ignored)));
            ignored.map(|(name, _)| path.join(name))
        })
    }

    fn pass(
        &mut self,
        journal: &Journal,
        wants_changes: bool,
        cancel: &Cancel,
    ) -> Result<Vec<Change>> {
        let is_first = self.since == 0;
        let (mut folders, replaced) = self.scan(journal, cancel)?;
        let saved: u64 = self
            .folders
            .values()
            .chain(folders.iter().map(|(_, folder)| folder))
            .map(|folder| folder.saved)
            .sum();
        let room = journal.budget().saturating_sub(saved);
        Capture { journal, filter: &self.filter, cancel, is_first, for_changes: wants_changes }
            .fill(&mut folders, &replaced, room)?;

        for (path, _) in replaced.iter() {
            self.linked.remove(path);
        }
        for (path, folder) in folders {
            let files = folder
                .nodes
                .iter()
                .filter(|(_, node)| !matches!(node.body, Body::Folder { .. } | Body::Omitted(_)));
            self.linked.extend(files.filter_map(|(name, node)| {
                shared(&node.stamp).map(|inode| (path.join(name), inode))
            }));
            self.folders.insert(path, folder);
        }
        if wants_changes { self.changes(journal, replaced) } else { Ok(Vec::new()) }
    }

    /// Takes out the folders that may have changed, and reads them again, a level at a time.
    fn scan(&mut self, journal: &Journal, cancel: &Cancel) -> Result<(Folders, Vec<Replaced>)> {
        let look = journal.dir_cache.look();
        for (file, _) in self.linked.drain() {
            look.suspect(&file);
        }
        let mut scan =
            Scan { journal, look: &look, filter: &self.filter, since: self.since, has_room: true };
        let mut folders = Vec::new();
        let mut replaced = Vec::new();
        let mut entries = 0;
        let roots = self.roots.iter().filter(|(root, _)| !look.is_quiet(root, self.since));
        let mut level: Vec<_> =
            roots.map(|(root, context)| (root.clone(), context.clone(), self.since == 0)).collect();
        while !level.is_empty() {
            cancel.check()?;
            let jobs: Vec<_> =
                level.drain(..).map(|job| (self.folders.remove(&job.0), job)).collect();
            for scanned in parallel::map(jobs, |(old, (path, above, is_silent))| {
                scan.folder(path, old, above, is_silent)
            }) {
                entries += scanned.folder.nodes.len();
                self.is_outdated |= scanned.is_outdated;
                self.repos.extend(scanned.repo);
                for gone in scanned.gone {
                    forget(&mut self.folders, gone, &mut replaced);
                }
                replaced.extend(scanned.replaced);
                level.extend(scanned.below);
                folders.push((scanned.path, scanned.folder));
            }
            scan.has_room = entries < journal.limits.entries;
        }
        self.since = look.tick;
        Ok((folders, replaced))
    }

    fn node(&self, path: &Path) -> Option<&Node> {
        self.folders.get(path.parent()?)?.node(path.file_name()?)
    }

    fn changes(&self, journal: &Journal, mut replaced: Vec<Replaced>) -> Result<Vec<Change>> {
        super::capture::fetch(journal, &self.filter, &mut replaced)?;
        let mut vanished = HashMap::new();
        let mut changes = Vec::new();
        for (path, old) in replaced {
            let before = match &old {
                Some(Node { stamp, body: Body::Hashed(_), .. }) => {
                    State::Omitted { why: Omission::NoRoom, mark: mark(stamp) }
                }
                old => state(old.as_ref()),
            };
            let after = state(self.node(&path));
            if let (State::Omitted { mark, .. }, State::Absent) = (&before, &after) {
                vanished.insert(*mark, path.clone());
            }
            changes.push(Change { path, before, after });
        }
        if !vanished.is_empty() {
            self.trace(&mut changes, &vanished);
        }
        Ok(changes)
    }

    /// Fills in what was left out but has been moved to where it is not. Otherwise undo would take
    /// it for new, and remove it.
    fn trace(&self, changes: &mut Vec<Change>, vanished: &HashMap<i64, PathBuf>) {
        let arrived = || changes.iter().filter(|change| change.after != State::Absent);
        let moves: HashMap<&Path, &PathBuf> = arrived()
            .filter(|change| change.after.omission().is_none())
            .filter_map(|change| {
                Some((&*change.path, vanished.get(&mark(&self.node(&change.path)?.stamp))?))
            })
            .collect();
        let traced = arrived().filter_map(|change| {
            let (to, from) =
                change.path.ancestors().find_map(|above| moves.get_key_value(above))?;
            let path = from.components().chain(below(to, &change.path)?.components()).collect();
            Some(Change { path, before: change.after.clone(), after: State::Absent })
        });
        let traced: Vec<Change> = traced.collect();
        let sources: HashSet<PathBuf> = moves.into_values().cloned().collect();
        changes.retain(|change| !sources.contains(&change.path));
        changes.extend(traced);
    }
}

impl Folder {
    pub(super) fn node(&self, name: &OsStr) -> Option<&Node> {
        let index = self.nodes.binary_search_by(|(own, _)| own.as_os_str().cmp(name)).ok()?;
        Some(&self.nodes[index].1)
    }
}

/// Drops a folder that is gone, with all that was below it.
fn forget(folders: &mut HashMap<PathBuf, Folder>, gone: PathBuf, replaced: &mut Vec<Replaced>) {
    let mut pending = vec![gone];
    while let Some(folder) = pending.pop() {
        for (name, node) in folders.remove(&folder).unwrap_or_default().nodes {
            pending.extend(node.is_folder().then(|| folder.join(&name)));
            replaced.push((folder.join(name), Some(node)));
        }
    }
}

fn state(node: Option<&Node>) -> State {
    let Some(Node { stamp, body, .. }) = node else { return State::Absent };
    let mode = Some(stamp.permissions());
    let omitted = |why| State::Omitted { why, mark: mark(stamp) };
    match body {
        Body::Folder { .. } => State::Folder { mode },
        Body::Link(target) => State::Link { target: target.clone() },
        Body::Saved(hash) | Body::Hashed(hash) => {
            State::File { hash: *hash, size: stamp.size, mode, shared: shared(stamp) }
        }
        Body::Omitted(why) => omitted(*why),
        Body::InGit(..) => omitted(Omission::GoneFromGit),
        Body::Unread => omitted(Omission::Unreadable),
    }
}
