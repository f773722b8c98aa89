//! Times and digests as the numbers that the journal stores.

use std::time::SystemTime;

pub(super) fn micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

/// A number that stands for some bytes, and is the same in every version.
pub(super) fn digest(bytes: &[u8]) -> i64 {
    i64::from_le_bytes(blake3::hash(bytes).as_bytes().as_chunks().0[0])
}
