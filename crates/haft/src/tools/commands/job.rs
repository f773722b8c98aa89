use std::{num::NonZero, sync::Arc, time::Duration};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::keys::{END_OF_INPUT, key};
use crate::{
    Cx, Effect, Effects, Error, ErrorKind, Files, Output, Result, Spec, Tool,
    exec::{
        Job, Status,
        report::{Report, describe_code},
    },
    wording::{clip, one_line, size},
};

/// After input, the call waits until the job has been silent for the first of these times, and at
/// most for the second.
const SILENCE: Duration = Duration::from_millis(200);
const MAX_REPLY: Duration = Duration::from_secs(2);

pub(super) struct JobTool;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// `read` gives the output that is new. `wait` does so once the job exits or prints `until`.
    action: Option<Action>,
    id: Option<u32>,
    /// A regular expression to wait for.
    until: Option<String>,
    /// Text to send, with a newline to submit a line. Or one key: ^C, ^D (end of input), <up>.
    input: Option<String>,
    /// Ask to publish these ports on the user's localhost.
    expose: Option<Vec<NonZero<u16>>>,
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
    Expose,
}

impl Args {
    fn action(&self) -> Action {
        self.action.unwrap_or(match self {
            Args { input: Some(_), .. } => Action::Send,
            Args { expose: Some(_), .. } => Action::Expose,
            Args { until: Some(_), .. } => Action::Wait,
            Args { id: Some(_), .. } => Action::Read,
            _ => Action::List,
        })
    }
}

impl Tool for JobTool {
    type Args = Args;

