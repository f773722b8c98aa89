//! What compilers and test runners print, as data, and the commands that make them print it.
//!
//! Nothing here does I/O. A log is read once, a line at a time, and all that is kept of it has a
//! cap, so its size does not matter. Formats are told by their lines and not by the command,
//! since `make test` or `npm run build` can start anything.

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<super::text::Pattern> =
            std::sync::LazyLock::new(|| super::text::Pattern::new($source));
        &*PATTERN
    }};
}

/// The lines of a file in `fixtures`.
#[cfg(test)]
macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("fixtures/", $name, ".txt")).lines().map(String::from)
    };
}

mod build;
mod compilers;
mod ctest;
mod diagnostic;
mod failure;
mod filter;
mod go;
mod gradle;
mod invocation;
mod jest;
mod jest_console;
mod libtest;
mod maven;
mod nextest;
mod node;
mod node_spec;
mod node_tap;
mod outcome;
mod paths;
mod project;
mod pytest;
mod python;
mod rerun;
mod rust_output;
mod shell;
mod tally;
mod text;
mod unittest;
mod vitest;

pub use self::{
    build::Build,
    diagnostic::Diagnostic,
    failure::Failure,
    filter::with_filter,
    outcome::Tests,
    project::{build_command, test_command},
};
