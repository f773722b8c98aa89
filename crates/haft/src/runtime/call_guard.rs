//! Seeing to it that a call ends, in time and with exactly one outcome.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tracing::Instrument;

use super::{
    Host, Runtime, Stage,
    call_state::{CallState, Origin, Parsed},
};
use crate::{Call, Cancel, Error, ErrorKind, Outcome, Output, Result, wording::clip};

/// A call that listeners have heard of. They hear of its end even if it is dropped.
pub(super) struct CallGuard {
    call: Arc<CallState>,
    parsed: Option<Result<Parsed>>,
    cancel: Option<Cancel>,
    timeout: Option<Duration>,
    span: tracing::Span,
}

impl CallGuard {
    pub(super) fn new(runtime: &Runtime, mut call: Call, origin: Origin) -> CallGuard {
        let arguments = call.arguments.take();
        let cancel = call.cancel.clone();
        let timeout = call.timeout;
        let call = Arc::new(CallState::new(runtime, call, origin));
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.tool.name = call.masked(&clip(&call.name, 200)),
            gen_ai.tool.call.id = call.id,
            caller = &*call.caller.name,
        );

        let shared = &runtime.0;
        let entered = span.enter();
        let mut parsed = call.parse(arguments);
        if shared.pending.fetch_add(1, Ordering::Relaxed) >= shared.limits.pending_calls {
            let most = shared.limits.pending_calls;
            parsed = Err(Error::limit(format!("{most} calls are pending. Wait for some to end.")));
        }
        if let (Some(batch), Ok(parsed)) = (&call.batch, &parsed) {
            let footprint = call.forecast(&parsed.effects);
            let place = &mut call.state.lock().place;
            *place = Some(batch.join(call.cancel.clone(), footprint, place.take()));
        }
        call.emit(Stage::Started);
        drop(entered);
        CallGuard { call, parsed: Some(parsed), cancel, timeout, span }
    }

    pub(super) async fn finish(mut self) -> Outcome {
        let parsed = self.parsed.take();
        let span = self.span.clone();
        let work = async {
            let result = match parsed {
                Some(Ok(parsed)) => self.supervise(parsed).await,
                Some(Err(error)) => Err(error),
                None => Err(Error::cancelled()),
            };
            self.call.release();
            let notes = std::mem::take(&mut self.call.state.lock().notes);
            let result = match result {
                Ok(output) => Ok(output.with_notes(notes)),
                Err(error) => Err(notes.iter().fold(error, |error, note| error.with_note(note))),
            };
            self.conclude(self.call.bound(result).await)
        };
        work.instrument(span).await
    }

    /// The outcome that the call has if it never gets to finish.
    pub(super) fn abandoned(&self) -> Outcome {
        self.outcome(Err(Error::cancelled()))
    }

    /// Drives the call until it ends, is cancelled or runs out of time.
    async fn supervise(&self, parsed: Parsed) -> Result<Output> {
        let call = &self.call;
        let own = self.cancel.as_ref();
        let spec = call.tool()?.tool.spec();
        call.cancel.check()?;
        own.map_or(Ok(()), Cancel::check)?;
        let limit = self.timeout.or(spec.timeout()).unwrap_or(call.limits().timeout);
        let advice = match spec.category() {
            super::IMPORTED => {
                "It may have run. If the server is slow, the user can raise its `timeout_ms`."
            }
            _ => "Try a smaller piece of the work.",
        };

        let mut work = pin!(call.drive(parsed));
        let stop = tokio::select! {
            biased;
            result = &mut work => return result,
            () = call.cancel.cancelled() => Error::cancelled(),
            Some(()) = async { own?.cancelled().await; Some(()) } => Error::cancelled(),
            () = call.clock.reach(limit) => Error::new(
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
            _ = call.commits.write() => Err(stop),
        }
    }

    fn outcome(&self, result: Result<Output>) -> Outcome {
        let CallState { id, name, state, .. } = &*self.call;
        let duration = self.call.arrived.elapsed();
        let stopped = state.lock().stopped;
        Outcome { id: id.clone(), tool: name.clone(), result, duration, stopped }
    }

    fn conclude(&self, result: Result<Output>) -> Outcome {
        let call = &self.call;
        let outcome = self.outcome(result);
        call.cancel.cancel();
        {
            let mut state = call.state.lock();
            state.finished = true;
            state.lease = None;
            state.place = None;
        }
        let shared = &call.runtime.0;
        shared.pending.fetch_sub(1, Ordering::Relaxed);
        let tool = call.tool.as_ref().map_or_else(|| "?".into(), |tool| tool.name.clone());
        let kind = outcome.error().map(Error::kind);
        shared.stats.record((tool, call.caller.name.clone(), kind), outcome.duration);
        #[cfg(feature = "journal")]
        call.record(&outcome);
        call.emit(Stage::Finished { outcome: &outcome });
        outcome
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        if !self.call.state.lock().finished {
            self.span.in_scope(|| _ = self.conclude(Err(Error::cancelled())));
        }
    }
}
