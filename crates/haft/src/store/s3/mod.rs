//! The store for S3, and for servers that speak its protocol.
//!
//! `object_store` finds the credentials and signs the requests, but the requests are our own. Its
//! paths cannot name the marker of an empty folder, one odd key fails its whole listing, it has no
//! conditions on a deletion or a large upload, and it repeats a write whose answer was lost.

mod bucket;
mod builder;
mod download;
mod keys;
mod listing;
mod locks;
mod object;
mod transport;
mod upload;

use std::{fmt, io::Read, path::Path, sync::Arc};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};

pub use self::builder::S3Builder;
use self::{
    bucket::{Bucket, Request},
    download::Download,
    keys::{Key, Prefix},
    locks::KeyLocks,
    object::Object,
};
use super::{
    Entry, Expect, Kind, Metadata, Put, Reader, Snapshot, Store, already_there, changed, missing,
    not_a_file, not_a_folder, not_empty,
};
use crate::{Error, Result};

/// How many requests one search has in flight.
const SEARCH_REQUESTS: usize = 16;

/// A store that keeps its files in an S3 bucket, below a prefix. Clones share their connections.
///
/// Nothing is started or sent until it is first used.
///
/// ```
/// use haft::store::{Mount, S3Store};
///
/// let files = S3Store::builder("s3://agents/tenant-7").region("eu-west-1").build()?;
/// let builder = haft::Runtime::builder().mount(Mount::new("/files", files));
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone)]
pub struct S3Store {
    shared: Arc<Shared>,
}

struct Shared {
    bucket: Bucket,
    prefix: Prefix,
    /// Whether the server honours conditions, once a write has needed to know.
    is_safe: Mutex<Option<bool>>,
    locks: KeyLocks,
}

/// What is at a key.
enum Found {
    File(Object),
    Folder,
    Nothing,
}

impl S3Store {
    /// Begins a store for `s3://bucket` or `s3://bucket/prefix`.
    pub fn builder(url: impl Into<String>) -> S3Builder {
        S3Builder::new(url.into())
    }

    fn new(bucket: Bucket, prefix: Prefix) -> S3Store {
        let shared =
            Shared { bucket, prefix, is_safe: Mutex::new(None), locks: KeyLocks::default() };
        S3Store { shared: Arc::new(shared) }
    }
}

impl Shared {
    fn find(&self, key: &Key) -> Result<Found> {
        if self.prefix.is_root(key) {
            // It is always there, but a wrong bucket or password must not pass for an empty folder.
            return self.is_folder(key).map(|_| Found::Folder);
        }
        Ok(match Object::head(&self.bucket, key)? {
            Some(object) if object.size > 0 => Found::File(object),
            // Some programs mark a folder with an empty object that has no slash after its name.
            _ if self.is_folder(key)? => Found::Folder,
            Some(object) => Found::File(object),
            None => Found::Nothing,
        })
    }

    fn file(&self, key: &Key) -> Result<Object> {
        match self.find(key)? {
            Found::File(object) => Ok(object),
            Found::Folder => Err(not_a_file(Kind::Folder)),
            Found::Nothing => Err(missing()),
        }
    }

    fn is_folder(&self, key: &Key) -> Result<bool> {
        Ok(listing::count(&self.bucket, key, 1)? > 0)
    }

    fn require_folder(&self, key: &Key) -> Result<()> {
        if self.prefix.is_root(key) || self.is_folder(key)? {
            return Ok(());
        }
        Err(Object::head(&self.bucket, key)?.map_or_else(missing, |_| not_a_folder()))
    }

    /// Starts to read a file, with a request for all of it if it is wanted `whole`.
    fn open(self: &Arc<Shared>, key: Key, whole: bool) -> Result<(Object, Reader)> {
        let (object, download) = match Download::start(self.clone(), key.clone(), whole)? {
            Some(started) => started,
            // To a GET, some servers pass a folder off as an empty file.
            None => {
                let object = self.file(&key)?;
                let download = Download::later(self.clone(), key, &object);
                (object, download)
            }
        };
        let reader = Reader::new(download, object.metadata(&self.bucket));
        Ok((object, reader))
    }

    fn replace(&self, key: &Key, old: Option<&Object>, put: Put<'_>) -> Result<()> {
        self.require_conditions()?;
        upload::replace(&self.bucket, key, old, put)
    }

    /// Refuses to change anything on a server where that could overwrite someone else's change.
    fn require_conditions(&self) -> Result<()> {
        let mut is_safe = self.is_safe.lock();
        if is_safe.is_none() {
            *is_safe = Some(upload::honours_conditions(&self.bucket, &self.prefix.probe()?)?);
        }
        match *is_safe {
            Some(true) => Ok(()),
            _ => Err(Error::failed(
                "the S3 server does not honour conditional writes (If-Match and If-None-Match), so \
                 edits could be lost, and nothing is written. The user has to upgrade the server, \
                 or make the mount read-only.",
            )),
        }
    }

