//! What is known of secret and protected files, beyond their own names.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use parking_lot::RwLock;

use crate::call::path::{rebase, within};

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

/// Which conversations made which secret files. They know what is in those already.
///
/// A claim is a file that is named by the hash of a path and its content, so it lapses when anyone
/// else changes that. It has a line for each conversation.
pub(crate) struct Claims {
    folder: Option<PathBuf>,
}

impl Claims {
    pub(super) fn new(state_dir: Option<&Path>) -> Claims {
        Claims { folder: state_dir.map(|dir| dir.join("made")) }
    }

    pub(super) fn has_any(&self) -> bool {
        self.folder.as_deref().is_some_and(Path::exists)
    }

    /// The conversations that have put `content` at `path`.
    pub(crate) fn makers(&self, path: &Path, content: &[u8]) -> Vec<String> {
        let text = self.file(path, content).and_then(|file| fs::read_to_string(file).ok());
        text.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
    }

    /// If it cannot be noted, the file is simply closed.
    pub(super) fn add(&self, path: &Path, content: &[u8], maker: &str) {
        let Some((folder, file)) = self.folder.as_ref().zip(self.file(path, content)) else {
            return;
        };
        if self.makers(path, content).iter().any(|known| known == maker) {
            return;
        }
        _ = fs::create_dir_all(folder);
        let opened = fs::File::options().create(true).append(true).open(file);
        _ = opened.and_then(|mut file| file.write_all(format!("{maker}\n").as_bytes()));
        if fastrand::u8(..) == 0 {
            drop_old(folder);
        }
    }

    fn file(&self, path: &Path, content: &[u8]) -> Option<PathBuf> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0").update(content);
        Some(self.folder.as_ref()?.join(hasher.finalize().to_hex().as_str()))
    }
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
