//! A program's request, answered as a stream of events.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};

use crate::mcp::program::Exchange;

/// How often a silent stream says something, so that neither a proxy nor the client gives up on it.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// `permits` are kept for as long as the stream is open. Closing it cancels the request.
pub(super) fn stream(exchange: Exchange, permits: impl Send + 'static) -> Response {
    let events =
        futures_util::stream::unfold((exchange, permits), async |(mut exchange, permits)| {
            let event = match tokio::time::timeout(KEEP_ALIVE, exchange.next()).await {
                Ok(message) => format!("data: {}\n\n", message?),
                Err(_) => ":\n\n".to_owned(),
            };
            Some((Ok::<_, Infallible>(event), (exchange, permits)))
        });
    let headers =
        [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    (headers, Body::from_stream(events)).into_response()
}
