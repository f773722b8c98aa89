//! Secret files that stay secret even if git tracks them.
//!
//! A file that only looks secret, such as a test's key, is open if git tracks it. But a command
//! can make git track anything. So a file that has been hidden from a command stays hidden.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

pub(crate) struct StickySecrets {
    /// Those that this runtime has hidden from a command.
    hidden: Mutex<HashSet<PathBuf>>,
    /// Has a marker for each that git has since come to track, which later processes must know of.
    /// A marker is named by the hash of the path, and holds the path.
    folder: Option<PathBuf>,
}

impl StickySecrets {
    pub(super) fn new(state_dir: Option<&Path>) -> StickySecrets {
        StickySecrets { hidden: Mutex::default(), folder: state_dir.map(|dir| dir.join("held")) }
    }

    /// If its marker cannot be looked for, a file is taken to have one.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.hidden.lock().contains(path)
            || self.marker(path).is_some_and(|marker| marker.try_exists().unwrap_or(true))
    }

    /// Keeps files secret for as long as the runtime lives.
    pub(crate) fn add<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) {
        self.hidden.lock().extend(paths.into_iter().map(Path::to_owned));
    }

    /// Keeps a file secret for later processes too, and says whether that is new.
    pub(crate) fn persist(&self, path: &Path) -> io::Result<bool> {
        self.add([path]);
        let Some(marker) = self.marker(path).filter(|marker| !marker.exists()) else {
            return Ok(false);
        };
        fs::create_dir_all(marker.with_file_name(""))?;
        fs::write(marker, path.as_os_str().as_encoded_bytes())?;
        Ok(true)
    }

    /// Every file that has been [persisted](StickySecrets::persist).
    #[allow(dead_code, reason = "for a guest")]
    pub(crate) fn persisted(&self) -> io::Result<Vec<PathBuf>> {
        let markers = match self.folder.as_deref().map(fs::read_dir) {
            None => return Ok(Vec::new()),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Some(markers) => markers?,
        };
        markers.map(|marker| Ok(OsString::from_vec(fs::read(marker?.path())?).into())).collect()
    }

    fn marker(&self, path: &Path) -> Option<PathBuf> {
        let name = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
        Some(self.folder.as_ref()?.join(name.as_str()))
    }
}
