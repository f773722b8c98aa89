//! One mount as a search sees it, kept in step with the picture.

use std::{
    collections::HashSet,
    ffi::OsStr,
    mem,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    query::Visibility,
    shelves::{Columns, Shelves, Slot},
};
use crate::{
    call::path::below,
    store::{
        DirCache, Kind, Mounts, Zone,
        dir_cache::{DirCacheGuard, Item, Tick},
        ignores::{Ignores, Sources},
    },
};

/// What one name costs here and in the picture, with its share of its folder.
const NAME_BYTES: usize = 200;

pub(super) struct Tree {
    pub(super) path: PathBuf,
    /// The ignore files of the folders above it, which are not watched.
    above: (Vec<Sources>, Arc<Ignores>),
    pub(super) root: Folder,
    pub(super) stock: Stock,
}

/// What a tree's memory goes to.
#[derive(Default)]
pub(super) struct Stock {
    pub(super) shelves: Shelves,
    names: usize,
}

#[derive(Default)]
pub(super) struct Folder {
    /// The names in order, and what is known of each.
    pub(super) items: Arc<[Item]>,
    pub(super) members: Vec<Member>,
    /// The names again, end to end. A tour spends its time waiting for memory, and reads no item.
    pub(super) names: Box<[u8]>,
    since: Tick,
    sources: Box<Sources>,
    pub(super) ignores: Arc<Ignores>,
    /// Whether an ignore file here or below could change without a word from the kernel.
    is_unsteady: bool,
    /// The [terms](Visibility::terms) for which its members have been [judged](Folder::judge).
    terms: Option<u64>,
    /// Its [summary](Folder::summary), and the terms for which it was made.
    summary: Option<(u64, Box<[Columns]>)>,
}

#[derive(Default)]
pub(super) struct Member {
    pub(super) role: Role,
    pub(super) name_length: u16,
    pub(super) is_plain: bool,
}

#[derive(Default)]
pub(super) enum Role {
    #[default]
    Undecided,
    /// A link, a pipe, `.git` or saved output, which no search looks at.
    Passed,
    Ignored {
        is_folder: bool,
    },
    File(Content),
    Folder(Box<Folder>),
    /// A folder that has to be walked: it is another mount, cannot be watched, or does not fit.
    Unwatched,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Unread,
    /// It is being read. If it changes meanwhile it becomes `Unread`, and the signature is dropped.
    Reading,
    /// With the low half of the inode's number.
    Signed(Slot, u32),
    /// It has to be searched every time.
    Unsigned,
}

impl Tree {
    /// Gives `None` if the mount at `path` cannot be watched.
    pub(super) fn grow(
        mounts: &Mounts,
        cache: &DirCache,
        path: &Path,
        budget: usize,
    ) -> Option<Tree> {
        let (above, root, stock) = Default::default();
        let mut tree = Tree { path: path.to_owned(), above, root, stock };
        tree.refresh(mounts, &cache.look(), budget).then_some(tree)
    }

    /// Takes in all that has changed. If it gives `false`, the tree is of no more use.
    pub(super) fn refresh(
        &mut self,
        mounts: &Mounts,
        look: &DirCacheGuard<'_>,
        budget: usize,
    ) -> bool {
        let is_new = self.root.since == 0;
        if !(is_new || look.has_followed(self.root.since)) || !mounts.is_in_place(&self.path) {
            return false;
        }
        let sources = Sources::above(mounts, &self.path);
        let has_other_rules = sources != self.above.0;
        if has_other_rules {
            let ignores = sources.iter().fold(Arc::default(), Ignores::with);
            self.above = (sources, ignores);
        }
        let linked = (!is_new).then(HashSet::new);
        let mut refresh = Refresh { mounts, look, stock: &mut self.stock, budget, linked };
        let is_watched = refresh.folder(&mut self.root, &self.path, &self.above.1, has_other_rules);
        if let Some(linked) = refresh.linked.filter(|linked| !linked.is_empty()) {
            self.root.distrust(&linked, &mut self.stock.shelves);
        }
        is_watched
    }
}

impl Stock {
    pub(super) fn bytes(&self) -> usize {
        self.shelves.bytes() + self.names * NAME_BYTES
    }

