//! Working out what is at each path before and after a plan, and saving what the plan displaces.

use std::{collections::HashMap, path::Path, sync::Arc};

use blake3::Hash;

use super::{
    Files,
    step::{Draft, Step},
};
use crate::{
    Result,
    journal::{self, BlobWriter, CallHeader, CallKey, Change, Intent, Journal, Omission, State},
    store::{self, Kind, Metadata},
};

/// The journal, and the call that changes are to be recorded under.
pub(crate) struct Recorder {
    pub(crate) journal: Arc<Journal>,
    pub(crate) header: CallHeader,
}

/// A plan as changes from one state to another, which is what a roll-back and an undo go by.
pub(super) struct ChangeList<'a> {
    files: &'a Files,
    /// Takes content into the journal, if there is one, until the list is written ahead.
    blobs: Option<BlobWriter<'a>>,
    /// In path order.
    pub(super) changes: Vec<Change>,
    /// The old content that the plan has loaded anyway. A roll-back needs no journal for it.
    pub(super) in_memory: HashMap<Hash, Arc<Vec<u8>>>,
    /// What the journal records of such content where it has no room for it.
    no_room: HashMap<&'a Path, State>,
    /// What is being moved. It needs no saving, since it will be somewhere else.
    moved: HashMap<&'a Path, State>,
    /// The files that an undo will not be able to bring back, in words.
    unsaved: String,
}

impl<'a> ChangeList<'a> {
    pub(super) fn new(
        files: &'a Files,
        journal: Option<&'a Journal>,
        steps: &[&'a Step],
    ) -> Result<Self> {
        if let Some(journal) = journal {
            journal.recover()?;
        }
        let mut list = ChangeList {
            files,
            blobs: journal.map(Journal::blobs),
            changes: Vec::new(),
            in_memory: HashMap::new(),
            no_room: HashMap::new(),
            moved: HashMap::new(),
            unsaved: String::new(),
        };
        for step in steps {
            list.add(step, false)?;
        }
        list.changes = journal::net(list.changes);
        Ok(list)
    }

    /// Puts the changes in the journal, unless there are none. They undo the calls in `undoes`.
    pub(super) fn write_ahead(
        &mut self,
        recorder: &Recorder,
        undoes: &[CallKey],
    ) -> Result<Option<Intent<'a>>> {
        let Some(blobs) = self.blobs.take().filter(|_| !self.changes.is_empty()) else {
            if !undoes.is_empty() {
                recorder.journal.mark_undone(&recorder.header, undoes)?;
            }
            return Ok(None);
        };
        let mut changes = self.changes.clone();
        for change in &mut changes {
            if let Some(omitted) = self.no_room.remove(&*change.path) {
                change.before = omitted;
            }
        }
        let displaced = changes.iter().filter(|change| !self.moved.contains_key(&*change.path));
        self.unsaved = journal::omissions(displaced.filter_map(|change| {
            Some((self.files.show(&change.path), change.before.omission()?.phrase()))
        }));
        Intent::write(blobs, &recorder.header, changes).map(Some)
    }

    pub(super) fn unsaved_note(&self) -> Option<String> {
        (!self.unsaved.is_empty()).then(|| format!("Undo cannot restore {}.", self.unsaved))
    }

    fn add(&mut self, step: &'a Step, is_move: bool) -> Result<()> {
        self.files.cancel.check()?;
        let (path, before, after) = match step {
            Step::Draft(draft) if !draft.is_changed() => return Ok(()),
            Step::Draft(draft) => return self.add_draft(draft),
            Step::Append { path, bytes } => return self.add_append(path, bytes),
            Step::MakeFolder { path } => (path, State::Absent, State::Folder { mode: None }),
            Step::Copy { from, to, source, replace } => {
                let old = replace.then(|| self.stat(to)).transpose()?;
                let before =
                    old.as_ref().map_or(Ok(State::Absent), |old| self.save_file(to, old))?;
                let after = State::of(source, || Ok(self.identify(from, source, is_move)))?;
                if is_move {
                    self.moved.insert(from, after.clone());
                    (to, before, after)
                } else {
                    let mode = old.map_or(super::step::mode_of_copy(source), |old| old.mode());
                    (to, before, after.with_mode(mode.filter(|_| source.kind() == Kind::File)))
                }
            }
            Step::Remove { path, found } => {
                let before = match self.moved.get(&**path) {
                    Some(moved) => moved.clone(),
                    None => State::of(found, || self.save_file(path, found))?,
                };
                (path, before, State::Absent)
            }
            Step::Rename { otherwise, .. } => {
                return otherwise.iter().try_for_each(|step| self.add(step, true));
            }
            Step::Restore { changes, .. } => {
                self.changes.extend_from_slice(changes);
                return self.blobs.as_mut().map_or(Ok(()), |blobs| blobs.keep_displaced(changes));
            }
        };
        self.changes.push(Change { path: path.clone(), before, after });
        Ok(())
    }

