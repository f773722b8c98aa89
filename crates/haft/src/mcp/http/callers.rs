//! Changing a running service's callers.

use std::sync::Arc;

use super::{Builder, state::State, tenant::Tenant};
use crate::{Result, Runtime};

/// The callers of a [`Service`](super::Service).
#[doc(hidden)]
#[derive(Clone)]
pub struct Callers(pub(super) Arc<State>);

opaque!(Callers);

impl Callers {
    /// The runtime of each.
    pub fn runtimes(&self) -> Vec<Runtime> {
        self.0.tenants().iter().map(|tenant| tenant.runtime.clone()).collect()
    }

    /// Puts the callers of `builder` in their place. One that has the same name, workspace and tools
    /// as before keeps its sessions and its jobs, and gets the new token and rules.
    pub async fn replace(&self, builder: Builder) -> Result<()> {
        let state = &self.0;
        let old = state.tenants();
        let metrics_token = builder.metrics_digest();
        let mut new = builder.into_tenants(&state.limits, state.reload.as_ref(), &state.closed)?;
        // To take away the last token must not open the service to those who have none.
        let had_tokens = !old.iter().any(|tenant| tenant.token().is_none());
        new.retain(|tenant| tenant.token().is_some() || !had_tokens);

        let mut tenants = Vec::new();
        for tenant in new {
            tenants.push(match old.iter().find(|old| old.can_become(&tenant)) {
                Some(old) => old.adopt(&tenant).map(|()| old.clone())?,
                None => Arc::new(tenant),
            });
        }
        let is_gone = |old: &&Arc<Tenant>| !tenants.iter().any(|it| Arc::ptr_eq(it, old));
        let gone = Vec::from_iter(old.iter().filter(is_gone));
        *state.tenants.write() = tenants;
        *state.metrics_token.write() = metrics_token;
        for tenant in gone {
            tenant.close().await;
        }
        Ok(())
    }
}
