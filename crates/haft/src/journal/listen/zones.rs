//! Which paths a command's recording is about: those in the workspace that are in no cache.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    call::path::{parent, within},
    git::Checkouts,
    journal::{
        Change, Journal, State,
        caches::{self, BYTECODE, NODE_MANIFEST, NODE_MODULES, TAG, VENV_CONFIG},
    },
    store::{self, Mounts},
};

#[derive(Clone, PartialEq)]
pub(super) enum Zone {
    Kept,
    Outside,
    /// In the cache that has this root.
    Cache(Arc<Path>),
}

pub(super) struct Zones {
    mounts: Arc<Mounts>,
    checkouts: Checkouts,
    /// A folder keeps the zone that it had when the command first changed something in it. So a
    /// cache stays one while it is being deleted, and a tag does not make one of somebody's work.
    folders: HashMap<PathBuf, Zone>,
    /// The folders that the command has made, since it last moved one.
    made: HashSet<PathBuf>,
    /// The caches that it has made.
    new_caches: HashSet<Arc<Path>>,
    /// The caches that are worth a line in the result.
    changed: BTreeSet<Arc<Path>>,
}

impl Zones {
    pub(super) fn new(journal: &Journal) -> Zones {
        Zones {
            mounts: journal.mounts.clone(),
            checkouts: Checkouts::new(journal.repositories.clone()),
            folders: journal.db.top.iter().map(|own| (own.clone(), Zone::Outside)).collect(),
            made: HashSet::new(),
            new_caches: HashSet::new(),
            changed: BTreeSet::new(),
        }
    }

    /// The zone of what is in the same folder as `path`.
    pub(super) fn of_contents(&mut self, path: &Path) -> Zone {
        parent(path).map_or(Zone::Outside, |folder| self.of_folder(folder))
    }

    pub(super) fn of_folder(&mut self, folder: &Path) -> Zone {
        if let Some(zone) = self.folders.get(folder) {
            return zone.clone();
        }
        let is_kept = |mount: &&store::Mount| mount.zone == store::Zone::Workspace && mount.on_disk;
        let Some(root) = self.mounts.find(folder).filter(is_kept).map(|it| it.path.clone()) else {
            return Zone::Outside;
        };
        let is_new = |above: &&Path| *above != root && !self.folders.contains_key(*above);
        let new: Vec<&Path> = folder.ancestors().take_while(is_new).collect();
        let known = new.last().and_then(|top| self.folders.get(parent(top)?));
        let mut zone = known.cloned().unwrap_or(Zone::Kept);
        for folder in new.into_iter().rev() {
            if zone == Zone::Kept && caches::is_cache(&self.mounts, &self.checkouts, folder) {
                zone = Zone::Cache(folder.into());
            }
            self.folders.insert(folder.to_owned(), zone.clone());
        }
        zone
    }

    pub(super) fn is_new(&self, folder: &Path) -> bool {
        self.made.contains(folder)
    }

    pub(super) fn is_in_a_new_folder(&self, path: &Path) -> bool {
        parent(path).is_some_and(|folder| self.is_new(folder))
    }

    pub(super) fn is_a_new_cache(&self, folder: &Path) -> bool {
        self.new_caches.contains(folder)
    }

    /// Notes that something is about to be made at a path that is kept. Gives the folder that
    /// becomes a cache by that, if one does.
    pub(super) fn note_creation<'a>(
        &mut self,
        path: &'a Path,
        is_folder: bool,
    ) -> Option<&'a Path> {
        let is_named = |names: [&str; 2]| names.iter().any(|name| path.ends_with(name));
        let cache = if is_folder {
            // Git may track files in one that it is about to check out.
            let is_untracked = || matches!(self.checkouts.tracks(path), Ok(false));
            (is_named([NODE_MODULES, BYTECODE]) && is_untracked()).then_some(path)
        } else {
            parent(path).filter(|folder| is_named([TAG, VENV_CONFIG]) && self.is_new(folder))
        };
        match cache {
            Some(cache) => self.add_cache(cache),
            None if is_folder => {
                self.made.insert(path.to_owned());
                self.folders.insert(path.to_owned(), Zone::Kept);
            }
            None => {}
        }
        cache
    }

    pub(super) fn add_cache(&mut self, folder: &Path) {
        let root: Arc<Path> = folder.into();
        self.set(folder, Some(Zone::Cache(root.clone())));
        if !folder.ends_with(BYTECODE) {
            self.changed.insert(root.clone());
        }
        self.new_caches.insert(root);
    }

    pub(super) fn note_removal(&mut self, path: &Path) {
        // `rm -r` may come to the manifest first.
        if path.ends_with(NODE_MANIFEST) {
            self.of_folder(&path.with_file_name(NODE_MODULES));
        }
        if let Zone::Cache(root) = self.of_contents(path)
            && !self.new_caches.contains(&root)
        {
            self.changed.insert(root);
        }
    }

    /// Notes that `path` is about to be written. Python writes its bytecode whenever it runs.
    pub(super) fn note_change(&mut self, path: &Path) {
        if let Zone::Cache(root) = self.of_contents(path)
            && !self.changed.contains(&root)
            && !path.iter().any(|name| name == BYTECODE)
        {
            self.changed.insert(root);
        }
    }

    /// Notes that a folder is about to be moved as a whole. One that is kept stays so, even in a cache.
    pub(super) fn note_move(&mut self, from: &Path, to: &Path) {
        let zone = Some(self.of_folder(from)).filter(|zone| *zone == Zone::Kept);
        self.set(from, None);
        self.set(to, zone);
        self.made.clear();
    }

    fn set(&mut self, folder: &Path, zone: Option<Zone>) {
        self.folders.retain(|known, _| !within(folder, known));
        self.folders.extend(zone.map(|zone| (folder.to_owned(), zone)));
    }

    /// One change for each cache.
    pub(super) fn changed_caches(&mut self) -> Vec<Change> {
        let state = |is_there| if is_there { State::CACHE } else { State::Absent };
        let mut changes = Vec::new();
        for root in std::mem::take(&mut self.changed) {
            let was_there = !self.new_caches.contains(&root);
            let is_there = !matches!(self.mounts.stat(&root), Ok(None));
            if was_there || is_there {
                changes.push(Change {
                    path: root.to_path_buf(),
                    before: state(was_there),
                    after: state(is_there),
                });
            }
        }
        changes
    }
}
