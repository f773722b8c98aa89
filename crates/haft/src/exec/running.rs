//! Seeing a command through: from its log being set up to its end, or to its becoming a job.

use std::{
    io::{self, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Command, Finished, Handle, Invocation, Job, JobSlot, Jobs, Launched, Log, launch::SandboxReport,
};
use crate::{
    Files, Result,
    workspace::{Aftermath, Watching},
};

/// How often progress is reported.
const TICK: Duration = Duration::from_millis(250);

/// How long processes that outlive a command have to end before they count as a job.
const STRAGGLERS: Duration = Duration::from_millis(100);

/// How long killed processes may take to go.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// A longer line is not parsed just to see whether it has a pipeline.
const MAX_STAGED_LINE: usize = 8 << 10;

/// Looking for new secrets is followed by a rest of so many times its length.
const REST: u32 = 20;

/// A command that has all that it needs, but for a process.
pub(crate) struct Prepared {
    pub(crate) invocation: Invocation,
    log: Log,
    jobs: Jobs,
    /// Its place among the jobs, if it is to run in the background.
    slot: Option<JobSlot>,
}

/// A process that has started, and whose changes are being watched.
pub(crate) struct Started {
    pub(crate) launched: Launched,
    pub(crate) watching: Watching,
    pub(crate) kill_on_drop: KillOnDrop,
}

impl Started {
    pub(crate) fn new(launched: Launched, watching: Watching) -> Started {
        let kill_on_drop = KillOnDrop(Some(launched.process.handle.clone()));
        Started { launched, watching, kill_on_drop }
    }
}

/// Kills a command if its call is dropped first.
pub(crate) struct KillOnDrop(Option<Arc<dyn Handle>>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(handle) = &self.0 {
            handle.kill();
        }
    }
}

impl Prepared {
    /// It blocks.
    pub(crate) fn new(
        files: &Files,
        command: Command,
        jobs: Jobs,
        shell_is_bash: bool,
    ) -> Result<Prepared> {
        let slot = command.background.then(|| jobs.reserve(files.limits.jobs)).transpose()?;
        let reports_stages = shell_is_bash
            && command.words.is_none()
            && !command.background
            && command.line.len() < MAX_STAGED_LINE
            && command.line.contains('|')
            && haft_shell::parse(&command.line).is_ok_and(|script| script.has_pipeline);
        let invocation = Invocation {
            has_input: command.background,
            merges_output: !reports_stages,
            reports_stages,
            command,
        };
        let path = files.saved.reserve(&files.caller.saved)?;
        let log = Log::new(path, files.mask.clone(), files.limits.log_bytes);
        Ok(Prepared { invocation, log, jobs, slot })
    }

    /// Waits until the command has ended, run out of time or become a job. Meanwhile `progress`
    /// is given its latest line. `clock` gives a time that stands still while a person is asked.
    pub(crate) async fn run(
        self,
        files: Files,
        started: Started,
        progress: impl Fn(&str),
        clock: impl Fn() -> Duration,
    ) -> Result<Finished> {
        let Prepared { invocation: Invocation { command, .. }, log, jobs, mut slot } = self;
        let Started { launched, watching, mut kill_on_drop } = started;
        let max_jobs = files.limits.jobs;
        let job = follow(files, command.line.clone(), launched, log, watching.clone())?;
        jobs.track(&job);

        let mut timed_out = None;
        if !command.background {
            timed_out = wait_for_exit(&job, command.timeout, progress, clock).await;
            // What it leaves running becomes a job, if there is room for one.
            if timed_out.is_none() && !job.status().ended {
                slot = jobs.reserve(max_jobs).ok();
            }
            if slot.is_none() {
                job.kill();
            }
        }
        let grace = if job.status().killed || job.is_stopped() { KILL_TIMEOUT } else { STRAGGLERS };
        job.until(grace, |status| status.ended).await;
        // Once every process has gone, what is left is only our own work, however long it takes.
        if job.status().is_closing {
            job.until(Duration::MAX, |status| status.ended).await;
        }

        let mut status = job.status();
        if !status.ended {
            let detach = tokio::task::spawn_blocking(move || watching.detach());
            status.take_in(detach.await.map_err(|_| crate::Error::cancelled())?);
        }
        let id = (command.background || !status.ended).then(|| jobs.add(&job, slot));
        kill_on_drop.0 = None;
        if command.background
            && let Some(timeout) = command.timeout
        {
            tokio::spawn(kill_after(job.clone(), timeout));
        }
        Ok(Finished { job, status, timed_out, id })
    }
}

/// A command's output, which may show a credential that has only just been saved.
struct Surveyed {
    output: Box<dyn Read + Send>,
    files: Files,
    rests_until: Instant,
}

impl Read for Surveyed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.output.read(buffer)?;
        let began = Instant::now();
        if length > 0 && began >= self.rests_until {
            self.files.look_for_secrets();
            self.rests_until = began + began.elapsed() * REST;
        }
        Ok(length)
    }
}

/// Starts the threads that log the output, and that clean up once every process has gone.
fn follow(
    files: Files,
    line: String,
    launched: Launched,
    log: Log,
    watching: Watching,
) -> Result<Arc<Job>> {
    let Launched { mut process, sandbox } = launched;
    process.output = Box::new(Surveyed {
        output: process.output,
        files: files.clone(),
        rests_until: Instant::now(),
    });
    let explainer = sandbox.clone();
    let hints = move |text: &str, has_failed| {
        explainer.as_ref().map_or_else(Vec::new, |it| it.hints(text, has_failed))
    };
    let log_path = log.path().to_owned();
    let afterwards = move |killed| {
        files.saved.note_log(&log_path, &files.caller.saved, files.limits.saved_bytes);
        see_out(sandbox.as_deref(), &watching, killed)
    };
    Job::follow(line, process, log, Box::new(hints), afterwards)
}

/// Cleans up after a command whose processes have all gone, and records what it did. It blocks.
pub(crate) fn see_out(
    sandbox: Option<&dyn SandboxReport>,
    watching: &Watching,
    killed: bool,
) -> Aftermath {
    let mut notes = sandbox.map_or_else(Vec::new, SandboxReport::close);
    let mut aftermath = watching.finish(killed);
    notes.append(&mut aftermath.notes);
    Aftermath { notes, ..aftermath }
}

/// Reports progress until the first process ends, or gives the time limit if that comes first.
async fn wait_for_exit(
    job: &Job,
    limit: Option<Duration>,
    progress: impl Fn(&str),
    clock: impl Fn() -> Duration,
) -> Option<Duration> {
    let began = clock();
    let mut reported = String::new();
    loop {
        let left = limit.map_or(TICK, |limit| limit.saturating_sub(clock() - began));
        if job.until(left.min(TICK), |status| status.exit.is_some()).await {
            return None;
        }
        if left.is_zero() {
            return limit;
        }
        if let Some(line) = job.latest_line()
            && line != reported
        {
            progress(&line);
            reported = line;
        }
    }
}

async fn kill_after(job: Arc<Job>, timeout: Duration) {
    if !job.until(timeout, |status| status.ended).await {
        job.kill();
    }
}
