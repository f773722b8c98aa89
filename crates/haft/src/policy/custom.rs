//! Policies that the host writes in Rust.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::Verdict;
use crate::{Effects, Result, Spec};

/// A check of your own on every call. A closure is one.
///
/// It runs after the rules, if those have not denied the call, and again for any effects that a
/// tool requests later. The strictest answer wins, so it can add a bar but never lift one. It sees
/// the folder that a search starts from, and not each file: use rules to hide paths. If it panics,
/// the call fails.
///
/// ```
/// use haft::policy::{Decision, Request};
///
/// let builder = haft::Runtime::builder().policy(|request: &Request| {
///     let query = request.arguments()["query"].as_str().unwrap_or_default();
///     if query.to_uppercase().contains("DELETE") {
///         return Decision::guide("Set `deleted_at` instead of deleting rows.");
///     }
///     Decision::allow()
/// });
/// ```
pub trait Policy: Send + Sync + 'static {
    /// Decides one call. It must not block.
    fn decide(&self, request: &Request<'_>) -> Decision;
}

impl<F: Fn(&Request<'_>) -> Decision + Send + Sync + 'static> Policy for F {
    fn decide(&self, request: &Request<'_>) -> Decision {
        self(request)
    }
}

/// A policy in another process, whose answer has to be waited for.
pub(crate) trait AsyncPolicy: Send + Sync {
    fn decide(&self, request: &Request<'_>) -> BoxFuture<'static, Result<Decision>>;
}

/// A call that is waiting for a [`Decision`].
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub(crate) caller: &'a str,
    pub(crate) spec: &'a Spec,
    pub(crate) arguments: &'a Value,
    pub(crate) effects: &'a Effects,
}

impl<'a> Request<'a> {
    /// Who makes the call.
    pub fn caller(&self) -> &'a str {
        self.caller
    }

    /// The name of the tool.
    pub fn tool(&self) -> &'a str {
        self.spec.name()
    }

    /// What the tool says about itself.
    pub fn spec(&self) -> &'a Spec {
        self.spec
    }

    /// The arguments, repaired and valid, under the names that the schema gives them.
    pub fn arguments(&self) -> &'a Value {
        self.arguments
    }

    /// The effects, whose paths are absolute and free of links.
    pub fn effects(&self) -> &'a Effects {
        self.effects
    }
}

/// What a [`Policy`] says about a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
}

impl Decision {
    /// No objection. The rules and the other policies still apply.
    pub fn allow() -> Decision {
        Decision { verdict: Verdict::Allow, reason: String::new() }
    }

    /// Refuses the call.
    pub fn block() -> Decision {
        Decision::guide("the host's policy blocks it")
    }

    /// Refuses the call, and tells the model what to do instead.
    pub fn guide(message: impl Into<String>) -> Decision {
        Decision { verdict: Verdict::Deny, reason: message.into() }
    }

    /// Refuses the call, and suggests another tool or approach.
    pub fn fallback(suggestion: impl AsRef<str>) -> Decision {
        Decision::guide(format!(
            "the host's policy blocks it. Use this instead: {}",
            suggestion.as_ref()
        ))
    }

    /// Has a person approve the call, who is shown `reason`.
    pub fn ask(reason: impl Into<String>) -> Decision {
        Decision { verdict: Verdict::Ask, reason: reason.into() }
    }
}
