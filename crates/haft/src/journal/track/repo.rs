//! Git's objects as a copy of the files that are clean.
//!
//! A file is taken to be the same as an object if the index has the file's present stamp beside
//! that object, and the two are of one size. Converting line endings changes the size. A filter
//! need not, so where there may be one, and where the stamps differ, the file is read and hashed.

use std::{
    ffi::OsStr,
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use bstr::ByteSlice;
use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use crate::{
    call::path::{
        below, {self},
    },
    journal::db::bytes,
    store::{
        Mounts, SECOND, Stamp,
        git::{
            git, {self},
        },
        git_dir::GitDir,
    },
};

pub(super) const ATTRIBUTES: &str = ".gitattributes";

/// Up to this many bytes are as quick to copy, and a copy is safe even if the repository is not.
pub(super) const WORTH_ASKING: u64 = 2 << 20;

/// How long git may take over one batch of objects.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Repo {
    pub(super) root: PathBuf,
    git_dir: GitDir,
    /// The folder of packs, as it was when the repository was found.
    packs: Version,
    /// The same for its own list of what to ignore.
    exclude: Version,
    /// The index, as it was when it was last known to track nothing that is taken for ignored.
    vetted: Mutex<Version>,
    index: Mutex<Option<Arc<Index>>>,
}

/// A file's inode and the time of its last change, if it exists.
type Version = Option<(u64, i64)>;

/// The name of an object: 20 bytes, or 32 in a repository that uses SHA-256.
#[derive(Clone, Copy)]
pub(super) struct Oid {
    bytes: [u8; 32],
    length: u8,
}

pub(super) struct Index {
    root: PathBuf,
    git_dir: PathBuf,
    version: Version,
    /// The entries' paths, end to end.
    names: Vec<u8>,
    /// By path.
    entries: Vec<Entry>,
    objects: OnceLock<Objects>,
}

pub(super) struct Part<'a> {
    index: &'a Index,
    places: Range<usize>,
    /// The length of the folder's own path, with which all of those begin.
    skip: usize,
}

struct Entry {
    name: Range<usize>,
    oid: Oid,
    /// As git keeps them, in 32 bits.
    inode: u32,
    size: u32,
    modified: i64,
    changed: i64,
}

/// What takes longer to find out about an index.
struct Objects {
    /// That of each entry's object, unless it is missing.
    sizes: Vec<Option<u64>>,
    /// Whether the attributes that lie outside the work tree name a filter.
    is_filtered: bool,
}

impl Repo {
    pub(super) fn open(mounts: &Mounts, root: &Path) -> Arc<Repo> {
        let git_dir = GitDir::of(mounts, root);
        let packs = version(&git_dir.common.join("objects/pack"));
        let exclude = version(&git_dir.common.join("info/exclude"));
        let vetted = Mutex::new(version(&git_dir.own.join("index")));
        let index = Mutex::default();
        let repo = Arc::new(Repo { root: root.to_owned(), git_dir, packs, exclude, vetted, index });
        // Git lists a large index while we walk the tree.
        if repo.git_dir.own.join("index").metadata().is_ok_and(|index| index.len() > 256 << 10) {
            let repo = repo.clone();
            _ = std::thread::Builder::new().spawn(move || _ = repo.index().objects());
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
            if ignored.any(|path| path::within(&self.root, &path) && self.tracks(&path)) {
                return false;
            }
            *vetted = now;
        }
        version(&self.git_dir.common.join("info/exclude")) == self.exclude
    }

    pub(super) fn index(&self) -> Arc<Index> {
        self.index.lock().get_or_insert_with(|| Arc::new(Index::read(self))).clone()
    }

    /// Has the index read again, if it has changed.
    pub(super) fn reread(&self) {
        self.index
            .lock()
            .take_if(|index| index.version != version(&self.git_dir.own.join("index")));
    }

    /// Whether git tracks a file, or any below a folder.
    pub(super) fn tracks(&self, path: &Path) -> bool {
        let index = self.index();
        let own = path
            .parent()
            .zip(path.file_name())
            .and_then(|(folder, name)| index.within(folder).place(name));
        own.is_some() || !index.within(path).places.is_empty()
    }

    /// The content of each object, unless it is missing.
    pub(super) fn read<'a>(&self, oids: impl Iterator<Item = &'a Oid>) -> Vec<Option<Vec<u8>>> {
        let output = cat_file(&self.root, "--batch=%(objectsize)", oids);
        let mut rest = &output[..];
        let next = || {
            let (header, body) = rest.split_once_str("\n")?;
            let size: Option<usize> = header.to_str().ok().and_then(|size| size.parse().ok());
            rest = body.get(size.map_or(0, |size| size + 1)..)?;
            Some(size.map(|size| body[..size].to_vec()))
        };
        std::iter::from_fn(next).collect()
    }
}

impl Index {
    fn read(repo: &Repo) -> Index {
        let root = repo.root.clone();
        let git_dir = repo.git_dir.common.clone();
        let version = version(&repo.git_dir.own.join("index"));
        let listed = version
            .map(|_| git(&root, &["ls-files", "--stage", "--debug", "-z"]))
            .unwrap_or_default();
        let mut rest = &listed[..];
        let mut names = Vec::new();
        let entries = std::iter::from_fn(|| Entry::parse(&mut rest, &mut names)).collect();
        Index { root, git_dir, version, names, entries, objects: OnceLock::new() }
    }

