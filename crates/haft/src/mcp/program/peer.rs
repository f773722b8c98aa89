//! Asking the program something, and getting its answer.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc as blocking},
    time::Duration,
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::message::{CANCEL, Message, PREFIX, notification};
use crate::{Error, ErrorKind, Result, call::random_id, wording::clip};

type Deliver = Box<dyn FnOnce(Result<Value>) + Send>;

/// The callbacks that one program has yet to answer.
pub(super) struct Callbacks {
    /// By id. It is `None` once the program has gone.
    waiting: Mutex<Option<HashMap<String, Deliver>>>,
}

impl Callbacks {
    pub(super) fn new() -> Arc<Callbacks> {
        Arc::new(Callbacks { waiting: Mutex::new(Some(HashMap::new())) })
    }

    /// An answer that comes too late is dropped.
    pub(super) fn answer(&self, message: Message) {
        if let Some(deliver) = message.id.as_str().and_then(|id| self.take(id)) {
            deliver(message.into_answer());
        }
    }

    /// Fails every callback, now and from now on.
    pub(super) fn close(&self) {
        self.waiting.lock().take();
    }

    fn take(&self, id: &str) -> Option<Deliver> {
        self.waiting.lock().as_mut()?.remove(id)
    }
}

/// The way to the program, for one of its requests.
#[derive(Clone)]
pub(super) struct Peer {
    callbacks: Arc<Callbacks>,
    /// Each callback waits for its answer, and each call has only so many events, which bounds it.
    outbox: mpsc::UnboundedSender<Value>,
    /// The id of the request, or null.
    pub(super) request: Value,
}

/// A callback that has been sent. If it is dropped unanswered, the program is told.
struct Sent<'a> {
    peer: &'a Peer,
    id: String,
}

impl Peer {
    /// Gives the peer, and the messages that are sent through it.
    pub(super) fn new(
        callbacks: Arc<Callbacks>,
        request: Value,
    ) -> (Peer, mpsc::UnboundedReceiver<Value>) {
        let (outbox, messages) = mpsc::unbounded_channel();
        (Peer { callbacks, outbox, request }, messages)
    }

    /// Says whether the program may still be listening.
    pub(super) fn send(&self, message: Value) -> bool {
        self.outbox.send(message).is_ok()
    }

    pub(super) fn notify(&self, method: &str, mut params: Value) {
        params["request"] = self.request.clone();
        self.send(notification(method, params));
    }

    /// Waits for as long as it takes.
    pub(super) async fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        let (deliver, answer) = oneshot::channel();
        let _sent = self.begin(method, params, Box::new(|answer| drop(deliver.send(answer))))?;
        read(answer.await.map_err(|_| gone())??)
    }

    pub(super) async fn ask_within<T: DeserializeOwned>(
        &self,
        limit: Duration,
        method: &str,
        params: Value,
    ) -> Result<T> {
        let answer = tokio::time::timeout(limit, self.ask(method, params)).await;
        answer.map_err(|_| too_slow(limit))?
    }

    pub(super) fn ask_blocking<T: DeserializeOwned>(
        &self,
        limit: Duration,
        method: &str,
        params: Value,
    ) -> Result<T> {
        let (deliver, answer) = blocking::channel();
        let _sent =
            self.begin(method, params, Box::new(move |answer| drop(deliver.send(answer))))?;
        match answer.recv_timeout(limit) {
            Ok(answer) => read(answer?),
            Err(blocking::RecvTimeoutError::Timeout) => Err(too_slow(limit)),
            Err(blocking::RecvTimeoutError::Disconnected) => Err(gone()),
        }
    }

    fn begin(&self, method: &str, mut params: Value, deliver: Deliver) -> Result<Sent<'_>> {
        let id = format!("{PREFIX}{}", random_id());
        self.callbacks.waiting.lock().as_mut().ok_or_else(gone)?.insert(id.clone(), deliver);
        params["request"] = self.request.clone();
        let mut message = notification(method, params);
        message["id"] = id.as_str().into();
        let sent = Sent { peer: self, id };
        if self.send(message) { Ok(sent) } else { Err(gone()) }
    }
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if self.peer.callbacks.take(&self.id).is_some() {
            self.peer.notify(CANCEL, json!({"id": self.id}));
        }
    }
}

fn read<T: DeserializeOwned>(answer: Value) -> Result<T> {
    serde_path_to_error::deserialize(answer).map_err(|error| {
        let problem = error.to_string();
        Error::failed(format!("The program's answer is of no use: {}.", clip(&problem, 300)))
    })
}

fn gone() -> Error {
    Error::failed("The program has gone.")
}

fn too_slow(limit: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("The program gave no answer within {limit:?}."))
}
