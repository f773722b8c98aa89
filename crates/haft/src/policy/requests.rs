//! Deciding HTTP requests: first by the name, and then by each address that it leads to.

use super::{
    Cause, Evaluator, Finding, Mode, Subject, Verdict,
    evaluator::{Ruling, by_rules},
};
use crate::{
    Effect,
    net::{Endpoint, Range},
};

impl Evaluator {
    /// Adds what the policy finds about an effect, if it is a request.
    pub(super) fn request_effect(&self, effect: &Effect, findings: &mut Vec<Finding>) {
        let Effect::Http { method, host, port, address, write, configured } = effect else {
            return;
        };
        let decide = |endpoint: &Endpoint| {
            if *configured {
                by_rules(self.rules.host(endpoint, Some(method)), || {
                    (Verdict::Allow, Cause::Fixed("the host configured it"))
                })
            } else {
                self.host_or(endpoint, Some(method), |range| self.web_default(range, *write))
            }
        };
        let named = Endpoint { host: host.clone(), port: Some(*port) };
        let by_name = decide(&named);
        let (endpoint, name, (verdict, cause)) = match *address {
            None => (named, None, by_name),
            Some(address) => {
                let endpoint = Endpoint::at(address, Some(*port));
                let by_address = decide(&endpoint);
                // Whoever names a host may mean one on their own network, but not this very machine.
                let name_covers_it = match Range::of(address) {
                    Range::Public => true,
                    Range::Private => self.rules.host(&named, Some(method)).named.is_some(),
                    Range::Loopback | Range::LinkLocal => false,
                };
                // A rule that matches both, as `net(*)` does, has had its say on the name.
                let is_settled = match by_address.1 {
                    Cause::Rule(..) => name_covers_it && by_address == by_name,
                    _ => name_covers_it,
                };
                if is_settled {
                    return;
                }
                (endpoint, Some(named.host), by_address)
            }
        };
        let subject = Subject::Request { method: method.clone(), endpoint, name };
        let finding = Finding::new(verdict, subject, cause);
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    fn web_default(&self, range: Range, writes: bool) -> Ruling {
        match (range, self.rules.mode()) {
            (Range::Public, mode) if writes => self.wider(Cause::Sends(mode)),
            // Even reading tells the server whatever is in the URL.
            (Range::Public, mode @ Mode::ReadOnly) => (Verdict::Ask, Cause::PublicWeb(mode)),
            (Range::Public, mode) => self.wider(Cause::PublicWeb(mode)),
            (_, mode) => self.wider(Cause::NotPublic(mode)),
        }
    }
}

#[cfg(test)]
mod tests {
    use Verdict::{Allow, Ask, Deny};

    use super::*;
    use crate::policy::{Rules, Topic};
    use crate::{
        Runtime,
        net::{Method, Request},
    };

    /// What the policy adds once `url` turns out to lead to `address`. Nothing is looked up.
    fn by_address(rules: &Rules, url: &str, address: &str) -> Verdict {
        let evaluator = Runtime::builder().rules(rules.clone()).build().unwrap().plain_evaluator();
        let effect = Request::new(Method::Get, url).unwrap().effect(address.parse().ok());
        let mut findings = Vec::new();
        evaluator.request_effect(&effect, &mut findings);
        findings.first().map_or(Allow, |finding| finding.verdict)
    }

    #[test]
    fn the_address_that_a_name_leads_to_is_decided_too() {
        let named = Rules::default()
            .allow("net(GET *)")
            .allow("net(wiki.corp)")
            .deny("net(10.9.*)")
            .ask("net(203.0.113.7)");
        let open = Rules::default().with_default(Topic::Net, Allow);
        let strict = Rules::default().with_default(Topic::Net, Deny).allow("net(*.example)");
        let asking = Rules::default().ask("net(*)");
        let read_only = Rules::new(Mode::ReadOnly).allow("net(*)");
        for (rules, url, address, verdict) in [
            (&named, "a.example", "203.0.113.1", Allow),
            (&named, "a.example", "203.0.113.7", Ask),
            (&named, "a.example", "10.0.0.1", Ask),
            (&named, "a.example", "::ffff:127.0.0.1", Ask),
            (&named, "a.example", "fe80::1", Deny),
            (&named, "wiki.corp", "10.0.0.1", Allow),
            (&named, "wiki.corp", "10.9.9.9", Deny),
            (&named, "wiki.corp", "127.0.0.1", Ask),
            (&named, "wiki.corp", "169.254.1.1", Deny),
            (&open, "a.example", "192.168.0.1", Ask),
            (&strict, "a.example", "203.0.113.1", Allow),
            (&strict, "a.example", "192.168.0.1", Deny),
            (&asking, "a.example", "203.0.113.1", Allow),
            (&asking, "a.example", "10.0.0.1", Ask),
            (&read_only, "a.example", "10.0.0.1", Deny),
            (&Rules::new(Mode::Unrestricted), "a.example", "169.254.1.1", Allow),
        ] {
            assert_eq!(by_address(rules, url, address), verdict, "{url} at {address}: {rules}");
        }
    }
}
