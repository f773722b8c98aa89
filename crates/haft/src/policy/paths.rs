use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::repos::Repos;
use crate::{
    call::path,
    store::{DirCache, Mounts},
};

#[cfg(feature = "commands")]
type CleanTrees =
    std::collections::HashMap<PathBuf, (crate::store::dir_cache::Tick, (crate::exec::Reach, u64))>;

/// The facts about a workspace that stay the same for every call.
pub(crate) struct WorkspacePaths {
    pub(crate) mounts: Arc<Mounts>,
    pub(crate) dir_cache: Arc<DirCache>,
    pub(crate) cwd: PathBuf,
    pub(crate) strict_paths: bool,
    pub(crate) state_dir: Option<PathBuf>,
    /// Files that configure haft, which no call may change.
    pub(super) sealed: Vec<PathBuf>,
    pub(super) repos: Repos,
    #[cfg(feature = "guest")]
    pub(crate) guest: Option<Arc<dyn super::Informant>>,
    #[cfg(feature = "commands")]
    pub(crate) executor: Arc<dyn crate::exec::Executor>,
    #[cfg(feature = "commands")]
    pub(crate) sandbox: crate::exec::Settings,
    /// The trees in which a command needs nothing hidden or protected: as of when, and under what.
    #[cfg(feature = "commands")]
    pub(crate) clean_trees: parking_lot::Mutex<CleanTrees>,
}

impl WorkspacePaths {
    pub(crate) fn new(
        mounts: Mounts,
        cwd: PathBuf,
        strict_paths: bool,
        state_dir: Option<PathBuf>,
        sealed: &[PathBuf],
    ) -> WorkspacePaths {
        // If a file is a link, replacing the link would do as well as changing its target.
        let link = |file: &Path| Some(path::real(file.parent()?).join(file.file_name()?));
        let sealed = sealed.iter().filter_map(|file| std::path::absolute(file).ok());
        let sealed = sealed.flat_map(|file| link(&file).into_iter().chain([path::real(&file)]));
        let mounts = Arc::new(mounts);
        WorkspacePaths {
            dir_cache: Arc::new(DirCache::new(mounts.clone())),
            mounts,
            cwd,
            strict_paths,
            state_dir,
            sealed: sealed.collect(),
            repos: Repos::default(),
            #[cfg(feature = "guest")]
            guest: None,
            #[cfg(feature = "commands")]
            executor: crate::exec::default(),
            #[cfg(feature = "commands")]
            sandbox: Default::default(),
            #[cfg(feature = "commands")]
            clean_trees: Default::default(),
        }
    }

    #[cfg(feature = "commands")]
    pub(crate) fn with_commands(
        self,
        executor: Option<Arc<dyn crate::exec::Executor>>,
        sandbox: crate::exec::Settings,
    ) -> WorkspacePaths {
        WorkspacePaths { executor: executor.unwrap_or(self.executor), sandbox, ..self }
    }

    #[cfg(feature = "guest")]
    pub(crate) fn with_guest(self, guest: Option<Arc<dyn super::Informant>>) -> WorkspacePaths {
        WorkspacePaths { guest, ..self }
    }

    /// What can be enforced on a call's commands. It is an error if their guest is out of reach.
    #[cfg(feature = "commands")]
    pub(crate) fn try_guarantees(&self) -> crate::Result<crate::exec::Guarantees> {
        #[cfg(feature = "guest")]
        if let Some(guest) = &self.guest {
            return guest.guarantees();
        }
        Ok(self.executor.guarantees())
    }

    #[cfg(feature = "commands")]
    pub(crate) fn guarantees(&self) -> crate::exec::Guarantees {
        let reason = Some("the guest cannot be reached".into());
        self.try_guarantees().unwrap_or(crate::exec::Guarantees { reason, ..Default::default() })
    }

    pub(crate) fn is_sealed(&self, path: &Path) -> bool {
        self.sealed.iter().any(|file| path::within(file, path))
    }

    /// Whether a secret file stays secret even if git tracks it, because a command made it so.
    pub(super) fn is_held(&self, path: &Path) -> bool {
        self.repos.held.lock().contains(path)
            || self.held_marker(path).is_some_and(|marker| marker.exists())
    }

    /// Has a secret stay secret for later processes too, and says whether that is new.
    pub(crate) fn mark_held(&self, path: &Path) -> bool {
        let Some(marker) = self.held_marker(path).filter(|marker| !marker.exists()) else {
            return false;
        };
        _ = marker.parent().map(std::fs::create_dir_all);
        std::fs::write(marker, path.as_os_str().as_encoded_bytes()).is_ok()
    }

    /// Every path that has been [marked](WorkspacePaths::mark_held).
    #[cfg(feature = "guest")]
    pub(crate) fn marked_held(&self) -> impl Iterator<Item = PathBuf> {
        use std::{ffi::OsString, os::unix::ffi::OsStringExt};

        let markers = self.state_dir.iter().flat_map(|dir| std::fs::read_dir(dir.join("held")));
        let paths = markers.flatten().filter_map(|marker| std::fs::read(marker.ok()?.path()).ok());
        paths.map(|path| OsString::from_vec(path).into())
    }

    fn held_marker(&self, path: &Path) -> Option<PathBuf> {
        let name = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
        Some(self.state_dir.as_ref()?.join("held").join(name.as_str()))
    }

    /// haft's own configuration and state.
    pub(crate) fn own_paths(&self) -> impl Iterator<Item = &Path> {
        self.sealed.iter().chain(&self.state_dir).map(PathBuf::as_path)
    }

    /// Where the package caches are of the caller whose saved output is in `saved`.
    pub(crate) fn cache_dir(&self, saved: &Path) -> PathBuf {
        self.state_dir
            .iter()
            .map(|dir| dir.join("cache").join(saved.file_name().unwrap_or_default()))
            .collect()
    }
}
