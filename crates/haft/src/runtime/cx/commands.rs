//! Running commands through [`Cx`].

use std::{sync::Arc, time::Duration};

use super::Cx;
use crate::{
    Command, Effect, Effects, Error, Files, Output, Result,
    backend::Backend,
    exec::{Consent, Finished, Invocation, Launching, Prepared, Started, Waiter, tap::Tap},
    runtime::{call_state::CallState, midway, need::Need, record},
    workspace::Watching,
};

impl Cx {
    /// Runs a command in the sandbox, as the `bash` tool does, and gives its output.
    ///
    /// The call's effects must include the [command's](Command::effects), or be unknown. An exit
    /// code other than 0 is an error. Either way, the data is `{exit_code, output, log}`.
    pub async fn run(&self, command: &Command) -> Result<Output> {
        let finished = self.execute(command).await?;
        let report =
            self.files(move |files| finished.report(files.limits.command_room(), &files.limits));
        report.await?.into_result()
    }

    /// Runs a command until it ends, runs out of time or becomes a job.
    pub(crate) async fn execute(&self, command: &Command) -> Result<Finished> {
        self.execute_tapped(command, None).await
    }

    /// The same, with its streams going to a program if there is a `tap`.
    pub(crate) async fn execute_tapped(
        &self,
        command: &Command,
        tap: Option<Tap>,
    ) -> Result<Finished> {
        let may_outlast = command.may_outlast_its_call;
        let command = command.clone();
        let jobs = self.call.caller.jobs.clone();
        let uses_bash = self.call.shared().launcher.uses_bash();
        let mut prepared =
            self.files(move |files| Prepared::new(files, command, jobs, uses_bash)).await?;
        if let Some(tap) = &tap {
            prepared.invocation =
                Invocation::with_streams_apart(prepared.invocation.command, tap.input.is_some());
        }
        let mut started = self.launch(&prepared.invocation).await?;
        started.launched.process = started.launched.process.surveyed(&self.current_files());
        if let Some(tap) = tap {
            tap.attach(&mut started.launched.process)?;
        }
        let call = &self.call;
        let waiter = Waiter {
            started: &|job| call.state.lock().commands.push(Arc::downgrade(job)),
            progress: &|line| self.progress(line),
            clock: &|| call.clock.used(),
            refusals: &|| call.state.lock().unattended.refusals,
            reply_by: self.reply_time().filter(|_| may_outlast),
        };
        self.beside_commands(prepared.run(self.current_files(), started, waiter)).await
    }

    /// How long the call may keep its client waiting, if the rest of its work can be a job's.
    pub(crate) fn reply_time(&self) -> Option<Duration> {
        let can_reply_early = self.call.replies_early && self.call.runtime.offers_named("job");
        can_reply_early.then(|| self.limits().reply_time)
    }

    /// Does `work`, which takes a command's output. Meanwhile the caller's jobs can ask their
    /// questions, and afterwards we learn what the secret files hold by now.
    pub(crate) async fn beside_commands<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outage = || self.call.shared().backend.last_outage().map(|it| it.number);
        let before = outage();
        let done = midway::attend_to_jobs(&self.call, work).await;
        let files = self.current_files();
        // After an outage there is no more output than there was when we last asked.
        let asks_the_guest =
            outage() == before && files.mounts().workspace().any(|it| it.is_remote);
        let look = move |call: &CallState| {
            if asks_the_guest {
                files.survey.take_in(|| call.shared().backend.secrets_elsewhere())?;
            }
            files.look_for_secrets();
            Ok(())
        };
        self.call.inspect(true, look).await?;
        done
    }

    /// How long the call has run, less the time that people took to answer.
    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) fn time_used(&self) -> Duration {
        self.call.clock.used()
    }

    /// Waits until the call has run for so long.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) async fn time_reaches(&self, time: Duration) {
        self.call.clock.reach(time).await;
    }

    /// Starts a process, once the call has been granted all that it takes.
    pub(crate) async fn launch(&self, invocation: &Invocation) -> Result<Started> {
        self.forbid_in_preview()?;
        let command = &invocation.command;
        let grant = self.current_files().grant;
        let is_this = |effect: &Effect| matches!(effect, Effect::Run { command: line, .. } if *line == command.line);
        if !grant.iter().any(is_this) {
            if !grant.has(&Effect::Unknown) {
                return Err(Error::denied(
                    "The tool tried to run a command that is not among its effects.",
                ));
            }
            self.request_showing(command.effects()?, command.line.clone()).await?;
        }
        for deferred in self.call.caller.deferred_questions(&command.line) {
            let own = deferred.clone();
            if self.files(move |files| Ok(own.still_stands(files))).await? {
                Box::pin(midway::approve(&self.call, &deferred, None)).await?;
            }
        }
        loop {
            let asker = midway::Asker::new(&self.call, Some(command.line.clone()));
            let call = self.call.clone();
            let invocation = invocation.clone();
            let attempt = self.with_backend(move |backend, files| {
                try_launch(&call, backend, files, &invocation, asker)
            });
            if let Some(started) = attempt.await? {
                self.call.mark_committed();
                self.forget_reads();
                return Ok(started);
            }
            let unsandboxed = Effects::none().with(command.run_effect(false));
            self.request_showing(unsandboxed, command.line.clone()).await?;
        }
    }
}

/// Gives `None` if the sandbox cannot do all that the command needs. It blocks.
fn try_launch(
    call: &CallState,
    backend: &dyn Backend,
    files: &Files,
    invocation: &Invocation,
    asker: Arc<midway::Asker>,
) -> Result<Option<Started>> {
    let ended = asker.ended.clone();
    let own = asker.clone();
    let consent: Consent = Arc::new(move |question| own.ask(Need::Access(question.clone())));
    let asker = asker.about_losses();
    let command = &invocation.command;
    let watching = if command.is_read_only(files) && backend.guarantees()?.confines {
        Watching::default()
    } else {
        record::watch(call, files, command.oversight(files, || backend.guarantees())?, asker)?
    };
    let launching = backend.launch(files, invocation, &watching, consent);
    if let Ok(Launching::Started(launched)) = launching {
        return Ok(Some(Started::new(launched, watching, ended)));
    }
    watching.abandon();
    launching.map(|_| None)
}
