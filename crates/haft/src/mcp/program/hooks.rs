//! A program's policy, approver and listener.

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{message, peer::Peer};
use crate::{
    Event, Listener, Result, Stage,
    policy::{Answer, Approver, Ask, AsyncPolicy, Decision, Request},
};

pub(super) struct RemotePolicy(pub(super) Peer);

#[derive(Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
enum WireDecision {
    Allow,
    Block,
    Guide { message: String },
    Fallback { message: String },
    Ask { message: String },
}

impl AsyncPolicy for RemotePolicy {
    fn decide(&self, request: &Request<'_>) -> BoxFuture<'static, Result<Decision>> {
        let peer = self.0.clone();
        let params = json!({
            "caller": request.caller(),
            "tool": request.tool(),
            "category": request.spec().category(),
            "read_only": request.spec().is_read_only(),
            "arguments": request.arguments(),
            "effects": request.effects(),
        });
        Box::pin(async move {
            Ok(match peer.ask("haft/policy", params).await? {
                WireDecision::Allow => Decision::allow(),
                WireDecision::Block => Decision::block(),
                WireDecision::Guide { message } => Decision::guide(message),
                WireDecision::Fallback { message } => Decision::fallback(message),
                WireDecision::Ask { message } => Decision::ask(message),
            })
        })
    }
}

pub(super) struct RemoteApprover(pub(super) Peer);

#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
enum WireAnswer {
    Approve,
    Remember,
    Always,
    Edit { arguments: Value },
    Refuse { reason: Option<String> },
    Stop,
    Unanswered,
}

impl Approver for RemoteApprover {
    async fn review(&self, ask: &Ask) -> Answer {
        match self.0.ask("haft/ask", json!({"ask": ask})).await {
            Ok(WireAnswer::Approve) => Answer::Approve,
            Ok(WireAnswer::Remember) => Answer::Remember,
            Ok(WireAnswer::Always) => Answer::Always,
            Ok(WireAnswer::Edit { arguments }) => Answer::edit(arguments),
            Ok(WireAnswer::Refuse { reason }) => Answer::refuse(reason.unwrap_or_default()),
            Ok(WireAnswer::Stop) => Answer::Stop,
            Ok(WireAnswer::Unanswered) | Err(_) => Answer::Unanswered,
        }
    }
}

pub(super) struct RemoteListener {
    pub(super) peer: Peer,
    /// Whether the program is the one who reviews. A preview can show what its caller may not read.
    pub(super) is_the_reviewer: bool,
}

impl Listener for RemoteListener {
    fn on_event(&self, event: &Event<'_>) {
        let mut params = match event.stage() {
            Stage::Started => json!({"stage": "started"}),
            Stage::Asked { ask } => json!({"stage": "asked", "ask": self.show(ask)}),
            Stage::Answered { ask, answer } => {
                json!({"stage": "answered", "ask": self.show(ask), "answer": answer.as_str()})
            }
            Stage::Progress { message, .. } => json!({"stage": "progress", "message": message}),
            Stage::Finished { outcome } => {
                json!({"stage": "finished", "outcome": message::outcome(outcome)})
            }
        };
        params["id"] = event.id().into();
        params["parent"] = event.parent().into();
        params["tool"] = event.tool().into();
        params["caller"] = event.caller().into();
        params["arguments"] = event.arguments().clone();
        self.peer.notify("haft/event", params);
    }
}

impl RemoteListener {
    fn show(&self, ask: &Ask) -> Ask {
        let mut ask = ask.clone();
        if !self.is_the_reviewer || ask.is_the_operators {
            ask.preview = "".into();
        }
        ask
    }
}