    fn mark_folder(&self, key: &Key) -> Result<()> {
        self.bucket.send(&Request::new(Method::PUT, &key.as_folder()))?.success().map(drop)
    }

    fn remove_folder(&self, key: &Key) -> Result<()> {
        if listing::has_contents(&self.bucket, key)? {
            return Err(not_empty());
        }
        let reply = self.bucket.send(&Request::new(Method::DELETE, &key.as_folder()))?;
        if reply.status() != StatusCode::NOT_FOUND {
            reply.success()?;
        }
        match Object::head(&self.bucket, key)? {
            Some(marker) if marker.size == 0 => upload::delete(&self.bucket, key, &marker),
            _ => Ok(()),
        }
    }

    /// A folder that exists only through the keys in it would go with the last of them.
    fn keep_folder(&self, key: &Key) -> Result<()> {
        if self.prefix.is_root(key) || self.is_folder(key)? {
            Ok(())
        } else {
            self.mark_folder(key)
        }
    }
}

impl Store for S3Store {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        Ok(match self.shared.find(&self.shared.prefix.key(path)?)? {
            Found::File(object) => Some(object.metadata(&self.shared.bucket)),
            Found::Folder => Some(Metadata::new(Kind::Folder, 0)),
            Found::Nothing => None,
        })
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        let key = self.shared.prefix.key(path)?;
        let entries = listing::entries(&self.shared.bucket, &key)?;
        if entries.is_empty() {
            self.shared.require_folder(&key)?;
        }
        Ok(entries)
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        let (_, reader) = self.shared.open(self.shared.prefix.key(path)?, false)?;
        Ok(reader)
    }

    fn load(&self, path: &Path, limit: usize) -> Result<Snapshot> {
        let (object, reader) = self.shared.open(self.shared.prefix.key(path)?, true)?;
        Ok(Snapshot::new(reader.read_all(limit)?, object.version()))
    }

    fn write(&self, path: &Path, put: Put<'_>) -> Result<()> {
        let key = self.shared.prefix.key(path)?;
        let _guard = self.shared.locks.take(key.as_str());
        let old = match self.shared.find(&key)? {
            Found::File(object) => Some(object),
            Found::Folder if put.expect == Expect::Absent => return Err(already_there()),
            Found::Folder => return Err(not_a_file(Kind::Folder)),
            Found::Nothing => self.shared.require_folder(&key.parent()).map(|()| None)?,
        };
        put.expect.check(old.as_ref().map(Object::version).as_ref())?;
        self.shared.replace(&key, old.as_ref(), put)
    }

    /// An object cannot grow, so it passes through here and back, a part at a time.
    fn append(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let key = self.shared.prefix.key(path)?;
        let (old, reader) = self.shared.open(key.clone(), true)?;
        let old = old.with_tags(&self.shared.bucket, &key)?;
        let content = &mut reader.chain(bytes);
        let size = old.size + bytes.len() as u64;
        self.shared.replace(&key, Some(&old), Put::new(content, size, Expect::Any))
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let key = self.shared.prefix.key(path)?;
        match (self.shared.find(&key)?, expect) {
            (Found::File(object), _) => {
                expect.check(Some(&object.version()))?;
                upload::delete(&self.shared.bucket, &key, &object)?;
            }
            (Found::Folder, Expect::Any | Expect::Folder) => self.shared.remove_folder(&key)?,
            (Found::Nothing, Expect::Any | Expect::Folder) => return Err(missing()),
            _ => return Err(changed()),
        }
        // The removal has been made, so it must not be reported as failed.
        _ = self.shared.keep_folder(&key.parent());
        Ok(())
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        let key = self.shared.prefix.key(path)?;
        match self.shared.find(&key)? {
            Found::Folder => Ok(()),
            Found::File(_) => Err(already_there()),
            Found::Nothing => {
                self.shared.require_folder(&key.parent())?;
                self.shared.mark_folder(&key)
            }
        }
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        let key = self.shared.prefix.key(path)?;
        match self.shared.find(&key)? {
            Found::File(old) if old.mode() != Some(mode) => {
                let content = &mut Download::later(self.shared.clone(), key.clone(), &old);
                let put = Put::new(content, old.size, Expect::Any).with_mode(Some(mode));
                self.shared.replace(&key, Some(&old), put)
            }
            Found::Nothing => Err(missing()),
            _ => Ok(()),
        }
    }

    fn location(&self) -> Option<String> {
        Some(format!("{}/{}", self.shared.bucket.identity(), self.shared.prefix))
    }

    fn concurrency(&self) -> usize {
        SEARCH_REQUESTS
    }
}

impl fmt::Debug for S3Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("S3Store").field(&self.location().unwrap_or_default()).finish()
    }
}
