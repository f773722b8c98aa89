//! Putting a call before a reviewer.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Stage,
    admit::{Evaluation, Preview},
    call_state::CallState,
    guarded_async,
};
use crate::{
    Cx, Effects, Error, ErrorKind, Output, Result,
    call::random_id,
    policy::{Access, Answer, AnyApprover, Ask, Verdict, refusal},
    wording::{clip, size},
    workspace::{ExpectedVersions, Grant},
};

/// Nobody reads more than this, and no client would show it.
const MAX_PREVIEW: usize = 1 << 20;

pub(super) enum Reviewed {
    /// The reviewer said yes to the ask with this key. It remains to see that it still stands.
    Approved(String),
    /// Nothing has changed since the reviewer said yes.
    Stands(ExpectedVersions),
    Edited(Value),
}

impl CallState {
    /// Asks about the findings of `evaluation`, unless `approved` is the key of just this ask.
    pub(super) async fn review(
        self: &Arc<Self>,
        evaluation: &Evaluation,
        grant: &Grant,
        preview: &Preview<'_>,
        approved: Option<&str>,
    ) -> Result<Reviewed> {
        let approver = self.approver();
        if approver.is_none() && !self.runtime.0.parks_asks {
            return Err(refusal(&evaluation.findings, &evaluation.evaluator));
        }
        let (text, versions, _) = self.preview(evaluation, grant, preview).await?;
        let ask = self.ask(evaluation, text, &versions)?;
        if approved == Some(&ask.key) {
            return Ok(Reviewed::Stands(versions));
        }

        self.release();
        self.emit(Stage::Asked { ask: &ask });
        let mut unanswered = refusal(&evaluation.findings, &evaluation.evaluator);
        let answer = match approver {
            Some(approver) => self.consult(approver, &ask).await,
            #[cfg(feature = "journal")]
            None => self.park(&ask, &mut unanswered).await,
            #[cfg(not(feature = "journal"))]
            None => Answer::Unanswered,
        };
        self.state.lock().approval = Some(answer.as_str());
        self.emit(Stage::Answered { ask: &ask, answer: &self.masked_answer(&answer) });

        match answer {
            Answer::Approve => Ok(Reviewed::Approved(ask.key)),
            Answer::Remember => {
                let questions = evaluation.findings.iter().map(|finding| finding.question.clone());
                self.caller.remembered.lock().extend(questions);
                Ok(Reviewed::Approved(ask.key))
            }
            Answer::Edit { arguments } if arguments == *ask.arguments => {
                Ok(Reviewed::Approved(ask.key))
            }
            Answer::Edit { arguments } => Ok(Reviewed::Edited(arguments)),
            Answer::Refuse { reason } => Err(Error::denied(match reason.trim() {
                "" => "The user refused this call. Do not repeat it or work round it.".to_owned(),
                reason => format!("The user refused this call, and said: {reason}"),
            })),
            Answer::Stop => {
                self.stop();
                Err(Error::denied(
                    "The user refused this call and stopped the run. Make no more calls.",
                ))
            }
            Answer::Unanswered => Err(unanswered),
        }
    }

    pub(super) fn approver(&self) -> Option<&dyn AnyApprover> {
        self.runtime.0.approver.as_deref().or(self.hooks.approver.as_deref())
    }

    /// Waits for an answer, with the call's clock stopped.
    pub(super) async fn consult(&self, approver: &dyn AnyApprover, ask: &Ask) -> Answer {
        let _paused = self.clock.pause();
        let review = guarded_async("The approver", async { Ok(approver.review(ask).await) });
        let answer = tokio::time::timeout(self.runtime.0.limits.approval_timeout, review).await;
        answer.ok().and_then(Result::ok).unwrap_or(Answer::Unanswered)
    }

