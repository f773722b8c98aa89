//! Answering the protocol's requests.

use std::{pin::pin, sync::Arc, time::Duration};

use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ServerCapabilities,
        ServerConfig, SubscriptionFilter, Tool,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde_json::Value;
use tokio::sync::watch;

use super::{
    Reload, Server, changes, form,
    rounds::{Round, Rounds},
    stdio::{Permit, Throttle},
    wire,
};
use crate::{
    Call, Cancel, Error, Event, Outcome, Result, Stage,
    policy::{Answer, Approver, Ask},
    runtime::Hooks,
};

/// How long before the runtime gives up on an ask the client is told to close its form. A short
/// timeout loses a twentieth instead.
const FORM_CLOSE_MARGIN: Duration = Duration::from_millis(100);

/// How often a silent call reports progress, which keeps many clients from giving up on it.
const HEARTBEAT: Duration = Duration::from_secs(10);

type Context = RequestContext<RoleServer>;

pub(super) struct Handler {
    server: Server,
    rounds: Rounds,
    /// Only stdio has one. Over HTTP, each call has a connection, and those are limited.
    throttle: Option<Throttle>,
    /// Cancels every call, while there is still time to say so.
    pub(super) stop: Cancel,
}

impl Handler {
    pub(super) fn new(server: Server, throttle: Option<Throttle>) -> Result<Handler> {
        Ok(Handler {
            rounds: Rounds::new(server.runtime.limits().approval_timeout)?,
            server,
            throttle,
            stop: Cancel::new(),
        })
    }

    /// The conversation of a call that names none.
    fn conversation_of(&self, context: &Context) -> Option<String> {
        self.server.conversation.clone().or_else(|| session_of(context))
    }

    /// Adds that the config is broken, since few users see a server's standard error. That is not
    /// the business of a token's caller.
    fn with_news(&self, mut outcome: Outcome) -> Outcome {
        let reload = self.server.reload.as_ref().filter(|_| !self.server.has_token);
        if let Some(problem) = reload.and_then(Reload::take_problem) {
            outcome.add_note(&self.server.runtime.masked(&format!("Tell the user: {problem}")));
        }
        outcome
    }

    /// Waits until a call may start.
    async fn admit(&self, cancel: &Cancel) -> Result<Option<Permit<'_>>> {
        let Some(throttle) = &self.throttle else { return Ok(None) };
        tokio::select! {
            biased;
            permit = throttle.admit() => permit.map(Some),
            () = cancel.cancelled() => Err(Error::cancelled()),
        }
    }

    /// Runs a call, and passes its progress on if the client asked for that.
    async fn run<F: Future>(context: &Context, call: impl FnOnce(Hooks) -> F) -> F::Output {
        let mut hooks = Hooks::default();
        let Some(token) = context.meta.get_progress_token() else {
            return call(hooks).await;
        };
        // A slow client gets the latest message, and holds nothing up.
        let (report, mut reports) = watch::channel("Running.".to_owned());
        hooks.listener = Some(Arc::new(move |event: &Event<'_>| {
            if let Stage::Progress { message } = event.stage() {
                report.send_modify(|latest| message.clone_into(latest));
            }
        }));
        let mut outcome = pin!(call(hooks));
        let relay = async {
            for step in 1u32.. {
                if let Ok(Err(_)) = tokio::time::timeout(HEARTBEAT, reports.changed()).await {
                    return;
                }
                let message = reports.borrow_and_update().clone();
                let progress = ProgressNotificationParam::new(token.clone(), step.into())
                    .with_message(message);
                _ = context.peer.notify_progress(progress).await;
            }
        };
        tokio::select! {
            biased;
            outcome = &mut outcome => outcome,
            () = relay => outcome.await,
        }
    }
}

/// A name in the request's `_meta`. Clients that count their turns send a number.
fn label(context: &Context, key: &str) -> Result<Option<String>, ErrorData> {
    match context.meta.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(name)) => Ok(Some(name.clone()).filter(|name| !name.trim().is_empty())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        Some(_) => Err(ErrorData::invalid_params(format!("`{key}` must be a string."), None)),
    }
}

