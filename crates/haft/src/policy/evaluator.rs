//! Applying the rules and the defaults to effects.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Access, Cause, Finding, Mode, Rule, Subject, Topic, Verdict, WorkspacePaths, names,
    repos::{Checkout, Checkouts, GitFacts},
    rules::{CompiledRules, Matched},
};
use crate::{
    Effect, Effects, Error, Extent, Result, Spec,
    call::path::{
        within, {self},
    },
    store::{Mount, ResolvedPath, Zone},
};

pub(super) type Ruling = (Verdict, Cause);

/// An effect whose path, if it has one, has been followed to where it really leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ResolvedEffect {
    pub(crate) effect: Effect,
    /// The path as the tool gave it, and where it leads.
    pub(crate) route: Option<(PathBuf, ResolvedPath)>,
}

/// The policy as it stands for one call.
pub(crate) struct Evaluator {
    pub(crate) paths: Arc<WorkspacePaths>,
    pub(crate) rules: Arc<CompiledRules>,
    /// The folders that the tool, and the tools that called it, are confined to.
    pub(crate) confined: Vec<PathBuf>,
    /// The folder of this caller's saved output.
    saved: Arc<Path>,
    checkouts: Checkouts,
    /// What a guest has said in their place.
    #[cfg(feature = "guest")]
    told: parking_lot::Mutex<std::collections::HashMap<PathBuf, GitFacts>>,
    /// The rules as they apply in a guest.
    #[cfg(feature = "guest")]
    guests_book: std::sync::OnceLock<Arc<CompiledRules>>,
}

impl Evaluator {
    pub(crate) fn new(
        paths: Arc<WorkspacePaths>,
        rules: Arc<CompiledRules>,
        confined: Vec<PathBuf>,
        saved: Arc<Path>,
    ) -> Evaluator {
        Evaluator {
            paths,
            rules,
            confined,
            saved,
            checkouts: Checkouts::default(),
            #[cfg(feature = "guest")]
            told: Default::default(),
            #[cfg(feature = "guest")]
            guests_book: Default::default(),
        }
    }

    /// Where the call's relative paths start.
    pub(crate) fn cwd(&self) -> &Path {
        self.confined.last().unwrap_or(&self.paths.cwd)
    }

    /// The policy for the whole workspace, whatever this tool is confined to.
    pub(crate) fn unconfined(&self) -> Evaluator {
        Evaluator::new(self.paths.clone(), self.rules.clone(), Vec::new(), self.saved.clone())
    }

    pub(crate) fn resolve(&self, given: &Path, follow: bool) -> Result<ResolvedPath> {
        let absolute = path::absolute(self.cwd(), given)?;
        let rooted = given.is_absolute() || given.starts_with("~");
        if self.paths.strict_paths && rooted && !within(&self.saved, &path::normalize(&absolute)) {
            return Err(Error::denied("Absolute paths are not accepted. Give a relative one."));
        }
        let place = self.paths.mounts.resolve(&absolute, follow);
        place.map_err(|error| error.about(path::show(self.cwd(), given)))
    }

    pub(crate) fn claims(&self, effects: &Effects) -> Result<Vec<ResolvedEffect>> {
        let mut claims = Vec::new();
        for effect in effects.iter() {
            match effect {
                #[cfg(feature = "commands")]
                Effect::Git { cwd, need } => {
                    for effect in self.git_effects(cwd, need)? {
                        // These paths are the repository's, and not something that a model spelled.
                        let place = effect
                            .path()
                            .map(|path| self.paths.mounts.resolve(path, true))
                            .transpose()?;
                        let effect = place
                            .iter()
                            .fold(effect, |effect, place| effect.at(place.path.clone()));
                        claims.push(ResolvedEffect {
                            effect,
                            route: place.map(|place| (place.path.clone(), place)),
                        });
                    }
                }
                #[cfg(feature = "commands")]
                Effect::Run { command, sandboxed: true, configured }
                    if (!configured && self.rules.mode() == Mode::Unrestricted)
                        || !self.paths.try_guarantees()?.confines =>
                {
                    let effect = Effect::Run {
                        command: command.clone(),
                        sandboxed: false,
                        configured: false,
                    };
                    claims.push(ResolvedEffect { effect, route: None });
                }
                _ => claims.push(self.claim(effect)?),
            }
        }
        Ok(claims)
    }

    /// A guess at the claims that looks at no file.
    pub(crate) fn claims_as_spelled(&self, effects: &Effects) -> Vec<ResolvedEffect> {
        let spelled = |effect: &Effect| {
            let absolute =
                effect.files().and_then(|(given, _)| path::absolute(self.cwd(), given).ok());
            absolute.map_or_else(|| effect.clone(), |path| effect.at(path::normalize(&path)))
        };
        effects
            .iter()
            .map(|effect| ResolvedEffect { effect: spelled(effect), route: None })
            .collect()
    }

