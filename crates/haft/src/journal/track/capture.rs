//! Making sure that a file's content can be had after a command has changed it: by finding it in
//! git or in the journal, or else by copying it.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use rusqlite::params;

use super::{
    SnapshotFilter,
    node::{Body, Folder, Node, Replaced},
    repo::{self, Repo},
};
use crate::{
    Cancel, Result,
    call::parallel,
    git::objects::{self, ObjectId},
    journal::{
        Journal, Omission,
        contents::BATCH_BYTES,
        db::{self, Statements},
    },
    store::Stamp,
};

/// No more files than this are read, or asked of git, at once.
const BATCH_FILES: usize = 4096;

pub(super) struct Capture<'a> {
    pub(super) journal: &'a Journal,
    pub(super) filter: &'a SnapshotFilter,
    pub(super) cancel: &'a Cancel,
    /// Whether this is the whole workspace, of which an earlier process may have saved most.
    pub(super) is_first: bool,
    /// Whether the files are what a command left, which must be known by their hashes.
    pub(super) for_changes: bool,
}

struct Unread<'a> {
    path: PathBuf,
    node: &'a mut Node,
    /// An object that it may turn out to be the same as.
    candidate: Option<(Arc<Repo>, ObjectId)>,
}

/// For each path, the digest of a stamp, and the hash or the object that it had then.
type Known = HashMap<PathBuf, (i64, Vec<u8>)>;

impl Capture<'_> {
    /// Settles every file in `folders` that is unread, copying no more than `room` bytes.
    pub(super) fn fill(
        &self,
        folders: &mut [(PathBuf, Folder)],
        replaced: &[Replaced],
        mut room: u64,
    ) -> Result<()> {
        let is_unread = |node: &Node| matches!(node.body, Body::Unread);
        let nodes = folders.iter().flat_map(|(_, folder)| &folder.nodes);
        let bytes: u64 =
            nodes.filter(|(_, node)| is_unread(node)).map(|(_, node)| node.stamp.size).sum();
        let asks_git = self.filter.trusts_git && !self.for_changes && bytes > repo::WORTH_ASKING;
        if asks_git && !self.is_first {
            for repo in
                folders.iter().filter_map(|(_, folder)| folder.contexts.as_ref()?.1.repo.as_ref())
            {
                repo.reread();
            }
        }

        let mut known = if self.is_first { self.known()? } else { Known::new() };
        let unread = parallel::map(folders.iter_mut(), |(path, folder)| {
            self.sort_out(path, folder, asks_git)
        });
        let mut unread: Vec<Unread<'_>> = unread.into_iter().flatten().collect();
        unread.retain_mut(|file| {
            !known.remove(&file.path).is_some_and(|known| file.recall(known, &mut room))
        });
        let was_saved = replaced
            .iter()
            .filter(|(_, old)| matches!(old, Some(Node { body: Body::Saved(_), .. })));
        self.forget(known.keys().chain(was_saved.map(|(path, _)| path)).collect())?;

        // If not all fit, then as many as possible.
        unread.sort_by_key(|file| file.node.stamp.size);
        for batch in batches(&mut unread, |file| file.node.stamp.size) {
            self.cancel.check()?;
            self.copy(batch, &mut room)?;
        }
        for (_, folder) in folders {
            let saved = folder.nodes.iter().filter(|(_, node)| matches!(node.body, Body::Saved(_)));
            folder.saved = saved.map(|(_, node)| node.stamp.size).sum();
        }
        Ok(())
    }

    /// Settles the files of one folder that need not be read, and gives the rest.
    fn sort_out<'a>(&self, path: &Path, folder: &'a mut Folder, asks_git: bool) -> Vec<Unread<'a>> {
        let context = folder.contexts.as_ref().map(|(_, context, _)| context).filter(|_| asks_git);
        let index = context.and_then(|context| context.repo.as_ref()?.index().ok());
        let git = context.and_then(|context| {
            Some((context.repo.as_ref()?, index.as_ref()?.within(path), context.is_filtered))
        });
        let mut unread = Vec::new();
        for (name, node) in
            folder.nodes.iter_mut().filter(|(_, node)| matches!(node.body, Body::Unread))
        {
            let found = git.as_ref().and_then(|(repo, part, is_filtered)| {
                part.find(name, &node.stamp)
                    .map(|(oid, is_clean)| (Arc::clone(repo), oid, is_clean && !is_filtered))
            });
            match found {
                _ if node.stamp.size > self.journal.limits.undo_file_bytes as u64 => {
                    node.body = Body::Omitted(Omission::Oversized)
                }
                Some((repo, oid, true)) => node.body = Body::InGit(repo, oid),
                _ if (self.filter.hides)(&path.join(&name), false) => {
                    node.body = Body::Omitted(Omission::Hidden)
                }
                _ => unread.push(Unread {
                    path: path.join(name),
                    node,
                    candidate: found.map(|(repo, oid, _)| (repo, oid)),
                }),
            }
        }
        unread
    }

    fn known(&self) -> Result<Known> {
        let query = "SELECT path, stamp, content FROM known WHERE workspace = ?";
        let rows = self.journal.db.read(|sql| {
            sql.rows(query, [self.journal.workspace], |row| {
                Ok((db::path(row, 0)?, (row.get(1)?, row.get(2)?)))
            })
        });
        rows.map(Known::from_iter)
    }

    fn forget(&self, paths: Vec<&PathBuf>) -> Result<()> {
        let journal = self.journal;
        let delete = "DELETE FROM known WHERE workspace = ? AND path = ?";
        if paths.is_empty() {
            return Ok(());
        }
        journal.db.write(|sql| {
            paths.iter().try_for_each(|path| {
                sql.run(delete, params![journal.workspace, db::bytes(path)]).map(drop)
            })
        })
    }

    fn copy(&self, batch: &mut [Unread<'_>], room: &mut u64) -> Result<()> {
        let journal = self.journal;
        let had_room = *room;
        let contents = parallel::map(batch.iter_mut(), |file| {
            if file.node.stamp.size > had_room && file.candidate.is_none() && !self.for_changes {
                file.node.body = Body::Omitted(Omission::NoRoom);
                return None;
            }
            let content = journal
                .mounts
                .open(&file.path)
                .and_then(|file| file.read_all(journal.limits.undo_file_bytes))
                .ok();
            file.node.body = match (&content, file.candidate.take()) {
                (None, _) => Body::Omitted(Omission::Unreadable),
                (Some(content), Some((repo, oid))) if repo::is_name_of(&oid, content) => {
                    Body::InGit(repo, oid)
                }
                (Some(content), _) => Body::Hashed(blake3::hash(content)),
            };
            content.inspect(|content| file.node.stamp.size = content.len() as u64)
        });
        journal.db.write(|sql| {
            for (Unread { path, node, .. }, content) in batch.iter_mut().zip(contents) {
                let name = match (node.body.clone(), content) {
                    (Body::Hashed(hash), Some(content)) if node.stamp.size <= *room => {
                        journal.store(sql, &hash, &content)?;
                        node.body = Body::Saved(hash);
                        *room -= node.stamp.size;
                        hash.as_bytes().to_vec()
                    }
                    (Body::InGit(_, oid), _) => oid.as_bytes().to_vec(),
                    _ => continue,
                };
                // A fresh file is listed too, so that the quota spares its content, but matches no stamp.
                let stamp = if node.is_fresh { 0 } else { digest(&node.stamp) };
                sql.run(
                    "REPLACE INTO known VALUES (?, ?, ?, ?)",
                    params![journal.workspace, db::bytes(path), stamp, name],
                )?;
            }
            Ok(())
        })
    }
}

