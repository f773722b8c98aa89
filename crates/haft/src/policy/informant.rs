//! What the policy has to ask of a guest, since the files and the sandbox are there.

use std::{path::Path, sync::Arc};

use super::{GitFacts, Judge};
use crate::{Effect, Result, effect::GitNeed, exec::Guarantees, rules::Rulebook};

pub(crate) trait Informant: Send + Sync {
    /// The rules of `book`, with `~` as the guest's home folder and not ours.
    fn book(&self, book: &Rulebook, cwd: &Path) -> Result<Arc<Rulebook>>;

    fn guarantees(&self) -> Result<Guarantees>;

    /// If the guest cannot say, the answer is the one that allows least.
    fn git_facts(&self, path: &Path) -> GitFacts;

    fn git_needs(&self, judge: &Judge, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>>;
}
