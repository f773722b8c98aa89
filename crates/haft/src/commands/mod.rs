//! From a [`Command`] and what its call was granted to a process in a sandbox.

mod clean_trees;
mod cleanup;
mod command;
mod confine;
mod environment;
mod git_effects;
mod hints;
mod launch;
mod path_scan;
mod report;
mod running;
mod toolchains;
mod view;

pub use self::command::Command;
pub(crate) use self::{
    command::Invocation,
    environment::environment,
    launch::{Launched, Launcher, Launching, SandboxReport},
    report::{Finished, Report},
    running::{Prepared, Started},
};
