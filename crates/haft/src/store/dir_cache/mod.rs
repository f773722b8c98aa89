//! A live picture of the local folders: what is in each, and what has changed since when.
//!
//! It only spares its users work. A folder is in it once someone has listed it, and for as long as
//! the kernel can be trusted to tell of its changes. Any other folder is read from the disk, and
//! counts as changed every time. So a full event queue, a lack of watches, a renamed folder and a
//! network file system all come to the same thing: a walk.

#[cfg(test)]
mod tests;
mod watcher;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::{OsStr, OsString},
    io::PipeWriter,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};

use self::watcher::{Event, Watch, Watcher};
use super::{Entry, Mounts, Zone};
use crate::Result;

/// Counts the looks that have been taken. The first is at 1.
pub(crate) type Tick = u64;

/// How long it is worth waiting for another's look to end, when the disk would do as well.
const TIMEOUT: Duration = Duration::from_millis(5);

/// The pause of the thread that [listens](DirCache::keep_listening). A few thousand events fit in it.
const PAUSE: Duration = Duration::from_millis(10);

/// A folder in which this many names have changed since it was read is dropped.
const MAX_STALE: usize = 100_000;

pub(crate) struct DirCache {
    mounts: Arc<Mounts>,
    /// Held for the whole of a look, so that no event is taken in while folders are being read.
    turn: Mutex<()>,
    /// The kernel's side and how many watches to ask of it, set up by the first look.
    watcher: OnceLock<Option<(Watcher, usize)>>,
    known: Mutex<Known>,
    /// The thread that listens ends when this is closed.
    listener: OnceLock<Option<PipeWriter>>,
}

#[derive(Default)]
struct Known {
    tick: Tick,
    /// The last time that events were lost.
    lost: Tick,
    /// The watched folders. All those above one, up to its mount, are watched too.
    folders: BTreeMap<OsString, Folder>,
    watches: HashMap<Watch, PathBuf>,
    /// Folders that have been listed since the last look began, and could not be watched.
    blind: Vec<PathBuf>,
}

struct Folder {
    watch: Watch,
    items: Arc<[Item]>,
    /// The names that have had an event since it was read.
    stale: HashSet<OsString>,
    /// The last time that anything in or below it may have changed, and the last that it surely did.
    doubted: Tick,
    stirred: Tick,
}

/// A name in a folder.
pub(crate) struct Item {
    pub(crate) entry: Entry,
    /// The last time that it may have changed. For a folder, that is not counting what is in it.
    pub(crate) touched: Tick,
}

/// The picture, with every change that was complete when the look began.
pub(crate) struct DirCacheGuard<'a> {
    dir_cache: &'a DirCache,
    pub(crate) tick: Tick,
    _turn: MutexGuard<'a, ()>,
}

impl DirCache {
    pub(crate) fn new(mounts: Arc<Mounts>) -> DirCache {
        DirCache {
            mounts,
            turn: Mutex::default(),
            watcher: OnceLock::new(),
            known: Mutex::default(),
            listener: OnceLock::new(),
        }
    }

