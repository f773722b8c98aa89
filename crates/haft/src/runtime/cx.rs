use std::{
    any::Any,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Scope;
use crate::{
    Call, Cancel, Effects, Error, ErrorKind, Files, Limits, Outcome, Output, Plan, Result,
    policy::{Answer, Inquiry},
    workspace::ExpectedVersions,
};

/// How long a change is planned again and again while it conflicts with files that stay the same.
/// If they differ each time, other processes are getting in first, and the call's time limit applies.
const CONTENTION: Duration = Duration::from_secs(5);

/// The bounds on the longest pause before a change is planned again.
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_secs(1));

/// How many times one change may turn out to need more effects.
const MAX_REQUESTS: usize = 8;

/// Something that keeps its effect until it is dropped.
pub(crate) type Hold = Box<dyn Any + Send + Sync>;

/// The way from a running tool back into the runtime.
pub(crate) trait Host: Send + Sync {
    fn id(&self) -> &str;
    fn caller(&self) -> &str;
    fn limits(&self) -> &Limits;
    fn cancel(&self) -> &Cancel;
    /// The files, under what has been granted so far.
    fn files(&self) -> Files;
    /// Keeps the call's place in the queue for a thread that may outlive its future.
    fn lease(&self) -> Hold;
    /// Passes the point after which a timeout or cancellation has to wait for the result.
    fn begin_commit(&self) -> Result<Hold>;
    /// Spends the approval of the versions that were previewed.
    fn committed(&self);
    /// Where the call's changes are recorded, if anywhere.
    #[cfg(feature = "journal")]
    fn recorder(&self) -> Option<crate::workspace::Recorder>;
    #[cfg(feature = "guest")]
    fn guest(&self) -> Option<Arc<dyn super::Deputy>>;
    #[cfg(feature = "files")]
    fn index(&self) -> Arc<crate::search::Index>;
    /// Adds a note to the call's result.
    fn note(&self, note: String);
    /// Notes that running the call again would repeat something outside the workspace.
    fn acted(&self);
    fn progress(&self, message: &str);
    /// The tool of one of the call's steps, if it is a pipeline.
    fn step(&self, index: usize) -> Option<&crate::Spec>;
    /// Whether anyone would hear of its progress.
    fn has_listener(&self) -> bool;
    /// Asks the user. Values that fit the form come as an [`Answer::Edit`].
    fn inquire<'a>(&'a self, inquiry: &'a Inquiry) -> BoxFuture<'a, Answer>;
    fn request(
        self: Arc<Self>,
        effects: Effects,
        preview: (String, ExpectedVersions),
    ) -> BoxFuture<'static, Result<()>>;
    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Outcome>;
    /// Runs one turn of the helper that has this scope.
    fn batch(
        self: Arc<Self>,
        calls: Vec<Call>,
        scope: Arc<Scope>,
    ) -> BoxFuture<'static, Vec<Outcome>>;
    /// What was offered to whoever is behind this call.
    fn scope(&self) -> Arc<Scope>;
    /// Advice for the system prompt of a helper that has this scope.
    fn guidance(&self, scope: &Scope) -> String;
}

/// A running call's only way to the workspace and to other tools.
///
/// It allows what the call's [`Effects`] declare and the policy permits. If the effects are
/// unknown, each file is requested as it is used. Clones stop working when the call ends.
///
/// It cannot confine Rust code that goes round it, such as a call to `std::fs`.
#[derive(Clone)]
pub struct Cx {
    host: Arc<dyn Host>,
    preview: Option<Arc<Previewing>>,
}

opaque!(Cx);

/// A preview runs before the grant exists, so it brings its own.
struct Previewing {
    files: Files,
    versions: Mutex<ExpectedVersions>,
    wanted: Mutex<Option<Effects>>,
}

/// How far one try at a change got.
enum Attempt<T> {
    Done(Result<T>, Hold),
    Wants(Effects, (String, ExpectedVersions)),
}

impl Cx {
    pub(crate) fn new(host: Arc<dyn Host>) -> Cx {
        Cx { host, preview: None }
    }

