//! The content of files, stored once under its hash and without the host's secrets.

use std::io::{Cursor, Read};

use blake3::Hash;
use rusqlite::{Connection, params};

use super::{
    Journal, State,
    db::{self, Sql, Statements},
    restore::cleaned_up,
    state::MAX_IN_MEMORY,
};
use crate::{Error, Result, call::secrets::Hole, wording};

/// Content that is ready for the database.
pub(super) struct Blob {
    pub(super) hash: Hash,
    /// That of the whole content.
    pub(super) size: u64,
    /// As JSON, if any secret has been cut out.
    pub(super) holes: Option<String>,
    pub(super) bytes: Vec<u8>,
}

impl Blob {
    pub(super) fn store(&self, sql: &Connection) -> Sql<()> {
        if renew(sql, &self.hash)? {
            return Ok(());
        }
        sql.run("INSERT INTO blobs (holes, bytes) VALUES (?, ?)", params![self.holes, self.bytes])?;
        let row =
            params![self.hash.as_bytes(), sql.last_insert_rowid(), self.size as i64, db::now()];
        sql.run("INSERT INTO contents VALUES (?, ?, ?, ?)", row).map(drop)
    }
}

impl Journal {
    pub(super) fn blob(&self, hash: Hash, content: &[u8]) -> Result<Blob> {
        let (rest, holes) = self.mask.cut(content);
        let holes = (!holes.is_empty()).then(|| serde_json::to_string(&holes)).transpose()?;
        Ok(Blob { hash, size: content.len() as u64, holes, bytes: rest.into_owned() })
    }

    pub(crate) fn has(&self, hash: &Hash) -> Result<bool> {
        let query = "SELECT count(*) FROM contents WHERE hash = ?";
        Ok(self.db.read(|sql| sql.number(query, [hash.as_bytes()]))? > 0
            || self.large.as_ref().is_some_and(|large| large.open(hash).is_some()))
    }

    /// Fails unless the content is there and whole.
    pub(super) fn verify(&self, hash: &Hash) -> Result<()> {
        let found = blake3::Hasher::new().update_reader(self.read(hash)?)?.finalize();
        if found == *hash { Ok(()) } else { Err(damaged()) }
    }

    /// Opens some content. If it is large, only [`verify`](Journal::verify) shows that it is whole.
    pub(crate) fn read(&self, hash: &Hash) -> Result<Box<dyn Read + Send>> {
        let query = "SELECT coalesce(holes, '[]'), bytes FROM contents JOIN blobs ON id = blob WHERE hash = ?";
        let stored: Option<(Vec<Hole>, Vec<u8>)> = self.db.read(|sql| {
            sql.row(query, [hash.as_bytes()], |row| Ok((db::json(row, 0)?, row.get(1)?)))
        })?;
        let Some((holes, rest)) = stored else {
            let file = self.large.as_ref().and_then(|large| large.open(hash));
            return Ok(Box::new(file.ok_or_else(cleaned_up)?));
        };
        let content = if holes.is_empty() { Some(rest) } else { self.mask.fill(&rest, &holes) };
        match (content.filter(|content| blake3::hash(content) == *hash), holes.first()) {
            (Some(content), _) => Ok(Box::new(Cursor::new(content))),
            (None, Some(Hole { mask, .. })) => Err(Error::failed(format!(
                "its saved content holds {mask}, which the journal leaves out. That secret must be set, to the same value."
            ))),
            (None, None) => Err(damaged()),
        }
    }

    /// The content of a file, or the target of a link. Anything else has none.
    pub(crate) fn content(&self, state: &State) -> Result<Vec<u8>> {
        match state {
            State::File { size, .. } if *size > MAX_IN_MEMORY => {
                Err(Error::limit(format!("it is larger than {}.", wording::size(MAX_IN_MEMORY))))
            }
            State::File { hash, .. } => {
                let mut content = Vec::new();
                self.read(hash)?.read_to_end(&mut content)?;
                Ok(content)
            }
            State::Link { target } => Ok([b"-> ", target.as_encoded_bytes(), b"\n"].concat()),
            _ => Ok(Vec::new()),
        }
    }
}

fn damaged() -> Error {
    Error::failed("its saved content is damaged.")
}

/// Marks small content as recently used, and says whether the journal has it.
pub(super) fn renew(sql: &Connection, hash: &Hash) -> Sql<bool> {
    let update = "UPDATE contents SET used = ? WHERE hash = ?";
    Ok(sql.run(update, params![db::now(), hash.as_bytes()])? > 0)
}
