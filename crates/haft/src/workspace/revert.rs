//! Planning an undo, and showing what the journal has as a diff.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use super::{
    Plan,
    diff::{
        Detail, {self},
    },
    plan::{Step, path_for_request},
};
use crate::{
    Effect, Extent, Result,
    call::path::{
        within, {self},
    },
    journal::{CallKey, Change, ChangeKind, Journal, State, summarize},
    policy::Access,
    store::{ResolvedPath, Version},
    wording::{count, size},
};

/// An undo of more paths than this asks for their folders instead.
const MAX_EFFECTS: usize = 100;

/// A diff that has grown to this size lists no more files.
const MAX_DIFF: usize = 32 << 20;

impl Plan<'_> {
    /// Makes `changes`, which undo some calls. The effects that it takes are requested, and need
    /// not have been declared.
    pub(crate) fn restore(
        &mut self,
        journal: &std::sync::Arc<Journal>,
        changes: Vec<Change>,
        undoes: Vec<CallKey>,
    ) -> Result<()> {
        let files = self.files;
        let scope = self.scope(&changes);
        let is_granted = scope.iter().all(|path| files.grant.covers(path, Access::Write));
        for change in &changes {
            let place = ResolvedPath::plain(
                change.path.clone(),
                change.before.is_folder() || change.after.is_folder(),
            );
            if is_granted {
                self.permit(&place, Access::Write, Extent::Entry)?;
            } else {
                // So that what is denied is not previewed either.
                files.unsettled(&place, Access::Write)?;
            }
        }
        let wanted = scope.iter().filter(|_| !is_granted).map(|path| Effect::Write {
            path: path_for_request(files, path),
            extent: Extent::Entry,
        });
        self.wanted.extend(wanted);
        if let Some(first) = changes.first() {
            self.versions
                .insert(first.path.clone(), Some(Version::of(format!("{changes:?}").as_bytes())));
        }
        self.steps.push(Step::Restore { journal: journal.clone(), changes, undoes });
        Ok(())
    }

    pub(super) fn undone(&self) -> &[CallKey] {
        match self.steps.first() {
            Some(Step::Restore { undoes, .. }) => undoes,
            _ => &[],
        }
    }

    /// A few paths that hold all of `changes`.
    fn scope(&self, changes: &[Change]) -> Vec<PathBuf> {
        let mut scope: Vec<&Path> = changes.iter().map(|change| &*change.path).collect();
        let is_root =
            |path: &Path| self.files.mounts().find(path).is_none_or(|mount| mount.path == path);
        for depth in (0..scope.iter().map(|path| path.iter().count()).max().unwrap_or(0)).rev() {
            scope.dedup_by(|later, earlier| within(earlier, later));
            if scope.len() <= MAX_EFFECTS {
                break;
            }
            for path in
                scope.iter_mut().filter(|path| path.iter().count() > depth && !is_root(path))
            {
                *path = path.parent().unwrap_or(path);
            }
            scope.sort();
        }
        scope.into_iter().map(Path::to_owned).collect()
    }
}

/// Shows `changes`, which are in path order. `content` gives what a path holds in a state, and
/// fails for what must not be shown.
pub(crate) fn show_changes(
    changes: &[Change],
    cwd: &Path,
    content: impl Fn(&Path, &State) -> Result<Vec<u8>>,
) -> String {
    let mut text = String::new();
    let told = summarize(changes, cwd);
    for (index, (told_as, Change { path, before, after })) in told.iter().enumerate() {
        if text.len() > MAX_DIFF {
            _ = writeln!(
                text,
                "… and {}, left out after {}.",
                count(told.len() - index, "more path"),
                size(MAX_DIFF)
            );
            break;
        }
        if let Some((old, new)) = before.mode().zip(after.mode()).filter(|(old, new)| old != new) {
            _ = writeln!(text, "The mode of {} goes from {old:o} to {new:o}.", told_as.path);
        }
        let has_text = |state: &State| matches!(state, State::File { .. } | State::Link { .. });
        let is_plain = before.omission().or(after.omission()).is_none()
            && (has_text(before) || has_text(after));
        match told_as.kind {
            ChangeKind::Mode => {}
            kind if kind == ChangeKind::Renamed || !is_plain => _ = writeln!(text, "# {told_as}"),
            _ => match content(path, before).and_then(|old| Ok((old, content(path, after)?))) {
                Ok((old, new)) => {
                    let name = |state| {
                        if has_text(state) { path::show(cwd, path) } else { "/dev/null".into() }
                    };
                    _ = write!(
                        text,
                        "--- {}\n+++ {}\n{}",
                        name(before),
                        name(after),
                        diff::hunks(&old, &new, Detail::Record)
                    );
                }
                Err(error) => _ = writeln!(text, "# {told_as}, which cannot be shown: {error}"),
            },
        }
    }
    text
}
