//! The seven steps that every call takes, in order.
//!
//! 1. **Parse** the arguments.
//! 2. **Declare** the effects, and resolve their paths.
//! 3. **Decide** them by the policy.
//! 4. **Wait** for earlier calls that conflict.
//! 5. **Ask** a reviewer, if need be.
//! 6. **Run** the tool.
//! 7. **Finish**: bound the output, record the call and tell listeners.
//!
//! A tool that [requests](crate::Cx::request) more effects takes steps 2 to 5 again for those.

use std::sync::Arc;

use serde_json::Value;
use tracing::Instrument;

use super::{
    Runtime, Stage,
    arguments::{Parsed, parse},
    batch::Batch,
    call_guard::CallGuard,
    call_state::{CallState, Origin, on_a_thread},
    evaluation::{consult, decide, declare, needs_io},
    guarded_async, notify, output_limits, record,
    review::{self, PreviewSource, Reviewed},
    schedule, unattended,
};
use crate::{
    Call, Effect, Effects, Error, Files, Outcome, Output, Result, call::LongIntegers,
    policy::Verdict,
};

/// How many times a reviewer may edit one call.
const MAX_EDITS: usize = 32;

/// How many times a call goes back to step 2 because what it stands on has changed.
const MAX_ROUNDS: usize = 16;

/// A call that has arrived, and taken step 1.
pub(super) struct PendingCall {
    guard: CallGuard,
    parsed: Result<Parsed>,
}

/// How steps 2 to 5 ended, if not in a refusal.
pub(super) enum Admission {
    Granted,
    /// The reviewer gave other arguments, with which the call starts again.
    Edited(Value),
}

impl PendingCall {
    pub(super) fn start(runtime: &Runtime, mut call: Call, origin: Origin) -> PendingCall {
        let arguments = call.arguments.take();
        if call.tool.contains("__") && call.long_integers.is_empty() {
            call.long_integers = Arc::new(LongIntegers::in_arguments(&arguments));
        }
        let guard = CallGuard::new(runtime, call, origin);

        // 1. Parse.
        let parsed = guard.span.in_scope(|| {
            let parsed = parse(&guard.call, arguments);
            notify::emit(&guard.call, Stage::Started);
            guard.check_room().and(parsed)
        });
        PendingCall { guard, parsed }
    }

    /// Starts the calls of one turn. All have their places in it before any runs.
    pub(super) async fn start_batch(
        runtime: &Runtime,
        calls: impl IntoIterator<Item = Call>,
        batch: Batch,
        parent: Option<Arc<CallState>>,
    ) -> Vec<PendingCall> {
        let batch = Arc::new(batch);
        let origin = || Origin::Batch { batch: batch.clone(), parent: parent.clone() };
        let pending: Vec<_> =
            calls.into_iter().map(|call| PendingCall::start(runtime, call, origin())).collect();
        let members = pending.iter().filter_map(|member| {
            Some((member.guard.call.clone(), member.parsed.as_ref().ok()?.effects.clone()))
        });
        schedule::join_batch(&batch, members.collect()).await;
        pending
    }

    /// The outcome that the call has if it never gets to finish.
    pub(super) fn abandoned(&self) -> Outcome {
        self.guard.outcome(Err(Error::cancelled()))
    }

    /// Takes steps 2 to 7.
    pub(super) async fn run(self) -> Outcome {
        let PendingCall { guard, parsed } = self;
        let span = guard.span.clone();
        let steps = async {
            let result = match parsed {
                Ok(parsed) => guard.supervise(admit_and_run(&guard.call, parsed)).await,
                Err(error) => Err(error),
            };
            finish(&guard, result).await
        };
        steps.instrument(span).await
    }
}

/// Takes steps 2 to 6, and again from step 1 each time that a reviewer edits the call.
async fn admit_and_run(call: &Arc<CallState>, mut parsed: Parsed) -> Result<Output> {
    schedule::arrive(call, &parsed.effects);

    for edits in 0..=MAX_EDITS {
        let edited = match admit(call, &parsed.effects, PreviewSource::Tool(&*parsed.tool)).await? {
            Admission::Edited(arguments) => arguments,
            Admission::Granted => {
                let result = run_tool(call, parsed).await;
                let restart = call.state.lock().restart.take();
                match restart {
                    Some(arguments) => arguments,
                    None if edits == 0 => return result,
                    None => return review::mention_edit(call, result),
                }
            }
        };
        call.state.lock().files = None;
        parsed = parse(call, edited).map_err(|error| error.about("The reviewer's edit"))?;
    }
    Err(Error::limit(format!("The reviewer edited the call more than {MAX_EDITS} times.")))
}

