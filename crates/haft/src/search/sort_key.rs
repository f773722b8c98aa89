//! The order of results.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// A path that sorts as `Path` does, folder by folder, and several times faster.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey {
    /// The path, with NUL for each slash. No name holds one, and it sorts before all else.
    bytes: Vec<u8>,
}

impl SortKey {
    pub(super) fn new(path: &Path) -> SortKey {
        SortKey { bytes: SortKey::bytes(path).collect() }
    }

    fn bytes(path: &Path) -> impl Iterator<Item = u8> {
        path.as_os_str().as_bytes().iter().map(|&byte| if byte == b'/' { 0 } else { byte })
    }

    pub(super) fn precedes(&self, path: &Path) -> bool {
        self.bytes.iter().copied().lt(SortKey::bytes(path))
    }

    pub(super) fn into_path(mut self) -> PathBuf {
        for byte in self.bytes.iter_mut() {
            *byte = if *byte == 0 { b'/' } else { *byte };
        }
        OsString::from_vec(self.bytes).into()
    }
}
