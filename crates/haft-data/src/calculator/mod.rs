//! Exact arithmetic.
//!
//! Numbers are fractions, so the four operations lose nothing. Whatever has to be approximated, such
//! as a logarithm, is worked out at one precision after another until the printed digits stop
//! changing. That keeps rounding errors out of the answer without tracking them.

mod arithmetic;
mod decimal;
mod functions;
mod grammar;
mod statistics;
mod tokens;

use serde_json::json;

use self::arithmetic::Arithmetic;
pub(crate) use self::decimal::{Decimal, round};
use crate::{
    answer::Answer,
    budget::Budget,
    cancel::Cancel,
    error::{Error, Result},
    text::{check_length, without_bom},
};

/// The longest expression, in bytes.
const MAX_EXPRESSION: usize = 100 << 10;

/// A step is about one machine word of one result.
const MAX_STEPS: usize = 2_000_000;

/// The significant digits of approximations, in the order in which they are tried.
const PRECISIONS: [usize; 4] = [50, 100, 200, 400];

/// The value of `expression`, with a note if it is rounded.
pub fn evaluate(expression: &str, is_cancelled: &dyn Fn() -> bool) -> Result<Answer> {
    check_length("expression", expression, MAX_EXPRESSION)?;
    let lexemes = tokens::scan(without_bom(expression))?;
    let cancel = Cancel::new(is_cancelled);
    let budget = Budget::new(MAX_STEPS, cancel, "The expression is too much work. Split it up.");
    let mut last: Option<Result<Evaluation>> = None;
    for digits in PRECISIONS {
        let arithmetic = Arithmetic::new(digits, &budget);
        let answer = grammar::evaluate(&lexemes, &arithmetic).map(|(number, remarks)| Evaluation {
            shown: Decimal::of(&arithmetic.snap_to_round(&number)),
            remarks,
        });
        // An error is tried again too: too few digits can make a small divisor zero.
        let settled =
            matches!((&last, &answer), (Some(Ok(a)), Ok(b)) if a.shown.text == b.shown.text);
        if settled || !arithmetic.has_approximated() {
            return answer.map(Evaluation::into_answer);
        }
        last = Some(answer);
    }
    if let Some(Err(error)) = last {
        return Err(error);
    }
    Err(Error::invalid(
        "The result changes with the precision. It may be undefined, as tan(pi/2) is.",
    ))
}

/// The outcome at one precision.
struct Evaluation {
    shown: Decimal,
    /// Notes on whatever in the expression has another common reading.
    remarks: Vec<&'static str>,
}

impl Evaluation {
    fn into_answer(self) -> Answer {
        let Decimal { text, rounding } = self.shown;
        let data = json!({"value": text, "exact": rounding.is_none()});
        let remarks = self.remarks.into_iter().map(str::to_owned);
        Answer::text(text).with_data(data).with_notes(rounding).with_notes(remarks)
    }
}
