//! The builtins: jaq's, and those that it leaves to the type of values or to its command line.
//!
//! None of them reaches the environment, a file or a stream.

mod collections;
mod dates;
mod numbers;
mod patterns;
mod sorting;
mod strings;

use jaq_core::{
    load::{self, parse::Def},
    native::{Fun, run},
};

use super::native::Metered;

/// jaq's builtins that would end the process, or that are built on one that is not here.
const LEFT_OUT: &[&str] = &[
    "halt",
    "halt_error",
    "drem",
    "gamma",
    "logb",
    "nexttoward",
    "significand",
    "min_by_or_empty",
    "max_by_or_empty",
    "@htmld",
    "@urid",
];

/// Of two with one name the compiler takes the first, which is ours.
pub(super) fn natives() -> Vec<Fun<Metered>> {
    let groups = [
        collections::natives(),
        dates::natives(),
        numbers::natives(),
        patterns::natives(),
        sorting::natives(),
        strings::natives(),
    ];
    let ours = groups.into_iter().flatten().map(run::<Metered>);
    let all = ours.chain(jaq_core::funs()).chain(jaq_std::base_funs());
    all.filter(|(name, ..)| !LEFT_OUT.contains(name)).collect()
}

/// The builtins that are written in jq. One of ours takes the place of jaq's of the same name, so
/// that those which follow it use ours too.
pub(super) fn definitions(natives: &[Fun<Metered>]) -> Vec<Def<&'static str>> {
    let mut ours = load::parse(include_str!("definitions.jq"), |parser| parser.defs())
        .expect("the definitions are valid jq");
    let mut all = Vec::new();
    for theirs in jaq_core::defs().chain(jaq_std::defs()) {
        let is_same = |name: &str, arity| name == theirs.name && arity == theirs.args.len();
        if let Some(at) = ours.iter().position(|it| is_same(it.name, it.args.len())) {
            all.push(ours.remove(at));
        } else if !LEFT_OUT.contains(&theirs.name)
            && !natives.iter().any(|(name, parameters, _)| is_same(name, parameters.len()))
        {
            all.push(theirs);
        }
    }
    all.extend(ours);
    all
}
