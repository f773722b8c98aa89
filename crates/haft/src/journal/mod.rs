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
mod history;
mod intent;
mod quota;
mod restore;
mod reversal;
mod session;
mod state;
mod summary;
mod track;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use parking_lot::Mutex;

pub(crate) use self::{
    asks::Parked,
    calls::{CallEnd, CallHeader, CallKey},
    contents::BlobWriter,
    history::{Chosen, net},
    reversal::Reversal,
    state::{Change, Omission, State},
    summary::{omissions, sentence, summarize},
    track::{Findings, SnapshotFilter, Watch},
};
pub use self::{
    asks::Waiting,
    history::{Record, Undo},
    summary::{ChangeKind, FileChange},
};
use self::{calls::Writer, db::Db, session::Sessions, track::Tracker};
use crate::{
    Error, Limits, Result,
    call::secrets::Mask,
    store::{DirCache, Mounts, SavedOutput},
    wording,
};

/// Where a runtime keeps its journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// In the state folder. It survives the process being killed, but a power cut can lose the
    /// latest calls. A runtime with no state folder and no local workspace keeps it in memory.
    #[default]
    Disk,
    /// The same, but each change waits for the disk, so a power cut loses none that was reported.
    Durable,
    /// In memory, for as long as the runtime lives.
    Memory,
    /// Nowhere. Nothing can be undone.
    Off,
}

impl Storage {
    /// `disk`, `durable`, `memory` or `off`.
    pub fn as_str(self) -> &'static str {
        match self {
            Storage::Disk => "disk",
            Storage::Durable => "durable",
            Storage::Memory => "memory",
            Storage::Off => "off",
        }
    }
}

impl FromStr for Storage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Storage> {
        let all = [Storage::Disk, Storage::Durable, Storage::Memory, Storage::Off];
        wording::choose("kind of journal", text, &all, Storage::as_str).map_err(Error::invalid)
    }
}

/// One workspace's part of the journal.
pub(crate) struct Journal {
    db: Arc<Db>,
    /// The workspace's first mount, and the number that stands for it.
    root: PathBuf,
    workspace: i64,
    mounts: Arc<Mounts>,
    dir_cache: Arc<DirCache>,
    mask: Arc<Mask>,
    limits: Arc<Limits>,
    writer: Writer,
    sessions: Sessions,
    tracker: Mutex<Tracker>,
    ephemeral: ephemeral::Ephemeral,
}

/// What a [`Journal`] is made from.
pub(crate) struct Setting<'a> {
    pub(crate) state_dir: Option<&'a Path>,
    pub(crate) root: PathBuf,
    pub(crate) mounts: Arc<Mounts>,
    pub(crate) dir_cache: Arc<DirCache>,
    pub(crate) mask: Arc<Mask>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) saved: Arc<SavedOutput>,
}

impl Journal {
    /// Also puts right any change that a process was killed in the middle of.
    pub(crate) fn open(storage: Storage, setting: Setting<'_>) -> Option<Journal> {
        let Setting { state_dir, root, mounts, dir_cache, mask, limits, saved } = setting;
        let folder = match storage {
            Storage::Off => return None,
            Storage::Memory => None,
            Storage::Disk | Storage::Durable => state_dir.map(|dir| dir.join("journal")),
        };
        let workspace = db::digest(&mounts.identity(&root));
        let sessions = Sessions::new(folder.as_deref(), workspace, storage == Storage::Durable);
        let quota = quota::Quota {
            bytes: limits.journal_bytes.try_into().unwrap_or(i64::MAX),
            logs: folder.is_some().then_some(saved),
        };
        let db = Arc::new(Db::new(folder, storage == Storage::Durable));
        let writer = Writer::new(db.clone(), workspace, quota);
        let tracker = Mutex::default();
        let ephemeral = Default::default();
        let journal = Journal {
            db,
            root,
            workspace,
            mounts,
            dir_cache,
            mask,
            limits,
            writer,
            sessions,
            tracker,
            ephemeral,
        };
        // Reading still works without a journal, and a change will meet the same error again.
        if let Err(error) =
            journal.sessions.others().try_for_each(|other| journal.recover_from(&other))
        {
            tracing::warn!(target: "haft", "{error}");
        }
        Some(journal)
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.db.durable
    }

    pub(crate) fn storage(&self) -> Storage {
        match self.is_shared() {
            true if self.is_durable() => Storage::Durable,
            true => Storage::Disk,
            false => Storage::Memory,
        }
    }

    /// Whether other processes can see it.
    pub(crate) fn is_shared(&self) -> bool {
        self.db.folder.is_some()
    }

    /// How much content one change, or the copy of a workspace, may take up.
    fn budget(&self) -> u64 {
        self.limits.journal_bytes as u64 / 2
    }
}
