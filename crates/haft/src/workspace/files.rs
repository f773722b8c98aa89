use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Caller;
use crate::{
    Cancel, Effect, Effects, Error, ErrorKind, Extent, Limits, Result,
    call::path::{
        within, {self},
    },
    policy::{Access, Evaluator, Finding, Question, ResolvedEffect, Subject, Verdict, refusal},
    store::{
        Entry, Kind, Metadata, Mounts, Reader, ResolvedPath, Version, {self},
    },
    wording,
};

/// The versions of files that a reviewer saw, with `None` for one that did not exist.
pub(crate) type ExpectedVersions = BTreeMap<PathBuf, Option<Version>>;

/// What a call has been allowed so far.
#[derive(Clone, Default)]
pub(crate) struct Grant {
    pub(crate) claims: Vec<ResolvedEffect>,
    pub(crate) settled: Vec<Question>,
    pub(crate) versions: ExpectedVersions,
    /// Whether the host itself makes the call, which settles every question.
    pub(crate) is_the_hosts: bool,
}

impl Grant {
    pub(crate) fn has(&self, effect: &Effect) -> bool {
        self.claims.iter().any(|claim| claim.effect == *effect)
    }

    pub(super) fn covers(&self, path: &Path, access: Access) -> bool {
        self.claims.iter().any(|claim| {
            (access == Access::Read || matches!(claim.effect, Effect::Write { .. }))
                && claim.effect.files().is_some_and(|(root, extent)| match extent {
                    Extent::File => root == path,
                    _ => within(root, path),
                })
        })
    }

    pub(crate) fn settles(&self, question: &Question) -> bool {
        self.is_the_hosts || self.settled.iter().any(|settled| settled.settles(question))
    }
}

/// Blocking access to the files that a call may read. Get it from [`Cx::files`](crate::Cx::files).
///
/// Every path is checked against the call's effects and the policy.
#[derive(Clone)]
pub struct Files {
    pub(crate) evaluator: Arc<Evaluator>,
    pub(crate) grant: Arc<Grant>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) cancel: Cancel,
    pub(crate) mask: Arc<crate::call::secrets::Mask>,
    pub(crate) saved: Arc<store::SavedOutput>,
    /// When the call was made.
    pub(crate) arrived: std::time::Instant,
}

opaque!(Files);

impl Files {
    /// Describes what is at `path`, following links, or gives `None` if nothing is.
    pub fn stat(&self, path: impl AsRef<Path>) -> Result<Option<Metadata>> {
        let path = self.readable(path.as_ref())?;
        self.mounts().stat(&path).map_err(|error| self.with_path(&path, error))
    }

