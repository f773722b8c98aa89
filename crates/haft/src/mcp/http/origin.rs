//! Keeping web pages out.
//!
//! A page can send requests to loopback, and can have its own name resolve there. The first shows
//! in `Origin` and the second in `Host`.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderName, Uri, header, uri::Authority};

use super::refusal::Refusal;
use crate::{Error, Result};

pub(super) struct AllowedNames {
    hosts: Vec<Authority>,
    origins: Vec<Origin>,
    /// Whether the service can be reached at addresses other than loopback.
    is_public: bool,
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl AllowedNames {
    pub(super) fn new(
        hosts: &[String],
        origins: &[String],
        is_public: bool,
    ) -> Result<AllowedNames> {
        let host = |text: &String| {
            authority(text).ok_or_else(|| {
                Error::invalid(format!(
                    "`{text}` is not a host. Write one such as `tools.example.com`, with no `*`."
                ))
            })
        };
        let origin = |text: &String| {
            Origin::parse(text).ok_or_else(|| {
                Error::invalid(format!(
                    "`{text}` is not an origin. Write one such as `https://app.example.com`, with no `*`."
                ))
            })
        };
        Ok(AllowedNames {
            hosts: hosts.iter().map(host).collect::<Result<_>>()?,
            origins: origins.iter().map(origin).collect::<Result<_>>()?,
            is_public,
        })
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = only(headers, header::HOST).and_then(authority);
        let host = host.filter(|host| self.serves(host)).ok_or(Refusal::Host)?;
        if !headers.contains_key(header::ORIGIN) {
            return Ok(());
        }
        let origin = only(headers, header::ORIGIN).and_then(Origin::parse);
        // Another port of this machine is another program, whose pages may be anyone's.
        let is_ours = |origin: &Origin| {
            is_loopback(host.host())
                && is_loopback(&origin.host)
                && origin.port == host.port_u16().or(Some(80))
        };
        match origin {
            Some(origin) if is_ours(&origin) || self.origins.contains(&origin) => Ok(()),
            _ => Err(Refusal::Origin),
        }
    }

    fn serves(&self, host: &Authority) -> bool {
        let matches = |allowed: &Authority| {
            allowed.host().eq_ignore_ascii_case(host.host())
                && allowed.port_u16().is_none_or(|port| host.port_u16() == Some(port))
        };
        // Only a name can be made to resolve elsewhere.
        is_loopback(host.host())
            || (self.is_public && address(host.host()).is_some())
            || self.hosts.iter().any(matches)
    }
}

impl Origin {
    fn parse(text: &str) -> Option<Origin> {
        let uri = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/")?;
        let scheme = uri.scheme_str()?;
        let authority = authority(uri.authority()?.as_str())?;
        let usual = match scheme {
            "http" => Some(80),
            "https" => Some(443),
            _ => None,
        };
        Some(Origin {
            scheme: scheme.to_ascii_lowercase(),
            host: authority.host().to_ascii_lowercase(),
            port: authority.port_u16().or(usual),
        })
    }
}

/// The value of a header that was sent exactly once.
pub(super) fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains(['@', '*']))
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_service_answers_to_any_address_but_only_to_its_own_names() {
        let names = AllowedNames::new(&["tools.example:8443".into()], &[], true).unwrap();
        for (host, served) in [
            ("192.0.2.7:8080", true),
            ("[2001:db8::1]", true),
            ("TOOLS.example:8443", true),
            ("tools.example", false),
            ("192.0.2.7.example", false),
        ] {
            assert_eq!(names.serves(&authority(host).unwrap()), served, "{host}");
        }
    }
}
