//! The file transaction: plan, write ahead, apply, and then commit or roll back.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{
    Files, Plan, Preview, Recorder,
    apply::Knowledge,
    commit::{Commit, Stop, unharmed},
    phases,
};
use crate::{
    Effects, Error, ErrorKind, Result,
    journal::{Loss, summary},
    store::errors::being_written,
};

/// How long a change is planned again and again while it conflicts with files that stay the same.
/// If they differ each time, other processes are getting in first, and the call's time limit applies.
const CONTENTION: Duration = Duration::from_secs(5);

/// How long a call waits for a command to close a file.
const BUSY_TIMEOUT: Duration = Duration::from_millis(1800);

/// The bounds on the longest pause before a change is planned again.
const MIN_BACKOFF: Duration = Duration::from_millis(5);
const MAX_BACKOFF: Duration = Duration::from_secs(1);

/// The pause grows with each conflict, up to this many times what a try takes.
const MAX_BACKOFF_FACTOR: u32 = 8;

/// Keeps a call from ending while its files are being changed, even on a timeout or cancellation.
pub(crate) struct CommitLock {
    /// The call's own, and then that of each call above it.
    locks: Vec<Arc<RwLock<()>>>,
}

pub(crate) struct CommitGuard {
    _locks: Vec<OwnedRwLockReadGuard<()>>,
}

impl CommitLock {
    /// The lock for a call, within that of the call which made it.
    pub(crate) fn within(parent: Option<&CommitLock>) -> CommitLock {
        let mut locks = vec![Arc::default()];
        locks.extend(parent.into_iter().flat_map(|parent| parent.locks.iter().cloned()));
        CommitLock { locks }
    }

    /// Waits until no change is under way.
    pub(crate) async fn idle(&self) {
        drop(self.locks[0].write().await);
    }

    /// Fails if one of the calls is waiting to end.
    fn acquire(&self) -> Result<CommitGuard> {
        let guards = self.locks.iter().map(|lock| lock.clone().try_read_owned());
        Ok(CommitGuard {
            _locks: guards.collect::<Result<_, _>>().map_err(|_| Error::cancelled())?,
        })
    }
}

/// One change to any number of files, which is made wholly or not at all.
pub(crate) struct Transaction<'a> {
    pub(crate) files: &'a Files,
    /// Where it is recorded, unless there is no journal.
    pub(crate) recorder: Option<Recorder>,
    pub(crate) lock: &'a CommitLock,
}

/// How far a transaction got.
pub(crate) enum Attempt<T> {
    /// It was committed or rolled back. The call cannot end until the guard is dropped.
    Ended { result: Result<Committed<T>>, guard: CommitGuard },
    /// The plan reaches paths that have to be requested first.
    Wants(Effects, Preview),
    /// It would destroy what cannot be saved, which has to be approved first.
    Loses(Loss),
}

pub(crate) struct Committed<T> {
    /// What the tool's closure gave.
    pub(crate) value: T,
    /// Says what could not be saved for undo, if anything.
    pub(crate) note: Option<String>,
}

impl Transaction<'_> {
    /// Has `fill` make a plan, and commits it. After a conflict it starts again. It blocks.
    pub(crate) fn run<T>(&self, fill: impl Fn(&mut Plan<'_>) -> Result<T>) -> Result<Attempt<T>> {
        let mut deadline = Instant::now() + CONTENTION;
        let mut last_basis = Vec::new();
        let mut conflicts = 0;
        loop {
            let began = Instant::now();
            let mut plan = Plan::new(self.files);
            let planned = fill(&mut plan);
            // Even an error tells something about a file, so it waits for the decision on that file.
            let is_refused =
                has_kind(&planned, ErrorKind::Denied) || has_kind(&planned, ErrorKind::Limit);
            if !is_refused && let Some(effects) = plan.wanted() {
                return Ok(Attempt::Wants(effects, Preview::of(&plan)));
            }
            let value = planned?;
            plan.check_versions()?;

            let guard = self.lock.acquire()?;
            self.files.cancel.check()?;
            let mut is_hopeless = false;
            let result = match self.commit(&plan) {
                Ok(note) => Ok(note),
                Err(Stop::Failed(error)) => Err(error),
                Err(Stop::Loses(loss)) => return Ok(Attempt::Loses(loss)),
                Err(Stop::Busy(path)) => {
                    is_hopeless = self.files.arrived.elapsed() > BUSY_TIMEOUT;
                    Err(self.files.with_path(&path, being_written()))
                }
            };
            let is_conflict = has_kind(&result, ErrorKind::Conflict);
            if is_conflict {
                let basis = plan.basis();
                if basis != last_basis {
                    deadline = Instant::now() + CONTENTION;
                    last_basis = basis;
                }
            }
            if !is_conflict || is_hopeless || Instant::now() > deadline {
                let result = result.map(|note| Committed { value, note });
                return Ok(Attempt::Ended { result, guard });
            }
            drop(guard);

            // Rivals need as long as we do, which across a network is far longer than on a disk.
            conflicts += 1;
            let longest = began.elapsed() * conflicts.min(MAX_BACKOFF_FACTOR);
            thread::sleep(longest.clamp(MIN_BACKOFF, MAX_BACKOFF).mul_f32(fastrand::f32()));
        }
    }

    /// Gives a note if some of what was displaced could not be saved.
    fn commit(&self, plan: &Plan<'_>) -> Result<Option<String>, Stop> {
        let journal = self.recorder.as_ref().map(|recorder| &*recorder.journal);
        let steps = plan.ordered_steps();
        let mut _locks = None;
        if let Some(journal) = journal {
            journal.prepare().map_err(unharmed)?;
            _locks =
                Some(journal.lock(&Vec::from_iter(steps.iter().flat_map(|step| step.paths()))));
            for (path, replaces) in steps.iter().filter_map(|step| step.written_file()) {
                if !journal.claim(path, replaces).map_err(unharmed)? {
                    return Err(Stop::Busy(path.to_owned()));
                }
            }
        }

        let knowledge = Knowledge::before(plan);
        // A secret file that the conversation made stays its own when it edits it.
        let evaluator = &self.files.evaluator;
        let written = steps.iter().filter_map(|step| step.written_file()).map(|(path, _)| path);
        let own = Vec::from_iter(
            written.filter(|it| evaluator.may_be_secret(it, false) && evaluator.is_own_secret(it)),
        );
        let mut commit = Commit::new(self.files, self.recorder.as_ref());
        commit.run(phases::split(steps, journal), &plan.undoes)?;
        for path in own {
            evaluator.claim_secret(path);
        }
        knowledge.update(plan);
        let unsaved = commit.unsaved.iter().map(|it| (self.files.show(&it.path), it.why.phrase()));
        let unsaved = summary::omissions(unsaved);
        Ok((!unsaved.is_empty()).then(|| format!("Undo cannot restore {unsaved}.")))
    }
}

fn has_kind<T>(result: &Result<T>, kind: ErrorKind) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == kind)
}
