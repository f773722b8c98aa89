//! Gathering the replies to a batch, which go out as one line.

use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde::Serialize;

/// A line to the client.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(super) enum Outgoing {
    One(Box<ServerJsonRpcMessage>),
    Batch(Vec<ServerJsonRpcMessage>),
}

/// The batches that still lack a reply.
#[derive(Default)]
pub(super) struct Batches(Vec<Batch>);

#[derive(Default)]
pub(super) struct Batch {
    pub(super) awaited: Vec<RequestId>,
    pub(super) replies: Vec<ServerJsonRpcMessage>,
}

impl Batches {
    /// Each of these gives a line if there is now one to send.
    pub(super) fn add(&mut self, batch: Batch) -> Option<Outgoing> {
        self.0.push(batch);
        self.take_if_complete(self.0.len() - 1)
    }

    pub(super) fn send(&mut self, message: ServerJsonRpcMessage) -> Option<Outgoing> {
        let id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let Some(place) = id.and_then(|id| self.settle(id)) else {
            return Some(Outgoing::One(message.into()));
        };
        self.0[place].replies.push(message);
        self.take_if_complete(place)
    }

    /// A request that is cancelled gets no reply.
    pub(super) fn cancel(&mut self, id: &RequestId) -> Option<Outgoing> {
        let place = self.settle(id)?;
        self.take_if_complete(place)
    }

    /// Stops awaiting a reply, and gives the place of the batch that did.
    fn settle(&mut self, id: &RequestId) -> Option<usize> {
        let place = self.0.iter().position(|batch| batch.awaited.contains(id))?;
        self.0[place].awaited.retain(|other| other != id);
        Some(place)
    }

    fn take_if_complete(&mut self, place: usize) -> Option<Outgoing> {
        let batch = self.0[place].awaited.is_empty().then(|| self.0.remove(place))?;
        (!batch.replies.is_empty()).then_some(Outgoing::Batch(batch.replies))
    }
}
