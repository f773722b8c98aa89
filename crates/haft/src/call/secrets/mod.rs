//! Keeping secrets out of results, logs and the journal.
//!
//! A [`Mask`] hides the values that the host has named. [`redact`] hides what only looks like a
//! credential.

mod mask;
mod redact;
#[cfg(feature = "mcp-client")]
mod rotating;

#[cfg(feature = "mcp-client")]
pub(crate) use self::rotating::Secrets;
pub(crate) use self::{
    mask::{Hole, Mask},
    redact::{HIDDEN, is_credential, redact},
};
