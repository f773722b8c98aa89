//! A live cache of the local folders: what is in each, and what has changed since when.
//!
//! It is used through a *look*, which first takes in the kernel's events and then holds them off.
//!
//! It only spares its users work. A folder is in it once someone has listed it, and for as long as
//! the kernel can be trusted to tell of its changes. Any other folder is read from the disk, and
//! counts as changed every time. So a full event queue, a lack of watches, a renamed folder and a
//! network file system all come to the same thing: a walk.

mod recent;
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

use self::{
    recent::Recent,
    watcher::{Event, Watch, Watcher},
};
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
    look_lock: Mutex<()>,
    /// Set up by the first look. With `None`, nothing can be watched and so nothing is cached.
    watcher: OnceLock<Option<Watcher>>,
    /// The most folders that are watched. It is fixed when it is first needed.
    max_watches: OnceLock<usize>,
    state: Mutex<State>,
    /// The thread that listens ends when this is closed.
    listener: OnceLock<Option<PipeWriter>>,
}

#[derive(Default)]
struct State {
    /// That of the latest look.
    tick: Tick,
    /// The last time that events were lost.
    lost: Tick,
    /// The watched folders. All those above one, up to its mount, are watched too.
    folders: BTreeMap<OsString, Folder>,
    watches: HashMap<Watch, PathBuf>,
    /// Folders that have been listed since the last look began, and could not be watched or read.
    /// The next look counts each as changed, so that nobody takes the lack of news for an answer.
    unwatched: Vec<PathBuf>,
    recent: Recent,
}

struct Folder {
    watch: Watch,
    items: Arc<[Item]>,
    /// The names that have had an event since it was read.
    stale: HashSet<OsString>,
    /// The last time that anything in or below it may have changed.
    changed: Tick,
}

/// A name in a folder.
pub(crate) struct Item {
    pub(crate) entry: Entry,
    /// The last time that it may have changed. For a folder, that is not counting what is in it.
    pub(crate) touched: Tick,
}

/// The cache, with every change that was complete when the look began.
pub(crate) struct DirCacheGuard<'a> {
    dir_cache: &'a DirCache,
    pub(crate) tick: Tick,
    _look_lock: MutexGuard<'a, ()>,
}

impl DirCache {
    pub(crate) fn new(mounts: Arc<Mounts>) -> DirCache {
        DirCache {
            mounts,
            look_lock: Mutex::default(),
            watcher: OnceLock::new(),
            max_watches: OnceLock::new(),
            state: Mutex::default(),
            listener: OnceLock::new(),
        }
    }

    /// Takes a look, once any other has ended.
    pub(crate) fn look(&self) -> DirCacheGuard<'_> {
        self.look_in(self.look_lock.lock())
    }

    /// Takes a look if the cache is in use already, and is not busy for long.
    pub(crate) fn try_look(&self) -> Option<DirCacheGuard<'_>> {
        self.watcher.get()?;
        Some(self.look_in(self.look_lock.try_lock_for(TIMEOUT)?))
    }

    /// Whether a look would find `folder` [quiet](DirCacheGuard::is_quiet). It waits for no other look.
    pub(crate) fn is_still_quiet(&self, folder: &Path, since: Tick) -> bool {
        let Some(Some(watcher)) = self.watcher.get() else { return false };
        // Events leave the kernel's queue only under this lock, so none is between there and here.
        let state = self.state.lock();
        state.unwatched.is_empty() && state.is_quiet(folder, since) && watcher.is_drained()
    }

    /// Lists a folder by name, if the cache has it. If not, the disk will give the answer or the error.
    #[allow(dead_code, reason = "for the file tools")]
    pub(crate) fn cached_listing(&self, folder: &Path) -> Option<Arc<[Item]>> {
        let look = self.try_look()?;
        if !look.is_watched(folder) || !self.mounts.is_in_place(folder) {
            return None;
        }
        look.list(folder).ok()
    }

    /// Takes events in as they come, from now on. Between looks that are minutes apart, a build or
    /// a checkout would otherwise fill the kernel's queue, and all that is known would be lost.
    pub(crate) fn keep_listening(self: &Arc<DirCache>) {
        let start = || {
            let watcher = self.watcher.get()?.as_ref()?;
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
            thread::Builder::new().name("dir-cache".into()).spawn(listen).ok().map(|_| open)
        };
        self.listener.get_or_init(start);
    }

    /// Sets how many folders may be watched, before the first look.
    #[cfg(test)]
    pub(crate) fn limit_watches(&self, most: usize) {
        self.max_watches.set(most).unwrap();
    }

    fn look_in<'a>(&'a self, look_lock: MutexGuard<'a, ()>) -> DirCacheGuard<'a> {
        let watcher = self.watcher.get_or_init(Watcher::new);
        let state = &mut *self.state.lock();
        state.tick += 1;
        for folder in std::mem::take(&mut state.unwatched) {
            state.mark_changed(&folder);
            state.recent.restart(state.tick);
        }
        if let Some(watcher) = watcher {
            watcher.drain(|event| state.apply(event, watcher));
        }
        DirCacheGuard { dir_cache: self, tick: state.tick, _look_lock: look_lock }
    }
}

