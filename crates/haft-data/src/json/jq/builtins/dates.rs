//! Builtins on dates, all in UTC. A time is seconds since 1970, or an array of its parts.

use jaq_core::native::{bome, unary, v};
use jiff::{Timestamp, civil::DateTime, fmt::strtime, tz::TimeZone};

use crate::json::jq::{
    native::Native,
    value::{Value, ValueError, ValueResult},
};

/// The longest format, in bytes. A few of its bytes can ask for hundreds.
const MAX_FORMAT: usize = 1 << 10;

const MICROSECONDS: f64 = 1e6;

pub(super) fn natives() -> Vec<Native> {
    vec![
        ("now", v(0), |_| bome(Ok(seconds(Timestamp::now())))),
        ("mktime", v(0), |(_, time)| bome(timestamp(time).map(seconds))),
        ("gmtime", v(0), |(_, time)| bome(timestamp(time).map(parts))),
        ("todateiso8601", v(0), |(_, time)| bome(format(time, "%Y-%m-%dT%H:%M:%SZ"))),
        ("fromdateiso8601", v(0), |(_, text)| bome(parse_iso(&text))),
        ("strftime", v(1), |call| unary(call, |time, layout| format(time, layout.as_str()?))),
        ("strptime", v(1), |call| unary(call, |text, layout| parse(&text, layout.as_str()?))),
    ]
}

fn seconds(time: Timestamp) -> Value {
    (time.as_microsecond() as f64 / MICROSECONDS).into()
}

/// The year, the month from 0, the day, the time, the weekday and the day of the year from 0.
fn parts(time: Timestamp) -> Value {
    let at = TimeZone::UTC.to_datetime(time);
    let parts: [i16; 8] = [
        at.year(),
        (at.month() - 1).into(),
        at.day().into(),
        at.hour().into(),
        at.minute().into(),
        at.second().into(),
        at.weekday().to_sunday_zero_offset().into(),
        at.day_of_year() - 1,
    ];
    parts.into_iter().map(|part| Value::from(isize::from(part))).collect()
}

fn timestamp(time: Value) -> ValueResult<Timestamp> {
    let found = match time.clone().open() {
        Value::Number(seconds) => {
            Timestamp::from_microsecond((seconds.to_float() * MICROSECONDS) as i64).ok()
        }
        Value::Array(parts) => from_parts(&parts),
        _ => None,
    };
    found.ok_or_else(|| ValueError::typ(time, "a time in seconds since 1970"))
}

fn from_parts(parts: &[Value]) -> Option<Timestamp> {
    let part = |at: usize| parts.get(at)?.as_number().ok()?.to_isize();
    let small = |at: usize| i8::try_from(part(at)?).ok();
    let year = i16::try_from(part(0)?).ok()?;
    let month = small(1)?.checked_add(1)?;
    let at = DateTime::new(year, month, small(2)?, small(3)?, small(4)?, small(5)?, 0).ok()?;
    TimeZone::UTC.to_timestamp(at).ok()
}

fn format(time: Value, layout: &str) -> ValueResult {
    if layout.len() > MAX_FORMAT {
        return Err(ValueError::str("the format of the time is too long"));
    }
    let at = timestamp(time)?.to_zoned_datetime(TimeZone::UTC);
    strtime::format(layout, &at).map(Value::from).map_err(ValueError::str)
}

fn parse_iso(text: &Value) -> ValueResult {
    let iso = text.as_str()?;
    let time = iso.parse().or_else(|_| TimeZone::UTC.to_timestamp(iso.parse()?));
    time.map(seconds).map_err(|_| ValueError::typ(text.clone(), "an ISO 8601 date"))
}

fn parse(text: &Value, layout: &str) -> ValueResult {
    let read = strtime::parse(layout, text.as_str()?).map_err(ValueError::str)?;
    let time = read.to_timestamp().or_else(|_| TimeZone::UTC.to_timestamp(read.to_datetime()?));
    time.map(parts).map_err(ValueError::str)
}