    fn release(&mut self, role: Role) {
        match role {
            Role::File(Content::Signed(slot, _)) => self.shelves.vacate(slot),
            Role::Folder(folder) => {
                self.names -= folder.members.len();
                for member in folder.members {
                    self.release(member.role);
                }
            }
            _ => {}
        }
    }
}

impl Folder {
    /// The folder at `path`, given that this one is at `own`.
    pub(super) fn descend(&mut self, own: &Path, path: &Path) -> Option<&mut Folder> {
        below(own, path)?.iter().try_fold(self, |folder, name| match folder.role(name)? {
            Role::Folder(below) => Some(&mut **below),
            _ => None,
        })
    }

    pub(super) fn role(&mut self, name: &OsStr) -> Option<&mut Role> {
        let index = self.items.binary_search_by(|item| item.entry.name().cmp(name)).ok()?;
        Some(&mut self.members[index].role)
    }

    /// How many members, here and below, have a role that `is_meant`.
    pub(super) fn count(&self, is_meant: fn(&Role) -> bool) -> usize {
        let each = self.members.iter().map(|member| match &member.role {
            Role::Folder(below) => below.count(is_meant),
            role => is_meant(role).into(),
        });
        each.sum()
    }

    pub(super) fn is_judged(&self, visibility: &Visibility) -> bool {
        self.terms == Some(visibility.terms)
    }

    /// Finds out which members are plain to `visibility`.
    pub(super) fn judge(&mut self, path: &Path, visibility: &Visibility) {
        self.terms = None;
        let mut child = path.to_owned();
        for (Item { entry, .. }, member) in self.items.iter().zip(&mut self.members) {
            child.push(entry.name());
            member.is_plain = !matches!(member.role, Role::Passed | Role::Ignored { .. })
                && (visibility.is_plain)(&child, entry.kind() == Kind::Folder);
            child.pop();
        }
        self.terms = Some(visibility.terms);
    }

    /// The slots of all the files in and below it, if there is nothing else there that a search
    /// could count, and each has a signature. Most of a tree is then passed over unseen.
    pub(super) fn summary(&mut self, visibility: &Visibility) -> Option<&[Columns]> {
        if self.summary.as_ref().is_none_or(|(terms, _)| *terms != visibility.terms) {
            let made = self.is_judged(visibility).then(|| self.summarize(visibility))??;
            self.summary = Some((visibility.terms, made));
        }
        self.summary.as_ref().map(|(_, summary)| &summary[..])
    }

    fn summarize(&mut self, visibility: &Visibility) -> Option<Box<[Columns]>> {
        let mut all = Vec::new();
        for member in &mut self.members {
            match &mut member.role {
                Role::Passed => {}
                _ if !member.is_plain => return None,
                Role::File(Content::Signed(slot, _)) => all.push(Columns::from(*slot)),
                Role::Folder(below) => all.extend(below.summary(visibility)?),
                _ => return None,
            }
        }
        Some(Columns::merge(all))
    }

    /// Drops the signatures of files that have gained a name: the kernel tells only of the name
    /// through which a file is written.
    fn distrust(&mut self, inodes: &HashSet<u32>, shelves: &mut Shelves) {
        self.summary = None;
        for member in &mut self.members {
            match member.role {
                Role::File(Content::Signed(slot, inode)) if inodes.contains(&inode) => {
                    shelves.vacate(slot);
                    member.role = Role::File(Content::Unread);
                }
                Role::File(Content::Reading) => member.role = Role::File(Content::Unread),
                Role::Folder(ref mut below) => below.distrust(inodes, shelves),
                _ => {}
            }
        }
    }
}

struct Refresh<'a> {
    mounts: &'a Mounts,
    look: &'a DirCacheGuard<'a>,
    stock: &'a mut Stock,
    budget: usize,
    /// The changed files that have several names, if there are signatures for that to bear on.
    linked: Option<HashSet<u32>>,
}

