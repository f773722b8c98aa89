//! Owning up to what a search or a listing passed over.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{format::MAX_BINARY, visitor::WalkEntry};
use crate::{
    Error, Files,
    call::path::order,
    wording::{count, list, size},
};

/// How many paths a note names.
const NAMED: usize = 3;

/// How many are kept for that, since the policy may hide some of those that are ignored.
const KEPT: usize = 16;

/// Why a path may hold matches that a result lacks. Notes come in this order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// With the error's message.
    Unreadable(String),
    /// A line does not fit in the searcher's memory.
    TooLong,
    /// It has more matches in the encoding of this name.
    MatchesAs(&'static str),
    /// A pattern that is not ASCII could not match all of it.
    NotUtf8,
    /// The same, in a file whose mark says that it is UTF-8.
    Mixed,
    BinaryMatch,
    /// It is a notebook, and has a match in what `read` does not show.
    LeftOutMatch,
    Document,
    /// A document past the most that one search converts.
    TooManyDocuments,
    /// What the converter says is missing from a document's text.
    Incomplete(String),
    Link,
    LargeBinary,
    Archive,
    /// The glob names it, and an ignore file leaves it out.
    IgnoredByName,
    /// Anything else that is ignored, and would have been searched.
    Ignored,
    /// The glob names a folder.
    Folder,
}

impl Reason {
    pub(crate) fn unreadable(error: &Error) -> Reason {
        Reason::Unreadable(error.message().to_owned())
    }

    /// Whether it is so common that it is worth saying only when nothing was found.
    fn is_only_a_hint(&self) -> bool {
        *self >= Reason::LargeBinary
    }
}

/// The paths that were met and passed over.
#[derive(Default)]
pub(crate) struct Skipped {
    /// How many the policy does not let the call see.
    pub(crate) hidden: usize,
    samples: BTreeMap<Reason, Sample>,
    /// How many [documents](Reason::Document) have each extension.
    extensions: BTreeMap<String, usize>,
}

/// Some paths, of which only the first are kept.
#[derive(Default)]
struct Sample {
    total: usize,
    /// In order, so that it does not matter which thread met which.
    first: Vec<PathBuf>,
}

impl Sample {
    fn add(&mut self, path: &Path) {
        if self.first.get(KEPT - 1).is_some_and(|last| order(last, path).is_lt()) {
            self.total += 1;
        } else if let Err(place) = self.first.binary_search_by(|own| order(own, path)) {
            self.total += 1;
            self.first.insert(place, path.to_owned());
            self.first.truncate(KEPT);
        }
    }
}

impl Skipped {
    /// Whether the policy lets `path` be seen. If not, it is counted.
    pub(super) fn admit(&mut self, files: &Files, met: WalkEntry<'_>, is_folder: bool) -> bool {
        let shown = met.is_readable || files.shows(met.path, is_folder);
        self.hidden += usize::from(!shown);
        shown
    }

    pub(crate) fn add(&mut self, reason: Reason, path: &Path) {
        if reason == Reason::Document {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            *self.extensions.entry(extension).or_default() += 1;
        }
        self.samples.entry(reason).or_default().add(path);
    }

    pub(super) fn has(&self, reason: &Reason) -> bool {
        self.samples.contains_key(reason)
    }

    pub(super) fn merge(&mut self, other: Skipped) {
        self.hidden += other.hidden;
        for (reason, sample) in other.samples {
            let own = self.samples.entry(reason).or_default();
            own.total += sample.total - sample.first.len();
            for path in &sample.first {
                own.add(path);
            }
        }
        for (extension, documents) in other.extensions {
            *self.extensions.entry(extension).or_default() += documents;
        }
    }

