//! Changes as a person would tell them: created, modified, deleted and renamed.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    fmt,
    path::Path,
};

use serde::Serialize;

use super::{
    Change, Move, MoveKind, Omission, Phase, State,
    git_files::{self, Ref, git_dir},
};
use crate::{call::path, wording};

/// How many paths of one kind a sentence names.
const MAX_NAMED: usize = 10;

/// How deep a folder may be that stands for many paths.
const MAX_GROUP_DEPTH: usize = 6;

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It has other content, or as a link another target.
    Modified,
    /// It is new.
    Created,
    /// It is gone.
    Deleted,
    /// It was moved here, with the same content.
    Renamed,
    /// Only its permission bits changed.
    Mode,
}

/// One path that a call changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// What happened to it.
    pub kind: ChangeKind,
    /// Relative to the working directory, if it lies there. That of a folder ends in `/`.
    pub path: String,
    /// Where it was before, if it was renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Why undo leaves it out, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<&'static str>,
}

impl ChangeKind {
    fn verb(self) -> &'static str {
        match self {
            ChangeKind::Modified => "modified",
            ChangeKind::Created => "created",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Renamed => "renamed",
            ChangeKind::Mode => "changed the mode of",
        }
    }
}

impl FileChange {
    fn subject(&self) -> String {
        self.from
            .as_ref()
            .map_or_else(|| self.path.clone(), |from| format!("{from} to {}", self.path))
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.verb(), self.subject())?;
        self.left_out.map_or(Ok(()), |why| write!(f, " (left out: {why})"))
    }
}

/// One path as it is told, and the change that it stands for if that has content to show.
pub(crate) struct Told<'a> {
    pub(crate) file: FileChange,
    pub(crate) change: Option<&'a Change>,
}

/// Tells `phases`, whose changes are added up. Of a `.git`, only the files that mean something to
/// a person are named, or else the folder.
pub(crate) fn summarize<'a>(phases: &'a [Phase], cwd: &Path) -> Vec<Told<'a>> {
    let mut told = Vec::new();
    let mut git_dirs = BTreeMap::new();
    let mut in_git = Vec::new();
    for phase in phases {
        match phase {
            Phase::Changes(changes) => {
                let mut plain = Vec::new();
                for change in changes {
                    let Some(git_dir) = git_dir(&change.path) else {
                        plain.push(change);
                        continue;
                    };
                    let kind = git_dirs.entry(git_dir).or_insert(ChangeKind::Modified);
                    if git_dir == change.path {
                        *kind = kind_of(change);
                    } else if git_files::is_telling(&change.path)
                        && !change.before.is_folder()
                        && !change.after.is_folder()
                        && !is_packed(change, changes)
                    {
                        in_git.push((git_dir, change));
                    }
                }
                told.extend(tell_changes(&plain, cwd));
            }
            Phase::Moves(moves) => {
                for moved in moves {
                    match git_dir(&moved.from).filter(|it| Some(*it) == git_dir(&moved.to)) {
                        Some(git_dir) => {
                            _ = git_dirs.entry(git_dir).or_insert(ChangeKind::Modified)
                        }
                        None => told.push(Told { file: tell_move(moved, cwd), change: None }),
                    }
                }
            }
        }
    }
    let tell = |kind, path| Told {
        file: FileChange { kind, path, from: None, left_out: None },
        change: None,
    };
    for (git_dir, kind) in git_dirs {
        let named =
            in_git.iter().filter(|(own, _)| *own == git_dir && kind == ChangeKind::Modified);
        let count = told.len();
        told.extend(named.map(|(_, change)| tell(kind_of(change), path::show(cwd, &change.path))));
        if told.len() == count {
            told.push(tell(kind, path::show(cwd, git_dir) + "/"));
        }
    }
    told
}

/// Like [`summarize`], without the changes.
pub(crate) fn files(phases: &[Phase], cwd: &Path) -> Vec<FileChange> {
    summarize(phases, cwd).into_iter().map(|told| told.file).collect()
}

/// Whether a ref seems only to have gone into `packed-refs`, by the other `changes`, in path order.
pub(crate) fn is_packed(change: &Change, changes: &[Change]) -> bool {
    let Some(it) = Ref::at(&change.path).filter(|_| change.after == State::Absent) else {
        return false;
    };
    let kind_at = |path: &Path| {
        let path = it.git_dir.join(path);
        changes.binary_search_by(|it| it.path.cmp(&path)).ok().map(|index| kind_of(&changes[index]))
    };
    // A branch that is deleted takes its log with it.
    matches!(
        kind_at(git_files::PACKED_REFS.as_ref()),
        Some(ChangeKind::Created | ChangeKind::Modified)
    ) && kind_at(&Path::new("logs").join(it.name)) != Some(ChangeKind::Deleted)
}

fn kind_of(Change { before, after, .. }: &Change) -> ChangeKind {
    match (before, after) {
        (State::Absent, _) => ChangeKind::Created,
        (_, State::Absent) => ChangeKind::Deleted,
        _ if before.holds_the_same(after) && after.omission().is_none() => ChangeKind::Mode,
        _ => ChangeKind::Modified,
    }
}

fn tell_move(moved: &Move, cwd: &Path) -> FileChange {
    let slash = if moved.kind == MoveKind::File { "" } else { "/" };
    let show = |path| path::show(cwd, path) + slash;
    let (kind, path, from) = match moved.kind {
        MoveKind::ToTrash => (ChangeKind::Deleted, &moved.from, None),
        MoveKind::FromTrash => (ChangeKind::Created, &moved.to, None),
        _ => (ChangeKind::Renamed, &moved.to, Some(show(&moved.from))),
    };
    FileChange { kind, path: show(path), from, left_out: None }
}

