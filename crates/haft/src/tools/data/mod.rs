//! The `data` group.

mod calculator;
mod datetime;
mod json;
mod regex;

pub use self::datetime::Clock;
use crate::{Error, ErrorKind, Output, Result, SharedTool, Spec};

/// The `data` group.
pub fn data() -> Vec<SharedTool> {
    vec![calculator(), datetime(), json(), regex()]
}

/// `calculator`: exact arithmetic.
pub fn calculator() -> SharedTool {
    calculator::Calculator.into()
}

/// `datetime`: dates, times and zones, by the system's clock and in UTC. Where the system's zone is
/// another, an answer about the present also says what time it is there.
pub fn datetime() -> SharedTool {
    let clock = Clock::new(std::time::SystemTime::now);
    datetime::DateTime { clock, tells_local_time: true }.into()
}

/// `datetime`, by a clock of the host's.
pub fn datetime_with(clock: Clock) -> SharedTool {
    datetime::DateTime { clock, tells_local_time: false }.into()
}

/// `json`: queries a JSON text or file, by a path or with jq.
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

/// What an engine gave, as the result of a call.
fn to_output(answer: haft_data::Result<haft_data::Answer>) -> Result<Output> {
    let answer = answer.map_err(convert_error)?;
    let output = Output::text(answer.text).with_notes(answer.notes);
    Ok(match answer.data {
        Some(data) => output.with_data(data),
        None => output,
    })
}

/// Not a `From`, which would put the other crate's type in our public API.
fn convert_error(error: haft_data::Error) -> Error {
    let kind = match error.kind {
        haft_data::ErrorKind::Invalid => ErrorKind::InvalidArguments,
        haft_data::ErrorKind::NotFound => ErrorKind::NotFound,
        haft_data::ErrorKind::Limit => ErrorKind::Limit,
        haft_data::ErrorKind::Cancelled => ErrorKind::Cancelled,
    };
    let converted = Error::new(kind, error.message);
    match error.source {
        Some(source) => converted.with_source(source),
        None => converted,
    }
}
