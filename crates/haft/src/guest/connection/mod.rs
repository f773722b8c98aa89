//! Many conversations at once over one pair of byte streams.
//!
//! The host opens each conversation, and then the two sides take turns. So neither has to buffer
//! more than a message or two of any, and a slow reader holds up no other.

mod chunks;
mod message;
mod relay;

use std::{
    collections::HashMap,
    io::{self, BufWriter, Read, Write},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::{chunks::chunks, message::WirePath};
use crate::{Cancel, Error, Result, wording::size};

/// The most bytes in a message, and in what is attached to it.
pub(crate) const MAX_PART: usize = 256 << 20;

/// How often each side says that it is still there.
const BEAT: Duration = Duration::from_secs(1);

/// A peer that gets more messages ahead than this is not taking turns.
const MAX_AHEAD: usize = 4;

const OPEN: u8 = 1;
const MORE: u8 = 2;
const END: u8 = 3;
const ALIVE: u8 = 4;

/// On the wire: the kind, the conversation, the two lengths, and then the two parts.
#[derive(Default)]
struct Frame {
    kind: u8,
    id: u64,
    json: Vec<u8>,
    bytes: Vec<u8>,
}

/// Where a conversation's messages go, and what tells it that it has ended.
type Inbox = (SyncSender<Frame>, Cancel);

/// One end of a connection, which closes when this and all its conversations are dropped.
pub(crate) struct Connection {
    outbox: Sender<Frame>,
    /// `None` once the connection is lost.
    inboxes: Mutex<Option<HashMap<u64, Inbox>>>,
    loss: OnceLock<Error>,
    next: AtomicU64,
    /// How many beats it is since the peer was heard. Unlike a clock, it stops while we are stopped.
    silence: Arc<AtomicU64>,
}

/// What differs between the two ends.
pub(crate) struct ConnectionOptions {
    /// How many beats of silence count as a loss.
    pub(crate) timeout: u64,
    /// Takes the conversations that the peer opens, if it may open any.
    pub(crate) accept: Option<Sender<Channel>>,
    /// Called once, when it has all ended, with why. It gives the error for those who wait.
    pub(crate) hang_up: Box<dyn FnOnce(&str) -> Error + Send>,
}

impl Connection {
    pub(crate) fn start(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        ConnectionOptions { timeout, accept, hang_up }: ConnectionOptions,
    ) -> io::Result<Arc<Connection>> {
        let (outbox, outgoing) = mpsc::channel();
        let (trouble, troubles) = mpsc::channel();
        let connection = Arc::new(Connection {
            outbox,
            inboxes: Mutex::new(Some(HashMap::new())),
            loss: OnceLock::new(),
            next: AtomicU64::new(0),
            silence: Arc::default(),
        });
        let reading = Arc::downgrade(&connection);
        let minding = Arc::downgrade(&connection);
        let input = Heard(input, connection.silence.clone());
        let also_trouble = trouble.clone();
        thread::Builder::new().spawn(move || {
            let error = hang_up(&mind(&minding, &troubles, timeout));
            minding.upgrade().inspect(|connection| connection.lose(error));
        })?;
        thread::Builder::new().spawn(move || {
            _ = write_frames(output, &outgoing);
            _ = also_trouble.send("it closed");
        })?;
        thread::Builder::new().spawn(move || {
            let garbled = read_frames(input, &reading, accept.as_ref())
                .is_err_and(|error| error.kind() == io::ErrorKind::InvalidData);
            _ = trouble.send(if garbled { "it carried something else" } else { "it closed" });
        })?;
        Ok(connection)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.loss.get().is_some()
    }

    /// Has the peer hang up, by sending what is no frame.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn close(&self) {
        _ = self.outbox.send(Frame::default());
    }

    /// Begins a conversation with its first message.
    pub(crate) fn open(
        self: &Arc<Self>,
        message: &impl Serialize,
        bytes: Vec<u8>,
    ) -> Result<Channel> {
        let channel = self.join(self.next.fetch_add(1, Relaxed));
        channel.post(OPEN, message, bytes).map(|()| channel)
    }

    fn join(self: &Arc<Self>, id: u64) -> Channel {
        let (sender, inbox) = mpsc::sync_channel(MAX_AHEAD);
        let over = Cancel::new();
        if let Some(inboxes) = &mut *self.inboxes.lock() {
            inboxes.insert(id, (sender, over.clone()));
        }
        Channel { connection: self.clone(), id, inbox: Mutex::new((inbox, None)), over }
    }

    fn leave(&self, id: u64) -> bool {
        let left = self.inboxes.lock().as_mut().and_then(|inboxes| inboxes.remove(&id));
        left.inspect(|(_, over)| over.cancel()).is_some()
    }

    fn deliver(&self, frame: Frame) -> io::Result<()> {
        let inboxes = self.inboxes.lock();
        let inbox = inboxes.as_ref().and_then(|inboxes| inboxes.get(&frame.id));
        match inbox.map(|(inbox, _)| inbox.try_send(frame)) {
            Some(Err(TrySendError::Full(_))) => Err(io::ErrorKind::InvalidData.into()),
            _ => Ok(()),
        }
    }

    fn lose(&self, error: Error) {
        _ = self.loss.set(error);
        let inboxes = self.inboxes.lock().take();
        for (_, (_, over)) in inboxes.into_iter().flatten() {
            over.cancel();
        }
    }
}

