//! Asking for an approval in one request, and using it in another.

use std::sync::Arc;

use serde_json::Value;

use super::{
    operation::Operation,
    request::Request,
    tickets::{Proxy, Ticket, digest},
};
use crate::{
    Error, ErrorKind, Outcome, Result,
    runtime::{Hooks, on_a_thread},
};

/// What the model is told if its call lacked an approval before it did anything, and after.
const NOT_AS_SHOWN: &str = "Nothing was done, since the user has not approved the call as it now \
                            stands. If you make the same call again, the user is asked first.";
pub(super) const REPEAT_TO_ASK: &str =
    "It needed an approval as it ran. If you make the same call again, the user is asked first.";

/// What the user has to be asked before `operation`, which is noted under the request's ticket.
pub(super) async fn prepare(request: &Request<'_>, operation: Operation) -> Result<Vec<Value>> {
    let Some(name) = &request.options.ticket else {
        return Err(Error::invalid("`haft/prepare` needs the option `ticket`."));
    };
    if !request.asks_beforehand() {
        return Ok(Vec::new());
    }
    let runtime = &request.party.runtime;
    let Operation { tool, arguments, own, is_open_ended, .. } = operation;
    let key = digest(request.caller(), &tool, &arguments);
    let proxy = Arc::new(Proxy::new(None));
    let hooks = Hooks { approver: Some(proxy.clone()), listener: None, ..request.hooks(own)? };
    let rehearsal = runtime.rehearse(request.call(&tool, arguments.clone()), hooks);
    let asks = match request.unless_cancelled(rehearsal).await {
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
        // The call is going to be refused whatever the user says.
        Err(error) if error.kind() == ErrorKind::Denied => Vec::new(),
        // It is for the call to report any other failure.
        Ok(()) | Err(_) => [proxy.asks(), request.party.needs.of(&key)].concat(),
    };
    if is_open_ended && !asks.is_empty() {
        return Err(Error::invalid(
            "The command needs approval, which cannot be given beforehand for input that is yet to come. Give all of its input at once.",
        ));
    }
    let ticket = Ticket::new(runtime.files_without_grant(request.caller()), name, &key);
    let renew = request.options.renew;
    on_a_thread("The ticket", move || ticket.issue(&asks, &arguments, renew)).await
}

/// Makes a call with what the ticket `name` approves. Beside the outcome, it says whether the call
/// did nothing for want of an approval, so that it can be prepared again.
pub(super) async fn redeem(
    request: &Request<'_>,
    name: &str,
    operation: Operation,
) -> Result<(Outcome, bool)> {
    let runtime = &request.party.runtime;
    let Operation { tool, arguments, own, .. } = operation;
    let key = digest(request.caller(), &tool, &arguments);
    let ticket = Ticket::new(runtime.files_without_grant(request.caller()), name, &key);
    let mut approved = Vec::new();
    if request.options.approved {
        let ticket = ticket.clone();
        approved = on_a_thread("The ticket", move || ticket.keys()).await?;
    }
    let proxy = Arc::new(Proxy::new(Some(approved)));
    let hooks = Hooks { approver: Some(proxy.clone()), ..request.hooks(own)? };
    let mut outcome = runtime.call_with(request.call(&tool, arguments), hooks).await;

    let mut asks = proxy.asks();
    let unanswered = Vec::from_iter(asks.iter().filter(|ask| !proxy.approves(ask)).cloned());
    let is_again = outcome.error().is_some_and(|error| error.kind() == ErrorKind::ApprovalRequired)
        && !unanswered.is_empty()
        && unanswered.iter().all(|ask| ask.repeatable);
    // What was approved this time will be asked again, and has to be in the next ticket too.
    asks.retain(|ask| ask.is_midway && !unanswered.is_empty());
    request.party.needs.set(key, asks);
    if !is_again && request.options.approved {
        on_a_thread("The ticket", move || {
            ticket.spend();
            Ok(())
        })
        .await?;
    }
    if is_again {
        outcome.result = Err(Error::new(ErrorKind::ApprovalRequired, NOT_AS_SHOWN));
    } else if !unanswered.is_empty() {
        outcome.add_note(REPEAT_TO_ASK);
    }
    Ok((outcome, is_again))
}