    /// Some things are worth saying only when the search `found` nothing.
    pub(crate) fn notes(&self, files: &Files, found: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if self.hidden > 0 {
            notes.push(format!("Skipped {} that the policy hides.", count(self.hidden, "path")));
        }
        for (reason, sample) in &self.samples {
            let is_outdone = *reason == Reason::Ignored && self.has(&Reason::IgnoredByName);
            if is_outdone || (found && reason.is_only_a_hint()) {
                continue;
            }
            let mut paths: Vec<&PathBuf> = sample.first.iter().collect();
            // Only these have not been through the policy yet, and any of them may be a folder.
            if matches!(reason, Reason::Ignored | Reason::IgnoredByName | Reason::Folder) {
                paths.retain(|path| files.shows(path, false) && files.shows(path, true));
            }
            let total = sample.total - (sample.first.len() - paths.len());
            let mut names: Vec<String> =
                paths.iter().take(NAMED).map(|path| format!("`{}`", files.show(path))).collect();
            match total - names.len() {
                0 => {}
                rest if names.is_empty() => names.push(count(rest, "path")),
                rest => names.push(format!("{rest} more")),
            }
            if total > 0 {
                notes.push(self.sentence(reason, total, &list(names, NAMED + 1), found, files));
            }
        }
        notes
    }

    fn sentence(
        &self,
        reason: &Reason,
        total: usize,
        names: &str,
        found: bool,
        files: &Files,
    ) -> String {
        match reason {
            Reason::Unreadable(why) => format!("Skipped {names}, which could not be read: {why}"),
            Reason::TooLong => format!(
                "Did not finish {names}: a line, or with `multiline` a file, can be {} long at \
                 most. A command can search it.",
                size(files.limits.file_bytes)
            ),
            Reason::MatchesAs(encoding) => format!(
                "With `encoding`: \"{}\" there are matches, not shown here, in {names}.",
                encoding.to_ascii_lowercase()
            ),
            Reason::NotUtf8 => format!(
                "Text that is not UTF-8 may hide matches in {names}. Pass `encoding`, such as \
                 \"windows-1251\" or \"shift_jis\"."
            ),
            Reason::Mixed => format!(
                "UTF-8 is mixed with other bytes in {names}, and those may hide matches. Search for an ASCII part."
            ),
            Reason::BinaryMatch => format!("There is a match in the binary data of {names}."),
            Reason::LeftOutMatch => format!(
                "There is a match in a cell's tags or in the middle of a long output, in {names}. \
                 `json` can show those."
            ),
            Reason::Document => {
                let documents = count(total, "document");
                let kinds = self.extensions.iter().map(|(name, total)| format!("{total} {name}"));
                let example = self.extensions.keys().next().map_or("pdf", String::as_str);
                // Most searches of a project are for its code, and this comes with each of them.
                if found {
                    return format!(
                        "Skipped {documents}. A `glob` such as `*.{example}` searches them."
                    );
                }
                format!(
                    "Skipped {documents} ({}): {names}. To search them, give one as `path`, or a `glob` such \
                     as `*.{example}`.",
                    kinds.collect::<Vec<_>>().join(", ")
                )
            }
            Reason::TooManyDocuments => format!(
                "Skipped {names}: one search converts only so many documents. Narrow `path` or `glob`."
            ),
            Reason::Incomplete(note) => format!("In {names}: {note}"),
            Reason::Link => format!(
                "Did not follow {}: {names}. To search one, give it as `path`, and any glob from there on.",
                count(total, "link")
            ),
            Reason::LargeBinary => format!(
                "Searched only the start of {names}: binary, and over {}. As `path`, a file is \
                 searched whole.",
                size(MAX_BINARY)
            ),
            Reason::Archive => format!("Did not unpack {names}. A command can."),
            Reason::IgnoredByName | Reason::Ignored => {
                format!("Skipped {names}, which ignore files leave out: pass `include_ignored`.")
            }
            Reason::Folder => {
                format!(
                    "Skipped {names}: only files are found, so for a folder end the glob with `/**`."
                )
            }
        }
    }
}