/// `changes` are in path order. A folder goes without saying if something in it is told.
fn tell_changes<'a>(changes: &[&'a Change], cwd: &Path) -> Vec<Told<'a>> {
    let sources = renames(changes);
    let moved_away: HashSet<&Path> = sources.values().copied().collect();
    let mut told = Vec::new();
    for (index, &change) in changes.iter().enumerate() {
        let Change { path, before, after } = change;
        let from = sources.get(&**path);
        let kind = if from.is_some() { ChangeKind::Renamed } else { kind_of(change) };
        let shown = if kind == ChangeKind::Deleted { before } else { after };
        let holds_more = changes.get(index + 1).is_some_and(|next| path::within(path, &next.path));
        let comes_or_goes = matches!(kind, ChangeKind::Created | ChangeKind::Deleted);
        if moved_away.contains(&**path) || (shown.is_folder() && holds_more && comes_or_goes) {
            continue;
        }
        let is_folder = shown.is_folder() || shown.omission() == Some(Omission::Cache);
        let left_out = match kind {
            ChangeKind::Renamed => None,
            ChangeKind::Created => after.omission().filter(|why| *why != Omission::Unfinished),
            _ => before.omission().filter(|why| *why != Omission::Appended),
        };
        let file = FileChange {
            kind,
            path: path::show(cwd, path) + if is_folder { "/" } else { "" },
            from: from.map(|from| path::show(cwd, from)),
            left_out: left_out.map(Omission::phrase),
        };
        told.push(Told { file, change: Some(change) });
    }
    told
}

/// For each new file that has the content of a deleted one, the path of that.
fn renames<'a>(changes: &[&'a Change]) -> HashMap<&'a Path, &'a Path> {
    let movable =
        |state: &State| state.identity().filter(|_| !matches!(state, State::File { size: 0, .. }));
    let mut deleted: HashMap<_, VecDeque<&Path>> = HashMap::new();
    for change in changes.iter().filter(|change| change.after == State::Absent) {
        if let Some(identity) = movable(&change.before) {
            deleted.entry(identity).or_default().push_back(&change.path);
        }
    }
    let created = changes.iter().filter(|change| change.before == State::Absent);
    created
        .filter_map(|change| {
            Some((&*change.path, deleted.get_mut(&movable(&change.after)?)?.pop_front()?))
        })
        .collect()
}

/// Such as `modified a.rs and b.rs; deleted c.rs`.
pub(crate) fn sentence(changes: &[FileChange]) -> String {
    clauses(changes, ChangeKind::verb)
}

/// The same for what an undo does, such as `restored a.rs and c.rs; removed d.rs`.
pub(crate) fn undo_sentence(changes: &[FileChange]) -> String {
    clauses(changes, |kind| match kind {
        ChangeKind::Modified | ChangeKind::Created => "restored",
        ChangeKind::Deleted => "removed",
        ChangeKind::Renamed => "moved",
        ChangeKind::Mode => "restored the mode of",
    })
}

fn clauses(changes: &[FileChange], verb: fn(ChangeKind) -> &'static str) -> String {
    let mut by_kind: Vec<&FileChange> = changes.iter().collect();
    by_kind.sort_by_key(|change| change.kind);
    let clause = |changes: &[&FileChange]| {
        let names = if changes[0].kind == ChangeKind::Renamed {
            wording::list(changes.iter().map(|change| short(change.subject())), MAX_NAMED)
        } else {
            by_folder(changes.iter().map(|change| &*change.path).collect())
        };
        format!("{} {names}", verb(changes[0].kind))
    };
    let groups = by_kind.chunk_by(|a, b| verb(a.kind) == verb(b.kind));
    groups.map(clause).collect::<Vec<_>>().join("; ")
}

/// Lists paths. If they are too many, those in one folder are counted together, so that a file
/// which stands alone is not lost among them.
fn by_folder(mut paths: Vec<&str>) -> String {
    paths.sort_unstable();
    paths.dedup();
    if paths.len() <= MAX_NAMED {
        return wording::list(paths.into_iter().map(|path| short(path.to_owned())), MAX_NAMED);
    }
    let mut groups = group_at(&paths, 1);
    for depth in 2..=MAX_GROUP_DEPTH {
        let finer = group_at(&paths, depth);
        if finer.len() > MAX_NAMED {
            break;
        }
        groups = finer;
    }
    let name = |(folder, paths): (&str, &[&str])| match paths {
        [path] => short((*path).to_owned()),
        _ => format!("{} in {}", wording::count(paths.len(), "file"), short(folder.to_owned())),
    };
    wording::list(groups.into_iter().map(name), MAX_NAMED)
}

/// Groups sorted paths by their first `depth` folders.
fn group_at<'a>(paths: &'a [&'a str], depth: usize) -> Vec<(&'a str, &'a [&'a str])> {
    let head = |path: &'a str| match path.match_indices('/').nth(depth - 1) {
        Some((end, _)) => &path[..=end],
        None => path,
    };
    paths.chunk_by(|a, b| head(a) == head(b)).map(|group| (head(group[0]), group)).collect()
}

/// Such as `a.iso (too large to save); target/ (a cache)`.
pub(crate) fn omissions(paths: impl IntoIterator<Item = (String, &'static str)>) -> String {
    let mut reasons: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (path, why) in paths {
        reasons.entry(why).or_default().push(path);
    }
    let clause = |(why, paths): (_, Vec<String>)| {
        format!("{} ({why})", by_folder(paths.iter().map(String::as_str).collect()))
    };
    reasons.into_iter().map(clause).collect::<Vec<_>>().join("; ")
}

/// Keeps a list of long names from crowding out a command's own output.
fn short(name: String) -> String {
    wording::clip(&name, 160).into_owned()
}
