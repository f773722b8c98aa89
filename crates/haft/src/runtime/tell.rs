//! Telling listeners and logs about a call.

use std::sync::Arc;

use serde_json::Value;

use super::{Event, Stage, call_state::CallState, guarded};
use crate::wording::clip;

impl CallState {
    /// The arguments as outsiders may see them.
    pub(super) fn masked_arguments(&self) -> Arc<Value> {
        let mut arguments = self.state.lock().arguments.clone();
        if !self.runtime.0.mask.is_empty() {
            self.runtime.0.mask.value(Arc::make_mut(&mut arguments));
        }
        arguments
    }

    pub(super) fn emit(&self, stage: Stage<'_>) {
        self.log(stage);
        let own = self.runtime.0.listeners.iter().map(|listener| &**listener);
        let mut listeners = own.chain(self.hooks.listener.as_deref()).peekable();
        if listeners.peek().is_none() {
            return;
        }
        let event = Event {
            id: &self.id,
            parent: self.parent.as_ref().map(|parent| &*parent.id),
            serials: (
                std::ptr::from_ref(self).addr(),
                self.parent.as_ref().map(|p| Arc::as_ptr(p).addr()),
            ),
            tool: &self.name,
            caller: &self.caller.name,
            arguments: &self.masked_arguments(),
            stage,
        };
        for listener in listeners {
            let told = guarded("A listener", || {
                listener.on_event(&event);
                Ok(())
            });
            if let Err(error) = told {
                tracing::warn!(target: "haft", "{}", self.masked(error.message()));
            }
        }
    }

    pub(super) fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.runtime.0.mask.text(&mut text);
        text
    }

    fn log(&self, stage: Stage<'_>) {
        let short = |text: &str| clip(text, 2000).into_owned();
        match stage {
            Stage::Started => {
                tracing::debug!(target: "haft", arguments = short(&self.masked_arguments().to_string()), "started");
            }
            Stage::Asked { ask } => {
                tracing::info!(target: "haft", reasons = ask.reasons.join(" "), "asked")
            }
            Stage::Answered { answer, .. } => {
                tracing::info!(target: "haft", answer = answer.as_str(), "answered")
            }
            Stage::Progress { message } => {
                tracing::trace!(target: "haft", progress = short(message), "working")
            }
            Stage::Finished { outcome } => tracing::info!(
                target: "haft",
                outcome = outcome.error().map_or("ok", |error| error.kind().as_str()),
                duration_us = outcome.duration.as_micros() as u64,
                error = outcome.error().map(|error| short(error.message())),
                "finished",
            ),
        }
    }
}
