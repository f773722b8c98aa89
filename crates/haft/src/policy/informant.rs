//! What the policy has to ask of a guest, since the files and the sandbox are there.

use std::{path::Path, sync::Arc};

use super::{Evaluator, GitFacts, rules::CompiledRules};
use crate::{Effect, Result, call::GitNeed, exec::Guarantees};

pub(crate) trait Informant: Send + Sync {
    /// The rules of `book`, with `~` as the guest's home folder and not ours.
    fn rules(&self, book: &CompiledRules, cwd: &Path) -> Result<Arc<CompiledRules>>;

    fn guarantees(&self) -> Result<Guarantees>;

    /// If the guest cannot say, the answer is the one that allows least.
    fn git_facts(&self, path: &Path) -> GitFacts;

    fn git_needs(&self, evaluator: &Evaluator, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>>;
}
