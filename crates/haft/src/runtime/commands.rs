//! Running commands through [`Cx`].

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use serde_json::json;

use super::Watching;
use crate::{
    Command, Cx, Effect, Error, ErrorKind, Limits, Output, Result,
    commands::{Launched, Launching, launch},
    exec::{Handle, Job, Log, Status},
    policy::rules::shell,
    wording::size,
};

/// How often progress is reported.
const TICK: Duration = Duration::from_millis(250);

/// How long processes that outlive a command have to end before they count as a job.
const STRAGGLERS: Duration = Duration::from_millis(100);

/// How long killed processes may take to go.
const DYING: Duration = Duration::from_secs(10);

/// Has bash report the exit code of each stage of its last pipeline, on what was standard error.
const STAGES: &str =
    r#"exec 63>&2 2>&1; trap '{ echo "stages ${PIPESTATUS[*]}" >&63; } 2>/dev/null' EXIT; "#;

/// Kills a command unless it is let go first.
pub(crate) struct KillOnDrop(Option<Arc<dyn Handle>>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        for handle in self.0.iter() {
            handle.kill();
        }
    }
}

/// A command that has ended, run out of time or become a job.
pub(crate) struct Ran {
    pub(crate) job: Arc<Job>,
    pub(crate) status: Status,
    pub(crate) timed_out: Option<Duration>,
    id: Option<u32>,
}

impl Cx {
    /// Runs a command in the sandbox, as the `bash` tool does, and gives its output.
    ///
    /// The call's effects must include the [command's](Command::effects), or be unknown. An exit
    /// code other than 0 is an error. Either way, the data is `{exit_code, output, log}`.
    pub async fn run(&self, command: &Command) -> Result<Output> {
        let ran = self.execute(command).await?;
        self.files(move |files| ran.report(files.limits.command_room(), &files.limits))
            .await?
            .into_result()
    }

    pub(crate) async fn launch(
        &self,
        command: &Command,
        script: &str,
        has_input: bool,
        merges_output: bool,
    ) -> Result<(Launched, KillOnDrop, Watching)> {
        self.forbid_in_preview()?;
        let grant = self.host().files().grant;
        if !grant.claims.iter().any(|claim| matches!(&claim.effect, Effect::Run { command: line, .. } if *line == command.line)) {
            if !grant.has(&Effect::Unknown) {
                return Err(Error::denied("The tool tried to run a command that is not among its effects."));
            }
            self.request_showing(command.effects()?, command.line.clone()).await?;
        }
        loop {
            let wanted = command.clone();
            let script = script.to_owned();
            let watcher = self.watcher();
            #[cfg(feature = "guest")]
            let guest = self.host().guest();
            let attempt = self.files(move |files| {
                let watching = if files.bars_commands(&wanted) {
                    Watching::default()
                } else {
                    watcher.begin(files)?
                };
                let launch = || {
                    #[cfg(feature = "guest")]
                    if let Some(guest) = guest {
                        return guest.launch(files, &wanted, &script, has_input, merges_output);
                    }
                    launch(files, &wanted, &script, has_input, merges_output)
                };
                Ok(match launch()? {
                    Launching::Started(launched) => {
                        Ok((KillOnDrop(Some(launched.process.handle.clone())), launched, watching))
                    }
                    Launching::Wants(effects) => Err(effects),
                })
            });
            match attempt.await? {
                Ok((kill_on_drop, launched, watching)) => {
                    self.host().committed();
                    return Ok((launched, kill_on_drop, watching));
                }
                Err(effects) => self.request_showing(effects, command.line.clone()).await?,
            }
        }
    }

    pub(crate) async fn execute(&self, command: &Command) -> Result<Ran> {
        let files = self.host().files();
        if command.background {
            files.caller.jobs.check_room(files.limits.jobs)?;
        }
        let is_bash = command.words.is_none()
            && files
                .evaluator
                .paths
                .sandbox
                .shell
                .as_ref()
                .is_none_or(|shell| shell.ends_with("bash"));
        let piped = || {
            command.line.contains('|')
                && shell::parse(&command.line).is_ok_and(|script| script.has_pipeline)
        };
        let staged = is_bash && !command.background && command.line.len() < 8 << 10 && piped();
        let script = if staged { STAGES } else { "" }.to_owned() + &command.line;

        let path = files.saved.reserve(&files.caller.saved)?;
        let log = Log::new(path.clone(), files.mask.clone(), files.limits.log_bytes);
        let (Launched { process, view }, mut kill_on_drop, watching) =
            self.launch(command, &script, command.background, !staged).await?;
        let closing = view.clone();
        let own = files.clone();
        let watched = watching.clone();
        let explain = Box::new(move |text: &str| {
            view.as_ref().map(|view| view.hints(text)).unwrap_or_default()
        });
        let job = Job::follow(command.line.clone(), process, log, explain, move |killed| {
            let logged = path.metadata().map_or(0, |log| log.len());
            own.saved.added.fetch_add(logged, Ordering::Relaxed);
            // Pruning looks at every log, which a small one is seldom worth.
            if fastrand::u8(..32) == 0 || logged > 1 << 20 {
                own.saved.prune(&own.caller.saved, own.limits.saved_bytes);
            }
            [closing.map(|view| view.close()).unwrap_or_default(), watched.finish_process(killed)]
                .concat()
        })?;
        files.caller.jobs.track(&job);

        let mut timed_out = None;
        if !command.background {
            timed_out = self.watch(&job, command.timeout).await;
            if timed_out.is_some() || files.caller.jobs.check_room(files.limits.jobs).is_err() {
                job.kill();
            }
        }
        let killed = job.status.borrow().killed;
        job.until(if killed { DYING } else { STRAGGLERS }, |status| status.ended).await;
        // Once every process has gone, what is left is only our own work, however long it takes.
        if job.status.borrow().is_closing {
            job.until(Duration::MAX, |status| status.ended).await;
        }
        let mut status = job.status.borrow().clone();
        if !status.ended {
            status.notes = self.files(move |_| Ok(watching.detach())).await?;
        }
        let id = (command.background || !status.ended).then(|| files.caller.jobs.add(&job));
        kill_on_drop.0 = None;
        if let Some(limit) = command.timeout.filter(|_| command.background) {
            let job = job.clone();
            tokio::spawn(async move {
                (!job.until(limit, |status| status.ended).await).then(|| job.kill())
            });
        }
        Ok(Ran { job, status, timed_out, id })
    }

