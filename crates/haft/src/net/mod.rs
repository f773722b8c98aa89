//! The requests and responses of the guarded HTTP client, which a tool uses through its
//! [`Cx`](crate::Cx).

mod endpoint;
mod host_filter;
#[cfg(feature = "web")]
mod http;
#[cfg(feature = "commands")]
pub(crate) mod proxied;
#[cfg(feature = "commands")]
mod proxy;
#[cfg(feature = "commands")]
mod service;
#[cfg(any(feature = "mcp-client", feature = "s3", feature = "web"))]
pub(crate) mod tls;
#[cfg(any(feature = "commands", feature = "web"))]
mod upstream;

#[cfg(feature = "web")]
pub(crate) use self::http::{Browsing, Credentials, Fetched, PageKey, Purpose, Route, parse_url};
#[cfg(feature = "web")]
pub use self::http::{Method, Request, Response};
pub(crate) use self::{
    endpoint::{Endpoint, Range, split_authority},
    host_filter::HostFilter,
};
#[cfg(feature = "commands")]
pub(crate) use self::{
    proxy::proxy,
    service::{Service, connect_to_loopback, forward},
};
