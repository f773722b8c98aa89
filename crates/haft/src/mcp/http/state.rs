//! What all connections share.

use tokio_util::sync::CancellationToken;

use super::{
    Limits, gauge::Gauge, origin::AllowedNames, refusal::Refusal, tenant::Tenant, traffic::Traffic,
};

pub(super) struct State {
    /// Either one tenant with no token, or any number with a token each.
    pub(super) tenants: Vec<Tenant>,
    pub(super) names: AllowedNames,
    /// The digest of the token that reads all of `/metrics`.
    pub(super) metrics_token: Option<blake3::Hash>,
    pub(super) limits: Limits,
    pub(super) traffic: Traffic,
    pub(super) connections: Gauge,
    /// Cancelled when no new work is taken on.
    pub(super) draining: CancellationToken,
    /// Cancelled when all streams, sessions and calls are to end.
    pub(super) closed: CancellationToken,
}

impl State {
    /// The tenant that a request with this digest of a token is for.
    pub(super) fn tenant(&self, token: Option<blake3::Hash>) -> Result<&Tenant, Refusal> {
        let admits = |tenant: &&Tenant| tenant.token.is_none() || tenant.token == token;
        self.tenants.iter().find(admits).ok_or(Refusal::Token)
    }
}
