//! `haft/run`

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    message::{Bytes, parse, seconds},
    operation::{Fields, Operation, spec},
    peer::Peer,
    pieces::{INPUT, Piece},
    relay::Relay,
};
use crate::{
    Command, Cx, Effects, Error, Output, Result, Spec, Tool,
    call::secrets::Mask,
    exec::{Finished, report::describe_code, tap::Tap},
    wording::{clip, size},
};

/// In seconds, as for `bash`.
const TIMEOUT: f64 = 120.0;

/// How many characters of a command's input a reviewer is shown.
const SHOWN_INPUT: usize = 2000;

/// Becomes the program that its arguments name, so that a missing one is exit code 127 everywhere.
const STARTER: [&str; 4] = ["/bin/sh", "-c", r#"exec "$@""#, "haft"];

/// What a call is decided and approved by.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Args {
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    argv: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow_read: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow_write: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow_hosts: Option<Vec<String>>,
    /// Stands for the input, which is no argument: its beginning, and its hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
}

/// The parameters that are about its streams.
#[derive(Deserialize)]
struct Streams {
    stdin: Option<Bytes>,
    more: Option<bool>,
    stream: Option<bool>,
}

struct Run {
    stdin: Vec<u8>,
    has_more_input: bool,
    streams_output: bool,
    is_hosts: bool,
    peer: Peer,
    fields: Fields,
}

pub(super) fn run(mut params: Value, peer: &Peer, is_hosts: bool) -> Result<Operation> {
    let of_streams = |name: &str| params.as_object_mut()?.remove_entry(name);
    let streams: Streams =
        parse(["stdin", "more", "stream"].into_iter().filter_map(of_streams).collect())?;
    let mut args: Args = parse(params)?;
    match (&args.argv, &args.command) {
        (Some(argv), None) => args.command = Some(Command::new(argv).line),
        (None, Some(_)) => {}
        _ => return Err(Error::invalid("Give either `argv` or `command`.")),
    }
    let fields = Fields::default();
    let tool = Run {
        stdin: streams.stdin.unwrap_or_default().0,
        has_more_input: streams.more.unwrap_or(false),
        streams_output: streams.stream.unwrap_or(false),
        is_hosts,
        peer: peer.clone(),
        fields: fields.clone(),
    };
    args.input = tool.describe_input();
    let is_open_ended = tool.has_more_input;
    Ok(Operation { is_open_ended, ..Operation::new(tool, json!(args), Some(fields)) })
}

impl Tool for Run {
    type Args = Args;

    fn spec(&self) -> Spec {
        spec("bash", "commands")
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        self.command(args)?.effects()
    }

    async fn preview(&self, args: &Args, _: &Cx) -> Result<Output> {
        let mut lines = Vec::from_iter(args.command.clone());
        lines.extend(args.cwd.iter().map(|cwd| format!("(in {cwd})")));
        lines.extend(
            args.env.iter().flatten().map(|(name, value)| format!("(with {name}={value})")),
        );
        lines.extend(self.describe_input().map(|input| format!("(with the input {input})")));
        Ok(lines.join("\n").into())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let command = self.command(&args)?;
        refuse_masks(cx, &self.stdin)?;
        let (output, pieces) = mpsc::channel(1);
        let (feeder, input) = mpsc::channel(1);
        let tap = Tap { output, input: self.has_input().then_some(input) };
        let timeout = command.timeout.unwrap_or_default();
        let mut relay = Relay::new(pieces, &self.peer, cx, self.streams_output, timeout);

        // An error drops the command, which kills it.
        let (ended, has_ended) = tokio::sync::oneshot::channel();
        let executing = async {
            let finished = tokio::select! {
                finished = cx.execute_tapped(&command, Some(tap)) => finished?,
                Err(error) = self.feed(cx, feeder) => return Err(error),
            };
            _ = ended.send(());
            Ok(finished)
        };
        let (finished, ()) = tokio::try_join!(executing, relay.run(has_ended))?;
        self.conclude(finished, relay, cx).await
    }
}

