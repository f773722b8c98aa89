use std::sync::Arc;

use serde::Serialize;

use super::{
    Hooks, Runtime,
    admit::Preview,
    running::{Origin, Running},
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
        let running = Arc::new(Running::new(self, call, Origin::Alone(Hooks::default())));
        let parsed = running.parse(arguments)?;
        let mut case = running.deliberate(&parsed.effects, Running::decide).await?;
        let remembered = running.caller.remembered.lock().clone();
        let mut preview = None;
        if case.verdict() != Verdict::Deny {
            let questions = case.findings.iter().map(|finding| finding.question.clone());
            let settled = questions.chain(remembered.clone()).collect();
            let grant = Grant { claims: case.claims.clone(), settled, ..Grant::default() };
            // Only the preview finds out what is in a folder, or how a project is built.
            match running.preview(&case, &grant, &Preview::Tool(&*parsed.bound)).await {
                Ok((text, _, wanted)) => {
                    let more = wanted.iter().flat_map(Effects::iter).cloned();
                    let all = more.fold(parsed.effects, Effects::with);
                    case = running.deliberate(&all, Running::decide).await?;
                    preview = (case.verdict() != Verdict::Deny).then_some(text);
                }
                Err(error) if error.kind() == ErrorKind::Denied => {
                    let effects = case.effects();
                    let reasons = vec![running.masked(error.message())];
                    return Ok(Explanation {
                        effects,
                        decision: Verdict::Deny,
                        reasons,
                        remedy: None,
                        preview,
                    });
                }
                Err(error) => {
                    preview = Some(running.masked(&format!("The call would fail: {error}")))
                }
            }
        }
        for finding in case.findings.iter_mut().filter(|finding| finding.verdict == Verdict::Ask) {
            if remembered.iter().any(|question| question.settles(&finding.question)) {
                finding.verdict = Verdict::Allow;
                finding.question.cause = Cause::Fixed("a reviewer approved it for good");
            }
        }

        let decision = case.verdict();
        let cwd = case.judge.cwd();
        // That a tool is on offer goes without saying, unless there is nothing else to say.
        let telling = case
            .findings
            .iter()
            .filter(|finding| finding.question.cause != Cause::Offered || case.findings.len() == 1);
        Ok(Explanation {
            effects: case.effects(),
            decision,
            reasons: telling.map(|finding| running.masked(&finding.sentence(cwd))).collect(),
            remedy: remedy(&case.findings, &self.0.site.cwd).filter(|_| decision != Verdict::Allow),
            preview,
        })
    }
}
