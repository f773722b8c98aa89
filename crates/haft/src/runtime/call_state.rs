//! What the steps of one call, and its [`Cx`](crate::Cx), share.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::{
    CallerState, Hooks, Registered, Runtime, Shared,
    batch::{Batch, BatchSlot},
    clock::Clock,
    need::Unattended,
    queue::{Arrival, Lease},
};
use crate::{
    Call, Cancel, Effect, Effects, Error, Files, Limits, Result,
    backend::unbroken,
    call::DEFAULT_CALLER,
    exec::OwnServer,
    journal::CallKey,
    net::Endpoint,
    policy::{Ask, Evaluator, Maker, Verdict, machine::View},
    wording,
    workspace::{CommitLock, Grant, Watching},
};

/// The most characters in the name of a conversation or a turn.
pub(super) const MAX_LABEL: usize = 200;

/// Where a call comes from.
pub(super) enum Origin {
    Alone(Hooks),
    /// One turn of a model. If that is a helper, `parent` is the call that it works for.
    Batch {
        batch: Arc<Batch>,
        parent: Option<Arc<CallState>>,
    },
    /// A running tool.
    Nested(Arc<CallState>),
}

pub(super) struct CallState {
    pub(super) runtime: Runtime,
    /// The caller chooses it, so it need not be unique. The key is.
    pub(super) id: String,
    pub(super) key: CallKey,
    /// The tool's name, as the caller gave it.
    pub(super) name: String,
    /// `None` if the caller was offered no tool of that name.
    pub(super) tool: Option<Arc<Registered>>,
    pub(super) caller: Arc<CallerState>,
    /// These two are its parent's, if it has one.
    pub(super) conversation: Option<Arc<str>>,
    pub(super) turn: Option<Arc<str>>,
    /// The call that made this one.
    pub(super) parent: Option<Arc<CallState>>,
    /// The batch that it is itself a member of.
    pub(super) batch: Option<Arc<Batch>>,
    pub(super) hooks: Hooks,
    /// Whether the approver among those may approve only what stays within the workspace.
    pub(super) client_stays_inside: bool,
    /// Whether its client may give up on a call that takes long.
    pub(super) replies_early: bool,
    #[cfg_attr(not(feature = "mcp-client"), allow(dead_code, reason = "for imported tools"))]
    pub(super) long_integers: Arc<crate::call::LongIntegers>,
    /// The span that it is a part of, unless it is its parent's.
    pub(super) trace_parent: Option<String>,
    /// Cancelled once the call has ended, however it did, and with its parent's.
    pub(super) cancel: Cancel,
    pub(super) arrived: Instant,
    pub(super) clock: Arc<Clock>,
    pub(super) commit_lock: CommitLock,
    /// Held while the tool requests more. Two requests at once would each wait for the other's lease.
    pub(super) requesting: tokio::sync::Mutex<()>,
    pub(super) state: Mutex<State>,
}

/// What changes as a call takes its steps.
#[derive(Default)]
pub(super) struct State {
    /// As they stand: repaired as far as possible, and with any reviewer's edit.
    pub(super) arguments: Arc<Value>,
    /// The files under what has been granted so far, once anything has.
    pub(super) files: Option<Files>,
    /// Its place in the queue, from when it arrives until it has been decided.
    pub(super) arrival: Option<Arrival>,
    /// Its place in its batch, which its children share.
    pub(super) batch_slot: Option<Arc<BatchSlot>>,
    /// Its right to run. It has none while it waits for a person, or for its children.
    pub(super) lease: Option<Arc<Lease>>,
    /// How many of its children are running.
    pub(super) children: usize,
    /// The watch on the workspace, if the tool's effects are unknown.
    pub(super) watching: Option<Watching>,
    /// The files that its tool has read, by their real paths, with `None` for one that was not there.
    pub(super) read: std::collections::HashMap<std::path::PathBuf, Option<crate::workspace::Seen>>,
    /// The commands that it has started.
    pub(super) commands: Vec<std::sync::Weak<crate::exec::Job>>,
    /// Arguments that a reviewer gave in the middle of the run, to start again with.
    pub(super) restart: Option<Value>,
    /// Whether starting again would repeat something.
    pub(super) has_acted: bool,
    /// The strictest verdict so far.
    pub(super) decision: Option<Verdict>,
    /// A reviewer's last answer.
    pub(super) approval: Option<&'static str>,
    /// The asks whose approvals it has taken from the journal.
    pub(super) taken_approvals: Vec<Ask>,
    /// What its command has needed with nobody to ask.
    pub(super) unattended: Unattended,
    /// The caller's own servers that its requests are for, each with the command that serves it.
    pub(super) own_servers: Vec<(Endpoint, OwnServer)>,
    /// To be added to the result.
    pub(super) notes: Vec<String>,
    /// Whether its text starts with a head, which ends at an empty line and is not saved with the rest.
    pub(super) has_head: bool,
    /// Whether a reviewer has stopped the whole run.
    pub(super) is_stopped: bool,
    /// Whether it has its outcome.
    pub(super) is_finished: bool,
}

