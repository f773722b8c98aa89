//! Reading a PDF in a child process, which is limited in time and memory.

#[cfg(test)]
mod tests;

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use haft_extract::pdf::{self, ADVICE, Parsed};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{
    Cancel, Error, ErrorKind, Result,
    exec::role::{Role, role},
    wording,
};

role!(static READER = ("haft-pdf", "HAFT_PDF_READER", serve));

/// What reading one file may take.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Budget {
    pub time: Duration,
    /// The bytes that the child may allocate.
    pub memory: u64,
    pub pages: usize,
    /// The bytes of the child's reply, which is nearly all text.
    pub text: usize,
}

pub(super) const BUDGET: Budget =
    Budget { time: Duration::from_secs(30), memory: 1 << 30, pages: 5000, text: 16 << 20 };

/// How often the wait for the child looks at whether the call was cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Has a child read `body`. The child is gone by the time that this returns.
pub(super) fn parse(body: &[u8], budget: Budget, cancel: &Cancel) -> Result<Parsed> {
    cancel.check()?;
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut child =
        READER.start(&serde_json::to_string(&budget)?, theirs.into()).map_err(|error| {
            Error::from(error).about("The PDF reader did not start").with_hint(ADVICE)
        })?;
    let reply = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || {
            let mut reply = Vec::new();
            // These fail when the child has died, which the incomplete reply then shows.
            _ = ours.write_all(body).and_then(|()| ours.shutdown(Shutdown::Write));
            _ = ours.take(budget.text as u64 + 1).read_to_end(&mut reply);
            // Nobody listens any more if the time is up.
            _ = sender.send(reply);
        });
        let reply = wait(&receiver, budget.time, cancel);
        // Its death also ends the thread. These fail only if the host has reaped it already.
        _ = child.kill();
        _ = child.wait();
        reply
    })?;
    if reply.len() > budget.text {
        let limit = wording::size(budget.text);
        return Err(Error::limit(format!("The PDF has more than {limit} of text. {ADVICE}")));
    }
    serde_json::from_slice(&reply).map_err(|_| {
        let limit = wording::size(budget.memory);
        Error::failed(format!("The PDF is damaged, or needs over {limit} of memory. {ADVICE}"))
    })
}

fn wait(reply: &mpsc::Receiver<Vec<u8>>, time: Duration, cancel: &Cancel) -> Result<Vec<u8>> {
    let deadline = Instant::now() + time;
    while Instant::now() < deadline {
        match reply.recv_timeout(POLL_INTERVAL) {
            Ok(reply) => return Ok(reply),
            Err(RecvTimeoutError::Timeout) => cancel.check()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::failed(format!("The PDF reader gave no reply. {ADVICE}")));
            }
        }
    }
    Err(Error::new(ErrorKind::Timeout, format!("The PDF was not read within {time:?}. {ADVICE}")))
}

/// The child's whole life. Its stdin is a socket, which carries the reply too, so that nothing
/// that a parser prints can get mixed into it.
fn serve(budget: &OsStr) -> io::Result<()> {
    let budget: Budget = serde_json::from_slice(budget.as_encoded_bytes())?;
    // The limit on processor time ends a child whose parent was killed.
    let seconds = budget.time.as_secs() + 2;
    for (resource, most) in
        [(Resource::Data, budget.memory), (Resource::Cpu, seconds), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut body = Vec::new();
    socket.read_to_end(&mut body)?;
    let reply = pdf::parse(&body, budget.pages);
    socket.write_all(&serde_json::to_vec(&reply)?)
}
