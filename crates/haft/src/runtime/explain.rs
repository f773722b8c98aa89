use std::sync::Arc;

use serde::Serialize;

use super::{
    Hooks, Runtime,
    admit::Preview,
    call_state::{CallState, Origin},
};
use crate::{
    Call, Effects, ErrorKind, Result,
    policy::{Cause, Verdict, remedy},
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
    pub async fn explain(&self, mut call: Call) -> Result<Explanation> {
        let arguments = call.arguments.take();
        let call = Arc::new(CallState::new(self, call, Origin::Alone(Hooks::default())));
        let parsed = call.parse(arguments)?;
        let mut evaluation = call.on_blocking_thread(&parsed.effects, CallState::decide).await?;
        let remembered = call.caller.remembered.lock().clone();
        let mut preview = None;
        if evaluation.verdict() != Verdict::Deny {
            let questions = evaluation.findings.iter().map(|finding| finding.question.clone());
            let settled = questions.chain(remembered.clone()).collect();
            let grant = Grant { claims: evaluation.claims.clone(), settled, ..Grant::default() };
            // Only the preview finds out what is in a folder, or how a project is built.
            match call.preview(&evaluation, &grant, &Preview::Tool(&*parsed.bound)).await {
                Ok((text, _, wanted)) => {
                    let more = wanted.iter().flat_map(Effects::iter).cloned();
                    let all = more.fold(parsed.effects, Effects::with);
                    evaluation = call.on_blocking_thread(&all, CallState::decide).await?;
                    preview = (evaluation.verdict() != Verdict::Deny).then_some(text);
                }
                Err(error) if error.kind() == ErrorKind::Denied => {
                    let effects = evaluation.effects();
                    let reasons = vec![call.masked(error.message())];
                    return Ok(Explanation {
                        effects,
                        decision: Verdict::Deny,
                        reasons,
                        remedy: None,
                        preview,
                    });
                }
                Err(error) => preview = Some(call.masked(&format!("The call would fail: {error}"))),
            }
        }
        for finding in
            evaluation.findings.iter_mut().filter(|finding| finding.verdict == Verdict::Ask)
        {
            if remembered.iter().any(|question| question.settles(&finding.question)) {
                finding.verdict = Verdict::Allow;
                finding.question.cause = Cause::Fixed("a reviewer approved it for good");
            }
        }

        let decision = evaluation.verdict();
        let cwd = evaluation.evaluator.cwd();
        // That a tool is on offer goes without saying, unless there is nothing else to say.
        let telling = evaluation.findings.iter().filter(|finding| {
            finding.question.cause != Cause::Offered || evaluation.findings.len() == 1
        });
        Ok(Explanation {
            effects: evaluation.effects(),
            decision,
            reasons: telling.map(|finding| call.masked(&finding.sentence(cwd))).collect(),
            remedy: remedy(&evaluation.findings, &self.0.paths.cwd)
                .filter(|_| decision != Verdict::Allow),
            preview,
        })
    }
}