/// Stands for the request's HTTP session, whose own id is not for a log.
#[cfg(feature = "mcp-http")]
fn session_of(context: &Context) -> Option<String> {
    let id =
        context.extensions.get::<hyper::http::request::Parts>()?.headers.get("mcp-session-id")?;
    Some(blake3::hash(id.as_bytes()).to_hex()[..12].to_owned())
}

#[cfg(not(feature = "mcp-http"))]
fn session_of(_: &Context) -> Option<String> {
    None
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let Server { runtime, name, version, .. } = &self.server;
        let mut capabilities = ServerCapabilities::builder().enable_tools();
        if self.server.has_changing_tools() {
            capabilities = capabilities.enable_tool_list_changed();
        }
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new(name, version))
            .with_instructions(runtime.guidance())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.server.has_changing_tools() {
            changes::announce(&self.server.runtime, context.peer);
        }
    }

    fn accepted_subscription_filter(&self, all: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.server.has_changing_tools().then(|| all.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        changes::serve(&self.server.runtime, subscription).await;
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.server.catch_up().await;
        Ok(ListToolsResult::with_all_items(self.server.runtime.tools().map(wire::tool).collect()))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.server.runtime.tool(name).map(wire::tool)
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        self.server.catch_up().await;
        let runtime = &self.server.runtime;
        let Some(spec) = runtime.tool(&request.name) else {
            return Err(ErrorData::invalid_params(
                runtime.unknown_tool(&request.name).to_string(),
                None,
            ));
        };
        let forms = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        let can_ask = self.server.asks_client != Some(false)
            && forms.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        let in_rounds = context
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);

        if self.rounds.is_forged(&request) {
            let data = serde_json::json!({"haft/error": "denied"});
            return Err(ErrorData::invalid_params(Rounds::invalid_token().to_string(), Some(data)));
        }

        let arguments =
            if can_ask && in_rounds { request.arguments.clone() } else { request.arguments.take() };
        let cancel = Cancel(self.stop.0.child_token());
        let mut call = Call::new(&*request.name, arguments)
            .with_caller(&self.server.caller)
            .with_cancel(&cancel);
        call.conversation =
            label(&context, "haft/conversation")?.or_else(|| self.conversation_of(&context));
        call.client_stays_inside = self.server.has_token && self.server.asks_client.is_none();
        call.replies_early = true;
        call.turn = label(&context, "haft/turn")?;
        // One that is malformed is ignored, as its standard says.
        call.trace_parent = label(&context, "traceparent").unwrap_or_default();
        let round = async {
            let _permit = match self.admit(&cancel).await {
                Ok(permit) => permit,
                Err(error) => return Round::Finished(Outcome::refused(call, error)),
            };
            if can_ask && in_rounds {
                let round = |hooks: Hooks| self.rounds.run(runtime, call, &request, hooks.listener);
                Box::pin(Handler::run(&context, round)).await
            } else if request.request_state.is_some() {
                Round::Finished(Outcome::refused(call, Rounds::invalid_token()))
            } else {
                let timeout = runtime.limits().approval_timeout;
                let approver =
                    can_ask.then(|| Arc::new(MidCall { peer: context.peer.clone(), timeout }) as _);
                let call = |hooks| runtime.call_with(call, Hooks { approver, ..hooks });
                Round::Finished(Handler::run(&context, call).await)
            }
        };
        // Boxed, or rmcp would copy all of its state several times on the way to a task.
        let mut round = Box::pin(round);
        let round = tokio::select! {
            biased;
            () = context.ct.cancelled() => {
                cancel.cancel();
                round.await
            }
            round = &mut round => round,
        };
        Ok(match round {
            Round::Finished(outcome) => wire::result(&self.with_news(outcome), spec).into(),
            Round::Asks(form) => form.into(),
        })
    }
}

/// Asks with a request of the server's own, as revisions before 2026-07-28 have it.
struct MidCall {
    peer: Peer<RoleServer>,
    timeout: Duration,
}

impl Approver for MidCall {
    async fn review(&self, ask: &Ask) -> Answer {
        let Some(request) = form::form(ask) else { return Answer::Unanswered };
        let timeout = self.timeout - FORM_CLOSE_MARGIN.min(self.timeout / 20);
        let reply = self.peer.create_elicitation_with_timeout(request, Some(timeout)).await;
        reply.map_or(Answer::Unanswered, |reply| form::answer(ask, &reply))
    }
}
