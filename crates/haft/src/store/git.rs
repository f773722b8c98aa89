//! Asking git, and other programs of the system, a question.

use std::{
    io::{Read, Write},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::call::path;

/// A repository can make git wait for ever, by naming a pipe in its config.
const TIMEOUT: Duration = Duration::from_secs(5);

/// A git query, to be run outside any sandbox and perhaps in a repository that a command made. So
/// it must be one that neither reads the work tree nor writes: those can start filters and hooks.
pub(crate) fn command(root: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(root).args(["-c", "core.fsmonitor=false"]).args(arguments);
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    // A partial clone would otherwise fetch what it lacks, with a command of its own choosing.
    command.env("GIT_ALLOW_PROTOCOL", "none").env("GIT_NO_LAZY_FETCH", "1");
    command
}

/// The output of [`command`].
pub(crate) fn git(root: &Path, arguments: &[&str]) -> Vec<u8> {
    query(&mut command(root, arguments))
}

/// The output of a program, or none if it fails to start or takes too long.
pub(crate) fn query(command: &mut Command) -> Vec<u8> {
    converse(command, Vec::new(), TIMEOUT)
}

/// Like [`query`], for a program that reads its questions from standard input.
pub(crate) fn converse(command: &mut Command, input: Vec<u8>, timeout: Duration) -> Vec<u8> {
    command.env("PATH", path::SYSTEM_PROGRAMS);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut child) = command.spawn() else { return Vec::new() };
    if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
        _ = thread::Builder::new().spawn(move || stdin.write_all(&input));
    }
    let (send, receive) = mpsc::channel();
    if let Some(mut stdout) = child.stdout.take() {
        _ = thread::Builder::new().spawn(move || {
            let mut output = Vec::new();
            _ = stdout.read_to_end(&mut output);
            _ = send.send(output);
        });
    }
    let output = receive.recv_timeout(timeout).unwrap_or_default();
    _ = child.kill();
    _ = child.wait();
    output
}
