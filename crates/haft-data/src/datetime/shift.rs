//! Amounts of time, such as `1 year 2 months`, and moving by them.

use jiff::{SignedDuration, Span, Unit, ZonedDateTime};

use super::cursor::{Cursor, pattern};
use crate::error::{Error, Result, out_of_calendar};

/// Amounts are read in billionths of their unit, which for seconds are nanoseconds.
const BILLION: i128 = 1_000_000_000;

/// The bound on one amount, in billionths. It keeps sums and products of them from overflowing.
const MAX_AMOUNT: i128 = BILLION.pow(3);

const SECONDS_PER_DAY: i128 = 86_400;

/// Each unit under its names in the singular.
const UNITS: [(Unit, &[&str]); 8] = [
    (Unit::Year, &["year", "yr", "y"]),
    (Unit::Month, &["month", "mo"]),
    (Unit::Week, &["week", "wk", "w"]),
    (Unit::Day, &["day", "d"]),
    (Unit::Hour, &["hour", "hr", "h"]),
    (Unit::Minute, &["minute", "min"]),
    (Unit::Second, &["second", "sec", "s"]),
    (Unit::Millisecond, &["millisecond", "ms"]),
];

pub(super) const EXAMPLE: &str =
    "a number of years, months, weeks, days, hours, minutes or seconds";

/// Months and days go by the calendar, and the rest by time that passes. So across a change of
/// daylight saving, a day keeps the time on the clock and 24 hours do not.
#[derive(Clone, Copy, Default)]
pub(super) struct Shift {
    months: i128,
    days: i128,
    nanoseconds: i128,
    /// Whether it has a unit below days, which makes a time of a date.
    pub(super) has_time: bool,
}

impl Shift {
    /// One amount or several, if any is next.
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Option<Shift>> {
        let mut shift: Option<Shift> = None;
        loop {
            let mut ahead = *cursor;
            if shift.is_some() {
                ahead.eat(&[","]);
                ahead.eat(&["and"]);
            }
            let Some((number, unit)) = amount(&mut ahead) else { return Ok(shift) };
            shift.get_or_insert_default().add(number, unit)?;
            *cursor = ahead;
        }
    }

    /// `next month` or `last week`, if such is next.
    pub(super) fn adjacent(cursor: &mut Cursor<'_>) -> Result<Option<Shift>> {
        let is_back = cursor.eat(&["last"]);
        if !is_back && !cursor.eat(&["next"]) {
            return Ok(None);
        }
        let Some(unit) = unit(cursor) else { return Ok(None) };
        let mut shift = Shift::default();
        shift.add("1", unit)?;
        Ok(Some(if is_back { shift.back() } else { shift }))
    }

    fn add(&mut self, number: &str, unit: Unit) -> Result<()> {
        let number = if number.starts_with(['a', 'A']) { "1" } else { number };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        // The fraction is padded or cut to nine digits.
        let digits = format!("{}{fraction:0<9.9}", whole.replace(',', ""));
        let Ok(billionths @ ..MAX_AMOUNT) = digits.parse::<i128>() else {
            return Err(Error::limit("That amount is too large."));
        };
        match unit {
            Unit::Year | Unit::Month => {
                let months = billionths * if unit == Unit::Year { 12 } else { 1 };
                if months % BILLION != 0 {
                    return Err(Error::invalid("Part of a month has no fixed length. Give days."));
                }
                self.months += months / BILLION;
            }
            Unit::Week | Unit::Day => {
                let days = billionths * if unit == Unit::Week { 7 } else { 1 };
                self.days += days / BILLION;
                self.nanoseconds += days % BILLION * SECONDS_PER_DAY;
            }
            Unit::Hour => self.nanoseconds += billionths * 3600,
            Unit::Minute => self.nanoseconds += billionths * 60,
            Unit::Second => self.nanoseconds += billionths,
            _ => self.nanoseconds += billionths / 1000,
        }
        self.has_time |= unit < Unit::Day || self.nanoseconds != 0;
        Ok(())
    }

    pub(super) fn back(self) -> Shift {
        Shift { months: -self.months, days: -self.days, nanoseconds: -self.nanoseconds, ..self }
    }

    /// A day that the month lacks becomes its last.
    pub(super) fn apply(self, to: &ZonedDateTime) -> Result<ZonedDateTime> {
        // What is clamped is far out of range anyway, and fails below.
        let narrow = |n: i128| n.clamp(-i128::from(i64::MAX / 2), i128::from(i64::MAX / 2)) as i64;
        let time = SignedDuration::new(
            narrow(self.nanoseconds / BILLION),
            (self.nanoseconds % BILLION) as i32,
        );
        let calendar = Span::new().try_months(narrow(self.months));
        calendar
            .and_then(|span| to.checked_add(span.try_days(narrow(self.days))?)?.checked_add(time))
            .map_err(out_of_calendar)
    }
}

/// Whether a sign and an amount are next.
pub(super) fn is_next(mut cursor: Cursor<'_>) -> bool {
    cursor.eat(&["+", "-"]) && amount(&mut cursor).is_some()
}

fn amount<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a str, Unit)> {
    let [number] = cursor.take(pattern!(r"(\d+(?:,\d{3})*(?:\.\d+)?|\.\d+|an?\b)"))?;
    Some((number, unit(cursor)?))
}

pub(super) fn unit(cursor: &mut Cursor<'_>) -> Option<Unit> {
    let mut ahead = *cursor;
    let [word] = ahead.take(pattern!("([a-z]+)"))?;
    let word = word.to_ascii_lowercase();
    let named = |word| UNITS.iter().find(|(_, names)| names.contains(&word));
    let (unit, _) = named(&*word).or_else(|| named(word.strip_suffix('s')?))?;
    *cursor = ahead;
    Some(*unit)
}

pub(super) fn name(unit: Unit) -> &'static str {
    UNITS.iter().find(|(known, _)| *known == unit).map_or("unit", |(_, names)| names[0])
}
