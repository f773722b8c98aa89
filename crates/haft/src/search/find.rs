//! Finding files by name.

use std::{
    cmp::Reverse,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    glob::Pattern,
    glob_hints::{self, Miss},
    index::Index,
    links::{self, Scope, Unfollowed},
    skipped::{Reason, Skipped},
    sort_key::SortKey,
    visitor::{Visitor, WalkEntry},
    walk::{Purpose, walk},
};
use crate::{
    Error, Files, Result,
    call::path::below,
    store::{Kind, Metadata, Mount},
};

/// The fewest paths that a thread gathers before it sorts them and drops those past the limit.
const MIN_BATCH: usize = 1024;

/// A search for files by name, to give to [`Cx::find`](crate::Cx::find).
///
/// It finds regular files, and follows no link below its folder. It leaves out `.git`, what the
/// policy hides and, by default, what ignore files list.
///
/// ```
/// use haft::{Cx, Find, Result};
///
/// /// Counts the lines of Rust in a folder.
/// async fn count_lines(folder: &str, cx: &Cx) -> Result<usize> {
///     let found = cx.find(Find::new("*.rs").folder(folder)).await?;
///     let mut lines = 0;
///     for path in found.paths() {
///         lines += cx.read_to_string(path).await?.lines().count();
///     }
///     Ok(lines)
/// }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Find {
    pattern: String,
    /// Not a `PathBuf`, which can be serialized only if it is UTF-8.
    folder: OsString,
    ignore_case: bool,
    include_ignored: bool,
    newest_first: bool,
    limit: Option<usize>,
}

impl Find {
    /// Looks for the files that match a glob, such as `*.rs` or `src/**/*.{ts,tsx}`. Without a
    /// slash, it matches names at any depth.
    pub fn new(pattern: impl Into<String>) -> Find {
        Find {
            pattern: pattern.into(),
            folder: ".".into(),
            ignore_case: false,
            include_ignored: false,
            newest_first: false,
            limit: None,
        }
    }

    /// Searches this folder, in place of the working directory.
    pub fn folder(mut self, folder: impl AsRef<Path>) -> Find {
        self.folder = folder.as_ref().into();
        self
    }

    /// Matches letters in either case.
    pub fn ignore_case(mut self, yes: bool) -> Find {
        self.ignore_case = yes;
        self
    }

    /// Also searches what ignore files leave out.
    pub fn include_ignored(mut self, yes: bool) -> Find {
        self.include_ignored = yes;
        self
    }

    /// Sorts by the time of the last change, in place of by path.
    pub fn newest_first(mut self, yes: bool) -> Find {
        self.newest_first = yes;
        self
    }

    /// Returns only the first `limit` paths. There are never more than
    /// [`Limits::entries`](crate::Limits::entries).
    pub fn limit(mut self, limit: usize) -> Find {
        self.limit = Some(limit);
        self
    }

    /// The folder to search, as it was given.
    pub(crate) fn root(&self) -> &Path {
        self.folder.as_ref()
    }
}

/// What a [`Find`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) total: usize,
    pub(crate) notes: Vec<String>,
}

impl Found {
    /// The files, in order and up to the limit. Those below the working directory are relative to
    /// it. Each can be given as it is to [`Cx::read`](crate::Cx::read).
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// How many files match, counting those past the limit.
    pub fn total(&self) -> usize {
        self.total
    }

