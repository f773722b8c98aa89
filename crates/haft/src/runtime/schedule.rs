//! Step 4: waiting for the calls that one conflicts with.
//!
//! A call waits first for the earlier calls of its batch, if it is in one, and then in the queue of
//! all calls. It never waits for the one while it has a place in the other, so nothing deadlocks.

use std::{path::Path, pin::pin, sync::Arc};

use futures_util::FutureExt;

use super::{
    batch::Batch,
    call_state::CallState,
    queue::{Arrival, Footprint, Lease, Ticket},
};
use crate::{
    Effect, Effects, Error, ErrorKind, Result,
    call::path,
    policy::{Evaluator, ResolvedEffect},
};

/// Takes a place in the queue at once. Deciding is done on other threads, where a later call could
/// overtake this one.
pub(super) fn arrive(call: &CallState, effects: &Effects) {
    if call.state.lock().batch_slot.is_some() {
        return;
    }
    let evaluator = call.evaluator();
    let spelled: Vec<_> = effects.iter().map(|effect| as_spelled(&evaluator, effect)).collect();
    let Some(footprint) = footprint(call, &spelled) else { return };
    let queue = &call.shared().queue;
    let ticket = if footprint.written().any(|path| is_on_disk(&evaluator, path)) {
        queue.join_unresolved(footprint)
    } else {
        queue.join(footprint)
    };
    call.state.lock().arrival = Some(Arrival { had_to_wait: ticket.is_held_up(), ticket });
}

/// Follows the links of a writer that has just arrived, for which later calls are waiting. It blocks,
/// and comes before the rest of deciding, which can take much longer.
pub(super) fn follow_links(call: &CallState, effects: &Effects) {
    let is_unresolved = |arrival: &Arrival| arrival.ticket.is_unresolved();
    if !call.state.lock().arrival.as_ref().is_some_and(is_unresolved) {
        return;
    }
    let footprint = forecast_all(call, effects);
    if let Some(arrival) = &mut call.state.lock().arrival {
        arrival.ticket.resolve(footprint);
        arrival.had_to_wait |= arrival.ticket.is_held_up();
    }
}

/// Gives each call its place in the batch, by what it is going to touch as far as can be told now.
pub(super) async fn join_batch(batch: &Arc<Batch>, members: Vec<(Arc<CallState>, Effects)>) {
    let has_paths = members.iter().any(|(_, effects)| effects.iter().any(|it| it.path().is_some()));
    let batch = batch.clone();
    let join = move || {
        for (call, effects) in members {
            let footprint = forecast_all(&call, &effects);
            let slot = &mut call.state.lock().batch_slot;
            *slot = Some(batch.join(call.cancel.clone(), footprint, slot.take()));
        }
    };
    if has_paths {
        // It fails only if the executor is shutting down, and then the calls do not run.
        _ = tokio::task::spawn_blocking(join).await;
    } else {
        join();
    }
}

/// Waits until the call may run with `effects`, and says whether other calls ran meanwhile.
pub(super) async fn wait_for_turn(call: &CallState, effects: &[ResolvedEffect]) -> Result<bool> {
    let arrival = call.state.lock().arrival.take();
    let footprint = footprint(call, effects);
    // A call that had its turn, and was then decided afresh, does not go to the back.
    let lease = call.state.lock().lease.clone();
    if lease.zip(footprint.as_ref()).is_some_and(|(lease, own)| lease.ticket.is_for(own)) {
        return Ok(false);
    }
    call.release();
    let Some(footprint) = footprint else { return Ok(false) };
    let mut has_waited = arrival.as_ref().is_some_and(|arrival| arrival.had_to_wait);

    let batch_slot = call.state.lock().batch_slot.clone();
    if let Some(slot) = batch_slot {
        slot.widen(&footprint);
        // The calls ahead may all have ended since this one was decided.
        has_waited = true;
        let _paused = call.clock.pause();
        slot.turn().await;
    }

    let shared = call.shared();
    let mut turn = pin!(async {
        let ticket = ticket_for(call, footprint, arrival).await;
        ticket.turn().await;
        ticket.give_way_to_commands().await;
        let slot = shared.slots.clone().acquire_owned().await.map_err(|_| Error::cancelled())?;
        Ok::<_, Error>(Lease::new(ticket, slot))
    });
    let lease = match (&mut turn).now_or_never() {
        Some(lease) => lease?,
        None => {
            has_waited = true;
            let limit = shared.limits.timeout;
            let _paused = call.clock.pause();
            tokio::time::timeout(limit, turn).await.map_err(|_| {
                let message =
                    format!("The call waited {limit:?} for earlier ones, and did not run.");
                Error::new(ErrorKind::Timeout, message)
            })??
        }
    };
    let mut state = call.state.lock();
    // The end of the call cancels it first, so a lease cannot be left behind.
    call.cancel.check()?;
    state.lease = Some(Arc::new(lease));
    Ok(has_waited)
}

