//! Recording a rename: as a move if that spares a copy, and otherwise as a change at each end.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::{
    Context, Recording, Risk,
    ledger::Row,
    moving::{Moving, events_of, was_made},
    zones::Zone,
};
use crate::{
    call::path::{rebase, within},
    journal::{
        Fate, Move, MoveKind, Omission, Thread, Veto, number, operation::CALL_TIMEOUT, state::LARGE,
    },
    store::{Kind, Metadata},
};

const POLL: Duration = Duration::from_micros(100);

/// A file that is renamed can be written under its new name, so a link would not keep it.
const LEAVES: Risk = Risk::Content(Fate::Overwritten);
const IS_REPLACED: Risk = Risk::Content(Fate::Removed);

impl Recording {
    pub(super) fn rename(
        &self,
        context: &mut Context,
        by: Thread,
        from: &Path,
        to: &Path,
        may_replace: bool,
    ) -> Result<(), Veto> {
        let origin = context.zones.of_contents(from);
        let destination = context.zones.of_contents(to);
        context.zones.note_change(from);
        context.zones.note_change(to);
        let crosses_over = (origin == Zone::Outside) != (destination == Zone::Outside);
        if origin != Zone::Kept && destination != Zone::Kept && !crosses_over {
            return Ok(());
        }
        // Otherwise the call is going to fail.
        let Some(source) = self.stat(from)? else { return Ok(()) };
        if within(from, to) || (!may_replace && self.stat(to)?.is_some()) {
            return Ok(());
        }

        if source.kind() == Kind::Folder {
            return match context.zones.of_folder(from) {
                _ if crosses_over => Err(Veto::CrossesOver),
                Zone::Cache(_) if destination != Zone::Kept => Ok(()),
                _ if context.zones.is_new(from) || context.zones.is_a_new_cache(from) => {
                    self.rename_each(context, by, from, to)
                }
                _ => {
                    context.zones.note_move(from, to);
                    self.begin_move(context, by, &source, from, to)
                }
            };
        }
        let spares_a_copy = source.size() >= LARGE
            || self.journal().why_not(source.size(), &context.room).is_some();
        if spares_a_copy
            && source.kind() == Kind::File
            && (&origin, &destination) == (&Zone::Kept, &Zone::Kept)
            && !self.ledger.lock().has_made(from, &source)
        {
            return self.begin_move(context, by, &source, from, to);
        }
        if origin == Zone::Kept {
            self.touch(context, by, from, LEAVES)?;
        }
        if destination == Zone::Kept {
            self.touch(context, by, to, IS_REPLACED)?;
        }
        Ok(())
    }

    pub(super) fn exchange(
        &self,
        context: &mut Context,
        by: Thread,
        paths: [&Path; 2],
    ) -> Result<(), Veto> {
        let kept: Vec<&Path> = paths
            .into_iter()
            .filter(|path| context.zones.of_contents(path) == Zone::Kept)
            .collect();
        for path in paths.into_iter().filter(|_| !kept.is_empty()) {
            if self.stat(path)?.is_some_and(|found| found.kind() == Kind::Folder) {
                return Err(Veto::Unsupported);
            }
        }
        kept.into_iter().try_for_each(|path| self.touch(context, by, path, LEAVES))
    }

    /// Programs fill a temporary folder and then rename it. Path by path, no trace of that stays.
    fn rename_each(
        &self,
        context: &mut Context,
        by: Thread,
        from: &Path,
        to: &Path,
    ) -> Result<(), Veto> {
        let mut waiting = vec![from.to_owned()];
        while let Some(path) = waiting.pop() {
            let Some(found) = self.stat(&path)? else { continue };
            let is_folder = found.kind() == Kind::Folder;
            let new = rebase(&path, from, to);
            let is_vacant = path != from || self.stat(&new)?.is_none();
            if is_folder && context.zones.of_folder(&path) != Zone::Kept {
                if is_vacant {
                    context.zones.add_cache(&new);
                }
                continue;
            }
            self.touch(context, by, &path, LEAVES)?;
            match context.zones.of_contents(&new) {
                Zone::Kept if is_vacant => self.create(context, by, &new, is_folder)?,
                Zone::Kept => self.touch(context, by, &new, IS_REPLACED)?,
                _ => {}
            }
            if is_folder {
                let entries = self.journal().mounts.list(&path).map_err(|_| Veto::Closed)?;
                waiting.extend(entries.iter().map(|entry| path.join(entry.name())));
            }
        }
        Ok(())
    }

