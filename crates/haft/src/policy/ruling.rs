//! How rules and defaults come to one answer, whatever they are about.

use std::sync::Arc;

use super::{
    Cause, Mode, Rule, Topic, Verdict,
    rules::{CompiledRules, Matched},
};

/// An answer, and the rule or default behind it.
pub(super) type Ruling = (Verdict, Cause);

/// Deny beats ask, ask beats allow, and an ask rule never loosens a default that denies.
pub(super) fn by_rules(matched: Matched<'_>, default: impl FnOnce() -> Ruling) -> Ruling {
    let by = |verdict, rule: &Arc<Rule>| (verdict, Cause::Rule(verdict, rule.clone()));
    if let Some(rule) = matched.deny {
        return by(Verdict::Deny, rule);
    }
    let otherwise = matched.allow.map_or_else(default, |rule| by(Verdict::Allow, rule));
    match matched.ask {
        Some(rule) if otherwise.0 != Verdict::Deny => by(Verdict::Ask, rule),
        _ => otherwise,
    }
}

/// What the user has put in place of the mode's default for a topic.
pub(super) fn users_default(rules: &CompiledRules, topic: Topic) -> Option<Ruling> {
    rules.default(topic).map(|verdict| (verdict, Cause::Default(topic, verdict)))
}

/// The mode's default for anything that reaches beyond the workspace and its sandbox.
pub(super) fn beyond_workspace(rules: &CompiledRules, cause: Cause) -> Ruling {
    match rules.mode() {
        Mode::ReadOnly => (Verdict::Deny, cause),
        Mode::Ask | Mode::Workspace => (Verdict::Ask, cause),
        Mode::Unrestricted => (Verdict::Allow, Cause::Inside(Mode::Unrestricted)),
    }
}
