//! What a running command may do with each path, decided by name at the moment that it asks.
//!
//! So a rule holds for a file that does not exist yet, and for one that the user replaces meanwhile.

mod enclosing;
mod made;
mod moves;
mod repositories;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;

pub(super) use self::enclosing::Enclosing;
use self::{made::Made, repositories::is_read_by_git};
use super::{Reach, Refusals, Use, path_scan::PathScan};
use crate::{
    Error, Files, Result,
    call::path::{self, within},
    git::{Checkouts, Ignores},
    policy::{
        Access, Cause, Finding, Making, Question, Subject, Verdict, machine::Toolchains, names,
    },
};

/// Gets approval for what a command waits for, or gives the error that it is to end with. It blocks.
pub(crate) type Consent = Arc<dyn Fn(&Question) -> Result<()> + Send + Sync>;

#[allow(dead_code, reason = "for the Linux sandbox")]
pub(crate) enum Refusal {
    /// The operation fails, and the command goes on.
    Closed,
    /// It would have been allowed with approval, and the command must not go on without it.
    Unapproved(Error),
}

impl Refusal {
    fn unapproved(error: Error) -> Refusal {
        Refusal::Unapproved(error.about("It was stopped"))
    }
}

/// What the program that waits is, as far as that bears on whether to ask.
#[derive(Clone, Copy, Default)]
pub(crate) struct Program {
    pub(crate) is_git: bool,
    /// Whether it is only going through the folder, and can do without this file.
    pub(crate) is_passing: bool,
}

/// The user's credentials, as they bear on one command.
pub(super) struct Credentials {
    pub(super) granted: Vec<PathBuf>,
    /// Their settings can have others.
    pub(super) toolchains: Arc<Toolchains>,
}

pub(crate) struct Gate {
    files: Files,
    checkouts: Arc<Checkouts>,
    /// The whole policy holds in these. Elsewhere, as in a toolchain, only the user's rules do.
    roots: Vec<PathBuf>,
    enclosing: Option<Enclosing>,
    /// How things were when the command started.
    scan: Arc<PathScan>,
    /// The folders in which the scan found something to hide.
    hiding: HashSet<PathBuf>,
    credentials: Credentials,
    /// `None` if there is no call to ask for it, as for a server.
    consent: Option<Consent>,
    approved: Mutex<Vec<Question>>,
    made: Mutex<Made>,
    has_written: AtomicBool,
    pub(crate) refusals: Arc<Refusals>,
}

impl Making for Gate {
    fn is_making(&self, path: &Path) -> bool {
        self.made.lock().has_secret(path)
    }
}

#[allow(dead_code, reason = "for the Linux sandbox")]
impl Gate {
    pub(super) fn new(
        files: Files,
        checkouts: Arc<Checkouts>,
        roots: Vec<PathBuf>,
        enclosing: Option<Enclosing>,
        scan: Arc<PathScan>,
        credentials: Credentials,
        consent: Option<Consent>,
    ) -> Gate {
        let hiding =
            scan.hidden().filter_map(|(path, _)| Some(path.parent()?.to_owned())).collect();
        let approved = Mutex::new(files.grant.approved.clone());
        let made = Mutex::default();
        Gate {
            files,
            checkouts,
            roots,
            enclosing,
            scan,
            hiding,
            credentials,
            consent,
            approved,
            made,
            has_written: AtomicBool::new(false),
            refusals: Arc::default(),
        }
    }

    /// Decides a real path in a granted folder, and asks if that is called for.
    pub(crate) fn admit(
        &self,
        path: &Path,
        is_folder: bool,
        wanted: Use,
        program: &dyn Fn() -> Program,
    ) -> Result<(), Refusal> {
        for finding in self.open_findings(path, is_folder, wanted) {
            let is_worth_asking =
                self.is_worth_asking(&finding, path, is_folder, wanted, program());
            let Some(consent) = self.consent.as_ref().filter(|_| is_worth_asking) else {
                self.refusals.note_barred(path, wanted, finding);
                return Err(Refusal::Closed);
            };
            // A checkout writes several such files, and one question will do.
            let mut question = finding.question;
            let folder = match question.cause {
                Cause::StartsPrograms => {
                    names::settings_folder(path).filter(|it| self.is_in_root(it))
                }
                Cause::Outside(_) => self.enclosing(path).map(|it| it.work_tree.as_path()),
                _ => None,
            };
            if let Some(folder) = folder {
                question.subject = Subject::Path(Access::Command, folder.to_owned());
            }
            if !self.is_approved(&question) {
                consent(&question).map_err(Refusal::unapproved)?;
                self.approved.lock().push(question);
            }
        }
        Ok(())
    }

