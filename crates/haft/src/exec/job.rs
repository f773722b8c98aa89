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

use super::{
    Command, Exit, Handle, Log, Monitor, Process,
    log::{self, Shown},
};
use crate::{
    Error, ErrorKind, Files, Output, Result, wording,
    workspace::{Aftermath, Survey},
};

/// How long to wait for the last output once every process has gone. Only one that has escaped
/// can still hold the pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// Each of the last pieces also waits for a look for secrets, which is slow on some file systems.
const LAST_LOOKS: u32 = 20;

/// How much output is read at once. It is also the most of one line that is, and of standard error.
const BUFFER: usize = 64 << 10;

/// How many pieces of input may wait for a job that is not reading.
const MAX_QUEUED_INPUT: usize = 16;

/// How many of its ports a note names.
const MAX_PORTS: usize = 10;

/// However many notes there are, this much of the output is shown.
const MIN_SHOWN: usize = 200;

/// Git, for one, will not do a checkout or a clone over what is left of one.
const UNDO_FIRST: &str = "It was left part-way, so use undo before you run it again.";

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
    /// The time limit that was the reason, if it ran into one as a job.
    pub(crate) timed_out: Option<Duration>,
    /// Standard error, if that was kept apart.
    pub(crate) errors: String,
    /// What there is to tell about what it left behind.
    pub(crate) notes: Vec<String>,
    /// How it has failed, whatever its exit code. The last note says why.
    pub(crate) failure: Option<ErrorKind>,
}

impl Status {
    fn has_failed_by_itself(&self) -> bool {
        self.exit.is_some_and(|it| it.code != 0) && !self.killed && self.failure.is_none()
    }

    pub(super) fn take_in(&mut self, Aftermath { notes, failure, .. }: Aftermath) {
        self.notes = notes;
        self.notes.extend(failure.as_ref().map(|error| error.message().to_owned()));
        self.failure = failure.as_ref().map(Error::kind);
    }
}

/// Tells what the sandbox has refused, given some output and whether the command has failed.
type Hints = dyn Fn(&str, bool) -> Vec<String> + Send + Sync;

/// Makes the result of a call that its command has outlasted, once that has ended. It blocks.
pub(crate) type Conclusion = Box<dyn FnOnce(Arc<Job>, &Files) -> Result<Output> + Send>;

/// A place in a command's output.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Position {
    /// The length of the log.
    offset: u64,
    /// The line after that, as far as it had got.
    unfinished: String,
}

pub(crate) struct Job {
    pub(crate) line: String,
    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) has_terminal: bool,
    pub(crate) monitor: Option<Arc<dyn Monitor>>,
    /// It is also marked as changed whenever output arrives.
    pub(crate) status: watch::Sender<Status>,
    /// How much the caller has been shown.
    shown: Mutex<Position>,
    /// Where a wait for some text begins: after the last match, or the last input.
    awaited: Mutex<Position>,
    log: Mutex<Log>,
    handle: Arc<dyn Handle>,
    hints: Box<Hints>,
    conclusion: Mutex<Option<Conclusion>>,
    /// Leads to the thread that writes its standard input, for as long as it takes any.
    input: Mutex<Option<mpsc::SyncSender<Vec<u8>>>>,
}

