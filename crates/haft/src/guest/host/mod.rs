//! The host's side: a guest as a store, and as a backend.

mod backend;
mod dial;
mod facts;
mod outages;
mod process;
mod remote;
mod store;
mod watch;

pub(super) use self::backend::GuestBackend;
pub(crate) use self::remote::Remote;
