//! The engines of the `calculator`, `datetime`, `json` and `regex` tools.
//!
//! A model writes their input. So each takes the common ways to write a thing, refuses what could
//! be read in two ways, and bounds its own work. They all block, and those that can take long call
//! `is_cancelled` now and then, and stop once it returns true.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod answer;
mod budget;
pub mod calculator;
mod cancel;
pub mod datetime;
mod error;
pub mod json;
pub mod regex;
mod text;

pub use crate::{
    answer::Answer,
    error::{Error, ErrorKind, Result},
};
