//! Lines to the client.

use std::{
    io::{self, Write},
    sync::Arc,
    thread,
    time::Duration,
};

use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

/// How many bytes may wait for the client to read them. A longer line waits alone.
const MAX_UNREAD: usize = 8 << 20;

/// What the shortest line counts as. A short reply can stand for much more, such as a subscription.
const MIN_LINE_COST: usize = 1 << 10;

/// How long a client that has stopped reading can keep the server from ending.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The queue to the thread that writes. That thread ends once every clone has been dropped.
#[derive(Clone)]
pub(super) struct Output {
    /// `backlog` bounds it: each line holds its permit until it has been written.
    queue: mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>,
    pub(super) backlog: Backlog,
}

/// The room for lines that the client has yet to read. It is given out in the order asked for.
#[derive(Clone)]
pub(super) struct Backlog(Arc<Semaphore>);

/// The thread that writes.
pub(in crate::mcp) struct Writer {
    /// Closed when the thread ends.
    ended: oneshot::Receiver<()>,
}

pub(super) fn spawn(mut sink: impl Write + Send + 'static) -> io::Result<(Output, Writer)> {
    let (queue, mut queued) = mpsc::unbounded_channel();
    let output = Output { queue, backlog: Backlog(Arc::new(Semaphore::new(MAX_UNREAD))) };
    let (running, ended) = oneshot::channel();
    thread::Builder::new().name("mcp-write".into()).spawn(move || {
        let _running = running;
        while let Some((line, _permit)) = queued.blocking_recv() {
            // Dropping the queue fails every later `send`, and frees the room.
            if sink.write_all(&line).and_then(|()| sink.flush()).is_err() {
                break;
            }
        }
    })?;
    Ok((output, Writer { ended }))
}

impl Output {
    /// Waits for room, and queues a message. If the future is dropped, nothing has been sent.
    pub(super) async fn send(&self, message: impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        drop(message);
        line.push(b'\n');
        line.shrink_to_fit();
        let permit = self.backlog.reserve(line.len()).await;
        self.queue.send((line, permit)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Backlog {
    /// Waits until all that was sent so far is queued, and there is room for more.
    pub(super) async fn wait_for_room(&self) {
        drop(self.reserve(0).await);
    }

    async fn reserve(&self, bytes: usize) -> OwnedSemaphorePermit {
        let cost = bytes.clamp(MIN_LINE_COST, MAX_UNREAD) as u32;
        self.0.clone().acquire_many_owned(cost).await.expect("the semaphore is never closed")
    }
}

impl Writer {
    /// Gives the client a moment to read what is left.
    pub(in crate::mcp) async fn finish(self) {
        _ = tokio::time::timeout(FLUSH_TIMEOUT, self.ended).await;
    }
}
