//! The guest's side: a thread for each conversation, over a runtime that has no tools.

mod files;
mod processes;

use std::{
    fs::File,
    io::{
        BufReader, Write, {self},
    },
    os::fd::AsFd,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;

use self::processes::Processes;
use super::{
    DelegatedPolicy,
    delegated_policy::Granted,
    wire::{Enforced, FoundLines, FoundPaths, GREETING, Hello, Request, edition},
};
use crate::{
    Cancel, Error, Files, Found, Output, Result, Runtime,
    call::{GitNeed, path},
    exec::Settings,
    journal::SnapshotFilter,
    link::{Channel, Link, LinkOptions, WirePath, protocol_error},
    policy::{Evaluator, rules::CompiledRules},
    search,
};

/// How many seconds the host may be silent. It is long, since a laptop sleeps and a job is stopped.
const TIMEOUT: u64 = 600;

/// Serves one host on standard input and output, as `haft guest` does, until it goes.
///
/// It blocks. Before it returns, it kills the host's commands and removes its own files.
pub fn serve() -> Result<()> {
    // The standard library would look for the end of a line in all that we write.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("\n{GREETING}{}\n", edition()).as_bytes())?;
    let (accept, opened) = mpsc::channel();
    let hang_up = Box::new(|why: &str| Error::failed(format!("The host has gone: {why}.")));
    let manner = LinkOptions { timeout: TIMEOUT, accept: Some(accept), hang_up };
    let _link = Link::start(BufReader::with_capacity(64 << 10, io::stdin()), output, manner)?;

    let Ok(first) = opened.recv() else { return Ok(()) };
    let server = first.receive().and_then(|(hello, _)| Server::new(hello));
    let home = std::env::home_dir().and_then(|home| Some(path::real(&home).to_str()?.to_owned()));
    first.answer(server.as_ref().map(|_| home).map_err(Error::clone));
    thread::scope(|scope| {
        // After a refusal, too, it is for the host to hang up, once it has heard why.
        for channel in opened {
            if let Ok(server) = &server {
                _ = thread::Builder::new().spawn_scoped(scope, move || server.attend(&channel));
            }
        }
    });
    Ok(())
}

struct Server {
    runtime: Runtime,
    root: PathBuf,
    /// The workspace, for a call that has been granted nothing.
    plain: Files,
    /// The rules that were last lent, which are seldom other than the next.
    rules: Mutex<Arc<CompiledRules>>,
    processes: Processes,
}

impl Server {
    fn new(Hello { root, cwd, bounds, shell, env, read, write }: Hello) -> Result<Server> {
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
        let runtime = Runtime::builder()
            .workspace(&root)
            .cwd(cwd.into_path())
            .limits(bounds.limits())
            .sandbox(Settings { shell: shell.map(WirePath::into_path), env, read, write })
            .build()
            .map_err(|error| error.about("In the guest"))?;
        let plain = runtime.files_without_grant(crate::call::DEFAULT_CALLER);
        let book = Mutex::new(plain.evaluator.rules.clone());
        Ok(Server { runtime, root, plain, rules: book, processes: Processes::default() })
    }

    fn attend(&self, channel: &Channel) {
        if let Err(error) = self.try_to_attend(channel) {
            channel.answer(Err::<(), _>(error));
        }
    }

    fn try_to_attend(&self, channel: &Channel) -> Result<()> {
        let (request, bytes) = channel.receive()?;
        let files = |policy| self.files(policy, channel.over.clone());
        match request {
            Request::File(path, work) => {
                let (store, _) = self.plain.mounts().local(&self.root).expect("it is mounted");
                files::work(store, &path.into_path(), work, &bytes, channel)?;
            }
            Request::Find(policy, query) => {
                let Found { paths, total, notes } =
                    search::find(&files(policy)?, self.runtime.index(), &query)?;
                let paths = paths.into_iter().map(WirePath::of).collect();
                channel.answer(Ok(FoundPaths { paths, total, notes }));
            }
            Request::Grep(policy, query) => {
                let Output { text, notes, data, .. } =
                    search::grep(&files(policy)?, self.runtime.index(), &query)?;
                channel.answer(Ok(FoundLines { text, notes, data }));
            }
            Request::GitFacts(path) => {
                channel.answer(Ok(self.plain.evaluator.afresh().git_facts(&path.into_path())));
            }
            Request::GitNeeds(policy, cwd, remote) => {
                let need =
                    remote.map_or(GitNeed::Config, |(name, push)| GitNeed::Remote { name, push });
                let effects = files(policy)?.evaluator.git_effects(&cwd.into_path(), &need)?;
                channel.answer(Ok(Vec::from_iter(effects.iter().filter_map(Granted::of))));
            }
            Request::Guarantees => channel.answer(Ok(Enforced(self.runtime.guarantees()))),
            Request::Launch(policy, launch) => {
                self.processes.launch(&files(policy)?, launch, channel)?;
            }
            Request::Process(id, work) => self.processes.work(id, work, &bytes, channel)?,
            Request::Track(policy, trusts_git) => {
                let filter = |policy, trusts_git| {
                    let policy = serde_json::from_value(policy).map_err(|_| protocol_error())?;
                    Ok(SnapshotFilter { trusts_git, ..SnapshotFilter::of(&files(policy)?) })
                };
                self.runtime.own_journal()?.track_for_host(
                    channel,
                    (policy, trusts_git),
                    filter,
                )?;
            }
            Request::Forget(caller) => self.runtime.forget(&caller),
        }
        Ok(())
    }

    fn files(&self, mut policy: DelegatedPolicy, cancel: Cancel) -> Result<Files> {
        let usual = self.runtime.files_without_grant(&policy.caller);
        let rules = policy.rules()?;
        let paths = usual.evaluator.paths.clone();
        let book = {
            let mut book = self.rules.lock();
            if book.source != rules {
                *book = Arc::new(CompiledRules::new(rules, &paths.cwd)?);
            }
            book.clone()
        };
        for path in policy.held.drain(..) {
            _ = paths.mark_held(&path.into_path());
        }
        let confined = policy.confined.drain(..).map(WirePath::into_path).collect();
        Ok(Files {
            limits: Arc::new(policy.bounds.limits()),
            grant: Arc::new(policy.grant(&book.source)),
            evaluator: Arc::new(Evaluator::new(paths, book, confined, usual.caller.saved.clone())),
            cancel,
            ..usual
        })
    }
}
