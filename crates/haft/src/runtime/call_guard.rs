//! Seeing to it that a call ends, in time and with exactly one outcome.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::{
    IMPORTED, Runtime, Stage,
    call_state::{CallState, MAX_LABEL, Origin},
    notify, record,
};
use crate::{Call, Cancel, Error, ErrorKind, Outcome, Output, Result, wording::clip};

/// How much of the name of a tool, which may not exist, goes into a log.
const MAX_LOGGED_NAME: usize = 200;

/// A call that counts as pending. Listeners hear of its end even if this is dropped.
pub(super) struct CallGuard {
    pub(super) call: Arc<CallState>,
    pub(super) span: tracing::Span,
    /// The caller's own means to stop it.
    cancel: Option<Cancel>,
    /// The caller's own limit, in place of the tool's.
    timeout: Option<Duration>,
    /// How many calls were pending before it.
    calls_ahead: usize,
}

impl CallGuard {
    pub(super) fn new(runtime: &Runtime, call: Call, origin: Origin) -> CallGuard {
        let cancel = call.cancel.clone();
        let timeout = call.timeout;
        let call = Arc::new(CallState::new(runtime, call, origin));
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.tool.name = call.masked(&clip(&call.name, MAX_LOGGED_NAME)),
            gen_ai.tool.call.id = call.id,
            caller = &**call.caller.name(),
        );
        let calls_ahead = runtime.0.pending.fetch_add(1, Ordering::Relaxed);
        CallGuard { call, span, cancel, timeout, calls_ahead }
    }

    /// Fails if the call is one too many, or a name that it carries is too long.
    pub(super) fn check_room(&self) -> Result<()> {
        let most = self.call.shared().limits.pending_calls;
        if self.calls_ahead >= most {
            return Err(Error::limit(format!("{most} calls are pending. Wait for some to end.")));
        }
        let mut labels = [&self.call.conversation, &self.call.turn].into_iter().flatten();
        if labels.any(|label| label.chars().count() > MAX_LABEL) {
            return Err(Error::limit(format!(
                "The name of a conversation or a turn can have at most {MAX_LABEL} characters."
            )));
        }
        Ok(())
    }

    /// Drives `work` until it ends, or the call is cancelled or runs out of time.
    pub(super) async fn supervise(
        &self,
        work: impl Future<Output = Result<Output>>,
    ) -> Result<Output> {
        let call = &self.call;
        let spec = call.tool()?.tool.spec();
        call.cancel.check()?;
        self.cancel.as_ref().map_or(Ok(()), Cancel::check)?;
        let cancelled_by_caller = async {
            match &self.cancel {
                Some(cancel) => cancel.cancelled().await,
                None => pending().await,
            }
        };
        let limit = self.timeout.or(spec.timeout()).unwrap_or(call.limits().timeout);
        let advice = match spec.category() {
            IMPORTED => {
                "It may have run. If the server is slow, the user can raise its `timeout_ms`."
            }
            _ => "Try a smaller piece of the work.",
        };

        // A limit that the host gave this very call is not extended.
        let out_of_time = async {
            match self.timeout {
                Some(limit) => call.clock.reach(limit).await,
                None => call.clock.expire(limit).await,
            }
        };

        let mut work = pin!(work);
        let stop = tokio::select! {
            biased;
            result = &mut work => return result,
            () = call.cancel.cancelled() => Error::cancelled(),
            () = cancelled_by_caller => Error::cancelled(),
            () = out_of_time => Error::new(
                ErrorKind::Timeout,
                format!("The call was stopped after {limit:?}. {advice}"),
            ),
        };
        call.cancel.cancel();
        // A change that has begun is seen through, so that the outcome tells the truth about it.
        tokio::select! {
            biased;
            result = &mut work => result.map_err(|error| match error.kind() {
                ErrorKind::Cancelled => stop,
                _ => error,
            }),
            () = call.commit_lock.idle() => Err(stop),
        }
    }

    pub(super) fn outcome(&self, result: Result<Output>) -> Outcome {
        Outcome {
            id: self.call.id.clone(),
            tool: self.call.name.clone(),
            result,
            duration: self.call.arrived.elapsed(),
            stopped: self.call.state.lock().is_stopped,
        }
    }

    /// Ends the call: it is counted and recorded, and listeners are told. It does not block.
    pub(super) fn conclude(&self, result: Result<Output>) -> Outcome {
        let call = &self.call;
        let outcome = self.outcome(result);
        call.cancel.cancel();
        {
            let mut state = call.state.lock();
            state.is_finished = true;
            state.arrival = None;
            state.batch_slot = None;
            state.lease = None;
            state.watching = None;
        }
        let shared = call.shared();
        shared.pending.fetch_sub(1, Ordering::Relaxed);
        let tool = call.tool.as_ref().map_or_else(|| "?".into(), |tool| tool.name.clone());
        let kind = outcome.error().map(Error::kind);
        shared.stats.record((tool, call.caller.name().clone(), kind), outcome.duration);
        record::record(call, &outcome);
        notify::emit(call, Stage::Finished { outcome: &outcome });
        outcome
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        if !self.call.state.lock().is_finished {
            let _entered = self.span.enter();
            _ = self.conclude(Err(Error::cancelled()));
        }
    }
}
