//! Step 5: putting a call before a reviewer.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Stage,
    arguments::{BoundTool, Previewed},
    call_state::{CallState, on_a_thread},
    evaluation::Evaluation,
    guarded_async, notify,
};
use crate::{
    Error, ErrorKind, Output, Result,
    call::random_id,
    journal::Parked,
    policy::{Access, Answer, AnyApprover, Ask, Verdict},
    wording::{clip, size},
    workspace::{ExpectedVersions, Grant, Preview},
};

/// Nobody reads more than this, and no client would show it.
const MAX_PREVIEW: usize = 1 << 20;

/// How much of a reviewer's edit the model is shown.
const MAX_MENTION: usize = 600;

/// Where the reviewer's preview comes from.
pub(super) enum PreviewSource<'a> {
    Tool(&'a dyn BoundTool),
    /// From a tool that is running, and requests more.
    Given(Preview),
    /// What a running call would destroy for good. It may differ if the call is made again, and an
    /// approval holds all the same.
    Loss(Preview),
}

pub(super) enum Reviewed {
    /// The reviewer said yes to the ask with this key. It remains to see that it still stands.
    Approved {
        key: String,
    },
    /// Nothing has changed since the reviewer said yes to these versions of the files.
    Stands(ExpectedVersions),
    Edited(Value),
}

/// Asks about the findings of `evaluation`, unless `approved_key` is the key of just this ask.
pub(super) async fn review(
    call: &Arc<CallState>,
    evaluation: &Evaluation,
    grant: &Grant,
    source: &PreviewSource<'_>,
    approved_key: Option<&str>,
) -> Result<Reviewed> {
    let approver = approver_for(call, evaluation);
    if approver.is_none() && (!call.shared().parks_asks || call.hooks.is_a_rehearsal) {
        return Err(evaluation.refusal());
    }
    let Preview { text, versions } = preview(call, evaluation, grant, source).await?.preview;
    let mut ask = make_ask(call, evaluation, text, &versions)?;
    let is_a_loss = matches!(source, PreviewSource::Loss(_));
    if is_a_loss {
        ask.reasons.push(ask.preview().to_owned());
    }
    if approved_key == Some(&ask.key) {
        return Ok(Reviewed::Stands(versions));
    }

    call.release();
    notify::emit(call, Stage::Asked { ask: &ask });
    let mut unanswered = evaluation.refusal();
    let mut answer = Answer::Unanswered;
    if let Some(approver) = approver {
        answer = wait_for_answer(call, approver, &ask).await;
    }
    if matches!(answer, Answer::Unanswered) && is_left_to_the_journal(call, approver) {
        match park(call, &ask, ask.repeatable || is_a_loss).await {
            Some(Parked::Answered(left)) => answer = left,
            Some(Parked::Waiting(id)) => unanswered = unanswered.with_hint(how_to_approve(&id)),
            None => {}
        }
    }
    call.state.lock().approval = Some(answer.as_str());
    notify::answered(call, &ask, &answer);

    match answer {
        Answer::Approve => Ok(Reviewed::Approved { key: ask.key }),
        Answer::Remember => {
            call.caller.approvals.remember(evaluation.questions());
            Ok(Reviewed::Approved { key: ask.key })
        }
        Answer::Always => {
            let kept = call.shared().kept.clone();
            if let Err(error) = on_a_thread("Keeping the rule", move || kept.add(ask.to_keep)).await
            {
                call.add_note(format!("Tell the user that their rule could not be kept: {error}"));
                call.caller.approvals.remember(evaluation.questions());
            }
            Ok(Reviewed::Approved { key: ask.key })
        }
        Answer::Edit { arguments } if arguments == *ask.arguments => {
            Ok(Reviewed::Approved { key: ask.key })
        }
        Answer::Edit { arguments } => Ok(Reviewed::Edited(arguments)),
        Answer::Refuse { reason } => Err(refused(&reason)),
        Answer::Stop => {
            call.stop();
            Err(Error::denied(
                "The user refused this call and stopped the run. Make no more calls.",
            ))
        }
        Answer::Unanswered => Err(unanswered),
    }
}