    pub(crate) fn look(&self) -> DirCacheGuard<'_> {
        self.look_in(self.turn.lock())
    }

    /// Takes a look if there is a picture already, and it is not busy for long.
    pub(crate) fn glance(&self) -> Option<DirCacheGuard<'_>> {
        self.watcher.get()?;
        Some(self.look_in(self.turn.try_lock_for(TIMEOUT)?))
    }

    /// Lists a folder by name, if the picture has it.
    pub(crate) fn pictured(&self, folder: &Path) -> Option<Arc<[Item]>> {
        let look = self.glance()?;
        let is_known = self.known.lock().folders.contains_key(folder.as_os_str());
        (is_known && self.mounts.is_in_place(folder)).then(|| look.list(folder).ok())?
    }

    /// Takes events in as they come, from now on. Between looks that are minutes apart, a build or
    /// a checkout would otherwise fill the kernel's queue, and all that is known would be lost.
    pub(crate) fn keep_listening(self: &Arc<DirCache>) {
        let start = || {
            let (watcher, _) = self.watcher.get()?.as_ref()?;
            let watcher = watcher.try_clone()?;
            let cache = Arc::downgrade(self);
            let (closed, open) = std::io::pipe().ok()?;
            let listen = move || {
                while watcher.wait(&closed) {
                    thread::sleep(PAUSE);
                    if let Some(cache) = cache.upgrade() {
                        cache.look();
                    }
                }
            };
            thread::Builder::new().name("picture".into()).spawn(listen).ok().map(|_| open)
        };
        self.listener.get_or_init(start);
    }

    /// Sets how many folders may be watched, before the first look.
    #[cfg(test)]
    pub(crate) fn ration_watches(&self, most: usize) {
        self.watcher.get_or_init(|| Some((Watcher::new()?, most)));
    }

    fn look_in<'a>(&'a self, turn: MutexGuard<'a, ()>) -> DirCacheGuard<'a> {
        let watcher = self.watcher.get_or_init(|| Some((Watcher::new()?, Watcher::fair_share())));
        let mut known = self.known.lock();
        known.tick += 1;
        for folder in std::mem::take(&mut known.blind) {
            known.doubt(folder.parent().unwrap_or(&folder), false);
        }
        if let Some((watcher, _)) = watcher {
            watcher.drain(|event| known.hear(event, watcher));
        }
        DirCacheGuard { dir_cache: self, tick: known.tick, _turn: turn }
    }
}

impl DirCacheGuard<'_> {
    /// Whether nothing has changed in or below `folder` since an earlier look, as far as that look
    /// went into it.
    pub(crate) fn is_quiet(&self, folder: &Path, since: Tick) -> bool {
        let known = self.dir_cache.known.lock();
        known.folders.get(folder.as_os_str()).is_some_and(|folder| folder.doubted <= since)
    }

    /// Whether something is known to have happened in or below `folder` since an earlier look.
    pub(crate) fn has_stirred(&self, folder: &Path, since: Tick) -> bool {
        let known = self.dir_cache.known.lock();
        known.folders.get(folder.as_os_str()).is_some_and(|folder| folder.stirred > since)
    }

    /// Whether every event since an earlier look has been heard.
    pub(crate) fn has_followed(&self, since: Tick) -> bool {
        self.dir_cache.known.lock().lost <= since
    }

    /// Treats a file as changed. The kernel tells of only one of a file's names.
    pub(crate) fn suspect(&self, file: &Path) {
        if let Some((folder, name)) = file.parent().zip(file.file_name()) {
            self.dir_cache.known.lock().touch(folder, name, false);
        }
    }

    /// Lists a folder by name.
    pub(crate) fn list(&self, folder: &Path) -> Result<Arc<[Item]>> {
        let earlier = match self.dir_cache.known.lock().folders.get(folder.as_os_str()) {
            Some(known) if known.stale.is_empty() => return Ok(known.items.clone()),
            known => known.map(|known| (known.watch, known.items.clone(), known.stale.clone())),
        };
        match earlier {
            Some((watch, items, stale)) => self.read(folder, Some(watch), Some((&items, &stale))),
            None => self.read(folder, self.watch(folder), None),
        }
    }

    /// The watch comes first, so that no change can fall between the two.
    fn read(
        &self,
        folder: &Path,
        watch: Option<Watch>,
        earlier: Option<(&[Item], &HashSet<OsString>)>,
    ) -> Result<Arc<[Item]>> {
        let listed = self.dir_cache.mounts.list(folder).map(|mut entries| {
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            let touched = |entry: &Entry| {
                let (items, _) = earlier.filter(|(_, stale)| !stale.contains(&entry.name))?;
                let index = items.binary_search_by(|item| item.entry.name.cmp(&entry.name)).ok()?;
                Some(items[index].touched)
            };
            let items = entries
                .into_iter()
                .map(|entry| Item { touched: touched(&entry).unwrap_or(self.tick), entry });
            items.collect::<Arc<[Item]>>()
        });

        let mut known = self.dir_cache.known.lock();
        match (watch, &listed) {
            (Some(watch), Ok(items)) => known.keep(folder, watch, items.clone()),
            _ if known.holds_parent(folder) => known.blind.push(folder.to_owned()),
            _ => {}
        }
        listed
    }

    /// Like [`list`](DirCacheGuard::list), but only for a folder whose changes will be heard of, and which
    /// has at `most` so many names.
    pub(crate) fn list_watched(&self, folder: &Path, most: usize) -> Option<Arc<[Item]>> {
        let fits = |items: &Arc<[Item]>| items.len() <= most;
        if self.dir_cache.known.lock().folders.contains_key(folder.as_os_str()) {
            return self.list(folder).ok().filter(fits);
        }
        let items = self.read(folder, Some(self.watch(folder)?), None).ok().filter(fits);
        if items.is_none() {
            let (watcher, _) = self.dir_cache.watcher.get()?.as_ref()?;
            self.dir_cache.known.lock().forget(folder, watcher);
        }
        items
    }

    fn watch(&self, folder: &Path) -> Option<Watch> {
        let (watcher, most) = self.dir_cache.watcher.get()?.as_ref()?;
        let mount = self
            .dir_cache
            .mounts
            .find(folder)
            .filter(|mount| mount.on_disk && mount.zone == Zone::Workspace)?;
        {
            // Below a folder that is not watched, nothing would tell that a path has come to mean another.
            let known = self.dir_cache.known.lock();
            if known.watches.len() >= *most || !(mount.path == folder || known.holds_parent(folder))
            {
                return None;
            }
        }
        let watch = watcher.add(folder)?;
        // A folder that has two names, as with a bind mount, is watched under the first.
        let mut known = self.dir_cache.known.lock();
        (known.watches.entry(watch).or_insert_with(|| folder.to_owned()) == folder).then_some(watch)
    }
}

