//! An agent loop over a [`Runtime`], for hosts that bring none of their own.
//!
//! An [`Agent`] sends a task to a [`Model`], runs the calls in each reply as one batch, and sends
//! back their results until the model answers. [`Scripted`] stands in for a real model in tests.
//!
//! ```
//! use haft::agent::{Agent, Reply, Scripted};
//!
//! /// Adds two integers.
//! #[haft::tool(effects = none)]
//! async fn add(left: i64, right: i64) -> i64 { left + right }
//!
//! # #[tokio::main]
//! # async fn main() -> haft::Result<()> {
//! let runtime = haft::Runtime::builder().tool(add).build()?;
//! let model = Scripted::new([Reply::call("add", r#"{"left": 2, "right": 3}"#)])
//!     .then(|request| Reply::text(format!("It is {}.", request.last_text())));
//! let agent = Agent::builder(&runtime, model).role("a careful accountant").build()?;
//! assert_eq!(agent.run("What is 2 + 3?").await.into_result()?, "It is 5.");
//! # Ok(())
//! # }
//! ```

mod budget;
mod builder;
mod event;
mod helper;
mod images;
mod message;
mod model;
#[cfg(feature = "providers")]
mod provider;
mod scripted;
mod transcript;
mod turns;

use std::{fmt, sync::Arc};

#[cfg(feature = "providers")]
pub use self::provider::Provider;
pub use self::{
    builder::AgentBuilder,
    event::AgentEvent,
    message::{Message, Reply},
    model::{Fault, Model, Request},
    scripted::Scripted,
    transcript::Transcript,
};
use self::{event::Listeners, model::AnyModel, turns::Turns};
pub use crate::dialect::Usage;
use crate::{
    Call, Cancel, Event, Limits, Runtime, Spec,
    call::random_id,
    runtime::{Batch, Hooks, Scope},
};

/// A model, its instructions and the tools that it may call.
///
/// Runs share no messages. To go on from one, give its [messages](Transcript::messages) to
/// [`AgentBuilder::messages`].
#[derive(Clone)]
pub struct Agent {
    runtime: Runtime,
    model: Arc<dyn AnyModel>,
    system: String,
    tools: Vec<Arc<Spec>>,
    messages: Vec<Message>,
    limits: Limits,
    caller: String,
    conversation: String,
    cancel: Cancel,
    listeners: Listeners,
}

impl Agent {
    /// Starts to build an agent that is offered every tool that `runtime` lists.
    pub fn builder(runtime: &Runtime, model: impl Model) -> AgentBuilder {
        AgentBuilder::new(runtime.clone(), Arc::new(model))
    }

    /// Works on `task` until the model answers, a limit is reached, or someone stops it.
    ///
    /// Dropping the future cancels the calls that are running, and loses the transcript.
    /// [`AgentBuilder::cancel`] keeps it.
    pub async fn run(&self, task: impl Into<String>) -> Transcript {
        let scope = Scope::new(self.tools.clone(), None);
        let listeners = self.listeners.clone();
        let listener = move |event: &Event<'_>| listeners.tell(AgentEvent::Call { event: *event });
        let hooks = Hooks { listener: Some(Arc::new(listener)), ..Hooks::default() };
        let turn = random_id();
        let sign = |call: Call| {
            let call = call.with_caller(&self.caller).with_cancel(&self.cancel);
            call.with_conversation(&self.conversation).with_turn(&turn)
        };
        let turns = Turns {
            model: &*self.model,
            system: &self.system,
            scope: &scope,
            offered: &self.runtime.offered_in(&scope),
            limits: &self.limits,
            cancel: &self.cancel,
            listeners: &self.listeners,
        };
        let batch = |calls: Vec<Call>| {
            let calls: Vec<Call> = calls.into_iter().map(sign).collect();
            self.runtime.batch_in(Batch::new(hooks.clone(), Some(scope.clone())), calls)
        };
        turns.run(self.messages.clone(), task.into(), batch).await
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<&str> = self.tools.iter().map(|spec| spec.name()).collect();
        f.debug_struct("Agent").field("tools", &tools).finish_non_exhaustive()
    }
}
