//! `grep`. All cores count the matches in every file, and then only the files on the requested
//! page are read again for their lines. So the result is in path order, in little memory.

mod filter;
mod page;
pub(crate) mod query;
mod scan;

use std::{path::Path, sync::Arc};

pub(crate) use self::query::Grep;
use self::{
    filter::Filter,
    page::Page,
    scan::{Compiled, Scanner},
};
use super::{
    index::Index,
    skipped::Skipped,
    sort_key::SortKey,
    visitor::{Visitor, WalkEntry},
    walk::walk,
};
use crate::{
    Error, ErrorKind, Files, Output, Result,
    store::{Kind, Metadata, Mount},
};

/// Runs a search by content. It blocks.
pub(crate) fn grep(files: &Files, index: &Arc<Index>, query: &Grep) -> Result<Output> {
    let root = &files.readable(query.root())?;
    let compiled = &Compiled::new(query, &files.limits)?;
    let filter = &Filter::new(query, root, files.evaluator.cwd())?;
    let found = files.mounts().stat(root).map_err(|error| files.with_path(root, error))?;
    let mut page = Page::new(query, compiled, files);
    if found.ok_or_else(|| files.missing(root))?.kind() != Kind::Folder {
        page.add_only_file(root).map_err(|error| files.with_path(root, error))?;
        return Ok(page.finish(&Skipped::default()));
    }

    let start = || Counter {
        files,
        filter,
        scanner: Scanner::new(compiled, false),
        counts: Vec::new(),
        skipped: Skipped::default(),
    };
    let mut counts = Vec::new();
    let mut skipped = Skipped::default();
    for counter in
        walk(files, index, root, query.include_ignored, Some(&compiled.prefilter), start)?
    {
        counts.extend(counter.counts);
        skipped.add(&counter.skipped);
    }
    if counts.len() > files.limits.entries {
        let most = files.limits.entries;
        return Err(Error::limit(format!(
            "More than {most} files match. Search a smaller folder."
        )));
    }
    counts.sort_unstable();
    for (path, lines) in counts {
        match page.add(&path.into_path(), lines) {
            Ok(()) => {}
            // If the file has just gone, so have its rows.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(_) => skipped.unreadable += 1,
        }
    }
    files.cancel.check()?;
    Ok(page.finish(&skipped))
}

/// One thread's share of the first pass.
struct Counter<'a> {
    files: &'a Files,
    filter: &'a Filter<'a>,
    scanner: Scanner<'a>,
    /// Each file that matches, and on how many lines.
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
        self.skipped.ignored += usize::from(self.filter.is_aimed_at(met, is_folder));
    }

    fn unreadable(&mut self) {
        self.skipped.unreadable += 1;
    }
}
