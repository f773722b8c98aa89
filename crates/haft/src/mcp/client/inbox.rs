//! Taking what a server says to the request that it is about.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, ErrorKind,
    call::{LongIntegers, secrets::rotating::Secrets},
    mcp::changes::Notice,
    wording::size,
};

pub(super) const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const RESOURCE_NOT_FOUND: i64 = -32002;

/// Bytes of one message from a server.
pub(super) const MAX_MESSAGE: usize = 32 << 20;

/// Bytes of the id of a server's request. The response repeats the id, and waits in memory if the
/// server does not read, so a request with a longer one gets none.
const MAX_ID: usize = 1 << 10;

/// Bytes of a URI that is kept in memory.
pub(super) const MAX_URI: usize = 8 << 10;

/// How many reports and questions may wait for one call. Later ones are dropped or cancelled.
const BACKLOG: usize = 64;

/// How long after a call was given up a question may still be about it.
const LATE_QUESTION_WINDOW: Duration = Duration::from_secs(60);

/// Tells callers apart, even those that have the same name in different runtimes.
pub(super) type CallerId = usize;

/// Why a request has no result.
#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// The server has certainly not acted on it, so it can be sent again.
    Unsent(Error),
    /// The server may have acted on it.
    Lost(Error),
    /// The server said no, with a JSON-RPC code or an HTTP status.
    Refused { code: i64, data: Value, error: Error },
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        let (Fault::Unsent(error) | Fault::Lost(error) | Fault::Refused { error, .. }) = fault;
        error
    }
}

pub(super) type Reply = Result<Value, Fault>;

/// What a server says before it replies.
pub(super) enum CallEvent {
    Progress {
        message: String,
        done: Option<f64>,
        total: Option<f64>,
    },
    /// It `is_guess` if it could be about another call of the same caller.
    Question {
        id: Value,
        params: Value,
        is_guess: bool,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Value,
    method: Option<String>,
    params: Value,
    result: Value,
    error: Value,
}

/// As much as can be had of a message that nests too deep, or has half of a surrogate pair.
#[derive(Deserialize)]
struct Envelope {
    id: u64,
    method: Option<IgnoredAny>,
}

struct Waiting {
    reply: oneshot::Sender<Reply>,
    /// It is there if the request is a tool call.
    call: Option<WaitingCall>,
}

struct WaitingCall {
    caller: CallerId,
    events: mpsc::Sender<CallEvent>,
}

/// The requests of one connection that have no reply yet.
pub(super) struct Inbox {
    state: Mutex<State>,
    pub(super) secrets: Arc<Secrets>,
    /// Told when the server's tools may have changed.
    pub(super) changed: Notify,
    /// Told when the server has taken on a subscription.
    pub(super) acknowledged: Notify,
    notices: broadcast::Sender<Notice>,
    /// Cancelled once the connection takes no more requests.
    pub(super) closed: CancellationToken,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: BTreeMap<u64, Waiting>,
    /// When each caller last gave up on a call.
    gave_up: BTreeMap<CallerId, Instant>,
    why_closed: Option<Error>,
}

impl Inbox {
    pub(super) fn new(secrets: Arc<Secrets>, notices: broadcast::Sender<Notice>) -> Inbox {
        Inbox {
            state: Mutex::default(),
            secrets,
            changed: Notify::new(),
            acknowledged: Notify::new(),
            notices,
            closed: CancellationToken::new(),
        }
    }

    /// Gives a new request its id.
    pub(super) fn expect(
        &self,
        caller: Option<CallerId>,
    ) -> Result<(u64, oneshot::Receiver<Reply>, mpsc::Receiver<CallEvent>), Fault> {
        let (reply, replied) = oneshot::channel();
        let (event, events) = mpsc::channel(BACKLOG);
        let mut state = self.state.lock();
        if let Some(error) = &state.why_closed {
            return Err(Fault::Unsent(error.clone()));
        }
        state.last_id += 1;
        let id = state.last_id;
        let call = caller.map(|caller| WaitingCall { caller, events: event });
        state.waiting.insert(id, Waiting { reply, call });
        Ok((id, replied, events))
    }

