//! What commands print, made fit for a model.
//!
//! A [`Cleaner`] turns a terminal's bytes into plain text, [`excerpt`] picks the lines of a long log
//! that matter, [`beginning`] takes its unbroken start, and [`report`] reads the output of
//! compilers and test runners as data.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod beginning;
mod clean;
mod excerpt;
pub mod report;

pub use crate::{
    beginning::{Beginning, beginning},
    clean::{Cleaner, TERMINAL_COLUMNS, TERMINAL_ROWS},
    excerpt::excerpt,
};
