//! What all connections share.

use std::sync::Arc;

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::{
    Limits, gauge::Gauge, origin::AllowedNames, refusal::Refusal, tenant::Tenant, traffic::Traffic,
};
use crate::mcp::Reload;

pub(super) struct State {
    /// Either one tenant with no token, or any number with a token each.
    pub(super) tenants: RwLock<Vec<Arc<Tenant>>>,
    pub(super) reload: Option<Reload>,
    pub(super) names: AllowedNames,
    /// The digest of the token that reads all of `/metrics`.
    pub(super) metrics_token: RwLock<Option<blake3::Hash>>,
    pub(super) limits: Limits,
    pub(super) traffic: Traffic,
    pub(super) connections: Gauge,
    /// Cancelled when no new work is taken on.
    pub(super) draining: CancellationToken,
    /// Cancelled when all streams, sessions and calls are to end.
    pub(super) closed: CancellationToken,
}

impl State {
    pub(super) fn tenants(&self) -> Vec<Arc<Tenant>> {
        self.tenants.read().clone()
    }

    /// The tenant that a request with this digest of a token is for.
    pub(super) fn tenant(&self, token: Option<blake3::Hash>) -> Result<Arc<Tenant>, Refusal> {
        let admits = |tenant: &&Arc<Tenant>| tenant.token().is_none_or(|own| Some(own) == token);
        self.tenants.read().iter().find(admits).cloned().ok_or(Refusal::Token)
    }
}
