//! What a call would destroy for good, about which someone is asked first.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Omission;
use crate::{
    Result,
    call::path,
    policy::{Access, Cause, Question, Subject},
    wording,
};

/// How many files a question names.
const MAX_NAMED: usize = 10;

/// Gets approval for a loss, or gives the error that the call is to end with. It blocks.
pub(crate) type Asker = Arc<dyn Fn(&Loss) -> Result<()> + Send + Sync>;

#[derive(Clone, Debug)]
pub(crate) struct Loss {
    /// A yes holds for all that the call loses at or below this path. It is the same if the call is
    /// made again, even though some of the files may have gone by then.
    pub(crate) scope: PathBuf,
    pub(crate) files: Vec<Unsaved>,
}

/// A file that cannot be saved.
#[derive(Clone, Debug)]
pub(crate) struct Unsaved {
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    pub(crate) why: Omission,
}

impl Loss {
    /// The loss of some files, whose scope is the deepest path that holds them all.
    pub(crate) fn of(mut files: Vec<Unsaved>) -> Option<Loss> {
        let holds_all = |above: &&Path| files.iter().all(|file| path::within(above, &file.path));
        let scope = files.first()?.path.ancestors().find(holds_all)?.to_owned();
        files.sort_by_key(|file| std::cmp::Reverse(file.size));
        Some(Loss { scope, files })
    }

    pub(crate) fn question(&self) -> Question {
        let subject = Subject::Path(Access::Write, self.scope.clone());
        Question { subject, cause: Cause::Unrecoverable }
    }

    /// A sentence that says what would go.
    pub(crate) fn describe(&self, cwd: &Path) -> String {
        let name = |Unsaved { path, size, why }: &Unsaved| {
            format!("{} ({}, {})", path::show(cwd, path), wording::size(*size), why.phrase())
        };
        let names = wording::list(self.files.iter().map(name), MAX_NAMED);
        match &self.files[..] {
            [] => "The disk is full, so undo could restore nothing that it changes.".to_owned(),
            [only] if only.path == self.scope => format!("Undo could not restore {names}."),
            _ => format!(
                "Undo could not restore {names}, nor whatever else in `{}` cannot be saved.",
                path::show(cwd, &self.scope)
            ),
        }
    }
}
