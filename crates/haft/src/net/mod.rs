//! The requests and responses of the guarded HTTP client, which a tool uses through its
//! [`Cx`](crate::Cx).

#[cfg(feature = "commands")]
mod gate;
#[cfg(feature = "web")]
mod http;
#[cfg(feature = "commands")]
pub(crate) mod proxied;
#[cfg(feature = "commands")]
mod proxy;
#[cfg(feature = "commands")]
mod service;
mod upstream;

#[cfg(feature = "web")]
pub(crate) use self::http::{Connections, Credentials, Purpose, Route, parse_url};
#[cfg(feature = "web")]
pub use self::http::{Method, Request, Response};
#[cfg(feature = "commands")]
pub(crate) use self::{
    gate::Gate,
    proxy::proxy,
    service::{Service, connect_to_loopback, forward},
};
