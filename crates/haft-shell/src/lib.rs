//! What a bash line would run, and which `run(…)` patterns fit it.
//!
//! This only decides whether to ask. A program can always start another that no parse would
//! show, so the sandbox is the boundary.
//!
//! The parser is our own because its input is hostile. A general one backtracks on nested
//! words and recurses without limit, and guarding it takes a scanner that already understands
//! every quote and here-document. No tree is needed, so that scanner is most of the job.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod cursor;
mod expansions;
mod git;
mod grammar;
mod options;
mod pattern;
#[cfg(test)]
mod pattern_tests;
mod redirections;
mod script;
mod simple;
mod word;
mod wrappers;

pub use self::{
    git::Risk,
    pattern::{Fit, Pattern},
    script::{Script, parse},
    simple::Simple,
};
