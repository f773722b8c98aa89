//! A server that is a process of ours: a message to a line.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::{mpsc, watch},
    time::timeout,
};

use super::{
    Upstream,
    inbox::{Inbox, MAX_MESSAGE, too_large},
    launcher::Launcher,
};
use crate::{
    Error, Result,
    exec::{Handle, Launched, Process},
};

/// How many messages may wait for a server that is not reading.
const MAX_QUEUED: usize = 1024;

/// Bytes that are kept from the end of a server's standard error.
const STDERR_TAIL: usize = 16 << 10;

/// How many of those go into the error when it exits.
const STDERR_QUOTE: usize = 1000;

/// How long a server has to end by itself once its input or its output is closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// How long killed processes may take to go.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// Kills the process, and all that it started, when it is dropped.
struct KillOnDrop(Arc<dyn Handle>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill();
    }
}

/// How a server ended, once none of its processes is left.
type Ending = watch::Receiver<Option<Error>>;

pub(super) struct Local {
    /// `None` closes the server's input.
    outgoing: mpsc::Sender<Option<String>>,
    process: KillOnDrop,
    ending: Ending,
}

impl Local {
    pub(super) async fn start(
        launcher: Arc<Launcher>,
        name: &str,
        server: &Upstream,
        command: &[String],
        inbox: Arc<Inbox>,
    ) -> Result<Local> {
        let name = name.to_owned();
        let server = server.clone();
        let command = command.to_vec();
        let own = inbox.clone();
        let start = move || spawn_waiter(launcher.launch(&name, &server, &command)?, name, own);
        let started = tokio::task::spawn_blocking(start).await.map_err(|_| Error::cancelled())?;
        let ([input, output], process, ending) = started?;

        // On the executor's own threads, a call costs no switch to another and back.
        let (outgoing, queued) = mpsc::channel(MAX_QUEUED);
        tokio::spawn(write(pipe::Sender::from_owned_fd(input)?, queued));
        let output = pipe::Receiver::from_owned_fd(output)?;
        let replies = outgoing.downgrade();
        let handle = process.0.clone();
        let mut end = ending.clone();
        tokio::spawn(async move {
            let why = match read(output, &inbox, replies).await {
                Ok(()) => ended(&mut end, EXIT_TIMEOUT).await,
                Err(error) => Some(error),
            };
            inbox.close(why.unwrap_or_else(|| Error::failed("it closed its output.")));
            handle.kill();
        });
        Ok(Local { outgoing, process, ending })
    }

    /// Says whether there was room. If the server has gone, its reader fails the request.
    pub(super) fn send(&self, message: String) -> bool {
        !matches!(self.outgoing.try_send(Some(message)), Err(mpsc::error::TrySendError::Full(_)))
    }

    pub(super) async fn close(&self) {
        let mut ending = self.ending.clone();
        _ = self.outgoing.try_send(None);
        if ended(&mut ending, EXIT_TIMEOUT).await.is_none() {
            self.process.0.kill();
            ended(&mut ending, KILL_TIMEOUT).await;
        }
    }
}

/// Has a thread wait for the server's end, and gives its input and its output.
fn spawn_waiter(
    launched: Launched,
    name: String,
    inbox: Arc<Inbox>,
) -> Result<([OwnedFd; 2], KillOnDrop, Ending)> {
    let Launched { process: Process { pipes, errors, handle, .. }, sandbox } = launched;
    let process = KillOnDrop(handle.clone());
    let (ended, ending) = watch::channel(None);
    let copy = |pipe: Weak<File>| pipe.upgrade()?.try_clone().ok().map(OwnedFd::from);
    let pipes = pipes.and_then(|(input, output)| Some([copy(input)?, copy(output)?]));
    let pipes = pipes.ok_or_else(|| Error::failed("only haft's own executors can run it."))?;
    thread::Builder::new().name("mcp-server".into()).spawn(move || {
        let why = wait_for_exit(&*handle, errors, &name, &inbox);
        for note in sandbox.iter().flat_map(|sandbox| sandbox.close()) {
            tracing::warn!(target: "haft", server = name, "{note}");
        }
        ended.send_replace(Some(why));
    })?;
    Ok((pipes, process, ending))
}

async fn ended(ending: &mut Ending, limit: Duration) -> Option<Error> {
    timeout(limit, ending.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
}

async fn write(mut input: pipe::Sender, mut queued: mpsc::Receiver<Option<String>>) -> Result<()> {
    while let Some(Some(message)) = queued.recv().await {
        input.write_all((message + "\n").as_bytes()).await?;
    }
    Ok(())
}

async fn read(
    output: pipe::Receiver,
    inbox: &Inbox,
    replies: mpsc::WeakSender<Option<String>>,
) -> Result<()> {
    let mut output = BufReader::with_capacity(64 << 10, output);
    loop {
        let mut line = Vec::new();
        if (&mut output).take(MAX_MESSAGE as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        if line.len() > MAX_MESSAGE {
            return Err(too_large());
        }
        for reply in inbox.receive(&line, None) {
            // Waiting for room could deadlock with a server that writes before it reads.
            if let Some(replies) = replies.upgrade() {
                _ = replies.try_send(Some(reply));
            }
        }
    }
}

/// Waits until nothing is left of a server, and says how it ended.
fn wait_for_exit(
    handle: &dyn Handle,
    errors: Option<Box<dyn Read + Send>>,
    name: &str,
    inbox: &Inbox,
) -> Error {
    let (code, said) = thread::scope(|scope| {
        let listen = || errors.map(|errors| drain_stderr(errors, name, inbox));
        let said = thread::Builder::new().spawn_scoped(scope, listen);
        let code = handle.wait().code;
        handle.kill();
        handle.wait_all();
        (code, said.ok().and_then(|said| said.join().ok()?).unwrap_or_default())
    });
    let said = inbox.secrets.hide(String::from_utf8_lossy(&said).trim());
    Error::failed(match &said[said.ceil_char_boundary(said.len().saturating_sub(STDERR_QUOTE))..] {
        "" => format!("it exited with code {code}."),
        said => format!("it exited with code {code}, after saying:\n{said}\n"),
    })
}

/// Drains standard error into the log, and gives its end.
fn drain_stderr(errors: impl Read, name: &str, inbox: &Inbox) -> Vec<u8> {
    let mut errors = io::BufReader::new(errors);
    let mut tail = Vec::new();
    loop {
        let start = tail.len();
        let mut line = (&mut errors).take(STDERR_TAIL as u64);
        if io::BufRead::read_until(&mut line, b'\n', &mut tail).unwrap_or(0) == 0 {
            return tail;
        }
        tracing::debug!(
            target: "haft",
            server = name,
            stderr = inbox.secrets.quote(&String::from_utf8_lossy(&tail[start..])),
            "server said",
        );
        if tail.len() > 2 * STDERR_TAIL {
            tail.drain(..tail.len() - STDERR_TAIL);
        }
    }
}