    fn add_draft(&mut self, draft: &'a Draft) -> Result<()> {
        let mut found = None;
        let mut before = State::Absent;
        if let Some((old, _)) = &draft.before {
            before =
                self.save_old(&draft.path, old.clone(), found.insert(self.stat(&draft.path)?))?;
        }
        let after = match &draft.after {
            Some(new) => self.save_new(new.clone(), found.as_ref())?,
            None => State::Absent,
        };
        let after = after.with_mode(draft.new_mode.or(draft.old_mode));
        self.changes.push(Change { path: draft.path.clone(), before, after });
        Ok(())
    }

    fn add_append(&mut self, path: &'a Path, bytes: &[u8]) -> Result<()> {
        let found = self.stat(path)?;
        let most = self.files.limits.undo_file_bytes;
        let read = || self.files.mounts().open(path)?.read_all(most);
        let old = if found.size() > most as u64 {
            Err(Omission::Oversized)
        } else {
            read().map_err(|_| Omission::Unreadable)
        };
        let (before, after) = match old {
            Ok(old) => {
                let after = self.save_new(Arc::new([&old[..], bytes].concat()), Some(&found))?;
                (self.save_old(path, Arc::new(old), &found)?, after)
            }
            Err(why) => (State::omitted(why, &found), State::omitted(why, &found)),
        };
        self.changes.push(Change { path: path.to_owned(), before, after });
        Ok(())
    }

    /// Saves the content of the file that was `found` at `path`.
    fn save_old(
        &mut self,
        path: &'a Path,
        content: Arc<Vec<u8>>,
        found: &Metadata,
    ) -> Result<State> {
        let hash = blake3::hash(&content);
        let state = State::file(hash, content.len() as u64, Some(found));
        if let Some(blobs) = &mut self.blobs
            && !blobs.keep(hash, content.clone())?
        {
            self.no_room.insert(path, State::omitted(Omission::NoRoom, found));
        }
        self.in_memory.insert(hash, content);
        Ok(state)
    }

    /// Saves what a file is going to hold, if there is room. Undo can do without it, but not a diff.
    fn save_new(&mut self, content: Arc<Vec<u8>>, old: Option<&Metadata>) -> Result<State> {
        let hash = blake3::hash(&content);
        let state = State::file(hash, content.len() as u64, old);
        if let Some(blobs) = &mut self.blobs {
            blobs.keep(hash, content)?;
        }
        Ok(state)
    }

    /// Saves a file that the plan has not loaded.
    fn save_file(&mut self, path: &Path, found: &Metadata) -> Result<State> {
        match &mut self.blobs {
            Some(blobs) => blobs.keep_file(path, found),
            None => Ok(State::omitted(Omission::NoRoom, found)),
        }
    }

    /// Knows a file by its content, unless reading it would take far longer than moving it.
    fn identify(&self, path: &Path, found: &Metadata, is_move: bool) -> State {
        if is_move && found.size() > self.files.limits.undo_file_bytes as u64 {
            return State::omitted(Omission::Oversized, found);
        }
        State::hashed(self.files.mounts(), path, found)
    }

    /// Describes a file that was there when the plan was made.
    fn stat(&self, path: &Path) -> Result<Metadata> {
        self.files.mounts().stat(path)?.ok_or_else(|| self.files.with_path(path, store::changed()))
    }
}