    fn claim(&self, effect: &Effect) -> Result<ResolvedEffect> {
        let Some((given, extent)) = effect.files() else {
            return Ok(ResolvedEffect { effect: effect.clone(), route: None });
        };
        let place = self.resolve(given, extent != Extent::Entry)?;
        Ok(ResolvedEffect {
            effect: effect.at(place.path.clone()),
            route: Some((given.to_owned(), place)),
        })
    }

    /// Decides the tool itself, and each of its effects.
    pub(crate) fn call(
        &self,
        name: &Arc<str>,
        spec: &Spec,
        claims: &[ResolvedEffect],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut opaque = false;
        for claim in claims {
            match (&claim.route, &claim.effect) {
                (Some((_, place)), Effect::Write { .. }) => {
                    self.place(place, Access::Write, &mut findings)
                }
                (Some((_, place)), Effect::SandboxWrite { .. }) => {
                    self.place(place, Access::Command, &mut findings)
                }
                (Some((_, place)), _) => self.place(place, Access::Read, &mut findings),
                (None, effect) => {
                    opaque |= matches!(
                        effect,
                        Effect::Unknown
                            | Effect::Resource { write: true, .. }
                            | Effect::Run { sandboxed: false, configured: true, .. }
                            | Effect::Http { write: true, configured: true, .. }
                    );
                    #[cfg(feature = "web")]
                    self.request_effect(effect, &mut findings);
                    #[cfg(feature = "commands")]
                    self.command_effect(effect, &mut findings);
                }
            }
        }
        let mode = self.rules.mode();
        let (verdict, cause) = by_rules(self.rules.tool(name, spec.category()), || {
            self.replaced(Topic::Tool).unwrap_or(match mode {
                _ if !opaque => (Verdict::Allow, Cause::Offered),
                Mode::ReadOnly => (Verdict::Deny, Cause::UnknownEffects(mode)),
                Mode::Ask => (Verdict::Ask, Cause::UnknownEffects(mode)),
                Mode::Workspace | Mode::Unrestricted => (Verdict::Allow, Cause::Inside(mode)),
            })
        });
        findings.insert(0, Finding::new(verdict, Subject::Tool(name.clone()), cause));
        if spec.needs_confirmation()
            || [name, spec.category()].iter().any(|name| self.rules.needs_approval(name))
        {
            let tool = Subject::Tool(name.clone());
            findings.push(Finding::new(Verdict::Ask, tool, Cause::NeedsApproval));
        }
        findings
    }

    /// Adds what the policy finds about reading or writing one place.
    pub(crate) fn place(&self, place: &ResolvedPath, access: Access, findings: &mut Vec<Finding>) {
        let finding = |access, (verdict, cause)| {
            Finding::new(verdict, Subject::Path(access, place.path.clone()), cause)
        };
        findings.push(finding(access, self.path(place, access)));
        if access != Access::Read {
            // What cannot be read cannot be written or moved. To be outside is asked only once.
            match self.path(place, Access::Read) {
                (Verdict::Allow, _) | (_, Cause::Outside(_)) => {}
                ruling => findings.push(finding(Access::Read, ruling)),
            }
        }
    }

    fn path(&self, place: &ResolvedPath, access: Access) -> Ruling {
        let ruling = self.real_path(&place.path, place.is_folder, place.escaped, access);
        // A link is a second name for its target, and a restriction on either name holds.
        let Some(alias) = &place.alias else { return ruling };
        match self.real_path(alias, place.is_folder, false, access) {
            by_alias @ (verdict, Cause::Rule(..) | Cause::Secret | Cause::StartsPrograms)
                if verdict > ruling.0 && !self.is_named(&place.path, access) =>
            {
                by_alias
            }
            by_alias @ (verdict, Cause::Rule(..)) if verdict > ruling.0 => by_alias,
            _ => ruling,
        }
    }

    fn is_named(&self, path: &Path, access: Access) -> bool {
        let mount = self.paths.mounts.find(path);
        mount.is_some_and(|mount| self.matches(mount, path, false, access).named.is_some())
    }

