//! The process that starts one command, and sees to it that nothing of the command is left.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, FromRawFd, OwnedFd},
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::PathBuf,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::Access,
    process::{DumpableBehavior, Pid, Signal, WaitOptions},
};

use super::{
    family::Family,
    guard::filter::Filter,
    restrict::Lockdown,
    root::Root,
    wire::{self, Reply, Sockets, SpawnSpec, Step},
};
use crate::exec::{Exit, environment::value};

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
    let (early, _): (Vec<Step>, _) = wire::receive(socket)?;
    let root = if isolated { Root::begin(&early) } else { Ok(None) };
    let (spec, mut streams): (SpawnSpec, _) = wire::receive(socket)?;
    let kept_open = streams.split_off(streams.len().min(3));
    let streams = streams.try_into().map_err(|_| io::Error::other("too many open files"))?;
    let built = root.and_then(|root| root.map_or(Ok(()), |root| root.finish(&spec.steps)));
    let started = built.and_then(|()| start(spec, streams, socket));
    let reply: Reply = started.as_ref().map(|_| 0).map_err(ToString::to_string);
    // If haft has gone, the loop below finds that out and cleans up.
    _ = wire::send(socket, &reply, &[]);
    let (first, children) = started?;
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

fn start(
    spec: SpawnSpec,
    [input, output, errors]: [OwnedFd; 3],
    socket: &UnixStream,
) -> io::Result<(Pid, OwnedFd)> {
    // SAFETY: the set is initialised before it is used, and `signalfd` gives a new descriptor.
    let children = unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => return Err(io::Error::last_os_error()),
            fd => OwnedFd::from_raw_fd(fd),
        }
    };
    // Without a PID namespace, this is what brings orphans back to us.
    rustix::process::set_child_subreaper(Some(Pid::INIT))?;
    let lockdown = spec.access.as_ref().map(|it| Lockdown::prepare(it, spec.guarding.is_some()));
    let mut restraints = lockdown.transpose()?;
    let mut heard = None;
    if let Some(guarding) = spec.guarding {
        let first = restraints.as_mut().and_then(|it| it.filter.take()).unwrap_or_default();
        heard = Some((Filter::after(first, guarding)?, socket.try_clone()?));
    }
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    let [program, arguments @ ..] = &spec.arguments[..] else {
        return Err(io::Error::other("the command is empty"));
    };
    // With no mounts, the first that we can see may be one that it cannot.
    let is_mounted = spec.access.as_ref().is_some_and(|it| it.sockets == Sockets::Contained);
    let mut command =
        Command::new(if is_mounted { locate(program, &spec.env) } else { program.into() });
    command.arg0(program);
    command.args(arguments).current_dir(&spec.cwd).env_clear().envs(spec.env);
    command.stdin(input).stdout(output).stderr(errors);
    // SAFETY: this process has one thread, so its child may do anything before `exec`. The set is
    // initialised before it is used.
    unsafe {
        command.pre_exec(move || {
            let mut none: libc::sigset_t = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            rustix::process::setsid()?;
            restraints.take().map_or(Ok(()), Lockdown::apply)?;
            match &heard {
                Some((filter, socket)) => {
                    // The guard has to read the very first path, which is the program's.
                    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
                    wire::send(socket, &Reply::Ok(0), &[filter.apply()?.as_fd()])
                }
                None => Ok(()),
            }
        })
    };
    let child = command
        .spawn()
        .map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    Ok((Pid::from_child(&child), children))
}

/// Where `PATH` has a program. Left to the child, each folder that it tried would wait for the guard.
fn locate(program: &OsStr, env: &[(OsString, OsString)]) -> PathBuf {
    let folders = value(env, "PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/'));
    let folders = folders.into_iter().flat_map(std::env::split_paths);
    let mut files =
        folders.take_while(|folder| folder.is_absolute()).map(|folder| folder.join(program));
    let can_run =
        |file: &PathBuf| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file();
    files.find(can_run).unwrap_or_else(|| program.into())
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
