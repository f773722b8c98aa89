use std::{mem::take, path::PathBuf, sync::Arc};

use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::{
    Listener, Rewrite, Runtime, Shared, ToolSource,
    catalog::Catalog,
    import_filter::ImportFilter,
    queue::{Order, Queue},
    register::register_all,
    select,
};
use crate::{
    Error, IntoTool, Limits, Result, SharedTool,
    call::{path, secrets::Mask},
    policy::{
        AnyApprover, Approver, Mode, Policy, Rule, Rules, WorkspacePaths, rules::CompiledRules,
    },
    store::{Mount, Mounts, SavedOutput, Scratch},
};

/// Mounts a guest, once all else has been set.
#[cfg(feature = "guest")]
type Invite =
    Box<dyn FnOnce(&mut Builder) -> Result<Arc<dyn crate::runtime::Deputy>> + Send + Sync>;

/// Tools that are made from what some folders hold, which can be read only once the workspace is open.
pub(crate) struct Discovery {
    pub(crate) folders: Vec<PathBuf>,
    /// Adds the mounts that the folders need.
    pub(crate) mount: fn(&[PathBuf], &mut Vec<Mount>),
    /// Adds the tools, and gives a warning for each thing that it left out.
    pub(crate) install:
        fn(&[PathBuf], &crate::policy::Evaluator, &mut Vec<SharedTool>) -> Vec<Error>,
}

/// Configures a [`Runtime`]. Mistakes are reported by [`build`](Builder::build).
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) mounts: Vec<Mount>,
    #[cfg(feature = "guest")]
    pub(crate) guest: Option<Invite>,
    pub(crate) cwd: Option<PathBuf>,
    strict_paths: bool,
    state_dir: Option<PathBuf>,
    sealed: Vec<PathBuf>,
    pub(crate) tools: Vec<SharedTool>,
    pub(crate) supplies: Vec<ToolSource>,
    include: Vec<String>,
    exclude: Vec<String>,
    opt_in: Vec<String>,
    call_unlisted: bool,
    pub(crate) rules: Rules,
    /// Names of tools and groups that must exist, each with the place that it was read from.
    pub(crate) references: Vec<(String, String)>,
    pub(crate) limits: Limits,
    policies: Vec<Box<dyn Policy>>,
    rewrites: Vec<Box<Rewrite>>,
    approver: Option<Arc<dyn AnyApprover>>,
    listeners: Vec<Box<dyn Listener>>,
    secrets: Vec<(String, String)>,
    #[cfg(feature = "journal")]
    storage: crate::journal::Storage,
    parks_asks: bool,
    pub(crate) discovery: Option<Discovery>,
    #[cfg(feature = "commands")]
    executor: Option<Arc<dyn crate::exec::Executor>>,
    #[cfg(feature = "commands")]
    pub(crate) sandbox: crate::exec::Settings,
}

opaque!(Builder);

