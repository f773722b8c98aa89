//! The workspace as one call sees it: [`Files`] to read, and a [`Plan`] to change.

mod caller;
mod commit;
pub(crate) mod diff;
mod files;
mod plan;
mod preview;
#[cfg(feature = "journal")]
mod record;
#[cfg(feature = "journal")]
mod revert;
mod tasks;
mod tree;

#[cfg(feature = "journal")]
pub(crate) use self::record::Recorder;
#[cfg(feature = "journal")]
pub(crate) use self::revert::show_changes;
pub(crate) use self::{
    caller::{Caller, Seen},
    files::{ExpectedVersions, Grant},
};
pub use self::{
    files::Files,
    plan::Plan,
    tasks::{StepStatus, TaskPlan},
    tree::{FileTree, Transfer},
};
