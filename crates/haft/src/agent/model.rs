//! What the loop needs from a model.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;

use super::{AgentEvent, Message, Reply, budget::Size, event::Listeners};
use crate::{Error, Spec};

/// A language model. A closure from a [`Request`] to a [`Reply`] is one.
///
/// It makes one attempt: the agent does the retrying, and cancels by dropping the future.
///
/// ```
/// use haft::agent::{Fault, Model, Reply, Request};
///
/// # async fn complete(_: &str, _: &str) -> Result<(String, u64, u64), u16> { Err(429) }
/// struct Completions;
///
/// impl Model for Completions {
///     async fn reply(&self, request: &Request<'_>) -> Result<Reply, Fault> {
///         let error = |status| haft::Error::failed(format!("The server answered {status}."));
///         match complete(request.system(), request.last_text()).await {
///             Ok((text, read, written)) => {
///                 request.stream_text(&text);
///                 Ok(Reply::text(text).with_usage(read, written))
///             }
///             Err(429) => Err(Fault::passing(error(429), None)),
///             Err(413) => Err(Fault::too_long(error(413))),
///             Err(status) => Err(error(status).into()),
///         }
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Gives the next reply in the conversation.
    fn reply(&self, request: &Request<'_>) -> impl Future<Output = Result<Reply, Fault>> + Send;
}

impl<F: Fn(&Request<'_>) -> Reply + Send + Sync + 'static> Model for F {
    async fn reply(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        Ok(self(request))
    }
}

pub(super) trait AnyModel: Send + Sync {
    fn reply<'a>(&'a self, request: &'a Request<'a>) -> BoxFuture<'a, Result<Reply, Fault>>;
}

impl<M: Model> AnyModel for M {
    fn reply<'a>(&'a self, request: &'a Request<'a>) -> BoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(Model::reply(self, request))
    }
}

/// What a [`Model`] is to reply to.
pub struct Request<'a> {
    pub(super) system: &'a str,
    pub(super) messages: &'a [Message],
    pub(super) tools: &'a [Arc<Spec>],
    pub(super) listeners: &'a Listeners,
    #[cfg_attr(not(feature = "providers"), allow(dead_code, reason = "for Ollama"))]
    pub(super) size: Size,
}

impl<'a> Request<'a> {
    /// The system prompt.
    pub fn system(&self) -> &'a str {
        self.system
    }

    /// The conversation, which ends with a task or with results.
    pub fn messages(&self) -> &'a [Message] {
        self.messages
    }

    /// The text of the last message.
    pub fn last_text(&self) -> &'a str {
        self.messages.last().map_or("", Message::text)
    }

    /// The tools to offer.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &'a Spec> + use<'a> {
        self.tools.iter().map(|spec| &**spec)
    }

    /// Passes part of the reply's text to the agent's listeners. The reply must still hold it all.
    pub fn stream_text(&self, text: &str) {
        self.listeners.tell(AgentEvent::Text { text });
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut request = f.debug_struct("Request");
        request.field("system", &self.system).field("messages", &self.messages);
        request.finish_non_exhaustive()
    }
}

/// Why a model gave no reply, and whether to ask again. One made from an [`Error`] ends the run.
#[derive(Clone, Debug)]
pub struct Fault {
    pub(super) error: Error,
    pub(super) remedy: Remedy,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Remedy {
    None,
    /// For as long as the server said, if it did.
    Wait(Option<Duration>),
    Shorten,
    /// The server may take the request with fewer of its images.
    #[cfg_attr(not(feature = "providers"), allow(dead_code, reason = "for them"))]
    DropImages,
}

impl Fault {
    /// A rate limit, an overload or a broken connection. The agent asks again after `wait`, if the
    /// server named one, and otherwise backs off.
    pub fn passing(error: Error, wait: Option<Duration>) -> Fault {
        Fault { error, remedy: Remedy::Wait(wait) }
    }

    /// The conversation is more than the model can take. The agent shortens it and asks again.
    pub fn too_long(error: Error) -> Fault {
        Fault { error, remedy: Remedy::Shorten }
    }

    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault { error, remedy: Remedy::None }
    }
}
