//! The content of files, stored once under its hash and without the host's secrets.

use std::{
    collections::HashSet,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use blake3::Hash;
use rusqlite::{Connection, MAIN_DB, blob::Blob, params};

use super::{
    Change, Journal, Omission, State,
    db::{self, Sql, Statements},
    restore::cleaned_up,
};
use crate::{Error, Result, call::secrets::Hole, store::Metadata};

/// About how much content is held in memory, and written in one transaction.
pub(super) const BATCH_BYTES: u64 = 16 << 20;

/// Gathers the content that one change needs saved.
pub(crate) struct BlobWriter<'a> {
    pub(super) journal: &'a Journal,
    /// Content that has been taken and not written yet, and the sum of its sizes.
    waiting: Vec<(Hash, Arc<Vec<u8>>)>,
    waiting_bytes: u64,
    /// How many more bytes it may take.
    room: u64,
}

impl Journal {
    pub(crate) fn blobs(&self) -> BlobWriter<'_> {
        BlobWriter { journal: self, waiting: Vec::new(), waiting_bytes: 0, room: self.budget() }
    }

    pub(super) fn store(&self, sql: &Connection, hash: &Hash, content: &[u8]) -> Sql<()> {
        if renew(sql, hash)? {
            return Ok(());
        }
        let (rest, holes) = self.mask.cut(content);
        let holes = (!holes.is_empty()).then(|| db::to_json(&holes)).transpose()?;
        sql.run("INSERT INTO blobs (holes, bytes) VALUES (?, ?)", params![holes, &*rest])?;
        let row =
            params![hash.as_bytes(), sql.last_insert_rowid(), content.len() as i64, db::now()];
        sql.run("INSERT INTO contents VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub(super) fn has(&self, hash: &Hash) -> Result<bool> {
        self.db
            .read(|sql| {
                sql.number("SELECT count(*) FROM contents WHERE hash = ?", [hash.as_bytes()])
            })
            .map(|count| count > 0)
    }

    /// Streams what is stored for `hash` to `take`, and gives the holes in it.
    fn stream<T>(
        &self,
        hash: &Hash,
        take: impl FnOnce(Blob<'_>) -> io::Result<T>,
    ) -> Result<(Vec<Hole>, T)> {
        let stored = self.db.read(|sql| {
            let query = "SELECT id, coalesce(holes, '[]') FROM contents JOIN blobs ON id = blob WHERE hash = ?";
            let found = sql.row(query, [hash.as_bytes()], |row| Ok((row.get(0)?, db::json(row, 1)?)))?;
            let open = |(id, holes)| Ok((holes, take(sql.blob_open(MAIN_DB, "blobs", "bytes", id, true)?)));
            found.map(open).transpose()
        })?;
        let (holes, taken) = stored.ok_or_else(cleaned_up)?;
        Ok((holes, taken.map_err(|error| self.db.trouble(&error))?))
    }

    /// Fails if [`load`](Journal::load) would, but seldom needs the memory.
    pub(super) fn verify(&self, hash: &Hash) -> Result<()> {
        let digest = |blob: Blob<'_>| Ok(blake3::Hasher::new().update_reader(blob)?.finalize());
        if self.stream(hash, digest)?.1 == *hash { Ok(()) } else { self.load(hash).map(drop) }
    }

    pub(super) fn load(&self, hash: &Hash) -> Result<Vec<u8>> {
        let (holes, rest) = self.stream(hash, |mut blob| {
            let mut bytes = vec![0; blob.len()];
            blob.read_exact(&mut bytes).map(|()| bytes)
        })?;
        let content = if holes.is_empty() { Some(rest) } else { self.mask.fill(&rest, &holes) };
        content.filter(|content| blake3::hash(content) == *hash).ok_or_else(|| match holes.first() {
            Some(Hole { mask, .. }) => Error::failed(format!(
                "its saved content holds {mask}, which the journal leaves out. That secret must be set, to the same value."
            )),
            None => Error::failed("its saved content is damaged."),
        })
    }
}

/// Marks content as recently used, and says whether the journal has it.
pub(super) fn renew(sql: &Connection, hash: &Hash) -> Sql<bool> {
    Ok(sql
        .run("UPDATE contents SET used = ? WHERE hash = ?", params![db::now(), hash.as_bytes()])?
        > 0)
}

impl BlobWriter<'_> {
    /// Saves content if there is room, and says whether there was.
    pub(crate) fn keep(&mut self, hash: Hash, content: Arc<Vec<u8>>) -> Result<bool> {
        let Some(room) = self.room.checked_sub(content.len() as u64) else { return Ok(false) };
        self.room = room;
        self.waiting_bytes += content.len() as u64;
        self.waiting.push((hash, content));
        if self.waiting_bytes > BATCH_BYTES {
            self.finish(|_| Ok(()))?;
        }
        Ok(true)
    }

    /// Saves the file that was `found` at `path`, or says why it cannot.
    pub(crate) fn keep_file(&mut self, path: &Path, found: &Metadata) -> Result<State> {
        let most = self.journal.limits.undo_file_bytes;
        if found.size() > most as u64 {
            return Ok(State::omitted(Omission::Oversized, found));
        }
        if found.size() > self.room {
            return Ok(State::omitted(Omission::NoRoom, found));
        }
        // The result of the call says that this file was not saved.
        let Ok(content) = self.journal.mounts.open(path).and_then(|file| file.read_all(most))
        else {
            return Ok(State::omitted(Omission::Unreadable, found));
        };
        let hash = blake3::hash(&content);
        let state = State::file(hash, content.len() as u64, Some(found));
        let is_kept = self.keep(hash, Arc::new(content))?;
        Ok(if is_kept { state } else { State::omitted(Omission::NoRoom, found) })
    }

    /// Saves what an undo that makes `changes` is going to remove or write over.
    pub(crate) fn keep_displaced(&mut self, changes: &[Change]) -> Result<()> {
        let moved: HashSet<usize> = self.journal.restorer().moves(changes)?.into_values().collect();
        for (index, change) in changes.iter().enumerate() {
            if change.before.hash().is_some()
                && !change.before.holds_the_same(&change.after)
                && !moved.contains(&index)
                && let Some(found) = self.journal.mounts.stat(&change.path)?
            {
                let kept = self.keep_file(&change.path, &found)?;
                if kept.hash().is_some() && !kept.holds_the_same(&change.before) {
                    return Err(crate::store::changed());
                }
            }
        }
        Ok(())
    }

    /// Writes what is waiting, in one transaction with `more`.
    pub(super) fn finish<T>(&mut self, more: impl FnOnce(&Connection) -> Sql<T>) -> Result<T> {
        self.waiting_bytes = 0;
        self.journal.db.write(|sql| {
            self.waiting
                .drain(..)
                .try_for_each(|(hash, content)| self.journal.store(sql, &hash, &content))?;
            more(sql)
        })
    }
}
