//! Looking at what a command has left at the paths that it touched, and writing their rows.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{
    Recording,
    ledger::{Finding, Outbox, Probe, Row, fingerprint},
};
use crate::{
    Result,
    journal::{
        Omission, State,
        calls::{self, Certainty},
        changes,
        contents::Blob,
        git_files, number,
        operation::CALL_TIMEOUT,
        state::LARGE,
    },
    store::{Kind, Metadata, local::sharing::has_writer},
};

/// The pause between looks. Until one, whatever another program does to a path counts as the command's.
const TICK: Duration = Duration::from_millis(10);

/// The pause once nothing has been touched for this long, and files are only being kept open.
const SLOW_TICK: Duration = Duration::from_millis(200);

/// New content is kept only for diffs, and only until a command has had this many bytes of it kept.
/// Nobody reads the diff of an unpacked archive, so new files stop sooner.
const MAX_KEPT_OF_NEW_FILES: u64 = 1 << 20;
const MAX_KEPT: u64 = 64 << 20;

/// About what a row takes in the database.
const ROW_BYTES: u64 = 300;

impl Recording {
    pub(super) fn wake_settler(&self) {
        self.settler.get_or_init(|| {
            let Some(this) = self.this.upgrade() else { return };
            // Without it, paths are settled when the command ends.
            _ = thread::Builder::new().name("settler".into()).spawn(move || this.keep_settling());
        });
        self.stirred.notify_one();
    }

    fn keep_settling(&self) {
        loop {
            let mut ledger = self.ledger.lock();
            self.stirred.wait_while(&mut ledger, |it| it.is_idle() && !it.has_ended);
            if ledger.stirred.elapsed() > SLOW_TICK && !ledger.has_ended {
                self.stirred.wait_for(&mut ledger, SLOW_TICK);
            }
            if ledger.has_ended {
                return;
            }
            drop(ledger);
            thread::sleep(TICK);
            // The listener holds this for as long as a question takes, and sees to a move itself.
            if let Some(_between_calls) = self.context.try_lock() {
                self.check_move();
            }
            // What could not be written is tried again, and the end of the command says if it fails.
            _ = self.settle(|_| false);
        }
    }

    /// Settles the paths that are ready, and those that are `forced`. Gives those of the latter that
    /// are still open for writing.
    pub(super) fn settle(&self, forced: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let mut kept_bytes = self.settling.lock();
        let probes = self.ledger.lock().probes();
        let mut findings = Vec::with_capacity(probes.len());
        let mut blobs = Outbox::default();
        let mut still_open = Vec::new();
        for probe in probes {
            let is_forced = forced(&probe.path);
            let look = self.look(&probe, is_forced, &mut kept_bytes);
            blobs.add_blob(look.blob);
            still_open.extend((is_forced && look.is_open).then(|| probe.path.clone()));
            findings.push((probe, look.finding));
        }

        let mut ledger = self.ledger.lock();
        let mut unlocked: Vec<PathBuf> =
            findings.into_iter().filter_map(|(probe, it)| ledger.apply(probe, it)).collect();
        unlocked.extend(ledger.list_pending());
        let mut outbox = std::mem::take(&mut ledger.outbox);
        outbox.append(blobs);
        let logged = ledger.moving.is_none().then(|| ledger.log.length());
        drop(ledger);

        let written = self.write(&outbox);
        let mut ledger = self.ledger.lock();
        if written.is_err() {
            outbox.append(std::mem::take(&mut ledger.outbox));
            ledger.outbox = outbox;
        } else if logged == Some(ledger.log.length()) {
            ledger.log.clear();
        }
        ledger.log.show_life();
        for path in unlocked.iter().filter(|path| !ledger.is_locked(path)) {
            self.locks.release(path);
        }
        written.map(|()| still_open)
    }

    fn write(&self, outbox: &Outbox) -> Result<()> {
        if outbox.rows.is_empty() && outbox.blobs.is_empty() {
            return Ok(());
        }
        let by = self.entry.author();
        let journal = self.journal();
        journal.quota.note_added(outbox.rows.len() as u64 * ROW_BYTES);
        journal.db.write(|sql| {
            // The disk was full when the command began, or the state folder has been removed since.
            calls::write(sql, &self.entry.header, None)?;
            calls::doubt(sql, by.call, Certainty::Heard)?;
            calls::doubt_all(sql, &outbox.sharers)?;
            for blob in &outbox.blobs {
                blob.store(sql)?;
            }
            let mut matters = false;
            for (number, row) in &outbox.rows {
                match row {
                    Row::Drop(path) => changes::remove(sql, by.call, *number, path)?,
                    Row::Put(event) => {
                        changes::add_event(sql, by, *number, event)?;
                        matters = true;
                    }
                }
            }
            if matters { calls::note_change(sql, by.call, number::next()) } else { Ok(()) }
        })
    }