impl Run {
    fn command(&self, args: &Args) -> Result<Command> {
        let line = args.command.clone().unwrap_or_default();
        // A reviewer may have edited the line.
        let mut command = match args.argv.as_ref().filter(|argv| Command::new(*argv).line == line) {
            Some(argv) if argv.first().is_some_and(|name| name.starts_with('-')) => {
                return Err(Error::invalid("A program's name cannot begin with `-`."));
            }
            Some(argv) => {
                let words = STARTER.map(String::from).into_iter().chain(argv.clone());
                Command { words: Some(words.collect()), ..Command::shell(line) }
            }
            None => Command::shell(line),
        };
        let mut assignments = String::new();
        for (name, value) in args.env.iter().flatten() {
            let is_a_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            if !is_a_name || value.contains('\0') {
                return Err(Error::invalid(format!(
                    "The variable `{}` cannot be set.",
                    clip(name, 100)
                )));
            }
            assignments += &format!("{name}='{}' ", value.replace('\'', r"'\''"));
            command.env.push((name.clone(), value.clone()));
        }
        // A variable can make a harmless command do anything, so the rules have to see a client's.
        if !self.is_hosts && !assignments.is_empty() {
            command.line = match command.words {
                Some(_) => format!("{assignments}{}", command.line),
                None => format!("export {assignments}; {}", command.line),
            };
        }
        command.cwd = args.cwd.as_ref().map(Into::into);
        command = command.timeout(seconds(args.timeout.unwrap_or(TIMEOUT))?);
        command = args.allow_read.iter().flatten().fold(command, Command::allow_read);
        command = args.allow_write.iter().flatten().fold(command, Command::allow_write);
        Ok(args.allow_hosts.iter().flatten().fold(command, Command::allow_host))
    }

    fn has_input(&self) -> bool {
        self.has_more_input || !self.stdin.is_empty()
    }

    fn describe_input(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.stdin);
        let mut shown = clip(&text, SHOWN_INPUT).into_owned();
        if shown.as_bytes() != self.stdin {
            shown += &format!(" [{}, hash {}]", size(self.stdin.len()), blake3::hash(&self.stdin));
        }
        if self.has_more_input {
            shown += " [and more as it runs]";
        }
        self.has_input().then_some(shown)
    }

    /// Ends when the input does, or the command wants no more of it.
    async fn feed(&self, cx: &Cx, command: mpsc::Sender<Vec<u8>>) -> Result<()> {
        let mut piece = self.stdin.clone();
        while command.send(piece).await.is_ok() && self.has_more_input {
            piece = self.peer.ask::<Piece>(INPUT, json!({})).await?.data.0;
            if piece.is_empty() {
                break;
            }
            refuse_masks(cx, &piece)?;
        }
        Ok(())
    }

    /// For the history and for listeners, an exit code other than 0 is a failure, as with `bash`.
    async fn conclude(&self, finished: Finished, relay: Relay<'_>, cx: &Cx) -> Result<Output> {
        let job = finished.id;
        let ending = cx.files(move |files| Ok(finished.ending(&files.limits))).await?;
        let stdout = relay.stdout.finish().await?;
        let stderr = relay.stderr.finish().await?;
        let is_masked = stdout.is_masked || stderr.is_masked;
        let masking = is_masked.then_some("Secrets in its output are masked.");
        let mut notes = Value::from_iter(ending.notes.iter().map(String::as_str).chain(masking));
        cx.current_files().mask.value(&mut notes);
        self.fields.set("exit_code", ending.code);
        self.fields.set("stdout", stdout.data);
        self.fields.set("stderr", stderr.data);
        self.fields.set("masked", is_masked);
        self.fields.set("job", job);
        self.fields.set("notes", notes);
        match (ending.failure, ending.code) {
            (Some(kind), _) => Err(Error::new(kind, ending.notes.join(" "))),
            (None, Some(code @ 1..)) => {
                let error = Error::failed(format!("Exit code {}.", describe_code(code)));
                Err(error.with_data(json!({"exit_code": code})))
            }
            (None, code) => Ok(Output::text("Exit code 0.").with_data(json!({"exit_code": code}))),
        }
    }
}

/// Input that has a mask in it was read through haft, and may be on its way back to its file.
fn refuse_masks(cx: &Cx, input: &[u8]) -> Result<()> {
    if input.is_empty() {
        return Ok(());
    }
    cx.current_files().mask.found_in_stream(input)?.map_or(Ok(()), |mask| Err(Mask::refusal(&mask)))
}
