use std::{collections::VecDeque, fmt, sync::Arc};

use parking_lot::Mutex;

use super::{Fault, Message, Model, Reply, Request};
use crate::{Error, wording::clip};

type Step = Box<dyn FnOnce(&Request<'_>) -> Result<Reply, Fault> + Send>;

/// A [`Model`] that follows a script, for testing an agent. Clones share one script.
///
/// A request past the end of the script fails the run. Helpers that work side by side ask in no
/// fixed order, so give them a closure for a model instead.
#[derive(Clone, Default)]
#[must_use]
pub struct Scripted(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    requests: Vec<Vec<Message>>,
}

impl Scripted {
    /// A model that gives these replies in turn.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Scripted {
        replies.into_iter().fold(Scripted::default(), |script, reply| script.then(|_| reply))
    }

    /// Adds a step that makes its reply from the request.
    pub fn then(self, step: impl FnOnce(&Request<'_>) -> Reply + Send + 'static) -> Scripted {
        self.0.lock().steps.push_back(Box::new(|request| Ok(step(request))));
        self
    }

    /// Adds a step that fails.
    pub fn then_fail(self, fault: impl Into<Fault>) -> Scripted {
        let fault = fault.into();
        self.0.lock().steps.push_back(Box::new(|_| Err(fault)));
        self
    }

    /// The conversation in each request so far.
    pub fn requests(&self) -> Vec<Vec<Message>> {
        self.0.lock().requests.clone()
    }

    /// How many steps have not been reached.
    pub fn remaining(&self) -> usize {
        self.0.lock().steps.len()
    }
}

impl Model for Scripted {
    async fn reply(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        let step = {
            let mut script = self.0.lock();
            script.requests.push(request.messages().to_vec());
            script.steps.pop_front()
        };
        let step = step.ok_or_else(|| {
            let last = clip(request.last_text(), 200);
            Error::failed(format!("The script has ended. Add a reply to: {last}"))
        })?;
        let reply = step(request)?;
        for word in reply.text.split_inclusive(' ') {
            request.stream_text(word);
        }
        Ok(reply)
    }
}

impl fmt::Debug for Scripted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scripted").field("remaining", &self.remaining()).finish()
    }
}