    fn look(&self, probe: &Probe, is_forced: bool, kept_bytes: &mut u64) -> Look {
        let has_returned = is_forced || probe.threads.iter().all(|thread| thread.has_returned());
        if !has_returned && probe.since.elapsed() < CALL_TIMEOUT {
            return Look::of(Finding::Busy);
        }
        let settled = |state, found: Option<&Metadata>| {
            Look::of(Finding::Settled { state, fingerprint: fingerprint(found) })
        };
        let Ok(found) = self.stat(&probe.path) else {
            return settled(State::Omitted { why: Omission::Unreadable, mark: 0 }, None);
        };
        let stamp = fingerprint(found.as_ref());
        if !has_returned && stamp == probe.fingerprint {
            return Look::of(Finding::Busy);
        }
        // Someone else has taken away the file that the command had open.
        if probe.inode.is_some() && probe.inode != stamp.map(|stamp| stamp.inode) {
            let state = State::Omitted { why: Omission::Unfinished, mark: 1 };
            return Look::of(Finding::Settled { state, fingerprint: Some(Default::default()) });
        }
        match &found {
            None => settled(State::Absent, None),
            Some(found) if found.kind() == Kind::File => {
                self.look_at_file(probe, found, is_forced, kept_bytes)
            }
            Some(found) => settled(State::of_other(found), Some(found)),
        }
    }

    fn look_at_file(
        &self,
        probe: &Probe,
        found: &Metadata,
        is_forced: bool,
        kept_bytes: &mut u64,
    ) -> Look {
        let journal = self.journal();
        let path = &probe.path;
        let opened =
            journal.mounts.local(path).and_then(|(store, inner)| store.open_plain(inner).ok());
        let Some((file, stamp)) = opened else {
            let state = State::omitted(Omission::Unreadable, found);
            return Look::of(Finding::Settled { state, fingerprint: found.stamp });
        };
        // Asking takes a lease, which would fail an `open` that had been let go meanwhile.
        let ledger = self.ledger.lock();
        if !ledger.still_stands(probe) {
            return Look::of(Finding::Busy);
        }
        let is_open = !ledger.has_ended && has_writer(&file) != Some(false);
        drop(ledger);
        if is_open && !is_forced {
            return Look::of(Finding::Open(stamp.inode));
        }

        // It may have been written to since it was opened here.
        let stamp = crate::store::Stamp::of_file(&file).unwrap_or(stamp);
        let found = Metadata::stamped(stamp, None);
        let most = if probe.last == State::Absent { MAX_KEPT_OF_NEW_FILES } else { MAX_KEPT };
        // An undo tells by the list of refs which of them the command changed.
        let is_of_use = git_files::git_dir(path).is_none() || git_files::is_packed_refs(path);
        let keeps = *kept_bytes < most && is_of_use && !(self.hides)(path);
        let (state, blob) = match probe.last.omission() {
            _ if Some(stamp) == probe.fingerprint && !stamp.is_fresh(probe.began) => {
                (probe.last.clone(), None)
            }
            Some(Omission::Appended) => (State::omitted(Omission::Appended, &found), None),
            _ if stamp.size > journal.quota.target() => {
                (State::omitted(Omission::Oversized, &found), None)
            }
            _ if stamp.size >= LARGE => (State::hashed(&journal.mounts, path, &found), None),
            _ => self.read_small(path, file, &found, keeps),
        };
        *kept_bytes += blob.as_ref().map_or(0, |blob| blob.size);
        Look { finding: Finding::Settled { state, fingerprint: Some(stamp) }, blob, is_open }
    }

    fn read_small(
        &self,
        path: &Path,
        file: File,
        found: &Metadata,
        keeps: bool,
    ) -> (State, Option<Blob>) {
        let mut content = Vec::with_capacity(found.size() as usize + 1);
        if file.take(LARGE).read_to_end(&mut content).is_err() {
            return (State::omitted(Omission::Unreadable, found), None);
        }
        let hash = blake3::hash(&content);
        let blob = keeps.then(|| self.journal().blob(hash, &content).ok()).flatten();
        self.journal().quota.note_added(blob.as_ref().map_or(0, |blob| blob.size));
        let state = State::file(hash, content.len() as u64, Some(found));
        (state.with_staged(path, || Some(content)), blob)
    }
}

struct Look {
    finding: Finding,
    /// The new content, if it is to be kept.
    blob: Option<Blob>,
    is_open: bool,
}

impl Look {
    fn of(finding: Finding) -> Look {
        Look { finding, blob: None, is_open: false }
    }
}