impl Unread<'_> {
    /// Goes by what an earlier process found, if the file is as it was then.
    fn recall(&mut self, (stamp, content): (i64, Vec<u8>), room: &mut u64) -> bool {
        self.node.body = match (blake3::Hash::from_slice(&content), &self.candidate) {
            _ if stamp != digest(&self.node.stamp) => return false,
            (Ok(hash), _) => {
                *room = room.saturating_sub(self.node.stamp.size);
                Body::Saved(hash)
            }
            (_, Some((repo, oid))) if oid.as_bytes() == content => Body::InGit(repo.clone(), *oid),
            _ => return false,
        };
        true
    }
}

/// Copies into the journal what changed files used to hold, where git has that.
pub(super) fn fetch(
    journal: &Journal,
    filter: &SnapshotFilter,
    replaced: &mut [Replaced],
) -> Result<()> {
    let mut by_repo = HashMap::new();
    for (path, node) in replaced.iter_mut().filter_map(|(path, old)| Some((&*path, old.as_mut()?)))
    {
        match node.body.clone() {
            Body::InGit(..) if (filter.hides)(path, false) => {
                node.body = Body::Omitted(Omission::Hidden)
            }
            Body::InGit(repo, oid) => by_repo
                .entry(repo.root.clone())
                .or_insert_with(|| (repo, Vec::new()))
                .1
                .push((oid, node)),
            _ => {}
        }
    }
    let mut blobs = journal.blobs();
    for (repo, mut files) in by_repo.into_values() {
        for batch in batches(&mut files, |(_, node)| node.stamp.size) {
            let contents = match objects::contents(&repo.root, batch.iter().map(|(oid, _)| oid)) {
                Ok(contents) => contents,
                Err(_) if !repo.has_its_objects() => break,
                // The call's other changes are still recorded, and its result names these files.
                Err(error) => {
                    tracing::warn!(target: "haft", "{error}");
                    for (_, node) in batch {
                        node.body = Body::Omitted(Omission::Unreadable);
                    }
                    continue;
                }
            };
            for ((_, node), content) in batch.iter_mut().zip(contents) {
                let Some(content) =
                    content.filter(|content| content.len() as u64 == node.stamp.size)
                else {
                    continue;
                };
                let hash = blake3::hash(&content);
                node.body = if blobs.keep(hash, Arc::new(content))? {
                    Body::Saved(hash)
                } else {
                    Body::Hashed(hash)
                };
            }
        }
        blobs.finish(|_| Ok(()))?;
    }
    Ok(())
}

/// Splits `items` into runs that are small enough to hold in memory.
fn batches<T>(mut items: &mut [T], size: impl Fn(&T) -> u64) -> impl Iterator<Item = &mut [T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |item: &&T| {
            bytes += size(item);
            bytes <= BATCH_BYTES
        };
        let length = items.iter().take(BATCH_FILES).take_while(fits).count();
        items.split_off_mut(..length.max(1))
    })
}

fn digest(stamp: &Stamp) -> i64 {
    crate::journal::number::digest(
        [stamp.inode, stamp.size, stamp.modified as u64, stamp.changed as u64]
            .map(u64::to_le_bytes)
            .as_flattened(),
    )
}
