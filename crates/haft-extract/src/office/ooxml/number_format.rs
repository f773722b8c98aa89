//! Shows a cell's number as its format says.

pub(super) use ssfmt::DateSystem;
use ssfmt::FormatOptions;

use crate::office::sheet::general;

/// Excel's own limit.
const MAX_CODE_CHARS: usize = 255;

const ISO_DATE: &str = "yyyy-mm-dd";
const ISO_TIME: &str = "hh:mm:ss";

#[derive(Default)]
pub(super) struct NumberFormat {
    /// `None` for General, and for a code that cannot be understood.
    code: Option<ssfmt::NumberFormat>,
    options: FormatOptions,
}

impl NumberFormat {
    pub(super) fn parse(code: &str, date_system: DateSystem) -> NumberFormat {
        let lower = code.to_ascii_lowercase();
        // These two stand for the reader's own settings, whatever follows them.
        let code = if lower.starts_with("[$-f800]") || lower.starts_with("[$-x-sysdate]") {
            ISO_DATE
        } else if lower.starts_with("[$-f400]") || lower.starts_with("[$-x-systime]") {
            ISO_TIME
        } else {
            code
        };
        if lower == "general" || code == "@" || code.chars().count() > MAX_CODE_CHARS {
            return NumberFormat::default();
        }
        let options = FormatOptions { date_system, ..FormatOptions::default() };
        NumberFormat { code: ssfmt::NumberFormat::parse(code).ok(), options }
    }

    /// A format that a file gives only by its number.
    pub(super) fn built_in(id: u32, date_system: DateSystem) -> NumberFormat {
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
        NumberFormat::parse(code, date_system)
    }

    /// Where a spreadsheet would show nothing or `####`, this shows the plain number.
    pub(super) fn apply(&self, number: f64) -> String {
        let shown = self.code.as_ref().and_then(|it| it.try_format(number, &self.options).ok());
        match shown.as_deref().map(str::trim) {
            None | Some("") => general(number),
            Some(text) => text.to_owned(),
        }
    }
}
