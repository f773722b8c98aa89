//! Making, linking, renaming and removing files for a command.

use std::path::{Path, PathBuf};

use rustix::{
    fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Stat},
    io::{self, Errno},
};

use super::{
    Guard,
    calls::New,
    notices::Reply,
    places::Place,
    resolve::{At, Entry, Last},
    turn::Turn,
    umask::restore_mode,
};
use crate::{
    exec::{Reach, Use, linux::layers::forget_origin},
    journal::Operation,
};

impl Guard {
    /// Checks that a name is free and may be taken, and tells the journal.
    pub(super) fn prepare_to_make(&self, entry: &Entry, is_folder: bool) -> io::Result<()> {
        // `mkdir -p` goes by this error, even where it could not have made the folder.
        if entry.is_dots() || entry.stat().is_ok() {
            return Err(Errno::EXIST);
        }
        self.admit(&entry.path, is_folder, Use::Create)?;
        self.record(Operation::Create { path: entry.path.clone(), is_folder })
    }

    pub(super) fn make(&mut self, at: &At, new: &New) -> io::Result<Reply> {
        let turn = Turn::begin();
        let entry = self.entry(at)?;
        let Entry { folder, name, .. } = &entry;
        let is_folder = matches!(new, New::Folder { .. });
        if let Some(started) = is_folder.then(|| self.start_a_store(&entry)).flatten() {
            return started;
        }
        let mode = match new {
            New::Folder { mode } | New::Node { mode } => self.less_umask(*mode)?,
            New::Link { .. } => Mode::empty(),
        };
        self.prepare_to_make(&entry, is_folder)?;
        turn.make(&entry, || {
            match new {
                New::Folder { .. } => fs::mkdirat(folder, name, mode)?,
                New::Link { target } => return fs::symlinkat(target, folder, name),
                New::Node { mode: given } => {
                    let kind = match FileType::from_raw_mode(*given) {
                        FileType::Unknown => FileType::RegularFile,
                        FileType::CharacterDevice | FileType::BlockDevice => {
                            return Err(Errno::PERM);
                        }
                        kind => kind,
                    };
                    fs::mknodat(folder, name, kind, mode, 0)?;
                }
            }
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            restore_mode(&fs::openat(folder, name, flags, Mode::empty())?, mode);
            Ok(())
        })?;
        self.note_made(&entry.path, is_folder);
        Ok(Reply::DONE)
    }

    pub(super) fn link(&mut self, from: &At, last: Last, to: &At) -> io::Result<Reply> {
        let turn = Turn::begin();
        let source = self.resolver.object(self.task(), from, last)?;
        let entry = self.entry(to)?;
        if entry.is_dots() || entry.stat().is_ok() {
            return Err(Errno::EXIST);
        }
        // No rule about the old name would hold for the new. On this error, programs copy.
        let from = source.path.clone().ok_or(Errno::XDEV)?;
        if self.links_by_copying(&from, &entry.path) {
            return self.copy(turn, &source, &entry);
        }
        let may_link = match self.orders.places.find(&from) {
            Some((_, Place::Granted(reach))) => {
                reach == Reach::Write
                    && self.orders.gate.as_ref().is_none_or(|gate| gate.is_ordinary(&from))
            }
            Some((_, Place::Store { .. })) => false,
            _ => self.admit_object(&source, Use::Alter).is_ok(),
        };
        if !may_link || self.orders.places.is_in_a_store(&entry.path) {
            return Err(Errno::XDEV);
        }
        self.admit(&entry.path, false, Use::Create)?;
        // What the user later put in that file could be read by the old name.
        if self.orders.gate.as_ref().is_some_and(|gate| gate.would_be_secret(&entry.path)) {
            return Err(Errno::XDEV);
        }
        self.record(Operation::Link { from, to: entry.path.clone() })?;
        let follows = AtFlags::SYMLINK_FOLLOW;
        turn.make(&entry, || fs::linkat(CWD, source.link(), &entry.folder, &entry.name, follows))?;
        self.note_made(&entry.path, false);
        Ok(Reply::DONE)
    }

