//! The `haft/…` methods, which give programs data where MCP gives models text.
//!
//! `docs/protocol.md` describes them. A transport hands each [`Message`] to a [`Session`], and for a
//! request it gets an [`Exchange`], whose messages it sends back.
//!
//! | Files | Job |
//! |---|---|
//! | `message`, `peer`, `pieces` | JSON, callbacks to the program, and streams of bytes |
//! | `request`, `methods`, `history` | Who is asking, and the answer to each method |
//! | `operation`, `read`, `write`, `look`, `run`, `relay` | Files and commands, as calls like any other |
//! | `hooks`, `tool`, `store`, `opening` | The program's own code, behind the runtime's traits |
//! | `tickets`, `beforehand` | Approvals that are given before their call is made |

mod beforehand;
#[cfg(feature = "journal")]
mod history;
mod hooks;
mod look;
mod message;
mod methods;
mod opening;
mod operation;
mod peer;
mod pieces;
mod read;
mod relay;
mod request;
mod run;
mod store;
mod tickets;
mod tool;
mod write;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub(super) use self::message::Message;
pub use self::opening::Opening;
use self::{
    message::{CANCEL, Fault, parse, response},
    peer::{Callbacks, Peer},
    request::{Party, Request},
    tool::RunningTools,
};
use super::{Reload, Server};
use crate::{Cancel, Error, Result, runtime::guarded_async};

/// One program's side of a server, or over HTTP, one caller's.
pub(super) struct Session {
    party: Party,
    reload: Option<Reload>,
    callbacks: Arc<Callbacks>,
    /// The id of each open request, and the means to cancel it, by a number of our own.
    open: Mutex<HashMap<u64, (Value, Cancel)>>,
    received: AtomicU64,
    /// Cancels every request.
    stop: Cancel,
}

impl Session {
    pub(super) fn for_a_client(server: &Server, stop: Cancel) -> Arc<Session> {
        Session::new(server, None, stop)
    }

    fn new(server: &Server, host: Option<&Host>, stop: Cancel) -> Arc<Session> {
        let party = Party {
            runtime: server.runtime.clone(),
            caller: server.caller.clone(),
            conversation: server.conversation.clone(),
            is_host: host.is_some(),
            is_the_reviewer: server.asks_client != Some(false) && !server.runtime.has_approver(),
            stays_inside: server.has_token && server.asks_client.is_none(),
            running: host.map(|host| host.running.clone()).unwrap_or_default(),
            needs: Default::default(),
        };
        Arc::new(Session {
            party,
            reload: server.reload.clone(),
            callbacks: host.map_or_else(Callbacks::new, |host| host.callbacks.clone()),
            open: Mutex::default(),
            received: AtomicU64::new(0),
            stop,
        })
    }

    /// Acts on an answer or a notification at once. A request waits until its exchange is started.
    pub(super) fn receive(self: &Arc<Self>, message: Message) -> Option<Exchange> {
        if message.is_request() {
            let serial = self.received.fetch_add(1, Ordering::Relaxed);
            let cancel = self.stop.child();
            self.open.lock().insert(serial, (message.id.clone(), cancel.clone()));
            let (peer, messages) = Peer::new(self.callbacks.clone(), message.id.clone());
            let unstarted = Some((message, peer));
            return Some(Exchange {
                session: self.clone(),
                serial,
                cancel,
                unstarted,
                messages,
                is_over: false,
            });
        }
        match message.method.as_deref() {
            None => self.callbacks.answer(message),
            Some(CANCEL) => self.cancel(&message.params["id"]),
            Some(_) => {}
        }
        None
    }

    /// The program has gone, or will say no more.
    pub(super) fn hang_up(&self) {
        self.callbacks.close();
    }

    fn cancel(&self, id: &Value) {
        for (_, cancel) in self.open.lock().values().filter(|(own, _)| own == id) {
            cancel.cancel();
        }
    }

