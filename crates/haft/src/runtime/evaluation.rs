//! Steps 2 and 3: what a call's effects really are, and what the policy says to them.

use std::{path::Path, sync::Arc, time::Instant};

use super::{call_state::CallState, guarded};
use crate::{
    Effect, Effects, Error, Result,
    call::{
        GitNeed,
        path::{normalize, show_given},
        secrets::Mask,
        spelling::escaped,
    },
    net::Endpoint,
    policy::{
        Cause, Decision, Evaluator, Finding, Mode, Question, Request, ResolvedEffect, Subject,
        Verdict, decide_call,
    },
};

/// Effects as they really are: paths are resolved, and a command that cannot be confined says so.
pub(super) struct Declared {
    evaluator: Arc<Evaluator>,
    effects: Vec<ResolvedEffect>,
    /// Why commands cannot be wholly confined, if the call has one and they cannot.
    sandbox_gap: Option<String>,
}

/// Some effects, and what the policy found about them.
pub(super) struct Evaluation {
    pub(super) evaluator: Arc<Evaluator>,
    pub(super) effects: Vec<ResolvedEffect>,
    pub(super) findings: Vec<Finding>,
}

/// Whether declaring or deciding these may block.
pub(super) fn needs_io(effects: &Effects) -> bool {
    let is_command = |effect: &Effect| matches!(effect, Effect::Run { .. } | Effect::Git { .. });
    let needs_a_look = |effect: &Effect| is_command(effect) || on_the_loopback(effect).is_some();
    effects.iter().any(|effect| effect.path().is_some() || needs_a_look(effect))
}

/// Where a request goes, if the model has sent it to this machine.
pub(super) fn on_the_loopback(effect: &Effect) -> Option<Endpoint> {
    let Effect::Http { host, port, configured: false, .. } = effect else { return None };
    Some(Endpoint { host: host.clone(), port: Some(*port) }).filter(Endpoint::is_loopback)
}

pub(super) fn declare(call: &CallState, effects: &Effects) -> Result<Declared> {
    let backend = &call.shared().backend;
    let evaluator = Arc::new(call.evaluator());
    let shared = call.shared();
    let is_command = effects.iter().any(|effect| matches!(effect, Effect::Run { .. }));
    let is_remote = |path: &Path| {
        let mount = evaluator.paths.mounts.find(&normalize(&evaluator.cwd().join(path)));
        mount.is_some_and(|mount| mount.is_remote)
    };
    if is_command || effects.iter().filter_map(Effect::path).any(is_remote) {
        shared.survey.take_in(|| backend.secrets_elsewhere())?;
    }
    let needs_io = needs_io(effects);
    if needs_io {
        evaluator.paths.mounts.check_roots()?;
    }
    if needs_io || !shared.survey.has_begun() {
        // A process that makes one call has no use for watches, unless its command will have them.
        let dir_cache =
            Some(&*shared.dir_cache).filter(|_| is_command || shared.survey.has_begun());
        shared.survey.refresh(Instant::now(), &evaluator, dir_cache, &shared.mask);
    }
    let mut resolved = Vec::new();
    let mut sandbox_gap = None;
    for effect in effects.iter() {
        match effect {
            // The guard sees what the change is, and asks only if it could run code.
            Effect::Git { need: GitNeed::Config, .. } if backend.guarantees()?.listens() => {}
            Effect::Git { cwd, need } => {
                let cwd = evaluator.resolve(cwd, true)?.path;
                for effect in backend.git_effects(&cwd, need)? {
                    resolved.push(resolve_for_git(&evaluator, effect)?);
                }
            }
            // The host's own unconfined programs have nothing to do with the sandbox.
            Effect::Run { command, sandboxed, configured } if *sandboxed || !*configured => {
                let guarantees = backend.guarantees()?;
                let is_let_out = !configured && evaluator.rules.mode() == Mode::Unrestricted;
                let effect = if guarantees.confines && !is_let_out {
                    effect.clone()
                } else {
                    Effect::Run { command: command.clone(), sandboxed: false, configured: false }
                };
                let is_contained = matches!(effect, Effect::Run { sandboxed: true, .. })
                    && guarantees.listens()
                    && shared.journal.as_ref().is_some_and(|journal| journal.is_shared());
                resolved.push(ResolvedEffect { is_contained, ..ResolvedEffect::as_it_is(effect) });
                sandbox_gap = guarantees.reason;
            }
            Effect::Expose { .. } => {
                let is_contained = backend.guarantees()?.shares_loopback;
                resolved.push(ResolvedEffect {
                    is_contained,
                    ..ResolvedEffect::as_it_is(effect.clone())
                });
            }
            _ => {
                let is_own_server = on_the_loopback(effect).and_then(|it| call.own_server(&it));
                let effect = resolve(call, &evaluator, effect, &resolved)?;
                if !is_command {
                    mention_additions(call, &evaluator, &effect);
                }
                resolved.push(ResolvedEffect { is_contained: is_own_server.is_some(), ..effect });
            }
        }
    }
    Ok(Declared { evaluator, effects: resolved, sandbox_gap })
}

