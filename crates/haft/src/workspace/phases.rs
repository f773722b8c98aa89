//! Splitting a plan's steps into phases, each of which is written ahead and then made.
//!
//! Most plans have one. A folder that is moved by a single rename is a phase by itself, and so is a
//! large one that is deleted by moving it into the journal.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::step::Step;
use crate::{
    call::path::within,
    journal::{Journal, LARGE, Move, MoveKind, caches},
    store::{Kind, Metadata},
};

/// A folder with more paths than this is moved into the trash, and not saved file by file.
const MAX_SAVED_SINGLY: usize = 1000;

/// What a small file takes up on most disks.
const BLOCK: u64 = 4096;

pub(super) enum Phase<'a> {
    Steps(Steps<'a>),
    Move {
        moved: Move,
        /// The room that it needs in the journal.
        bytes: u64,
        /// For where it cannot be done in one.
        otherwise: Steps<'a>,
    },
}

pub(super) struct Steps<'a> {
    pub(super) steps: Vec<&'a Step>,
    pub(super) removal: Removal,
}

/// What becomes of the files that some steps remove.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removal {
    Saved,
    /// The steps have copied them to another place first.
    Moved,
    /// They are a cache's.
    Dropped,
}

pub(super) fn split<'a>(steps: Vec<&'a Step>, journal: Option<&Journal>) -> Vec<Phase<'a>> {
    let mut phases = Vec::new();
    for step in steps {
        match (step, journal) {
            (Step::Move { moved, otherwise }, _) => {
                let otherwise =
                    Steps { steps: otherwise.iter().collect(), removal: Removal::Moved };
                phases.push(Phase::Move { moved: moved.clone(), bytes: 0, otherwise });
            }
            (Step::RemoveTree { removals }, Some(journal)) => {
                remove_tree(&mut phases, removals, journal)
            }
            (Step::RemoveTree { removals }, None) => add(&mut phases, removals.iter()),
            // What it displaces is saved only once the phases before it have been made.
            (Step::Restore { .. }, _) => {
                phases.push(Phase::Steps(Steps { steps: vec![step], removal: Removal::Saved }));
            }
            _ => add(&mut phases, [step]),
        }
    }
    phases
}

fn add<'a>(phases: &mut Vec<Phase<'a>>, steps: impl IntoIterator<Item = &'a Step>) {
    match phases.last_mut() {
        Some(Phase::Steps(last)) if last.removal == Removal::Saved => last.steps.extend(steps),
        _ => phases
            .push(Phase::Steps(Steps { steps: Vec::from_iter(steps), removal: Removal::Saved })),
    }
}

/// `removals` have the contents of each folder just before that folder, and the root last.
fn remove_tree<'a>(phases: &mut Vec<Phase<'a>>, removals: &'a [Step], journal: &Journal) {
    let mut rest: Vec<&Step> = removals.iter().collect();
    for cache in caches_among(removals, journal) {
        let inside: Vec<&Step> =
            rest.iter().copied().filter(|it| within(&cache, removed(it).0)).collect();
        if inside.len() > MAX_SAVED_SINGLY || bytes(&inside) >= LARGE {
            rest.retain(|step| !within(&cache, removed(step).0));
            phases.push(to_trash(Steps { steps: inside, removal: Removal::Dropped }, journal));
        }
    }
    if rest.len() <= MAX_SAVED_SINGLY {
        return add(phases, rest);
    }
    // Each by itself, so that a clean-up can take them and leave the small files.
    let is_large =
        |step: &&Step| removed(step).1.kind() == Kind::File && removed(step).1.size() >= LARGE;
    let (large, small): (Vec<&Step>, _) = rest.into_iter().partition(is_large);
    add(phases, large);
    phases.push(to_trash(Steps { steps: small, removal: Removal::Saved }, journal));
}

fn to_trash<'a>(otherwise: Steps<'a>, journal: &Journal) -> Phase<'a> {
    let is_cache = otherwise.removal == Removal::Dropped;
    let bytes = bytes(&otherwise.steps);
    let root = otherwise.steps.last().map(|step| removed(step).0.to_owned());
    match root.and_then(|root| Some((journal.trash_path(&root, bytes, is_cache)?, root))) {
        Some((to, from)) => {
            let moved = Move { from, to, kind: MoveKind::ToTrash };
            Phase::Move { moved, bytes, otherwise }
        }
        None => Phase::Steps(otherwise),
    }
}

/// The outermost caches in a tree, or its root if that lies in one.
fn caches_among(removals: &[Step], journal: &Journal) -> Vec<PathBuf> {
    let mut candidates: BTreeSet<&Path> =
        removals.last().map(|root| removed(root).0).into_iter().collect();
    for (path, found) in removals.iter().map(removed) {
        if path.file_name().is_some_and(caches::is_a_sign) {
            candidates.extend(if found.kind() == Kind::Folder {
                Some(path)
            } else {
                path.parent()
            });
        }
    }
    let mut found: Vec<PathBuf> = Vec::new();
    for folder in candidates {
        if !found.last().is_some_and(|outer| within(outer, folder)) && journal.is_in_a_cache(folder)
        {
            found.push(folder.to_owned());
        }
    }
    found
}

fn bytes(removals: &[&Step]) -> u64 {
    removals.iter().map(|step| removed(step).1.size().next_multiple_of(BLOCK)).sum()
}

fn removed(step: &Step) -> (&Path, &Metadata) {
    match step {
        Step::Remove { path, found } => (path, found),
        _ => unreachable!("a tree is removed by removals alone"),
    }
}
