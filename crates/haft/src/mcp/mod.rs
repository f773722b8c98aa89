//! Serving a runtime's tools over the Model Context Protocol.
//!
//! ```no_run
//! # async fn example() -> haft::Result<()> {
//! let runtime = haft::Runtime::builder().workspace(".").tools(haft::tools::files()).build()?;
//! haft::mcp::Server::new(runtime).serve_stdio().await
//! # }
//! ```

mod changes;
#[cfg(feature = "mcp-client")]
pub mod client;
mod form;
mod handler;
#[cfg(feature = "mcp-http")]
pub mod http;
mod rounds;
mod stdio;
mod wire;

use std::{
    fs::File,
    io::{Read, Write, stdin, stdout},
    os::fd::AsFd,
};

use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{
    handler::Handler,
    stdio::{Input, Lines, Output},
};
use crate::{Error, Result, Runtime, call::DEFAULT_CALLER};

/// An MCP server, for every revision of the protocol from 2024-11-05 to 2026-07-28.
///
/// Unless the runtime has an approver of its own, approvals go to the client as forms.
#[derive(Clone, Debug)]
pub struct Server {
    runtime: Runtime,
    name: String,
    version: String,
    caller: String,
    asks_client: bool,
}

impl Server {
    /// A server for the tools that `runtime` lists.
    pub fn new(runtime: Runtime) -> Server {
        Server {
            runtime,
            name: "haft".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            caller: DEFAULT_CALLER.into(),
            asks_client: true,
        }
    }

    /// Sets the name and the version that clients are told.
    pub fn named(mut self, name: impl Into<String>, version: impl Into<String>) -> Server {
        self.name = name.into();
        self.version = version.into();
        self
    }

    /// Sets whether approvals and questions go to a client that can show forms. On by default.
    ///
    /// Such a client can approve whatever it likes. Turn this off for one that you do not trust
    /// with that, and give the runtime an approver or have it park its asks.
    pub fn ask_client(mut self, yes: bool) -> Server {
        self.asks_client = yes;
        self
    }

    /// The tools as `tools/list` gives them: a JSON array.
    pub fn definitions(&self) -> serde_json::Value {
        serde_json::json!(self.runtime.tools().map(wire::tool).collect::<Vec<_>>())
    }

    /// Serves one client on standard input and output, until it closes the input. Nothing else in
    /// the process may print to standard output meanwhile. Tokio's I/O driver must be enabled, as
    /// `#[tokio::main]` has it.
    pub async fn serve_stdio(self) -> Result<()> {
        let input =
            Input::from_file(stdin().as_fd().try_clone_to_owned()?.into(), self.max_line())?;
        let file = File::from(stdout().as_fd().try_clone_to_owned()?);
        self.serve_lines(input, Output::new(Box::new(file.try_clone()?), Some(file))?).await
    }

    /// Serves one client, a message to a line, until `input` ends.
    pub async fn serve(
        self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> Result<()> {
        let input = Input::new(Box::new(input), self.max_line())?;
        self.serve_lines(input, Output::new(Box::new(output), None)?).await
    }

    /// JSON's escapes can double the size of text.
    fn max_line(&self) -> usize {
        self.runtime.limits().argument_bytes.saturating_mul(2).max(1 << 20)
    }

    async fn serve_lines(
        self,
        input: Input,
        (output, flushed): (Output, impl Future<Output = ()>),
    ) -> Result<()> {
        let served = match Handler::new(self)?.serve(Lines::new(input, output)).await {
            Ok(session) => session.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        flushed.await;
        served.map_err(|error| Error::failed(format!("The MCP session failed: {error}")))
    }
}
