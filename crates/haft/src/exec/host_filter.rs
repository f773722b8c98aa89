//! Deciding where a command may connect, and asking while it waits.

use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Consent, Refusals};
use crate::{
    ErrorKind,
    net::Endpoint,
    policy::{Finding, Question, Subject, Verdict, decide_connection, rules::CompiledRules},
};

/// The policy for one command's connections.
pub(crate) struct HostFilter {
    rules: Arc<CompiledRules>,
    approved: Mutex<Vec<Question>>,
    /// `None` if there is no call to ask for it. It is locked for the whole of a question, since a
    /// program opens many connections to a host at once.
    consent: Mutex<Option<Consent>>,
    refusals: Arc<Refusals>,
}

#[allow(dead_code, reason = "for the Linux sandbox")]
impl HostFilter {
    pub(crate) fn new(
        rules: Arc<CompiledRules>,
        approved: Vec<Question>,
        consent: Option<Consent>,
        refusals: Arc<Refusals>,
    ) -> HostFilter {
        HostFilter { rules, approved: Mutex::new(approved), consent: Mutex::new(consent), refusals }
    }

    /// The addresses to connect to, of which there are none if the name is not known here. It blocks.
    pub(super) fn admit(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
    ) -> Result<Vec<SocketAddr>, String> {
        self.check(endpoint, method, None)?;
        // Looking a name up tells its owner the name, so that comes second.
        let name = (endpoint.host.trim_matches(['[', ']']), endpoint.port.unwrap_or(0));
        let addresses: Vec<SocketAddr> = name.to_socket_addrs().into_iter().flatten().collect();
        for address in &addresses {
            self.check(endpoint, method, Some(address.ip()))?;
        }
        Ok(addresses)
    }

    /// Whether the command may connect to a server on this machine. It blocks.
    pub(super) fn admits(&self, server: SocketAddr) -> bool {
        self.check(&Endpoint::at(server.ip(), Some(server.port())), None, None).is_ok()
    }

    /// The error is what the program is told.
    fn check(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
        address: Option<IpAddr>,
    ) -> Result<(), String> {
        let decide =
            || decide_connection(&self.rules, &self.approved.lock(), endpoint, method, address);
        let Err(finding) = decide() else { return Ok(()) };
        if finding.verdict == Verdict::Deny {
            // No path comes into the sentence, so any working directory will do.
            return Err(self.refusals.note_host(finding.sentence("/".as_ref())));
        }
        let consent = self.consent.lock();
        let Err(Finding { question, .. }) = decide() else { return Ok(()) };
        let Subject::Host(wanted) = &question.subject else { unreachable!("it is a connection") };
        match consent.as_ref().map(|consent| consent(&question)) {
            Some(Ok(())) => {
                self.approved.lock().push(question);
                Ok(())
            }
            Some(Err(error)) if error.kind() != ErrorKind::ApprovalRequired => {
                Err(self.refusals.note_host(error.message().to_owned()))
            }
            _ => {
                self.refusals.note_unapproved(wanted);
                Err(format!("The sandbox blocked {wanted}, which nobody has approved."))
            }
        }
    }
}
