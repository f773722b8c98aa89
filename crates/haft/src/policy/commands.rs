//! Deciding a command line, one command at a time.

use super::{
    Cause, Evaluator, Finding, Mode, Subject, Topic, Verdict,
    rules::CompiledRules,
    ruling::{Ruling, beyond_workspace, by_rules, users_default},
};
use crate::{call::path, wording::clip};
use haft_shell::Simple;

/// A long script says the same things over and over. A finding is left out if it is among this
/// many before it.
const RECENT: usize = 50;

/// Adds what the policy finds about a line. `configured` is whether the host chose its program, and
/// `sandbox_gap` is why commands cannot be wholly confined, if they cannot.
pub(super) fn decide_line(
    evaluator: &Evaluator,
    line: &str,
    sandboxed: bool,
    configured: bool,
    sandbox_gap: Option<&str>,
    findings: &mut Vec<Finding>,
) {
    let rules = &*evaluator.rules;
    let mut defaults = vec![(Topic::Run, run_default(rules, sandboxed, configured))];
    if !sandboxed && !configured {
        let cause = Cause::Unsandboxed(sandbox_gap.unwrap_or("the call asks for that").to_owned());
        let default = users_default(rules, Topic::Unsandboxed);
        defaults.push((Topic::Unsandboxed, default.unwrap_or(beyond_workspace(rules, cause))));
    }

    let commands = match haft_shell::parse(line) {
        Ok(script) => script.commands,
        Err(reason) => {
            for (topic, mut ruling) in defaults {
                if topic == Topic::Run && ruling.0 != Verdict::Deny {
                    ruling = unparsed(rules, &reason);
                }
                let subject = Subject::Command { topic, text: line.to_owned(), pattern: None };
                findings.push(Finding::new(subject, ruling));
            }
            return;
        }
    };
    for command in &commands {
        for finding in decide_command(evaluator, command, &defaults) {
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
    {
        let ruling = beyond_workspace(rules, Cause::Destructive(danger));
        findings.push(Finding::new(subject(Topic::Run), ruling));
    }
    findings
}

fn run_default(rules: &CompiledRules, sandboxed: bool, configured: bool) -> Ruling {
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
