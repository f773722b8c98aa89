//! A sandbox as it was when its command started.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use super::{HostFilter, clean_trees::CleanTrees, path_scan::PathScan};
use crate::{
    Files,
    git::{Checkouts, Repositories},
};

/// What is needed to explain a command's output, and to clean up after it.
pub(super) struct SandboxView {
    pub(super) files: Files,
    pub(super) cwd: PathBuf,
    /// The folders and files that it was granted whole, but for the exceptions in `scan`.
    pub(super) roots: Vec<PathBuf>,
    pub(super) scan: PathScan,
    /// Those of the scan's secrets about which git could say whether it tracks them.
    pub(super) known_secrets: BTreeSet<PathBuf>,
    pub(super) host_filter: Arc<HostFilter>,
    pub(super) checkouts: Checkouts,
    pub(super) repositories: Arc<Repositories>,
    pub(super) clean_trees: Arc<CleanTrees>,
}
