//! One response for the messages of a batch, which revision 2025-03-26 has.

use axum::{
    body::{Body, Bytes},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

/// A refusal's body is short.
const MAX_REFUSAL: usize = 64 << 10;

/// Makes one stream of the `responses` to `messages`.
pub(super) async fn merge(messages: &[&[u8]], mut responses: Vec<Response>) -> Response {
    if responses
        .iter()
        .all(|it| it.status() == responses[0].status() && it.status() != StatusCode::OK)
    {
        return responses.swap_remove(0);
    }
    let mut streams = Vec::new();
    for (message, response) in messages.iter().zip(responses) {
        let kind = response.headers().get(header::CONTENT_TYPE);
        if kind.is_some_and(|kind| kind == "text/event-stream") {
            streams.push(response.into_body().into_data_stream().boxed());
        } else if response.status() != StatusCode::ACCEPTED {
            let event = Bytes::from(format!("data: {}\n\n", reply(message, response).await));
            streams.push(stream::iter([Ok(event)]).boxed());
        }
    }
    let headers =
        [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    (headers, Body::from_stream(stream::select_all(streams))).into_response()
}

/// A response that is no stream, as a reply that says which message it is for.
async fn reply(message: &[u8], response: Response) -> Value {
    let status = response.status();
    let limit = if status.is_success() { usize::MAX } else { MAX_REFUSAL };
    let body = axum::body::to_bytes(response.into_body(), limit).await.unwrap_or_default();
    let mut reply =
        serde_json::from_slice(&body).ok().filter(Value::is_object).unwrap_or_else(|| {
            let error = json!({"code": -32600, "message": String::from_utf8_lossy(&body)});
            json!({"jsonrpc": "2.0", "error": error})
        });
    // The batch as a whole was JSON.
    if reply["error"]["code"] == -32700 {
        reply["error"]["code"] = (-32600).into();
    }
    reply["id"] = serde_json::from_slice::<Value>(message).unwrap_or_default()["id"].clone();
    reply
}
