//! The parts of the disk, as one command has them.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::{call::path::parent, exec::Reach};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::exec::linux) enum Place {
    /// A folder of the machine's, within which the gate decides.
    Granted(Reach),
    /// One that only this caller has, such as a mounted `/tmp`.
    Private,
    /// One that every program uses, such as the machine's `/tmp`. A command can add to it, and
    /// reaches only what its caller has added.
    Shared,
    /// It can be opened, but not changed.
    Device,
    Processes,
}

/// The deepest place that holds a path decides. A path that none holds is out of reach.
pub(in crate::exec::linux) struct Places {
    by_root: HashMap<OsString, Place>,
    /// The folders on the way to a place.
    above: HashSet<OsString>,
}

impl Places {
    /// Of two with one path, the later counts.
    pub(in crate::exec::linux) fn new(all: impl IntoIterator<Item = (PathBuf, Place)>) -> Places {
        let by_root: HashMap<OsString, Place> =
            all.into_iter().map(|(path, place)| (path.into(), place)).collect();
        let open = by_root.iter().filter(|(_, place)| **place != Place::Granted(Reach::Hidden));
        let above = open.flat_map(|(path, _)| Path::new(path).ancestors().skip(1));
        Places { above: above.map(OsString::from).collect(), by_root }
    }

    /// The place that holds a real path, and its root.
    pub(super) fn find<'a>(&self, path: &'a Path) -> Option<(&'a Path, Place)> {
        let mut below = None::<&Path>;
        for folder in std::iter::successors(Some(path), |path| parent(path)) {
            match self.by_root.get(folder.as_os_str()) {
                // The folders that lead to a workspace in `/tmp` are no part of the sandbox's.
                Some(Place::Private | Place::Shared)
                    if below.is_some_and(|it| self.is_on_the_way(it)) =>
                {
                    return None;
                }
                Some(place) => return Some((folder, *place)),
                None => below = Some(folder),
            }
        }
        None
    }

    pub(super) fn is_on_the_way(&self, folder: &Path) -> bool {
        self.above.contains(folder.as_os_str())
    }

    /// Whether `path` is the root of a place or has one in it, and so has to stay where it is.
    pub(super) fn is_fixed(&self, path: &Path) -> bool {
        self.by_root.keys().any(|root| crate::call::path::within(path, root.as_ref()))
    }
}
