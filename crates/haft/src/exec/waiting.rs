//! How long a call waits for its command.

use std::{sync::Arc, time::Duration};

use super::{Command, Job, Monitor};

/// How often progress is reported, and how often a command is looked at where that has to be prompt.
const TICK: Duration = Duration::from_millis(250);
const SHORT_TICK: Duration = Duration::from_millis(50);

/// A new job has started up once it listens, or has computed nothing for the first of these times.
/// The call waits no longer than the second.
const STARTED_UP: Duration = Duration::from_millis(200);
const MAX_START_UP: Duration = Duration::from_secs(2);

/// A command on a terminal that has shown a prompt for this long, and done nothing, wants input.
const PROMPTED: Duration = Duration::from_secs(1);

/// A command cannot do without a host if it has been refused so many times, over so long, and has
/// mostly slept in between.
const INSISTENT_TRIES: usize = 3;
const INSISTENT_TIME: Duration = Duration::from_secs(1);
const SLEEPY_SHARE: u32 = 4;

/// The call that waits.
pub(crate) struct Waiter<'a> {
    /// Is given the command once it has started.
    pub(crate) started: &'a (dyn Fn(&Arc<Job>) + Sync),
    /// Is given the command's latest line.
    pub(crate) progress: &'a (dyn Fn(&str) + Sync),
    /// How long the call has run. It stands still while a person is asked.
    pub(crate) clock: &'a (dyn Fn() -> Duration + Sync),
    /// How many times the command has tried for something with nobody to ask.
    pub(crate) refusals: &'a (dyn Fn() -> usize + Sync),
    /// The time on that clock by which the call has to reply, if it has.
    pub(crate) reply_by: Option<Duration>,
}

/// Why the wait for a command's first process has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Waited {
    Exited,
    TimedOut(Duration),
    /// It keeps trying for what nobody can approve.
    Insists,
    /// It is to go on as a job: because it was meant to,
    Background,
    /// because it wants input,
    Prompts,
    /// or because the client would give up.
    Outlasted,
}

/// A moment on the call's clock, and how much the command had computed by then.
#[derive(Clone, Copy)]
struct Sample {
    time: Duration,
    cpu: Duration,
}

impl Waiter<'_> {
    /// `has_room` says whether there could be one more job.
    pub(super) async fn for_exit(
        &self,
        job: &Job,
        command: &Command,
        has_room: impl Fn() -> bool,
    ) -> Waited {
        let began = (self.clock)();
        let mut reported = String::new();
        let mut is_frozen = false;
        let mut first_refusal = None;
        let mut prompt = None;
        loop {
            let before = (self.clock)();
            let left = command.timeout.map_or(TICK, |limit| limit.saturating_sub(before - began));
            let tick = if is_frozen { SHORT_TICK } else { left.min(TICK) };
            if job.until(tick, |status| status.exit.is_some()).await {
                return Waited::Exited;
            }
            if let Some(limit) = command.timeout.filter(|_| left.is_zero()) {
                return Waited::TimedOut(limit);
            }

            // Left to run while a person is asked, a program would time out and fail. But a shell on
            // a terminal would take the signal for Ctrl-Z.
            let now = (self.clock)();
            let is_asking = now == before;
            if is_asking != is_frozen && !command.has_terminal {
                is_frozen = is_asking;
                consult(job, move |monitor| monitor.freeze(is_asking)).await;
            }
            if is_asking {
                continue;
            }

            if let Some(line) = job.latest_line().filter(|line| *line != reported) {
                (self.progress)(&line);
                reported = line;
                prompt = None;
            }
            if self.insists(job, &mut first_refusal).await {
                return Waited::Insists;
            }
            if command.has_terminal && self.prompts(job, &mut prompt).await && has_room() {
                return Waited::Prompts;
            }
            if self.reply_by.is_some_and(|deadline| now >= deadline) && has_room() {
                return Waited::Outlasted;
            }
        }
    }

    /// Gives a new job the time to listen, to fail, or to need something while it can still be asked.
    pub(super) async fn for_start_up(&self, job: &Job) {
        let began = (self.clock)();
        let mut busy = None;
        while !job.until(SHORT_TICK, |status| status.ended).await {
            let has_servers = consult(job, |monitor| !monitor.servers().is_empty()).await;
            let Some(idle) = self.idle_time(job, &mut busy).await else { return };
            if has_servers == Some(true)
                || idle >= STARTED_UP
                || (self.clock)() - began >= MAX_START_UP
            {
                return;
            }
        }
    }

    async fn insists(&self, job: &Job, first_refusal: &mut Option<Sample>) -> bool {
        let refusals = (self.refusals)();
        if refusals == 0 || (first_refusal.is_some() && refusals < INSISTENT_TRIES) {
            return false;
        }
        let Some(now) = self.sample(job).await else { return false };
        let first = first_refusal.get_or_insert(now);
        let time = now.time - first.time;
        time >= INSISTENT_TIME && now.cpu.saturating_sub(first.cpu) < time / SLEEPY_SHARE
    }

    async fn prompts(&self, job: &Job, busy: &mut Option<Sample>) -> bool {
        job.has_unfinished_line() && self.idle_time(job, busy).await >= Some(PROMPTED)
    }

    /// How long it has computed nothing. `busy` is kept at the last time that it had.
    async fn idle_time(&self, job: &Job, busy: &mut Option<Sample>) -> Option<Duration> {
        let now = self.sample(job).await?;
        busy.take_if(|then| then.cpu != now.cpu);
        Some(now.time - busy.get_or_insert(now).time)
    }

    async fn sample(&self, job: &Job) -> Option<Sample> {
        let cpu = consult(job, |monitor| monitor.cpu_time()).await?;
        Some(Sample { time: (self.clock)(), cpu })
    }
}

/// Gives `None` if the command's executor has no monitor.
async fn consult<T: Send + 'static>(
    job: &Job,
    work: impl FnOnce(Arc<dyn Monitor>) -> T + Send + 'static,
) -> Option<T> {
    let monitor = job.monitor.clone()?;
    tokio::task::spawn_blocking(move || work(monitor)).await.ok()
}
