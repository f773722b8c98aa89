use std::fmt;

/// How to log in to a remote server. Most need none of this: haft registers itself, and the server
/// names the scopes.
///
/// ```
/// use haft::mcp::client::{OAuth, Upstream};
///
/// let oauth = OAuth::default().with_client_id("haft-at-acme").with_scopes(["issues:read"]);
/// let tracker = Upstream::remote("tracker", "https://example.com/mcp").with_oauth(oauth);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct OAuth {
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    pub(super) client_metadata_url: Option<String>,
    pub(super) redirect_uri: Option<String>,
    pub(super) scopes: Vec<String>,
}

impl OAuth {
    /// Uses a client that you have registered with the server yourself.
    pub fn with_client_id(self, id: impl Into<String>) -> OAuth {
        OAuth { client_id: Some(id.into()), ..self }
    }

    /// Sets that client's secret, if it has one.
    pub fn with_client_secret(self, secret: impl Into<String>) -> OAuth {
        OAuth { client_secret: Some(secret.into()), ..self }
    }

    /// Names a document of yours that describes the client, for servers that take its URL as an id.
    pub fn with_client_metadata_url(self, url: impl Into<String>) -> OAuth {
        OAuth { client_metadata_url: Some(url.into()), ..self }
    }

    /// Sets where the browser is sent after the login. By default that is a free port on loopback.
    pub fn with_redirect_uri(self, uri: impl Into<String>) -> OAuth {
        OAuth { redirect_uri: Some(uri.into()), ..self }
    }

    /// Asks for these scopes, in place of those that the server suggests.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> OAuth {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}
