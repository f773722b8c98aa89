//! Passing a server's questions on to whoever approves calls.

use std::pin::pin;

use serde_json::{Map, Value, json};

use super::{
    connection::{Connection, Exchange},
    inbox::{CallEvent, Reply, cancellation, response},
    server::Server,
};
use crate::{
    Cx, Error, Result,
    policy::{Answer, Inquiry},
    wording::clip,
};

/// How many questions a server may have about one call.
const MAX_QUESTIONS: usize = 32;

/// Whoever answers a server's questions about one call.
pub(super) struct User<'a> {
    pub(super) cx: &'a Cx,
    pub(super) server: &'a Server,
    asked: usize,
}

impl<'a> User<'a> {
    pub(super) fn new(cx: &'a Cx, server: &'a Server) -> User<'a> {
        User { cx, server, asked: 0 }
    }

    /// Waits for a reply, and meanwhile passes on the progress and questions that come before it.
    pub(super) async fn wait_for_reply(
        &mut self,
        connection: &Connection,
        mut exchange: Exchange<'_>,
    ) -> Reply {
        let (reply, events) = exchange.parts();
        let mut reply = pin!(reply);
        loop {
            let event = tokio::select! {
                biased;
                Some(event) = events.recv() => event,
                reply = &mut reply => return reply,
            };
            match event {
                CallEvent::Progress { message, done, total } => {
                    self.cx.relay_progress(&message, done, total)
                }
                CallEvent::Question { id, params, is_guess } => {
                    let mut open = OpenQuestion { connection, id: Some(id) };
                    tokio::select! {
                        answer = self.answer(&params) => open.answer(answer),
                        // The server has stopped waiting, unless it asked for another call.
                        reply = &mut reply, if !is_guess => return reply,
                    }
                }
            }
        }
    }

    pub(super) async fn answer_all(&mut self, requests: &Value) -> Result<Map<String, Value>> {
        let mut answers = Map::new();
        for (key, request) in requests.as_object().into_iter().flatten() {
            if request["method"] != "elicitation/create" {
                let method = clip(request["method"].as_str().unwrap_or_default(), 40);
                return Err(Error::failed(format!("it needs `{method}`, which haft lacks.")));
            }
            answers.insert(key.clone(), self.answer(&request["params"]).await);
        }
        Ok(answers)
    }

    async fn answer(&mut self, params: &Value) -> Value {
        self.asked += 1;
        let form = &params["requestedSchema"];
        if self.asked > MAX_QUESTIONS || !form.is_object() {
            return json!({"action": "cancel"});
        }
        let inquiry = Inquiry {
            name: None,
            asker: format!("The MCP server `{}`", self.server.name),
            message: params["message"].as_str().unwrap_or_default().to_owned(),
            form: form.clone(),
        };
        match self.cx.inquire(&inquiry).await {
            Answer::Edit { arguments } => json!({"action": "accept", "content": arguments}),
            Answer::Refuse { .. } | Answer::Stop => json!({"action": "decline"}),
            _ => json!({"action": "cancel"}),
        }
    }
}

/// A question that a server is waiting on. It is cancelled if this is dropped first.
struct OpenQuestion<'a> {
    connection: &'a Connection,
    id: Option<Value>,
}

impl OpenQuestion<'_> {
    fn answer(&mut self, answer: Value) {
        if let Some(id) = self.id.take() {
            self.connection.send(response(id, answer));
        }
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            self.connection.send(cancellation(id));
        }
    }
}
