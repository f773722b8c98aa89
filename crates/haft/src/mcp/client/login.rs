//! Logging in to a remote server, and out.

use std::{fmt, sync::Arc};

use super::{
    Client,
    oauth::{Account, Flow},
    server::Route,
    supervisor::Supervisor,
};
use crate::{Error, ErrorKind, Result, wording};

/// A login that waits for the user to approve it in a browser.
///
/// ```no_run
/// # async fn example(client: haft::mcp::client::Client) -> haft::Result<()> {
/// let login = client.login("tracker", &[]).await?;
/// println!("Open {}", login.url());
/// login.finish(&login.redirect().await).await
/// # }
/// ```
pub struct Login {
    flow: Flow,
    supervisor: Arc<Supervisor>,
}

impl Login {
    /// The page that the user has to open.
    pub fn url(&self) -> &str {
        self.flow.url.as_str()
    }

    /// Waits for the browser to come back to this machine, and gives the address that it came to.
    /// A browser elsewhere never does, but its user can copy the address.
    pub async fn redirect(&self) -> String {
        self.flow.redirect().await
    }

    /// Gets the tokens and stores them. If the client has started, the server is then connected.
    ///
    /// After the error `invalid_arguments`, which says that `redirect` is not the address that this
    /// login ended on, it can be called again.
    pub async fn finish(&self, redirect: &str) -> Result<()> {
        self.flow.finish(redirect).await.map_err(|error| match error.kind() {
            ErrorKind::InvalidArguments => error,
            _ => self.supervisor.server.with_name(error),
        })?;
        self.supervisor.reconnected().await;
        Ok(())
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login")
            .field("server", &self.supervisor.server.name)
            .finish_non_exhaustive()
    }
}

impl Client {
    /// Begins a login to a remote server. It asks for `more_scopes`, for those of the last login,
    /// and for any that the server has wanted since.
    pub async fn login(&self, server: &str, more_scopes: &[&str]) -> Result<Login> {
        let (supervisor, account) = self.account(server)?;
        let flow = Flow::start(account, more_scopes).await;
        Ok(Login { flow: flow.map_err(|error| supervisor.server.with_name(error))?, supervisor })
    }

    /// Removes the login to a server, and says whether there was one. If the server then fails to
    /// revoke its tokens, that is an error.
    pub async fn logout(&self, server: &str) -> Result<bool> {
        let (supervisor, account) = self.account(server)?;
        account.log_out().await.map_err(|error| supervisor.server.with_name(error))
    }

    fn account(&self, name: &str) -> Result<(Arc<Supervisor>, Arc<Account>)> {
        let is_named = |it: &&Arc<Supervisor>| {
            [&it.server.name, &it.server.settings.name]
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        let supervisor = self.0.supervisors.iter().find(is_named).ok_or_else(|| {
            let names: Vec<&str> = self.0.servers().map(|server| &*server.name).collect();
            Error::not_found(wording::unknown("MCP server", name, &names))
        })?;
        let server = &supervisor.server;
        let problem = match (server.account(), &server.route) {
            (Some(account), _) => return Ok((supervisor.clone(), account.clone())),
            (None, Route::Local(_)) => "it is a local one, and takes its keys from `env`.",
            (None, Route::Remote(_)) => "it has an `Authorization` of its own. Remove that first.",
        };
        Err(server.with_name(Error::invalid(problem)))
    }
}
