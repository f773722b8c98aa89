//! The stdio transport: a message to a line, and a thread for each direction.
//!
//! rmcp has one too, but it passes over a line that it cannot use, which leaves the client waiting
//! for ever. This one answers every such line with an error, and carries on.
//!
//! While too many replies are unread, no message is read and [no call starts](Throttle). Nothing
//! else stops the reading: a busy server still has to hear cancellations and answers.

mod embedded;
mod input;
mod line;
mod output;
mod programs;
mod stream;
mod throttle;

use std::io::{self, Read, Write};

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::mpsc;

pub use self::embedded::serve_embedded;
use self::{
    line::{Line, max_line},
    output::{Output, Writer},
    programs::Programs,
};
pub(super) use self::{
    stream::Stream,
    throttle::{Permit, Throttle},
};
use super::{Server, program::Session};
use crate::{Cancel, Limits};

pub(super) struct Lines {
    input: mpsc::Receiver<Line>,
    output: Output,
    /// Takes the messages that are not MCP.
    programs: Programs,
    /// The reply to a bad line, until it has been sent.
    unsent_error: Option<ServerJsonRpcMessage>,
    /// Whether we have asked the client anything. Before that, a reply would end the session.
    has_asked: bool,
    /// Whether the client has said `initialized`. Each time would start another announcer.
    is_initialized: bool,
}

impl Lines {
    pub(super) fn open(
        source: impl Read + Send + 'static,
        sink: impl Write + Send + 'static,
        server: &Server,
    ) -> io::Result<(Lines, Writer)> {
        let limits = server.runtime.limits();
        let input = input::spawn(source, max_line(limits))?;
        let (output, writer) = output::spawn(sink)?;
        let programs =
            Programs::new(Session::for_a_client(server, Cancel::new()), output.clone(), limits);
        let lines = Lines {
            input,
            output,
            programs,
            unsent_error: None,
            has_asked: false,
            is_initialized: false,
        };
        Ok((lines, writer))
    }

    pub(super) fn throttle(&self, limits: &Limits) -> Throttle {
        Throttle::new(self.output.backlog.clone(), limits)
    }

    /// Whether to pass a message on to rmcp.
    fn accept(&mut self, message: &ClientJsonRpcMessage) -> bool {
        match message {
            JsonRpcMessage::Request(_) => true,
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => self.has_asked,
            JsonRpcMessage::Notification(message) => match message.notification {
                ClientNotification::InitializedNotification(_) => {
                    !std::mem::replace(&mut self.is_initialized, true)
                }
                _ => true,
            },
        }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let output = self.output.clone();
        async move { output.send(message).await }
    }

    /// rmcp drops this future whenever it has something else to do, so it must lose nothing then.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(error) = self.unsent_error.clone() {
                // A client that cannot be written to has gone.
                self.output.send(error).await.ok()?;
                self.unsent_error = None;
            }
            self.output.backlog.wait_for_room().await;
            let Some(line) = self.input.recv().await else {
                self.programs.hang_up();
                return None;
            };
            match line {
                Line::Program(message) => self.programs.receive(*message),
                Line::Message(message) if self.accept(&message) => return Some(*message),
                Line::Bad(error, id) => self.unsent_error = Some(JsonRpcMessage::error(error, id)),
                Line::Message(_) | Line::Blank => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
