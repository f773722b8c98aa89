//! One request: who makes it, and the call that it comes to.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;
use serde_json::Value;

use super::{
    hooks::{RemoteApprover, RemoteListener, RemotePolicy},
    message::seconds,
    operation::Operation,
    peer::Peer,
    tickets::Needs,
    tool::{Definition, Running, RunningTools},
};
use crate::{Call, Cancel, Error, Outcome, Result, Runtime, SharedTool, runtime::Hooks};

/// What is the same for all the requests of one program, or over HTTP, of one caller.
pub(super) struct Party {
    pub(super) runtime: Runtime,
    pub(super) caller: String,
    /// That of the calls which name none.
    pub(super) conversation: Option<String>,
    pub(super) is_host: bool,
    /// Whether it is the one to ask for approvals.
    pub(super) is_the_reviewer: bool,
    /// Whether it may approve only what stays within the workspace.
    pub(super) stays_inside: bool,
    pub(super) running: RunningTools,
    pub(super) needs: Needs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Options {
    id: Option<String>,
    caller: Option<String>,
    conversation: Option<String>,
    turn: Option<String>,
    timeout: Option<f64>,
    traceparent: Option<String>,
    callbacks: Vec<Callback>,
    tools: Vec<Definition>,
    within: Option<String>,
    pub(super) ticket: Option<String>,
    pub(super) approved: bool,
    pub(super) renew: bool,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Callback {
    Ask,
    Policy,
    Event,
}

pub(super) struct Request<'a> {
    pub(super) party: &'a Party,
    pub(super) peer: Peer,
    pub(super) cancel: Cancel,
    pub(super) options: Options,
    /// The tools that it has brought.
    pub(super) tools: Vec<SharedTool>,
    /// The running tool that it is a part of.
    pub(super) within: Option<Running>,
}

impl<'a> Request<'a> {
    pub(super) fn new(
        party: &'a Party,
        peer: Peer,
        cancel: Cancel,
        mut options: Options,
    ) -> Result<Request<'a>> {
        let within = options.within.as_ref().map(|handle| party.running.get(handle)).transpose()?;
        if within.is_some() {
            options = Options::default();
        }
        if !party.is_host && options.caller.as_ref().is_some_and(|name| *name != party.caller) {
            return Err(Error::denied("Only the host can name a caller."));
        }
        options.timeout.map(seconds).transpose()?;
        let mut tools = Vec::new();
        for definition in std::mem::take(&mut options.tools) {
            if party.runtime.tool(&definition.name).is_some() {
                let name = definition.name;
                return Err(Error::invalid(format!("There is a tool named `{name}` already.")));
            }
            tools.push(definition.into_tool(&peer, &party.running, party.is_host)?);
        }
        Ok(Request { party, peer, cancel, options, tools, within })
    }

    pub(super) fn caller(&self) -> &str {
        let of_the_tool = self.within.as_ref().map(|running| running.cx.caller());
        of_the_tool.or(self.options.caller.as_deref()).unwrap_or(&self.party.caller)
    }

    pub(super) fn conversation(&self) -> Option<String> {
        if let Some(running) = &self.within {
            return running.cx.conversation().map(str::to_owned);
        }
        let named = self.options.conversation.clone().filter(|name| !name.trim().is_empty());
        named.or_else(|| self.party.conversation.clone())
    }

    /// Whether approvals are the program's to give, and it has no callback for them.
    pub(super) fn asks_beforehand(&self) -> bool {
        self.party.is_the_reviewer && !self.options.callbacks.contains(&Callback::Ask)
    }

    pub(super) fn call(&self, tool: &str, arguments: Value) -> Call {
        let mut call =
            Call::new(tool, arguments).with_caller(self.caller()).with_cancel(&self.cancel);
        if let Some(id) = &self.options.id {
            call.id.clone_from(id);
        }
        call.conversation = self.conversation();
        call.turn.clone_from(&self.options.turn);
        call.timeout = self.options.timeout.and_then(|limit| seconds(limit).ok());
        call.trace_parent.clone_from(&self.options.traceparent);
        call.client_stays_inside = self.party.stays_inside;
        call
    }

    /// `own` is a tool for this call alone.
    pub(super) fn hooks(&self, own: Option<SharedTool>) -> Result<Hooks> {
        let Party { runtime, is_the_reviewer, .. } = self.party;
        let wants = |callback| self.options.callbacks.contains(&callback);
        let mut hooks = Hooks {
            tools: runtime.own_tools(own.into_iter().chain(self.tools.iter().cloned()))?,
            request: Some(self.peer.request.clone()),
            ..Hooks::default()
        };
        if wants(Callback::Policy) {
            hooks.policy = Some(Arc::new(RemotePolicy(self.peer.clone())));
        }
        if wants(Callback::Ask) && *is_the_reviewer {
            hooks.approver = Some(Arc::new(RemoteApprover(self.peer.clone())));
        }
        if wants(Callback::Event) {
            let listener =
                RemoteListener { peer: self.peer.clone(), is_the_reviewer: *is_the_reviewer };
            hooks.listener = Some(Arc::new(listener));
        }
        Ok(hooks)
    }

    /// Fails unless the program may do what this built-in tool does.
    pub(super) fn check_offer(&self, name: &str, category: &str) -> Result<()> {
        let runtime = &self.party.runtime;

        let is_alike = runtime.tool(name).is_some_and(|it| it.category() == category);
        // Within a tool it is not a call of its own, so no rule about that tool would see it.
        let is_offered = if self.within.is_some() {
            runtime.offers_freely(name)
        } else {
            runtime.offers_named(name)
        };
        if self.party.is_host || (is_alike && is_offered) {
            return Ok(());
        }
        Err(Error::denied(format!("That takes the tool `{name}`, which is not offered to you.")))
    }

    /// Does an operation as a part of a running tool.
    pub(super) async fn perform_within(&self, running: &Running, operation: Operation) -> Outcome {
        let Running { cx, may_run } = running;
        let Operation { tool, arguments, own, .. } = operation;
        let Some(own) = own else {
            return cx.call(Call::new(tool, arguments).with_cancel(&self.cancel)).await;
        };
        let began = Instant::now();
        let result = self.unless_cancelled(cx.inline(&own, &arguments, *may_run)).await;
        Outcome { id: cx.id().to_owned(), tool, result, duration: began.elapsed(), stopped: false }
    }

    /// For work that is not a call, which would see to that itself.
    pub(super) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let call = self.within.as_ref().map_or(&self.cancel, |running| running.cx.cancel());
        tokio::select! {
            biased;
            result = work => result,
            () = self.cancel.cancelled() => Err(Error::cancelled()),
            () = call.cancelled() => Err(Error::cancelled()),
        }
    }
}
