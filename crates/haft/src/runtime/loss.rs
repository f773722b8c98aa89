//! Asking about what a running call is about to destroy for good.

use std::sync::{Arc, mpsc};

use super::{
    call_state::CallState,
    evaluation::Evaluation,
    review::{self, PreviewSource, Reviewed},
    schedule,
};
use crate::{
    Error, ErrorKind, Result,
    journal::{Asker, Loss},
    policy::{Finding, Verdict},
    workspace::Preview,
};

/// Gets a reviewer's approval, and adds it to what the call has been granted.
pub(super) async fn approve(call: &Arc<CallState>, loss: &Loss) -> Result<()> {
    let files = call.files();
    let question = loss.question();
    let is_remembered = call.caller.remembered.lock().iter().any(|it| it.settles(&question));
    if !is_remembered && !files.may_lose(loss) {
        let description = loss.describe(files.evaluator.cwd());
        let findings = vec![Finding { verdict: Verdict::Ask, question: question.clone() }];
        let evaluation = Evaluation { evaluator: files.evaluator, effects: Vec::new(), findings };
        call.note_verdict(Verdict::Ask);
        let preview = PreviewSource::Loss(Preview::text(description.clone()));
        let reviewed = review::review(call, &evaluation, &files.grant, &preview, None).await;
        schedule::resume(call).await;
        match reviewed {
            Ok(Reviewed::Approved { .. } | Reviewed::Stands(_)) => {}
            Ok(Reviewed::Edited(_)) => {
                return Err(Error::denied("The user wants another call instead. Ask them which."));
            }
            Err(error) => {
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
pub(super) fn asker(call: &Arc<CallState>, line: Option<String>) -> Asker {
    let executor = tokio::runtime::Handle::current();
    let files = call.files();
    let remembered = call.caller.remembered.lock().clone();
    let approved = parking_lot::Mutex::new(remembered);
    // A job must not keep the runtime alive, or nothing would ever stop it.
    let caller = Arc::downgrade(&call.caller);
    let call = Arc::downgrade(call);
    Arc::new(move |loss| {
        let question = loss.question();
        if files.may_lose(loss) || approved.lock().iter().any(|it| it.settles(&question)) {
            return Ok(());
        }
        let (answer, answered) = mpsc::channel();
        if let Some(call) = call.upgrade().filter(|call| !call.cancel.is_cancelled()) {
            let loss = loss.clone();
            executor.spawn(async move {
                tokio::select! {
                    result = approve(&call, &loss) => drop(answer.send(result)),
                    () = call.cancel.cancelled() => {}
                }
            });
        } else {
            drop(answer);
        }
        if let Ok(result) = answered.recv() {
            return result.map(|()| approved.lock().push(question));
        }
        if let Some((caller, line)) = caller.upgrade().zip(line.clone()) {
            caller.defer_question(line, loss.clone());
        }
        let error = Error::new(ErrorKind::ApprovalRequired, loss.describe(files.evaluator.cwd()));
        Err(error.with_hint("A job cannot ask about that. Make the same call again, which will."))
    })
}
