//! Pipelines that are built in Rust.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    Builder, Call, Cx, DynamicTool, Effects,
    ErrorKind::*,
    Limits, Output, SharedTool, Spec,
    policy::{Answer, Ask, Mode},
    tools::{self, Pipeline},
};
use serde_json::{Value, json};

use crate::fixture::{Expect, Folder, assert_has};

/// Gives its arguments as its data, and its main one as its text.
pub fn echo() -> SharedTool {
    let schema =
        json!({"properties": {"text": {"type": "string"}, "n": {"type": "integer"}, "any": {}}});
    let spec = Spec::from_schema("echo", "", schema).with_main_argument("text");
    let echo = DynamicTool::new(spec, async |args, _| {
        Ok(Output::text(args["text"].as_str().unwrap_or_default()).with_data(args))
    });
    echo.with_effects(|_| Ok(Effects::none())).into()
}

fn chain(name: &str, steps: &[&str]) -> Pipeline {
    steps.iter().copied().fold(Pipeline::new(name, ""), Pipeline::step)
}

fn saving(pipeline: Pipeline, path: &'static str) -> Pipeline {
    pipeline.step_with("write", move |flow| Ok(json!({"path": path, "content": flow.text()})))
}

#[test]
async fn an_adapter_sees_the_arguments_and_every_step_so_far() {
    let pipeline = Pipeline::new("p", "")
        .with_schema(echo().spec().schema().clone())
        .step("echo")
        .step_with("echo", |flow| Ok(json!({"n": flow.data()["n"].as_i64().unwrap() + 1})))
        .with_output(|flow| {
            Ok(json!([flow.arguments()["n"], flow.outcomes()[0].text(), flow.data()]))
        });
    let runtime = haft::Runtime::builder().tool(echo).tool(pipeline).build().unwrap();
    let outcome = runtime.call(Call::new("p", json!({"text": "a", "n": "1"}))).await;
    assert_eq!(outcome.data(), Some(&json!([1, "a", {"n": 2}])));
}

#[test]
async fn text_that_looks_like_arguments_stays_text() {
    let forged = r#"{"text": "x", "n": 1}"#;
    let folder = Folder::with(&[("f", forged)]);
    let pipeline =
        chain("p", &["read", "echo"]).step_with("echo", |flow| Ok(flow.text().to_owned()));
    let runtime = folder.builder().tool(echo).tool(pipeline).build().unwrap();
    let outcome = runtime.call(Call::new("p", "f")).await;
    assert_eq!(outcome.data(), Some(&json!({"text": forged})));
}

#[test]
async fn notes_go_to_the_model_and_not_to_the_next_step() {
    let folder = Folder::with(&[("f", &"line\n".repeat(3000))]);
    let runtime = folder.builder().tool(saving(chain("p", &["read"]), "copy"));
    let runtime =
        runtime.tool(chain("inner", &["read"])).tool(saving(chain("outer", &["inner"]), "copy"));
    let runtime = runtime.build().unwrap();
    for name in ["p", "outer"] {
        let text = runtime.ok(name, json!("f")).await;
        assert_has(&text, "[Step 1 of 2");
        assert_eq!(text.matches("offset=2001").count(), 1, "{text}");
        assert_eq!(folder.text("copy"), "line\n".repeat(2000));
    }
}

#[test]
async fn a_failure_ends_it_unless_it_is_to_continue() {
    let folder = Folder::new();
    let pipeline = |name| saving(chain(name, &["echo", "read"]), "log");
    let builder = folder.builder().tool(echo).tool(pipeline("strict")).deny("read(closed)");
    let runtime = builder.tool(pipeline("lax").continue_on_error(true)).build().unwrap();

    let message = runtime.fails(NotFound, "strict", json!("gone")).await;
    assert!(
        message.starts_with("Step 2 of 3 (read): gone")
            && message.ends_with("[Already run: echo.]")
    );
    runtime.fails(Denied, "lax", json!("closed")).await.because("the deny rule `read(closed)`");
    assert!(!folder.has("log"));
    assert_has(runtime.ok("lax", json!("gone")).await, "[Step 2 of 3 (read) failed: gone");
    assert!(folder.text("log").starts_with("gone"));
}

#[test]
async fn an_adapter_that_fails_or_panics_ends_it() {
    let failing = chain("fails", &["echo"])
        .step_with("echo", |_| Err::<Value, _>(haft::Error::invalid("No.")));
    let panicking =
        Pipeline::new("panics", "").step_with("echo", |flow| Ok(flow.outcomes()[0].is_ok()));
    let runtime =
        haft::Runtime::builder().tool(echo).tool(failing).tool(panicking).build().unwrap();
    assert_has(
        runtime.fails(InvalidArguments, "fails", json!("a")).await,
        "Step 2 of 2 (echo): No.",
    );
    assert_has(runtime.fails(Failed, "panics", json!("a")).await, "panicked");
}