    pub(crate) fn for_preview(host: Arc<dyn Host>, files: Files) -> Cx {
        Cx {
            host,
            preview: Some(Arc::new(Previewing {
                files,
                versions: Mutex::default(),
                wanted: Mutex::default(),
            })),
        }
    }

    /// The versions of the files that were previewed, and any effects that the run will request.
    pub(crate) fn previewed(&self) -> (ExpectedVersions, Option<Effects>) {
        self.preview
            .as_ref()
            .map(|preview| (preview.versions.lock().clone(), preview.wanted.lock().take()))
            .unwrap_or_default()
    }

    /// The id of the call.
    pub fn id(&self) -> &str {
        self.host.id()
    }

    /// Who made the call.
    pub fn caller(&self) -> &str {
        self.host.caller()
    }

    /// The limits that apply to this tool.
    pub fn limits(&self) -> &Limits {
        self.host.limits()
    }

    /// Whether the call has been cancelled, has run out of time or has ended. Long work on a
    /// blocking thread should look now and then.
    pub fn is_cancelled(&self) -> bool {
        self.host.cancel().is_cancelled()
    }

    /// Names a path as results do: from the working directory where it lies below that, and on one
    /// line. It goes by the spelling alone, and follows no link.
    pub fn show(&self, path: impl AsRef<Path>) -> String {
        let files = self.current_files();
        crate::call::path::show_given(files.evaluator.cwd(), path.as_ref())
    }

    /// Tells listeners, and an MCP client that asked, how the work is going.
    pub fn progress(&self, message: impl AsRef<str>) {
        self.host.progress(message.as_ref());
    }

    /// Asks for more effects, which are decided and scheduled like the declared ones.
    ///
    /// Call it before the first side effect: if a reviewer edits the arguments, or answers in a
    /// later request, the tool runs again from its start. Pass any error on with `?`.
    pub async fn request(&self, effects: Effects) -> Result<()> {
        self.request_showing(effects, String::new()).await
    }

    pub(crate) async fn request_showing(&self, effects: Effects, preview: String) -> Result<()> {
        self.forbid_in_preview()?;
        self.host.clone().request(effects, (preview, ExpectedVersions::new())).await
    }

    /// Calls another tool for the same caller, through the same checks as any call. The effects
    /// must include [`delegate`](Effects::delegate), or be unknown.
    pub async fn call(&self, call: Call) -> Outcome {
        match self.forbid_in_preview() {
            Ok(()) => self.host.clone().call(call).await,
            Err(error) => Outcome::refused(call, error),
        }
    }

