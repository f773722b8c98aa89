//! `grep`. All cores count the matches in every file, and then only the files on the requested
//! page are read again for their lines. So the result is in path order, in little memory.

mod counter;
mod dialects;
mod filter;
mod guesses;
mod page;
mod pattern;
pub(crate) mod query;
mod rewrite;
mod scan;
mod source;

use std::{
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

pub(crate) use self::query::Grep;
use self::{
    counter::{Counter, Tally},
    filter::Filter,
    page::Page,
    scan::{Compiled, Scanner, reason_for},
    source::Source,
};
use super::{
    documents::{Content, Packaging},
    format::HEAD,
    glob_hints::{self, Miss},
    index::Index,
    links,
    skipped::{Reason, Skipped},
    walk::{Purpose, walk},
};
use crate::{Error, ErrorKind, Files, Output, Result, store::Kind};

/// The most documents that one search of a folder converts.
const MAX_DOCUMENTS: usize = 200;

/// It starts on no more of them after this long, so that the call has time to answer.
const DOCUMENT_TIME: Duration = Duration::from_secs(30);

/// Runs a search by content. It blocks.
pub(crate) fn grep(files: &Files, index: &Arc<Index>, query: &Grep) -> Result<Output> {
    let root = &files.readable(query.root())?;
    let compiled = &Compiled::new(query, &files.limits)?;
    let filter = &Filter::new(query, root, files.evaluator.cwd())?;
    let found = files.mounts().stat(root).map_err(|error| files.with_path(root, error))?;
    let search = Search { files, index, query, root, compiled, filter };
    let output = match found.ok_or_else(|| files.missing(root))?.kind() {
        Kind::Folder => search.folder()?,
        _ => search.file().map_err(|error| files.with_path(root, error))?,
    };
    files.cancel.check()?;
    Ok(output)
}

struct Search<'a> {
    files: &'a Files,
    index: &'a Arc<Index>,
    query: &'a Grep,
    root: &'a Path,
    compiled: &'a Compiled,
    filter: &'a Filter<'a>,
}

