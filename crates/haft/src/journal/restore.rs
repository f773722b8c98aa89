//! Bringing paths from the states that they are in to others that the journal has.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    path::Path,
};

use super::{BlobWriter, Change, Journal, State, contents::cleaned_up};
use crate::{
    Error, Result,
    store::{Expect, Put},
};

/// What a folder's owner needs to work in it, and a file's to change it.
const OPEN_FOLDER: u32 = 0o700;
const OPEN_FILE: u32 = 0o600;

/// For each change that is made by a move, the change that takes that file from its old place.
pub(super) type Moves = HashMap<usize, usize>;

impl Change {
    /// Whether what is there has to go before what is wanted can be put there.
    pub(super) fn replaces(&self) -> bool {
        match (&self.before, &self.after) {
            (State::Absent, _) | (State::Folder { .. }, State::Folder { .. }) => false,
            // Writing would also change a file that it has only since become a name of.
            (State::File { shared: Some(now), .. }, State::File { shared, .. }) => {
                *shared != Some(*now)
            }
            (State::File { .. }, State::File { .. }) => false,
            _ => true,
        }
    }
}

impl BlobWriter<'_> {
    /// Saves what [`restore`](Journal::restore) is going to remove or write over.
    pub(crate) fn keep_displaced(&mut self, changes: &[Change]) -> Result<()> {
        let moved: HashSet<usize> = self.journal.moves(changes)?.into_values().collect();
        for (index, change) in changes.iter().enumerate() {
            if change.before.hash().is_some()
                && !change.before.holds_the_same(&change.after)
                && !moved.contains(&index)
                && let Some(found) = self.journal.mounts.stat(&change.path)?
            {
                let kept = self.keep_file(&change.path, &found)?;
                if kept.hash().is_some() && !kept.holds_the_same(&change.before) {
                    return Err(crate::store::changed());
                }
            }
        }
        Ok(())
    }
}

impl Journal {
    /// Finds the files whose content the journal lacks, but that are about to leave another path.
    pub(super) fn moves(&self, changes: &[Change]) -> Result<Moves> {
        let blocked: HashSet<&Path> = changes
            .iter()
            .filter(|change| {
                change.before.is_folder() && change.replaces() && change.after != State::Absent
            })
            .map(|change| change.path.as_path())
            .collect();
        let mut leaving: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, change) in
            changes.iter().enumerate().filter(|(_, change)| change.after == State::Absent)
        {
            if let Some(identity) = change
                .before
                .identity()
                .filter(|_| !change.path.ancestors().any(|up| blocked.contains(up)))
            {
                leaving.entry(identity).or_default().push_back(index);
            }
        }
        let mut moves = Moves::new();
        for (index, change) in
            changes.iter().enumerate().filter(|(_, change)| !change.before.is_folder())
        {
            if let Some(sources) =
                change.after.identity().and_then(|identity| leaving.get_mut(&identity))
                && !change.before.holds_the_same(&change.after)
                && !change.after.hash().map_or(Ok(false), |hash| self.has(hash))?
            {
                moves.extend(sources.pop_front().map(|source| (index, source)));
            }
        }
        Ok(moves)
    }

    /// Makes `changes`, which are in path order, as far as it can. An error is that of the first
    /// that failed, with its path.
    pub(crate) fn restore<'a>(&self, changes: &'a [Change]) -> Result<(), (&'a Path, Error)> {
        let moves = self.moves(changes).map_err(|error| (changes[0].path.as_path(), error))?;
        let sources: HashSet<usize> = moves.values().copied().collect();
        let source = |index| moves.get(&index).map(|&source| &changes[source]);
        let mut failure = None;
        let mut note = |change: &'a Change, result: Result<()>| {
            let is_fine = result.is_ok();
            failure = failure.take().or(result.err().map(|error| (change.path.as_path(), error)));
            is_fine
        };

        // Nothing is removed to make way for what cannot be had.
        let mut wanted: Vec<(usize, &Change)> = changes.iter().enumerate().collect();
        wanted.retain(|&(index, change)| {
            let is_here = source(index).is_some() || change.before.holds_the_same(&change.after);
            note(change, if is_here { Ok(()) } else { self.require(&change.after) })
        });
        for (_, change) in wanted.iter().filter(|(_, change)| change.before.is_folder()) {
            note(change, self.open_up(change, OPEN_FOLDER));
        }
        let mut occupied = Vec::new();
        for &(index, change) in wanted.iter().rev().filter(|(index, _)| !sources.contains(index)) {
            let must_go =
                change.replaces() || (source(index).is_some() && change.before != State::Absent);
            match must_go.then(|| self.remove(change)) {
                // It may still hold files that are to be moved out.
                Some(Err(_)) if change.before.is_folder() && change.after == State::Absent => {
                    occupied.push(change)
                }
                removed => _ = note(change, removed.unwrap_or(Ok(()))),
            }
        }
        for &(index, change) in &wanted {
            note(
                change,
                source(index).map_or_else(|| self.put(change), |source| self.fetch(source, change)),
            );
        }
        for change in occupied {
            note(change, self.remove(change));
        }
        for (_, change) in wanted.iter().rev().filter(|(_, change)| change.after.is_folder()) {
            note(change, self.set_mode(&change.path, change.after.mode()));
        }
        failure.map_or(Ok(()), Err)
    }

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
        self.set_mode(
            &change.path,
            change.before.mode().filter(|mode| mode & bits != bits).map(|mode| mode | bits),
        )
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
        match &change.after {
            State::Folder { .. } => store.make_dir(inner),
            State::Link { target } => store.make_link(inner, target.as_ref()),
            State::File { mode, .. } if is_there && change.before.holds_the_same(&change.after) => {
                self.set_mode(&change.path, *mode)
            }
            State::File { hash, size, mode, .. } => {
                let content = self.load(hash)?;
                let expect = if is_there {
                    self.open_up(change, OPEN_FILE).and_then(|()| self.expect(change))?
                } else {
                    Expect::Absent
                };
                let mode = mode.or(change.before.mode().filter(|_| is_there));
                let written = store.write(
                    inner,
                    Put::new(&mut &content[..], *size, expect)
                        .with_mode(mode)
                        .durable(self.is_durable()),
                );
                // Putting one of a file's names right does the same for the others.
                written.or_else(|error| {
                    if self.look(change)?.holds_the_same(&change.after) {
                        self.set_mode(&change.path, mode)
                    } else {
                        Err(error)
                    }
                })
            }
            State::Absent | State::Omitted { .. } => Ok(()),
        }
    }

    /// Moves the file at `source` to where `change` wants it.
    fn fetch(&self, source: &Change, change: &Change) -> Result<()> {
        let from = &source.path;
        let to = &change.path;
        if !self.mounts.rename(from, to, &Expect::Absent)? {
            let (store, inner) = self.mounts.store(to)?;
            let mut file = self.mounts.open(from)?;
            let size = file.metadata().size();
            let mode = file.metadata().mode();
            store.write(
                inner,
                Put::new(&mut file, size, Expect::Absent)
                    .with_mode(mode)
                    .durable(self.is_durable()),
            )?;
            self.remove(source)?;
        }
        self.set_mode(to, change.after.mode().filter(|&mode| Some(mode) != source.before.mode()))
    }
}
