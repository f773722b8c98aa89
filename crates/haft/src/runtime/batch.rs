//! The calls of one turn, and their places in it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    Hooks, Scope,
    queue::{Footprint, Order, Queue, Ticket},
};
use crate::Cancel;

pub(crate) struct Batch {
    queue: Arc<Queue>,
    /// The means to stop each call.
    members: Mutex<Vec<Cancel>>,
    pub(super) hooks: Hooks,
    /// What the agent whose turn it is may call.
    pub(super) scope: Option<Arc<Scope>>,
}

/// A call's place in its batch, and that of each call above it in theirs.
///
/// A place waits only for earlier ones of its own batch, so nesting cannot make a cycle.
pub(super) struct BatchSlot {
    ticket: Ticket,
    outer: Option<Arc<BatchSlot>>,
}

impl Batch {
    pub(crate) fn new(hooks: Hooks, scope: Option<Arc<Scope>>) -> Batch {
        let queue = Arc::new(Queue::new(Order::Batch));
        Batch { queue, members: Mutex::default(), hooks, scope }
    }

    pub(super) fn join(
        &self,
        cancel: Cancel,
        footprint: Footprint,
        outer: Option<Arc<BatchSlot>>,
    ) -> Arc<BatchSlot> {
        self.members.lock().push(cancel);
        Arc::new(BatchSlot { ticket: self.queue.join(footprint), outer })
    }

    pub(super) fn cancel(&self) {
        for member in self.members.lock().iter() {
            member.cancel();
        }
    }

    pub(super) fn offers(&self, tool: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.tools.iter().any(|spec| spec.name() == tool))
    }
}

impl BatchSlot {
    /// Adds to what the holder touches, and so to what the calls above it touch.
    pub(super) fn widen(&self, more: &Footprint) {
        for place in self.outwards() {
            place.ticket.widen(more);
        }
    }

    /// Waits until nothing earlier conflicts, in any of the batches.
    pub(super) async fn turn(&self) {
        for place in self.outwards() {
            place.ticket.turn().await;
        }
    }

    fn outwards(&self) -> impl Iterator<Item = &BatchSlot> {
        std::iter::successors(Some(self), |place| place.outer.as_deref())
    }
}