impl Refresh<'_> {
    /// Gives `false` if the folder cannot be watched, or does not fit.
    fn folder(
        &mut self,
        folder: &mut Folder,
        path: &Path,
        above: &Arc<Ignores>,
        has_other_rules: bool,
    ) -> bool {
        let is_new = folder.since == 0;
        let is_steady = !(is_new || has_other_rules || folder.is_unsteady);
        if is_steady && self.look.is_quiet(path, folder.since) {
            return true;
        }
        let most = folder.members.len() + self.room(is_new);
        let Some(items) = self.look.list_watched(path, most) else { return false };
        let has = |name: &str| {
            items.binary_search_by(|item| item.entry.name().cmp(name.as_ref())).is_ok()
        };
        let sources = above.sources(self.mounts, path, has);
        let has_other_rules = is_new || has_other_rules || sources != *folder.sources;
        if has_other_rules {
            folder.ignores = above.clone().with(&sources);
        }
        folder.is_unsteady = sources.is_unsteady;
        *folder.sources = sources;
        self.align(folder, items);
        folder.since = self.look.tick;
        folder.summary = None;

        for (item, Member { role, .. }) in folder.items.iter().zip(&mut folder.members) {
            if has_other_rules || matches!(role, Role::Undecided) {
                self.decide(role, item, &path.join(item.entry.name()), &folder.ignores);
                folder.terms = None;
            }
            if let Role::Folder(below) = role {
                let path = path.join(item.entry.name());
                if self.folder(below, &path, &folder.ignores, has_other_rules) {
                    folder.is_unsteady |= below.is_unsteady
                } else {
                    self.stock.release(mem::replace(role, Role::Unwatched))
                }
            }
        }
        true
    }

    /// How many more names fit. New folders leave half of the memory for signatures.
    fn room(&self, is_new: bool) -> usize {
        let free = self.budget.saturating_sub(self.stock.bytes()) / NAME_BYTES;
        let share = (self.budget / 2 / NAME_BYTES).saturating_sub(self.stock.names);
        if is_new { free.min(share) } else { free }
    }

    /// Gives a folder its new names. Only those that have not been touched keep what is known.
    fn align(&mut self, folder: &mut Folder, items: Arc<[Item]>) {
        if Arc::ptr_eq(&folder.items, &items) {
            return;
        }
        self.stock.names = self.stock.names + items.len() - folder.members.len();
        let names: Vec<_> = items.iter().map(|item| item.entry.name().as_encoded_bytes()).collect();
        let blank = |name: &&[u8]| Member { name_length: name.len() as u16, ..Member::default() };
        let mut members: Vec<Member> = names.iter().map(blank).collect();
        folder.names = names.concat().into();
        let mut new = items.iter().zip(&mut members).peekable();
        for (old, member) in folder.items.iter().zip(mem::take(&mut folder.members)) {
            while new.next_if(|(item, _)| item.entry.name() < old.entry.name()).is_some() {}
            match new.next_if(|(item, _)| item.entry == old.entry && item.touched <= folder.since) {
                Some((_, place)) => *place = member,
                None => self.stock.release(member.role),
            }
        }
        folder.items = items;
        folder.members = members;
    }

    /// Decides as a walk does.
    fn decide(&mut self, role: &mut Role, item: &Item, path: &Path, ignores: &Ignores) {
        let kind = item.entry.kind();
        let mount = || self.mounts.find(path).filter(|mount| mount.path == path);
        let decided = match (kind, &*role) {
            (Kind::Link | Kind::Other, _) => Role::Passed,
            _ if item.entry.name() == ".git" => Role::Passed,
            _ if ignores.hide(path, kind == Kind::Folder) => {
                Role::Ignored { is_folder: kind == Kind::Folder }
            }
            (_, Role::File(_) | Role::Folder(_)) => return,
            (Kind::File, _) => {
                if let Some(linked) = &mut self.linked {
                    let stamp = self.mounts.stat(path).ok().flatten().and_then(|file| file.stamp);
                    linked.extend(stamp.filter(|it| it.links > 1).map(|it| it.inode as u32));
                }
                Role::File(Content::Unread)
            }
            _ if mount().is_some_and(|mount| mount.zone == Zone::Saved) => Role::Passed,
            _ if mount().is_some() => Role::Unwatched,
            _ => Role::Folder(Box::default()),
        };
        self.stock.release(mem::replace(role, decided));
    }
}
