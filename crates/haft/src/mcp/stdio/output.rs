//! Lines to the client.

use std::{
    fs::File,
    io::{
        Write, {self},
    },
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

/// How long a client that has stopped reading can keep the server from ending.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(in crate::mcp) struct Output {
    queue: mpsc::Sender<Vec<u8>>,
    /// How many lines the thread has yet to write. Until it has, no other may overtake them.
    backlog: Arc<Mutex<usize>>,
    /// The sink again, if it is a file.
    file: Option<Arc<File>>,
}

impl Output {
    /// The future ends when every clone has been dropped, and all that they sent is written.
    pub(in crate::mcp) fn new(
        mut sink: Box<dyn Write + Send>,
        file: Option<File>,
    ) -> io::Result<(Output, impl Future<Output = ()>)> {
        let (queue, mut queued) = mpsc::channel::<Vec<u8>>(64);
        let (done, flushed) = oneshot::channel::<()>();
        let output = Output { queue, backlog: Arc::default(), file: file.map(Arc::new) };
        let backlog = output.backlog.clone();
        thread::Builder::new().name("mcp-write".into()).spawn(move || {
            while let Some(line) = queued.blocking_recv()
                && sink.write_all(&line).and_then(|()| sink.flush()).is_ok()
            {
                *backlog.lock() -= 1;
            }
            drop(done);
        })?;
        Ok((output, async { _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await }))
    }

    /// If the future is dropped, nothing has been sent.
    pub(super) async fn send(&self, message: &(impl Serialize + Sync)) -> io::Result<()> {
        let place = self.queue.reserve().await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut backlog = self.backlog.lock();
        if let Some(file) = self.file.as_ref().filter(|_| *backlog == 0) {
            line.drain(..write_at_once(file, &line));
        }
        if !line.is_empty() {
            *backlog += 1;
            place.send(line);
        }
        Ok(())
    }
}

/// Writes as much as takes no waiting. A lasting error is left for the thread to meet.
#[cfg(target_os = "linux")]
fn write_at_once(file: &File, bytes: &[u8]) -> usize {
    use rustix::io::{ReadWriteFlags, pwritev2};

    const AT_ITS_POSITION: u64 = u64::MAX;
    pwritev2(file, &[io::IoSlice::new(bytes)], AT_ITS_POSITION, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn write_at_once(_: &File, _: &[u8]) -> usize {
    0
}
