//! `/metrics`, for Prometheus.
//!
//! No label's value comes from a request: callers are configured, and a call to a tool that does
//! not exist is counted under `?`.

use std::sync::{Arc, atomic::AtomicU64};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};

use super::{state::State, tenant::Tenant};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

pub(super) async fn of_one(tenant: Arc<Tenant>) -> Response {
    respond(&of_callers(&[tenant]).await)
}

pub(super) async fn of_all(state: &State) -> Response {
    let mut registry = of_callers(&state.tenants()).await;
    let traffic = &state.traffic;
    registry.register("http_responses", "Responses, by status", traffic.responses.clone());
    registry.register("http_refusals", "Requests turned away, by reason", traffic.refusals.clone());
    let connections: Gauge = add(&mut registry, "http_connections", "Open connections");
    connections.set(state.connections.level() as i64);
    respond(&registry)
}

async fn of_callers(tenants: &[Arc<Tenant>]) -> Registry {
    let mut registry = Registry::with_prefix("haft");
    let calls: Labelled<Counter> = add(&mut registry, "calls", "Calls that have ended");
    let seconds: Labelled<Counter<f64, AtomicU64>> =
        add(&mut registry, "call_seconds", "The time that those calls took");
    let running: Labelled<Gauge> = add(&mut registry, "calls_in_flight", "Calls that are running");
    let sessions: Labelled<Gauge> = add(&mut registry, "sessions", "Open sessions");
    let streams: Labelled<Gauge> = add(&mut registry, "streams", "Open notification streams");

    for tenant in tenants {
        let caller = vec![("caller", tenant.name.clone())];
        let open_sessions = tenant.sessions().await;
        sessions.get_or_create(&caller).set(open_sessions as i64);
        running.get_or_create(&caller).set(tenant.calls.level() as i64);
        streams.get_or_create(&caller).set(tenant.streams.level() as i64);
        for stat in tenant.runtime.stats().into_iter().filter(|stat| stat.caller == tenant.name) {
            let outcome = stat.error.map_or("ok", |kind| kind.as_str());
            let labels =
                vec![("caller", stat.caller), ("tool", stat.tool), ("outcome", outcome.into())];
            calls.get_or_create(&labels).inc_by(stat.count);
            seconds.get_or_create(&labels).inc_by(stat.total.as_secs_f64());
        }
    }
    registry
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn respond(registry: &Registry) -> Response {
    let mut text = String::new();
    match encode(&mut text, registry) {
        Ok(()) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
