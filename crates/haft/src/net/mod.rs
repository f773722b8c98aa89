//! The requests and responses of the guarded HTTP client, which a tool uses through its
//! [`Cx`](crate::Cx).

mod endpoint;
#[cfg(feature = "commands")]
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

pub(crate) use self::endpoint::{Endpoint, Range, split_authority};

#[cfg(feature = "commands")]
pub(crate) use self::host_filter::HostFilter;
#[cfg(feature = "web")]
pub(crate) use self::http::Connections;
#[cfg(feature = "web")]
pub(crate) use self::http::Credentials;
#[cfg(feature = "web")]
pub use self::http::Method;
#[cfg(feature = "web")]
pub(crate) use self::http::Purpose;
#[cfg(feature = "web")]
pub use self::http::Request;
#[cfg(feature = "web")]
pub use self::http::Response;
#[cfg(feature = "web")]
pub(crate) use self::http::Route;
#[cfg(feature = "web")]
pub(crate) use self::http::parse_url;
#[cfg(feature = "commands")]
pub(crate) use self::proxy::proxy;
#[cfg(feature = "commands")]
pub(crate) use self::service::Service;
#[cfg(feature = "commands")]
pub(crate) use self::service::connect_to_loopback;
#[cfg(feature = "commands")]
pub(crate) use self::service::forward;
