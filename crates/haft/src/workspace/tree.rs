//! Planning to copy, move or delete a path along with all that is below it.

use std::path::{Path, PathBuf};

use super::{Plan, plan::Step};
use crate::{
    Error, Extent, Result,
    call::path::{below, within},
    policy::Access,
    store::{Kind, Metadata, ResolvedPath, Version},
    wording::count,
};

/// A path and all that is below it, each folder before its contents.
pub(crate) struct Tree(Vec<(PathBuf, Metadata)>);

impl Tree {
    pub(crate) fn root(&self) -> &Path {
        &self.0[0].0
    }

    fn is_folder(&self) -> bool {
        self.0[0].1.kind() == Kind::Folder
    }

    /// Says how much a folder holds, as ` (3 files)`. For anything else it is empty.
    pub(crate) fn contents(&self) -> String {
        let files = self.0.iter().filter(|(_, found)| found.kind() != Kind::Folder).count();
        if self.is_folder() { format!(" ({})", count(files, "file")) } else { String::new() }
    }

    fn removals(&self) -> impl Iterator<Item = Step> {
        self.0.iter().rev().cloned().map(|(path, found)| Step::Remove { path, found })
    }
}

impl Plan<'_> {
    pub(crate) fn delete(&mut self, given: &Path, recursive: bool) -> Result<Tree> {
        let root = self.removable(given)?;
        let is_folder = self.existing(&root)?.kind() == Kind::Folder;
        let is_file = self.existing(&root)?.kind() == Kind::File;
        if is_file && given.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(self.files.with_path(&root, crate::store::not_a_folder()));
        }
        if is_folder && !recursive && !self.files.entries(&root)?.is_empty() {
            let message = "the folder is not empty. Pass `recursive` to delete all that is in it.";
            return Err(self.files.with_path(&root, Error::conflict(message)));
        }
        let tree = self.survey(root, Access::Write)?;
        self.steps.extend(tree.removals());
        Ok(tree)
    }

    /// Gives what was copied, and where to.
    pub(crate) fn copy(
        &mut self,
        from: &Path,
        to: &Path,
        overwrite: bool,
    ) -> Result<(Tree, PathBuf)> {
        let from = self.files.locate(from, true)?;
        self.permit(&from, Access::Read, Extent::Tree)?;
        let tree = self.survey(from.path, Access::Read)?;
        let to = self.writable(to, true)?;
        let steps = self.copies(&tree, &to, overwrite)?;
        self.steps.extend(steps);
        Ok((tree, to))
    }

    /// Gives what was moved, and where to.
    pub(crate) fn rename(
        &mut self,
        from: &Path,
        to: &Path,
        overwrite: bool,
    ) -> Result<(Tree, PathBuf)> {
        let from = self.removable(from)?;
        let tree = self.survey(from.clone(), Access::Write)?;
        let to = self.writable(to, false)?;
        let target =
            tree.0[0].1.target().and_then(|_| self.files.mounts().resolve(&from, true).ok());
        if target.is_some_and(|target| target.path == to) {
            let message = "the source is a link to it, so the two are the same file.";
            return Err(self.files.with_path(&to, Error::invalid(message)));
        }
        let mut otherwise = self.copies(&tree, &to, overwrite)?;
        otherwise.extend(tree.removals());
        let replace = self.stat(&to)?.is_some();
        if replace && tree.is_folder() {
            self.steps.extend(otherwise);
        } else {
            self.steps.push(Step::Rename { from, to: to.clone(), replace, otherwise });
        }
        Ok((tree, to))
    }

    fn removable(&mut self, given: &Path) -> Result<PathBuf> {
        let path = self.writable(given, false)?;
        if self.files.mounts().rooted_in(&path).is_some()
            || within(&path, self.files.evaluator.cwd())
        {
            let message = "this is, or holds, the working directory or the root of a mount, which \
                           stays where it is. Name the things in it instead.";
            return Err(self.files.with_path(&path, Error::denied(message)));
        }
        Ok(path)
    }

    /// Lists a tree, provided that the policy permits `access` to every path in it.
    fn survey(&mut self, root: PathBuf, access: Access) -> Result<Tree> {
        let mut tree = Vec::new();
        let mut stamps = blake3::Hasher::new();
        let mut pending = vec![root.clone()];
        while let Some(path) = pending.pop() {
            self.files.cancel.check()?;
            let found = self.existing(&path)?;
            let is_folder = found.kind() == Kind::Folder;
            self.permit(&ResolvedPath::plain(path.clone(), is_folder), access, Extent::Entry)?;
            if is_folder {
                let entries = self.files.entries(&path)?;
                pending.extend(entries.iter().rev().map(|entry| path.join(entry.name())));
            }
            stamps.update(format!("{path:?} {found:?}").as_bytes());
            tree.push((path, found));
            let limit = self.files.limits.entries;
            if tree.len() + pending.len() > limit {
                let message = format!("it holds more than {limit} entries. Work on smaller parts.");
                return Err(self.files.with_path(&root, Error::limit(message)));
            }
        }
        self.versions.insert(root, Some(Version::tag(stamps.finalize().to_string())));
        Ok(Tree(tree))
    }

    /// The steps that put a copy of `tree` at `root`. An existing folder is merged into.
    fn copies(&mut self, tree: &Tree, root: &Path, overwrite: bool) -> Result<Vec<Step>> {
        let files = self.files;
        if within(tree.root(), root) || within(root, tree.root()) && tree.is_folder() {
            let from = files.show(tree.root());
            let to = files.show(root);
            return Err(Error::invalid(if from == to {
                format!("The source and the destination are the same: `{from}`.")
            } else {
                format!("`{from}` and `{to}` lie one inside the other.")
            }));
        }
        self.make_parents(root)?;
        let mut steps = Vec::new();
        let mut stamps = blake3::Hasher::new();
        for (from, source) in &tree.0 {
            files.cancel.check()?;
            let rest = below(tree.root(), from).unwrap_or(from);
            let to: PathBuf = root.components().chain(rest.components()).collect();
            let is_folder = source.kind() == Kind::Folder;
            self.permit(&ResolvedPath::plain(to.clone(), is_folder), Access::Write, Extent::Entry)?;

            let found = self.stat(&to)?;
            stamps.update(format!("{found:?}").as_bytes());
            let obstacle = match found.as_ref().map(|found| found.kind() == Kind::Folder) {
                Some(true) if !is_folder => Some(format!(
                    "this is a folder. Give the whole new path, such as `{}`.",
                    files.show(&to.join(from.file_name().unwrap_or_default()))
                )),
                Some(false) if is_folder => Some("a folder cannot replace this file.".to_owned()),
                Some(true) if !overwrite => {
                    Some("the folder exists. Pass `overwrite` to merge into it.".to_owned())
                }
                Some(false) if !overwrite => {
                    Some("it exists. Pass `overwrite` to replace it.".to_owned())
                }
                _ => None,
            };
            if let Some(obstacle) = obstacle {
                return Err(files.with_path(&to, Error::conflict(obstacle)));
            }
            match found {
                Some(_) if is_folder => continue,
                // Only a file can be written over. Anything else has to go first.
                Some(found) if (found.kind(), source.kind()) != (Kind::File, Kind::File) => {
                    steps.push(Step::Remove { path: to.clone(), found });
                    steps.push(Step::Copy {
                        from: from.clone(),
                        to,
                        source: source.clone(),
                        replace: false,
                    });
                }
                _ => {
                    let from = from.clone();
                    let source = source.clone();
                    steps.push(Step::Copy { from, to, source, replace: found.is_some() });
                }
            }
        }
        self.versions.insert(root.to_owned(), Some(Version::tag(stamps.finalize().to_string())));
        Ok(steps)
    }
}
