//! Keeping one server connected, and its tools up to date.

use std::{
    sync::{Arc, Once, atomic::Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Map, json};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    connection::{Connection, Transport},
    handshake::{Era, Handshake, handshake},
    inbox::{Fault, Inbox},
    listing::{Import, Importer},
    local::Local,
    pages::{self, List, Listed},
    remote::Remote,
    server::{Report, Route, Server},
};
use crate::{Error, ErrorKind, Result, SharedTool, mcp::changes::Notice, runtime::catalog::Offer};

/// The pause before a second restart in a row. It doubles from there, up to the longest.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// The least time between two listings if the server announces changes, and if it does not.
const MIN_LIST_INTERVAL: Duration = Duration::from_millis(250);
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// The least pause after a start that failed. It is short enough for a call to wait out.
const FAILED_START_BACKOFF: Duration = Duration::from_secs(1);

/// Starts a [`Server`], starts it again when it ends, and publishes its tools.
pub(super) struct Supervisor {
    pub(super) server: Arc<Server>,
    importer: Mutex<Importer>,
    /// The tools of all the client's servers, of which this replaces only its own.
    publisher: watch::Sender<Offer>,
    started: Once,
}

impl Supervisor {
    pub(super) fn new(server: Server, publisher: watch::Sender<Offer>) -> Result<Supervisor> {
        Ok(Supervisor {
            importer: Mutex::new(Importer::new(&server.settings)?),
            server: Arc::new(server),
            publisher,
            started: Once::new(),
        })
    }

    /// Waits for the end of the first try.
    pub(super) async fn start(self: &Arc<Self>) {
        let stop = &self.server.stop;
        self.started.call_once(|| {
            tokio::spawn(stop.clone().run_until_cancelled_owned(self.clone().supervise()));
        });
        let mut state = self.server.state.subscribe();
        let tried = state.wait_for(|state| state.connection.is_some() || state.problem.is_some());
        stop.run_until_cancelled(tried).await;
    }