    pub(super) fn awaits(&self, id: u64) -> bool {
        self.state.lock().waiting.contains_key(&id)
    }

    /// Stops waiting for a reply, and says whether one was still due.
    pub(super) fn forget(&self, id: u64) -> bool {
        let mut state = self.state.lock();
        let Some(waiting) = state.waiting.remove(&id) else { return false };
        state.gave_up.retain(|_, then| then.elapsed() < LATE_QUESTION_WINDOW);
        if let Some(call) = waiting.call {
            state.gave_up.insert(call.caller, Instant::now());
        }
        true
    }

    pub(super) fn settle(&self, id: u64, reply: Reply) {
        if let Some(waiting) = self.state.lock().waiting.remove(&id) {
            _ = waiting.reply.send(reply);
        }
    }

    /// Takes no more requests. Those under way may still get their replies.
    pub(super) fn retire(&self, why: Error) {
        self.state.lock().why_closed.get_or_insert(why);
        self.closed.cancel();
    }

    /// Takes no more requests, and fails those under way.
    pub(super) fn close(&self, why: Error) {
        self.retire(why.clone());
        for waiting in std::mem::take(&mut self.state.lock().waiting).into_values() {
            _ = waiting.reply.send(Err(Fault::Lost(why.clone())));
        }
    }

    pub(super) fn why_closed(&self) -> Option<Error> {
        self.state.lock().why_closed.clone()
    }

    /// Handles a message or a batch, and gives what to send back. `about` is the request on whose
    /// own stream it came.
    pub(super) fn receive(&self, bytes: &[u8], about: Option<u64>) -> Vec<String> {
        let text = String::from_utf8_lossy(bytes);
        let messages = if text.trim_start().starts_with('[') {
            serde_json::from_str(&text)
        } else {
            serde_json::from_str(&text).map(|message| vec![message])
        };
        if let Err(error) = &messages
            && let Ok(Envelope { id, method: None }) = serde_json::from_str(&text)
        {
            let error = Error::failed(format!("its reply cannot be read: {error}."));
            self.settle(id, Err(Fault::Lost(error)));
        }
        // Many servers print a banner or a log among their messages.
        let handle = |mut message: Message| {
            spell_out_long_integers(&mut message.result, bytes);
            self.one(message, about)
        };
        messages.into_iter().flatten().filter_map(handle).collect()
    }