impl Known {
    fn holds_parent(&self, folder: &Path) -> bool {
        folder.parent().is_some_and(|parent| self.folders.contains_key(parent.as_os_str()))
    }

    fn keep(&mut self, path: &Path, watch: Watch, items: Arc<[Item]>) {
        let (doubted, stirred) = self
            .folders
            .get(path.as_os_str())
            .map_or((self.tick, 0), |old| (old.doubted, old.stirred));
        self.folders
            .insert(path.into(), Folder { watch, items, stale: HashSet::new(), doubted, stirred });
    }

    fn hear(&mut self, event: Event<'_>, watcher: &Watcher) {
        match event {
            Event::Name { watch, name, is_folder } => {
                let Some(folder) = self.watches.get(&watch).cloned() else {
                    return watcher.remove(watch);
                };
                self.touch(&folder, name, true);
                if is_folder {
                    self.forget(&folder.join(name), watcher);
                }
                if self.folders.get(folder.as_os_str()).is_some_and(|it| it.stale.len() > MAX_STALE)
                {
                    self.forget(&folder, watcher);
                }
            }
            Event::Gone(watch) => {
                if let Some(folder) = self.watches.remove(&watch) {
                    self.forget(&folder, watcher);
                    self.doubt(folder.parent().unwrap_or(&folder), true);
                }
            }
            // The watches stay: the walk that follows will ask for nearly all of them again.
            Event::Lost => {
                (self.folders, self.watches) = Default::default();
                self.lost = self.tick;
            }
        }
    }

    fn touch(&mut self, folder: &Path, name: &OsStr, surely: bool) {
        if let Some(known) = self.folders.get_mut(folder.as_os_str()) {
            known.stale.insert(name.to_owned());
        }
        self.doubt(folder, surely);
    }

    fn doubt(&mut self, folder: &Path, surely: bool) {
        for above in folder.ancestors() {
            match self.folders.get_mut(above.as_os_str()) {
                Some(known) if known.stirred == self.tick => return,
                Some(known) => {
                    known.doubted = self.tick;
                    known.stirred = if surely { self.tick } else { known.stirred };
                }
                None => {}
            }
        }
    }

    /// Drops a folder and all below it.
    fn forget(&mut self, folder: &Path, watcher: &Watcher) {
        // As bytes, the paths below `a` lie between `a/` and `a0`.
        let [from, to] =
            ["/", "0"].map(|end| OsString::from_iter([folder.as_os_str(), end.as_ref()]));
        let own = self.folders.remove(folder.as_os_str());
        let below = self.folders.extract_if(from..to, |_, _| true).map(|(_, below)| below);
        for gone in own.into_iter().chain(below) {
            self.watches.remove(&gone.watch);
            watcher.remove(gone.watch);
        }
    }
}