    fn matches(&self, mount: &Mount, path: &Path, is_folder: bool, access: Access) -> Matched<'_> {
        let rules = &self.rules;
        #[cfg(feature = "guest")]
        let rules = self.guests_book.get().filter(|_| mount.is_guest()).unwrap_or(rules);
        let rules = if access != Access::Read { &rules.write } else { &rules.read };
        rules.matches(path, mount.inner(path), is_folder, mount.zone == Zone::Workspace)
    }

    /// Decides a path that holds no links. Searches call this for every file.
    pub(crate) fn real_path(
        &self,
        path: &Path,
        is_folder: bool,
        escaped: bool,
        access: Access,
    ) -> Ruling {
        let barred = |reason| (Verdict::Deny, Cause::Fixed(reason));
        let writes = access != Access::Read;
        let Some(mount) = self.paths.mounts.find(path) else {
            return barred("it is outside the workspace, and nothing is mounted there");
        };
        #[cfg(feature = "guest")]
        if mount.is_guest() && self.guests_book.get().is_none() {
            match self.paths.guest.as_ref().map(|guest| guest.rules(&self.rules, &self.paths.cwd)) {
                Some(Ok(rules)) => _ = self.guests_book.set(rules),
                _ => return barred("the guest cannot be reached"),
            }
        }
        if mount.zone == Zone::Saved {
            return match within(&self.saved, path) {
                true if writes => barred("saved output is read-only"),
                true => (Verdict::Allow, Cause::Fixed("it is this caller's saved output")),
                false => barred("it is not this caller's saved output"),
            };
        }
        if let Some(folder) = self.confined.iter().find(|folder| !within(folder, path)) {
            return (Verdict::Deny, Cause::Confined(folder.clone()));
        }
        if writes && mount.read_only {
            return barred("it is on a read-only mount");
        }

        let mut matched = self.matches(mount, path, is_folder, access);
        let mode = self.rules.mode();
        let mut special = None;
        if mode != Mode::Unrestricted && matched.deny.is_none() {
            if let Some(reason) = self.seal(mount, path, access) {
                return barred(reason);
            }
            special = self.special(mount, path, is_folder, access);
        }
        if special.is_some() {
            matched.allow = matched.named;
        }
        by_rules(matched, || {
            let usual = self.usual(mount, path, is_folder, escaped, access);
            special.filter(|special| special.0 >= usual.0).unwrap_or(usual)
        })
    }

    /// Whether a real path may be read, whatever is approved and whatever happens on the disk.
    pub(crate) fn is_plainly_readable(&self, path: &Path, is_folder: bool) -> bool {
        let mount = self.paths.mounts.find(path);
        mount.is_some_and(|mount| !names::is_secret(mount.inner(path), is_folder))
            && self.real_path(path, is_folder, false, Access::Read).0 == Verdict::Allow
    }

    /// A digest of all that [`is_plainly_readable`](Evaluator::is_plainly_readable) depends on.
    pub(crate) fn reading_terms(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new()
            .hash_one((self.rules.fingerprint, &self.confined))
    }

    /// The default for an ordinary path.
    fn usual(
        &self,
        mount: &Mount,
        path: &Path,
        is_folder: bool,
        escaped: bool,
        access: Access,
    ) -> Ruling {
        let mode = self.rules.mode();
        let reads = access == Access::Read;
        let replaced = self.replaced(access.topic());
        match (replaced, mount.zone, mode) {
            // A search must get through to what the rules allow. It skips the rest.
            (Some((Verdict::Deny, _)), Zone::Workspace, _)
                if reads && is_folder && self.rules.read.may_allow_below(path) =>
            {
                (Verdict::Allow, Cause::Fixed("the rules allow paths below it"))
            }
            (_, _, Mode::ReadOnly | Mode::Ask | Mode::Workspace) if escaped => {
                (Verdict::Deny, Cause::Escaped)
            }
            (Some(replaced), ..) => replaced,
            (None, _, Mode::Unrestricted) => (Verdict::Allow, Cause::Inside(mode)),
            (None, _, Mode::ReadOnly) if !reads => (Verdict::Deny, Cause::Inside(mode)),
            (None, Zone::Workspace, Mode::Ask) if access == Access::Write => {
                (Verdict::Ask, Cause::Inside(mode))
            }
            (None, Zone::Workspace, _) => (Verdict::Allow, Cause::Inside(mode)),
            (None, ..) => (Verdict::Ask, Cause::Outside(mode)),
        }
    }

    pub(super) fn replaced(&self, topic: Topic) -> Option<Ruling> {
        self.rules.default(topic).map(|verdict| (verdict, Cause::Default(topic, verdict)))
    }

    /// Why no rule can open `path`, if that is so.
    fn seal(&self, mount: &Mount, path: &Path, access: Access) -> Option<&'static str> {
        let state_dir = self.paths.state_dir.as_deref().filter(|dir| !within(dir, &mount.path));
        if state_dir.is_some_and(|dir| within(dir, path)) {
            Some("it is in haft's own state folder")
        } else if access == Access::Read {
            None
        } else if self.paths.is_sealed(path) {
            Some("it is haft's own configuration, which only the user changes")
        } else if access == Access::Write && self.is_in_git(mount, path) {
            Some("file tools never write inside `.git`")
        } else {
            None
        }
    }

    /// The default for a path that only a rule with its very name opens.
    fn special(
        &self,
        mount: &Mount,
        path: &Path,
        is_folder: bool,
        access: Access,
    ) -> Option<Ruling> {
        let repos = &self.paths.repos;
        let inner = mount.inner(path);
        let git = |says: &dyn Fn(&Checkout) -> bool, told: fn(GitFacts) -> bool| {
            self.checkout(mount, path).is_some_and(|checkout| says(&checkout))
                || self.told(mount, path).is_some_and(told)
        };
        if names::is_secret(inner, is_folder)
            && (!git(&|checkout| checkout.tracks(repos, path), |told| told.tracks)
                || self.paths.is_held(path))
        {
            return Some((Verdict::Deny, Cause::Secret));
        }
        (access != Access::Read
            && (names::starts_programs(inner)
                || self.is_in_git(mount, path)
                || git(&|checkout| checkout.runs(repos, path), |told| told.runs)))
        .then_some((Verdict::Ask, Cause::StartsPrograms))
    }

    fn is_in_git(&self, mount: &Mount, path: &Path) -> bool {
        names::is_in_git(mount.inner(path))
            || self.checkout(mount, path).is_some_and(|checkout| checkout.is_internal(path))
            || self.told(mount, path).is_some_and(|told| told.is_internal)
    }

    /// What a guest says of a path, if it is in one.
    fn told(&self, mount: &Mount, path: &Path) -> Option<GitFacts> {
        #[cfg(feature = "guest")]
        if let Some(guest) = self.paths.guest.as_ref().filter(|_| mount.is_guest()) {
            return Some(
                *self.told.lock().entry(path.into()).or_insert_with(|| guest.git_facts(path)),
            );
        }
        None
    }

    /// What a guest tells its host.
    #[cfg(feature = "guest")]
    pub(crate) fn git_facts(&self, path: &Path) -> GitFacts {
        let paths = &self.paths;
        let checkout = self.checkouts.around(&self.paths.mounts, path);
        checkout.map_or_else(GitFacts::default, |checkout| GitFacts {
            tracks: [false, true].into_iter().any(|is_folder| names::is_secret(path, is_folder))
                && checkout.tracks(&paths.repos, path)
                && !paths.is_held(path),
            runs: checkout.runs(&paths.repos, path),
            is_internal: checkout.is_internal(path),
        })
    }

    fn checkout(&self, mount: &Mount, path: &Path) -> Option<Arc<Checkout>> {
        mount.on_disk.then(|| self.checkouts.around(&self.paths.mounts, path))?
    }
}

