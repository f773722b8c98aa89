//! Searches in the guest, and a command there as a [`Process`] on the host.

use std::{
    io::{
        Cursor, Read, Write, {self},
    },
    sync::Arc,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Remote;
use crate::{
    Command, Effects, Error, Files, Find, Found, Output, Result,
    commands::{Launched, Launching, SandboxReport},
    exec::{Exit, Handle, Process},
    guest::{
        DelegatedPolicy,
        wire::{CHUNK, FoundLines, FoundPaths, Launch, ProcessWork, Request, Started},
    },
    link::{Channel, WirePath},
    policy::WorkspacePaths,
    runtime::Deputy,
    search::Grep,
};

/// What `ssh` gives when it loses its connection.
const LOST: i32 = 255;

/// The most secrets that one command can have the host write down.
const MAX_HELD: usize = 1000;

impl Deputy for Remote {
    fn policy(&self, files: &Files) -> Value {
        json!(DelegatedPolicy::of(files))
    }

    fn find(&self, files: &Files, query: &Find) -> Result<Found> {
        let channel = self.begin(&Request::Find(DelegatedPolicy::of(files), query.clone()))?;
        channel.wait_unless(&files.cancel)?;
        let FoundPaths { paths, total, notes } = channel.outcome()?;
        Ok(Found { paths: paths.into_iter().map(WirePath::into_path).collect(), total, notes })
    }

    fn grep(&self, files: &Files, query: &Grep) -> Result<Output> {
        let channel = self.begin(&Request::Grep(DelegatedPolicy::of(files), query.clone()))?;
        channel.wait_unless(&files.cancel)?;
        let FoundLines { text, notes, data } = channel.outcome()?;
        Ok(data.into_iter().fold(Output::text(text).with_notes(notes), Output::with_data))
    }

    fn launch(
        &self,
        files: &Files,
        command: &Command,
        script: &str,
        has_input: bool,
        merges_output: bool,
    ) -> Result<Launching> {
        let cwd = command.cwd.as_deref().map(|cwd| files.readable(cwd)).transpose()?;
        let folder = cwd.as_deref().unwrap_or(files.evaluator.cwd());
        if files.mounts().guest_at(folder).is_none() {
            return Err(files.with_path(folder, Error::invalid("commands run only in the guest.")));
        }
        let Command { line, words, env, sandboxed, configured, .. } = command.clone();
        let cwd = cwd.map(WirePath::of);
        let script = script.to_owned();
        let launch = Launch {
            line,
            words,
            cwd,
            env,
            sandboxed,
            configured,
            script,
            has_input,
            merges_output,
        };
        files.cancel.check()?;
        let channel = self.begin(&Request::Launch(DelegatedPolicy::of(files), launch))?;
        channel.wait_unless(&files.cancel)?;
        if channel.outcome::<Started>()? == Started::NotWithoutLeave {
            return Ok(Launching::Wants(Effects::none().with(command.run_effect(false))));
        }

        let running = Running { launch: Arc::new(channel), paths: files.evaluator.paths.clone() };
        let stream = |work| Stream { running: running.clone(), work, chunk: Cursor::default() };
        let mut process = Process::new(running.clone(), stream(ProcessWork::ReadOutput));
        if has_input {
            process = process.with_input(Input(running.clone()));
        }
        if !merges_output {
            process = process.with_errors(stream(ProcessWork::ReadErrors));
        }
        Ok(Launching::Started(Launched { process, view: Some(Arc::new(running)) }))
    }
}

/// It keeps to the connection that launched the command, since no later one knows of it.
#[derive(Clone)]
struct Running {
    launch: Arc<Channel>,
    paths: Arc<WorkspacePaths>,
}

impl Running {
    fn tell(&self, work: ProcessWork, bytes: Vec<u8>) -> Result<Channel> {
        self.launch.link.open(&Request::Process(self.launch.id, work), bytes)
    }

    fn ask<T: DeserializeOwned>(&self, work: ProcessWork) -> Result<T> {
        self.tell(work, Vec::new())?.outcome()
    }
}

impl Handle for Running {
    fn wait(&self) -> Exit {
        self.ask(ProcessWork::Wait).unwrap_or(Exit::new(LOST))
    }

    fn wait_all(&self) {
        _ = self.ask::<()>(ProcessWork::WaitAll);
    }

    fn kill(&self) {
        _ = self.tell(ProcessWork::Kill, Vec::new());
    }
}

impl SandboxReport for Running {
    fn hints(&self, output: &str) -> Vec<String> {
        self.ask(ProcessWork::Hints(output.to_owned())).unwrap_or_default()
    }

    fn close(&self) -> Vec<String> {
        let (notes, held): (_, Vec<WirePath>) = self
            .ask(ProcessWork::Close)
            .unwrap_or_else(|error| (vec![error.to_string()], Vec::new()));
        let held = held.into_iter().take(MAX_HELD).map(WirePath::into_path);
        for path in held.filter(|path| self.paths.mounts.guest_at(path).is_some()) {
            self.paths.mark_held(&path);
        }
        notes
    }
}

struct Stream {
    running: Running,
    work: ProcessWork,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let asked = self.running.tell(self.work.clone(), Vec::new());
            let answer = asked.and_then(|asked| asked.outcome_with::<()>());
            self.chunk = Cursor::new(answer.map_err(io::Error::other)?.1);
        }
        self.chunk.read(buffer)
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
