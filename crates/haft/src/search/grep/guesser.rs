//! The second pass over a folder in which nothing matched, to see whether a guess does.

use std::path::Path;

use grep_regex::RegexMatcher;

use super::{
    filter::Filter,
    guesses::Guesses,
    scan::{Compiled, Scanner},
};
use crate::{
    Files,
    search::{
        documents::{Content, Packaging},
        format::HEAD,
        sort_key::SortKey,
        visitor::{Visitor, WalkEntry},
    },
    store::{Metadata, Mount},
};

/// A file, and the advice of the guess that matches it.
pub(super) type Hint = (SortKey, String);

/// One thread's share.
pub(super) struct Guesser<'a> {
    files: &'a Files,
    filter: &'a Filter<'a>,
    compiled: &'a Compiled,
    guesses: &'a Guesses,
    /// This thread's clone of [`Guesses::any`].
    any: RegexMatcher,
    scanner: Scanner<'a>,
    buffer: Vec<u8>,
    /// For the first file in path order that a guess has matched.
    pub(super) hint: Option<Hint>,
}

impl<'a> Guesser<'a> {
    pub(super) fn new(
        files: &'a Files,
        filter: &'a Filter<'a>,
        compiled: &'a Compiled,
        guesses: &'a Guesses,
    ) -> Guesser<'a> {
        let any = guesses.any.clone();
        let scanner = Scanner::new(compiled);
        Guesser {
            files,
            filter,
            compiled,
            guesses,
            any,
            scanner,
            buffer: vec![0; HEAD],
            hint: None,
        }
    }

    fn advice_for(&mut self, path: &Path, mount: &Mount) -> Option<String> {
        let cancel = &self.files.cancel;
        let content = Content::by_name(path, mount.store.open(mount.inner(path)).ok()?, cancel);
        let source = &mut self.compiled.open(content.ok()?, &mut self.buffer, cancel).ok()?;
        if source.is_binary || !self.scanner.finds(source, &self.any).ok()? {
            return None;
        }
        self.scanner.guess(source, self.guesses)
    }
}

impl Visitor for Guesser<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        self.filter.enters(folder) && (folder.is_readable || self.files.shows(folder.path, true))
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        // The first pass has tried the documents, so as not to convert them twice.
        matches!(Packaging::of(file.name.as_ref()), Packaging::Plain | Packaging::Notebook)
            && self.filter.takes(file)
            && (file.is_readable || self.files.shows(file.path, false))
    }

    fn work(&mut self, path: &Path, _: Option<Metadata>, mount: &Mount) {
        let key = SortKey::new(path);
        if self.hint.as_ref().is_none_or(|(first, _)| key < *first)
            && let Some(advice) = self.advice_for(path, mount)
        {
            self.hint = Some((key, advice));
        }
    }
}
