//! Remembering the trees in which a scan found nothing, so that the next can pass over them.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::Reach;
use crate::{
    Files, Result,
    git::{Checkout, Checkouts},
    store::dir_cache::{DirCacheGuard, Tick},
};

/// The trees in which a command needs nothing hidden or protected, each with when that was found.
#[derive(Default)]
pub(super) struct CleanTrees {
    by_root: Mutex<HashMap<PathBuf, (Tick, Conditions)>>,
}

/// All that decides about a tree, other than the names in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Conditions {
    /// What a command may do with the tree's root.
    pub(super) reach: Reach,
    /// As [`policy_digest`] gives it.
    pub(super) policy: u64,
}

/// One scan's use of what earlier ones found.
pub(super) struct Pass<'a> {
    known: &'a CleanTrees,
    pub(super) dir_cache: DirCacheGuard<'a>,
    visited: Vec<(PathBuf, Conditions)>,
    /// The folders that are not clean. It has all those above each, too.
    ruled_out: HashSet<PathBuf>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(known: &'a CleanTrees, files: &'a Files) -> Pass<'a> {
        Pass {
            known,
            dir_cache: files.dir_cache.look(),
            visited: Vec::new(),
            ruled_out: HashSet::new(),
        }
    }

    /// Whether a tree had nothing in it under the same conditions, and has not changed since.
    pub(super) fn is_known_clean(&self, folder: &Path, conditions: Conditions) -> bool {
        let earlier = self.known.by_root.lock().get(folder).copied();
        earlier
            .is_some_and(|(tick, then)| then == conditions && self.dir_cache.is_quiet(folder, tick))
    }

    /// The same. If not, it has to be scanned, and counts as clean unless it is ruled out.
    pub(super) fn is_still_clean(&mut self, folder: &Path, conditions: Conditions) -> bool {
        let is_still_clean = self.is_known_clean(folder, conditions);
        if !is_still_clean {
            self.visited.push((folder.to_owned(), conditions));
        }
        is_still_clean
    }

    pub(super) fn rule_out(&mut self, folder: &Path) {
        if !self.ruled_out.contains(folder) {
            self.ruled_out.extend(folder.ancestors().map(Path::to_owned));
        }
    }

    /// To be called when the scan is complete. It keeps about `most` trees.
    pub(super) fn remember(self, most: usize) {
        let mut trees = self.known.by_root.lock();
        // Folders that are gone would otherwise add up.
        if trees.len() > most {
            trees.clear();
        }
        for (folder, conditions) in self.visited {
            if self.ruled_out.contains(&folder) {
                trees.remove(&folder);
            } else {
                trees.insert(folder, (self.dir_cache.tick, conditions));
            }
        }
    }
}

/// The repositories that the policy heeds in `folder`.
pub(super) fn holding(
    files: &Files,
    checkouts: &Checkouts,
    folder: &Path,
) -> Result<Vec<Arc<Checkout>>> {
    checkouts.holding(folder, files.mounts().find(folder).map_or(folder, |mount| &mount.path))
}

/// A digest of the rules, the approvals and git's configuration, as they bear on `folder`.
pub(super) fn policy_digest(files: &Files, checkouts: &Checkouts, folder: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    files.evaluator.rules.fingerprint.hash(&mut hasher);
    files.evaluator.confined.hash(&mut hasher);
    files.evaluator.paths.special_links.version().hash(&mut hasher);
    format!("{:?}", files.grant.approved).hash(&mut hasher);
    let git = holding(files, checkouts, folder).and_then(|holding| {
        for checkout in holding {
            checkout.git_dir.hash(&mut hasher);
            checkout.config()?.runnable.hash(&mut hasher);
        }
        Ok(())
    });
    match git {
        Ok(()) => hasher.finish(),
        // What is found while git cannot be read holds for this scan alone.
        Err(_) => fastrand::u64(..),
    }
}