    fn is_worth_asking(
        &self,
        Finding { verdict, question }: &Finding,
        path: &Path,
        is_folder: bool,
        wanted: Use,
        program: Program,
    ) -> bool {
        let reads = wanted == Use::Read;
        match question.cause {
            _ if *verdict != Verdict::Ask => false,
            Cause::Enclosing if program.is_git => true,
            // Git would carry on, and leave the files there at odds with its index.
            Cause::Outside(_) if self.enclosing(path).is_some() => program.is_git,
            // A folder's files are each worth a question.
            _ if reads => !is_folder && !program.is_passing,
            _ => !self.is_gits(path, &question.cause),
        }
    }

    fn is_approved(&self, question: &Question) -> bool {
        self.approved.lock().iter().any(|it| it.settles(question))
    }

    pub(crate) fn note_use(&self, wanted: Use) {
        self.has_written.fetch_or(wanted != Use::Read, Ordering::Relaxed);
    }

    /// Whether the command has so much as tried to change a file.
    pub(crate) fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Notes a use that the granted folder itself does not allow.
    pub(crate) fn note_closed(&self, path: &Path, is_folder: bool, wanted: Use) {
        let mut findings = self.open_findings(path, is_folder, wanted).into_iter();
        match findings.next() {
            Some(finding) => self.refusals.note_barred(path, wanted, finding),
            None => self.refusals.note_outside(path, wanted),
        }
    }

    /// Whether the policy has nothing at all to say about a file.
    pub(crate) fn is_ordinary(&self, path: &Path) -> bool {
        !self.would_be_secret(path) && self.open_findings(path, false, Use::Write).is_empty()
    }

    /// Whether a file at `path` would be a secret from others.
    pub(crate) fn would_be_secret(&self, path: &Path) -> bool {
        self.is_in_root(path) && self.files.evaluator.may_be_secret(path, false)
    }

    /// Whether `path` has the user's settings for a toolchain, which it gets without any credentials.
    pub(crate) fn withholds_credentials(&self, path: &Path) -> bool {
        let Credentials { granted, toolchains } = &self.credentials;
        toolchains.is_settings(path)
            && !self.is_in_root(path)
            && !granted.iter().any(|granted| within(granted, path))
            && self.scan.reach(path) != Some(Reach::Write)
    }

    pub(crate) fn hides_anything(&self) -> bool {
        !self.hiding.is_empty()
    }

    pub(crate) fn has_hidden_in(&self, folder: &Path) -> bool {
        self.hiding.contains(folder)
    }

    /// Whether a listing is to leave `path` out. The model is told, but if it `is_for_git`, only of
    /// a file that git would otherwise have shown.
    pub(crate) fn pass_over(&self, path: &Path, is_folder: bool, is_for_git: bool) -> bool {
        let is_hidden = !self.open_findings(path, is_folder, Use::Read).is_empty();
        let is_routine = || {
            is_for_git
                && (Ignores::above(self.files.mounts(), path).hide(path, is_folder)
                    || !matches!(self.checkouts.tracks(path), Ok(false)))
        };
        if is_hidden && !is_routine() {
            self.refusals.note_passed_over(path);
        }
        is_hidden
    }

    /// To be called once the command has put something at a name that was free.
    pub(crate) fn note_made(&self, path: &Path, is_folder: bool) {
        if names::is_in_git(path) && (is_folder || path.ends_with(".git")) {
            self.made.lock().add_git_dir(path);
        } else if self.is_in_root(path) && self.files.evaluator.may_be_secret(path, is_folder) {
            self.made.lock().add_secret(path);
        }
    }

    /// To be called before the command writes to a file that exists.
    pub(crate) fn note_writing(&self, path: &Path) {
        if self.files.evaluator.may_be_secret(path, false)
            && self.files.evaluator.is_own_secret(path)
        {
            self.made.lock().add_secret(path);
        }
    }

    /// Whether `path` is a secret file that somebody else made.
    pub(crate) fn is_others_secret(&self, path: &Path) -> bool {
        let evaluator = &self.files.evaluator;
        evaluator.looks_secret(path, false)
            && !evaluator.is_committed(path)
            && !evaluator.is_own_secret(path)
            && !self.made.lock().has_secret(path)
    }

