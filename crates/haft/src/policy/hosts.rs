//! What deciding a command's connection and deciding an HTTP request have in common.

use super::{
    Cause, Evaluator, Mode, Topic, Verdict,
    evaluator::{Ruling, by_rules},
};
use crate::net::{Endpoint, Range};

impl Evaluator {
    /// The default for anything beyond the workspace and its sandbox.
    pub(super) fn wider(&self, cause: Cause) -> Ruling {
        match self.rules.mode() {
            Mode::ReadOnly => (Verdict::Deny, cause),
            Mode::Ask | Mode::Workspace => (Verdict::Ask, cause),
            mode @ Mode::Unrestricted => (Verdict::Allow, Cause::Inside(mode)),
        }
    }

    /// Decides a host as far as its spelling tells, so a name counts as public. An address that is
    /// not public is opened by neither a wildcard nor a replaced default.
    pub(super) fn host_or(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
        default: impl FnOnce(Range) -> Ruling,
    ) -> Ruling {
        let range = endpoint.address().map_or(Range::Public, Range::of);
        let mut matched = self.rules.host(endpoint, method);
        if range != Range::Public {
            matched.allow = matched.named;
        }
        by_rules(matched, || {
            let usual = match range {
                Range::LinkLocal if self.rules.mode() != Mode::Unrestricted => {
                    (Verdict::Deny, Cause::LinkLocal)
                }
                _ => default(range),
            };
            self.replaced(Topic::Net)
                .filter(|replaced| range == Range::Public || replaced.0 > usual.0)
                .unwrap_or(usual)
        })
    }
}
