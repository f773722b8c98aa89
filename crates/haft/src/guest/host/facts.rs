//! What the policy has to ask of a guest, since the files are there.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use super::Remote;
use crate::{
    Error, Result,
    guest::{
        connection::WirePath,
        wire::{GitFacts, Request},
    },
    policy::{Claims, Facts, GitFact, Maker, rules::CompiledRules},
    store::Mount,
};

pub(super) struct GuestFacts {
    remote: Arc<Remote>,
    /// For the mounts that are not in the guest.
    local: Arc<dyn Facts>,
    rules: OnceLock<Arc<CompiledRules>>,
    git: Mutex<HashMap<PathBuf, GitFacts>>,
}

impl GuestFacts {
    pub(super) fn new(remote: Arc<Remote>, local: Arc<dyn Facts>) -> GuestFacts {
        GuestFacts { remote, local, rules: OnceLock::new(), git: Mutex::default() }
    }
}

impl Facts for GuestFacts {
    fn rules_on<'a>(
        &'a self,
        mount: &Mount,
        rules: &'a CompiledRules,
    ) -> Result<&'a CompiledRules> {
        if !mount.is_remote {
            return self.local.rules_on(mount, rules);
        }
        if let Some(known) = self.rules.get() {
            return Ok(known);
        }
        let compiled = self.remote.rules(rules)?;
        Ok(self.rules.get_or_init(|| compiled))
    }

    fn git_says(&self, mount: &Mount, path: &Path, fact: GitFact) -> Result<bool> {
        if !mount.is_remote {
            return self.local.git_says(mount, path, fact);
        }
        let mut known = self.git.lock();
        if !known.contains_key(path) {
            known.insert(path.to_owned(), self.remote.ask(&Request::GitFacts(WirePath::of(path)))?);
        }
        let answer = match fact {
            GitFact::Tracked => &known[path].is_committed_key,
            GitFact::Runnable => &known[path].is_runnable,
            GitFact::Internal => &known[path].is_internal,
        };
        answer.clone().map_err(Error::failed)
    }

    fn has_claim(&self, mount: &Mount, claims: &Claims, maker: &Maker, path: &Path) -> bool {
        if !mount.is_remote {
            return self.local.has_claim(mount, claims, maker, path);
        }
        // If the guest cannot say, the file stays closed.
        self.remote.ask(&Request::HasClaim(maker.clone(), WirePath::of(path))).unwrap_or(false)
    }

    fn add_claim(&self, mount: &Mount, claims: &Claims, maker: &Maker, path: &Path) {
        if !mount.is_remote {
            return self.local.add_claim(mount, claims, maker, path);
        }
        _ = self.remote.ask::<()>(&Request::AddClaim(maker.clone(), WirePath::of(path)));
    }
}
