//! One call: what its steps share, and the way from its arguments to its result.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Bound, Listener, Registered, Runtime,
    admit::{Admission, Lease, Preview},
    batch::{Batch, BatchSlot},
    clock::Clock,
    guarded, guarded_async, repair,
};
use crate::{
    Call, Cancel, Cx, Effect, Effects, Error, Files, Output, Result,
    call::DEFAULT_CALLER,
    policy::{AnyApprover, Ask, Verdict},
    wording,
    workspace::Caller,
};

/// How many times a reviewer may edit one call.
const MAX_EDITS: usize = 32;

/// An approver and a listener for one call and its children, as an MCP request brings.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    /// Used if the runtime has none.
    pub(crate) approver: Option<Arc<dyn AnyApprover>>,
    pub(crate) listener: Option<Arc<dyn Listener>>,
}

pub(super) enum Origin {
    Alone(Hooks),
    Batch(Arc<Batch>),
    Nested(Arc<CallState>),
    /// The host itself, with a tool that no caller can name. There is nobody to ask but the host.
    Host(Arc<Registered>),
}

/// What the steps of a call, and its [`Cx`], share.
pub(super) struct CallState {
    pub(super) runtime: Runtime,
    pub(super) id: String,
    pub(super) name: String,
    pub(super) tool: Option<Arc<Registered>>,
    pub(super) caller: Arc<Caller>,
    pub(super) parent: Option<Arc<CallState>>,
    pub(super) hooks: Hooks,
    pub(super) is_the_hosts: bool,
    /// The batch that it is itself a member of.
    pub(super) batch: Option<Arc<Batch>>,
    pub(super) cancel: Cancel,
    pub(super) arrived: Instant,
    #[cfg(feature = "journal")]
    pub(super) key: crate::journal::CallKey,
    pub(super) clock: Arc<Clock>,
    /// Read-locked while files are being changed.
    pub(super) commits: Arc<tokio::sync::RwLock<()>>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) arguments: Arc<Value>,
    /// The place in the batch, which children share.
    pub(super) place: Option<Arc<BatchSlot>>,
    pub(super) files: Option<Files>,
    pub(super) lease: Option<Arc<Lease>>,
    /// Children that are running. The call holds no lease meanwhile.
    pub(super) children: usize,
    /// Arguments that a reviewer gave in the middle of the run, to start again with.
    pub(super) restart: Option<Value>,
    /// Whether starting again would repeat something.
    pub(super) acted: bool,
    /// The strictest verdict so far, and a reviewer's last answer.
    pub(super) decision: Option<Verdict>,
    pub(super) approval: Option<&'static str>,
    /// The asks whose approvals it has taken from the journal.
    pub(super) approved: Vec<Ask>,
    /// To be added to the result.
    pub(super) notes: Vec<String>,
    pub(super) stopped: bool,
    pub(super) finished: bool,
}

/// A tool with valid arguments, and the effects that it declared for them.
pub(super) struct Parsed {
    pub(super) bound: Box<dyn Bound>,
    pub(super) effects: Effects,
}

impl CallState {
    pub(super) fn new(runtime: &Runtime, call: Call, origin: Origin) -> CallState {
        let (tool, is_the_hosts) = match &origin {
            Origin::Host(tool) => (Some(tool.clone()), true),
            Origin::Batch(batch) if !batch.offers(&call.tool) => (None, false),
            Origin::Nested(parent) if let Some(index) = call.step => {
                (parent.tool.as_ref().and_then(|tool| tool.steps.get(index).cloned()), false)
            }
            _ => (runtime.0.catalog.get(&call.tool).cloned(), false),
        };
        let (parent, hooks, batch) = match origin {
            Origin::Host(_) => (None, Hooks::default(), None),
            Origin::Alone(hooks) => (None, hooks, None),
            Origin::Batch(batch) => (batch.parent.clone(), batch.hooks.clone(), Some(batch)),
            Origin::Nested(parent) => (Some(parent.clone()), parent.hooks.clone(), None),
        };
        let caller = || runtime.0.caller(call.caller.as_deref().unwrap_or(DEFAULT_CALLER));
        let cancel = parent.as_ref().map(|parent| &parent.cancel).or(call.cancel.as_ref());
        let place = parent.as_ref().and_then(|parent| parent.state.lock().place.clone());
        CallState {
            runtime: runtime.clone(),
            tool,
            is_the_hosts,
            caller: parent.as_ref().map_or_else(caller, |parent| parent.caller.clone()),
            cancel: cancel.map_or_else(Cancel::new, Cancel::child),
            clock: Arc::new(Clock::start(parent.as_ref().map(|parent| parent.clock.clone()))),
            arrived: Instant::now(),
            #[cfg(feature = "journal")]
            key: crate::journal::CallKey::next(),
            commits: Arc::default(),
            state: Mutex::new(State { place, ..State::default() }),
            id: call.id,
            name: call.tool,
            parent,
            hooks,
            batch,
        }
    }

    pub(super) fn tool(&self) -> Result<&Registered> {
        let scope = self.batch.as_ref().and_then(|batch| batch.scope.as_ref());
        self.tool.as_deref().ok_or_else(|| match scope {
            Some(scope) => Error::not_found(wording::unknown("tool", &self.name, &scope.names())),
            None => self.runtime.unknown_tool(&self.name),
        })
    }

    /// This call, then the one that made it, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &CallState> {
        std::iter::successors(Some(self), |call| call.parent.as_deref())
    }

    pub(super) fn parse(&self, mut arguments: Value) -> Result<Parsed> {
        let parsed = self.tool().and_then(|tool| {
            let spec = tool.tool.spec();
            repair(spec, &mut arguments, tool.limits.argument_bytes)?;
            for rewrite in &self.runtime.0.rewrites {
                let map = arguments.as_object_mut();
                guarded("A rewrite", || Ok(map.map(|map| rewrite(&tool.name, map))))?;
            }
            tool.validator.check(spec, &arguments)?;
            guarded("The tool", || {
                let bound = tool.tool.bind(&arguments)?;
                Ok(Parsed { effects: bound.effects()?, bound })
            })
        });
        self.state.lock().arguments = Arc::new(arguments);
        parsed
    }

    pub(super) async fn drive(self: &Arc<CallState>, mut parsed: Parsed) -> Result<Output> {
        for edits in 0..=MAX_EDITS {
            let edited = match self.admit(&parsed.effects, Preview::Tool(&*parsed.bound)).await? {
                Admission::Edited(arguments) => arguments,
                Admission::Granted => {
                    let cx = Cx::new(self.clone());
                    let run = guarded_async("The tool", parsed.bound.run(&cx));
                    let result = if parsed.effects.contains(&Effect::Unknown) {
                        Box::pin(cx.watched(run)).await
                    } else {
                        run.await
                    };
                    let restart = self.state.lock().restart.take();
                    match restart {
                        Some(arguments) => arguments,
                        None if edits == 0 => return result,
                        None => return self.mention_edit(result),
                    }
                }
            };
            self.state.lock().files = None;
            parsed = self.parse(edited).map_err(|error| error.about("The reviewer's edit"))?;
        }
        Err(Error::limit(format!("The reviewer edited the call more than {MAX_EDITS} times.")))
    }

    /// Ends the whole run, at a reviewer's word.
    pub(super) fn stop(&self) {
        for call in self.lineage() {
            call.state.lock().stopped = true;
        }
        let top = self.lineage().last().unwrap_or(self);
        for batch in top.batch.iter() {
            batch.cancel();
        }
        top.cancel.cancel();
    }
}
