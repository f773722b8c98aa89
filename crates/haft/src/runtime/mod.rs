//! The one path that every call takes.

mod admit;
mod asking;
mod batch;
mod bound;
mod builder;
mod call_guard;
mod call_state;
mod catalog;
mod clock;
#[cfg(feature = "commands")]
mod commands;
mod cx;
mod deferred;
#[cfg(feature = "guest")]
mod deputy;
mod dynamic;
mod event;
mod explain;
#[cfg(feature = "journal")]
mod history;
mod host;
mod import_filter;
mod inquiry;
mod nested;
mod pipeline_resolver;
mod queue;
#[cfg(feature = "journal")]
mod record;
mod register;
mod repair;
mod review;
mod scope;
#[cfg(feature = "files")]
mod search;
mod select;
#[cfg(feature = "web")]
mod sending;
mod shared;
mod stats;
mod steps;
mod tell;
mod tool;
#[cfg(feature = "journal")]
pub(crate) mod undo;
mod validate;
#[cfg_attr(not(feature = "journal"), path = "unwatched.rs")]
mod watching;

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicUsize},
};

use parking_lot::{Mutex, RwLock};
use tokio::{sync::Semaphore, task::JoinSet};

#[cfg(feature = "commands")]
pub(crate) use self::commands::Ran;
#[cfg(feature = "commands")]
pub(crate) use self::commands::Report;
#[cfg(feature = "guest")]
pub(crate) use self::deputy::Deputy;
#[cfg(feature = "agent")]
pub use self::scope::Usage;
pub(crate) use self::{
    batch::Batch,
    builder::Discovery,
    call_state::Hooks,
    catalog::{Changes, Offer, ToolSource},
    cx::{Hold, Host},
    deferred::META_TOOLS,
    import_filter::IMPORTED,
    repair::repair,
    scope::Scope,
    select::select,
    shared::Bound,
    steps::Steps,
    validate::Validator,
    watching::Watching,
};
pub use self::{
    builder::Builder,
    cx::Cx,
    dynamic::DynamicTool,
    event::{Event, Listener, Stage},
    explain::Explanation,
    select::BASE,
    shared::{IntoTool, SharedTool},
    stats::Stat,
    tool::Tool,
};
use self::{call_guard::CallGuard, call_state::Origin, catalog::Catalog, queue::Queue};
use crate::{
    Call, Error, Limits, Outcome, Result, Spec,
    call::secrets::Mask,
    policy::{AnyApprover, Policy, Rules, WorkspacePaths, rules::CompiledRules},
    store::{SavedOutput, Scratch},
    workspace::Caller,
};

type Rewrite = dyn Fn(&str, &mut serde_json::Map<String, serde_json::Value>) + Send + Sync;

/// Runs tool calls. Clones share everything, and it is used from within a Tokio runtime.
///
/// Each call is repaired and validated, declares its effects, is decided by the policy, waits for
/// the calls that it conflicts with, is approved if need be, runs, and has its output bounded.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    catalog: Catalog,
    paths: Arc<WorkspacePaths>,
    rules: RwLock<Arc<CompiledRules>>,
    limits: Arc<Limits>,
    policies: Vec<Box<dyn Policy>>,
    rewrites: Vec<Box<Rewrite>>,
    approver: Option<Arc<dyn AnyApprover>>,
    listeners: Vec<Box<dyn Listener>>,
    mask: Arc<Mask>,
    saved: Arc<SavedOutput>,
    callers: Mutex<HashMap<Arc<str>, Arc<Caller>>>,
    queue: Arc<Queue>,
    slots: Arc<Semaphore>,
    pending: AtomicUsize,
    stats: stats::Stats,
    #[cfg(feature = "files")]
    index: Arc<crate::search::Index>,
    #[cfg(feature = "journal")]
    journal: Option<Arc<crate::journal::Journal>>,
    #[cfg(feature = "guest")]
    guest: Option<Arc<dyn crate::runtime::Deputy>>,
    /// Whether an ask that nobody is there to answer is left in the journal.
    parks_asks: bool,
    discovery_problems: Vec<Error>,
    _scratch: Option<Scratch>,
}

/// A tool as this runtime has it.
struct Registered {
    name: Arc<str>,
    tool: SharedTool,
    validator: Validator,
    limits: Arc<Limits>,
    /// The real path of the folder that it is confined to.
    folder: Option<PathBuf>,
    /// The tool of each step, if it is a pipeline.
    steps: Vec<Arc<Registered>>,
}