    /// The part of the index that is about a folder.
    pub(super) fn within(&self, folder: &Path) -> Part<'_> {
        let bound = |name: &[u8]| {
            self.entries.partition_point(|entry| &self.names[entry.name.clone()] < name)
        };
        let (places, skip) = match below(&self.root, folder).map(bytes) {
            None => (0..0, 0),
            Some([]) => (0..self.entries.len(), 0),
            // As bytes, the paths below `a` lie between `a/` and `a0`.
            Some(name) => {
                (bound(&[name, b"/"].concat())..bound(&[name, b"0"].concat()), name.len() + 1)
            }
        };
        Part { index: self, places, skip }
    }

    fn objects(&self) -> &Objects {
        self.objects.get_or_init(|| {
            let sizes = cat_file(
                &self.root,
                "--batch-check=%(objectsize)",
                self.entries.iter().map(|entry| &entry.oid),
            );
            let own = git(&self.root, &["config", "--path", "--get", "core.attributesFile"]);
            let usual = std::env::var_os("XDG_CONFIG_HOME")
                .map_or("~/.config".into(), PathBuf::from)
                .join("git/attributes");
            let files = [
                own.trim_ascii_end().to_path_lossy().into_owned(),
                usual,
                "/etc/gitattributes".into(),
                self.git_dir.join("info/attributes"),
            ];
            Objects {
                sizes: sizes.lines().map(|size| size.to_str().ok()?.parse().ok()).collect(),
                is_filtered: files.iter().any(|file| {
                    path::absolute(&self.root, file).is_ok_and(|file| names_a_filter(&file))
                }),
            }
        })
    }
}

impl Part<'_> {
    fn place(&self, name: &OsStr) -> Option<usize> {
        let Index { entries, names, .. } = self.index;
        let compare = |entry: &Entry| {
            names[entry.name.clone()].get(self.skip..).cmp(&Some(name.as_encoded_bytes()))
        };
        Some(self.places.start + entries.get(self.places.clone())?.binary_search_by(compare).ok()?)
    }

    /// The object that a file may be the same as, and whether git's word for it will do.
    pub(super) fn find(&self, name: &OsStr, stamp: &Stamp) -> Option<(Oid, bool)> {
        let index = self.index;
        let place = self.place(name)?;
        let entry = &index.entries[place];
        let objects = index.objects();
        let is_clean = (entry.inode, entry.size, entry.modified, entry.changed) == (stamp.inode as u32, stamp.size as u32, stamp.modified, stamp.changed)
            // A file that changed in the tick in which the index was written may have changed again.
            && index.version.is_some_and(|(_, written)| entry.changed < written);
        (objects.sizes.get(place) == Some(&Some(stamp.size)))
            .then_some((entry.oid, is_clean && !objects.is_filtered))
    }
}

impl Entry {
    /// Takes `MODE OID STAGE\tPATH\0` and five lines of stamps from the front of `rest`.
    fn parse(rest: &mut &[u8], names: &mut Vec<u8>) -> Option<Entry> {
        let (head, tail) = rest.split_at(memchr::memchr(0, rest)?);
        let (fields, name) = head.split_at(memchr::memchr(b'\t', head)?);
        let oid = Oid::parse(fields.get("100644 ".len()..fields.len().checked_sub(" 0".len())?)?)?;
        let stamps;
        (stamps, *rest) = tail.split_at(memchr::memchr_iter(b'\n', tail).nth(4)? + 1);
        // Each number follows a colon.
        let mut numbers = memchr::memchr_iter(b':', stamps).map(|at| {
            let digits =
                stamps[at + 1..].trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
            digits.fold(0u32, |number, digit| {
                number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0'))
            })
        });
        let mut time = || Some(i64::from(numbers.next()?) * SECOND + i64::from(numbers.next()?));
        let changed = time()?;
        let modified = time()?;
        let inode = numbers.nth(1)?;
        let size = numbers.nth(2)?;
        let start = names.len();
        names.extend_from_slice(&name[1..]);
        Some(Entry { name: start..names.len(), oid, inode, size, modified, changed })
    }
}

impl Oid {
    fn parse(hex: &[u8]) -> Option<Oid> {
        let mut bytes = [0; 32];
        faster_hex::hex_decode(hex, bytes.get_mut(..hex.len() / 2)?).ok()?;
        Some(Oid { bytes, length: (hex.len() / 2) as u8 })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// Whether it is the SHA-1 name of `content`.
    pub(super) fn names(&self, content: &[u8]) -> bool {
        Sha1::new()
            .chain_update(format!("blob {}\0", content.len()))
            .chain_update(content)
            .finalize()[..]
            == *self.as_bytes()
    }
}

fn cat_file<'a>(root: &Path, format: &str, oids: impl Iterator<Item = &'a Oid>) -> Vec<u8> {
    let mut input = Vec::new();
    for oid in oids {
        let start = input.len();
        input.resize(start + 2 * oid.as_bytes().len(), 0);
        _ = faster_hex::hex_encode(oid.as_bytes(), &mut input[start..]);
        input.push(b'\n');
    }
    git::converse(
        &mut git::command(root, &["--no-replace-objects", "cat-file", "--buffer", format]),
        input,
        TIMEOUT,
    )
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
        Ok(found) if found.is_file() && found.len() <= 1 << 20 => {
            std::fs::read(file).is_ok_and(|text| text.split(u8::is_ascii_whitespace).any(is_filter))
        }
        found => found.is_ok(),
    }
}
