//! A file that `edit` or `patch` is changing, whatever its kind.

use std::{path::Path, sync::Arc};

use super::{
    documents,
    notebook::NotebookEditor,
    text::{Changed, Document},
};
use crate::{
    Result,
    convert::{self, Kind},
};

/// Lets any number of changes be made to the text that `read` shows for a file.
pub(super) enum Editor<'a> {
    Text { bytes: Arc<Vec<u8>>, encoding: Option<&'a str> },
    Notebook(Box<NotebookEditor>),
}

impl<'a> Editor<'a> {
    pub(super) fn open(
        path: &Path,
        bytes: Arc<Vec<u8>>,
        encoding: Option<&'a str>,
    ) -> Result<Editor<'a>> {
        documents::reject(path, &bytes)?;
        // `read` shows a notebook that is damaged or too large as plain text.
        if Kind::of(path, &bytes) == Some(Kind::Notebook)
            && convert::check_size(bytes.len() as u64).is_ok()
            && let Some(notebook) = NotebookEditor::open(bytes.clone())
        {
            return Ok(Editor::Notebook(Box::new(notebook)));
        }
        Ok(Editor::Text { bytes, encoding })
    }

    /// Makes one change, which looks for `old` and writes `new`. `make` gives the new text as
    /// UTF-8, along with whatever else its caller wants to know.
    pub(super) fn change<T>(
        &mut self,
        old: &str,
        new: &str,
        make: impl Fn(&Document<'_>) -> Result<(Vec<u8>, T)>,
    ) -> Result<T> {
        match self {
            Editor::Notebook(notebook) => notebook.change(old, new, make),
            Editor::Text { bytes, encoding } => {
                let document = Document::decode(bytes, *encoding)?;
                document.codec.check_mixing(&document.body, &[old, new])?;
                let (text, outcome) = make(&document)?;
                *bytes = document.codec.encode(text)?.into();
                Ok(outcome)
            }
        }
    }

    pub(super) fn finish(self) -> Result<Changed> {
        match self {
            Editor::Text { bytes, .. } => Ok(Changed::plain(Arc::unwrap_or_clone(bytes))),
            Editor::Notebook(notebook) => notebook.finish(),
        }
    }
}
