//! The machine as one call sees it. File tools go by this to find what the caller's commands would.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{Machine, Toolchains, links::Links, trusted};
use crate::{
    call::path::{TMP, below, within},
    store::{Layer, Layered, PrivateFolders},
};

/// Its methods block.
pub(crate) struct View {
    machine: Arc<Machine>,
    /// `None` if there is no state folder.
    pub(crate) private: Option<Arc<PrivateFolders>>,
    toolchains: OnceLock<Option<Readable>>,
    tmp: OnceLock<Option<Layer>>,
}

struct Readable {
    toolchains: Arc<Toolchains>,
    /// What the host has added, as real paths.
    configured: Vec<PathBuf>,
}

impl View {
    pub(crate) fn new(machine: Arc<Machine>, private: Option<Arc<PrivateFolders>>) -> View {
        View { machine, private, toolchains: OnceLock::new(), tmp: OnceLock::new() }
    }

    /// Whether every command may read a real path outside the workspace, just as it is.
    pub(crate) fn is_open_to_commands(&self, path: &Path) -> bool {
        self.readable().is_some_and(|Readable { toolchains, configured }| {
            configured.iter().any(|root| within(root, path)) || toolchains.shows_as_it_is(path)
        })
    }

    /// Where the caller's own `/tmp` has `path`. A name that only the machine's has stands for that.
    pub(crate) fn in_tmp(&self, path: &Path) -> Option<PathBuf> {
        let top = Path::new(TMP).join(below(TMP.as_ref(), path)?.iter().next().unwrap_or_default());
        let is_the_machines = path != Path::new(TMP) && top.symlink_metadata().is_ok();
        // This much is known without trying the sandbox out.
        if is_the_machines && !self.private.as_ref()?.temporary.exists() {
            return None;
        }
        let tmp = self.tmp.get_or_init(|| self.sandboxed()?.tmp().ok()).as_ref()?;
        (!is_the_machines || tmp.has(&top)).then(|| tmp.place_of(path))
    }

    /// Where the caller's commands have `path`, if they have made or changed that file in a store.
    pub(crate) fn in_layer(&self, path: &Path) -> Option<PathBuf> {
        let layer = self.layer_over(path)?;
        match layer.look(path) {
            Layered::Nothing | Layered::Removed => None,
            Layered::Folder if self.is_open_to_commands(path) && path.is_dir() => None,
            Layered::Folder | Layered::Other => Some(layer.place_of(path)),
        }
    }

    /// Whether commands have added to a folder of the user's.
    pub(crate) fn has_additions(&self, folder: &Path) -> bool {
        let entries = self.layer_over(folder).and_then(|it| it.place_of(folder).read_dir().ok());
        entries.is_some_and(|mut entries| entries.next().is_some())
    }

    /// Whether commands have a real path without being granted it.
    pub(crate) fn is_at_hand(&self, path: &Path) -> bool {
        self.is_temporary(path) || self.is_in_layer(path) || self.is_open_to_commands(path)
    }

    /// Whether a real path is among the caller's temporary files.
    pub(crate) fn is_temporary(&self, path: &Path) -> bool {
        let rest = self.private.as_ref().and_then(|it| below(&it.temporary, path));
        rest.is_some_and(|rest| !rest.as_os_str().is_empty())
    }

    /// Whether a real path is in the caller's layer.
    pub(crate) fn is_in_layer(&self, path: &Path) -> bool {
        let private = self.private.as_ref().filter(|it| within(&it.caches, path));
        private.and_then(|it| it.layer()).is_some_and(|layer| within(&layer.root, path))
    }

    fn layer_over(&self, path: &Path) -> Option<Layer> {
        // Most callers have none, and it takes no search to see that.
        self.private.as_ref().filter(|it| it.caches.exists())?;
        self.readable()?.toolchains.takes_writes(path).then(|| self.sandboxed()?.layer())?
    }

    fn sandboxed(&self) -> Option<&PrivateFolders> {
        self.private
            .as_deref()
            .filter(|_| self.machine.commands.get().is_some_and(|it| (it.are_sandboxed)()))
    }

    fn readable(&self) -> Option<&Readable> {
        let find = || {
            let commands = self.machine.commands.get()?;
            let real = |path: &PathBuf| trusted(&self.machine.mounts, path, &mut Links::default());
            let configured = commands.readable.iter().filter_map(real).collect();
            Some(Readable { toolchains: self.machine.toolchains(&commands.env), configured })
        };
        self.toolchains.get_or_init(find).as_ref()
    }
}
