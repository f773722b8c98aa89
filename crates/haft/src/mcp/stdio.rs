//! The stdio transport: a message to a line.
//!
//! rmcp has one too, but it passes over a line that it cannot use, which leaves the client waiting
//! for ever. This one answers every such line with an error, and carries on.

use std::{
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    thread,
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer,
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::Transport,
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::sync::{mpsc, oneshot};

use crate::wording::size;

/// How long a client that has stopped reading can keep the server from ending.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
    /// Whether we have asked the client anything. Before that, a reply would end the session.
    has_asked: bool,
}

/// Starts a thread for each direction. The future ends when all output has been written.
pub(super) fn start(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    max_line: usize,
) -> io::Result<(Lines, impl Future<Output = ()>)> {
    let (deliver, incoming) = mpsc::channel(16);
    let (outgoing, queued) = mpsc::channel(64);
    let (done, flushed) = oneshot::channel::<()>();
    let errors = outgoing.downgrade();
    thread::Builder::new().name("mcp-read".into()).spawn(move || {
        let mut input = BufReader::with_capacity(64 << 10, input);
        while let Ok(Some(line)) = read(&mut input, max_line) {
            let sent = match line {
                Line::Blank => true,
                Line::Message(message) => deliver.blocking_send(*message).is_ok(),
                Line::Bad(error, id) => errors.upgrade().is_some_and(|errors| {
                    errors.blocking_send(ServerJsonRpcMessage::error(error, id)).is_ok()
                }),
            };
            if !sent {
                break;
            }
        }
    })?;
    thread::Builder::new().name("mcp-write".into()).spawn(move || {
        _ = write(queued, output);
        drop(done);
    })?;
    let flushed = async { _ = tokio::time::timeout(LAST_WORDS, flushed).await };
    Ok((Lines { incoming, outgoing, has_asked: false }, flushed))
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.incoming.recv().await? {
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => {}
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(mut queued: mpsc::Receiver<ServerJsonRpcMessage>, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(128 << 10, output);
    while let Some(message) = queued.blocking_recv() {
        serde_json::to_writer(&mut output, &message)?;
        output.write_all(b"\n")?;
        if queued.is_empty() {
            output.flush()?;
        }
    }
    output.flush()
}

enum Line {
    Blank,
    Message(Box<ClientJsonRpcMessage>),
    Bad(ErrorData, Option<RequestId>),
}

/// As much of a message as an error reply needs. Reading it keeps nothing else in memory.
#[derive(Deserialize)]
struct Envelope {
    id: Option<RequestId>,
    method: Option<IgnoredAny>,
}

fn read(input: &mut impl BufRead, max_line: usize) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    if input.by_ref().take(max_line as u64).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() == max_line && !bytes.ends_with(b"\n") {
        let mut rest = RestOfLine { input, ended: false };
        let envelope =
            serde_json::from_reader::<_, Envelope>(BufReader::new(bytes.chain(&mut rest)));
        io::copy(&mut rest, &mut io::sink())?;
        let message =
            format!("The message is over {}. Split the work into several calls.", size(max_line));
        return Ok(Some(Line::Bad(
            ErrorData::invalid_request(message, None),
            envelope.ok().and_then(|e| e.id),
        )));
    }
    Ok(Some(parse(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes).trim_ascii())))
}

fn parse(line: &[u8]) -> Line {
    let envelope =
        || serde_json::from_slice::<Envelope>(line).ok().filter(|_| line.starts_with(b"{"));
    let error = match serde_json::from_slice::<ClientJsonRpcMessage>(line) {
        _ if line.is_empty() => return Line::Blank,
        Ok(JsonRpcMessage::Request(request)) if matches!(&request.request, ClientRequest::CustomRequest(custom) if custom.method == "tools/call") =>
        {
            let message = "`tools/call` takes `name`, a string, and `arguments`, an object.";
            return Line::Bad(ErrorData::invalid_params(message, None), Some(request.id));
        }
        Ok(message) => return Line::Message(Box::new(message)),
        Err(error) if error.is_data() => ErrorData::invalid_request(
            "This is not one JSON-RPC 2.0 request, with `jsonrpc`, `id` and `method`.",
            None,
        ),
        Err(error) => ErrorData::parse_error(format!("The line is not valid JSON: {error}."), None),
    };
    match envelope() {
        // A notification gets no reply, even a bad one.
        Some(Envelope { id: None, method: Some(_) }) => Line::Blank,
        envelope => Line::Bad(error, envelope.and_then(|envelope| envelope.id)),
    }
}

/// Reads up to the next line feed, and takes that too.
struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let end = memchr::memchr(b'\n', available);
        let length = end.map_or(available.len(), |end| end + 1);
        buffer[..length].copy_from_slice(&available[..length]);
        self.input.consume(length);
        self.ended = end.is_some();
        Ok(length)
    }
}
