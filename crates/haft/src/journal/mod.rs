//! The record of every call and of the files that it changed, from which calls are undone.
//!
//! ```
//! use haft::{Call, Runtime, journal::Undo, store::{MemoryStore, Mount}};
//!
//! # #[tokio::main]
//! # async fn main() -> haft::Result<()> {
//! let notes = MemoryStore::new();
//! notes.insert("todo.md", "- write tests\n");
//! let runtime = Runtime::builder().mount(Mount::new("/notes", notes.clone())).tools(haft::tools::files()).build()?;
//!
//! runtime.call(Call::new("delete", "todo.md")).await.into_result()?;
//! assert_eq!(runtime.history(1).await?[0].files[0].to_string(), "deleted todo.md");
//!
//! runtime.undo(Undo::last()).await.into_result()?;
//! assert_eq!(notes.get("todo.md").unwrap(), b"- write tests\n");
//! # Ok(()) }
//! ```

// Writing:   `intent` for file tools, and `watch` for commands, by way of `listen` or `compare`.
//            Both go through `saving`, into `contents`, `large` or `trash`, within the `quota`.
// Undoing:   `choice` finds the calls, `reversal` plans against an `outlook`, and `restore` acts.
// Crashes:   `session` tells who has died, and `recovery` puts it right.

mod asks;
pub(crate) mod caches;
mod calls;
mod changes;
mod choice;
mod compare;
mod contents;
pub(crate) mod databases;
mod db;
mod disk;
mod ephemeral;
mod git_files;
mod hard_links;
mod header;
mod history;
mod intent;
mod large;
mod listen;
mod locks;
mod loss;
mod migration;
mod number;
mod operation;
mod outlook;
mod overwrites;
mod quota;
mod recovery;
mod restore;
mod reversal;
mod roll_back;
mod saving;
mod session;
mod state;
mod storage;
pub(crate) mod summary;
mod timeline;
#[cfg(feature = "guest")]
pub(crate) mod transfer;
mod trash;
mod undo;
pub(crate) mod watch;
mod write_queue;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

pub use self::{
    asks::Waiting,
    history::Record,
    storage::Storage,
    summary::{ChangeKind, FileChange},
    undo::Undo,
};
pub(crate) use self::{
    choice::{Chosen, nothing_to_undo},
    git_files::git_dir,
    hard_links::HardLinks,
    header::{CallEnd, CallHeader, CallKey, Parked},
    intent::Intent,
    listen::Recording,
    loss::{Asker, Loss, Unsaved},
    operation::{Operation, Thread, Veto},
    restore::{Flush, Restorer},
    reversal::Reversal,
    roll_back::{roll_back, roll_back_move},
    saving::{BlobWriter, Room},
    state::{Change, Fate, LARGE, MAX_IN_MEMORY, Omission, State, net},
    storage::Setup,
    timeline::{Event, Move, MoveKind, Phase, net_phases},
    undo::Which,
    watch::Collector,
};
use self::{
    compare::Tracker, db::Db, ephemeral::Ephemeral, large::LargeFiles, quota::Quota,
    session::Sessions, write_queue::Writer,
};
use crate::{
    Limits, Result,
    call::secrets::Mask,
    git::Repositories,
    store::{DirCache, Mounts, Scratch},
};

/// Says whether the content of a file is to stay out of the journal.
pub(crate) type Hides = dyn Fn(&Path) -> bool + Send + Sync;

/// One workspace's journal. Its methods block, unless they say otherwise.
pub(crate) struct Journal {
    db: Arc<Db>,
    /// The database of the asks, which all workspaces share.
    shared_db: Db,
    /// `None` if the journal is in memory.
    large: Option<LargeFiles>,
    quota: Arc<Quota>,
    /// The workspace's first mount.
    root: PathBuf,
    mounts: Arc<Mounts>,
    dir_cache: Arc<DirCache>,
    repositories: Arc<Repositories>,
    mask: Arc<Mask>,
    limits: Arc<Limits>,
    writer: Writer,
    sessions: Sessions,
    tracker: Mutex<Tracker>,
    /// The serials of our watches that could not be finished, and are to be tried again.
    abandoned: Mutex<Vec<i64>>,
    collector: Option<Collector>,
    ephemeral: Ephemeral,
    /// It comes last, and so goes last. A job that outlives the runtime would otherwise make it again.
    _scratch: Option<Arc<Scratch>>,
}

