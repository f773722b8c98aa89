//! A command in the guest as a [`Process`] on the host.

use std::{
    io::{self, Write},
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use serde::de::DeserializeOwned;

use super::Remote;
use crate::{
    Error, ErrorKind, Files, Result,
    exec::{
        Consent, Exit, Handle, Invocation, Launched, Launching, Monitor, Process, Server,
        launch::SandboxReport,
    },
    guest::{
        connection::{Channel, WirePath, chunks},
        delegated_policy::DelegatedPolicy,
        wire::{CHUNK, FoundSecrets, Launch, ProcessWork, Request, Started},
    },
    policy::{Question, WorkspacePaths},
    workspace::{Secrets, Survey},
};

/// What `ssh` gives when it loses its connection.
const LOST: i32 = 255;

/// The most secrets that one command can have the host write down.
const MAX_STICKY_SECRETS: usize = 1000;

/// `watch` is the serial of the watch that the command is to run under.
pub(super) fn launch(
    remote: &Remote,
    files: &Files,
    invocation: &Invocation,
    watch: Option<i64>,
    consent: Consent,
) -> Result<Launching> {
    let cwd = invocation.command.cwd.as_deref().map(|cwd| files.readable(cwd)).transpose()?;
    let folder = cwd.as_deref().unwrap_or(files.evaluator.cwd());
    if !files.mounts().find(folder).is_some_and(|mount| mount.is_remote) {
        return Err(files.with_path(folder, Error::invalid("commands run only in the guest.")));
    }
    let request = Request::Launch(DelegatedPolicy::of(files)?, Launch::new(invocation, cwd), watch);
    let channel = remote.begin(&request, &files.cancel)?;
    if channel.outcome::<Started>()? == Started::NeedsMoreSandbox {
        return Ok(Launching::NeedsMoreSandbox);
    }

    let running = Running {
        launch: Arc::new(channel),
        paths: files.evaluator.paths.clone(),
        failure: Arc::default(),
    };
    let questions = running.tell(ProcessWork::Questions, Vec::new())?;
    thread::Builder::new().spawn(move || {
        while let Ok(question) = questions.outcome::<Question>()
            && question.is_for_a_sandbox()
        {
            questions.answer(consent(&question));
        }
    })?;
    let stream = |work: ProcessWork| {
        let (running, survey) = (running.clone(), files.survey.clone());
        chunks(move || running.output(work.clone(), &survey))
    };
    let mut process = Process::new(running.clone(), stream(ProcessWork::ReadOutput));
    process.monitor = Some(Arc::new(running.clone()));
    if invocation.has_input {
        process = process.with_input(Input(running.clone()));
    }
    if !invocation.merges_output {
        process = process.with_errors(stream(ProcessWork::ReadErrors));
    }
    Ok(Launching::Started(Launched { process, sandbox: Some(Arc::new(running)) }))
}

/// It keeps to the connection that launched the command, since no later one knows of it.
#[derive(Clone)]
struct Running {
    launch: Arc<Channel>,
    paths: Arc<WorkspacePaths>,
    failure: Arc<OnceLock<Error>>,
}

impl Running {
    fn tell(&self, work: ProcessWork, bytes: Vec<u8>) -> Result<Channel> {
        self.launch.connection.open(&Request::Process(self.launch.id, work), bytes)
    }

    fn ask<T: DeserializeOwned>(&self, work: ProcessWork) -> Result<T> {
        self.tell(work, Vec::new())?.outcome()
    }

    /// Gives the next bytes, once we know of every credential that they may show.
    fn output(&self, work: ProcessWork, survey: &Survey) -> Result<Vec<u8>> {
        let (version, chunk) = self.tell(work, Vec::new())?.outcome_with()?;
        if !survey.has_taken_in(version) {
            survey.take_in(|| {
                let asked = self.launch.connection.open(&Request::Secrets, Vec::new())?;
                asked.outcome::<FoundSecrets>().map(Secrets::from)
            })?;
        }
        Ok(chunk)
    }
}

impl Handle for Running {
    fn wait(&self) -> Exit {
        self.ask(ProcessWork::Wait).unwrap_or(Exit::new(LOST))
    }

    fn wait_all(&self) {
        if let Ok(Some((kind, message))) =
            self.ask::<Option<(ErrorKind, String)>>(ProcessWork::WaitAll)
        {
            _ = self.failure.set(Error::new(kind, message));
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    fn kill(&self) {
        _ = self.tell(ProcessWork::Kill, Vec::new());
    }
}

impl Monitor for Running {
    fn cpu_time(&self) -> Duration {
        self.ask(ProcessWork::CpuTime).unwrap_or_default()
    }

    fn freeze(&self, yes: bool) {
        _ = self.ask::<()>(ProcessWork::Freeze(yes));
    }

    fn servers(&self) -> Vec<Server> {
        self.ask(ProcessWork::Servers).unwrap_or_default()
    }

    fn connect(&self, server: SocketAddr) -> Result<OwnedFd> {
        let channel = self.tell(ProcessWork::Connect(server), Vec::new())?;
        channel.outcome::<()>()?;
        let (ours, theirs) = UnixStream::pair()?;
        thread::Builder::new().spawn(move || channel.relay(&ours, true))?;
        Ok(theirs.into())
    }

    fn publish(&self, port: u16) -> Result<()> {
        self.ask(ProcessWork::Publish(port))
    }
}

impl SandboxReport for Running {
    fn hints(&self, output: &str, has_failed: bool) -> Vec<String> {
        self.ask(ProcessWork::Hints(output.to_owned(), has_failed)).unwrap_or_default()
    }

    fn close(&self) -> Vec<String> {
        let (mut notes, secrets): (Vec<String>, Vec<WirePath>) = match self.ask(ProcessWork::Close)
        {
            Ok(answer) => answer,
            Err(error) => return vec![error.to_string()],
        };
        for path in secrets.into_iter().take(MAX_STICKY_SECRETS).map(WirePath::into_path) {
            if self.paths.mounts.find(&path).is_some_and(|mount| mount.is_remote)
                && let Err(error) = self.paths.sticky_secrets.persist(&path)
            {
                notes.push(format!(
                    "haft could not note that a secret file is to stay closed: {error}."
                ));
            }
        }
        notes
    }
}

struct Input(Running);

impl Write for Input {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK)];
        let told = self.0.tell(ProcessWork::Write, chunk.into());
        told.and_then(|told| told.outcome()).map(|()| chunk.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        _ = self.0.tell(ProcessWork::CloseInput, Vec::new());
    }
}
