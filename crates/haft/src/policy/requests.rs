//! Deciding HTTP requests: first by the name, and then by each address that it leads to.

use super::{
    Cause, Finding, Mode, Subject, Topic, Verdict,
    network::host_ruling,
    rules::CompiledRules,
    ruling::{Ruling, beyond_workspace, by_rules, users_default},
};
use crate::{
    Effect,
    net::{Endpoint, Range},
};

/// What the policy finds about an [`Effect::Http`], unless the decision on its name covers it.
pub(super) fn decide_request(
    rules: &CompiledRules,
    effect: &Effect,
    is_own_server: bool,
) -> Option<Finding> {
    let Effect::Http { method, host, port, address, write, configured } = effect else {
        return None;
    };
    let decide = |endpoint: &Endpoint| {
        if *configured {
            let default = || (Verdict::Allow, Cause::Fixed("the host configured it"));
            by_rules(rules.host(endpoint, Some(method)), default)
        } else if is_own_server {
            by_rules(rules.host(endpoint, Some(method)), || own_server_default(rules, *write))
        } else {
            host_ruling(rules, endpoint, Some(method), |range| web_default(rules, range, *write))
        }
    };
    let subject = |endpoint, name| Subject::Request { method: method.clone(), endpoint, name };

    let named = Endpoint { host: host.clone(), port: Some(*port) };
    let by_name = decide(&named);
    let Some(address) = *address else { return Some(Finding::new(subject(named, None), by_name)) };

    let endpoint = Endpoint::at(address, Some(*port));
    let by_address = decide(&endpoint);
    // Whoever names a host may mean one on their own network, but not this very machine.
    let name_covers_it = match Range::of(address) {
        Range::Public => true,
        Range::Private => rules.host(&named, Some(method)).named.is_some(),
        Range::Loopback | Range::LinkLocal => false,
    };
    // A rule that matches both, as `net(*)` does, has had its say on the name.
    let has_its_own_rule = matches!(by_address.1, Cause::Rule(..)) && by_address != by_name;
    if name_covers_it && !has_its_own_rule {
        return None;
    }
    Some(Finding::new(subject(endpoint, Some(named.host)), by_address))
}

/// A request can make it do no more than a command could.
fn own_server_default(rules: &CompiledRules, writes: bool) -> Ruling {
    if let Some(closed @ (Verdict::Deny, _)) = users_default(rules, Topic::Net) {
        return closed;
    }
    match rules.mode() {
        Mode::Ask if writes => (Verdict::Ask, Cause::Sends(Mode::Ask)),
        _ => (Verdict::Allow, Cause::Fixed("one of the caller's own commands serves it")),
    }
}

fn web_default(rules: &CompiledRules, range: Range, writes: bool) -> Ruling {
    let mode = rules.mode();
    match range {
        Range::Public if writes => beyond_workspace(rules, Cause::Sends(mode)),
        // Even reading tells the server whatever is in the URL.
        Range::Public if mode == Mode::ReadOnly => (Verdict::Ask, Cause::PublicWeb(mode)),
        Range::Public => beyond_workspace(rules, Cause::PublicWeb(mode)),
        _ => beyond_workspace(rules, Cause::NotPublic(mode)),
    }
}

#[cfg(test)]
mod tests {
    use Verdict::{Allow, Ask, Deny};

    use super::*;
    use crate::policy::{Rules, Topic};

    /// What the policy adds once `host` turns out to lead to `address`. Nothing is looked up.
    fn by_address(rules: &Rules, host: &str, address: &str) -> Verdict {
        let rules = CompiledRules::new(rules.clone(), "/".as_ref()).unwrap();
        let effect = Effect::Http {
            method: "GET".into(),
            host: host.into(),
            port: 443,
            address: address.parse().ok(),
            write: false,
            configured: false,
        };
        decide_request(&rules, &effect, false).map_or(Allow, |finding| finding.verdict)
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
