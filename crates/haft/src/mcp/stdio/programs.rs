//! A program's requests, and the way back for their messages.

use std::sync::Arc;

use super::{output::Output, throttle::Throttle};
use crate::{
    Limits,
    mcp::program::{Message, Session},
};

pub(super) struct Programs {
    session: Arc<Session>,
    output: Output,
    throttle: Arc<Throttle>,
}

impl Programs {
    pub(super) fn new(session: Arc<Session>, output: Output, limits: &Limits) -> Programs {
        let throttle = Arc::new(Throttle::new(output.backlog.clone(), limits));
        Programs { session, output, throttle }
    }

    pub(super) fn receive(&self, message: Message) {
        let begins_work = message.begins_work();
        let Some(mut exchange) = self.session.receive(message) else { return };
        let output = self.output.clone();
        let throttle = self.throttle.clone();
        tokio::spawn(async move {
            let mut _permit = None;
            if begins_work {
                _permit = throttle.admit().await.map_err(|error| exchange.refuse(error)).ok();
            }
            while let Some(message) = exchange.next().await
                && output.send(message).await.is_ok()
            {}
        });
    }

    pub(super) fn hang_up(&self) {
        self.session.hang_up();
    }
}