/// Sends the beats until there is a reason to stop, and gives it.
fn mind(connection: &Weak<Connection>, troubles: &Receiver<&str>, timeout: u64) -> String {
    loop {
        match (troubles.recv_timeout(BEAT), connection.upgrade()) {
            (Err(RecvTimeoutError::Timeout), Some(connection)) => {
                if connection.silence.fetch_add(1, Relaxed) >= timeout {
                    return format!("nothing was heard for {timeout} seconds");
                }
                _ = connection.outbox.send(Frame { kind: ALIVE, ..Frame::default() });
            }
            (trouble, _) => return trouble.unwrap_or("it closed").to_owned(),
        }
    }
}

fn write_frames(output: impl Write, outgoing: &Receiver<Frame>) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, output);
    while let Ok(first) = outgoing.recv() {
        for Frame { kind, id, json, bytes } in [first].into_iter().chain(outgoing.try_iter()) {
            let [json_length, length] = [&json, &bytes].map(|it| (it.len() as u32).to_le_bytes());
            for part in [&[kind][..], &id.to_le_bytes(), &json_length, &length, &json, &bytes] {
                output.write_all(part)?;
            }
        }
        output.flush()?;
    }
    Ok(())
}

fn read_frames(
    mut input: impl Read,
    connection: &Weak<Connection>,
    accept: Option<&Sender<Channel>>,
) -> io::Result<()> {
    loop {
        let frame = Frame::read(&mut input)?;
        let Some(connection) = connection.upgrade() else { return Ok(()) };
        match (frame.kind, accept) {
            (OPEN, Some(accept)) => {
                let channel = connection.join(frame.id);
                connection.deliver(frame)?;
                _ = accept.send(channel);
            }
            (MORE, _) => connection.deliver(frame)?,
            (END, _) => _ = connection.leave(frame.id),
            (ALIVE, _) => {}
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

impl Frame {
    fn read(input: &mut impl Read) -> io::Result<Frame> {
        fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            input.read_exact(&mut bytes).map(|()| bytes)
        }
        let [kind @ OPEN..=ALIVE] = array(input)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let id = u64::from_le_bytes(array(input)?);
        let lengths = [array(input)?, array(input)?].map(|it| u32::from_le_bytes(it) as usize);
        if lengths.iter().any(|&length| length > MAX_PART) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let [mut json, mut bytes] = lengths.map(|length| vec![0; length]);
        input.read_exact(&mut json)?;
        input.read_exact(&mut bytes)?;
        Ok(Frame { kind, id, json, bytes })
    }
}

/// The messages in a stream, up to the first frame that is broken.
#[cfg(any(test, fuzzing))]
pub(crate) fn messages(mut stream: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || Some(Frame::read(&mut stream).ok()?.json))
}

/// Any byte is a sign of life, so that a long message on a slow line is not taken for silence.
struct Heard<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Heard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| self.1.store(0, Relaxed))
    }
}

