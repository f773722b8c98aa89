//! Times, orders and digests as the numbers that the journal stores.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::SystemTime,
};

/// How many bits of a number are random, which keeps those of two processes apart. The rest are
/// the time in microseconds.
const RANDOM_BITS: u32 = 10;

/// The greatest number that this process has given out, or has seen in a journal.
static LAST: AtomicI64 = AtomicI64::new(0);

/// A number for something that happens now. Later things have greater ones, in any process.
pub(crate) fn next() -> i64 {
    let now = micros(SystemTime::now()) << RANDOM_BITS | fastrand::i64(0..1 << RANDOM_BITS);
    let after = |last: i64| now.max(last + 1);
    let (Ok(last) | Err(last)) =
        LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(after(last)));
    after(last)
}

/// Keeps later numbers above a stored one, even if the clock has been set back since.
pub(super) fn stay_above(stored: i64) {
    LAST.fetch_max(stored, Ordering::Relaxed);
}

/// When a number was given out, in microseconds.
pub(super) fn time_of(number: i64) -> i64 {
    number >> RANDOM_BITS
}

pub(super) fn micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

/// A number that stands for some bytes, and is the same in every version.
pub(super) fn digest(bytes: &[u8]) -> i64 {
    i64::from_le_bytes(blake3::hash(bytes).as_bytes().as_chunks().0[0])
}