    pub(super) fn remove(&mut self, at: &At, flags: u32) -> io::Result<Reply> {
        let entry = self.entry(at)?;
        // The kernel refuses these two itself, each in its own words.
        if !entry.is_dots() {
            let is_folder = is_folder(&entry.stat()?);
            if let Some(merged) = entry.merged() {
                self.admit(&entry.path, is_folder, Use::Remove)?;
                let flags = AtFlags::from_bits_retain(flags);
                return merged.remove(&entry.folder, &entry.path, flags).map(|()| Reply::DONE);
            }
            // Git tries to remove each folder above a file that it has removed. That is no refusal.
            if is_folder && flags & libc::AT_REMOVEDIR as u32 != 0 && has_entries(&entry) {
                return Err(Errno::NOTEMPTY);
            }
            // Husky removes one of its files, and then writes it again.
            if !is_folder
                && entry.path.with_file_name("").ends_with(".husky/_")
                && self.may_rewrite(&entry.path)
            {
                return Ok(self.feign_removal(&entry.path));
            }
            self.admit(&entry.path, is_folder, Use::Remove)?;
            self.record(Operation::Remove { path: entry.path.clone() })?;
        }
        fs::unlinkat(&entry.folder, &entry.name, AtFlags::from_bits_retain(flags))?;
        self.note_gone(&entry.path);
        Ok(Reply::DONE)
    }

    pub(super) fn rename(&self, from: &At, to: &At, flags: u32) -> io::Result<Reply> {
        let turn = Turn::begin();
        let flags = RenameFlags::from_bits_retain(flags);
        let from = self.entry(from)?;
        let to = self.entry(to)?;
        if from.is_dots() || to.is_dots() {
            return Err(Errno::BUSY);
        }
        let moved = from.stat()?;
        let replaced = to.stat().ok();
        let swaps = flags.contains(RenameFlags::EXCHANGE);
        match replaced {
            _ if flags.contains(RenameFlags::WHITEOUT) => return Err(Errno::PERM),
            Some(_) if flags.contains(RenameFlags::NOREPLACE) => return Err(Errno::EXIST),
            None if swaps => return Err(Errno::NOENT),
            Some(other) if swaps && (is_folder(&moved) || is_folder(&other)) => {
                return Err(Errno::INVAL);
            }
            _ => {}
        }

        let places = &self.orders.places;
        if places.is_in_a_store(&from.path) != places.is_in_a_store(&to.path) {
            return Err(Errno::XDEV);
        }

        let is_folder = is_folder(&moved);
        if !is_folder && !swaps && (self.must_vet(&to.path) || self.is_a_guarded_config(&to.path)) {
            return self.replace_vetted(&from, &to);
        }
        self.admit(&from.path, is_folder, Use::Remove)?;
        if replaced.is_some() {
            self.admit(&to.path, is_folder, Use::Remove)?;
        }
        self.admit(&to.path, is_folder, Use::Create)?;
        if swaps {
            self.admit(&from.path, false, Use::Create)?;
        }
        let mut known = if is_folder { self.admit_move(&from.path, &to.path)? } else { Vec::new() };
        let is_secret = |entry: &Entry| {
            self.orders.gate.as_ref().is_some_and(|it| it.is_others_secret(&entry.path))
        };
        // What takes the place of a secret file may well have been made from it.
        if !is_secret(&from) && (replaced.is_none() || !is_secret(&to)) {
            known.push(to.path.clone());
        }
        let old = from.path.clone();
        let new = to.path.clone();
        self.record(if swaps {
            Operation::Exchange { one: old, other: new }
        } else {
            let may_replace = !flags.contains(RenameFlags::NOREPLACE);
            Operation::Rename { from: old, to: new, may_replace }
        })?;

        let is_as_it_was = |entry: &Entry, then: Option<Stat>| {
            let kind = |stat: Stat| FileType::from_raw_mode(stat.st_mode);
            entry.is_in_place()
                && entry.stat().ok().is_none_or(|now| then.is_none_or(|it| kind(it) == kind(now)))
        };
        let still_holds = || {
            is_as_it_was(&from, Some(moved))
                && is_as_it_was(&to, replaced)
                && (!is_folder
                    || self
                        .orders
                        .gate
                        .as_ref()
                        .is_none_or(|gate| gate.may_move(&from.path, &to.path)))
        };
        // Had someone put a file there meanwhile, it might be one that the command may not replace.
        let is_ours_to_replace = replaced.is_some() || !self.is_in_shared_folder(&to.path);
        let flags = if is_ours_to_replace { flags } else { flags | RenameFlags::NOREPLACE };
        turn.rename(still_holds, || move_entry(&from, &to, flags))?;

        if let Some(stores) = places.stores.as_ref().filter(|_| places.is_in_a_store(&to.path)) {
            forget_origin(&stores.layer, &to.path);
        }
        if let Some(gate) = &self.orders.gate {
            gate.note_moved(&from.path, &to.path, &known);
        }
        self.note_gone(&from.path);
        for entry in [&to, &from].into_iter().filter(|it| self.is_in_shared_folder(&it.path)) {
            self.note_made(&entry.path, is_folder);
        }
        Ok(Reply::DONE)
    }

