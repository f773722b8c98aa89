//! Measuring and removing the local folders that commands have filled.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

/// The bytes that a file, or a folder with all that is in it, takes on its disk.
pub(crate) fn disk_usage(path: &Path) -> u64 {
    if let Some(file) = path.symlink_metadata().ok().filter(|found| !found.is_dir()) {
        return file.blocks() * 512;
    }
    everything_in(path).filter_map(|entry| entry.metadata().ok()).map(|it| it.blocks() * 512).sum()
}

/// Removes as much as it can. Some programs, such as Go, make their folders read-only.
pub(crate) fn remove_tree(path: &Path) {
    if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
        return;
    }
    for entry in everything_in(path).filter(|it| it.file_type().is_some_and(|it| it.is_dir())) {
        _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700));
    }
    _ = fs::remove_dir_all(path);
}

fn everything_in(folder: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten()
}
