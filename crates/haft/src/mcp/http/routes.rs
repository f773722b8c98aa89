//! The three paths, and who may use each.

use std::sync::Arc;

use axum::{
    Router,
    extract::{self, Request},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
};

use super::{metrics, origin::only, refusal::Refusal, state::State};

type Shared = extract::State<Arc<State>>;

pub(super) fn router(state: Arc<State>) -> Router {
    Router::new()
        .route("/mcp", any(mcp))
        .route("/metrics", get(metrics))
        .fallback(async || (StatusCode::NOT_FOUND, "The MCP endpoint is /mcp.\n"))
        .layer(middleware::from_fn_with_state(state.clone(), guard))
        // Outside the guard: a probe knows us by whatever name it likes, and learns nothing.
        .route("/healthz", get(health))
        .with_state(state)
}

/// Checks `Host` and `Origin`, lets the pages that pass read the response, and counts it.
async fn guard(state: Shared, request: Request, next: Next) -> Response {
    if let Some(reload) = &state.reload {
        reload.catch_up().await;
    }
    let origin = request.headers().get(header::ORIGIN).cloned();
    let response = match (state.names.check(request.headers()), origin) {
        (Err(refusal), _) => refusal.into_response(),
        (Ok(()), None) => next.run(request).await,
        (Ok(()), Some(origin)) => {
            let response = match *request.method() {
                Method::OPTIONS => preflight(request.headers()),
                _ => next.run(request).await,
            };
            let exposed = HeaderValue::from_static("mcp-session-id, retry-after, www-authenticate");
            let headers = [
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed),
                (header::VARY, HeaderValue::from_static("origin")),
            ];
            (headers, response).into_response()
        }
    };
    state.traffic.answered(&response);
    response
}

fn preflight(headers: &HeaderMap) -> Response {
    // A tool's arguments can become headers, so there is no fixed list of them.
    let wanted = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let allowed = wanted.map(|wanted| [(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted)]);
    let methods = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")];
    (StatusCode::NO_CONTENT, methods, allowed, ()).into_response()
}

async fn mcp(state: Shared, request: Request) -> Result<Response, Refusal> {
    let tenant = state.tenant(bearer(request.headers()))?;
    tenant.serve(request, &state.limits, &state.draining).await
}

async fn metrics(state: Shared, headers: HeaderMap) -> Result<Response, Refusal> {
    let token = bearer(&headers);
    let metrics_token = *state.metrics_token.read();
    if token.is_some() && token == metrics_token {
        return Ok(metrics::of_all(&state).await);
    }
    let tenant = state.tenant(token)?;
    tenant.check_rate()?;
    match (tenant.token(), metrics_token) {
        (Some(_), _) => Ok(metrics::of_one(tenant).await),
        (None, None) => Ok(metrics::of_all(&state).await),
        (None, Some(_)) => Err(Refusal::Token),
    }
}

async fn health(state: Shared) -> (StatusCode, &'static str) {
    if state.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

/// The digest of the request's token. Digests are compared in constant time, and have one length.
fn bearer(headers: &HeaderMap) -> Option<blake3::Hash> {
    let (scheme, token) = only(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| blake3::hash(token.trim().as_bytes()))
}
