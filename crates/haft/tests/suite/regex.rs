use haft::{Call, Cancel, ErrorKind, Limits, Runtime, tools};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, assert_has, failed},
    properties::{check, is_orderly, jumble},
};

fn runtime() -> Runtime {
    Runtime::builder().tool(tools::regex()).build().unwrap()
}

fn arguments(operation: &str, pattern: &str, text: &str) -> Value {
    json!({"operation": operation, "pattern": pattern, "text": text})
}

fn replacing(pattern: &str, text: &str, replacement: &str) -> Value {
    json!({"operation": "replace", "pattern": pattern, "text": text, "replacement": replacement})
}

#[test]
async fn prints_each_operation() {
    let cases = [
        ("match", r"\d+", "2048", "true"),
        ("match", r"\d+", "2048 bytes", "false"),
        ("match", "a|ab", "\u{feff}ab", "true"),
        ("match", "(?x) a b  # two letters", "ab", "true"),
        ("match", r"(?=.*\d)(\w)\w*\1", "x9yx", "true"),
        ("find_all", r"\d+", "bay 7, row 19", "Found 2 match(es):\n1. 7\n2. 19"),
        ("findAll", r"(?<=€)\d+(?!\d|k)", "€5 €60k 7", "Found 1 match(es):\n1. 5"),
        ("find_all", r"\b(\w+) \1\b", "so so é é no", "Found 2 match(es):\n1. so so\n2. é é"),
        ("match", r"\<[\w-.]+\>\d-\\<", r"<a-b.c>1-\<", "true"),
        ("find_all", "z", "", "No matches found."),
        (
            "extract",
            r"(\w+)=(?<n>\d+)?",
            "w=3 h=",
            "Found 2 match(es) with groups:\n\
             Match 1: [Group 0: w=3, Group 1: w, Group 2: 3]\n\
             Match 2: [Group 0: h=, Group 1: h, Group 2: (unmatched)]",
        ),
        ("split", r";\s*", "oak; elm;", "Split into 3 part(s):\n1. oak\n2. elm\n3. "),
        ("split", "(?=[A-Z])", "OakElm", "Split into 2 part(s):\n1. Oak\n2. Elm"),
        ("split", "", "né", "Split into 2 part(s):\n1. n\n2. é"),
    ];
    let runtime = runtime();
    for (operation, pattern, text, shown) in cases {
        assert_eq!(
            runtime.ok("regex", arguments(operation, pattern, text)).await,
            shown,
            "{pattern}"
        );
    }
    let outcome = runtime.call(Call::new("regex", arguments("extract", "(a)|b", "ab"))).await;
    assert_eq!(outcome.data(), Some(&json!({"matches": [["a", "a"], ["b", null]]})));
}

#[test]
async fn flags_change_the_match() {
    let cases = [
        ("caseInsensitive", "É.", "éa", "1 match(es):\n1. éa"),
        ("multiline", "^b.*$", "a\r\nbc\r\nd", "1 match(es):\n1. bc"),
        ("dotall", "a.+b", "a\r\nb", "1 match(es):\n1. a\r\nb"),
    ];
    for (flag, pattern, text, found) in cases {
        let mut arguments = arguments("find_all", pattern, text);
        assert_eq!(runtime().ok("regex", arguments.clone()).await, "No matches found.");
        arguments[flag] = true.into();
        assert_eq!(runtime().ok("regex", arguments).await, format!("Found {found}"));
    }
}

#[test]
async fn replaces_with_groups_in_any_notation() {
    let cases = [
        ("[x]", "at [x]."),
        ("", "at ."),
        ("$2:$1", "at 30:9."),
        (r"\2:\1", "at 30:9."),
        ("$1th ${1}0", "at 9th 90."),
        (r"${min} $min $<min> \g<min>", "at 30 30 30 30."),
        ("$0 $& ($3)", "at 9h30 9h30 ()."),
        (r"$$1 \$2 \\1 $ $HOME C:\dir", r"at $1 $2 \1 $ $HOME C:\dir."),
    ];
    for (replacement, text) in cases {
        let shown = runtime()
            .ok("regex", replacing(r"(\d)h(?<min>\d+)(s)?", "at 9h30.", replacement))
            .await;
        assert_eq!(shown, format!("Replaced 1 occurrence(s):\n{text}"));
    }
}

