//! jq's language, as jaq parses and runs it, on exact numbers and within limits.

mod builtins;
mod compile;
mod conversions;
mod doubts;
mod meter;
mod native;
mod number;
mod operators;
mod print;
mod stored;
mod text;
mod traits;
mod value;

use std::{fmt::Write, sync::Arc, time::Duration};

use haft_wording::{clip, one_line};
use jaq_core::{Ctx, Exn, Filter, ValT, Vars};

pub use self::stored::Mask;
use self::{
    meter::Allowance,
    native::{Metered, Program},
    print::Bounded,
    stored::{Store, Stored},
    value::Value,
};
use super::document::{Document, Kind, Place};
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    text::{MAX_RESULT, result_too_long},
};

/// The steps of a filter: enough to sort the document a few times, but not to compare each value
/// with each other.
const STEPS: usize = 5_000_000;
const STEPS_PER_VALUE: usize = 64;

/// The memory for what a filter builds.
const BYTES: usize = 256 << 20;
const BYTES_PER_BYTE: usize = 8;

const TIME: Duration = Duration::from_secs(10);
const TIME_PER_BYTE: Duration = Duration::from_micros(1);

/// What a filter is given.
pub(super) enum Subject {
    One(Place),
    /// An array of these.
    Several(Vec<Place>),
}

/// A filter, and how to run it.
pub(super) struct Job<'a> {
    pub(super) filter: &'a str,
    pub(super) subject: Subject,
    pub(super) mask: Option<Mask>,
    /// Whether a result that is a string is written without its quotes.
    pub(super) unquoted: bool,
}

#[derive(Default)]
pub(super) struct Results {
    /// One on each line.
    pub(super) text: String,
    pub(super) count: usize,
    /// Whether any is more than `null`.
    pub(super) has_value: bool,
    /// Whether the filter ran on each of the JSON Lines in turn, and not on the array of them.
    pub(super) is_per_line: bool,
    pub(super) notes: Vec<String>,
}

/// Why a filter has no results.
pub(super) enum Failure {
    /// The text is not a filter, and so may have been meant as something else.
    NotJq(Error),
    Failed(Error),
}

impl Failure {
    pub(super) fn into_error(self) -> Error {
        let (Failure::NotJq(error) | Failure::Failed(error)) = self;
        error
    }
}

pub(super) fn run(
    job: &Job<'_>,
    document: &Arc<Document>,
    cancel: Cancel<'_>,
) -> Result<Results, Failure> {
    let bytes = document.text().len();
    let allowance = Allowance {
        steps: STEPS + STEPS_PER_VALUE * document.values() + bytes,
        bytes: BYTES + BYTES_PER_BYTE * bytes,
        time: TIME + TIME_PER_BYTE.mul_f64(bytes as f64),
    };
    let mut is_jq = false;
    let results = meter::run(allowance, cancel, || {
        let filter = compile::compile(job.filter)?;
        is_jq = true;
        evaluate(&filter, job, document)
    });
    results.map_err(|error| match error.kind {
        ErrorKind::Invalid if !is_jq => Failure::NotJq(error.about("The jq filter")),
        _ => Failure::Failed(error),
    })
}

fn evaluate(filter: &Filter<Metered>, job: &Job<'_>, document: &Arc<Document>) -> Result<Results> {
    let store = Store::new(document.clone(), job.mask.clone(), job.filter);
    let load = |&place: &Place| Value::load(Stored { store: store.clone(), place });
    let (input, is_lines) = match &job.subject {
        Subject::One(place) => (load(place), document.node(*place).is_lines()),
        Subject::Several(places) => (places.iter().map(load).collect(), false),
    };
    // A filter that asks for a key, or that starts by choosing, is meant for one line.
    let mut is_per_line = is_lines && job.filter.starts_with("select(");
    let mut results = Ok(Results::default());
    if !is_per_line {
        results = collect(filter, job, [input.clone()].into_iter());
        is_per_line = store.lines_were_keyed.get();
    }
    if is_per_line {
        doubts::take_notes();
        results = collect(filter, job, input.values().flatten());
    }
    let missing = store.lookups.missing(document);
    match results {
        Ok(mut results) => {
            results.is_per_line = is_per_line;
            results.notes.extend(missing);
            results.notes.extend(doubts::take_notes());
            Ok(results)
        }
        Err(error) => Err(missing.into_iter().fold(error, Error::with_hint)),
    }
}

fn collect(
    filter: &Filter<Metered>,
    job: &Job<'_>,
    inputs: impl Iterator<Item = Value>,
) -> Result<Results> {
    let program = Program::new(&filter.lut);
    let mut out = Bounded { text: String::new(), most: MAX_RESULT };
    let mut results = Results::default();
    for input in inputs {
        for result in filter.id.run((Ctx::<Metered>::new(program.clone(), Vars::new([])), input)) {
            let value = result.map_err(explain)?;
            let separator = if results.count == 0 { "" } else { "\n" };
            let written = out.write_str(separator).and_then(|()| match &value {
                Value::String(text) if job.unquoted => out.write_str(text),
                _ => print::write(&value, print::SPACED, &mut out),
            });
            written.map_err(|_| result_too_long())?;
            results.count += 1;
            results.has_value |= value.kind() != Kind::Null;
        }
    }
    Ok(Results { text: out.text, ..results })
}

fn explain(exception: Exn<'_, Value>) -> Error {
    let problem = match exception.get_err().map(|error| error.into_val()) {
        Ok(Value::String(text)) => one_line(&clip(&text, 400)).into_owned(),
        Ok(value) => value.to_string(),
        Err(_) => "a `break` is outside its `label`".to_owned(),
    };
    let error = Error::invalid(format!("The jq filter failed: {}.", problem.trim_end_matches('.')));
    if !problem.starts_with("cannot index [") {
        error
    } else if problem.ends_with("with \"length\"") {
        error.with_hint("Write `length`, with no dot.")
    } else {
        error.with_hint("To look in each item of an array, put `.[]` first.")
    }
}
