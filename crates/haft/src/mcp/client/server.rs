//! Keeping one server connected, and its tools up to date.

use std::{
    sync::{Arc, OnceLock, atomic::Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Status, Upstream,
    address::Address,
    connection::{Connection, Transport},
    handshake::{Era, Handshake, handshake},
    inbox::{Fault, Inbox},
    launcher::Launcher,
    listing::{
        Importer, Listed, {self},
    },
    local::Local,
    names,
    remote::Remote,
    upstream::Place,
};
use crate::{Error, ErrorKind, Result, SharedTool, call::secrets::Secrets, runtime::Offer};

/// The pause before a second restart in a row. It doubles from there, up to the longest.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// A call waits for a restart that is due this soon, and otherwise fails at once.
const MAX_RESTART_WAIT: Duration = Duration::from_secs(2);

/// The least time between two listings if the server announces changes, and if it does not.
const MIN_LIST_INTERVAL: Duration = Duration::from_millis(250);
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(60);

pub(super) enum Route {
    Local(Vec<String>),
    Remote(Arc<Address>),
}

pub(super) struct Server {
    /// What its tools' names start with.
    pub(super) name: String,
    pub(super) settings: Upstream,
    pub(super) route: Route,
    pub(super) secrets: Arc<Secrets>,
    pub(super) stop: CancellationToken,
    pub(super) launcher: Arc<Launcher>,
    importer: Mutex<Importer>,
    publisher: watch::Sender<Offer>,
    state: watch::Sender<State>,
    started: OnceLock<()>,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    problem: Option<Error>,
    failed_starts: u64,
    next_start: Option<Instant>,
    tools: Vec<SharedTool>,
    set_aside: Vec<String>,
}

impl Server {
    pub(super) fn new(
        settings: Upstream,
        launcher: Arc<Launcher>,
        publisher: watch::Sender<Offer>,
    ) -> Result<Server> {
        let Upstream { env, headers, .. } = &settings;
        let mut secrets = [&env[..], headers].concat();
        let route = match &settings.place {
            Place::Command(command) if command.is_empty() => {
                return Err(Error::invalid("its command is empty."));
            }
            Place::Command(_) if !headers.is_empty() || settings.fresh_headers.is_some() => {
                return Err(Error::invalid("only a remote server takes headers. Use `env`."));
            }
            Place::Url(_) if !env.is_empty() || settings.cwd.is_some() || settings.sandboxed => {
                return Err(Error::invalid("only a local server takes `env`, `cwd` or `sandbox`."));
            }
            Place::Command(command) => {
                launcher.policy.check(&settings, command)?;
                Route::Local(command.clone())
            }
            Place::Url(url) => {
                let address = Address::new(url, &settings)?;
                secrets.extend(address.url.query_pairs().into_owned());
                secrets.extend(address.url.password().map(|own| ("password".into(), own.into())));
                Route::Remote(Arc::new(address))
            }
        };
        Ok(Server {
            name: names::server(&settings.name)?,
            importer: Mutex::new(Importer::new(&settings)?),
            secrets: Arc::new(Secrets::new(secrets)),
            stop: CancellationToken::new(),
            state: watch::Sender::default(),
            started: OnceLock::new(),
            settings,
            route,
            launcher,
            publisher,
        })
    }

    /// Waits for the end of the first try.
    pub(super) async fn start(self: &Arc<Self>) {
        self.started.get_or_init(|| {
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(self.clone().supervise()));
        });
        let mut state = self.state.subscribe();
        let tried = state.wait_for(|state| state.connection.is_some() || state.problem.is_some());
        self.stop.run_until_cancelled(tried).await;
    }

    pub(super) async fn shutdown(&self) {
        self.stop.cancel();
        let mut connection = None;
        self.state.send_modify(|state| connection = state.connection.take());
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    /// The connection for a call, once there is one.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>> {
        let open = |state: &State| {
            state.connection.clone().filter(|connection| !connection.inbox.closed.is_cancelled())
        };
        if let Some(connection) = open(&self.state.borrow()) {
            return Ok(connection);
        }
        let mut state = self.state.subscribe();
        let failed_before = state.borrow().failed_starts;
        let pause = |state: &State| state.next_start.map(|at| at - Instant::now());
        let is_settled = |state: &State| {
            open(state).is_some()
                || state.failed_starts > failed_before
                || pause(state) > Some(MAX_RESTART_WAIT)
        };
        let Some(Ok(state)) = self.stop.run_until_cancelled(state.wait_for(is_settled)).await
        else {
            return Err(Error::failed("it has been shut down."));
        };
        open(&state).ok_or_else(|| {
            let why = state.problem.as_ref().map_or("it is down.", Error::message);
            let seconds = pause(&state).unwrap_or_default().as_secs() + 1;
            Error::failed(format!("{why} The call was not sent. Try again in {seconds} s."))
        })
    }

    pub(super) fn with_name(&self, error: Error) -> Error {
        error.about(format_args!("The MCP server `{}`", self.name))
    }

    pub(super) fn status(&self) -> Status {
        let state = self.state.borrow();
        Status {
            name: self.name.clone(),
            place: match &self.route {
                Route::Local(command) => command[0].clone(),
                Route::Remote(address) => address.endpoint.to_string(),
            },
            is_local: matches!(self.route, Route::Local(_)),
            is_sandboxed: self.settings.sandboxed,
            is_trusted: self.settings.trusted,
            revision: state.connection.as_ref().map(|connection| connection.revision.clone()),
            tools: state.tools.iter().map(|tool| tool.spec().name().to_owned()).collect(),
            set_aside: state.set_aside.clone(),
            problem: state.problem.clone().map(|error| self.with_name(error)),
        }
    }

    async fn supervise(self: Arc<Self>) {
        let mut pause = Duration::ZERO;
        loop {
            let began = Instant::now();
            let opened = self.in_time(self.open()).await;
            let has_failed = opened.is_err();
            let why = match opened {
                Ok((connection, listed)) => {
                    let why = self.follow(&connection, listed).await;
                    let has_served = connection.has_served.load(Ordering::Relaxed);
                    if has_served || began.elapsed() > MAX_BACKOFF {
                        pause = Duration::ZERO;
                    }
                    why
                }
                Err(error) => {
                    pause = pause.max(MAX_RESTART_WAIT / 2);
                    error
                }
            };
            tracing::warn!(target: "haft", "{}", self.with_name(why.clone()));
            let next = Instant::now() + pause;
            // Its tools stay listed, so that a crash does not change the prompt.
            self.state.send_modify(|state| {
                state.connection = None;
                state.problem = Some(why);
                state.next_start = Some(next);
                state.failed_starts += u64::from(has_failed);
            });
            sleep_until(next).await;
            pause = (pause * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF);
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.settings.timeout;
        timeout(limit, work).await.unwrap_or_else(|_| {
            let message = format!("it did not list its tools in {limit:?}. Raise `timeout_ms`.");
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }

    async fn open(&self) -> Result<(Arc<Connection>, Listed)> {
        let mut era = if self.settings.legacy { Era::Legacy } else { Era::Unknown };
        // At most twice: only a server of unknown era is started again.
        let connection = loop {
            let inbox = Arc::new(Inbox::new(self.secrets.clone()));
            let launcher = self.launcher.clone();
            let own = inbox.clone();
            let transport = match &self.route {
                Route::Local(command) => Transport::Local(
                    Local::start(launcher, &self.name, &self.settings, command, own).await?,
                ),
                Route::Remote(address) => {
                    Transport::Remote(Arc::new(Remote::new(address.clone(), own).await?))
                }
            };
            match handshake(Connection::new(transport, inbox), era).await? {
                Handshake::Ready(connection) => break connection,
                Handshake::Again(known) => era = known,
            }
        };
        let listed = listing::fetch(&connection).await?;
        Ok((Arc::new(connection), listed))
    }

    /// Puts a connection to use until it closes, and says why it did.
    async fn follow(self: &Arc<Self>, connection: &Arc<Connection>, listed: Listed) -> Error {
        self.publish(connection, &listed);
        let relist = async {
            loop {
                let lifetime =
                    listed.lifetime.map_or(Duration::MAX, |own| own.max(MIN_POLL_INTERVAL));
                _ = timeout(lifetime, connection.inbox.changed.notified()).await;
                match self.in_time(listing::fetch(connection)).await {
                    Ok(listed) => self.publish(connection, &listed),
                    Err(error) => self.state.send_modify(|state| state.problem = Some(error)),
                }
                sleep(MIN_LIST_INTERVAL).await;
            }
        };
        let both = futures_util::future::join(relist, subscribe(connection));
        connection.inbox.closed.run_until_cancelled(both).await;
        connection.inbox.why_closed().unwrap_or_else(Error::cancelled)
    }

    fn publish(self: &Arc<Self>, connection: &Arc<Connection>, listed: &Listed) {
        let (tools, set_aside) = self.importer.lock().import(self, &listed.definitions);
        let prefix = format!("{}__", self.name);
        self.publisher.send_if_modified(|offer| {
            let (before, mut all): (Vec<_>, Vec<_>) =
                offer.iter().cloned().partition(|tool| tool.spec().name().starts_with(&prefix));
            let is_same = |(a, b): (&SharedTool, &SharedTool)| Arc::ptr_eq(&a.spec, &b.spec);
            if before.len() == tools.len() && before.iter().zip(&tools).all(is_same) {
                return false;
            }
            // By server, so that the order does not depend on which was quickest to start.
            let place = all.partition_point(|tool| tool.spec().name() < prefix.as_str());
            all.splice(place..place, tools.iter().cloned());
            *offer = all.into();
            true
        });
        for problem in set_aside.iter().filter(|new| !self.state.borrow().set_aside.contains(new)) {
            tracing::warn!(target: "haft", server = self.name, "A tool is set aside. {problem}");
        }
        self.state.send_modify(|state| {
            let connection = Some(connection.clone());
            let failed_starts = state.failed_starts;
            *state = State { connection, failed_starts, tools, set_aside, ..State::default() };
        });
    }
}

/// From 2026-07-28 on, a server announces changes only to a client that has asked it to.
async fn subscribe(connection: &Connection) {
    if !connection.is_modern() || connection.capabilities["tools"]["listChanged"] != true {
        return;
    }
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let mut pause = FIRST_BACKOFF;
    loop {
        let ended = connection.request("subscriptions/listen", wanted.clone()).await;
        if let Err(Fault::Refused { .. }) = ended {
            return;
        }
        sleep(pause).await;
        pause = (pause * 2).min(MAX_BACKOFF);
    }
}
