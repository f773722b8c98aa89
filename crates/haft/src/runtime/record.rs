//! A call's dealings with the journal, other than its file transactions.

use std::sync::Arc;

use super::call_state::{CallState, on_a_thread};
use crate::{
    Error, Files, Outcome, Result,
    backend::unbroken,
    journal::{CallEnd, CallHeader, Parked},
    policy::{Answer, Ask},
    wording::clip,
    workspace::{Recorder, Watching},
};

/// How many characters of an error's message are kept.
const MAX_MESSAGE: usize = 500;

/// Where the call's changes are recorded, if anywhere.
pub(super) fn recorder(call: &CallState) -> Option<Recorder> {
    Some(Recorder { journal: call.shared().journal.clone()?, header: header(call) })
}

fn header(call: &CallState) -> CallHeader {
    let arguments = CallHeader::abridge(&call.masked_arguments());
    let state = call.state.lock();
    CallHeader {
        key: call.key,
        parent: call.parent.as_ref().map(|parent| parent.key),
        id: call.masked(&call.id),
        caller: call.caller.name().clone(),
        tool: call.masked(&call.name),
        arguments,
        decision: state.decision.map(|verdict| verdict.as_str()),
        approval: state.approval,
    }
}

/// Queues the call's row.
pub(super) fn record(call: &CallState, outcome: &Outcome) {
    let Some(journal) = &call.shared().journal else { return };
    let error = outcome.error();
    let end = CallEnd {
        outcome: error.map_or("ok", |error| error.kind().as_str()),
        message: error.map(|error| clip(error.message(), MAX_MESSAGE).into_owned()),
        duration: outcome.duration(),
    };
    journal.record(header(call), end);
}

/// Waits for the rows of earlier calls to be written, if too many are queued.
pub(super) async fn keep_up(call: &CallState) {
    if let Some(journal) = call.shared().journal.as_ref().filter(|journal| journal.is_behind()) {
        let journal = journal.clone();
        // It fails only if the executor is shutting down.
        _ = tokio::task::spawn_blocking(move || journal.flush()).await;
    }
}

/// Credits the call with the changes to the workspace from now on. It blocks.
pub(super) fn watch(call: &CallState, files: &Files) -> Result<Watching> {
    match recorder(call) {
        Some(recorder) if has_a_writable_disk(call) => {
            call.shared().backend.watch(files, &recorder)
        }
        _ => Ok(Watching::default()),
    }
}

fn has_a_writable_disk(call: &CallState) -> bool {
    call.shared().paths.mounts.workspace().any(|mount| mount.is_a_disk() && !mount.read_only)
}

/// Watches the workspace until [`finish_watching`].
pub(super) async fn begin_watching(call: &Arc<CallState>) -> Result<()> {
    let is_needed = call.shared().journal.is_some() && has_a_writable_disk(call);
    if !is_needed || call.state.lock().watching.is_some() {
        return Ok(());
    }
    let own = call.clone();
    let begin = move || unbroken(&*own.shared().backend, || watch(&own, &own.files()));
    let watching = call.work(begin).await?;
    call.state.lock().watching = Some(watching);
    Ok(())
}

/// Records what has changed, even after a timeout or a cancellation, and adds that to the result.
pub(super) async fn finish_watching(call: &CallState) {
    let Some(watching) = call.state.lock().watching.take() else { return };
    match call.work(move || Ok(watching.finish())).await {
        Ok(notes) => call.state.lock().notes.extend(notes),
        Err(error) => call.add_note(format!("What it changed is not known: {error}")),
    }
}

/// Takes the answer that a person has left in the journal. If there is none, it leaves the ask
/// there, and gives `unanswered` with what to do about that.
pub(super) async fn park(call: &CallState, ask: &Ask, unanswered: Error) -> Result<Answer> {
    // An answer is of use only to a call that can be made again.
    let Some(journal) = call.shared().journal.clone().filter(|_| ask.repeatable) else {
        return Err(unanswered);
    };
    // A call that needs two approvals has to have both by then.
    let unused = call.state.lock().taken_approvals.clone();
    let own = ask.clone();
    match on_a_thread("The journal", move || journal.park(&own, &unused)).await {
        Ok(Parked::Answered(answer)) => {
            call.state.lock().taken_approvals.push(ask.clone());
            Ok(answer)
        }
        Ok(Parked::Waiting(id)) => Err(unanswered.with_hint(format_args!(
            "To allow it once, the user can run `haft approve {id}`. Then make the same call again."
        ))),
        Err(error) => {
            tracing::warn!(target: "haft", "{error}");
            Err(unanswered)
        }
    }
}