    /// Notes for good the secret files that the command has finished writing.
    pub(crate) fn settle(&self, has_ended: bool) {
        self.made.lock().settle(&self.files, has_ended);
    }

    /// What stands in the way of a use, less what has been approved and what is the command's own.
    fn open_findings(&self, path: &Path, is_folder: bool, wanted: Use) -> Vec<Finding> {
        let mut findings = self.findings(path, is_folder, wanted);
        findings.retain(|Finding { verdict, question }| {
            let is_its_own = match question.cause {
                // There is nothing to give away in a new file, or in a new folder for keys.
                Cause::Secret => {
                    self.made.lock().has_secret(path)
                        || (wanted == Use::Create
                            && !self
                                .files
                                .evaluator
                                .looks_secret(path::parent(path).unwrap_or(path), true))
                }
                Cause::StartsPrograms | Cause::GitUnreadable(_) => {
                    let is_new = wanted == Use::Create && path.ends_with(".git");
                    let puts_content = !is_folder && matches!(wanted, Use::Create | Use::Write);
                    let may_go = wanted == Use::Remove && self.is_of_another_repository(path);
                    (is_new || may_go || self.made.lock().may_set_up(path, is_folder))
                        && !(puts_content && is_read_by_git(path))
                }
                _ => false,
            };
            !is_its_own && (*verdict == Verdict::Deny || !self.is_approved(question))
        });
        findings
    }

    fn findings(&self, path: &Path, is_folder: bool, wanted: Use) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.finding(path, is_folder, Access::Read));
        if wanted != Use::Read {
            // What cannot be read cannot be changed, but one question for one cause is enough.
            let writing = self.finding(path, is_folder, Access::Command);
            findings.retain(|it| {
                writing.as_ref().is_none_or(|own| own.question.cause != it.question.cause)
            });
            findings.extend(writing);
        }
        if wanted != Use::Read && !is_folder && findings.is_empty() && self.leads_to_protected(path)
        {
            let subject = Subject::Path(Access::Command, path.to_owned());
            findings.push(Finding::new(subject, (Verdict::Ask, Cause::StartsPrograms)));
        }
        findings.splice(..0, self.enclosing_findings(path, is_folder, wanted));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        findings
    }

    fn finding(&self, path: &Path, is_folder: bool, access: Access) -> Option<Finding> {
        let evaluator = &self.files.evaluator;
        let is_in_root = self.is_in_root(path);
        let reads = access == Access::Read;
        if (reads && !is_in_root && !evaluator.rules.has_path_rules())
            || (reads && self.credentials.granted.iter().any(|granted| within(granted, path)))
        {
            return None;
        }
        let (verdict, cause) = evaluator.real_path(path, is_folder, access);
        let counts = match &cause {
            _ if verdict == Verdict::Allow => false,
            Cause::Rule(..) => true,
            // A command can change a repository, but not what git would run.
            Cause::StartsPrograms => match self.within_git_dir(path) {
                Some(inner) => names::is_git_control(inner) || self.is_run_by_git(path),
                None => is_in_root,
            },
            Cause::GitUnreadable(_) => {
                self.scan.reach(path) < Some(Reach::Write)
                    || names::starts_programs(path, is_folder)
                    || self.within_git_dir(path).is_some_and(names::is_git_control)
            }
            // A branch can have any name.
            Cause::Secret => is_in_root && !names::is_in_git(path),
            Cause::Outside(_) => is_in_root && !reads,
            // They can lie in a package store.
            _ => is_in_root || (!reads && evaluator.paths.own_paths().any(|it| within(it, path))),
        };
        counts.then(|| Finding::new(Subject::Path(access, path.to_owned()), (verdict, cause)))
    }

    fn is_in_root(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| within(root, path))
            || self.enclosing.as_ref().is_some_and(|it| it.holds(path))
    }

    /// Whether a link at `path` would give a protected path a second name.
    fn leads_to_protected(&self, path: &Path) -> bool {
        let evaluator = &self.files.evaluator;
        let named = evaluator.rules.write.closings().chain(evaluator.paths.own_paths());
        let mut all = named.chain(self.scan.absent.iter().map(PathBuf::as_path));
        all.any(|protected| protected != path && within(path, protected))
    }
}
