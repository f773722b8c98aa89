//! Reading the workspace, with every path checked.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use super::{Caller, Grant, Seen, Survey};
use crate::{
    Cancel, Effect, Error, ErrorKind, Extent, Limits, Result,
    call::secrets::Mask,
    call::{budget, path, spelling},
    journal::Loss,
    policy::{Access, Cause, Evaluator, Finding, Mode, Question, Subject, Verdict, respell},
    store::{self, Entry, Kind, Metadata, Mounts, Reader, ResolvedPath},
    store::{DirCache, SavedOutput},
    wording,
};

/// A folder with more names than this is not searched for one like a name that is missing.
const MAX_SIMILAR: usize = 10_000;

/// An edit holds about this many times its file's size.
pub(super) const COPIES_IN_MEMORY: usize = 4;

/// Blocking access to the files that a call may read. Get it from [`Cx::files`](crate::Cx::files).
///
/// Every path is checked against the call's effects and the policy.
#[derive(Clone)]
pub struct Files {
    /// The policy as it stood when the call was decided, and through it the mounts.
    pub(crate) evaluator: Arc<Evaluator>,
    pub(crate) grant: Arc<Grant>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) limits: Arc<Limits>,
    /// Cancelled once the call has ended, however it did.
    pub(crate) cancel: Cancel,
    pub(crate) mask: Arc<Mask>,
    pub(crate) survey: Arc<Survey>,
    pub(crate) saved: Arc<SavedOutput>,
    pub(crate) dir_cache: Arc<DirCache>,
    /// When the call was made.
    pub(crate) arrived: Instant,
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
        let bytes = self.mounts().open(&path).and_then(|file| {
            self.make_room_for(Some(file.metadata()))?;
            file.read_all(self.limits.file_bytes)
        });
        bytes.map_err(|error| self.with_path(&path, error))
    }

    /// Waits for the memory that it takes to load a file and to work on it.
    pub(super) fn make_room_for(&self, file: Option<&Metadata>) -> Result<()> {
        let size = file.map(|it| it.size() as usize).filter(|it| *it <= self.limits.file_bytes);
        budget::take(size.unwrap_or(0).saturating_mul(COPIES_IN_MEMORY), &self.cancel)
    }

    pub(crate) fn mounts(&self) -> &Mounts {
        &self.evaluator.paths.mounts
    }

    /// Names a real path as the model would.
    pub(crate) fn show(&self, path: &Path) -> String {
        path::show(self.evaluator.cwd(), path)
    }

    /// Where `given` leads. For a path that the call declared, it is where it led when the policy
    /// decided, whatever has happened to the links on the way since.
    pub(crate) fn locate(&self, given: &Path, follow: bool) -> Result<ResolvedPath> {
        self.cancel.check()?;
        self.declared(given, follow).map_or_else(|| self.evaluator.resolve(given, follow), Ok)
    }

    fn declared(&self, given: &Path, follow: bool) -> Option<ResolvedPath> {
        self.grant.effects.iter().rev().find_map(|granted| {
            let (spelling, resolved) = granted.route.as_ref()?;
            let (_, extent) = granted.effect.files()?;
            (spelling == given && follow == (extent != Extent::Entry)).then(|| resolved.clone())
        })
    }

    /// The real path of `given`, if the call may read it.
    pub(crate) fn readable(&self, given: &Path) -> Result<PathBuf> {
        self.readable_entry(given, true)
    }

    /// The same, where a link at the end of the path is followed only if `follow`.
    pub(crate) fn readable_entry(&self, given: &Path, follow: bool) -> Result<PathBuf> {
        self.cancel.check()?;
        let place = match self.declared(given, follow) {
            Some(place) => place,
            None => {
                let meant = respell(&self.evaluator, given)?;
                self.evaluator.resolve(meant.as_deref().unwrap_or(given), follow)?
            }
        };
        if !self.grant.covers(&place.path, Access::Read) {
            return Err(self.undeclared(&place.path, Access::Read));
        }
        let open = self.unsettled(&place, Access::Read)?;
        if !open.is_empty() {
            return Err(self.evaluator.refusal(&open));
        }
        Ok(place.path)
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

    /// Whether the call has to request `given` before it reads it.
    pub(crate) fn must_request_to_read(&self, given: &Path) -> Result<bool> {
        Ok(self.lacks(&self.locate(given, true)?, Access::Read)?.is_some())
    }

    /// The questions about `place` that nobody has answered. It is an error if it is denied.
    pub(super) fn unsettled(&self, place: &ResolvedPath, access: Access) -> Result<Vec<Finding>> {
        let mut findings = self.evaluator.decide_path(place, access);
        findings.retain(|finding| match finding.verdict {
            Verdict::Ask => !self.grant.settles(&finding.question),
            verdict => verdict == Verdict::Deny,
        });
        if findings.iter().any(|finding| finding.verdict == Verdict::Deny) {
            return Err(self.evaluator.refusal(&findings));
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
        match self.evaluator.real_path(path, is_folder, Access::Read) {
            (Verdict::Ask, cause) => {
                let subject = Subject::Path(Access::Read, path.to_owned());
                self.grant.settles(&Question { subject, cause })
            }
            (verdict, _) => verdict == Verdict::Allow,
        }
    }

    /// Whether a real path is closed for no other reason than that it looks like a secret file.
    #[allow(dead_code, reason = "for the journal")]
    pub(crate) fn is_only_secret(&self, path: &Path, is_folder: bool) -> bool {
        let cause = |access| self.evaluator.real_path(path, is_folder, access).1;
        cause(Access::Read) == Cause::Secret && cause(Access::Write) == Cause::Secret
    }

    /// Whether a result may say that a real path has changed. A secret file's name gives nothing
    /// away, and its loss has to be told. What a rule hides is not even named.
    #[allow(dead_code, reason = "for the journal")]
    pub(crate) fn may_name(&self, path: &Path, is_folder: bool) -> bool {
        self.shows(path, is_folder) || self.is_only_secret(path, is_folder)
    }

    /// Whether the call may go ahead with a loss, with no more said.
    pub(crate) fn may_lose(&self, loss: &Loss) -> bool {
        self.evaluator.rules.mode() == Mode::Unrestricted || self.grant.settles(&loss.question())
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
        if error.kind() == ErrorKind::NotFound
            && let Some(similar) = self.similar(path)
        {
            let mut name = self.show(&similar);
            if spelling::fold(&name) == spelling::fold(&self.show(path)) {
                name = spelling::escaped(&name);
            }
            return error.with_hint(format_args!("Did you mean `{name}`?"));
        }
        error
    }

    pub(crate) fn missing(&self, path: &Path) -> Error {
        self.with_path(path, store::missing())
    }

    fn similar(&self, path: &Path) -> Option<PathBuf> {
        let folder = path.parent().filter(|folder| self.shows(folder, true))?;
        let entries =
            self.mounts().list(folder).ok().filter(|entries| entries.len() <= MAX_SIMILAR)?;
        let names = entries.iter().filter_map(|entry| entry.name().to_str());
        let similar = folder.join(wording::nearest(path.file_name()?.to_str()?, names)?);
        (similar != path && self.shows(&similar, false)).then_some(similar)
    }

    /// Whether a file differs from what this caller last saw, or `None` if it never read it.
    pub(super) fn has_changed(&self, path: &Path, content: Option<&[u8]>) -> Option<bool> {
        let seen = self.caller.seen(path)?;
        let now = match (&seen, content) {
            (Seen::Content(_), Some(content)) => Some(Seen::content(content)),
            _ => self.look_at(path),
        };
        Some(now != Some(seen))
    }

    /// A file as it is now, unless it cannot be opened.
    pub(crate) fn look_at(&self, path: &Path) -> Option<Seen> {
        let file = self.mounts().open(path).ok()?;
        let stamp = Seen::stamp(file.metadata());
        Some(file.read_all(Seen::MAX_HASHED).map_or(stamp, |bytes| Seen::content(&bytes)))
    }
}
