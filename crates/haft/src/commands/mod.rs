//! From a [`Command`] and what its call was granted to a process in a sandbox.

mod clean_trees;
mod cleanup;
mod command;
mod confine;
mod environment;
mod hints;
mod launch;
mod path_scan;
mod toolchains;

pub use self::command::Command;
#[cfg(feature = "guest")]
pub(crate) use self::launch::SandboxReport;
pub(crate) use self::{
    environment::environment,
    launch::{Launched, Launching, launch},
};
