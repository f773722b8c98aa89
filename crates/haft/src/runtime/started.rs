//! Seeing to it that a call ends, in time and with exactly one outcome.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tracing::Instrument;

use super::{
    Runtime, Stage,
    running::{Origin, Parsed, Running},
};
use crate::{Call, Cancel, Error, ErrorKind, Outcome, Output, Result, tool::Host, wording::clip};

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
        let arguments = call.arguments.take();
        let cancel = call.cancel.clone();
        let timeout = call.timeout;
        let running = Arc::new(Running::new(runtime, call, origin));
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.tool.name = running.masked(&clip(&running.name, 200)),
            gen_ai.tool.call.id = running.id,
            caller = &*running.caller.name,
        );

        let shared = &runtime.0;
        let entered = span.enter();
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
        let parsed = self.parsed.take();
        let span = self.span.clone();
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
        let own = self.cancel.as_ref();
        let spec = running.tool()?.tool.spec();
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
        let duration = self.running.arrived.elapsed();
        let stopped = state.lock().stopped;
        Outcome { id: id.clone(), tool: name.clone(), result, duration, stopped }
    }

    fn conclude(&self, result: Result<Output>) -> Outcome {
        let running = &self.running;
        let outcome = self.outcome(result);
        running.cancel.cancel();
        {
            let mut state = running.state.lock();
            state.finished = true;
            state.lease = None;
            state.place = None;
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
