//! What a running command needs when there is nobody to ask.
//!
//! It goes without, and if it then fails, all that it needed is left in the journal as one ask. The
//! same call, made again, takes the answer from there.

use std::sync::Arc;

use super::{
    call_state::{CallState, on_a_thread},
    evaluation::Evaluation,
    need::Unattended,
    review,
};
use crate::{
    Error, ErrorKind, Output, Result,
    policy::{Answer, Finding, Question, Verdict, remedy},
};

/// One ask names no more things than this.
const MAX_NEEDS: usize = 20;

/// Gives the answer that a person has left for this call.
pub(super) async fn take_answer(call: &Arc<CallState>, question: &Question) -> Result<()> {
    if let Some(journal) = call.shared().journal.clone().filter(|_| call.shared().parks_asks) {
        let key = review::call_key(call)?;
        let taken = on_a_thread("The journal", move || journal.take_answers(&key)).await?;
        call.state.lock().unattended.answers.extend(taken);
    }
    let cwd = call.files().evaluator.cwd().to_owned();
    let state = &mut *call.state.lock();
    let Unattended { answers, needs, refusals } = &mut state.unattended;
    let answer = answers.iter().find(|(own, _)| own.settles(question)).map(|(_, answer)| answer);
    state.approval = Some(answer.map_or("unanswered", Answer::as_str));
    if let Some(Answer::Refuse { reason }) = answer {
        return Err(review::refused(reason));
    }
    if !needs.contains(question) && needs.len() < MAX_NEEDS {
        needs.push(question.clone());
    }
    if answer.is_some() {
        return Ok(());
    }
    *refusals += 1;
    let finding = Finding { verdict: Verdict::Ask, question: question.clone() };
    Err(Error::new(ErrorKind::ApprovalRequired, finding.sentence(&cwd)))
}

/// Turns the failure of a command that went without something into one ask for all that it needed.
pub(super) async fn leave_needs(call: &Arc<CallState>, result: Result<Output>) -> Result<Output> {
    let Unattended { needs, refusals, .. } = std::mem::take(&mut call.state.lock().unattended);
    let kinds = [ErrorKind::ApprovalRequired, ErrorKind::Failed, ErrorKind::Timeout];
    let failure = match result {
        Err(failure) if refusals > 0 && kinds.contains(&failure.kind()) => failure,
        result => return result,
    };
    let evaluation = Evaluation::asking(call.files().evaluator, needs);
    let cwd = evaluation.evaluator.cwd();
    let mut note = Vec::from_iter(evaluation.findings.iter().map(|it| it.sentence(cwd)));
    note.retain(|sentence| !failure.message().contains(sentence));
    note.push("Nobody has approved it.".to_owned());
    note.extend(remedy(&evaluation.findings, &evaluation.evaluator.paths.cwd));
    note.extend(review::park_needs(call, &evaluation).await);
    Err(failure.with_kind(ErrorKind::ApprovalRequired).with_note(&note.join(" ")))
}