/// An exchange of messages, which ends when either side drops it.
pub(crate) struct Channel {
    pub(crate) connection: Arc<Connection>,
    pub(crate) id: u64,
    /// The messages that have come, and the first of them if it has been taken out early.
    inbox: Mutex<(Receiver<Frame>, Option<Frame>)>,
    /// Cancelled once it has ended.
    pub(crate) over: Cancel,
}

impl Channel {
    pub(crate) fn send(&self, message: &impl Serialize, bytes: Vec<u8>) -> Result<()> {
        self.post(MORE, message, bytes)
    }

    fn post(&self, kind: u8, message: &impl Serialize, bytes: Vec<u8>) -> Result<()> {
        let json = serde_json::to_vec(message)?;
        if json.len().max(bytes.len()) > MAX_PART {
            let most = size(MAX_PART);
            return Err(Error::limit(format!("a guest and its host can pass {most} at once.")));
        }
        // If the connection has gone, the wait for an answer will say so.
        _ = self.connection.outbox.send(Frame { kind, id: self.id, json, bytes });
        Ok(())
    }

    /// Waits until [`receive`](Channel::receive) would not, or until `cancel` says to stop.
    pub(crate) fn wait_unless(&self, cancel: &Cancel) -> Result<()> {
        let (inbox, early) = &mut *self.inbox.lock();
        while early.is_none() {
            cancel.check()?;
            match inbox.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Disconnected) => break,
                next => *early = next.ok(),
            }
        }
        Ok(())
    }

    /// Waits for the next message, and what is attached to it.
    pub(crate) fn receive<T: DeserializeOwned>(&self) -> Result<(T, Vec<u8>)> {
        let (inbox, early) = &mut *self.inbox.lock();
        let frame = early.take().or_else(|| inbox.recv().ok()).ok_or_else(|| {
            let loss = self.connection.loss.get().cloned();
            loss.unwrap_or_else(|| Error::failed("the guest broke off before it had answered."))
        })?;
        let message = serde_json::from_slice(&frame.json).map_err(|_| protocol_error())?;
        Ok((message, frame.bytes))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if self.connection.leave(self.id) {
            _ = self.connection.outbox.send(Frame { kind: END, id: self.id, ..Frame::default() });
        }
    }
}

pub(crate) fn protocol_error() -> Error {
    Error::failed("the guest's answer makes no sense.")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A connection whose peer has said `said`, and keeps its end open.
    fn hearing(said: &[u8], timeout: u64) -> String {
        let (input, mut peer) = io::pipe().unwrap();
        let hang_up = Box::new(|why: &str| Error::failed(why));
        let connection = Connection::start(
            input,
            io::sink(),
            ConnectionOptions { timeout, accept: None, hang_up },
        );
        let channel = connection.unwrap().open(&(), Vec::new()).unwrap();
        peer.write_all(said).unwrap();
        let deadline = std::time::Instant::now() + Duration::from_secs(30);
        while !channel.connection.is_lost() {
            assert!(std::time::Instant::now() < deadline, "the peer was not cut off");
            thread::sleep(Duration::from_millis(5));
        }
        std::iter::repeat_with(|| channel.receive::<()>())
            .find_map(Result::err)
            .unwrap()
            .to_string()
    }

    fn frame(kind: u8, json: &[u8], attached: u32) -> Vec<u8> {
        let lengths = [json.len() as u32, attached].map(u32::to_le_bytes);
        [&[kind][..], &[0; 8], lengths.as_flattened(), json].concat()
    }

    #[test]
    fn a_peer_that_breaks_the_rules_is_cut_off() {
        let text = b"Message from root: going down".to_vec();
        let huge = frame(MORE, b"", u32::MAX);
        let opening = frame(OPEN, b"null", 0);
        for said in [text, huge, opening, frame(MORE, b"null", 0).repeat(MAX_AHEAD + 1)] {
            assert_eq!(hearing(&said, 60), "it carried something else");
        }
    }

    #[test]
    fn silence_is_a_loss() {
        assert_eq!(hearing(b"", 0), "nothing was heard for 0 seconds");
    }
}
