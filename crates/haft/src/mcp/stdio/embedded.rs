//! Serving the program that has started haft, as its host.

use std::{
    io::{stdin, stdout},
    time::Duration,
};

use rmcp::{
    ErrorData,
    model::{ErrorCode, JsonRpcMessage, ServerJsonRpcMessage},
};
use tokio::sync::mpsc;

use super::{
    input,
    line::{Line, max_line},
    output::{self, Output},
    programs::Programs,
    stream::Stream,
};
use crate::{
    Cancel, Limits, Result,
    mcp::{
        Server,
        program::{Host, Message, Opening},
    },
};

/// How often we look whether the host is still there.
const POLL: Duration = Duration::from_millis(250);

/// Serves a host on standard input and output, until it closes the input or dies. `open` makes the
/// server once the host has said what it brings, and must not block, since a store may be asked.
#[doc(hidden)]
pub async fn serve_embedded(open: impl AsyncFnOnce(Opening) -> Result<Server>) -> Result<()> {
    let lines = input::spawn(Stream::duplicate(stdin())?, max_line(&Limits::default()))?;
    let (output, writer) = output::spawn(Stream::duplicate(stdout())?)?;
    let (host, mut callbacks) = Host::new();
    let stop = Cancel::new();
    let forward = {
        let output = output.clone();
        async move {
            while let Some(message) = callbacks.recv().await
                && output.send(message).await.is_ok()
            {}
        }
    };
    let served = tokio::select! {
        served = serve(&host, Input { lines, output }, open, &stop) => served,
        () = forward => Ok(()),
        () = orphaned() => Ok(()),
    };
    host.hang_up();
    stop.cancel();
    writer.finish().await;
    served
}

async fn serve(
    host: &Host,
    mut input: Input,
    open: impl AsyncFnOnce(Opening) -> Result<Server>,
    stop: &Cancel,
) -> Result<()> {
    let Some(mut first) = input.next().await else { return Ok(()) };
    let mut early = Vec::new();
    let take_answers = async {
        while let Some(message) = input.next().await {
            early.extend(host.receive(message));
        }
        host.hang_up();
        std::future::pending().await
    };
    let opened = tokio::select! {
        opened = async { open(host.opening(&mut first)?).await } => opened,
        never = take_answers => never,
    };
    let mut server = match opened {
        Ok(server) => server,
        Err(error) => {
            input.output.send(Host::refusal(&first, error.clone())).await?;
            return Err(error);
        }
    };
    server.conversation.get_or_insert_with(crate::call::random_id);
    let session = host.session(&server, stop.clone());
    let programs = Programs::new(session, input.output.clone(), server.runtime.limits());
    for message in [first].into_iter().chain(early) {
        programs.receive(message);
    }
    while let Some(message) = input.next().await {
        programs.receive(message);
    }
    Ok(())
}

struct Input {
    lines: mpsc::Receiver<Line>,
    output: Output,
}

impl Input {
    /// The next of the host's messages. Any other line on the way gets an error.
    async fn next(&mut self) -> Option<Message> {
        loop {
            let (error, id) = match self.lines.recv().await? {
                Line::Program(message) => return Some(*message),
                Line::Bad(error, id) => (error, id),
                Line::Batch(_) => (super::line::not_a_request(), None),
                Line::Message(message) => {
                    let JsonRpcMessage::Request(request) = *message else { continue };
                    let problem =
                        "With --embedded, there are only the `haft/…` methods, and no MCP.";
                    (ErrorData::new(ErrorCode::METHOD_NOT_FOUND, problem, None), Some(request.id))
                }
                Line::Blank => continue,
            };
            self.output.send(ServerJsonRpcMessage::error(error, id)).await.ok()?;
        }
    }
}

/// Ends when the parent has died. A child that it has forked may keep our input open after that.
async fn orphaned() {
    let parent = rustix::process::getppid();
    while rustix::process::getppid() == parent {
        tokio::time::sleep(POLL).await;
    }
}
