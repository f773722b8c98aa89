//! A sandbox as it was when its command started.

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use super::{Gate, clean_trees::CleanTrees, path_scan::PathScan, tracked_secrets::TrackedSecrets};
use crate::{
    Files,
    git::{Checkouts, Repositories},
};

/// What is needed to explain a command's output, and to clean up after it.
pub(super) struct SandboxView {
    pub(super) files: Files,
    pub(super) line: String,
    pub(super) cwd: PathBuf,
    /// The folders and files that it was granted whole, but for the exceptions in `scan`.
    pub(super) roots: Vec<PathBuf>,
    /// Those of the files among them that were made for that, each with its time then.
    pub(super) placeholders: Vec<(PathBuf, SystemTime)>,
    /// The names of the variables that we have, and it has not.
    pub(super) withheld_variables: Vec<String>,
    pub(super) scan: Arc<PathScan>,
    pub(super) tracked_secrets: TrackedSecrets,
    pub(super) gate: Arc<Gate>,
    /// Whether the gate decides each path as it is used. If not, the scan is all that is enforced.
    pub(super) is_guarded: bool,
    pub(super) checkouts: Arc<Checkouts>,
    pub(super) repositories: Arc<Repositories>,
    pub(super) clean_trees: Arc<CleanTrees>,
}
