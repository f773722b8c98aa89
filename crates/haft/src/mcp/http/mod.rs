//! Serving tools over Streamable HTTP, to one user or to many.
//!
//! ```no_run
//! use haft::{Runtime, mcp::{Server, http::Service}};
//! # async fn example(ada: Runtime, token: String) -> haft::Result<()> {
//! let service = Service::builder().caller("ada", token, Server::new(ada)).bind("0").await?;
//! println!("{}", service.url());
//! service.serve_until(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

pub(crate) mod builder;
mod callers;
mod connection;
mod events;
mod gauge;
mod limits;
mod merge;
mod metrics;
mod origin;
mod peer;
mod refusal;
mod routes;
mod sessions;
mod state;
mod tenant;
mod traffic;

use std::{fmt, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};

use self::state::State;
pub use self::{builder::Builder, callers::Callers, limits::Limits};
use super::Server;
use crate::{Result, Runtime};

/// How long the last results get to reach their clients.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// An MCP server that is bound to its address. Clients that connect wait until it is served.
///
/// It answers at `/mcp`, `/healthz` and `/metrics`, and has no TLS of its own.
pub struct Service {
    listener: TcpListener,
    address: SocketAddr,
    state: Arc<State>,
}

impl Service {
    /// Starts to build a service, with no callers.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The address, with the port that the system chose if it was given as 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL to give a client.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// The runtime of each caller, to [shut down](Runtime::shutdown) after the service has ended.
    pub fn runtimes(&self) -> Vec<Runtime> {
        self.callers().runtimes()
    }

    /// A handle by which to change the callers while it serves.
    #[doc(hidden)]
    pub fn callers(&self) -> Callers {
        Callers(self.state.clone())
    }

    /// Serves until `stop` ends. It then refuses new requests, and gives those in flight
    /// [`Limits::shutdown_timeout`] to end.
    ///
    /// Dropping the future closes every connection and cancels every call at once.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Service { listener, state, .. } = self;
        let _ending = state.closed.clone().drop_guard();
        let mut drained = pin!(async {
            stop.await;
            state.draining.cancel();
            let tenants = state.tenants();
            let idle = || join_all(tenants.iter().map(|tenant| tenant.exchanges.emptied()));
            _ = timeout(state.limits.shutdown_timeout, idle()).await;
            for tenant in &tenants {
                tenant.stop.cancel();
            }
            _ = timeout(FLUSH_TIMEOUT, idle()).await;
        });

        // Connections are accepted while calls drain, since one may be waiting for an approval.
        let mut connections = JoinSet::new();
        tokio::select! {
            () = &mut drained => {}
            () = connection::accept(listener, &state, &mut connections) => {}
        }
        state.closed.cancel();
        _ = timeout(FLUSH_TIMEOUT, async { while connections.join_next().await.is_some() {} })
            .await;
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Server {
    /// Serves every program on this machine, for ever, at a loopback address or a bare port.
    ///
    /// For tokens, limits and a graceful end, see [`Service`].
    pub async fn serve_http(self, address: &str) -> Result<()> {
        let service = Service::builder().local(self).bind(address).await?;
        service.serve_until(std::future::pending()).await;
        Ok(())
    }
}
