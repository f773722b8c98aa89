//! Comparing one folder with what the snapshot has of it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    ErrorKind, Result,
    git::Checkouts,
    journal::{Journal, Omission, State, caches, number},
    store::{
        Kind, Metadata, Stamp,
        dir_cache::{DirCacheGuard, Tick},
    },
};

pub(super) type Folder = BTreeMap<OsString, Node>;

#[derive(Clone)]
pub(super) struct Node {
    /// A digest of its stamp, or 0 if it could have changed since and kept that stamp.
    pub(super) stamp: i64,
    /// These two are not stored, and are 0 until the path has been looked at.
    pub(super) inode: u64,
    pub(super) size: u64,
    /// A folder that was not gone into is omitted.
    pub(super) state: State,
}

pub(super) struct Scan<'a> {
    pub(super) journal: &'a Journal,
    pub(super) look: &'a DirCacheGuard<'a>,
    pub(super) checkouts: Checkouts,
    pub(super) since: Tick,
    /// Whether to go into any more new folders.
    pub(super) has_room: bool,
}

#[derive(Default)]
pub(super) struct Scanned {
    /// A file that has yet to be read is in it as unfinished.
    pub(super) folder: Folder,
    /// The paths that may have changed, each with what it was.
    pub(super) replaced: Vec<(PathBuf, State)>,
    /// The folders in it that have to be scanned too, each with whether what is in it is no news.
    pub(super) below: Vec<(PathBuf, bool)>,
}

impl Scan<'_> {
    pub(super) fn folder(&self, path: &Path, old: Folder) -> Scanned {
        // What cannot be seen has not been deleted.
        self.compare(path, &old).unwrap_or_else(|_| Scanned { folder: old, ..Scanned::default() })
    }

    fn compare(&self, path: &Path, old: &Folder) -> Result<Scanned> {
        let now = SystemTime::now();
        let (store, inner) = self.journal.mounts.local(path).ok_or_else(crate::store::missing)?;
        let items = self.look.list(path)?;
        let stamp_of = store.stamper(inner)?;
        let mut scanned = Scanned::default();
        for item in items.iter() {
            let name = item.entry.name();
            let child = path.join(name);
            let is_folder = item.entry.kind() == Kind::Folder;
            // A folder's parent hears nothing of what happens in it.
            let is_stirred = is_folder && !self.look.is_quiet(&child, self.since);
            let old = old.get(name);
            if let Some(old) = old.filter(|_| item.touched <= self.since && !is_stirred) {
                scanned.folder.insert(name.to_owned(), old.clone());
                continue;
            }
            if self.journal.db.top.as_ref().is_some_and(|top| top.parent() == Some(&child)) {
                continue;
            }
            let stamp = match stamp_of(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                stamp => stamp?,
            };
            let was = old.map_or(State::Absent, |old| old.state.clone());
            let digest = digest(&stamp);
            let is_same = old.is_some_and(|old| old.stamp == digest);
            let state = match stamp.kind() {
                Kind::Folder => self.folder_state(&child, &stamp, &was),
                _ if is_same => was.clone(),
                Kind::File => State::UNFINISHED,
                _ => self
                    .journal
                    .mounts
                    .stat(&child)?
                    .map_or(State::Absent, |it| State::of_other(&it)),
            };
            if state.is_folder() && (is_stirred || !was.is_folder()) {
                scanned.below.push((child.clone(), was.omission() == Some(Omission::Cache)));
            }
            if state != was || (!is_same && !state.is_folder()) {
                scanned.replaced.push((child, was));
            }
            let stamp_digest = if stamp.is_fresh(now) { 0 } else { digest };
            let node = Node { stamp: stamp_digest, inode: stamp.inode, size: stamp.size, state };
            scanned.folder.insert(name.to_owned(), node);
        }
        for (name, gone) in old.iter().filter(|(name, _)| !scanned.folder.contains_key(*name)) {
            scanned.replaced.push((path.join(name), gone.state.clone()));
        }
        Ok(scanned)
    }

    /// A folder that has been gone into stays so. A command cannot hide what it does by a tag.
    fn folder_state(&self, path: &Path, stamp: &Stamp, was: &State) -> State {
        let found = Metadata::stamped(*stamp, None);
        if was.is_folder() {
            State::of_other(&found)
        } else if caches::is_cache(&self.journal.mounts, &self.checkouts, path) {
            State::CACHE
        } else if self.has_room {
            State::of_other(&found)
        } else {
            State::omitted(Omission::NoRoom, &found)
        }
    }
}

fn digest(stamp: &Stamp) -> i64 {
    let parts = [stamp.inode, stamp.size, stamp.modified as u64, stamp.changed as u64];
    number::digest(parts.map(u64::to_le_bytes).as_flattened())
}