    /// What was passed over and why, in sentences for the model.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// Runs a search by name. It blocks.
pub(crate) fn find(files: &Files, index: &Arc<Index>, query: &Find) -> Result<Found> {
    let root = &files.readable(query.root())?;
    if query.pattern.is_empty() {
        return Err(Error::invalid("`pattern` is empty. Use `*` for every file."));
    }
    let pattern = &Pattern::new(&query.pattern, root, query.ignore_case)?;
    let found = files.mounts().stat(root).map_err(|error| files.with_path(root, error))?;
    if found.ok_or_else(|| files.missing(root))?.kind() != Kind::Folder {
        let error = Error::invalid("this is a file, and `path` must be a folder.");
        return Err(files.with_path(root, error));
    }
    let limit = query.limit.unwrap_or(usize::MAX).min(files.limits.entries.max(1));

    let start = || Finder {
        files,
        root,
        pattern,
        by_time: query.newest_first,
        limit,
        best: Vec::new(),
        total: 0,
        links: Vec::new(),
        skipped: Skipped::default(),
    };
    let mut all = start();
    for finder in walk(files, index, root, query.include_ignored, Purpose::Names, start)? {
        all.best.extend(finder.best);
        all.total += finder.total;
        all.links.extend(finder.links);
        all.skipped.merge(finder.skipped);
    }
    all.prune();
    links::report(files, all.links, &mut all.skipped);

    let mut notes = all.skipped.notes(files, all.total > 0);
    if all.total == 0 {
        let miss = Miss {
            root,
            glob: &query.pattern,
            ignore_case: query.ignore_case,
            include_ignored: query.include_ignored,
            case_argument: Some("ignore_case"),
            chooses: None,
        };
        notes.extend(glob_hints::explain(files, index, &miss)?.unwrap_or_default());
    }

    let cwd = files.evaluator.cwd();
    Ok(Found {
        paths: all.best.into_iter().map(|(_, key)| shorten(cwd, key.into_path())).collect(),
        total: all.total,
        notes,
    })
}

/// Spells a real path from the working directory, if it lies below that.
fn shorten(cwd: &Path, path: PathBuf) -> PathBuf {
    match below(cwd, &path) {
        // By itself, a leading `~` would stand for the home folder.
        Some(short) if short.starts_with("~") => Path::new(".").join(short),
        Some(short) => short.to_owned(),
        None => path,
    }
}

struct Finder<'a> {
    files: &'a Files,
    root: &'a Path,
    pattern: &'a Pattern,
    by_time: bool,
    limit: usize,
    /// The candidates for the result. Without `by_time`, each has `None` for its time.
    best: Vec<(Reverse<Option<SystemTime>>, SortKey)>,
    total: usize,
    links: Vec<Unfollowed>,
    skipped: Skipped,
}

impl Finder<'_> {
    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        below(self.root, path).unwrap_or(path)
    }

    fn add(&mut self, path: &Path, modified: Option<SystemTime>) {
        self.total += 1;
        // Once some have been cut, those before this one are sorted, and what follows it is too late.
        let has_cut = self.total > self.best.len() + 1;
        let last = self.best.get(self.limit.saturating_sub(1)).filter(|_| has_cut);
        if last.is_some_and(|(time, last)| time.0 >= modified && last.precedes(path)) {
            return;
        }
        self.best.push((Reverse(modified), SortKey::new(path)));
        if self.best.len() >= self.limit.saturating_mul(2).max(MIN_BATCH) {
            self.prune();
        }
    }

    /// Sorts what has been found, and keeps no more than can be returned.
    fn prune(&mut self) {
        // A stable sort, because that is quick to merge the runs that the threads have sorted.
        self.best.sort();
        self.best.truncate(self.limit);
    }
}

impl Scope for Finder<'_> {
    fn root(&self) -> &Path {
        self.root
    }

    fn has_file(&self, path: &Path) -> bool {
        self.pattern.matches(self.relative(path), path.file_name().unwrap_or_default())
    }

    fn has_some_of(&self, folder: &Path) -> bool {
        self.pattern.may_match_in(self.relative(folder))
    }

    fn has_all_of(&self, folder: &Path) -> bool {
        self.pattern.covers(self.relative(folder))
    }
}

impl Visitor for Finder<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        let relative = self.relative(folder.path);
        if self.total == 0 && self.pattern.matches(relative, folder.name) {
            self.skipped.add(Reason::Folder, folder.path);
        }
        self.pattern.may_match_in(relative) && self.skipped.admit(self.files, folder, true)
    }

    fn may_take(&self, name: &OsStr) -> bool {
        self.pattern.may_match(name)
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        let is_found = self.pattern.matches(self.relative(file.path), file.name)
            && self.skipped.admit(self.files, file, false);
        if is_found && !self.by_time {
            self.add(file.path, None);
        }
        is_found && self.by_time
    }

    fn work(&mut self, path: &Path, listed: Option<Metadata>, mount: &Mount) {
        // A file whose time cannot be read is still found, and comes last.
        let found = listed.or_else(|| mount.store.stat(mount.inner(path)).ok()?);
        self.add(path, found.and_then(|found| found.modified()));
    }

    fn ignored(&mut self, met: WalkEntry<'_>, is_folder: bool) {
        let relative = self.relative(met.path);
        if self.pattern.is_aimed_at(relative, met.name, is_folder) {
            self.skipped.add(Reason::IgnoredByName, met.path);
        } else if is_folder && self.pattern.may_match_in(relative) {
            self.skipped.add(Reason::Ignored, met.path);
        }
    }

    fn link(&mut self, path: &Path, target: &Path) {
        let link = Unfollowed::new(self, path, target);
        self.links.extend(link);
    }

    fn finish(&mut self) {
        self.prune();
    }

    fn unreadable(&mut self, folder: &Path, error: &Error) {
        self.skipped.add(Reason::unreadable(error), folder);
    }
}
