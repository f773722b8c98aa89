use haft::{Call, ErrorKind, Runtime, tools};
use proptest::{prelude::*, sample::select};
use serde_json::json;

use crate::{
    fixture::{Expect, assert_has},
    properties::{check, is_orderly, jumble},
};

fn runtime() -> Runtime {
    Runtime::builder().tools(tools::data()).build().unwrap()
}

async fn assert_gives(cases: &[(&str, &str)], ending: &str) {
    let runtime = runtime();
    for &(expression, value) in cases {
        let text = runtime.ok("calculator", json!({"expression": expression})).await;
        assert_eq!(text, format!("{value}{ending}"), "{expression}");
    }
}

#[test]
fn the_group_has_its_four_tools() {
    let group = tools::data();
    let names = group.iter().map(|tool| tool.spec().name());
    assert!(names.eq(["calculator", "datetime", "json", "regex"]));
    assert!(group.iter().all(|tool| tool.spec().category() == "data"));
    assert_eq!(tools::all().iter().filter(|tool| tool.spec().category() == "data").count(), 4);
}

#[test]
async fn exact_results_have_no_note() {
    let cases = [
        ("7 + 6 * 5", "37"),
        ("(20 + 4) / 8", "3"),
        ("10 - 4 - 3", "3"),
        ("64 / 4 / 2", "8"),
        ("0.1 + 0.2", "0.3"),
        ("19.99 * 1.1", "21.989"),
        ("1 / 3 * 3", "1"),
        ("-2^2", "-4"),
        ("(-2)^3", "-8"),
        ("2^3^2", "512"),
        ("2^-2", "0.25"),
        ("0^0", "1"),
        ("(-1)^(10^50 + 1)", "-1"),
        ("- -3", "3"),
        ("-0", "0"),
        ("2^100", "1267650600228229401496703205376"),
        ("1e3 + 2.5E-3 + .5", "1000.5025"),
        ("1e-300 * 2", "2e-300"),
        ("-7 % 3", "-1"),
        ("7 % -3", "1"),
        ("-7 mod 3", "2"),
        ("-7 // 2", "-4"),
        ("5.5 % 2", "1.5"),
        ("7^1000 % 13", "9"),
        ("20!", "2432902008176640000"),
        ("3000! / 2999!", "3000"),
        ("sqrt(2.25) + cbrt(-27) + root(81, 4)", "1.5"),
        ("8^(2/3)", "4"),
        ("hypot(5, 12)", "13"),
        ("log10(0.001) + log2(1024) + log(243, 3)", "12"),
        ("exp(0) + ln(1) + sin(0) + cos(0)", "2"),
        ("round(2.5) + round(-0.5) + round(1250, -2)", "1302"),
        ("round(2.675, 2)", "2.68"),
        ("round(pi, 30)", "3.14159265358979323846264338328"),
        ("floor(-1.5) + ceil(1.2) + trunc(-1.9) + abs(-4) + sign(-9)", "2"),
        ("floor(e * 10^60)", "2718281828459045235360287471352662497757247093699959574966967"),
        ("min(3, 1, 2) + max(100, 300, 200) + sum(1, 2) + mean(1, 2)", "305.5"),
        ("gcd(12, -18) + lcm(4, 6) + gcd(0, 0) + gcd(5, 0) + lcm(0, 3)", "23"),
        ("comb(52, 5) + perm(5, 2) + comb(2, 3)", "2598980"),
        ("comb(10^9, 10^9 - 1)", "1000000000"),
    ];
    assert_gives(&cases, "").await;
}

#[test]
async fn reads_what_models_type() {
    let cases = [
        ("6 × 7 ÷ 2 − 1", "20"),
        ("3 x 4x2", "24"),
        ("2 ** 8 =", "256"),
        ("\u{feff}\r\n 1 +\r\n 2 = ?\r\n", "3"),
        ("1,250,000.5 + 1_000", "1251000.5"),
        ("max((1,200), 5)", "1200"),
        ("$1,200 * 15%", "180"),
        ("12.5% of 80", "10"),
        ("100 * (1 + 10%)^2", "121"),
        ("50% - 0.25", "0.25"),
        ("2(3 + 4)(1 + 1)", "28"),
        ("√16 + 3² + 2³", "21"),
        ("Math.SQRT(9)", "3"),
        ("0xFF + 0b101 + 0o17", "275"),
        ("[1 + 2] * 3", "9"),
        ("sum([100,200]) + max(100,300)", "600"),
        ("5 € + 10 % +3", "6"),
    ];
    assert_gives(&cases, "").await;
    assert_eq!(runtime().ok("calculator", json!("6 * 9")).await, "54");
    assert_eq!(runtime().ok("calculator", json!({"input": "6 * 9"})).await, "54");
}

