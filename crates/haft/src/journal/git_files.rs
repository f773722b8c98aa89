//! The files in `.git`. They are saved like any others, but some of them change without meaning it.

use std::path::Path;

use crate::policy::names;

/// Notes that git leaves for itself, and rewrites whenever it likes.
const SCRATCH: [&str; 7] =
    ["AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid", "info/refs"];

/// The folders whose files are named after their content.
const OBJECT_STORES: [&str; 2] = ["objects", "lfs"];

/// Where `git gc` moves refs from their own files.
pub(super) const PACKED_REFS: &str = "packed-refs";

/// The most that is read of a list of refs or of objects. It has room for about a million.
pub(super) const MAX_LIST: usize = 128 << 20;

/// The outermost `.git` that is `path` or holds it.
pub(crate) fn git_dir(path: &Path) -> Option<&Path> {
    path.ancestors().take_while(|above| names::is_in_git(above)).last()
}

pub(super) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && names::is_in_git(path)
}

pub(super) fn is_packed_refs(path: &Path) -> bool {
    path.ends_with(PACKED_REFS) && names::is_in_git(path)
}

/// Whether a file in `.git` says what has happened there: a branch, a tag, or what is staged.
pub(super) fn is_telling(path: &Path) -> bool {
    let Some(inner) = git_dir(path).and_then(|git_dir| path.strip_prefix(git_dir).ok()) else {
        return false;
    };
    ["HEAD", "config", "index", PACKED_REFS, "refs"].iter().any(|name| inner.starts_with(name))
}

pub(super) fn is_scratch(path: &Path) -> bool {
    names::is_in_git(path) && SCRATCH.iter().any(|name| path.ends_with(name))
}

/// Whether `path` is among a repository's objects.
pub(super) fn is_object(path: &Path) -> bool {
    let Some(git_dir) = git_dir(path) else { return false };
    let mut inside = path.ancestors().take_while(|above| *above != git_dir);
    // A branch can have any name.
    !inside.clone().any(|above| above.ends_with("refs"))
        && inside.any(|above| OBJECT_STORES.iter().any(|name| above.ends_with(name)))
}

/// A branch, a tag or the like, in a file of its own.
pub(super) struct Ref<'a> {
    /// For a submodule, this lies within another.
    pub(super) git_dir: &'a Path,
    /// Such as `refs/tags/v1`.
    pub(super) name: &'a Path,
}

impl Ref<'_> {
    pub(super) fn at(path: &Path) -> Option<Ref<'_>> {
        let git_dir = around_refs(path)?;
        let name = path.strip_prefix(git_dir).ok()?;
        (!git_dir.ends_with("logs")).then_some(Ref { git_dir, name })
    }
}

/// The folder whose `refs` holds `path`: a git directory, or its `logs`.
fn around_refs(path: &Path) -> Option<&Path> {
    let outermost = git_dir(path)?;
    let inside = path.ancestors().skip(1).take_while(|above| *above != outermost);
    inside.filter(|above| above.ends_with("refs")).last()?.parent()
}

/// The git directory that has to hold the objects which the file at `path` points at, if it is such a file.
pub(super) fn owner_of_ids(path: &Path) -> Option<&Path> {
    let is_a_list = names::is_in_git(path)
        && ["HEAD", "index", PACKED_REFS, "shallow"].iter().any(|it| path.ends_with(it));
    let own = around_refs(path).or(path.parent().filter(|_| is_a_list))?;
    let own = if own.ends_with("logs") { own.parent()? } else { own };
    let worktrees = own.parent().filter(|it| it.ends_with("worktrees") && names::is_in_git(it));
    worktrees.map_or(Some(own), Path::parent)
}
