//! `grep`. All cores count the matches in every file, and then only the files on the requested
//! page are read again for their lines. So the result is in path order, in little memory.

mod filter;
mod page;
mod scan;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    filter::Filter,
    page::Page,
    scan::{Query, Scanner},
};
use super::{
    folder_or_cwd,
    search::{Search, Skipped, SortKey, walk},
};
use crate::{
    Cx, Effects, Error, Files, Output, Result, Spec, Tool,
    store::{
        Kind, Metadata, Mount,
        walk::{Visitor, WalkEntry},
    },
};

pub(super) struct Grep;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// A regular expression, in ripgrep's syntax.
    pattern: String,
    /// A file or folder, by default the working directory.
    pub(super) path: Option<String>,
    /// Only files that match, such as `*.{c,h}`. A leading `!` excludes.
    glob: Option<String>,
    /// Only files of a type, such as `rust` or `py`.
    r#type: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    /// `pattern` is plain text.
    #[serde(default)]
    literal: bool,
    /// A match may span lines, and `.` matches a line ending.
    #[serde(default)]
    multiline: bool,
    /// Lines to show before and after each match.
    #[schemars(range(max = 1000))]
    context: Option<usize>,
    output_mode: Option<Mode>,
    /// Also search what ignore files leave out.
    #[serde(default)]
    include_ignored: bool,
    /// The most rows to return, 100 by default.
    limit: Option<usize>,
    /// Rows to skip.
    offset: Option<usize>,
    /// For files that are not UTF-8, such as `latin1`.
    encoding: Option<String>,
    #[schemars(range(max = 1000))]
    before_context: Option<usize>,
    #[schemars(range(max = 1000))]
    after_context: Option<usize>,
    /// Rows always have them, but other agents' `grep` has to be asked.
    #[serde(rename = "line_numbers")]
    _line_numbers: Option<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Content,
    FilesWithMatches,
    Count,
}

impl Tool for Grep {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Searches the contents of files, and returns `path:line:text` rows in path \
                           order. It skips `.git`, binary files and what `.gitignore` lists.";
        super::reading_spec::<Args>("grep", description)
            .with_guidance(
                "Start wide with output_mode=files_with_matches, then narrow with path or glob.",
            )
            .with_aliases("pattern", &["query", "regex"])
            .with_aliases("path", &["directory", "dir", "dir_path", "folder"])
            .with_aliases("glob", &["include", "file_pattern"])
            .with_aliases("type", &["file_type"])
            .with_aliases("ignore_case", &["-i", "case_insensitive"])
            .with_aliases("literal", &["fixed_strings"])
            .with_aliases("context", &["-C", "context_lines"])
            .with_aliases("before_context", &["-B"])
            .with_aliases("after_context", &["-A"])
            .with_aliases("line_numbers", &["-n"])
            .with_aliases("limit", &["head_limit", "max_results"])
            .with_unlisted(&["before_context", "after_context", "line_numbers"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().read_tree(folder_or_cwd(args.path.as_deref())))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        Search::Grep(args).run(cx).await
    }
}

pub(super) fn grep(args: &Args, files: &Files) -> Result<Output> {
    let root = &files.readable(folder_or_cwd(args.path.as_deref()).as_ref())?;
    let query = &Query::new(args, &files.limits)?;
    let filter = &Filter::new(args, root, files.evaluator.cwd())?;
    let found = files.mounts().stat(root).map_err(|error| files.with_path(root, error))?;
    let mut page = Page::new(args, query, files);
    if found.ok_or_else(|| files.missing(root))?.kind() != Kind::Folder {
        page.add_only_file(root).map_err(|error| files.with_path(root, error))?;
        return Ok(page.finish(&Skipped::default()));
    }

    let start = || Counter {
        files,
        filter,
        scanner: Scanner::new(query, false),
        counts: Vec::new(),
        skipped: Skipped::default(),
    };
    let mut counts = Vec::new();
    let mut skipped = Skipped::default();
    for counter in walk(files, root, args.include_ignored, Some(&query.need), start) {
        counts.extend(counter.counts);
        skipped.add(&counter.skipped);
    }
    files.cancel.check()?;
    if counts.len() > files.limits.entries {
        let most = files.limits.entries;
        return Err(Error::limit(format!(
            "More than {most} files match. Search a smaller folder."
        )));
    }
    counts.sort_unstable();
    for (path, lines) in counts {
        page.add(&path.into_path(), lines);
    }
    files.cancel.check()?;
    Ok(page.finish(&skipped))
}

/// One thread's share of the first pass.
struct Counter<'a> {
    files: &'a Files,
    filter: &'a Filter<'a>,
    scanner: Scanner<'a>,
    counts: Vec<(SortKey, usize)>,
    skipped: Skipped,
}

impl Visitor for Counter<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        self.counts.len() <= self.files.limits.entries
            && self.filter.enters(folder)
            && self.skipped.admit(self.files, folder, true)
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        self.filter.takes(file) && self.skipped.admit(self.files, file, false)
    }

    fn work(&mut self, path: &Path, listed: Option<Metadata>, mount: &Mount) {
        if listed.is_some_and(|listed| listed.size() == 0) {
            return;
        }
        match mount
            .store
            .open(mount.inner(path))
            .and_then(|file| self.scanner.count(file, &self.files.cancel, &mut self.skipped))
        {
            Ok(0) => {}
            Ok(lines) => self.counts.push((SortKey::new(path), lines)),
            Err(_) => self.unreadable(),
        }
    }

    fn ignored(&mut self, met: WalkEntry<'_>, is_folder: bool) {
        self.skipped.ignored += usize::from(self.filter.is_after(met, is_folder));
    }

    fn unreadable(&mut self) {
        self.skipped.unreadable += 1;
    }
}
