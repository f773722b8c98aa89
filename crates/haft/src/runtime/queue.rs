//! Making calls that conflict take turns, in the order in which they came.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
};

use parking_lot::Mutex;

use crate::Effect;

/// Which conflicts a queue cares about.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// Among all calls: only those that would lose or tear data, so that slow calls block nobody.
    Arrival,
    /// Within a batch: every one that could change a result.
    Batch,
}

/// What a call touches.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    pub(super) effects: Vec<Effect>,
    /// Whether the tool is not parallelizable.
    pub(super) exclusive: bool,
}

impl Order {
    fn waits(self, later: &Footprint, earlier: &Footprint) -> bool {
        let conflict = |later: &Effect, earlier: &Effect| match (self, later, earlier) {
            (Order::Arrival, _, Effect::Write { .. }) => later.overlaps(earlier),
            (Order::Arrival, Effect::Resource { .. }, Effect::Resource { .. })
            | (Order::Batch, ..) => (later.writes() || earlier.writes()) && later.overlaps(earlier),
            (Order::Arrival, ..) => false,
        };
        let opaque = |footprint: &Footprint| {
            matches!(self, Order::Batch) && footprint.effects.contains(&Effect::Unknown)
        };
        // A command can take an hour, and outside a batch nobody waits for one.
        let long = matches!(self, Order::Arrival)
            && earlier.effects.iter().any(|effect| matches!(effect, Effect::Run { .. }));
        (later.exclusive && !long)
            || earlier.exclusive
            || opaque(later)
            || opaque(earlier)
            || later.effects.iter().any(|a| earlier.effects.iter().any(|b| conflict(a, b)))
    }
}

pub(super) struct Queue {
    order: Order,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    next: u64,
    places: BTreeMap<u64, (Footprint, Vec<Waker>)>,
}

/// A place in a queue, given up when it is dropped.
pub(super) struct Ticket {
    queue: Arc<Queue>,
    number: u64,
}

impl Queue {
    pub(super) fn new(order: Order) -> Queue {
        Queue { order, line: Mutex::default() }
    }

    pub(super) fn join(self: &Arc<Queue>, footprint: Footprint) -> Ticket {
        let mut line = self.line.lock();
        let number = line.next;
        line.next += 1;
        line.places.insert(number, (footprint, Vec::new()));
        Ticket { queue: self.clone(), number }
    }
}

impl Ticket {
    /// Adds to what the holder touches.
    pub(super) fn widen(&self, more: &Footprint) {
        if let Some((footprint, _)) = self.queue.line.lock().places.get_mut(&self.number) {
            footprint.exclusive |= more.exclusive;
            for effect in &more.effects {
                if !footprint.effects.contains(effect) {
                    footprint.effects.push(effect.clone());
                }
            }
        }
    }

    /// Waits until no earlier ticket conflicts with this one.
    pub(super) async fn turn(&self) {
        poll_fn(|context| {
            let mut line = self.queue.line.lock();
            // Waiting for the latest first makes a long chain cost each call only one wake-up.
            let mut places = line.places.range_mut(..=self.number).rev().map(|(_, place)| place);
            let Some((own, _)) = places.next() else { return Poll::Ready(()) };
            match places.find(|(earlier, _)| self.queue.order.waits(own, earlier)) {
                Some((_, waiting)) => {
                    waiting.push(context.waker().clone());
                    Poll::Pending
                }
                None => Poll::Ready(()),
            }
        })
        .await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let place = self.queue.line.lock().places.remove(&self.number);
        place.into_iter().flat_map(|(_, waiting)| waiting).for_each(Waker::wake);
    }
}
