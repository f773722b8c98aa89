//! The Linux sandbox.
//!
//! Each caller has a *helper*: a small, single-threaded process that holds its user and network
//! namespaces. For each command the helper forks a *supervisor*, which is PID 1 of new PID, mount
//! and IPC namespaces. That builds the command's view of the disk, starts it under Landlock and
//! seccomp, and kills all that it started when its socket to us closes, as it does if we die.
//! Meanwhile the `listener` tells the journal of each change to a file, before it is made.

#![allow(unsafe_code, reason = "processes and namespaces; each block says why it is sound")]

mod helper;
mod listener;
mod mounts;
pub(crate) mod proxied;
mod proxy;
mod restrict;
mod root;
mod service;
mod session;
mod supervised;
mod supervisor;
mod wire;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use self::session::Session;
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

/// A caller, and whether the session has namespaces.
type Key = (Arc<str>, bool);

impl Sandbox {
    /// A sandbox. Nothing starts before the first command.
    pub fn new() -> Sandbox {
        Sandbox::default()
    }

    fn session(&self, caller: &Arc<str>, isolated: bool) -> Result<Arc<Session>> {
        let mut sessions = self.sessions.lock();
        let key = (caller.clone(), isolated);
        if let Some(session) = sessions.get(&key).filter(|session| session.is_alive()) {
            return Ok(session.clone());
        }
        let session = Arc::new(Session::start(isolated)?);
        sessions.insert(key, session.clone());
        Ok(session)
    }
}

impl Executor for Sandbox {
    /// Found out by trying, once: a kernel can grant a namespace and then refuse to mount in it.
    fn guarantees(&self) -> Guarantees {
        static FOUND: OnceLock<Guarantees> = OnceLock::new();
        let works = |isolated| Session::start(isolated)?.probe();
        let found = FOUND.get_or_init(|| match works(true) {
            Ok(listens) => Guarantees {
                confines: true,
                hides: true,
                routes: true,
                reaps: true,
                listens,
                reason: None,
            },
            Err(error) => {
                let mut reason = format!("namespaces cannot be used ({error})");
                let fallback = works(false);
                if let Err(error) = &fallback {
                    reason += &format!(", and neither can Landlock ({error})");
                }
                Guarantees {
                    confines: fallback.is_ok(),
                    listens: fallback.unwrap_or(false),
                    reason: Some(reason),
                    ..Guarantees::default()
                }
            }
        });
        found.clone()
    }

    fn spawn(&self, mut launch: Launch) -> Result<Process> {
        let guarantees = launch.confinement.as_ref().map(|_| self.guarantees()).unwrap_or_default();
        // The runtime has had this approved as an unsandboxed run.
        launch.confinement.take_if(|_| !guarantees.confines);
        if launch.confinement.is_none() && !helper::HELPER.can_start() {
            return Local.spawn(launch);
        }
        self.session(&launch.caller, guarantees.hides)?.spawn(launch)
    }

    fn forget(&self, caller: &str) {
        self.sessions.lock().retain(|(name, _), _| **name != *caller);
    }
}