/// Takes up a place again for the effects that were granted. If that fails, the call goes on all
/// the same, since stores check versions too.
pub(super) async fn resume(call: &CallState) {
    _ = wait_for_turn(call, &call.grant().effects).await;
}

/// The place that the call took when it arrived, unless its paths have turned out to lead elsewhere.
async fn ticket_for(call: &CallState, footprint: Footprint, arrival: Option<Arrival>) -> Ticket {
    match arrival {
        Some(arrival) if arrival.ticket.is_for(&footprint) => arrival.ticket,
        // Calls that spell a path alike then change places in the order in which they came.
        Some(arrival) => {
            arrival.ticket.turn().await;
            call.shared().queue.join(footprint)
        }
        None => call.shared().queue.join(footprint),
    }
}

/// `None` for a call that does nothing but make others, which wait for themselves.
fn footprint(call: &CallState, resolved: &[ResolvedEffect]) -> Option<Footprint> {
    let mut effects = Vec::new();
    for ResolvedEffect { effect, route, .. } in
        resolved.iter().filter(|it| it.effect != Effect::Delegate)
    {
        effects.push(effect.clone());
        // A call that goes through a link depends on that link too.
        if let Some(alias) = route.as_ref().and_then(|(_, path)| path.alias.clone()) {
            effects.push(effect.at(alias));
        }
    }
    let exclusive = call.tool.as_ref().is_some_and(|tool| !tool.tool.spec().is_parallelizable());
    let only_delegates = !resolved.is_empty() && effects.is_empty() && !exclusive;
    (!only_delegates).then_some(Footprint { effects, exclusive })
}

fn forecast_all(call: &CallState, effects: &Effects) -> Footprint {
    let evaluator = call.evaluator();
    let forecast: Vec<_> = effects.iter().map(|effect| forecast(&evaluator, effect)).collect();
    footprint(call, &forecast).unwrap_or_default()
}

/// Follows links only on this machine. Elsewhere that would keep other calls waiting.
fn forecast(evaluator: &Evaluator, effect: &Effect) -> ResolvedEffect {
    let spelled = as_spelled(evaluator, effect);
    if spelled.effect.path().is_some_and(|path| is_on_disk(evaluator, path)) {
        // If it cannot be resolved, the call will fail in its own time.
        return ResolvedEffect::as_meant(evaluator, effect).unwrap_or(spelled);
    }
    spelled
}

fn is_on_disk(evaluator: &Evaluator, path: &Path) -> bool {
    evaluator.paths.mounts.find(path).is_some_and(|mount| mount.on_disk)
}

/// An effect as it would be if its path held no links. It looks at no file.
fn as_spelled(evaluator: &Evaluator, effect: &Effect) -> ResolvedEffect {
    match effect.path().map(|given| path::absolute(evaluator.cwd(), given)) {
        Some(Ok(absolute)) => ResolvedEffect::as_it_is(effect.at(path::normalize(&absolute))),
        _ => ResolvedEffect::as_it_is(effect.clone()),
    }
}
