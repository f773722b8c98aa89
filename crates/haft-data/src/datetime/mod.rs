//! Questions about dates, times and zones, asked in words.

mod cursor;
mod difference;
mod grammar;
mod moment;
mod shift;
mod spelling;
mod zone;

use std::time::SystemTime;

use jiff::{Timestamp, tz::TimeZone};

use self::{
    grammar::Question,
    moment::{Moment, Resolver},
};
use crate::{
    answer::Answer,
    error::{Result, out_of_calendar},
    text::{check_length, without_bom},
};

/// The longest question, in bytes.
const MAX_INPUT: usize = 4 << 10;

/// A time zone.
#[derive(Clone, Debug)]
pub struct Zone {
    inner: TimeZone,
}

impl Zone {
    /// UTC.
    pub fn utc() -> Zone {
        Zone { inner: TimeZone::UTC }
    }

    /// The zone that `name` stands for, such as `Asia/Tokyo` or `+05:30`.
    pub fn named(name: &str) -> Result<Zone> {
        Ok(Zone { inner: zone::named(name.trim())? })
    }
}

/// Answers the question in `input`. A time that names no zone is in `zone`, as `now` is.
pub fn answer(input: &str, now: SystemTime, zone: &Zone) -> Result<Answer> {
    check_length("input", input, MAX_INPUT)?;
    let input = without_bom(input);
    // The present is told to the second.
    let now = Timestamp::try_from(now).map_err(out_of_calendar)?;
    let now = Timestamp::from_second(now.as_second()).map_err(out_of_calendar)?;
    let mut resolver = Resolver::new(now.to_zoned_datetime(zone.inner.clone()));

    let answer = match grammar::parse(input)? {
        Question::When(expression) => Answer::text(resolver.resolve(&expression)?.to_string()),
        Question::Weekday(expression) => {
            Answer::text(resolver.resolve(&expression)?.at.strftime("%A").to_string())
        }
        Question::Unix(expression) => {
            let Moment { at, .. } = resolver.resolve(&expression)?;
            Answer::text(at.timestamp().as_second().to_string())
        }
        Question::Difference { ends, unit, signed } => {
            let [from, to] = resolver.resolve_both(*ends)?;
            let (from, to) = if !signed && to.at < from.at { (to, from) } else { (from, to) };
            difference::between(&from, &to, unit)?
        }
    };
    Ok(answer.with_notes(resolver.into_notes(input)))
}
