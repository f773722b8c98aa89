//! Planning to copy, move or delete a path along with all that is below it.

use std::path::{Path, PathBuf};

use super::{Plan, step::Step};
use crate::{
    Error, Extent, Result,
    call::{
        Errno,
        path::{self, rebase, within},
    },
    journal::{LARGE, Move, MoveKind},
    policy::Access,
    store::{Kind, Metadata, ResolvedPath, Version, errors},
};

/// A file, a link, or a folder with all that is below it, as a [`Plan`] found it.
#[derive(Clone, Debug)]
pub struct FileTree {
    /// Never empty. The root is first, and each folder comes before its contents.
    entries: Vec<(PathBuf, Metadata)>,
}

impl FileTree {
    /// Where it was: an absolute path, with no link on the way to it.
    pub fn path(&self) -> &Path {
        let (path, _) = &self.entries[0];
        path
    }

    /// What was at that path.
    pub fn kind(&self) -> Kind {
        let (_, found) = &self.entries[0];
        found.kind()
    }

    /// How many things it held that are not folders. For a file or a link, that is one.
    pub fn file_count(&self) -> usize {
        self.entries.iter().filter(|(_, found)| found.kind() != Kind::Folder).count()
    }

    fn is_folder(&self) -> bool {
        self.kind() == Kind::Folder
    }

    fn removals(&self) -> impl Iterator<Item = Step> {
        self.entries.iter().rev().cloned().map(|(path, found)| Step::Remove { path, found })
    }
}

/// What [`Plan::copy`] or [`Plan::rename`] has planned.
#[derive(Clone, Debug)]
pub struct Transfer {
    source: FileTree,
    destination: PathBuf,
}

impl Transfer {
    /// What is copied or moved.
    pub fn source(&self) -> &FileTree {
        &self.source
    }

    /// Its new path, which is absolute and has no link on the way to it.
    pub fn destination(&self) -> &Path {
        &self.destination
    }
}

