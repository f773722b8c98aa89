//! Finding the checkout that holds a path, and asking about it.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use super::{
    cache::Cache,
    config::Config,
    dir::{self, GitDir},
    index::Index,
    process::git_lines,
};
use crate::{Result, call::path, store::Mounts};

/// The repositories on this machine, with what has been read from them. One serves a runtime.
pub(crate) struct Repositories {
    mounts: Arc<Mounts>,
    configs: Cache<Config>,
    indexes: Cache<Index>,
}

impl Repositories {
    pub(crate) fn new(mounts: Arc<Mounts>) -> Arc<Repositories> {
        Arc::new(Repositories { mounts, configs: Cache::new(), indexes: Cache::new() })
    }

    /// The checkout whose `.git` is in `root`.
    pub(crate) fn open(self: &Arc<Self>, root: &Path) -> Result<Checkout> {
        Ok(Checkout {
            root: root.to_owned(),
            git_dir: GitDir::of(&self.mounts, root)?,
            repositories: self.clone(),
            config: OnceLock::new(),
            index: OnceLock::new(),
        })
    }
}

/// The checkouts as one call sees them. It looks for each only once.
pub(crate) struct Checkouts {
    repositories: Arc<Repositories>,
    /// The checkout that holds each folder that has been asked about, if any does.
    by_folder: Mutex<HashMap<OsString, Option<Arc<Checkout>>>>,
}

impl Checkouts {
    pub(crate) fn new(repositories: Arc<Repositories>) -> Checkouts {
        Checkouts { repositories, by_folder: Mutex::default() }
    }

    /// The innermost checkout that has `path` in it. A checkout's root is not in it.
    pub(crate) fn around(&self, path: &Path) -> Result<Option<Arc<Checkout>>> {
        path::parent(path).map_or(Ok(None), |folder| self.at(folder))
    }

    /// Whether git tracks `path`, or a file below it.
    pub(crate) fn tracks(&self, path: &Path) -> Result<bool> {
        match self.around(path)? {
            Some(checkout) => checkout.index()?.tracks(path),
            None => Ok(false),
        }
    }

    /// The checkout that git finds when it runs in `folder`.
    pub(crate) fn at(&self, folder: &Path) -> Result<Option<Arc<Checkout>>> {
        let mut by_folder = self.by_folder.lock();
        let mut passed = Vec::new();
        let mut found = None;
        for folder in std::iter::successors(Some(folder), |folder| path::parent(folder)) {
            if let Some(known) = by_folder.get(folder.as_os_str()) {
                found = known.clone();
                break;
            }
            passed.push(folder.as_os_str().to_owned());
            if dir::stat(&self.repositories.mounts, &folder.join(".git"))?.is_some() {
                found = Some(Arc::new(self.repositories.open(folder)?));
                break;
            }
        }
        by_folder.extend(passed.into_iter().map(|folder| (folder, found.clone())));
        Ok(found)
    }
}

/// A work tree and its repository. It reads each part once at most, so make a new one to see changes.
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) git_dir: GitDir,
    repositories: Arc<Repositories>,
    config: OnceLock<Result<Arc<Config>>>,
    index: OnceLock<Result<Arc<Index>>>,
}

impl Checkout {
    pub(crate) fn config(&self) -> Result<&Config> {
        let read = |sources: &mut _| Config::read(&self.root, &self.git_dir, sources);
        let config = self.config.get_or_init(|| self.repositories.configs.get(&self.root, read));
        config.as_deref().map_err(Clone::clone)
    }

    pub(crate) fn index(&self) -> Result<&Arc<Index>> {
        let format = self.config()?.object_format;
        let read = |sources: &mut _| Index::read(&self.root, &self.git_dir, format, sources);
        let index = self.index.get_or_init(|| self.repositories.indexes.get(&self.root, read));
        index.as_ref().map_err(Clone::clone)
    }

    /// Whether `path` is among git's own files, which need not be in a folder called `.git`.
    pub(crate) fn is_internal(&self, path: &Path) -> bool {
        let holds = |folder| path::within(folder, path) && !path::within(folder, &self.root);
        holds(&self.git_dir.own) || holds(&self.git_dir.common)
    }

    /// Whether `path` is one of git's hooks or config files, wherever those are set to be.
    pub(crate) fn runs(&self, path: &Path) -> Result<bool> {
        Ok(self.config()?.runnable.iter().any(|runnable| path::within(runnable, path)))
    }

    /// Fails, and says why, unless both we and git itself can read the repository.
    pub(crate) fn check(&self) -> Result<()> {
        self.index()?;
        git_lines(&self.root, &["rev-parse", "--git-dir"]).map(drop)
    }
}
