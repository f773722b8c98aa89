//! The names of time zones.

use haft_wording::{clip, same_name};
use jiff::{
    Timestamp,
    tz::{self, Offset, TimeZone},
};

use super::cursor::{Cursor, pattern};
use crate::error::{Error, Result};

/// Abbreviations with one common meaning, and their minutes east of UTC.
const ABBREVIATIONS: [(&str, i32); 22] = [
    ("HST", -600),
    ("AKST", -540),
    ("AKDT", -480),
    ("PST", -480),
    ("PDT", -420),
    ("MST", -420),
    ("MDT", -360),
    ("CDT", -300),
    ("EST", -300),
    ("EDT", -240),
    ("CET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("EEST", 180),
    ("HKT", 480),
    ("SGT", 480),
    ("JST", 540),
    ("KST", 540),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
];

/// Abbreviations that people use all year, with a place that changes between them.
const SEASONAL: [([&str; 2], &str); 9] = [
    (["AKST", "AKDT"], "America/Anchorage"),
    (["PST", "PDT"], "America/Los_Angeles"),
    (["MST", "MDT"], "America/Denver"),
    (["CST", "CDT"], "America/Chicago"),
    (["EST", "EDT"], "America/New_York"),
    (["CET", "CEST"], "Europe/Paris"),
    (["EET", "EEST"], "Europe/Athens"),
    (["AEST", "AEDT"], "Australia/Sydney"),
    (["NZST", "NZDT"], "Pacific/Auckland"),
];

/// Abbreviations that are refused, with the zones that each could mean.
const AMBIGUOUS: [(&str, &str); 4] = [
    ("AST", "America/Halifax or Asia/Riyadh"),
    ("BST", "Europe/London or Asia/Dhaka"),
    ("CST", "America/Chicago or Asia/Shanghai"),
    ("IST", "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem"),
];

/// Names for a zone of the United States, whatever the season.
const NICKNAMES: [(&[&str], &str); 4] = [
    (&["ET", "Eastern"], "America/New_York"),
    (&["CT", "Central"], "America/Chicago"),
    (&["MT", "Mountain"], "America/Denver"),
    (&["PT", "Pacific"], "America/Los_Angeles"),
];

/// The longest name of a city, in words.
const MAX_WORDS: usize = 3;

/// The zone that all of `name` stands for.
pub(super) fn named(name: &str) -> Result<TimeZone> {
    let mut cursor = Cursor { rest: name };
    let zone = required(&mut cursor)?;
    if cursor.rest.is_empty() { Ok(zone) } else { Err(unknown(name)) }
}

pub(super) fn required(cursor: &mut Cursor<'_>) -> Result<TimeZone> {
    if let Some(zone) = optional(cursor)? {
        return Ok(zone);
    }
    if cursor.rest.is_empty() {
        return Err(cursor.expected("a time zone"));
    }
    // What was meant as the name is the next word, and any after it that could belong to one.
    let is_name =
        |word: &&str| word.starts_with(char::is_alphabetic) && !["to", "in"].contains(word);
    let words: Vec<&str> = cursor.rest.split(' ').take(MAX_WORDS).collect();
    let length = 1 + words[1..].iter().copied().take_while(is_name).count();
    Err(unknown(&words[..length].join(" ")))
}

/// A note, if `word` is an abbreviation for summer or winter and `at` is in the other season.
pub(super) fn out_of_season(word: &str, at: Timestamp) -> Option<String> {
    let (name, minutes) = ABBREVIATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word))?;
    let ([winter, _], place) = SEASONAL.iter().find(|(names, _)| names.contains(name))?;
    let taken = Offset::from_seconds(minutes * 60).ok()?;
    let actual = TimeZone::get(place).ok()?.to_offset(at);
    let season = if name == winter { "summer" } else { "standard" };
    (actual != taken).then(|| format!(
        "{name} was taken as {taken}, but {place} is on {season} time ({actual}) then. For the time on its clocks, write {place}."
    ))
}

/// A zone that starts with a letter. After a date, `+3` is more likely a step that lacks its unit.
pub(super) fn by_name(cursor: &mut Cursor<'_>) -> Result<Option<TimeZone>> {
    if cursor.rest.starts_with(char::is_alphabetic) { optional(cursor) } else { Ok(None) }
}

