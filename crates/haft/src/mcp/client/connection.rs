//! Requests and their replies, on either transport.

use std::sync::{Arc, LazyLock, atomic::AtomicBool};

use reqwest::header::HeaderMap;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
};

use super::{
    headers,
    inbox::{CallEvent, CallerId, Fault, Inbox, Reply, cancellation},
    local::Local,
    remote::{self, Remote},
};
use crate::{Error, call::LongIntegers};

/// The revision that has no handshake and no sessions.
pub(super) const MODERN: &str = "2026-07-28";

/// What that revision has in every request instead.
static CLIENT_META: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": capabilities(),
        "io.modelcontextprotocol/clientInfo": identity(),
    })
});

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'a str,
    id: u64,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    #[serde(flatten)]
    own: &'a Value,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta<'a>>,
}

#[derive(Serialize)]
struct Meta<'a> {
    #[serde(flatten)]
    client: Option<&'a Value>,
    #[serde(rename = "progressToken", skip_serializing_if = "Option::is_none")]
    progress_token: Option<u64>,
}

/// What a caller's request has that haft's own do not.
pub(super) struct CallInfo {
    pub(super) caller: CallerId,
    pub(super) long_integers: Arc<LongIntegers>,
    /// The arguments that the tool's schema wants repeated as headers.
    pub(super) param_headers: HeaderMap,
}

pub(super) enum Transport {
    Local(Local),
    Remote(Arc<Remote>),
}

/// One run of a local server, or one session with a remote one.
pub(super) struct Connection {
    pub(super) transport: Transport,
    pub(super) inbox: Arc<Inbox>,
    /// It is empty during the handshake.
    pub(super) revision: String,
    pub(super) capabilities: Value,
    pub(super) instructions: Option<String>,
    /// Whether a call has had a result.
    pub(super) has_served: AtomicBool,
}

impl Connection {
    pub(super) fn new(transport: Transport, inbox: Arc<Inbox>) -> Connection {
        Connection {
            transport,
            inbox,
            revision: String::new(),
            capabilities: Value::Null,
            instructions: None,
            has_served: AtomicBool::new(false),
        }
    }

    pub(super) fn is_modern(&self) -> bool {
        self.revision == MODERN
    }

    pub(super) async fn request(&self, method: &str, params: Value) -> Reply {
        self.begin(method, &params, None)?.reply().await
    }

    pub(super) fn begin(
        &self,
        method: &str,
        params: &Value,
        call: Option<CallInfo>,
    ) -> Result<Exchange<'_>, Fault> {
        let (id, reply, events) = self.inbox.expect(call.as_ref().map(|call| call.caller))?;
        let mut exchange = Exchange { connection: self, id, reply, events, task: None };

        let is_modern = self.is_modern() || method == "server/discover";
        let client = is_modern.then(|| &*CLIENT_META);
        let progress_token = call.as_ref().map(|_| id);
        let meta =
            (is_modern || progress_token.is_some()).then_some(Meta { client, progress_token });
        let request = Request { jsonrpc: "2.0", id, method, params: Params { own: params, meta } };
        let long_integers =
            call.as_ref().map(|call| call.long_integers.clone()).unwrap_or_default();
        let message = long_integers.write(&request).map_err(|e| Fault::Unsent(e.into()))?;

        match &self.transport {
            Transport::Local(local) => {
                if !local.send(message) {
                    return Err(Fault::Unsent(Error::limit("it is not reading its input.")));
                }
            }
            Transport::Remote(remote) => {
                let mut own =
                    call.filter(|_| is_modern).map(|call| call.param_headers).unwrap_or_default();
                let name = params[if method == "resources/read" { "uri" } else { "name" }].as_str();
                let routing = [
                    (remote::VERSION, Some(MODERN)),
                    ("mcp-method", Some(method)),
                    ("mcp-name", name),
                ];
                for (header, value) in routing.into_iter().filter(|_| is_modern) {
                    if let Some(text) = value {
                        own.insert(header, headers::encode(text));
                    }
                }
                let task = tokio::spawn(remote.clone().request(id, message, own));
                exchange.task = Some(task.abort_handle());
            }
        }
        Ok(exchange)
    }

    /// Sends a notification or a response, without waiting.
    pub(super) fn send(&self, message: String) {
        match &self.transport {
            Transport::Local(local) => local.send(message),
            Transport::Remote(remote) => remote.send(message),
        };
    }

    pub(super) async fn close(&self) {
        self.inbox.close(Error::failed("it was shut down."));
        match &self.transport {
            Transport::Local(local) => local.close().await,
            Transport::Remote(remote) => remote.close().await,
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.inbox.closed.cancel();
    }
}

/// Forms are always declared, since one connection serves callers with and without an approver.
pub(super) fn capabilities() -> Value {
    json!({"elicitation": {"form": {}}})
}

pub(super) fn identity() -> Value {
    json!({"name": "haft", "version": env!("CARGO_PKG_VERSION")})
}

/// A request that is under way. Dropping it cancels the request.
pub(super) struct Exchange<'a> {
    connection: &'a Connection,
    id: u64,
    reply: oneshot::Receiver<Reply>,
    events: mpsc::Receiver<CallEvent>,
    /// What carries a request to a remote server.
    task: Option<AbortHandle>,
}

impl Exchange<'_> {
    pub(super) async fn reply(&mut self) -> Reply {
        let (reply, _) = self.parts();
        reply.await
    }

    /// The reply to come, and what the server says before it.
    pub(super) fn parts(
        &mut self,
    ) -> (impl Future<Output = Reply>, &mut mpsc::Receiver<CallEvent>) {
        let reply = &mut self.reply;
        (async { reply.await.unwrap_or(Err(Fault::Lost(Error::cancelled()))) }, &mut self.events)
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        let connection = self.connection;
        let was_due = connection.inbox.forget(self.id);
        while let Ok(event) = self.events.try_recv() {
            if let CallEvent::Question { id, .. } = event {
                connection.send(cancellation(id));
            }
        }
        if !was_due {
            return;
        }
        if let Some(task) = &self.task {
            task.abort();
        }
        let hanging_up_says_it = connection.is_modern() && self.task.is_some();
        if !hanging_up_says_it && !connection.revision.is_empty() {
            let params = json!({"requestId": self.id});
            let method = "notifications/cancelled";
            connection
                .send(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
        }
    }
}
