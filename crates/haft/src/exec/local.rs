//! Starting a program as it is, and connecting its streams.

use std::{
    fs::File,
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::PathBuf,
    process::{Child, Command},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Executor, Exit, Guarantees, Handle, Launch, Process, terminal::Terminal};
use crate::{Error, Result};

/// An [`Executor`] that confines nothing, so every command counts as unsandboxed.
///
/// Each command is a process group, which ends with its first process. One that leaves the group,
/// or is running when the host is killed, lives on.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Local;

impl Local {
    /// The executor.
    pub fn new() -> Local {
        Local
    }
}

impl Executor for Local {
    fn guarantees(&self) -> Guarantees {
        Guarantees {
            reason: Some("commands run without a sandbox here".into()),
            ..Guarantees::default()
        }
    }

    fn spawn(&self, launch: Launch) -> Result<Process> {
        let ([input, output, errors], ours) =
            if launch.has_terminal { terminal()? } else { pipes(&launch)? };
        let [program, arguments @ ..] = &launch.arguments[..] else {
            return Err(Error::invalid("The command is empty."));
        };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&launch.cwd).env_clear().envs(launch.env);
        if launch.has_terminal {
            give_a_session(&mut command);
        } else {
            command.process_group(0);
        }
        let child = command.stdin(input).stdout(output).stderr(errors).spawn();
        let child = child.map_err(|error| Error::from(error).about(program.display()))?;
        Ok(ours
            .into_process(Arc::new(Group { leader: Pid::from_child(&child), child: child.into() })))
    }
}

/// Makes the program's standard input its controlling terminal, from which Ctrl-C reaches it.
#[allow(unsafe_code, reason = "the standard library has no other way")]
fn give_a_session(command: &mut Command) {
    let take_terminal = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(take_terminal) };
}

struct Group {
    leader: Pid,
    child: Mutex<Child>,
}

impl Handle for Group {
    fn wait(&self) -> Exit {
        let status = self.child.lock().wait();
        self.kill();
        status.map_or(Exit::new(-1), Exit::of)
    }

    fn kill(&self) {
        _ = kill_process_group(self.leader, Signal::KILL);
    }
}

/// Our ends of a program's standard streams.
pub(super) struct Ends {
    input: Option<OwnedFd>,
    output: OwnedFd,
    errors: Option<io::PipeReader>,
}

fn terminal() -> io::Result<([OwnedFd; 3], Ends)> {
    let Terminal { ours, theirs } = Terminal::open()?;
    Ok(([theirs.try_clone()?, theirs.try_clone()?, theirs], Ends::of_terminal(ours)?))
}

/// Makes the three streams for a program, and our ends of them.
pub(super) fn pipes(launch: &Launch) -> io::Result<([OwnedFd; 3], Ends)> {
    let (their_input, input) = if launch.has_input {
        io::pipe().map(|(theirs, ours)| (theirs.into(), Some(ours.into())))?
    } else {
        (File::open("/dev/null")?.into(), None)
    };
    let (output, their_output) = io::pipe()?;
    let (errors, their_errors) = if launch.merges_output {
        (None, their_output.try_clone()?)
    } else {
        io::pipe().map(|(ours, theirs)| (Some(ours), theirs))?
    };
    Ok((
        [their_input, their_output.into(), their_errors.into()],
        Ends { input, output: output.into(), errors },
    ))
}

impl Ends {
    pub(super) fn of_terminal(ours: OwnedFd) -> io::Result<Ends> {
        Ok(Ends { input: Some(ours.try_clone()?), output: ours, errors: None })
    }

    /// The path of the program's side, if they are a terminal.
    #[allow(dead_code, reason = "for the Linux sandbox")]
    pub(super) fn terminal_name(&self) -> Option<PathBuf> {
        Some(rustix::pty::ptsname(&self.output, Vec::new()).ok()?.to_str().ok()?.into())
    }

    pub(super) fn into_process(self, handle: Arc<dyn Handle>) -> Process {
        let share = |pipe: OwnedFd| Arc::new(File::from(pipe));
        let input = self.input.map(share);
        let output = share(self.output);
        let pipes = input.as_ref().map(|input| (Arc::downgrade(input), Arc::downgrade(&output)));
        let process = Process { pipes, ..Process::sharing(handle, output) };
        let process = input.into_iter().fold(process, Process::with_input);
        self.errors.into_iter().fold(process, Process::with_errors)
    }
}
