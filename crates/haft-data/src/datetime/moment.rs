//! From what was written to a point in time.

use std::fmt;

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, Offset, TimeZone},
};

use super::{
    grammar::{Expression, Step},
    spelling::{self, Day, RawMoment, YearSearch},
    zone,
};
use crate::error::{Error, Result, out_of_calendar};

pub(super) struct Moment {
    pub(super) at: ZonedDateTime,
    /// Without a time it is a date, and `at` is the start of that day.
    pub(super) has_time: bool,
}

/// The present, which fills in what a question leaves out, and the notes on doubtful times.
pub(super) struct Resolver {
    now: ZonedDateTime,
    /// Each moment that has been worked out.
    resolved: Vec<Timestamp>,
    /// Whether a moment took its day from the present, in a zone that the question did not name.
    assumed_today: bool,
    notes: Vec<String>,
}

impl Resolver {
    pub(super) fn new(now: ZonedDateTime) -> Resolver {
        Resolver { now, resolved: Vec::new(), assumed_today: false, notes: Vec::new() }
    }

    /// A note that names the zone that was assumed, and gives the present in the user's own.
    pub(super) fn present_in(&self, user_zone: &TimeZone) -> Option<String> {
        let theirs = self.now.with_time_zone(user_zone.clone());
        let name = |at: &ZonedDateTime| match at.time_zone().iana_name() {
            Some(name) => name.to_owned(),
            None => at.strftime("%:z").to_string(),
        };
        (self.assumed_today && theirs.offset() != self.now.offset()).then(|| {
            format!(
                "This is in {}. In the user's zone it is {} now. For that zone, add `in {}`.",
                name(&self.now),
                theirs.strftime("%F %H:%M"),
                name(&theirs)
            )
        })
    }

    pub(super) fn into_notes(mut self, input: &str) -> Vec<String> {
        for word in input.split([' ', ',', '?']) {
            let note = self.resolved.iter().find_map(|&at| zone::out_of_season(word, at));
            if let Some(note) = note
                && !self.notes.contains(&note)
            {
                self.notes.push(note);
            }
        }
        self.notes
    }

    pub(super) fn resolve(&mut self, expression: &Expression) -> Result<Moment> {
        let mut moment = self.start(&expression.start)?;
        self.resolved.push(moment.at.timestamp());
        for step in &expression.steps {
            moment = match step {
                Step::Shift(by) => {
                    Moment { at: by.apply(&moment.at)?, has_time: moment.has_time || by.has_time }
                }
                Step::Convert(zone) => Moment::time(moment.at.with_time_zone(zone.clone())),
            };
        }
        Ok(moment)
    }

    /// The ends of a difference. If only one of them has a zone, it is the other's too.
    pub(super) fn resolve_both(&mut self, mut ends: [Expression; 2]) -> Result<[Moment; 2]> {
        let zone = ends.iter().find_map(|end| own_zone(&end.start));
        for end in ends.iter_mut().filter(|end| own_zone(&end.start).is_none()) {
            end.start.zone = zone.clone();
        }
        Ok([self.resolve(&ends[0])?, self.resolve(&ends[1])?])
    }

