//! Deciding a command line, one command at a time.

use std::path::Path;

use super::{
    Cause, Evaluator, Finding, Mode, Subject, Topic, Verdict,
    rules::CompiledRules,
    ruling::{Ruling, beyond_workspace, by_rules, users_default},
};
use crate::{
    call::path,
    store::{Kind, Zone},
    wording::clip,
};
use haft_shell::Simple;

/// A long script says the same things over and over. A finding is left out if it is among this
/// many before it.
const RECENT: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) text: &'a str,
    pub(super) is_sandboxed: bool,
    /// Whether the host chose its program.
    pub(super) is_configured: bool,
    /// Whether undo can take back all that it does to the workspace.
    pub(super) can_be_undone: bool,
}

/// Adds what the policy finds about a line. `sandbox_gap` is why commands cannot be wholly confined,
/// if they cannot.
pub(super) fn decide_line(
    evaluator: &Evaluator,
    line: Line<'_>,
    sandbox_gap: Option<&str>,
    findings: &mut Vec<Finding>,
) {
    let rules = &*evaluator.rules;
    let mut defaults = vec![(Topic::Run, run_default(rules, line))];
    if !line.is_sandboxed && !line.is_configured {
        let cause = Cause::Unsandboxed(sandbox_gap.unwrap_or("the call asks for that").to_owned());
        let default = users_default(rules, Topic::Unsandboxed);
        defaults.push((Topic::Unsandboxed, default.unwrap_or(beyond_workspace(rules, cause))));
    }

    let commands = match haft_shell::parse(line.text) {
        Ok(script) => script.commands,
        Err(reason) => {
            for (topic, mut ruling) in defaults {
                if topic == Topic::Run && ruling.0 != Verdict::Deny {
                    ruling = unparsed(rules, &reason);
                }
                let subject = Subject::Command { topic, text: line.text.to_owned(), pattern: None };
                findings.push(Finding::new(subject, ruling));
            }
            return;
        }
    };
    for command in &commands {
        for finding in decide_command(evaluator, command, &defaults, line.can_be_undone) {
            if !findings.iter().rev().take(RECENT).any(|earlier| *earlier == finding) {
                findings.push(finding);
            }
        }
    }
}

fn decide_command(
    evaluator: &Evaluator,
    command: &Simple,
    defaults: &[(Topic, Ruling)],
    can_be_undone: bool,
) -> Vec<Finding> {
    let rules = &*evaluator.rules;
    // A rule for a program that is only known at run time would allow everything.
    let pattern = Some(command.narrowest_pattern()).filter(|pattern| pattern != "*");
    let subject =
        |topic| Subject::Command { topic, text: command.text(), pattern: pattern.clone() };

    let mut findings = Vec::new();
    let mut is_allowed_by_name = false;
    for (topic, default) in defaults {
        let (matched, may_match) = rules.command(*topic, command);
        is_allowed_by_name |= *topic == Topic::Run && matched.named.is_some();
        let ruling = match (by_rules(matched, || default.clone()), may_match) {
            ((Verdict::Allow, _), Some(rule)) => (Verdict::Ask, Cause::MayMatch(rule.clone())),
            (ruling, _) => ruling,
        };
        let is_restricted =
            matches!(ruling, (Verdict::Ask | Verdict::Deny, Cause::Rule(..) | Cause::MayMatch(_)));
        if command.needs_allowing() || is_restricted {
            findings.push(Finding::new(subject(*topic), ruling));
        }
    }

    // A word that cannot be looked up may be a path, which is the more dangerous reading.
    let may_exist = |word: &str| {
        let path = path::normalize(&evaluator.cwd().join(word));
        !matches!(evaluator.paths.mounts.stat(&path), Ok(None))
    };
    if !is_allowed_by_name
        && rules.mode() != Mode::Unrestricted
        && let Some(danger) = command.danger(&may_exist)
        && !(danger.is_local && can_be_undone && keeps_git_in_the_workspace(evaluator))
    {
        let ruling = beyond_workspace(rules, Cause::Destructive(danger.reason.to_owned()));
        findings.push(Finding::new(subject(Topic::Run), ruling));
    }
    findings
}

/// Whether what git does to the repository is recorded, as it is not if that lies outside. In
/// read-only mode it would only fail.
fn keeps_git_in_the_workspace(evaluator: &Evaluator) -> bool {
    let mounts = &evaluator.paths.mounts;
    let dot_git = |folder: &Path| mounts.stat(&folder.join(".git")).ok()?.map(|it| it.kind());
    let nearest = evaluator.cwd().ancestors().find_map(|it| Some((it, dot_git(it)?)));
    evaluator.rules.mode() != Mode::ReadOnly
        && nearest.is_none_or(|(folder, kind)| {
            kind == Kind::Folder && mounts.find(folder).is_some_and(|it| it.zone == Zone::Workspace)
        })
}

fn run_default(rules: &CompiledRules, line: Line<'_>) -> Ruling {
    let Line { is_sandboxed: sandboxed, is_configured: configured, .. } = line;
    let mode = rules.mode();
    match users_default(rules, Topic::Run) {
        // The host chose the program, and the default for unknown effects covers it.
        _ if configured && !sandboxed => (Verdict::Allow, Cause::Offered),
        Some(default) if !configured => default,
        _ if mode == Mode::Ask => (Verdict::Ask, Cause::Inside(mode)),
        _ => (Verdict::Allow, Cause::Inside(mode)),
    }
}

/// A line that cannot be parsed is asked about, unless no command at all is restricted.
fn unparsed(rules: &CompiledRules, reason: &str) -> Ruling {
    let cause = Cause::Unparsed(clip(reason, 200).into());
    if rules.mode() == Mode::Unrestricted && !rules.restricts_commands() {
        (Verdict::Allow, cause)
    } else {
        (Verdict::Ask, cause)
    }
}
