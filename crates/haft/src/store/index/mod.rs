//! An index of the local mounts, which spares a search the walk and most of the files.
//!
//! Each search first brings it up to date from the [picture](super::dir_cache). A file is then passed
//! over only if its signature proves that it cannot match, and the kernel has told of no change to
//! it since before it was read. Every other file is searched as usual. So the index can be partly
//! built, out of room or dropped at any moment, and no result differs.

mod background;
mod need;
mod search;
mod shelves;
mod signature;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod tree;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
    time::Duration,
};

use parking_lot::Mutex;

pub(crate) use self::need::Need;
use self::{background::Order, search::Rest, tree::Tree};
use super::{
    Mounts, Zone,
    walk::{Query, Visitor},
};
use crate::Cancel;

/// A walk is slow if it meets this many files, or takes this long.
const SLOW: (usize, Duration) = (2000, Duration::from_millis(250));

/// The index is built after this many slow walks. A program that searches once pays nothing.
const PROOF: usize = 2;

/// Whose search it is, as far as that decides which paths are shown.
#[derive(Clone)]
pub(crate) struct Visibility {
    /// The same for any two viewers to whom the same paths are plain.
    pub(crate) terms: u64,
    pub(crate) is_plain: Arc<IsPlain>,
}

/// Whether a path, which may be a folder, is sure to be shown for as long as the terms stay.
type IsPlain = dyn Fn(&Path, bool) -> bool + Send + Sync;

#[derive(Default)]
pub(crate) struct Index {
    /// In bytes. With none, there is no index.
    budget: usize,
    state: Mutex<State>,
    closed: Cancel,
}

#[derive(Default)]
struct State {
    trees: Vec<Tree>,
    slow_walks: usize,
    worker: Option<JoinHandle<()>>,
}

impl Index {
    pub(crate) fn new(budget: usize) -> Index {
        Index { budget, ..Index::default() }
    }

    /// Stops the work in the background.
    pub(crate) fn close(&self) {
        self.closed.cancel();
    }
}

impl State {
    fn find(&self, mount: &Path) -> Option<usize> {
        self.trees.iter().position(|tree| tree.path == mount)
    }

    fn bytes(&self) -> usize {
        self.trees.iter().map(|tree| tree.stock.bytes()).sum()
    }
}

impl Mounts {
    /// Shows `visitor` what a walk would, less the files that cannot bear on the result. If it gives
    /// `None`, it has shown nothing.
    pub(super) fn search(
        self: &Arc<Mounts>,
        query: &Query<'_>,
        visitor: &mut impl Visitor,
    ) -> Option<Rest> {
        let mount = self.indexable(query)?;
        let mut state = self.index.state.lock();
        let found = state.find(mount)?;
        let look = self.glance()?;
        // Out of its place, a tree that a panic leaves half refreshed is never seen again.
        let mut tree = state.trees.swap_remove(found);
        if !tree.refresh(self, &look, self.index.budget.saturating_sub(state.bytes())) {
            return None;
        }
        drop(look);
        let mut rest = tree.search(query, visitor);
        state.trees.push(tree);
        if let Some(rest) = rest.as_mut().filter(|rest| !rest.unread.is_empty()) {
            self.order(mount, query, Some(std::mem::take(&mut rest.unread))).place(&mut state);
        }
        rest
    }

    /// Hears of a search that had to walk.
    pub(super) fn walked(self: &Arc<Mounts>, query: &Query<'_>, files: usize, took: Duration) {
        let is_slow = files >= SLOW.0 || took >= SLOW.1;
        let Some(mount) = self.indexable(query).filter(|_| is_slow) else { return };
        let mut state = self.index.state.lock();
        state.slow_walks += 1;
        if state.slow_walks >= PROOF && state.find(mount).is_none() {
            // A search by name has no use for signatures.
            self.order(mount, query, query.need.is_none().then(Vec::new)).place(&mut state);
        }
    }

    fn indexable(&self, query: &Query<'_>) -> Option<&Path> {
        let mount = self.find(query.root).filter(|_| self.index.budget > 0 && query.use_ignores)?;
        (mount.on_disk && mount.zone == Zone::Workspace).then_some(&mount.path)
    }

    fn order(
        self: &Arc<Mounts>,
        mount: &Path,
        query: &Query<'_>,
        folders: Option<Vec<PathBuf>>,
    ) -> Order {
        Order {
            mounts: self.clone(),
            mount: mount.into(),
            visibility: query.visibility.clone(),
            folders,
        }
    }
}
