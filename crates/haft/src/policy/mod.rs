//! Deciding what a call may do: [`Rules`], your own [`Policy`], and approval by a person.

mod approval;
mod broker;
mod commands;
mod custom;
mod effects;
mod evaluator;
mod facts;
mod finding;
mod kept;
mod lookalikes;
pub(crate) mod machine;
pub(crate) mod names;
mod network;
mod offering;
mod paths;
mod requests;
pub(crate) mod rules;
mod ruling;
mod secret_files;
mod sticky;
mod terminal;

pub(crate) use self::custom::AsyncPolicy;
pub use self::{
    approval::{Answer, Approver, Ask},
    broker::{Broker, BrokerEvent, BrokerEvents},
    custom::{Decision, Policy, Request},
    kept::KeptRule,
    rules::{Mode, Rule, Rules, Topic, Verdict},
    terminal::Terminal,
};
pub(crate) use self::{
    approval::{AnyApprover, Inquiry},
    effects::{ResolvedEffect, decide_call},
    evaluator::Evaluator,
    facts::{Facts, GitFact, LocalFacts},
    finding::{Access, Cause, Finding, Question, Subject, remedy},
    kept::{Approvals, KeptRules},
    lookalikes::respell,
    network::decide_connection,
    offering::is_always_denied,
    paths::WorkspacePaths,
    secret_files::{Claims, Maker, Making},
};
