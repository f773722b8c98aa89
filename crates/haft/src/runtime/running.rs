//! One call, from its arrival to its outcome.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tracing::Instrument;

use super::{
    Listener, Registered, Runtime, Stage,
    admit::{Admission, Lease, Preview},
    batch::{Batch, Place},
    clock::Clock,
    guarded, guarded_async,
};
use crate::{
    Call, Cancel, Cx, Effect, Effects, Error, ErrorKind, Files, Limits, Outcome, Output, Result,
    call::DEFAULT_CALLER,
    policy::{Answer, AnyApprover, Ask, Inquiry, Verdict},
    tool::{Bound, Hold, Host, Scope, repair},
    wording::{self, clip},
    workspace::{Caller, Pins},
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
    Nested(Arc<Running>),
    /// The host itself, with a tool that no caller can name. There is nobody to ask but the host.
    Host(Arc<Registered>),
}

/// What the steps of a call, and its [`Cx`], share.
pub(super) struct Running {
    pub(super) runtime: Runtime,
    pub(super) id: String,
    pub(super) name: String,
    pub(super) tool: Option<Arc<Registered>>,
    pub(super) caller: Arc<Caller>,
    pub(super) parent: Option<Arc<Running>>,
    pub(super) hooks: Hooks,
    pub(super) is_the_hosts: bool,
    /// The batch that it is itself a member of.
    pub(super) batch: Option<Arc<Batch>>,
    cancel: Cancel,
    pub(super) arrived: Instant,
    #[cfg(feature = "journal")]
    pub(super) key: crate::journal::Key,
    pub(super) clock: Arc<Clock>,
    /// Read-locked while files are being changed.
    commits: Arc<tokio::sync::RwLock<()>>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) arguments: Arc<Value>,
    /// The place in the batch, which children share.
    pub(super) place: Option<Arc<Place>>,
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
    notes: Vec<String>,
    stopped: bool,
    finished: bool,
}

/// A tool with valid arguments, and the effects that it declared for them.
pub(super) struct Parsed {
    pub(super) bound: Box<dyn Bound>,
    pub(super) effects: Effects,
}

/// A call that listeners have heard of. They hear of its end even if it is dropped.
pub(super) struct Started {
    running: Arc<Running>,
    parsed: Option<Result<Parsed>>,
    cancel: Option<Cancel>,
    timeout: Option<Duration>,
    span: tracing::Span,
}

impl Started {
    pub(super) fn new(runtime: &Runtime, mut call: Call, origin: Origin) -> Started {
        let (arguments, cancel, timeout) =
            (call.arguments.take(), call.cancel.clone(), call.timeout);
        let running = Arc::new(Running::new(runtime, call, origin));
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.tool.name = running.masked(&clip(&running.name, 200)),
            gen_ai.tool.call.id = running.id,
            caller = &*running.caller.name,
        );

