//! The other names of a file. A write under one changes them all, so each gets a row.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
};

use super::caches::{BYTECODE, NODE_MODULES};
use crate::store::{Mounts, Stamp};

/// Finds names for one call. The kernel does not keep them, so the first question takes a walk.
#[derive(Default)]
pub(crate) struct HardLinks {
    /// The files of the workspace by inode, as they were then.
    names: Option<HashMap<u64, Vec<PathBuf>>>,
}

impl HardLinks {
    /// The other paths in the workspace that lead to the file at `path`, which has `stamp`.
    pub(crate) fn others(&mut self, mounts: &Mounts, path: &Path, stamp: &Stamp) -> Vec<PathBuf> {
        if stamp.links < 2 || mounts.local(path).is_none() {
            return Vec::new();
        }
        let names = self.names.get_or_insert_with(|| walk(mounts));
        let is_still = |name: &&PathBuf| {
            mounts.stat(name).is_ok_and(|found| found.and_then(|it| it.stamp) == Some(*stamp))
        };
        let known = names.get(&stamp.inode).into_iter().flatten();
        known.filter(|name| *name != path).filter(is_still).cloned().collect()
    }

    /// Notes that a file is about to get another name.
    pub(super) fn add(&mut self, inode: u64, name: &Path) {
        if let Some(names) = &mut self.names {
            names.entry(inode).or_default().push(name.to_owned());
        }
    }
}

fn walk(mounts: &Mounts) -> HashMap<u64, Vec<PathBuf>> {
    let mut names: HashMap<u64, Vec<PathBuf>> = HashMap::new();
    let roots = mounts.workspace().filter(|mount| mount.on_disk);
    let mut folders: Vec<PathBuf> = roots.map(|mount| mount.path.clone()).collect();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_skipped = [NODE_MODULES, BYTECODE].iter().any(|name| entry.file_name() == *name);
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && !is_skipped => folders.push(entry.path()),
                Ok(kind) if kind.is_file() => {
                    names.entry(entry.ino()).or_default().push(entry.path())
                }
                _ => {}
            }
        }
    }
    names
}
