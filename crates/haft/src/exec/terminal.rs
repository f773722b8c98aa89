//! Making a pseudo-terminal for a command.

use std::{io, os::fd::OwnedFd};

use haft_logs::{TERMINAL_COLUMNS, TERMINAL_ROWS};
use rustix::{
    fs::{self, Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

pub(super) struct Terminal {
    /// We write the program's input to this, and read its output.
    pub(super) ours: OwnedFd,
    pub(super) theirs: OwnedFd,
}

impl Terminal {
    pub(super) fn open() -> io::Result<Terminal> {
        let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
        let size =
            Winsize { ws_row: TERMINAL_ROWS, ws_col: TERMINAL_COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&theirs, size)?;
        Ok(Terminal { ours, theirs })
    }
}
