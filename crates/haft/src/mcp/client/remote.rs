//! A server on Streamable HTTP: a POST for each message, answered by JSON or a stream of events.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use serde_json::Value;
use tokio::{
    sync::{Semaphore, oneshot},
    time::{sleep, timeout},
};

use super::{
    address::Address,
    inbox::{Fault, Inbox, MAX_MESSAGE, too_large},
};
use crate::{
    Error, Result,
    net::{events::Events, tls::cause},
};

const SESSION: &str = "mcp-session-id";
pub(super) const VERSION: &str = "mcp-protocol-version";

/// How long a message that needs no reply may take, and how many may be under way.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_NOTIFYING: usize = 256;

/// How long to wait before reopening a stream, unless the server says, and the least that it can say.
const RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(50);

/// JSON-RPC's code for an error of the server's own choosing.
const SERVER_ERROR: i64 = -32000;

/// How many times in a row a stream may fail to reopen.
const MAX_REOPENINGS: u32 = 5;

pub(super) struct Remote {
    address: Arc<Address>,
    client: reqwest::Client,
    inbox: Arc<Inbox>,
    /// The id that the server gave in answer to `initialize`, if it has sessions.
    session: OnceLock<HeaderValue>,
    /// The revision that `initialize` settled on. Streams can be resumed only if there is one.
    pub(super) revision: OnceLock<HeaderValue>,
    /// A permit for each notification or response that is being sent in the background.
    notifying: Arc<Semaphore>,
}

impl Remote {
    pub(super) async fn new(address: Arc<Address>, inbox: Arc<Inbox>) -> Result<Remote> {
        Ok(Remote {
            client: address.client().await?,
            address,
            inbox,
            session: OnceLock::new(),
            revision: OnceLock::new(),
            notifying: Arc::new(Semaphore::new(MAX_NOTIFYING)),
        })
    }

    /// Sends the request with this id, and sees to it that the inbox gets a reply or a fault.
    pub(super) async fn request(self: Arc<Self>, id: u64, message: String, headers: HeaderMap) {
        // A modern request names its revision itself, and never begins a session.
        let is_greeting = self.revision.get().is_none() && !headers.contains_key(VERSION);
        let fault = match self.fetch(Method::POST, Some(message), headers).await {
            Ok(response) => {
                if let Some(session) = response.headers().get(SESSION).filter(|_| is_greeting) {
                    _ = self.session.set(session.clone());
                }
                Fault::Lost(self.await_reply(id, response).await)
            }
            Err(fault) => fault,
        };
        self.inbox.settle(id, Err(fault));
    }

    /// Reads until the reply has come, and gives what to say in case it has not.
    async fn await_reply(self: &Arc<Self>, id: u64, response: Response) -> Error {
        let mut events = Events::default();
        let mut response = Some(response);
        let mut failures = 0;
        while failures < MAX_REOPENINGS {
            if let Some(response) = response.take()
                && let Err(error) = self.read(response, Some(id), &mut events).await
            {
                return error;
            }
            if !self.inbox.awaits(id) || events.last_id.is_none() || self.revision.get().is_none() {
                break;
            }
            sleep(events.retry.unwrap_or(RETRY).max(MIN_RETRY)).await;
            response = self.open_stream(&mut events).await.ok();
            failures = if response.is_some() { 0 } else { failures + 1 };
        }
        Error::failed("its response ended without a reply.")
    }

    /// Follows the stream on which a server with sessions says what is about no request. `opened`
    /// is dropped once the first try has an answer.
    pub(super) async fn listen(self: Arc<Self>, opened: oneshot::Sender<()>) {
        let mut events = Events::default();
        let mut opened = Some(opened);
        let mut has_stream = false;
        let mut failures = 0;
        while failures < MAX_REOPENINGS {
            let response = self.open_stream(&mut events).await;
            let is_first = opened.take().is_some();
            match response {
                Ok(response) if is_stream(&response) => {
                    if !is_first {
                        self.inbox.changed.notify_one();
                    }
                    has_stream = true;
                    failures = 0;
                    _ = self.read(response, None, &mut events).await;
                }
                // A server need not have such a stream, but a failure does not say that it has none.
                Ok(_) | Err(Fault::Refused { .. }) if !has_stream => return,
                _ => failures += 1,
            }
            sleep(events.retry.unwrap_or(RETRY).max(RETRY) * (failures + 1)).await;
        }
        if has_stream {
            self.inbox.retire(Error::failed("its stream cannot be opened again."));
        }
    }

