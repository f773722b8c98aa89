//! What users' programs depend on, as files in which a change has to be looked at.

use std::fmt::Write;

use expect_test::expect_file;
use serde_json::Value;

use crate::fixture::{HAFT, Home, run};

/// What `haft tools` prints when every tool has what it needs.
fn tools(flags: &[&str]) -> String {
    let home = Home::with(&[
        ("../.config/haft/haft.toml", "skills = ['~/w/skills']\nsearch.provider = 'wikipedia'"),
        ("skills/example/SKILL.md", "---\nname: example\ndescription: What it is for.\n---\n"),
    ]);
    let mut command = home.command(HAFT);
    let ran = run(command.args(["tools", "--tools", "all", "--model", "ollama:m"]).args(flags), "");
    assert_eq!(ran.err, "");
    ran.out
}

fn definitions() -> Vec<Value> {
    serde_json::from_str(&tools(&["--format", "mcp"])).unwrap()
}

fn drop_descriptions(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, value| key != "description" || !value.is_string());
            map.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

#[test]
fn tool_schemas() {
    let mut all = Value::from(definitions());
    drop_descriptions(&mut all);
    expect_file!["../snapshots/tools.json"].assert_eq(&format!("{all:#}\n"));
}

fn kind(schema: &Value) -> String {
    let either = |all: Vec<String>| all.join(" or ");
    let word = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    if let Some(choices) = schema["enum"].as_array() {
        return either(choices.iter().map(|it| format!("`{}`", word(it))).collect());
    }
    if let Some(fields) = schema["properties"].as_object() {
        let fields = fields.iter().map(|(name, schema)| format!("{name}: {}", kind(schema)));
        return format!("{{{}}}", Vec::from_iter(fields).join(", "));
    }
    match &schema["type"] {
        Value::Null => "any".into(),
        Value::Array(kinds) => either(kinds.iter().map(word).collect()),
        list if list == "array" => format!("list of {}", kind(&schema["items"])),
        other => word(other),
    }
}

/// Text that Markdown shows as it is, on one line.
fn plain(value: &Value) -> String {
    let parts = value.as_str().unwrap_or_default().split('`').zip([false, true].iter().cycle());
    let escape = |(part, &is_code): (&str, _)| {
        if is_code { part.to_owned() } else { part.replace('*', r"\*").replace('<', "&lt;") }
    };
    Vec::from_iter(parts.map(escape)).join("`").replace('|', r"\|").replace('\n', " ")
}

fn reference(tool: &Value) -> String {
    let name = plain(&tool["name"]);
    let schema = &tool["inputSchema"];
    let about = match tool["description"].as_str().unwrap() {
        lines if lines.contains('\n') => format!("```text\n{lines}\n```"),
        _ => plain(&tool["description"]),
    };
    let mut text = format!("\n### `{name}`\n\n{about}\n\n");
    text += "| Argument | Type | Default | |\n|---|---|---|---|\n";
    for (name, argument) in schema["properties"].as_object().unwrap() {
        let is_required =
            schema["required"].as_array().is_some_and(|it| it.contains(&name[..].into()));
        let default = match &argument["default"] {
            _ if is_required => "required".into(),
            Value::Null => String::new(),
            default => format!("`{default}`"),
        };
        let kind = kind(argument);
        let about = plain(&argument["description"]);
        writeln!(text, "| `{name}` | {kind} | {default} | {about} |").unwrap();
    }
    text
}

#[test]
fn the_manual_has_each_tool_as_a_model_sees_it() {
    let file = expect_file!["../../../../docs/tools.md"];
    let table = tools(&[]);
    let old = file.data();
    let mut page = old.split_inclusive("-->\n").next().unwrap().to_owned();
    let groups = table.lines().skip(1).map(|row| row.split_whitespace().nth(1).unwrap());
    let mut sections: Vec<(&str, String)> = Vec::new();
    for (group, tool) in groups.zip(definitions()) {
        match sections.iter_mut().find(|(name, _)| *name == group) {
            Some((_, section)) => *section += &reference(&tool),
            None => sections.push((group, reference(&tool))),
        }
    }
    page.extend(sections.iter().map(|(group, tools)| format!("\n## `{group}`\n{tools}")));
    file.assert_eq(&page);
}

/// The lines under a heading of `--help`, without what they say.
fn entries<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let lines = help.split_once(&format!("{heading}:\n")).unwrap_or_default().1.lines();
    let lines =
        lines.take_while(|line| line.starts_with(' ')).filter(|it| !it.starts_with("       "));
    lines.filter_map(|line| line.trim().split("  ").next())
}

#[test]
fn commands_and_flags() {
    let home = Home::with(&[]);
    let top = home.haft(&["-h"]).out;
    let mut all = String::new();
    for flag in entries(&top, "Options").chain(entries(&top, "Options for every command")) {
        writeln!(all, "haft {flag}").unwrap();
    }
    for command in entries(&top, "Commands").filter(|command| *command != "help") {
        let help = home.haft(&[command, "-h"]).out;
        writeln!(all, "haft {command}").unwrap();
        for part in entries(&help, "Arguments").chain(entries(&help, "Options")) {
            if part != "-h, --help" {
                writeln!(all, "haft {command} {part}").unwrap();
            }
        }
    }
    expect_file!["../snapshots/flags.txt"].assert_eq(&all);
}

/// Lists the keys of the table that `wrap` writes, by giving it a wrong one, and those below them.
fn keys(home: &Home, path: &str, wrap: &dyn Fn(&str) -> String) -> Vec<String> {
    home.put("haft.toml", &wrap("zq = 1"));
    let problem = haft::Config::load(home.path("haft.toml"), home.path("")).err();
    let problem = problem.map(|error| error.to_string()).unwrap_or_default();
    let known = problem.split_once("Unknown key `zq`. Choose from: ").unwrap_or_default().1;
    let below = |key: &str| {
        let table = |inner: &str| wrap(&format!("{key} = {{ {inner} }}"));
        let list = |inner: &str| wrap(&format!("{key} = [{{ {inner} }}]"));
        let tables = keys(home, &format!("{path}{key}."), &table);
        [vec![format!("{path}{key}")], tables, keys(home, &format!("{path}{key}[]."), &list)]
    };
    known.split([',', ' ', '.']).filter(|key| !key.is_empty()).flat_map(below).flatten().collect()
}

#[test]
fn config_keys() {
    let mut all = keys(&Home::with(&[]), "", &str::to_owned);
    all.sort();
    expect_file!["../snapshots/keys.txt"].assert_eq(&(all.join("\n") + "\n"));
}
