//! Telling listeners and logs about a call.

use std::sync::Arc;

use super::{Event, Stage, call_state::CallState, guarded};
use crate::{
    journal::CallHeader,
    policy::{Answer, Ask},
    wording::clip,
};

/// How many characters of a text go into a log.
const MAX_LOGGED: usize = 2000;

/// What is in `stage` must have been masked.
pub(super) fn emit(call: &CallState, stage: Stage<'_>) {
    log(call, stage);
    let own = call.shared().listeners.iter().map(|listener| &**listener);
    let mut listeners = own.chain(call.hooks.listener.as_deref()).peekable();
    if listeners.peek().is_none() {
        return;
    }
    let event = Event {
        id: &call.id,
        parent: call.parent.as_ref().map(|parent| &*parent.id),
        serial: std::ptr::from_ref(call).addr(),
        parent_serial: call.parent.as_ref().map(|parent| Arc::as_ptr(parent).addr()),
        tool: &call.name,
        caller: call.caller.name(),
        arguments: &call.masked_arguments(),
        trace_parent: call.trace_parent.as_deref(),
        stage,
    };
    for listener in listeners {
        let told = guarded("A listener", || {
            listener.on_event(&event);
            Ok(())
        });
        if let Err(error) = told {
            tracing::warn!(target: "haft", "{}", call.masked(error.message()));
        }
    }
}

/// Masks a reviewer's answer, and tells of it.
pub(super) fn answered(call: &CallState, ask: &Ask, answer: &Answer) {
    let mut answer = answer.clone();
    match &mut answer {
        Answer::Edit { arguments } => call.shared().mask.value(arguments),
        Answer::Refuse { reason } => call.shared().mask.text(reason),
        _ => {}
    }
    emit(call, Stage::Answered { ask, answer: &answer });
}

fn log(call: &CallState, stage: Stage<'_>) {
    let short = |text: &str| clip(text, MAX_LOGGED).into_owned();
    match stage {
        Stage::Started => {
            let arguments = || short(&CallHeader::abridge(&call.masked_arguments()));
            tracing::debug!(target: "haft", arguments = arguments(), "started");
        }
        Stage::Asked { ask } => {
            tracing::info!(target: "haft", reasons = ask.reasons.join(" "), "asked")
        }
        Stage::Answered { answer, .. } => {
            tracing::info!(target: "haft", answer = answer.as_str(), "answered")
        }
        Stage::Progress { message, .. } => {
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
