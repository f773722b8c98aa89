//! A store that the host keeps itself.
//!
//! The host only gets and puts. All that [`Store`] promises beyond that is seen to here.

use std::{
    io::{Cursor, Read},
    path::Path,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::{message::encode, peer::Peer, pieces::Piece};
use crate::{
    Error, Result,
    store::{Entry, Expect, Kind, Metadata, Put, Reader, Store, Version, errors},
    wording::{clip, size},
};

/// A file has to fit in one message, as base64.
const MAX_FILE: usize = 32 << 20;

pub(super) struct RemoteStore {
    pub(super) name: String,
    pub(super) location: Option<String>,
    pub(super) peer: Peer,
    pub(super) timeout: Duration,
    /// Held from checking what is at a path until it has been changed.
    pub(super) changing: Mutex<()>,
}

#[derive(Deserialize)]
#[serde(remote = "Kind", rename_all = "snake_case")]
enum WireKind {
    File,
    Folder,
}

#[derive(Deserialize)]
struct Described {
    #[serde(with = "WireKind")]
    kind: Kind,
    size: Option<u64>,
    modified: Option<f64>,
}

#[derive(Deserialize)]
struct Listing {
    entries: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(with = "WireKind")]
    kind: Kind,
}

impl RemoteStore {
    fn ask<T: DeserializeOwned>(
        &self,
        operation: &str,
        path: &Path,
        mut params: Value,
    ) -> Result<T> {
        params["store"] = self.name.as_str().into();
        params["operation"] = operation.into();
        params["path"] =
            path.to_str().ok_or_else(|| Error::invalid("the name is not UTF-8."))?.into();
        self.peer.ask_blocking(self.timeout, "haft/store", params)
    }

    fn tell(&self, operation: &str, path: &Path, params: Value) -> Result<()> {
        self.ask::<IgnoredAny>(operation, path, params).map(drop)
    }

    fn kind(&self, path: &Path) -> Result<Option<Kind>> {
        Ok(self.stat(path)?.map(|found| found.kind()))
    }

    /// Checks that a file is as expected. Only a version is worth reading it for.
    fn check(&self, path: &Path, expect: &Expect) -> Result<()> {
        let version = match expect {
            Expect::Version(_) => self.load(path, MAX_FILE)?.version,
            _ => Version::tag(""),
        };
        expect.check(Some(&version))
    }
}

impl Store for RemoteStore {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        if path.as_os_str().is_empty() {
            return Ok(Some(Metadata::new(Kind::Folder, 0)));
        }
        let Some(Described { kind, size, modified }) = self.ask("stat", path, json!({}))? else {
            return Ok(None);
        };
        let found = Metadata::new(kind, size.unwrap_or(0));
        let since_1970 = modified.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(Some(match since_1970.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time)) {
            Some(modified) => found.with_modified(modified),
            None => found,
        }))
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        if self.kind(path)?.ok_or_else(errors::missing)? != Kind::Folder {
            return Err(errors::not_a_folder());
        }
        let Listing { entries } = self.ask("list", path, json!({}))?;
        let entry = |Listed { name, kind }| {
            if Path::new(&name).file_name().is_some_and(|own| *own == *name) {
                return Ok(Entry::new(name, kind));
            }
            Err(Error::failed(format!(
                "the store lists `{}`, which is not a name.",
                clip(&name, 100)
            )))
        };
        entries.into_iter().map(entry).collect()
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        let found = self.stat(path)?.ok_or_else(errors::missing)?;
        if found.kind() != Kind::File {
            return Err(errors::not_a_file(found.kind()));
        }
        check_size(found.size())?;
        let Piece { data } = self.ask("read", path, json!({}))?;
        let mut metadata = Metadata::new(Kind::File, data.0.len() as u64);
        if let Some(modified) = found.modified() {
            metadata = metadata.with_modified(modified);
        }
        Ok(Reader::new(Cursor::new(data.0), metadata))
    }

    fn write(&self, path: &Path, mut put: Put<'_>) -> Result<()> {
        check_size(put.size())?;
        let mut bytes = Vec::new();
        put.read_to_end(&mut bytes)?;
        let _changing = self.changing.lock();
        match self.kind(path)? {
            None => put.expect().check(None)?,
            Some(Kind::File) => self.check(path, put.expect())?,
            Some(_) if *put.expect() == Expect::Absent => return Err(errors::already_there()),
            Some(other) => return Err(errors::not_a_file(other)),
        }
        self.tell("write", path, json!({"data": encode(&bytes)}))
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let _changing = self.changing.lock();
        match (self.kind(path)?, expect) {
            // In some stores, a folder goes with its last file.
            (None, Expect::Folder) => return Ok(()),
            (None, _) => return expect.check(None).and(Err(errors::missing())),
            (Some(Kind::File), _) => self.check(path, expect)?,
            (Some(_), Expect::Any | Expect::Folder) if self.list(path)?.is_empty() => {}
            (Some(_), Expect::Any | Expect::Folder) => return Err(errors::not_empty()),
            (Some(_), _) => return Err(errors::changed()),
        }
        self.tell("remove", path, json!({}))
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        let _changing = self.changing.lock();
        match self.kind(path)? {
            None => self.tell("mkdir", path, json!({})),
            Some(Kind::Folder) => Ok(()),
            Some(_) => Err(errors::already_there()),
        }
    }

    fn location(&self) -> Option<String> {
        self.location.clone()
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_FILE as u64 {
        return Err(Error::limit(format!("a file in this store can be {}.", size(MAX_FILE))));
    }
    Ok(())
}
