//! Seeing a command through: from its log being set up to its end, or to its becoming a job.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::DropGuard;

use super::{
    Command, Finished, Handle, Invocation, Job, JobSlot, Jobs, Launched, Log, Waited, Waiter,
    launch::SandboxReport,
};
use crate::{
    Cancel, Files, Result,
    workspace::{Aftermath, Watching},
};

/// How long processes that outlive a command have to end before they count as a job.
const STRAGGLERS: Duration = Duration::from_millis(100);

/// A longer line is not parsed just to see whether it has a pipeline.
const MAX_STAGED_LINE: usize = 8 << 10;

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
    /// To be dropped when it has ended, so that its questions lapse.
    pub(crate) alive: DropGuard,
}

impl Started {
    pub(crate) fn new(launched: Launched, watching: Watching, ended: Cancel) -> Started {
        let kill_on_drop = KillOnDrop(Some(launched.process.handle.clone()));
        Started { launched, watching, kill_on_drop, alive: ended.0.drop_guard() }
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
            && !command.has_terminal
            && command.line.len() < MAX_STAGED_LINE
            && command.line.contains('|')
            && haft_shell::parse(&command.line).is_ok_and(|script| script.has_pipeline);
        let has_terminal = command.has_terminal;
        let invocation = Invocation {
            has_input: command.background || command.has_terminal,
            merges_output: !reports_stages,
            reports_stages,
            command,
        };
        let path = files.saved.reserve(&files.caller.saved)?;
        let log = Log::new(path, files.mask.clone(), files.limits.log_bytes, has_terminal);
        Ok(Prepared { invocation, log, jobs, slot })
    }

    /// Waits until the command has ended, run out of time or become a job.
    pub(crate) async fn run(
        self,
        files: Files,
        started: Started,
        waiter: Waiter<'_>,
    ) -> Result<Finished> {
        let Prepared { invocation: Invocation { command, .. }, log, jobs, mut slot } = self;
        let Started { launched, watching, mut kill_on_drop, alive } = started;
        let max_jobs = files.limits.jobs;
        let job = follow(files, &command, launched, log, watching.clone(), alive)?;
        jobs.track(&job);
        (waiter.started)(&job);

        let began = (waiter.clock)();
        let mut waited = Waited::Background;
        if !command.background {
            let has_room = || jobs.reserve(max_jobs).is_ok();
            waited = waiter.for_exit(&job, &command, has_room).await;
            // What it leaves running becomes a job, if there is room for one.
            if !matches!(waited, Waited::TimedOut(_) | Waited::Insists) && !job.status().ended {
                slot = jobs.reserve(max_jobs).ok();
            }
            if slot.is_none() {
                job.kill();
            }
        }
        if !job.is_ending() && !job.until(STRAGGLERS, |status| status.ended).await {
            waiter.for_start_up(&job).await;
        }
        job.wind_down(job.is_ending()).await;

        let mut status = job.status();
        if !status.ended {
            let detach = tokio::task::spawn_blocking(move || watching.detach());
            status.take_in(detach.await.map_err(|_| crate::Error::cancelled())?);
        }
        let id = (command.background || !status.ended).then(|| jobs.add(&job, slot));
        kill_on_drop.0 = None;
        if matches!(waited, Waited::Background | Waited::Outlasted)
            && let Some(timeout) = command.timeout
        {
            let left = timeout.saturating_sub((waiter.clock)() - began);
            tokio::spawn(job.clone().time_out(left, timeout));
        }
        Ok(Finished { job, status, waited, id })
    }
}

/// Starts the threads that log the output, and that clean up once every process has gone.
fn follow(
    files: Files,
    command: &Command,
    launched: Launched,
    log: Log,
    watching: Watching,
    alive: DropGuard,
) -> Result<Arc<Job>> {
    let Launched { process, sandbox } = launched;
    let looking = files.keep_looking_for_secrets()?;
    let survey = files.survey.clone();
    let explainer = sandbox.clone();
    let hints = move |text: &str, has_failed| {
        explainer.as_ref().map_or_else(Vec::new, |it| it.hints(text, has_failed))
    };
    let log_path = log.path().to_owned();
    let afterwards = move |killed| {
        drop((alive, looking));
        files.saved.note_log(&log_path, &files.caller.saved, files.limits.saved_bytes);
        see_out(sandbox.as_deref(), &watching, killed)
    };
    Job::follow(command, process, log, survey, Box::new(hints), afterwards)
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
