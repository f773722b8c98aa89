//! Making the phases of one plan, and rolling them all back if one fails.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    Files, Recorder,
    apply::Applied,
    phases::{Phase, Removal, Steps},
    write_ahead::ChangeList,
};
use crate::{
    Error, Result,
    journal::{
        self, CallKey, Event, Flush, Intent, Journal, Loss, Move, Restorer, Room, State, Unsaved,
    },
    store::Expect,
    wording::count,
};

/// More new files than this do not each wait for the disk.
const MAX_FLUSHED_SINGLY: usize = 32;

pub(super) struct Commit<'a> {
    files: &'a Files,
    recorder: Option<&'a Recorder>,
    /// What is left of the call's room in the journal, if there is one.
    room: Option<Room>,
    /// The phases that have been begun, and their records.
    begun: Vec<(Begun<'a>, Option<Intent<'a>>)>,
    /// What could not be saved, and has gone with approval.
    pub(super) unsaved: Vec<Unsaved>,
}

enum Begun<'a> {
    Steps(Box<ChangeList<'a>>, Applied<'a>),
    Move(Move),
}

/// Why a plan was not committed.
pub(super) enum Stop {
    Failed(Error),
    /// Someone has to approve of this first.
    Loses(Loss),
    /// A command has this file open for writing.
    Busy(PathBuf),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

impl<'a> Commit<'a> {
    pub(super) fn new(files: &'a Files, recorder: Option<&'a Recorder>) -> Commit<'a> {
        let room = recorder.map(|recorder| recorder.journal.room());
        Commit { files, recorder, room, begun: Vec::new(), unsaved: Vec::new() }
    }

    /// Makes all of `phases` or none. They undo the calls in `undoes`.
    pub(super) fn run(&mut self, phases: Vec<Phase<'a>>, undoes: &[CallKey]) -> Result<(), Stop> {
        let count = phases.len();
        let mut phases = phases.into_iter().zip(1..);
        let made = phases.try_for_each(|(phase, place)| self.make(phase, place == count));
        made.and_then(|()| Ok(self.close(undoes)?)).map_err(|stop| self.roll_back(stop))
    }

