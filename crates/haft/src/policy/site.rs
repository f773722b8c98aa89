use std::path::{Path, PathBuf};

use super::repos::Repos;
use crate::{path, store::Mounts};

/// The facts about a workspace that stay the same for every call.
pub(crate) struct Site {
    pub(crate) mounts: Mounts,
    pub(crate) cwd: PathBuf,
    pub(crate) strict_paths: bool,
    pub(super) state_dir: Option<PathBuf>,
    /// Files that configure haft, which no call may change.
    pub(super) sealed: Vec<PathBuf>,
    pub(super) repos: Repos,
}

impl Site {
    pub(crate) fn new(
        mounts: Mounts,
        cwd: PathBuf,
        strict_paths: bool,
        state_dir: Option<PathBuf>,
        sealed: &[PathBuf],
    ) -> Site {
        // If a file is a link, replacing the link would do as well as changing its target.
        let link = |file: &Path| Some(path::real(file.parent()?).join(file.file_name()?));
        let sealed = sealed.iter().filter_map(|file| std::path::absolute(file).ok());
        let sealed = sealed.flat_map(|file| link(&file).into_iter().chain([path::real(&file)]));
        Site {
            mounts,
            cwd,
            strict_paths,
            state_dir,
            sealed: sealed.collect(),
            repos: Repos::default(),
        }
    }
}
