//! Following a config file while a server runs.

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{Error, Result, store::Stamp};

/// How often the file is looked at while no request comes.
const POLL: Duration = Duration::from_secs(1);

/// A file has to stay the same for this long before it is read. An editor empties it first, and an
/// empty config has no rules.
const SETTLING: Duration = Duration::from_millis(100);

/// Holds each request back until the file, as it is then, has been applied. Clones share the state.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Reload(Arc<State>);

#[derive(Debug)]
struct State {
    file: PathBuf,
    /// The version that was last applied, or found to be broken. It is `None` if there was no file.
    seen: watch::Sender<Option<Stamp>>,
    is_wanted: Notify,
    /// What is wrong with that version, until a client has been told.
    problem: Mutex<Option<String>>,
}

impl Reload {
    /// To be made before the file is first read. It need not exist.
    pub fn new(file: PathBuf) -> Reload {
        let seen = watch::Sender::new(Stamp::at(&file));
        Reload(Arc::new(State { file, seen, is_wanted: Notify::new(), problem: Mutex::default() }))
    }

    /// Calls `apply` after each change, and `tell` with what to say of that. It never returns, and
    /// has to be polled for as long as a server [follows](super::Server::follow) this.
    pub async fn run(&self, mut apply: impl AsyncFnMut() -> Result<()>, tell: impl Fn(&str)) {
        let state = &*self.0;
        loop {
            let stamp = state.next_version().await;
            let file = state.file.display();
            let applied = match stamp {
                Some(_) => apply().await,
                None => Err(Error::not_found(format!("{file} is gone."))),
            };
            let problem = applied.err().map(|error| {
                format!("The changed config is of no use, so the old one stays in force: {error}")
            });
            tell(problem.as_ref().unwrap_or(&format!(
                "The rules and tokens of {file} are now in force. Other changes need a restart."
            )));
            *state.problem.lock() = problem;
            state.seen.send_replace(stamp);
        }
    }

    pub(super) async fn catch_up(&self) {
        let state = &*self.0;
        let mut seen = state.seen.subscribe();
        if *seen.borrow_and_update() != Stamp::at(&state.file) {
            state.is_wanted.notify_one();
            _ = tokio::time::timeout(10 * POLL, seen.changed()).await;
        }
    }

    pub(super) fn take_problem(&self) -> Option<String> {
        self.0.problem.lock().take()
    }
}

impl State {
    async fn next_version(&self) -> Option<Stamp> {
        loop {
            let stamp = Stamp::at(&self.file);
            if *self.seen.borrow() == stamp {
                _ = tokio::time::timeout(POLL, self.is_wanted.notified()).await;
                continue;
            }
            tokio::time::sleep(SETTLING).await;
            if Stamp::at(&self.file) == stamp {
                return stamp;
            }
        }
    }
}
