use std::{cmp::Reverse, ffi::OsStr, path::Path, time::SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    folder_or_cwd,
    glob::Pattern,
    search::{Search, Skipped, SortKey, walk},
};
use crate::{
    Cx, Effects, Error, Files, Output, Result, Spec, Tool,
    call::path::below,
    store::{
        Kind, Metadata, Mount,
        walk::{Visitor, WalkEntry},
    },
};

pub(super) struct Find;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// A glob such as `*.rs` or `src/**/*.{ts,tsx}`. Without a slash it matches names at any depth.
    pattern: String,
    /// The folder to search, by default the working directory.
    pub(super) path: Option<String>,
    /// `modified` puts the newest first.
    sort: Option<Sort>,
    #[serde(default)]
    ignore_case: bool,
    /// Also search what ignore files leave out.
    #[serde(default)]
    include_ignored: bool,
    /// The most paths to return, 200 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Sort {
    Name,
    Modified,
}

impl Tool for Find {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Finds files by name. It skips `.git` and what `.gitignore` lists.";
        super::reading_spec::<Args>("find", description)
            .with_aliases("pattern", &["glob", "name", "glob_pattern"])
            .with_aliases("path", &["directory", "dir", "dir_path", "folder"])
            .with_aliases("ignore_case", &["case_insensitive"])
            .with_aliases("limit", &["max_results", "head_limit"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().read_tree(folder_or_cwd(args.path.as_deref())))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        Search::Find(args).run(cx).await
    }
}

pub(super) fn find(args: &Args, files: &Files) -> Result<Output> {
    let root = &files.readable(folder_or_cwd(args.path.as_deref()).as_ref())?;
    if args.pattern.is_empty() {
        return Err(Error::invalid("`pattern` is empty. Use `*` for every file."));
    }
    let pattern = &Pattern::new(&args.pattern, root, args.ignore_case)?;
    let found = files.mounts().stat(root).map_err(|error| files.with_path(root, error))?;
    if found.ok_or_else(|| files.missing(root))?.kind() != Kind::Folder {
        return Err(
            files.with_path(root, Error::invalid("this is a file, and `path` must be a folder."))
        );
    }
    let limit = Some(args.limit.unwrap_or(200)).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let limit = limit.min(files.limits.entries).max(1);
    let by_time = args.sort == Some(Sort::Modified);

    let start = || Finder {
        files,
        root,
        pattern,
        by_time,
        limit,
        best: Vec::new(),
        total: 0,
        skipped: Skipped::default(),
    };
    let mut all = start();
    for finder in walk(files, root, args.include_ignored, None, start) {
        all.best.extend(finder.best);
        all.total += finder.total;
        all.skipped.add(&finder.skipped);
    }
    files.cancel.check()?;
    all.prune();

    let paths: Vec<String> =
        all.best.into_iter().map(|(_, path)| files.show(&path.into_path())).collect();
    let text =
        if paths.is_empty() { "No files match.".to_owned() } else { paths.join("\n") + "\n" };
    let shown = paths.len();
    let total = all.total;
    let cut = (shown < total).then(|| {
        format!("The first {shown} of {total} files. Narrow the pattern, or raise `limit`.")
    });
    let mut data = json!({"total": total});
    data["paths"] = paths.into();
    Ok(Output::text(text).with_data(data).with_notes(cut).with_notes(all.skipped.notes(total > 0)))
}

struct Finder<'a> {
    files: &'a Files,
    root: &'a Path,
    pattern: &'a Pattern,
    by_time: bool,
    limit: usize,
    best: Vec<(Reverse<Option<SystemTime>>, SortKey)>,
    total: usize,
    skipped: Skipped,
}

impl Finder<'_> {
    fn relative<'a>(&self, met: WalkEntry<'a>) -> &'a Path {
        below(self.root, met.path).unwrap_or(met.path)
    }

    fn add(&mut self, path: &Path, modified: Option<SystemTime>) {
        self.total += 1;
        // Once some have been cut, those before this one are sorted, and what follows it is too late.
        let last = self.best.get(self.limit - 1).filter(|_| self.total > self.best.len() + 1);
        if last.is_some_and(|(time, last)| time.0 >= modified && last.precedes(path)) {
            return;
        }
        self.best.push((Reverse(modified), SortKey::new(path)));
        if self.best.len() >= self.limit.saturating_mul(2).max(1024) {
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

impl Visitor for Finder<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        let relative = self.relative(folder);
        self.skipped.folders += usize::from(self.pattern.matches(relative, folder.name));
        self.pattern.may_match_in(relative) && self.skipped.admit(self.files, folder, true)
    }

    fn may_take(&self, name: &OsStr) -> bool {
        self.pattern.may_match(name)
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        let is_found = self.pattern.matches(self.relative(file), file.name)
            && self.skipped.admit(self.files, file, false);
        if is_found && !self.by_time {
            self.add(file.path, None);
        }
        is_found && self.by_time
    }

    fn work(&mut self, path: &Path, listed: Option<Metadata>, mount: &Mount) {
        let found = listed.or_else(|| mount.store.stat(mount.inner(path)).ok()?);
        self.add(path, found.and_then(|found| found.modified()));
    }

    fn ignored(&mut self, met: WalkEntry<'_>, is_folder: bool) {
        let is_wanted = self.pattern.is_after(self.relative(met), met.name, is_folder);
        self.skipped.ignored += usize::from(is_wanted);
    }

    fn finish(&mut self) {
        self.prune();
    }

    fn unreadable(&mut self) {
        self.skipped.unreadable += 1;
    }
}
