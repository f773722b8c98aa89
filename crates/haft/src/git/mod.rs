//! The one reader of git repositories.
//!
//! A command may have made or changed any repository that is read here, and the reading happens
//! outside the sandbox. So nothing here runs a hook or a filter, waits on a pipe, or fetches. The
//! config and the index are read with gix. History and remotes are left to git itself, which knows
//! every way of storing them.
//!
//! Whatever cannot be read is an error, and never an empty answer. Only answers are cached.

mod cache;
mod checkout;
mod config;
mod dir;
mod file;
pub(crate) mod harmless;
pub(crate) mod history;
mod ignores;
pub(crate) mod index;
mod process;
mod remotes;

pub(crate) use self::{
    checkout::{Checkout, Checkouts, Repositories},
    dir::GitDir,
    ignores::{Ignores, Sources},
    remotes::Remote,
};

/// No config file is larger than this.
const MAX_CONFIG: u64 = 16 << 20;
