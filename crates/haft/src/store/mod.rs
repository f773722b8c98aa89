//! Where files live: the [`Store`] trait, and mounts that join stores into one workspace.

#[cfg(test)]
mod contract_tests;
pub(crate) mod dir_cache;
#[cfg(feature = "guest")]
mod distant;
pub(crate) mod git;
pub(crate) mod git_dir;
#[cfg(any(feature = "files", feature = "journal"))]
pub(crate) mod ignores;

mod local;
mod memory;
mod metadata;
mod mounts;
mod need;
#[cfg(feature = "s3")]
mod s3;
mod saved_output;
mod scratch;
mod version;

use std::{io::Read, path::Path};

#[cfg(feature = "guest")]
pub(crate) use self::distant::Distant;
#[cfg(feature = "s3")]
pub use self::s3::S3Builder;
#[cfg(feature = "s3")]
pub use self::s3::S3Store;
use self::version::already_there;
pub(crate) use self::{
    dir_cache::DirCache,
    local::{LocalStore, PROCESS, SECOND, Stamp},
    mounts::{Mounts, ResolvedPath, Zone},
    saved_output::SavedOutput,
    scratch::Scratch,
    version::changed,
};
pub use self::{
    memory::MemoryStore,
    metadata::{Entry, Kind, Metadata, Reader},
    mounts::Mount,
    version::{Expect, Put, Snapshot, Version},
};
use crate::{Error, Result};

/// A tree of files that a workspace can mount.
///
/// Paths are relative to the store's root, which is the empty path, and never hold `.` or `..`.
/// Methods run on blocking threads, so they may wait on a disk or a network. An error's message
/// should not name the path: the workspace adds the name that the model knows.
///
/// A read-only store needs only the first three methods. A writable one adds
/// [`write`](Store::write) and [`remove`](Store::remove), and [`make_dir`](Store::make_dir) if
/// its folders can be empty.
///
/// ```
/// use std::{collections::HashMap, io::{Cursor, Read}, path::{Path, PathBuf}, sync::Mutex};
/// use haft::store::{Entry, Expect, Kind, Metadata, Mount, Put, Reader, Store, Version};
/// use haft::{Call, Error, ErrorKind, Result, Runtime};
///
/// /// One folder of files.
/// #[derive(Default)]
/// struct Flat(Mutex<HashMap<PathBuf, Vec<u8>>>);
///
/// fn describe(bytes: &Vec<u8>) -> Metadata {
///     Metadata::new(Kind::File, bytes.len() as u64)
/// }
///
/// impl Store for Flat {
///     fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
///         let root = (path == "").then(|| Metadata::new(Kind::Folder, 0));
///         Ok(root.or(self.0.lock().unwrap().get(path).map(describe)))
///     }
///
///     fn list(&self, _: &Path) -> Result<Vec<Entry>> {
///         Ok(self.0.lock().unwrap().keys().map(|name| Entry::new(name, Kind::File)).collect())
///     }
///
///     fn open(&self, path: &Path) -> Result<Reader> {
///         let files = self.0.lock().unwrap();
///         let bytes = files.get(path).ok_or(Error::new(ErrorKind::NotFound, "no such file."))?;
///         Ok(Reader::new(Cursor::new(bytes.clone()), describe(bytes)))
///     }
///
///     fn write(&self, path: &Path, mut put: Put<'_>) -> Result<()> {
///         let mut bytes = Vec::with_capacity(put.size() as usize);
///         put.read_to_end(&mut bytes)?;
///         let mut files = self.0.lock().unwrap();
///         put.expect().check(files.get(path).map(|old| Version::of(old)).as_ref())?;
///         Ok(_ = files.insert(path.into(), bytes))
///     }
///
///     fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
///         let mut files = self.0.lock().unwrap();
///         expect.check(files.get(path).map(|old| Version::of(old)).as_ref())?;
///         Ok(_ = files.remove(path))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<()> {
/// let mount = Mount::new("/flat", Flat::default());
/// let runtime = Runtime::builder().mount(mount).tools(haft::tools::files()).build()?;
/// runtime.call(Call::new("write", r#"{"path": "a", "content": "hello"}"#)).await.into_result()?;
/// assert_eq!(runtime.call(Call::new("grep", "hel+o")).await.text(), "a:1:hello\n");
/// # Ok(()) }
/// ```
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
