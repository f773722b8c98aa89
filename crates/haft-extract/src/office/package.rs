//! The ZIP archive that holds a document's parts.

use std::{
    cell::Cell,
    collections::HashMap,
    io::{self, Cursor, Read, Write},
};

use haft_wording as wording;
use zip::{ZipArchive, result::ZipError};

use super::{failure, limits::MAX_UNPACKED_BYTES, xml};
use crate::Result;

/// What opening a part counts as, so that a small one cannot be read without end.
const MIN_PART_BYTES: usize = 1024;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// Each part's index in the archive, by its [`key`].
    indexes: HashMap<String, usize>,
    /// A part that is read twice counts twice.
    unpacked: Cell<usize>,
}

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Package<'a>> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(failure::damaged)?;
        let mut indexes = HashMap::new();
        for (index, name) in archive.file_names().enumerate() {
            indexes.insert(key(&name.map_err(failure::damaged)?), index);
        }
        Ok(Package { archive, indexes, unpacked: Cell::new(0) })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.indexes.contains_key(&key(name))
    }

    /// The text of a part that must be there.
    pub(super) fn part(&self, name: &str) -> Result<String> {
        let Some(&index) = self.indexes.get(&key(name)) else {
            return Err(failure::damaged(format!("{name} is missing")));
        };
        let mut bytes = Vec::new();
        self.unpack(index, &mut bytes)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(failure::damaged(format!("{name} is not UTF-8 or UTF-16")));
        }
        Ok(text.into_owned())
    }

    /// The text of a part, which is empty if there is no such part.
    pub(super) fn optional_part(&self, name: &str) -> Result<String> {
        if self.has(name) { self.part(name) } else { Ok(String::new()) }
    }

    /// The title in a part of metadata.
    pub(super) fn title(&self, name: &str) -> Result<Option<String>> {
        let source = self.optional_part(name)?;
        let title = xml::parse(&source)?.find("title").map(xml::Element::text).unwrap_or_default();
        let words: Vec<&str> = title.split_whitespace().collect();
        Ok(Some(words.join(" ")).filter(|title| !title.is_empty()))
    }

    /// Unpacks every part to nowhere, before the archive goes to a reader with no limit of its own.
    pub(super) fn check_unpacked_size(&self) -> Result<()> {
        (0..self.archive.len()).try_for_each(|index| self.unpack(index, &mut io::sink()))
    }

    fn unpack(&self, index: usize, output: &mut dyn Write) -> Result<()> {
        // A clone shares the directory, and has a cursor of its own.
        let mut archive = self.archive.clone();
        let file = archive.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => failure::encrypted(),
            error => failure::damaged(error),
        })?;
        let size = file.size();
        let charge = usize::try_from(size).unwrap_or(usize::MAX).max(MIN_PART_BYTES);
        self.unpacked.set(self.unpacked.get().saturating_add(charge));
        if self.unpacked.get() > MAX_UNPACKED_BYTES {
            let most = wording::size(MAX_UNPACKED_BYTES);
            return Err(failure::too_large(format!("over {most} of unpacked content")));
        }
        // Asking for one byte more reaches the end, where the checksum is tested.
        if io::copy(&mut file.take(size + 1), output).map_err(failure::damaged)? > size {
            return Err(failure::damaged("a part is longer than the archive says"));
        }
        Ok(())
    }
}

/// Names match in any case, and some writers on Windows put backslashes in them.
fn key(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}
