//! The time between two moments, in words.

use haft_wording::count;
use jiff::{Span, Unit, ZonedDateTime, tz::TimeZone};

use super::{moment::Moment, shift};
use crate::{
    answer::Answer,
    error::{Result, out_of_calendar},
};

/// The decimal places of a difference that is given in one unit.
const PLACES: usize = 6;

/// The time from `from` to `to`: as a number of `unit` if there is one, and otherwise in several.
pub(super) fn between(from: &Moment, to: &Moment, unit: Option<Unit>) -> Result<Answer> {
    let has_time = from.has_time || to.has_time;
    let counts_dates = !has_time && unit.is_none_or(|unit| unit >= Unit::Day);
    // Dates are whole days apart, even where a day does not start at midnight.
    let midnight = |moment: &Moment| moment.at.date().to_zoned_datetime(TimeZone::UTC);
    let (from, to) = if counts_dates {
        (midnight(from).map_err(out_of_calendar)?, midnight(to).map_err(out_of_calendar)?)
    } else {
        (from.at.clone(), to.at.with_time_zone(from.at.time_zone().clone()))
    };
    let output = match unit {
        Some(unit) => total(&from, &to, unit),
        None => broken_down(&from, &to, if has_time { Unit::Hour } else { Unit::Day }),
    };
    output.map_err(out_of_calendar)
}

fn total(from: &ZonedDateTime, to: &ZonedDateTime, unit: Unit) -> Result<Answer, jiff::Error> {
    let total = from.until((unit.max(Unit::Hour), to))?.total((unit, from))?;
    let digits = format!("{total:.PLACES$}");
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    let plural = if total.abs() == 1.0 { "" } else { "s" };
    let rounding = (digits.parse() != Ok(total)).then(|| format!("Rounded to {PLACES} places."));
    Ok(Answer::text(format!("{digits} {}{plural}", shift::name(unit))).with_notes(rounding))
}

/// The difference in units up to `largest`, and then by the calendar if that reads differently.
fn broken_down(
    from: &ZonedDateTime,
    to: &ZonedDateTime,
    largest: Unit,
) -> Result<Answer, jiff::Error> {
    let (sign, from, to) = if to < from { ("-", to, from) } else { ("", from, to) };
    let plain = words(from.until((largest, to))?, largest);
    let calendar = words(from.until((Unit::Year, to))?, largest);
    let aside = if calendar == plain { String::new() } else { format!(" ({sign}{calendar})") };
    Ok(Answer::text(format!("{sign}{plain}{aside}")))
}

/// Spells out a span that is not negative. An empty one is none of `unit`.
fn words(span: Span, unit: Unit) -> String {
    let fraction = span.get_milliseconds() * 1_000_000
        + span.get_microseconds() * 1000
        + span.get_nanoseconds();
    let whole = [
        (Unit::Year, i64::from(span.get_years())),
        (Unit::Month, span.get_months().into()),
        (Unit::Day, span.get_days().into()),
        (Unit::Hour, span.get_hours().into()),
        (Unit::Minute, span.get_minutes()),
        (Unit::Second, if fraction == 0 { span.get_seconds() } else { 0 }),
    ];
    let whole = whole.into_iter().filter(|&(_, n)| n != 0);
    let mut parts: Vec<_> = whole.map(|(unit, n)| count(n, shift::name(unit))).collect();
    if fraction != 0 {
        let seconds = format!("{}.{fraction:09}", span.get_seconds());
        parts.push(format!("{} seconds", seconds.trim_end_matches('0')));
    }
    if parts.is_empty() { count(0, shift::name(unit)) } else { parts.join(" ") }
}
