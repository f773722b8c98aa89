//! Bringing paths from the states that they are in to others, as an undo and a roll-back do.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    io::Read,
    path::Path,
    sync::Arc,
};

use blake3::Hash;

use super::{Change, Journal, State};
use crate::{
    Error, Limits, Result,
    store::{Expect, Mounts, Put},
};

/// The permission bits that a folder's owner needs to work in it.
const OPEN_FOLDER: u32 = 0o700;

/// Those that a file's owner needs to change it.
const OPEN_FILE: u32 = 0o600;

/// For each change that is made by a move, the change that takes that file from its old place.
pub(super) type Moves = HashMap<usize, usize>;

/// The stores, and the places where the content of files can be had.
pub(crate) struct Restorer<'a> {
    pub(super) mounts: &'a Mounts,
    /// A larger file is not read just to see what it holds.
    pub(super) file_bytes: usize,
    journal: Option<&'a Journal>,
    /// Content that is at hand even if there is no journal, or it fails.
    in_memory: HashMap<Hash, Arc<Vec<u8>>>,
    /// Whether a file is moved back even if its content could be written afresh.
    prefers_moves: bool,
    flush: Flush,
}

/// Which files wait for the disk before they take their place, so that a power cut leaves none empty.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flush {
    None,
    /// New files are too many to wait for one by one, and are flushed together afterwards.
    Replaced,
    All,
}

impl Flush {
    pub(crate) fn covers(self, is_new: bool) -> bool {
        self == Flush::All || (self == Flush::Replaced && !is_new)
    }
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(mounts: &'a Mounts, limits: &Limits, journal: Option<&'a Journal>) -> Self {
        let file_bytes = limits.file_bytes;
        let flush = if journal.is_some_and(Journal::is_shared) { Flush::All } else { Flush::None };
        let in_memory = HashMap::new();
        Restorer { mounts, file_bytes, journal, in_memory, prefers_moves: false, flush }
    }

    pub(crate) fn flushing(self, flush: Flush) -> Self {
        Restorer { flush, ..self }
    }

    pub(crate) fn with_contents(self, in_memory: HashMap<Hash, Arc<Vec<u8>>>) -> Self {
        Restorer { in_memory, ..self }
    }

    pub(super) fn preferring_moves(self) -> Self {
        Restorer { prefers_moves: true, ..self }
    }

    /// What is at a change's path now.
    pub(super) fn look(&self, change: &Change) -> Result<State> {
        State::look(self.mounts, &change.path, [&change.after, &change.before], self.file_bytes)
    }