    async fn answer(&self, message: Message, peer: Peer, cancel: Cancel) -> Result<Value, Fault> {
        if let Some(reload) = &self.reload {
            reload.catch_up().await;
        }
        let mut params = message.params;
        let options = params.as_object_mut().and_then(|params| params.remove("options"));
        let request = Request::new(&self.party, peer, cancel, parse(options.unwrap_or_default())?)?;
        let method = message.method.unwrap_or_default();
        // Boxed, since a task would have room for the largest of the methods.
        let answer = Box::pin(methods::answer(&request, &method, params));
        guarded_async("haft", async { Ok(answer.await) }).await?
    }
}

/// One request, and all that is sent to the program about it. Dropping it cancels the request.
pub(super) struct Exchange {
    session: Arc<Session>,
    serial: u64,
    cancel: Cancel,
    unstarted: Option<(Message, Peer)>,
    messages: mpsc::UnboundedReceiver<Value>,
    /// Whether the response has been taken.
    is_over: bool,
}

impl Exchange {
    /// The next message to send, of which the response is the last. The first time, it starts the work.
    pub(super) async fn next(&mut self) -> Option<Value> {
        if let Some((message, peer)) = self.unstarted.take() {
            let session = self.session.clone();
            let cancel = self.cancel.clone();
            // A task of its own, so that a slow reader does not hold up the call.
            tokio::spawn(async move {
                let answer = session.answer(message, peer.clone(), cancel).await;
                peer.send(response(&peer.request, answer));
            });
        }
        if self.is_over {
            return None;
        }
        let message = self.messages.recv().await?;
        self.is_over = message.get("method").is_none();
        Some(message)
    }

    /// Has the request answered with an error, in place of being started.
    pub(super) fn refuse(&mut self, error: Error) {
        if let Some((_, peer)) = self.unstarted.take() {
            peer.send(response(&peer.request, Err(error.into())));
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.session.open.lock().remove(&self.serial);
    }
}

/// A program that embeds haft. Its stores are asked while the runtime is still being built.
pub(super) struct Host {
    callbacks: Arc<Callbacks>,
    peer: Peer,
    running: RunningTools,
}

impl Host {
    /// Gives the host, and the callbacks of its tools and stores, which outlast any one request.
    pub(super) fn new() -> (Host, mpsc::UnboundedReceiver<Value>) {
        let callbacks = Callbacks::new();
        let (peer, messages) = Peer::new(callbacks.clone(), Value::Null);
        (Host { callbacks, peer, running: RunningTools::default() }, messages)
    }

    /// Takes out of the first message what is for the builder, and leaves a client's `haft/open`.
    pub(super) fn opening(&self, first: &mut Message) -> Result<Opening> {
        let version = match (first.method.as_deref(), first.params.as_object_mut()) {
            (Some("haft/open"), Some(params)) => params.remove("version").unwrap_or_default(),
            _ => {
                return Err(Error::invalid(
                    "The first request must be `haft/open`, with a `version`.",
                ));
            }
        };
        let params = std::mem::replace(&mut first.params, json!({"version": version}));
        // Another version may have other parameters.
        methods::check_version(first.params.clone())?;
        Ok(Opening {
            params: parse(params)?,
            peer: self.peer.clone(),
            running: self.running.clone(),
        })
    }

    /// Acts on the answer to a callback, and gives back anything else.
    pub(super) fn receive(&self, message: Message) -> Option<Message> {
        if message.method.is_some() {
            return Some(message);
        }
        self.callbacks.answer(message);
        None
    }

    pub(super) fn hang_up(&self) {
        self.callbacks.close();
    }

    pub(super) fn session(&self, server: &Server, stop: Cancel) -> Arc<Session> {
        Session::new(server, Some(self), stop)
    }

    /// The response to a request that comes to no session.
    pub(super) fn refusal(request: &Message, error: Error) -> Value {
        response(&request.id, Err(error.into()))
    }
}
