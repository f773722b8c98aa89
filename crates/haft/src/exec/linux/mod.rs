//! The Linux sandbox.
//!
//! Each caller has a *helper*: a small, single-threaded process that holds its user and network
//! namespaces. For each command the helper forks a *supervisor*, which is PID 1 of new PID, mount
//! and IPC namespaces. That builds the command's view of the disk, starts it under Landlock and
//! seccomp, and kills all that it started when its socket to us closes, as it does if we die.
//! Meanwhile the `guard` decides each use of a file by its name, and tells the journal of each
//! change before it is made. Where there are no namespaces, it and Landlock are the whole sandbox.

#![allow(unsafe_code, reason = "processes and namespaces; each block says why it is sound")]

mod belongings;
mod caches;
mod capacity;
mod clients;
mod control;
mod family;
mod freshness;
mod guard;
mod helper;
mod layers;
mod leftovers;
mod mounts;
mod network;
mod overlays;
mod ports;
mod probe;
pub(crate) mod proxied;
mod proxy;
mod proxy_settings;
mod restrict;
mod root;
mod service;
mod session;
mod setting;
mod spare;
mod starter;
mod stopper;
mod supervised;
mod supervisor;
mod temporary;
mod usage;
mod wire;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

pub(crate) use self::usage::Allowance;
use self::{
    probe::FOUND,
    session::{Means, Session},
};
use super::{Executor, Guarantees, Launch, Local, Process};
use crate::Result;

/// The default [`Executor`] on Linux. It needs no set-up and no root.
///
/// It uses Landlock and seccomp, and user, mount, PID and network namespaces where the kernel
/// allows them. Its helper process is the host's own executable, started again: haft takes over
/// before `main`. So there is no sandbox where haft is loaded as a shared library.
#[derive(Default)]
pub struct Sandbox {
    sessions: Mutex<HashMap<Key, Arc<Session>>>,
}

opaque!(Sandbox);

/// A caller, and what its session is made with.
type Key = (Arc<str>, Means);

impl Sandbox {
    /// A sandbox. Nothing starts before the first command.
    pub fn new() -> Sandbox {
        Sandbox::default()
    }

    fn session(&self, launch: &Launch, means: Means) -> Result<Arc<Session>> {
        let mut sessions = self.sessions.lock();
        let key = (launch.caller.clone(), means);
        if let Some(session) = sessions.get(&key).filter(|session| session.is_alive()) {
            return Ok(session.clone());
        }
        let session = Session::start(means, Allowance::of(&launch.limits))?;
        sessions.insert(key, session.clone());
        Ok(session)
    }
}

impl Executor for Sandbox {
    fn guarantees(&self) -> Guarantees {
        FOUND.guarantees.clone()
    }

    fn spawn(&self, mut launch: Launch) -> Result<Process> {
        let means = launch.confinement.as_ref().and_then(|_| FOUND.means);
        // The runtime has had this approved as an unsandboxed run.
        launch.confinement.take_if(|_| means.is_none());
        if means.is_none() && !helper::HELPER.can_start() {
            return Local.spawn(launch);
        }
        let means = means.unwrap_or(Means { namespaces: false, guard: false });
        self.session(&launch, means)?.spawn(launch)
    }

    fn forget(&self, caller: &str) {
        self.sessions.lock().retain(|(name, _), _| **name != *caller);
    }
}
