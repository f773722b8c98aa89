//! Files whose bytes are not their text. A document is searched as `read` shows it.

use std::{
    io::{Cursor, Read, Seek},
    path::Path,
    sync::Arc,
};

use crate::{
    Cancel, Result,
    convert::{self, Converted},
    store::{Kind, Metadata, Reader},
};

/// Enough of a file to tell which kind of document it is.
const SAMPLE: u64 = 1024;

const ARCHIVE_EXTENSIONS: [&str; 9] = ["7z", "bz2", "gz", "jar", "rar", "tgz", "xz", "zip", "zst"];

/// What a file's name says it is, as far as a search of its folder cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packaging {
    Plain,
    /// It is converted every time, which costs about as much as to read it.
    Notebook,
    /// It is converted only on request, since that takes a process of its own.
    Document,
    Archive,
}

impl Packaging {
    pub(super) fn of(path: &Path) -> Packaging {
        let extension = path.extension().unwrap_or_default();
        let is_archive = || ARCHIVE_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it));
        match convert::Kind::by_name(path) {
            Some(convert::Kind::Notebook) => Packaging::Notebook,
            Some(_) => Packaging::Document,
            None if is_archive() => Packaging::Archive,
            None => Packaging::Plain,
        }
    }
}

/// What there is to search in a file.
pub(super) struct Content {
    pub(super) reader: Reader,
    /// What `reader` gives the text of, if it does not give the file's own bytes.
    pub(super) document: Option<Arc<Converted>>,
}

impl Content {
    /// Of a file that was met in a folder, where only its name makes it a document.
    pub(super) fn by_name(path: &Path, file: Reader, cancel: &Cancel) -> Result<Content> {
        match convert::Kind::by_name(path) {
            Some(_) => Content::by_bytes(path, file, cancel),
            None => Ok(Content { reader: file, document: None }),
        }
    }

    /// Of a file that may be a document under any name.
    pub(super) fn by_bytes(path: &Path, mut file: Reader, cancel: &Cancel) -> Result<Content> {
        let mut bytes = Vec::new();
        file.by_ref().take(SAMPLE).read_to_end(&mut bytes)?;
        if let Some(kind) = convert::Kind::of(path, &bytes) {
            let converted = convert::check_size(file.metadata().size()).and_then(|()| {
                file.by_ref().take(convert::MAX_BYTES).read_to_end(&mut bytes)?;
                convert::document(kind, &bytes, cancel)
            });
            cancel.check()?;
            match converted {
                Ok(document) => return Ok(Content::of_document(document)),
                Err(error) if kind == convert::Kind::Pdf => return Err(error),
                Err(error) if Packaging::of(path) == Packaging::Document => return Err(error),
                // A notebook with a merge conflict is still text, and most ZIP files are no document.
                Err(_) => {}
            }
        }
        file.rewind()?;
        Ok(Content { reader: file, document: None })
    }

    /// What a search looks at apart from `reader`.
    pub(super) fn left_out(&self) -> &str {
        self.document.as_ref().map_or("", |document| &document.left_out)
    }

    /// All that a search looks at.
    pub(super) fn into_whole(self) -> Reader {
        let Some(document) = self.document else { return self.reader };
        let whole = [&*document.text, &document.left_out].join("\n");
        let metadata = Metadata::new(Kind::File, whole.len() as u64);
        Reader::new(Cursor::new(whole), metadata)
    }

    fn of_document(document: Arc<Converted>) -> Content {
        let metadata = Metadata::new(Kind::File, document.text.len() as u64);
        let reader = Reader::new(Cursor::new(Text(document.clone())), metadata);
        Content { reader, document: Some(document) }
    }
}

struct Text(Arc<Converted>);

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.0.text.as_bytes()
    }
}