/// # Whole trees
///
/// These take files and folders alike, on any mounts, and load no content. The policy decides on
/// every path in a tree, and a tree can have at most [`Limits::entries`](crate::Limits::entries).
///
/// A plan can hold any number of them beside its writes. Each works from the files as they were
/// before the plan, so it is a [`Conflict`](crate::ErrorKind::Conflict) to give one a tree in which
/// the plan has changed something, or to use a file later that one has made or removed.
///
/// Where a flag stands in the way, the error tells the model to pass `recursive` or `overwrite`.
/// A tool that offers the choice should give its argument that name.
impl Plan<'_> {
    /// Deletes a file, a link or a folder. A folder must be empty unless `recursive`.
    ///
    /// The call declares [`remove(path)`](crate::Effects::remove).
    pub fn delete(&mut self, path: impl AsRef<Path>, recursive: bool) -> Result<FileTree> {
        let given = path.as_ref();
        let root = self.removable(given)?;
        self.require_untouched(&root)?;
        let kind = self.existing(&root)?.kind();
        if kind == Kind::File && given.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(self.files.with_path(&root, errors::not_a_folder()));
        }
        if kind == Kind::Folder && !recursive && !self.files.entries(&root)?.is_empty() {
            let hint = "Pass `recursive` to delete all that is in it.";
            return Err(self.files.with_path(&root, errors::not_empty().with_hint(hint)));
        }
        let tree = self.list_tree(root, Access::Write)?;
        if tree.is_folder() {
            self.steps.push(Step::RemoveTree { removals: tree.removals().collect() });
        } else {
            self.steps.extend(tree.removals());
        }
        self.mark_removed(&tree);
        Ok(tree)
    }

    /// Copies a file or a folder to the whole new path `to`, and makes the folders that lead there.
    /// With `overwrite`, it replaces a file or merges into a folder. Links in a folder stay links.
    ///
    /// The call declares [`read_tree(from)`](crate::Effects::read_tree) and
    /// [`write_tree(to)`](crate::Effects::write_tree).
    ///
    /// ```
    /// use haft::{Cx, Result};
    ///
    /// /// Keeps a copy of a folder beside it.
    /// async fn back_up(folder: String, cx: &Cx) -> Result<String> {
    ///     cx.change(move |plan| {
    ///         let copied = plan.copy(&folder, format!("{folder}.bak"), false)?;
    ///         let files = copied.source().file_count();
    ///         Ok(format!("Copied {files} files to {}.", plan.show(copied.destination())))
    ///     })
    ///     .await
    /// }
    /// ```
    pub fn copy(
        &mut self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        overwrite: bool,
    ) -> Result<Transfer> {
        let from = self.files.locate(from.as_ref(), true)?;
        self.permit(&from, Access::Read, Extent::Tree)?;
        self.require_untouched(&from.path)?;
        let source = self.list_tree(from.path, Access::Read)?;
        let destination = self.writable(to.as_ref(), true)?;
        let steps = self.copy_steps(&source, &destination, overwrite)?;
        self.steps.extend(steps);
        self.mark_copied(&source, &destination);
        Ok(Transfer { source, destination })
    }

    /// Moves a file, a link or a folder to the whole new path `to`, which may be on another mount.
    /// `overwrite` and missing folders are as for [`copy`](Plan::copy).
    ///
    /// A link at either path stands for itself, so the call declares
    /// [`remove`](crate::Effects::remove) for both.
    pub fn rename(
        &mut self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        overwrite: bool,
    ) -> Result<Transfer> {
        let from = self.removable(from.as_ref())?;
        self.require_untouched(&from)?;
        let source = self.list_tree(from.clone(), Access::Write)?;
        let to = self.writable(to.as_ref(), false)?;
        // A link that cannot be followed leads nowhere, and so not to the destination.
        if source.kind() == Kind::Link
            && self.files.mounts().resolve(&from, true).is_ok_and(|target| target.path == to)
        {
            let message = "the source is a link to it, so the two are the same file.";
            return Err(self.files.with_path(&to, Error::invalid(message)));
        }
        let mut otherwise = self.copy_steps(&source, &to, overwrite)?;
        otherwise.extend(source.removals());
        let replace = self.stat(&to)?.is_some();
        let (_, found) = &source.entries[0];
        if replace && source.is_folder() {
            self.steps.extend(otherwise);
        } else if !replace && (source.is_folder() || found.size() >= LARGE) {
            let kind = if source.is_folder() { MoveKind::Folder } else { MoveKind::File };
            self.steps.push(Step::Move { moved: Move { from, to: to.clone(), kind }, otherwise });
        } else {
            self.steps.push(Step::Rename { from, to: to.clone(), replace, otherwise });
        }
        self.mark_copied(&source, &to);
        self.mark_removed(&source);
        Ok(Transfer { source, destination: to })
    }

    /// Names a path as results do, like [`Cx::show`](crate::Cx::show).
    pub fn show(&self, path: impl AsRef<Path>) -> String {
        path::show_given(self.files.evaluator.cwd(), path.as_ref())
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

    /// Fails if an earlier step changes anything at or below `root`.
    fn require_untouched(&self, root: &Path) -> Result<()> {
        let is_written = self.steps.iter().any(|step| match step {
            Step::Draft(draft) => within(root, &draft.path) && draft.is_changed(),
            Step::Append { path, .. } => within(root, path),
            _ => false,
        });
        if is_written || self.left.keys().any(|path| within(root, path)) {
            let message = "this change already does something else with it. Make two calls.";
            return Err(self.files.with_path(root, Error::conflict(message)));
        }
        Ok(())
    }

    /// Tells later steps that a tree will be gone.
    fn mark_removed(&mut self, tree: &FileTree) {
        for (path, _) in &tree.entries {
            self.left.insert(path.clone(), None);
        }
    }

    /// Tells later steps that a copy of a tree will be at `root`.
    fn mark_copied(&mut self, tree: &FileTree, root: &Path) {
        for (path, found) in &tree.entries {
            self.left.insert(rebase(path, tree.path(), root), Some(found.kind()));
        }
    }

    /// Lists a tree, provided that the policy permits `access` to every path in it.
    fn list_tree(&mut self, root: PathBuf, access: Access) -> Result<FileTree> {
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
        Ok(FileTree { entries: tree })
    }

    /// The steps that put a copy of `tree` at `root`. An existing folder is merged into.
    fn copy_steps(&mut self, tree: &FileTree, root: &Path, overwrite: bool) -> Result<Vec<Step>> {
        let files = self.files;
        if within(tree.path(), root) || (within(root, tree.path()) && tree.is_folder()) {
            let from = files.show(tree.path());
            let to = files.show(root);
            return Err(Error::invalid(if from == to {
                format!("The source and the destination are the same: `{from}`.")
            } else {
                format!("`{from}` and `{to}` lie one inside the other.")
            }));
        }
        self.require_untouched(root)?;
        self.make_parents(root)?;
        let mut steps = Vec::new();
        let mut stamps = blake3::Hasher::new();
        for (from, source) in &tree.entries {
            files.cancel.check()?;
            let to = rebase(from, tree.path(), root);
            let is_folder = source.kind() == Kind::Folder;
            self.permit(&ResolvedPath::plain(to.clone(), is_folder), Access::Write, Extent::Entry)?;

            let found = self.stat(&to)?;
            stamps.update(format!("{found:?}").as_bytes());
            let obstacle = match found.as_ref().map(|found| found.kind() == Kind::Folder) {
                Some(true) if !is_folder => Some((
                    Errno::IsAFolder,
                    format!(
                        "this is a folder. Give the whole new path, such as `{}`.",
                        files.show(&to.join(from.file_name().unwrap_or_default()))
                    ),
                )),
                Some(false) if is_folder => {
                    Some((Errno::NotAFolder, "a folder cannot replace this file.".to_owned()))
                }
                Some(true) if !overwrite => Some((
                    Errno::Exists,
                    "the folder exists. Pass `overwrite` to merge into it.".to_owned(),
                )),
                Some(false) if !overwrite => {
                    Some((Errno::Exists, "it exists. Pass `overwrite` to replace it.".to_owned()))
                }
                _ => None,
            };
            if let Some((errno, obstacle)) = obstacle {
                return Err(files.with_path(&to, Error::conflict(obstacle).with_errno(errno)));
            }
            let replace = match found {
                None => false,
                Some(_) if is_folder => continue,
                Some(found) if found.kind() == Kind::File && source.kind() == Kind::File => true,
                // Only a file can be written over. Anything else has to go first.
                Some(found) => {
                    steps.push(Step::Remove { path: to.clone(), found });
                    false
                }
            };
            steps.push(Step::Copy { from: from.clone(), to, source: source.clone(), replace });
        }
        self.versions.insert(root.to_owned(), Some(Version::tag(stamps.finalize().to_string())));
        Ok(steps)
    }
}
