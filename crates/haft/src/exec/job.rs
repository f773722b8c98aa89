//! A running command, whose output goes to a log.

use std::{
    collections::BTreeMap,
    io::{
        BufRead, Read, Write, {self},
    },
    path::PathBuf,
    sync::{Arc, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Exit, Handle, Log, Process, log};
use crate::{Error, Result};

/// How long to wait for the last output once every process has gone. Only one that has escaped
/// can still hold the pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// How many jobs that have ended a caller can still read.
const MAX_ENDED: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct Status {
    /// How the first process ended, once it has.
    pub(crate) exit: Option<Exit>,
    /// Whether every process has gone.
    pub(crate) is_closing: bool,
    /// Whether every process has gone, and the log is complete.
    pub(crate) ended: bool,
    /// Whether it is a job of the caller's, which nobody may be watching.
    pub(crate) detached: bool,
    pub(crate) killed: bool,
    pub(crate) stopped_at_quota: bool,
    /// Standard error, if that was kept apart.
    pub(crate) errors: String,
    /// What there is to tell about what it left behind.
    pub(crate) notes: Vec<String>,
}

/// Explains the parts of some output that the sandbox caused.
type Hints = dyn Fn(&str) -> Vec<String> + Send + Sync;

pub(crate) struct Job {
    pub(crate) line: String,
    pub(crate) began: Instant,
    pub(crate) status: watch::Sender<Status>,
    /// How much of the log the caller has been shown.
    shown: Mutex<u64>,
    /// How much of it earlier waits have matched in.
    awaited: Mutex<u64>,
    log: Mutex<Log>,
    handle: Arc<dyn Handle>,
    hints: Box<Hints>,
    input: Mutex<Option<mpsc::SyncSender<Vec<u8>>>>,
}

impl Job {
    /// Follows a process. When all of it has ended, `afterwards` is told whether it was killed, and
    /// gives notes.
    pub(crate) fn follow(
        line: String,
        process: Process,
        log: Log,
        hints: Box<Hints>,
        afterwards: impl FnOnce(bool) -> Vec<String> + Send + 'static,
    ) -> Result<Arc<Job>> {
        let Process { input, output, errors, handle, .. } = process;
        let job = Arc::new(Job {
            line,
            began: Instant::now(),
            status: watch::Sender::default(),
            shown: Mutex::default(),
            awaited: Mutex::default(),
            log: Mutex::new(log),
            handle,
            hints,
            input: Mutex::default(),
        });
        let start = || -> io::Result<()> {
            if let Some(mut input) = input {
                let (send, queued) = mpsc::sync_channel::<Vec<u8>>(16);
                *job.input.lock() = Some(send);
                thread::Builder::new()
                    .spawn(move || queued.iter().try_for_each(|bytes| input.write_all(&bytes)))?;
            }
            let (drained, has_drained) = mpsc::channel::<()>();
            let reader = job.clone();
            let waiter = job.clone();
            thread::Builder::new().spawn(move || {
                reader.pump(output);
                drop(drained);
            })?;
            thread::Builder::new()
                .spawn(move || waiter.see_out(errors, &has_drained, afterwards))
                .map(drop)
        };
        start().inspect_err(|_| job.kill())?;
        Ok(job)
    }

    fn pump(&self, mut output: impl Read) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = match output.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return,
                Ok(length) => length,
            };
            let mut log = self.log.lock();
            log.push(&buffer[..length]);
            let full = log.is_full();
            drop(log);
            // A command in the foreground has its timeout, and its end may be what matters.
            let mut stop = false;
            self.status.send_modify(|status| {
                stop = full && status.detached && !status.stopped_at_quota;
                status.stopped_at_quota |= stop;
            });
            if stop {
                self.kill();
            }
        }
    }

    fn see_out(
        &self,
        errors: Option<impl Read>,
        drained: &mpsc::Receiver<()>,
        afterwards: impl FnOnce(bool) -> Vec<String>,
    ) {
        let exit = self.handle.wait();
        if exit.lingering {
            self.status.send_modify(|status| status.exit = Some(exit));
        }
        self.handle.wait_all();
        self.status.send_modify(|status| status.is_closing = true);
        *self.input.lock() = None;
        let mut bytes = Vec::new();
        if drained.recv_timeout(LAST_OUTPUT) != Err(mpsc::RecvTimeoutError::Timeout) {
            _ = errors.map(|errors| errors.take(64 << 10).read_to_end(&mut bytes));
        }
        self.log.lock().finish();
        let killed = self.status.borrow().killed;
        let errors = String::from_utf8_lossy(&bytes).into_owned();
        let notes = afterwards(killed);
        self.status.send_modify(|status| {
            *status = Status { exit: Some(exit), ended: true, errors, notes, ..*status }
        });
    }

    pub(crate) fn kill(&self) {
        if self.status.send_if_modified(|status| {
            !status.ended && !std::mem::replace(&mut status.killed, true)
        }) {
            self.handle.kill();
        }
    }

    /// Waits until the status satisfies `done`, and says whether it did within `limit`.
    pub(crate) async fn until(&self, limit: Duration, done: impl FnMut(&Status) -> bool) -> bool {
        let mut status = self.status.subscribe();
        tokio::time::timeout(limit, status.wait_for(done)).await.is_ok()
    }

    pub(crate) fn send(&self, bytes: Vec<u8>) -> Result<()> {
        match self.input.lock().as_ref().map(|input| input.try_send(bytes)) {
            Some(Ok(())) => Ok(()),
            Some(Err(mpsc::TrySendError::Full(_))) => {
                Err(Error::limit("The job is not reading its input. Read its output, or kill it."))
            }
            _ => Err(Error::conflict(
                "The job takes no input: it has ended, or was not started with `background`.",
            )),
        }
    }

    /// The log's file, once there is one.
    pub(crate) fn log_path(&self) -> Option<PathBuf> {
        let log = self.log.lock();
        (log.written > 0).then(|| log.path().to_owned())
    }

    pub(crate) fn is_log_full(&self) -> bool {
        self.log.lock().is_full()
    }

    pub(crate) fn awaited(&self) -> u64 {
        *self.awaited.lock()
    }

    pub(crate) fn set_awaited(&self, offset: u64) {
        *self.awaited.lock() = offset;
    }

    pub(crate) fn latest_line(&self) -> String {
        self.log.lock().latest()
    }

    /// The log's file and length, and the line that is not in it yet.
    fn extent(&self) -> (PathBuf, u64, String) {
        let log = self.log.lock();
        (log.path().to_owned(), log.written, log.pending())
    }

    /// The lines from `offset` on, the unfinished one included, and the offset after the whole ones.
    pub(crate) fn lines(&self, offset: u64) -> Result<(impl Iterator<Item = String> + use<>, u64)> {
        let (path, end, pending) = self.extent();
        let file = (end > offset).then(|| log::open(&path, offset, end)).transpose()?;
        // A line of any length is taken in pieces.
        let pieces = file.into_iter().flat_map(|mut file| {
            std::iter::from_fn(move || {
                let mut line = Vec::new();
                (file.by_ref().take(64 << 10).read_until(b'\n', &mut line).ok()? > 0).then(|| {
                    String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into_owned()
                })
            })
        });
        Ok((pieces.chain((!pending.is_empty()).then_some(pending)), end))
    }

    /// The output that the caller has not been shown, and notes on it, within `bytes` together.
    pub(crate) fn take_output(&self, bytes: usize, lines: usize) -> Result<(String, Vec<String>)> {
        let mut shown = self.shown.lock();
        let (path, end, mut pending) = self.extent();
        pending.truncate(pending.floor_char_boundary(bytes / 4));
        let show = |room: usize| {
            let room = room.saturating_sub(pending.len()).max(200);
            log::show(&path, *shown, end, room, lines).map(|(text, cut)| (text + &pending, cut))
        };
        let (mut text, mut cut) = show(bytes)?;
        let mut notes = (self.hints)(&text);
        let whole =
            format!("This is an excerpt. The whole log is {}: read or grep it.", path.display());
        let room =
            bytes.saturating_sub(notes.iter().chain([&whole]).map(|note| note.len() + 3).sum());
        if (cut || !notes.is_empty()) && text.len() > room {
            (text, cut) = show(room)?;
        }
        notes.extend(cut.then_some(whole));
        *shown = end;
        Ok((text, notes))
    }
}

