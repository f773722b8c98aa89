//! Deciding what a call may do: [`Rules`], your own [`Policy`], and approval by a person.

mod approval;
mod broker;
#[cfg(feature = "commands")]
mod commands;
mod custom;
mod evaluator;
mod finding;
#[cfg(any(feature = "commands", feature = "web"))]
mod hosts;
#[cfg(feature = "guest")]
mod informant;
pub(crate) mod names;
mod paths;
#[cfg(feature = "commands")]
mod remotes;
mod repos;
#[cfg(feature = "web")]
mod requests;
pub(crate) mod rules;
mod terminal;

#[cfg(feature = "guest")]
pub(crate) use self::informant::Informant;
#[cfg(feature = "guest")]
pub(crate) use self::repos::GitFacts;
pub use self::rules::{Mode, Rule, Rules, Topic, Verdict};
pub use self::{
    approval::{Answer, Approver, Ask},
    broker::{Broker, BrokerEvent, BrokerEvents},
    custom::{Decision, Policy, Request},
    terminal::Terminal,
};
pub(crate) use self::{
    approval::{AnyApprover, Inquiry, Question},
    evaluator::{Evaluator, ResolvedEffect},
    finding::{Access, Cause, Finding, Subject, refusal, remedy},
    paths::WorkspacePaths,
};
