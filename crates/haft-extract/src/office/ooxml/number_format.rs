//! Shows a cell's number as its format says.
//!
//! ssfmt parses the code and lays out the digits. The section, the sign and the rounding are
//! decided here, since it rounds 1.005 down, writes `-0.00`, and does not carry into the next day.

use ssfmt::{
    DateSystem, FormatOptions, Section,
    ast::{Condition, DatePart, FormatPart},
    date_serial::serial_to_date,
};

use crate::office::sheet::{SIGNIFICANT_DIGITS, general, without_noise};

/// Excel's own limit.
const MAX_CODE_CHARS: usize = 255;
const ISO_DATE: &str = "yyyy-mm-dd";
const ISO_TIME: &str = "hh:mm:ss";
/// Stands for the word General within a code, which ssfmt drops if anything comes before it.
const GENERAL: char = '\u{e000}';
const DAYS_FROM_1900_TO_1904: f64 = 1462.0;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// The day from which a workbook counts its dates.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub(super) is_1904: bool,
}

#[derive(Default)]
pub(super) struct NumberFormat {
    /// The sections for numbers. There are none for a code that cannot be understood.
    cases: Vec<Case>,
    /// What to add to a date to count it from 1900.
    epoch: f64,
}

/// One section of a code.
struct Case {
    condition: Option<Condition>,
    /// The section alone, without its condition.
    layout: ssfmt::NumberFormat,
}

impl NumberFormat {
    pub(super) fn parse(code: &str, epoch: Epoch) -> NumberFormat {
        if code.eq_ignore_ascii_case("general") || code.chars().count() > MAX_CODE_CHARS {
            return NumberFormat::default();
        }
        let Ok(parsed) = ssfmt::NumberFormat::parse(&prepare(code)) else {
            return NumberFormat::default();
        };
        let mut cases = Vec::new();
        for section in parsed.sections().iter().take(3).filter(|it| !it.has_text_placeholder()) {
            let alone = Section { condition: None, ..section.clone() };
            let layout = ssfmt::NumberFormat::from_sections(vec![alone]);
            cases.push(Case { condition: section.condition, layout });
        }
        NumberFormat { cases, epoch: if epoch.is_1904 { DAYS_FROM_1900_TO_1904 } else { 0.0 } }
    }

    /// A format that a file gives only by its number.
    pub(super) fn built_in(id: u32, epoch: Epoch) -> NumberFormat {
        let code = match id {
            // How these dates look depends on the reader's country, and 1/2/24 could be either.
            14 | 27..=31 | 36 | 50..=54 | 57 | 58 | 71..=74 | 81 => ISO_DATE,
            22 | 77 => "yyyy-mm-dd hh:mm",
            32..=35 | 55 | 56 | 75 | 76 => ISO_TIME,
            // So does the currency of these.
            5 | 6 | 41 | 42 => "#,##0;(#,##0)",
            7 | 8 | 43 | 44 => "#,##0.00;(#,##0.00)",
            47 => "mm:ss.0",
            _ => ssfmt::format_code_from_id(id).unwrap_or("General"),
        };
        NumberFormat::parse(code, epoch)
    }

    /// Where a spreadsheet would show nothing or `####`, this shows the plain number.
    pub(super) fn apply(&self, number: f64) -> String {
        self.try_apply(number).unwrap_or_else(|| general(number))
    }

    fn try_apply(&self, number: f64) -> Option<String> {
        let (case, shows_sign) = self.choose(number)?;
        let section = case.layout.sections().first().filter(|it| !it.parts.is_empty())?;
        let is_date = shows_day(section);
        let number = if is_date { number + self.epoch } else { number };
        if is_date && number < 0.0 {
            return early_date(number);
        }
        let size = round(number.abs(), section)?;
        let mut text = case.layout.try_format(size, &FormatOptions::default()).ok()?;
        if text.contains(GENERAL) {
            text = text.replace(GENERAL, &general(size));
        }
        // A section may differ from that for positive numbers only by its colour.
        let looks_positive = || self.try_apply(-number).is_some_and(|it| it == text.trim());
        let is_signed = number < 0.0 && size != 0.0 && (shows_sign || looks_positive());
        let sign = if is_signed { "-" } else { "" };
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| format!("{sign}{text}"))
    }

    /// The section for a number, and whether it needs a minus sign to show that it is negative.
    fn choose(&self, number: f64) -> Option<(&Case, bool)> {
        let is_negative_only = |condition| match condition {
            Condition::LessThan(limit) => limit <= 0.0,
            Condition::LessOrEqual(limit) | Condition::Equal(limit) => limit < 0.0,
            _ => false,
        };
        let count = self.cases.len();
        self.cases.iter().enumerate().find_map(|(index, case)| {
            let implied = match (index, count) {
                (0, 2) => Some(Condition::GreaterOrEqual(0.0)),
                (0, 3) => Some(Condition::GreaterThan(0.0)),
                (1, 2) if self.cases[0].condition.is_some() => None,
                (1, _) => Some(Condition::LessThan(0.0)),
                _ => None,
            };
            let condition = case.condition.or(implied);
            let applies = condition.is_none_or(|condition| condition.evaluate(number));
            applies.then_some((case, !condition.is_some_and(is_negative_only)))
        })
    }
}

