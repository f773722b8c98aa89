//! The workspace as one call sees it: [`Files`] to read, and a [`Plan`] to change.
//!
//! A change is one [`Transaction`]. The tool fills in a plan, what that displaces is written ahead
//! in the journal, and its steps are applied. If one fails, the rest are rolled back. If another
//! process got in first, it all begins again.

mod apply;
mod caller;
mod commit;
pub(crate) mod diff;
mod files;
mod grant;
mod looking;
mod oversight;
mod phases;
mod plan;
#[allow(dead_code, reason = "for the file tools")]
mod plan_splice;
#[allow(dead_code, reason = "for programs")]
mod plan_upload;
pub(crate) mod preview;
#[cfg(feature = "journal")]
mod revert;
#[allow(dead_code, reason = "for the file tools")]
mod splice;
mod step;
mod survey;
mod transaction;
mod tree;
#[allow(dead_code, reason = "for programs")]
pub(crate) mod upload;
#[cfg_attr(not(feature = "journal"), path = "unwatched.rs")]
mod watching;
mod write_ahead;

#[cfg(feature = "journal")]
pub(crate) use self::survey::credentials_of;
pub(crate) use self::{
    caller::{Caller, Seen},
    grant::{ExpectedVersions, Grant},
    oversight::{Aftermath, Oversight},
    preview::Preview,
    survey::{Secrets, Survey},
    transaction::{Attempt, CommitLock, Committed, Transaction},
    watching::Watching,
    write_ahead::Recorder,
};
pub use self::{
    files::Files,
    plan::Plan,
    tree::{FileTree, Transfer},
};
#[cfg(feature = "files")]
pub(crate) use self::{splice::Replacement, step::Shown};
