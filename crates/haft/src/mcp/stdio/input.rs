//! Lines from the client.

use std::{
    io::{self, BufReader, Read},
    thread,
};

use tokio::sync::mpsc;

use super::line::{self, Line};

/// How many lines are read before they are asked for.
const READ_AHEAD: usize = 8;

/// The size of a pipe on Linux, so that one read can empty it.
const BUFFER_BYTES: usize = 64 << 10;

/// Starts a thread that reads `source` to its end, or until the receiver is dropped.
pub(super) fn spawn(
    source: impl Read + Send + 'static,
    max_line: usize,
) -> io::Result<mpsc::Receiver<Line>> {
    let (sender, lines) = mpsc::channel(READ_AHEAD);
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    thread::Builder::new().name("mcp-read".into()).spawn(move || {
        while let Some(line) = line::read(&mut source, max_line).transpose() {
            let line = match line {
                Ok(line) => line,
                Err(error) => {
                    tracing::warn!(target: "haft", "The MCP client cannot be read: {error}.");
                    break;
                }
            };
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    })?;
    Ok(lines)
}
