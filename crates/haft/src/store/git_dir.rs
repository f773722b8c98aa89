//! Where git keeps a checkout's own files.

use std::path::{Path, PathBuf};

use super::Mounts;
use crate::call::path::normalize;

/// The folders behind a checkout's `.git`.
pub(crate) struct GitDir {
    /// Holds what belongs to this checkout alone, such as the index.
    pub(crate) own: PathBuf,
    /// Holds what linked worktrees share, such as the config. Usually the same folder.
    pub(crate) common: PathBuf,
}

impl GitDir {
    /// Follows `checkout/.git`, which is a file in a submodule or a linked worktree.
    pub(crate) fn of(mounts: &Mounts, checkout: &Path) -> GitDir {
        let pointer = |file: &Path, prefix: &str| {
            let text = String::from_utf8(mounts.open(file).ok()?.read_all(8192).ok()?).ok()?;
            let target = file.parent()?.join(text.strip_prefix(prefix)?.trim());
            Some(mounts.resolve(&target, true).map_or_else(|_| normalize(&target), |to| to.path))
        };
        let dot_git = checkout.join(".git");
        let dot_git = mounts.resolve(&dot_git, true).map_or(dot_git, |place| place.path);
        let own = pointer(&dot_git, "gitdir:").unwrap_or(dot_git);
        let common = pointer(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        GitDir { own, common }
    }

    /// Whether this is the git directory of a worktree or submodule at `checkout`, by its own word.
    pub(crate) fn belongs_to(&self, checkout: &Path) -> bool {
        let read = |name| {
            let file = self.own.join(name);
            file.is_file().then(|| std::fs::read_to_string(file).ok()).flatten().unwrap_or_default()
        };
        let leads_to = |path: &str, expected: &Path| {
            crate::call::path::real(&self.own.join(path.trim())) == expected
        };
        let is_worktree = self.own.parent() == Some(&self.common.join("worktrees"));
        (is_worktree && leads_to(&read("gitdir"), &checkout.join(".git")))
            || (self.own == self.common
                && read("config")
                    .lines()
                    .filter_map(|line| line.trim().strip_prefix("worktree = "))
                    .any(|path| leads_to(path, checkout)))
    }
}
