//! Finding the rules and choices of a runtime that name an imported tool, and match none.
//!
//! They cannot be refused when the runtime is built, since its servers have not listed their tools
//! by then, and may add one later.

use super::Client;
use crate::{
    Runtime,
    policy::{Rules, rules::CompiledRules},
    runtime::IMPORTED,
    wording::nearest,
};

impl Client {
    /// A warning for each `tool(server__x)` rule and `require_approval` of `runtime` that matches no
    /// tool, and the same for `chosen`, the names that it was told to include or exclude. Nothing is
    /// said of a server that has not listed its tools.
    #[doc(hidden)]
    pub fn unmatched(&self, runtime: &Runtime, chosen: &[String]) -> Vec<String> {
        let mut tools: Vec<String> =
            runtime.scope().names().into_iter().map(str::to_owned).collect();
        let mut unlisted_servers = Vec::new();
        for server in self.0.servers() {
            match &server.state.borrow().report {
                Some(report) => tools.extend(report.listed.iter().cloned()),
                None => unlisted_servers.push(server.name.as_str()),
            }
        }

        let mut warnings = Vec::new();
        let mut check = |subject: String, pattern: &str, matches: &dyn Fn(&str) -> bool| {
            let Some((prefix, _)) = pattern.split_once("__") else { return };
            let is_about = rule_matcher(prefix);
            if unlisted_servers.iter().any(|server| is_about(server))
                || runtime.tool(pattern).is_some()
                || tools.iter().any(|tool| matches(tool))
            {
                return;
            }
            let mut warning = format!("{subject} names no tool.");
            if let Some(meant) = nearest(pattern, tools.iter().map(String::as_str)) {
                warning += &format!(" Did you mean `{meant}`?");
            }
            warnings.push(warning);
        };

        let rules = runtime.rules();
        for (_, rule) in rules.iter() {
            if let Some(pattern) = tool_pattern(rule) {
                check(format!("The rule `{rule}`"), pattern, &rule_matcher(pattern));
            }
        }
        for name in &rules.need_approval {
            check(format!("`require_approval` has `{name}`, which"), name, &rule_matcher(name));
        }
        for name in chosen {
            let matches = |tool: &str| match name.strip_suffix('*') {
                Some(start) => tool.starts_with(start),
                None => tool == name,
            };
            check(format!("The choice of tools has `{name}`, which"), name, &matches);
        }
        warnings
    }
}

/// What is between the brackets, if this is a rule about tools.
fn tool_pattern(rule: &str) -> Option<&str> {
    let (topic, pattern) = rule.strip_suffix(')')?.split_once('(')?;
    topic.trim().eq_ignore_ascii_case("tool").then_some(pattern.trim())
}

/// Says whether `tool(pattern)` matches a name. It asks the policy, so that the two cannot differ.
fn rule_matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let rules = CompiledRules::new(Rules::default().deny(format!("tool({pattern})")), "/".as_ref());
    move |name| rules.as_ref().is_ok_and(|rules| rules.tool(name, IMPORTED).deny.is_some())
}