    fn start(&mut self, written: &RawMoment) -> Result<Moment> {
        let zone = own_zone(written).unwrap_or_else(|| self.now.time_zone().clone());
        let now = self.now.with_time_zone(zone.clone());
        let today = now.date();
        let is_fixed = matches!(written.day, Day::Instant(_) | Day::Calendar { year: Some(_), .. });
        self.assumed_today |= !is_fixed && own_zone(written).is_none();
        let date = match written.day {
            Day::Now => return Ok(Moment::time(now)),
            Day::Instant(at) => return Ok(Moment::time(at.to_zoned_datetime(zone))),
            Day::Relative(days) => {
                today.checked_add(Span::new().days(days)).map_err(out_of_calendar)?
            }
            Day::Nearest(nth, weekday) => {
                today.nth_weekday(nth, weekday).map_err(out_of_calendar)?
            }
            Day::Coming(weekday) => today
                .yesterday()
                .and_then(|day| day.nth_weekday(1, weekday))
                .map_err(out_of_calendar)?,
            Day::Calendar { year, month, day } => {
                let year =
                    year.unwrap_or_else(|| implied_year(today, month, day, written.direction));
                spelling::date(year, month, day)?
            }
        };
        check_weekday(written, date)?;
        let Some(time) = written.time else {
            return Ok(Moment {
                at: date.to_zoned_datetime(zone).map_err(out_of_calendar)?,
                has_time: false,
            });
        };
        let at = match written.offset {
            Some(offset) => at_offset(date.to_datetime(time), offset, zone)?,
            None => self.on_the_clock(date.to_datetime(time), zone)?,
        };
        Ok(Moment::time(at))
    }

    /// When the clocks in `zone` show `local`, with a note if they skip it or show it twice.
    fn on_the_clock(&mut self, local: DateTime, zone: TimeZone) -> Result<ZonedDateTime> {
        let candidates = zone.into_ambiguous_zoned_datetime(local);
        let offsets = candidates.offset();
        let at = candidates.compatible().map_err(out_of_calendar)?;
        match offsets {
            AmbiguousOffset::Unambiguous { .. } => {}
            AmbiguousOffset::Gap { .. } => self.notes.push(format!(
                "The clocks there skip {local}, so it was taken as {}.",
                at.datetime()
            )),
            AmbiguousOffset::Fold { after, .. } => self.notes.push(format!(
                "The clocks there show {local} twice, and the first was taken. For the second, put {after} after the time."
            )),
        }
        Ok(at)
    }
}

/// The nearest year in `direction` that has such a day on that side of `today`, or on it.
fn implied_year(today: Date, month: i8, day: i8, direction: YearSearch) -> i16 {
    let step = match direction {
        YearSearch::ThisYear => return today.year(),
        YearSearch::Ahead => 1,
        YearSearch::Back => -1,
    };
    let fits = |date: Date| date == today || (date > today) == (step > 0);
    // Leap days can be eight years apart.
    let mut years = (0..=8).map(|n| today.year() + n * step);
    years.find(|&year| Date::new(year, month, day).is_ok_and(fits)).unwrap_or(today.year())
}

fn own_zone(written: &RawMoment) -> Option<TimeZone> {
    written.zone.clone().or(written.offset.map(TimeZone::fixed))
}

fn check_weekday(written: &RawMoment, date: Date) -> Result<()> {
    if written.weekday.is_some_and(|weekday| weekday != date.weekday()) {
        let weekday = date.strftime("%A");
        return Err(Error::invalid(format!(
            "{date} is a {weekday}. Correct the date, or drop the weekday."
        )));
    }
    Ok(())
}

/// A time with an offset, in a zone that has to agree with it.
fn at_offset(local: DateTime, offset: Offset, zone: TimeZone) -> Result<ZonedDateTime> {
    let at = offset.to_timestamp(local).map_err(out_of_calendar)?.to_zoned_datetime(zone);
    // Before standard time, offsets had seconds, which the usual notation drops.
    if (at.offset().seconds() - offset.seconds()).abs() < 60 {
        return Ok(at);
    }
    Err(Error::invalid(format!(
        "The time has the offset {offset}, but its zone was at {} then. Give only one of the two.",
        at.offset()
    )))
}

impl Moment {
    fn time(at: ZonedDateTime) -> Moment {
        Moment { at, has_time: true }
    }
}

/// ISO 8601, with the zone's name after it as RFC 9557 has it. All of it can be read back.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Moment { at, has_time } = self;
        match at.time_zone().iana_name() {
            _ if !has_time => at.date().fmt(f),
            Some("UTC" | "Etc/UTC") => at.timestamp().fmt(f),
            Some(_) => at.fmt(f),
            None => at.timestamp().display_with_offset(at.offset()).fmt(f),
        }
    }
}
