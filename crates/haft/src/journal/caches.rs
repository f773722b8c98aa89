//! Folders that declare themselves caches. They are the only ones that the journal does not save.
//!
//! To be ignored by git says nothing: `data/` and `bin/backups` are somebody's work.

use std::{ffi::OsStr, io::Read, path::Path};

use crate::{git::Checkouts, store::Mounts};

pub(crate) const TAG: &str = "CACHEDIR.TAG";
pub(crate) const VENV_CONFIG: &str = "pyvenv.cfg";
pub(super) const NODE_MODULES: &str = "node_modules";
pub(super) const NODE_MANIFEST: &str = "package.json";
pub(crate) const BYTECODE: &str = "__pycache__";

/// How a tag begins. See <https://bford.info/cachedir/>.
const SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// All that is at the top of a Python environment. A folder with more is a project that has one.
const VENV_NAMES: [&str; 12] = [
    ".gitignore",
    ".lock",
    TAG,
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "locale",
    "man",
    VENV_CONFIG,
    "share",
];

/// Whether `folder` says that it is a cache, and holds nothing of git's.
pub(crate) fn is_cache(mounts: &Mounts, checkouts: &Checkouts, folder: &Path) -> bool {
    declares_itself(mounts, folder)
        && !exists(mounts, &folder.join(".git"))
        && matches!(checkouts.tracks(folder), Ok(false))
}

fn declares_itself(mounts: &Mounts, folder: &Path) -> bool {
    if mounts.rooted_in(folder).is_some() {
        return false;
    }
    if folder.ends_with(NODE_MODULES) {
        return exists(mounts, &folder.with_file_name(NODE_MANIFEST));
    }
    if folder.ends_with(BYTECODE) {
        return true;
    }
    if exists(mounts, &folder.join(VENV_CONFIG)) {
        let is_usual = |name: &OsStr| VENV_NAMES.iter().any(|usual| name == *usual);
        return mounts.list(folder).is_ok_and(|all| all.iter().all(|entry| is_usual(entry.name())));
    }
    let mut head = [0; SIGNATURE.len()];
    let tag = mounts.open(&folder.join(TAG));
    tag.is_ok_and(|mut tag| tag.read_exact(&mut head).is_ok()) && head == SIGNATURE
}

fn exists(mounts: &Mounts, path: &Path) -> bool {
    matches!(mounts.stat(path), Ok(Some(_)))
}

/// Whether a folder that holds this name, or has it, is worth asking [`is_cache`] about.
pub(crate) fn is_a_sign(name: &OsStr) -> bool {
    [TAG, VENV_CONFIG, NODE_MODULES, BYTECODE].iter().any(|sign| name == *sign)
}