impl Runtime {
    /// Starts to build a runtime, with no tools and no workspace.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs one call.
    ///
    /// It waits for earlier calls that write the files it touches or use a resource that it needs,
    /// and for tools that are not parallelizable. Dropping the future cancels the call.
    pub async fn call(&self, call: Call) -> Outcome {
        self.call_with(call, Hooks::default()).await
    }

    pub(crate) async fn call_with(&self, call: Call, hooks: Hooks) -> Outcome {
        CallGuard::new(self, call, Origin::Alone(hooks)).finish().await
    }

    /// Runs the calls of one turn, and gives their outcomes in the same order.
    ///
    /// Calls that conflict run in the order given, and the rest run together. A failure does not
    /// stop the others, but [`Answer::Stop`](crate::policy::Answer::Stop) cancels them.
    pub async fn batch(&self, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        self.batch_in(Batch::new(Hooks::default(), None), calls).await
    }

    pub(crate) async fn batch_in(
        &self,
        batch: Batch,
        calls: impl IntoIterator<Item = Call>,
    ) -> Vec<Outcome> {
        let batch = Arc::new(batch);
        let start = |call| CallGuard::new(self, call, Origin::Batch(batch.clone()));
        // All have their places before any runs.
        let started: Vec<CallGuard> = calls.into_iter().map(start).collect();
        let mut outcomes: Vec<Outcome> = started.iter().map(CallGuard::abandoned).collect();
        let mut tasks = JoinSet::new();
        for (index, call) in started.into_iter().enumerate() {
            tasks.spawn(async move { (index, call.finish().await) });
        }
        while let Some(joined) = tasks.join_next().await {
            if let Ok((index, outcome)) = joined {
                outcomes[index] = outcome;
            }
        }
        outcomes
    }

