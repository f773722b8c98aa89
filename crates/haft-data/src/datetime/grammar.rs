//! The questions that can be asked.

use jiff::{Unit, tz::TimeZone};

use super::{
    cursor::Cursor,
    shift::{self, Shift},
    spelling::{self, Day, RawMoment, YearSearch},
    zone,
};
use crate::error::{Error, Result};

pub(super) enum Question {
    When(Expression),
    Weekday(Expression),
    Unix(Expression),
    /// The time from the first end to the second, which is negative only if it is `signed`.
    Difference {
        ends: Box<[Expression; 2]>,
        unit: Option<Unit>,
        signed: bool,
    },
}

/// A moment, and what is then done to it.
#[derive(Default)]
pub(super) struct Expression {
    pub(super) start: RawMoment,
    pub(super) steps: Vec<Step>,
}

pub(super) enum Step {
    Shift(Shift),
    Convert(TimeZone),
}

pub(super) fn parse(input: &str) -> Result<Question> {
    let input = input.trim_matches(|c: char| c.is_whitespace() || "\"'`?=".contains(c));
    let input = input.replace(['−', '–'], "-").split_whitespace().collect::<Vec<_>>().join(" ");
    let mut cursor = Cursor { rest: &input };
    let question = question(&mut cursor)?;
    match cursor.rest {
        "" | "." => Ok(question),
        _ => Err(cursor.expected("the end, a step such as `+ 3 days`, or `in` and a time zone")),
    }
}

fn question(cursor: &mut Cursor<'_>) -> Result<Question> {
    if cursor.eat(&["weekday", "day of week", "day of the week"]) {
        cursor.eat(&["of", "for"]);
        return expression(cursor).map(Question::Weekday);
    }
    if cursor.eat(&["unix time", "unix timestamp", "unix", "timestamp", "epoch"]) {
        cursor.eat(&["of", "for"]);
        return expression(cursor).map(Question::Unix);
    }
    cursor.eat(&["convert", "how many"]);
    let unit = shift::unit(cursor);
    let asks_difference = unit.is_some() || cursor.eat(&["difference", "diff"]);
    let (ends, signed) = if cursor.eat(&["until", "till", "time until"]) {
        let mut to = expression(cursor)?;
        to.start.direction = YearSearch::Ahead;
        ([present_like(&to), to], true)
    } else if cursor.eat(&["since", "time since"]) {
        let mut from = expression(cursor)?;
        from.start.direction = YearSearch::Back;
        let to = present_like(&from);
        ([from, to], true)
    } else {
        let between = cursor.eat(&["between", "time between"]);
        let from = cursor.eat(&["from"]);
        let asks_difference = asks_difference || between || from;
        let first = expression(cursor)?;
        if cursor.eat(&["-", "minus"]) {
            let second = expression(cursor)?;
            if second.steps.iter().any(|step| matches!(step, Step::Shift(_))) {
                let message = "A step after `B - A` is ambiguous. Write `from A to B`, with the step after its date.";
                return Err(Error::invalid(message));
            }
            ([second, first], true)
        } else if cursor.eat(&["to", "until", "and", ","]) || asks_difference {
            ([first, expression(cursor)?], !between)
        } else {
            return Ok(Question::When(first));
        }
    };
    let unit = unit.or_else(|| in_unit(cursor));
    Ok(Question::Difference { ends: Box::new(ends), unit, signed })
}

/// Today if `other` is a date, and otherwise now.
fn present_like(other: &Expression) -> Expression {
    let has_time = other.start.time.is_some()
        || matches!(other.start.day, Day::Now | Day::Instant(_))
        || other.steps.iter().any(|step| matches!(step, Step::Shift(shift) if shift.has_time));
    let day = if has_time { Day::Now } else { Day::Relative(0) };
    Expression { start: RawMoment { day, ..RawMoment::default() }, steps: Vec::new() }
}

/// The unit of `in days` or the like, if that is next.
fn in_unit(cursor: &mut Cursor<'_>) -> Option<Unit> {
    let mut ahead = *cursor;
    if !ahead.eat(&["in"]) {
        return None;
    }
    let unit = shift::unit(&mut ahead)?;
    *cursor = ahead;
    Some(unit)
}

