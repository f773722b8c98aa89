//! A tool of another server, as a tool of ours.

use std::{
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    connection::CallInfo,
    headers::HeaderParams,
    inbox::{Fault, Reply},
    output,
    questions::User,
    server::{Route, Server},
};
use crate::{
    Cx, Effect, Effects, Error, Output, Result, Spec, Tool,
    runtime::{IMPORTED, Validator},
    wording::clip,
};

/// How many times a server may come back with questions.
const MAX_ROUNDS: usize = 32;

/// The pause before a round for which the server wants nothing but its own state back.
const ROUND_DELAY: Duration = Duration::from_millis(100);

/// Characters of a description that are kept.
const MAX_DESCRIPTION: usize = 8000;

pub(super) struct Imported {
    /// Weak, so that a tool cannot keep the server's process alive once the client is gone.
    server: Weak<Server>,
    spec: Spec,
    /// The server's own name for it.
    their_name: String,
    effect: Effect,
    header_params: HeaderParams,
}

impl Imported {
    pub(super) fn new(
        server: &Arc<Server>,
        name: String,
        their_name: &str,
        definition: &Value,
    ) -> Result<Imported> {
        if definition["execution"]["taskSupport"] == "required" {
            return Err(Error::invalid("it runs only as a task, which haft does not offer."));
        }
        let hint = |key: &str| server.settings.trusted && definition["annotations"][key] == true;
        let is_read_only = hint("readOnlyHint");
        let description = ["description", "title"].iter().find_map(|key| definition[key].as_str());
        let description = clip(description.unwrap_or_default(), MAX_DESCRIPTION);
        let mut spec = Spec::from_schema(name, description, definition["inputSchema"].clone())
            .with_category(IMPORTED)
            .with_timeout(server.settings.timeout)
            .with_read_only(is_read_only)
            .with_idempotent(hint("idempotentHint"));
        // Clients from before 2026-07-28 refuse a whole list if one of these is of another type.
        if definition["outputSchema"]["type"] == "object" {
            spec = spec.with_output_schema(definition["outputSchema"].clone());
        }
        Validator::new(&spec)?;

        let (effect, header_params) = match &server.route {
            Route::Local(_) if is_read_only => (Effect::Observe, HeaderParams::default()),
            Route::Local(_) => (Effect::Unknown, HeaderParams::default()),
            Route::Remote(address) => {
                let effect = Effect::Http {
                    method: "POST".to_owned(),
                    host: address.endpoint.host.clone(),
                    port: address.endpoint.port.unwrap_or_default(),
                    address: None,
                    write: !is_read_only,
                    configured: true,
                };
                (effect, HeaderParams::new(spec.schema())?)
            }
        };
        let their_name = their_name.to_owned();
        Ok(Imported { server: Arc::downgrade(server), spec, their_name, effect, header_params })
    }

    /// Gets the final result. From 2026-07-28 on, a server that has questions returns them, and
    /// expects the call again with the answers.
    async fn call_in_rounds(&self, user: &mut User<'_>, arguments: Value) -> Result<Value> {
        let mut params = json!({"name": self.their_name});
        params["arguments"] = arguments;
        for _ in 0..MAX_ROUNDS {
            let result = match self.send(user, &params).await? {
                // As when the server has forgotten our session: there is a new one by now.
                Err(Fault::Unsent(_)) => self.send(user, &params).await?,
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
            params = json!({"name": self.their_name, "arguments": params["arguments"]});
            match user.answer_all(&result["inputRequests"]).await? {
                answers if answers.is_empty() => tokio::time::sleep(ROUND_DELAY).await,
                answers => params["inputResponses"] = answers.into(),
            }
            if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
                params["requestState"] = state.clone();
            }
        }
        Err(Error::limit(format!("it still had no result after {MAX_ROUNDS} rounds.")))
    }

    /// Sends the call once. An older server asks its questions while this waits.
    async fn send(&self, user: &mut User<'_>, params: &Value) -> Result<Reply> {
        let connection = user.server.connection().await?;
        user.cx.mark_acted();
        let call = CallInfo {
            caller: Arc::as_ptr(user.cx.caller_state()).addr(),
            wants_progress: user.cx.has_listener(),
            param_headers: self.header_params.of(&params["arguments"]),
        };
        let reply = match connection.begin("tools/call", params, Some(call)) {
            Ok(exchange) => user.wait_for_reply(&connection, exchange).await,
            Err(fault) => Err(fault),
        };
        connection.has_served.fetch_or(reply.is_ok(), Ordering::Relaxed);
        Ok(reply)
    }
}

impl Tool for Imported {
    type Args = Value;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn effects(&self, _: &Value) -> Result<Effects> {
        Ok(Effects::none().with(self.effect.clone()))
    }

    async fn run(&self, arguments: Value, cx: &Cx) -> Result<Output> {
        let server = self.server.upgrade().ok_or_else(Error::cancelled)?;
        server.launcher.check_reach(&server.name, &cx.current_files().evaluator)?;
        let result = self.call_in_rounds(&mut User::new(cx, &server), arguments).await;
        let output =
            output::read(result.map_err(|error| server.with_name(error))?, &server.secrets)?;
        if output.content.is_empty() {
            return Ok(output);
        }
        cx.files(move |files| Ok(output::convert_attachments(output, &files.cancel))).await
    }
}
