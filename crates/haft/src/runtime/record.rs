//! A call's dealings with the journal, other than its changes to files.

use super::call_state::CallState;
use crate::{
    Error, Outcome,
    journal::{CallEnd, CallHeader, Parked},
    policy::{Answer, Ask},
    wording::clip,
};

impl CallState {
    pub(super) fn head(&self) -> CallHeader {
        let arguments = CallHeader::abridge(&self.masked_arguments());
        let state = self.state.lock();
        CallHeader {
            key: self.key,
            parent: self.parent.as_ref().map(|parent| parent.key),
            id: self.masked(&self.id),
            caller: self.caller.name.clone(),
            tool: self.masked(&self.name),
            arguments,
            decision: state.decision.map(|verdict| verdict.as_str()),
            approval: state.approval,
        }
    }

    pub(super) fn record(&self, outcome: &Outcome) {
        let Some(journal) = &self.runtime.0.journal else { return };
        let error = outcome.error();
        let duration = outcome.duration();
        let message = error.map(|error| clip(error.message(), 500).into_owned());
        journal.record(
            self.head(),
            CallEnd {
                outcome: error.map_or("ok", |error| error.kind().as_str()),
                message,
                duration,
            },
        );
    }

    /// Takes the answer that a person has left in the journal. If there is none, it leaves the ask
    /// there, and adds to `unanswered` what to do about that.
    pub(super) async fn park(&self, ask: &Ask, unanswered: &mut Error) -> Answer {
        // An answer is of use only to a call that can be made again.
        let Some(journal) = self.runtime.0.journal.clone().filter(|_| ask.repeatable) else {
            return Answer::Unanswered;
        };
        // One that needs two approvals has to have both by then.
        let unused = self.state.lock().approved.clone();
        let own = ask.clone();
        match tokio::task::spawn_blocking(move || journal.park(&own, &unused)).await {
            Ok(Ok(Parked::Answered(answer))) => {
                self.state.lock().approved.push(ask.clone());
                return answer;
            }
            Ok(Ok(Parked::Waiting(id))) => {
                let advice = format!(
                    "To allow it once, the user can run `haft approve {id}`. Then make the same call again."
                );
                *unanswered = unanswered.clone().with_hint(advice);
            }
            Ok(Err(error)) => tracing::warn!(target: "haft", "{error}"),
            Err(_) => {}
        }
        Answer::Unanswered
    }
}
