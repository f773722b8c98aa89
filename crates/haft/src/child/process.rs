//! Both ends of the exchange with a child.

use std::{
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Serialize, de::DeserializeOwned};

use super::{Budget, Ended, role::Role};
use crate::{Cancel, Error, Result};

/// How often the wait for the child looks at whether the call was cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The first line of a reply. The length tells a whole reply from one that a death cut short.
#[derive(Serialize, serde::Deserialize)]
struct Head<R> {
    reply: R,
    length: usize,
}

/// Has a child in `role`, whose `main` calls [`serve`], work on `request` and `input`. This blocks,
/// and the child is gone by the time that it returns.
pub(crate) fn run<R: DeserializeOwned>(
    role: &Role,
    request: &impl Serialize,
    input: &[u8],
    budget: Budget,
    cancel: &Cancel,
) -> Result<Ended<R>> {
    cancel.check()?;
    let line = serde_json::to_string(request)? + "\n";
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut child = role
        .start(&serde_json::to_string(&budget)?, theirs.into())
        .map_err(|error| Error::from(error).about(format!("`{}` did not start", role.name)))?;
    let reply = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || {
            let mut reply = Vec::new();
            // These fail when the child has died, which the incomplete reply then shows.
            _ = ours.write_all(line.as_bytes()).and_then(|()| ours.write_all(input));
            _ = ours.shutdown(Shutdown::Write);
            _ = ours.take(budget.reply as u64 + 1).read_to_end(&mut reply);
            // Nobody listens any more if the time is up.
            _ = sender.send(reply);
        });
        let reply = wait(&receiver, budget.time, cancel);
        // Its death also ends the thread. These fail only if the host has reaped it already.
        _ = child.kill();
        _ = child.wait();
        reply
    })?;
    Ok(match reply {
        None => Ended::TimedOut,
        Some(reply) if reply.len() > budget.reply => Ended::TooLong,
        Some(reply) => decode(reply).unwrap_or(Ended::Died),
    })
}

/// The reply, or `None` if the time ran out.
fn wait(
    reply: &mpsc::Receiver<Vec<u8>>,
    time: Duration,
    cancel: &Cancel,
) -> Result<Option<Vec<u8>>> {
    let deadline = Instant::now() + time;
    while Instant::now() < deadline {
        match reply.recv_timeout(POLL_INTERVAL) {
            Ok(reply) => return Ok(Some(reply)),
            Err(RecvTimeoutError::Timeout) => cancel.check()?,
            Err(RecvTimeoutError::Disconnected) => return Ok(Some(Vec::new())),
        }
    }
    Ok(None)
}

fn decode<R: DeserializeOwned>(mut reply: Vec<u8>) -> Option<Ended<R>> {
    let end = memchr::memchr(b'\n', &reply)?;
    let head: Head<R> = serde_json::from_slice(&reply[..end]).ok()?;
    reply.drain(..=end);
    (reply.len() == head.length).then_some(Ended::Replied(head.reply, reply))
}

/// The child's whole life. Its stdin is a socket, which carries the reply too, so that nothing
/// that a parser prints can get mixed into it.
pub(crate) fn serve<Q: DeserializeOwned, R: Serialize>(
    budget: &OsStr,
    work: impl FnOnce(Q, Vec<u8>) -> (R, Vec<u8>),
) -> io::Result<()> {
    let budget: Budget = serde_json::from_slice(budget.as_encoded_bytes())?;
    // The limit on processor time ends a child whose parent was killed.
    let seconds = budget.time.as_secs() + 2;
    for (resource, most) in
        [(Resource::Data, budget.memory), (Resource::Cpu, seconds), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let mut socket = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut line = String::new();
    socket.read_line(&mut line)?;
    let mut input = Vec::new();
    socket.read_to_end(&mut input)?;

    let (reply, bytes) = work(serde_json::from_str(&line)?, input);
    let mut head = serde_json::to_vec(&Head { reply, length: bytes.len() })?;
    head.push(b'\n');
    socket.get_mut().write_all(&head)?;
    socket.get_mut().write_all(&bytes)
}
