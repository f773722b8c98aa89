//! What a command is about to do to a file, as the sandbox's listener hears of it.

use std::{fs, path::PathBuf, time::Duration};

/// A call that has had an effect by now counts as returned, though the kernel does not say so.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(2);

/// Its paths are absolute, and have no link in them but perhaps the last name.
#[derive(Debug)]
#[allow(dead_code, reason = "for the Linux sandbox")]
pub(crate) enum Operation {
    /// Opens a file that exists for writing, or changes its length.
    Write {
        path: PathBuf,
        only_appends: bool,
    },
    /// Makes something, and fails if the name is taken.
    Create {
        path: PathBuf,
        is_folder: bool,
    },
    /// Gives the file at `from` another name.
    Link {
        from: PathBuf,
        to: PathBuf,
    },
    Remove {
        path: PathBuf,
    },
    /// The new mode is not always known.
    SetMode {
        path: PathBuf,
        mode: Option<u32>,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
        may_replace: bool,
    },
    /// Has two paths change places.
    Exchange {
        one: PathBuf,
        other: PathBuf,
    },
}

/// Why an operation must not go ahead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Veto {
    /// It would lose something for good, and nobody has approved. The command is to be stopped.
    Loss,
    /// What is at the path cannot be seen.
    Closed,
    /// A folder would cross the edge of the workspace. Programs then copy it, file by file.
    CrossesOver,
    /// It cannot be recorded, and programs have another way.
    Unsupported,
}

/// The thread that is waiting in a system call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thread {
    pub(crate) id: u32,
    /// The number of the call.
    pub(crate) call: i64,
}

impl Thread {
    /// Whether it has surely left the call. Of one that is running, the kernel does not say.
    pub(super) fn has_returned(self) -> bool {
        match fs::read_to_string(format!("/proc/{}/syscall", self.id)) {
            Ok(state) => {
                let call = state.split_whitespace().next().and_then(|it| it.parse::<i64>().ok());
                call.is_some_and(|call| call != self.call)
            }
            Err(error) => error.kind() != std::io::ErrorKind::PermissionDenied,
        }
    }
}
