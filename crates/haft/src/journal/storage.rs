//! What a journal is made from.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use crate::{
    Error, Limits, Result,
    call::secrets::Mask,
    git::Repositories,
    store::{DirCache, Mounts, SavedOutput, Scratch},
    wording,
};

/// Where a runtime keeps its journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// In the state folder. It survives the process being killed, but a power cut can lose the
    /// latest calls, though it leaves no file empty that a file tool wrote. A runtime with no state folder and no local workspace keeps it in memory.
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

/// All that a journal needs of its runtime.
pub(crate) struct Setup<'a> {
    pub(crate) storage: Storage,
    pub(crate) state_dir: Option<&'a Path>,
    /// The workspace's first mount.
    pub(crate) root: PathBuf,
    pub(crate) mounts: Arc<Mounts>,
    pub(crate) dir_cache: Arc<DirCache>,
    pub(crate) repositories: Arc<Repositories>,
    pub(crate) mask: Arc<Mask>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) saved: Arc<SavedOutput>,
    /// It is there if commands run in a guest.
    pub(crate) collector: Option<super::Collector>,
    /// The state folder, if it is a temporary one.
    pub(crate) scratch: Option<Arc<Scratch>>,
}
