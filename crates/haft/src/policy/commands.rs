//! Deciding commands, and the wider grants that they ask for.

use std::{net::IpAddr, path::Path};

use super::{
    Access, Cause, Evaluator, Finding, Mode, Question, Subject, Topic, Verdict,
    evaluator::{Ruling, by_rules},
    rules::shell::{
        Simple, {self},
    },
};
use crate::{
    Effect,
    net::{Endpoint, Range},
    wording::clip,
};

impl Evaluator {
    /// Adds what the policy finds about an effect of a command.
    pub(super) fn command_effect(&self, effect: &Effect, findings: &mut Vec<Finding>) {
        let mut add =
            |subject, (verdict, cause)| findings.push(Finding::new(verdict, subject, cause));
        match effect {
            Effect::Run { command, sandboxed, configured } => {
                self.line(command, *sandboxed, *configured, findings)
            }
            Effect::Net { host, port } => {
                let endpoint = Endpoint { host: host.clone(), port: *port };
                add(Subject::Host(endpoint.clone()), self.host(&endpoint, None));
            }
            Effect::Expose { port } => {
                let mut matched = self
                    .rules
                    .host(&Endpoint { host: Endpoint::LOCALHOST.into(), port: Some(*port) }, None);
                // A rule that lets a port in does not also publish one.
                matched.allow = None;
                add(Subject::Port(*port), by_rules(matched, || self.wider(Cause::Publishes)));
            }
            Effect::Credentials { path } => {
                let mut matched = self.rules.read.matches(path, path, path.is_dir(), false);
                matched.allow = matched.named;
                add(
                    Subject::Path(Access::Read, path.clone()),
                    by_rules(matched, || self.wider(Cause::Credentials)),
                );
            }
            _ => {}
        }
    }

    fn line(&self, line: &str, sandboxed: bool, configured: bool, findings: &mut Vec<Finding>) {
        let mode = self.rules.mode();
        let usual = || match self.replaced(Topic::Run) {
            // The host chose the program, and the default for unknown effects covers it.
            _ if configured && !sandboxed => (Verdict::Allow, Cause::Offered),
            Some(replaced) if !configured => replaced,
            _ => {
                (if mode == Mode::Ask { Verdict::Ask } else { Verdict::Allow }, Cause::Inside(mode))
            }
        };
        let unsandboxed = || {
            let reason = self.paths.guarantees().reason;
            let cause = Cause::Unsandboxed(reason.unwrap_or("the call asks for that".into()));
            self.replaced(Topic::Unsandboxed).unwrap_or_else(|| self.wider(cause))
        };
        let needs_leave = !sandboxed && !configured;
        let mut add = |topic, text: &str, pattern: Option<String>, (verdict, cause): Ruling| {
            let finding = Finding::new(
                verdict,
                Subject::Command { topic, text: text.to_owned(), pattern },
                cause,
            );
            // A long script says the same things over and over.
            if !findings.iter().rev().take(50).any(|earlier| *earlier == finding) {
                findings.push(finding);
            }
        };

        let commands = match shell::parse(line) {
            Ok(script) => script.commands,
            Err(reason) => {
                let unchecked = mode == Mode::Unrestricted && !self.rules.restricts_commands();
                let unsure = (
                    if unchecked { Verdict::Allow } else { Verdict::Ask },
                    Cause::Unparsed(clip(&reason, 200).into()),
                );
                add(
                    Topic::Run,
                    line,
                    None,
                    Some(usual()).filter(|usual| usual.0 == Verdict::Deny).unwrap_or(unsure),
                );
                if needs_leave {
                    add(Topic::Unsandboxed, line, None, unsandboxed());
                }
                return;
            }
        };
        for command in &commands {
            // A rule for a program that is only known at run time would allow everything.
            let text = command.text();
            let pattern = Some(command.narrowest_pattern()).filter(|pattern| pattern != "*");
            let mut decide = |topic, default: &dyn Fn() -> Ruling| {
                let (matched, maybe) = self.rules.command(topic, command);
                let ruling = match (by_rules(matched, default), maybe) {
                    ((Verdict::Allow, _), Some(rule)) => {
                        (Verdict::Ask, Cause::MayMatch(rule.clone()))
                    }
                    (ruling, _) => ruling,
                };
                if command.needs_allowing()
                    || matches!(
                        ruling,
                        (Verdict::Ask | Verdict::Deny, Cause::Rule(..) | Cause::MayMatch(_))
                    )
                {
                    add(topic, &text, pattern.clone(), ruling);
                }
                matched.named.is_some()
            };
            let named = decide(Topic::Run, &usual);
            if needs_leave {
                decide(Topic::Unsandboxed, &unsandboxed);
            }
            if let Some(danger) =
                self.danger(command).filter(|_| !named && mode != Mode::Unrestricted)
            {
                add(Topic::Run, &text, pattern, self.wider(Cause::Destructive(danger)));
            }
        }
    }