#[test]
async fn mistakes_are_explained() {
    let cases = [
        (arguments("find_all", "(a", ""), "without closing parenthesis, at the end."),
        (arguments("match", "a)(b", "ab"), "at `)(b`"),
        (arguments("split", "[z-a]", ""), "range"),
        (arguments("match", r"(a)\2", ""), "back reference"),
        (arguments("replace", "a", "a"), "needs `replacement`"),
        (
            replacing("(a)", "a", "costs $5"),
            "`$5` in `replacement` is no group: the pattern has 1 group.",
        ),
        (arguments("search", "a", "a"), "find_all"),
    ];
    for (arguments, part) in cases {
        assert_has(runtime().fails(ErrorKind::InvalidArguments, "regex", arguments).await, part);
    }
}

/// Each of its matches stays well under the limit on backtracking.
fn many_slow_matches() -> Value {
    arguments("find_all", r"(a|aa)+\1c|b", &("a".repeat(22) + "b").repeat(20_000))
}

#[test(current_thread)]
async fn runaways_are_refused() {
    let letters = "a".repeat(1 << 20);
    let cases = [
        (replacing(r"(a|aa)+\1c", &letters[..80], ""), "too much work"),
        (many_slow_matches(), "too much work"),
        // One search that hardly backtracks, but scans to the end from every place.
        (arguments("find_all", "(?=.*[yz])a", &letters), "too much work"),
        (arguments("match", "(a{1000}){1000}", &letters), "too long for this much text"),
        (arguments("match", "((a{1000}){1000}){1000}", ""), "too large"),
        (arguments("match", &"(".repeat(10_000), ""), "nests too deeply"),
        (arguments("match", &letters, ""), "over 64 KiB"),
        (replacing(".+", &letters, &"$0".repeat(20)), "over 16 MiB"),
    ];
    let runtime = runtime();
    let refusals = cases.map(async |(arguments, part)| {
        assert_has(runtime.fails(ErrorKind::Limit, "regex", arguments).await, part);
    });
    futures_util::future::join_all(refusals).await;
    // With nothing that needs backtracking, the classic runaway takes linear time.
    assert_eq!(runtime.ok("regex", arguments("match", "(a+)+b", &letters[..5000])).await, "false");

    let mut limits = Limits::default();
    limits.entries = 3;
    let strict = Runtime::builder().tool(tools::regex().with_limits(limits)).build().unwrap();
    assert_has(
        strict.fails(ErrorKind::Limit, "regex", arguments("split", "a", "aaaa")).await,
        "over 3 matches",
    );
}

#[test]
async fn a_search_can_be_cancelled() {
    let runtime = runtime();
    let cancel = Cancel::new();
    let call = runtime.call(Call::new("regex", many_slow_matches()).with_cancel(&cancel));
    let (outcome, ()) = tokio::join!(biased; call, async { cancel.cancel() });
    failed(ErrorKind::Cancelled, &outcome).because("was cancelled");
}

#[test]
fn an_escaped_replacement_is_literal() {
    check(tools::regex(), jumble(r"$|\|1|{|}|<|>|g|&|n|é", 8), |call, literal| {
        let escaped = literal.replace('\\', r"\\").replace('$', "$$");
        let outcome = call(replacing("(?<n>x)", "x", &escaped));
        prop_assert_eq!(outcome.data(), Some(&json!({"count": 1, "text": literal})));
        is_orderly(&call(replacing("(?<n>x)", "x", &literal)))
    });
}

#[test]
fn no_pattern_panics() {
    let patterns =
        jumble(r"a|é|.|*|+|?|(a)|(|)|(?=|(?<=|(?!|(?=a\K)|(?<=\Ka)|\K|\1|\b|^|$|{2}|[", 6);
    check(tools::regex(), patterns, |call, pattern| {
        is_orderly(&call(replacing(&pattern, "aéaa", "$0")))
    });
}

#[test]
async fn reads_what_python_and_javascript_do() {
    for (pattern, text) in [
        (r"[^[\]]+", "ab"),
        (r"\[([^[]*)\]", "[a]"),
        (r"[.*+?^${}()|[\]\\]+", r"[$]\"),
        (r"[\w&&]+", "a&b"),
        (r"[+--~~]+", ",~"),
        (r"[]a-c-]+", "]b-"),
        (r"[[:digit:]x]+", "1x"),
        (r"[a-z&&[^b]]", "a"),
    ] {
        assert_eq!(
            runtime().ok("regex", arguments("match", pattern, text)).await,
            "true",
            "{pattern}"
        );
    }
    assert_has(
        runtime().ok("regex", arguments("find_all", r"\d+$", "total 42\n")).await,
        "multiline=true",
    );
    assert_has(runtime().ok("regex", replacing(",", "a,b", r"\n\t\\n")).await, "a\n\t\\nb");
}
