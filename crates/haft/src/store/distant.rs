//! What a store that is a guest can do beyond any other.

use std::sync::Arc;

use serde_json::Value;

use super::Store;
use crate::{
    Error, Result,
    link::{Channel, Link},
};

pub(crate) trait Distant: Store {
    /// The connection, which is made if there is none.
    fn link(&self) -> Result<Arc<Link>>;

    /// How many times it has been out of reach, and why it was the last time.
    fn failures(&self) -> (u64, Option<Error>);

    /// Begins a conversation about the changes that commands make.
    fn track(&self, mandate: Value, trusts_git: bool) -> Result<Channel>;

    fn forget(&self, caller: &str);
}
