//! `write_plan`

use serde_json::json;

use crate::{Cx, Effects, Error, Output, Result, Spec, StepStatus, TaskPlan, Tool};

const MAX_STEPS: usize = 100;

/// How many characters a step, or the explanation, may have.
const MAX_CHARS: usize = 2000;

pub(super) struct WritePlan;

impl Tool for WritePlan {
    type Args = TaskPlan;

    fn spec(&self) -> Spec {
        let step = json!({
            "type": "object",
            "properties": {
                "step": {"type": "string"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
            },
            "required": ["step", "status"],
        });
        let schema = json!({
            "type": "object",
            "properties": {
                "plan": {"type": "array", "items": step},
                "explanation": {"type": "string", "description": "Why the plan changed."},
            },
            "required": ["plan"],
        });
        let description =
            "Replaces your plan, which the user sees. One step at most is in_progress.";
        Spec::from_schema("write_plan", description, schema)
            .with_category("plan")
            .with_guidance("For work of several steps. Send the whole plan again as each one ends.")
            .with_aliases("plan", &["steps"])
            .with_idempotent(true)
    }

    fn effects(&self, plan: &TaskPlan) -> Result<Effects> {
        if plan.steps().len() > MAX_STEPS {
            return Err(Error::limit(format!("A plan has {MAX_STEPS} steps at most. Merge some.")));
        }
        let mut texts = plan.steps().map(|(step, _)| step).chain(plan.explanation());
        if texts.any(|text| text.chars().count() > MAX_CHARS) {
            return Err(Error::limit(format!(
                "A step or an explanation has {MAX_CHARS} characters at most. Shorten it."
            )));
        }
        if let Some(index) = plan.steps().position(|(step, _)| step.trim().is_empty()) {
            return Err(Error::invalid(format!("`plan[{index}].step` is empty. Say what to do.")));
        }
        match having(plan, StepStatus::InProgress) {
            // A plan is no resource to the policy, or a read-only agent could not keep one.
            0 | 1 => Ok(Effects::none()),
            n => Err(Error::invalid(format!(
                "{n} steps are in_progress, and only one can be. Mark the others pending."
            ))),
        }
    }

    async fn run(&self, plan: TaskPlan, cx: &Cx) -> Result<Output> {
        let text = match (having(&plan, StepStatus::Completed), plan.steps().len()) {
            (_, 0) => "Plan cleared.".to_owned(),
            (done, all) => format!("Plan updated: {done} of {all} completed."),
        };
        let output = Output::text(text).with_data(serde_json::to_value(&plan)?);
        cx.caller_state().set_plan(plan, cx.current_files().arrived);
        Ok(output)
    }
}

fn having(plan: &TaskPlan, status: StepStatus) -> usize {
    plan.steps().filter(|step| step.1 == status).count()
}
