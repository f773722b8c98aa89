//! Making skills outside the workspace readable.

use std::path::{Path, PathBuf};

use crate::{call::path, store::Mount};

/// Mounts, read-only, each of `folders` that is on this machine but outside the workspace, so that
/// `read` and commands reach a skill's files unasked.
pub(crate) fn mount_outside(folders: &[PathBuf], mounts: &mut Vec<Mount>) {
    // A workspace with no local folder never touches the disk.
    if !mounts.iter().any(Mount::is_a_disk) {
        return;
    }
    for folder in folders.iter().filter(|folder| folder.is_absolute() || folder.starts_with("~")) {
        let Ok(folder) = path::absolute(Path::new("/"), folder) else { continue };
        // A path that passes through the workspace could be led anywhere by a link in a repository.
        let is_mounted = |part: &Path| {
            let real = path::real(part);
            mounts.iter().any(|mount| path::within(&mount.path, &real))
        };
        if folder.ancestors().any(is_mounted) {
            continue;
        }
        // Discovery reports a folder that cannot be opened.
        if let Ok(mount) = Mount::local(&folder) {
            mounts.push(mount.read_only());
        }
    }
}
