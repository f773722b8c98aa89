//! A running command, whose output goes to a log.

use std::{
    io::{self, BufRead, Read, Write},
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Exit, Handle, Log, Process, log};
use crate::{Error, ErrorKind, Result, workspace::Aftermath};

/// How long to wait for the last output once every process has gone. Only one that has escaped
/// can still hold the pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// How much output is read at once. It is also the most of one line that is, and of standard error.
const BUFFER: usize = 64 << 10;

/// How many pieces of input may wait for a job that is not reading.
const MAX_QUEUED_INPUT: usize = 16;

/// However many notes there are, this much of the output is shown.
const MIN_SHOWN: usize = 200;

/// Git, for one, will not do a checkout or a clone over what is left of one.
const UNDO_FIRST: &str = "It was left part-way, so use undo before you do.";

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
    /// Whether we have killed it, for whatever reason.
    pub(crate) killed: bool,
    /// Whether the reason was that its log is full.
    pub(crate) stopped_at_quota: bool,
    /// Standard error, if that was kept apart.
    pub(crate) errors: String,
    /// What there is to tell about what it left behind.
    pub(crate) notes: Vec<String>,
    /// How it has failed, whatever its exit code. The last note says why.
    pub(crate) failure: Option<ErrorKind>,
}

impl Status {
    pub(super) fn take_in(&mut self, Aftermath { notes, failure, .. }: Aftermath) {
        self.notes = notes;
        self.notes.extend(failure.as_ref().map(|error| error.message().to_owned()));
        self.failure = failure.as_ref().map(Error::kind);
    }
}

/// Tells what the sandbox has refused, given some output and whether the command has failed.
type Hints = dyn Fn(&str, bool) -> Vec<String> + Send + Sync;

pub(crate) struct Job {
    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) line: String,
    /// It is also marked as changed whenever output arrives.
    pub(crate) status: watch::Sender<Status>,
    /// How much of the log the caller has been shown.
    shown: Mutex<u64>,
    /// How much of it earlier waits have matched in.
    awaited: Mutex<u64>,
    log: Mutex<Log>,
    handle: Arc<dyn Handle>,
    hints: Box<Hints>,
    /// Leads to the thread that writes its standard input, for as long as it takes any.
    input: Mutex<Option<mpsc::SyncSender<Vec<u8>>>>,
}