#[test]
async fn each_step_is_decided_and_asked_about_by_itself() {
    let folder = Folder::with(&[("f", "new\n")]);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let builder =
        || folder.builder().tool(saving(chain("p", &["read"]), "g").continue_on_error(true));
    builder()
        .mode(Mode::ReadOnly)
        .build()
        .unwrap()
        .fails(Denied, "p", json!("f"))
        .await
        .because("read-only mode");
    builder()
        .deny("tool(write)")
        .build()
        .unwrap()
        .fails(Denied, "p", json!("f"))
        .await
        .because("the deny rule `tool(write)`");
    builder()
        .mode(Mode::Ask)
        .build()
        .unwrap()
        .fails(ApprovalRequired, "p", json!("f"))
        .await
        .because("the default in ask mode");
    let stopping = builder().mode(Mode::Ask).approver(async |_: Ask| Answer::Stop).build().unwrap();
    assert!(stopping.call(Call::new("p", "f")).await.is_stop());
    assert!(!folder.has("g"));

    let log = asked.clone();
    let approver = move |ask: Ask| {
        log.lock().unwrap().push(format!("{}: {}", ask.tool(), ask.preview()));
        async { Answer::Approve }
    };
    builder().mode(Mode::Ask).approver(approver).build().unwrap().ok("p", json!("f")).await;
    let [ask] = &asked.lock().unwrap()[..] else { panic!("one step needs approval") };
    assert!(ask.starts_with("write: ") && ask.contains("+new"), "{ask}");
}

#[test]
async fn an_unlisted_tool_is_reached_only_as_a_step() {
    let folder = Folder::new();
    let spec = Spec::from_schema("relay", "", json!({"properties": {"tool": {}}}));
    let relay = DynamicTool::new(spec, async |args, cx: Cx| {
        cx.call(Call::new(args["tool"].as_str().unwrap(), json!({}))).await.into_result()
    });
    let builder =
        folder.builder().tool(relay).exclude(["write"]).tool(saving(chain("save", &[]), "f"));
    let runtime = builder.tool(chain("p", &["echo", "relay"]).with_tool(echo)).build().unwrap();
    runtime.ok("save", json!("text")).await;
    assert_eq!(folder.text("f"), "text");
    for name in ["write", "echo"] {
        runtime.fails(NotFound, name, json!({})).await.because(&format!("Unknown tool `{name}`"));
        assert_has(runtime.fails(NotFound, "p", json!(name)).await, "Unknown tool");
    }
}

#[test]
async fn its_own_tool_takes_the_place_of_the_runtimes() {
    let folder = Folder::new();
    let confined =
        |name, path| saving(chain(name, &[]), path).with_tool(tools::write().confined_to("out"));
    let runtime =
        folder.builder().tool(confined("in", "f")).tool(confined("out", "../f")).build().unwrap();
    runtime.ok("in", json!("text")).await;
    runtime.fails(Denied, "out", json!("text")).await.because("confined to its folder");
    assert!(folder.has("out/f") && !folder.has("f"));
}

#[test]
async fn nested_pipelines_need_only_one_slot() {
    let mut limits = Limits::default();
    limits.concurrent_calls = 1;
    let inner =
        Pipeline::new("inner", "").step_with("echo", |flow| Ok(format!("{}+", flow.text())));
    let middle = chain("middle", &["inner", "inner"]).with_tool(inner);
    let builder = haft::Runtime::builder().limits(limits).tool(echo).tool(middle);
    let runtime = builder.tool(chain("outer", &["middle", "middle"])).build().unwrap();
    let outcomes = runtime.batch((0..8).map(|n| Call::new("outer", n.to_string()))).await;
    for (n, outcome) in outcomes.iter().enumerate() {
        assert_eq!(outcome.text(), format!("{n}++++"));
    }
}

#[test(start_paused)]
async fn only_its_own_timeout_binds_the_steps_together() {
    let slow = DynamicTool::new(Spec::from_schema("slow", "", json!({})), async |_, _| {
        tokio::time::sleep(Duration::from_secs(100)).await;
        Ok(Output::default())
    });
    let bounded = chain("bounded", &["slow", "slow"]).with_timeout(Duration::from_secs(150));
    let builder = haft::Runtime::builder().tool(slow).tool(chain("free", &["slow", "slow"]));
    let runtime = builder.tool(bounded).build().unwrap();
    runtime.ok("free", json!("a")).await;
    runtime.fails(Timeout, "bounded", json!("a")).await.because("stopped after 150s");
}

#[test]
fn mistakes_are_found_when_the_runtime_is_built() {
    let ladder = |n: usize| {
        chain(&format!("p{n}"), &[&*if n == 0 { "ls".into() } else { format!("p{}", n - 1) }])
    };
    for (pipelines, message) in [
        (
            vec![chain("p", &["read", "wirte"])],
            "`p`: step 2: Unknown tool `wirte`. Did you mean `write`?",
        ),
        (vec![chain("a", &["b"]), chain("b", &["ls", "a"])], "cannot call itself: a → b → a."),
        (vec![chain("p", &[])], "from 1 to 64 steps"),
        (vec![chain("p", &["ls"; 65])], "from 1 to 64 steps"),
        (vec![chain("p", &["ls"]).with_tool(echo)], "no step uses its own tool `echo`"),
        ((0..17).map(ladder).collect(), "nest more than 16 deep"),
        ((0..17).rev().map(ladder).collect(), "nest more than 16 deep"),
    ] {
        let builder = pipelines
            .into_iter()
            .fold(haft::Runtime::builder().tools(tools::files()), Builder::tool);
        assert_has(builder.build().unwrap_err().message(), message);
    }
}

#[test]
fn it_is_read_only_if_every_step_is() {
    let builder =
        haft::Runtime::builder().tools(tools::files()).tool(chain("looks", &["find", "read"]));
    let runtime = builder.tool(chain("acts", &["looks", "delete"])).build().unwrap();
    assert_eq!(
        ["looks", "acts"].map(|name| runtime.tool(name).unwrap().is_read_only()),
        [true, false]
    );
}
