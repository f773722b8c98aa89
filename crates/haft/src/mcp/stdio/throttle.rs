//! Starting calls no faster than the client reads their results.

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::output::Backlog;
use crate::{Error, Limits, Result};

/// How many calls may have started for each that the runtime can run. The others are those that
/// wait for an approval or for a file, and they should not keep it idle.
const STARTED_PER_RUNNING: usize = 4;

/// The least number of calls that may have started, however few the runtime runs at once.
const MIN_STARTED: usize = 256;

/// Requests are read much faster than they are run. If each started at once, thousands of results
/// would be on their way by the time the first went unread.
pub(in crate::mcp) struct Throttle {
    backlog: Backlog,
    max_pending: usize,
    /// A permit for each call that has arrived and has not ended.
    pending: Semaphore,
    /// A permit for each call that has started and has not ended.
    started: Semaphore,
    /// Held by the next call to start, so that none overtakes another.
    next: Mutex<()>,
}

/// Lets one call run, until it is dropped.
pub(in crate::mcp) struct Permit<'a> {
    _pending: SemaphorePermit<'a>,
    _started: SemaphorePermit<'a>,
}

impl Throttle {
    pub(super) fn new(backlog: Backlog, limits: &Limits) -> Throttle {
        let max_pending = limits.pending_calls.min(Semaphore::MAX_PERMITS);
        let max_started = limits.concurrent_calls.saturating_mul(STARTED_PER_RUNNING);
        Throttle {
            backlog,
            max_pending,
            pending: Semaphore::new(max_pending),
            started: Semaphore::new(max_started.clamp(MIN_STARTED, Semaphore::MAX_PERMITS)),
            next: Mutex::new(()),
        }
    }

    /// Waits for a call's turn, or refuses it if too many are waiting.
    pub(in crate::mcp) async fn admit(&self) -> Result<Permit<'_>> {
        let pending = self.pending.try_acquire().map_err(|_| {
            Error::limit(format!("{} calls are pending. Wait for some to end.", self.max_pending))
        })?;
        let _next = self.next.lock().await;
        let started = self.started.acquire().await.expect("the semaphore is never closed");
        self.backlog.wait_for_room().await;
        Ok(Permit { _pending: pending, _started: started })
    }
}
