//! Putting how a command ended into a result.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use super::{Job, Status, Waited, command::STAGES_MARK};
use crate::{Error, ErrorKind, Limits, Output, Result, wording::size};

/// The exit code of a stage that was cut off because the next had read enough.
const BROKEN_PIPE: &str = "141";

/// The signals that programs usually die of. Git uses the code of `SIGHUP` for something else.
const SIGNALS: [(Signal, &str); 12] = [
    (Signal::INT, "SIGINT"),
    (Signal::QUIT, "SIGQUIT"),
    (Signal::ILL, "SIGILL, an illegal instruction"),
    (Signal::TRAP, "SIGTRAP"),
    (Signal::ABORT, "SIGABRT, an abort"),
    (Signal::BUS, "SIGBUS, a bus error"),
    (Signal::FPE, "SIGFPE, an arithmetic error"),
    (Signal::KILL, "SIGKILL"),
    (Signal::SEGV, "SIGSEGV, a segmentation fault"),
    (Signal::PIPE, "SIGPIPE, a broken pipe"),
    (Signal::ALARM, "SIGALRM"),
    (Signal::TERM, "SIGTERM"),
];

/// An exit code, with the signal that it stands for.
pub(crate) fn describe_code(code: i32) -> String {
    match SIGNALS.iter().find(|(signal, _)| code == 128 + signal.as_raw()) {
        Some((_, name)) => format!("{code} ({name})"),
        None => code.to_string(),
    }
}

/// A command that has ended, run out of time or become a job.
pub(crate) struct Finished {
    pub(crate) job: Arc<Job>,
    pub(crate) status: Status,
    pub(crate) waited: Waited,
    /// Its number among the caller's jobs, if it is one.
    pub(crate) id: Option<u32>,
}

/// What there is to say about a command.
pub(crate) struct Report {
    pub(crate) output: Output,
    pub(crate) failure: Option<ErrorKind>,
}

/// How a command ended, for a program, which has taken its output already.
#[allow(dead_code, reason = "for programs")]
pub(crate) struct Ending {
    pub(crate) code: Option<i32>,
    /// How it has failed, other than by its exit code. The notes say why.
    pub(crate) failure: Option<ErrorKind>,
    pub(crate) notes: Vec<String>,
}

impl Report {
    pub(crate) fn into_result(mut self) -> Result<Output> {
        let Some(kind) = self.failure else { return Ok(self.output) };
        self.output.fold_notes();
        let error = Error::new(kind, self.output.text);
        Err(match self.output.data {
            Some(data) => error.with_data(data),
            None => error,
        })
    }
}

impl Finished {
    /// The exit code and the number of the first stage of the last pipeline that failed.
    pub(crate) fn failed_stage(&self) -> Option<(&str, usize)> {
        let (_, stages) = self.status.errors.rsplit_once(STAGES_MARK)?;
        stages.split_whitespace().zip(1..).find(|(code, _)| !["0", BROKEN_PIPE].contains(code))
    }

    /// The output within `bytes`, notes included. It blocks.
    pub(crate) fn report(&self, bytes: usize, limits: &Limits) -> Result<Report> {
        let code = self.code();
        let mut notes = self.notes(code, limits);
        let (ports, listens) =
            if self.status.ended { Default::default() } else { self.job.ports() };
        notes.extend(listens);
        // What the shell itself said before it joined its two streams, as of a syntax error.
        let errors = &self.status.errors;
        let complaints = errors.rsplit_once(STAGES_MARK).map_or(&**errors, |(before, _)| before);

        let log = self.job.log_path().map(|log| log.to_string_lossy().into_owned());
        let room = bytes.saturating_sub(Output::size_of_notes(&notes) + complaints.len());
        let (mut text, more_notes) = self.job.take_output(room, limits.output_lines)?;
        text.insert_str(0, complaints);
        if text.is_empty() && notes.is_empty() {
            notes.push("No output.".into());
        }
        notes.extend(more_notes);

        let mut data = json!({"exit_code": code, "output": text, "log": log});
        if let Some(id) = self.id {
            data["job"] = id.into();
            data["ports"] = ports.into();
        }
        let failure =
            self.failure().or(code.filter(|code| *code != 0).and(Some(ErrorKind::Failed)));
        Ok(Report { output: Output::text(text).with_notes(notes).with_data(data), failure })
    }

    /// It blocks.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) fn ending(&self, limits: &Limits) -> Ending {
        let mut notes = match self.waited {
            Waited::TimedOut(limit) => [
                vec![format!("The command was stopped after {limit:?}.")],
                self.status.notes.clone(),
            ]
            .concat(),
            // The exit code needs no note.
            _ => self.notes(self.code().and(Some(0)), limits),
        };
        notes.extend(self.job.hints(limits.command_room()));
        Ending { code: self.code(), failure: self.failure(), notes }
    }

    fn code(&self) -> Option<i32> {
        self.status.exit.map(|exit| exit.code).filter(|_| !self.was_cut_short())
    }

    fn failure(&self) -> Option<ErrorKind> {
        self.status.failure.or(match self.waited {
            Waited::Insists => Some(ErrorKind::ApprovalRequired),
            Waited::TimedOut(_) => Some(ErrorKind::Timeout),
            _ => None,
        })
    }

    fn was_cut_short(&self) -> bool {
        matches!(self.waited, Waited::TimedOut(_) | Waited::Insists)
    }

    fn notes(&self, code: Option<i32>, limits: &Limits) -> Vec<String> {
        let status = &self.status;
        let mut notes = Vec::new();
        match (self.waited, code, self.id) {
            (Waited::Insists, ..) => {
                notes.push("It was stopped, since it kept trying to connect.".to_owned())
            }
            (Waited::TimedOut(limit), ..) => notes.push(format!(
                "Stopped after {limit:?}. Raise `timeout`, or use `background` for what keeps running."
            )),
            // It was we who stopped it.
            _ if status.failure.is_some_and(|kind| kind != ErrorKind::Conflict) => {}
            (_, Some(code), _) if code != 0 => notes.push(format!("Exit code {}.", describe_code(code))),
            (Waited::Prompts, None, Some(id)) => notes.push(format!(
                "It seems to want input, and is now job {id}. Use the job tool to send some."
            )),
            (Waited::Outlasted, None, Some(id)) => notes.push(format!(
                "It has not finished, and goes on as job {id}. Use the job tool to wait for it."
            )),
            (_, None, Some(id)) => notes.push(format!(
                "Running as job {id}. Use the job tool to wait for it, read it or kill it."
            )),
            _ => {}
        }
        if let Some(id) = self.id
            && code.is_some()
            && !status.ended
        {
            notes.push(format!("What it left running is now job {id}."));
        }
        if status.killed && !self.was_cut_short() && status.exit.is_some_and(|exit| exit.lingering)
        {
            notes
                .push("What it left running was killed, because too many jobs are running.".into());
        }
        if code == Some(0)
            && let Some((code, stage)) = self.failed_stage()
        {
            notes.push(format!("Exit code 0, but stage {stage} of the pipeline returned {code}."));
        }
        notes.extend(status.notes.iter().cloned());
        if self.job.is_log_full() {
            let quota = size(limits.log_bytes);
            notes.push(format!("The log reached its quota of {quota}, so it lacks the middle."));
        }
        notes
    }
}
