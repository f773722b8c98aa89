//! jq filters in the `json` tool.

use haft::{ErrorKind, Runtime, tools};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, Folder, assert_has},
    properties::{check, is_orderly, jumble},
};

const ORDER: &str = r#"{"items": [
  {"name": "Saw", "kind": "tool", "price": 19.99, "count": 3, "at": "2024-03-01T10:00:00Z"},
  {"name": "Fig \"dry\"", "kind": "food", "price": 0.10, "count": 1, "note": null},
  {"name": "Çay", "kind": "food", "price": 0.2, "count": 2}
], "by": {"z": 1, "a": 2, "m": 3}, "id": 12345678901234567890123}"#;

fn runtime() -> Runtime {
    Runtime::builder().tool(tools::json()).build().unwrap()
}

fn on_order(filter: &str) -> Value {
    json!({"json": ORDER, "path": filter})
}

async fn assert_gives(cases: &[(&str, &str)]) {
    let runtime = runtime();
    for (filter, result) in cases {
        assert_eq!(runtime.ok("json", on_order(filter)).await, *result, "{filter}");
    }
}

async fn assert_fails(kind: ErrorKind, cases: &[(&str, &str)]) {
    let runtime = runtime();
    for (filter, reason) in cases {
        runtime.fails(kind, "json", on_order(filter)).await.because(reason);
    }
}

