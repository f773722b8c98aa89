//! The stdio transport: a message to a line.
//!
//! rmcp has one too, but it passes over a line that it cannot use, which leaves the client waiting
//! for ever. This one answers every such line with an error, and carries on.
//!
//! Waking a thread takes longer than most calls do. So each direction does on the executor's own
//! thread what it can without waiting, and has a thread for the rest. Neither makes its descriptor
//! non-blocking, since other processes may share that.

mod input;
mod line;
mod output;

use std::io;

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};

use self::line::Line;
pub(super) use self::{input::Input, output::Output};

pub(super) struct Lines {
    input: Input,
    output: Output,
    /// The answer to a bad line, until it has been sent.
    owed: Option<ServerJsonRpcMessage>,
    /// Whether we have asked the client anything. Before that, a reply would end the session.
    has_asked: bool,
}

impl Lines {
    pub(super) fn new(input: Input, output: Output) -> Lines {
        Lines { input, output, owed: None, has_asked: false }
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
        async move { output.send(&message).await }
    }

    /// rmcp drops this future whenever it has something else to do, so it must lose nothing then.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(owed) = &self.owed {
                self.output.send(owed).await.ok()?;
                self.owed = None;
            }
            match self.input.next().await? {
                Line::Blank => {}
                Line::Bad(error, id) => self.owed = Some(JsonRpcMessage::error(error, id)),
                Line::Message(message) => match *message {
                    JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => {}
                    message => return Some(message),
                },
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
