//! Where git keeps a checkout's own files.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::file;
use crate::{
    Error, ErrorKind, Result,
    call::path,
    store::{Kind, Metadata, Mounts},
};

/// A file that holds one path is no longer than this.
const MAX_POINTER: usize = 8 << 10;

/// The folders behind a checkout's `.git`.
#[derive(Clone, Hash, PartialEq, Eq)]
pub(crate) struct GitDir {
    /// Holds what belongs to this checkout alone, such as the index.
    pub(crate) own: PathBuf,
    /// Holds what linked worktrees share, such as the config. Usually the same folder.
    pub(crate) common: PathBuf,
}

impl GitDir {
    /// Follows `checkout/.git`, which is a file in a submodule or a linked worktree.
    pub(crate) fn of(mounts: &Mounts, checkout: &Path) -> Result<GitDir> {
        let dot_git = mounts.resolve(&checkout.join(".git"), true)?.path;
        let own = follow(mounts, &dot_git, "gitdir:")?.unwrap_or(dot_git);
        let common = follow(mounts, &own.join("commondir"), "")?.unwrap_or_else(|| own.clone());
        Ok(GitDir { own, common })
    }

    /// `folder` itself, if it is a git directory that is not called `.git`.
    pub(super) fn bare(mounts: &Mounts, folder: &Path) -> Result<Option<GitDir>> {
        let kind = |name| Ok::<_, Error>(stat(mounts, &folder.join(name))?.map(|it| it.kind()));
        if folder.ends_with(".git") || matches!(kind("config")?, None | Some(Kind::Folder)) {
            return Ok(None);
        }
        // Git goes by these three. But one call could take them away, to unlock the hooks for the
        // next. It cannot change the config, so what that says counts too.
        let has_folders = kind("objects")?.is_some() && kind("refs")?.is_some();
        let is_bare = (has_folders && kind("HEAD")?.is_some() && may_be_head(&folder.join("HEAD")))
            || declares_repository(&folder.join("config"));
        Ok(is_bare.then(|| GitDir { own: folder.to_owned(), common: folder.to_owned() }))
    }

    /// Whether this is the git directory of a worktree or submodule at `checkout`, by its own word.
    /// If that cannot be read, it is not.
    pub(crate) fn belongs_to(&self, checkout: &Path) -> bool {
        let read = |name| file::read(&self.own.join(name), super::MAX_CONFIG).ok().flatten();
        let real = |name: &[u8]| path::real(&self.own.join(OsStr::from_bytes(name.trim_ascii())));
        if self.own.parent() == Some(&self.common.join("worktrees")) {
            return read("gitdir").is_some_and(|back| real(&back) == checkout.join(".git"));
        }
        let config = read("config").unwrap_or_default();
        let mut worktrees =
            config.lines().filter_map(|line| line.trim_ascii().strip_prefix(b"worktree = "));
        self.own == self.common && worktrees.any(|worktree| real(worktree) == checkout)
    }
}

/// Whether a file names a branch or a commit, or cannot be read.
fn may_be_head(head: &Path) -> bool {
    let Ok(Some(text)) = file::read(head, MAX_POINTER as u64) else { return true };
    let is_commit = text.get(..40).is_some_and(|name| name.iter().all(u8::is_ascii_hexdigit));
    text.starts_with(b"ref:") || is_commit || head.is_symlink()
}

/// Whether a file has the key with which `git init` begins a config. Git has no use for one that
/// cannot be read.
fn declares_repository(config: &Path) -> bool {
    let Ok(Some(text)) = file::read(config, super::MAX_CONFIG) else { return false };
    text.lines().any(|line| line.trim_ascii().starts_with(b"repositoryformatversion = "))
}

/// What is at `path`. Nothing is, as far as git goes, if a link or a file stands in the way.
pub(super) fn stat(mounts: &Mounts, path: &Path) -> Result<Option<Metadata>> {
    mounts.stat(path).or_else(|error| match error.kind() {
        ErrorKind::Conflict | ErrorKind::InvalidArguments | ErrorKind::NotFound => Ok(None),
        _ => Err(file::unreadable(path, error)),
    })
}

/// Where `pointer` leads, if it is a file that holds `prefix` and a path.
fn follow(mounts: &Mounts, pointer: &Path, prefix: &str) -> Result<Option<PathBuf>> {
    let real = mounts.resolve(pointer, true)?.path;
    if stat(mounts, &real)?.is_none_or(|found| found.kind() != Kind::File) {
        return Ok(None);
    }
    let text = mounts.open(&real).and_then(|file| file.read_all(MAX_POINTER));
    let text = text.map_err(|error| file::unreadable(pointer, error))?;
    let Some(target) = text.strip_prefix(prefix.as_bytes()) else { return Ok(None) };
    let target = pointer.with_file_name("").join(OsStr::from_bytes(target.trim_ascii()));
    Ok(Some(mounts.resolve(&target, true)?.path))
}