#[test]
async fn rounded_results_say_so_and_every_digit_is_right() {
    let cases = [
        ("sqrt(2)", "1.4142135623730950488"),
        ("2π", "6.2831853071795864769"),
        ("e", "2.7182818284590452354"),
        ("ln(10)", "2.302585092994045684"),
        ("log10(2)", "0.30102999566398119521"),
        ("sin(30°)", "0.5"),
        ("degrees(atan2(-1, -1))", "-135"),
        ("acos(-1)", "3.1415926535897932385"),
        ("sin(10^22)", "-0.85220084976718880177"),
        ("cosh(1)^2 - sinh(1)^2", "1"),
        ("tanh(pi)", "0.99627207622074994426"),
        ("asin(sin(0.125)) - 0.125", "0"),
        ("floor(tan(atan(10)))", "10"),
        ("tanh(1e9)", "1"),
        ("sin(pi)", "0"),
        ("sign(cos(90°)) + ceil(abs(sqrt(2)^2 - 2))", "0"),
        ("sin(pi / 1e80)", "3.1415926535897932385e-80"),
        ("sqrt(2)^2 - 2", "0"),
        ("floor(sqrt(3)^2)", "3"),
        ("exp(1e-70) - 1", "1e-70"),
        ("1 / (exp(1e-70) - 1)", "1e70"),
        ("(1 + 1e-200)^1e200", "2.7182818284590452354"),
        ("1.0001^100000", "22015.456048552198646"),
        ("exp(1000)", "1.9700711140170469939e434"),
    ];
    assert_gives(&cases, "\n[Rounded to 20 significant digits.]").await;

    let outcome = runtime().call(Call::new("calculator", "-2/3")).await;
    let value = "-0.66666666666666666667";
    assert_eq!(
        outcome.text(),
        format!("{value}\n[Rounded to 20 significant digits. Exactly -2/3.]")
    );
    assert_eq!(outcome.data(), Some(&json!({"value": value, "exact": false})));
}

#[test]
async fn remarks_on_another_common_reading() {
    assert_has(runtime().ok("calculator", json!("log(100)")).await, "use log10(x)");
    assert_has(runtime().ok("calculator", json!("200 + 15%")).await, "200.15\n[n% is n/100.");
}

#[test]
async fn mistakes_are_explained() {
    let cases = [
        ("", "Expected a number at the end."),
        ("2 +", "Expected a number at the end."),
        ("(1 + 2", "`)` at the end."),
        ("1 + 2) * 3", "Nothing is open"),
        ("1 000", "Expected an operator at `000`."),
        ("1.2.3", "one decimal point"),
        ("2 & 3", "at `& 3`"),
        ("2 + 2 = 5", "Equations are not solved."),
        ("1,5 + 2", "decimal point as `.`"),
        ("0,125", "decimal point as `.`"),
        ("max(1,200, 7)", "The comma in `1,200, 7)` is ambiguous."),
        ("sqrt(1,024)", "ambiguous"),
        ("sqrt(1,225)", "sqrt: It takes one argument, not 2."),
        ("6/2(1+2)", "ambiguous"),
        ("5!!", "`!!`"),
        ("sqtr(4)", "Did you mean `sqrt`?"),
        ("sqrt 4", "`(` after `sqrt`"),
        ("1/0", "Division by zero."),
        ("1 % 0", "Division by zero."),
        ("0^-1", "Division by zero."),
        ("sqrt(-1)", "not real"),
        ("ln(0)", "ln: It has no real value"),
        ("asin(2)", "asin: It has no real value"),
        ("tan(pi/2)", "may be undefined"),
        ("2.5!", "whole number"),
        ("(-1)!", "negative"),
    ];
    let runtime = runtime();
    for (expression, part) in cases {
        let arguments = json!({"expression": expression});
        assert_has(runtime.fails(ErrorKind::InvalidArguments, "calculator", arguments).await, part);
    }
}

