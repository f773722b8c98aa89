use std::{fs, os::unix::fs::PermissionsExt, path::Path};

/// A state folder for a runtime that was given none, which goes when the runtime does.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) fn new() -> Option<Scratch> {
        let private = fs::Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix("haft-").permissions(private).tempdir().ok().map(Scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_all(self.path());
    }
}

/// Removes a folder of haft's own, as far as it can. Package caches, and folders that a call has
/// deleted, can hold some that not even their owner can empty.
pub(crate) fn remove_all(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        waiting.extend(inner.map(|entry| entry.path()));
    }
    _ = fs::remove_dir_all(folder);
}
