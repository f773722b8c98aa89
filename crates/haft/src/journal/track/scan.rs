//! Comparing one folder with what the baseline has of it.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{
    SnapshotFilter,
    node::{Body, Context, Folder, Node, Replaced},
    repo::{self, Repo},
};
use crate::{
    ErrorKind, Result,
    git::Ignores,
    journal::{Journal, Omission, state::mark},
    store::{
        Kind, Stamp,
        dir_cache::{DirCacheGuard, Item, Tick},
    },
};

pub(super) struct Scan<'a> {
    pub(super) journal: &'a Journal,
    pub(super) look: &'a DirCacheGuard<'a>,
    pub(super) filter: &'a SnapshotFilter,
    pub(super) since: Tick,
    /// Whether to go into any more new folders.
    pub(super) has_room: bool,
}

#[derive(Default)]
pub(super) struct Scanned {
    pub(super) path: PathBuf,
    pub(super) folder: Folder,
    pub(super) replaced: Vec<Replaced>,
    /// The folders in it that have to be scanned too, each with whether what is in it is no news.
    pub(super) below: Vec<(PathBuf, Context, bool)>,
    /// The folders that are no longer in it.
    pub(super) gone: Vec<PathBuf>,
    /// A repository that has been found here.
    pub(super) repo: Option<Arc<Repo>>,
    pub(super) is_outdated: bool,
}

impl Context {
    pub(super) fn above(journal: &Journal, root: &Path) -> Context {
        let mounts = &*journal.mounts;
        let has = |folder: &Path, name| matches!(mounts.stat(&folder.join(name)), Ok(Some(_)));
        // A repository of dotfiles that ignores everything has no say over the projects below it.
        let ignores =
            Some(Ignores::above(mounts, root)).filter(|ignores| !ignores.hide(root, true));
        let checkout = root
            .ancestors()
            .find(|folder| has(folder, ".git"))
            .filter(|checkout| *checkout != root);
        let mut between = root
            .ancestors()
            .skip(1)
            .take_while(|folder| checkout.is_some_and(|checkout| folder.starts_with(checkout)));
        Context {
            ignores: ignores.unwrap_or_default().as_in_a_repository(),
            repo: checkout.map(|checkout| Repo::open(&journal.repositories, checkout)),
            is_filtered: between.any(|folder| repo::names_a_filter(&folder.join(repo::ATTRIBUTES))),
            is_ignored: false,
        }
    }

    fn leaves_out(&self, path: &Path, is_folder: bool) -> bool {
        self.is_ignored || self.ignores.hide(path, is_folder)
    }
}

/// The names that have had to be stamped again, and `None` for the rest.
type Stamped<'a> = Vec<(&'a Item, Option<Stamp>)>;

