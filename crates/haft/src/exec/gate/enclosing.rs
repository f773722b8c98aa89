//! The repository around a workspace that is only a folder of it.
//!
//! Git cannot work without it, but its history shows the files outside the workspace. So a command
//! waits at the first file that it opens there, and one yes opens the git directory, and the rest for
//! reading. Were the rest out of sight, git would take it for deleted.

use std::path::{Path, PathBuf};

use super::{Gate, Use};
use crate::{
    Files,
    call::path::{real, within},
    git::{Checkout, Checkouts},
    policy::{Access, Cause, Finding, Subject, Verdict},
    store::Zone,
};

pub(in crate::exec) struct Enclosing {
    pub(in crate::exec) work_tree: PathBuf,
    /// That of a worktree's repository lies elsewhere.
    pub(in crate::exec) git_dir: PathBuf,
}

impl Enclosing {
    pub(in crate::exec) fn find(files: &Files, checkouts: &Checkouts) -> Option<Enclosing> {
        let evaluator = &files.evaluator;
        let checkout = checkouts.at(evaluator.cwd()).ok()??;
        let Checkout { root, git_dir, .. } = &*checkout;
        // A repository of dotfiles is no part of a project.
        let holds_home = || std::env::home_dir().is_some_and(|home| within(root, &real(&home)));
        let is_usable = files.mounts().find(root)?.zone == Zone::Outside
            && !holds_home()
            && (within(root, &git_dir.common) || git_dir.belongs_to(root))
            && evaluator.real_path(root, true, Access::Read).0 != Verdict::Deny;
        is_usable.then(|| Enclosing { work_tree: root.clone(), git_dir: git_dir.common.clone() })
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        within(&self.work_tree, path) || within(&self.git_dir, path)
    }
}

impl Gate {
    /// The repository, if it is only on its account that the command has `path`.
    pub(super) fn enclosing(&self, path: &Path) -> Option<&Enclosing> {
        let is_granted = || self.roots.iter().any(|root| within(root, path));
        self.enclosing.as_ref().filter(|it| it.holds(path) && !is_granted())
    }

    /// What stands in the way of a path there, beyond what would in the workspace.
    pub(super) fn enclosing_findings(
        &self,
        path: &Path,
        is_folder: bool,
        wanted: Use,
    ) -> Vec<Finding> {
        let Some(Enclosing { work_tree, git_dir }) = self.enclosing(path) else {
            return Vec::new();
        };
        let ask = |subject, cause| Finding::new(subject, (Verdict::Ask, cause));
        let mut findings = vec![ask(Subject::Repository(work_tree.clone()), Cause::Enclosing)];
        // Nothing here keeps a command from having git track a secret, so that makes none open.
        if wanted == Use::Read
            && !within(git_dir, path)
            && self.files.evaluator.looks_secret(path, is_folder)
        {
            findings.push(ask(Subject::Path(Access::Read, path.to_owned()), Cause::Secret));
        }
        findings
    }
}
