//! Remembering the trees in which a survey found nothing, so that the next can pass over them.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use crate::{Files, exec::Reach, store::dir_cache::DirCacheGuard};

/// All that decides about a tree, other than the names in it: the reach around it, and its [`terms`].
type Conditions = (Reach, u64);

/// One survey's use of what earlier ones found.
pub(super) struct CleanTrees<'a> {
    files: &'a Files,
    pub(super) look: DirCacheGuard<'a>,
    visited: Vec<(PathBuf, Conditions)>,
    ruled_out: HashSet<PathBuf>,
}

impl<'a> CleanTrees<'a> {
    pub(super) fn new(files: &'a Files) -> CleanTrees<'a> {
        CleanTrees {
            files,
            look: files.evaluator.paths.dir_cache.look(),
            visited: Vec::new(),
            ruled_out: HashSet::new(),
        }
    }

    /// Whether a tree had nothing in it under the same conditions, and has not changed since. If
    /// not, it has to be surveyed, and counts as plain unless it is ruled out.
    pub(super) fn is_still(&mut self, folder: &Path, conditions: Conditions) -> bool {
        let earlier = self.files.evaluator.paths.clean_trees.lock().get(folder).copied();
        let is_still = earlier
            .is_some_and(|(tick, then)| then == conditions && self.look.is_quiet(folder, tick));
        self.visited.extend((!is_still).then(|| (folder.to_owned(), conditions)));
        is_still
    }

    pub(super) fn rule_out(&mut self, folder: &Path) {
        if !self.ruled_out.contains(folder) {
            self.ruled_out.extend(folder.ancestors().map(Path::to_owned));
        }
    }

    /// To be called when the survey is complete.
    pub(super) fn remember(self) {
        let mut trees = self.files.evaluator.paths.clean_trees.lock();
        // Folders that are gone would otherwise add up.
        if trees.len() > self.files.limits.entries {
            trees.clear();
        }
        for (folder, conditions) in self.visited {
            if self.ruled_out.contains(&folder) {
                trees.remove(&folder)
            } else {
                trees.insert(folder, (self.look.tick, conditions))
            };
        }
    }
}

/// A digest of the rules, the approvals and git's configuration, as they bear on `folder`.
pub(super) fn terms(files: &Files, folder: &Path) -> u64 {
    let evaluator = &files.evaluator;
    let mut hasher = DefaultHasher::new();
    let checkout = evaluator.checkout_at(folder);
    (evaluator.rules.fingerprint, evaluator.confinement(), format!("{:?}", files.grant.settled))
        .hash(&mut hasher);
    checkout.as_ref().map(|checkout| checkout.fingerprint(&evaluator.paths)).hash(&mut hasher);
    hasher.finish()
}
