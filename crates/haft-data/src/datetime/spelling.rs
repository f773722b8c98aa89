//! The ways to write a date and a time.

use jiff::{
    Timestamp,
    civil::{Date, Time, Weekday},
    tz::{Offset, TimeZone},
};

use super::{
    cursor::{Cursor, pattern},
    zone,
};
use crate::error::{Error, Result, out_of_calendar};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A moment as it was written. What it leaves out comes from the clock.
#[derive(Clone, Default)]
pub(super) struct RawMoment {
    pub(super) day: Day,
    pub(super) time: Option<Time>,
    /// A weekday in front of a date, which has to agree with it.
    pub(super) weekday: Option<Weekday>,
    pub(super) direction: YearSearch,
    pub(super) offset: Option<Offset>,
    pub(super) zone: Option<TimeZone>,
}

/// Where to look for a date that has no year.
#[derive(Clone, Copy, Default)]
pub(super) enum YearSearch {
    #[default]
    ThisYear,
    /// From today on, as after `until`.
    Ahead,
    /// Up to today, as after `since`.
    Back,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Day {
    #[default]
    Now,
    Instant(Timestamp),
    /// This many days after today.
    Relative(i8),
    /// The first such day after today for 1, and the last before it for -1.
    Nearest(i32, Weekday),
    /// The first such day from today on.
    Coming(Weekday),
    Calendar {
        year: Option<i16>,
        month: i8,
        day: i8,
    },
}

pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<RawMoment> {
    let mut written = RawMoment::default();
    if cursor.eat(&["now", "current time", "time"]) {
        return Ok(RawMoment { zone: zone::by_name(cursor)?, ..written });
    }
    if let Some(instant) = unix(cursor)? {
        return Ok(RawMoment { day: Day::Instant(instant), ..written });
    }
    let time_first = written.read_time(cursor)?;
    let day = cursor.attempt(|cursor| {
        if time_first {
            cursor.eat(&[",", "on"]);
        }
        written.read_day(cursor)
    })?;
    written.day = match day {
        Some(day) => day,
        // A time alone is today's.
        None if time_first => Day::Relative(0),
        None => return Err(cursor.expected("`now`, `today` or a date such as 2025-03-31T14:00")),
    };
    if !time_first {
        let mut ahead = *cursor;
        ahead.eat(&[","]);
        ahead.eat(&["at"]);
        if written.read_time(&mut ahead)? {
            *cursor = ahead;
        }
    }
    // The `date` command puts the year last.
    if let Day::Calendar { year: year @ None, .. } = &mut written.day {
        *year = cursor.take(pattern!(r"(\d{4})\b")).map(|[year]| number(year));
    }
    if written.offset.is_none() && written.zone.is_none() {
        written.zone = zone::by_name(cursor)?;
    }
    Ok(written)
}

impl RawMoment {
    fn read_day(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<Day>> {
        let relative = [("yesterday", -1), ("today", 0), ("current date", 0), ("tomorrow", 1)];
        if let Some(days) = cursor.eat_one_of(&relative) {
            return Ok(Some(Day::Relative(days)));
        }
        if let Some(nth) = cursor.eat_one_of(&[("last", -1), ("next", 1)]) {
            let weekday = weekday(cursor).ok_or_else(|| {
                cursor.expected("a weekday").with_hint("For other steps, write `today + 1 month`.")
            })?;
            return Ok(Some(Day::Nearest(nth, weekday)));
        }
        if cursor.eat(&["this coming", "this"]) {
            let weekday = weekday(cursor).ok_or_else(|| cursor.expected("a weekday"))?;
            return Ok(Some(Day::Coming(weekday)));
        }
        let weekday = weekday(cursor);
        if weekday.is_some() {
            cursor.eat(&[","]);
        }
        let day = in_digits(cursor)?.or_else(|| in_words(cursor));
        if weekday.is_some() && day.is_none() {
            return Err(Error::invalid(
                "A weekday needs a date after it, or `next` or `last` before it.",
            ));
        }
        let has_short_year = matches!(day, Some(Day::Calendar { year: None, .. }))
            && cursor.take::<0>(pattern!(r"[-/,] ?\d\d(?:$| [+-])")).is_some();
        if has_short_year {
            return Err(Error::invalid("A year of two digits is ambiguous. Write all four."));
        }
        self.weekday = weekday;
        Ok(day)
    }

    /// Reads a time and its zone, and says whether there was one.
    fn read_time(&mut self, cursor: &mut Cursor<'_>) -> Result<bool> {
        let Some(time) = cursor.attempt(time)? else { return Ok(false) };
        self.time = Some(time);
        self.offset = zone::offset(cursor)?;
        self.zone = match cursor.take(pattern!(r"\[!?([\w/+:-]+)\]")) {
            Some([name]) => Some(zone::named(name)?),
            None if self.offset.is_none() => zone::by_name(cursor)?,
            // Mail and JavaScript name the zone after its offset, for people.
            None => {
                cursor.take::<0>(pattern!(r"\([a-z ]+\)"));
                None
            }
        };
        Ok(true)
    }
}

/// Seconds since 1970, or milliseconds if there are thirteen digits.
fn unix(cursor: &mut Cursor<'_>) -> Result<Option<Timestamp>> {
    let Some([marked, bare, fraction]) =
        cursor.take(pattern!(r"(?:@(-?\d{1,18})|(\d{13}|\d{9,10}))(?:\.(\d{1,9}))?\b"))
    else {
        return Ok(None);
    };
    let digits = if marked.is_empty() { bare } else { marked };
    let places = if digits.len() == 13 { 6 } else { 9 };
    let nanoseconds: i128 = number(&format!("{digits}{fraction:0<places$.places$}"));
    let seconds = i64::try_from(nanoseconds / 1_000_000_000).unwrap_or(i64::MAX);
    Timestamp::new(seconds, (nanoseconds % 1_000_000_000) as i32).map(Some).map_err(out_of_calendar)
}

fn in_digits(cursor: &mut Cursor<'_>) -> Result<Option<Day>> {
    let calendar = |[year, month, day]: [&str; 3]| {
        Some(Day::Calendar { year: Some(number(year)), month: number(month), day: number(day) })
    };
    if let Some([year, week, day]) = cursor.take(pattern!(r"(\d{4})-?w(\d\d)(?:-?(\d))?(?:\b|t)")) {
        let written = format!("{year}-W{week}-{}", if day.is_empty() { "1" } else { day });
        let date = Date::strptime("%G-W%V-%u", &written).map_err(|_| {
            Error::invalid(format!(
                "{written} is not a date. A year has 52 or 53 weeks, with days from 1 to 7."
            ))
        })?;
        return Ok(Some(Day::Calendar {
            year: Some(date.year()),
            month: date.month(),
            day: date.day(),
        }));
    }
    let year_first = cursor
        .take(pattern!(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:\b|t)"))
        .or_else(|| cursor.take(pattern!(r"(\d{4})(\d\d)(\d\d)(?:\b|t)")));
    if let Some(parts) = year_first {
        return Ok(calendar(parts));
    }
    let Some([all, a, b, year]) =
        cursor.take(pattern!(r"((\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d))\b"))
    else {
        return Ok(None);
    };
    match (number::<usize>(a), number::<usize>(b)) {
        _ if year.len() == 2 => Err(Error::invalid(format!(
            "In `{all}`, the year and the order are ambiguous. Write it as YYYY-MM-DD."
        ))),
        (a @ 1..=12, b @ 1..=12) if a != b => Err(Error::invalid(format!(
            "`{all}` is ambiguous: it is {a} {} if the day is first, and {b} {} if the month is. \
             Write {year}-{b:02}-{a:02} or {year}-{a:02}-{b:02}.",
            MONTHS[b - 1],
            MONTHS[a - 1]
        ))),
        (13.., _) => Ok(calendar([year, b, a])),
        _ => Ok(calendar([year, a, b])),
    }
}

fn in_words(cursor: &mut Cursor<'_>) -> Option<Day> {
    const DAY: &str = r"(\d\d?)(?:st|nd|rd|th)?";
    const YEAR: &str = r"(?:,?[ /-]?(\d{4})\b)?";
    let mut ahead = *cursor;
    let [month, day, year] =
        ahead.take(pattern!(r"([a-z]{3,9})\.?[ /-]?", DAY, r"\b", YEAR)).or_else(|| {
            let [day, month, year] =
                ahead.take(pattern!(DAY, r"(?: of |\. |[ /-])?([a-z]{3,9})\.?", YEAR))?;
            Some([month, day, year])
        })?;
    let month = position(&MONTHS, month)? + 1;
    *cursor = ahead;
    Some(Day::Calendar { year: year.parse().ok(), month, day: number(day) })
}

fn weekday(cursor: &mut Cursor<'_>) -> Option<Weekday> {
    let mut ahead = *cursor;
    let [word] = ahead.take(pattern!(r"([a-z]{3,})\.?"))?;
    let weekday = Weekday::from_monday_zero_offset(position(&WEEKDAYS, word)?).ok()?;
    *cursor = ahead;
    Some(weekday)
}

/// Which of `names` starts with `word`.
fn position(names: &[&str], word: &str) -> Option<i8> {
    let starts = |name: &str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    (0..).zip(names).find_map(|(position, name)| starts(name).then_some(position))
}

fn time(cursor: &mut Cursor<'_>) -> Result<Option<Time>> {
    let start = *cursor;
    if let Some(hour) = cursor.eat_one_of(&[("midnight", 0), ("noon", 12)]) {
        return Ok(Some(Time::constant(hour, 0, 0, 0)));
    }
    let parts = match cursor.rest.bytes().take_while(u8::is_ascii_digit).count() {
        6 => cursor.take(pattern!(r"(\d\d)(\d\d)(\d\d)")),
        _ => cursor.take(pattern!(r"(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)?")),
    };
    let Some([hour, minute, second, fraction]) = parts else { return Ok(None) };
    let hour = match (cursor.take(pattern!(r"([ap])(?:m\b|\.m\b\.?)")), number(hour)) {
        (None, _) if minute.is_empty() => return Ok(None),
        (None, hour) => hour,
        (Some([half]), hour @ 1..=12) => {
            hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 }
        }
        (Some(_), _) => return Err(start.expected("an hour from 1 to 12 before am or pm")),
    };
    let time = Time::new(hour, number(minute), number(second), number(&format!("{fraction:0<9}")));
    time.map(Some).map_err(|_| start.expected("a time from 00:00 to 23:59:59"))
}

/// The date, or why there is none.
pub(super) fn date(year: i16, month: i8, day: i8) -> Result<Date> {
    Date::new(year, month, day).map_err(|_| {
        let reason = match Date::new(year, month, 1) {
            Ok(first) => format!("{} has {} days", first.strftime("%B %Y"), first.days_in_month()),
            Err(_) => format!("there is no month {month}"),
        };
        Error::invalid(format!("{year:04}-{month:02}-{day:02} is not a date: {reason}."))
    })
}

/// Digits that a pattern has let through, so few enough to fit. None at all are zero.
fn number<T: std::str::FromStr + Default>(digits: &str) -> T {
    digits.parse().unwrap_or_default()
}