    /// Like [`call`](Cx::call), for the calls of one turn, which can name only tools in `scope`.
    pub(crate) fn batch(
        &self,
        calls: Vec<Call>,
        scope: Arc<Scope>,
    ) -> BoxFuture<'static, Vec<Outcome>> {
        self.host.clone().batch(calls, scope)
    }

    /// Runs `work` on a thread where it may block.
    pub async fn files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_a_thread(move |files| files.unbroken(|| work(files))).await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.current_files();
        let lease = self.host.lease();
        let span = tracing::Span::current();
        let thread = tokio::task::spawn_blocking(move || {
            let _held = (lease, span.enter());
            files.cancel.check()?;
            work(&files)
        });
        thread.await.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(payload) => Err(Error::panicked("The tool", &*payload)),
            Err(_) => Err(Error::cancelled()),
        })
    }

    /// Reads a whole file.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = path.as_ref().to_owned();
        let files = self.current_files();
        let own = path.clone();
        let needs = if files.mounts().has_guest() {
            self.files(move |files| files.needs_to_read(&own)).await?
        } else {
            files.needs_to_read(&own)?
        };
        if let Some(effects) = needs {
            self.request(effects).await?;
        }
        self.files(move |files| files.read(path)).await
    }

    /// Reads a whole UTF-8 file, less any byte-order mark.
    pub async fn read_to_string(&self, path: impl AsRef<Path>) -> Result<String> {
        let mut text = String::from_utf8(self.read(&path).await?).map_err(|_| {
            Error::invalid("the file is not UTF-8 text.").about(path.as_ref().display())
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    /// Creates or replaces a file, and makes the folders that lead to it.
    pub async fn write(&self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Result<()> {
        let path = path.as_ref().to_owned();
        let content = content.into();
        self.change(move |plan| plan.write(&path, content.clone())).await
    }

    /// Makes the changes that `plan` describes, all or none.
    ///
    /// `plan` runs on a thread where it may block, and runs again if another process changes one
    /// of the files first. So it should do nothing but fill in the [`Plan`].
    pub async fn change<T: Send + 'static>(
        &self,
        plan: impl Fn(&mut Plan<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.forbid_in_preview()?;
        let plan = Arc::new(plan);
        for _ in 0..MAX_REQUESTS {
            let host = self.host.clone();
            let plan = plan.clone();
            match self.on_a_thread(move |files| attempt(&*host, files, &*plan)).await? {
                // The hold ends here, in the same poll that lets the tool return its result.
                Attempt::Done(result, _hold) => return result,
                Attempt::Wants(effects, preview) => {
                    self.host.clone().request(effects, preview).await?
                }
            }
        }
        Err(Error::conflict("The change keeps reaching new paths. Call again."))
    }

    /// Gives the diff of the changes that `plan` describes, and makes none. Used in
    /// [`Tool::preview`](crate::Tool::preview), it binds the approval to the files as they are.
    pub async fn preview<T>(
        &self,
        plan: impl FnOnce(&mut Plan<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Output> {
        let previewed = self.files(move |files| {
            let mut draft = Plan::new(files);
            plan(&mut draft)?;
            Ok((draft.preview(), draft.wanted()))
        });
        let ((text, versions), wanted) = previewed.await?;
        if let Some(preview) = &self.preview {
            preview.versions.lock().extend(versions);
            *preview.wanted.lock() = wanted;
        }
        Ok(Output::text(text))
    }

    pub(crate) fn current_files(&self) -> Files {
        self.preview.as_ref().map_or_else(|| self.host.files(), |preview| preview.files.clone())
    }

    /// Says in a preview what the run is going to request, so that an explanation can include it.
    pub(crate) fn will_request(&self, effects: Effects) {
        if let Some(preview) = &self.preview {
            *preview.wanted.lock() = Some(effects);
        }
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.host
    }

    pub(super) fn forbid_in_preview(&self) -> Result<()> {
        match self.preview {
            Some(_) => Err(Error::denied("A preview can only read what its call declared.")),
            None => Ok(()),
        }
    }
}

fn attempt<T>(
    host: &dyn Host,
    files: &Files,
    fill: &dyn Fn(&mut Plan<'_>) -> Result<T>,
) -> Result<Attempt<T>> {
    let mut deadline = Instant::now() + CONTENTION;
    let mut basis = Vec::new();
    let mut losses = 0;
    loop {
        let mut plan = Plan::new(files);
        let began = Instant::now();
        let planned = files.unbroken(|| fill(&mut plan));
        // Even an error tells something about a file, so it waits for the decision on that file.
        let refused = planned
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Denied | ErrorKind::Limit));
        if let Some(effects) = plan.wanted().filter(|_| !refused) {
            return Ok(Attempt::Wants(effects, plan.preview()));
        }
        let value = planned?;
        plan.check_versions()?;
        let hold = host.begin_commit()?;
        let result = commit(host, &plan);
        let has_lost = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict);
        if let Some(now) = has_lost.then(|| plan.basis()).filter(|now| *now != basis) {
            deadline = Instant::now() + CONTENTION;
            basis = now;
        }
        if !has_lost || Instant::now() > deadline {
            host.committed();
            return Ok(Attempt::Done(result.map(|()| value), hold));
        }
        drop(hold);
        // Rivals need as long as we do, which across a network is far longer than on a disk.
        losses += 1;
        let longest = (began.elapsed() * losses.min(8)).clamp(PAUSES.0, PAUSES.1);
        std::thread::sleep(longest.mul_f32(fastrand::f32()));
    }
}

fn commit(host: &dyn Host, plan: &Plan<'_>) -> Result<()> {
    #[cfg(feature = "journal")]
    if let Some(recorder) = host.recorder() {
        return plan
            .commit_recorded(&recorder)
            .map(|note| note.into_iter().for_each(|note| host.note(note)));
    }
    plan.commit()
}