impl DirCacheGuard<'_> {
    /// Whether nothing has changed in or below `folder` since an earlier look, as far as that look
    /// went into it.
    pub(crate) fn is_quiet(&self, folder: &Path, since: Tick) -> bool {
        self.dir_cache.state.lock().is_quiet(folder, since)
    }

    /// Whether the kernel will tell of changes to a folder that has been listed.
    pub(crate) fn is_watched(&self, folder: &Path) -> bool {
        self.dir_cache.state.lock().folders.contains_key(folder.as_os_str())
    }

    /// The files that have changed since an earlier look, if they are few and nothing else in or
    /// below `folder` has changed. Some may lie outside it.
    pub(crate) fn changed_files(&self, folder: &Path, since: Tick) -> Option<Vec<PathBuf>> {
        let state = self.dir_cache.state.lock();
        state.recent.since(since).filter(|_| state.folders.contains_key(folder.as_os_str()))
    }

    /// Whether every event since an earlier look has been heard.
    pub(crate) fn is_complete_since(&self, since: Tick) -> bool {
        self.dir_cache.state.lock().lost <= since
    }

    /// Treats a file as changed. The kernel tells of only one of a file's names.
    #[allow(dead_code, reason = "for the journal")]
    pub(crate) fn suspect(&self, file: &Path) {
        if let Some((folder, name)) = file.parent().zip(file.file_name()) {
            self.dir_cache.state.lock().touch(folder, name);
        }
    }

    /// What is in a folder, if that is known without reading it.
    #[allow(dead_code, reason = "for commands")]
    pub(crate) fn known(&self, folder: &Path) -> Option<Arc<[Item]>> {
        let state = self.dir_cache.state.lock();
        let cached = state.folders.get(folder.as_os_str())?;
        cached.stale.is_empty().then(|| cached.items.clone())
    }

    /// Stands in for listing a folder that could not be watched, so that the next look comes by too.
    pub(crate) fn pass_over(&self, folder: &Path) {
        let mut state = self.dir_cache.state.lock();
        if state.holds_parent(folder) {
            state.unwatched.push(folder.to_owned());
        }
    }

    /// Lists a folder by name.
    pub(crate) fn list(&self, folder: &Path) -> Result<Arc<[Item]>> {
        let earlier = match self.dir_cache.state.lock().folders.get(folder.as_os_str()) {
            Some(cached) if cached.stale.is_empty() => return Ok(cached.items.clone()),
            cached => cached.map(|it| (it.watch, it.items.clone(), it.stale.clone())),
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

        let mut state = self.dir_cache.state.lock();
        match (watch, &listed) {
            (Some(watch), Ok(items)) => state.keep(folder, watch, items.clone()),
            _ if watch.is_some() || state.holds_parent(folder) => {
                state.unwatched.push(folder.to_owned())
            }
            _ => {}
        }
        listed
    }

    /// Like [`list`](DirCacheGuard::list), but only for a folder whose changes will be heard of, and which
    /// has at `most` so many names.
    pub(crate) fn list_watched(&self, folder: &Path, most: usize) -> Option<Arc<[Item]>> {
        let fits = |items: &Arc<[Item]>| items.len() <= most;
        if self.is_watched(folder) {
            return self.list(folder).ok().filter(fits);
        }
        let items = self.read(folder, Some(self.watch(folder)?), None).ok().filter(fits);
        if items.is_none() {
            let watcher = self.dir_cache.watcher.get()?.as_ref()?;
            self.dir_cache.state.lock().forget(folder, watcher);
        }
        items
    }

    fn watch(&self, folder: &Path) -> Option<Watch> {
        let watcher = self.dir_cache.watcher.get()?.as_ref()?;
        let most = self.dir_cache.max_watches.get_or_init(Watcher::fair_share);
        let mount = self
            .dir_cache
            .mounts
            .find(folder)
            .filter(|mount| mount.on_disk && mount.zone == Zone::Workspace)?;
        {
            // Below a folder that is not watched, nothing would tell that a path has come to mean another.
            let state = self.dir_cache.state.lock();
            if state.watches.len() >= *most || !(mount.path == folder || state.holds_parent(folder))
            {
                return None;
            }
        }
        let watch = watcher.add(folder)?;
        // A folder that has two names, as with a bind mount, is watched under the first.
        let mut state = self.dir_cache.state.lock();
        (state.watches.entry(watch).or_insert_with(|| folder.to_owned()) == folder).then_some(watch)
    }
}