    fn one(&self, message: Message, about: Option<u64>) -> Option<String> {
        let Message { id, method, params, result, error } = message;
        let Some(method) = method.as_deref() else {
            // A line of a JSON log can have an `id` too.
            if result.is_null() && error.is_null() {
                return None;
            }
            let reply = if error.is_null() { Ok(result) } else { Err(self.refusal(error)) };
            // A server that could not read the request cannot give its id.
            self.settle(number(&id).or(about.filter(|_| reply.is_err()))?, reply);
            return None;
        };
        match (method, id.is_null()) {
            (_, true) => self.notification(method, &params),
            (_, false) if id.to_string().len() > MAX_ID => {}
            ("ping", false) => return Some(response(id, json!({}))),
            ("elicitation/create", false) => {
                if !self.ask(id.clone(), params, about) {
                    return Some(cancellation(id));
                }
            }
            (_, false) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "haft does not offer it."});
                return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string());
            }
        }
        None
    }

    fn notification(&self, method: &str, params: &Value) {
        match method.trim_start_matches("notifications/") {
            "progress" => self.progress(params),
            "tools/list_changed" => self.changed.notify_one(),
            "subscriptions/acknowledged" => {
                // The tools can change between our listing them and the start of a subscription.
                self.changed.notify_one();
                self.acknowledged.notify_waiters();
            }
            "prompts/list_changed" => _ = self.notices.send(Notice::Prompts),
            "resources/list_changed" => _ = self.notices.send(Notice::Resources),
            "resources/updated" => {
                if let Some(uri) = params["uri"].as_str().filter(|uri| uri.len() <= MAX_URI) {
                    _ = self.notices.send(Notice::Updated(uri.to_owned()));
                }
            }
            _ => {}
        }
    }

    pub(super) fn refusal(&self, error: Value) -> Fault {
        let code = error["code"].as_i64().unwrap_or_default();
        let said = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        let kind = match code {
            INVALID_PARAMS => ErrorKind::InvalidArguments,
            RESOURCE_NOT_FOUND => ErrorKind::NotFound,
            _ => ErrorKind::Failed,
        };
        let message = format!("it answered with error {code}: {}", self.secrets.quote(&said));
        Fault::Refused { code, data: error["data"].clone(), error: Error::new(kind, message) }
    }

    fn progress(&self, params: &Value) {
        let done = &params["progress"];
        let total = &params["total"];
        let message = match params["message"].as_str() {
            Some(message) => self.secrets.quote(message),
            None if total.is_number() => format!("{done} of {total}"),
            None => done.to_string(),
        };
        let state = self.state.lock();
        let waiting = number(&params["progressToken"]).and_then(|id| state.waiting.get(&id));
        if let Some(call) = waiting.and_then(|waiting| waiting.call.as_ref()) {
            let progress =
                CallEvent::Progress { message, done: done.as_f64(), total: total.as_f64() };
            _ = call.events.try_send(progress);
        }
    }

    /// Gives a question to a call, and says whether one took it. Before 2026-07-28 a question need
    /// not say which call it is about, and a guess must never show one caller what was meant for
    /// another.
    fn ask(&self, id: Value, params: Value, about: Option<u64>) -> bool {
        let state = self.state.lock();
        let possible = state.waiting.iter().filter(|(id, _)| about.is_none_or(|own| own == **id));
        let mut calls = possible.filter_map(|(_, waiting)| waiting.call.as_ref());
        let Some(latest) = calls.next_back() else { return false };
        let is_guess = calls.clone().next().is_some();
        let recent = |then: &Instant| about.is_none() && then.elapsed() < LATE_QUESTION_WINDOW;
        let gone = state.gave_up.iter().filter(|(_, then)| recent(then)).map(|(other, _)| other);
        let is_theirs = calls.map(|call| &call.caller).chain(gone).all(|it| *it == latest.caller);
        is_theirs && latest.events.try_send(CallEvent::Question { id, params, is_guess }).is_ok()
    }
}

/// Data holds them rounded, so a result that was parsed from `json` gets them as text, if it has not.
fn spell_out_long_integers(result: &mut Value, json: &[u8]) {
    if !LongIntegers::may_be_in(&result["structuredContent"]) {
        return;
    }
    let has_them = |block: &Value| {
        block["text"]
            .as_str()
            .is_some_and(|text| !LongIntegers::in_json(text.as_bytes()).is_empty())
    };
    let exact = LongIntegers::in_json(json);
    let mut content = result["content"].as_array().cloned().unwrap_or_default();
    if !exact.is_empty()
        && !content.iter().any(has_them)
        && let Ok(text) = exact.write(&result["structuredContent"])
    {
        content.push(json!({"type": "text", "text": text}));
        result["content"] = content.into();
    }
}

pub(super) fn too_large() -> Error {
    Error::limit(format!("it sent a message of over {}. Ask for less.", size(MAX_MESSAGE)))
}

pub(super) fn response(id: Value, result: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string()
}

/// The response to a question that nobody is going to answer.
pub(super) fn cancellation(id: Value) -> String {
    response(id, json!({"action": "cancel"}))
}

/// Some servers give a number back as a string.
fn number(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}
