//! A search follows no link, and says so of each one that leads to files it has not seen.

use std::path::{Path, PathBuf};

use super::skipped::{Reason, Skipped};
use crate::{
    Files,
    call::path::within,
    policy::{Access, Verdict},
};

/// Past this many, links are reported with no look at what they lead to.
const MAX_RESOLVED: usize = 1000;

/// Which paths below its root a search is after.
pub(super) trait Scope {
    fn root(&self) -> &Path;
    fn has_file(&self, path: &Path) -> bool;
    /// Whether something in the folder may be wanted.
    fn has_some_of(&self, folder: &Path) -> bool;
    /// Whether a file is wanted anywhere in the folder if it is wanted at all.
    fn has_all_of(&self, folder: &Path) -> bool;
}

/// A link that the result may be the poorer for, depending on what it leads to.
pub(super) struct Unfollowed {
    path: PathBuf,
    if_file: bool,
    if_folder: bool,
}

impl Unfollowed {
    /// Gives `None` if the search has no use for the link, or comes to its `target` anyway.
    pub(super) fn new(scope: &impl Scope, link: &Path, target: &Path) -> Option<Unfollowed> {
        let is_inside = within(scope.root(), target);
        let if_file = scope.has_file(link) && !(is_inside && scope.has_file(target));
        let if_folder = scope.has_some_of(link) && !(is_inside && scope.has_all_of(target));
        (if_file || if_folder).then(|| Unfollowed { path: link.to_owned(), if_file, if_folder })
    }

    fn matters(&self, files: &Files) -> bool {
        let Ok(target) = files.mounts().resolve(&self.path, true) else { return false };
        // What the call may not read, it may not learn the kind or the absence of either.
        if files.evaluator.real_path(&target.path, target.is_folder, Access::Read).0
            != Verdict::Allow
        {
            return true;
        }
        if target.is_folder {
            return self.if_folder;
        }
        self.if_file && !matches!(files.mounts().stat(&target.path), Ok(None))
    }
}

pub(super) fn report(files: &Files, mut links: Vec<Unfollowed>, skipped: &mut Skipped) {
    links.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    for (index, link) in links.iter().enumerate() {
        if !files.shows(&link.path, false) {
            skipped.hidden += usize::from(link.if_file);
        } else if index >= MAX_RESOLVED || link.matters(files) {
            skipped.add(Reason::Link, &link.path);
        }
    }
}