/// Follows an effect's path, to a look-alike if need be. A write that a running tool requests, as
/// `undo` does, has a real path, and must reach no other file.
fn resolve(
    call: &CallState,
    evaluator: &Evaluator,
    effect: &Effect,
    earlier: &[ResolvedEffect],
) -> Result<ResolvedEffect> {
    let is_running = call.state.lock().files.is_some();
    if is_running && effect.writes() {
        return ResolvedEffect::new(evaluator, effect);
    }
    let meant = ResolvedEffect::as_meant(evaluator, effect)?;
    let is_respelled = meant.route.as_ref().is_some_and(|(_, to)| to.respelled.is_some());
    if is_respelled && earlier.iter().any(|earlier| earlier.is_renamed_by(&meant)) {
        return ResolvedEffect::new(evaluator, effect);
    }
    Ok(meant)
}

/// File tools find each file that commands have added to a package store, but list only the user's.
fn mention_additions(call: &CallState, evaluator: &Evaluator, resolved: &ResolvedEffect) {
    if let (Effect::Read { .. }, Some((_, folder))) = (&resolved.effect, &resolved.route)
        && folder.is_folder
        && evaluator.view.has_additions(&folder.path)
    {
        let note =
            "This leaves out what commands have added to the folder. A command can list that.";
        let notes = &mut call.state.lock().notes;
        if !notes.iter().any(|own| own == note) {
            notes.push(note.to_owned());
        }
    }
}

/// Its path is the repository's, and not something that a model spelled, so it may be absolute.
fn resolve_for_git(evaluator: &Evaluator, effect: Effect) -> Result<ResolvedEffect> {
    let Some(path) = effect.path() else { return Ok(ResolvedEffect::as_it_is(effect)) };
    let resolved = evaluator.paths.mounts.resolve(path, true)?;
    Ok(ResolvedEffect::leading_to(&effect, resolved.path.clone(), resolved))
}

/// Applies the rules, and then the host's own policies.
pub(super) fn decide(call: &CallState, declared: Declared) -> Result<Evaluation> {
    let Declared { evaluator, effects, sandbox_gap } = declared;
    let shared = call.shared();
    let tool = call.tool()?;
    let spec = tool.tool.spec();
    let findings = decide_call(&evaluator, &tool.name, spec, &effects, sandbox_gap.as_deref());
    let mut evaluation = Evaluation { evaluator, effects, findings };
    if evaluation.verdict() == Verdict::Deny
        || (shared.policies.is_empty() && shared.mask.is_empty())
    {
        return Ok(evaluation);
    }

    let arguments = call.state.lock().arguments.clone();
    let effects = evaluation.plain_effects();
    if effects.iter().any(Effect::writes)
        && let Some(mask) = shared.mask.found_in(&arguments)
    {
        return Err(Mask::refusal(&mask));
    }
    let request =
        Request { caller: call.caller.name(), spec, arguments: &arguments, effects: &effects };
    for policy in &shared.policies {
        let decision = guarded("A policy", || Ok(policy.decide(&request)))?;
        evaluation.add(&tool.name, decision);
    }
    Ok(evaluation)
}