    fn spec(&self) -> Spec {
        super::spec::<Args>(
            "job",
            "Lists, reads, waits for, writes to, publishes or kills background commands.",
        )
        .with_main_argument("action")
        .with_aliases("id", &["job", "job_id"])
        .with_aliases("expose", &["port", "ports"])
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
        let running = Vec::from_iter(jobs.iter().filter(|(_, job)| !job.status().ended).cloned());
        let likely = if running.is_empty() { &jobs } else { &running };
        let (id, job) = match (args.action(), args.id, &likely[..]) {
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
        super::mention_milliseconds(cx, args.timeout);
        let limit = super::seconds(args.timeout.unwrap_or(30.0))?;
        let limit = cx.reply_time().map_or(limit, |most| limit.min(most));
        if args.action() == Action::Kill {
            job.kill();
            job.until(limit, |status| status.ended).await;
        }
        if args.action() == Action::Expose || args.expose.is_some() {
            expose(cx, &job, args.expose.iter().flatten().map(|port| port.get()).collect()).await?;
        }
        cx.beside_commands(async {
            let until = args.until.as_deref().filter(|until| !until.is_empty());
            if args.action() == Action::Send {
                send(&job, args.input.as_deref())?;
            }
            let missed = match (args.action(), until) {
                (Action::Wait, _) | (Action::Send, Some(_)) => wait(cx, &job, until, limit).await?,
                (Action::Send, None) => {
                    wait_for_silence(&job).await;
                    None
                }
                _ => None,
            };
            cx.files(move |files| report(files, id, &job, missed)).await
        })
        .await
    }
}

/// `missed` says what was waited for in vain. It blocks.
fn report(files: &Files, id: u32, job: &Arc<Job>, missed: Option<String>) -> Result<Output> {
    if let Some(concluded) = job.conclude(files) {
        return concluded;
    }
    let status = job.status();
    let mut notes = Vec::from_iter(missed.iter().cloned());
    notes.push(format!("Job {id} {}.", state(&status)));
    if status.stopped_at_quota {
        notes.push(format!("Its log reached the quota of {}.", size(files.limits.log_bytes)));
    }
    let (ports, listens) = job.ports();
    notes.extend(listens);
    notes.extend(status.notes.iter().cloned());
    let room = files.limits.command_room().saturating_sub(Output::size_of_notes(&notes));
    let (text, more) = job.take_output(room, files.limits.output_lines)?;
    let data = json!({
        "job": id,
        "running": !status.ended,
        "exit_code": status.exit.filter(|_| status.ended).map(|exit| exit.code),
        "output": text,
        "log": job.log_path().map(|log| log.to_string_lossy().into_owned()),
        "ports": ports,
    });
    let output = Output::text(text).with_notes(notes).with_notes(more).with_data(data);
    let failure = missed.filter(|_| !status.ended).map(|_| ErrorKind::Timeout);
    Report { output, failure }.into_result()
}

/// With no `ports`, it publishes all that the job listens on.
async fn expose(cx: &Cx, job: &Job, mut ports: Vec<u16>) -> Result<()> {
    let Some(monitor) = job.monitor.clone() else {
        return Err(Error::conflict("Ports cannot be published here while a command runs."));
    };
    let own = monitor.clone();
    let servers = cx.files(move |_| Ok(own.servers())).await?;
    if ports.is_empty() {
        ports.extend(servers.iter().map(|server| server.address.port()));
    }
    if ports.is_empty() {
        return Err(Error::conflict("It listens on no port yet. Name one in `expose`, or wait."));
    }
    ports.retain(|&port| !servers.iter().any(|it| it.address.port() == port && it.is_published));
    let effects = Effects::none().with_all(ports.iter().map(|&port| Effect::Expose { port }));
    cx.request_showing(effects, job.line.clone()).await?;
    cx.files(move |_| ports.into_iter().try_for_each(|port| monitor.publish(port))).await
}

fn send(job: &Job, input: Option<&str>) -> Result<()> {
    let input = input.ok_or_else(|| Error::invalid("`send` needs `input`, the text to send."))?;
    let input = key(input).unwrap_or_else(|| input.to_owned());
    if job.has_terminal {
        // This is what the Enter key sends, and a program that reads single keys takes nothing else.
        return job.send(input.replace("\r\n", "\r").replace('\n', "\r").into());
    }
    if input == "\x03" {
        return Err(Error::invalid(
            "Ctrl-C needs a terminal. Kill the job, or start it again with `tty`.",
        ));
    }
    let last = input.strip_suffix(END_OF_INPUT);
    job.send(last.unwrap_or(&input).into())?;
    if last.is_some() {
        job.close_input();
    }
    Ok(())
}

async fn wait_for_silence(job: &Job) {
    let mut changes = job.status.subscribe();
    let talking = async {
        while !changes.borrow_and_update().ended
            && tokio::time::timeout(SILENCE, changes.changed()).await.is_ok()
        {}
    };
    _ = tokio::time::timeout(MAX_REPLY, talking).await;
}

/// Waits for the end, or for a line that matches. Gives a note if what was wanted did not come.
async fn wait(
    cx: &Cx,
    job: &Arc<Job>,
    until: Option<&str>,
    limit: Duration,
) -> Result<Option<String>> {
    let deadline = cx.time_used() + limit;
    let left = || deadline.saturating_sub(cx.time_used());
    let Some(until) = until else {
        while !job.until(left(), |status| status.ended).await {
            if left().is_zero() {
                return Ok(Some(format!("It did not end within {limit:?}.")));
            }
        }
        return Ok(None);
    };
    // `(Pdb) ` and `Listening (http` are texts to wait for, whatever they are as expressions.
    let text = regex::escape(until);
    let pattern = Regex::new(&format!("{text}|{until}")).or_else(|_| Regex::new(&text));
    let pattern = Arc::new(
        pattern.map_err(|error| Error::invalid(format!("`until` is not valid: {error}")))?,
    );
    let mut changes = job.status.subscribe();
    // What the call that started it showed counts too: a server can be up by then.
    let mut start = job.awaited();
    loop {
        let ended = changes.borrow_and_update().ended;
        let own = job.clone();
        let pattern = pattern.clone();
        let from = start.clone();
        let search = cx.files(move |_| {
            own.lines_after(from)
                .map(|(mut lines, end)| (lines.any(|line| pattern.is_match(&line)), end))
        });
        let (found, end) = search.await?;
        if found {
            job.set_awaited(end);
            return Ok(None);
        }
        start = end.at_line_start(start);
        if ended || left().is_zero() {
            return Ok(Some(format!(
                "No line matched `{}`{}.",
                clip(until, 100),
                if ended { String::new() } else { format!(" within {limit:?}") }
            )));
        }
        _ = tokio::time::timeout(left(), changes.changed()).await;
    }
}

fn state(status: &Status) -> String {
    match status.exit {
        _ if status.ended && status.stopped_at_quota => "was stopped at the log quota".into(),
        _ if status.ended && status.failure.is_some_and(|it| it != ErrorKind::Conflict) => {
            "was stopped".into()
        }
        _ if let Some(limit) = status.timed_out.filter(|_| status.ended) => {
            format!("was killed at its time limit of {limit:?}")
        }
        _ if status.ended && status.killed => "was killed".into(),
        Some(exit) if status.ended => format!("exited with code {}", describe_code(exit.code)),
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