impl Builder {
    /// Mounts a local folder and makes it the working directory.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Builder {
        self.workspace = Some(folder.into());
        self
    }

    /// Adds a mount to the workspace.
    pub fn mount(mut self, mount: Mount) -> Builder {
        self.mounts.push(mount);
        self
    }

    /// Sets the working directory. By default it is the workspace folder, or else the first mount,
    /// and a relative path starts from there.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Builder {
        self.cwd = Some(folder.into());
        self
    }

    /// Sets whether absolute paths are refused, even inside the workspace. Off by default.
    pub fn strict_paths(mut self, yes: bool) -> Builder {
        self.strict_paths = yes;
        self
    }

    /// Keeps haft's own files, such as saved output, in this folder, which is made when first
    /// needed and closed to tools. Otherwise they last only as long as the runtime.
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Builder {
        self.state_dir = Some(folder.into());
        self
    }

    /// Marks a local file as your configuration, which no rule lets a call change.
    pub fn seal(mut self, file: impl Into<PathBuf>) -> Builder {
        self.sealed.push(file.into());
        self
    }

    /// Adds a tool.
    pub fn tool<Sort>(mut self, tool: impl IntoTool<Sort>) -> Builder {
        self.tools.push(tool.into_tool());
        self
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = SharedTool>) -> Builder {
        self.tools.extend(tools);
        self
    }

    /// Keeps only these of the tools added: names, categories, `base` or `all`. It replaces any
    /// earlier list.
    pub fn include(mut self, names: impl IntoIterator<Item: Into<String>>) -> Builder {
        self.include = names.into_iter().map(Into::into).collect();
        self
    }

    /// Leaves out these of the tools added. A tool that is included by its own name stays, even if
    /// its group is excluded.
    pub fn exclude(mut self, names: impl IntoIterator<Item: Into<String>>) -> Builder {
        self.exclude.extend(names.into_iter().map(Into::into));
        self
    }

    /// Leaves out these tools or groups for as long as no list is given to
    /// [`include`](Builder::include).
    #[doc(hidden)]
    pub fn opt_in(mut self, names: impl IntoIterator<Item: Into<String>>) -> Builder {
        self.opt_in.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets whether tools that were left out can still be called by name. Off by default.
    #[doc(hidden)]
    pub fn call_unlisted(mut self, yes: bool) -> Builder {
        self.call_unlisted = yes;
        self
    }

    /// Replaces the mode and every rule so far.
    pub fn rules(mut self, rules: Rules) -> Builder {
        self.rules = rules;
        self
    }

    /// Sets the mode, which is [`Mode::Workspace`] by default.
    pub fn mode(mut self, mode: Mode) -> Builder {
        self.rules = self.rules.with_mode(mode);
        self
    }

    /// Adds a rule, as [`Rules::allow`] does.
    pub fn allow(mut self, rule: impl Into<Rule>) -> Builder {
        self.rules = self.rules.allow(rule);
        self
    }

    /// Adds a rule, as [`Rules::ask`] does.
    pub fn ask(mut self, rule: impl Into<Rule>) -> Builder {
        self.rules = self.rules.ask(rule);
        self
    }

    /// Adds a rule, as [`Rules::deny`] does.
    pub fn deny(mut self, rule: impl Into<Rule>) -> Builder {
        self.rules = self.rules.deny(rule);
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Builder {
        self.limits = limits;
        self
    }

    /// Adds a check of your own on every call.
    pub fn policy(mut self, policy: impl Policy) -> Builder {
        self.policies.push(Box::new(policy));
        self
    }

    /// Adds a function that is given the tool's name and may change the arguments, after they are
    /// repaired and before they are validated and decided.
    ///
    /// It also sees arguments that a reviewer has edited, so running it twice should do no harm.
    pub fn rewrite(
        mut self,
        rewrite: impl Fn(&str, &mut Map<String, Value>) + Send + Sync + 'static,
    ) -> Builder {
        self.rewrites.push(Box::new(rewrite));
        self
    }

    /// Sets who is asked for approval. With nobody, such a call ends as `approval_required`.
    pub fn approver(mut self, approver: impl Approver) -> Builder {
        self.approver = Some(Arc::new(approver));
        self
    }

    /// Adds a listener.
    pub fn listener(mut self, listener: impl Listener) -> Builder {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Shows `value` as `[secret:NAME]` in results, asks, events and logs, and refuses any call
    /// that would write that mask somewhere. It must have four characters or more.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Builder {
        self.secrets.push((name.into(), value.into()));
        self
    }

    /// Sets where the journal is kept: by default, in the state folder.
    #[cfg(feature = "journal")]
    pub fn journal(mut self, storage: crate::journal::Storage) -> Builder {
        self.storage = storage;
        self
    }

    /// Sets whether an ask that nobody is there to answer is left in the journal, for `haft
    /// approve` or [`Runtime::answer`]. Off by default. The journal must be on the disk.
    #[cfg(feature = "journal")]
    pub fn park_asks(mut self, yes: bool) -> Builder {
        self.parks_asks = yes;
        self
    }

    /// Sets what runs commands. On Linux that is the sandbox by default.
    #[cfg(feature = "commands")]
    pub fn executor(mut self, executor: impl crate::exec::Executor) -> Builder {
        self.executor = Some(Arc::new(executor));
        self
    }

    /// Sets the shell, and what every command gets beyond the defaults.
    #[cfg(feature = "commands")]
    pub fn sandbox(mut self, settings: crate::exec::Settings) -> Builder {
        self.sandbox = settings;
        self
    }

    /// Checks every name of a tool, and takes out the tools, each with whether it is listed.
    fn choose(&mut self, mounts: &Mounts) -> Result<(Vec<(SharedTool, bool)>, ImportFilter)> {
        let servers = self.supplies.iter().flat_map(|supply| supply.servers.clone()).collect();
        let mut filter = ImportFilter::new(servers, self.call_unlisted)?;
        let mut tools = take(&mut self.tools);
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.spec().priority()));
        let specs: Vec<_> = tools.iter().map(SharedTool::spec).collect();
        for (name, origin) in self.references.drain(..) {
            if filter.pattern(&name, &specs).is_none() {
                select(&specs, &[name], &[]).map_err(|error| error.about(origin))?;
            }
        }
        // A slip here would quietly switch a safeguard off.
        let names: Vec<&str> = specs.iter().map(|spec| spec.name()).collect();
        let is_known = |name: &&String| {
            name.contains(['*', '?', '[', '{'])
                || specs.iter().any(|spec| spec.answers_to(name))
                || filter.could_be(name)
        };
        if let Some(name) = self.rules.need_approval.iter().find(|name| !is_known(name)) {
            return Err(Error::invalid(crate::wording::unknown("tool", name, &names))
                .about("require_approval"));
        }

        let takes_all = self.include.is_empty();
        filter.take(&mut self.include, &mut self.exclude, &specs)?;
        if takes_all {
            self.exclude.append(&mut self.opt_in);
        }
        let takes_any = takes_all || !self.include.is_empty();
        let chosen = select(&specs, &self.include, &self.exclude)?;
        let listed = |(tool, is_chosen): (SharedTool, bool)| {
            let name = tool.spec().name();
            let lack = mounts.lack(tool.spec().need);
            if let Some(lack) = lack.filter(|_| self.include.iter().any(|it| it == name)) {
                return Err(Error::invalid(format!(
                    "The tool `{name}` cannot work in this workspace: {lack}. Leave it out."
                )));
            }
            let is_listed = takes_any && is_chosen && tool.spec().ready && lack.is_none();
            Ok((tool, is_listed))
        };
        Ok((tools.into_iter().zip(chosen).map(listed).collect::<Result<_>>()?, filter))
    }

    /// Opens the workspace, and checks the tools, rules and limits.
    pub fn build(mut self) -> Result<Runtime> {
        self.limits.check()?;
        let limits = Arc::new(self.limits.clone());
        #[cfg(feature = "guest")]
        let guest = self.guest.take().map(|invite| invite(&mut self)).transpose()?;
        // A command's log has to be a real file, and the journal can outgrow memory.
        let is_local = self.workspace.is_some() || self.mounts.iter().any(Mount::is_a_disk);
        let scratch = (cfg!(any(feature = "commands", feature = "journal"))
            && is_local
            && self.state_dir.is_none())
        .then(Scratch::new)
        .flatten();
        let state_dir =
            self.state_dir.as_deref().or(scratch.as_ref().map(Scratch::path)).map(path::real);
        let saved = Arc::new(SavedOutput::new(state_dir.as_deref()));

        if let Some(folder) = self.workspace.take() {
            let own = Mount::local(folder).map_err(|e| e.about("The workspace"))?;
            // A mount of the same folder may make it read-only.
            let same = self.mounts.iter().position(|it| it.on_disk && it.path == own.path);
            let own = same.map_or(own, |index| self.mounts.remove(index));
            self.mounts.insert(0, own);
        }
        let first = self.mounts.first().map_or("/".into(), |mount| mount.path.clone());
        if let Some(discovery) = &self.discovery {
            (discovery.mount)(&discovery.folders, &mut self.mounts);
        }
        self.mounts.push(saved.mount.clone());
        let mut mounts = Mounts::new(take(&mut self.mounts))?;
        let cwd = match self.cwd.take() {
            Some(cwd) => {
                let cwd = mounts.resolve(&path::absolute(&first, &cwd)?, true)?.path;
                mounts.settle_in(&cwd).map(|()| cwd)?
            }
            None => first.clone(),
        };
        let paths = WorkspacePaths::new(mounts, cwd, self.strict_paths, state_dir, &self.sealed);
        #[cfg(feature = "commands")]
        let paths = paths.with_commands(self.executor.take(), take(&mut self.sandbox));
        #[cfg(feature = "guest")]
        let paths = paths.with_guest(guest.clone().map(|guest| guest as _));
        let book = Arc::new(CompiledRules::new(self.rules.clone(), &paths.cwd)?);
        let paths = Arc::new(paths);
        let mut discovery_problems = Vec::new();
        if let Some(discovery) = &self.discovery {
            // No caller has saved any output yet, so any one's folder will do.
            let saved =
                saved.folder(&paths.mounts.identity(&paths.cwd), crate::call::DEFAULT_CALLER);
            let evaluator =
                crate::policy::Evaluator::new(paths.clone(), book.clone(), Vec::new(), saved);
            discovery_problems =
                (discovery.install)(&discovery.folders, &evaluator, &mut self.tools);
        }

        let (own, filter) = self.choose(&paths.mounts)?;
        let own = register_all(own, &paths, &limits)?;
        let catalog = Catalog::new(own, self.supplies, filter, paths.clone(), limits.clone());

        let mask = Arc::new(Mask::new(&self.secrets)?);
        #[cfg(feature = "journal")]
        let journal = {
            let mounts = paths.mounts.clone();
            let mask = mask.clone();
            let limits = limits.clone();
            let saved = saved.clone();
            let setting = crate::journal::Setting {
                state_dir: paths.state_dir.as_deref(),
                root: first,
                mounts,
                dir_cache: paths.dir_cache.clone(),
                mask,
                limits,
                saved,
            };
            let journal = crate::journal::Journal::open(self.storage, setting);
            self.parks_asks &= journal.as_ref().is_some_and(|journal| journal.is_shared());
            journal.map(Arc::new)
        };

        Ok(Runtime(Arc::new(Shared {
            catalog,
            rules: book.into(),
            #[cfg(feature = "files")]
            index: crate::search::Index::new(
                paths.mounts.clone(),
                paths.dir_cache.clone(),
                limits.index_bytes,
            ),
            paths,
            policies: self.policies,
            rewrites: self.rewrites,
            approver: self.approver,
            listeners: self.listeners,
            mask,
            saved,
            #[cfg(feature = "journal")]
            journal,
            #[cfg(feature = "guest")]
            guest,
            parks_asks: self.parks_asks,
            discovery_problems,
            _scratch: scratch,
            callers: Default::default(),
            queue: Arc::new(Queue::new(Order::Arrival)),
            slots: Arc::new(Semaphore::new(limits.concurrent_calls.min(Semaphore::MAX_PERMITS))),
            pending: Default::default(),
            stats: Default::default(),
            limits,
        })))
    }
}
