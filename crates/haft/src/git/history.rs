//! Asking what was in a repository at an earlier time.

use std::{
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use bstr::ByteSlice;

use super::{
    Checkout,
    process::{TIMEOUT, git_command, git_lines, run},
};
use crate::Result;

/// How many branches and tags are looked at, newest first.
const MAX_TIPS: usize = 64;

/// Takes out of `names` the files that were committed before `time`, on the current branch or at
/// the tip of another. Each is a path from the checkout's root.
pub(crate) fn remove_committed(
    checkout: &Checkout,
    names: &mut Vec<PathBuf>,
    time: SystemTime,
) -> Result<()> {
    let root = &checkout.root;
    let second = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().to_string();
    let by_then = format!("--min-age={second}");
    let list = |which: &[&str]| {
        git_lines(root, &[&["rev-list", "--timestamp", &by_then], which, &["--"]].concat())
    };
    let current = list(&["--ignore-missing", "-2", "HEAD"])?;
    let tips = list(&["--no-walk", "--all"])?;

    for line in current.iter().chain(tips.iter().take(MAX_TIPS)) {
        let Some((date, commit)) = line.split_once(' ') else { continue };
        // Commits are dated only to the second.
        if date == second && !was_written_before(checkout, commit, time) {
            continue;
        }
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

/// Goes by the file that holds a new commit until it is packed.
fn was_written_before(checkout: &Checkout, commit: &str, time: SystemTime) -> bool {
    let Some((folder, name)) = commit.split_at_checked(2) else { return false };
    let file = checkout.git_dir.common.join("objects").join(folder).join(name);
    file.metadata().and_then(|found| found.modified()).is_ok_and(|written| written < time)
}