impl State {
    fn is_quiet(&self, folder: &Path, since: Tick) -> bool {
        self.folders.get(folder.as_os_str()).is_some_and(|folder| folder.changed <= since)
    }

    fn holds_parent(&self, folder: &Path) -> bool {
        folder.parent().is_some_and(|parent| self.folders.contains_key(parent.as_os_str()))
    }

    fn keep(&mut self, path: &Path, watch: Watch, items: Arc<[Item]>) {
        let old = self.folders.get(path.as_os_str());
        let folder = Folder {
            watch,
            items,
            stale: HashSet::new(),
            changed: old.map_or(self.tick, |old| old.changed),
        };
        self.folders.insert(path.into(), folder);
    }

    fn apply(&mut self, event: Event<'_>, watcher: &Watcher) {
        match event {
            Event::Name { watch, name, is_folder } => {
                let Some(folder) = self.watches.get(&watch).cloned() else {
                    return watcher.remove(watch);
                };
                self.touch(&folder, name);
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
                    self.mark_changed(folder.parent().unwrap_or(&folder));
                }
            }
            // The watches stay: the walk that follows will ask for nearly all of them again.
            Event::Lost => {
                self.folders.clear();
                self.watches.clear();
                self.lost = self.tick;
                self.recent.restart(self.tick);
            }
        }
    }

    fn touch(&mut self, folder: &Path, name: &OsStr) {
        if let Some(cached) = self.folders.get_mut(folder.as_os_str()) {
            cached.stale.insert(name.to_owned());
        }
        self.mark_changed(folder);
        self.recent.add(self.tick, folder.join(name));
    }

    /// Marks a folder and all above it.
    fn mark_changed(&mut self, folder: &Path) {
        for above in folder.ancestors() {
            if let Some(cached) = self.folders.get_mut(above.as_os_str()) {
                cached.changed = self.tick;
            }
        }
    }

    /// Drops a folder and all below it.
    fn forget(&mut self, folder: &Path, watcher: &Watcher) {
        self.recent.restart(self.tick);
        // As bytes, the paths below `a` lie between `a/` and `a0`.
        let from = OsString::from_iter([folder.as_os_str(), "/".as_ref()]);
        let to = OsString::from_iter([folder.as_os_str(), "0".as_ref()]);
        let own = self.folders.remove(folder.as_os_str());
        let below = self.folders.extract_if(from..to, |_, _| true).map(|(_, below)| below);
        for gone in own.into_iter().chain(below) {
            self.watches.remove(&gone.watch);
            watcher.remove(gone.watch);
        }
    }
}
