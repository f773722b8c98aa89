//! The links on the way to what a command is granted. Grants are of real paths, but programs go by
//! the names that the user gave, such as a `~/.gitconfig` that leads into a folder of dotfiles.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::call::path::real;

/// Each link by its real place, with what it says.
#[derive(Clone, Default)]
pub(crate) struct Links(pub(crate) BTreeMap<PathBuf, PathBuf>);

impl Links {
    /// Adds those that an absolute path leads through.
    pub(crate) fn follow(&mut self, path: &Path) {
        for step in path.ancestors() {
            let Ok(target) = step.read_link() else { continue };
            let Some((folder, name)) = step.parent().zip(step.file_name()) else { continue };
            let folder = real(folder);
            if self.0.insert(folder.join(name), target.clone()).is_none() {
                self.follow(&folder.join(target));
            }
        }
    }
}
