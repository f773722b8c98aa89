//! Making calls that conflict take turns, in the order in which they came.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::poll_fn,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Poll, Waker},
};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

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
#[derive(Clone, Default, PartialEq)]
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
    /// The number of the next ticket.
    next: u64,
    /// What each ticket's call touches, and the calls that are waiting for it.
    places: BTreeMap<u64, (Footprint, Vec<Waker>)>,
    /// In order of arrival, few places can hold another up: those that write each path, and those
    /// that are exclusive or use a resource. Thousands of calls need not each look at all the rest.
    writers: BTreeMap<PathBuf, BTreeSet<u64>>,
    holders: BTreeSet<u64>,
}

impl Footprint {
    fn written(&self) -> impl Iterator<Item = &Path> {
        let writes = self.effects.iter().filter(|effect| matches!(effect, Effect::Write { .. }));
        writes.filter_map(Effect::path)
    }
}

impl Line {
    /// The latest place that `number` has to wait for. Waiting for that one first makes a long chain
    /// cost each call only one wake-up.
    fn obstacle(&self, order: Order, number: u64) -> Option<u64> {
        let (own, _) = self.places.get(&number)?;
        let holds_up = |earlier: &u64| order.waits(own, &self.places[earlier].0);
        if own.exclusive || matches!(order, Order::Batch) {
            return self.places.range(..number).rev().map(|(&earlier, _)| earlier).find(holds_up);
        }
        let mut lists = vec![&self.holders];
        for effect in &own.effects {
            let Some(path) = effect.path() else {
                lists.extend(self.writers.values());
                continue;
            };
            lists.extend(path.ancestors().skip(1).filter_map(|above| self.writers.get(above)));
            let following = self.writers.range(path.to_owned()..);
            lists
                .extend(following.take_while(|(it, _)| it.starts_with(path)).map(|(_, list)| list));
        }
        lists.iter().filter_map(|list| list.range(..number).rev().copied().find(holds_up)).max()
    }
}

/// A place in a queue, given up when it is dropped.
pub(super) struct Ticket {
    queue: Arc<Queue>,
    number: u64,
}

/// The place that a call takes when it arrives, by its paths as they are spelled.
pub(super) struct Arrival {
    pub(super) ticket: Ticket,
    pub(super) footprint: Footprint,
    /// Whether a call that it conflicts with was ahead of it then.
    pub(super) had_to_wait: bool,
}

/// A call's right to run now: its turn in the queue, and one of the slots.
pub(super) struct Lease {
    _ticket: Ticket,
    _slot: OwnedSemaphorePermit,
}

impl Lease {
    pub(super) fn new(ticket: Ticket, slot: OwnedSemaphorePermit) -> Lease {
        Lease { _ticket: ticket, _slot: slot }
    }
}

impl Queue {
    pub(super) fn new(order: Order) -> Queue {
        Queue { order, line: Mutex::default() }
    }

    pub(super) fn join(self: &Arc<Queue>, footprint: Footprint) -> Ticket {
        let mut line = self.line.lock();
        let number = line.next;
        line.next += 1;
        let is_resource = |effect: &Effect| matches!(effect, Effect::Resource { .. });
        if footprint.exclusive || footprint.effects.iter().any(is_resource) {
            line.holders.insert(number);
        }
        for path in footprint.written() {
            line.writers.entry(path.into()).or_default().insert(number);
        }
        line.places.insert(number, (footprint, Vec::new()));
        Ticket { queue: self.clone(), number }
    }
}

impl Ticket {
    /// Adds to what a member of a batch touches.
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

    /// Whether an earlier ticket conflicts with this one.
    pub(super) fn is_held_up(&self) -> bool {
        self.queue.line.lock().obstacle(self.queue.order, self.number).is_some()
    }

    /// Waits until no earlier ticket conflicts with this one.
    pub(super) async fn turn(&self) {
        poll_fn(|context| {
            let mut line = self.queue.line.lock();
            let obstacle = line.obstacle(self.queue.order, self.number);
            match obstacle.and_then(|obstacle| line.places.get_mut(&obstacle)) {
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
        let mut line = self.queue.line.lock();
        let Some((footprint, waiting)) = line.places.remove(&self.number) else { return };
        line.holders.remove(&self.number);
        for path in footprint.written() {
            if let Some(writers) = line.writers.get_mut(path) {
                writers.remove(&self.number);
                if writers.is_empty() {
                    line.writers.remove(path);
                }
            }
        }
        drop(line);
        for waker in waiting {
            waker.wake();
        }
    }
}
