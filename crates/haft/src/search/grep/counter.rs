//! The first pass over a folder, which counts the matches in each file.

use std::path::{Path, PathBuf};

use super::{
    filter::Filter,
    guesser::Hint,
    query::Grep,
    scan::{Compiled, Scanner, reason_for},
};
use crate::{
    Error, ErrorKind, Files, Result,
    search::{
        documents::{Content, Packaging},
        format::{HEAD, MAX_BINARY},
        links::Unfollowed,
        skipped::{Reason, Skipped},
        sort_key::SortKey,
        visitor::{Visitor, WalkEntry},
    },
    store::{Metadata, Mount, Reader},
};

/// What the first pass has found.
#[derive(Default)]
pub(super) struct Tally {
    /// Each file that matches, and on how many lines.
    pub(super) counts: Vec<(SortKey, usize)>,
    /// For the documents that only a guess matches.
    pub(super) hints: Vec<Hint>,
    /// The documents that the filter asks for, which have yet to be searched.
    pub(super) documents: Vec<PathBuf>,
    pub(super) links: Vec<Unfollowed>,
    pub(super) skipped: Skipped,
    /// Whether the filter is known to have chosen a file. The index keeps most from being met.
    pub(super) has_chosen: bool,
}

impl Tally {
    pub(super) fn merge(&mut self, other: Tally) {
        self.counts.extend(other.counts);
        self.documents.extend(other.documents);
        self.links.extend(other.links);
        self.skipped.merge(other.skipped);
        self.has_chosen |= other.has_chosen;
    }
}

/// One thread's share.
pub(super) struct Counter<'a> {
    files: &'a Files,
    filter: &'a Filter<'a>,
    compiled: &'a Compiled,
    query: &'a Grep,
    scanner: Scanner<'a>,
    buffer: Vec<u8>,
    pub(super) tally: Tally,
}

impl<'a> Counter<'a> {
    pub(super) fn new(
        files: &'a Files,
        filter: &'a Filter<'a>,
        compiled: &'a Compiled,
        query: &'a Grep,
    ) -> Counter<'a> {
        Counter {
            files,
            filter,
            compiled,
            query,
            scanner: Scanner::new(compiled),
            buffer: vec![0; HEAD],
            tally: Tally::default(),
        }
    }

    /// Searches a file, if it could be opened.
    pub(super) fn add(&mut self, path: &Path, file: Result<Reader>) {
        let mut lines = 0;
        match file.and_then(|file| self.search(path, file, &mut lines)) {
            Ok(None) => {}
            Ok(Some(reason)) => self.tally.skipped.add(reason, path),
            Err(error) => self.unreadable(path, &error),
        }
        if lines > 0 {
            self.tally.counts.push((SortKey::new(path), lines));
        }
    }

    /// Counts a file's matches in `lines`, and says why it may have more.
    fn search(&mut self, path: &Path, file: Reader, lines: &mut usize) -> Result<Option<Reason>> {
        let cancel = &self.files.cancel;
        let content = Content::by_name(path, file, cancel)?;
        for note in content.document.iter().flat_map(|document| &document.notes) {
            self.tally.skipped.add(Reason::Incomplete(note.clone()), path);
        }
        if self.compiled.matches_left_out(&content) {
            self.tally.skipped.add(Reason::LeftOutMatch, path);
        }
        let source = &mut self.compiled.open(content, &mut self.buffer, cancel)?;
        if source.is_binary {
            let is_large = source.size() > MAX_BINARY;
            source.ends_with_head |= is_large;
            return Ok(self.scanner.binary(source)?.or(is_large.then_some(Reason::LargeBinary)));
        }

        self.scanner.count(source, lines)?;
        if *lines == 0
            && Packaging::of(path) == Packaging::Document
            && let Some(guesses) = self.compiled.guesses(self.query)
            && let Some(advice) = self.scanner.guess(source, guesses)
        {
            self.tally.hints.push((SortKey::new(path), advice));
        }
        Ok(self.scanner.doubt(source, *lines))
    }
}

impl Visitor for Counter<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        self.tally.counts.len() <= self.files.limits.entries
            && self.filter.enters(folder)
            && self.tally.skipped.admit(self.files, folder, true)
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        let tally = &mut self.tally;
        if !self.filter.takes(file) || !tally.skipped.admit(self.files, file, false) {
            return false;
        }
        tally.has_chosen = true;
        match Packaging::of(file.name.as_ref()) {
            Packaging::Plain | Packaging::Notebook => return true,
            Packaging::Document if self.filter.is_by_kind() => {
                tally.documents.push(file.path.into())
            }
            Packaging::Document => tally.skipped.add(Reason::Document, file.path),
            Packaging::Archive => tally.skipped.add(Reason::Archive, file.path),
        }
        false
    }

    fn work(&mut self, path: &Path, listed: Option<Metadata>, mount: &Mount) {
        if listed.is_none_or(|listed| listed.size() > 0) {
            self.add(path, mount.store.open(mount.inner(path)));
        }
    }

    fn ignored(&mut self, met: WalkEntry<'_>, is_folder: bool) {
        let is_wanted = if is_folder { self.filter.enters(met) } else { self.filter.takes(met) };
        if self.filter.is_aimed_at(met, is_folder) {
            self.tally.skipped.add(Reason::IgnoredByName, met.path);
        } else if is_wanted {
            self.tally.skipped.add(Reason::Ignored, met.path);
        }
    }

    fn link(&mut self, path: &Path, target: &Path) {
        self.tally.links.extend(Unfollowed::new(self.filter, path, target));
    }

    fn unreadable(&mut self, path: &Path, error: &Error) {
        // If it has just gone, so have its matches.
        if error.kind() != ErrorKind::NotFound {
            self.tally.skipped.add(reason_for(error), path);
        }
    }
}
