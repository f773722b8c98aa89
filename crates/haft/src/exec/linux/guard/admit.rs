//! Whether a command may use a real path: first by its place, and then by the gate.

use std::path::{Path, PathBuf};

use rustix::{
    io::{self, Errno},
    process::Signal,
};

use super::{
    Guard,
    places::Place,
    resolve::{At, Entry, Last, Object, Resolver},
};
use crate::{
    call::path::normalize,
    exec::{Reach, Use, gate::Refusal, linux::family::Family},
    store::layer::is_a_mount_point,
};

impl Guard {
    /// Finds what exists at a path, and checks that it may be used so.
    pub(super) fn object(&self, at: &At, last: Last, wanted: Use) -> io::Result<Object> {
        let found = self.resolver.object(self.task(), at, last);
        let found = found.inspect_err(|&errno| self.note_missing(at, errno, wanted))?;
        self.admit_object(&found, wanted).map(|()| found)
    }

    /// Finds a name in its folder, and checks nothing.
    pub(super) fn entry(&self, at: &At) -> io::Result<Entry> {
        let whole = Resolver::spelling(self.task(), at)?;
        let found = self.resolver.entry(self.task(), &whole);
        found.inspect_err(|&errno| self.note_missing(at, errno, Use::Create))
    }

    /// What is out of reach is simply not there.
    pub(super) fn note_missing(&self, at: &At, errno: Errno, wanted: Use) {
        if errno != Errno::NOENT {
            return;
        }
        let Ok(path) = Resolver::spelling(self.task(), at).map(|it| normalize(&it)) else { return };
        let is_ours = matches!(
            self.orders.places.find(&path),
            None | Some((_, Place::Private | Place::Temporary | Place::Store { .. }))
        );
        let needed = if wanted == Use::Create { path.parent().unwrap_or(&path) } else { &path };
        if is_ours
            && needed.exists()
            && self.resolver.find(self.task(), needed, Last::Follow).is_err()
        {
            self.note_outside(&path, wanted);
        }
    }

    pub(super) fn admit_object(&self, found: &Object, wanted: Use) -> io::Result<()> {
        let Some(path) = &found.path else { return Ok(()) };
        if is_a_mount_point(found.stat.st_mode) && !self.orders.places.is_fixed(path) {
            self.note_outside(path, wanted);
            return Err(Errno::NOENT);
        }
        // It can hold a file in `/dev/shm` that it has made and removed, or that never had a name.
        if found.stat.st_nlink == 0
            && let Some(belongings) = &self.orders.belongings
            && belongings.once_had(path, found.stat.st_ino)
        {
            return Ok(());
        }
        self.admit(path, found.kind().is_dir(), wanted)
    }

    pub(super) fn admit(&self, path: &Path, is_folder: bool, wanted: Use) -> io::Result<()> {
        let reads = wanted == Use::Read;
        if let Some(gate) =
            self.orders.gate.as_ref().filter(|_| path.parent() != Some("/dev".as_ref()))
        {
            gate.note_use(wanted);
        }
        let places = &self.orders.places;
        match places.find(path) {
            Some((root, Place::Temporary | Place::Store { .. }))
                if root == path && wanted == Use::Remove =>
            {
                return Err(Errno::BUSY);
            }
            Some((_, Place::Private | Place::Temporary)) => return Ok(()),
            Some((_, Place::Store { .. })) => {
                return self.admit_in_store(path, wanted, || {
                    self.ask_gate(path, is_folder, wanted, Reach::Write)
                });
            }
            Some((_, Place::Device)) if reads || wanted == Use::Write => return Ok(()),
            Some((_, Place::Processes)) if self.resolver.is_of_a_stranger(path) => {
                return Err(Errno::NOENT);
            }
            Some((_, Place::Processes)) if reads => return Ok(()),
            Some((_, Place::Device | Place::Processes)) => return Err(Errno::ROFS),
            Some((root, Place::Granted(reach))) => {
                // Without mounts, nothing else keeps a granted folder from being replaced.
                if root == path && wanted == Use::Remove && reach == Reach::Write {
                    return Err(Errno::BUSY);
                }
                return self.ask_gate(path, is_folder, wanted, reach);
            }
            Some((root, Place::Shared)) => match top_entry(root, path) {
                None if reads => return Ok(()),
                None => return Err(Errno::PERM),
                Some(top) if self.is_own(&top) => return Ok(()),
                Some(top) if top == path && wanted == Use::Create => return Ok(()),
                Some(_) => {}
            },
            None => {}
        }
        if reads && is_folder && (places.is_on_the_way(path) || self.orders.belongings.is_none()) {
            return Ok(());
        }
        self.note_outside(path, wanted);
        // These are what mounts would say.
        Err(if reads { Errno::NOENT } else { Errno::ROFS })
    }

    fn ask_gate(&self, path: &Path, is_folder: bool, wanted: Use, reach: Reach) -> io::Result<()> {
        let needed = if wanted == Use::Read { Reach::Read } else { Reach::Write };
        let Some(gate) = &self.orders.gate else {
            return if reach >= needed { Ok(()) } else { Err(Errno::ROFS) };
        };
        if reach < needed {
            gate.note_closed(path, is_folder, wanted);
            return Err(if reach == Reach::Hidden { Errno::ACCESS } else { Errno::ROFS });
        }
        gate.admit(path, is_folder, wanted, &|| self.program(path))
            .map_err(|refusal| self.refuse(refusal))
    }

    pub(super) fn refuse(&self, refusal: Refusal) -> Errno {
        if let Refusal::Unapproved(error) = refusal {
            self.stopper.stop(error);
            // The signal has to come before the error, or the program would act on that.
            Family::of(self.supervisor).signal(Signal::TERM);
        }
        Errno::ACCESS
    }

    pub(super) fn note_outside(&self, path: &Path, wanted: Use) {
        let Some(gate) = &self.orders.gate else { return };
        match self.orders.places.find(path) {
            Some((root, Place::Shared)) if wanted != Use::Read && path.parent() == Some(root) => {
                gate.refusals.note_taken(path);
            }
            _ => gate.refusals.note_outside(path, wanted),
        }
    }

    pub(super) fn is_own(&self, top: &Path) -> bool {
        self.orders.belongings.as_ref().is_some_and(|belongings| belongings.has_file(top))
    }

    /// To be called once the command has put something at `path`.
    pub(super) fn note_made(&self, path: &Path, is_folder: bool) {
        match (self.orders.places.find(path), &self.orders.belongings, &self.orders.gate) {
            (Some((root, Place::Shared)), Some(belongings), _) if path.parent() == Some(root) => {
                belongings.add_file(path);
            }
            (Some((_, Place::Granted(_))), _, Some(gate)) => gate.note_made(path, is_folder),
            _ => {}
        }
    }
}

/// The entry of `root` that is `path` or has it inside.
pub(super) fn top_entry(root: &Path, path: &Path) -> Option<PathBuf> {
    path.strip_prefix(root).ok()?.iter().next().map(|name| root.join(name))
}
