//! The requests and responses of the guarded HTTP client, which a tool uses through its
//! [`Cx`](crate::Cx).

mod endpoint;
#[cfg_attr(not(feature = "mcp-client"), allow(dead_code, reason = "only MCP resumes a stream"))]
pub(crate) mod events;

#[cfg(feature = "web")]
mod http;

#[cfg(all(target_os = "linux", any(feature = "commands", feature = "mcp-http")))]
pub(crate) mod sockets;
#[cfg(any(feature = "mcp-client", feature = "s3", feature = "web"))]
pub(crate) mod tls;
#[cfg(any(feature = "commands", feature = "web"))]
pub(crate) mod upstream;

pub(crate) use self::endpoint::{Endpoint, Range, split_authority};
#[cfg(feature = "web")]
pub(crate) use self::http::{
    Browsing, Cookies, Credentials, Fetched, Origin, PageKey, Purpose, Route, parse_url,
};
#[cfg(feature = "web")]
pub use self::http::{Method, Request, Response};
