//! The loop, which agents and helpers share.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::{
    AgentEvent, Fault, Message, Reply, Request, Transcript,
    budget::Budget,
    event::Listeners,
    images,
    model::{AnyModel, Remedy},
};
use crate::{
    Call, Cancel, Error, ErrorKind, Limits, Outcome, Result, Spec, call::random_id, runtime::Scope,
    wording::count,
};

/// The wait before the first retry, which doubles up to the most.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// A server that asks for a longer wait than this has run out of quota, and the user should know.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// How many replies in a row may be cut off. Each costs the most that a reply can.
const MAX_CUT_OFF: usize = 3;

pub(super) struct Turns<'a> {
    pub(super) model: &'a dyn AnyModel,
    pub(super) system: &'a str,
    pub(super) scope: &'a Scope,
    /// Those of its tools that the rules leave something to do.
    pub(super) offered: &'a [Arc<Spec>],
    pub(super) limits: &'a Limits,
    pub(super) cancel: &'a Cancel,
    pub(super) listeners: &'a Listeners,
}

impl Turns<'_> {
    /// `batch` runs the calls of one turn, and must itself heed the cancellation.
    pub(super) async fn run<F: Future<Output = Vec<Outcome>>>(
        &self,
        mut messages: Vec<Message>,
        task: String,
        batch: impl Fn(Vec<Call>) -> F,
    ) -> Transcript {
        messages.push(Message::user(task));
        let mut transcript = Transcript { messages, ..Transcript::default() };
        transcript.error = self.take_turns(&mut transcript, batch).await.err();
        transcript.usage = self.scope.spent();
        transcript
    }

    async fn take_turns<F: Future<Output = Vec<Outcome>>>(
        &self,
        transcript: &mut Transcript,
        batch: impl Fn(Vec<Call>) -> F,
    ) -> Result<()> {
        let Transcript { messages, text, turns, .. } = transcript;
        let mut budget = Budget::new(self.limits.context_tokens, self.system, self.offered);
        let calls = messages.iter().flat_map(Message::calls);
        let mut ids: HashSet<String> = calls.map(|call| call.id.clone()).collect();
        let mut cut_off = 0;
        while *turns < self.limits.agent_turns {
            self.listeners.tell(AgentEvent::Turn { number: *turns + 1 });
            let mut reply = tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Err(cancelled()),
                reply = self.ask(messages, &mut budget) => reply?,
            };
            *turns += 1;
            self.scope.spend(reply.usage);
            budget.calibrate(messages, reply.usage.input_tokens);
            for call in &mut reply.calls {
                while call.id.is_empty() || !ids.insert(call.id.clone()) {
                    call.id = format!("haft_{}", random_id());
                }
            }
            self.listeners.tell(AgentEvent::Replied { reply: &reply });
            let has_text = !reply.text.trim().is_empty();
            if has_text {
                text.clone_from(&reply.text);
            }
            cut_off = if reply.cut_off { cut_off + 1 } else { 0 };
            let calls = reply.calls.clone();
            let broken = reply.broken.clone();
            messages.push(reply.into());
            if calls.is_empty() {
                return match cut_off {
                    0 if has_text => Ok(()),
                    0 => Err(Error::failed(
                        "The model ended with an empty reply, and gave no answer.",
                    )),
                    _ => Err(out_of_tokens()),
                };
            }

            let outcomes = match cut_off {
                0 => run_whole(calls, broken, &batch).await,
                // Arguments that were cut short can look whole, and the calls before them may
                // make sense only with the rest.
                _ => calls.into_iter().map(not_run).collect(),
            };
            let is_stop = outcomes.iter().any(Outcome::is_stop);
            messages.extend(outcomes.into_iter().map(Message::from));
            if is_stop {
                return Err(Error::denied("The reviewer stopped the run."));
            } else if self.cancel.is_cancelled() {
                return Err(cancelled());
            } else if cut_off == MAX_CUT_OFF {
                return Err(out_of_tokens());
            }
        }
        Err(Error::limit(format!(
            "The task was not finished in {}. Give a smaller one, or allow more turns.",
            count(*turns, "turn")
        )))
    }

    /// Gets one reply, in as many tries as the limits allow.
    async fn ask(&self, messages: &mut Vec<Message>, budget: &mut Budget) -> Result<Reply> {
        self.trimmed(budget.fit(messages)?);
        let mut retries = 0;
        loop {
            let system = self.system;
            let tools = self.offered;
            let listeners = self.listeners;
            let size = budget.measure(messages);
            let request = Request { system, messages, tools, listeners, size };
            let Fault { error, remedy } = match self.model.reply(&request).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            let wait = match remedy {
                Remedy::None => return Err(error),
                // This is no retry, as it cannot go on for long.
                Remedy::DropImages => match images::drop_some(messages) {
                    0 => return Err(error),
                    dropped => {
                        let images = count(dropped, "image");
                        let message = &format!("{error} Going on without {images}.");
                        self.listeners.tell(AgentEvent::Warning { message });
                        continue;
                    }
                },
                _ if retries == self.limits.model_retries => {
                    let tries = count(retries + 1, "attempt");
                    return Err(error.with_hint(format_args!("haft gave up after {tries}.")));
                }
                Remedy::Wait(Some(wait)) if wait > MAX_WAIT => {
                    let minutes = count(wait.as_secs().div_ceil(60), "minute");
                    return Err(error.with_hint(format_args!("Try again in {minutes}.")));
                }
                Remedy::Wait(wait) => wait.unwrap_or_else(|| backoff(retries)),
                Remedy::Shorten => {
                    budget.shrink(messages);
                    let advice = "Give a shorter task or fewer tools, or use a larger model.";
                    self.trimmed(
                        budget.fit(messages).map_err(|_| error.clone().with_hint(advice))?,
                    );
                    Duration::ZERO
                }
            };
            retries += 1;
            self.listeners.tell(AgentEvent::Retrying { error: &error, wait });
            tokio::time::sleep(wait).await;
        }
    }

    fn trimmed(&self, tokens: usize) {
        if tokens > 0 {
            self.listeners.tell(AgentEvent::Trimmed { tokens });
        }
    }
}

/// Runs the calls that are not `broken`, and gives an outcome for each call, in order.
async fn run_whole<F: Future<Output = Vec<Outcome>>>(
    mut calls: Vec<Call>,
    broken: Vec<(usize, Error)>,
    batch: impl Fn(Vec<Call>) -> F,
) -> Vec<Outcome> {
    let mut refused = Vec::new();
    for (place, error) in broken.into_iter().rev() {
        refused.push((place, Outcome::refused(calls.remove(place), error)));
    }
    let mut outcomes = batch(calls).await;
    for (place, outcome) in refused.into_iter().rev() {
        outcomes.insert(place, outcome);
    }
    outcomes
}

/// The random part keeps helpers that failed together from all coming back together.
fn backoff(retries: usize) -> Duration {
    let wait = FIRST_BACKOFF.saturating_mul(1 << retries.min(16)).min(MAX_BACKOFF);
    wait.mul_f64(1.0 - fastrand::f64() / 4.0)
}

fn not_run(call: Call) -> Outcome {
    let message = "Your reply was cut off by the token limit, so none of its calls ran. Make them \
                   again, fewer at a time or with shorter arguments.";
    Outcome::refused(call, Error::limit(message))
}

fn out_of_tokens() -> Error {
    Error::limit(
        "The model's reply was cut off by its token limit. Ask for less, or raise `max_tokens`.",
    )
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "The run was cancelled.")
}
