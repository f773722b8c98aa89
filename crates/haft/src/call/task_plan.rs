//! The plan that a model keeps for its task.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wording::one_line;

/// What a caller last gave to `write_plan`. It displays as a checklist.
///
/// It is also that tool's data, `{plan: [{step, status}], explanation}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskPlan {
    plan: Vec<Step>,
    explanation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Step {
    step: String,
    status: StepStatus,
}

/// How far a step of a [`TaskPlan`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// Not begun.
    Pending,
    /// Under way, as one step at most is.
    InProgress,
    /// Done.
    Completed,
}

impl TaskPlan {
    /// The steps, in order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = (&str, StepStatus)> {
        self.plan.iter().map(|Step { step, status }| (step.as_str(), *status))
    }

    /// Why the plan changed, if the model said.
    pub fn explanation(&self) -> Option<&str> {
        self.explanation.as_deref()
    }
}

impl fmt::Display for TaskPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(explanation) = self.explanation() {
            writeln!(f, "{}", one_line(explanation))?;
        }
        self.steps().try_for_each(|(step, status)| {
            let mark = match status {
                StepStatus::Pending => ' ',
                StepStatus::InProgress => '>',
                StepStatus::Completed => 'x',
            };
            writeln!(f, "[{mark}] {}", one_line(step))
        })
    }
}
