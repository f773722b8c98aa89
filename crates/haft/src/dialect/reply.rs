use std::collections::HashMap;

use serde_json::Value;

use super::{
    Dialect, Ending, Usage,
    answer::Answer,
    turn::{RawCall, Turn},
    wire,
};
use crate::{Call, Error, ErrorKind, Outcome, Result};

/// One turn of a model: what it said, and the calls that it made.
#[derive(Clone, Debug)]
pub struct Reply {
    dialect: Dialect,
    turn: Turn,
    /// For each call of the turn, what to run or why not to.
    calls: Vec<Result<Call>>,
    image_types: &'static [&'static str],
}

impl Reply {
    pub(super) fn new(
        dialect: Dialect,
        turn: Turn,
        image_types: &'static [&'static str],
        call: impl Fn(&RawCall) -> Result<Call>,
    ) -> Reply {
        // Arguments that were cut can look whole: `{}` is valid, and so is a list that lacks its
        // last option. Even an earlier call may make sense only with one that was lost.
        let calls = turn.calls.iter().map(|raw| match turn.ending {
            Ending::Whole | Ending::Paused => call(raw),
            Ending::Cut => Err(Error::limit(
                "The call did not run, because your reply was cut by the token limit. Make it \
                 again, with shorter arguments or in several steps.",
            )),
            Ending::Refused | Ending::Pending => Err(Error::new(
                ErrorKind::Cancelled,
                "The call did not run, because the provider did not finish your reply.",
            )),
        });
        let calls = calls.collect();
        Reply { dialect, calls, turn, image_types }
    }

    /// What the model said, without its reasoning.
    pub fn text(&self) -> &str {
        &self.turn.text
    }

    /// How the reply ended.
    pub fn ending(&self) -> Ending {
        self.turn.ending
    }

    /// The tokens of the request and the reply, or zeros if the provider gave no count.
    pub fn usage(&self) -> Usage {
        self.turn.usage
    }

    /// Whether the loop is over: there is no call to answer, and the model has not merely paused.
    pub fn is_last(&self) -> bool {
        self.calls.is_empty() && self.turn.ending != Ending::Paused
    }

    /// The calls to run, in order, each with an id of its own.
    ///
    /// A call is left out if its JSON is broken, or if the reply was cut or stopped. It still gets
    /// a result in [`messages`](Reply::messages). Calls to tools that were not in the
    /// [`Offer`](super::Offer) are kept, in case you added those yourself.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.iter().flatten().cloned().collect()
    }

    /// What to add to the conversation: the model's turn with its reasoning and signatures, then
    /// exactly one result for each call.
    ///
    /// Outcomes are matched by id, in any order. A call that has none is reported as cancelled.
    pub fn messages(&self, outcomes: &[Outcome]) -> Vec<Value> {
        let wire = wire::of(self.dialect);
        let by_id: HashMap<&str, &Outcome> =
            outcomes.iter().map(|outcome| (outcome.id(), outcome)).collect();
        let missing = Error::new(ErrorKind::Cancelled, "The call did not run.");

        let answers = self.turn.calls.iter().zip(&self.calls).map(|(raw, call)| {
            let outcome = call.as_ref().and_then(|call| by_id.get(call.id()).ok_or(&missing));
            let result = outcome.and_then(|outcome| outcome.result.as_ref());
            Answer::new(raw, result.into(), self.image_types)
        });
        let answers: Vec<Answer<'_>> = answers.collect();
        let results = if answers.is_empty() { Vec::new() } else { wire.results(&answers) };
        self.turn.replay.iter().cloned().chain(results).collect()
    }
}
