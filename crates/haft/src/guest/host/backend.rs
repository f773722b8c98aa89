//! A guest as a [`Backend`].

use std::{path::Path, sync::Arc};

use super::{Remote, facts::GuestFacts, process, watch};
use crate::{
    Effect, Files, Find, Found, Output, Result,
    backend::{Backend, LocalBackend, Outage},
    call::GitNeed,
    exec::{Consent, Guarantees, Invocation, Launching},
    guest::{
        connection::WirePath,
        delegated_policy::{DelegatedPolicy, Granted},
        wire::{FoundLines, FoundPaths, FoundSecrets, Request},
    },
    journal::{Asker, Collector},
    policy::Facts,
    search::Grep,
    workspace::{Oversight, Recorder, Secrets, Watching},
};

pub(in crate::guest) struct GuestBackend {
    pub(in crate::guest) remote: Arc<Remote>,
    /// Serves the mounts that are not in the guest.
    pub(in crate::guest) local: LocalBackend,
}

impl Backend for GuestBackend {
    fn facts(&self) -> Arc<dyn Facts> {
        Arc::new(GuestFacts::new(self.remote.clone(), self.local.facts()))
    }

    fn find(&self, files: &Files, query: &Find) -> Result<Found> {
        if !is_all_in_guest(files, query.root())? {
            return self.local.find(files, query);
        }
        let request = Request::Find(DelegatedPolicy::of(files)?, query.clone());
        let FoundPaths { paths, total, notes } =
            self.remote.begin(&request, &files.cancel)?.outcome()?;
        Ok(Found { paths: paths.into_iter().map(WirePath::into_path).collect(), total, notes })
    }

    fn grep(&self, files: &Files, query: &Grep) -> Result<Output> {
        if !is_all_in_guest(files, query.root())? {
            return self.local.grep(files, query);
        }
        let request = Request::Grep(DelegatedPolicy::of(files)?, query.clone());
        let FoundLines { text, notes, data } =
            self.remote.begin(&request, &files.cancel)?.outcome()?;
        let mut output = Output::text(text).with_notes(notes);
        output.data = data;
        Ok(output)
    }

    fn guarantees(&self) -> Result<Guarantees> {
        self.remote.guarantees()
    }

    fn git_effects(&self, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>> {
        let request = Request::GitEffects(WirePath::of(cwd), need.into());
        let effects: Vec<Granted> = self.remote.ask(&request)?;
        Ok(effects.into_iter().map(Effect::from).collect())
    }

    fn check_git(&self, folder: &Path) -> Result<()> {
        self.remote.ask(&Request::CheckGit(WirePath::of(folder)))
    }

    fn watch(
        &self,
        files: &Files,
        recorder: &Recorder,
        oversight: Oversight,
        asker: Asker,
    ) -> Result<Watching> {
        Watching::begin(files, recorder, || {
            Ok((watch::begin(&self.remote, files, recorder, oversight, asker)?, None))
        })
    }

    fn collector(&self) -> Option<Collector> {
        Some(watch::collector(self.remote.clone()))
    }

    fn launch(
        &self,
        files: &Files,
        invocation: &Invocation,
        watching: &Watching,
        consent: Consent,
    ) -> Result<Launching> {
        process::launch(&self.remote, files, invocation, watching.serial(), consent)
    }

    fn secrets_elsewhere(&self) -> Result<Secrets> {
        self.remote.ask::<FoundSecrets>(&Request::Secrets).map(Secrets::from)
    }

    fn forget(&self, caller: &str) {
        self.local.forget(caller);
        self.remote.forget(caller);
    }

    fn last_outage(&self) -> Option<Outage> {
        self.remote.outages.last()
    }
}

/// Whether the guest holds a folder, and no other mount lies below it.
fn is_all_in_guest(files: &Files, given: &Path) -> Result<bool> {
    let folder = files.readable(given)?;
    let mounts = files.mounts();
    Ok(mounts.find(&folder).is_some() && mounts.around(&folder).all(|mount| mount.is_remote))
}
