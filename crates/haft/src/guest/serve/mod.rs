//! The guest's side: a thread for each conversation, over a runtime that has no tools.

mod files;
mod processes;

use std::{
    fs::File,
    io::{self, BufReader, Write},
    os::fd::AsFd,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;

use self::processes::Processes;
use super::{
    Mandate,
    mandate::Granted,
    wire::{Enforced, Found, GREETING, Hello, Request, edition},
};
use crate::{
    Cancel, Error, Files, Output, Result, Runtime,
    effect::GitNeed,
    exec::Settings,
    journal::Sight,
    link::{Conversation, Link, Manner, Name, nonsense},
    path,
    policy::Judge,
    rules::Rulebook,
    tools::Search,
};

/// How many seconds the host may be silent. It is long, since a laptop sleeps and a job is stopped.
const PATIENCE: u64 = 600;

/// Serves one host on standard input and output, as `haft guest` does, until it goes.
///
/// It blocks. Before it returns, it kills the host's commands and removes its own files.
pub fn serve() -> Result<()> {
    // The standard library would look for the end of a line in all that we write.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("\n{GREETING}{}\n", edition()).as_bytes())?;
    let (accept, opened) = mpsc::channel();
    let hang_up = Box::new(|why: &str| Error::failed(format!("The host has gone: {why}.")));
    let manner = Manner { patience: PATIENCE, accept: Some(accept), hang_up };
    let _link = Link::start(BufReader::with_capacity(64 << 10, io::stdin()), output, manner)?;

    let Ok(first) = opened.recv() else { return Ok(()) };
    let server = first.receive().and_then(|(hello, _)| Server::new(hello));
    let home = std::env::home_dir().and_then(|home| Some(path::real(&home).to_str()?.to_owned()));
    first.answer(server.as_ref().map(|_| home).map_err(Error::clone));
    thread::scope(|scope| {
        // After a refusal, too, it is for the host to hang up, once it has heard why.
        for conversation in opened {
            if let Ok(server) = &server {
                _ = thread::Builder::new()
                    .spawn_scoped(scope, move || server.attend(&conversation));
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
    book: Mutex<Arc<Rulebook>>,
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
        let [read, write] = [read, write].map(|all| all.into_iter().map(Name::into_path).collect());
        let runtime = Runtime::builder()
            .workspace(&root)
            .cwd(cwd.into_path())
            .limits(bounds.limits())
            .sandbox(Settings { shell: shell.map(Name::into_path), env, read, write })
            .build()
            .map_err(|error| error.about("In the guest"))?;
        let plain = runtime.files_without_grant(crate::call::DEFAULT_CALLER);
        let book = Mutex::new(plain.judge.book.clone());
        Ok(Server { runtime, root, plain, book, processes: Processes::default() })
    }

    fn attend(&self, conversation: &Conversation) {
        if let Err(error) = self.try_to_attend(conversation) {
            conversation.answer(Err::<(), _>(error));
        }
    }

    fn try_to_attend(&self, conversation: &Conversation) -> Result<()> {
        let (request, bytes) = conversation.receive()?;
        let files = |mandate| self.files(mandate, conversation.over.clone());
        match request {
            Request::File(path, work) => {
                let (store, _) = self.plain.mounts().local(&self.root).expect("it is mounted");
                files::work(store, &path.into_path(), work, &bytes, conversation)?;
            }
            Request::Search(mandate, search) => {
                let search: Search = serde_json::from_value(search).map_err(|_| nonsense())?;
                let Output { text, notes, data, .. } = search.here(&files(mandate)?)?;
                conversation.answer(Ok(Found { text, notes, data }));
            }
            Request::GitFacts(path) => {
                conversation.answer(Ok(self.plain.judge.afresh().git_facts(&path.into_path())));
            }
            Request::GitNeeds(mandate, cwd, remote) => {
                let need =
                    remote.map_or(GitNeed::Config, |(name, push)| GitNeed::Remote { name, push });
                let effects = files(mandate)?.judge.git_effects(&cwd.into_path(), &need)?;
                conversation.answer(Ok(Vec::from_iter(effects.iter().filter_map(Granted::of))));
            }
            Request::Guarantees => conversation.answer(Ok(Enforced(self.runtime.guarantees()))),
            Request::Launch(mandate, launch) => {
                self.processes.launch(&files(mandate)?, launch, conversation)?;
            }
            Request::Process(id, work) => self.processes.work(id, work, &bytes, conversation)?,
            Request::Track(mandate, trusts_git) => {
                let sight = |mandate, trusts_git| {
                    let mandate = serde_json::from_value(mandate).map_err(|_| nonsense())?;
                    Ok(Sight { trusts_git, ..Sight::of(&files(mandate)?) })
                };
                self.runtime.own_journal()?.track_for_host(
                    conversation,
                    (mandate, trusts_git),
                    sight,
                )?;
            }
            Request::Forget(caller) => self.runtime.forget(&caller),
        }
        Ok(())
    }

    fn files(&self, mut mandate: Mandate, cancel: Cancel) -> Result<Files> {
        let usual = self.runtime.files_without_grant(&mandate.caller);
        let rules = mandate.rules()?;
        let site = usual.judge.site.clone();
        let book = {
            let mut book = self.book.lock();
            if book.source != rules {
                *book = Arc::new(Rulebook::new(rules, &site.cwd)?);
            }
            book.clone()
        };
        for path in mandate.held.drain(..) {
            _ = site.mark_held(&path.into_path());
        }
        let confined = mandate.confined.drain(..).map(Name::into_path).collect();
        Ok(Files {
            limits: Arc::new(mandate.bounds.limits()),
            grant: Arc::new(mandate.grant(&book.source)),
            judge: Arc::new(Judge::new(site, book, confined, usual.caller.saved.clone())),
            cancel,
            ..usual
        })
    }
}