impl Scan<'_> {
    /// `is_silent` says that the baseline never had what is here, so none of it counts as new.
    pub(super) fn folder(
        &self,
        path: PathBuf,
        old: Option<Folder>,
        above: Context,
        is_silent: bool,
    ) -> Scanned {
        let is_silent = is_silent || old.as_ref().is_some_and(|old| old.contexts.is_none());
        let old = old.unwrap_or_default();
        let now = SystemTime::now();
        let items = self.look.list(&path);
        let stamped = items
            .as_ref()
            .ok()
            .and_then(|items| Some((items, self.stamp(&path, items, &old).ok()?)));
        // What cannot be seen has not been deleted.
        let Some((items, (stamped, sources))) = stamped else {
            return Scanned { path, folder: old, ..Scanned::default() };
        };

        let mut scanned = Scanned::default();
        let context = match old.contexts {
            Some((then, context, same))
                if same == sources && Arc::ptr_eq(&then.ignores, &above.ignores) =>
            {
                context
            }
            earlier => {
                scanned.is_outdated = earlier.is_some();
                self.enter(&path, &above, items, &mut scanned)
            }
        };
        let mut old_nodes = old.nodes.into_iter().peekable();
        let mut nodes = Vec::with_capacity(stamped.len());
        let mut child = PathBuf::new();
        for (item, stamp) in stamped {
            let name = item.entry.name();
            while let Some(gone) = old_nodes.next_if(|(own, _)| own.as_os_str() < name) {
                scanned.remove(&path, gone);
            }
            let old = old_nodes.next_if(|(own, _)| own == name).map(|(_, node)| node);
            child.clone_from(&path);
            child.push(name);
            let node = match (stamp, &old) {
                (None, Some(old)) => old.clone(),
                (Some(stamp), Some(old)) if stamp == old.stamp && !old.is_fresh => old.clone(),
                (stamp, _) => {
                    let stamp = stamp.unwrap_or_default();
                    Node {
                        stamp,
                        is_fresh: stamp.is_fresh(now),
                        body: self.body(&child, &stamp, old.as_ref(), &context),
                    }
                }
            };
            match node.body {
                Body::Folder { is_ignored }
                    if !self.look.is_quiet(&child, self.since)
                        || !old.as_ref().is_some_and(Node::is_folder) =>
                {
                    scanned.below.push((
                        child.clone(),
                        Context { is_ignored, ..context.clone() },
                        is_silent,
                    ));
                }
                // Listing it has the kernel tell of changes to its top level, if no more.
                Body::Omitted(Omission::Ignored) if node.stamp.kind() == Kind::Folder => {
                    _ = self.look.list(&child)
                }
                _ => {}
            }
            if old.as_ref().is_some_and(Node::is_folder) && !node.is_folder() {
                scanned.gone.push(child.clone());
            }
            if !is_silent && stamp.is_some() && self.may_differ(&child, old.as_ref(), &node) {
                scanned.replaced.push((child.clone(), old));
            }
            nodes.push((name.to_owned(), node));
        }
        for gone in old_nodes {
            scanned.remove(&path, gone);
        }
        Scanned {
            path,
            folder: Folder { nodes, contexts: Some((above, context, sources)), saved: old.saved },
            ..scanned
        }
    }

    /// Stamps what may have changed, and the files that the folder's context is made from.
    fn stamp<'a>(
        &self,
        folder: &Path,
        items: &'a [Item],
        old: &Folder,
    ) -> Result<(Stamped<'a>, Vec<Stamp>)> {
        let (store, inner) = self.journal.mounts.local(folder).ok_or_else(crate::store::missing)?;
        let stamp = store.stamper(inner)?;
        let mut stamped = Vec::with_capacity(items.len());
        let mut sources = Vec::new();
        for item in items {
            let name = item.entry.name();
            let is_folder = item.entry.kind() == Kind::Folder;
            let is_source = name.as_encoded_bytes().starts_with(b".")
                && Ignores::SOURCES.iter().any(|source| name == *source);
            if is_source {
                sources.push(if is_folder {
                    Stamp::default()
                } else {
                    stamp(name).unwrap_or_default()
                });
            }
            // A folder's own stamp changes with the names in it, and its parent hears nothing of that.
            let is_touched = item.touched > self.since
                || old.node(name).is_none()
                || (is_folder && self.look.has_stirred(&folder.join(name), self.since));
            match (name != ".git").then(|| is_touched.then(|| stamp(name)).transpose()) {
                Some(Ok(stamp)) => stamped.push((item, stamp)),
                Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok((stamped, sources))
    }

    fn enter(
        &self,
        folder: &Path,
        above: &Context,
        items: &[Item],
        scanned: &mut Scanned,
    ) -> Context {
        let mounts = &self.journal.mounts;
        let has = |name: &str| {
            items.binary_search_by(|item| item.entry.name().cmp(OsStr::new(name))).is_ok()
        };
        scanned.repo = has(".git").then(|| Repo::open(&self.journal.repositories, folder));
        let is_filtered =
            has(repo::ATTRIBUTES) && repo::names_a_filter(&folder.join(repo::ATTRIBUTES));
        Context {
            ignores: above.ignores.clone().enter(mounts, folder, has),
            repo: scanned.repo.clone().or_else(|| above.repo.clone()),
            is_filtered: is_filtered || above.is_filtered,
            is_ignored: above.is_ignored,
        }
    }

    /// A path stays in or out until a new baseline is taken, so a command cannot hide what it does
    /// to a file by having it ignored.
    fn body(&self, path: &Path, stamp: &Stamp, old: Option<&Node>, context: &Context) -> Body {
        let kind = stamp.kind();
        let is_folder = stamp.kind() == Kind::Folder;
        let old = old.filter(|old| old.stamp.kind() == kind).map(|old| &old.body);
        let is_ignored = old.is_none() && context.leaves_out(path, is_folder);
        match (old, kind) {
            (Some(same), Kind::Folder) | (Some(same @ Body::Omitted(Omission::Ignored)), _) => {
                same.clone()
            }
            _ if is_ignored && !context.repo.as_ref().is_some_and(|repo| repo.may_track(path)) => {
                Body::Omitted(Omission::Ignored)
            }
            (_, Kind::Folder) if (self.filter.hides)(path, true) => Body::Omitted(Omission::Hidden),
            (_, Kind::Folder) if !self.has_room => Body::Omitted(Omission::NoRoom),
            (_, Kind::Folder) => Body::Folder { is_ignored },
            (_, Kind::File) => Body::Unread,
            (_, Kind::Link) => match self
                .journal
                .mounts
                .stat(path)
                .ok()
                .flatten()
                .as_ref()
                .and_then(|found| found.target())
            {
                Some(target) => Body::Link(target.into()),
                None => Body::Omitted(Omission::Unreadable),
            },
            (_, Kind::Other) => Body::Omitted(Omission::Special),
        }
    }

    fn may_differ(&self, path: &Path, old: Option<&Node>, new: &Node) -> bool {
        let Some(old) = old else { return true };
        match (&old.body, &new.body) {
            (Body::Omitted(_), Body::Omitted(Omission::Ignored))
                if self.look.has_stirred(path, self.since) =>
            {
                true
            }
            (Body::Omitted(_), Body::Omitted(_) | Body::Unread) => {
                mark(&old.stamp) != mark(&new.stamp)
            }
            (Body::Folder { .. }, Body::Folder { .. }) => old.stamp.mode != new.stamp.mode,
            (_, Body::Unread) => true,
            _ => old.stamp != new.stamp,
        }
    }
}

impl Scanned {
    fn remove(&mut self, folder: &Path, (name, node): (OsString, Node)) {
        self.gone.extend(node.is_folder().then(|| folder.join(&name)));
        self.replaced.push((folder.join(name), Some(node)));
    }
}

impl Node {
    pub(super) fn is_folder(&self) -> bool {
        matches!(self.body, Body::Folder { .. })
    }
}
