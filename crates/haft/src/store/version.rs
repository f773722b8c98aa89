//! Versions of a file, and the changes that depend on one.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    sync::Arc,
};

use super::errors::{already_there, changed};
use crate::Result;

/// Tells one content of a file from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    tag: String,
}

impl Version {
    /// The version that follows from the content itself.
    pub fn of(content: &[u8]) -> Version {
        Version::hashed(blake3::hash(content))
    }

    /// A version that the store names.
    pub fn tag(tag: impl Into<String>) -> Version {
        Version { tag: tag.into() }
    }

    /// The version as text: a tag as it was given, or a hash.
    pub fn as_str(&self) -> &str {
        &self.tag
    }

    pub(crate) fn hashed(hash: blake3::Hash) -> Version {
        Version::tag(hash.to_hex().as_str())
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
    /// A folder. Only [`remove`](super::Store::remove) is asked for this.
    Folder,
}

impl Expect {
    /// Checks the version that is there now, which is `None` if no file is.
    pub fn check(&self, current: Option<&Version>) -> Result<()> {
        match (self, current) {
            (Expect::Any, _) | (Expect::Absent | Expect::Folder, None) => Ok(()),
            (Expect::Absent, Some(_)) => Err(already_there()),
            (Expect::Version(expected), current) if current == Some(expected) => Ok(()),
            (Expect::Version(_) | Expect::Folder, _) => Err(changed()),
        }
    }
}

/// What a store keeps with a file besides its content and its mode, such as the headers of an
/// object. They go wherever the file goes, and only a store of the same kind knows their meaning.
pub(crate) type Attributes = Arc<BTreeMap<String, String>>;

/// New content for a file. Read it to get the bytes.
pub struct Put<'a> {
    pub(super) content: &'a mut dyn Read,
    pub(super) size: u64,
    pub(super) expect: Expect,
    pub(super) mode: Option<u32>,
    /// Without them, a replaced file keeps its own.
    #[cfg_attr(not(feature = "s3"), allow(dead_code, reason = "for S3"))]
    pub(super) attributes: Option<Attributes>,
    /// Whether the content must be on the disk before it takes the place of the old.
    pub(super) durable: bool,
}

opaque!(Put<'_>);

impl<'a> Put<'a> {
    pub(crate) fn new(content: &'a mut dyn Read, size: u64, expect: Expect) -> Put<'a> {
        Put { content, size, expect, mode: None, attributes: None, durable: false }
    }

    pub(crate) fn durable(mut self, yes: bool) -> Put<'a> {
        self.durable = yes;
        self
    }

    pub(crate) fn with_mode(mut self, mode: Option<u32>) -> Put<'a> {
        self.mode = mode;
        self
    }

    pub(crate) fn with_attributes(mut self, attributes: Option<&Attributes>) -> Put<'a> {
        self.attributes = attributes.cloned();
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

    /// Whether the content must be safe from a power cut before it takes the place of the old.
    pub fn is_durable(&self) -> bool {
        self.durable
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
