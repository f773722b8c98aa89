//! What only git knows: which secret-looking files it tracks, and which files it runs.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use bstr::ByteSlice;
use parking_lot::Mutex;

use super::{WorkspacePaths, names};
use crate::{
    call::path,
    store::{Mounts, git::git, git_dir::GitDir},
};

/// Git's answers for each checkout, kept until the files that they came from change.
#[derive(Default)]
pub(super) struct Repos {
    tracked: Cache<BTreeSet<PathBuf>>,
    config: Cache<GitConfig>,
    /// Secret files that a command has been kept from.
    pub(super) held: Mutex<HashSet<PathBuf>>,
}

struct GitConfig {
    /// Config files and hooks.
    runnable: Vec<PathBuf>,
    excludes: Option<PathBuf>,
    /// The files that the system's or the user's own config consists of, or names.
    users: Vec<PathBuf>,
}

/// What git has to say about a path.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct GitFacts {
    /// It looks secret, but is tracked, and not by a command's doing.
    pub(crate) tracks: bool,
    pub(crate) runs: bool,
    pub(crate) is_internal: bool,
}

/// One call's view of the checkouts around it, which looks at each only once.
#[derive(Default)]
pub(super) struct Checkouts(Mutex<HashMap<OsString, Option<Arc<Checkout>>>>);

pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    pub(super) git_dir: GitDir,
    tracked: OnceLock<Arc<BTreeSet<PathBuf>>>,
    config: OnceLock<Arc<GitConfig>>,
}

impl Checkouts {
    /// The innermost checkout that holds `path`.
    pub(super) fn around(&self, mounts: &Mounts, path: &Path) -> Option<Arc<Checkout>> {
        let mut known = self.0.lock();
        let mut passed = Vec::new();
        let mut found = None;
        for folder in std::iter::successors(path::parent(path), |folder| path::parent(folder)) {
            if let Some(known) = known.get(folder.as_os_str()) {
                found = known.clone();
                break;
            }
            passed.push(folder.as_os_str().to_owned());
            if matches!(mounts.stat(&folder.join(".git")), Ok(Some(_))) {
                found = Some(Arc::new(Checkout {
                    root: folder.to_owned(),
                    git_dir: GitDir::of(mounts, folder),
                    tracked: OnceLock::new(),
                    config: OnceLock::new(),
                }));
                break;
            }
        }
        known.extend(passed.into_iter().map(|folder| (folder, found.clone())));
        found
    }
}

impl Checkout {
    /// Whether `path` is among git's own files, which need not be in a folder called `.git`.
    pub(super) fn is_internal(&self, path: &Path) -> bool {
        [&self.git_dir.own, &self.git_dir.common]
            .into_iter()
            .any(|folder| path::within(folder, path) && !path::within(folder, &self.root))
    }