        let (shared, entered) = (&runtime.0, span.enter());
        let mut parsed = running.parse(arguments);
        if shared.pending.fetch_add(1, Ordering::Relaxed) >= shared.limits.pending_calls {
            let most = shared.limits.pending_calls;
            parsed = Err(Error::limit(format!("{most} calls are pending. Wait for some to end.")));
        }
        if let (Some(batch), Ok(parsed)) = (&running.batch, &parsed) {
            let footprint = running.forecast(&parsed.effects);
            let place = &mut running.state.lock().place;
            *place = Some(batch.join(running.cancel.clone(), footprint, place.take()));
        }
        running.emit(Stage::Started);
        drop(entered);
        Started { running, parsed: Some(parsed), cancel, timeout, span }
    }

    pub(super) async fn finish(mut self) -> Outcome {
        let (parsed, span) = (self.parsed.take(), self.span.clone());
        let work = async {
            let result = match parsed {
                Some(Ok(parsed)) => self.supervise(parsed).await,
                Some(Err(error)) => Err(error),
                None => Err(Error::cancelled()),
            };
            self.running.release();
            let notes = std::mem::take(&mut self.running.state.lock().notes);
            let result = match result {
                Ok(output) => Ok(output.with_notes(notes)),
                Err(error) => Err(notes.iter().fold(error, |error, note| error.with_note(note))),
            };
            self.conclude(self.running.bound(result).await)
        };
        work.instrument(span).await
    }

    /// The outcome that the call has if it never gets to finish.
    pub(super) fn abandoned(&self) -> Outcome {
        self.outcome(Err(Error::cancelled()))
    }

    /// Drives the call until it ends, is cancelled or runs out of time.
    async fn supervise(&self, parsed: Parsed) -> Result<Output> {
        let running = &self.running;
        let (own, spec) = (self.cancel.as_ref(), running.tool()?.tool.spec());
        running.cancel.check()?;
        own.map_or(Ok(()), Cancel::check)?;
        let limit = self.timeout.or(spec.timeout()).unwrap_or(running.limits().timeout);
        let advice = match spec.category() {
            super::IMPORTED => {
                "It may have run. If the server is slow, the user can raise its `timeout_ms`."
            }
            _ => "Try a smaller piece of the work.",
        };

        let mut work = pin!(running.drive(parsed));
        let stop = tokio::select! {
            biased;
            result = &mut work => return result,
            () = running.cancel.cancelled() => Error::cancelled(),
            Some(()) = async { own?.cancelled().await; Some(()) } => Error::cancelled(),
            () = running.clock.reach(limit) => Error::new(
                ErrorKind::Timeout,
                format!("The call was stopped after {limit:?}. {advice}"),
            ),
        };
        running.cancel.cancel();
        // A change that has begun is seen through, so that the outcome tells the truth about it.
        tokio::select! {
            biased;
            result = &mut work => result.map_err(|error| match error.kind() {
                ErrorKind::Cancelled => stop,
                _ => error,
            }),
            _ = running.commits.write() => Err(stop),
        }
    }

    fn outcome(&self, result: Result<Output>) -> Outcome {
        let Running { id, name, state, .. } = &*self.running;
        let (duration, stopped) = (self.running.arrived.elapsed(), state.lock().stopped);
        Outcome { id: id.clone(), tool: name.clone(), result, duration, stopped }
    }

    fn conclude(&self, result: Result<Output>) -> Outcome {
        let (running, outcome) = (&self.running, self.outcome(result));
        running.cancel.cancel();
        {
            let mut state = running.state.lock();
            (state.finished, state.lease, state.place) = (true, None, None);
        }
        let shared = &running.runtime.0;
        shared.pending.fetch_sub(1, Ordering::Relaxed);
        let tool = running.tool.as_ref().map_or_else(|| "?".into(), |tool| tool.name.clone());
        let kind = outcome.error().map(Error::kind);
        shared.stats.record((tool, running.caller.name.clone(), kind), outcome.duration);
        #[cfg(feature = "journal")]
        running.record(&outcome);
        running.emit(Stage::Finished { outcome: &outcome });
        outcome
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if !self.running.state.lock().finished {
            self.span.in_scope(|| _ = self.conclude(Err(Error::cancelled())));
        }
    }
}

