//! Undoing changes to refs that `git gc` has moved from their own files into `packed-refs`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use bstr::ByteSlice;

use super::Planner;
use crate::{
    Error, Result,
    journal::{
        Change, State,
        git_files::{MAX_LIST, PACKED_REFS, Ref, is_packed_refs},
    },
};

/// What packing has done to the refs that the calls changed.
#[derive(Default)]
pub(super) struct Packing {
    /// They were deleted, and someone has made them again.
    pub(super) made_again: Vec<PathBuf>,
    /// Their files have gone, but they are as the calls left them.
    pub(super) unmoved: HashSet<PathBuf>,
}

impl Planner<'_> {
    /// Looks into each `packed-refs`. If both the calls and someone else have changed one, its change
    /// in `made` is narrowed to the calls' own refs.
    pub(super) fn unpack(
        &mut self,
        made: &mut [(Change, bool)],
        touched: &HashSet<PathBuf>,
    ) -> Result<Packing> {
        let mut merged = HashMap::new();
        for (change, _) in made.iter_mut().filter(|(it, _)| is_packed_refs(&it.path)) {
            merged.extend(self.merge(change)?.map(|lines| (change.path.clone(), lines)));
        }

        let mut by_list: BTreeMap<PathBuf, BTreeMap<&[u8], (&Change, Ref<'_>)>> = BTreeMap::new();
        for (change, _) in &*made {
            let Some(it) = Ref::at(&change.path) else { continue };
            let refs = by_list.entry(it.git_dir.join(PACKED_REFS)).or_default();
            refs.insert(it.name.as_os_str().as_bytes(), (change, it));
        }
        let mut packing = Packing::default();
        for (list, refs) in by_list {
            let Ok(file) = self.outlook.open(&list) else { continue };
            let is_newer = file.metadata().modified() > Some(self.ended);
            let lines = match merged.remove(&list) {
                Some(lines) => lines,
                None if touched.contains(&list) => continue,
                None => file.read_all(MAX_LIST).unwrap_or_default(),
            };
            for (id, name) in lines.lines().filter_map(|line| line.split_once_str(" ")) {
                let Some((Change { path, before, after }, it)) = refs.get(name) else { continue };
                if !matches!(self.outlook.glance(path), Ok(State::Absent)) {
                    continue;
                }
                // One that has a log is known to have changed by that.
                let has_a_log = touched.contains(&it.git_dir.join("logs").join(it.name));
                let is_unmoved = after.hash() == Some(&blake3::hash(&[id, b"\n"].concat()));
                if *after == State::Absent && is_newer && !has_a_log {
                    packing.made_again.push(path.clone());
                } else if is_unmoved && *before == State::Absent {
                    let why = "git has packed this ref since, so only git can set or delete it.";
                    self.out_of_reach.push((path.clone(), Error::conflict(why)));
                } else if is_unmoved {
                    packing.unmoved.insert(path.clone());
                }
            }
        }
        Ok(packing)
    }

    /// If a list has been rewritten since, makes `change` lead to it from a list in which only the
    /// calls' refs differ, and gives that list.
    fn merge(&mut self, change: &mut Change) -> Result<Option<Vec<u8>>> {
        let now = self.outlook.look(change)?;
        if now.hash().is_none() || now.holds_the_same(&change.after) {
            return Ok(None);
        }
        let current = self.outlook.open(&change.path)?.read_all(MAX_LIST)?;
        let saved =
            |state: &State| self.journal.content(state).ok().filter(|_| state.omission().is_none());
        let Some((before, after)) = saved(&change.before).zip(saved(&change.after)) else {
            let why = "git has packed its refs again since, so only git can set them.";
            self.out_of_reach.push((change.path.clone(), Error::conflict(why)));
            return Ok(None);
        };
        let (lines, moved) = take_back(&before, &after, &current);
        let paths =
            moved.into_iter().map(|name| change.path.with_file_name(OsStr::from_bytes(name)));
        self.reversal.conflicts.extend(paths);
        let hash = blake3::hash(&lines);
        let mut blobs = self.journal.blobs(self.journal.room());
        blobs.keep(hash, &lines)?;
        blobs.finish(|_| Ok(()))?;
        change.before = State::file(hash, lines.len() as u64, None).with_mode(now.mode());
        change.after = now;
        Ok(Some(lines))
    }
}

/// The list `now`, with the refs that differ between `before` and `after` as they were before. It also
/// gives the names of those that have moved since.
fn take_back<'a>(before: &'a [u8], after: &'a [u8], now: &'a [u8]) -> (Vec<u8>, Vec<&'a [u8]>) {
    let [before, after, mut merged] = [before, after, now].map(entries);
    let names = HashSet::<&[u8]>::from_iter(before.keys().chain(after.keys()).copied());
    let mut moved = Vec::new();
    for name in names.into_iter().filter(|it| !it.is_empty() && before.get(it) != after.get(it)) {
        let found = match before.get(name) {
            Some(entry) => merged.insert(name, entry.clone()),
            None => merged.remove(name),
        };
        if found.as_ref() != after.get(name) && found.as_ref() != before.get(name) {
            moved.push(name);
        }
    }
    (merged.into_values().flatten().collect(), moved)
}

/// The lines of each ref, by its name. A tag has a second, and the header has no name.
fn entries(list: &[u8]) -> BTreeMap<&[u8], Vec<u8>> {
    let mut entries: BTreeMap<&[u8], Vec<u8>> = BTreeMap::new();
    let mut name = &b""[..];
    for line in list.lines_with_terminator() {
        if let Some((_, own)) = line.split_once_str(" ").filter(|_| !line.starts_with(b"#")) {
            name = own.trim_ascii_end();
        }
        entries.entry(name).or_default().extend(line);
    }
    entries
}