    /// Reports progress until the first process ends, or gives the time limit if that comes first.
    async fn watch(&self, job: &Job, limit: Option<Duration>) -> Option<Duration> {
        let mut told = String::new();
        loop {
            let left = limit.map_or(TICK, |limit| limit.saturating_sub(job.began.elapsed()));
            if job.until(left.min(TICK), |status| status.exit.is_some()).await {
                return None;
            }
            if left.is_zero() {
                return limit;
            }
            let line = job.latest_line();
            if line != told {
                self.progress(&line);
                told = line;
            }
        }
    }
}

/// What there is to say about a command.
pub(crate) struct Report {
    pub(crate) output: Output,
    pub(crate) failure: Option<ErrorKind>,
}

impl Report {
    pub(crate) fn into_result(mut self) -> Result<Output> {
        let Some(kind) = self.failure else { return Ok(self.output) };
        self.output.fold_notes();
        Err(self.output.data.into_iter().fold(Error::new(kind, self.output.text), Error::with_data))
    }
}

impl Ran {
    /// The exit code and the number of the first stage of the last pipeline that failed.
    pub(crate) fn failed_stage(&self) -> Option<(&str, usize)> {
        let (_, stages) = self.status.errors.rsplit_once("stages ")?;
        // 141 is a stage that was cut off because the next had read enough.
        stages.split_whitespace().zip(1..).find(|(code, _)| !["0", "141"].contains(code))
    }

    /// The output within `bytes`, notes included.
    pub(crate) fn report(&self, bytes: usize, limits: &Limits) -> Result<Report> {
        let status = &self.status;
        let log = self.job.log_path();
        let code = status.exit.map(|exit| exit.code).filter(|_| self.timed_out.is_none());
        let complaints =
            status.errors.rsplit_once("stages ").map_or(&*status.errors, |(before, _)| before);
        let mut notes = Vec::new();
        match (self.timed_out, code, self.id) {
            (Some(limit), ..) => notes.push(format!("Stopped after {limit:?}. Raise `timeout`, or use `background` for what keeps running.")),
            (_, Some(code), _) if code != 0 => notes.push(format!("Exit code {code}.")),
            (_, None, Some(id)) => notes.push(format!("Running as job {id}. Use the job tool to wait for it, read it or kill it.")),
            _ => {}
        }
        if let (Some(id), Some(_), false) = (self.id, code, status.ended) {
            notes.push(format!("What it left running is now job {id}."));
        }
        if status.killed
            && self.timed_out.is_none()
            && status.exit.is_some_and(|exit| exit.lingering)
        {
            notes
                .push("What it left running was killed, because too many jobs are running.".into());
        }
        let failed = self.failed_stage();
        notes.extend(
            failed.filter(|_| code == Some(0)).map(|(own, n)| {
                format!("Exit code 0, but stage {n} of the pipeline returned {own}.")
            }),
        );
        notes.extend(status.notes.iter().cloned());
        if self.job.is_log_full() {
            notes.push(format!(
                "The log reached its quota of {}, so it lacks the middle.",
                size(limits.log_bytes)
            ));
        }

        let used = notes.iter().map(|note| note.len() + 3).sum::<usize>() + complaints.len();
        let (mut text, more) =
            self.job.take_output(bytes.saturating_sub(used), limits.output_lines)?;
        text.insert_str(0, complaints);
        if text.is_empty() && notes.is_empty() {
            notes.push("No output.".into());
        }

        let mut data = json!({"exit_code": code, "output": text, "log": log.map(|log| log.to_string_lossy().into_owned())});
        if let Some(id) = self.id {
            data["job"] = id.into();
        }
        let failure = self
            .timed_out
            .map(|_| ErrorKind::Timeout)
            .or(code.filter(|&code| code != 0).map(|_| ErrorKind::Failed));
        Ok(Report {
            output: Output::text(text).with_notes(notes).with_notes(more).with_data(data),
            failure,
        })
    }
}
