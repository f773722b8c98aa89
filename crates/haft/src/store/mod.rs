//! Where files live: the [`Store`] trait, and mounts that join stores into one workspace.

#[cfg(test)]
mod contract;
#[cfg(feature = "guest")]
mod distant;
pub(crate) mod git;
pub(crate) mod git_dir;
#[cfg(any(feature = "files", feature = "journal"))]
pub(crate) mod ignores;
#[cfg(feature = "files")]
pub(crate) mod index;
mod local;
mod memory;
mod mounts;
mod need;
pub(crate) mod picture;
#[cfg(feature = "s3")]
mod s3;
mod saved;
mod scratch;
#[cfg(feature = "files")]
pub(crate) mod walk;

use std::{
    ffi::{OsStr, OsString},
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::SystemTime,
};

#[cfg(feature = "guest")]
pub(crate) use self::distant::Distant;
#[cfg(feature = "s3")]
pub use self::s3::{S3Builder, S3Store};
pub(crate) use self::{
    local::{LocalStore, PROCESS, SECOND, Stamp},
    mounts::{Mounts, Place, Zone},
    saved::Saved,
    scratch::Scratch,
};
pub use self::{memory::MemoryStore, mounts::Mount};
use crate::{Error, Result, wording};

/// A tree of files that a workspace can mount.
///
/// Paths are relative to the store's root, which is the empty path, and never hold `.` or `..`.
/// Methods run on blocking threads, so they may wait on a disk or a network. An error's message
/// should not name the path: the workspace adds the name that the model knows.
///
/// A read-only store needs only the first three methods. A writable one adds
/// [`write`](Store::write) and [`remove`](Store::remove), and [`make_dir`](Store::make_dir) if
/// its folders can be empty.
pub trait Store: Send + Sync + 'static {
    /// Describes what is at `path`, without following a link, or gives `None` if nothing is.
    fn stat(&self, path: &Path) -> Result<Option<Metadata>>;

    /// Lists a folder, in any order.
    fn list(&self, path: &Path) -> Result<Vec<Entry>>;

    /// Opens a regular file. Callers seek to read a range.
    fn open(&self, path: &Path) -> Result<Reader>;

    /// Reads a whole file along with its version, or refuses one of more than `limit` bytes.
    ///
    /// Override it if the store has versions of its own, such as entity tags.
    fn load(&self, path: &Path, limit: usize) -> Result<Snapshot> {
        let bytes = self.open(path)?.read_all(limit)?;
        let version = Version::of(&bytes);
        Ok(Snapshot::new(bytes, version))
    }

    /// Creates or replaces a file in an existing folder, wholly or not at all.
    ///
    /// It must be a [`Conflict`](crate::ErrorKind::Conflict) unless [`Put::expect`] holds.
    fn write(&self, path: &Path, put: Put<'_>) -> Result<()> {
        let _ = (path, put);
        Err(read_only())
    }

    /// Adds bytes to the end of an existing file.
    fn append(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let old = self.load(path, usize::MAX)?;
        let len = (old.bytes.len() + bytes.len()) as u64;
        let content = &mut old.bytes.chain(bytes);
        self.write(path, Put::new(content, len, Expect::Version(old.version.clone())))
    }

    /// Removes a file, a link or an empty folder.
    ///
    /// It must be a [`Conflict`](crate::ErrorKind::Conflict) unless `expect` holds.
    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let _ = (path, expect);
        Err(read_only())
    }

    /// Makes a folder in an existing one. It is no error if the folder is there already.
    fn make_dir(&self, path: &Path) -> Result<()> {
        let _ = path;
        Ok(())
    }

    /// Makes a symbolic link at `path`, where nothing is yet.
    fn make_link(&self, path: &Path, target: &Path) -> Result<()> {
        let _ = (path, target);
        Err(Error::failed("this store cannot hold links."))
    }

    /// Sets the permission bits of a file or a folder, if the store has such things.
    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        let _ = (path, mode);
        Ok(())
    }

    /// Renames a file, link or folder in one step. It replaces a file only if `expect` is
    /// [`Expect::Any`]. If the store cannot, it gives `false`, and the caller copies and removes.
    fn rename(&self, from: &Path, to: &Path, expect: &Expect) -> Result<bool> {
        let _ = (from, to, expect);
        Ok(false)
    }

    /// Names the place where the files are kept, such as by a URL with no credentials in it.
    ///
    /// Runtimes whose stores have the same location share their history. With none, the files are
    /// taken to last only as long as the runtime, and no other can undo a change to them.
    fn location(&self) -> Option<String> {
        None
    }

    /// How many operations a search should have going at once, if more than one for each core
    /// would help, as it does across a network. At most 64 are used.
    fn concurrency(&self) -> usize {
        1
    }
}

