//! Running the host's commands.

use std::{
    collections::HashMap,
    io::{
        Read, Write, {self},
    },
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::{
    Command, Error, Files, Result,
    commands::{Launched, Launching, SandboxReport, launch},
    exec::{Exit, Handle, Process},
    guest::wire::{Launch, ProcessWork, Started},
    link::{Channel, WirePath},
    policy::WorkspacePaths,
};

/// What a pipe holds.
const PIPE: usize = 64 << 10;

/// The commands, by the number of the conversation that launched each.
#[derive(Default)]
pub(super) struct Processes(Mutex<HashMap<u64, Arc<Running>>>);

struct Running {
    input: Mutex<Option<Box<dyn Write + Send>>>,
    output: Mutex<Box<dyn Read + Send>>,
    errors: Mutex<Box<dyn Read + Send>>,
    handle: Arc<dyn Handle>,
    view: Option<Arc<dyn SandboxReport>>,
    paths: Arc<WorkspacePaths>,
    exit: OnceLock<Exit>,
    gone: OnceLock<()>,
    is_closed: AtomicBool,
}

impl Processes {
    /// Starts a command, and returns once the host has let go of it and it has been seen out.
    pub(super) fn launch(&self, files: &Files, asked: Launch, host: &Channel) -> Result<()> {
        let Launch { line, words, cwd, env, sandboxed, configured, script, .. } = asked;
        let cwd = cwd.map(WirePath::into_path);
        let command = Command { words, cwd, env, sandboxed, configured, ..Command::shell(line) };
        let launching = launch(files, &command, &script, asked.has_input, asked.merges_output)?;
        let Launching::Started(Launched { process, view }) = launching else {
            host.answer(Ok(Started::NotWithoutLeave));
            return Ok(());
        };
        let Process { input, output, errors, handle, .. } = process;
        let running = Arc::new(Running {
            input: Mutex::new(input),
            output: Mutex::new(output),
            errors: Mutex::new(errors.unwrap_or_else(|| Box::new(io::empty()))),
            handle,
            view,
            paths: files.evaluator.paths.clone(),
            exit: OnceLock::new(),
            gone: OnceLock::new(),
            is_closed: AtomicBool::new(false),
        });
        self.0.lock().insert(host.id, running.clone());
        host.answer(Ok(Started::Yes));
        _ = host.receive::<()>();

        self.0.lock().remove(&host.id);
        // Even with the host gone, a hook that the command planted must be set aside.
        running.kill();
        running.close();
        Ok(())
    }

    pub(super) fn work(
        &self,
        id: u64,
        work: ProcessWork,
        bytes: &[u8],
        host: &Channel,
    ) -> Result<()> {
        let running =
            self.0.lock().get(&id).cloned().ok_or_else(|| Error::failed("it has ended."))?;
        let read = |stream: &Mutex<Box<dyn Read + Send>>| {
            let mut chunk = vec![0; PIPE];
            let length = stream.lock().read(&mut chunk)?;
            chunk.truncate(length);
            Ok(((), chunk))
        };
        match work {
            ProcessWork::ReadOutput => host.answer_with(read(&running.output)),
            ProcessWork::ReadErrors => host.answer_with(read(&running.errors)),
            ProcessWork::Write => {
                running.input.lock().iter_mut().try_for_each(|input| input.write_all(bytes))?;
                host.answer(Ok(()));
            }
            ProcessWork::CloseInput => *running.input.lock() = None,
            ProcessWork::Wait => host.answer(Ok(running.wait())),
            ProcessWork::WaitAll => host.answer(Ok(running.wait_all())),
            ProcessWork::Kill => running.kill(),
            ProcessWork::Hints(output) => {
                host.answer(Ok(running
                    .view
                    .as_ref()
                    .map(|it| it.hints(&output))
                    .unwrap_or_default()));
            }
            ProcessWork::Close => {
                let notes = running.close();
                host.answer(Ok((
                    notes,
                    Vec::from_iter(running.paths.marked_held().map(WirePath::of)),
                )));
            }
        }
        Ok(())
    }
}

impl Running {
    fn wait(&self) -> Exit {
        *self.exit.get_or_init(|| self.handle.wait())
    }

    fn wait_all(&self) -> &() {
        self.wait();
        self.gone.get_or_init(|| self.handle.wait_all())
    }

    /// Once it has gone, its number may be another process's.
    fn kill(&self) {
        if self.gone.get().is_none() {
            self.handle.kill();
        }
    }

    fn close(&self) -> Vec<String> {
        self.wait_all();
        let view = self.view.as_ref().filter(|_| !self.is_closed.swap(true, Relaxed));
        view.map(|view| view.close()).unwrap_or_default()
    }
}
