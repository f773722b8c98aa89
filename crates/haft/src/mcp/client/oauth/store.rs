//! Where logins are kept.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use parking_lot::Mutex;

use crate::{Error, Result};

/// Keeps the logins to remote servers, each as a text under a key. The texts hold tokens.
///
/// Its methods run on blocking threads. A login is loaded before each request, so that one made or
/// ended by another process counts at once. A key has only letters, digits, `.` and `-`.
pub trait LoginStore: Send + Sync + 'static {
    /// The text that was last saved under `key`, if any.
    fn load(&self, key: &str) -> Result<Option<String>>;

    /// Replaces the text under `key`, wholly or not at all.
    fn save(&self, key: &str, text: &str) -> Result<()>;

    /// Removes the text under `key`. It is no error if there is none.
    fn remove(&self, key: &str) -> Result<()>;

    /// Waits until no other process has `key` locked, and keeps it so until the result is dropped.
    /// A store that processes share needs this, since a token can be refreshed only once.
    fn lock(&self, key: &str) -> Result<Box<dyn Send>> {
        let _ = key;
        Ok(Box::new(()))
    }
}

#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<String, String>>);

impl LoginStore for Memory {
    fn load(&self, key: &str) -> Result<Option<String>> {
        Ok(self.0.lock().get(key).cloned())
    }

    fn save(&self, key: &str, text: &str) -> Result<()> {
        self.0.lock().insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    fn remove(&self, key: &str) -> Result<()> {
        self.0.lock().remove(key);
        Ok(())
    }
}

/// A file for each login, which only the user can read.
pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    /// With this ending it is a secret file to every haft, whatever its state folder.
    fn file(&self, key: &str) -> PathBuf {
        self.0.join(format!("{key}.key"))
    }

    fn make(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::failed(format!("the logins in {} cannot be used: {error}.", self.0.display()))
    }
}

impl LoginStore for Folder {
    fn load(&self, key: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.file(key)) {
            Err(error) if is_absent(&error) => Ok(None),
            text => text.map(Some).map_err(|error| self.failed(error)),
        }
    }

    fn save(&self, key: &str, text: &str) -> Result<()> {
        let save = || {
            self.make()?;
            // It is made for its owner alone.
            let mut file = tempfile::Builder::new().suffix(".key").tempfile_in(&self.0)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(self.file(key))?;
            Ok(())
        };
        save().map_err(|error| self.failed(error))
    }

    fn remove(&self, key: &str) -> Result<()> {
        match fs::remove_file(self.file(key)) {
            Err(error) if !is_absent(&error) => Err(self.failed(error)),
            _ => Ok(()),
        }
    }

    fn lock(&self, key: &str) -> Result<Box<dyn Send>> {
        let lock = || {
            self.make()?;
            let path = self.0.join(format!("{key}.lock"));
            let file = File::options().append(true).create(true).mode(0o600).open(path)?;
            file.lock().map(|()| file)
        };
        Ok(Box::new(lock().map_err(|error| self.failed(error))?))
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
