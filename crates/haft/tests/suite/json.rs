use haft::{ErrorKind, Runtime, tools};
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, Folder, assert_has, utf16le},
    properties::{check, is_orderly, jumble},
};

const FLEET: &str = r#"{
  "port": {"name": "Cádiz", "open": true, "0": "zero", "a.b": null},
  "$id": 7,
  "ships": [
    {"name": "Tern", "tons": 120, "radio": "EA1", "home": {"city": "Vigo"}, "tags": ["old"]},
    {"name": "Skua", "tons": 8.5e1, "tags": []},
    {"name": "Auk", "tons": 300, "radio": null, "tags": ["new", "fast"]}
  ]
}"#;

fn runtime() -> Runtime {
    Runtime::builder().tool(tools::json()).build().unwrap()
}

fn on_fleet(mut arguments: Value) -> Value {
    arguments["json"] = FLEET.into();
    arguments
}

#[test]
async fn takes_the_json_itself_in_place_of_its_text() {
    assert_eq!(runtime().ok("json", json!({"json": {"a": [1, 2]}, "path": "a[1]"})).await, "2");
    assert_eq!(runtime().ok("json", json!({"data": [true], "path": "[0]"})).await, "true");
}

#[test]
async fn gets_by_every_kind_of_path() {
    let cases = [
        ("port.name", r#""Cádiz""#),
        ("port", r#"{"name": "Cádiz", "open": true, "0": "zero", "a.b": null}"#),
        ("ships[0].tags[0]", r#""old""#),
        ("ships.1.tons", "8.5e1"),
        (" .ships[-1].name\r\n", r#""Auk""#),
        ("port.0", r#""zero""#),
        ("port['a.b']", "null"),
        ("$id", "7"),
        ("ships.*.name", r#"["Tern", "Skua", "Auk"]"#),
        ("ships[].radio", r#"["EA1", null]"#),
        ("ships[*].tags.*", r#"["old", "new", "fast"]"#),
        ("ships[1:].name", r#"["Skua", "Auk"]"#),
        ("ships.*.none", "[]"),
        ("$.port.open", "[true]"),
        ("$.none", "[]"),
        ("$..name", r#"["Cádiz", "Tern", "Skua", "Auk"]"#),
        ("$.ships[::-2]['tons', 'name']", r#"[300, "Auk", 120, "Tern"]"#),
        ("$.ships[?@.tons == 85].name", r#"["Skua"]"#),
        ("$.ships[?(@.tons > 100 && !@.home)].name", r#"["Auk"]"#),
        ("$.ships[?length(@.tags) == 0 || count(@..city) > 0].name", r#"["Tern", "Skua"]"#),
        ("$.ships[?@.tags[?@ == 'fast']].name", r#"["Auk"]"#),
        ("$.ships[?@.home == $.ships[0].home].name", r#"["Tern"]"#),
        ("$.ships[?match(@.name, '.u.') || search(@.name, 'er')].name", r#"["Tern", "Auk"]"#),
        (
            "$.ships[?search(@.name, '(')]",
            "[]\n[The pattern `(` is not valid, so it matched nothing.]",
        ),
    ];
    let runtime = runtime();
    for (path, found) in cases {
        assert_eq!(runtime.ok("json", on_fleet(json!({"path": path}))).await, found, "{path}");
    }
}

#[test]
async fn has_seven_operations() {
    let cases = [
        (json!({"operation": "get", "path": "ships.2.tags"}), r#"["new", "fast"]"#),
        (
            json!({"operation": "map", "path": "ships", "field": "tons"}),
            "Extracted 3 values for field 'tons':\n[120, 8.5e1, 300]",
        ),
        (
            json!({"operation": "map", "path": "$.ships[?@.radio]", "field": "home.city"}),
            "Extracted 1 values for field 'home.city':\n[\"Vigo\"]",
        ),
        (
            json!({"operation": "filter", "path": "ships[1:]", "field": "radio"}),
            "Filtered 2 items to 1 items with field 'radio':\n\
             [{\"name\": \"Auk\", \"tons\": 300, \"radio\": null, \"tags\": [\"new\", \"fast\"]}]",
        ),
        (json!({"operation": "keys"}), r#"["port", "$id", "ships"]"#),
        (json!({"operation": "KEYS", "path": "$.ships[1]"}), r#"["name", "tons", "tags"]"#),
        (json!({"operation": "values", "path": "port"}), r#"["Cádiz", true, "zero", null]"#),
        (json!({"operation": "exists", "path": "ships.2.radio"}), "true"),
        (json!({"operation": "exists", "path": "ships.1.radio"}), "false"),
        (json!({"operation": "exists", "path": "$..city"}), "true"),
        (
            json!({"operation": "validate", "path": "ships", "expectedType": "array"}),
            "true - Value is of type 'array'",
        ),
        (
            json!({"operation": "validate", "path": "port.open", "expected_type": "String"}),
            "false - Value is of type 'boolean', expected 'string'",
        ),
        (
            json!({"operation": "validate", "path": "", "file": ""}),
            "true - Value is of type 'object'",
        ),
    ];
    let runtime = runtime();
    for (arguments, text) in cases {
        assert_eq!(runtime.ok("json", on_fleet(arguments.clone())).await, text, "{arguments}");
    }
}

#[test]
async fn takes_a_path_on_the_first_line() {
    let cases = [
        (format!("ships[0].home.city\n{FLEET}"), "Vigo"),
        (format!("\u{feff}\r\nships.2.tons \r\n\r\n{FLEET}\r\n"), "300"),
        (format!("$.ships[0].tags\n{FLEET}"), r#"[["old"]]"#),
        ("[1]\n[0, \"say \\\"h\\u00e9\\\"\"]".to_owned(), "say \"hé\""),
        ("[\n1\n]".to_owned(), "[1]"),
    ];
    let runtime = runtime();
    for (input, found) in cases {
        assert_eq!(runtime.ok("json", json!(input)).await, found);
        assert_eq!(runtime.ok("json", json!({"input": input})).await, found);
    }
}

#[test]
async fn numbers_keep_their_digits() {
    let numbers =
        "[12345678901234567890123, 12345678901234567890124, 0.10000000000000000001, 1.50, -1e999]";
    let cases = [
        ("", numbers),
        ("$[?@ == 12345678901234567890124]", "[12345678901234567890124]"),
        ("$[?@ > 0.1 && @ <= 15e-1]", "[0.10000000000000000001, 1.50]"),
        ("$[?@ < -1e998]", "[-1e999]"),
    ];
    for (path, found) in cases {
        assert_eq!(runtime().ok("json", json!({"json": numbers, "path": path})).await, found);
    }
}

#[test]
async fn reads_files_under_the_policy() {
    let folder = Folder::with(&[
        ("credentials.json", "{}"),
        ("../outside.json", "{}"),
        ("cut.json", "[1,\n2"),
    ]);
    folder.put("marked.json", format!("\u{feff}{}\r\n", FLEET.replace('\n', "\r\n")));
    folder.put("wide.json", utf16le(&format!("\u{feff}{FLEET}")));
    folder.put("latin.json", b"[\"\xE1\"]");
    let runtime = folder.builder().tool(tools::json()).build().unwrap();
    for file in ["marked.json", "wide.json"] {
        assert_eq!(
            runtime.ok("json", json!({"file": file, "path": "port.name"})).await,
            "\"Cádiz\""
        );
    }
    let refusals = [
        ("credentials.json", ErrorKind::Denied, "credentials.json"),
        ("../outside.json", ErrorKind::ApprovalRequired, "outside.json"),
        ("marked.jsn", ErrorKind::NotFound, "`marked.json`"),
        ("latin.json", ErrorKind::InvalidArguments, "not UTF-8"),
        ("cut.json", ErrorKind::InvalidArguments, "cut.json: The JSON is not valid: EOF"),
    ];
    for (file, kind, part) in refusals {
        assert_has(runtime.fails(kind, "json", json!({"file_path": file})).await, part);
    }
}

#[test]
async fn mistakes_are_explained() {
    let missing = [
        (
            "port.nmae",
            "`port` is an object with `name`, `open`, `0` and `a.b`. Did you mean `name`?",
        ),
        ("ships.3", "`ships` is an array of 3 items."),
        ("ships.name", "put `[*]` after the array"),
        ("port.open.since", "`port.open` is a boolean."),
        ("boats.*.name", "the top level is an object"),
    ];
    let runtime = runtime();
    for (path, part) in missing {
        assert_has(
            runtime.fails(ErrorKind::NotFound, "json", on_fleet(json!({"path": path}))).await,
            part,
        );
    }
    let invalid = [
        (on_fleet(json!({"path": "ships[0"})), "Expected `]` at the end."),
        (on_fleet(json!({"path": "port."})), "Expected a name"),
        (on_fleet(json!({"path": "$.ships.0"})), "write `[0]` for an index"),
        (on_fleet(json!({"path": "$.ships[?@.tons = 1]"})), "Expected `==`"),
        (on_fleet(json!({"path": "$.ships[?@.tags[*] == 'a']"})), "nest a filter"),
        (on_fleet(json!({"path": "$[?lenght(@) > 1]"})), "Did you mean `length`?"),
        (on_fleet(json!({"operation": "map", "path": "ships"})), "need `field`"),
        (
            on_fleet(json!({"operation": "filter", "field": "a"})),
            "needs an array, but the top level",
        ),
        (on_fleet(json!({"operation": "keys", "path": "ships"})), "is an array of 3 items"),
        (on_fleet(json!({"file": "a.json"})), "not both"),
        (json!({"path": "a.json"}), "Give `json` or `file`."),
        (json!({"json": "{\n  \"a\": 1,\n  b: 2\n}"}), "at line 3 column 3, near `b: 2`"),
        (json!({"json": "a.b\n{\"a\": }"}), "After the line with the path"),
        (json!({"json": "[1, 2]\n[3] 4"}), "trailing characters at line 2"),
        (json!({"json": "[1,, 2]"}), "not valid"),
        (json!({"json": "[,]"}), "not valid"),
        (json!({"json": "[1] /* open"}), "trailing characters"),
        (json!({"json": "{\"a\": 1}\r{\"a\": 2}\r{\"a\":"}), "at line 3"),
        (json!({"json": " "}), "not valid"),
    ];
    for (arguments, part) in invalid {
        assert_has(runtime.fails(ErrorKind::InvalidArguments, "json", arguments).await, part);
    }
}

#[test(current_thread)]
async fn runaways_are_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let cases = [
        (nested(100_000), "$".to_owned(), "nests more than 512"),
        (nested(500), "$..*..*..*..*.none".to_owned(), "too much work"),
        (nested(500), "$..[?$..[?$..[?$..none]]]".to_owned(), "too much work"),
        (
            format!("[[[[\"{}\"]]]]", "x".repeat(1 << 20)),
            "$[0,0,0][0,0,0][0,0,0]".to_owned(),
            "over 16 MiB",
        ),
        (nested(1), format!("$[?{}", "(".repeat(20_000)), "nests more than 32"),
        (nested(1), format!("${}", "[?@".repeat(20_000)), "nests more than 32"),
        (nested(1), "a.".repeat(300) + "a", "more than 256 steps"),
        ("[\"a\"]".to_owned(), "$[?match(@, '(a{1000}){1000}')]".to_owned(), "too large"),
    ];
    let runtime = runtime();
    for (text, path, part) in cases {
        assert_has(
            runtime.fails(ErrorKind::Limit, "json", json!({"json": text, "path": path})).await,
            part,
        );
    }

    // The deepest document and the longest path fit on the stack together.
    let path = format!("$[?@{}[?@ == @]]{}", "..*".repeat(250), "[0]");
    assert_eq!(runtime.ok("json", json!({"json": nested(512), "path": path})).await, nested(511));
}

fn document() -> impl Strategy<Value = Value> {
    let text = || "[a0.\\\\\"'\\]{,: \n\u{1f6a2}]{0,4}";
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    scalar.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::from),
            vec((text(), inner), 0..5).prop_map(Value::from_iter)
        ]
    })
}

#[test]
fn a_path_leads_where_serde_json_does() {
    let strategy = (document(), vec(any::<Index>(), 0..4), any::<bool>());
    check(tools::json(), strategy, |call, (document, turns, pretty)| {
        let mut path = "$".to_owned();
        let mut place = &document;
        for turn in turns {
            let children: Vec<(Value, &Value)> = match place {
                Value::Array(items) => {
                    items.iter().enumerate().map(|(n, item)| (n.into(), item)).collect()
                }
                Value::Object(map) => {
                    map.iter().map(|(key, item)| (key.as_str().into(), item)).collect()
                }
                _ => Vec::new(),
            };
            if !children.is_empty() {
                let (selector, child) = turn.get(&children);
                path = format!("{path}[{selector}]");
                place = child;
            }
        }
        let text = if pretty { format!("{document:#}") } else { document.to_string() };
        for (path, expected) in [(&path[..], json!([place])), (&path[1..], place.clone())] {
            let outcome = call(json!({"json": text, "path": path}));
            prop_assert_eq!(
                serde_json::from_str(outcome.text()).ok(),
                Some(expected),
                "{}",
                outcome.text()
            );
        }
        Ok(())
    });
}

#[test]
fn numbers_compare_as_floats_do_where_floats_are_exact() {
    let number = || "-?(0|[1-9][05]?)(\\.[05]{1,2})?([eE][+-]?[0-2])?";
    check(tools::json(), (number(), number()), |call, (a, b)| {
        let (x, y): (f64, f64) = (a.parse().unwrap(), b.parse().unwrap());
        for (sign, holds) in [("<", x < y), ("==", x == y)] {
            let arguments = json!({"json": format!("[{a}]"), "path": format!("$[?@{sign}{b}]"), "operation": "exists"});
            prop_assert_eq!(call(arguments).text().to_owned(), holds.to_string());
        }
        Ok(())
    });
}

#[test]
fn no_input_panics() {
    let paths = jumble("$|$[?|@|.|..|*|[|]|(|)|'|\"|\\|:|,|-|0|1|==|<|!|&&| |ships|length(|é", 9);
    check(tools::json(), paths, |call, path| is_orderly(&call(on_fleet(json!({"path": path})))));
    let texts = jumble("[|]|{|}|\"a\":|\"|\\|\\ud800|,|1|-|null|\n| |é", 7);
    check(tools::json(), texts, |call, text| is_orderly(&call(json!({"json": text}))));
}

#[test]
async fn a_slip_is_mended_or_explained() {
    assert_eq!(
        runtime().ok("json", json!({"json": "```json\n{\"a\": 1}\n```", "path": "a"})).await,
        "1"
    );
    for (kind, arguments, advice) in [
        (
            ErrorKind::InvalidArguments,
            json!({"operation": "filter", "path": "ships", "field": "tons > 26"}),
            "[?@.",
        ),
        (ErrorKind::InvalidArguments, json!({"path": "$.ships.1.name"}), "`[1]`"),
        (ErrorKind::NotFound, json!({"path": "port.a.b"}), "['a.b']"),
    ] {
        assert_has(runtime().fails(kind, "json", on_fleet(arguments)).await, advice);
    }
}

#[test]
async fn a_length_is_answered_however_it_is_asked_for() {
    let cases = [
        ("ships.length", "3"),
        (".ships.length", "3"),
        ("$.ships.length", "3"),
        ("$.ships.length()", "3"),
        ("ships | length", "3"),
        (".ships | .length", "3"),
        ("$.ships[?@.tons > 100].length()", "2"),
        ("$.ships[*].tons | add", "505"),
        ("port.name.length", "5"),
        (
            "ships[*].tags.length",
            "[1, 0, 2]\n[That is the length of each value. The path selects 3.]",
        ),
    ];
    let runtime = runtime();
    for (path, found) in cases {
        assert_eq!(runtime.ok("json", on_fleet(json!({"path": path}))).await, found, "{path}");
    }
    assert_eq!(runtime.ok("json", json!({"json": "[7, 8]", "path": ".length"})).await, "2");
}

#[test]
async fn a_key_wins_over_jq() {
    let text = r#"{"a | b": 1, "first name": 2, "@csv": 3, "length": 4, "x": [{"length": 5}]}"#;
    let cases = [
        ("a | b", "1"),
        ("first name", "2"),
        ("@csv", "3"),
        (".length", "4"),
        ("length", "4\n[That is the key `length`. For jq's, write `. | length`.]"),
        ("x[*].length", "[5]"),
        ("[.. | .length?]", "[4, 5]"),
    ];
    let runtime = runtime();
    for (path, found) in cases {
        assert_eq!(runtime.ok("json", json!({"json": text, "path": path})).await, found, "{path}");
    }
    let exists = json!({"json": text, "path": "type", "operation": "exists"});
    assert_eq!(runtime.ok("json", exists).await, "false");
    let missing = json!({"json": text, "path": "error"});
    runtime.fails(ErrorKind::NotFound, "json", missing).await.because("Nothing is at `error`");
}

#[test]
async fn an_empty_result_names_the_likely_slip() {
    let cases = [
        ("$.shpis[*].name", "The key `shpis` was not found. Did you mean `ships`?"),
        ("$.ships.name", "put `[*]` after the array"),
        ("ships[*].nmae", "Did you mean `name`?"),
        ("$.ships[?@.tonns > 1]", "Did you mean `tons`?"),
        ("$.ships[?@.tons == '120']", "compared with a string of digits"),
    ];
    for (path, note) in cases {
        let text = runtime().ok("json", on_fleet(json!({"path": path}))).await;
        assert!(text.starts_with("[]\n"), "{text}");
        assert_has(text, note);
    }
}

#[test]
async fn comments_and_trailing_commas_are_read() {
    let text = "// By hand.\n{\n  \"paths\": {\"@/*\": [\"./*\",],}, /* é\n \"no\": 1 */\n  \
                \"url\": \"http://a/\\\"//,]\", // Why.\n}\n";
    let whole = "{\"paths\": {\"@/*\": [\"./*\"]}, \"url\": \"http://a/\\\"//,]\"}\n\
                 [The JSON has comments, which this leaves out.]";
    let folder = Folder::new();
    let runtime = folder.builder().tool(tools::json()).build().unwrap();
    for ending in ["\n", "\r\n", "\r"] {
        let text = format!("\u{feff}{}", text.replace('\n', ending));
        for bytes in [utf16le(&text), text.into_bytes()] {
            folder.put("tsconfig.json", bytes);
            for (path, found) in [("", whole), (". + {}", whole), ("length", "2")] {
                let arguments = json!({"file": "tsconfig.json", "path": path});
                assert_eq!(runtime.ok("json", arguments).await, found);
            }
        }
    }
}

#[test]
async fn json_lines_are_an_array_unless_a_line_is_meant() {
    let lines = "{\"level\": \"error\", \"n\": 1.1}\r\n\r\n{\"level\": \"info\", \"n\": 2.2}\r\n";
    let as_array = "The JSON Lines are read as an array of 2 lines.";
    let per_line = "this ran on each of the 2 lines";
    let cases = [
        ("length", "2", as_array),
        (".length", "2", as_array),
        ("map(.n) | add", "3.3", as_array),
        ("[1].n", "2.2", as_array),
        ("$[?@.n > 2].level", r#"["info"]"#, as_array),
        (".level", r#"["error", "info"]"#, per_line),
        ("$.n", "[1.1, 2.2]", per_line),
        (r#"select(.level == "error") | .n"#, "1.1", per_line),
        (".n? * 2", "2.2\n4.4", per_line),
        (r#"has("n")"#, "true\ntrue", per_line),
        ("del(.level)", "{\"n\": 1.1}\n{\"n\": 2.2}", per_line),
    ];
    let folder = Folder::with(&[("log", lines), ("one.jsonl", "{}"), ("none.ndjson", "")]);
    let runtime = folder.builder().tool(tools::json()).build().unwrap();
    for (path, found, note) in cases {
        for mut arguments in [json!({"file": "log"}), json!({"json": lines})] {
            arguments["path"] = path.into();
            let text = runtime.ok("json", arguments).await;
            let (result, notes) = text.rsplit_once('\n').unwrap();
            assert_eq!(result, found, "{path}");
            assert_has(notes, note);
        }
    }
    for (file, count) in [("one.jsonl", "1\n"), ("none.ndjson", "0\n")] {
        let text = runtime.ok("json", json!({"file": file, "path": "length"})).await;
        assert!(text.starts_with(count), "{text}");
    }
}

#[test]
async fn files_that_are_nearly_json_are_read() {
    let folder = Folder::with(&[
        ("fenced.json", "```json\n[1]\n```\n"),
        ("records.jsonl", "[{}, {}]"),
        ("python.json", r#"[NaN, -Infinity, "NaN"]"#),
    ]);
    let runtime = folder.builder().tool(tools::json()).build().unwrap();
    let python = "[null, -1e999, \"NaN\"]\n\
                  [JSON has no `NaN` or `Infinity`, so they are read as `null` and `1e999`.]";
    for (file, found) in
        [("fenced.json", "[1]"), ("records.jsonl", "[{}, {}]"), ("python.json", python)]
    {
        assert_eq!(runtime.ok("json", json!({"file": file})).await, found);
    }
}