#[test(current_thread)]
async fn runaways_are_refused() {
    let cases = [
        ("9^9^9".to_owned(), "range"),
        ("0.5^1e9".to_owned(), "range"),
        ("1e999999999999999999999".to_owned(), "range"),
        ("1e9999 * 1e9999".to_owned(), "range"),
        ("1000000000!".to_owned(), "range"),
        ("comb(10^12, 10^6)".to_owned(), "range"),
        ("sin(1e9999)".to_owned(), "angle"),
        ("cosh(1e100)".to_owned(), "range"),
        ("round(1, 1e12)".to_owned(), "places"),
        ("7".repeat(20_000), "digits"),
        ("(".repeat(50_000), "nests"),
        ("-".repeat(50_000), "nests"),
        ("2^".repeat(20_000), "nests"),
        ("abs(".repeat(20_000), "nests"),
        ("3000! * 0 + ".repeat(100) + "1", "too much work"),
        ("1+".repeat(100_000), "over 100 KiB"),
    ];
    let runtime = runtime();
    for (expression, part) in cases {
        assert_has(runtime.fails(ErrorKind::Limit, "calculator", json!(expression)).await, part);
    }
    assert_eq!(runtime.ok("calculator", json!("1.5+".repeat(20_000) + "0")).await, "30000");
}

/// An expression with no more parentheses than it needs, how tightly it binds, and its value.
fn expression() -> impl Strategy<Value = (String, u8, i128)> {
    let within = |(text, binds, _): &(String, u8, i128), needed| {
        if *binds < needed { format!("({text})") } else { text.clone() }
    };
    let leaf = (0..30i128).prop_map(|n| (n.to_string(), 4, n));
    leaf.prop_recursive(4, 16, 2, move |inner| {
        (inner.clone(), select(vec!["+", "-", "*", "%", "neg", "^"]), inner).prop_map(
            move |(a, sign, b)| {
                let infix =
                    |binds| format!("{} {sign} {}", within(&a, binds), within(&b, binds + 1));
                match sign {
                    "+" => (infix(0), 0, a.2 + b.2),
                    "-" => (infix(0), 0, a.2 - b.2),
                    "*" => (infix(1), 1, a.2 * b.2),
                    "%" if b.2 != 0 => (infix(1), 1, a.2 % b.2),
                    "^" => (format!("{}^2", within(&a, 4)), 3, a.2 * a.2),
                    _ => (format!("-{}", within(&a, 2)), 2, -a.2),
                }
            },
        )
    })
}

#[test]
fn agrees_with_integer_arithmetic() {
    check(tools::calculator(), expression(), |call, (text, _, value)| {
        prop_assert_eq!(call(json!(text)).text().to_owned(), value.to_string());
        Ok(())
    });
}

#[test]
fn no_input_panics() {
    let pieces =
        "0|1|2|9|000|.|,|_|e|x|0x|+|-|−|*|/|%|^|!|²|°|√|(|)| |pi|ln(|tan(|root(|gcd(|round(|é";
    check(tools::calculator(), jumble(pieces, 9), |call, text| is_orderly(&call(json!(text))));
}

#[test]
async fn a_sign_with_two_readings_is_settled_or_refused() {
    let cases = [
        ("200*15% - 10", "20"),
        ("200 * 15 % - 10", "20"),
        ("mod(-7,3)", "2"),
        ("7 mod (4)", "3"),
        ("min($200,$950)", "200"),
    ];
    assert_gives(&cases, "").await;
    assert_has(runtime().ok("calculator", json!("sin(30 degrees)")).await, "0.5");
    for expression in ["200*15%-10", "80*25%-5", "min($1,200,$950)"] {
        assert_has(
            runtime().fails(ErrorKind::InvalidArguments, "calculator", json!(expression)).await,
            "ambiguous",
        );
    }
}

#[test]
async fn it_has_the_usual_statistics() {
    let cases = [
        ("median(1,2,9)", "2"),
        ("median([9, 1, 4, 2])", "3"),
        ("mode(3, 1, 3, 2)", "3"),
        ("product(2, 3, 7)", "42"),
        ("variance(1, 3, 5)", "4"),
        ("stdev(1, 3, 5)", "2"),
        ("pvariance(2, 4, 4, 4, 5, 5, 7, 9)", "4"),
        ("pstdev(2, 4, 4, 4, 5, 5, 7, 9)", "2"),
    ];
    assert_gives(&cases, "").await;
    let refusals = [("mode(1, 2)", "tie"), ("stdev(1)", "two numbers"), ("std(1, 2)", "`pstdev`")];
    for (expression, reason) in refusals {
        let arguments = json!({"expression": expression});
        runtime().fails(ErrorKind::InvalidArguments, "calculator", arguments).await.because(reason);
    }
}