/// Applies the policy that the call has brought, and says whether there was one to wait for. If it
/// fails or takes too long, that is a refusal.
pub(super) async fn consult(call: &CallState, evaluation: &mut Evaluation) -> Result<bool> {
    let Some(policy) = call.hooks.policy.as_ref().filter(|_| evaluation.verdict() != Verdict::Deny)
    else {
        return Ok(false);
    };
    // Later calls are not to wait for it, and it may make one itself.
    let arrival = call.state.lock().arrival.take();
    drop(arrival);
    let tool = call.tool()?;
    let deciding = policy.decide(&Request {
        caller: call.caller.name(),
        spec: tool.tool.spec(),
        arguments: &call.masked_arguments(),
        effects: &evaluation.plain_effects(),
    });
    let limit = call.shared().limits.callback_timeout;
    let _paused = call.clock.pause();
    let decision = match tokio::time::timeout(limit, deciding).await {
        Ok(Ok(decision)) => decision,
        Ok(Err(error)) => Decision::guide(format!("the host's policy failed ({error})")),
        Err(_) => Decision::guide(format!("the host's policy gave no answer within {limit:?}")),
    };
    evaluation.add(&tool.name, decision);
    Ok(true)
}

impl Evaluation {
    fn add(&mut self, tool: &Arc<str>, decision: Decision) {
        if decision.verdict != Verdict::Allow {
            let ruling = (decision.verdict, Cause::Policy(decision.reason));
            self.findings.push(Finding::new(Subject::Tool(tool.clone()), ruling));
        }
    }

    /// For what a call turns out to need while it runs.
    pub(super) fn asking(
        evaluator: Arc<Evaluator>,
        questions: impl IntoIterator<Item = Question>,
    ) -> Evaluation {
        let finding = |question| Finding { verdict: Verdict::Ask, question };
        let findings = questions.into_iter().map(finding).collect();
        Evaluation { evaluator, effects: Vec::new(), findings }
    }

    /// The strictest.
    pub(super) fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow)
    }

    pub(super) fn refusal(&self) -> Error {
        self.evaluator.refusal(&self.findings)
    }

    pub(super) fn questions(&self) -> impl Iterator<Item = Question> {
        self.findings.iter().map(|finding| finding.question.clone())
    }

    /// Gives the real name of each file that the call spelled otherwise, since a command needs it.
    pub(super) fn mention_real_names(&self, call: &CallState) {
        for (given, to) in self.effects.iter().flat_map(|resolved| &resolved.route) {
            let Some(meant) = &to.respelled else { continue };
            let real = show_given(self.evaluator.cwd(), meant);
            let given = show_given(self.evaluator.cwd(), given);
            if given == real || given == escaped(&real) {
                continue;
            }
            let note = if real.is_ascii() {
                format!("The real name is `{real}`, in plain ASCII.")
            } else {
                format!("The real name is `{real}`, spelled `{}`.", escaped(&real))
            };
            let notes = &mut call.state.lock().notes;
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }

    pub(super) fn plain_effects(&self) -> Effects {
        Effects::none().with_all(self.effects.iter().map(|resolved| resolved.effect.clone()))
    }

    /// Whether `effects` still lead where they did, under the same rules.
    pub(super) async fn still_stands(
        &self,
        call: &Arc<CallState>,
        effects: &Effects,
    ) -> Result<bool> {
        let own = effects.clone();
        let now = call.inspect(needs_io(effects), move |call| declare(call, &own)).await?;
        Ok(now.effects == self.effects && Arc::ptr_eq(&now.evaluator.rules, &self.evaluator.rules))
    }
}