#[test]
async fn it_counts_sorts_and_reshapes() {
    assert_gives(&[
        ("length", "3"),
        ("keys", r#"["by", "id", "items"]"#),
        (".items | length", "3"),
        (".items | sort_by(-.count) | map(.count)", "[3, 2, 1]"),
        (".items | max_by(.price).name, min_by(.price).count", "\"Saw\"\n1"),
        (".items | map(.count) | [min, max]", "[1, 3]"),
        (
            ".items | group_by(.kind) | map({(.[0].kind): length}) | add",
            r#"{"food": 2, "tool": 1}"#,
        ),
        ("reduce .items[] as $i ({}; .[$i.kind] += $i.count)", r#"{"tool": 3, "food": 3}"#),
        (".items[1:] | INDEX(.count) | keys", r#"["1", "2"]"#),
        (".items[1:][0].count", "1"),
        (
            ".items[:2][] | [.name, .price, .note] | @csv",
            "\"Saw\",19.99,\n\"Fig \"\"dry\"\"\",0.10,",
        ),
        (r#"["a\tb", 1] | @tsv"#, "a\\tb\t1"),
        (".by | del(.z)", r#"{"a": 2, "m": 3}"#),
        (".by | with_entries(.value *= 2) | tojson", r#""{\"z\":2,\"a\":4,\"m\":6}""#),
        ("[range(5)] | del(.[0, 2], .[4:])", "[1, 3]"),
        ("null | .a.b[1] = 1", r#"{"a": {"b": [null, 1]}}"#),
        (r#""[1, {\"a\": 2}]" | fromjson | .[1].a"#, "2"),
        (r#".items | map(.name | select(test("ç(?=a)"; "i")))"#, r#"["Çay"]"#),
        (r#""a1 b" | [scan("(\\w)(\\d)?")]"#, r#"[["a", "1"], ["b", null]]"#),
        (
            r#""é1é2" | gsub("(?<n>\\d)"; "<\(.n)>"), [match("\\d"; "g").offset]"#,
            "\"é<1>é<2>\"\n[1, 3]",
        ),
        (".items[0].at | fromdate + 86400 | todate", r#""2024-03-02T10:00:00Z""#),
        (r#""1/3/24" | strptime("%d/%m/%y") | mktime | strftime("%B")"#, r#""March""#),
        ("def down: if . > 0 then . - 1 | down end; 500 | down", "0"),
        ("1 | debug | stderr", "1"),
    ])
    .await;
}

#[test]
async fn numbers_are_exact() {
    assert_gives(&[
        ("[.items[1:][].price] | add", "0.3"),
        (".items | map(.price * .count) | add", "60.47"),
        ("[range(1000) | 0.01] | add", "10"),
        (".items | map(.price)", "[19.99, 0.10, 0.2]"),
        (".id + 1, .id == .id + 1", "12345678901234567890124\nfalse"),
        ("1 / 3 * 3, 6 / 2, 7 % 4, (1.005 * 100 | round)", "1\n3\n3\n101"),
        ("pow(2; 70), (16 | sqrt)", "1180591620717411303424\n4"),
        ("2 / 3", "0.66666666666666666667\n[A number was rounded, in its 20th digit or later.]"),
    ])
    .await;
}

#[test]
async fn a_filter_comes_under_any_name_and_with_any_operation() {
    let runtime = runtime();
    for name in ["jq", "filter", "query", "expression"] {
        assert_eq!(runtime.ok("json", json!({"json": "[1, 2]", name: "add"})).await, "3");
    }
    assert_eq!(runtime.ok("json", json!("[.[].a] | add\n[{\"a\": 1}, {\"a\": 2}]")).await, "3");
    let cases = [
        ("get", ".by | length", "3"),
        ("map", ".items | map(.count)", "[3, 1, 2]"),
        ("filter", ".items[] | select(.count > 2) | .count", "3"),
        ("keys", ".by | del(.a)", r#"["z", "m"]"#),
        ("keys", ".by | keys", r#"["a", "m", "z"]"#),
        ("values", ".items[] | .count", "[3, 1, 2]"),
        ("exists", ".items[] | select(.count > 3)", "false"),
        ("exists", ".items[] | select(.count > 2)", "true"),
        ("validate", ".items | first", "true - Value is of type 'object'"),
    ];
    for (operation, filter, result) in cases {
        let arguments = json!({"json": ORDER, "operation": operation, "path": filter});
        assert_eq!(runtime.ok("json", arguments).await, result, "{operation} {filter}");
    }
}

#[test]
async fn a_doubtful_result_has_a_note() {
    let cases = [
        (".items | map(.prise) | add", "The key `prise` was not found. Did you mean `price`?"),
        (".by | .other", "It was looked for in an object with `z`, `a` and `m`."),
        (".items[] | select(.count > 9)", "The filter gave no results."),
        (r#"["1.50", "2"] | add"#, "put `map(tonumber)` before it"),
        ("[1, null] | add", "left out values that are null"),
        (r#""9" > 10"#, "Convert it with `tonumber`."),
    ];
    for (filter, note) in cases {
        assert_has(runtime().ok("json", on_order(filter)).await, note);
    }
}

#[test]
async fn mistakes_are_explained() {
    let cases = [
        (".items | map(.price) | sum", "Use `add`."),
        (".items | lenght", "Did you mean `length`"),
        (".items | length(.)", "takes 0 arguments, not 1"),
        (".items[] | select(.kind == 'food')", "Strings take double quotes."),
        (".items | map(.a", "closing parenthesis at the end"),
        (".items | .name", "put `.[]` first"),
        (".items | @csv", "without `tojson`"),
        (r#""1.50" * 2"#, "Convert it with `tonumber`"),
        ("1 / 0", "cannot calculate 1 / 0"),
    ];
    assert_fails(ErrorKind::InvalidArguments, &cases).await;
}

#[test]
async fn nothing_reaches_the_host() {
    let cases = [
        (". | env", "sees only its JSON"),
        ("$ENV | keys", "sees only its JSON"),
        (". | halt", "sees only its JSON"),
        ("halt_error(1)", "sees only its JSON"),
        ("[inputs] | length", "All the input is in `.`"),
        (r#"import "a" as $a; $a"#, "cannot load modules"),
    ];
    assert_fails(ErrorKind::InvalidArguments, &cases).await;
}

#[test]
async fn a_secret_is_masked_before_a_filter_can_reshape_it() {
    let text = r#"{"a": "key/of-the-house", "b": "key\/of-the-house", "c": 4815162342,
                   "d": {"key/of-the-house": 1}, "e": "key/of-t"}"#;
    let folder = Folder::with(&[("a.json", text)]);
    let builder = folder.builder().secret("K", "key/of-the-house").secret("N", "4815162342");
    let runtime = builder.tool(tools::json()).build().unwrap();
    let cases = [
        (".a | @base64", "W3NlY3JldDpLXQ=="),
        (".b | explode | reverse | implode", r#""]K:terces[""#),
        (".c | tostring | .[:4]", r#""[sec""#),
        (".d | tojson | ascii_upcase", r#""{\"[SECRET:K]\":1}""#),
        (".e | length", "8"),
    ];
    for (filter, result) in cases {
        assert_eq!(runtime.ok("json", json!({"file": "a.json", "path": filter})).await, result);
    }
}

#[test]
async fn endless_loops_are_stopped() {
    let cases = [
        ("try last(repeat(1)) catch 1", "too much work"),
        ("last(range(1e18))", "too much work"),
        ("def f: 1, f; last(f)", "too much work"),
        ("reduce range(99) as $_ (1; [., .]) | . == .", "too much work"),
        (r#""a" * 99 | test("(a+)+(?=b)\\1")"#, "too much work"),
        (r#"repeat("a" * 1e6)"#, "over 16 MiB"),
    ];
    assert_fails(ErrorKind::Limit, &cases).await;
}

#[test]
async fn recursion_and_growth_are_stopped() {
    let cases = [
        ("def f: f; f", "recurses too deeply"),
        ("def f: 1 + f; f", "recurses too deeply"),
        ("def f(g): f(g | g); f(.)", "recurses too deeply"),
        (r#""x" * 1e12"#, "256 MiB of memory"),
        (r#"reduce range(99) as $_ ("x"; . + .)"#, "256 MiB of memory"),
        ("last(recurse(1, 1))", "256 MiB of memory"),
        ("reduce range(1e6) as $_ (1; [.])", "nests more than 512"),
        (r#""[" * 999 + "]" * 999 | fromjson"#, "nests more than 512"),
        ("reduce range(99) as $_ (3; . * .)", "outside the range"),
        ("1e999999999 + 1", "outside the range"),
        ("pow(10; 1e18)", "no finite value"),
        (&". | ".repeat(10_000), "over 16 KiB"),
    ];
    assert_fails(ErrorKind::Limit, &cases).await;

    // The longest filter can nest as deeply as it likes.
    assert_gives(&[(&format!("{}1{}", "(".repeat(8000), ")".repeat(8000)), "1")]).await;
}

#[test]
async fn infinity_compares_but_is_not_calculated_with() {
    let runtime = runtime();
    let ask = |filter| json!({"json": "[Infinity, 5, -Infinity]", "path": filter});
    for filter in ["add", ".[0] - .[0]", ".[2] * 0", ".[0] / 2", "map(round)", "-.[2] + 1"] {
        runtime.fails(ErrorKind::InvalidArguments, "json", ask(filter)).await.because("infinite");
    }
    for (filter, result) in [("max", "1e999"), ("map(select(fabs < 1e999)) | add", "5")] {
        assert_eq!(runtime.ok("json", ask(filter)).await.lines().next(), Some(result));
    }
}

#[test]
fn no_filter_panics() {
    let parts = ".|.items|.[]|[|]|(|)|,|-1|0.5|:|=|+|*|%|?|\"é\"|null| |del(|add|keys|implode|{|}";
    check(tools::json(), jumble(parts, 7), |call, filter| {
        is_orderly(&call(on_order(&format!(". | {filter}"))))
    });
}

#[test]
async fn items_that_a_path_leaves_out_are_noted() {
    let answer = runtime().ok("json", on_order(".items[].note")).await;
    assert_has(answer, "[null]\n[Items with no `note` are left out.");
}
