//! The guest's side: a thread for each conversation, over a runtime that has no tools.

mod files;
mod processes;
mod state_folder;
mod watches;

use std::{
    fs::File,
    io::{self, BufReader, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;

use self::{
    processes::Processes,
    state_folder::StateFolder,
    watches::{Watches, send_contents},
};
use super::{
    delegated_policy::{DelegatedPolicy, Granted},
    wire::{
        Enforced, FileWork, FoundLines, FoundPaths, FoundSecrets, GREETING, GitFacts, Hello,
        Request, edition,
    },
};
use crate::{
    Cancel, Error, Files, Found, Output, Result, Runtime,
    call::{DEFAULT_CALLER, path},
    exec::Settings,
    guest::connection::{Channel, Connection, ConnectionOptions, WirePath, protocol_error},
    policy::{Evaluator, GitFact, Rules, WorkspacePaths, names, rules::CompiledRules},
    store::errors::being_written,
};

/// How many seconds the host may be silent. It is long, since a laptop sleeps and a job is stopped.
const TIMEOUT: u64 = 600;

/// Serves one host on standard input and output, as `haft guest` does, until it goes.
///
/// It blocks. Before it returns, it kills the host's commands and removes its own files. Only what
/// a command changed and the host has not heard of stays, for the host's next connection.
pub fn serve() -> Result<()> {
    // The standard library would look for the end of a line in all that we write.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("\n{GREETING}{}\n", edition()).as_bytes())?;
    let (accept, opened) = mpsc::channel();
    let hang_up = Box::new(|why: &str| Error::failed(format!("The host has gone: {why}.")));
    let options = ConnectionOptions { timeout: TIMEOUT, accept: Some(accept), hang_up };
    let _connection =
        Connection::start(BufReader::with_capacity(64 << 10, io::stdin()), output, options)?;

    let Ok(first) = opened.recv() else { return Ok(()) };
    let server = first.receive().and_then(|(hello, _)| Server::new(hello));
    let home = std::env::home_dir().and_then(|home| Some(path::real(&home).to_str()?.to_owned()));
    first.answer(server.as_ref().map(|_| home).map_err(Error::clone));
    thread::scope(|scope| {
        // After a refusal, too, it is for the host to hang up, once it has heard why.
        for channel in opened {
            if let Ok(server) = &server {
                // With no thread the channel is dropped, which tells the host.
                _ = thread::Builder::new()
                    .spawn_scoped(scope, move || server.attend(&Arc::new(channel)));
            }
        }
    });
    if let Ok(server) = server {
        server.leave();
    }
    Ok(())
}

pub(super) struct Server {
    pub(super) runtime: Runtime,
    root: PathBuf,
    paths: Arc<WorkspacePaths>,
    /// The rules that were last lent, which are seldom other than the next.
    rules: Mutex<Arc<CompiledRules>>,
    processes: Processes,
    watches: Watches,
    /// Without one, the runtime has a temporary folder of its own.
    state: Option<StateFolder>,
}

impl Server {
    pub(super) fn new(
        Hello { root, cwd, bounds, shell, env, read, write }: Hello,
    ) -> Result<Server> {
        let root = root.into_path();
        let about =
            |error: Error| error.about(format_args!("The guest's root, {}", root.display()));
        let real = root.canonicalize().map_err(|error| about(error.into()))?;
        if real != root {
            let real = real.display();
            return Err(about(Error::invalid(format!(
                "it leads through a link. Set it to {real}."
            ))));
        }
        let [read, write] =
            [read, write].map(|all| all.into_iter().map(WirePath::into_path).collect());
        let state = StateFolder::open(&root);
        let mut builder = Runtime::builder();
        if let Some(state) = &state {
            builder = builder.state_dir(&state.path);
        }
        let runtime = builder
            .workspace(&root)
            .cwd(cwd.into_path())
            .limits(bounds.limits())
            .sandbox(Settings { shell: shell.map(WirePath::into_path), env, read, write })
            .build()
            .map_err(|error| error.about("In the guest"))?;
        let evaluator = runtime.files_without_grant(DEFAULT_CALLER).evaluator;
        let paths = evaluator.paths.clone();
        let rules = Mutex::new(evaluator.rules.clone());
        Ok(Server {
            runtime,
            root,
            paths,
            rules,
            processes: Processes::default(),
            watches: Watches::default(),
            state,
        })
    }

    pub(super) fn leave(self) {
        let Some(state) = self.state.filter(StateFolder::claim) else { return };
        if !self.runtime.journal().is_ok_and(|journal| journal.has_unclaimed()) {
            drop(self.runtime);
            state.remove();
        }
    }

    pub(super) fn attend(&self, channel: &Arc<Channel>) {
        if let Err(error) = self.try_to_attend(channel) {
            channel.answer(Err::<(), _>(error));
        }
    }

    fn try_to_attend(&self, channel: &Arc<Channel>) -> Result<()> {
        let (request, bytes) = channel.receive()?;
        let files = |policy| self.files(policy, channel.over.clone());
        let backend = self.runtime.backend();
        let journal = self.runtime.journal()?;
        match request {
            Request::File(path, work) => {
                let path = path.into_path();
                let mut _turn = None;
                if matches!(work, FileWork::Write { .. } | FileWork::Append) {
                    let whole = self.root.join(&path);
                    _turn = Some(journal.lock(&[&whole]));
                    if !journal.claim(&whole, matches!(work, FileWork::Write { .. }))? {
                        return Err(being_written());
                    }
                }
                let (store, _) = self.paths.mounts.local(&self.root).expect("it is mounted");
                files::work(store, &path, work, &bytes, channel)?;
            }
            Request::Find(policy, query) => {
                let Found { paths, total, notes } = backend.find(&files(policy)?, &query)?;
                let paths = paths.into_iter().map(WirePath::of).collect();
                channel.answer(Ok(FoundPaths { paths, total, notes }));
            }
            Request::Grep(policy, query) => {
                let Output { text, notes, data, .. } = backend.grep(&files(policy)?, &query)?;
                channel.answer(Ok(FoundLines { text, notes, data }));
            }
            Request::GitFacts(path) => channel.answer(self.git_facts(&path.into_path())),
            Request::HasClaim(maker, path) => {
                channel.answer(Ok(self.paths.claims.has(&maker, &path.into_path())));
            }
            Request::AddClaim(maker, path) => {
                self.paths.claims.add(&maker, &path.into_path());
                channel.answer(Ok(()));
            }
            Request::GitEffects(cwd, need) => {
                let effects = backend.git_effects(&cwd.into_path(), &need.into())?;
                channel.answer(Ok(Vec::from_iter(effects.iter().filter_map(Granted::of))));
            }
            Request::CheckGit(folder) => channel.answer(backend.check_git(&folder.into_path())),
            Request::Guarantees => channel.answer(backend.guarantees().map(Enforced)),
            Request::Secrets => {
                let files = self.runtime.files_without_grant("");
                files.look_for_secrets();
                channel.answer(Ok(FoundSecrets::from(files.survey.secrets(&files.evaluator))));
            }
            Request::Launch(policy, launch, watch) => {
                let watching = self.watches.get(watch)?;
                self.processes.launch(
                    backend,
                    &files(policy)?,
                    &launch.into(),
                    &watching,
                    channel,
                )?;
            }
            Request::Process(id, work) => self.processes.work(id, work, &bytes, channel)?,
            Request::Watch { policy, serial, oversight } => {
                self.watches.keep(journal, &files(policy)?, serial, oversight, channel);
            }
            Request::Export { serial, has_ended } => {
                channel.answer(self.watches.export(journal, serial, has_ended))
            }
            Request::Contents(wanted) => send_contents(journal, &wanted, channel)?,
            Request::Release(serial) => channel.answer(self.watches.release(journal, serial)),
            Request::Forget(caller) => self.runtime.forget(&caller),
        }
        Ok(())
    }

    fn git_facts(&self, path: &Path) -> Result<GitFacts> {
        let mount = self.paths.mounts.find(path).ok_or_else(protocol_error)?;
        let facts = self.runtime.backend().facts();
        let says =
            |fact| facts.git_says(mount, path, fact).map_err(|error| error.message().to_owned());
        // The index is read only if the answer matters.
        let may_be_key = (names::is_secret(path, false) || names::is_secret(path, true))
            && !self.paths.sticky_secrets.contains(path);
        Ok(GitFacts {
            is_committed_key: if may_be_key { says(GitFact::Tracked) } else { Ok(false) },
            is_runnable: says(GitFact::Runnable),
            is_internal: says(GitFact::Internal),
        })
    }

    /// The guest's files as the host's call has them.
    fn files(&self, mut policy: DelegatedPolicy, cancel: Cancel) -> Result<Files> {
        for path in policy.sticky_secrets.drain(..) {
            self.paths.sticky_secrets.add([&*path.into_path()]);
        }
        let rules = self.compile(policy.rules())?;
        let confined = policy.confined.drain(..).map(WirePath::into_path).collect();
        let ungranted = self.runtime.files_without_grant(&policy.maker.caller);
        ungranted.look_for_secrets();
        let maker = policy.maker.clone();
        Ok(Files {
            limits: Arc::new(policy.bounds.limits()),
            grant: Arc::new(policy.grant()),
            evaluator: Arc::new(Evaluator {
                rules,
                confined,
                maker,
                ..Evaluator::clone(&ungranted.evaluator)
            }),
            cancel,
            ..ungranted
        })
    }

    fn compile(&self, rules: Rules) -> Result<Arc<CompiledRules>> {
        let mut latest = self.rules.lock();
        if latest.source != rules {
            *latest = Arc::new(CompiledRules::new(rules, &self.paths.cwd)?);
        }
        Ok(latest.clone())
    }
}