fn expression(cursor: &mut Cursor<'_>) -> Result<Expression> {
    let mut expression = start(cursor)?;
    loop {
        let mut ahead = *cursor;
        if !step(&mut ahead, &mut expression)? {
            return Ok(expression);
        }
        *cursor = ahead;
    }
}

/// A moment, or an amount of time away from one: `in 2 hours`, `3 days ago`, `a week before today`.
fn start(cursor: &mut Cursor<'_>) -> Result<Expression> {
    if let Some(shift) = cursor.attempt(Shift::adjacent)? {
        let day = if shift.has_time { Day::Now } else { Day::Relative(0) };
        let start = RawMoment { day, ..RawMoment::default() };
        return Ok(Expression { start, steps: vec![Step::Shift(shift)] });
    }
    let is_back = cursor.eat(&["subtract"]);
    if is_back || cursor.eat(&["add"]) {
        let shift = Shift::parse(cursor)?.ok_or_else(|| cursor.expected(shift::EXAMPLE))?;
        let (word, shift) = if is_back { ("from", shift.back()) } else { ("to", shift) };
        if !cursor.eat(&[word]) {
            return Err(cursor.expected(&format!("`{word}` and a date")));
        }
        return Ok(Expression { start: spelling::parse(cursor)?, steps: vec![Step::Shift(shift)] });
    }
    let is_ahead = cursor.eat(&["in"]);
    let (start, shift) = match Shift::parse(cursor)? {
        None if is_ahead => return Err(cursor.expected(shift::EXAMPLE)),
        None => (spelling::parse(cursor)?, None),
        Some(shift) if is_ahead => (RawMoment::default(), Some(shift)),
        Some(shift) if cursor.eat(&["ago"]) => (RawMoment::default(), Some(shift.back())),
        Some(shift) if cursor.eat(&["before"]) => (spelling::parse(cursor)?, Some(shift.back())),
        Some(shift) if cursor.eat(&["after", "from"]) => (spelling::parse(cursor)?, Some(shift)),
        Some(_) => return Err(cursor.expected("`ago`, `before` or `after`")),
    };
    Ok(Expression { start, steps: shift.map(Step::Shift).into_iter().collect() })
}

/// Adds a step to `expression`, unless what is next belongs to the question around it. Says
/// whether it did. If not, `cursor` may have moved, and is of no further use.
fn step(cursor: &mut Cursor<'_>, expression: &mut Expression) -> Result<bool> {
    let Expression { start, steps } = expression;
    let starts_moment = |mut ahead: Cursor<'_>| self::start(&mut ahead).is_ok();
    let starts_unit = |mut ahead: Cursor<'_>| in_unit(&mut ahead).is_some();
    if starts_unit(*cursor) {
        return Ok(false);
    }
    let is_back = cursor.eat(&["-", "minus"]);
    if is_back || cursor.eat(&["+", "plus"]) {
        let is_back = is_back != cursor.eat(&["-"]);
        match Shift::parse(cursor)? {
            Some(shift) => steps.push(Step::Shift(if is_back { shift.back() } else { shift })),
            None if is_back && !is_bad_amount(*cursor) => return Ok(false),
            None => return Err(cursor.expected(shift::EXAMPLE)),
        }
    } else if cursor.eat(&["from"]) {
        let zone = zone::required(cursor)?;
        if *start.zone.get_or_insert_with(|| zone.clone()) != zone {
            return Err(Error::invalid(
                "The time names one zone and `from` another. Give only one.",
            ));
        }
    } else if cursor.eat(&["in"]) {
        // For a time that has no zone yet, this says where it is rather than where to look from.
        let is_placed = start.zone.is_some() || start.offset.is_some();
        match zone::required(cursor)? {
            zone if is_placed => steps.push(Step::Convert(zone)),
            zone => start.zone = Some(zone),
        }
    } else if cursor.eat(&["to", "into"]) {
        let is_date =
            cursor.rest.starts_with(|c: char| c.is_ascii_digit()) || starts_moment(*cursor);
        if is_date {
            return Ok(false);
        }
        steps.push(Step::Convert(zone::required(cursor)?));
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Whether what follows a minus was meant as an amount, like `3 fortnights`, rather than as a date.
fn is_bad_amount(mut cursor: Cursor<'_>) -> bool {
    let after_number = cursor.rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_counted =
        after_number.len() < cursor.rest.len() && !after_number.starts_with(['-', '/', '.', ':']);
    is_counted && spelling::parse(&mut cursor).is_err()
}