    pub(super) async fn preview(
        self: &Arc<Self>,
        evaluation: &Evaluation,
        grant: &Grant,
        preview: &Preview<'_>,
    ) -> Result<(String, ExpectedVersions, Option<Effects>)> {
        let (mut text, (versions, wanted)) = match preview {
            Preview::Given((text, versions)) => (text.clone(), (versions.clone(), None)),
            Preview::Tool(bound) => {
                let cx = Cx::for_preview(
                    self.clone(),
                    self.files_for(evaluation.evaluator.clone(), grant.clone()),
                );
                match guarded_async("The tool", bound.preview(&cx)).await {
                    Ok(output) => (output.text, cx.previewed()),
                    // Nobody need be asked about a call that would fail.
                    Err(error) if may_read(evaluation) || error.kind() == ErrorKind::Cancelled => {
                        return Err(error);
                    }
                    Err(error) => (format!("The call would fail: {error}"), Default::default()),
                }
            }
        };
        if text.is_empty() {
            text = serde_json::to_string_pretty(&*self.masked_arguments())?;
        }
        self.runtime.0.mask.text(&mut text);
        if text.len() > MAX_PREVIEW {
            let hidden = size(text.len() - MAX_PREVIEW);
            text.truncate(text.floor_char_boundary(MAX_PREVIEW));
            text +=
                &format!("\n… WARNING: the change goes on for {hidden} that is not shown here.\n");
        }
        Ok((text, versions, wanted))
    }

    fn ask(
        &self,
        evaluation: &Evaluation,
        preview: String,
        versions: &ExpectedVersions,
    ) -> Result<Ask> {
        let tool = self.tool()?.name.clone();
        let cwd = evaluation.evaluator.cwd();
        let findings = evaluation.findings.iter();
        let reasons: Vec<_> =
            findings.clone().map(|finding| self.masked(&finding.sentence(cwd))).collect();
        let mut rules: Vec<_> = findings
            .map(|finding| finding.question.subject.rule(&evaluation.evaluator.paths.cwd))
            .collect();
        rules.dedup();

        let mut arguments = Value::clone(&self.state.lock().arguments);
        arguments.sort_all_objects();
        let caller = self.caller.name.clone();
        let effects = evaluation.effects();
        let mut key = blake3::Hasher::new();
        key.update(evaluation.evaluator.rules.fingerprint.as_bytes());
        key.update(format!("{versions:?}").as_bytes());
        serde_json::to_writer(&mut key, &(&caller, &tool, &arguments, &effects, &reasons))?;
        Ok(Ask {
            id: random_id(),
            key: key.finalize().to_string(),
            repeatable: self.lineage().all(|call| !call.state.lock().acted),
            call_id: self.id.clone(),
            arguments: self.masked_arguments(),
            preview: preview.into(),
            caller,
            tool,
            effects,
            reasons,
            rules,
            form: None,
            name: None,
        })
    }

    pub(super) fn masked_answer(&self, answer: &Answer) -> Answer {
        let mut answer = answer.clone();
        match &mut answer {
            Answer::Edit { arguments } => self.runtime.0.mask.value(arguments),
            Answer::Refuse { reason } => self.runtime.0.mask.text(reason),
            _ => {}
        }
        answer
    }

    /// Tells the model that what ran is not quite what it asked for.
    pub(super) fn mention_edit(&self, result: Result<Output>) -> Result<Output> {
        let arguments = self.masked_arguments().to_string();
        let note = format!("The user edited the call before it ran, to: {}", clip(&arguments, 600));
        result.map(|output| output.with_note(&note)).map_err(|error| error.with_hint(&note))
    }
}

/// Whether the caller could read the files of a call without asking. If not, even the way in which
/// the call would fail is none of its business.
fn may_read(evaluation: &Evaluation) -> bool {
    let mut findings = Vec::new();
    for (_, place) in evaluation.claims.iter().filter_map(|claim| claim.route.as_ref()) {
        evaluation.evaluator.place(place, Access::Read, &mut findings);
    }
    findings.iter().all(|finding| finding.verdict == Verdict::Allow)
}