fn read_only() -> Error {
    Error::denied("this store is read-only.")
}

pub(crate) fn missing() -> Error {
    Error::not_found("no such file or folder.")
}

/// Explains why something that is not a regular file cannot be used as one.
pub(crate) fn not_a_file(kind: Kind) -> Error {
    Error::invalid(match kind {
        Kind::Folder => "this is a folder, not a file.",
        Kind::Link => "this is a link, not a file.",
        _ => "this is a pipe, socket or device, not a regular file.",
    })
}

pub(crate) fn not_a_folder() -> Error {
    Error::invalid("a file stands where this path needs a folder.")
}

/// What kind of thing a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A pipe, socket or device.
    Other,
}

/// What a store knows about a path.
#[derive(Clone, Debug)]
pub struct Metadata {
    kind: Kind,
    size: u64,
    modified: Option<SystemTime>,
    mode: Option<u32>,
    target: Option<PathBuf>,
    /// For a file on a disk.
    pub(crate) stamp: Option<Stamp>,
    /// For a file whose store knows its version without reading it.
    pub(crate) version: Option<Version>,
}

impl Metadata {
    /// Describes a thing of the given kind and size in bytes.
    pub fn new(kind: Kind, size: u64) -> Metadata {
        Metadata {
            kind,
            size,
            modified: None,
            mode: None,
            target: None,
            stamp: None,
            version: None,
        }
    }

    /// Describes what is on a disk, with its target if it is a link.
    pub(crate) fn stamped(stamp: Stamp, target: Option<PathBuf>) -> Metadata {
        let plain = Metadata::new(stamp.kind(), stamp.size).with_mode(stamp.permissions());
        Metadata { stamp: Some(stamp), target, ..plain.with_modified(stamp.modified()) }
    }

    /// Sets when the content last changed.
    pub fn with_modified(mut self, modified: SystemTime) -> Metadata {
        self.modified = Some(modified);
        self
    }

    /// Sets the Unix permission bits.
    pub fn with_mode(mut self, mode: u32) -> Metadata {
        self.mode = Some(mode);
        self
    }

    /// What to expect so as to change this very version, if the store has said which that is.
    pub(crate) fn unchanged(&self) -> Expect {
        self.version.clone().map_or(Expect::Any, Expect::Version)
    }

    /// What kind of thing it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// When its content last changed, if the store knows.
    pub fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    /// Its Unix permission bits, if the store has them.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }

    /// Where it points, if it is a link.
    pub fn target(&self) -> Option<&Path> {
        self.target.as_deref()
    }
}

/// A name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    name: OsString,
    kind: Kind,
    /// The size and the time of the last change. Boxed, since local listings are long and lack it.
    listed: Option<Box<(u64, Option<SystemTime>)>>,
}

impl Entry {
    /// An entry with the given name and kind.
    pub fn new(name: impl Into<OsString>, kind: Kind) -> Entry {
        Entry { name: name.into(), kind, listed: None }
    }

    /// An entry for a regular file, with its size and the time of its last change. It saves `ls`
    /// and `find` a [`stat`](Store::stat) for each file.
    pub fn file(name: impl Into<OsString>, size: u64, modified: Option<SystemTime>) -> Entry {
        Entry { name: name.into(), kind: Kind::File, listed: Some(Box::new((size, modified))) }
    }

