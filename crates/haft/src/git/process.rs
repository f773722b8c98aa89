//! Asking git, or another program of the system, a question.

use std::{
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Output, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    Error, Result,
    call::path::SYSTEM_PROGRAMS,
    wording::{clip, one_line},
};

/// A repository can make git wait for ever, by naming a pipe in its config.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

/// How much of a program's standard error is read.
const MAX_COMPLAINT: u64 = 4 << 10;

/// A git query. It must be one that neither reads the work tree nor writes, since those can start
/// filters and hooks.
pub(super) fn git_command(root: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(root).args(["-c", "core.fsmonitor=false"]).args(arguments);
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    // A partial clone would otherwise fetch what it lacks, with a command of its own choosing.
    command.env("GIT_ALLOW_PROTOCOL", "none").env("GIT_NO_LAZY_FETCH", "1");
    command
}

/// The lines that a git query prints, less the empty ones.
pub(super) fn git_lines(root: &Path, arguments: &[&str]) -> Result<Vec<String>> {
    let output = run(git_command(root, arguments), Vec::new(), TIMEOUT)?;
    let lines = output.lines().filter(|line| !line.is_empty());
    Ok(lines.map(|line| line.to_str_lossy().into_owned()).collect())
}

/// The full name of the branch that is checked out, if one is.
pub(super) fn current_branch(root: &Path) -> Result<Option<String>> {
    let name = git_lines(root, &["branch", "--show-current"])?.pop();
    Ok(name.map(|name| format!("refs/heads/{name}")))
}

/// The output of a program that is given `input`, and succeeds in time.
pub(super) fn run(mut command: Command, input: Vec<u8>, timeout: Duration) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let failed = |problem: String| Error::failed(format!("{program} {problem}."));
    command.env("PATH", SYSTEM_PROGRAMS).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child =
        command.spawn().map_err(|error| failed(format!("could not be started: {error}")))?;

    let group = Pid::from_child(&child);
    let (sender, ended) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(communicate(child, &input)))?;
    let Ok(output) = ended.recv_timeout(timeout) else {
        // It fails only if the program has ended after all.
        _ = kill_process_group(group, Signal::KILL);
        return Err(failed(format!("did not answer within {timeout:?}")));
    };
    let output = output.map_err(|error| failed(format!("could not be heard: {error}")))?;
    if !output.status.success() {
        let complaint = output.stderr.lines().next().unwrap_or_default().to_str_lossy();
        let complaint = clip(complaint.trim_end_matches('.'), 300);
        return Err(failed(format!("failed with {}: {}", output.status, one_line(&complaint))));
    }
    Ok(output.stdout)
}

/// Writes and reads at the same time, since a program may fill a pipe before it reads on.
fn communicate(mut child: Child, input: &[u8]) -> io::Result<Output> {
    let mut stdin = child.stdin.take().expect("it is piped");
    let mut stderr = child.stderr.take().expect("it is piped");
    thread::scope(|scope| {
        // If the program stops reading, its exit status says why.
        thread::Builder::new().spawn_scoped(scope, move || stdin.write_all(input))?;
        let complaint = thread::Builder::new().spawn_scoped(scope, move || {
            let mut complaint = Vec::new();
            stderr.by_ref().take(MAX_COMPLAINT).read_to_end(&mut complaint)?;
            io::copy(&mut stderr, &mut io::sink()).map(|_| complaint)
        })?;
        let output = child.wait_with_output()?;
        Ok(Output { stderr: complaint.join().expect("reading does not panic")?, ..output })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(script: &str, timeout: Duration) -> String {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, Vec::new(), timeout).unwrap_err().to_string()
    }

    #[test]
    fn a_failure_is_no_answer() {
        let said = failure("echo half; echo 'fatal: no.' >&2; exit 3", Duration::from_secs(60));
        assert_eq!(said, "sh failed with exit status: 3: fatal: no.");
        let said = failure("echo half; sleep 60", Duration::from_millis(50));
        assert_eq!(said, "sh did not answer within 50ms.");
        let missing = run(Command::new("no-such-program"), Vec::new(), TIMEOUT).unwrap_err();
        assert!(missing.message().contains("could not be started"), "{missing}");
    }
}
