//! Planning to write an [`Upload`], and to make folders.

use std::{path::Path, sync::Arc};

use super::{
    Plan,
    step::Step,
    upload::{SMALL, Upload},
};
use crate::{
    Result,
    store::{Kind, Version, errors},
};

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