/// Rewrites what ssfmt does not know.
fn prepare(code: &str) -> String {
    let mut pieces: Vec<String> = code.split('"').map(String::from).collect();
    for unquoted in pieces.iter_mut().step_by(2) {
        while let Some(start) = unquoted.to_ascii_lowercase().find("general") {
            unquoted.replace_range(start..start + "general".len(), &format!("\"{GENERAL}\""));
        }
        // The reader's own long date and time, whatever follows, and the Japanese eras.
        let lower = unquoted.to_ascii_lowercase();
        if ["[$-f800]", "[$-x-sysdate]", "]ge", "]gg"].iter().any(|mark| lower.contains(mark)) {
            return ISO_DATE.to_owned();
        }
        if ["[$-f400]", "[$-x-systime]"].iter().any(|mark| lower.contains(mark)) {
            return ISO_TIME.to_owned();
        }
    }
    pieces.join("\"")
}

fn shows_day(section: &Section) -> bool {
    use DatePart::{Hour, Hour2, Minute, Minute2, Second, Second2, SubSecond};
    section.parts.iter().any(|part| match part {
        FormatPart::DatePart(Hour | Hour2 | Minute | Minute2 | Second | Second2 | SubSecond(_)) => {
            false
        }
        part => matches!(part, FormatPart::DatePart(_)),
    })
}

/// A day before the first that Excel knows, as other programs write it.
fn early_date(serial: f64) -> Option<String> {
    // The calendar repeats itself after these.
    const YEARS: i32 = 2000;
    const DAYS: f64 = 730_485.0;
    let (year, month, day) = serial_to_date(serial + DAYS, DateSystem::Date1900)?;
    (year > YEARS).then(|| format!("{:04}-{month:02}-{day:02}", year - YEARS))
}

/// Rounds to the last digit that is shown, halves up. `None` if that is past a double's precision.
fn round(size: f64, section: &Section) -> Option<f64> {
    let parts = &section.parts;
    let scale = if section.has_date_parts() {
        let decimals = section.metadata.max_subsecond_precision.unwrap_or(0);
        SECONDS_PER_DAY * 10f64.powi(decimals.into())
    } else if parts.iter().any(|part| matches!(part, FormatPart::Fraction { .. })) {
        return fits(size).then_some(size);
    } else if parts.iter().any(is_digit) {
        10f64.powi(decimal_places(size, parts))
    } else {
        return Some(size);
    };
    let units = size * scale;
    fits(units).then(|| without_noise(units).round() / scale).filter(|it| it.is_finite())
}

fn fits(units: f64) -> bool {
    units < 10f64.powi(SIGNIFICANT_DIGITS as i32)
}

fn is_digit(part: &FormatPart) -> bool {
    matches!(part, FormatPart::Digit(_))
}

/// How many of the number's own decimals are shown. It is negative for a code in thousands.
fn decimal_places(size: f64, parts: &[FormatPart]) -> i32 {
    let digits = |parts: &[FormatPart]| parts.iter().filter(|part| is_digit(part)).count() as i32;
    let exponent = parts.iter().position(|part| matches!(part, FormatPart::Scientific { .. }));
    let mantissa = &parts[..exponent.unwrap_or(parts.len())];
    let point = mantissa.iter().position(|part| *part == FormatPart::DecimalPoint);
    let (whole, fraction) = mantissa.split_at(point.unwrap_or(mantissa.len()));
    if exponent.is_some() && size > 0.0 {
        // With several places before the point, the exponent is a multiple of their count.
        let step = digits(whole).max(1);
        return digits(fraction) - (size.log10().floor() as i32).div_euclid(step) * step;
    }
    let after_digits = parts.rsplit(is_digit).next().unwrap_or_default();
    let thousands = after_digits.iter().filter(|it| **it == FormatPart::ThousandsSeparator).count();
    let percents = parts.iter().filter(|part| **part == FormatPart::Percent).count();
    digits(fraction) + 2 * percents as i32 - 3 * thousands as i32
}