    /// Lists a folder by name, leaving out what the policy hides.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>> {
        let folder = self.readable(path.as_ref())?;
        let mut entries = self.entries(&folder)?;
        entries
            .retain(|entry| self.shows(&folder.join(entry.name()), entry.kind() == Kind::Folder));
        Ok(entries)
    }

    /// Opens a regular file.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader> {
        let path = self.readable(path.as_ref())?;
        self.mounts().open(&path).map_err(|error| self.with_path(&path, error))
    }

    /// Reads a whole file of up to [`Limits::file_bytes`].
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.readable(path.as_ref())?;
        let bytes =
            self.mounts().open(&path).and_then(|file| file.read_all(self.limits.file_bytes));
        bytes.map_err(|error| self.with_path(&path, error))
    }

    pub(crate) fn mounts(&self) -> &Mounts {
        &self.evaluator.paths.mounts
    }

    /// Fails `work` if a guest was out of reach at any point in it. Code that passes over a file
    /// which it cannot read would otherwise give half an answer as the whole.
    pub(crate) fn unbroken<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        #[cfg(feature = "guest")]
        if let Some(guest) = self.mounts().guest() {
            let (before, _) = guest.failures();
            let result = work();
            return match guest.failures() {
                (now, Some(error)) if now != before => Err(error),
                _ => result,
            };
        }
        work()
    }

    /// Names a real path as the model would.
    pub(crate) fn show(&self, path: &Path) -> String {
        path::show(self.evaluator.cwd(), path)
    }

    /// Where `given` leads. For a path that the call declared, it is where it led when the policy
    /// decided, whatever has happened to the links on the way since.
    pub(super) fn locate(&self, given: &Path, follow: bool) -> Result<ResolvedPath> {
        self.cancel.check()?;
        let declared = self.grant.claims.iter().rev().find_map(|claim| {
            let ((spelling, place), (_, extent)) =
                claim.route.as_ref().zip(claim.effect.files())?;
            (spelling == given && follow == (extent != Extent::Entry)).then_some(place)
        });
        declared.cloned().map_or_else(|| self.evaluator.resolve(given, follow), Ok)
    }

    /// The real path of `given`, if the call may read it.
    pub(crate) fn readable(&self, given: &Path) -> Result<PathBuf> {
        let place = self.locate(given, true)?;
        if !self.grant.covers(&place.path, Access::Read) {
            return Err(self.undeclared(&place.path, Access::Read));
        }
        match self.unsettled(&place, Access::Read)? {
            open if open.is_empty() => Ok(place.path),
            open => Err(refusal(&open, &self.evaluator)),
        }
    }

    /// What the call must request before it uses `place`, and the questions that this raises.
    /// It is an error if there would be no point.
    pub(crate) fn lacks(
        &self,
        place: &ResolvedPath,
        access: Access,
    ) -> Result<Option<Vec<Finding>>> {
        let covered = self.grant.covers(&place.path, access);
        if !covered && !self.grant.has(&Effect::Unknown) {
            return Err(self.undeclared(&place.path, access));
        }
        let open = self.unsettled(place, access)?;
        Ok((!covered || !open.is_empty()).then_some(open))
    }

    /// The effect that the call must request before it reads `given`, if any.
    pub(crate) fn needs_to_read(&self, given: &Path) -> Result<Option<Effects>> {
        let lacking = self.lacks(&self.locate(given, true)?, Access::Read)?;
        Ok(lacking.map(|_| Effects::none().read(given)))
    }

    pub(super) fn unsettled(&self, place: &ResolvedPath, access: Access) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        self.evaluator.place(place, access, &mut findings);
        findings.retain(|finding| match finding.verdict {
            Verdict::Ask => !self.grant.settles(&finding.question),
            verdict => verdict == Verdict::Deny,
        });
        if findings.iter().any(|finding| finding.verdict == Verdict::Deny) {
            return Err(refusal(&findings, &self.evaluator));
        }
        Ok(findings)
    }

    fn undeclared(&self, path: &Path, access: Access) -> Error {
        let verb = if access == Access::Write { "write" } else { "read" };
        let path = self.show(path);
        Error::denied(format!("The tool tried to {verb} `{path}`, which is not among its effects."))
    }

    /// Whether a listing or a search may show a real path that it came across.
    pub(crate) fn shows(&self, path: &Path, is_folder: bool) -> bool {
        match self.evaluator.real_path(path, is_folder, false, Access::Read) {
            (Verdict::Ask, cause) => {
                let subject = Subject::Path(Access::Read, path.to_owned());
                self.grant.settles(&Question { subject, cause })
            }
            (verdict, _) => verdict == Verdict::Allow,
        }
    }

    /// All that is in a real folder, by name, with nothing hidden.
    pub(crate) fn entries(&self, folder: &Path) -> Result<Vec<Entry>> {
        self.cancel.check()?;
        let mut entries =
            self.mounts().list(folder).map_err(|error| self.with_path(folder, error))?;
        entries.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        Ok(entries)
    }

    /// Adds the path to a store's error, and the likely right name to a wrong one.
    pub(crate) fn with_path(&self, path: &Path, error: Error) -> Error {
        let error = error.about(self.show(path));
        match (error.kind() == ErrorKind::NotFound).then(|| self.similar(path)).flatten() {
            Some(similar) => {
                error.with_hint(format_args!("Did you mean `{}`?", self.show(&similar)))
            }
            None => error,
        }
    }

    pub(crate) fn missing(&self, path: &Path) -> Error {
        self.with_path(path, store::missing())
    }

    fn similar(&self, path: &Path) -> Option<PathBuf> {
        let folder = path.parent().filter(|folder| self.shows(folder, true))?;
        let entries = self.mounts().list(folder).ok().filter(|entries| entries.len() <= 10_000)?;
        let names = entries.iter().filter_map(|entry| entry.name().to_str());
        let similar = folder.join(wording::nearest(path.file_name()?.to_str()?, names)?);
        (similar != path && self.shows(&similar, false)).then_some(similar)
    }
}
