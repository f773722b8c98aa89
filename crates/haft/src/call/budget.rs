//! One budget for the large buffers of all the calls in this process.
//!
//! A call takes its share before it fills a buffer, and waits if the others have the rest. Bodies
//! that wait to be worked on have a part of their own, so that the work always has room to go ahead.

use std::{cell::RefCell, thread, time::Duration};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Cancel, Result};

/// Anything smaller is not counted.
pub(crate) const SMALL: usize = 256 << 10;

/// Both in KiB. One thing that needs more than its part has all of that to itself.
const FOR_BODIES: usize = 96 << 10;
const FOR_WORK: usize = 256 << 10;

const POLL: Duration = Duration::from_millis(5);

static BODIES: Semaphore = Semaphore::const_new(FOR_BODIES);
static WORK: Semaphore = Semaphore::const_new(FOR_WORK);

pub(crate) type Share = SemaphorePermit<'static>;

thread_local! {
    /// The share of the work that this thread is doing, if that is [scoped](scope).
    static HELD: RefCell<Option<Option<Share>>> = const { RefCell::new(None) };
}

/// Waits for room to hold a body of up to `bytes`.
#[allow(dead_code, reason = "for the web tools")]
pub(crate) async fn for_body(bytes: usize) -> Option<Share> {
    BODIES.acquire_many(kib(bytes, FOR_BODIES)).await.ok()
}

/// Does some blocking work, and then gives back whatever it has [taken](take).
pub(crate) fn scope<T>(work: impl FnOnce() -> T) -> T {
    struct GiveBack;

    impl Drop for GiveBack {
        fn drop(&mut self) {
            if let Some(_share) = HELD.take().flatten() {
                release_free_memory();
            }
        }
    }

    HELD.set(Some(None));
    let _give_back = GiveBack;
    work()
}

/// Blocks until the work in hand can use `bytes`. Only its first large need counts, since two pieces
/// of work that each waited for more would wait for ever.
pub(crate) fn take(bytes: usize, cancel: &Cancel) -> Result<()> {
    if bytes < 16 * SMALL || !HELD.with_borrow(|held| matches!(held, Some(None))) {
        return Ok(());
    }
    loop {
        if let Ok(share) = WORK.try_acquire_many(kib(bytes, FOR_WORK)) {
            HELD.set(Some(Some(share)));
            return Ok(());
        }
        cancel.check()?;
        thread::sleep(POLL);
    }
}

fn kib(bytes: usize, most: usize) -> u32 {
    bytes.div_ceil(1 << 10).min(most) as u32
}

/// glibc keeps what a thread has freed for that thread, and the next piece of work is on another.
/// Left to itself, it keeps more each time that a large buffer is freed.
#[allow(unsafe_code, reason = "calls with no preconditions")]
fn release_free_memory() {
    // SAFETY: these only decide when free pages go back to the kernel.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::malloc_trim(0);
    }
}
