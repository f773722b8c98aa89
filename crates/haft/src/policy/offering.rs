//! Telling the tools that could do nothing under the rules, and so are not worth a model's attention.

use super::{Mode, Topic, Verdict, rules::CompiledRules};
use crate::{Spec, call::Need};

/// Whether every call to a tool would be denied, whatever its arguments.
pub(crate) fn is_always_denied(rules: &CompiledRules, spec: &Spec) -> bool {
    let is_read_only = rules.mode() == Mode::ReadOnly;
    let by_name = rules.tool(spec.name(), spec.category());
    // What an imported tool does is not known, unless it says that it only reads.
    let changes_the_unknown = spec.category() == "mcp" && !spec.is_read_only();
    let by_default = is_denied_by_default(rules, Topic::Tool, is_read_only && changes_the_unknown);
    by_name.deny.is_some()
        || (by_name.allow.is_none() && by_default)
        || match spec.need {
            Need::Writable => is_closed(rules, Topic::Write, is_read_only),
            Need::Disk if spec.category() == "commands" => is_closed(rules, Topic::Run, false),
            Need::Web => is_closed(rules, Topic::Net, false),
            _ => false,
        }
}

/// Whether all that a topic is about is denied.
fn is_closed(rules: &CompiledRules, topic: Topic, mode_denies: bool) -> bool {
    rules.patterns(Verdict::Deny, topic).any(|pattern| matches!(pattern, "*" | "**"))
        || (is_denied_by_default(rules, topic, mode_denies)
            && rules.patterns(Verdict::Allow, topic).next().is_none())
}

fn is_denied_by_default(rules: &CompiledRules, topic: Topic, mode_denies: bool) -> bool {
    rules.default(topic).map_or(mode_denies, |verdict| verdict == Verdict::Deny)
}
