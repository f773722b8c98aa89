//! From declared effects to a grant: decide, wait, and ask.

use std::{pin::pin, sync::Arc};

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;

use super::{
    Bound, Host,
    call_state::CallState,
    guarded,
    queue::{Footprint, Ticket},
    review::Reviewed,
};
use crate::{
    Effect, Effects, Error, ErrorKind, Files, Result,
    policy::{Cause, Evaluator, Finding, Request, ResolvedEffect, Subject, Verdict, refusal},
    workspace::{ExpectedVersions, Grant},
};

/// How many times a call goes back to the start because what it stands on has changed.
const MAX_ROUNDS: usize = 16;

/// A call's right to run now: its turn in the queue, and one of the slots.
pub(super) struct Lease {
    _ticket: Ticket,
    _slot: OwnedSemaphorePermit,
}

pub(super) enum Admission {
    Granted,
    Edited(Value),
}

/// Where the reviewer's preview comes from.
pub(super) enum Preview<'a> {
    Tool(&'a dyn Bound),
    Given((String, ExpectedVersions)),
}

/// Some effects, and what the policy found about them.
pub(super) struct Evaluation {
    pub(super) evaluator: Arc<Evaluator>,
    pub(super) claims: Vec<ResolvedEffect>,
    pub(super) findings: Vec<Finding>,
}

impl Evaluation {
    pub(super) fn effects(&self) -> Effects {
        self.claims.iter().fold(Effects::none(), |all, claim| all.with(claim.effect.clone()))
    }

    pub(super) fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow)
    }
}

impl CallState {
    /// Gets `effects` granted, on top of any that the call has already.
    pub(super) async fn admit(
        self: &Arc<Self>,
        effects: &Effects,
        preview: Preview<'_>,
    ) -> Result<Admission> {
        let mut approved = None;
        for _ in 0..MAX_ROUNDS {
            let mut evaluation = self.on_blocking_thread(effects, CallState::decide).await?;
            {
                let decision = &mut self.state.lock().decision;
                *decision = (*decision).max(Some(evaluation.verdict()));
            }
            if evaluation.verdict() == Verdict::Deny {
                return Err(refusal(&evaluation.findings, &evaluation.evaluator));
            }
            let mut grant = self.granted();
            grant.claims.extend(evaluation.claims.iter().cloned());
            // The calls that it waited for may have moved a link, or the host may have new rules.
            if self.acquire(&grant.claims).await?
                && !self.still_stands(effects, &evaluation).await?
            {
                continue;
            }

            grant.settled.extend(self.caller.remembered.lock().iter().cloned());
            grant.is_the_hosts = self.is_the_hosts;
            evaluation.findings.retain(|finding| {
                finding.verdict == Verdict::Ask && !grant.settles(&finding.question)
            });
            if !evaluation.findings.is_empty() {
                grant
                    .settled
                    .extend(evaluation.findings.iter().map(|finding| finding.question.clone()));
                // Boxed, since few calls get here, and the rest would carry its size around.
                match Box::pin(self.review(&evaluation, &grant, &preview, approved.as_deref()))
                    .await?
                {
                    Reviewed::Stands(versions) => grant.versions.extend(versions),
                    Reviewed::Edited(arguments) => return Ok(Admission::Edited(arguments)),
                    Reviewed::Approved(key) => {
                        approved = Some(key);
                        continue;
                    }
                }
            }
            let files = self.files_for(evaluation.evaluator, grant);
            self.state.lock().files = Some(files);
            return Ok(Admission::Granted);
        }
        Err(Error::conflict("What the call works on keeps changing. Try again when it is quiet."))
    }

    pub(super) fn decide(&self, effects: &Effects) -> Result<Evaluation> {
        let shared = &self.runtime.0;
        let tool = self.tool()?;
        let evaluator = self.evaluator();
        let claims = evaluator.claims(effects)?;
        let findings = evaluator.call(&tool.name, tool.tool.spec(), &claims);
        let mut evaluation = Evaluation { evaluator, claims, findings };
        if evaluation.verdict() == Verdict::Deny
            || (shared.policies.is_empty() && shared.mask.is_empty())
        {
            return Ok(evaluation);
        }

        let arguments = self.state.lock().arguments.clone();
        let effects = evaluation.effects();
        if let Some(mask) =
            shared.mask.found_in(&arguments).filter(|_| effects.iter().any(Effect::writes))
        {
            return Err(Error::denied(format!(
                "The call contains `{mask}`, which stands for a secret that you cannot see. Writing \
                 it would destroy the real value. Change only the text around it."
            )));
        }
        let caller = &*self.caller.name;
        let spec = tool.tool.spec();
        let request = Request { caller, spec, arguments: &arguments, effects: &effects };
        for policy in &shared.policies {
            let decision = guarded("A policy", || Ok(policy.decide(&request)))?;
            if decision.verdict != Verdict::Allow {
                let subject = Subject::Tool(tool.name.clone());
                evaluation.findings.push(Finding::new(
                    decision.verdict,
                    subject,
                    Cause::Policy(decision.reason),
                ));
            }
        }
        Ok(evaluation)
    }

