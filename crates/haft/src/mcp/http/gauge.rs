//! Counting what is in use, up to a limit.

use tokio::sync::watch;

pub(super) struct Gauge {
    /// The sum of the permits that are out. It is never above `most`.
    level: watch::Sender<usize>,
    most: usize,
}

/// A part of a gauge's level, given back when it is dropped.
pub(super) struct Permit {
    level: watch::Sender<usize>,
    amount: usize,
}

impl Gauge {
    pub(super) fn new(most: usize) -> Gauge {
        Gauge { level: watch::Sender::new(0), most }
    }

    pub(super) fn level(&self) -> usize {
        *self.level.borrow()
    }

    /// A permit for nothing, to [grow](Gauge::grow).
    pub(super) fn permit(&self) -> Permit {
        Permit { level: self.level.clone(), amount: 0 }
    }

    /// A permit for one, if there is room.
    pub(super) fn take(&self) -> Option<Permit> {
        let mut permit = self.permit();
        self.grow(&mut permit, 1).then_some(permit)
    }

    /// Adds to a permit, and says whether there was room.
    pub(super) fn grow(&self, permit: &mut Permit, amount: usize) -> bool {
        self.level.send_if_modified(|level| {
            let fits = amount <= self.most - *level;
            if fits {
                *level += amount;
                permit.amount += amount;
            }
            fits
        })
    }

    /// Waits until nothing is in use.
    pub(super) async fn emptied(&self) {
        _ = self.level.subscribe().wait_for(|level| *level == 0).await;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.level.send_modify(|level| *level -= self.amount);
    }
}
