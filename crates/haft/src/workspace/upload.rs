//! Planning to write content that is too large to hold in memory, and to make folders.

use std::{
    io::{self, Read, Seek, Write},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::{Files, Plan, step::Step};
use crate::{
    Error, Result,
    store::{Kind, Version, errors},
    wording::size,
};

/// Content up to this size stays in memory, and a reviewer sees it as a diff.
const SMALL: usize = 1 << 20;

/// Content for a file, which arrives in pieces before its call is decided.
pub(crate) struct Upload {
    content: Mutex<SpooledTempFile>,
    hasher: blake3::Hasher,
    limit: usize,
}

impl Upload {
    /// What outgrows memory goes beside the caller's saved output, if that is on a disk. It blocks.
    pub(crate) fn new(files: &Files) -> Result<Upload> {
        let mut limit = files.limits.upload_bytes;
        let content = if files.saved.mount.on_disk {
            files.saved.reserve(&files.caller.saved)?;
            tempfile::spooled_tempfile_in(SMALL, &files.caller.saved)
        } else {
            limit = limit.min(files.limits.file_bytes);
            tempfile::spooled_tempfile(usize::MAX)
        };
        Ok(Upload { content: Mutex::new(content), hasher: blake3::Hasher::new(), limit })
    }

    /// It blocks.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.size() + bytes.len() as u64 > self.limit as u64 {
            let limit = size(self.limit);
            return Err(Error::limit(format!("A program can write a file of at most {limit}.")));
        }
        self.hasher.update(bytes);
        Ok(self.content.get_mut().write_all(bytes)?)
    }

    pub(crate) fn size(&self) -> u64 {
        self.hasher.count()
    }

    pub(crate) fn hash(&self) -> blake3::Hash {
        self.hasher.finalize()
    }

    /// Has `work` read it from the start.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut content = self.content.lock();
        content.rewind()?;
        work(&mut *content)
    }

    /// The whole of it, if it is small.
    pub(crate) fn small(&self) -> Result<Option<Vec<u8>>> {
        if self.size() > SMALL as u64 {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.read(|content| Ok(io::copy(content, &mut bytes)?))?;
        Ok(Some(bytes))
    }
}

impl Plan<'_> {
    /// Like [`write`](Plan::write), but it loads neither content unless both are small.
    pub(crate) fn upload(&mut self, given: &Path, content: &Arc<Upload>) -> Result<()> {
        let path = self.writable(given, true)?;
        let old = self.stat(&path)?;
        if old.as_ref().is_none_or(|old| old.size() <= SMALL as u64)
            && let Some(bytes) = content.small()?
            && self.check_growth(bytes.len()).is_ok()
        {
            return self.write(given, bytes);
        }
        let names_a_folder = given.as_os_str().as_encoded_bytes().ends_with(b"/");
        match old.as_ref().map(|old| old.kind()).or(names_a_folder.then_some(Kind::Folder)) {
            None => self.make_parents(&path)?,
            Some(Kind::File) => {}
            Some(other) => return Err(self.files.with_path(&path, errors::not_a_file(other))),
        }
        self.versions.insert(path.clone(), old.as_ref().map(|it| Version::tag(format!("{it:?}"))));
        self.left.insert(path.clone(), Some(Kind::File));
        self.steps.push(Step::Upload { path, content: content.clone(), replace: old.is_some() });
        Ok(())
    }

    /// Makes a folder and those that lead to it, unless it is there.
    pub(crate) fn make_folder(&mut self, given: &Path) -> Result<()> {
        let path = self.writable(given, true)?;
        match self.kind(&path)? {
            Some(Kind::Folder) => return Ok(()),
            Some(_) => return Err(self.files.with_path(&path, errors::already_there())),
            None => self.make_parents(&path)?,
        }
        self.left.insert(path.clone(), Some(Kind::Folder));
        self.steps.push(Step::MakeFolder { path });
        Ok(())
    }
}
