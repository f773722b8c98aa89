//! Counting responses and refusals.

use axum::response::Response;
use prometheus_client::metrics::{counter::Counter, family::Family};

use super::refusal::Refusal;

/// The counts that belong to no caller.
#[derive(Default)]
pub(super) struct Traffic {
    pub(super) responses: Family<[(&'static str, u16); 1], Counter>,
    pub(super) refusals: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Traffic {
    pub(super) fn answered(&self, response: &Response) {
        self.responses.get_or_create(&[("status", response.status().as_u16())]).inc();
        if let Some(refusal) = response.extensions().get() {
            self.refused(*refusal);
        }
    }

    pub(super) fn refused(&self, refusal: Refusal) {
        tracing::debug!(target: "haft", reason = refusal.reason(), "A request was refused.");
        self.refusals.get_or_create(&[("reason", refusal.reason())]).inc();
    }
}
