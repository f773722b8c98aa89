//! Rules go by path, so to move a folder is to change the rules for all that is in it.

use std::path::{Path, PathBuf};

use super::{Gate, Program, Refusal, Use};
use crate::{ErrorKind, call::path, policy::names, store::Kind};

#[allow(dead_code, reason = "for the Linux sandbox")]
impl Gate {
    /// Decides the move of a folder, by what it would mean for each thing in it. Gives the new paths
    /// of the files that are no secret from the command, and would then look like one.
    pub(crate) fn admit_move(&self, from: &Path, to: &Path) -> Result<Vec<PathBuf>, Refusal> {
        let mut known = Vec::new();
        let changed = self.changed_by_moving(from, to).ok_or(Refusal::Closed)?;
        for (old, is_folder) in changed {
            let new = path::rebase(&old, from, to);
            self.admit(&old, is_folder, Use::Remove, &Program::default)?;
            self.admit(&new, is_folder, Use::Create, &Program::default)?;
            known.extend((!self.is_others_secret(&old)).then_some(new));
        }
        Ok(known)
    }

    /// Whether it may move, with nobody asked.
    pub(crate) fn may_move(&self, from: &Path, to: &Path) -> bool {
        let Some(changed) = self.changed_by_moving(from, to) else { return false };
        changed.into_iter().all(|(old, is_folder)| {
            self.open_findings(&old, is_folder, Use::Remove).is_empty()
                && self
                    .open_findings(&path::rebase(&old, from, to), is_folder, Use::Create)
                    .is_empty()
        })
    }

    /// What is in `from` that the policy would treat differently in `to`, and whether it is a folder.
    /// It is `None` if some folder there cannot be listed, since that could hold anything.
    fn changed_by_moving(&self, from: &Path, to: &Path) -> Option<Vec<(PathBuf, bool)>> {
        let has_rules = self.files.evaluator.rules.has_path_rules();
        let is_plain =
            |it: &Path| !has_rules && (names::is_in_dependency(it) || !self.is_in_root(it));
        let causes = |path: &Path, is_folder| {
            Vec::from_iter(
                self.findings(path, is_folder, Use::Write).into_iter().map(|it| it.question.cause),
            )
        };
        let mut changed = Vec::new();
        let mut pending = vec![from.to_owned()];
        while let Some(folder) = pending.pop() {
            if is_plain(&folder) && is_plain(&path::rebase(&folder, from, to)) {
                continue;
            }
            let entries = match self.files.mounts().list(&folder) {
                Ok(entries) => entries,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(_) => return None,
            };
            for entry in entries {
                let old = folder.join(entry.name());
                let is_folder = entry.kind() == Kind::Folder;
                if causes(&old, is_folder) != causes(&path::rebase(&old, from, to), is_folder) {
                    changed.push((old.clone(), is_folder));
                }
                pending.extend(is_folder.then_some(old));
            }
        }
        Some(changed)
    }

    /// To be called once the command has renamed something. The files at `known` are no secret from it.
    pub(crate) fn note_moved(&self, from: &Path, to: &Path, known: &[PathBuf]) {
        let mut made = self.made.lock();
        made.move_all(from, to);
        for path in known.iter().filter(|it| self.would_be_secret(it)) {
            made.add_secret(path);
        }
    }
}
