//! Taking back a change that was not completed, whether a step failed or its process was killed.
//!
//! It goes by what is at each path now, and not by what is thought to have been done. So it never
//! takes back what someone else has written meanwhile.

use std::{collections::HashSet, io::Read, path::Path};

use super::{Change, Event, Move, Omission, Restorer, State};
use crate::{
    Result,
    store::{Expect, Mounts},
};

/// Takes back a move if it was made, and gives it if it remains.
pub(crate) fn roll_back_move(mounts: &Mounts, moved: &Move) -> Vec<Event> {
    let take_back = || -> Result<bool> {
        Ok(!is_made(mounts, moved)? || mounts.rename(&moved.to, &moved.from, &Expect::Absent)?)
    };
    if matches!(take_back(), Ok(true)) { Vec::new() } else { vec![Event::Move(moved.clone())] }
}

pub(super) fn is_made(mounts: &Mounts, moved: &Move) -> Result<bool> {
    Ok(mounts.stat(&moved.to)?.is_some() && mounts.stat(&moved.from)?.is_none())
}

/// Takes back the `changes` at the paths that were `begun`, and gives those that remain.
///
/// A path is `in_doubt` if its store failed, but may have made the change all the same. That is not
/// taken back, since it may as well be someone else's work.
pub(crate) fn roll_back(
    restorer: Restorer<'_>,
    changes: &[Change],
    begun: impl Fn(&Path) -> bool,
    in_doubt: impl Fn(&Path) -> bool,
) -> Vec<Event> {
    let restorer = restorer.preferring_moves();
    let among = |is_in: &dyn Fn(&Path) -> bool| {
        Progress::of(&restorer, changes.iter().filter(|change| is_in(&change.path)))
    };
    let Progress { made, unknown } = among(&begun);

    // Half way through a move, the copy is all that is left of a file that cannot be put back.
    let doubtful = among(&in_doubt).all();
    let at_risk: HashSet<_> =
        unknown.iter().chain(&doubtful).filter_map(|change| change.before.identity()).collect();
    let is_only_copy =
        |change: &Change| change.after.identity().is_some_and(|it| at_risk.contains(&it));
    let reversed: Vec<Change> =
        made.into_iter().filter(|change| !is_only_copy(change)).map(Change::reversed).collect();

    // Whatever this fails at is found again below.
    _ = restorer.restore(&reversed);
    among(&|path| begun(path) || in_doubt(path)).all().into_iter().map(Event::Change).collect()
}

/// How far some changes have got.
#[derive(Default)]
struct Progress {
    made: Vec<Change>,
    /// Those on a store that is out of reach.
    unknown: Vec<Change>,
}

impl Progress {
    fn of<'a>(restorer: &Restorer<'_>, changes: impl Iterator<Item = &'a Change>) -> Progress {
        let mut all = Progress::default();
        for change in changes {
            // Each try at a store that is out of reach takes its time.
            if !all.unknown.is_empty() && restorer.mounts.local(&change.path).is_none() {
                all.unknown.push(change.clone());
                continue;
            }
            match progress(restorer, change) {
                Ok(Some(made)) => all.made.push(made),
                Ok(None) => {}
                Err(_) => all.unknown.push(change.clone()),
            }
        }
        all
    }

    fn all(self) -> Vec<Change> {
        [self.made, self.unknown].concat()
    }
}

/// As much of a change as has been made, unless that is none, or someone else has been there. It is
/// an error if a store that is not on this machine cannot say.
pub(super) fn progress(restorer: &Restorer<'_>, change: &Change) -> Result<Option<Change>> {
    let Change { path, before, after } = change;
    let is_local = restorer.mounts.local(path).is_some();
    let now = match restorer.look(change) {
        Ok(now) => now,
        // Someone else has closed the way to it.
        Err(_) if is_local => return Ok(None),
        Err(error) => return Err(error),
    };
    if now.omission() == Some(Omission::Unreadable) && !is_local {
        // It may be the store that went, between the look and the read.
        restorer.mounts.stat(path)?;
    }
    let is_ours = now.holds_the_same(before)
        || now.holds_the_same(after)
        || (now == State::Absent && change.replaces())
        || is_torn(restorer, change);
    if !is_ours || (now.agrees_with(before) && !now.has_other_attributes(before)) {
        return Ok(None);
    }
    Ok(Some(Change { path: path.clone(), before: before.clone(), after: now }))
}

/// Whether a file that was being written in place holds some of each content.
fn is_torn(restorer: &Restorer<'_>, change: &Change) -> bool {
    let load = |state: &State| match state {
        State::File { hash, size, .. } if *size <= restorer.file_bytes as u64 => {
            let mut content = Vec::new();
            restorer.read(hash).ok()?.read_to_end(&mut content).ok().map(|_| content)
        }
        _ => None,
    };
    let (Some(old), Some(new)) = (load(&change.before), load(&change.after)) else { return false };
    let now =
        restorer.mounts.open(&change.path).and_then(|file| file.read_all(restorer.file_bytes));
    let Ok(now) = now else { return false };
    let is_either = |(at, byte)| old.get(at) == Some(byte) || new.get(at) == Some(byte);
    now.len() >= old.len() && now.iter().enumerate().all(is_either)
}