/// One caller's jobs, and then all its commands, in the foreground too.
#[derive(Default)]
pub(crate) struct Jobs(Mutex<BTreeMap<u32, Arc<Job>>>, Mutex<Vec<Weak<Job>>>);

impl Jobs {
    pub(crate) fn check_room(&self, most: usize) -> Result<()> {
        match self.0.lock().values().filter(|job| !job.status.borrow().ended).count() {
            running if running >= most => {
                Err(Error::limit(format!("{most} jobs are running. Kill one first.")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn add(&self, job: &Arc<Job>) -> u32 {
        job.status.send_modify(|status| status.detached = true);
        let mut jobs = self.0.lock();
        let id = jobs.last_key_value().map_or(1, |(last, _)| last + 1);
        jobs.insert(id, job.clone());
        let ended: Vec<u32> =
            jobs.iter().filter(|(_, job)| job.status.borrow().ended).map(|(id, _)| *id).collect();
        for id in ended.iter().rev().skip(MAX_ENDED) {
            jobs.remove(id);
        }
        id
    }

    pub(crate) fn all(&self) -> Vec<(u32, Arc<Job>)> {
        self.0.lock().iter().map(|(id, job)| (*id, job.clone())).collect()
    }

    pub(crate) fn track(&self, job: &Arc<Job>) {
        let mut all = self.1.lock();
        all.retain(|job| job.strong_count() > 0);
        all.push(Arc::downgrade(job));
    }

    pub(crate) fn kill_all(&self) -> Vec<Arc<Job>> {
        self.1.lock().iter().filter_map(Weak::upgrade).inspect(|job| job.kill()).collect()
    }
}
