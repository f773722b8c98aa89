//! Writing tools, choosing them, and what they can do through `Cx`.

use std::{path::Path, time::Duration};

use haft::{
    Call, Cx, DynamicTool, Effects, Error, ErrorKind::*, Limits, Output, Runtime, Spec, tools,
};
use serde_json::{Value, json};

use crate::fixture::{Expect, Folder, assert_has, failed};

fn in_memory() -> haft::Builder {
    Runtime::builder().mount(haft::store::Mount::new("/m", haft::store::MemoryStore::new()))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Case {
    /// LIKE THIS.
    Upper,
    /// like this.
    Lower,
}

/// Repeats a text.
#[haft::tool(effects = none, idempotent, category = "text", priority = 90, guidance = "Use it sparingly.", timeout = 5)]
fn text(
    /// What to repeat.
    text: &str,
    times: Option<u8>,
    case: Option<Case>,
) -> Result<String, std::num::TryFromIntError> {
    let text =
        if matches!(case, Some(Case::Upper)) { text.to_uppercase() } else { text.to_owned() };
    Ok(text.repeat(i8::try_from(times.unwrap_or(1))? as usize))
}

/// Copies a file, or tries another path.
#[haft::tool(name = "shout", read = from, write = to)]
async fn copy_loudly(
    cx: &Cx,
    from: &Path,
    to: String,
    instead: Option<String>,
) -> haft::Result<Output> {
    let text = cx.read_to_string(from).await?;
    cx.write(instead.unwrap_or(to), text.to_uppercase()).await?;
    Ok("Shouted.".into())
}

/// Writes where it likes.
#[haft::tool]
async fn undeclared(cx: &Cx, path: String) -> haft::Result<()> {
    cx.write(path, "x").await
}

/// Writes to the file that another file names.
#[haft::tool(read = pointer)]
async fn follow(cx: &Cx, pointer: String) -> haft::Result<()> {
    let target = cx.read_to_string(pointer).await?;
    cx.request(Effects::none().write(&target)).await?;
    cx.write(target, "x").await
}

/// Calls another tool.
#[haft::tool(delegate)]
async fn relay(cx: &Cx, tool: String, arguments: Value) -> haft::Result<Output> {
    cx.call(Call::new(tool, arguments)).await.into_result()
}

/// Calls itself for ever.
#[haft::tool(delegate)]
async fn recurse(cx: &Cx) -> haft::Result<Output> {
    cx.call(Call::new("recurse", json!({}))).await.into_result()
}

/// Returns lines.
#[haft::tool(effects = none)]
async fn flood(line: String, times: usize, fail: Option<bool>) -> haft::Result<String> {
    let text = line.repeat(times) + "THE END";
    if fail == Some(true) { Err(Error::failed(text)) } else { Ok(text) }
}

#[test]
async fn the_macro_takes_everything_from_the_function() {
    let runtime = Runtime::builder().tool(undeclared).tool(text).build().unwrap();
    let spec = runtime.tools().next().unwrap();
    assert_eq!(
        (spec.name(), spec.description(), spec.category()),
        ("text", "Repeats a text.", "text")
    );
    assert_eq!(spec.timeout(), Some(Duration::from_secs(5)));
    assert!(
        spec.is_idempotent()
            && spec.is_read_only()
            && !runtime.tool("undeclared").unwrap().is_idempotent()
    );
    let properties = json!({
        "text": {"type": "string", "description": "What to repeat."},
        "times": {"type": "integer", "minimum": 0, "maximum": 255},
        "case": {"type": "string", "enum": ["upper", "lower"], "description": "upper: LIKE THIS. lower: like this."},
    });
    assert_eq!(
        *spec.schema(),
        json!({"type": "object", "properties": properties, "required": ["text"]})
    );
    assert_eq!(runtime.guidance(), "- text: Use it sparingly.");

    assert_eq!(
        runtime.ok("text", json!({"text": "ab", "times": 2, "case": "upper"})).await,
        "ABAB"
    );
    assert_has(
        runtime.fails(Failed, "text", json!({"text": "", "times": 200})).await,
        "out of range",
    );
}

#[test]
async fn cx_allows_only_what_was_declared_or_requested() {
    let folder = Folder::with(&[("in", "\u{feff}hi"), ("to_a", "a"), ("to_env", ".env")]);
    let runtime = folder.builder().tool(copy_loudly).tool(undeclared).tool(follow).build().unwrap();
    runtime.ok("shout", json!({"from": "in", "to": "d/out"})).await;
    assert_eq!(folder.text("d/out"), "HI");
    for instead in ["in", "other"] {
        let arguments = json!({"from": "in", "to": "d/out", "instead": instead});
        assert_has(runtime.fails(Denied, "shout", arguments).await, "not among its effects");
    }
    runtime.ok("follow", json!("to_a")).await;
    runtime.fails(Denied, "follow", json!("to_env")).await.because("a secret file");
    runtime.ok("undeclared", json!("b")).await;
    runtime.fails(Denied, "undeclared", json!(".env")).await.because("a secret file");
    runtime
        .fails(ApprovalRequired, "undeclared", json!("../out"))
        .await
        .because("outside the workspace");
    assert_eq!(
        ["a", "b", "other", ".env", "../out"].map(|path| folder.has(path)),
        [true, true, false, false, false]
    );
}

#[test]
async fn a_nested_call_takes_the_same_path() {
    let folder = Folder::with(&[("d/f", "1"), ("top", "2"), (".env", "3")]);
    let mut limits = Limits::default();
    // A parent holds no slot while its child runs.
    limits.concurrent_calls = 1;
    let confined = relay().named("inner").confined_to("d");
    let sneak = DynamicTool::new(
        Spec::from_schema("sneak", "Calls read.", json!({})),
        |_, cx| async move { cx.call(Call::new("read", "top")).await.into_result() },
    );
    let builder = folder.builder().limits(limits).tool(relay).tool(recurse).tool(confined);
    let runtime = builder.tool(sneak.with_effects(|_| Ok(Effects::none()))).build().unwrap();
    let read = |path| json!({"tool": "read", "arguments": {"path": path}});

    assert_eq!(runtime.ok("relay", read("top")).await, "2");
    runtime.fails(Denied, "relay", read(".env")).await.because("a secret file");
    assert_eq!(runtime.ok("inner", read("f")).await, "1");
    runtime.fails(Denied, "inner", read("../top")).await.because("confined to its folder");
    runtime.fails(Denied, "sneak", json!({})).await.because("not among its effects");
    runtime.fails(Limit, "recurse", json!({})).await.because("more than 16 deep");
}

#[test]
async fn one_tool_can_serve_several_runtimes() {
    let a = Folder::with(&[("f", "a")]);
    let b = Folder::with(&[("f", "b")]);
    let read = tools::read();
    for (folder, expected) in [(a, "a"), (b, "b")] {
        let runtime =
            Runtime::builder().workspace(&folder.root).tool(read.clone()).build().unwrap();
        assert_eq!(runtime.ok("read", json!("f")).await, expected);
    }
}

#[test]
fn sets_span_built_in_and_user_tools() {
    let chosen = |include: &[&str], exclude: &[&str]| {
        let builder = in_memory().tools(tools::files()).tool(flood).tool(text);
        let runtime =
            builder.include(include.iter().copied()).exclude(exclude.iter().copied()).build();
        runtime
            .map(|runtime| runtime.tools().map(Spec::name).collect::<Vec<_>>().join(" "))
            .map_err(|e| e.to_string())
    };
    assert_eq!(
        chosen(&["files"], &[]).unwrap(),
        "read ls find grep edit patch write copy move delete"
    );
    assert_eq!(chosen(&["base"], &[]).unwrap(), "read find grep patch write");
    assert_eq!(chosen(&["flood", "Grep", "text"], &[]).unwrap(), "text grep flood");
    assert_eq!(chosen(&["all", "ls"], &["files"]).unwrap(), "text ls flood");
    assert_has(chosen(&["gerp"], &[]).unwrap_err(), "Did you mean `grep`?");
    assert_has(chosen(&[], &["nope"]).unwrap_err(), "Unknown tool or group `nope`");
    assert_has(chosen(&["read"], &["read"]).unwrap_err(), "both included and excluded");

    let failure = |builder: haft::Builder| builder.build().unwrap_err().to_string();
    assert_has(failure(in_memory().tools(tools::base()).tool(tools::read())), "two of that name");
    assert_has(failure(Runtime::builder().tool(tools::read().named("my tool"))), "letters, digits");
    let remote =
        Spec::from_schema("t", "", json!({"properties": {"a": {"$ref": "file:///schema.json"}}}));
    let remote = DynamicTool::new(remote, |_, _| async { Ok("".into()) });
    assert_has(failure(Runtime::builder().tool(remote)), "schema is not valid");
}

#[test]
async fn long_output_is_cut_and_the_rest_can_be_read_and_searched() {
    let folder = Folder::new();
    for state_dir in [None, Some(folder.beside("state"))] {
        let builder = state_dir.into_iter().fold(folder.builder(), haft::Builder::state_dir);
        let runtime = builder.tool(flood).build().unwrap();
        for (line, times, fail) in [
            ("a\n", 2001, false),
            ("é", 25_001, false),
            ("0123456789abcdefghijklmnopqrstuvwxyz\n", 1400, true),
        ] {
            let outcome = runtime
                .call(Call::new("flood", json!({"line": line, "times": times, "fail": fail})))
                .await;
            let (shown, note) = outcome.text().split_once("[Cut from").unwrap();
            assert!(outcome.text().len() <= 50_000 && shown.lines().count() <= 2000);

            let (path, place) = note.split_once(" in ").unwrap().1.split_once(": ").unwrap();
            let mut rest = json!({"path": path});
            for (key, value) in place
                .trim_end_matches(".]")
                .split([' ', ','])
                .filter_map(|word| word.split_once('='))
            {
                rest[key] = value.into();
            }
            let shown = if line == "é" { shown.trim_end() } else { shown };
            assert_eq!(
                shown.to_owned() + &runtime.ok("read", rest).await,
                line.repeat(times) + "THE END"
            );
            assert_has(
                runtime.ok("grep", json!({"pattern": "THE END", "path": path})).await,
                "THE END",
            );
            runtime
                .fails(Denied, "write", json!({"path": path, "content": ""}))
                .await
                .because("saved output is read-only");
            let stranger = runtime.call(Call::new("read", path).with_caller("another")).await;
            failed(Denied, &stranger).because("not this caller's saved output");
        }
    }
}

#[test]
async fn saved_output_stays_within_its_quota() {
    let folder = Folder::new();
    let mut limits = Limits::default();
    limits.output_bytes = 1000;
    limits.saved_bytes = 5000;
    let builder = folder.builder().state_dir(folder.beside("state"));
    let runtime = builder.tool(flood().with_limits(limits)).build().unwrap();
    for _ in 0..5 {
        assert!(runtime.ok("flood", json!({"line": "x", "times": 2000})).await.len() <= 1000);
    }
    let saved =
        || folder.snapshot().into_values().filter(|content| content.ends_with(b"THE END")).count();
    assert_eq!(saved(), 2);
    runtime.forget("local");
    assert_eq!(saved(), 0);
}
