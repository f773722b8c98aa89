//! Spelling, comparing and showing paths.

use std::{
    cmp::Ordering,
    ffi::OsStr,
    os::{fd::AsRawFd, unix::ffi::OsStrExt},
    path::{Component, Path, PathBuf},
};

use super::spelling;
use crate::{Error, Result};

/// Linux's own limit on a path, in bytes.
pub(crate) const MAX_LEN: usize = 4096;

/// Where haft looks for the programs that it runs for itself. The user's own `PATH` may lead into
/// the workspace, where a command can put a program of any name.
pub(crate) const SYSTEM_PROGRAMS: &str =
    "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin:/opt/homebrew/bin";

pub(crate) const TMP: &str = "/tmp";

/// What a caller's own `/tmp`, and its layer over the package stores, are called in the state folder.
pub(crate) const TMP_FOLDER: &str = "haft-tmp";
pub(crate) const LAYER_FOLDER: &str = "haft-layer";

/// The path by which commands know a normal path in one of those two.
pub(crate) fn as_commands_know_it(path: &Path) -> Option<PathBuf> {
    memchr::memmem::find(path.as_os_str().as_bytes(), b"/haft-")?;
    let is_at = |folder: &Path, name, top, depth| {
        folder.ends_with(name) && folder.ancestors().nth(depth).is_some_and(|it| it.ends_with(top))
    };
    path.ancestors().find_map(|folder| {
        let over = if is_at(folder, TMP_FOLDER, "tmp", 2) {
            TMP
        } else {
            is_at(folder, LAYER_FOLDER, "cache", 3).then_some("/")?
        };
        Some(rebase(path, folder, over.as_ref()))
    })
}

/// Turns a path as a caller wrote it into an absolute one, with `..` still in place.
pub(crate) fn absolute(cwd: &Path, path: &Path) -> Result<PathBuf> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.is_empty() {
        return Err(Error::invalid("The path is empty. Use \".\" for the working directory."));
    }
    if bytes.len() > MAX_LEN {
        return Err(Error::limit(format!("The path is longer than {MAX_LEN} bytes.")));
    }
    if bytes.contains(&0) {
        return Err(Error::invalid("The path contains a NUL character."));
    }
    // Taken literally, `~/x` would make a folder called `~`, which is dangerous to clean up.
    let Ok(rest) = path.strip_prefix("~") else {
        return Ok(cwd.join(path));
    };
    let home = std::env::home_dir();
    home.map(|home| home.join(rest))
        .ok_or_else(|| Error::invalid("There is no home folder for `~` to stand for."))
}

/// Removes `.` and `..` from an absolute path, as if it held no links.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => _ = normal.pop(),
            _ => {}
        }
    }
    normal
}

/// The rest of `path` below `base`, which is empty if they are equal. Both must be normal.
///
/// Searches call this for every file, and it is several times faster than `Path::strip_prefix`.
pub(crate) fn below<'a>(base: &Path, path: &'a Path) -> Option<&'a Path> {
    let base = base.as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(base)?;
    let rest = match rest {
        [b'/', rest @ ..] => rest,
        _ if rest.is_empty() || base == b"/" => rest,
        _ => return None,
    };
    Some(Path::new(OsStr::from_bytes(rest)))
}

/// Where `path`, which is `old` or lies below it, comes to be when `old` becomes `new`.
pub(crate) fn rebase(path: &Path, old: &Path, new: &Path) -> PathBuf {
    let rest = below(old, path).expect("the path lies below the old one");
    new.components().chain(rest.components()).collect()
}

/// The folder that holds a normal path. Like [`below`], it is faster than the standard library's.
pub(crate) fn parent(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let end = memchr::memrchr(b'/', bytes).filter(|_| bytes != b"/")?;
    Some(Path::new(OsStr::from_bytes(&bytes[..end.max(1)])))
}

/// Compares normal paths as `Path::cmp` does, without parsing them.
pub(crate) fn order(one: &Path, other: &Path) -> Ordering {
    let [one, other] = [one, other].map(|path| path.as_os_str().as_bytes());
    let same = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    // A name comes before any longer one that begins with it.
    let rank = |bytes: &[u8]| bytes.get(same).map(|&byte| if byte == b'/' { 0 } else { byte });
    rank(one).cmp(&rank(other))
}

/// Whether `path` is `base` or lies below it. Both must be normal.
pub(crate) fn within(base: &Path, path: &Path) -> bool {
    below(base, path).is_some()
}

/// Names a normal path for the model: relative to `cwd` where it lies below, and on one line.
pub(crate) fn show(cwd: &Path, path: &Path) -> String {
    let known = as_commands_know_it(path);
    let path = known.as_deref().unwrap_or(path);
    let short = below(cwd, path).unwrap_or(path);
    match spelling::shown(short.as_os_str()) {
        name if name.is_empty() => ".".to_owned(),
        name if short.starts_with("~") => format!("./{name}"),
        name => name.into_owned(),
    }
}

/// Like [`show`], for a path as a caller wrote it. Any `..` stays, since a link may come before it.
pub(crate) fn show_given(cwd: &Path, path: &Path) -> String {
    let whole = absolute(cwd, path).unwrap_or_else(|_| cwd.join(path));
    show(cwd, &whole.components().collect::<PathBuf>())
}

/// For `serde(with)`. A path is text if it can be, and else a list of bytes.
pub(crate) mod stored {
    use std::{
        ffi::OsString,
        os::unix::ffi::OsStringExt,
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => to.serialize_str(text),
            None => path.as_os_str().as_encoded_bytes().serialize(to),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(PathBuf),
            Bytes(Vec<u8>),
        }

        Ok(match Stored::deserialize(from)? {
            Stored::Text(path) => path,
            Stored::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

/// A path by which this process can name the very file that it has open, on Linux.
pub(crate) fn own_link(handle: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}

/// The real path of something on this machine that need not exist yet.
pub(crate) fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|existing| {
        Some(std::fs::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?))
    });
    normalize(&real.unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_the_standard_librarys() {
        let paths = ["/", "/a", "/a/b", "/a/b/c", "/a b", "/a-b/c", "/a.b", "/ab", "/b", "/é"];
        for one in paths.map(Path::new) {
            for other in paths.map(Path::new) {
                assert_eq!(order(one, other), one.cmp(other), "{one:?} and {other:?}");
            }
        }
    }
}