fn optional(cursor: &mut Cursor<'_>) -> Result<Option<TimeZone>> {
    if let Some(offset) = offset(cursor)? {
        return Ok(Some(TimeZone::fixed(offset)));
    }
    let mut ahead = *cursor;
    let mut name = String::new();
    let mut longest = None;
    for _ in 0..MAX_WORDS {
        let word = pattern!(r"(etc/gmt[+-]\d+|[a-z](?:[a-z0-9_/]|-[a-z])*)");
        let Some([word]) = ahead.take(word) else { break };
        if !name.is_empty() {
            name.push('_');
        }
        name.push_str(word);
        if let Some(zone) = look_up(&name)? {
            *cursor = ahead;
            longest = Some(zone);
        }
    }
    // As in `Tokyo time`.
    if longest.is_some() {
        cursor.eat(&["time"]);
    }
    Ok(longest)
}

/// An offset such as `Z`, `+05:30`, `-0800` or `UTC+2`.
pub(super) fn offset(cursor: &mut Cursor<'_>) -> Result<Option<Offset>> {
    let start = *cursor;
    // In `10:00 +2 hours`, the number belongs to its unit.
    let mut ahead = start;
    let is_utc = ahead.eat(&["z", "utc", "gmt"]);
    *cursor = ahead;
    if super::shift::is_next(ahead) || ahead.take::<0>(pattern!(r"[+-]\d{4}[-/.]")).is_some() {
        return Ok(is_utc.then_some(Offset::UTC));
    }
    let Some([sign, hours, minutes]) = cursor.take(pattern!(r"([+-])(\d{1,2})(?::?(\d\d))?\b"))
    else {
        return Ok(is_utc.then_some(Offset::UTC));
    };
    let [hours, minutes] = [hours, minutes].map(|digits| digits.parse().unwrap_or(0));
    let seconds = (hours * 60 + minutes) * if sign == "-" { -60 } else { 60 };
    match Offset::from_seconds(seconds) {
        Ok(offset) if hours < 24 && minutes < 60 => Ok(Some(offset)),
        _ => Err(start.expected("an offset of less than a day")),
    }
}

fn look_up(name: &str) -> Result<Option<TimeZone>> {
    let is = |known: &&str| known.eq_ignore_ascii_case(name);
    if let Some((known, choices)) = AMBIGUOUS.iter().find(|(known, _)| is(known)) {
        return Err(Error::invalid(format!("`{known}` is ambiguous. Name the zone: {choices}.")));
    }
    if let Some((_, minutes)) = ABBREVIATIONS.iter().find(|(known, _)| is(known)) {
        return Ok(Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed));
    }
    let nicknamed = NICKNAMES.iter().find(|(nicknames, _)| nicknames.iter().any(is));
    if let Ok(zone) = TimeZone::get(nicknamed.map_or(name, |(_, zone)| zone))
        && !zone.is_unknown()
    {
        return Ok(Some(zone));
    }
    // Failing that, it may be a city without its continent.
    let by_city = tz::db().available().find(|zone| same_name(city(zone.as_str()), name));
    Ok(by_city.and_then(|zone| TimeZone::get(zone.as_str()).ok()))
}

fn city(zone: &str) -> &str {
    zone.rsplit('/').next().unwrap_or(zone)
}

fn unknown(name: &str) -> Error {
    let zones: Vec<_> = tz::db().available().collect();
    let zones = || zones.iter().map(|zone| zone.as_str());
    // Whole names would all be alike by their continent, and Mumbai is no slip for Dubai.
    let initial = |name: &str| name.bytes().next().map(|letter| letter.to_ascii_lowercase());
    let wrong = city(name).to_lowercase().replace(' ', "_");
    let slips = |zone: &str| strsim::osa_distance(&wrong, &city(zone).to_lowercase());
    let meant = zones()
        .filter(|zone| initial(city(zone)) == initial(&wrong))
        .min_by_key(|zone| slips(zone))
        .filter(|zone| slips(zone) <= (wrong.len() / 5).min(2));
    let error = Error::invalid(format!("Unknown time zone `{}`.", clip(name, 60)));
    match meant {
        Some(zone) => error.with_hint(format_args!("Did you mean `{zone}`? Any IANA name works.")),
        None => {
            error.with_hint("Give an IANA name such as Europe/Paris, or an offset such as +02:00.")
        }
    }
}
