//! Recording a command's changes as the sandbox hears of them, each before it is made.
//!
//! While the command waits, what is at the path is saved and written to a [log](log), so that it
//! outlives haft. The path is then *pending*. Once the system call has returned and the file has
//! been closed, a thread [settles](settle) it: it looks at the result, and writes the row. So a row
//! holds only what the command did, whatever others do to the path before and after.

mod ledger;
mod log;
mod moving;
mod renames;
mod settle;
mod touch;
mod zones;

use std::{
    os::fd::OwnedFd,
    path::Path,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::{Condvar, Mutex};

pub(super) use self::log::recover;
use self::{
    ledger::Ledger,
    log::Log,
    zones::{Zone, Zones},
};
use super::{
    Asker, Fate, HardLinks, Hides, Journal, Operation, Room, Thread, Veto,
    calls::{self, Certainty},
    locks::PathLocks,
    watch::{Entry, Source},
};
use crate::{
    Error, ErrorKind, Result,
    store::{Kind, Metadata},
};

/// The recording of one command, and of all the processes that it starts.
pub(crate) struct Recording {
    entry: Entry,
    /// The new content of these files is not kept, since nobody may see a diff of it.
    hides: Box<Hides>,
    asker: Asker,
    locks: PathLocks,
    /// Held while an operation is dealt with, and taken before `ledger`.
    context: Mutex<Context>,
    ledger: Mutex<Ledger>,
    /// Wakes the thread that settles, when a path has become pending or the command has ended.
    stirred: Condvar,
    /// Held from looking at pending paths until their rows are written. It guards the count of the
    /// bytes of new content that have been kept.
    settling: Mutex<u64>,
    /// Set once the thread that settles has been started.
    settler: OnceLock<()>,
    is_attached: AtomicBool,
    /// Whether any file has been opened for writing without being saved.
    has_spared: AtomicBool,
    refusal: OnceLock<Error>,
    this: Weak<Recording>,
}

/// What the command's operations so far mean for the next.
struct Context {
    zones: Zones,
    hard_links: HardLinks,
    /// Whether it has given any file a second name.
    has_linked: bool,
    room: Room,
}

/// What an operation puts at risk.
#[derive(Clone, Copy, PartialEq)]
enum Risk {
    /// Nothing but its mode.
    Mode,
    /// Only its end will change.
    Growth,
    Content(Fate),
}

impl Recording {
    pub(crate) fn new(entry: Entry, hides: Box<Hides>, asker: Asker) -> Arc<Recording> {
        let journal = entry.journal.clone();
        let context = Context {
            zones: Zones::new(&journal),
            hard_links: HardLinks::default(),
            has_linked: false,
            room: journal.room(),
        };
        Arc::new_cyclic(|this| Recording {
            hides,
            asker,
            locks: journal.path_locks(),
            context: Mutex::new(context),
            ledger: Mutex::new(Ledger::new(Log::create(&entry))),
            stirred: Condvar::new(),
            settling: Mutex::new(0),
            settler: OnceLock::new(),
            is_attached: AtomicBool::new(false),
            has_spared: AtomicBool::new(false),
            refusal: OnceLock::new(),
            this: this.clone(),
            entry,
        })
    }

    /// Tells it that a listener has taken it on. Gives a descriptor that should stay open for as
    /// long as any process of the command lives, so that nobody takes over from us before then.
    #[allow(dead_code, reason = "for the Linux sandbox")]
    pub(crate) fn attach(&self) -> Option<OwnedFd> {
        self.is_attached.store(true, Ordering::Relaxed);
        self.ledger.lock().log.lock_handle()
    }

    /// To be called once the command has started. An executor may have passed on the sandbox's
    /// guarantees, and not the command.
    pub(crate) fn check_attached(&self) -> Result<()> {
        if self.is_attached.load(Ordering::Relaxed) {
            return Ok(());
        }
        let call = self.entry.header.key;
        self.journal().db.write(|sql| calls::doubt(sql, call, Certainty::Unrecorded))
    }

    /// Whether it has to hear of what is done to a file that is open already. Mostly that is saved.
    #[allow(dead_code, reason = "for the Linux sandbox")]
    pub(crate) fn minds_open_files(&self) -> bool {
        self.has_spared.load(Ordering::Relaxed)
    }

    /// Deals with a system call that `thread` is waiting in. It returns once that can safely be made.
    #[allow(dead_code, reason = "for the Linux sandbox")]
    pub(crate) fn hear(&self, thread: Thread, operation: Operation) -> Result<(), Veto> {
        let context = &mut *self.context.lock();
        // Its caller was killed while it waited.
        if self.ledger.lock().has_ended {
            return Err(Veto::Closed);
        }
        let is_moving = self.ledger.lock().hear(thread);
        if is_moving {
            self.await_move();
        }
        let result = self.prepare_for(context, thread, operation);
        self.ledger.lock().forget_some();
        if self.ledger.lock().is_behind() {
            // If it fails, the log still has everything, and the end of the command says so.
            _ = self.settle(|_| false);
        }
        result
    }

    fn prepare_for(
        &self,
        context: &mut Context,
        by: Thread,
        operation: Operation,
    ) -> Result<(), Veto> {
        // Programs set the mode of each file that they unpack, while it is still pending.
        if let Operation::SetMode { path, .. } = &operation
            && !context.has_linked
            && context.zones.is_in_a_new_folder(path)
            && self.ledger.lock().touch_again(path, by, false)
        {
            return Ok(());
        }
        match operation {
            Operation::Write { path, only_appends } => {
                let risk =
                    if only_appends { Risk::Growth } else { Risk::Content(Fate::Overwritten) };
                match self.find(context, &path)? {
                    Some(Some(found)) if found.kind() == Kind::File => {
                        self.touch_all_names(context, by, &path, &found, risk)
                    }
                    _ => Ok(()),
                }
            }
            Operation::Create { path, is_folder } => match self.find(context, &path)? {
                Some(None) => self.create(context, by, &path, is_folder),
                _ => Ok(()),
            },
            Operation::Link { from, to } => self.link(context, by, &from, &to),
            Operation::Remove { path } => {
                context.zones.note_removal(&path);
                match self.find(context, &path)? {
                    Some(Some(_)) => self.touch(context, by, &path, Risk::Content(Fate::Removed)),
                    _ => Ok(()),
                }
            }
            Operation::SetMode { path, mode } => match self.find(context, &path)? {
                Some(Some(found)) if found.mode() != mode => {
                    self.touch_all_names(context, by, &path, &found, Risk::Mode)
                }
                _ => Ok(()),
            },
            Operation::Rename { from, to, may_replace } => {
                self.rename(context, by, &from, &to, may_replace)
            }
            Operation::Exchange { one, other } => self.exchange(context, by, [&one, &other]),
        }
    }

    /// What is at `path`, or `None` if it is none of the journal's business.
    fn find(&self, context: &mut Context, path: &Path) -> Result<Option<Option<Metadata>>, Veto> {
        if context.zones.of_contents(path) != Zone::Kept {
            context.zones.note_change(path);
            return Ok(None);
        }
        let found = self.stat(path)?;
        let is_folder = found.as_ref().is_some_and(|found| found.kind() == Kind::Folder);
        Ok((!is_folder || context.zones.of_folder(path) == Zone::Kept).then_some(found))
    }

    fn stat(&self, path: &Path) -> Result<Option<Metadata>, Veto> {
        match self.journal().mounts.stat(path) {
            // A name in it is too long, or a folder on the way has become a link.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidArguments | ErrorKind::Conflict) =>
            {
                Ok(None)
            }
            found => found.map_err(|_| Veto::Closed),
        }
    }

    fn create(
        &self,
        context: &mut Context,
        by: Thread,
        path: &Path,
        is_folder: bool,
    ) -> Result<(), Veto> {
        match context.zones.note_creation(path, is_folder) {
            Some(cache) => {
                self.ledger.lock().forget_below(cache, &self.locks);
                Ok(())
            }
            None if context.zones.is_in_a_new_folder(path)
                && self.ledger.lock().touch_if_new(path, by) =>
            {
                self.wake_settler();
                Ok(())
            }
            None => self.touch(context, by, path, Risk::Content(Fate::Overwritten)),
        }
    }

    fn link(&self, context: &mut Context, by: Thread, from: &Path, to: &Path) -> Result<(), Veto> {
        if context.zones.of_contents(from) == Zone::Kept
            && let Some(Metadata { stamp: Some(stamp), .. }) = self.stat(from)?
        {
            // Nothing would tell of a write through that name.
            if context.zones.of_contents(to) == Zone::Outside {
                return Err(Veto::CrossesOver);
            }
            context.hard_links.add(stamp.inode, to);
            context.has_linked = true;
        }
        self.prepare_for(context, by, Operation::Create { path: to.to_owned(), is_folder: false })
    }

    fn journal(&self) -> &Journal {
        &self.entry.journal
    }
}

impl Source for Recording {
    fn catch_up(&self, has_ended: bool) -> Result<()> {
        if !has_ended {
            let settled = self.settle(|_| false);
            // What comes later gets rows of its own, so that it can be told apart.
            if let Some(_between_calls) = self.context.try_lock() {
                self.ledger.lock().forget_settled();
            }
            return settled.map(drop);
        }
        let context = &mut *self.context.lock();
        self.end_move();
        self.ledger.lock().has_ended = true;
        self.stirred.notify_all();
        for change in context.zones.changed_caches() {
            self.ledger.lock().add(change);
        }
        let settled = self.settle(|_| true);
        self.ledger.lock().log.close(settled.is_ok());
        settled.map(drop)
    }

    fn abandon(&self) {
        self.ledger.lock().log.close(true);
    }

    fn refusal(&self) -> Option<Error> {
        self.refusal.get().cloned()
    }

    fn compares(&self) -> bool {
        false
    }
}