impl Journal {
    /// It waits for the database only to put right what a killed process has left.
    pub(crate) fn open(setup: Setup<'_>) -> Option<Arc<Journal>> {
        let top = match setup.storage {
            Storage::Off => return None,
            Storage::Memory => None,
            Storage::Disk | Storage::Durable => setup.state_dir.map(|dir| dir.join("journal")),
        };
        let is_durable = setup.storage == Storage::Durable;
        let workspace = number::digest(&setup.mounts.identity(&setup.root));
        let folder = top.as_ref().map(|top| db::workspace_folder(top, workspace));
        let sessions = Sessions::new(top.as_deref(), workspace, is_durable);
        let quota = Arc::new(Quota::new(&setup.limits, top.is_some().then_some(setup.saved)));
        let large = folder.as_ref().map(|folder| LargeFiles::new(folder, is_durable));
        let db = Arc::new(Db::new(top, folder, is_durable));
        let journal = Arc::new(Journal {
            writer: Writer::new(db.clone(), quota.clone()),
            shared_db: db.shared(),
            db,
            large,
            quota,
            root: setup.root,
            mounts: setup.mounts,
            dir_cache: setup.dir_cache,
            repositories: setup.repositories,
            mask: setup.mask,
            limits: setup.limits,
            sessions,
            tracker: Mutex::default(),
            abandoned: Mutex::default(),
            collector: setup.collector,
            ephemeral: Ephemeral::default(),
            _scratch: setup.scratch,
        });
        journal.recover_at_start();
        Some(journal)
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.db.durable
    }

    pub(crate) fn storage(&self) -> Storage {
        if !self.is_shared() {
            Storage::Memory
        } else if self.is_durable() {
            Storage::Durable
        } else {
            Storage::Disk
        }
    }

    /// Whether other processes can see it.
    pub(crate) fn is_shared(&self) -> bool {
        self.db.folder.is_some()
    }

    /// Records a call that has ended. It does not wait.
    pub(crate) fn record(&self, header: CallHeader, end: CallEnd) {
        self.writer.push(header, Some(end));
    }

    /// Whether calls end faster than their rows are written, so that the next had better
    /// [flush](Journal::flush). It does not wait.
    pub(crate) fn is_behind(&self) -> bool {
        self.writer.is_behind()
    }

    /// Writes the calls that have ended, and cleans up if that takes the journal over its quota.
    pub(crate) fn flush(&self) {
        self.writer.flush();
    }

    /// Shows other processes that we are alive, and may have a change under way.
    fn announce(&self) -> Result<()> {
        self.sessions.announce().map_err(|error| self.db.trouble(&error))?;
        if let Some(top) = &self.db.top {
            disk::keep_reserve(top, self.limits.journal_bytes as u64);
        }
        Ok(())
    }

    /// Whether `folder` is a cache, or lies in one.
    pub(crate) fn is_in_a_cache(&self, folder: &Path) -> bool {
        let checkouts = crate::git::Checkouts::new(self.repositories.clone());
        let root = self.mounts.find(folder).map_or(folder, |mount| &mount.path);
        let mut inside = folder.ancestors().take_while(|above| *above != root);
        inside.any(|above| caches::is_cache(&self.mounts, &checkouts, above))
    }

    fn restorer(&self) -> Restorer<'_> {
        Restorer::new(&self.mounts, &self.limits, Some(self))
    }
}

/// The error for what needs a journal, in a runtime that has none.
pub(crate) fn switched_off() -> crate::Error {
    crate::Error::failed("The journal is off, so there is no history and nothing can be undone.")
}
