use std::{sync::Arc, time::Duration};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Cx, Effects, Error, ErrorKind, Output, Result, Spec, Tool,
    exec::{Job, Status, report::Report},
    wording::{clip, one_line, size},
};

pub(super) struct JobTool;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// `read` gives the output that is new. `wait` does so once the job exits or prints `until`.
    action: Option<Action>,
    id: Option<u32>,
    /// A regular expression to wait for.
    until: Option<String>,
    /// Text to send to its input. End it with a newline to submit a line.
    input: Option<String>,
    /// Seconds to wait, 30 by default.
    timeout: Option<f64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Read,
    Wait,
    Send,
    Kill,
}

impl Args {
    fn action(&self) -> Action {
        self.action.unwrap_or(if self.id.is_some() { Action::Read } else { Action::List })
    }
}

impl Tool for JobTool {
    type Args = Args;

    fn spec(&self) -> Spec {
        super::spec::<Args>(
            "job",
            "Lists, reads, waits for, writes to or kills background commands.",
        )
        .with_main_argument("action")
        .with_aliases("id", &["job", "job_id"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        // Input can make a job do anything that its sandbox allows.
        Ok(if args.action() == Action::Send {
            Effects::none().write_resource("the input of jobs")
        } else {
            Effects::none()
        })
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let jobs = cx.caller_state().jobs.all();
        let (id, job) = match (args.action(), args.id, &jobs[..]) {
            (Action::List, ..) => return Ok(list(&jobs)),
            (_, None, [only]) => only.clone(),
            (_, id, _) => {
                jobs.iter().find(|(own, _)| Some(*own) == id).cloned().ok_or_else(|| {
                    let kind = if id.is_some() {
                        ErrorKind::NotFound
                    } else {
                        ErrorKind::InvalidArguments
                    };
                    Error::new(
                        kind,
                        format!(
                            "`id` must be that of one of your jobs.\n{}",
                            list(&jobs).as_text()
                        ),
                    )
                })?
            }
        };
        let limit = super::seconds(args.timeout.unwrap_or(30.0))?;
        let mut missed = None;
        match args.action() {
            Action::Wait => missed = wait(cx, &job, args.until.as_deref(), limit).await?,
            Action::Send => {
                job.send(
                    args.input
                        .ok_or_else(|| Error::invalid("`send` needs `input`, the text to send."))?
                        .into(),
                )?;
                match args.until {
                    Some(until) => missed = wait(cx, &job, Some(&until), limit).await?,
                    None => _ = job.until(Duration::from_millis(200), |status| status.ended).await,
                }
            }
            Action::Kill => {
                job.kill();
                job.until(limit, |status| status.ended).await;
            }
            Action::List | Action::Read => {}
        }

        let report = cx.files(move |files| {
            let status = job.status.borrow().clone();
let log = job.log_path();
            let mut notes = Vec::from_iter(missed.iter().cloned());
            notes.push(format!("Job {id} {}.", state(&status)));
            if status.stopped_at_quota {
                notes.push(format!("Its log reached the quota of {}.", size(files.limits.log_bytes)));
            }
            notes.extend(status.notes.iter().cloned());
            let used = notes.iter().map(|note| note.len() + 3).sum();
            let room = files.limits.command_room().saturating_sub(used);
            let (text, more) = job.take_output(room, files.limits.output_lines)?;
            let code = status.exit.filter(|_| status.ended).map(|exit| exit.code);
            let log = log.map(|log| log.to_string_lossy().into_owned());
            let data = json!({"job": id, "running": !status.ended, "exit_code": code, "output": text, "log": log});
            let output = Output::text(text).with_notes(notes).with_notes(more).with_data(data);
            Ok(Report { output, failure: missed.filter(|_| !status.ended).map(|_| ErrorKind::Timeout) })
        });
        cx.with_guests_secrets(report).await?.into_result()
    }
}

/// Waits for the end, or for a line that matches. Gives a note if what was wanted did not come.
async fn wait(
    cx: &Cx,
    job: &Arc<Job>,
    until: Option<&str>,
    limit: Duration,
) -> Result<Option<String>> {
    let Some(until) = until.filter(|until| !until.is_empty()) else {
        return Ok((!job.until(limit, |status| status.ended).await)
            .then(|| format!("It did not end within {limit:?}.")));
    };
    // `Listening (http` is a text to wait for, and no mistake.
    let pattern = Regex::new(until).or_else(|_| Regex::new(&regex::escape(until)));
    let pattern = Arc::new(
        pattern.map_err(|error| Error::invalid(format!("`until` is not valid: {error}")))?,
    );
    let mut changes = job.status.subscribe();
    let deadline = tokio::time::Instant::now() + limit;
    // What the call that started it showed counts too: a server can be up by then.
    let mut offset = job.awaited();
    loop {
        let ended = changes.borrow_and_update().ended;
        let own = job.clone();
        let pattern = pattern.clone();
        let search = cx.files(move |_| {
            own.lines(offset)
                .map(|(mut lines, end)| (lines.any(|line| pattern.is_match(&line)), end))
        });
        let (found, end) = search.await?;
        if found {
            job.set_awaited(end);
            return Ok(None);
        }
        offset = end;
        if ended || tokio::time::Instant::now() >= deadline {
            return Ok(Some(format!(
                "No line matched `{}`{}.",
                clip(until, 100),
                if ended { String::new() } else { format!(" within {limit:?}") }
            )));
        }
        _ = tokio::time::timeout_at(deadline, changes.changed()).await;
    }
}

fn state(status: &Status) -> String {
    match status.exit {
        _ if status.ended && status.stopped_at_quota => "was stopped at the log quota".into(),
        _ if status.ended && status.failure.is_some_and(|it| it != ErrorKind::Conflict) => {
            "was stopped".into()
        }
        _ if status.ended && status.killed => "was killed".into(),
        Some(exit) if status.ended => format!("exited with code {}", exit.code),
        _ => "is running".into(),
    }
}

fn list(jobs: &[(u32, Arc<Job>)]) -> Output {
    let rows = jobs.iter().map(|(id, job)| {
        let status = job.status.borrow();
        let row = format!("{id} {}: {}\n", state(&status), one_line(&clip(&job.line, 100)));
        (row, json!({"id": id, "command": job.line, "running": !status.ended}))
    });
    let (text, data): (String, Vec<_>) = rows.unzip();
    Output::text(if text.is_empty() { "There are no jobs.".into() } else { text })
        .with_data(json!({"jobs": data}))
}