    /// Waits until a server that wanted a login is connected, or has failed once more.
    pub(super) async fn reconnected(&self) {
        let mut state = self.server.state.subscribe();
        let failed_before = state.borrow().failed_starts;
        if self.started.is_completed() {
            let tried =
                state.wait_for(|it| it.connection.is_some() || it.failed_starts > failed_before);
            self.server.stop.run_until_cancelled(tried).await;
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
                    pause = pause.max(FAILED_START_BACKOFF);
                    error
                }
            };
            tracing::warn!(target: "haft", "{}", self.server.with_name(why.clone()));
            let next = Instant::now() + if self.server.needs_login() { MAX_BACKOFF } else { pause };
            // Its tools stay listed, so that a crash does not change the prompt.
            self.server.state.send_modify(|state| {
                state.connection = None;
                state.problem = Some(why);
                state.next_start = Some(next);
                state.failed_starts += u64::from(has_failed);
            });
            match self.server.account().filter(|account| account.needs_login()) {
                Some(account) => {
                    sleep(FIRST_BACKOFF).await;
                    _ = timeout(MAX_BACKOFF, account.next_login()).await;
                }
                None => sleep_until(next).await,
            }
            pause = (pause * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF);
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.server.settings.timeout;
        timeout(limit, work).await.unwrap_or_else(|_| {
            let message = format!("it did not list its tools in {limit:?}. Raise `timeout_ms`.");
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }

    async fn open(&self) -> Result<(Arc<Connection>, Listed)> {
        let mut era = if self.server.settings.legacy { Era::Legacy } else { Era::Unknown };
        // At most twice: only a server of unknown era is started again.
        let connection = loop {
            let inbox =
                Arc::new(Inbox::new(self.server.secrets.clone(), self.server.notices.clone()));
            let launcher = self.server.launcher.clone();
            let own = inbox.clone();
            let transport = match &self.server.route {
                Route::Local(command) => Transport::Local(
                    Local::start(launcher, &self.server.name, &self.server.settings, command, own)
                        .await?,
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
        let listed = pages::fetch(&connection, List::Tools).await?;
        Ok((connection.into(), listed))
    }

    /// Puts a connection to use until it closes, and says why it did.
    async fn follow(self: &Arc<Self>, connection: &Arc<Connection>, listed: Listed) -> Error {
        let lifetime = listed.lifetime.map_or(Duration::MAX, |own| own.max(MIN_POLL_INTERVAL));
        if let Err(error) = self.publish(connection, listed).await {
            return error;
        }
        for (capability, notice) in [("prompts", Notice::Prompts), ("resources", Notice::Resources)]
        {
            if connection.capabilities.get(capability).is_some() {
                _ = self.server.notices.send(notice);
            }
        }
        let relist = async {
            loop {
                _ = timeout(lifetime, connection.inbox.changed.notified()).await;
                let published = match self.in_time(pages::fetch(connection, List::Tools)).await {
                    Ok(listed) => self.publish(connection, listed).await,
                    Err(error) => Err(error),
                };
                if let Err(error) = published {
                    self.server.state.send_modify(|state| state.problem = Some(error));
                }
                sleep(MIN_LIST_INTERVAL).await;
            }
        };
        let both = futures_util::future::join(relist, subscribe(connection));
        connection.inbox.closed.run_until_cancelled(both).await;
        connection.inbox.why_closed().unwrap_or_else(Error::cancelled)
    }

    /// Makes tools of a list, and offers them to the runtimes in place of this server's last ones.
    async fn publish(self: &Arc<Self>, connection: &Arc<Connection>, listed: Listed) -> Result<()> {
        // Each schema is compiled, and a server can have thousands.
        let supervisor = self.clone();
        let import = move || supervisor.importer.lock().import(&supervisor.server, &listed.items);
        let Import { tools, report } = spawn_blocking(import)
            .await
            .map_err(|error| Error::failed(format!("its tools could not be imported: {error}.")))?;
        // A client that hears of the tools may ask for the instructions at once.
        self.server.state.send_modify(|state| {
            state.capabilities.clone_from(&connection.capabilities);
            state.instructions.clone_from(&connection.instructions);
        });
        self.offer(&tools);
        self.log_news(&report);
        self.server.state.send_modify(|state| {
            state.connection = Some(connection.clone());
            state.problem = None;
            state.next_start = None;
            state.report = Some(report);
        });
        Ok(())
    }

    fn offer(&self, tools: &[SharedTool]) {
        let prefix = format!("{}__", self.server.name);
        self.publisher.send_if_modified(|offer| {
            let (before, mut all): (Vec<_>, Vec<_>) =
                offer.iter().cloned().partition(|tool| tool.spec().name().starts_with(&prefix));
            let is_same = |(a, b): (&SharedTool, &SharedTool)| Arc::ptr_eq(&a.spec, &b.spec);
            if before.len() == tools.len() && before.iter().zip(tools).all(is_same) {
                return false;
            }
            // By server, so that the order does not depend on which was quickest to start.
            let place = all.partition_point(|tool| tool.spec().name() < prefix.as_str());
            all.splice(place..place, tools.iter().cloned());
            *offer = all.into();
            true
        });
    }

    /// Logs each problem that the last list did not have.
    fn log_news(&self, report: &Report) {
        let server = &self.server.name;
        let last = self.server.state.borrow().report.clone().unwrap_or_default();
        for problem in report.set_aside.iter().filter(|it| !last.set_aside.contains(it)) {
            tracing::warn!(target: "haft", server, "A tool is set aside. {problem}");
        }
        for problem in report.unmatched.iter().filter(|it| !last.unmatched.contains(it)) {
            tracing::warn!(target: "haft", server, "{problem}");
        }
    }
}

/// From 2026-07-28 on, a server announces changes only to a client that has asked it to.
async fn subscribe(connection: &Connection) {
    let changing = ["tools", "prompts", "resources"].into_iter();
    let changing = changing.filter(|list| connection.capabilities[list]["listChanged"] == true);
    let wanted: Map<_, _> =
        changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    if !connection.is_modern() || wanted.is_empty() {
        return;
    }
    let wanted = json!({"notifications": wanted});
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
