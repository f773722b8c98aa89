//! Keeping a layer from going stale: where the user has changed a file since a command did, the
//! user's version shows.

use std::{
    collections::VecDeque,
    ffi::OsStr,
    fs::Metadata,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::{self, CWD, Mode, OFlags};

use super::layers::{ORIGIN, existing_folder_in};
use crate::{
    call::path::own_link,
    journal::databases,
    policy::machine::Stores,
    store::{
        Layer, Layered,
        layer::is_a_mount_point,
        tree::{paths_in, remove_all},
    },
};

/// The kernel's mark on a folder that was removed and made again, so that none of the user's shows.
const OPAQUE: &str = "user.overlay.opaque";

/// Folders in which a mixture of the user's entries and the layer's would be two versions of a package.
const INDIVISIBLE: [&str; 2] = ["site-packages", "node_modules"];

/// How many entries of a folder that a command has removed are watched, nearest first.
const MAX_BELOW: usize = 5000;

#[derive(Default)]
pub(super) struct Freshness {
    /// The user's paths that the layer has something at, each with the time of its last change. While
    /// those stay the same, there is nothing to do. It is `None` until the layer has been looked at.
    watched: Option<Vec<(PathBuf, Option<SystemTime>)>>,
}

impl Freshness {
    /// `work` is an empty folder on the layer's disk.
    pub(super) fn drop_stale(&mut self, layer: &Layer, stores: &Stores, work: &Path) {
        let is_as_it_was = |(path, then): &(PathBuf, _)| last_change(path) == *then;
        if self.watched.as_ref().is_some_and(|all| all.iter().all(is_as_it_was)) {
            return;
        }
        let mut walk = Walk { layer, stores, bin: work.join("stale"), watched: Vec::new() };
        for store in &stores.all {
            if let Ok(folder) = existing_folder_in(layer, &store.path) {
                walk.folder(&folder, &store.path);
            }
        }
        self.watched = Some(walk.watched);
    }
}

struct Walk<'a> {
    layer: &'a Layer,
    stores: &'a Stores,
    bin: PathBuf,
    watched: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Walk<'_> {
    /// `folder` is the layer's for `path`. A job may be putting links there, so it goes by handles.
    fn folder(&mut self, folder: &OwnedFd, path: &Path) {
        self.watched.push((path.to_owned(), last_change(path)));
        let link = PathBuf::from(own_link(folder));
        // The kernel's whiteouts are all one file, whose own times say nothing.
        let last_removal = link.metadata().and_then(|it| it.modified()).ok();
        for own in paths_in(&link) {
            let (Some(name), Ok(found)) = (own.file_name(), own.symlink_metadata()) else {
                continue;
            };
            let path = path.join(name);
            let has_mark = |mark| fs::lgetxattr(&own, mark, &mut [0u8; 0]).is_ok();
            if !self.stores.shows(&path) {
                continue;
            }
            let Ok(users) = path.symlink_metadata() else {
                // It is a copy of a file that the user has since removed.
                if found.is_file() && has_mark(ORIGIN) {
                    self.remove(folder, name);
                }
                continue;
            };
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let made = match self.layer.look(&path) {
                Layered::Removed => last_removal,
                _ => found.created().ok(),
            };
            let made = made.unwrap_or_else(|| changed(&found));
            if found.is_dir() && users.is_dir() && !has_mark(OPAQUE) {
                if INDIVISIBLE.iter().any(|it| name == *it) && changed(&users) > made {
                    self.remove(folder, name);
                } else if let Ok(inner) = fs::openat(folder, name, flags, Mode::empty()) {
                    self.folder(&inner, &path);
                }
                continue;
            }
            let covered = with_all_below(path, &users);
            if is_a_mount_point(found.mode()) || covered.iter().any(|(_, time)| *time > Some(made))
            {
                self.remove(folder, name);
            } else {
                self.watched.extend(covered);
            }
        }
    }

    /// The parts of a database go together.
    fn remove(&self, folder: &OwnedFd, name: &OsStr) {
        for part in databases::parts(name.as_ref()) {
            if fs::renameat(folder, &part, CWD, &self.bin).is_ok() {
                remove_all(&self.bin);
            }
        }
    }
}

/// A path of the user's and what lies below it, each with the time of its last change.
fn with_all_below(path: PathBuf, found: &Metadata) -> Vec<(PathBuf, Option<SystemTime>)> {
    let mut all = vec![(path.clone(), Some(changed(found)))];
    let mut folders = VecDeque::from_iter(found.is_dir().then_some(path));
    while let Some(folder) = folders.pop_front() {
        for path in paths_in(&folder).into_iter().take(MAX_BELOW.saturating_sub(all.len())) {
            let Ok(found) = path.symlink_metadata() else { continue };
            folders.extend(found.is_dir().then(|| path.clone()));
            all.push((path, Some(changed(&found))));
        }
        folders.retain(|_| all.len() < MAX_BELOW);
    }
    all
}

fn last_change(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok().map(|found| changed(&found))
}

fn changed(found: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32)
}