impl Job {
    /// Follows a process. When all of it has ended, `afterwards` is told whether it was killed.
    pub(crate) fn follow(
        line: String,
        process: Process,
        log: Log,
        hints: Box<Hints>,
        afterwards: impl FnOnce(bool) -> Aftermath + Send + 'static,
    ) -> Result<Arc<Job>> {
        let Process { input, output, errors, handle, .. } = process;
        let job = Arc::new(Job {
            line,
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
                let (send, queued) = mpsc::sync_channel::<Vec<u8>>(MAX_QUEUED_INPUT);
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
        let mut buffer = vec![0; BUFFER];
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
        afterwards: impl FnOnce(bool) -> Aftermath,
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
            _ = errors.map(|errors| errors.take(BUFFER as u64).read_to_end(&mut bytes));
        }
        self.log.lock().finish();
        let killed = self.status.borrow().killed;
        let errors = String::from_utf8_lossy(&bytes).into_owned();
        let failure = self.handle.failure();
        let mut aftermath = afterwards(killed || failure.is_some());
        let is_part_way =
            |it: &Error| aftermath.has_changed && it.kind() == ErrorKind::ApprovalRequired;
        let failure =
            failure.map(|it| if is_part_way(&it) { it.with_hint(UNDO_FIRST) } else { it });
        aftermath.failure = failure.or(aftermath.failure);
        self.status.send_modify(|status| {
            status.exit = Some(exit);
            status.ended = true;
            status.errors = errors;
            status.take_in(aftermath);
        });
        if self.status.borrow().detached {
            self.log.lock().release();
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Whether the sandbox is ending it.
    pub(super) fn is_stopped(&self) -> bool {
        self.handle.failure().is_some()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.status.borrow().ended
    }

    /// Makes it a job, which nobody may be watching.
    pub(super) fn detach(&self) {
        self.status.send_modify(|status| status.detached = true);
    }

    pub(crate) fn kill(&self) {
        let is_first = self.status.send_if_modified(|status| {
            let is_first = !status.ended && !status.killed;
            status.killed |= is_first;
            is_first
        });
        if is_first {
            self.handle.kill();
        }
    }

    /// Waits until the status satisfies `done`, and says whether it did within `limit`.
    pub(crate) async fn until(&self, limit: Duration, done: impl FnMut(&Status) -> bool) -> bool {
        let mut status = self.status.subscribe();
        tokio::time::timeout(limit, status.wait_for(done)).await.is_ok()
    }

    /// The log's file, once there is one.
    pub(crate) fn log_path(&self) -> Option<PathBuf> {
        let log = self.log.lock();
        (log.written > 0).then(|| log.path().to_owned())
    }

    pub(crate) fn is_log_full(&self) -> bool {
        self.log.lock().is_full()
    }

    /// It does not wait, so there is none while the log is being written.
    pub(crate) fn latest_line(&self) -> Option<String> {
        Some(self.log.try_lock()?.latest())
    }

    /// The log's file and length, and the line that is not in it yet.
    fn extent(&self) -> (PathBuf, u64, String) {
        let log = self.log.lock();
        (log.path().to_owned(), log.written, log.pending())
    }

    /// The output that the caller has not been shown, and notes on it, within `bytes` together.
    pub(crate) fn take_output(&self, bytes: usize, lines: usize) -> Result<(String, Vec<String>)> {
        let mut shown = self.shown.lock();
        let (path, end, mut pending) = self.extent();
        pending.truncate(pending.floor_char_boundary(bytes / 4));
        let show = |room: usize| {
            let room = room.saturating_sub(pending.len()).max(MIN_SHOWN);
            log::show(&path, *shown, end, room, lines).map(|(text, cut)| (text + &pending, cut))
        };
        let (mut text, mut cut) = match show(bytes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let note = "Its log has been removed to make room for newer ones.";
                return Ok((pending, vec![note.to_owned()]));
            }
            shown => shown?,
        };
        let status = self.status();
        let has_failed = status.exit.is_some_and(|it| it.code != 0)
            && !status.killed
            && status.failure.is_none();
        let mut notes = (self.hints)(&text, has_failed);
        let whole =
            format!("This is an excerpt. The whole log is {}: read or grep it.", path.display());
        let room =
            bytes.saturating_sub(notes.iter().chain([&whole]).map(|note| note.len() + 3).sum());
        if (cut || !notes.is_empty()) && text.len() > room {
            (text, cut) = show(room)?;
        }
        notes.extend(cut.then_some(whole));
        *shown = end;
        if self.has_ended() && self.status.borrow().detached {
            self.log.lock().release();
        }
        Ok((text, notes))
    }
}

#[allow(dead_code, reason = "for the command tools")]
impl Job {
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

    pub(crate) fn awaited(&self) -> u64 {
        *self.awaited.lock()
    }

    pub(crate) fn set_awaited(&self, offset: u64) {
        *self.awaited.lock() = offset;
    }

    /// The lines from `offset` on, the unfinished one included, and the offset after the whole ones.
    pub(crate) fn lines(&self, offset: u64) -> Result<(impl Iterator<Item = String> + use<>, u64)> {
        let (path, end, pending) = self.extent();
        let file = match (end > offset).then(|| log::open(&path, offset, end)).transpose() {
            // The job has ended, and `take_output` will say where its log went.
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => opened?,
        };
        // A line of any length is taken in pieces.
        let pieces = file.into_iter().flat_map(|mut file| {
            std::iter::from_fn(move || {
                let mut line = Vec::new();
                (file.by_ref().take(BUFFER as u64).read_until(b'\n', &mut line).ok()? > 0).then(
                    || {
                        String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line))
                            .into_owned()
                    },
                )
            })
        });
        Ok((pieces.chain((!pending.is_empty()).then_some(pending)), end))
    }
}
