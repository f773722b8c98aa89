//! Git's objects as a copy of the files that are clean.
//!
//! A file is taken to be the same as an object if the index has the file's present stamp beside
//! that object, and the two are of one size. Converting line endings changes the size. A filter
//! need not, so where there may be one, and where the stamps differ, the file is read and hashed.

use std::{
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use gix_index::{Entry, entry::stat::Time};
use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use crate::{
    Result,
    call::path::{self, below},
    git::{
        self, Checkout, GitDir, Repositories,
        objects::{self, ObjectId},
    },
    store::{Stamp, stamp::SECOND},
};

pub(super) const ATTRIBUTES: &str = ".gitattributes";

/// Up to this many bytes are as quick to copy, and a copy is safe even if the repository is not.
pub(super) const WORTH_ASKING: u64 = 2 << 20;

/// An index of this size is worth reading on a thread of its own, while we walk the tree.
const LARGE_INDEX: u64 = 256 << 10;

pub(super) struct Repo {
    pub(super) root: PathBuf,
    repositories: Arc<Repositories>,
    git_dir: GitDir,
    /// The folder of packs, as it was when the repository was found.
    packs: Version,
    /// The same for its own list of what to ignore.
    exclude: Version,
    /// The index, as it was when it was last known to track nothing that is taken for ignored.
    vetted: Mutex<Version>,
    /// A failure is kept only until the next [`reread`](Repo::reread).
    index: Mutex<Option<Result<Arc<Index>>>>,
}

/// A file's inode and the time of its last change, if it exists.
type Version = Option<(u64, i64)>;

pub(super) struct Index {
    checkout: Checkout,
    files: Arc<git::index::Index>,
    version: Version,
    objects: OnceLock<Result<Objects>>,
}

/// The part of an index that is about one folder.
pub(super) struct Part<'a> {
    index: &'a Index,
    entries: &'a [Entry],
    /// The length of the folder's own path, with which all of theirs begin.
    skip: usize,
}

/// What takes longer to find out about an index.
struct Objects {
    /// That of each entry's object, unless it is missing.
    sizes: Vec<Option<u64>>,
    /// Whether the attributes that lie outside the work tree name a filter.
    is_filtered: bool,
}

impl Repo {
    pub(super) fn open(repositories: &Arc<Repositories>, root: &Path) -> Arc<Repo> {
        // If `.git` cannot be followed, reading the index fails too, and every file is copied.
        let git_dir = match repositories.open(root) {
            Ok(checkout) => checkout.git_dir,
            Err(_) => GitDir { own: root.join(".git"), common: root.join(".git") },
        };
        let index = git_dir.own.join("index");
        let repo = Arc::new(Repo {
            root: root.to_owned(),
            repositories: repositories.clone(),
            packs: version(&git_dir.common.join("objects/pack")),
            exclude: version(&git_dir.common.join("info/exclude")),
            vetted: Mutex::new(version(&index)),
            index: Mutex::default(),
            git_dir,
        });
        if index.metadata().is_ok_and(|index| index.len() > LARGE_INDEX) {
            let repo = repo.clone();
            _ = std::thread::Builder::new()
                .spawn(move || repo.index().map(|it| it.objects().is_ok()));
        }
        repo
    }

    /// Whether no object can have gone: the repository has been neither removed nor repacked.
    pub(super) fn has_its_objects(&self) -> bool {
        version(&self.git_dir.common.join("objects/pack")) == self.packs
    }

    /// Whether git would still ignore all of `ignored`, going by what is in its own folder.
    pub(super) fn still_ignores(&self, mut ignored: impl Iterator<Item = PathBuf>) -> bool {
        let mut vetted = self.vetted.lock();
        let now = version(&self.git_dir.own.join("index"));
        if *vetted != now {
            self.reread();
            if ignored.any(|path| path::within(&self.root, &path) && self.may_track(&path)) {
                return false;
            }
            *vetted = now;
        }
        version(&self.git_dir.common.join("info/exclude")) == self.exclude
    }

    pub(super) fn index(&self) -> Result<Arc<Index>> {
        self.index.lock().get_or_insert_with(|| Index::read(self).map(Arc::new)).clone()
    }

    /// Has the index read again, if it has changed or could not be read.
    pub(super) fn reread(&self) {
        let now = version(&self.git_dir.own.join("index"));
        let is_good =
            |index: &Index| index.version == now && !matches!(index.objects.get(), Some(Err(_)));
        self.index.lock().take_if(|index| !index.as_deref().is_ok_and(is_good));
    }

