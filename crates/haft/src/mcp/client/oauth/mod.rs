//! Logging in to remote servers with OAuth.
//!
//! rmcp does the discovery, the registration and the exchange of the code, with its checks of
//! issuers and resources. From then on a login is a record in a store, which processes share.

mod account;
mod callback;
mod flow;
mod grant;
mod logins;
mod settings;
mod store;
mod web;

pub(super) use self::{account::Account, flow::Flow, logins::Logins};
pub use self::{settings::OAuth, store::LoginStore};
