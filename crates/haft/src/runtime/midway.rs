//! Asking about what a running call turns out to need, while it waits.

use std::sync::{Arc, mpsc};

use super::{
    call_state::CallState,
    evaluation::Evaluation,
    need::Need,
    review::{self, PreviewSource, Reviewed},
    schedule,
};
use crate::{
    Error, ErrorKind, Result,
    policy::{Finding, Verdict},
    workspace::Preview,
};

type Asker<T> = Arc<dyn Fn(&T) -> Result<()> + Send + Sync>;

/// Gets a reviewer's approval, and adds it to what the call has been granted.
pub(super) async fn approve(call: &Arc<CallState>, need: &Need) -> Result<()> {
    let files = call.files();
    let question = need.question();
    let is_remembered = call.caller.remembered.lock().iter().any(|it| it.settles(&question));
    if !is_remembered && !need.is_met(&files) {
        let description = need.describe(files.evaluator.cwd());
        let findings = vec![Finding { verdict: Verdict::Ask, question: question.clone() }];
        let evaluation = Evaluation { evaluator: files.evaluator, effects: Vec::new(), findings };
        call.note_verdict(Verdict::Ask);
        let preview = match need {
            Need::Loss(_) => PreviewSource::Loss(Preview::text(description.clone())),
            Need::Access(_) => PreviewSource::Waiting,
        };
        let reviewed = review::review(call, &evaluation, &files.grant, &preview, None).await;
        schedule::resume(call).await;
        match (reviewed, need) {
            (Ok(Reviewed::Approved { .. } | Reviewed::Stands(_)), _) => {}
            (Ok(Reviewed::Edited(_)), _) => {
                return Err(Error::denied("The user wants another call instead. Ask them which."));
            }
            // That error says it all already.
            (Err(error), Need::Access(_)) if error.kind() == ErrorKind::ApprovalRequired => {
                return Err(error);
            }
            (Err(error), _) => {
                return Err(Error::new(error.kind(), description).with_hint(error.message()));
            }
        }
    }
    if let Some(files) = &mut call.state.lock().files {
        Arc::make_mut(&mut files.grant).approved.push(question);
    }
    Ok(())
}

/// Lets the threads that watch a call ask on its behalf. `line` is its command, if it has one.
///
/// A job outlives its call, and then has nobody to ask. The question is kept, and put before the
/// same command runs again.
pub(super) fn asker<T>(
    call: &Arc<CallState>,
    line: Option<String>,
    to_need: fn(T) -> Need,
) -> Asker<T>
where
    T: Clone + 'static,
{
    let executor = tokio::runtime::Handle::current();
    let files = call.files();
    let remembered = call.caller.remembered.lock().clone();
    let approved = parking_lot::Mutex::new(remembered);
    // A job must not keep the runtime alive, or nothing would ever stop it.
    let caller = Arc::downgrade(&call.caller);
    let call = Arc::downgrade(call);
    Arc::new(move |wanted| {
        let need = to_need(wanted.clone());
        let question = need.question();
        if need.is_met(&files) || approved.lock().iter().any(|it| it.settles(&question)) {
            return Ok(());
        }
        let (answer, answered) = mpsc::channel();
        if let Some(call) = call.upgrade().filter(|call| !call.cancel.is_cancelled()) {
            let need = need.clone();
            executor.spawn(async move {
                tokio::select! {
                    result = approve(&call, &need) => drop(answer.send(result)),
                    () = call.cancel.cancelled() => {}
                }
            });
        } else {
            drop(answer);
        }
        if let Ok(result) = answered.recv() {
            return result.map(|()| approved.lock().push(question));
        }
        let error = Error::new(ErrorKind::ApprovalRequired, need.describe(files.evaluator.cwd()));
        if let Some((caller, line)) = caller.upgrade().zip(line.clone()) {
            caller.defer_question(line, need);
        }
        Err(error.with_hint("A job cannot ask about that. Make the same call again, which will."))
    })
}