    /// The tools to offer a model: by falling priority, then in the order added. Imported
    /// tools come last, and can differ from one time to the next.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Spec> {
        self.0.catalog.listed().map(|spec| &**spec)
    }

    /// The spec of a tool that can be called.
    pub fn tool(&self, name: &str) -> Option<&Spec> {
        self.0.catalog.get(name).map(|registered| registered.tool.spec())
    }

    /// The scope of an agent that is offered every listed tool.
    pub(crate) fn scope(&self) -> Arc<Scope> {
        Scope::new(self.0.catalog.listed().cloned().collect(), None)
    }

    pub(crate) fn unknown_tool(&self, name: &str) -> Error {
        let names = self.0.catalog.names();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        Error::not_found(crate::wording::unknown("tool", name, &names))
    }

    pub(crate) fn tool_changes(&self) -> Changes {
        self.0.catalog.changes()
    }

    /// The workspace under the present rules, for a process that belongs to no call.
    pub(crate) fn files_without_grant(&self, caller: &str) -> crate::Files {
        let call = Call::new("", ()).with_caller(caller);
        let call = call_state::CallState::new(self, call, Origin::Alone(Hooks::default()));
        call.files_for(call.evaluator(), Default::default())
    }

    /// The limits, which a tool may have its own in place of.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// The working directory, where relative paths start.
    pub fn cwd(&self) -> &Path {
        &self.0.paths.cwd
    }

    /// Advice for the system prompt: where the workspace is, then each tool's guidance.
    pub fn guidance(&self) -> String {
        self.guidance_for(self.cwd(), &self.scope())
    }

    pub(crate) fn guidance_for(&self, cwd: &Path, scope: &Scope) -> String {
        let paths = &self.0.paths;
        let mut lines = Vec::new();
        if paths.mounts.workspace().next().is_some() {
            lines.push(if paths.strict_paths {
                "Give paths relative to the working directory.".to_owned()
            } else {
                format!("Paths are relative to the working directory, {}.", cwd.display())
            });
            let others =
                paths.mounts.workspace().filter(|mount| !paths.cwd.starts_with(&mount.path));
            lines.extend(others.map(|mount| {
                let access = if mount.read_only { ", read-only" } else { "" };
                format!("There are more files under {}{access}.", mount.path.display())
            }));
        }
        for spec in &scope.tools {
            lines.extend(
                spec.guidance().map(|advice| format!("- {}: {}", spec.name(), advice.trim())),
            );
        }
        lines.join("\n")
    }

    /// The plan that `caller` last gave to `write_plan`, if any. The default caller is `local`.
    pub fn plan(&self, caller: &str) -> Option<crate::TaskPlan> {
        self.0.callers.lock().get(caller)?.plan()
    }

    pub(crate) fn discovery_problems(&self) -> &[Error] {
        &self.0.discovery_problems
    }

    /// The rules in force.
    pub fn rules(&self) -> Rules {
        self.0.rules.read().source.clone()
    }

    /// Replaces the rules, for every call that has not begun to run. A call whose approval was
    /// asked for under other rules is asked about again.
    pub fn set_rules(&self, rules: Rules) -> Result<()> {
        *self.0.rules.write() = Arc::new(CompiledRules::new(rules, self.cwd())?);
        Ok(())
    }

    /// The number and duration of finished calls, by tool, caller and outcome.
    pub fn stats(&self) -> Vec<Stat> {
        self.0.stats.read()
    }

    /// Drops what is kept for a caller: remembered approvals, the versions of the files that it
    /// read, its plan, its jobs, its saved output and its statistics. Call it when a conversation
    /// has ended.
    pub fn forget(&self, caller: &str) {
        self.0.stats.forget(caller);
        let known = self.0.callers.lock().remove(caller);
        if let Some(caller) = known {
            #[cfg(feature = "commands")]
            {
                caller.jobs.kill_all();
                self.0.paths.executor.forget(&caller.name);
            }
            #[cfg(feature = "guest")]
            self.0.paths.mounts.guest().inspect(|guest| guest.forget(&caller.name));
            self.0.saved.prune(&caller.saved, 0);
        }
    }

    /// Kills every command, waits for each to end and be cleaned up after, and brings the journal
    /// up to date. Call it before the process exits. Commands end with the process anyway, but then
    /// nothing checks or records what they left.
    pub async fn shutdown(&self) {
        #[cfg(feature = "commands")]
        {
            let jobs: Vec<_> =
                self.0.callers.lock().values().flat_map(|caller| caller.jobs.kill_all()).collect();
            for job in jobs {
                if job.until(std::time::Duration::from_secs(10), |status| status.is_closing).await {
                    job.until(std::time::Duration::MAX, |status| status.ended).await;
                }
            }
        }
        #[cfg(feature = "journal")]
        if let Some(journal) = self.0.journal.clone() {
            _ = tokio::task::spawn_blocking(move || journal.flush()).await;
        }
    }

    /// What can be enforced on commands here.
    #[cfg(feature = "commands")]
    pub fn guarantees(&self) -> crate::exec::Guarantees {
        self.0.paths.guarantees()
    }

    /// Connects to the [guest](Builder::guest) now, and says whether there is one. It blocks.
    #[cfg(feature = "guest")]
    #[doc(hidden)]
    pub fn reach_guest(&self) -> crate::Result<bool> {
        self.0.paths.mounts.guest().map_or(Ok(false), |guest| guest.link().map(|_| true))
    }

    #[cfg(feature = "guest")]
    pub(crate) fn own_journal(&self) -> crate::Result<&crate::journal::Journal> {
        self.0.journal.as_deref().ok_or_else(undo::no_journal)
    }

    #[cfg(all(test, any(feature = "commands", feature = "web")))]
    pub(crate) fn plain_evaluator(&self) -> crate::policy::Evaluator {
        crate::policy::Evaluator::new(
            self.0.paths.clone(),
            self.0.rules.read().clone(),
            Vec::new(),
            self.cwd().into(),
        )
    }
}

impl Shared {
    fn caller(&self, name: &str) -> Arc<Caller> {
        let mut callers = self.callers.lock();
        if let Some(caller) = callers.get(name) {
            return caller.clone();
        }
        let saved = self.saved.folder(&self.paths.mounts.identity(&self.paths.cwd), name);
        let caller = Arc::new(Caller::new(name.into(), saved));
        callers.insert(caller.name.clone(), caller.clone());
        caller
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<&str> = self.tools().map(Spec::name).collect();
        f.debug_struct("Runtime").field("cwd", &self.cwd()).field("tools", &tools).finish()
    }
}

/// Runs somebody else's code, and turns a panic in it into an error.
fn guarded<T>(who: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|payload| Err(Error::panicked(who, &*payload)))
}

/// Like [`guarded`], for a future.
async fn guarded_async<T>(who: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    use futures_util::FutureExt;

    let caught = std::panic::AssertUnwindSafe(work).catch_unwind().await;
    caught.unwrap_or_else(|payload| Err(Error::panicked(who, &*payload)))
}

impl Drop for Shared {
    fn drop(&mut self) {
        #[cfg(feature = "files")]
        self.index.close();
        #[cfg(feature = "commands")]
        self.callers.get_mut().values().for_each(|caller| _ = caller.jobs.kill_all());
    }
}
