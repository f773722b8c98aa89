//! The workspace as one call sees it: [`Files`] to read, and a [`Plan`] to change.

mod caller;
mod commit;
pub(crate) mod diff;
mod files;
mod plan;
mod preview;
mod tree;

pub(crate) use self::{
    caller::{Caller, Seen},
    files::{Grant, Pins},
};
pub use self::{files::Files, plan::Plan};
