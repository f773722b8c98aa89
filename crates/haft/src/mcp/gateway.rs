//! Serving the prompts and resources of imported servers.

use std::collections::HashMap;

use futures_util::{Stream, StreamExt, stream::select_all};
use parking_lot::Mutex;
use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, InputRequiredResult, ServerCapabilities},
    service::SubscriptionContext,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::{
    caller::{Caller, Context, session_of},
    changes::{self, Notice},
    client::{Directory, Entry, List},
    rounds::Round,
};
use crate::{Error, ErrorKind, Runtime, wording::clip};

/// How many resources the clients of one caller can follow, and one stream can.
const MAX_SUBSCRIPTIONS: usize = 1000;

/// The result of a request, or the form that has to be filled in first.
pub(super) enum Reply<T> {
    Done(T),
    Asks(InputRequiredResult),
}

pub(super) struct Gateway {
    directory: Directory,
    /// The tasks that follow a resource for a client with a session, by the session and the URI.
    followers: Mutex<HashMap<(Option<String>, String), AbortHandle>>,
}

impl Gateway {
    pub(super) fn new(runtime: &Runtime) -> Gateway {
        Gateway { directory: Directory::of(runtime), followers: Mutex::default() }
    }

    pub(super) fn problem_with(&self, tool: &str) -> Option<Error> {
        self.directory.problem_with(tool)
    }

    pub(super) fn declare(&self, capabilities: &mut ServerCapabilities) {
        let declare = |name, features: Value| self.directory.may_have(name).then_some(features);
        let changes = json!({"listChanged": true});
        capabilities.prompts = declare("prompts", changes).and_then(typed);
        let changes = json!({"listChanged": true, "subscribe": true});
        capabilities.resources = declare("resources", changes).and_then(typed);
        capabilities.completions = declare("completions", json!({})).and_then(typed);
    }

    /// An item that is malformed is left out.
    pub(super) async fn list<T: DeserializeOwned>(&self, list: List) -> Vec<T> {
        self.directory.list(list).await.into_iter().filter_map(typed).collect()
    }

    pub(super) async fn get_prompt<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        request: impl Serialize,
        context: &Context,
    ) -> Result<Reply<T>, ErrorData> {
        let mut params = json!(request);
        let entry = self.prompt(text(&params["name"])).await?;
        params["name"] = entry.name.as_str().into();
        relay(caller, &entry, Some("prompts/get"), params, context).await.map_err(to_wire)?.typed()
    }

    pub(super) async fn read_resource<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        request: impl Serialize,
        context: &Context,
    ) -> Result<Reply<T>, ErrorData> {
        let mut params = json!(request);
        let uri = text(&params["uri"]).to_owned();
        let entry = self.resource(&uri).await?;
        params["uri"] = entry.name.as_str().into();
        let reply = relay(caller, &entry, Some("resources/read"), params, context).await;
        let mut reply = reply.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidArguments => not_found(error.to_string(), &uri),
            _ => to_wire(error),
        })?;
        if let Reply::Done(result) = &mut reply {
            let contents = result["contents"].as_array_mut().into_iter().flatten();
            for content in contents.filter(|content| content["uri"] == entry.name) {
                content["uri"] = uri.as_str().into();
            }
        }
        reply.typed()
    }

    /// It is asked for as the user types, so whatever stands in its way means no suggestions.
    pub(super) async fn complete<T: DeserializeOwned + Default>(
        &self,
        caller: &Caller,
        request: impl Serialize,
        context: &Context,
    ) -> Result<T, ErrorData> {
        let mut params = json!(request);
        let (key, entry) = match params["ref"]["name"].as_str() {
            Some(name) => ("name", self.prompt(name).await?),
            None => ("uri", self.resource(text(&params["ref"]["uri"])).await?),
        };
        if !entry.can_complete() {
            return Ok(T::default());
        }
        params["ref"][key] = entry.name.as_str().into();
        match relay(caller, &entry, Some("completion/complete"), params, context).await {
            Ok(Reply::Done(result)) => Ok(typed(result).unwrap_or_default()),
            _ => Ok(T::default()),
        }
    }

    pub(super) fn list_changes(&self) -> impl Stream<Item = Notice> + Unpin + use<> {
        self.directory.changes()
    }

    pub(super) async fn subscribe(
        &self,
        caller: &Caller,
        uri: String,
        context: &Context,
    ) -> Result<(), ErrorData> {
        let updates = self.updates(caller, &uri, context).await?;
        let mut followers = self.followers.lock();
        followers.retain(|_, task| !task.is_finished());
        if followers.len() >= MAX_SUBSCRIPTIONS {
            return Err(too_many_subscriptions());
        }
        let task = tokio::spawn(changes::announce(context.peer.clone(), updates));
        if let Some(earlier) = followers.insert((session_of(context), uri), task.abort_handle()) {
            earlier.abort();
        }
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: String, context: &Context) {
        if let Some(task) = self.followers.lock().remove(&(session_of(context), uri)) {
            task.abort();
        }
    }

    /// The changes to the resources that a client has named in the way of 2026-07-28.
    pub(super) async fn follow(
        &self,
        caller: &Caller,
        subscription: &SubscriptionContext,
    ) -> Result<impl Stream<Item = Notice> + Unpin + use<>, ErrorData> {
        let uris = subscription.accepted().resource_subscriptions.as_deref().unwrap_or_default();
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(too_many_subscriptions());
        }
        let mut streams = Vec::new();
        for uri in uris {
            // One that is refused is passed over. If the client reads it, it is told why.
            streams.extend(self.updates(caller, uri, subscription.request_context()).await);
        }
        Ok(select_all(streams))
    }

    /// Following a resource needs the same permission as reading it.
    async fn updates(
        &self,
        caller: &Caller,
        uri: &str,
        context: &Context,
    ) -> Result<impl Stream<Item = Notice> + Unpin + use<>, ErrorData> {
        let entry = self.resource(uri).await?;
        match relay(caller, &entry, None, json!({"uri": entry.name}), context).await {
            Ok(Reply::Done(_)) => Ok(entry.updates(uri).await.map(Notice::Updated)),
            Ok(Reply::Asks(_)) => Err(to_wire(Error::denied("Following it needs approval."))),
            Err(error) => Err(to_wire(error)),
        }
    }

    async fn prompt(&self, name: &str) -> Result<Entry, ErrorData> {
        let unknown = || format!("There is no prompt `{}`.", clip(name, 200));
        self.directory.prompt(name).await.ok_or_else(|| ErrorData::invalid_params(unknown(), None))
    }

    async fn resource(&self, uri: &str) -> Result<Entry, ErrorData> {
        let unknown = || not_found(format!("No server has the resource {}.", clip(uri, 200)), uri);
        self.directory.resource(uri).await.ok_or_else(unknown)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        for task in self.followers.get_mut().values() {
            task.abort();
        }
    }
}