    /// Whether git tracks the secret-looking file at `path`, or one in that folder.
    pub(super) fn tracks(&self, repos: &Repos, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| {
            repos.tracked.get(&self.root, vec![self.git_dir.own.join("index")], |_| {
                let listed = git(&self.root, &["ls-files", "-z"]);
                let files = listed.split_str("\0").map(|name| Path::new(OsStr::from_bytes(name)));
                let secrets = files.filter(|file| names::is_secret(file, false));
                secrets.map(|file| self.root.join(file)).collect()
            })
        });
        tracked.range(path.to_owned()..).next().is_some_and(|file| path::within(path, file))
    }

    /// Whether `path` is one of git's hooks or config files, wherever those are set to be.
    pub(super) fn runs(&self, repos: &Repos, path: &Path) -> bool {
        self.config(repos).runnable.iter().any(|runnable| path::within(runnable, path))
    }

    /// Differs whenever the checkout makes the policy protect other paths than it did.
    pub(crate) fn fingerprint(&self, paths: &WorkspacePaths) -> impl std::hash::Hash {
        (&self.git_dir.own, &self.git_dir.common, &self.config(&paths.repos).runnable)
    }

    pub(crate) fn excludes(&self, paths: &WorkspacePaths) -> Option<PathBuf> {
        self.config(&paths.repos).excludes.clone()
    }

    pub(super) fn outside_files(&self, paths: &WorkspacePaths) -> Vec<PathBuf> {
        let config = self.config(&paths.repos);
        let files =
            config.runnable.iter().chain(&config.excludes).filter(|file| !self.is_internal(file));
        // A command can make a repository of its own, so only the user's own config counts.
        files.filter(|file| config.users.contains(file)).cloned().collect()
    }

    fn config(&self, repos: &Repos) -> &GitConfig {
        self.config.get_or_init(|| {
            let config = vec![self.git_dir.common.join("config")];
            repos.config.get(&self.root, config, |sources| self.read_config(sources))
        })
    }

    fn read_config(&self, sources: &mut Vec<PathBuf>) -> GitConfig {
        let listed = git(&self.root, &["config", "--list", "--show-scope", "--show-origin", "-z"]);
        let mut fields = listed.split_str("\0");
        let locate = |from: &Path, name: &[u8]| {
            Some(path::real(&path::absolute(from, Path::new(OsStr::from_bytes(name))).ok()?))
        };
        let mut hooks = self.git_dir.common.join("hooks");
        let mut excludes = None;
        let mut users = Vec::new();
        while let (Some(scope), Some(origin), Some(entry)) =
            (fields.next(), fields.next(), fields.next())
        {
            let Some(file) = origin.strip_prefix(b"file:").and_then(|f| locate(&self.root, f))
            else {
                continue;
            };
            let (key, value) = entry.split_once_str("\n").unwrap_or_default();
            if scope == b"global" || scope == b"system" {
                let names_one = key == b"core.hookspath" || key == b"core.excludesfile";
                users.extend(
                    [file.clone()]
                        .into_iter()
                        .chain(locate(&self.root, value).filter(|_| names_one)),
                );
            }
            if key == b"core.excludesfile" {
                excludes = locate(&self.root, value);
            } else if key == b"core.hookspath" {
                hooks = locate(&self.root, value).unwrap_or(hooks);
            } else if key.starts_with(b"include") && key.ends_with(b".path") {
                sources.extend(file.parent().and_then(|folder| locate(folder, value)));
            }
            if !sources.contains(&file) {
                sources.push(file);
            }
        }
        let mut runnable = sources.clone();
        // A hook is often a link to a script in the checkout.
        let scripts = std::fs::read_dir(&hooks).into_iter().flatten().flatten();
        let links = scripts.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        runnable.extend(links.map(|entry| path::real(&entry.path())));
        sources.push(hooks.clone());
        // Husky's hooks are stubs in `.husky/_` that run the scripts beside that folder.
        let husky = hooks.parent().filter(|_| hooks.ends_with(".husky/_")).map(Path::to_owned);
        runnable.push(husky.unwrap_or_else(|| path::real(&hooks)));
        runnable.retain(|runnable| !path::within(runnable, &self.root));
        GitConfig { runnable, excludes, users }
    }
}

type Stamp = Option<(u64, SystemTime)>;

struct Cached<T> {
    sources: Vec<(PathBuf, Stamp)>,
    value: Arc<T>,
}

struct Cache<T>(Mutex<HashMap<PathBuf, Cached<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Cache<T> {
        Cache(Mutex::default())
    }
}

impl<T> Cache<T> {
    /// Gives the value for `root`. `load` makes it from `sources`, and may add to them.
    fn get(
        &self,
        root: &Path,
        mut sources: Vec<PathBuf>,
        load: impl FnOnce(&mut Vec<PathBuf>) -> T,
    ) -> Arc<T> {
        let stamp = |file: &Path| -> Stamp {
            let metadata = std::fs::metadata(file).ok()?;
            Some((metadata.len(), metadata.modified().ok()?))
        };
        let mut cache = self.0.lock();
        if let Some(cached) = cache.get(root)
            && cached.sources.iter().all(|(file, then)| stamp(file) == *then)
        {
            return cached.value.clone();
        }
        // Stamped first where possible, so that a change while git runs is noticed next time.
        let mut stamps: Vec<Stamp> = sources.iter().map(|file| stamp(file)).collect();
        let value = Arc::new(load(&mut sources));
        stamps.extend(sources[stamps.len()..].iter().map(|file| stamp(file)));
        let sources = sources.into_iter().zip(stamps).collect();
        cache.insert(root.to_owned(), Cached { sources, value: value.clone() });
        value
    }
}
