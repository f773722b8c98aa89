//! The ways in which a request is turned away before it reaches the protocol.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use rmcp::model::ErrorCode;
use serde_json::json;

use crate::{mcp::batch, wording::size};

#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    Host,
    Origin,
    Token,
    User,
    Malformed,
    Batch,
    TooLarge(usize),
    TooSlow,
    Rate,
    Uploads,
    Calls,
    Sessions,
    Streams,
    Connections,
    Stopping,
}

impl Refusal {
    /// Its name in metrics and logs.
    pub(super) fn reason(self) -> &'static str {
        let (reason, _) = self.kind();
        reason
    }

    pub(super) fn kind(self) -> (&'static str, StatusCode) {
        match self {
            Refusal::Host => ("host", StatusCode::FORBIDDEN),
            Refusal::Origin => ("origin", StatusCode::FORBIDDEN),
            Refusal::Token => ("token", StatusCode::UNAUTHORIZED),
            Refusal::User => ("user", StatusCode::FORBIDDEN),
            Refusal::Malformed | Refusal::Batch => ("malformed", StatusCode::BAD_REQUEST),
            Refusal::TooLarge(_) => ("too_large", StatusCode::PAYLOAD_TOO_LARGE),
            Refusal::TooSlow => ("too_slow", StatusCode::REQUEST_TIMEOUT),
            Refusal::Rate => ("rate", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Uploads => ("uploads", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Calls => ("calls", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Sessions => ("sessions", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Streams => ("streams", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Connections => ("connections", StatusCode::SERVICE_UNAVAILABLE),
            Refusal::Stopping => ("stopping", StatusCode::SERVICE_UNAVAILABLE),
        }
    }

    /// A JSON-RPC error, which is what an MCP client knows how to show.
    pub(super) fn body(self) -> String {
        let message = match self {
            Refusal::Host => "This host name is not served. Add it to `allowed_hosts`.",
            Refusal::Origin => "Pages of this origin are not served. Add it to `allowed_origins`.",
            Refusal::Token => "Send `Authorization: Bearer TOKEN`, with a token of this server.",
            Refusal::User => "Without tokens, only the user who started this server is served.",
            Refusal::Malformed => "The body is not one JSON-RPC message. Send one JSON object.",
            Refusal::Batch => batch::RULE,
            Refusal::TooLarge(most) => {
                &format!("The body is over {}. Split the work into several calls.", size(most))
            }
            Refusal::TooSlow => "The body took too long to arrive. Send it again.",
            Refusal::Rate => "Too many requests in a second. Slow down.",
            Refusal::Uploads => "Too many large requests are open. Wait for some to end.",
            Refusal::Calls => "Too many calls are running. Wait for some to end.",
            Refusal::Sessions => "Too many sessions are in use. End one with DELETE.",
            Refusal::Streams => "Too many streams are open. Close one.",
            Refusal::Connections => "The server has too many connections. Try again shortly.",
            Refusal::Stopping => "The server is stopping, and did not run this. Try again shortly.",
        };
        let code = if matches!(self, Refusal::Malformed) {
            ErrorCode::PARSE_ERROR
        } else {
            ErrorCode::INVALID_REQUEST
        };
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}})
            .to_string()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (_, status) = self.kind();
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/json")], self.body()).into_response();
        response.extensions_mut().insert(self);
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, "1")
            }
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::REQUEST_TIMEOUT => {
                (header::CONNECTION, "close")
            }
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
