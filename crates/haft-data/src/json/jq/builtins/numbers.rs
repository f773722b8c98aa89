//! Builtins on numbers. Rounding and whole powers are exact, and the rest go by way of floats.

use dashu_int::IBig;
use dashu_ratio::RBig;
use jaq_core::{
    ValT,
    native::{bome, v},
};

use crate::json::jq::{
    native::Native,
    number::Number,
    value::{Value, ValueResult},
};

pub(super) fn natives() -> Vec<Native> {
    vec![
        ("tonumber", v(0), |(_, value)| bome(to_number(value))),
        ("floor", v(0), |(_, x)| bome(whole(&x, RBig::floor))),
        ("ceil", v(0), |(_, x)| bome(whole(&x, RBig::ceil))),
        ("round", v(0), |(_, x)| bome(whole(&x, RBig::round))),
        ("trunc", v(0), |(_, x)| bome(whole(&x, RBig::trunc))),
        ("fabs", v(0), |(_, x)| bome(absolute(x))),
        ("abs", v(0), |(_, x)| bome(absolute(x))),
        ("sqrt", v(0), |(_, x)| bome(approximate(&x, f64::sqrt))),
        ("cbrt", v(0), |(_, x)| bome(approximate(&x, f64::cbrt))),
        ("exp", v(0), |(_, x)| bome(approximate(&x, f64::exp))),
        ("exp2", v(0), |(_, x)| bome(power(&2usize.into(), &x))),
        ("exp10", v(0), |(_, x)| bome(power(&10usize.into(), &x))),
        ("log", v(0), |(_, x)| bome(approximate(&x, f64::ln))),
        ("log2", v(0), |(_, x)| bome(approximate(&x, f64::log2))),
        ("log10", v(0), |(_, x)| bome(approximate(&x, f64::log10))),
        ("sin", v(0), |(_, x)| bome(approximate(&x, f64::sin))),
        ("cos", v(0), |(_, x)| bome(approximate(&x, f64::cos))),
        ("tan", v(0), |(_, x)| bome(approximate(&x, f64::tan))),
        ("asin", v(0), |(_, x)| bome(approximate(&x, f64::asin))),
        ("acos", v(0), |(_, x)| bome(approximate(&x, f64::acos))),
        ("atan", v(0), |(_, x)| bome(approximate(&x, f64::atan))),
        ("pow", v(2), |(mut context, _)| {
            let exponent = context.pop_var();
            bome(power(&context.pop_var(), &exponent))
        }),
    ]
}

fn to_number(value: Value) -> ValueResult {
    match value {
        Value::String(_) => Value::from_num(value.as_str()?.trim()),
        _ => value.as_number().cloned().map(Value::Number),
    }
}

fn whole(x: &Value, round: fn(&RBig) -> IBig) -> ValueResult {
    Ok(Value::Number(Number::new(round(&x.as_number()?.operand()).into())))
}

fn absolute(x: Value) -> ValueResult {
    if x.as_number()?.compare(&Number::Small(0)).is_lt() { -x } else { Ok(x) }
}

fn approximate(x: &Value, function: fn(f64) -> f64) -> ValueResult {
    Ok(function(x.as_number()?.to_float()).into())
}

fn power(base: &Value, exponent: &Value) -> ValueResult {
    let power = base.as_number()?.power(exponent.as_number()?);
    Ok(power.map_or(Value::Null, Value::Number))
}
