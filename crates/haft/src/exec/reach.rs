//! What a command may do with a path, and what it may want to.

use serde::{Deserialize, Serialize};

/// What a command may do with a path and all that is below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reach {
    /// Nothing: it fails to open.
    Hidden,
    /// Read it, and run programs in it.
    Read,
    /// Change it too.
    Write,
}

/// What a command wants to do with a path.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "for the Linux sandbox")]
pub(crate) enum Use {
    Read,
    Write,
    /// Change its mode, owner, times or attributes.
    Alter,
    /// Put something at a name that is free.
    Create,
    /// Take the name away from what has it.
    Remove,
}
