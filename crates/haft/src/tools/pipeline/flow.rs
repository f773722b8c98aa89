//! What passes from one step of a pipeline to the next.

use serde_json::Value;

use crate::{Error, Outcome, Output};

/// What an adapter of a [`Pipeline`](super::Pipeline) has to work with.
#[derive(Debug)]
pub struct Flow {
    pub(super) arguments: Value,
    pub(super) outcomes: Vec<Outcome>,
}

impl Flow {
    /// The arguments of the pipeline itself.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The text of the step before, without its notes, or its error message. For the first step it
    /// is the argument `input`.
    pub fn text(&self) -> &str {
        let input = || self.arguments["input"].as_str().unwrap_or_default();
        self.outcomes.last().map_or_else(input, step_text)
    }

    /// The data of the step before, or `null`. Unlike text, data is never cut.
    pub fn data(&self) -> &Value {
        self.outcomes.last().and_then(Outcome::data).unwrap_or(&Value::Null)
    }

    /// How each step so far ended, in order.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }
}

/// Notes are for the model. In the input of a tool they would spoil a number or a document.
pub(crate) fn step_text(outcome: &Outcome) -> &str {
    outcome.result.as_ref().map_or_else(Error::message, Output::body)
}
