use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A call that has run for this long gets no more time, whatever it reports.
#[cfg(feature = "mcp-client")]
const MAX_RENEWED: Duration = Duration::from_secs(3600);

/// Measures how long a call has run, leaving out the time that it or its children spent waiting
/// for other calls or for a reviewer.
pub(super) struct Clock {
    state: Mutex<State>,
    parent: Option<Arc<Clock>>,
}

struct State {
    used: Duration,
    since: Instant,
    pauses: usize,
    /// How much had been used when the call last showed that it is getting on.
    renewed: Duration,
}

/// Keeps a clock stopped until it is dropped.
pub(super) struct Pause<'a>(&'a Clock);

impl Clock {
    pub(super) fn start(parent: Option<Arc<Clock>>) -> Clock {
        let state = State {
            used: Duration::ZERO,
            since: Instant::now(),
            pauses: 0,
            renewed: Duration::ZERO,
        };
        Clock { state: Mutex::new(state), parent }
    }

    pub(super) fn pause(&self) -> Pause<'_> {
        self.adjust(1);
        Pause(self)
    }

    pub(super) fn used(&self) -> Duration {
        let (used, _) = self.state.lock().read();
        used
    }

    /// Waits until the clock has run for `limit`.
    pub(super) async fn reach(&self, limit: Duration) {
        loop {
            let (used, paused) = self.state.lock().read();
            match limit.checked_sub(used) {
                Some(left) if paused => {
                    tokio::time::sleep(left.max(Duration::from_millis(50))).await
                }
                Some(left) if !left.is_zero() => tokio::time::sleep(left).await,
                _ => return,
            }
        }
    }

    /// Starts the time limit afresh.
    #[cfg(feature = "mcp-client")]
    pub(super) fn renew(&self) {
        let mut state = self.state.lock();
        state.renewed = state.read().0.min(MAX_RENEWED);
    }

    /// Waits until the clock has run for `limit` since it was last renewed.
    pub(super) async fn expire(&self, limit: Duration) {
        loop {
            let renewed = self.state.lock().renewed;
            self.reach(renewed.saturating_add(limit)).await;
            if self.state.lock().renewed == renewed {
                return;
            }
        }
    }

    fn adjust(&self, pauses: isize) {
        for clock in std::iter::successors(Some(self), |clock| clock.parent.as_deref()) {
            let mut state = clock.state.lock();
            let (used, _) = state.read();
            *state = State {
                used,
                since: Instant::now(),
                pauses: state.pauses.saturating_add_signed(pauses),
                renewed: state.renewed,
            };
        }
    }
}

impl State {
    fn read(&self) -> (Duration, bool) {
        match self.pauses {
            0 => (self.used + self.since.elapsed(), false),
            _ => (self.used, true),
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.adjust(-1);
    }
}
