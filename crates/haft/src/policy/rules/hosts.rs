//! The patterns of `net` rules.

use globset::{Glob, GlobMatcher};

use super::{Verdict, bad_glob};
use crate::{
    Error, Result,
    net::{Endpoint, split_authority},
};

/// `[METHOD ]HOST[:PORT]`, where the host may be a glob.
pub(crate) struct HostPattern {
    method: Option<String>,
    pub(crate) endpoint: Endpoint,
    glob: Option<GlobMatcher>,
}

impl HostPattern {
    pub(super) fn new(pattern: &str) -> Result<HostPattern> {
        let (method, rest) =
            pattern.split_once(' ').map_or((None, pattern), |(method, rest)| (Some(method), rest));
        if rest
            .rsplit("://")
            .next()
            .and_then(|rest| rest.split_once('/'))
            .is_some_and(|(_, path)| !path.is_empty())
        {
            return Err(Error::invalid(
                "A rule names a host, and cannot be about a path or a range.",
            ));
        }
        let method = method.map(str::to_ascii_uppercase).filter(|method| method != "*");
        let (host, port) = split_authority(rest)?;
        if !host.contains(['*', '?', '{']) {
            return Ok(HostPattern { method, endpoint: Endpoint::parse(rest)?, glob: None });
        }
        let glob = Glob::new(&host.to_lowercase()).map_err(bad_glob)?.compile_matcher();
        Ok(HostPattern {
            method,
            endpoint: Endpoint { host: String::new(), port },
            glob: Some(glob),
        })
    }

    pub(crate) fn is_named(&self) -> bool {
        self.glob.is_none()
    }

    /// Without a method or a port, any is meant: an allow rule must then cover all, and any other
    /// need only touch one.
    pub(super) fn matches(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
        verdict: Verdict,
    ) -> bool {
        fn fits<T: PartialEq>(own: Option<T>, given: Option<T>, verdict: Verdict) -> bool {
            own.is_none() || own == given || (given.is_none() && verdict != Verdict::Allow)
        }
        let method = method.map(|method| {
            if method == "HEAD" && self.method.as_deref() == Some("GET") { "GET" } else { method }
        });
        self.glob
            .as_ref()
            .map_or(self.endpoint.host == endpoint.host, |glob| glob.is_match(&endpoint.host))
            && fits(self.endpoint.port, endpoint.port, verdict)
            && fits(self.method.as_deref(), method, verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_method_or_port_is_allowed_only_if_all_are() {
        for (pattern, target, method, allows, restricts) in [
            ("Example.com", "example.com.:443", None, true, true),
            ("*.example.com", "a.b.example.com:80", Some("POST"), true, true),
            ("*.example.com", "badexample.com:80", None, false, false),
            ("example.com:443", "example.com", None, false, true),
            ("get *", "example.com:80", Some("HEAD"), true, true),
            ("GET *", "example.com:80", Some("POST"), false, false),
            ("GET *", "example.com:443", None, false, true),
            ("127.0.0.1:8080", "localhost:8080", None, true, true),
        ] {
            let own = HostPattern::new(pattern).unwrap();
            let target = Endpoint::parse(target).unwrap();
            let found = [Verdict::Allow, Verdict::Deny]
                .map(|verdict| own.matches(&target, method, verdict));
            assert_eq!(found, [allows, restricts], "{pattern} on {target}");
        }
    }
}
