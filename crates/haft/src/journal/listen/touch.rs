//! Making sure of what is at a path before the command changes it, or asking if that cannot be done.

use std::{path::Path, sync::atomic::Ordering};

use super::{Context, Recording, Risk, moving::Before, zones::Zone};
use crate::{
    call::path::below,
    journal::{
        CallKey, Fate, LARGE, Loss, MAX_IN_MEMORY, Omission, State, Thread, Unsaved, Veto, changes,
        saving::Saved,
    },
    store::{Kind, Metadata},
};

impl Recording {
    pub(super) fn touch_all_names(
        &self,
        context: &mut Context,
        by: Thread,
        path: &Path,
        found: &Metadata,
        risk: Risk,
    ) -> Result<(), Veto> {
        if let Some(stamp) = found.stamp.filter(|_| found.kind() == Kind::File) {
            for name in context.hard_links.others(&self.journal().mounts, path, &stamp) {
                if context.zones.of_contents(&name) == Zone::Kept {
                    self.touch(context, by, &name, risk)?;
                }
            }
        }
        self.touch(context, by, path, risk)
    }

    /// Makes sure of what is at `path`, and leaves the path pending.
    pub(super) fn touch(
        &self,
        context: &mut Context,
        by: Thread,
        path: &Path,
        risk: Risk,
    ) -> Result<(), Veto> {
        let needs_content = matches!(risk, Risk::Content(_));
        let link = self.ledger.lock().take_link(path);
        // The removal that it was made for has failed, so the file can still be written.
        if let Some((link, large)) = link.zip(self.journal().large.as_ref()) {
            large.part_from(&link).map_err(|_| Veto::Closed)?;
        }
        if self.ledger.lock().touch_again(path, by, needs_content) {
            return Ok(());
        }

        // Nobody else knows of a folder that the command has only just made.
        let is_locked = !context.zones.is_in_a_new_folder(path);
        let has_the_turn = !is_locked || self.locks.acquire(path);
        let stays = is_locked && risk != Risk::Content(Fate::Removed);
        let sharers = if stays { self.sharers(path, has_the_turn) } else { Vec::new() };
        let touched = self.stat(path).and_then(|found| {
            let is_own = self.ledger.lock().has_enough(path, found.as_ref(), needs_content);
            let before =
                if is_own { None } else { Some(self.save(context, path, found.as_ref(), risk)?) };
            let had_content = before.as_ref().is_some_and(|it| it.saved.state.hash().is_some());
            let is_logged = self.ledger.lock().touch(path, by, found.as_ref(), before, is_locked);
            self.ledger.lock().share(path, sharers);
            match found {
                Some(found) if had_content && !is_logged && risk != Risk::Mode => {
                    self.ask(path, &found, Omission::NoRoom)
                }
                _ => Ok(()),
            }
        });
        match touched {
            Ok(()) => self.wake_settler(),
            Err(_) => self.locks.release(path),
        }
        touched
    }

    /// The calls that are at work on `path` together, this one among them, or none if it is surely alone.
    fn sharers(&self, path: &Path, has_the_turn: bool) -> Vec<CallKey> {
        let own = self.entry.header.key;
        let Ok(mut calls) = self.journal().db.read(|sql| changes::at_work_on(sql, path)) else {
            return vec![own];
        };
        calls.retain(|call| *call != own);
        if !calls.is_empty() || !has_the_turn {
            calls.push(own);
        }
        calls
    }

    /// Saves as much of what was `found` as is at risk, or gets approval to go on without.
    pub(super) fn save(
        &self,
        context: &mut Context,
        path: &Path,
        found: Option<&Metadata>,
        risk: Risk,
    ) -> Result<Before, Veto> {
        // It is being stopped, and may only clean up its own files.
        if self.refusal.get().is_some() {
            return Err(Veto::Loss);
        }
        let journal = self.journal();
        let only = |state, is_enough: bool| {
            self.has_spared.fetch_or(!is_enough, Ordering::Relaxed);
            Before { saved: Saved { state, blob: None, link: None }, is_enough }
        };
        let found = match found {
            None => return Ok(only(State::Absent, true)),
            Some(found) if found.kind() == Kind::File => found,
            Some(found) => return Ok(only(State::of_other(found), true)),
        };
        if risk == Risk::Growth && found.size() > MAX_IN_MEMORY {
            return Ok(only(State::omitted(Omission::Appended, found), false));
        }
        let fate = match risk {
            Risk::Mode if found.size() > journal.quota.target() => {
                return Ok(only(State::omitted(Omission::Oversized, found), false));
            }
            Risk::Mode if found.size() >= LARGE => {
                return Ok(only(State::hashed(&journal.mounts, path, found), false));
            }
            Risk::Mode | Risk::Growth => Fate::Overwritten,
            Risk::Content(fate) => fate,
        };
        match journal.save(path, found, fate, &mut context.room) {
            Ok(saved) => Ok(Before { saved, is_enough: true }),
            Err(why) if risk == Risk::Content(fate) => {
                self.ask(path, found, why).map(|()| only(State::omitted(why, found), true))
            }
            Err(why) => Ok(only(State::omitted(why, found), false)),
        }
    }

    /// Asks about the top folder that holds the file, since `rm -r` will soon be at the next.
    pub(super) fn ask(&self, path: &Path, found: &Metadata, why: Omission) -> Result<(), Veto> {
        let root = self.journal().mounts.find(path).map_or(path, |mount| &mount.path);
        let top = below(root, path).and_then(|inner| inner.iter().next());
        let scope = top.map_or_else(|| path.to_owned(), |top| root.join(top));
        let files = vec![Unsaved { path: path.to_owned(), size: found.size(), why }];
        (self.asker)(&Loss { scope, files }).map_err(|error| {
            self.refusal.get_or_init(|| error);
            Veto::Loss
        })
    }
}
