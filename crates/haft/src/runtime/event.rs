use serde_json::Value;

use crate::{
    Outcome,
    policy::{Answer, Ask},
};

/// Watches calls. A closure is one.
///
/// It runs on the call's own task, so it should be quick. It cannot fail or change a call, and a
/// panic in it is caught.
///
/// ```
/// use haft::{Event, Stage};
///
/// let builder = haft::Runtime::builder().listener(|event: &Event| {
///     if let Stage::Finished { outcome, .. } = event.stage() {
///         eprintln!("{} took {:?}, ok: {}", event.tool(), outcome.duration(), outcome.is_ok());
///     }
/// });
/// ```
pub trait Listener: Send + Sync + 'static {
    /// Hears of one step in the life of a call.
    fn on_event(&self, event: &Event<'_>);
}

impl<F: Fn(&Event<'_>) + Send + Sync + 'static> Listener for F {
    fn on_event(&self, event: &Event<'_>) {
        self(event);
    }
}

/// One step in the life of a call. Secrets in it are masked.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub(super) id: &'a str,
    pub(super) parent: Option<&'a str>,
    pub(super) serial: usize,
    pub(super) parent_serial: Option<usize>,
    pub(super) tool: &'a str,
    pub(super) caller: &'a str,
    pub(super) arguments: &'a Value,
    #[allow(dead_code, reason = "for telemetry")]
    pub(crate) trace_parent: Option<&'a str>,
    pub(super) stage: Stage<'a>,
}

/// Which step an [`Event`] is. Every call has one `Started` first and one `Finished` last.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Stage<'a> {
    /// The call has arrived, and has not been decided yet.
    #[non_exhaustive]
    Started,
    /// A reviewer is being asked.
    #[non_exhaustive]
    Asked {
        /// What they are shown.
        ask: &'a Ask,
    },
    /// The reviewer has answered, or the time is up.
    #[non_exhaustive]
    Answered {
        /// What they were shown.
        ask: &'a Ask,
        /// What they said.
        answer: &'a Answer,
    },
    /// The tool has said how its work is going.
    #[non_exhaustive]
    Progress {
        /// What it said.
        message: &'a str,
        /// How much is done, if an imported tool said so.
        done: Option<f64>,
        /// How much there is to do, in the same unit.
        total: Option<f64>,
    },
    /// The call has ended.
    #[non_exhaustive]
    Finished {
        /// The result and the duration.
        outcome: &'a Outcome,
    },
}

impl<'a> Event<'a> {
    /// The id of the call.
    pub fn id(&self) -> &'a str {
        self.id
    }

    /// The id of the call that made this one, if it is nested.
    pub fn parent(&self) -> Option<&'a str> {
        self.parent
    }

    /// A number that no other running call has. Ids come from the caller, and can repeat.
    pub fn serial(&self) -> usize {
        self.serial
    }

    /// The [`serial`](Event::serial) of the call that made this one, if it is nested.
    pub fn parent_serial(&self) -> Option<usize> {
        self.parent_serial
    }

    /// The name of the tool.
    pub fn tool(&self) -> &'a str {
        self.tool
    }

    /// Who made the call.
    pub fn caller(&self) -> &'a str {
        self.caller
    }

    /// The arguments as they stand: repaired as far as possible, and with any reviewer's edit.
    pub fn arguments(&self) -> &'a Value {
        self.arguments
    }

    /// Which step this is.
    pub fn stage(&self) -> Stage<'a> {
        self.stage
    }
}
