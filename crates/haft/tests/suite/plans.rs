//! `write_plan`

use haft::{Call, ErrorKind::*, Runtime, StepStatus::*, policy::Mode, tools};
use serde_json::{Value, json};

use crate::fixture::{Expect, assert_has};

fn runtime() -> Runtime {
    Runtime::builder().mode(Mode::ReadOnly).tools(tools::base()).build().unwrap()
}

fn plan(steps: &[(&str, &str)]) -> Value {
    let steps = steps.iter().map(|(step, status)| json!({"step": step, "status": status}));
    json!({"plan": Value::from_iter(steps)})
}

#[test]
async fn each_caller_has_a_plan_that_the_host_can_read() {
    let runtime = runtime();
    let mut arguments =
        plan(&[("Read", "completed"), ("Fix\x1b", "inProgress"), ("Test", "pending")]);
    arguments["explanation"] = "Found it.".into();
    let outcome = runtime.call(Call::new("write_plan", arguments.clone()).with_caller("a")).await;
    arguments["plan"][1]["status"] = "in_progress".into();
    assert_eq!(
        (outcome.text(), outcome.data()),
        ("Plan updated: 1 of 3 completed.", Some(&arguments))
    );
    assert_eq!(runtime.plan("local"), None);

    runtime.ok("write_plan", plan(&[("Other", "pending")])).await;
    let kept = runtime.plan("a").unwrap();
    assert_eq!(Vec::from_iter(kept.steps().map(|step| step.1)), [Completed, InProgress, Pending]);
    assert_eq!(kept.to_string(), "Found it.\n[x] Read\n[>] Fix\\u{1b}\n[ ] Test\n");
    runtime.forget("a");
    assert_eq!(runtime.plan("a"), None);

    let cleared = runtime.call(Call::new("write_plan", plan(&[]))).await;
    assert_eq!(cleared.data(), Some(&json!({"plan": [], "explanation": null})));
    assert_eq!(runtime.plan("local").unwrap().steps().len(), 0);
}

#[test]
async fn a_wrong_plan_leaves_the_old_one() {
    let runtime = runtime();
    runtime.ok("write_plan", plan(&[("Old", "pending")])).await;
    for (kind, arguments, message) in [
        (InvalidArguments, plan(&[("a", "in_progress"); 2]), "only one can be"),
        (InvalidArguments, plan(&[("a", "started")]), r#""pending", "in_progress", "completed""#),
        (InvalidArguments, plan(&[(" ", "pending")]), "`plan[0].step` is empty"),
        (Limit, plan(&[("a", "pending"); 101]), "100 steps"),
        (Limit, plan(&[(&"a".repeat(2001), "pending")]), "2000 characters"),
    ] {
        assert_has(runtime.fails(kind, "write_plan", arguments).await, message);
    }
    assert_eq!(runtime.plan("local").unwrap().to_string(), "[ ] Old\n");
}

#[test]
async fn the_last_plan_of_a_batch_stands() {
    let runtime = runtime();
    let calls = (0..200).map(|n| Call::new("write_plan", plan(&[(&n.to_string(), "pending")])));
    assert!(runtime.batch(calls).await.iter().all(haft::Outcome::is_ok));
    assert_eq!(runtime.plan("local").unwrap().to_string(), "[ ] 199\n");
}

#[test]
fn it_has_its_place_in_the_base_set() {
    let names = Vec::from_iter(tools::base().into_iter().map(|tool| tool.spec().name().to_owned()));
    assert_eq!(names[..7], tools::BASE[..7]);
}
