//! Which rules match one thing.

use std::sync::Arc;

use super::{Rule, Verdict};

/// The first rule of each kind that matches something.
#[derive(Clone, Copy, Default)]
pub(crate) struct Matched<'a> {
    pub(crate) deny: Option<&'a Arc<Rule>>,
    pub(crate) ask: Option<&'a Arc<Rule>>,
    pub(crate) allow: Option<&'a Arc<Rule>>,
    /// An allow rule that spells out the thing's name, with no wildcard.
    pub(crate) named: Option<&'a Arc<Rule>>,
}

impl<'a> Matched<'a> {
    pub(super) fn add(&mut self, verdict: Verdict, rule: &'a Arc<Rule>, named: bool) {
        match verdict {
            Verdict::Deny => self.deny.get_or_insert(rule),
            Verdict::Ask => self.ask.get_or_insert(rule),
            Verdict::Allow => self.allow.get_or_insert(rule),
        };
        if named && verdict == Verdict::Allow {
            self.named.get_or_insert(rule);
        }
    }
}
