//! `grep`. All cores count the matches in every file, and then only the files on the requested
//! page are read again for their lines. So the result is in path order, in little memory.

mod counter;
mod dialects;
mod filter;
mod guesser;
mod guesses;
mod page;
mod pattern;
pub(crate) mod query;
mod rewrite;
mod scan;
mod source;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

pub(crate) use self::query::Grep;
use self::{
    counter::{Counter, Tally},
    filter::Filter,
    guesser::{Guesser, Hint},
    page::Page,
    scan::{Compiled, Scanner, reason_for},
};
use super::{
    documents::{Content, Packaging},
    format::HEAD,
    glob_hints::{self, Miss},
    index::{Index, Prefilter},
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
                    let guesses = compiled.guesses(self.query);
                    let advice = guesses.and_then(|guesses| scanner.guess(source, guesses));
                    let hint = advice.map(|advice| self.describe(&advice, root));
                    notes.extend(hint.or(self.multiline_hint()));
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
        let Tally { mut counts, hints, links, mut skipped, has_chosen, .. } = self.count()?;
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
            let hint = hints.into_iter().chain(self.guess()?).min();
            let hint = hint.map(|(key, advice)| self.describe(&advice, &key.into_path()));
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
        let start = || Counter::new(files, filter, compiled, query);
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

    /// The second pass, when the first has found nothing.
    fn guess(&self) -> Result<Option<Hint>> {
        let Search { files, index, query, root, compiled, filter } = *self;
        let Some(guesses) = compiled.guesses(query) else { return Ok(None) };
        let prefilter = if compiled.reads_utf8() { &guesses.prefilter } else { &Prefilter::ALWAYS };
        let start = || Guesser::new(files, filter, compiled, guesses);
        let purpose = Purpose::Hints(Some(prefilter));
        let guessers = walk(files, index, root, query.include_ignored, purpose, start)?;
        Ok(guessers.into_iter().filter_map(|guesser| guesser.hint).min())
    }

    fn describe(&self, advice: &str, path: &Path) -> String {
        format!("{advice}, there is a match in `{}`.", self.files.show(path))
    }

    fn multiline_hint(&self) -> Option<String> {
        let Grep { pattern, literal, multiline, .. } = self.query;
        let is_apt = !literal && !multiline && dialects::is_meant_to_span_lines(pattern);
        is_apt.then(|| "To match across lines, pass `multiline`.".to_owned())
    }
}