/// Makes a request of the entry's server, as a call of the client's.
async fn relay(
    caller: &Caller,
    entry: &Entry,
    method: Option<&'static str>,
    params: Value,
    context: &Context,
) -> crate::Result<Reply<Value>> {
    let tool = entry.tool(method);
    let mut request = CallToolRequestParams::new(tool.spec().name().to_owned());
    let Value::Object(mut arguments) = params else { unreachable!("parameters are an object") };
    // These are between the client and us.
    arguments.remove("_meta");
    request.input_responses = arguments.remove("inputResponses").and_then(typed);
    request.request_state = arguments.remove("requestState").and_then(typed);
    request.arguments = Some(arguments);
    let tools = caller.runtime().own_tools([tool])?;
    match caller.call(request, tools, context).await.map_err(|it| Error::invalid(it.message))? {
        Round::Finished(outcome) => {
            Ok(Reply::Done(outcome.into_result()?.data.unwrap_or_default()))
        }
        Round::Asks(form) => Ok(Reply::Asks(form)),
    }
}

impl Reply<Value> {
    fn typed<T: DeserializeOwned>(self) -> Result<Reply<T>, ErrorData> {
        match self {
            Reply::Asks(form) => Ok(Reply::Asks(form)),
            Reply::Done(result) => {
                serde_json::from_value(result).map(Reply::Done).map_err(|error| {
                    ErrorData::internal_error(
                        format!("The server's result is malformed: {error}."),
                        None,
                    )
                })
            }
        }
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn to_wire(error: Error) -> ErrorData {
    let data = Some(json!({"haft/error": error.kind().as_str()}));
    match error.kind() {
        ErrorKind::InvalidArguments | ErrorKind::NotFound => {
            ErrorData::invalid_params(error.to_string(), data)
        }
        _ => ErrorData::internal_error(error.to_string(), data),
    }
}

fn not_found(message: String, uri: &str) -> ErrorData {
    ErrorData::resource_not_found(message, Some(json!({"uri": uri})))
}

fn too_many_subscriptions() -> ErrorData {
    to_wire(Error::limit(format!("At most {MAX_SUBSCRIPTIONS} resources can be followed.")))
}