    /// As much as the listing said, if that was more than the kind.
    pub(crate) fn metadata(&self) -> Option<Metadata> {
        let (size, modified) = *self.listed.as_deref()?;
        Some(Metadata { modified, ..Metadata::new(self.kind, size) })
    }

    /// Its name, without any folder.
    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// What kind of thing it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }
}

/// An open file.
pub struct Reader {
    source: Box<dyn Source>,
    metadata: Metadata,
}

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

impl Reader {
    /// Wraps the content of the file that `metadata` describes.
    pub fn new(source: impl Read + Seek + Send + 'static, metadata: Metadata) -> Reader {
        Reader { source: Box::new(source), metadata }
    }

    /// The file as it was when it was opened.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub(crate) fn read_all(self, limit: usize) -> Result<Vec<u8>> {
        let too_large = || {
            let limit = wording::size(limit);
            Error::limit(format!("the file is over {limit}, the most that is loaded whole."))
        };
        let size = usize::try_from(self.metadata.size).ok().filter(|&size| size <= limit);
        let mut bytes = Vec::with_capacity(size.ok_or_else(too_large)? + 1);
        // The file may have grown since it was opened.
        self.source.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer)
    }
}

impl Seek for Reader {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.source.seek(position)
    }
}

/// Tells one content of a file from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(String);

impl Version {
    /// The version that follows from the content itself.
    pub fn of(content: &[u8]) -> Version {
        Version::hashed(blake3::hash(content))
    }

    /// A version that the store names.
    pub fn tag(tag: impl Into<String>) -> Version {
        Version(tag.into())
    }

    /// The version as text: a tag as it was given, or a hash.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn hashed(hash: blake3::Hash) -> Version {
        Version(hash.to_hex().as_str().to_owned())
    }
}

/// A file's whole content at one version.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(crate) bytes: Vec<u8>,
    pub(crate) version: Version,
}

impl Snapshot {
    /// Pairs content with its version.
    pub fn new(bytes: Vec<u8>, version: Version) -> Snapshot {
        Snapshot { bytes, version }
    }
}

/// What must be at a path for a change to go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expect {
    /// Anything, or nothing.
    Any,
    /// Nothing.
    Absent,
    /// A file at this version.
    Version(Version),
}

impl Expect {
    /// Checks the version that is there now, which is `None` if no file is.
    pub fn check(&self, current: Option<&Version>) -> Result<()> {
        match (self, current) {
            (Expect::Any, _) | (Expect::Absent, None) => Ok(()),
            (Expect::Absent, Some(_)) => Err(already_there()),
            (Expect::Version(expected), current) if current == Some(expected) => Ok(()),
            (Expect::Version(_), _) => Err(changed()),
        }
    }
}

fn already_there() -> Error {
    Error::conflict("something is there already.")
}

pub(crate) fn changed() -> Error {
    Error::conflict("another program changed it meanwhile. Read it again.")
}

/// New content for a file. Read it to get the bytes.
pub struct Put<'a> {
    content: &'a mut dyn Read,
    size: u64,
    expect: Expect,
    mode: Option<u32>,
    /// Whether the content must be on the disk before it takes the place of the old.
    durable: bool,
}

impl<'a> Put<'a> {
    pub(crate) fn new(content: &'a mut dyn Read, size: u64, expect: Expect) -> Put<'a> {
        Put { content, size, expect, mode: None, durable: false }
    }

    pub(crate) fn durable(mut self, yes: bool) -> Put<'a> {
        self.durable = yes;
        self
    }

    #[cfg(feature = "guest")]
    pub(crate) fn is_durable(&self) -> bool {
        self.durable
    }

    pub(crate) fn with_mode(mut self, mode: Option<u32>) -> Put<'a> {
        self.mode = mode;
        self
    }

    /// How many bytes to expect.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What must be at the path now.
    pub fn expect(&self) -> &Expect {
        &self.expect
    }

    /// The permission bits to give the file. Without them, a replaced file keeps its own.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }
}

impl Read for Put<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer)
    }
}
