//! Pipelines, plans and skills from a config file, and the definitions that go to a provider.

use serde_json::{Value, json};

use crate::fixture::{Client, Home, assert_has, error_of, responses, text_of};

const CONFIG: &str = "../.config/haft/haft.toml";

const PIPELINES: &str = r#"
[[pipeline]]
name = "mark_up"
description = "Saves a price with 10% added."
steps = [
    { tool = "json", arguments = { file = "{{ input }}", path = "price" } },
    { tool = "calculator", arguments = "{{ text }} * 1.1" },
    { tool = "write", arguments = { path = "out", content = "{{ text }}" } },
]

[[pipeline]]
name = "two_writes"
description = "Logs, then saves."
steps = [
    { tool = "write", arguments = { path = "log", content = "x", append = true } },
    { tool = "write", arguments = { path = "out", content = "{{ input }}" } },
]
"#;

fn listed(home: &Home, flags: &[&str]) -> Vec<String> {
    let mut client = Client::start(home, "2025-11-25", json!({}), flags);
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_pipeline_uses_unlisted_tools_and_can_be_undone() {
    let home = Home::with(&[(CONFIG, PIPELINES), ("f", r#"{"price": 50}"#)]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    assert_has(text_of(&client.call("mark_up", json!({"input": "f"}))), "Created out");
    assert_eq!(home.text("out").unwrap(), "55");
    let names = listed(&home, &[]);
    assert!(names.contains(&"mark_up".into()) && !names.contains(&"calculator".into()));
    assert_eq!((home.haft(&["undo"]).code, home.text("out")), (0, None));
}

#[test]
fn a_second_round_of_approval_never_repeats_a_change() {
    let home = Home::with(&[(CONFIG, PIPELINES), ("f", r#"{"price": 50}"#)]);
    let forms = json!({"elicitation": {"form": {}}});
    let mut client = Client::start(&home, "2026-07-28", forms, &["--ask", "write(out)"]);
    let mut approve = |name: &str, input: &str| {
        let first = client.call(name, json!({"input": input}));
        assert_eq!(home.text("out"), None);
        let second = json!({
            "name": name,
            "arguments": {"input": input},
            "requestState": first["requestState"],
            "inputResponses": responses(&first, json!({"action": "accept", "content": {}})),
        });
        client.request("tools/call", second)["result"].take()
    };
    assert_eq!(error_of(&approve("two_writes", "a")), None);
    assert_eq!((home.text("log").unwrap(), home.text("out").unwrap()), ("x".into(), "a".into()));

    std::fs::remove_file(home.path("out")).unwrap();
    assert_has(text_of(&approve("mark_up", "f")), "Created out");
}

#[test]
fn write_plan_is_listed_only_on_request() {
    let home = Home::with(&[]);
    assert!(
        !listed(&home, &[]).iter().any(|name| name == "write_plan" || name == "activate_skill")
    );
    assert!(listed(&home, &["--tools", "base"]).contains(&"write_plan".into()));
    let ran =
        home.haft(&["call", "write_plan", r#"plan=[{"step":"a","status":"pending"}]"#, "--json"]);
    assert_eq!(ran.out.parse::<Value>().unwrap()["data"]["plan"][0]["step"], "a");
}

#[test]
fn skills_come_from_the_config_file() {
    let home = Home::with(&[
        (CONFIG, "skills = ['.agents/skills', '~/skills']"),
        ("../skills/a/SKILL.md", "---\nname: a\ndescription: First.\n---\nRun it."),
        ("../skills/a/run.sh", "echo ran"),
        (".agents/skills/b/SKILL.md", "No front matter."),
    ]);
    let ran = home.haft(&["tools", "--format", "anthropic"]);
    assert_has(&ran.out, r"\n- a: First.");
    assert_has(&ran.err, "warning: No skill is loaded from .agents/skills/b");
    assert_has(home.haft(&["doctor"]).out, "No skill is loaded from .agents/skills/b");

    let activated =
        home.haft(&["call", "activate_skill", "a", "--json"]).out.parse::<Value>().unwrap();
    let script = activated["data"]["files"][0].as_str().unwrap();
    assert_has(home.haft(&["call", "read", script]).out, "echo ran");
}

#[test]
fn definitions_are_rewritten_or_set_aside_with_a_warning() {
    let config = r##"
        [[process]]
        name = "either"
        description = "d"
        command = "true"
        schema = '{"oneOf": [{"properties": {"a-b": {}}}, {"properties": {"c": {"$ref": "#"}}}]}'

        [[process]]
        name = "anchored"
        description = "d"
        command = "true"
        schema = '{"properties": {"a": {"$anchor": "x"}, "b": {"$ref": "#x"}}}'
    "##;
    let ran = Home::with(&[(CONFIG, config)])
        .haft(&["tools", "--format", "gemini", "--tools", "process"]);
    assert_has(&ran.err, "warning: The tool `anchored` is set aside");
    let tools = ran.out.parse::<Value>().unwrap()[0]["functionDeclarations"].take();
    let schema = &tools[0]["parametersJsonSchema"];
    assert!(tools.get(1).is_none() && schema.get("oneOf").is_none() && !ran.out.contains("$ref"));
    assert_eq!((ran.code, &schema["properties"]["a_b"]), (0, &json!({})));
}
