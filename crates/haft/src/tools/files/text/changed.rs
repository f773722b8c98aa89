use std::path::Path;

use crate::{Plan, Result, workspace::Shown};

/// What a file is to become.
pub(crate) struct Changed {
    pub bytes: Vec<u8>,
    /// The change as `read` would show it, for a file that it does not show as it is.
    pub shown: Option<Shown>,
    /// For the model.
    pub notes: Vec<String>,
}

impl Changed {
    pub(crate) fn plain(bytes: Vec<u8>) -> Changed {
        Changed { bytes, shown: None, notes: Vec::new() }
    }

    /// Plans the change, and gives the notes.
    pub(crate) fn write(self, path: &Path, plan: &mut Plan<'_>) -> Result<Vec<String>> {
        plan.write_shown(path, self.bytes, self.shown)?;
        Ok(self.notes)
    }
}
