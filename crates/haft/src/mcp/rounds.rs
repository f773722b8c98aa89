//! Approval in two rounds, as revision 2026-07-28 has it.
//!
//! The first request ends with a form and a token. The client repeats the request with the filled
//! form and the token, and the call runs again from its start, with the answer at hand.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitResult, InputRequest, InputRequiredResult,
    RequestStateCodec, SealOptions,
};

use super::form;
use crate::{
    Error, Result,
    policy::{Answer, Approver, Ask},
};

/// The name of the form among a result's input requests.
const FORM: &str = "approval";

/// How many tokens may be waiting. Past that, the oldest is void.
const MAX_WAITING: usize = 1000;

/// The tokens that have been given out and not yet used.
pub(super) struct Rounds {
    codec: RequestStateCodec,
    lifetime: Duration,
    waiting: Mutex<VecDeque<Waiting>>,
}

struct Waiting {
    nonce: String,
    issued: Instant,
    /// The key of the ask that the form was for.
    key: String,
    earlier: Vec<(String, ElicitResult)>,
}

/// The approver for one request. It gives the answers so far, and notes the first new ask.
#[derive(Default)]
pub(super) struct Replay {
    replies: Vec<(String, ElicitResult)>,
    deferred: Mutex<Option<Ask>>,
}

impl Rounds {
    pub(super) fn new(lifetime: Duration) -> Result<Rounds> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)
            .map_err(|error| Error::failed(format!("No randomness: {error}.")))?;
        let codec =
            RequestStateCodec::try_new(key).map_err(|error| Error::failed(error.to_string()))?;
        Ok(Rounds { codec, lifetime, waiting: Mutex::default() })
    }

    /// What a token is bound to: the tool and its arguments.
    pub(super) fn binding(request: &CallToolRequestParams) -> [u8; 32] {
        let mut call = serde_json::json!([request.name, request.arguments]);
        call.sort_all_objects();
        blake3::hash(call.to_string().as_bytes()).into()
    }

    /// Spends the request's token, if it has one.
    pub(super) fn resume(&self, request: &CallToolRequestParams) -> Result<Replay> {
        let Some(token) = &request.request_state else { return Ok(Replay::default()) };
        let waiting =
            self.codec.open_with(token, &Rounds::binding(request)).ok().and_then(|nonce| {
                let mut waiting = self.waiting.lock();
                let index = waiting.iter().position(|waiting| waiting.nonce.as_bytes() == nonce)?;
                waiting.remove(index)
            });
        let Waiting { key, earlier: mut replies, .. } = waiting.ok_or_else(|| {
            Error::denied(
                "This approval was altered, has been used or has expired. Call again without it.",
            )
        })?;
        let reply = request.input_responses.as_ref().and_then(|responses| responses.get(FORM));
        replies.extend(
            reply
                .and_then(|reply| serde_json::from_value(reply.clone()).ok())
                .map(|reply| (key, reply)),
        );
        Ok(Replay { replies, deferred: Mutex::default() })
    }

    /// The result that puts a request's new ask to the client, if it had one.
    pub(super) fn defer(
        &self,
        replay: &Replay,
        binding: impl FnOnce() -> [u8; 32],
    ) -> Option<InputRequiredResult> {
        let ask = replay.deferred.lock().take()?;
        let request = InputRequest::Elicitation(ElicitRequest::new(form::form(&ask)?));
        let binding = binding();
        let token = self.codec.seal_with(
            ask.id.as_bytes(),
            &SealOptions::new().associated_data(&binding).ttl(self.lifetime),
        );

        let mut waiting = self.waiting.lock();
        while waiting.len() >= MAX_WAITING
            || waiting.front().is_some_and(|w| w.issued.elapsed() > self.lifetime)
        {
            waiting.pop_front();
        }
        waiting.push_back(Waiting {
            nonce: ask.id,
            issued: Instant::now(),
            key: ask.key,
            earlier: replay.replies.clone(),
        });
        Some(InputRequiredResult::new(Some([(FORM.to_owned(), request)].into()), Some(token)))
    }
}

impl Approver for Replay {
    async fn review(&self, ask: &Ask) -> Answer {
        if let Some((_, reply)) = self.replies.iter().find(|(key, _)| *key == ask.key) {
            return form::answer(ask, reply);
        }
        // A yes holds only for what was shown, but a no holds even if the files have changed.
        match self.replies.last().map(|(_, reply)| form::answer(ask, reply)) {
            Some(no @ (Answer::Refuse { .. } | Answer::Stop | Answer::Unanswered)) => return no,
            // Asking means running the call again, which must not repeat anything.
            _ if ask.repeatable => _ = self.deferred.lock().get_or_insert_with(|| ask.clone()),
            _ => {}
        }
        Answer::Unanswered
    }
}