    fn danger(&self, command: &Simple) -> Option<&'static str> {
        let exists = |word: &str| {
            let path = crate::call::path::normalize(&self.cwd().join(Path::new(word)));
            matches!(self.paths.mounts.stat(&path), Ok(Some(_)))
        };
        command.danger(&exists)
    }

    /// Decides a command's connection to a host, as far as its name tells.
    fn host(&self, endpoint: &Endpoint, method: Option<&str>) -> Ruling {
        self.host_or(endpoint, method, |_| self.wider(Cause::Network))
    }

    /// Decides a connection that a running command makes, first by name and then for each
    /// `address` of that name. Nobody can be asked now, so a refusal says how to ask next time.
    pub(crate) fn connection(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
        address: Option<IpAddr>,
        settled: &[Question],
    ) -> Result<(), String> {
        let decide = |endpoint: &Endpoint| {
            let (verdict, cause) = self.host(endpoint, method);
            let approved = |question: &Question| matches!(&question.subject, Subject::Host(own) if own.covers(endpoint));
            let approved = verdict == Verdict::Ask && settled.iter().any(approved);
            (
                Finding::new(
                    if approved { Verdict::Allow } else { verdict },
                    Subject::Host(endpoint.clone()),
                    cause,
                ),
                approved,
            )
        };
        let (mut finding, approved) = decide(endpoint);
        if let Some(address) = address.filter(|_| finding.verdict == Verdict::Allow) {
            let (by_address, _) = decide(&Endpoint::at(address, endpoint.port));
            // Whoever names a host may mean one on their own network, but not this very machine.
            let stands = match Range::of(address) {
                Range::Public => true,
                Range::Private => approved || self.rules.host(endpoint, method).named.is_some(),
                Range::Loopback | Range::LinkLocal => false,
            };
            if !stands || matches!(by_address.question.cause, Cause::Rule(..)) {
                finding = by_address;
            }
        }
        match (&finding.question.subject, finding.verdict) {
            (_, Verdict::Allow) => Ok(()),
            (Subject::Host(refused), Verdict::Ask) => Err(format!(
                "The sandbox blocked {refused}. To ask for it, run the command again with allow_hosts: [\"{refused}\"]."
            )),
            _ => Err(finding.sentence(self.cwd())),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Runtime;
    use crate::policy::Rules;

    use super::*;

    #[test]
    fn the_address_that_a_name_leads_to_is_decided_too() {
        let rules =
            Rules::default().allow("net(*.org)").allow("net(registry.corp)").deny("net(10.9.9.9)");
        let runtime = Runtime::builder().rules(rules).build().unwrap();
        for (host, address, allowed) in [
            ("a.org:443", "93.184.216.34", true),
            ("a.com:443", "93.184.216.34", false),
            ("a.org:443", "10.0.0.1", false),
            ("a.org:443", "::ffff:127.0.0.1", false),
            ("registry.corp:443", "10.0.0.1", true),
            ("registry.corp:443", "10.9.9.9", false),
            ("registry.corp:443", "127.0.0.1", false),
            ("registry.corp:443", "169.254.1.1", false),
        ] {
            let decided = runtime.plain_evaluator().connection(
                &Endpoint::parse(host).unwrap(),
                None,
                address.parse().ok(),
                &[],
            );
            assert_eq!(decided.is_ok(), allowed, "{host} at {address}");
        }
    }
}
