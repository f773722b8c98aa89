//! Finding out which revision a server speaks.
//!
//! `server/discover` goes first. Nearly every older server answers it with an error at once, and
//! then gets `initialize`. The rest ignore it or exit, and neither costs more than a moment.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{
    connection::{Connection, MODERN, Transport, capabilities, identity},
    headers,
    inbox::{Fault, Reply},
};
use crate::{Error, Result, wording::clip};

/// The revisions that begin with `initialize`, newest first.
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const UNSUPPORTED_REVISION: i64 = -32022;

/// How long a local server may be silent before it is sent `initialize` as well.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a remote server may keep back the headers of its stream.
const STREAM_OPEN_TIMEOUT: Duration = Duration::from_secs(1);

/// Characters of a server's instructions that are kept.
const MAX_INSTRUCTIONS: usize = 8000;

/// What is known about a server before the handshake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Era {
    Unknown,
    Legacy,
    Modern,
}

pub(super) enum Handshake {
    Ready(Box<Connection>),
    /// Finding out has spoiled this process, so another has to be started.
    Again(Era),
}

enum Greeting {
    Discovered(Value),
    Initialized(Value),
    Again(Era),
}

pub(super) async fn handshake(mut connection: Connection, era: Era) -> Result<Handshake> {
    let greeting = match era {
        Era::Legacy => Greeting::Initialized(initialize(&connection).await?),
        _ => probe(&connection, era).await?,
    };
    let (revision, result) = match &greeting {
        Greeting::Again(era) => return Ok(Handshake::Again(*era)),
        Greeting::Discovered(result) => (MODERN, result),
        Greeting::Initialized(result) => {
            let theirs = result["protocolVersion"].as_str().unwrap_or_default();
            let known = LEGACY.into_iter().find(|ours| *ours == theirs).ok_or_else(|| {
                let theirs = clip(theirs, 40);
                Error::failed(format!("it speaks revision `{theirs}`, which haft does not know."))
            })?;
            open_session(&connection, known).await;
            (known, result)
        }
    };
    connection.revision = revision.to_owned();
    connection.capabilities = result["capabilities"].clone();
    let instructions = result["instructions"].as_str().map(str::trim).filter(|it| !it.is_empty());
    connection.instructions = instructions.map(|text| clip(text, MAX_INSTRUCTIONS).into_owned());
    Ok(Handshake::Ready(connection.into()))
}

async fn probe(connection: &Connection, era: Era) -> Result<Greeting> {
    let is_in_doubt = era == Era::Unknown && matches!(connection.transport, Transport::Local(_));
    let mut discovery = std::pin::pin!(discover(connection));
    let limit = if is_in_doubt { DISCOVERY_TIMEOUT } else { Duration::MAX };
    let greeting = match timeout(limit, &mut discovery).await {
        Ok(Ok(Some(result))) => return Ok(Greeting::Discovered(result)),
        Ok(Err(refusal)) => return Err(refusal),
        Ok(Ok(None)) => initialize(connection).await,
        // It is either deaf to what it does not know, or slow to start. If it turns out to be
        // modern, it has by then been told two things that contradict each other.
        Err(_) => tokio::select! {
            biased;
            Ok(Some(_)) = discovery => return Ok(Greeting::Again(Era::Modern)),
            greeting = initialize(connection) => greeting,
        },
    };
    match greeting {
        Err(_) if is_in_doubt && connection.inbox.closed.is_cancelled() => {
            Ok(Greeting::Again(Era::Legacy))
        }
        greeting => Ok(Greeting::Initialized(greeting?)),
    }
}

/// What a modern server says of itself. Nearly any failure can mean that the server is older.
async fn discover(connection: &Connection) -> Result<Option<Value>> {
    let has_ours = |list: &Value| list.as_array().is_some_and(|all| all.contains(&MODERN.into()));
    let ask = || connection.request("server/discover", json!({}));
    let reply = match ask().await {
        // Servers behind one address need not all be of one version.
        Err(Fault::Refused { code: UNSUPPORTED_REVISION, data, .. })
            if has_ours(&data["supported"]) =>
        {
            ask().await
        }
        reply => reply,
    };
    match reply {
        Err(Fault::Refused { code: 401 | 403 | 429, error, .. }) => Err(error),
        reply => Ok(reply.ok().filter(|result| has_ours(&result["supportedVersions"]))),
    }
}

async fn initialize(connection: &Connection) -> Reply {
    let hello = json!({"protocolVersion": LEGACY[0], "capabilities": capabilities(), "clientInfo": identity()});
    connection.request("initialize", hello).await
}

async fn open_session(connection: &Connection, revision: &str) {
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string();
    let Transport::Remote(remote) = &connection.transport else {
        return connection.send(initialized);
    };
    _ = remote.revision.set(headers::encode(revision));
    remote.post(initialized).await;
    // A server drops what it would say on a stream that is not open yet.
    let (opened, opening) = oneshot::channel();
    let closed = connection.inbox.closed.clone();
    tokio::spawn(closed.run_until_cancelled_owned(remote.clone().listen(opened)));
    _ = timeout(STREAM_OPEN_TIMEOUT, opening).await;
}
