//! The host's side: a guest as a store, and as a place to search and to run commands.

mod dial;
mod process;
mod store;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    DelegatedPolicy, Guest,
    delegated_policy::{Bounds, Granted},
    wire::{Enforced, Hello, Request},
};
use crate::{
    Effect, Error, Limits, Result,
    call::{GitNeed, path::normalize},
    exec::{Guarantees, Settings},
    link::{Channel, Link, WirePath},
    policy::{Evaluator, GitFacts, Informant, rules::CompiledRules},
    store::Distant,
};

/// After a failure to connect, the next try waits this long, so that one call makes only one.
const BACKOFF: Duration = Duration::from_secs(2);

/// A guest, which is connected to when it is needed, and again after a loss.
pub(crate) struct Remote {
    guest: Guest,
    hello: Hello,
    line: Mutex<Line>,
    failures: Arc<Failures>,
}

enum Line {
    Down(Option<(Instant, Error)>),
    Up(Arc<Link>, Known),
}

/// What has been learned of the guest over one connection.
#[derive(Default)]
struct Known {
    home: Option<String>,
    guarantees: Option<Guarantees>,
    rules: Option<Arc<CompiledRules>>,
}

/// How many times the guest has been out of reach, and why it was the last time.
#[derive(Default)]
struct Failures(Mutex<(u64, Option<Error>)>);

impl Failures {
    fn add(&self, error: Error) -> Error {
        let (count, last) = &mut *self.0.lock();
        *count += 1;
        last.insert(error).clone()
    }
}

impl Remote {
    pub(crate) fn new(guest: Guest, cwd: &Path, settings: &Settings, limits: &Limits) -> Remote {
        let value = |name, own: &Option<String>| own.clone().or_else(|| std::env::var(name).ok());
        let hello = Hello {
            root: WirePath::of(normalize(&guest.root)),
            cwd: WirePath::of(cwd),
            bounds: Bounds::of(limits),
            shell: settings.shell.as_ref().map(WirePath::of),
            env: settings.env.iter().map(|(name, own)| (name.clone(), value(name, own))).collect(),
            read: settings.read.iter().map(WirePath::of).collect(),
            write: settings.write.iter().map(WirePath::of).collect(),
        };
        Remote { guest, hello, line: Mutex::new(Line::Down(None)), failures: Arc::default() }
    }

    fn begin(&self, request: &Request) -> Result<Channel> {
        self.link()?.open(request, Vec::new())
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.begin(request)?.outcome()
    }
}

impl Distant for Remote {
    fn link(&self) -> Result<Arc<Link>> {
        let mut line = self.line.lock();
        let dialled = match &*line {
            Line::Up(link, _) if !link.is_lost() => return Ok(link.clone()),
            Line::Down(Some((when, error))) if when.elapsed() < BACKOFF => {
                return Err(self.failures.add(error.clone()));
            }
            _ => dial::dial(&self.guest.command, &self.hello, self.failures.clone()),
        };
        *line = match &dialled {
            Ok((link, home)) => {
                Line::Up(link.clone(), Known { home: home.clone(), ..Known::default() })
            }
            Err(error) => Line::Down(Some((Instant::now(), self.failures.add(error.clone())))),
        };
        dialled.map(|(link, _)| link)
    }

    fn failures(&self) -> (u64, Option<Error>) {
        self.failures.0.lock().clone()
    }

    fn track(&self, policy: Value, trusts_git: bool) -> Result<Channel> {
        self.begin(&Request::Track(policy, trusts_git))
    }

    fn forget(&self, caller: &str) {
        // A connection that is only being made knows of no caller.
        if let Some(Line::Up(link, _)) =
            self.line.try_lock_for(Duration::from_millis(10)).as_deref()
        {
            _ = link.open(&Request::Forget(caller.to_owned()), Vec::new());
        }
    }
}

impl Informant for Remote {
    fn rules(&self, book: &CompiledRules, cwd: &Path) -> Result<Arc<CompiledRules>> {
        self.link()?;
        let Line::Up(_, known) = &mut *self.line.lock() else {
            return Err(Error::failed("The guest cannot be reached."));
        };
        if let Some(same) = known.rules.as_ref().filter(|it| it.fingerprint == book.fingerprint) {
            return Ok(same.clone());
        }
        let own = CompiledRules::with_home(book.source.clone(), cwd, known.home.as_deref())?;
        Ok(known.rules.insert(Arc::new(own)).clone())
    }

    fn guarantees(&self) -> Result<Guarantees> {
        self.link()?;
        if let Line::Up(_, Known { guarantees: Some(known), .. }) = &*self.line.lock() {
            return Ok(known.clone());
        }
        let Enforced(mut found) = self.ask(&Request::Guarantees)?;
        found.reason = found.reason.map(|reason| format!("in the guest, {reason}"));
        if let Line::Up(_, known) = &mut *self.line.lock() {
            known.guarantees = Some(found.clone());
        }
        Ok(found)
    }

    fn git_facts(&self, path: &Path) -> GitFacts {
        let wary = GitFacts { tracks: false, runs: true, is_internal: false };
        self.ask(&Request::GitFacts(WirePath::of(path))).unwrap_or(wary)
    }

    fn git_needs(&self, evaluator: &Evaluator, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>> {
        let remote = match need {
            GitNeed::Config => None,
            GitNeed::Remote { name, push } => Some((name.clone(), *push)),
        };
        let needs: Vec<Granted> = self.ask(&Request::GitNeeds(
            DelegatedPolicy::of_rules(evaluator),
            WirePath::of(cwd),
            remote,
        ))?;
        Ok(needs.into_iter().map(Effect::from).collect())
    }
}
