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

mod asks;
mod calls;
mod changes;
mod contents;
mod db;
mod ephemeral;
mod header;
mod history;
mod intent;
mod number;
mod quota;
mod recovery;
mod restore;
mod reversal;
mod roll_back;
mod session;
mod state;
mod storage;
mod summary;
pub(crate) mod track;
mod write_queue;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;

pub use self::{
    asks::Waiting,
    history::{Record, Undo},
    storage::Storage,
    summary::{ChangeKind, FileChange},
};
pub(crate) use self::{
    contents::BlobWriter,
    header::{CallEnd, CallHeader, CallKey, Parked},
    history::Chosen,
    intent::Intent,
    restore::Restorer,
    reversal::Reversal,
    roll_back::roll_back,
    state::{Change, Omission, State, net},
    storage::Setup,
    summary::{omissions, sentence, summarize},
};
use self::{
    db::Db, ephemeral::Ephemeral, quota::Quota, session::Sessions, track::Tracker,
    write_queue::Writer,
};
use crate::{
    Limits,
    call::secrets::Mask,
    git::Repositories,
    store::{DirCache, Mounts},
};

/// One workspace's part of the journal. Its methods block, unless they say otherwise.
pub(crate) struct Journal {
    db: Arc<Db>,
    /// The workspace's first mount.
    root: PathBuf,
    /// The number that stands for the workspace in every row.
    workspace: i64,
    mounts: Arc<Mounts>,
    dir_cache: Arc<DirCache>,
    repositories: Arc<Repositories>,
    mask: Arc<Mask>,
    limits: Arc<Limits>,
    writer: Writer,
    sessions: Sessions,
    tracker: Mutex<Tracker>,
    ephemeral: Ephemeral,
}

impl Journal {
    /// It waits for the database only to put right what a killed process has left.
    pub(crate) fn open(setup: Setup<'_>) -> Option<Arc<Journal>> {
        let folder = match setup.storage {
            Storage::Off => return None,
            Storage::Memory => None,
            Storage::Disk | Storage::Durable => setup.state_dir.map(|dir| dir.join("journal")),
        };
        let is_durable = setup.storage == Storage::Durable;
        let workspace = number::digest(&setup.mounts.identity(&setup.root));
        let sessions = Sessions::new(folder.as_deref(), workspace, is_durable);
        let quota = Quota::new(&setup.limits, folder.is_some().then_some(setup.saved));
        let db = Arc::new(Db::new(folder, is_durable));
        let journal = Arc::new(Journal {
            writer: Writer::new(db.clone(), workspace, quota),
            db,
            root: setup.root,
            workspace,
            mounts: setup.mounts,
            dir_cache: setup.dir_cache,
            repositories: setup.repositories,
            mask: setup.mask,
            limits: setup.limits,
            sessions,
            tracker: Mutex::default(),
            ephemeral: Ephemeral::default(),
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
        self.writer.push(header, end);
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

    /// How much content one change, or the copy of a workspace, may take up.
    fn budget(&self) -> u64 {
        self.limits.journal_bytes as u64 / 2
    }

    fn restorer(&self) -> Restorer<'_> {
        Restorer::new(&self.mounts, &self.limits, Some(self))
    }
}

/// The error for what needs a journal, in a runtime that has none.
pub(crate) fn switched_off() -> crate::Error {
    crate::Error::failed("The journal is off, so there is no history and nothing can be undone.")
}
