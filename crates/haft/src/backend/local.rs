//! This machine as a backend.

use std::{path::Path, sync::Arc};

use super::{Backend, Caches, Outage};
use crate::{
    Effect, Files, Find, Found, Output, Result,
    call::GitNeed,
    exec::{Consent, Guarantees, Invocation, Launcher, Launching},
    git::Checkouts,
    journal::{Asker, Collector},
    policy::{Facts, LocalFacts},
    search::{self, Grep},
    workspace::{Oversight, Recorder, Secrets, Watching},
};

pub(crate) struct LocalBackend {
    pub(crate) caches: Arc<Caches>,
    pub(crate) launcher: Arc<Launcher>,
}

impl Backend for LocalBackend {
    fn facts(&self) -> Arc<dyn Facts> {
        Arc::new(LocalFacts::new(self.caches.repositories.clone()))
    }

    fn find(&self, files: &Files, query: &Find) -> Result<Found> {
        search::find(files, &self.caches.index, query)
    }

    fn grep(&self, files: &Files, query: &Grep) -> Result<Output> {
        search::grep(files, &self.caches.index, query)
    }

    fn secrets_elsewhere(&self) -> Result<Secrets> {
        Ok(Secrets::default())
    }

    fn guarantees(&self) -> Result<Guarantees> {
        Ok(self.launcher.executor.guarantees())
    }

    fn git_effects(&self, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>> {
        self.launcher.git_effects(cwd, need)
    }

    fn check_git(&self, folder: &Path) -> Result<()> {
        let checkout = Checkouts::new(self.caches.repositories.clone()).at(folder)?;
        checkout.map_or(Ok(()), |checkout| checkout.check())
    }

    fn watch(
        &self,
        files: &Files,
        recorder: &Recorder,
        oversight: Oversight,
        asker: Asker,
    ) -> Result<Watching> {
        Watching::local(files, recorder, oversight, asker)
    }

    fn collector(&self) -> Option<Collector> {
        None
    }

    fn launch(
        &self,
        files: &Files,
        invocation: &Invocation,
        watching: &Watching,
        consent: Consent,
    ) -> Result<Launching> {
        self.launcher.launch(files, invocation, watching, Some(consent))
    }

    fn forget(&self, caller: &str) {
        self.launcher.executor.forget(caller);
    }

    fn last_outage(&self) -> Option<Outage> {
        None
    }
}