    /// Makes `changes`, which are in path order, as far as it can. An error is that of the first
    /// that failed, with its path.
    pub(crate) fn restore<'c>(&self, changes: &'c [Change]) -> Result<(), (&'c Path, Error)> {
        let moves = self.moves(changes).map_err(|error| (changes[0].path.as_path(), error))?;
        let sources: HashSet<usize> = moves.values().copied().collect();
        let source_of = |index| moves.get(&index).map(|&source| &changes[source]);
        let mut first_failure = None;
        let mut succeeds = |change: &'c Change, result: Result<()>| match result {
            Ok(()) => true,
            Err(error) => {
                first_failure.get_or_insert((change.path.as_path(), error));
                false
            }
        };

        // Nothing is removed to make way for what cannot be had.
        let mut possible: Vec<(usize, &Change)> = changes.iter().enumerate().collect();
        possible.retain(|&(index, change)| {
            source_of(index).is_some()
                || change.before.holds_the_same(&change.after)
                || succeeds(change, self.require(&change.after))
        });
        for (_, change) in possible.iter().filter(|(_, change)| change.before.is_folder()) {
            succeeds(change, self.open_up(change, OPEN_FOLDER));
        }

        // These may still hold files that are to be moved out.
        let mut occupied_folders = Vec::new();
        for &(index, change) in possible.iter().rev() {
            let is_in_the_way = source_of(index).is_some() && change.before != State::Absent;
            if sources.contains(&index) || !(change.replaces() || is_in_the_way) {
                continue;
            }
            let removed = self.remove(change);
            if removed.is_err() && change.before.is_folder() && change.after == State::Absent {
                occupied_folders.push(change);
            } else {
                succeeds(change, removed);
            }
        }
        for &(index, change) in &possible {
            match source_of(index) {
                Some(source) => succeeds(change, self.move_file(source, change)),
                None => succeeds(change, self.put(change)),
            };
        }
        for change in occupied_folders {
            succeeds(change, self.remove(change));
        }
        for (_, change) in possible.iter().rev().filter(|(_, change)| change.after.is_folder()) {
            succeeds(change, self.set_mode(&change.path, change.after.mode()));
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// Finds the files that are wanted at one path, and are about to leave another.
    pub(super) fn moves(&self, changes: &[Change]) -> Result<Moves> {
        // These go before anything is moved, along with what is in them.
        let replaced_folders: HashSet<&Path> = changes
            .iter()
            .filter(|it| it.before.is_folder() && it.replaces() && it.after != State::Absent)
            .map(|change| change.path.as_path())
            .collect();
        let mut leaving: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, change) in changes.iter().enumerate() {
            if change.after == State::Absent
                && let Some(identity) = change.before.identity()
                && !change.path.ancestors().any(|above| replaced_folders.contains(above))
            {
                leaving.entry(identity).or_default().push_back(index);
            }
        }
        let mut moves = Moves::new();
        for (index, change) in changes.iter().enumerate() {
            if !change.before.is_folder()
                && let Some(sources) = change.after.identity().and_then(|it| leaving.get_mut(&it))
                && !change.before.holds_the_same(&change.after)
                && (self.prefers_moves
                    || !change.after.hash().map_or(Ok(false), |it| self.has(it))?)
                && let Some(source) = sources.pop_front()
            {
                moves.insert(index, source);
            }
        }
        Ok(moves)
    }

    fn has(&self, hash: &Hash) -> Result<bool> {
        match self.journal {
            Some(journal) if !self.in_memory.contains_key(hash) => journal.has(hash),
            _ => Ok(self.in_memory.contains_key(hash)),
        }
    }

    pub(super) fn read(&self, hash: &Hash) -> Result<Box<dyn Read + '_>> {
        match (self.in_memory.get(hash), self.journal) {
            (Some(content), _) => Ok(Box::new(&content[..])),
            (None, Some(journal)) => Ok(journal.read(hash)?),
            (None, None) => Err(cleaned_up()),
        }
    }

    /// Fails if a path cannot be brought to this state.
    fn require(&self, state: &State) -> Result<()> {
        match state {
            State::File { hash, .. } if !self.has(hash)? => Err(cleaned_up()),
            State::Omitted { why, .. } => {
                Err(Error::failed(format!("it was not saved ({}).", why.phrase())))
            }
            _ => Ok(()),
        }
    }

    fn open_up(&self, change: &Change, bits: u32) -> Result<()> {
        let closed = change.before.mode().filter(|mode| mode & bits != bits);
        self.set_mode(&change.path, closed.map(|mode| mode | bits))
    }

    fn set_mode(&self, path: &Path, mode: Option<u32>) -> Result<()> {
        let (store, inner) = self.mounts.store(path)?;
        mode.map_or(Ok(()), |mode| store.set_mode(inner, mode))
    }

    /// What must still be at the path. A store may have versions of its own, but they go with content.
    fn expect(&self, change: &Change) -> Result<Expect> {
        match change.before.hash() {
            Some(hash) => self.mounts.expecting(&change.path, hash),
            None if change.before.is_folder() => Ok(Expect::Folder),
            None => Ok(Expect::Any),
        }
    }

    fn remove(&self, change: &Change) -> Result<()> {
        let (store, inner) = self.mounts.store(&change.path)?;
        store.remove(inner, &self.expect(change)?)
    }

    fn put(&self, change: &Change) -> Result<()> {
        let (store, inner) = self.mounts.store(&change.path)?;
        let is_there = change.before != State::Absent && !change.replaces();
        let is_same = change.before.holds_the_same(&change.after)
            && !change.before.has_other_attributes(&change.after);
        match &change.after {
            State::Folder { .. } => store.make_dir(inner),
            State::Link { target } => store.make_link(inner, target.as_ref()),
            State::File { mode, .. } if is_there && is_same => self.set_mode(&change.path, *mode),
            State::File { hash, size, mode, .. } => {
                let mut content = self.read(hash)?;
                let mut expect = Expect::Absent;
                let mut mode = *mode;
                if is_there {
                    self.open_up(change, OPEN_FILE)?;
                    expect = self.expect(change)?;
                    mode = mode.or(change.before.mode());
                }
                let put = Put::new(&mut content, *size, expect)
                    .with_mode(mode)
                    .with_attributes(change.after.attributes());
                match store.write(inner, put.durable(self.flush.covers(!is_there))) {
                    // Putting one of a file's names right does the same for the others.
                    Err(_)
                        if !change.before.holds_the_same(&change.after)
                            && self.look(change)?.holds_the_same(&change.after) =>
                    {
                        self.set_mode(&change.path, mode)
                    }
                    written => written,
                }
            }
            State::Absent | State::Omitted { .. } => Ok(()),
        }
    }

    /// Moves the file at `source` to where `change` wants it.
    fn move_file(&self, source: &Change, change: &Change) -> Result<()> {
        if !self.mounts.rename(&source.path, &change.path, &Expect::Absent)? {
            let (store, inner) = self.mounts.store(&change.path)?;
            let mut file = self.mounts.open(&source.path)?;
            let size = file.metadata().size();
            let mode = file.metadata().mode();
            let own = file.metadata().attributes.clone();
            let attributes = change.after.attributes().or(own.as_ref());
            let put = Put::new(&mut file, size, Expect::Absent)
                .with_mode(mode)
                .with_attributes(attributes);
            store.write(inner, put.durable(self.flush != Flush::None))?;
            self.remove(source)?;
        }
        let new_mode = change.after.mode().filter(|&mode| Some(mode) != source.before.mode());
        self.set_mode(&change.path, new_mode)
    }
}

/// The error for content that the journal no longer has, or never had.
pub(super) fn cleaned_up() -> Error {
    Error::limit("its old content has gone from the journal, which keeps within a quota.")
}
