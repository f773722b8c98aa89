//! What is known of secret and protected files, beyond their own names.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::names::MAX_SETTINGS;
use crate::{
    call::path::{rebase, within},
    store::Mounts,
};

/// A conversation's claim to a secret file is dropped after this long.
const CLAIM_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The links in the workspace whose names are special. Such a name holds for its target too.
#[derive(Default)]
pub(crate) struct SpecialLinks {
    /// Each link, and the real path that it leads to.
    links: RwLock<Vec<(PathBuf, PathBuf)>>,
    /// How many times they have changed.
    version: AtomicU64,
}

impl SpecialLinks {
    pub(crate) fn set(&self, links: Vec<(PathBuf, PathBuf)>) {
        if *self.links.read() != links {
            *self.links.write() = links;
            self.version.fetch_add(1, Ordering::Release);
        }
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// Whether `holds` is true of any name that a real path has through one of the links.
    pub(super) fn any_alias(&self, path: &Path, holds: impl Fn(&Path) -> bool) -> bool {
        self.version() > 0
            && self
                .links
                .read()
                .iter()
                .any(|(link, target)| within(target, path) && holds(&rebase(path, target, link)))
    }
}

/// A conversation, as the one that has made a file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Maker {
    pub(crate) caller: Arc<str>,
    /// `None` for the one that a caller's unnamed calls share.
    pub(crate) conversation: Option<Arc<str>>,
}

impl Maker {
    fn line(&self) -> String {
        serde_json::json!([self.caller, self.conversation]).to_string()
    }
}

/// A running command, whose secret files are claimed only once it has closed them.
pub(crate) trait Making: Send + Sync {
    fn is_making(&self, path: &Path) -> bool;
}

/// Which conversations made which secret files. They know what is in those already.
///
/// A claim is a file that is named by the hash of a path and its content, so it lapses when anyone
/// else changes that. It has a line for each conversation.
pub(crate) struct Claims {
    folder: Option<PathBuf>,
    mounts: Arc<Mounts>,
    commands: Mutex<Vec<Weak<dyn Making>>>,
}

impl Claims {
    pub(super) fn new(state_dir: Option<&Path>, mounts: Arc<Mounts>) -> Claims {
        Claims { folder: state_dir.map(|dir| dir.join("made")), mounts, commands: Mutex::default() }
    }

    pub(crate) fn expect_from(&self, command: Weak<dyn Making>) {
        let mut commands = self.commands.lock();
        commands.retain(|it| it.strong_count() > 0);
        commands.push(command);
    }

    /// Whether a running command has made the file at `path`, and is yet to claim it.
    pub(crate) fn is_expected(&self, path: &Path) -> bool {
        let commands = self.commands.lock().clone();
        commands.iter().filter_map(Weak::upgrade).any(|it| it.is_making(path))
    }

    /// Whether `maker` made the file at a real path, and nobody else has changed it since.
    pub(crate) fn has(&self, maker: &Maker, path: &Path) -> bool {
        self.folder.as_deref().is_some_and(Path::exists)
            && self.current_file(path).is_some_and(|file| lists(&file, maker))
    }

    /// Whether any conversation has put `content` at `path`.
    pub(crate) fn has_any(&self, path: &Path, content: &[u8]) -> bool {
        self.file(path, content).is_some_and(|file| file.exists())
    }

    /// Notes that `maker` has made a file what it is now. If that fails, the file is simply closed.
    pub(crate) fn add(&self, maker: &Maker, path: &Path) {
        let Some((folder, file)) = self.folder.as_ref().zip(self.current_file(path)) else {
            return;
        };
        if lists(&file, maker) {
            return;
        }
        _ = fs::create_dir_all(folder);
        let opened = fs::File::options().create(true).append(true).open(file);
        _ = opened.and_then(|mut file| file.write_all((maker.line() + "\n").as_bytes()));
        if fastrand::u8(..) == 0 {
            drop_old(folder);
        }
    }

    fn current_file(&self, path: &Path) -> Option<PathBuf> {
        self.file(path, &self.mounts.open(path).ok()?.read_all(MAX_SETTINGS).ok()?)
    }

    fn file(&self, path: &Path, content: &[u8]) -> Option<PathBuf> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0").update(content);
        Some(self.folder.as_ref()?.join(hasher.finalize().to_hex().as_str()))
    }
}

fn lists(claim: &Path, maker: &Maker) -> bool {
    let wanted = maker.line();
    fs::read_to_string(claim).is_ok_and(|text| text.lines().any(|line| line == wanted))
}

fn drop_old(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|age| age > CLAIM_LIFETIME) {
            _ = fs::remove_file(entry.path());
        }
    }
}