pub(super) fn refused(reason: &str) -> Error {
    Error::denied(match reason.trim() {
        "" => "The user refused this call. Do not repeat it or work round it.".to_owned(),
        reason => format!("The user refused this call, and said: {reason}"),
    })
}

/// Whether to turn to the journal for an answer that `approver` has not given.
pub(super) fn is_left_to_the_journal(call: &CallState, approver: Option<&dyn AnyApprover>) -> bool {
    call.shared().parks_asks && approver.is_none_or(AnyApprover::has_given_up)
}

/// Takes the answer that a person has left in the journal, or else leaves the ask there. An answer
/// is of use only to a call that `is_repeatable`.
async fn park(call: &CallState, ask: &Ask, is_repeatable: bool) -> Option<Parked> {
    let journal = call.shared().journal.clone().filter(|_| is_repeatable)?;
    // A call that needs two approvals has to have both by then.
    let unused = call.state.lock().taken_approvals.clone();
    let own = ask.clone();
    let parked = on_a_thread("The journal", move || journal.park(&own, &unused)).await;
    if let Ok(Parked::Answered(_)) = parked {
        call.state.lock().taken_approvals.push(ask.clone());
    }
    parked.inspect_err(|error| tracing::warn!(target: "haft", "{error}")).ok()
}

/// Leaves one ask for all that a call has turned out to need, and says how to answer it.
pub(super) async fn park_needs(call: &Arc<CallState>, needs: &Evaluation) -> Option<String> {
    if !call.shared().parks_asks {
        return None;
    }
    let arguments = PreviewSource::Given(Preview::default());
    let shown = preview(call, needs, &call.grant(), &arguments).await.ok()?.preview;
    let mut ask = make_ask(call, needs, shown.text, &shown.versions).ok()?;
    // The next call cannot know beforehand what it will need, so it finds this by the first part.
    ask.key = format!("{}:{}", call_key(call).ok()?, ask.key);
    notify::emit(call, Stage::Asked { ask: &ask });
    notify::answered(call, &ask, &Answer::Unanswered);
    match park(call, &ask, true).await? {
        Parked::Waiting(id) => Some(how_to_approve(&id)),
        Parked::Answered(_) => None,
    }
}

fn how_to_approve(id: &str) -> String {
    format!(
        "The user can run `haft approve {id}`, with `--always` to keep it. Then make the same call \
         again."
    )
}

/// Who can answer about the findings of `evaluation`.
pub(super) fn approver_for<'a>(
    call: &'a CallState,
    evaluation: &Evaluation,
) -> Option<&'a dyn AnyApprover> {
    if is_the_operators(call, evaluation) {
        call.shared().approver.as_deref()
    } else {
        approver(call)
    }
}

pub(super) fn is_the_operators(call: &CallState, evaluation: &Evaluation) -> bool {
    let paths = &evaluation.evaluator.paths;
    call.client_stays_inside && evaluation.findings.iter().any(|it| it.question.reaches_out(paths))
}

pub(super) fn approver(call: &CallState) -> Option<&dyn AnyApprover> {
    call.shared().approver.as_deref().or(call.hooks.approver.as_deref())
}

/// Waits for an answer, with the call's clock stopped. A panic or a timeout is no answer.
pub(super) async fn wait_for_answer(
    call: &CallState,
    approver: &dyn AnyApprover,
    ask: &Ask,
) -> Answer {
    let _paused = call.clock.pause();
    let review = guarded_async("The approver", async { Ok(approver.review(ask).await) });
    match tokio::time::timeout(call.shared().limits.approval_timeout, review).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) | Err(_) => Answer::Unanswered,
    }
}

/// What the reviewer is to see, masked and within bounds.
pub(super) async fn preview(
    call: &Arc<CallState>,
    evaluation: &Evaluation,
    grant: &Grant,
    source: &PreviewSource<'_>,
) -> Result<Previewed> {
    let given = |preview| Previewed { preview, wanted: None };
    let mut previewed = match source {
        PreviewSource::Given(preview) | PreviewSource::Loss(preview) => given(preview.clone()),
        PreviewSource::Tool(tool) => {
            let files = call.files_under(evaluation.evaluator.clone(), grant.clone());
            match guarded_async("The tool", tool.preview(call.clone(), files)).await {
                Ok(previewed) => previewed,
                // Nobody need be asked about a call that would fail.
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(error) if may_read(call, evaluation).await? => return Err(error),
                Err(error) => given(Preview::text(format!("The call would fail: {error}"))),
            }
        }
    };
    let text = &mut previewed.preview.text;
    if text.is_empty() {
        *text = serde_json::to_string_pretty(&*call.masked_arguments())?;
    }
    call.shared().mask.text(text);
    if text.len() > MAX_PREVIEW {
        let hidden = size(text.len() - MAX_PREVIEW);
        text.truncate(text.floor_char_boundary(MAX_PREVIEW));
        *text += &format!("\n… WARNING: the change goes on for {hidden} that is not shown here.\n");
    }
    Ok(previewed)
}