    fn journal(&self) -> Option<&'a Journal> {
        self.recorder.map(|recorder| &*recorder.journal)
    }

    fn make(&mut self, phase: Phase<'a>, is_last: bool) -> Result<(), Stop> {
        match phase {
            Phase::Steps(steps) => self.make_steps(steps, is_last),
            Phase::Move { moved, bytes, otherwise } => {
                if self.try_move(&moved, bytes, otherwise.removal, is_last)? {
                    Ok(())
                } else if otherwise.steps.is_empty() {
                    let error = Error::failed(
                        "it cannot be moved back: the two places are now on different disks.",
                    );
                    Err(self.files.with_path(&moved.from, error).into())
                } else {
                    self.make_steps(otherwise, is_last)
                }
            }
        }
    }

    /// Gives `false` if it cannot be done in one.
    fn try_move(
        &mut self,
        moved: &Move,
        bytes: u64,
        removal: Removal,
        is_last: bool,
    ) -> Result<bool> {
        let mut intent = None;
        let mut room = self.room;
        if let Some((recorder, left)) = self.recorder.zip(room) {
            let mut blobs = recorder.journal.blobs(left);
            if removal != Removal::Moved && !blobs.admit_folder(bytes, removal == Removal::Dropped)
            {
                return Ok(false);
            }
            room = Some(blobs.room());
            let events = vec![Event::Move(moved.clone())];
            intent =
                Some(Intent::write(blobs, &recorder.header, events, is_last).map_err(unharmed)?);
        }
        let renamed = self.files.mounts().rename(&moved.from, &moved.to, &Expect::Absent);
        if matches!(renamed, Ok(false)) {
            return intent.map_or(Ok(()), |intent| intent.abort(&[])).map(|()| false);
        }
        self.room = room;
        self.begun.push((Begun::Move(moved.clone()), intent));
        renamed.map_err(|error| self.files.with_path(moved.paths()[0], error))
    }

    fn make_steps(&mut self, steps: Steps<'a>, is_last: bool) -> Result<(), Stop> {
        let blobs = self.journal().zip(self.room).map(|(journal, room)| journal.blobs(room));
        let mut list = ChangeList::new(self.files, blobs, &steps).map_err(unharmed)?;
        if let Some(loss) = Loss::of(list.unsaved.clone()).filter(|loss| !self.files.may_lose(loss))
        {
            return Err(Stop::Loses(loss));
        }
        self.unsaved.append(&mut list.unsaved);
        self.room = list.room();
        let intent = match self.recorder {
            Some(recorder) => list.write_ahead(recorder, is_last).map_err(unharmed)?,
            None => None,
        };

        let flush = self.flush_for(&list);
        let mut applied = Applied::new(self.files, flush);
        let mut result = steps.steps.iter().try_for_each(|step| applied.apply(step));
        if flush == Flush::Replaced {
            result = result.and_then(|()| self.flush_all(&list));
        }
        self.begun.push((Begun::Steps(Box::new(list), applied), intent));
        Ok(result?)
    }

    fn flush_for(&self, list: &ChangeList<'_>) -> Flush {
        let new = list
            .changes
            .iter()
            .filter(|it| it.before == State::Absent && it.after.hash().is_some());
        let is_local = |path| self.files.mounts().local(path).is_some();
        if !self.journal().is_some_and(Journal::is_shared) {
            Flush::None
        } else if new.clone().count() > MAX_FLUSHED_SINGLY
            && new.clone().all(|it| is_local(&it.path))
        {
            Flush::Replaced
        } else {
            Flush::All
        }
    }

    fn flush_all(&self, list: &ChangeList<'_>) -> Result<()> {
        let mounts = self.files.mounts();
        let mut flushed = HashSet::new();
        for change in list.changes.iter().filter(|change| change.after.hash().is_some()) {
            if let Some((store, inner)) = mounts.local(&change.path)
                && flushed.insert(std::ptr::from_ref(store))
            {
                store.sync_all(inner.parent().unwrap_or(inner))?;
            }
        }
        Ok(())
    }

    fn close(&self, undoes: &[CallKey]) -> Result<()> {
        let intents: Vec<&Intent<'_>> =
            self.begun.iter().filter_map(|(_, it)| it.as_ref()).collect();
        match self.recorder {
            Some(recorder) if intents.is_empty() && !undoes.is_empty() => {
                recorder.journal.mark_undone(&recorder.header, undoes)
            }
            _ => Intent::commit(&intents, undoes),
        }
    }

    /// Takes back what was made before the `stop`, and makes that an error if it cannot.
    fn roll_back(&mut self, stop: Stop) -> Stop {
        let mounts = self.files.mounts();
        let mut stuck = 0;
        let mut is_recorded = true;
        while let Some((begun, intent)) = self.begun.pop() {
            let left = match begun {
                Begun::Move(moved) => journal::roll_back_move(mounts, &moved),
                Begun::Steps(list, applied) => {
                    let done: HashSet<&Path> =
                        applied.done.iter().flat_map(|it| it.paths()).collect();
                    let in_doubt: HashSet<&Path> =
                        applied.in_doubt.iter().flat_map(|step| step.paths()).collect();
                    let restorer = Restorer::new(mounts, &self.files.limits, self.journal());
                    journal::roll_back(
                        restorer.with_contents(list.in_memory),
                        &list.changes,
                        |path| done.contains(path),
                        |path| in_doubt.contains(path),
                    )
                }
            };
            stuck += left.len();
            // If the journal cannot take this, the next process to start here looks at the files again.
            is_recorded &= intent.is_some_and(|intent| intent.abort(&left).is_ok());
        }
        if stuck == 0 {
            return stop;
        }
        let message = match &stop {
            Stop::Failed(error) => error.message().to_owned(),
            Stop::Loses(loss) => loss.describe(self.files.evaluator.cwd()),
            Stop::Busy(_) => unreachable!("that is found before any phase is begun"),
        };
        // Not a conflict, whatever it began as: trying again would not start from the same files.
        let mut error = Error::failed(message)
            .with_hint(format_args!("{} could not be taken back.", count(stuck, "change")));
        if is_recorded {
            error = error.with_hint("The journal has the record, so `undo` can try again.");
        }
        error.into()
    }
}

pub(super) fn unharmed(error: Error) -> Error {
    error.with_hint("Nothing was changed.")
}