impl Search<'_> {
    /// Searches a file that was named by itself. Its rows and its count take one pass.
    fn file(&self) -> Result<Output> {
        let Search { files, root, compiled, .. } = *self;
        let content = Content::by_bytes(root, files.mounts().open(root)?, &files.cancel)?;
        let document = content.document.clone();
        let mut skipped = Skipped::default();
        if compiled.matches_left_out(&content) {
            skipped.add(Reason::LeftOutMatch, root);
        }
        let mut buffer = vec![0; HEAD];
        let source = &mut compiled.open(content, &mut buffer, &files.cancel)?;
        let mut scanner = Scanner::new(compiled);
        let mut page = Page::new(self.query, compiled, files);
        let mut notes = document.as_ref().map_or(Vec::new(), |document| document.notes.clone());

        let searched = if source.is_binary {
            scanner.binary(source).map_err(Error::from)
        } else {
            let lines = page.add_only_file(root, source, document.as_deref());
            lines.map(|lines| {
                let doubt = scanner.doubt(source, lines);
                if lines == 0 {
                    notes.extend(
                        self.guess_at(root, source, &mut scanner).or(self.multiline_hint()),
                    );
                }
                doubt
            })
        };
        match searched {
            Ok(Some(reason)) => skipped.add(reason, root),
            Ok(None) if Packaging::of(root) == Packaging::Archive => {
                skipped.add(Reason::Archive, root)
            }
            Ok(None) if source.is_binary => {
                notes.push("The file is binary, and was searched as bytes.".to_owned());
            }
            Ok(None) => {}
            Err(error) if reason_for(&error) == Reason::TooLong => {
                skipped.add(Reason::TooLong, root)
            }
            Err(error) => return Err(error),
        }
        Ok(page.finish(&skipped).with_notes(notes))
    }

    fn folder(&self) -> Result<Output> {
        let Search { files, compiled, .. } = *self;
        let Tally { mut counts, mut suspects, links, mut skipped, has_chosen, .. } =
            self.count()?;
        if counts.len() > files.limits.entries {
            let most = files.limits.entries;
            return Err(Error::limit(format!(
                "More than {most} files match. Search a smaller folder."
            )));
        }
        links::report(files, links, &mut skipped);

        let mut page = Page::new(self.query, compiled, files);
        if counts.is_empty() {
            if !has_chosen && let Some(notes) = self.explain_filter()? {
                return Ok(page.finish(&skipped).with_notes(notes));
            }
            suspects.sort_unstable();
            let mut suspects = suspects.into_iter().map(|key| key.into_path());
            let mut scanner = Scanner::new(compiled);
            let mut buffer = vec![0; HEAD];
            let hint = suspects.find_map(|path| {
                files.cancel.check().ok()?;
                let file = files.mounts().open(&path).ok()?;
                let content = Content::by_name(&path, file, &files.cancel).ok()?;
                let source = &mut compiled.open(content, &mut buffer, &files.cancel).ok()?;
                self.guess_at(&path, source, &mut scanner)
            });
            return Ok(page.finish(&skipped).with_notes(hint.or(self.multiline_hint())));
        }

        counts.sort_unstable();
        for (key, lines) in counts {
            let path = key.into_path();
            match page.add(&path, lines) {
                // If the file has just gone, so have its rows.
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    skipped.add(reason_for(&error), &path);
                }
                _ => {}
            }
        }
        Ok(page.finish(&skipped))
    }

    /// The first pass.
    fn count(&self) -> Result<Tally> {
        let Search { files, index, query, root, compiled, filter } = *self;
        let has_matched = AtomicBool::new(false);
        let start = || Counter::new(files, filter, compiled, &has_matched);
        let purpose = Purpose::Content(&compiled.prefilter);
        let mut counters = walk(files, index, root, query.include_ignored, purpose, start)?;
        let mut all = counters.pop().unwrap_or_else(start);
        for counter in counters {
            all.tally.merge(counter.tally);
        }

        let mut documents = std::mem::take(&mut all.tally.documents);
        documents.sort_unstable();
        let began = Instant::now();
        for (done, path) in documents.iter().enumerate() {
            files.cancel.check()?;
            if done < MAX_DOCUMENTS && began.elapsed() < DOCUMENT_TIME {
                all.add(path, files.mounts().open(path));
            } else {
                all.tally.skipped.add(Reason::TooManyDocuments, path);
            }
        }
        Ok(all.tally)
    }

    /// What to say if `glob` and `type` have let no file through.
    fn explain_filter(&self) -> Result<Option<Vec<String>>> {
        let Some(arguments) = self.filter.arguments() else { return Ok(None) };
        let miss = Miss {
            root: self.root,
            glob: self.filter.wanted_glob(),
            ignore_case: false,
            include_ignored: self.query.include_ignored,
            case_argument: None,
            chooses: Some(&|file| self.filter.takes(file)),
        };
        let Some(hints) = glob_hints::explain(self.files, self.index, &miss)? else {
            return Ok(None);
        };
        let cause = format!("No file was searched, as {arguments} chose none.");
        Ok(Some(vec![[vec![cause], hints].concat().join(" ")]))
    }

    /// Says how to get a match in a file that the pattern does not match, if a guess does.
    fn guess_at(
        &self,
        path: &Path,
        source: &mut Source<'_>,
        scanner: &mut Scanner<'_>,
    ) -> Option<String> {
        let mut guesses = self.compiled.guesses.each().iter();
        let (_, advice) =
            guesses.find(|(guess, _)| matches!(scanner.finds(source, guess), Ok(true)))?;
        Some(format!("{advice}, there is a match in `{}`.", self.files.show(path)))
    }

    fn multiline_hint(&self) -> Option<String> {
        let Grep { pattern, literal, multiline, .. } = self.query;
        let is_apt = !literal && !multiline && dialects::is_meant_to_span_lines(pattern);
        is_apt.then(|| "To match across lines, pass `multiline`.".to_owned())
    }
}