    /// Deciding takes microseconds, unless a guest must be asked. Then nothing else waits for it.
    pub(super) async fn on_blocking_thread<T: Send + 'static>(
        self: &Arc<Self>,
        effects: &Effects,
        work: impl FnOnce(&CallState, &Effects) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !self.runtime.0.paths.mounts.has_guest() {
            return work(self, effects);
        }
        let call = self.clone();
        let effects = effects.clone();
        let thread = tokio::task::spawn_blocking(move || work(&call, &effects));
        thread.await.map_err(|_| Error::cancelled())?
    }

    async fn still_stands(
        self: &Arc<Self>,
        effects: &Effects,
        evaluation: &Evaluation,
    ) -> Result<bool> {
        let evaluator = evaluation.evaluator.clone();
        let claims =
            self.on_blocking_thread(effects, move |_, effects| evaluator.claims(effects)).await?;
        Ok(claims == evaluation.claims
            && Arc::ptr_eq(&evaluation.evaluator.rules, &self.runtime.0.rules.read()))
    }

    pub(super) fn evaluator(&self) -> Arc<Evaluator> {
        let shared = &self.runtime.0;
        let folders = self.lineage().filter_map(|call| call.tool.as_ref()?.folder.clone());
        let mut confined: Vec<_> = folders.collect();
        confined.reverse();
        let book = shared.rules.read().clone();
        Arc::new(Evaluator::new(shared.paths.clone(), book, confined, self.caller.saved.clone()))
    }

    pub(super) fn files_for(&self, evaluator: Arc<Evaluator>, grant: Grant) -> Files {
        let limits = self.tool.as_ref().map_or(&self.runtime.0.limits, |tool| &tool.limits).clone();
        let caller = self.caller.clone();
        let cancel = self.cancel().clone();
        Files {
            evaluator,
            grant: Arc::new(grant),
            caller,
            limits,
            cancel,
            arrived: self.arrived,
            mask: self.runtime.0.mask.clone(),
            saved: self.runtime.0.saved.clone(),
        }
    }

    fn granted(&self) -> Grant {
        self.state.lock().files.as_ref().map(|files| Grant::clone(&files.grant)).unwrap_or_default()
    }

    /// What the call is going to touch, as far as can be told before the calls ahead of it run.
    pub(super) fn forecast(&self, effects: &Effects) -> Footprint {
        let evaluator = self.evaluator();
        self.footprint(&if evaluator.paths.mounts.has_guest() {
            evaluator.claims_as_spelled(effects)
        } else {
            evaluator.claims(effects).unwrap_or_default()
        })
    }

    fn footprint(&self, claims: &[ResolvedEffect]) -> Footprint {
        let mut effects = Vec::new();
        for claim in claims.iter().filter(|claim| claim.effect != Effect::Delegate) {
            effects.push(claim.effect.clone());
            // A call that goes through a link depends on that link too.
            let alias = claim.route.as_ref().and_then(|(_, place)| place.alias.clone());
            effects.extend(alias.map(|alias| claim.effect.at(alias)));
        }
        let exclusive =
            self.tool.as_ref().is_some_and(|tool| !tool.tool.spec().is_parallelizable());
        Footprint { effects, exclusive }
    }

    pub(super) fn release(&self) {
        let lease = self.state.lock().lease.take();
        drop(lease);
    }

    /// Takes up a place again for the effects that were granted.
    pub(super) async fn resume(&self) -> Result<bool> {
        self.acquire(&self.granted().claims).await
    }

    /// Waits for the call's turn, and says whether that took any waiting.
    async fn acquire(&self, claims: &[ResolvedEffect]) -> Result<bool> {
        // Nobody waits for one place while holding another, so there can be no deadlock.
        self.release();
        let shared = &self.runtime.0;
        let footprint = self.footprint(claims);
        let only_delegates =
            !claims.is_empty() && footprint.effects.is_empty() && !footprint.exclusive;
        if only_delegates {
            return Ok(false);
        }
        let place = self.state.lock().place.clone();
        let mut waited = false;
        if let Some(place) = place {
            place.widen(&footprint);
            // The calls ahead may all have ended since this one was decided.
            waited = true;
            let _paused = self.clock.pause();
            place.turn().await;
        }

        let mut wait = pin!(async {
            let ticket = shared.queue.join(footprint);
            ticket.turn().await;
            let slot =
                shared.slots.clone().acquire_owned().await.map_err(|_| Error::cancelled())?;
            Result::Ok(Lease { _ticket: ticket, _slot: slot })
        });
        let lease = match (&mut wait).now_or_never() {
            Some(lease) => lease,
            None => {
                waited = true;
                let limit = shared.limits.timeout;
                let _paused = self.clock.pause();
                tokio::time::timeout(limit, wait).await.unwrap_or_else(|_| {
                    let message =
                        format!("The call waited {limit:?} for earlier ones, and did not run.");
                    Err(Error::new(ErrorKind::Timeout, message))
                })
            }
        }?;
        let mut state = self.state.lock();
        // The end of the call cancels it first, so a lease cannot be left behind.
        self.cancel().check()?;
        state.lease = Some(Arc::new(lease));
        Ok(waited)
    }
}
