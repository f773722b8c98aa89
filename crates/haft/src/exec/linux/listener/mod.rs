//! Hearing of each system call that would change a file, and holding it until that is safe.
//!
//! A command runs under a seccomp filter that stops it at those calls, and a thread of ours reads
//! them. If haft dies, they fail. So nothing is changed that the journal has not heard of.
//!
//! Another thread of the command can alter a path between our reading it and the kernel's. That is
//! good enough for undo, and is why this guards nothing: mounts and Landlock do.

mod calls;
pub(super) mod filter;
mod paths;

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

use self::{
    calls::{Call, ON_OPEN_FILES},
    paths::Resolver,
};
use crate::journal::{Operation, Thread, Veto};

/// Has the kernel run us on the core of the call that waits, and the reverse. Linux 6.6 has it.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Decides each call, and may take its time.
pub(super) type Audience = Box<dyn Fn(Thread, Option<Operation>) -> Result<(), Veto> + Send>;

/// Says whether the audience cares about the calls that are [`ON_OPEN_FILES`].
pub(super) type MindsOpenFiles = Box<dyn Fn() -> bool + Send>;

enum Reply {
    GoOn,
    /// The call is not made, and returns this.
    Done(Result<(), Errno>),
}

/// Serves a filter's descriptor on a new thread, until no process is left under it.
pub(super) fn listen(
    listener: OwnedFd,
    audience: Audience,
    minds_open_files: MindsOpenFiles,
) -> io::Result<()> {
    // SAFETY: this request takes a number. Where the kernel lacks it, calls are only slower.
    unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS as _, SYNC_WAKE_UP)
    };
    let serve = move || {
        let mut resolver = Resolver::default();
        while let Some(notice) = receive(&listener) {
            // Test runners cut back a temporary file several times for each test.
            let reply = if ON_OPEN_FILES.contains(&notice.data.nr.into()) && !minds_open_files() {
                Reply::GoOn
            } else {
                decide(&notice, &mut resolver, &audience)
            };
            send(&listener, notice.id, reply);
        }
    };
    thread::Builder::new().name("listener".into()).spawn(serve).map(drop)
}

fn decide(notice: &libc::seccomp_notif, resolver: &mut Resolver, audience: &Audience) -> Reply {
    let thread = Thread { id: notice.pid, call: notice.data.nr.into() };
    // We could not read its memory afterwards. It has nobody to hide from in the sandbox.
    if libc::c_long::from(notice.data.nr) == libc::SYS_prctl {
        return Reply::Done(Ok(()));
    }
    let operation = match (Call { thread, arguments: notice.data.args, resolver }).operation() {
        Ok(operation) => operation,
        Err(errno) => return Reply::Done(Err(errno)),
    };
    match audience(thread, operation) {
        Ok(()) => Reply::GoOn,
        Err(Veto::Loss) => Reply::Done(Err(Errno::PERM)),
        Err(Veto::Closed) => Reply::Done(Err(Errno::ACCESS)),
        Err(Veto::CrossesOver) => Reply::Done(Err(Errno::XDEV)),
        Err(Veto::Unsupported) => Reply::Done(Err(Errno::INVAL)),
    }
}

fn receive(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    loop {
        let mut fds = [PollFd::new(listener, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, None)).ok()?;
        if !fds[0].revents().contains(PollFlags::IN) {
            return None;
        }
        // SAFETY: all zeros is a valid notice, which is what the kernel asks to be given to fill in.
        unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV as _, &mut notice)
                == 0
            {
                return Some(notice);
            }
        }
        // With either of these, the caller was interrupted or killed, or we were.
        if !matches!(io::Error::last_os_error().raw_os_error(), Some(libc::ENOENT | libc::EINTR)) {
            return None;
        }
    }
}

fn send(listener: &OwnedFd, id: u64, reply: Reply) {
    let (error, flags) = match reply {
        Reply::GoOn => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Reply::Done(result) => (result.err().map_or(0, |errno| -errno.raw_os_error()), 0),
    };
    let response = libc::seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the response outlives the call. It fails only if the caller has gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND as _, &response) };
}
