//! The supervisor's child, which confines itself, waits for a program, and becomes that.

use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::Command,
};

use rustix::{
    fs::Access,
    process::{DumpableBehavior, Pid},
};

use super::{
    guard::filter::Filter,
    restrict::Lockdown,
    wire::{self, Enclosure, Program, Reply, Sockets},
};
use crate::{exec::terminal::Terminal, policy::machine::value};

/// Starts the program that haft sends next. It gives the first process, and what is to stay open
/// until the last has gone. An error waits for the program too, since haft listens only after that.
pub(super) fn start(
    enclosure: io::Result<&Enclosure>,
    haft: &UnixStream,
) -> io::Result<(Pid, Vec<OwnedFd>)> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SAFETY: this process has one thread, so its child may do anything.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        pid => Pid::from_raw(pid),
    };
    let Some(child) = child else {
        let Err(error) = become_program(enclosure, haft, &theirs);
        _ = write!(theirs, "{error}");
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(127) }
    };
    drop(theirs);
    let ((), kept_open) = wire::receive(&ours)?;
    // `exec` closes the other end.
    let mut error = String::new();
    ours.read_to_string(&mut error)?;
    if error.is_empty() { Ok((child, kept_open)) } else { Err(io::Error::other(error)) }
}

fn become_program(
    enclosure: io::Result<&Enclosure>,
    haft: &UnixStream,
    supervisor: &UnixStream,
) -> io::Result<Infallible> {
    let confined = enclosure.and_then(|it| Ok((it, confine(it, haft)?)));
    let (Program { arguments, cwd, env }, fds) = wire::receive(haft)?;
    let mut fds = fds.into_iter();
    let mut streams = [fds.next(), fds.next(), fds.next()];
    wire::send(supervisor, &(), fds.next().as_ref().map(AsFd::as_fd).as_slice())?;
    let (Enclosure { access, .. }, terminal) = confined?;
    if let Some(terminal) = terminal {
        streams = std::array::from_fn(|_| terminal.try_clone().ok());
    }
    let [Some(input), Some(output), Some(errors)] = streams else {
        return Err(io::Error::other("too many open files"));
    };
    let [name, arguments @ ..] = &arguments[..] else {
        return Err(io::Error::other("the command is empty"));
    };

    // With no mounts, the first that we can see may be one that it cannot.
    let is_mounted = access.as_ref().is_some_and(|it| it.sockets == Sockets::Contained);
    let mut command = Command::new(if is_mounted { locate(name, &env) } else { name.into() });
    command.arg0(name).args(arguments).current_dir(cwd).env_clear().envs(env);
    command.stdin(input).stdout(output).stderr(errors);
    // The guard has to read the very first path, which is the program's.
    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    Err(io::Error::other(format!("{}: {}", name.display(), command.exec())))
}

/// Gives the program's side of its terminal, if it has one. After this, a call that the guard hears
/// would wait for ever, until haft has sent the program.
fn confine(enclosure: &Enclosure, haft: &UnixStream) -> io::Result<Option<OwnedFd>> {
    // SAFETY: the set is initialised before it is used.
    unsafe {
        let mut none: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        // A shell has these ignored in what it starts with `&`, which haft may be.
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::signal(libc::SIGQUIT, libc::SIG_DFL);
    }
    rustix::process::setsid()?;
    let terminal = enclosure.has_terminal.then(|| take_terminal(haft)).transpose()?;
    lock_down(enclosure, haft).map(|()| terminal)
}

/// It is made here, so that it has a name in the command's own `/dev/pts`.
fn take_terminal(haft: &UnixStream) -> io::Result<OwnedFd> {
    let Terminal { ours, theirs } = Terminal::open()?;
    rustix::process::ioctl_tiocsctty(&theirs)?;
    wire::send(haft, &Reply::Ok(0), &[ours.as_fd()]).map(|()| theirs)
}

fn lock_down(enclosure: &Enclosure, haft: &UnixStream) -> io::Result<()> {
    let Enclosure { access, guarding, .. } = enclosure;
    let lockdown = access.as_ref().map(|it| Lockdown::prepare(it, guarding.is_some()));
    let mut lockdown = lockdown.transpose()?;
    let Some(guarding) = *guarding else { return lockdown.map_or(Ok(()), Lockdown::apply) };
    let first = lockdown.as_mut().and_then(|it| it.filter.take()).unwrap_or_default();
    let filter = Filter::after(first, guarding)?;
    lockdown.map_or(Ok(()), Lockdown::apply)?;
    wire::send(haft, &Reply::Ok(0), &[filter.apply()?.as_fd()])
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
