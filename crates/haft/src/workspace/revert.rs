//! Planning an undo.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Plan, plan::path_for_request, step::Step};
use crate::{
    Effect, Extent, Result,
    call::path::within,
    journal::{CallKey, Change, Journal},
    policy::Access,
    store::{ResolvedPath, Version},
};

/// An undo of more paths than this asks for their folders instead.
const MAX_EFFECTS: usize = 100;

impl Plan<'_> {
    /// Makes `changes`, which undo some calls. The effects that it takes are requested, and need
    /// not have been declared.
    pub(crate) fn restore(
        &mut self,
        journal: &Arc<Journal>,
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
        if !is_granted {
            for path in &scope {
                self.wanted.push(Effect::Write {
                    path: path_for_request(files, path),
                    extent: Extent::Entry,
                });
            }
        }
        // An approval holds only for just these changes.
        if let Some(first) = changes.first() {
            self.versions
                .insert(first.path.clone(), Some(Version::of(format!("{changes:?}").as_bytes())));
        }
        self.steps.push(Step::Restore { journal: journal.clone(), changes, undoes });
        Ok(())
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
