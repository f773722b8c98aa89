//! The rules that reviewers have kept, for the host.

use super::Runtime;
use crate::{Error, Result, policy::KeptRule, wording};

impl Runtime {
    /// The rules that [`Answer::Always`](crate::policy::Answer::Always) has kept for this workspace,
    /// oldest first. It blocks.
    pub fn kept_rules(&self) -> Result<Vec<KeptRule>> {
        self.0.kept.list()
    }

    /// Drops a kept rule, in every process that has this workspace open. It blocks.
    pub fn forget_rule(&self, rule: &str) -> Result<()> {
        let kept = self.kept_rules()?;
        let texts = Vec::from_iter(kept.iter().map(KeptRule::rule));
        let Some(text) = texts.iter().find(|text| **text == rule.trim()) else {
            return Err(Error::not_found(match texts[..] {
                [] => "No rule is kept for this workspace.".to_owned(),
                _ => wording::unknown("kept rule", rule, &texts),
            }));
        };
        self.0.kept.remove(text)
    }
}
