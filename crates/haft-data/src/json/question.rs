//! Answering one question about a document, by a path or by a jq filter.

use std::sync::Arc;

use haft_wording::count;

use super::{
    document::{Document, Kind},
    jq::{self, Failure, Job, Mask, Results, Subject},
    operations::{Operation, Target},
    parser,
    path::Path,
    route::{self, Route},
    select::Selection,
};
use crate::{
    answer::Answer,
    budget::Budget,
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
};

/// The steps of a path: enough to visit each value many times, but not once for each other value.
const STEPS: usize = 5_000_000;
const STEPS_PER_VALUE: usize = 32;

const TOO_MUCH_WORK: &str =
    "The path takes too much work. Use fewer `..`, and no `$` within a filter.";

const NO_RESULTS: &str = "The filter gave no results.";
const DIGITS: &str = "A number was compared with a string of digits, which never matches it.";
const NON_FINITE: &str = "JSON has no `NaN` or `Infinity`, so they are read as `null` and `1e999`.";
const COMMENTS: &str = "The JSON has comments, which this leaves out.";

pub(super) struct Question<'a> {
    pub(super) document: Arc<Document>,
    /// A path or a jq filter.
    pub(super) source: &'a str,
    pub(super) operation: Operation<'a>,
    /// Whether a string comes back without its quotes.
    pub(super) unquoted: bool,
    pub(super) mask: Option<Mask>,
    pub(super) cancel: Cancel<'a>,
}

/// An answer, and whether it is about each of the JSON Lines in turn.
struct Reply {
    answer: Answer,
    is_per_line: bool,
}

