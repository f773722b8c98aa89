//! Saying what would happen to a call, without making it.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Hooks, Runtime,
    arguments::{Previewed, parse},
    call_state::{CallState, Origin},
    evaluation::{Evaluation, consult, decide, declare},
    review::{self, PreviewSource},
    steps::admit,
};
use crate::{
    Call, Effects, ErrorKind, Result,
    policy::{Cause, Finding, Verdict, remedy},
    workspace::Grant,
};

/// What would happen to a call.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The effects, whose paths are absolute and free of links.
    pub effects: Effects,
    /// The strictest answer to any of them.
    pub decision: Verdict,
    /// The answer to each, with the rule or default behind it.
    pub reasons: Vec<String>,
    /// What the user could change for the call to go ahead unasked.
    pub remedy: Option<String>,
    /// What a reviewer would see, or how the call would fail. A denied call has none.
    pub preview: Option<String>,
}

impl Runtime {
    /// Decides and previews a call, and runs nothing. It fails if the arguments are wrong.
    ///
    /// The preview is for a person: it may show files that the caller would have to ask for.
    pub async fn explain(&self, call: Call) -> Result<Explanation> {
        self.explain_with(call, Hooks::default()).await
    }

    /// Takes a call as far as its approvals, for the approver in `hooks` to see, and runs nothing.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) async fn rehearse(&self, mut call: Call, hooks: Hooks) -> Result<()> {
        let hooks = Hooks { is_a_rehearsal: true, ..hooks };
        let arguments = call.arguments.take();
        let call = Arc::new(CallState::new(self, call, Origin::Alone(hooks)));
        let parsed = parse(&call, arguments)?;
        admit(&call, &parsed.effects, PreviewSource::Tool(&*parsed.tool)).await?;
        let Previewed { preview, wanted } = parsed.tool.preview(call.clone(), call.files()).await?;
        if let Some(wanted) = wanted {
            admit(&call, &wanted, PreviewSource::Given(preview)).await?;
        }
        Ok(())
    }

    pub(crate) async fn explain_with(&self, mut call: Call, hooks: Hooks) -> Result<Explanation> {
        let arguments = call.arguments.take();
        let call = Arc::new(CallState::new(self, call, Origin::Alone(hooks)));
        let parsed = parse(&call, arguments)?;

        let mut evaluation = evaluate(&call, parsed.effects.clone()).await?;
        if evaluation.verdict() == Verdict::Deny {
            return Ok(explanation(&call, evaluation, None));
        }

        let mut grant = Grant { effects: evaluation.effects.clone(), ..Grant::default() };
        grant.approved.extend(evaluation.questions());
        grant.approved.extend(call.caller.approvals.all());
        let source = PreviewSource::Tool(&*parsed.tool);
        let preview = match review::preview(&call, &evaluation, &grant, &source).await {
            Ok(Previewed { preview, wanted }) => {
                // Only the preview finds out what is in a folder, or how a project is built.
                if let Some(wanted) = wanted {
                    evaluation =
                        evaluate(&call, parsed.effects.with_all(wanted.iter().cloned())).await?;
                }
                (evaluation.verdict() != Verdict::Deny).then_some(preview.text)
            }
            Err(error) if error.kind() == ErrorKind::Denied => {
                return Ok(Explanation {
                    effects: call.masked_effects(evaluation.plain_effects()),
                    decision: Verdict::Deny,
                    reasons: vec![call.masked(error.message())],
                    remedy: None,
                    preview: None,
                });
            }
            Err(error) => Some(call.masked(&format!("The call would fail: {error}"))),
        };
        Ok(explanation(&call, evaluation, preview))
    }
}

async fn evaluate(call: &Arc<CallState>, effects: Effects) -> Result<Evaluation> {
    let evaluation = call.inspect(true, move |call| {
        call.caller.approvals.refresh();
        decide(call, declare(call, &effects)?)
    });
    let mut evaluation = evaluation.await?;
    consult(call, &mut evaluation).await?;
    Ok(evaluation)
}

fn explanation(
    call: &CallState,
    mut evaluation: Evaluation,
    preview: Option<String>,
) -> Explanation {
    for finding in evaluation.findings.iter_mut().filter(|finding| finding.verdict == Verdict::Ask)
    {
        if call.caller.approvals.settle(&finding.question) {
            finding.verdict = Verdict::Allow;
            finding.question.cause = Cause::Fixed("a reviewer approved it for good");
        }
    }
    let decision = evaluation.verdict();
    let Evaluation { evaluator, findings, .. } = &evaluation;
    let is_overruled = |finding: &Finding| {
        let is_stricter = |other: &Finding| other.verdict > finding.verdict;
        let mut same = findings.iter().filter(|it| it.question.subject == finding.question.subject);
        finding.verdict == Verdict::Allow && same.any(is_stricter)
    };
    // That a tool is on offer goes without saying, unless there is nothing else to say.
    let telling =
        findings.iter().filter(|it| it.question.cause != Cause::Offered || findings.len() == 1);
    let telling = telling.filter(|finding| !is_overruled(finding));
    Explanation {
        effects: call.masked_effects(evaluation.plain_effects()),
        decision,
        reasons: telling.map(|finding| call.masked(&finding.sentence(evaluator.cwd()))).collect(),
        remedy: remedy(findings, &evaluator.paths.cwd)
            .filter(|_| decision != Verdict::Allow)
            .map(|it| call.masked(&it)),
        preview,
    }
}
