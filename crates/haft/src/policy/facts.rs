//! What the policy has to find out from the machine that holds a path.

use std::{path::Path, sync::Arc};

use super::{Claims, Maker, rules::CompiledRules};
use crate::{
    Result,
    call::path,
    git::{Checkouts, Repositories},
    store::Mount,
};

/// One call's source of such facts. It may remember them for that call, and its methods may block.
pub(crate) trait Facts: Send + Sync {
    /// The call's `rules` as they apply on `mount`, where `~` may be another home folder.
    fn rules_on<'a>(&'a self, mount: &Mount, rules: &'a CompiledRules)
    -> Result<&'a CompiledRules>;

    /// Whether something is true of a real path on `mount`.
    fn git_says(&self, mount: &Mount, path: &Path, fact: GitFact) -> Result<bool>;

    /// [`Claims::has`], on the machine that holds `mount`. The `claims` are this machine's.
    fn has_claim(&self, mount: &Mount, claims: &Claims, maker: &Maker, path: &Path) -> bool;

    /// The same for [`Claims::add`].
    fn add_claim(&self, mount: &Mount, claims: &Claims, maker: &Maker, path: &Path);
}

/// What only git knows about a path.
#[derive(Clone, Copy)]
pub(crate) enum GitFact {
    /// Git tracks it, or a file below it.
    Tracked,
    /// It is a hook or a config file.
    Runnable,
    /// It is in a git directory, whatever that is called.
    Internal,
}

/// The facts about this machine's folders.
pub(crate) struct LocalFacts {
    pub(crate) checkouts: Arc<Checkouts>,
}

impl LocalFacts {
    pub(crate) fn new(repositories: Arc<Repositories>) -> LocalFacts {
        LocalFacts { checkouts: Arc::new(Checkouts::new(repositories)) }
    }
}

impl Facts for LocalFacts {
    fn rules_on<'a>(&'a self, _: &Mount, rules: &'a CompiledRules) -> Result<&'a CompiledRules> {
        Ok(rules)
    }

    fn git_says(&self, mount: &Mount, path: &Path, fact: GitFact) -> Result<bool> {
        if !mount.on_disk {
            return Ok(false);
        }
        let holding = || match path::parent(path) {
            Some(folder) => self.checkouts.holding(folder, &mount.path),
            None => Ok(Vec::new()),
        };
        match fact {
            GitFact::Tracked => self.checkouts.tracks(path),
            GitFact::Internal => Ok(holding()?.iter().any(|checkout| checkout.is_internal(path))),
            GitFact::Runnable => {
                for checkout in holding()? {
                    if checkout.runs(path)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    fn has_claim(&self, _: &Mount, claims: &Claims, maker: &Maker, path: &Path) -> bool {
        claims.has(maker, path)
    }

    fn add_claim(&self, _: &Mount, claims: &Claims, maker: &Maker, path: &Path) {
        claims.add(maker, path);
    }
}
