//! Changing a notebook through the cells that `read` shows, or else through its JSON.

use std::sync::Arc;

use haft_extract::notebook::{self, LANDMARKS, Notebook, Origin, Revision};

use super::text::{Changed, Document, Scope};
use crate::{Error, ErrorKind, Result, workspace::Shown};

const NOT_SOURCE: &str = "that text is in an output or a header, and not in a cell's source. \
    Outputs cannot be edited: change the source and run the notebook. To change a header, quote its \
    whole line. For metadata, quote the JSON with its key.";

/// A notebook in the middle of a series of changes.
pub(super) struct NotebookEditor {
    original: Arc<Vec<u8>>,
    state: State,
    /// Whether any change was made to the JSON.
    has_raw_changes: bool,
    notes: Vec<String>,
}

enum State {
    /// Cells keep their numbers in `text` until the end, since later changes may quote them.
    Cells { notebook: Notebook, text: String },
    /// One change may leave the JSON broken for the next to mend.
    Json(Vec<u8>),
}

impl State {
    fn cells(bytes: &[u8]) -> Option<State> {
        let notebook = Notebook::parse(bytes).ok()?;
        Some(State::Cells { text: notebook.text(), notebook })
    }
}

impl NotebookEditor {
    /// Gives `None` for a file that cannot be read as cells.
    pub(super) fn open(original: Arc<Vec<u8>>) -> Option<NotebookEditor> {
        let state = State::cells(&original)?;
        Some(NotebookEditor { original, state, has_raw_changes: false, notes: Vec::new() })
    }

    /// Makes a change that looks for `old`: in the cells if it is there, and else in the JSON.
    pub(super) fn change<T>(
        &mut self,
        old: &str,
        new: &str,
        make: impl Fn(&Document<'_>) -> Result<(Vec<u8>, T)>,
    ) -> Result<T> {
        if let State::Json(bytes) = &self.state
            && let Some(cells) = State::cells(bytes)
        {
            self.state = cells;
        }
        let (notebook, text) = match &mut self.state {
            State::Cells { notebook, text } => (notebook, text),
            State::Json(bytes) => {
                let (changed, outcome) = change_json(bytes, make)?;
                *bytes = changed;
                return Ok(outcome);
            }
        };

        let scope =
            Scope { regions: notebook.sources(text).map_err(refusal)?, landmarks: &LANDMARKS };
        let is_miss = |error: &Error| error.kind() == ErrorKind::NotFound;
        let mut made = make(&Document::rendered(text, Some(scope)));
        let mut is_shown = false;
        if made.as_ref().is_err_and(is_miss) {
            let anywhere = make(&Document::rendered(text, None));
            is_shown = !anywhere.as_ref().is_err_and(is_miss);
            // An output can say where a new cell goes.
            if is_shown && LANDMARKS.iter().any(|landmark| new.contains(landmark)) {
                made = anywhere;
            }
        }
        let miss = match made {
            Ok((changed, outcome)) => {
                *text = String::from_utf8(changed)
                    .map_err(|_| Error::invalid("the change would split a character."))?;
                return Ok(outcome);
            }
            Err(error) if is_miss(&error) => error,
            Err(error) => return Err(error),
        };
        let has_key = old.contains("\":");
        if is_shown && !has_key {
            return Err(Error::invalid(NOT_SOURCE));
        }

        let revision = notebook.revise(text, Origin::Edited).map_err(refusal)?;
        let is_json = old.contains('"');
        let (bytes, outcome) = match change_json(&revision.bytes, make) {
            Ok(changed) => changed,
            Err(_) if is_shown => return Err(Error::invalid(NOT_SOURCE)),
            Err(error) if has_key || (is_json && !is_miss(&error)) => {
                return Err(error.about("in its JSON"));
            }
            Err(_) => return Err(miss),
        };
        // Only JSON that is quoted as such may change an output. Any word may be in a plot's base64.
        if (is_shown || !is_json)
            && let (Ok(before), Ok(after)) =
                (Notebook::parse(&revision.bytes), Notebook::parse(&bytes))
            && !before.stored_outputs().eq(after.stored_outputs())
        {
            return Err(Error::invalid(NOT_SOURCE));
        }
        self.notes.extend(revision.notes);
        self.has_raw_changes = true;
        self.state = State::Json(bytes);
        Ok(outcome)
    }

    pub(super) fn finish(mut self) -> Result<Changed> {
        let bytes = match self.state {
            State::Cells { notebook, text } => {
                let revision = notebook.revise(&text, Origin::Edited).map_err(refusal)?;
                if !self.has_raw_changes {
                    return Ok(changed(revision));
                }
                self.notes.extend(revision.notes);
                revision.bytes
            }
            State::Json(bytes) => bytes,
        };
        let before = Notebook::parse(&self.original).map_err(refusal)?;
        let after = Notebook::parse(&bytes).map_err(would_break)?;
        if before.validate().is_ok() {
            after.validate().map_err(would_break)?;
        }
        self.notes.push("The text matched no cell, so the notebook's JSON was edited.".to_owned());
        let shown = Shown { before: before.text(), after: after.text(), is_complete: false };
        Ok(Changed { bytes, shown: Some(shown), notes: self.notes })
    }
}

/// Whether `old` is nothing but a header, and so finds a cell only by its number.
pub(super) fn is_header(old: &str) -> bool {
    notebook::begins_with_cell(old) && !old.trim().contains('\n')
}

/// What `write` makes of a notebook's file, or `None` if `content` is to be written as it is.
pub(super) fn write(old: &[u8], content: &str, append: bool) -> Result<Option<Changed>> {
    let content = content.trim_start_matches('\u{feff}');
    let existing = Notebook::parse(old).ok();
    if !notebook::begins_with_cell(content) {
        if existing.is_none() || (append && content.trim().is_empty()) {
            return Ok(None);
        }
        if !append && content.trim_start().starts_with('{') {
            return Notebook::parse(content.as_bytes()).map(|_| None).map_err(would_break);
        }
        return Err(Error::invalid(
            "this is a notebook. Begin each cell with a header such as `# %% Cell (code)`, or use edit.",
        ));
    }
    let revision = match existing {
        Some(notebook) if append => notebook.revise(&(notebook.text() + content), Origin::Edited),
        Some(notebook) => notebook.revise(content, Origin::Rewritten),
        None if old.trim_ascii().is_empty() => Notebook::parse(notebook::EMPTY)
            .and_then(|empty| empty.revise(content, Origin::Rewritten)),
        None => {
            return Err(Error::invalid(
                "it cannot be read as cells, so they cannot be written to it. Mend its JSON with \
                 edit, or delete it first.",
            ));
        }
    };
    Ok(Some(changed(revision.map_err(refusal)?)))
}

fn change_json<T>(
    bytes: &[u8],
    make: impl Fn(&Document<'_>) -> Result<(Vec<u8>, T)>,
) -> Result<(Vec<u8>, T)> {
    let document = Document::decode(bytes, None)?;
    let (text, outcome) = make(&document)?;
    Ok((document.codec.encode(text)?, outcome))
}

fn changed(revision: Revision) -> Changed {
    let Revision { bytes, before, after, hides_content, notes } = revision;
    Changed { bytes, shown: Some(Shown { before, after, is_complete: !hides_content }), notes }
}

fn refusal(error: haft_extract::Error) -> Error {
    Error::invalid(error.message)
}

fn would_break(error: haft_extract::Error) -> Error {
    Error::invalid(format!(
        "that would break its JSON, so it was not done. {error} Edit the cells as `read` shows them."
    ))
}
