//! Answering the protocol's requests.

use std::collections::HashSet;

use futures_util::Stream;
#[cfg(feature = "mcp-client")]
use futures_util::stream::select;
use parking_lot::Mutex;
#[cfg(feature = "mcp-client")]
use rmcp::model;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
        SubscriptionFilter, Tool,
    },
    service::{NotificationContext, SubscriptionContext},
};

use super::{
    Reload, Server,
    caller::{Caller, Context},
    changes::{self, Notice},
    rounds::Round,
    stdio::Throttle,
    wire,
};
#[cfg(feature = "mcp-client")]
use super::{
    client::List,
    gateway::{Gateway, Reply},
};
use crate::{Outcome, Result, runtime::OwnTools};

pub(super) struct Handler {
    pub(super) caller: Caller,
    #[cfg(feature = "mcp-client")]
    gateway: Gateway,
    /// The imported servers that had yet to give their instructions when a client was given ours.
    untold: Mutex<HashSet<String>>,
}

impl Handler {
    pub(super) fn new(server: Server, throttle: Option<Throttle>) -> Result<Handler> {
        Ok(Handler {
            #[cfg(feature = "mcp-client")]
            gateway: Gateway::new(&server.runtime),
            caller: Caller::new(server, throttle)?,
            untold: Mutex::default(),
        })
    }

    /// Adds what there is no other way to tell a client.
    fn with_news(&self, mut outcome: Outcome) -> Outcome {
        let Server { runtime, reload, has_token, .. } = &self.caller.server;
        // Few users see a server's standard error. But it is not the business of a token's caller.
        if let Some(problem) = reload.as_ref().filter(|_| !has_token).and_then(Reload::take_problem)
        {
            outcome.add_note(&runtime.masked(&format!("Tell the user: {problem}")));
        }
        // The protocol has instructions only at the start, which a slow server has missed.
        let server = outcome.tool().split_once("__").map(|(server, _)| server.to_owned());
        if let Some(server) = server.filter(|server| self.untold.lock().remove(server)) {
            let all = runtime.instructions(&runtime.offered_in(&runtime.scope()));
            if let Some((_, text)) = all.iter().find(|(name, _)| *name == server) {
                outcome.add_note(text);
            }
        }
        outcome
    }

    fn list_changes(&self) -> impl Stream<Item = Notice> + Unpin + use<> {
        let notices = changes::of_tools(self.caller.runtime());
        #[cfg(feature = "mcp-client")]
        let notices = select(notices, self.gateway.list_changes());
        notices
    }

    fn unknown_tool(&self, name: &str) -> ErrorData {
        let runtime = self.caller.runtime();
        let error = runtime.unknown_tool(name);
        #[cfg(feature = "mcp-client")]
        let error = self.gateway.problem_with(name).unwrap_or(error);
        ErrorData::invalid_params(runtime.masked(error.message()), None)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let server @ Server { runtime, name, version, .. } = &self.caller.server;
        let mut capabilities = ServerCapabilities::builder().enable_tools();
        if server.has_changing_tools() {
            capabilities = capabilities.enable_tool_list_changed();
        }
        #[cfg_attr(not(feature = "mcp-client"), allow(unused_mut))]
        let mut capabilities = capabilities.build();
        #[cfg(feature = "mcp-client")]
        self.gateway.declare(&mut capabilities);
        self.untold.lock().extend(runtime.servers_without_tools());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new(name, version))
            .with_instructions(runtime.guidance())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.caller.server.has_changing_tools() {
            tokio::spawn(changes::announce(context.peer, self.list_changes()));
        }
    }

    fn accepted_subscription_filter(&self, all: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.caller.server.has_changing_tools().then(|| all.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let serve = async {
            let notices = self.list_changes();
            #[cfg(feature = "mcp-client")]
            let notices = select(notices, self.gateway.follow(&self.caller, &subscription).await?);
            changes::serve(&subscription, notices).await;
            Ok(())
        };
        tokio::select! {
            () = subscription.cancelled() => Ok(()),
            served = serve => served,
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(ListToolsResult::with_all_items(self.caller.runtime().tools().map(wire::tool).collect()))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.caller.runtime().tool(name).map(wire::tool)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        self.caller.server.catch_up().await;
        let runtime = self.caller.runtime();
        let spec = runtime.tool(&request.name).ok_or_else(|| self.unknown_tool(&request.name))?;
        Ok(match self.caller.call(request, OwnTools::default(), &context).await? {
            Round::Finished(outcome) => {
                let takes_links = context
                    .protocol_version()
                    .is_some_and(|it| it >= ProtocolVersion::V_2025_06_18);
                wire::result(self.with_news(outcome), spec, runtime.limits(), takes_links).into()
            }
            Round::Asks(form) => form.into(),
        })
    }

    #[cfg(feature = "mcp-client")]
    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<model::ListPromptsResult, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(model::ListPromptsResult::with_all_items(self.gateway.list(List::Prompts).await))
    }

    #[cfg(feature = "mcp-client")]
    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<model::ListResourcesResult, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(model::ListResourcesResult::with_all_items(self.gateway.list(List::Resources).await))
    }

    #[cfg(feature = "mcp-client")]
    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<model::ListResourceTemplatesResult, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(model::ListResourceTemplatesResult::with_all_items(
            self.gateway.list(List::Templates).await,
        ))
    }

    #[cfg(feature = "mcp-client")]
    async fn get_prompt(
        &self,
        request: model::GetPromptRequestParams,
        context: Context,
    ) -> Result<model::GetPromptResponse, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(match self.gateway.get_prompt(&self.caller, request, &context).await? {
            Reply::Done(result) => model::GetPromptResponse::Complete(result),
            Reply::Asks(form) => model::GetPromptResponse::InputRequired(form),
        })
    }

    #[cfg(feature = "mcp-client")]
    async fn read_resource(
        &self,
        request: model::ReadResourceRequestParams,
        context: Context,
    ) -> Result<model::ReadResourceResponse, ErrorData> {
        self.caller.server.catch_up().await;
        Ok(match self.gateway.read_resource(&self.caller, request, &context).await? {
            Reply::Done(result) => model::ReadResourceResponse::Complete(result),
            Reply::Asks(form) => model::ReadResourceResponse::InputRequired(form),
        })
    }

    #[cfg(feature = "mcp-client")]
    async fn complete(
        &self,
        request: model::CompleteRequestParams,
        context: Context,
    ) -> Result<model::CompleteResult, ErrorData> {
        self.caller.server.catch_up().await;
        self.gateway.complete(&self.caller, request, &context).await
    }

    #[cfg(feature = "mcp-client")]
    async fn subscribe(
        &self,
        request: model::SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.caller.server.catch_up().await;
        self.gateway.subscribe(&self.caller, request.uri, &context).await
    }

    #[cfg(feature = "mcp-client")]
    async fn unsubscribe(
        &self,
        request: model::UnsubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.gateway.unsubscribe(request.uri, &context);
        Ok(())
    }
}
