//! The `data` group.

mod budget;
mod calculator;
mod datetime;
mod json;
mod regex;

pub use self::datetime::Clock;
use crate::{
    Error, Result, SharedTool, Spec,
    wording::{clip, one_line, size},
};

/// The most text that a query or a search may produce. What a result cannot show of it is saved.
const MAX_RESULT: usize = 16 << 20;

/// The `data` group.
pub fn data() -> Vec<SharedTool> {
    vec![calculator(), datetime(), json(), regex()]
}

/// `calculator`: exact arithmetic.
pub fn calculator() -> SharedTool {
    calculator::Calculator.into()
}

/// `datetime`: dates, times and zones, by the system's clock and in UTC.
pub fn datetime() -> SharedTool {
    datetime_with(Clock::new(std::time::SystemTime::now))
}

/// `datetime`, by a clock of the host's.
pub fn datetime_with(clock: Clock) -> SharedTool {
    datetime::DateTime { clock }.into()
}

/// `json`: queries a JSON text or file.
pub fn json() -> SharedTool {
    json::Json.into()
}

/// `regex`: matches, replaces and splits text.
pub fn regex() -> SharedTool {
    regex::Regex.into()
}

fn spec<Args: schemars::JsonSchema>(name: &str, description: &str) -> Spec {
    Spec::new::<Args>(name, description)
        .with_category("data")
        .with_read_only(true)
        .with_idempotent(true)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Refuses an argument that is too long to be meant.
fn check_length(argument: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        return Err(Error::limit(format!("`{argument}` is over {}. Shorten it.", size(most))));
    }
    Ok(())
}

/// Refuses a result that has grown past [`MAX_RESULT`].
fn check_result(text: &str) -> Result<()> {
    if text.len() > MAX_RESULT {
        return Err(Error::limit(format!(
            "The result is over {}. Ask for a part of it.",
            size(MAX_RESULT)
        )));
    }
    Ok(())
}

/// The error of a parser that wanted `what` where the input goes on with `rest`.
///
/// It quotes the place, since models count characters badly.
fn expected(what: &str, rest: &str) -> Error {
    Error::invalid(match rest {
        "" => format!("Expected {what} at the end."),
        _ => format!("Expected {what} at `{}`.", one_line(&clip(rest, 30))),
    })
}