    fn begin_move(
        &self,
        context: &mut Context,
        by: Thread,
        source: &Metadata,
        from: &Path,
        to: &Path,
    ) -> Result<(), Veto> {
        // After the move, these paths mean other files.
        let is_affected =
            |path: &Path| [from, to].iter().any(|end| within(end, path) || within(path, end));
        let mut open_files = Vec::new();
        // If it fails, the rows are written later.
        for path in self.settle(is_affected).unwrap_or_default() {
            // It gets a new row under its new name, which begins where the old one ends.
            if within(from, &path) {
                let before = self.save(context, &path, self.stat(&path)?.as_ref(), Risk::Growth)?;
                self.ledger.lock().amend(&path, before.saved.state.clone());
                open_files.push((path, before));
            }
        }
        self.ledger.lock().forget_settled();

        let found = self.stat(to)?;
        let displaced = self.save(context, to, found.as_ref(), IS_REPLACED)?.saved;
        let kind = if source.kind() == Kind::Folder { MoveKind::Folder } else { MoveKind::File };
        let moving = Moving {
            number: number::next(),
            moved: Move { from: from.to_owned(), to: to.to_owned(), kind },
            inode: source.stamp.unwrap_or_default().inode,
            thread: by,
            displaced: displaced.state,
            _link: displaced.link,
            open_files,
        };
        let mut ledger = self.ledger.lock();
        let blob = displaced.blob;
        let is_logged =
            ledger.log.append(moving.number, to, &moving.displaced, blob.as_ref(), Some(&moving));
        let had_content = moving.displaced.hash().is_some();
        ledger.outbox.add_blob(blob);
        ledger.moving = Some(moving);
        ledger.stirred = Instant::now();
        drop(ledger);
        self.wake_settler();
        match found {
            Some(found) if had_content && !is_logged => self.ask(to, &found, Omission::NoRoom),
            _ => Ok(()),
        }
    }

    /// Waits until the move that is under way has been made or has failed, and records which.
    pub(super) fn await_move(&self) {
        let deadline = Instant::now() + CALL_TIMEOUT;
        let is_over = |moving: &Moving, is_current: bool| {
            is_current || Instant::now() > deadline || self.has_ended_move(moving)
        };
        loop {
            let ledger = self.ledger.lock();
            if ledger.moving.as_ref().is_none_or(|it| is_over(it, ledger.is_current(it.thread))) {
                break;
            }
            drop(ledger);
            thread::sleep(POLL);
        }
        self.end_move();
    }

    /// Does the same if there is no need to wait.
    pub(super) fn check_move(&self) {
        if self.ledger.lock().moving.as_ref().is_some_and(|moving| self.has_ended_move(moving)) {
            self.end_move();
        }
    }

    fn has_ended_move(&self, moving: &Moving) -> bool {
        was_made(self.journal(), &moving.moved, moving.inode) || moving.thread.has_returned()
    }

    pub(super) fn end_move(&self) {
        let mut ledger = self.ledger.lock();
        let Some(moving) = ledger.moving.take() else { return };
        let Moving { number, moved, inode, thread, displaced, mut open_files, .. } = moving;
        if was_made(self.journal(), &moved, inode) {
            for (path, _) in &mut open_files {
                *path = rebase(path, &moved.from, &moved.to);
            }
            let events = events_of(moved, displaced);
            ledger.outbox.rows.extend(events.into_iter().map(|event| (number, Row::Put(event))));
        }
        drop(ledger);
        // A move can be checked only while it is the last thing in the log. If this fails, it is
        // tried again.
        _ = self.settle(|_| false);
        for (path, before) in open_files {
            self.ledger.lock().touch(&path, thread, None, Some(before), false);
        }
    }
}
