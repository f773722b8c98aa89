//! Repair and validation.

use haft::{DynamicTool, ErrorKind::*, Output, Runtime, Spec};
use serde_json::{Value, json};

use crate::fixture::{Expect, Folder, assert_has};

fn echo(schema: Value) -> Runtime {
    let tool = DynamicTool::new(Spec::from_schema("echo", "Echoes.", schema), |args, _| async {
        Ok(Output::json(args))
    });
    Runtime::builder().tool(tool).build().unwrap()
}

fn everything() -> Runtime {
    echo(json!({
        "properties": {
            "content": {"type": "string"},
            "ids": {"type": "array", "items": {"type": "integer"}},
            "max_count": {"type": "integer", "minimum": 1},
            "dry_run": {"type": "boolean"},
            "level": {"type": "string", "enum": ["low", "very_high"]},
            "filter": {"type": "object", "properties": {"min_size": {"type": "number"}}},
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        },
        "required": ["content"],
    }))
}

#[test]
async fn slips_are_repaired_and_strings_left_alone() {
    let runtime = everything();
    for (given, expected) in [
        (json!({"content": "[4,5]", "ids": "[4,5]"}), json!({"content": "[4,5]", "ids": [4, 5]})),
        (
            json!({"content": " null\r\n", "ids": ["4", 5.0]}),
            json!({"content": " null\r\n", "ids": [4, 5]}),
        ),
        (
            json!({"Content": "", "maxCount": " 7", "dry-run": "FALSE"}),
            json!({"content": "", "max_count": 7, "dry_run": false}),
        ),
        (
            json!({"content": "", "ids": null, "level": "VeryHigh"}),
            json!({"content": "", "level": "very_high"}),
        ),
        (
            json!({"content": "", "filter": r#"{"minSize": "1.5"}"#}),
            json!({"content": "", "filter": {"min_size": 1.5}}),
        ),
        (
            json!({"content": "", "labels": {"Content": "1"}}),
            json!({"content": "", "labels": {"Content": "1"}}),
        ),
        (
            json!({"content": "", "max_count": 2, "maxCount": "2"}),
            json!({"content": "", "max_count": 2}),
        ),
        (json!(r#"{"content": "x"}"#), json!({"content": "x"})),
        (json!({"content": 8080}), json!({"content": "8080"})),
        (json!("{a,b}.rs"), json!({"content": "{a,b}.rs"})),
    ] {
        assert_eq!(
            serde_json::from_str::<Value>(&runtime.ok("echo", given).await).unwrap(),
            expected
        );
    }
}

#[test]
async fn mistakes_are_named() {
    let runtime = everything();
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    for (given, kind, message) in [
        (json!({}), InvalidArguments, "`content` is missing"),
        (json!({"content": 1.5}), InvalidArguments, "`content` must be a string, not 1.5"),
        (json!({"content": "", "ids": [1, "x"]}), InvalidArguments, "`ids[1]` must be an integer"),
        (json!({"content": "", "max_count": 0}), InvalidArguments, "at least 1"),
        (json!({"content": "", "max_count": 1.5}), InvalidArguments, "an integer"),
        (json!({"content": "", "level": "mid"}), InvalidArguments, r#"one of "low", "very_high""#),
        (json!({"content": "", "max_cuont": 1}), InvalidArguments, "Did you mean `max_count`?"),
        (json!(r#"{"content": "cut sh"#), InvalidArguments, "not valid JSON"),
        (json!([1]), InvalidArguments, "JSON object"),
        (json!({"content": "", "ids": deep}), Limit, "deep"),
        (json!({"content": "x".repeat(33 << 20)}), Limit, "32 MiB"),
    ] {
        assert_has(runtime.fails(kind, "echo", given).await, message);
    }
    assert_has(runtime.fails(NotFound, "ecko", json!({})).await, "Did you mean `echo`?");
}

#[test]
async fn any_keyword_of_a_schema_is_enforced() {
    let runtime = echo(json!({
        "properties": {"code": {"type": "string", "pattern": "^[A-Z]+$"}, "tree": {"$ref": "#/$defs/tree"}},
        "$defs": {"tree": {"type": "object", "properties": {"size": {"type": "integer"}, "next": {"$ref": "#/$defs/tree"}}}},
    }));
    assert_has(runtime.fails(InvalidArguments, "echo", json!({"code": "abc"})).await, "`code`");
    assert_eq!(
        runtime.ok("echo", json!({"tree": {"next": {"size": "3"}}})).await,
        r#"{"tree":{"next":{"size":3}}}"#
    );
}

#[test]
async fn another_name_for_a_path_is_decided_like_the_real_one() {
    let folder = Folder::with(&[("open", "1"), ("shut", "2")]);
    let runtime = folder.builder().deny("read(shut)").build().unwrap();
    assert_eq!(runtime.ok("read", json!({"filePath": "open"})).await, "1");
    runtime
        .fails(Denied, "read", json!({"filePath": "shut"}))
        .await
        .because("the deny rule `read(shut)`");
    let both = json!({"path": "open", "filePath": "shut"});
    assert_has(
        runtime.fails(InvalidArguments, "read", both).await,
        "`filePath` is another name for `path`",
    );
}

#[test]
async fn rewrites_come_after_repair_and_before_everything_else() {
    let folder = Folder::with(&[("default", "1"), (".env", "2")]);
    let builder = folder.builder().rewrite(|tool, arguments| {
        assert_eq!(tool, "read");
        let path = arguments.entry("path").or_insert("default".into());
        if path == "settings" {
            *path = ".env".into();
        }
    });
    let runtime = builder.build().unwrap();
    assert_eq!(runtime.ok("read", json!({})).await, "1");
    runtime.fails(Denied, "read", json!({"file_path": "settings"})).await.because("a secret file");
    assert_has(runtime.fails(Failed, "ls", json!({})).await, "A rewrite panicked");
}
