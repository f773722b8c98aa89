//! Searches in the guest, and a command there as a [`Process`] on the host.

use std::{
    io::{self, Cursor, Read, Write},
    sync::Arc,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Remote;
use crate::{
    Command, Effects, Error, Files, Output, Result,
    commands::{Launched, Launching, Scene},
    exec::{Exit, Handle, Process},
    guest::{
        Mandate,
        wire::{CHUNK, Found, Launch, ProcessWork, Request, Started},
    },
    link::{Conversation, Name},
    policy::Site,
    tool::Deputy,
};

/// What `ssh` gives when it loses its connection.
const LOST: i32 = 255;

/// The most secrets that one command can have the host write down.
const MAX_HELD: usize = 1000;

impl Deputy for Remote {
    fn mandate(&self, files: &Files) -> Value {
        json!(Mandate::of(files))
    }

    fn search(&self, files: &Files, search: Value) -> Result<Output> {
        let conversation = self.begin(&Request::Search(Mandate::of(files), search))?;
        conversation.wait_unless(&files.cancel)?;
        let Found { text, notes, data } = conversation.outcome()?;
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
        let folder = cwd.as_deref().unwrap_or(files.judge.cwd());
        if files.mounts().guest_at(folder).is_none() {
            return Err(files.blame(folder, Error::invalid("commands run only in the guest.")));
        }
        let Command { line, words, env, sandboxed, configured, .. } = command.clone();
        let cwd = cwd.map(Name::of);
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
        let conversation = self.begin(&Request::Launch(Mandate::of(files), launch))?;
        conversation.wait_unless(&files.cancel)?;
        if conversation.outcome::<Started>()? == Started::NotWithoutLeave {
            return Ok(Launching::Wants(Effects::none().with(command.run_effect(false))));
        }

        let running = Running { launch: Arc::new(conversation), site: files.judge.site.clone() };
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
    launch: Arc<Conversation>,
    site: Arc<Site>,
}

impl Running {
    fn tell(&self, work: ProcessWork, bytes: Vec<u8>) -> Result<Conversation> {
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

impl Scene for Running {
    fn hints(&self, output: &str) -> Vec<String> {
        self.ask(ProcessWork::Hints(output.to_owned())).unwrap_or_default()
    }

    fn close(&self) -> Vec<String> {
        let (notes, held): (_, Vec<Name>) = self
            .ask(ProcessWork::Close)
            .unwrap_or_else(|error| (vec![error.to_string()], Vec::new()));
        let held = held.into_iter().take(MAX_HELD).map(Name::into_path);
        for path in held.filter(|path| self.site.mounts.guest_at(path).is_some()) {
            self.site.mark_held(&path);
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
