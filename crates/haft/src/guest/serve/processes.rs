//! Running the host's commands.

use std::{
    collections::HashMap,
    io::{self, Read, Write},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    Error, Files, Result,
    backend::Backend,
    exec::{
        Exit, Handle, Invocation, Launched, Launching, Monitor, Process, launch::SandboxReport,
    },
    guest::{
        connection::{Channel, WirePath},
        wire::{ProcessWork, Started},
    },
    policy::Question,
    workspace::Watching,
};

/// How long a command may take to start.
const START_TIMEOUT: Duration = Duration::from_secs(5);

/// What a pipe holds.
const PIPE: usize = 64 << 10;

/// The commands, by the number of the conversation that launched each.
#[derive(Default)]
pub(super) struct Processes(Mutex<HashMap<u64, Arc<Running>>>);

/// What a command waits for, and where the answer goes.
type Asked = (Question, mpsc::Sender<Result<()>>);

struct Running {
    /// Whoever passes its questions on to the host takes this.
    questions: Mutex<Option<mpsc::Receiver<Asked>>>,
    input: Mutex<Option<Box<dyn Write + Send>>>,
    output: Mutex<Box<dyn Read + Send>>,
    errors: Mutex<Box<dyn Read + Send>>,
    handle: Arc<dyn Handle>,
    monitor: Option<Arc<dyn Monitor>>,
    sandbox: Option<Arc<dyn SandboxReport>>,
    files: Files,
    /// Set once the first process has ended.
    exit: OnceLock<Exit>,
    /// Set once they all have.
    gone: OnceLock<()>,
    /// Whether it has been cleaned up after.
    is_closed: AtomicBool,
}

impl Processes {
    /// Starts a command, and returns once the host has let go of it and it has been seen out.
    pub(super) fn launch(
        &self,
        backend: &dyn Backend,
        files: &Files,
        invocation: &Invocation,
        watching: &Watching,
        host: &Channel,
    ) -> Result<()> {
        let _looking = files.keep_looking_for_secrets()?;
        let (ask, questions) = mpsc::channel();
        let has_started = Arc::new(AtomicBool::new(false));
        let may_ask = has_started.clone();
        let consent = Arc::new(move |question: &Question| {
            let (answer, answered) = mpsc::channel();
            _ = ask.send((question.clone(), answer));
            // The host listens only once the command has started, which may be what is waiting.
            let early = answered.recv_timeout(START_TIMEOUT).ok();
            let answer = early.or_else(|| may_ask.load(Relaxed).then(|| answered.recv().ok())?);
            answer.unwrap_or_else(|| Err(Error::denied("nobody can be asked.")))
        });
        let Launching::Started(Launched { process, sandbox }) =
            backend.launch(files, invocation, watching, consent)?
        else {
            host.answer(Ok(Started::NeedsMoreSandbox));
            return Ok(());
        };
        let Process { input, output, errors, handle, monitor, .. } = process.surveyed(files);
        has_started.store(true, Relaxed);
        let running = Arc::new(Running {
            questions: Mutex::new(Some(questions)),
            input: Mutex::new(input),
            output: Mutex::new(output),
            errors: Mutex::new(errors.unwrap_or_else(|| Box::new(io::empty()))),
            handle,
            monitor,
            sandbox,
            files: files.clone(),
            exit: OnceLock::new(),
            gone: OnceLock::new(),
            is_closed: AtomicBool::new(false),
        });
        self.0.lock().insert(host.id, running.clone());
        host.answer(Ok(Started::Yes));
        // Nothing more is sent on this channel, so this waits for its end.
        _ = host.receive::<()>();

        self.0.lock().remove(&host.id);
        *running.questions.lock() = None;
        // Even with the host gone, what the command has left has to be seen to.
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
            Ok((running.files.survey.version(), chunk))
        };
        let monitor =
            || running.monitor.as_ref().ok_or_else(|| Error::failed("it has no sandbox."));
        match work {
            ProcessWork::ReadOutput => host.answer_with(read(&running.output)),
            ProcessWork::ReadErrors => host.answer_with(read(&running.errors)),
            ProcessWork::Write => {
                running.input.lock().iter_mut().try_for_each(|input| input.write_all(bytes))?;
                host.answer(Ok(()));
            }
            ProcessWork::CloseInput => *running.input.lock() = None,
            ProcessWork::Wait => host.answer(Ok(running.wait())),
            ProcessWork::WaitAll => {
                running.wait_all();
                host.answer(Ok(running
                    .handle
                    .failure()
                    .map(|it| (it.kind(), it.message().to_owned()))));
            }
            ProcessWork::Questions => {
                let questions = running.questions.lock().take();
                // They end when the command is dropped.
                drop(running);
                for (question, answer) in questions.into_iter().flatten() {
                    host.answer(Ok(question));
                    _ = answer.send(host.outcome());
                }
            }
            ProcessWork::Kill => running.kill(),
            ProcessWork::CpuTime => host.answer(Ok(monitor()?.cpu_time())),
            ProcessWork::Freeze(yes) => host.answer(monitor().map(|it| it.freeze(yes))),
            ProcessWork::Servers => host.answer(Ok(monitor()?.servers())),
            ProcessWork::Publish(port) => host.answer(monitor()?.publish(port)),
            ProcessWork::Connect(server) => {
                let socket = monitor()?.connect(server)?;
                host.answer(Ok(()));
                _ = host.relay(&socket.into(), false);
            }
            ProcessWork::Hints(output, has_failed) => {
                host.answer(Ok(running
                    .sandbox
                    .as_ref()
                    .map(|it| it.hints(&output, has_failed))
                    .unwrap_or_default()));
            }
            ProcessWork::Close => {
                let notes = running.close();
                let sticky = running.files.evaluator.paths.sticky_secrets.persisted()?;
                host.answer(Ok((notes, Vec::from_iter(sticky.iter().map(WirePath::of)))));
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
        let sandbox = self.sandbox.as_ref().filter(|_| !self.is_closed.swap(true, Relaxed));
        sandbox.map(|sandbox| sandbox.close()).unwrap_or_default()
    }
}
