//! Deciding a whole call: its tool, and each of its effects.

use std::{path::PathBuf, sync::Arc};

use super::{
    Access, Cause, Evaluator, Finding, Mode, Subject, Topic, Verdict,
    commands::{Line, decide_line},
    lookalikes::respell,
    network::{decide_host, decide_publishing},
    requests::decide_request,
    rules::CompiledRules,
    ruling::{Ruling, beyond_workspace, by_rules, users_default},
};
use crate::{Effect, Extent, Result, Spec, net::Endpoint, store::ResolvedPath};

/// An effect whose path, if it has one, has been followed to where it really leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ResolvedEffect {
    pub(crate) effect: Effect,
    /// The path as the tool gave it, and where it leads.
    pub(crate) route: Option<(PathBuf, ResolvedPath)>,
    /// Whether it is a command whose changes can all be undone, a request to a command's server, or
    /// the publishing of a port that is on this machine anyway.
    pub(crate) is_contained: bool,
}

impl ResolvedEffect {
    pub(crate) fn new(evaluator: &Evaluator, effect: &Effect) -> Result<ResolvedEffect> {
        let Some((given, extent)) = effect.files() else {
            return Ok(ResolvedEffect::as_it_is(effect.clone()));
        };
        let follow = extent != Extent::Entry;
        let resolved = match effect {
            Effect::Read { .. } => evaluator.resolve_to_read(given, follow),
            Effect::Write { .. } => evaluator.resolve(given, follow),
            _ => evaluator.resolve_on_the_machine(given),
        }?;
        Ok(ResolvedEffect::leading_to(effect, given.to_owned(), resolved))
    }

    /// Like [`new`](ResolvedEffect::new), where a name that does not exist stands for the one that
    /// looks the same. A command's paths are its own to spell.
    pub(crate) fn as_meant(evaluator: &Evaluator, effect: &Effect) -> Result<ResolvedEffect> {
        if let Effect::Read { path: given, .. } | Effect::Write { path: given, .. } = effect
            && let Some(meant) = respell(evaluator, given)?
            && let Some((_, to)) = ResolvedEffect::new(evaluator, &effect.at(meant.clone()))?.route
        {
            let to = ResolvedPath { respelled: Some(meant), ..to };
            return Ok(ResolvedEffect::leading_to(effect, given.clone(), to));
        }
        ResolvedEffect::new(evaluator, effect)
    }

    /// Whether it removes the very file that `later` names by another spelling. That is a rename
    /// from one spelling to the other.
    pub(crate) fn is_renamed_by(&self, later: &ResolvedEffect) -> bool {
        let (Some((from, source)), Some((to, target))) = (&self.route, &later.route) else {
            return false;
        };
        matches!(self.effect, Effect::Write { extent: Extent::Entry, .. })
            && source.path == target.path
            && from.file_name() != to.file_name()
    }

    pub(crate) fn leading_to(effect: &Effect, given: PathBuf, to: ResolvedPath) -> ResolvedEffect {
        let effect = effect.at(to.path.clone());
        ResolvedEffect { effect, route: Some((given, to)), is_contained: false }
    }

    pub(crate) fn as_it_is(effect: Effect) -> ResolvedEffect {
        ResolvedEffect { effect, route: None, is_contained: false }
    }
}

/// What the policy finds about a call, the tool itself first.
///
/// `sandbox_gap` is why commands cannot be wholly confined, if they cannot.
pub(crate) fn decide_call(
    evaluator: &Evaluator,
    name: &Arc<str>,
    spec: &Spec,
    effects: &[ResolvedEffect],
    sandbox_gap: Option<&str>,
) -> Vec<Finding> {
    let rules = &*evaluator.rules;
    let tool = || Subject::Tool(name.clone());
    let is_opaque = effects.iter().any(|resolved| is_opaque(&resolved.effect));
    let ruling = by_rules(rules.tool(name, spec.category()), || tool_default(rules, is_opaque));
    let mut findings = vec![Finding::new(tool(), ruling)];

    for ResolvedEffect { effect, route, is_contained } in effects {
        if let Some((_, path)) = route {
            findings.extend(match effect {
                Effect::Write { .. } => evaluator.decide_path(path, Access::Write),
                Effect::SandboxWrite { .. } => {
                    evaluator.for_commands().decide_path(path, Access::Command)
                }
                Effect::SandboxRead { .. } => {
                    evaluator.for_commands().decide_path(path, Access::Read)
                }
                _ => evaluator.decide_path(path, Access::Read),
            });
            continue;
        }
        match effect {
            Effect::Run { command, sandboxed, configured } => {
                let line = Line {
                    text: command,
                    is_sandboxed: *sandboxed,
                    is_configured: *configured,
                    can_be_undone: *is_contained,
                };
                decide_line(evaluator, line, sandbox_gap, &mut findings)
            }
            Effect::Net { host, port } => findings.push(decide_host(
                rules,
                &Endpoint { host: host.clone(), port: *port },
                None,
            )),
            Effect::Expose { port } => {
                let finding = decide_publishing(rules, *port);
                findings
                    .extend((!is_contained || finding.verdict == Verdict::Deny).then_some(finding));
            }
            Effect::Credentials { path } => {
                let mut matched = rules.read.matches(path, path, path.is_dir(), false);
                matched.allow = matched.named;
                let ruling = by_rules(matched, || beyond_workspace(rules, Cause::Credentials));
                findings.push(Finding::new(Subject::Path(Access::Read, path.clone()), ruling));
            }
            Effect::Http { .. } => {
                if let Some(finding) = decide_request(rules, effect, *is_contained)
                    && !findings.contains(&finding)
                {
                    findings.push(finding);
                }
            }
            _ => {}
        }
    }

    if spec.needs_confirmation()
        || rules.needs_approval(name)
        || rules.needs_approval(spec.category())
    {
        findings.push(Finding::new(tool(), (Verdict::Ask, Cause::NeedsApproval)));
    }
    findings
}

/// Whether an effect may change things that no other rule can see.
fn is_opaque(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::Unknown
            | Effect::Resource { write: true, .. }
            | Effect::Run { sandboxed: false, configured: true, .. }
            | Effect::Http { write: true, configured: true, .. }
    )
}

fn tool_default(rules: &CompiledRules, is_opaque: bool) -> Ruling {
    let mode = rules.mode();
    users_default(rules, Topic::Tool).unwrap_or(match mode {
        _ if !is_opaque => (Verdict::Allow, Cause::Offered),
        Mode::ReadOnly => (Verdict::Deny, Cause::UnknownEffects(mode)),
        Mode::Ask => (Verdict::Ask, Cause::UnknownEffects(mode)),
        Mode::Workspace | Mode::Unrestricted => (Verdict::Allow, Cause::Inside(mode)),
    })
}
