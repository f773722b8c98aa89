//! Changes as a person would tell them: created, modified, deleted and renamed.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    fmt,
    path::Path,
};

use serde::Serialize;

use super::{Change, Omission, State};
use crate::{call::path, wording};

/// How many paths of one kind a sentence names.
const MAX_NAMED: usize = 10;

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

/// Tells `changes`, which are in path order, each with the change that it stands for. A folder goes
/// without saying if something in it is told.
pub(crate) fn summarize<'a>(changes: &'a [Change], cwd: &Path) -> Vec<(FileChange, &'a Change)> {
    let movable =
        |state: &State| state.identity().filter(|_| !matches!(state, State::File { size: 0, .. }));
    let mut deleted: HashMap<_, VecDeque<&Change>> = HashMap::new();
    for change in changes.iter().filter(|change| change.after == State::Absent) {
        movable(&change.before)
            .inspect(|identity| deleted.entry(*identity).or_default().push_back(change));
    }
    let created = changes.iter().filter(|change| change.before == State::Absent);
    let sources: HashMap<&Path, &Path> = created
        .filter_map(|change| {
            Some((&*change.path, &*deleted.get_mut(&movable(&change.after)?)?.pop_front()?.path))
        })
        .collect();
    let moved_away: HashSet<&Path> = sources.values().copied().collect();

    let mut told = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let Change { path, before, after } = change;
        let from = sources.get(&**path);
        let (kind, shown) = match (before, after) {
            _ if from.is_some() => (ChangeKind::Renamed, after),
            (State::Absent, _) => (ChangeKind::Created, after),
            (_, State::Absent) => (ChangeKind::Deleted, before),
            _ if before.holds_the_same(after) && after.omission().is_none() => {
                (ChangeKind::Mode, after)
            }
            _ => (ChangeKind::Modified, after),
        };
        let holds_more = changes.get(index + 1).is_some_and(|next| path::within(path, &next.path));
        if moved_away.contains(&**path)
            || (shown.is_folder()
                && holds_more
                && matches!(kind, ChangeKind::Created | ChangeKind::Deleted))
        {
            continue;
        }
        let path = path::show(cwd, path) + if shown.is_folder() { "/" } else { "" };
        let from = from.map(|from| path::show(cwd, from));
        let left_out =
            before.omission().or(after.omission().filter(|_| kind == ChangeKind::Created));
        told.push((
            FileChange {
                kind,
                path,
                from,
                left_out: left_out.filter(|_| kind != ChangeKind::Renamed).map(Omission::phrase),
            },
            change,
        ));
    }
    told
}

/// Such as `modified a.rs and b.rs; deleted c.rs`.
pub(crate) fn sentence<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> String {
    let mut kinds: BTreeMap<ChangeKind, Vec<&FileChange>> = BTreeMap::new();
    for change in changes {
        kinds.entry(change.kind).or_default().push(change);
    }
    let clause = |(kind, changes): (ChangeKind, Vec<&FileChange>)| {
        format!(
            "{} {}",
            kind.verb(),
            wording::list(changes.iter().map(|change| short(change.subject())), MAX_NAMED)
        )
    };
    kinds.into_iter().map(clause).collect::<Vec<_>>().join("; ")
}

/// Such as `a.iso (too large to save); target and x.log (ignored)`.
pub(crate) fn omissions(paths: impl IntoIterator<Item = (String, &'static str)>) -> String {
    let mut reasons: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (path, why) in paths {
        reasons.entry(why).or_default().push(short(path));
    }
    let clause = |(why, paths)| format!("{} ({why})", wording::list(paths, MAX_NAMED));
    reasons.into_iter().map(clause).collect::<Vec<_>>().join("; ")
}

/// Keeps a list of long names from crowding out a command's own output.
fn short(name: String) -> String {
    wording::clip(&name, 160).into_owned()
}
