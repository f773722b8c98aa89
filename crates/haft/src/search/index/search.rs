//! Taking a visitor through a tree, in place of a walk.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    query::Query,
    shelves::Columns,
    tree::{Content, Folder, Role, Tree},
};
use crate::{
    search::visitor::{Visitor, WalkEntry},
    store::ignores::Ignores,
};

/// What is left to do after a tour. All of it takes the disk, so none holds the index up.
#[derive(Default)]
pub(in crate::search) struct Rest {
    /// The files that the visitor took, and that could not be ruled out.
    pub(in crate::search) files: Vec<PathBuf>,
    /// The folders that it entered and that are not in the tree, with the ignore files above each.
    pub(in crate::search) folders: Vec<(PathBuf, Arc<Ignores>)>,
    /// The folders in which it took a file that has no signature yet.
    pub(super) unread: Vec<PathBuf>,
}

impl Tree {
    /// Gives `None`, and has visited nothing, if the quest's root is not in the tree.
    pub(super) fn search(&mut self, query: &Query<'_>, visitor: &mut impl Visitor) -> Option<Rest> {
        let start = self.root.descend(&self.path, query.root)?;
        let mut search = IndexWalk {
            query,
            visitor,
            may_bear: query.need.map(|need| self.stock.shelves.sift(need)),
            path: query.root.as_os_str().as_bytes().to_vec(),
            rest: Rest::default(),
        };
        search.folder(start);
        Some(search.rest)
    }
}

struct IndexWalk<'a, V, F> {
    query: &'a Query<'a>,
    visitor: &'a mut V,
    may_bear: Option<F>,
    /// As bytes, which are quicker to add a name to and to take it off again.
    path: Vec<u8>,
    rest: Rest,
}

impl<V: Visitor, F: FnMut(Columns) -> bool> IndexWalk<'_, V, F> {
    fn folder(&mut self, folder: &mut Folder) {
        if !folder.is_judged(self.query.visibility) {
            // Only this can take long.
            if self.query.cancel.is_cancelled() {
                return;
            }
            folder.judge(as_path(&self.path), self.query.visibility);
        }
        let length = self.path.len();
        let mut has_unread = false;
        let mut names = &folder.names[..];
        for member in &mut folder.members {
            let name;
            (name, names) = names.split_at(member.name_length.into());
            let name = OsStr::from_bytes(name);
            let may_bear = match (&mut member.role, &mut self.may_bear) {
                (Role::File(Content::Signed(slot, _)), Some(may_bear)) => may_bear((*slot).into()),
                (Role::Folder(below), Some(may_bear)) => below
                    .summary(self.query.visibility)
                    .is_none_or(|summary| summary.iter().copied().any(may_bear)),
                (Role::File(_), _) => self.visitor.may_take(name),
                _ => true,
            };
            // A path that the policy may hide is counted as skipped, whatever it holds.
            if !may_bear && member.is_plain {
                continue;
            }
            self.path.extend(self.path.last().is_some_and(|&last| last != b'/').then_some(b'/'));
            self.path.extend_from_slice(name.as_bytes());
            let met = WalkEntry { path: as_path(&self.path), name, is_plain: member.is_plain };
            match &mut member.role {
                Role::File(content) if self.visitor.take(met) && may_bear => {
                    has_unread |= met.is_plain && matches!(content, Content::Unread);
                    self.rest.files.push(met.path.to_owned());
                }
                Role::Folder(below) if self.visitor.enter(met) => self.folder(below),
                Role::Unwatched if self.visitor.enter(met) => {
                    self.rest.folders.push((met.path.to_owned(), folder.ignores.clone()));
                }
                Role::Ignored { is_folder } => self.visitor.ignored(met, *is_folder),
                _ => {}
            }
            self.path.truncate(length);
        }
        if has_unread && self.query.need.is_some() {
            self.rest.unread.push(as_path(&self.path).to_owned());
        }
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
