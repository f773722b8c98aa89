//! The plain data that goes into and comes out of the runtime.

pub(crate) mod budget;
mod cancel;
mod effect;
mod error;
mod limits;
#[cfg_attr(not(feature = "mcp-client"), allow(dead_code, reason = "for imported tools"))]
mod long_integers;
mod outcome;
mod output;
pub(crate) mod parallel;
pub(crate) mod path;
mod schema;
pub(crate) mod secrets;
mod spec;
pub(crate) mod spelling;
mod task_plan;

use serde_json::Value;

pub use self::{
    cancel::Cancel,
    effect::{Effect, Effects, Extent},
    error::{Error, ErrorKind, Result},
    limits::Limits,
    outcome::Outcome,
    output::{Content, Output},
    spec::Spec,
    task_plan::{StepStatus, TaskPlan},
};
pub(crate) use self::{effect::GitNeed, error::Errno, long_integers::LongIntegers, spec::Need};

/// The caller of a call that names none.
pub(crate) const DEFAULT_CALLER: &str = "local";

/// A request to run one tool.
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) caller: Option<String>,
    pub(crate) conversation: Option<String>,
    pub(crate) turn: Option<String>,
    /// The span that it is a part of, as W3C's `traceparent` gives one.
    pub(crate) trace_parent: Option<String>,
    /// Whether the client that makes it may approve only what stays within the workspace.
    pub(crate) client_stays_inside: bool,
    /// Whether that client may give up on a call that takes long.
    pub(crate) replies_early: bool,
    pub(crate) cancel: Option<Cancel>,
    pub(crate) timeout: Option<std::time::Duration>,
    /// Which step it is of the pipeline that makes it.
    pub(crate) step: Option<usize>,
    /// Whether the tool that makes it does nothing else.
    pub(crate) is_relayed: bool,
    /// The digits that `arguments` lost when they were parsed.
    pub(crate) long_integers: std::sync::Arc<LongIntegers>,
}

impl Call {
    /// A call to `tool`, with a random id.
    ///
    /// The arguments are a JSON object, a string that holds one (as some providers send them),
    /// or a bare string for the tool's main argument.
    pub fn new(tool: impl Into<String>, arguments: impl Into<Value>) -> Call {
        Call {
            id: random_id(),
            tool: tool.into(),
            arguments: arguments.into(),
            caller: None,
            conversation: None,
            turn: None,
            trace_parent: None,
            client_stays_inside: false,
            replies_early: false,
            cancel: None,
            timeout: None,
            step: None,
            is_relayed: false,
            long_integers: Default::default(),
        }
    }

    /// Sets the id that the [`Outcome`] will carry, such as the one that a model gave.
    pub fn with_id(mut self, id: impl Into<String>) -> Call {
        self.id = id.into();
        self
    }

    /// Names the caller, which is `local` otherwise. What a caller has read, the approvals
    /// remembered for it and its saved output are kept apart from those of other callers.
    pub fn with_caller(mut self, caller: impl Into<String>) -> Call {
        self.caller = Some(caller.into());
        self
    }

    /// Names the conversation that the call belongs to, within its caller's. Without an id, the
    /// `undo` tool takes back only its own conversation's changes. Unnamed calls share one.
    ///
    /// A name has at most 200 characters, and a blank one counts as none.
    pub fn with_conversation(mut self, name: impl Into<String>) -> Call {
        self.conversation = Some(name.into());
        self
    }

    /// Labels the call as a part of one turn of its conversation, such as one answer of a model.
    /// A turn can be undone in one step.
    pub fn with_turn(mut self, name: impl Into<String>) -> Call {
        self.turn = Some(name.into());
        self
    }

    /// Lets `cancel` stop this call. One handle can serve many calls.
    pub fn with_cancel(mut self, cancel: &Cancel) -> Call {
        self.cancel = Some(cancel.clone());
        self
    }

    /// Sets how long the tool may run, in place of its own or the runtime's limit.
    pub fn with_timeout(mut self, timeout: std::time::Duration) -> Call {
        self.timeout = Some(timeout);
        self
    }

    pub(crate) fn into_step(self, index: usize) -> Call {
        Call { step: Some(index), ..self }
    }

    /// The call's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments, as given.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }
}

/// Twelve hex digits: short enough to type, and not meant to be hard to guess.
pub(crate) fn random_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}
