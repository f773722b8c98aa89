//! The keys of objects, and how they answer to paths.

use std::{fmt, path::Path};

use crate::{Error, Result, call::random_id};

/// S3's own limit on a key, in bytes, less the slash that marks a folder.
const MAX_LEN: usize = 1023;

/// How the name of an object starts that only serves to try out the server.
const PROBE: &str = ".haft-probe-";

/// The part of a bucket that a store shows, with no slash at either end.
pub(super) struct Prefix {
    text: String,
}

/// The key of a file, or that of a folder less its last slash.
#[derive(Clone)]
pub(super) struct Key {
    text: String,
}

impl Prefix {
    pub(super) fn new(prefix: &str) -> Option<Prefix> {
        let prefix = prefix.strip_suffix('/').unwrap_or(prefix);
        let is_valid = prefix.is_empty() || prefix.split('/').all(is_name);
        is_valid.then(|| Prefix { text: prefix.to_owned() })
    }

    pub(super) fn key(&self, path: &Path) -> Result<Key> {
        let path = path.to_str().ok_or_else(|| Error::invalid("a name on S3 must be UTF-8."))?;
        // In a URL, `..` would lead out of the prefix.
        if !path.is_empty() && !path.split('/').all(is_name) {
            return Err(Error::invalid("a path on S3 cannot hold `.`, `..` or an empty name."));
        }
        let slash = if self.text.is_empty() || path.is_empty() { "" } else { "/" };
        let key = [&self.text, slash, path].concat();
        if key.len() > MAX_LEN {
            return Err(Error::limit(format!(
                "a path on S3 can be {MAX_LEN} bytes long at most, with its prefix. Use a shorter one."
            )));
        }
        Ok(Key { text: key })
    }

    pub(super) fn is_root(&self, key: &Key) -> bool {
        key.text == self.text
    }

    /// A key that nothing else uses.
    pub(super) fn probe(&self) -> Result<Key> {
        self.key(format!("{PROBE}{}", random_id()).as_ref())
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Key {
    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn join(&self, name: &str) -> Key {
        Key { text: self.as_folder() + name }
    }

    /// What the keys in this folder start with. It is also the key of the folder's marker.
    pub(super) fn as_folder(&self) -> String {
        if self.text.is_empty() { String::new() } else { format!("{}/", self.text) }
    }

    pub(super) fn parent(&self) -> Key {
        let parent = self.text.rsplit_once('/').map_or("", |(parent, _)| parent);
        Key { text: parent.to_owned() }
    }
}

/// Whether a probe could have this name. So could anyone's file.
pub(super) fn may_be_probe(name: &str) -> bool {
    name.starts_with(PROBE)
}

/// Whether a path can hold this name. A key can hold any.
pub(super) fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
}