impl Job {
    /// Follows a process. When all of it has ended, `afterwards` is told whether it was killed.
    pub(crate) fn follow(
        command: &Command,
        process: Process,
        log: Log,
        survey: Arc<Survey>,
        hints: Box<Hints>,
        afterwards: impl FnOnce(bool) -> Aftermath + Send + 'static,
    ) -> Result<Arc<Job>> {
        let Process { input, output, errors, handle, monitor, .. } = process;
        let job = Arc::new(Job {
            line: command.line.clone(),
            has_terminal: command.has_terminal,
            monitor,
            status: watch::Sender::default(),
            shown: Mutex::default(),
            awaited: Mutex::default(),
            log: Mutex::new(log),
            handle,
            hints,
            conclusion: Mutex::default(),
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
                .spawn(move || waiter.see_out(errors, &has_drained, &survey, afterwards))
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
            let replies = log.push(&buffer[..length]);
            let full = log.is_full();
            drop(log);
            if let Some(input) = self.input.lock().as_ref().filter(|_| !replies.is_empty()) {
                _ = input.try_send(replies);
            }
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
        survey: &Survey,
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
        if drained.recv_timeout(LAST_OUTPUT + survey.time_taken() * LAST_LOOKS)
            != Err(mpsc::RecvTimeoutError::Timeout)
        {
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

    /// Whether we or the sandbox are ending it.
    pub(super) fn is_ending(&self) -> bool {
        self.status.borrow().killed || self.handle.failure().is_some()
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

    /// Kills it when what is `left` of its time `limit` is up.
    pub(super) async fn time_out(self: Arc<Job>, left: Duration, limit: Duration) {
        if !self.until(left, |status| status.ended).await {
            self.status.send_modify(|status| status.timed_out = Some(limit));
            self.kill();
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

    pub(super) fn has_unfinished_line(&self) -> bool {
        self.log.try_lock().is_some_and(|log| !log.pending().trim().is_empty())
    }

    /// The ports that it listens on, and what to tell the model of them. It blocks.
    pub(crate) fn ports(&self) -> (Vec<u16>, Option<String>) {
        let mut servers = self.monitor.as_ref().map(|it| it.servers()).unwrap_or_default();
        servers.sort_by_key(|server| server.address.port());
        servers.dedup_by_key(|server| server.address.port());
        let ports = Vec::from_iter(servers.iter().map(|server| server.address.port()));
        let names = wording::list(ports.iter().map(|port| format!("localhost:{port}")), MAX_PORTS);
        let who = if servers.iter().all(|server| server.is_published) {
            "which you and the user can reach"
        } else {
            "which your commands and requests reach. The job tool's `expose` opens it to the user"
        };
        let note = (!ports.is_empty()).then(|| format!("It listens on {names}, {who}."));
        (ports, note)
    }

    /// The log's file, and how far the output has got.
    fn extent(&self) -> (PathBuf, Position) {
        let log = self.log.lock();
        (log.path().to_owned(), Position { offset: log.written, unfinished: log.pending() })
    }

    /// Waits for it to be cleaned up after and recorded, if it `was_killed` or has no process left.
    pub(crate) async fn wind_down(&self, was_killed: bool) {
        /// How long killed processes may take to go.
        const KILL_TIMEOUT: Duration = Duration::from_secs(10);
        if was_killed {
            self.until(KILL_TIMEOUT, |status| status.is_closing).await;
        }
        // Once every process has gone, what is left is only our own work, however long it takes.
        if self.status().is_closing {
            self.until(Duration::MAX, |status| status.ended).await;
        }
    }

    /// What the sandbox has refused, as far as that bears on the output. It blocks.
    pub(crate) fn hints(&self, bytes: usize) -> Vec<String> {
        let (path, end) = self.extent();
        // With no log, there is still what the sandbox knows by itself.
        let text = log::show(&path, 0..end.offset, bytes, usize::MAX, false).map(|(text, _)| text);
        (self.hints)(
            &(text.unwrap_or_default() + &end.unfinished),
            self.status().has_failed_by_itself(),
        )
    }

    /// The output that the caller has not been shown, and notes on it, within `bytes` together.
    pub(crate) fn take_output(&self, bytes: usize, lines: usize) -> Result<(String, Vec<String>)> {
        let mut shown = self.shown.lock();
        let (path, end) = self.extent();
        let mut pending = if end == *shown { String::new() } else { end.unfinished.clone() };
        pending.truncate(pending.floor_char_boundary(bytes / 2));
        let status = self.status();
        // `diff` says with 1 that it has found something.
        let is_a_document = || {
            shown.offset == 0
                && status.exit.is_some_and(|exit| exit.code <= 1)
                && haft_shell::parse(&self.line).is_ok_and(|script| script.only_shows_text())
        };
        let is_a_document = end.offset > lines.min(bytes) as u64 && is_a_document();
        let show = |room: usize| {
            let room = room.saturating_sub(pending.len()).max(MIN_SHOWN);
            let part = log::show(&path, shown.offset..end.offset, room, lines, is_a_document);
            part.map(|(text, how)| (text + &pending, how))
        };
        let (mut text, mut how) = match show(bytes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let note = "Its log has been removed to make room for newer ones.";
                return Ok((pending, vec![note.to_owned()]));
            }
            shown => shown?,
        };
        let mut notes = (self.hints)(&text, status.has_failed_by_itself());
        let log = path.display();
        let the_rest = |how| match how {
            Shown::Whole => None,
            Shown::Excerpt => {
                Some(format!("This is an excerpt. The whole log is {log}: read or grep it."))
            }
            Shown::Beginning { next_line, total_lines } => Some(format!(
                "This is the beginning of {total_lines} lines. To go on, read {log} with \
                 offset={next_line}."
            )),
        };
        let longest = the_rest(Shown::Beginning { next_line: usize::MAX, total_lines: usize::MAX });
        let used = Output::size_of_notes(&notes) + Output::size_of_notes(longest.as_slice());
        let room = bytes.saturating_sub(used);
        if (the_rest(how).is_some() || !notes.is_empty()) && text.len() > room {
            (text, how) = show(room)?;
        }
        notes.extend(the_rest(how));
        *shown = end;
        if self.has_ended() && self.status.borrow().detached {
            self.log.lock().release();
        }
        Ok((text, notes))
    }
}

#[allow(dead_code, reason = "for the command tools")]
impl Job {
    /// From here on, only what it prints in reply is waited for.
    pub(crate) fn send(&self, bytes: Vec<u8>) -> Result<()> {
        self.set_awaited(self.extent().1);
        match self.input.lock().as_ref().map(|input| input.try_send(bytes)) {
            Some(Ok(())) => Ok(()),
            Some(Err(mpsc::TrySendError::Full(_))) => {
                Err(Error::limit("The job is not reading its input. Read its output, or kill it."))
            }
            _ => Err(Error::conflict(
                "The job takes no input: it has ended, or was not started with `background` or `tty`.",
            )),
        }
    }

    pub(crate) fn conclude_with(&self, conclusion: Conclusion) {
        *self.conclusion.lock() = Some(conclusion);
    }

    /// Gives its [`Conclusion`]'s result, once, if it has one and has ended by itself.
    pub(crate) fn conclude(self: &Arc<Job>, files: &Files) -> Option<Result<Output>> {
        let status = self.status();
        let conclusion = self.conclusion.lock().take_if(|_| status.ended && !status.killed)?;
        Some(conclusion(self.clone(), files))
    }

    /// Its input ends once it has read what was sent.
    pub(crate) fn close_input(&self) {
        *self.input.lock() = None;
    }

    pub(crate) fn awaited(&self) -> Position {
        self.awaited.lock().clone()
    }

    pub(crate) fn set_awaited(&self, position: Position) {
        *self.awaited.lock() = position;
    }

    pub(crate) fn lines(&self) -> Result<impl Iterator<Item = String> + use<>> {
        Ok(self.lines_after(Position::default())?.0)
    }

    /// The text after `start` as lines, the unfinished one included, and where that ends.
    pub(crate) fn lines_after(
        &self,
        start: Position,
    ) -> Result<(impl Iterator<Item = String> + use<>, Position)> {
        let (path, position) = self.extent();
        let Position { offset, unfinished: seen } = start;
        let end = position.offset;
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
        // A screen is several unfinished lines.
        let unfinished = Vec::from_iter(position.unfinished.lines().map(str::to_owned));
        let mut seen = Vec::from_iter(seen.lines().map(str::to_owned)).into_iter();
        let new = pieces.chain(unfinished).filter_map(move |line| {
            match seen.next().and_then(|old| line.strip_prefix(&old)) {
                Some("") => None,
                Some(rest) => Some(rest.to_owned()),
                None => Some(line),
            }
        });
        Ok((new, position))
    }
}

impl Position {
    /// The start of the unfinished line, which a pattern may yet match as a whole.
    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) fn at_line_start(self, earlier: Position) -> Position {
        if self.offset == earlier.offset {
            earlier
        } else {
            Position { unfinished: String::new(), ..self }
        }
    }
}
