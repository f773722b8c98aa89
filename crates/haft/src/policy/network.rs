//! Deciding hosts, and the connections that commands make.

use std::net::IpAddr;

use super::{
    Cause, Finding, Mode, Question, Subject, Topic, Verdict,
    rules::CompiledRules,
    ruling::{Ruling, beyond_workspace, by_rules, users_default},
};
use crate::net::{Endpoint, Range};

/// Decides a host as far as its spelling tells, so a name counts as public. An address that is not
/// public is opened by neither a wildcard nor a default of the user's.
pub(super) fn host_ruling(
    rules: &CompiledRules,
    endpoint: &Endpoint,
    method: Option<&str>,
    default: impl FnOnce(Range) -> Ruling,
) -> Ruling {
    let range = endpoint.address().map_or(Range::Public, Range::of);
    let mut matched = rules.host(endpoint, method);
    if range != Range::Public {
        matched.allow = matched.named;
    }
    by_rules(matched, || {
        let usual = match range {
            Range::LinkLocal if rules.mode() != Mode::Unrestricted => {
                (Verdict::Deny, Cause::LinkLocal)
            }
            _ => default(range),
        };
        let users = users_default(rules, Topic::Net);
        users.filter(|users| range == Range::Public || users.0 > usual.0).unwrap_or(usual)
    })
}

/// Decides a command's connection to a host, as far as its name tells.
pub(super) fn decide_host(
    rules: &CompiledRules,
    endpoint: &Endpoint,
    method: Option<&str>,
) -> Finding {
    let cause = |range| if range == Range::Loopback { Cause::Loopback } else { Cause::Network };
    let ruling = host_ruling(rules, endpoint, method, |it| beyond_workspace(rules, cause(it)));
    Finding::new(Subject::Host(endpoint.clone()), ruling)
}

/// Decides whether a port of the sandbox may be opened on this machine.
pub(super) fn decide_publishing(rules: &CompiledRules, port: u16) -> Finding {
    let endpoint = Endpoint { host: Endpoint::LOCALHOST.into(), port: Some(port) };
    let mut matched = rules.host(&endpoint, None);
    // A rule that lets a port in does not also publish one.
    matched.allow = None;
    Finding::new(
        Subject::Port(port),
        by_rules(matched, || beyond_workspace(rules, Cause::Publishes)),
    )
}

/// Decides a connection that a running command makes, first by name and then for each `address` of
/// that name. The error is what stands in its way.
pub(crate) fn decide_connection(
    rules: &CompiledRules,
    approved: &[Question],
    endpoint: &Endpoint,
    method: Option<&str>,
    address: Option<IpAddr>,
) -> Result<(), Finding> {
    let is_approved = |endpoint: &Endpoint| {
        let covers = |question: &Question| matches!(&question.subject, Subject::Host(own) if own.covers(endpoint));
        approved.iter().any(covers)
    };
    let refuse = |finding: Finding, endpoint: &Endpoint| match finding.verdict {
        Verdict::Allow => Ok(()),
        Verdict::Ask if is_approved(endpoint) => Ok(()),
        _ => Err(finding),
    };

    let by_name = decide_host(rules, endpoint, method);
    let was_asked = by_name.verdict == Verdict::Ask;
    refuse(by_name, endpoint)?;
    let Some(address) = address else { return Ok(()) };

    // Whoever names a host may mean one on their own network, but not this very machine.
    let name_covers_it = match Range::of(address) {
        Range::Public => true,
        Range::Private => was_asked || rules.host(endpoint, method).named.is_some(),
        Range::Loopback | Range::LinkLocal => false,
    };
    let endpoint = Endpoint::at(address, endpoint.port);
    let by_address = decide_host(rules, &endpoint, method);
    if name_covers_it && !matches!(by_address.question.cause, Cause::Rule(..)) {
        return Ok(());
    }
    refuse(by_address, &endpoint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Rules;

    #[test]
    fn the_address_that_a_name_leads_to_is_decided_too() {
        let rules =
            Rules::default().allow("net(*.org)").allow("net(registry.corp)").deny("net(10.9.9.9)");
        let rules = CompiledRules::new(rules, "/".as_ref()).unwrap();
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
            let endpoint = Endpoint::parse(host).unwrap();
            let decided = decide_connection(&rules, &[], &endpoint, None, address.parse().ok());
            assert_eq!(decided.is_ok(), allowed, "{host} at {address}");
        }
    }
}
