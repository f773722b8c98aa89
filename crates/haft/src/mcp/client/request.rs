//! Making a request for a caller, and seeing it through the server's questions.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{
    connection::CallInfo,
    inbox::{Fault, Reply},
    questions::User,
    server::Server,
};
use crate::{Cx, Error, Result, wording::clip};

/// How many times a server may come back with questions.
const MAX_ROUNDS: usize = 32;

/// The pause before a round for which the server wants nothing but its own state back.
const ROUND_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Request {
    pub(super) method: &'static str,
    /// An object.
    pub(super) params: Value,
    /// The arguments that a tool's schema wants repeated as headers.
    pub(super) param_headers: HeaderMap,
}

impl Request {
    /// Gets the final result. An error names the server.
    pub(super) async fn make(self, server: &Server, cx: &Cx) -> Result<Value> {
        server.launcher.check_reach(&server.name, &cx.current_files().evaluator)?;
        self.in_rounds(&mut User::new(cx, server)).await.map_err(|error| server.with_name(error))
    }

    /// From 2026-07-28 on, a server that has questions returns them, and expects the request again
    /// with the answers.
    async fn in_rounds(mut self, user: &mut User<'_>) -> Result<Value> {
        for _ in 0..MAX_ROUNDS {
            let result = match self.send(user).await? {
                // As when the server has forgotten our session: there is a new one by now.
                Err(Fault::Unsent(_)) => self.send(user).await?,
                reply => reply,
            };
            let result = result.map_err(|fault| match fault {
                Fault::Unsent(error) => error.with_hint("The call did not run."),
                Fault::Lost(error) => error.with_hint(
                    "The call may have run, so it was not repeated. Check before you do.",
                ),
                Fault::Refused { error, .. } => error,
            })?;
            match result["resultType"].as_str() {
                None | Some("complete") => return Ok(result),
                Some("input_required") => {}
                Some(other) => {
                    let other = clip(other, 40);
                    return Err(Error::failed(format!("haft cannot use its `{other}` result.")));
                }
            }
            if let Some(params) = self.params.as_object_mut() {
                params.retain(|name, _| name != "inputResponses" && name != "requestState");
            }
            match user.answer_all(&result["inputRequests"]).await? {
                answers if answers.is_empty() => tokio::time::sleep(ROUND_DELAY).await,
                answers => self.params["inputResponses"] = answers.into(),
            }
            if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
                self.params["requestState"] = state.clone();
            }
        }
        Err(Error::limit(format!("it still had no result after {MAX_ROUNDS} rounds.")))
    }

    /// Sends it once. An older server asks its questions while this waits.
    async fn send(&self, user: &mut User<'_>) -> Result<Reply> {
        let connection = user.server.connection().await?;
        user.cx.mark_acted();
        let call = CallInfo {
            caller: Arc::as_ptr(user.cx.caller_state()).addr(),
            long_integers: user.cx.long_integers(),
            param_headers: self.param_headers.clone(),
        };
        let reply = match connection.begin(self.method, &self.params, Some(call)) {
            Ok(exchange) => user.wait_for_reply(&connection, exchange).await,
            Err(fault) => Err(fault),
        };
        connection.has_served.fetch_or(reply.is_ok(), Ordering::Relaxed);
        Ok(reply)
    }
}
