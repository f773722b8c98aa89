//! What calls did, in order: changes at single paths, and moves of whole folders and large files.
//!
//! A move is recorded as it was made, by its two ends, and is undone by one rename. Changes on the
//! two sides of it cannot be added up, since one path may mean two files. So a run of events falls
//! into phases, which are undone from the last to the first.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Change, net};
use crate::call::path::within;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Change(Change),
    Move(Move),
}

/// A rename to a path where nothing was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) from: PathBuf,
    pub(crate) to: PathBuf,
    pub(crate) kind: MoveKind,
}

/// The names here are part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MoveKind {
    File,
    Folder,
    /// A folder was deleted, by moving it into the journal.
    ToTrash,
    FromTrash,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Changes(Vec<Change>),
    /// No end of one lies in an end of another.
    Moves(Vec<Move>),
}

impl Move {
    pub(crate) fn reversed(&self) -> Move {
        let kind = match self.kind {
            MoveKind::ToTrash => MoveKind::FromTrash,
            MoveKind::FromTrash => MoveKind::ToTrash,
            other => other,
        };
        Move { from: self.to.clone(), to: self.from.clone(), kind }
    }

    /// Those of its ends that are in the workspace.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match self.kind {
            MoveKind::ToTrash => vec![&self.from],
            MoveKind::FromTrash => vec![&self.to],
            MoveKind::File | MoveKind::Folder => vec![&self.from, &self.to],
        }
    }
}

impl Event {
    pub(crate) fn change(&self) -> Option<&Change> {
        match self {
            Event::Change(change) => Some(change),
            Event::Move(_) => None,
        }
    }

    /// The paths in the workspace that it is about.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match self {
            Event::Change(change) => vec![&change.path],
            Event::Move(moved) => moved.paths(),
        }
    }
}

impl Phase {
    pub(crate) fn changes(&self) -> &[Change] {
        match self {
            Phase::Changes(changes) => changes,
            Phase::Moves(_) => &[],
        }
    }

    /// The paths in the workspace that it is about.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        match self {
            Phase::Changes(changes) => changes.iter().map(|change| &*change.path).collect(),
            Phase::Moves(moves) => moves.iter().flat_map(Move::paths).collect(),
        }
    }
}

/// Splits `events` into as few phases as keep their meaning. Changes stay in their order.
pub(crate) fn phases(events: impl IntoIterator<Item = Event>) -> Vec<Phase> {
    let mut phases = Vec::new();
    // The changes come before the moves, so one that has nothing to do with them can go ahead.
    let mut changes = Vec::new();
    let mut moves = Vec::new();
    let mut ends = BTreeSet::new();
    for event in events {
        let depends = match &event {
            Event::Change(change) => overlaps(&ends, &change.path),
            Event::Move(moved) => overlaps(&ends, &moved.from) || overlaps(&ends, &moved.to),
        };
        if depends {
            phases.push(Phase::Changes(std::mem::take(&mut changes)));
            phases.push(Phase::Moves(std::mem::take(&mut moves)));
            ends.clear();
        }
        match event {
            Event::Change(change) => changes.push(change),
            Event::Move(moved) => {
                ends.extend([moved.from.clone(), moved.to.clone()]);
                moves.push(moved);
            }
        }
    }
    phases.extend([Phase::Changes(changes), Phase::Moves(moves)]);
    phases.retain(Phase::is_something);
    phases
}

/// The same, with the changes of each phase added up and in path order.
pub(crate) fn net_phases(events: impl IntoIterator<Item = Event>) -> Vec<Phase> {
    let mut added_up: Vec<Phase> = Vec::new();
    for phase in phases(events) {
        match (phase, added_up.last()) {
            (Phase::Changes(changes), _) => added_up.push(Phase::Changes(net(changes))),
            // There and back again.
            (Phase::Moves(back), Some(Phase::Moves(there)))
                if there.iter().map(Move::reversed).eq(back.iter().cloned()) =>
            {
                added_up.pop();
            }
            (moves, _) => added_up.push(moves),
        }
        added_up.pop_if(|phase| !phase.is_something());
    }
    added_up
}

impl Phase {
    fn is_something(&self) -> bool {
        match self {
            Phase::Changes(changes) => !changes.is_empty(),
            Phase::Moves(moves) => !moves.is_empty(),
        }
    }
}

/// Whether `path` is one of `paths`, or lies in one, or holds one.
fn overlaps(paths: &BTreeSet<PathBuf>, path: &Path) -> bool {
    if paths.is_empty() {
        return false;
    }
    let next = paths.range(path.to_owned()..).next();
    next.is_some_and(|next| within(path, next)) || path.ancestors().any(|it| paths.contains(it))
}
