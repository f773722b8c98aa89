//! Finding a program by its name, as a shell would.

use std::{
    ffi::OsString,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{Error, Result, call::path};

/// The bits of a file's mode that let anyone run it.
const EXECUTABLE: u32 = 0o111;

/// A name with a `/` starts at `cwd`, and any other is looked for in `search`. Both default to ours.
pub(super) fn find_program(
    name: &str,
    cwd: Option<&Path>,
    search: Option<OsString>,
) -> Result<PathBuf> {
    let candidates: Vec<PathBuf> = if name.contains('/') {
        let ours = std::env::current_dir()?;
        vec![path::absolute(&path::absolute(&ours, cwd.unwrap_or(&ours))?, name.as_ref())?]
    } else {
        let search = search.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        // A relative entry would lead into whatever folder we were started in.
        let folders = std::env::split_paths(&search).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(name)).collect()
    };
    let can_run = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & EXECUTABLE != 0)
    };
    candidates.into_iter().find(can_run).ok_or_else(|| {
        Error::not_found(format!(
            "There is no program `{name}`. Install it, or give its full path."
        ))
    })
}
