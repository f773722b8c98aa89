//! A thread that writes the rows of calls that have ended, so that no call waits for its own.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;

use super::{
    CallEnd, CallHeader,
    calls::{self, Certainty},
    db::{Db, Sql},
    quota::Quota,
};

/// With this many rows waiting, calls wait for them to be written.
const MAX_BACKLOG: usize = 4096;

/// While the journal cannot be written, rows are kept until they take about this much memory.
/// Then the oldest go, since calls that change nothing must go on working.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// About what a row takes in memory, beside its arguments.
const ROW_BYTES: usize = 1 << 10;

/// The rows that arrive within this time of a transaction share the next.
const PAUSE: Duration = Duration::from_millis(10);

/// The pause after a transaction that failed.
const BACKOFF: Duration = Duration::from_millis(500);

pub(super) struct Writer {
    queue: Arc<WriteQueue>,
    /// Started for the first row. If it cannot be, calls write the rows themselves.
    thread: OnceLock<Option<JoinHandle<()>>>,
}

struct WriteQueue {
    db: Arc<Db>,
    quota: Arc<Quota>,
    backlog: Mutex<Backlog>,
    arrived: Condvar,
    /// Held from taking rows until they are written, so that a flush waits for those too.
    writing: Mutex<()>,
}

#[derive(Default)]
struct Backlog {
    /// Oldest first.
    rows: VecDeque<Row>,
    /// The sum of their sizes.
    bytes: usize,
    /// Whether the last try at writing them failed.
    is_failing: bool,
    /// Whether there will be no more.
    is_closed: bool,
}

struct Row {
    header: CallHeader,
    /// With `None`, the row says that the call changed files in ways that could not be recorded.
    end: Option<CallEnd>,
}

impl Row {
    fn bytes(&self) -> usize {
        ROW_BYTES + self.header.arguments.len()
    }

    fn write(&self, sql: &Connection) -> Sql<()> {
        calls::write(sql, &self.header, self.end.as_ref())?;
        if self.end.is_none() {
            calls::doubt(sql, self.header.key, Certainty::Unrecorded)?;
        }
        Ok(())
    }
}

impl Writer {
    pub(super) fn new(db: Arc<Db>, quota: Arc<Quota>) -> Writer {
        let queue = WriteQueue {
            db,
            quota,
            backlog: Mutex::default(),
            arrived: Condvar::new(),
            writing: Mutex::default(),
        };
        Writer { queue: Arc::new(queue), thread: OnceLock::new() }
    }

    pub(super) fn push(&self, header: CallHeader, end: Option<CallEnd>) {
        self.thread.get_or_init(|| {
            let queue = self.queue.clone();
            thread::Builder::new().name("journal".into()).spawn(move || queue.serve()).ok()
        });
        self.queue.backlog.lock().push(Row { header, end });
        self.queue.arrived.notify_one();
    }

    pub(super) fn is_behind(&self) -> bool {
        let backlog = self.queue.backlog.lock();
        let has_no_thread = matches!(self.thread.get(), Some(None));
        !backlog.is_failing && (has_no_thread || backlog.rows.len() >= MAX_BACKLOG)
    }

    pub(super) fn flush(&self) {
        self.queue.flush();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.backlog.lock().is_closed = true;
        self.queue.arrived.notify_one();
        if let Some(thread) = self.thread.take().flatten() {
            thread.thread().unpark();
            _ = thread.join();
        }
        self.queue.flush();
    }
}

impl Backlog {
    fn push(&mut self, row: Row) {
        self.bytes += row.bytes();
        self.rows.push_back(row);
        while self.is_failing
            && self.bytes > MAX_KEPT_BYTES
            && let Some(oldest) = self.rows.pop_front()
        {
            self.bytes -= oldest.bytes();
        }
    }

    fn take(&mut self) -> VecDeque<Row> {
        self.bytes = 0;
        std::mem::take(&mut self.rows)
    }
}

impl WriteQueue {
    fn serve(&self) {
        loop {
            let mut backlog = self.backlog.lock();
            self.arrived.wait_while(&mut backlog, |it| it.rows.is_empty() && !it.is_closed);
            if backlog.is_closed {
                return;
            }
            drop(backlog);
            self.flush();
            let is_failing = self.backlog.lock().is_failing;
            thread::park_timeout(if is_failing { BACKOFF } else { PAUSE });
        }
    }

    /// Rows that cannot be written go back to the front of the queue.
    fn flush(&self) {
        let _writing = self.writing.lock();
        let rows = self.backlog.lock().take();
        if rows.is_empty() {
            return;
        }
        let written = self.db.write(|sql| rows.iter().try_for_each(|row| row.write(sql)));
        self.quota.note_added(rows.iter().map(|row| row.bytes() as u64).sum());

        let mut backlog = self.backlog.lock();
        let was_failing = std::mem::replace(&mut backlog.is_failing, written.is_err());
        if written.is_err() {
            for row in rows.into_iter().chain(backlog.take()) {
                backlog.push(row);
            }
        }
        drop(backlog);

        let problem = match written {
            Ok(()) => self.quota.enforce(&self.db).and_then(|()| self.db.merge_log()).err(),
            Err(error) => (!was_failing).then_some(error),
        };
        if let Some(error) = problem {
            tracing::warn!(target: "haft", "{error}");
        }
    }
}
