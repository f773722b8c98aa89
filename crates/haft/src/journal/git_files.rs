//! The files in `.git`. They are saved like any others, but some of them change without meaning it.

use std::path::Path;

use super::{Change, State};
use crate::{git::index::staged_digest, policy::names};

/// Notes that git leaves for itself, and rewrites whenever it likes.
const SCRATCH: [&str; 6] =
    ["AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid"];

/// The folders whose files are named after their content.
const OBJECT_STORES: [&str; 2] = ["objects", "lfs"];

/// The outermost `.git` that is `path` or holds it.
pub(crate) fn git_dir(path: &Path) -> Option<&Path> {
    path.ancestors().take_while(|above| names::is_in_git(above)).last()
}

pub(super) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && names::is_in_git(path)
}

pub(super) fn is_scratch(path: &Path) -> bool {
    names::is_in_git(path) && SCRATCH.iter().any(|name| path.ends_with(name))
}

/// Whether a change only adds to a repository's objects, which later commits may come to need.
pub(super) fn adds_an_object(change: &Change) -> bool {
    let Some(git_dir) = git_dir(&change.path).filter(|_| change.before == State::Absent) else {
        return false;
    };
    let mut inside = change.path.ancestors().take_while(|above| *above != git_dir);
    // A branch can have any name.
    !inside.clone().any(|above| above.ends_with("refs"))
        && inside.any(|above| OBJECT_STORES.iter().any(|name| above.ends_with(name)))
}

impl State {
    /// Adds what is staged, if this is an index. Only then is `content` called.
    pub(super) fn with_staged<C: AsRef<[u8]>>(
        mut self,
        path: &Path,
        content: impl FnOnce() -> Option<C>,
    ) -> State {
        if let State::File { staged, .. } = &mut self
            && is_index(path)
        {
            let digest = content().and_then(|content| staged_digest(content.as_ref()));
            *staged = digest.map(|digest| super::number::digest(digest.as_bytes()));
        }
        self
    }
}