    async fn open_stream(&self, events: &mut Events) -> Result<Response, Fault> {
        events.reconnected();
        let mut headers = HeaderMap::new();
        if let Some(id) = events.last_id.as_ref().and_then(|id| id.parse().ok()) {
            headers.insert("last-event-id", id);
        }
        self.fetch(Method::GET, None, headers).await
    }

    /// Sends a notification or a response.
    pub(super) async fn post(&self, message: String) {
        _ = timeout(NOTIFY_TIMEOUT, self.fetch(Method::POST, Some(message), HeaderMap::new()))
            .await;
    }

    /// Like [`post`](Remote::post), in the background. It says whether there was room.
    pub(super) fn send(self: &Arc<Self>, message: String) -> bool {
        let remote = self.clone();
        let place = self.notifying.clone().try_acquire_owned();
        let (Ok(place), Ok(executor)) = (place, tokio::runtime::Handle::try_current()) else {
            return false;
        };
        executor.spawn(async move {
            remote.post(message).await;
            drop(place);
        });
        true
    }

    /// Lets cancellations arrive, and ends the session.
    pub(super) async fn close(&self) {
        let close = async {
            _ = self.notifying.acquire_many(MAX_NOTIFYING as u32).await;
            if self.session.get().is_some() {
                _ = self.fetch(Method::DELETE, None, HeaderMap::new()).await;
            }
        };
        _ = timeout(NOTIFY_TIMEOUT, close).await;
    }

    /// Gives a response whose status is a success.
    async fn fetch(
        &self,
        method: Method,
        message: Option<String>,
        own: HeaderMap,
    ) -> Result<Response, Fault> {
        let mut all = self.headers().await.map_err(Fault::Unsent)?;
        all.extend(own);
        let account =
            self.address.account.as_ref().filter(|_| !all.contains_key(header::AUTHORIZATION));
        let Some(account) = account else {
            let response = self.exchange(&method, message, all, None).await?;
            return self.success(response, &method).await;
        };
        let message = message.map(Bytes::from);
        let mut token = account.token().await.map_err(Fault::Unsent)?;
        let mut response =
            self.exchange(&method, message.clone(), all.clone(), token.as_deref()).await?;
        // A token can end before its time, and a request that is refused for that has not run.
        if let Some(old) = token.as_ref().filter(|_| response.status() == StatusCode::UNAUTHORIZED)
            && let Some(new) = account.renew(old).await.map_err(Fault::Unsent)?
        {
            response = self.exchange(&method, message, all, Some(&new)).await?;
            token = Some(new);
        }
        // Some servers refuse only the stream, which nothing depends on.
        if let status @ (401 | 403) = response.status().as_u16()
            && method == Method::POST
        {
            let challenges = response.headers().get_all(header::WWW_AUTHENTICATE);
            let challenges = Vec::from_iter(challenges.iter().filter_map(|it| it.to_str().ok()));
            let challenge = (!challenges.is_empty()).then(|| challenges.join(", "));
            let is_about_a_key =
                token.is_none() && challenge.is_none() && self.address.has_headers();
            if !is_about_a_key
                && let Some(problem) = account.refused(status, token, challenge).await
            {
                let error = Error::failed(self.inbox.secrets.hide(&problem));
                return Err(Fault::Refused { code: status.into(), data: Value::Null, error });
            }
        } else if response.status().is_success() {
            account.accepted(token.as_deref());
        }
        self.success(response, &method).await
    }

