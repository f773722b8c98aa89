//! What the accounts of one client share.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    grant::Record,
    store::{Folder, LoginStore, Memory},
};
use crate::call::secrets::Mask;

/// How many of one server's credentials stay masked. A server can repeat one that has been renewed.
const MAX_MASKED: usize = 12;

/// A shorter credential is no real one, and masking it would garble text.
const MIN_MASKED: usize = 8;

type Advice = dyn Fn(&str) -> String + Send + Sync;

pub(in crate::mcp::client) struct Logins {
    pub(super) store: Box<dyn LoginStore>,
    /// Whether the store is quick and safe to read from any thread.
    pub(super) is_local: bool,
    /// Says how to log in to the server of this name.
    pub(in crate::mcp::client) advice: Box<Advice>,
    pub(in crate::mcp::client) mask: Arc<Mask>,
    /// The credentials in `mask`, by the name of the mask that stands for them. Oldest first.
    masked: Mutex<HashMap<String, Vec<String>>>,
}

impl Default for Logins {
    fn default() -> Logins {
        Logins {
            store: Box::new(Memory::default()),
            is_local: true,
            advice: Box::new(|_| "The user has to log in to it.".to_owned()),
            mask: Arc::default(),
            masked: Mutex::default(),
        }
    }
}

impl Logins {
    pub(in crate::mcp::client) fn keep_in(&mut self, store: impl LoginStore) {
        self.store = Box::new(store);
        self.is_local = false;
    }

    pub(in crate::mcp::client) fn keep_in_folder(&mut self, folder: std::path::PathBuf) {
        self.store = Box::new(Folder(folder));
        self.is_local = true;
    }

    /// Masks the credentials in a record from now on, in every runtime that imports the client.
    pub(super) fn hide(&self, server: &str, record: &Record) {
        let Some(grant) = &record.grant else { return };
        let others = [&grant.refresh_token, &grant.issuer.client_secret].into_iter().flatten();
        let mut masked = self.masked.lock();
        let own = masked.entry(format!("login.{server}")).or_default();
        let mut is_changed = false;
        for secret in others.chain([&grant.access_token]).filter(|it| it.len() >= MIN_MASKED) {
            is_changed |= !own.contains(secret);
            own.retain(|other| other != secret);
            own.push(secret.clone());
        }
        own.drain(..own.len().saturating_sub(MAX_MASKED));
        if is_changed {
            let named = |(name, secrets): (&String, &Vec<String>)| {
                Vec::from_iter(secrets.iter().map(|secret| (name.clone(), secret.clone())))
            };
            self.mask.set_found(Vec::from_iter(masked.iter().flat_map(named)).iter());
        }
    }
}

impl std::fmt::Debug for Logins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Logins").finish_non_exhaustive()
    }
}
