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

    /// The zone of this machine, which `TZ` overrides, if it can be told.
    pub fn system() -> Option<Zone> {
        TimeZone::try_system().ok().map(|inner| Zone { inner })
    }

    /// The zone that `name` stands for, such as `Asia/Tokyo` or `+05:30`.
    pub fn named(name: &str) -> Result<Zone> {
        Ok(Zone { inner: zone::named(name.trim())? })
    }
}

/// Answers the question in `input`. A time that names no zone is in `zone`, as `now` is.
///
/// If the clocks in `user_zone` differ, an answer that depends on the present says what they show.
pub fn answer(
    input: &str,
    now: SystemTime,
    zone: &Zone,
    user_zone: Option<&Zone>,
) -> Result<Answer> {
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
    let elsewhere = user_zone.and_then(|zone| resolver.present_in(&zone.inner));
    Ok(answer.with_notes(resolver.into_notes(input)).with_notes(elsewhere))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_an_answer_about_the_present_gives_the_users_date() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_750_030_200);
        let ask = |input, user_zone| {
            answer(input, now, &Zone::utc(), Some(&Zone::named(user_zone).unwrap())).unwrap()
        };
        let note = "This is in UTC. In the user's zone it is 2025-06-16 13:30 now. For that zone, \
                    add `in Pacific/Kiritimati`.";
        assert_eq!(ask("today", "Pacific/Kiritimati").text, "2025-06-15");
        assert_eq!(ask("today in Pacific/Kiritimati", "Pacific/Kiritimati").text, "2025-06-16");
        for input in ["today", "now", "next Friday", "days until 2026-01-01"] {
            assert_eq!(ask(input, "Pacific/Kiritimati").notes, [note], "{input}");
        }
        for input in ["today in Tokyo", "2024-01-31 + 1 month"] {
            assert!(ask(input, "Pacific/Kiritimati").notes.is_empty(), "{input}");
        }
        assert!(ask("today", "Etc/UTC").notes.is_empty());
    }
}