impl CallState {
    pub(super) fn new(runtime: &Runtime, call: Call, origin: Origin) -> CallState {
        let (hooks, batch, parent) = match origin {
            Origin::Alone(hooks) => (hooks, None, None),
            Origin::Batch { batch, parent } => (batch.hooks.clone(), Some(batch), parent),
            Origin::Nested(parent) => (parent.hooks.clone(), None, Some(parent)),
        };
        let tool = match (&batch, &parent, call.step) {
            (Some(batch), ..) if !batch.offers(&call.tool) => None,
            (None, Some(parent), Some(index)) => {
                parent.tool.as_ref().and_then(|tool| tool.steps.get(index).cloned())
            }
            _ => hooks.tools.get(&call.tool).or_else(|| runtime.0.catalog.get(&call.tool)).cloned(),
        };
        let above = parent.as_deref();
        let caller = match above {
            Some(parent) => parent.caller.clone(),
            None => runtime.0.caller(call.caller.as_deref().unwrap_or(DEFAULT_CALLER)),
        };
        let cancel = above.map(|parent| &parent.cancel).or(call.cancel.as_ref());
        let batch_slot = above.and_then(|parent| parent.state.lock().batch_slot.clone());
        let label = |name: Option<String>| {
            let mut name = name.filter(|name| !name.trim().is_empty())?;
            runtime.0.mask.text(&mut name);
            Some(Arc::from(wording::clip(name.trim(), MAX_LABEL + 2)))
        };
        CallState {
            conversation: above
                .map_or_else(|| label(call.conversation), |it| it.conversation.clone()),
            turn: above.map_or_else(|| label(call.turn), |parent| parent.turn.clone()),
            client_stays_inside: above
                .map_or(call.client_stays_inside, |it| it.client_stays_inside),
            replies_early: call.replies_early,
            long_integers: above
                .filter(|_| call.is_relayed)
                .map_or(call.long_integers, |it| it.long_integers.clone()),
            runtime: runtime.clone(),
            id: call.id,
            key: CallKey::next(),
            name: call.tool,
            tool,
            caller,
            batch,
            hooks,
            trace_parent: call.trace_parent,
            requesting: Default::default(),
            cancel: cancel.map_or_else(Cancel::new, Cancel::child),
            arrived: Instant::now(),
            clock: Arc::new(Clock::start(above.map(|parent| parent.clock.clone()))),
            commit_lock: CommitLock::within(above.map(|parent| &parent.commit_lock)),
            state: Mutex::new(State { batch_slot, ..State::default() }),
            parent,
        }
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.runtime.0
    }

    pub(super) fn tool(&self) -> Result<&Registered> {
        let scope = self.batch.as_ref().and_then(|batch| batch.scope.as_ref());
        self.tool.as_deref().ok_or_else(|| match scope {
            Some(scope) => Error::not_found(wording::unknown("tool", &self.name, &scope.names())),
            None => self.runtime.unknown_tool(&self.name),
        })
    }

    /// The tool's own, if it has any.
    pub(super) fn limits(&self) -> &Arc<Limits> {
        self.tool.as_ref().map_or(&self.shared().limits, |tool| &tool.limits)
    }