#[cfg(feature = "commands")]
impl Evaluator {
    /// The same, but with nothing remembered about the disk.
    pub(crate) fn afresh(&self) -> Evaluator {
        Evaluator::new(
            self.paths.clone(),
            self.rules.clone(),
            self.confined.clone(),
            self.saved.clone(),
        )
    }

    pub(crate) fn confinement(&self) -> Option<&Path> {
        self.confined.last().map(PathBuf::as_path)
    }

    pub(crate) fn checkout_at(&self, folder: &Path) -> Option<Arc<Checkout>> {
        self.checkouts.around(&self.paths.mounts, &folder.join(".git"))
    }

    /// The files outside its repository that git reads when it runs in `folder`.
    pub(crate) fn git_files(&self, folder: &Path) -> Vec<PathBuf> {
        self.checkout_at(folder)
            .map(|checkout| checkout.outside_files(&self.paths))
            .unwrap_or_default()
    }

    /// Keeps secrets secret from now on, since a command could make git claim to track them.
    pub(crate) fn hold_secrets<'a>(&self, secrets: impl Iterator<Item = &'a Path>) {
        self.paths.repos.held.lock().extend(secrets.map(Path::to_owned));
    }

    /// If git has come to claim a secret, keeps it secret for later processes too, and says so.
    pub(crate) fn hold_if_tracked(&self, path: &Path) -> bool {
        let checkout = self.checkouts.around(&self.paths.mounts, path);
        let tracked = checkout.is_some_and(|checkout| checkout.tracks(&self.paths.repos, path));
        tracked && self.paths.mark_held(path)
    }
}

/// Deny beats ask, ask beats allow, and an ask rule never loosens a default that denies.
pub(super) fn by_rules(matched: Matched<'_>, default: impl FnOnce() -> Ruling) -> Ruling {
    let by = |verdict, rule: &Arc<Rule>| (verdict, Cause::Rule(verdict, rule.clone()));
    if let Some(rule) = matched.deny {
        return by(Verdict::Deny, rule);
    }
    let otherwise = matched.allow.map_or_else(default, |rule| by(Verdict::Allow, rule));
    match matched.ask {
        Some(rule) if otherwise.0 != Verdict::Deny => by(Verdict::Ask, rule),
        _ => otherwise,
    }
}
