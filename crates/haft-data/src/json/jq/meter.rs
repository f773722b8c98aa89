//! The limits on a filter: its steps, its memory, its stack and its time.
//!
//! jaq has no limits, and gives values no context in which to keep any. So a filter has a thread to
//! itself, and the counts are that thread's. Past a limit the thread unwinds, which no `try` in the
//! filter can catch.

use std::{
    cell::{Cell, OnceCell},
    panic::resume_unwind,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use haft_wording::size;

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// How much of its stack a filter's recursion may use.
const MAX_RECURSION_BYTES: usize = 16 << 20;

/// The whole stack. Compiling, and comparing or dropping a deep value, recurse unchecked, within
/// bounds of their own. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// A result passes through every call that is under way, so a step costs more the deeper it is.
const STACK_BYTES_PER_STEP: usize = 32 << 10;

/// How many bytes can be copied, and how many read as text, for one step.
const COPIED_BYTES_PER_STEP: usize = 512;
const READ_BYTES_PER_STEP: usize = 32;

/// About what an allocation takes beside its content.
pub(super) const HEADER_BYTES: usize = 96;

/// How many steps pass between two looks at whether to stop.
const STEPS_PER_CHECK: usize = 256;

/// How often the waiting thread looks at the clock, and at whether the call was cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What a filter may use.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) steps: usize,
    pub(super) bytes: usize,
    /// For work that steps do not measure, such as a regular expression's.
    pub(super) time: Duration,
}

struct Meter {
    steps_left: Cell<usize>,
    /// The sum of every [`Charge`] that is alive.
    bytes_used: Cell<usize>,
    max_bytes: Cell<usize>,
    /// An address near the start of the thread's stack.
    stack_start: Cell<usize>,
}

thread_local! {
    static METER: Meter = const {
        Meter {
            steps_left: Cell::new(0),
            bytes_used: Cell::new(0),
            max_bytes: Cell::new(0),
            stack_start: Cell::new(0),
        }
    };
    /// Set by the waiting thread, once the call is cancelled or its time is up.
    static MUST_STOP: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Runs `work` on a thread of its own, which is the only place where values may exist.
pub(super) fn run<T: Send>(
    allowance: Allowance,
    cancel: Cancel<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if cfg!(panic = "abort") {
        return Err(Error::limit("This host could not stop a jq filter, so it runs none.")
            .with_hint("Use JSONPath, such as `$.a[?@.n > 1].b`."));
    }
    let deadline = Instant::now() + allowance.time;
    let must_stop = Arc::new(AtomicBool::new(false));
    let (running, ended) = mpsc::channel::<()>();
    let metered = || {
        let _running = running;
        MUST_STOP.with(|cell| _ = cell.set(must_stop.clone()));
        METER.with(|meter| {
            meter.steps_left.set(allowance.steps);
            meter.max_bytes.set(allowance.bytes);
            meter.stack_start.set(stack_address());
        });
        work()
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("haft-jq".to_owned()).stack_size(STACK_BYTES);
        let worker = builder
            .spawn_scoped(scope, metered)
            .map_err(|error| Error::limit(format!("The filter could not start: {error}.")))?;
        while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if cancel.check().is_err() || Instant::now() > deadline {
                must_stop.store(true, Ordering::Relaxed);
            }
        }
        let result = worker.join().unwrap_or_else(|payload| match payload.downcast::<Error>() {
            Ok(error) => Err(*error),
            Err(panic) => resume_unwind(panic),
        });
        cancel.check()?;
        result
    })
}

/// Ends the filter with `error`.
pub(super) fn stop(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

pub(super) fn must_stop() -> bool {
    MUST_STOP.with(|cell| cell.get().is_some_and(|flag| flag.load(Ordering::Relaxed)))
}

pub(super) fn too_much_work() -> Error {
    Error::limit(
        "The filter takes too much work. Look for a loop that never ends, and to match items use \
         `group_by` or `INDEX`, not a search for each one.",
    )
}

pub(super) fn spend(steps: usize) {
    let before = METER.with(|meter| meter.steps_left.get());
    let Some(after) = before.checked_sub(steps) else { stop(too_much_work()) };
    METER.with(|meter| meter.steps_left.set(after));
    if before / STEPS_PER_CHECK != after / STEPS_PER_CHECK && must_stop() {
        stop(too_much_work());
    }
}

/// Pays for one pass over `text`.
pub(super) fn read(text: &str) {
    spend(1 + text.len() / READ_BYTES_PER_STEP);
}

/// Pays for evaluating one term, while the interpreter itself holds `held_bytes`.
pub(super) fn evaluate(held_bytes: usize) {
    let stack = METER.with(|meter| meter.stack_start.get().abs_diff(stack_address()));
    if stack > MAX_RECURSION_BYTES {
        stop(Error::limit(
            "The filter recurses too deeply. For a long loop, use `reduce` or `until`.",
        ));
    }
    check_room(held_bytes);
    spend(1 + stack / STACK_BYTES_PER_STEP);
}

/// Ends the filter unless `bytes` more would fit.
pub(super) fn check_room(bytes: usize) {
    METER.with(|meter| {
        let most = meter.max_bytes.get();
        if meter.bytes_used.get().saturating_add(bytes) > most {
            stop(Error::limit(format!(
                "The filter needs over {} of memory. Keep only the fields that you need.",
                size(most)
            )));
        }
    });
}

fn stack_address() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// Memory that counts against the limit for as long as this lives. Take it before allocating.
pub(super) struct Charge {
    bytes: usize,
}

impl Charge {
    pub(super) fn new(bytes: usize) -> Charge {
        let mut charge = Charge { bytes: 0 };
        charge.grow(bytes);
        charge
    }

    pub(super) fn grow(&mut self, bytes: usize) {
        check_room(bytes);
        spend(1 + bytes / COPIED_BYTES_PER_STEP);
        METER.with(|meter| meter.bytes_used.update(|used| used + bytes));
        self.bytes += bytes;
    }
}

impl Clone for Charge {
    fn clone(&self) -> Charge {
        Charge::new(self.bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        METER.with(|meter| meter.bytes_used.update(|used| used - self.bytes));
    }
}
