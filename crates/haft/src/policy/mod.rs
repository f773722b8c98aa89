//! Deciding what a call may do: [`Rules`], your own [`Policy`], and approval by a person.

mod approval;
mod broker;
#[cfg(feature = "commands")]
mod commands;
mod custom;
mod finding;
#[cfg(any(feature = "commands", feature = "web"))]
mod hosts;
#[cfg(feature = "guest")]
mod informant;
mod judge;
pub(crate) mod names;
#[cfg(feature = "commands")]
mod remotes;
mod repos;
#[cfg(feature = "web")]
mod requests;
mod site;
mod terminal;

pub use self::{
    approval::{Answer, Approver, Ask},
    broker::{Broker, BrokerEvent, BrokerEvents},
    custom::{Decision, Policy, Request},
    terminal::Terminal,
};
pub(crate) use self::{
    approval::{AnyApprover, Inquiry, Question},
    finding::{Access, Cause, Finding, Subject, refusal, remedy},
    judge::{Claim, Judge},
    site::Site,
};
#[cfg(feature = "guest")]
pub(crate) use self::{informant::Informant, repos::GitFacts};
pub use crate::rules::{Mode, Rule, Rules, Topic, Verdict};
