//! From a [`Command`] and what its call was granted to a process in a sandbox.

mod aftermath;
mod command;
mod confine;
mod environment;
mod hints;
mod launch;
mod plain;
mod survey;
mod toolchains;

pub use self::command::Command;
#[cfg(feature = "guest")]
pub(crate) use self::launch::Scene;
pub(crate) use self::{
    environment::environment,
    launch::{Launched, Launching, launch},
};
