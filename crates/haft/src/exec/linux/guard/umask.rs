//! Giving a new file the mode that the command would have, though it is we who make it.

use std::{os::fd::OwnedFd, sync::LazyLock};

use rustix::{
    fs::{self, Mode},
    io::{self, Errno},
};

use super::{Guard, task::Task};
use crate::call::path::own_link;

/// The kernel applies ours as well to what we make.
static OUR_UMASK: LazyLock<u32> = LazyLock::new(|| {
    Task(std::process::id()).status().ok().and_then(|it| it.umask).unwrap_or(0o777)
});

impl Guard {
    /// The mode that the waiting thread would give a new file.
    pub(super) fn less_umask(&mut self, mode: u32) -> io::Result<Mode> {
        let task = self.task();
        let umask = match self.umasks.get(&task.0) {
            Some(&known) => known,
            None => task.status()?.umask.ok_or(Errno::SRCH)?,
        };
        self.umasks.insert(task.0, umask);
        Ok(Mode::from_raw_mode(mode & !umask))
    }
}

/// Gives a new file the permissions that our own `umask` has taken from it.
pub(super) fn restore_mode(file: &OwnedFd, mode: Mode) {
    let taken = mode.bits() & *OUR_UMASK;
    if taken != 0
        && let Ok(stat) = fs::fstat(file)
    {
        _ = fs::chmod(own_link(file), Mode::from_raw_mode(stat.st_mode | taken));
    }
}
