//! The row for each call, which a thread writes so that no call waits for it.

use std::{
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicI64, Ordering},
    },
    thread::{
        JoinHandle, {self},
    },
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use rusqlite::{Connection, params};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{
    Journal,
    db::{
        Db, Sql, Statements, {self},
    },
    quota::Quota,
};
use crate::{
    call::secrets::{HIDDEN, is_credential, redact},
    wording::clip,
};

/// How many characters of one text are kept.
const MAX_TEXT: usize = 2000;

/// How many characters of all the arguments are kept.
const MAX_ARGUMENTS: usize = 16_000;

/// With this many rows waiting, the call that adds one writes them.
const MAX_QUEUED: usize = 4096;

/// The rows that arrive within this time of a transaction share the next.
const PAUSE: Duration = Duration::from_millis(10);

/// Tells a call from every other, which its id need not. Later calls have greater keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallKey(pub(super) i64);

impl CallKey {
    pub(crate) fn next() -> CallKey {
        static LAST: AtomicI64 = AtomicI64::new(0);
        let key = db::now() << 10 | fastrand::i64(0..1024);
        let after = |last: i64| key.max(last + 1);
        let (Ok(last) | Err(last)) =
            LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(after(last)));
        CallKey(after(last))
    }

    /// When the call began.
    pub(super) fn micros(self) -> i64 {
        self.0 >> 10
    }
}

/// What is known of a call before it ends. Secrets in it are masked.
#[derive(Clone)]
pub(crate) struct CallHeader {
    pub(crate) key: CallKey,
    pub(crate) parent: Option<CallKey>,
    pub(crate) id: String,
    pub(crate) caller: Arc<str>,
    pub(crate) tool: String,
    /// As [`CallHeader::abridge`] gives them.
    pub(crate) arguments: String,
    pub(crate) decision: Option<&'static str>,
    pub(crate) approval: Option<&'static str>,
}

pub(crate) struct CallEnd {
    pub(crate) outcome: &'static str,
    pub(crate) message: Option<String>,
    pub(crate) duration: Duration,
}

impl CallHeader {
    /// Arguments as JSON, less the ends of long texts and whatever looks like a credential.
    pub(crate) fn abridge(arguments: &Value) -> String {
        let json = serde_json::to_string(&Abridged(arguments)).unwrap_or_default();
        if json.len() <= MAX_ARGUMENTS {
            json
        } else {
            Value::from(clip(&json, MAX_ARGUMENTS)).to_string()
        }
    }

    /// Adds the call's row or brings it up to date. A call that has ended stays so.
    pub(super) fn write(&self, sql: &Connection, workspace: i64, end: Option<&CallEnd>) -> Sql<()> {
        let CallHeader { key, parent, id, caller, tool, arguments, decision, approval } = self;
        sql.run(
            "INSERT INTO calls (key, workspace, parent, id, caller, tool, arguments, decision, approval, outcome, message, duration)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET (arguments, decision, approval, outcome, message, duration) =
                 (excluded.arguments, excluded.decision, excluded.approval, excluded.outcome, excluded.message, excluded.duration)
             WHERE outcome IS NULL",
            params![
                key.0,
                workspace,
                parent.map(|parent| parent.0),
                clip(id, MAX_TEXT),
                clip(caller, MAX_TEXT),
                clip(tool, MAX_TEXT),
                arguments,
                decision,
                approval,
                end.map(|end| end.outcome),
                end.and_then(|end| end.message.as_deref()).map(redact),
                end.map(|end| end.duration.as_micros() as i64),
            ],
        )
        .map(drop)
    }
}

struct Abridged<'a>(&'a Value);

impl Serialize for Abridged<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        static CREDENTIAL: LazyLock<Value> = LazyLock::new(|| HIDDEN.into());
        match self.0 {
            Value::String(text) => serializer.serialize_str(&redact(&clip(text, MAX_TEXT))),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Abridged)),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(name, item)| {
                let is_hidden = item.is_string() && name != "key" && is_credential(name);
                (name, Abridged(if is_hidden { &CREDENTIAL } else { item }))
            })),
            other => other.serialize(serializer),
        }
    }
}

pub(super) struct Writer {
    queue: Arc<WriteQueue>,
    thread: OnceLock<Option<JoinHandle<()>>>,
}

struct WriteQueue {
    db: Arc<Db>,
    workspace: i64,
    quota: Quota,
    /// The rows to write, and whether there will be no more.
    queue: Mutex<(Vec<(CallHeader, CallEnd)>, bool)>,
    arrived: Condvar,
    /// Held from taking rows until they are written, so that a flush waits for those too.
    writing: Mutex<()>,
}

impl Writer {
    pub(super) fn new(db: Arc<Db>, workspace: i64, quota: Quota) -> Writer {
        let (queue, arrived, writing) = Default::default();
        Writer {
            queue: Arc::new(WriteQueue { db, workspace, quota, queue, arrived, writing }),
            thread: OnceLock::new(),
        }
    }
}

impl Journal {
    /// Records a call that has ended.
    pub(crate) fn record(&self, head: CallHeader, end: CallEnd) {
        let Writer { queue, thread } = &self.writer;
        let thread = thread.get_or_init(|| {
            let queue = queue.clone();
            thread::Builder::new().name("journal".into()).spawn(move || queue.serve()).ok()
        });
        let mut rows = queue.queue.lock();
        rows.0.push((head, end));
        let is_behind = rows.0.len() >= MAX_QUEUED || thread.is_none();
        drop(rows);
        if is_behind { queue.flush() } else { _ = queue.arrived.notify_one() }
    }

    /// Writes the calls that have ended, and cleans up if that takes the journal over its quota.
    pub(crate) fn flush(&self) {
        self.writer.queue.flush();
    }
}

impl WriteQueue {
    fn serve(&self) {
        loop {
            let mut queue = self.queue.lock();
            self.arrived.wait_while(&mut queue, |(rows, closed)| rows.is_empty() && !*closed);
            if queue.1 {
                return;
            }
            drop(queue);
            self.flush();
            thread::park_timeout(PAUSE);
        }
    }

    fn flush(&self) {
        let _writing = self.writing.lock();
        let rows = std::mem::take(&mut self.queue.lock().0);
        if rows.is_empty() {
            return;
        }
        let is_over = self.db.write(|sql| {
            rows.iter().try_for_each(|(head, end)| head.write(sql, self.workspace, Some(end)))?;
            self.quota.may_be_exceeded(sql)
        });
        if let Err(error) =
            is_over.and_then(|over| if over { self.quota.enforce(&self.db) } else { Ok(()) })
        {
            tracing::warn!(target: "haft", "{error}");
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.queue.lock().1 = true;
        self.queue.arrived.notify_one();
        if let Some(thread) = self.thread.take().flatten() {
            thread.thread().unpark();
            _ = thread.join();
        }
        self.queue.flush();
    }
}
