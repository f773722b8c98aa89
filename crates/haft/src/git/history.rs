//! Asking what was in a repository at an earlier time.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use bstr::ByteSlice;

use super::process::{TIMEOUT, git_command, git_lines, run};
use crate::Result;

/// How many branches and tags are looked at, newest first.
const MAX_TIPS: usize = 64;

/// Takes out of `names` the files that were committed before `time`, on the current branch or at
/// the tip of another. Each is a path from `root`.
pub(crate) fn remove_committed(
    root: &Path,
    names: &mut Vec<PathBuf>,
    time: SystemTime,
) -> Result<()> {
    // Commits are dated to the second, and one from the same second may be later.
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let before = format!("--min-age={}", seconds.saturating_sub(1));
    let current = git_lines(root, &["rev-list", "--ignore-missing", &before, "-1", "HEAD", "--"])?;
    let tips = git_lines(root, &["rev-list", &before, "--no-walk", "--all"])?;

    for commit in current.iter().chain(tips.iter().take(MAX_TIPS)) {
        if names.is_empty() {
            break;
        }
        let mut questions = Vec::new();
        for name in names.iter() {
            // Git reads one name a line, so a name with a line break in it is never found.
            let name = name.as_os_str().as_bytes().replace("\n", "//");
            questions.extend([commit.as_bytes(), b":", &name, b"\n"].concat());
        }
        let command = git_command(root, &["cat-file", "--batch-check=%(objecttype)"]);
        let answers = run(command, questions, TIMEOUT)?;
        let mut answers = answers.lines();
        names.retain(|_| answers.next() != Some(b"blob"));
    }
    Ok(())
}