    /// This call, then the one that made it, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &CallState> {
        std::iter::successors(Some(self), |call| call.parent.as_deref())
    }

    /// The policy as it stands now, with nothing known yet about the disk.
    pub(super) fn evaluator(&self) -> Evaluator {
        let shared = self.shared();
        let mut confined: Vec<_> =
            self.lineage().filter_map(|call| call.tool.as_ref()?.folder.clone()).collect();
        confined.reverse();
        Evaluator {
            paths: shared.paths.clone(),
            rules: shared.rules.read().clone(),
            facts: shared.backend.facts(),
            confined,
            saved: self.caller.files.saved.clone(),
            view: Arc::new(View::new(shared.paths.machine.clone(), self.caller.private.clone())),
            maker: Maker {
                caller: self.caller.files.name.clone(),
                conversation: self.conversation.clone(),
            },
            is_for_commands: false,
        }
    }

    /// What has been granted so far.
    pub(super) fn grant(&self) -> Grant {
        match &self.state.lock().files {
            Some(files) => Grant::clone(&files.grant),
            None => Grant { is_the_hosts: self.hooks.is_the_hosts, ..Grant::default() },
        }
    }

    /// The files, under what has been granted so far.
    pub(super) fn files(&self) -> Files {
        let files = self.state.lock().files.clone();
        files.unwrap_or_else(|| self.files_under(Arc::new(self.evaluator()), Grant::default()))
    }

    pub(super) fn files_under(&self, evaluator: Arc<Evaluator>, grant: Grant) -> Files {
        let shared = self.shared();
        Files {
            evaluator,
            grant: Arc::new(grant),
            caller: self.caller.files.clone(),
            limits: self.limits().clone(),
            cancel: self.cancel.clone(),
            mask: shared.mask.clone(),
            survey: shared.survey.clone(),
            saved: shared.saved.clone(),
            dir_cache: shared.dir_cache.clone(),
            arrived: self.arrived,
        }
    }

    /// The caller's command that listens at `endpoint`, if one does. Once there has been one, the
    /// answer stays the same, so what was allowed for that server goes to no other. It blocks.
    pub(super) fn own_server(&self, endpoint: &Endpoint) -> Option<OwnServer> {
        if let Some((_, known)) = self.state.lock().own_servers.iter().find(|it| it.0 == *endpoint)
        {
            return Some(known.clone());
        }
        let found = self.caller.jobs.server_at(endpoint)?;
        self.state.lock().own_servers.push((endpoint.clone(), found.clone()));
        Some(found)
    }

    /// Does some of the work of deciding the call. If it `may_block`, it gets a thread.
    pub(super) async fn inspect<T: Send + 'static>(
        self: &Arc<Self>,
        may_block: bool,
        work: impl FnOnce(&CallState) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !may_block {
            return work(self);
        }
        let permit = self.shared().deciding.clone().acquire_owned().await;
        let call = self.clone();
        on_a_thread("Deciding the call", move || {
            let _permit = permit;
            unbroken(&*call.shared().backend, || work(&call))
        })
        .await
    }

    /// Does some of the tool's work on a thread where it may block. The thread may outlive the call,
    /// and until it ends the call keeps its places in the queues.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let places = {
            let state = self.state.lock();
            (state.lease.clone(), state.batch_slot.clone())
        };
        on_a_thread("The tool", move || {
            let _places = places;
            crate::call::budget::scope(work)
        })
        .await
    }

    /// Gives up the right to run, so that other calls need not wait.
    pub(super) fn release(&self) {
        // Dropped outside the lock, since that wakes other calls.
        let lease = self.state.lock().lease.take();
        drop(lease);
    }

    pub(super) fn note_verdict(&self, verdict: Verdict) {
        let decision = &mut self.state.lock().decision;
        *decision = (*decision).max(Some(verdict));
    }

    pub(super) fn add_note(&self, note: String) {
        self.state.lock().notes.push(note);
    }

    /// Notes that running the call again would repeat something.
    pub(super) fn mark_acted(&self) {
        self.state.lock().has_acted = true;
    }

    /// Notes that files have been changed, which spends the approval of the versions previewed.
    pub(super) fn mark_committed(&self) {
        let mut state = self.state.lock();
        state.has_acted = true;
        if let Some(files) = state.files.as_mut().filter(|files| !files.grant.versions.is_empty()) {
            Arc::make_mut(&mut files.grant).versions.clear();
        }
    }

    /// Ends the whole run, at a reviewer's word.
    pub(super) fn stop(&self) {
        for call in self.lineage() {
            call.state.lock().is_stopped = true;
        }
        let top = self.lineage().last().unwrap_or(self);
        if let Some(batch) = &top.batch {
            batch.cancel();
        }
        top.cancel.cancel();
    }

    pub(super) fn masked(&self, text: &str) -> String {
        self.runtime.masked(text)
    }

    pub(super) fn masked_effects(&self, effects: Effects) -> Effects {
        let masked = effects.iter().cloned().map(|mut effect| {
            if let Effect::Run { command, .. } = &mut effect {
                self.shared().mask.text(command);
            }
            effect
        });
        Effects::none().with_all(masked)
    }

    /// The arguments as outsiders may see them.
    pub(super) fn masked_arguments(&self) -> Arc<Value> {
        let mut arguments = self.state.lock().arguments.clone();
        if !self.shared().mask.is_empty() {
            self.shared().mask.value(Arc::make_mut(&mut arguments));
        }
        arguments
    }
}

/// Runs `work` where it may block. `who` is blamed if it panics.
pub(crate) async fn on_a_thread<T: Send + 'static>(
    who: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    let ended = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    ended.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(payload) => Err(Error::panicked(who, &*payload)),
        Err(_) => Err(Error::cancelled()),
    })
}
