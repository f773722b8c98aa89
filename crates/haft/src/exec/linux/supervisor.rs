//! The process that starts one command, and sees to it that nothing of the command is left.

use std::{
    io,
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, WaitOptions},
};

use super::{
    family::Family,
    root, starter,
    wire::{self, Enclosure, Reply},
};
use crate::exec::Exit;

/// How long processes have to clean up after `SIGTERM`.
const GRACE: Duration = Duration::from_millis(500);

/// After a command, work on mounts waits this long. It would take a core from the call's reply.
pub(super) const TIME_TO_REPLY: Duration = Duration::from_millis(3);

struct Supervisor<'a> {
    socket: &'a UnixStream,
    isolated: bool,
    first: Pid,
    /// Readable when a child has ended.
    children: OwnedFd,
}

pub(super) fn run(socket: &UnixStream, isolated: bool) -> io::Result<()> {
    let (enclosure, _): (Enclosure, _) = wire::receive(socket)?;
    if isolated {
        scatter_process_ids();
    }
    let entered = if isolated { root::enter(&enclosure.steps) } else { Ok(()) };
    let children = adopt_children()?;
    let started = starter::start(entered.map(|()| &enclosure), socket);
    let reply: Reply = started.as_ref().map(|_| 0).map_err(ToString::to_string);
    // If haft has gone, the loop below finds that out and cleans up.
    _ = wire::send(socket, &reply, &[]);
    let (first, kept_open) = started?;
    let supervisor = Supervisor { socket, isolated, first, children };
    while supervisor.reap(true) {
        if supervisor.sleep(None) {
            supervisor.end_all();
            break;
        }
    }
    drop(kept_open);
    socket.shutdown(std::net::Shutdown::Both)?;
    // Our exit takes the namespaces down.
    if isolated {
        std::thread::sleep(TIME_TO_REPLY);
    }
    Ok(())
}

/// In a namespace of its own, every command would be process 2, and would take the id that an earlier
/// one has left in a lock file for a live process. Where this cannot be set, they stay as they are.
fn scatter_process_ids() {
    /// Below the lowest limit that systems have by default.
    const IDS: std::ops::Range<u32> = 300..30_000;
    // Supervisors are forked from one process, so a generator would give each the same number.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let last = IDS.start + now.subsec_micros() % (IDS.end - IDS.start);
    _ = std::fs::write("/proc/sys/kernel/ns_last_pid", last.to_string());
}

/// Makes orphans our children, and gives a descriptor that is readable when a child has ended.
fn adopt_children() -> io::Result<OwnedFd> {
    rustix::process::set_child_subreaper(Some(Pid::INIT))?;
    // SAFETY: the set is initialised before it is used, and `signalfd` gives a new descriptor.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

impl Supervisor<'_> {
    /// Collects the children that have ended, and says whether any are left.
    fn reap(&self, may_linger: bool) -> bool {
        let mut exit = None;
        let left = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.first => {
                    exit = Some(Exit::of(ExitStatus::from_raw(status.as_raw())))
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        if let Some(exit) = exit {
            _ = wire::send(self.socket, &Exit { lingering: left && may_linger, ..exit }, &[]);
        }
        left
    }

    /// Waits for a child to end, or without a `limit` for haft to hang up, and says if it has.
    fn sleep(&self, limit: Option<Duration>) -> bool {
        let mut fds =
            [PollFd::new(&self.children, PollFlags::IN), PollFd::new(self.socket, PollFlags::IN)];
        let watched = if limit.is_some() { 1 } else { 2 };
        _ = poll(
            &mut fds[..watched],
            limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref(),
        );
        _ = rustix::io::read(&self.children, &mut [0u8; 1024]);
        !fds[1].revents().is_empty()
    }

    fn end_all(&self) {
        let deadline = Instant::now() + GRACE;
        self.signal_all(Signal::TERM);
        while self.reap(false) {
            if Instant::now() > deadline {
                self.signal_all(Signal::KILL);
            }
            self.sleep(Some(Duration::from_millis(10)));
        }
    }

    fn signal_all(&self, signal: Signal) {
        if self.isolated {
            // SAFETY: `kill` has no preconditions. From PID 1, -1 is the rest of its namespace.
            unsafe { libc::kill(-1, signal.as_raw()) };
            return;
        }
        Family::of(rustix::process::getpid().as_raw_pid()).signal(signal);
    }
}