    async fn exchange(
        &self,
        method: &Method,
        message: Option<impl Into<reqwest::Body>>,
        headers: HeaderMap,
        token: Option<&str>,
    ) -> Result<Response, Fault> {
        let mut request =
            self.client.request(method.clone(), self.address.url.clone()).headers(headers);
        if let Some(token) = token {
            self.inbox.secrets.add(&("token".to_owned(), token.to_owned()));
            request = request.bearer_auth(token);
        }
        if let Some(message) = message {
            request = request.header(header::CONTENT_TYPE, "application/json");
            request = request.body(message);
        }
        request.send().await.map_err(|error| {
            let endpoint = &self.address.endpoint;
            let cause = cause(&error);
            if !error.is_connect() {
                return Fault::Lost(Error::failed(format!("the connection broke: {cause}.")));
            }
            let error = Error::failed(format!("{endpoint} cannot be reached: {cause}."));
            self.inbox.retire(error.clone());
            Fault::Unsent(error)
        })
    }

    async fn success(&self, response: Response, method: &Method) -> Result<Response, Fault> {
        if !response.status().is_success() {
            return Err(self.failure(response, method).await);
        }
        Ok(response)
    }

    async fn headers(&self) -> Result<HeaderMap> {
        let mut all = self.address.headers(&self.inbox.secrets).await?;
        all.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        for (name, value) in [(SESSION, &self.session), (VERSION, &self.revision)] {
            if let Some(value) = value.get() {
                all.insert(name, value.clone());
            }
        }
        Ok(all)
    }

    async fn failure(&self, response: Response, method: &Method) -> Fault {
        let status = response.status();
        let body = body(response).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let error = serde_json::from_str::<Value>(&text).unwrap_or_default()["error"].clone();
        // The protocol says 404, but servers built on the TypeScript SDK's example say this.
        let is_disowned = status == StatusCode::BAD_REQUEST
            && error["code"] == SERVER_ERROR
            && text.to_lowercase().contains("session");
        let is_forgotten = status == StatusCode::NOT_FOUND || is_disowned;
        if is_forgotten && method == Method::POST && self.session.get().is_some() {
            let error = Error::failed("it has forgotten the session.");
            self.inbox.retire(error.clone());
            return Fault::Unsent(error);
        }
        if error["code"].is_i64() && matches!(status.as_u16(), 400 | 404) {
            return self.inbox.refusal(error);
        }
        let advice = match status.as_u16() {
            401 | 403 => " The user has to check its `headers`, and what the account may do.",
            300..=399 | 404 | 405 => " Its `url` has to be a Streamable HTTP endpoint, not `/sse`.",
            _ => "",
        };
        let said = self.inbox.secrets.quote(&text);
        let error = Error::failed(format!("it answered {status}.{advice} {said}").trim_end());
        if status.is_server_error() {
            Fault::Lost(error)
        } else {
            Fault::Refused { code: status.as_u16().into(), data: Value::Null, error }
        }
    }

    /// Passes every message of a response on. A stream that breaks has merely ended.
    async fn read(
        self: &Arc<Self>,
        mut response: Response,
        about: Option<u64>,
        events: &mut Events,
    ) -> Result<()> {
        let receive = |bytes: &[u8]| {
            for reply in self.inbox.receive(bytes, about) {
                _ = self.send(reply);
            }
        };
        if !is_stream(&response) {
            return body(response).await.map(|body| receive(&body));
        }
        while let Ok(Some(chunk)) = response.chunk().await {
            let messages = events.feed(&chunk);
            if messages.iter().map(Vec::len).chain([events.pending()]).any(|n| n > MAX_MESSAGE) {
                return Err(too_large());
            }
            for data in &messages {
                receive(data);
            }
            if about.is_some_and(|id| !self.inbox.awaits(id)) {
                // A connection can be used again only if its response was read to the end.
                _ = timeout(RETRY, response.chunk()).await;
                break;
            }
        }
        Ok(())
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}

async fn body(mut response: Response) -> Result<Vec<u8>> {
    let broke = |error| Error::failed(format!("the connection broke: {}.", cause(&error)));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke)? {
        if body.len() + chunk.len() > MAX_MESSAGE {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