impl Question<'_> {
    pub(super) fn answer(&self) -> Result<Answer> {
        let root = self.document.root();
        let lines = count(root.children().len(), "line");
        let as_array = format!("The JSON Lines are read as an array of {lines}.");
        let Reply { mut answer, is_per_line } = self.reply().map_err(|error| {
            let is_about_shape = matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound);
            if root.is_lines() && is_about_shape { error.with_hint(&as_array) } else { error }
        })?;
        if is_per_line {
            answer.notes.push(format!(
                "JSON Lines: this ran on each of the {lines}. To count or sum over them, use \
                 `map(…)` and then `length` or `add`."
            ));
        } else if root.is_lines() {
            answer.notes.push(as_array);
        }
        let shows_structure = answer.text.starts_with(['{', '[']) || answer.text.contains('\n');
        if self.document.extras().comments && shows_structure {
            answer.notes.push(COMMENTS.to_owned());
        }
        if self.document.extras().non_finite {
            answer.notes.push(NON_FINITE.to_owned());
        }
        Ok(answer)
    }

    fn reply(&self) -> Result<Reply> {
        let document = &*self.document;
        let budget = self.budget(document);
        let selection = Selection::new(document.root(), &budget);
        let prefers_key = matches!(self.operation, Operation::Exists | Operation::Validate(_));
        let (error, otherwise) = match route::choose(self.source, &selection, prefers_key) {
            Ok(Route::Path(path)) => return self.by_path(&selection, &path),
            Ok(Route::Length(path)) if !prefers_key => {
                let answer = Target { selection: &selection, path: &path }.length()?;
                return Ok(Reply { answer, is_per_line: path.is_per_line });
            }
            Ok(Route::Length(path)) => return self.by_path(&selection, &path),
            Ok(Route::Jq { otherwise }) => {
                match self.by_filter(self.source.trim(), Subject::One(document.root().place())) {
                    Ok(reply) => return Ok(reply),
                    Err(Failure::Failed(error)) => return Err(error),
                    Err(Failure::NotJq(error)) => (error, otherwise),
                }
            }
            Err(error) if error.kind == ErrorKind::Invalid => (error, None),
            Err(error) => return Err(error),
        };
        if let Some(path) = otherwise {
            return self.by_path(&selection, &path?);
        }
        let Some((path, filter)) = route::split_pipe(self.source, document.root()) else {
            return Err(error);
        };
        // A first word that is no key was more likely meant as jq, and its error says more.
        let target = Target { selection: &selection, path: &path };
        let subject = match target.subject(STEPS + document.values()) {
            Err(missing) if missing.kind == ErrorKind::NotFound && path.segments.len() == 1 => {
                return Err(if path.is_standard { missing } else { error });
            }
            subject => subject?,
        };
        let is_empty = matches!(&subject, Subject::Several(places) if places.is_empty());
        let mut reply = self.by_filter(filter, subject).map_err(Failure::into_error)?;
        if is_empty {
            reply.answer.notes.extend(selection.lookups.missing(document));
        }
        Ok(reply)
    }

    fn budget(&self, document: &Document) -> Budget<'_> {
        let steps = STEPS + STEPS_PER_VALUE * document.values() + document.text().len();
        Budget::new(steps, self.cancel, TOO_MUCH_WORK)
    }

    fn by_path(&self, selection: &Selection<'_>, path: &Path<'_>) -> Result<Reply> {
        let target = Target { selection, path };
        let mut answer = Answer::text(target.apply(self.operation, self.unquoted)?);
        answer.notes.extend(selection.take_note());
        if answer.text == "[]" || answer.text.ends_with("\n[]") {
            answer.notes.extend(selection.lookups.slips(&self.document));
            answer.notes.extend(selection.compared_with_digits.get().then(|| DIGITS.to_owned()));
        }
        // It was written for jq, which keeps the items in step.
        if path.source.starts_with('.') && path.source.contains("[]") && !self.unquoted {
            answer.notes.extend(selection.lookups.gap());
        }
        if matches!(path.source, "length" | "keys") && !self.unquoted {
            let word = path.source;
            answer.notes.push(format!("That is the key `{word}`. For jq's, write `. | {word}`."));
        }
        Ok(Reply { answer, is_per_line: path.is_per_line })
    }

    fn by_filter(&self, filter: &str, subject: Subject) -> Result<Reply, Failure> {
        let job = Job {
            filter,
            subject,
            mask: self.mask.clone(),
            unquoted: !self.needs_json() && (self.unquoted || ends_in_format(filter)),
        };
        let mut results = jq::run(&job, &self.document, self.cancel)?;
        let is_per_line = results.is_per_line;
        let mut notes = std::mem::take(&mut results.notes);
        if matches!(self.source, "type" | "paths") && self.document.root().kind() == Kind::Object {
            notes.push(format!("There is no key `{filter}`, so this is jq's `{filter}`."));
        }
        let answer = self.apply_to_results(results).map_err(Failure::Failed)?;
        Ok(Reply { answer: answer.with_notes(notes), is_per_line })
    }

    /// Whether the operation goes on to work on what a filter gives.
    fn needs_json(&self) -> bool {
        !matches!(
            self.operation,
            Operation::Get | Operation::Exists | Operation::Map(None) | Operation::Filter(None)
        )
    }

    fn apply_to_results(&self, results: Results) -> Result<Answer> {
        if let Operation::Exists = self.operation {
            let exists = results.has_value && results.text != "false";
            return Ok(Answer::text(exists.to_string()));
        }
        if !self.needs_json() {
            let note = (results.count == 0).then(|| NO_RESULTS.to_owned());
            return Ok(Answer::text(results.text).with_notes(note));
        }
        // Several results are JSON Lines, and so an array.
        let document = Document::relaxed(results.text, results.count != 1, self.cancel)?;
        let root = document.root();
        let operation = match self.operation {
            // The filter has already listed them.
            Operation::Keys if root.kind() != Kind::Object => Operation::Get,
            operation => operation,
        };
        let budget = self.budget(&document);
        let selection = Selection::new(root, &budget);
        let target = Target { selection: &selection, path: &parser::parse("")? };
        let about = |error: Error| error.about("In what the filter gives");
        target.apply(operation, false).map(Answer::text).map_err(about)
    }
}

/// Whether the last stage is one such as `@csv`, whose text is wanted as it is.
fn ends_in_format(filter: &str) -> bool {
    let last = filter.trim_end_matches(|c: char| c == ')' || c.is_whitespace());
    last.rsplit_once('@').is_some_and(|(_, name)| name.chars().all(char::is_alphanumeric))
}
