//! Restrictions that name imported tools. None may do nothing in silence.

use serde_json::{Value, json};

use crate::{
    fixture::{Home, Ran, assert_has},
    mcp_script::Script,
};

const TOOLS: [&str; 4] = ["drop", "drop_table", "listRows", "dropper"];

/// Runs haft with one server, `s`, which has these tools and these further keys.
fn haft(tools: &[&str], mut keys: Value, config: &str, arguments: &[&str]) -> Ran {
    let script = Script::with(tools);
    keys["command"] = json!(script.command("x"));
    let servers = json!({"mcpServers": {"s": keys}}).to_string();
    let home = Home::with(&[("../mcp.json", &servers), ("../haft.toml", config)]);
    home.haft(&[arguments, &["--mcp-config", "../mcp.json", "--config", "../haft.toml"]].concat())
}

fn imported(ran: &Ran) -> Vec<&str> {
    ran.out.lines().filter_map(|row| row.strip_prefix("s__")?.split(' ').next()).collect()
}

#[test]
fn letter_case_and_separators_do_not_count_in_a_servers_lists() {
    for (keys, kept) in [
        (json!({"disabledTools": ["Drop"]}), &["drop_table", "listRows", "dropper"][..]),
        (json!({"exclude": ["dropTable", "list-rows"]}), &["drop", "dropper"]),
        (json!({"exclude": ["DROP-*", "list_*"]}), &["drop", "dropper"]),
        (json!({"includeTools": ["LISTROWS", "drop.table"]}), &["drop_table", "listRows"]),
        (json!({"include": ["[A-E]rop"]}), &["drop"]),
        (json!({"excludeTools": ["listRows"], "disabledTools": ["drop*"]}), &[]),
    ] {
        let ran = haft(&TOOLS, keys.clone(), "", &["tools"]);
        assert_eq!(imported(&ran), kept, "{keys}");
        assert_eq!(ran.err, "", "{keys}");
    }
    let ran = haft(&TOOLS, json!({"disabledTools": ["Drop"]}), "", &["call", "s__drop"]);
    assert_has(ran.err, "Unknown tool `s__drop`");
}

#[test]
fn an_exact_name_tells_two_alike_tools_apart() {
    let ran = haft(&["get-row", "get_row"], json!({"include": ["get_row"]}), "", &["tools"]);
    assert_eq!(imported(&ran), ["get_row"]);
}

#[test]
fn an_entry_that_matches_no_tool_is_reported() {
    let keys = json!({"disabledTools": ["dorp"], "include": ["drop", "fetch*"]});
    for command in [&["tools"][..], &["serve"], &["call", "s__drop"], &["doctor"]] {
        let ran = haft(&TOOLS, keys.clone(), "", command);
        let said = ran.out + &ran.err;
        assert_has(&said, "`s`: `exclude` has `dorp`, which matches none of its tools");
        assert_has(&said, "`s`: `include` has `fetch*`, which matches none of its tools");
    }
}

#[test]
fn a_rule_or_a_choice_that_matches_no_tool_is_reported() {
    let config = "exclude_tools = ['s__lost']\npolicy.require_approval = ['s__gone']";
    let flags = ["--deny", "tool(s__dorp)", "--ask", "tool(s__x*)", "--exclude-tools", "s__y*"];
    for command in [&["tools"][..], &["serve"], &["call", "s__drop"]] {
        let ran = haft(&TOOLS, json!({}), config, &[command, &flags].concat());
        for warning in [
            "The rule `tool(s__dorp)` names no tool.",
            "The rule `tool(s__x*)` names no tool.",
            "`require_approval` has `s__gone`, which names no tool.",
            "has `s__lost`, which names no tool.",
            "has `s__y*`, which names no tool.",
        ] {
            assert_has(&ran.err, warning);
        }
    }
}

#[test]
fn a_restriction_that_is_spelled_another_way_holds_or_is_reported() {
    for flags in [["--deny", "tool(s__drop-table)"], ["--deny", "tool(s__dropTable)"]] {
        let ran = haft(&TOOLS, json!({}), "", &[&["call", "s__drop_table"], &flags[..]].concat());
        assert!(ran.err.contains("denied") != ran.err.contains("names no tool"), "{ran:?}");
    }
    let ran = haft(&TOOLS, json!({}), "", &["tools", "--exclude-tools", "s__Drop"]);
    assert_eq!(imported(&ran).contains(&"drop"), ran.err.contains("names no tool"), "{ran:?}");
}

#[test]
fn a_rule_that_matches_is_not_reported() {
    // The second is about a tool that the server's own list leaves out.
    let flags = ["call", "s__drop", "--deny", "tool(S__Drop)", "--deny", "tool(s__dropper)"];
    let ran = haft(&TOOLS, json!({"exclude": ["dropper"]}), "", &flags);
    assert_has(&ran.err, "denied");
    assert_has(&ran.err, "tool(S__Drop)");
    assert!(!ran.err.contains("names no tool"), "{ran:?}");
}