    /// Whether git tracks a file, or any below a folder. If it cannot say, the file must be saved.
    pub(super) fn may_track(&self, path: &Path) -> bool {
        self.index().and_then(|index| index.files.tracks(path)).unwrap_or(true)
    }
}

impl Index {
    fn read(repo: &Repo) -> Result<Index> {
        let version = version(&repo.git_dir.own.join("index"));
        let checkout = repo.repositories.open(&repo.root)?;
        Ok(Index { files: checkout.index()?.clone(), checkout, version, objects: OnceLock::new() })
    }

    pub(super) fn within(&self, folder: &Path) -> Part<'_> {
        let skip = match below(&self.checkout.root, folder).map(|name| name.as_os_str().len()) {
            None | Some(0) => 0,
            Some(length) => length + 1,
        };
        Part { index: self, entries: self.files.entries_in(folder), skip }
    }

    fn entries(&self) -> &[Entry] {
        self.files.entries_in(&self.checkout.root)
    }

    fn objects(&self) -> Result<&Objects> {
        let read = || {
            let Checkout { root, git_dir, .. } = &self.checkout;
            let config_home =
                std::env::var_os("XDG_CONFIG_HOME").map_or("~/.config".into(), PathBuf::from);
            let attributes = [
                self.checkout.config()?.attributes.clone().unwrap_or_default(),
                config_home.join("git/attributes"),
                "/etc/gitattributes".into(),
                git_dir.common.join("info/attributes"),
            ];
            let filters =
                |file: &PathBuf| path::absolute(root, file).is_ok_and(|it| names_a_filter(&it));
            Ok(Objects {
                sizes: objects::sizes(root, self.entries().iter().map(|entry| &entry.id))?,
                is_filtered: attributes.iter().any(filters),
            })
        };
        self.objects.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

impl Part<'_> {
    /// The object that a file may be the same as, and whether git's word for it will do. If git
    /// cannot be asked there is none, and the file is copied.
    pub(super) fn find(&self, name: &OsStr, stamp: &Stamp) -> Option<(ObjectId, bool)> {
        let Part { index, entries, skip } = self;
        let rest = |entry: &Entry| index.files.name(entry).get(*skip..);
        let found = entries.binary_search_by_key(&Some(name.as_encoded_bytes()), rest).ok()?;
        let entry = &entries[found];
        let objects = index.objects().ok()?;
        if *objects.sizes.get(index.entries().element_offset(entry)?)? != Some(stamp.size) {
            return None;
        }
        let nanoseconds = |time: Time| i64::from(time.secs) * SECOND + i64::from(time.nsecs);
        let changed = nanoseconds(entry.stat.ctime);
        // Git keeps only 32 bits of the inode and the size.
        let is_clean = entry.stat.ino == stamp.inode as u32
            && entry.stat.size == stamp.size as u32
            && nanoseconds(entry.stat.mtime) == stamp.modified
            && changed == stamp.changed
            // A file that changed in the tick in which the index was written may have changed again.
            && index.version.is_some_and(|(_, written)| changed < written);
        Some((entry.id, is_clean && !objects.is_filtered))
    }
}

/// Whether `id` is the SHA-1 name of `content`.
pub(super) fn is_name_of(id: &ObjectId, content: &[u8]) -> bool {
    let header = format!("blob {}\0", content.len());
    Sha1::new().chain_update(header).chain_update(content).finalize()[..] == *id.as_bytes()
}

fn version(file: &Path) -> Version {
    file.metadata().ok().map(|found| {
        (found.ino(), found.mtime().saturating_mul(SECOND).saturating_add(found.mtime_nsec()))
    })
}

/// Whether a file of attributes may have git change a file's content and not its size. Git LFS
/// stores a short pointer, so the size gives it away.
pub(super) fn names_a_filter(file: &Path) -> bool {
    let is_filter = |word: &[u8]| {
        (word.starts_with(b"filter=") && word != b"filter=lfs")
            || word.starts_with(b"working-tree-encoding=")
    };
    match file.metadata() {
        Ok(found) if found.is_file() && found.len() <= 1 << 20 => std::fs::read(file)
            .map_or(true, |text| text.split(u8::is_ascii_whitespace).any(is_filter)),
        found => found.is_ok(),
    }
}