/// Gets `effects` granted, on top of any that the call has already.
pub(super) async fn admit(
    call: &Arc<CallState>,
    effects: &Effects,
    preview: PreviewSource<'_>,
) -> Result<Admission> {
    let mut approved_key = None;
    for _ in 0..MAX_ROUNDS {
        // 2. Declare, and 3. Decide. Either may have to look at the disk, or at a repository.
        let own = effects.clone();
        let may_block = needs_io(effects) || !call.shared().survey.has_begun();
        let evaluate = move |call: &CallState| {
            if may_block {
                call.caller.approvals.refresh();
            }
            schedule::follow_links(call, &own);
            decide(call, declare(call, &own)?)
        };
        let mut evaluation = call.inspect(may_block, evaluate).await?;
        let was_consulted = consult(call, &mut evaluation).await?;
        call.note_verdict(evaluation.verdict());
        if evaluation.verdict() == Verdict::Deny {
            return Err(evaluation.refusal());
        }
        let mut grant = call.grant();
        grant.effects.extend(evaluation.effects.iter().cloned());

        // 4. Wait. The calls ahead may have moved a link, or the host may have new rules.
        let has_waited = schedule::wait_for_turn(call, &grant.effects).await?;
        if (has_waited || was_consulted) && !evaluation.still_stands(call, effects).await? {
            continue;
        }

        // 5. Ask, holding no lock. After a yes, see whether anything has changed meanwhile.
        if !may_block && evaluation.verdict() == Verdict::Ask {
            let caller = call.caller.clone();
            let refresh = move || {
                caller.approvals.refresh();
                Ok(())
            };
            on_a_thread("Reading the kept rules", refresh).await?;
        }
        grant.approved.extend(call.caller.approvals.all());
        evaluation.findings.retain(|it| it.verdict == Verdict::Ask && !grant.settles(&it.question));
        if !evaluation.findings.is_empty() {
            grant.approved.extend(evaluation.questions());
            // Boxed, since few calls get here, and the rest would carry its size around.
            let review =
                review::review(call, &evaluation, &grant, &preview, approved_key.as_deref());
            match Box::pin(review).await? {
                Reviewed::Stands(versions) => grant.versions.extend(versions),
                Reviewed::Edited(arguments) => return Ok(Admission::Edited(arguments)),
                Reviewed::Approved { key } => {
                    approved_key = Some(key);
                    continue;
                }
            }
        }
        evaluation.mention_real_names(call);
        let files = call.files_under(evaluation.evaluator, grant);
        call.state.lock().files = Some(files);
        return Ok(Admission::Granted);
    }
    Err(Error::conflict("What the call works on keeps changing. Try again when it is quiet."))
}

/// 6. Run. The workspace is watched if the tool, or the server behind it, may go round its `Cx`.
async fn run_tool(call: &Arc<CallState>, parsed: Parsed) -> Result<Output> {
    let is_unchecked = |effect: &Effect| {
        matches!(effect, Effect::Unknown | Effect::Http { write: true, configured: true, .. })
    };
    if parsed.effects.iter().any(is_unchecked) && !call.tool()?.tool.spec().runs_elsewhere {
        record::begin_watching(call).await?;
    }
    guarded_async("The tool", parsed.tool.run(call.clone())).await
}

/// A result may show a credential that was saved while the call ran.
async fn look_for_new_secrets(call: &Arc<CallState>) -> Result<()> {
    let writes_a_secret = |files: &Files| {
        let is_secret = |path| files.evaluator.may_be_secret(path, false);
        files.grant.iter().any(|it| matches!(it, Effect::Write { path, .. } if is_secret(path)))
    };
    let has_saved_one = call.state.lock().files.as_ref().is_some_and(writes_a_secret);
    let survey = &call.shared().survey;
    if !has_saved_one && (!survey.has_begun() || survey.is_current(call.arrived)) {
        return Ok(());
    }
    let (files, runtime) = (call.files(), call.runtime.clone());
    let look = on_a_thread("Looking for secrets", move || {
        if has_saved_one {
            files.survey.take_in(|| runtime.backend().secrets_elsewhere())?;
        }
        files.look_for_secrets();
        Ok(())
    });
    look.await
}

/// 7. Finish.
async fn finish(guard: &CallGuard, result: Result<Output>) -> Outcome {
    let call = &guard.call;
    record::see_commands_out(call).await;
    record::finish_watching(call).await;
    call.release();
    let notes = std::mem::take(&mut call.state.lock().notes);
    let result = match result {
        Ok(output) => Ok(output.with_notes(notes)),
        Err(error) => Err(notes.iter().fold(error, |error, note| error.with_note(note))),
    };
    let result = unattended::leave_needs(call, result).await;
    let result = look_for_new_secrets(call).await.and(result);
    let result = output_limits::bound(call, result).await;
    record::keep_up(call).await;
    guard.conclude(result)
}
