//! Owning up to what a search or a listing passed over.

use super::visitor::WalkEntry;
use crate::{Files, wording::count};

/// Counts of the paths that were met and passed over.
#[derive(Default)]
pub(crate) struct Skipped {
    /// Paths that the policy does not let the call see.
    pub(crate) hidden: usize,
    pub(crate) unreadable: usize,
    /// Files that matched before they turned out to be binary.
    pub(super) binary: usize,
    /// Files in which a pattern that is not ASCII could not have matched.
    pub(super) not_utf8: usize,
    /// Paths that a glob seems to be after, but that are ignored or are folders.
    pub(super) ignored: usize,
    pub(super) folders: usize,
}

impl Skipped {
    /// Whether the policy lets `path` be seen. If not, it is counted.
    pub(super) fn admit(&mut self, files: &Files, met: WalkEntry<'_>, is_folder: bool) -> bool {
        let shown = met.is_readable || files.shows(met.path, is_folder);
        self.hidden += usize::from(!shown);
        shown
    }

    pub(super) fn add(&mut self, other: &Skipped) {
        self.hidden += other.hidden;
        self.unreadable += other.unreadable;
        self.binary += other.binary;
        self.not_utf8 += other.not_utf8;
        self.ignored += other.ignored;
        self.folders += other.folders;
    }

    /// Some things are worth saying only when the search `found` nothing.
    pub(crate) fn notes(&self, found: bool) -> impl Iterator<Item = String> {
        let hint = |paths| if found { 0 } else { paths };
        let reasons = [
            (self.hidden, "that the policy hides"),
            (self.unreadable, "that could not be read"),
            (self.binary, "with a match, but also with binary data"),
            (self.not_utf8, "with text that is not UTF-8: pass `encoding` to search it"),
            (hint(self.ignored), "that ignore files leave out: pass `include_ignored`"),
            (hint(self.folders), "of a folder: only files are found, so end the glob with `/**`"),
        ];
        let reasons = reasons.into_iter().filter(|&(paths, _)| paths > 0);
        reasons.map(|(paths, reason)| format!("Skipped {} {reason}.", count(paths, "path")))
    }
}