impl Running {
    pub(super) fn new(runtime: &Runtime, call: Call, origin: Origin) -> Running {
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
        Running {
            runtime: runtime.clone(),
            tool,
            is_the_hosts,
            caller: parent.as_ref().map_or_else(caller, |parent| parent.caller.clone()),
            cancel: cancel.map_or_else(Cancel::new, Cancel::child),
            clock: Arc::new(Clock::start(parent.as_ref().map(|parent| parent.clock.clone()))),
            arrived: Instant::now(),
            #[cfg(feature = "journal")]
            key: crate::journal::Key::next(),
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
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Running> {
        std::iter::successors(Some(self), |running| running.parent.as_deref())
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

    async fn drive(self: &Arc<Running>, mut parsed: Parsed) -> Result<Output> {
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
        self.lineage().for_each(|running| running.state.lock().stopped = true);
        let top = self.lineage().last().unwrap_or(self);
        top.batch.iter().for_each(|batch| batch.cancel());
        top.cancel.cancel();
    }
}

impl Host for Running {
    fn id(&self) -> &str {
        &self.id
    }

    fn caller(&self) -> &str {
        &self.caller.name
    }

    fn limits(&self) -> &Limits {
        self.tool.as_ref().map_or(&self.runtime.0.limits, |tool| &tool.limits)
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn files(&self) -> Files {
        let files = self.state.lock().files.clone();
        files.unwrap_or_else(|| self.files_for(self.judge(), Default::default()))
    }

    fn lease(&self) -> Hold {
        let state = self.state.lock();
        Box::new((state.lease.clone(), state.place.clone()))
    }

    fn begin_commit(&self) -> Result<Hold> {
        let holds = self.lineage().map(|running| running.commits.clone().try_read_owned().ok());
        let holds: Vec<_> = holds.collect::<Option<_>>().ok_or_else(Error::cancelled)?;
        self.cancel.check()?;
        Ok(Box::new(holds))
    }

    fn committed(&self) {
        let mut state = self.state.lock();
        state.acted = true;
        if let Some(files) = state.files.as_mut().filter(|files| !files.grant.pins.is_empty()) {
            Arc::make_mut(&mut files.grant).pins.clear();
        }
    }

    #[cfg(feature = "journal")]
    fn recorder(&self) -> Option<crate::workspace::Recorder> {
        let journal = self.runtime.0.journal.clone()?;
        Some(crate::workspace::Recorder { journal, head: self.head() })
    }

    #[cfg(feature = "guest")]
    fn guest(&self) -> Option<Arc<dyn crate::tool::Deputy>> {
        self.runtime.0.guest.clone()
    }

    fn note(&self, note: String) {
        self.state.lock().notes.push(note);
    }

    fn acted(&self) {
        self.state.lock().acted = true;
    }

    fn progress(&self, message: &str) {
        if !self.cancel.is_cancelled() {
            self.emit(Stage::Progress { message: &self.masked(message) });
        }
    }

    fn step(&self, index: usize) -> Option<&crate::Spec> {
        self.tool.as_ref()?.steps.get(index).map(|step| step.tool.spec())
    }

    fn has_listener(&self) -> bool {
        self.hooks.listener.is_some() || !self.runtime.0.listeners.is_empty()
    }

    fn inquire<'a>(&'a self, inquiry: &'a Inquiry) -> BoxFuture<'a, Answer> {
        Box::pin(self.put(inquiry))
    }

    fn request(
        self: Arc<Self>,
        effects: Effects,
        preview: (String, Pins),
    ) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            self.cancel.check()?;
            let admitted = self.admit(&effects, Preview::Given(preview)).await;
            if let Ok(Admission::Granted) = admitted {
                return Ok(());
            }
            // The tool may carry on with what it had.
            _ = self.resume().await;
            let Admission::Edited(arguments) = admitted? else { return Ok(()) };
            let mut state = self.state.lock();
            if state.acted {
                let wanted = self.masked(&clip(&arguments.to_string(), 2000));
                return Err(Error::denied(format!(
                    "The reviewer wants this call instead: {wanted}"
                )));
            }
            state.restart = Some(arguments);
            Err(Error::denied("The reviewer edited the call, which starts again."))
        })
    }

    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(self.call_child(call))
    }

    fn batch(
        self: Arc<Self>,
        calls: Vec<Call>,
        scope: Arc<Scope>,
    ) -> BoxFuture<'static, Vec<Outcome>> {
        Box::pin(self.call_children(calls, scope))
    }

    fn scope(&self) -> Arc<Scope> {
        self.nearest_scope()
    }

    fn guidance(&self, scope: &Scope) -> String {
        self.runtime.guidance_for(self.judge().cwd(), scope)
    }
}