    /// Rules go by path, so a folder may move only if that changes nothing for what is in it.
    fn admit_move(&self, from: &Path, to: &Path) -> io::Result<Vec<PathBuf>> {
        let places = &self.orders.places;
        if places.is_fixed(from) || places.is_fixed(to) {
            return Err(Errno::BUSY);
        }
        match (places.find(from), places.find(to), &self.orders.gate) {
            (Some((old, Place::Granted(_))), Some((new, _)), Some(gate)) if old == new => {
                gate.admit_move(from, to).map_err(|refusal| self.refuse(refusal))
            }
            (Some((_, Place::Granted(_))), ..) | (_, Some((_, Place::Granted(_))), _) => {
                Err(Errno::XDEV)
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn is_in_shared_folder(&self, path: &Path) -> bool {
        matches!(self.orders.places.find(path), Some((root, Place::Shared)) if path.parent() == Some(root))
    }

    fn note_gone(&self, path: &Path) {
        if let Some(belongings) =
            self.orders.belongings.as_ref().filter(|_| self.is_in_shared_folder(path))
        {
            belongings.note_removed(path);
        }
    }
}

/// Renames a file, in whichever layers it takes.
fn move_entry(from: &Entry, to: &Entry, flags: RenameFlags) -> io::Result<()> {
    let rename = || fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags);
    if from.path == to.path {
        return Ok(());
    }
    if let Some(merged) = from.merged() {
        merged.take_up(&from.path)?;
    }
    if let Some(merged) = to.merged()
        && let Ok(replaced) = to.stat()
    {
        match (is_folder(&from.stat()?), is_folder(&replaced)) {
            _ if flags.contains(RenameFlags::EXCHANGE) => {
                return merged.take_up(&to.path).and_then(|()| rename());
            }
            (true, true) => merged.empty_out(&to.path)?,
            (true, false) => return Err(Errno::NOTDIR),
            (false, true) => return Err(Errno::ISDIR),
            (false, false) => {}
        }
    }
    to.fill(rename)?;
    from.merged().map_or(Ok(()), |merged| merged.cover(&from.folder, &from.path))
}

fn is_folder(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_dir()
}

fn has_entries(entry: &Entry) -> bool {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let listing =
        fs::openat(&entry.folder, &entry.name, flags, Mode::empty()).and_then(fs::Dir::new);
    listing.is_ok_and(|all| all.flatten().any(|it| ![c".", c".."].contains(&it.file_name())))
}
