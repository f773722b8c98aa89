//! The files as they would be after the first phases of an undo, against which the next is checked.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use super::{Change, Move, Restorer, State};
use crate::{
    Error, Result,
    call::{
        Errno,
        path::{rebase, within},
    },
    store::{self, Kind, Metadata, Reader},
    wording::one_line,
};

pub(super) struct Outlook<'a> {
    restorer: Restorer<'a>,
    /// One for each phase so far.
    layers: Vec<Layer>,
}

type Layer = BTreeMap<PathBuf, Edit>;

enum Edit {
    /// The path gets this state. That says nothing of what is below it.
    Set(State),
    /// The path, with all that is below it, is what was at another.
    Arrives(PathBuf),
    /// It goes to another.
    Leaves(PathBuf),
}

/// Where to learn what is at a path.
pub(super) enum Place<'a> {
    Known(&'a State),
    Disk(PathBuf),
}

impl<'a> Outlook<'a> {
    pub(super) fn new(restorer: Restorer<'a>) -> Outlook<'a> {
        Outlook { restorer, layers: Vec::new() }
    }

    pub(super) fn add_changes(&mut self, changes: &[Change]) {
        let edits = changes.iter().map(|it| (it.path.clone(), Edit::Set(it.after.clone())));
        self.layers.push(edits.collect());
    }

    pub(super) fn add_moves(&mut self, moves: &[Move]) {
        let edits = |Move { from, to, .. }: &Move| {
            [(from.clone(), Edit::Leaves(to.clone())), (to.clone(), Edit::Arrives(from.clone()))]
        };
        self.layers.push(moves.iter().flat_map(edits).collect());
    }

    pub(super) fn locate(&self, path: &Path) -> Place<'_> {
        let mut path = path.to_owned();
        for layer in self.layers.iter().rev() {
            if let Some(Edit::Set(state)) = layer.get(&path) {
                return Place::Known(state);
            }
            match before(layer, &path) {
                Some(earlier) => path = earlier,
                None => return Place::Known(&State::Absent),
            }
        }
        Place::Disk(path)
    }

    /// What would be at a change's path, in a form that can be compared with its two states.
    pub(super) fn look(&self, change: &Change) -> Result<State> {
        match self.locate(&change.path) {
            Place::Known(state) => Ok(state.clone()),
            Place::Disk(path) => {
                let there = Change { path, ..change.clone() };
                self.restorer.look(&there).map_err(|error| self.with_path(&there.path, error))
            }
        }
    }

    /// What would be at `path`. No file is read for that.
    pub(super) fn glance(&self, path: &Path) -> Result<State> {
        match self.locate(path) {
            Place::Known(state) => Ok(state.clone()),
            Place::Disk(path) => State::look(self.restorer.mounts, &path, [&State::Absent; 2], 0)
                .map_err(|error| self.with_path(&path, error)),
        }
    }

    /// Opens the file that would be at `path`.
    pub(super) fn open(&self, path: &Path) -> Result<Reader> {
        match self.locate(path) {
            Place::Known(State::File { hash, size, .. }) => {
                let mut content = Vec::new();
                self.restorer.read(hash)?.read_to_end(&mut content)?;
                Ok(Reader::new(Cursor::new(content), Metadata::new(Kind::File, *size)))
            }
            Place::Known(_) => Err(store::missing()),
            Place::Disk(path) => self.restorer.mounts.open(&path),
        }
    }

    /// Where what was at `path` after so many phases would be after all of them.
    pub(super) fn destination(&self, path: &Path, phases: usize) -> PathBuf {
        let after = |path: PathBuf, layer: &Layer| {
            let edit = path.ancestors().find_map(|above| match layer.get(above)? {
                Edit::Leaves(to) => Some(rebase(&path, above, to)),
                _ => None,
            });
            edit.unwrap_or(path)
        };
        self.layers[phases..].iter().fold(path.to_owned(), after)
    }

    /// Says where a look has failed, which for want of permission is at a folder on the way.
    fn with_path(&self, path: &Path, error: Error) -> Error {
        let reached = path.ancestors().skip(1).find(|it| self.restorer.mounts.stat(it).is_ok());
        match reached.filter(|_| error.errno() == Some(Errno::Access)) {
            Some(folder) => Error::conflict(format!(
                "Nothing was undone, since the folder {} cannot be entered. Open it with `chmod u+rwx`, and force the undo.",
                one_line(&folder.to_string_lossy())
            )),
            None => error.about(one_line(&path.to_string_lossy())),
        }
    }

    /// The names that would be in a folder.
    pub(super) fn list(&self, folder: &Path) -> BTreeSet<OsString> {
        let mut names = BTreeSet::new();
        let mut earlier = Some(folder.to_owned());
        for layer in self.layers.iter().rev() {
            let Some(path) = earlier else { break };
            let below = layer.range(path.clone()..).take_while(|(it, _)| within(&path, it));
            let inside = below.filter(|(it, _)| it.parent() == Some(&path));
            names.extend(inside.filter_map(|(it, _)| it.file_name().map(OsString::from)));
            earlier = before(layer, &path);
        }
        // If it cannot be listed, removing it will say why.
        let on_disk = earlier.and_then(|path| self.restorer.mounts.list(&path).ok());
        names.extend(on_disk.iter().flatten().map(|entry| entry.name().to_owned()));
        names
            .retain(|name| !matches!(self.locate(&folder.join(name)), Place::Known(State::Absent)));
        names
    }
}

/// Where what is at `path` was before a layer's moves, or `None` if it has been moved away.
fn before(layer: &Layer, path: &Path) -> Option<PathBuf> {
    for above in path.ancestors() {
        match layer.get(above) {
            Some(Edit::Arrives(from)) => return Some(rebase(path, above, from)),
            Some(Edit::Leaves(_)) => return None,
            _ => {}
        }
    }
    Some(path.to_owned())
}
