//! What `find`, `grep` and `ls` share: the walk, the order, and owning up to what was skipped.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{find, grep};
use crate::{
    Cx, Files, Output, Result,
    store::{
        index::{Need, Visibility},
        walk::{
            Query, Visitor, WalkEntry, {self},
        },
    },
    wording::count,
};

/// A search, which runs where the files are.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) enum Search {
    Find(find::Args),
    Grep(grep::Args),
}

impl Search {
    pub(super) async fn run(self, cx: &Cx) -> Result<Output> {
        #[cfg(feature = "guest")]
        if let Some(guest) = cx.host().guest() {
            return cx.files(move |files| self.with_guest(files, &*guest)).await;
        }
        cx.files(move |files| self.here(files)).await
    }

    #[cfg(feature = "guest")]
    fn with_guest(&self, files: &Files, guest: &dyn crate::runtime::Deputy) -> Result<Output> {
        let (Search::Find(find::Args { path, .. }) | Search::Grep(grep::Args { path, .. })) = self;
        let root = files.readable(super::folder_or_cwd(path.as_deref()).as_ref())?;
        if files.mounts().is_all_in_guest(&root) {
            guest.search(files, serde_json::json!(self))
        } else {
            self.here(files)
        }
    }

    pub(crate) fn here(&self, files: &Files) -> Result<Output> {
        match self {
            Search::Find(args) => find::find(args, files),
            Search::Grep(args) => grep::grep(args, files),
        }
    }
}

/// Walks the files below `root` for a call.
pub(super) fn walk<V: Visitor>(
    files: &Files,
    root: &Path,
    include_ignored: bool,
    need: Option<&Need>,
    make: impl Fn() -> V + Sync,
) -> Vec<V> {
    let evaluator = files.evaluator.clone();
    let cancel = &files.cancel;
    let visibility = &Visibility {
        terms: evaluator.reading_terms(),
        is_plain: Arc::new(move |path, is_folder| evaluator.is_plainly_readable(path, is_folder)),
    };
    let query = Query { root, use_ignores: !include_ignored, need, visibility, cancel };
    walk::walk(&files.evaluator.paths.mounts, &query, make)
}

/// Counts of the paths that were met and passed over.
#[derive(Default)]
pub(super) struct Skipped {
    pub(super) hidden: usize,
    pub(super) unreadable: usize,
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
        let shown = met.is_plain || files.shows(met.path, is_folder);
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
    pub(super) fn notes(&self, found: bool) -> impl Iterator<Item = String> {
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

/// A path that sorts as `Path` does, folder by folder, and several times faster.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey(Vec<u8>);

impl SortKey {
    pub(super) fn new(path: &Path) -> SortKey {
        SortKey(SortKey::bytes(path).collect())
    }

    fn bytes(path: &Path) -> impl Iterator<Item = u8> {
        path.as_os_str().as_bytes().iter().map(|&byte| if byte == b'/' { 0 } else { byte })
    }

    pub(super) fn precedes(&self, path: &Path) -> bool {
        self.0.iter().copied().lt(SortKey::bytes(path))
    }

    pub(super) fn into_path(mut self) -> PathBuf {
        for byte in self.0.iter_mut() {
            *byte = if *byte == 0 { b'/' } else { *byte };
        }
        OsString::from_vec(self.0).into()
    }
}
