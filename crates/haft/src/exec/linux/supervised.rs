//! Our side of one running command.

use std::{
    collections::HashSet,
    io,
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    listener::{Audience, MindsOpenFiles, listen},
    service::Service,
    wire,
};
use crate::{
    exec::{Confinement, Exit, Handle, Reach},
    journal::{Operation, Recording, Veto},
};

/// A command, through the socket to its supervisor.
pub(super) struct Supervised {
    pub(super) socket: UnixStream,
    pub(super) services: Mutex<Vec<Arc<Service>>>,
}

impl Handle for Supervised {
    fn wait(&self) -> Exit {
        wire::receive(&self.socket).map_or(wire::LOST, |(exit, _)| exit)
    }

    fn wait_all(&self) {
        _ = io::copy(&mut &self.socket, &mut io::sink());
        self.services.lock().clear();
    }

    fn kill(&self) {
        _ = self.socket.shutdown(Shutdown::Write);
    }
}

impl Drop for Supervised {
    /// Closing the socket would not do, since the listener has a copy.
    fn drop(&mut self) {
        self.kill();
    }
}

/// How a command is listened to.
pub(super) struct Hearing {
    audience: Audience,
    minds_open_files: MindsOpenFiles,
    /// Its supervisor holds this until every process has gone.
    pub(super) keep_open: Option<OwnedFd>,
}

impl Hearing {
    pub(super) fn new(audience: Audience) -> Hearing {
        Hearing { audience, minds_open_files: Box::new(|| false), keep_open: None }
    }

    /// `mounted` is the command's confinement, if mounts enforce that. It then cannot touch what is
    /// hidden, and the journal is not to have a copy.
    pub(super) fn for_recording(
        recording: Arc<Recording>,
        mounted: Option<&Confinement>,
    ) -> Hearing {
        let paths = mounted.into_iter().flat_map(Confinement::paths);
        let hidden: HashSet<PathBuf> = paths
            .filter(|(_, reach)| *reach == Reach::Hidden)
            .map(|(path, _)| path.into())
            .collect();
        let is_hidden =
            move |path: &Path| !hidden.is_empty() && path.ancestors().any(|it| hidden.contains(it));
        let keep_open = recording.attach();
        let own = recording.clone();
        let minds_open_files = Box::new(move || own.minds_open_files());
        let audience = move |thread, operation: Option<Operation>| {
            recording.hear(thread, operation.filter(|it| !it.paths().into_iter().any(&is_hidden)))
        };
        Hearing { audience: Box::new(audience), minds_open_files, keep_open }
    }

    /// Begins to listen. A loss that is refused stops the command, through its supervisor's `socket`.
    pub(super) fn begin(self, listener: OwnedFd, socket: &UnixStream) -> io::Result<()> {
        let socket = socket.try_clone()?;
        let audience = move |thread, operation| {
            let heard = (self.audience)(thread, operation);
            if heard == Err(Veto::Loss) {
                _ = socket.shutdown(Shutdown::Write);
            }
            heard
        };
        listen(listener, Box::new(audience), self.minds_open_files)
    }
}