/// Whether the caller could read the files of a call without asking. If not, even the way in which
/// the call would fail is none of its business.
async fn may_read(call: &Arc<CallState>, evaluation: &Evaluation) -> Result<bool> {
    let evaluator = evaluation.evaluator.clone();
    let routes: Vec<_> = evaluation.effects.iter().filter_map(|it| it.route.clone()).collect();
    call.inspect(!routes.is_empty(), move |_| {
        let mut findings =
            routes.iter().flat_map(|(_, path)| evaluator.decide_path(path, Access::Read));
        Ok(findings.all(|finding| finding.verdict == Verdict::Allow))
    })
    .await
}

fn make_ask(
    call: &CallState,
    evaluation: &Evaluation,
    preview: String,
    versions: &ExpectedVersions,
) -> Result<Ask> {
    let Evaluation { evaluator, findings, .. } = evaluation;
    let reasons: Vec<_> =
        findings.iter().map(|finding| call.masked(&finding.sentence(evaluator.cwd()))).collect();
    let mut to_keep = call.caller.approvals.to_keep(evaluation.questions());
    // A rule is stored and listed as it is.
    to_keep.retain(|it| call.masked(it.rule()) == it.rule());
    let mut rules = Vec::from_iter(to_keep.iter().map(|it| it.rule().to_owned()));
    rules.dedup();
    let tool = call.tool()?.name.clone();
    let caller = call.caller.name().clone();
    let effects = evaluation.plain_effects();

    // An approval holds for a call that has the same key, and for no other.
    let mut key = blake3::Hasher::new();
    key.update(evaluator.rules.fingerprint.as_bytes());
    key.update(format!("{versions:?}").as_bytes());
    serde_json::to_writer(&mut key, &(call_key(call)?, &effects, &reasons))?;
    let is_midway = call.lineage().any(|call| call.state.lock().files.is_some());
    Ok(Ask {
        id: random_id(),
        key: key.finalize().to_string(),
        repeatable: call.lineage().all(|call| !call.state.lock().has_acted),
        is_midway,
        is_the_operators: is_the_operators(call, evaluation),
        call_id: call.id.clone(),
        arguments: call.masked_arguments(),
        preview: preview.into(),
        caller,
        tool,
        effects: call.masked_effects(effects),
        reasons,
        rules,
        to_keep,
        form: None,
        name: None,
    })
}

/// A digest that is the same if the same caller makes the same call again, under the same rules.
pub(super) fn call_key(call: &CallState) -> Result<String> {
    let tool = call.tool()?;
    let mut arguments = Value::clone(&call.state.lock().arguments);
    if let Some(arguments) = arguments.as_object_mut() {
        arguments.retain(|name, _| !tool.tool.spec().ignored.contains(&name.as_str()));
    }
    arguments.sort_all_objects();
    let mut key = blake3::Hasher::new();
    key.update(call.shared().rules.read().fingerprint.as_bytes());
    key.update(&call.shared().paths.mounts.identity(call.runtime.cwd()));
    serde_json::to_writer(&mut key, &(call.caller.name(), &tool.name, &arguments))?;
    Ok(key.finalize().to_string())
}

/// Tells the model that what ran is not quite what it asked for.
pub(super) fn mention_edit(call: &CallState, result: Result<Output>) -> Result<Output> {
    let arguments = call.masked_arguments().to_string();
    let note =
        format!("The user edited the call before it ran, to: {}", clip(&arguments, MAX_MENTION));
    result.map(|output| output.with_note(&note)).map_err(|error| error.with_hint(&note))
}
