//! `--mcp-config`, with haft itself and a scripted server behind it.

use serde_json::{Value, json};

use crate::{
    fixture::{
        Client, HAFT, Home, assert_error, assert_has, error_of, eventually, form_in, responses,
        run, text_of,
    },
    mcp_script::{Script, tools},
};

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
const FLAGS: [&str; 2] = ["--mcp-config", "../mcp.json"];

fn home_with(servers: Value) -> Home {
    Home::with(&[("../mcp.json", &json!({"mcpServers": servers}).to_string()), ("f", "old")])
}

fn gateway(home: &Home, revision: &str, flags: &[&str]) -> Client {
    Client::start(home, revision, json!({"elicitation": {"form": {}}}), &[&FLAGS, flags].concat())
}

/// Makes a call, accepts each form with the next values, and gives the result and the forms.
fn converse(client: &mut Client, mut params: Value, values: &[Value]) -> (Value, Vec<Value>) {
    let mut message = client.request("tools/call", params.clone());
    let mut forms = Vec::new();
    for content in values {
        let form = form_in(&message["result"]).unwrap_or(&message);
        assert_eq!(form["method"], "elicitation/create", "{message}");
        forms.push(form["params"].clone());
        let reply = json!({"action": "accept", "content": content});
        message = if let Some(result) = message.get("result") {
            params["inputResponses"] = responses(result, reply);
            params["requestState"] = result["requestState"].clone();
            client.request("tools/call", params.clone())
        } else {
            client.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": reply}));
            client.receive()
        };
    }
    (message["result"].take(), forms)
}

#[test]
fn no_server_survives_when_haft_quits_or_is_killed() {
    for is_killed in [false, true] {
        let script = Script::with(&["a"]);
        let line = format!("{}; exit", script.command("stubborn").join(" "));
        let home = home_with(json!({"s": {"command": "sh", "args": ["-c", line]}}));
        if is_killed {
            let mut client = gateway(&home, REVISIONS[0], &[]);
            assert_eq!(text_of(&client.call("s__a", json!({}))), "ran a");
            assert!(script.is_running());
            client.server.kill().unwrap();
            eventually(|| !script.is_running());
        } else {
            let ran = run(home.command(HAFT).arg("serve").args(FLAGS), "");
            assert_eq!((ran.code, &*ran.err, script.starts()), (0, "", 1));
            assert!(!script.is_running());
        }
    }
}

#[test]
fn the_approvals_of_a_haft_behind_it_reach_the_client_in_every_pair_of_styles() {
    for (revision, legacy) in REVISIONS.into_iter().flat_map(|own| [(own, true), (own, false)]) {
        let inner = json!({"command": HAFT, "args": ["serve", "--mode", "ask"], "legacy": legacy});
        let home = home_with(json!({"inner": inner}));
        let spoken = format!("revision {}", REVISIONS[usize::from(!legacy)]);
        assert_has(home.haft(&["doctor", FLAGS[0], FLAGS[1]]).out, &spoken);

        let mut client = gateway(&home, revision, &[]);
        let arguments = json!({"path": "f", "content": "+", "append": true});
        let append = json!({"name": "inner__write", "arguments": arguments});
        let (result, _) = converse(&mut client, append.clone(), &[json!({"decision": "refuse"})]);
        assert_error(&result, "denied", "The user refused this call");
        let (result, forms) = converse(&mut client, append, &[json!({})]);
        assert_eq!((error_of(&result), &*home.text("f").unwrap()), (None, "old+"), "{result}");
        assert_has(forms[0]["message"].as_str().unwrap(), "The MCP server `inner` asks");
    }
}

#[test]
fn a_modern_server_is_recognised_even_if_it_is_slow_to_start() {
    // The first time, it reads nothing until haft has given up waiting and sent a second message.
    let slow = r#"[ -e ../seen ] && exec "$0" serve; : > ../seen; read -r a; read -r b
        { printf '%s\n' "$a" "$b"; cat; } | "$0" serve"#;
    let home = home_with(json!({"slow": {"command": ["sh", "-c", slow, HAFT]}}));
    assert_has(home.haft(&["doctor", FLAGS[0], FLAGS[1]]).out, "tools, revision 2026-07-28");
}

#[test]
fn a_file_that_names_haft_itself_does_not_start_it_without_end() {
    let home = home_with(json!({"me": {"command": [HAFT, "serve", FLAGS[0], FLAGS[1]]}}));
    let listed = home.haft(&["tools", FLAGS[0], FLAGS[1]]).out;
    assert!(listed.contains("me__read") && !listed.contains("me__me__"), "{listed}");
}

#[test]
fn a_call_runs_once_through_an_approval_and_a_question() {
    for (revision, is_held) in REVISIONS.into_iter().flat_map(|own| [(own, true), (own, false)]) {
        let script = Script::with(&["ask"]);
        let home = home_with(json!({"s": {"command": script.command("")}}));
        home.put("../haft.toml", if is_held { "limits.imported_bytes = 0" } else { "" });
        let mut client = gateway(&home, revision, &["--mode", "ask", "--config", "../haft.toml"]);
        let call = if is_held {
            json!({"name": "mcp_call", "arguments": {"name": "s__ask"}})
        } else {
            json!({"name": "s__ask", "arguments": {}})
        };
        let (result, forms) = converse(&mut client, call, &[json!({}), json!({"city": "Oslo"})]);
        assert_eq!(text_of(&result), "accept Oslo 3");
        assert_eq!(forms[1]["requestedSchema"]["required"], json!(["city"]));
        assert_eq!(script.heard("tools/call"), 1);
    }
}

#[test]
fn a_token_resumes_its_call_only_once() {
    let script = Script::with(&["ask"]);
    let home = home_with(json!({"s": {"command": script.command("")}}));
    let mut client = gateway(&home, REVISIONS[1], &[]);
    let first = client.call("s__ask", json!({}));
    let token = &first["requestState"];
    let answers = responses(&first, json!({"action": "decline"}));
    let again = json!({"name": "s__ask", "arguments": {}, "requestState": token, "inputResponses": answers});
    assert_has(text_of(&client.request("tools/call", again.clone())["result"]), "decline");
    assert_error(&client.request("tools/call", again)["result"], "denied", "has been used");
    assert_eq!(script.heard("tools/call"), 1);
}

#[test]
fn a_client_is_told_when_the_tools_change() {
    for revision in REVISIONS {
        let script = Script::with(&["change"]);
        script.put("next", tools(&["new"]));
        let home = home_with(json!({"s": {"command": script.command("")}}));
        let mut client = gateway(&home, revision, &["--tools", "s"]);
        assert_eq!(client.greeting["capabilities"]["tools"]["listChanged"], true);
        if revision == REVISIONS[1] {
            client.request(
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            );
        }
        client.begin("tools/call", json!({"name": "s__change"}));
        let messages = [client.receive(), client.receive()];
        assert!(messages.iter().any(|m| m["method"] == "notifications/tools/list_changed"));
        assert_eq!(client.request("tools/list", json!({}))["result"]["tools"][0]["name"], "s__new");
    }
}

#[test]
fn a_command_starts_only_the_servers_that_it_needs() {
    let a = Script::with(&["go"]);
    let b = Script::with(&["go"]);
    let home = home_with(json!({"a": {"command": a.command("")}, "b": {"command": b.command("")}}));
    home.put("../haft.toml", "exclude_tools = ['b__go']\npolicy.require_approval = ['b__go']");
    let haft = |words: &[&str]| home.haft(&[words, &FLAGS, &["--config", "../haft.toml"]].concat());
    for words in [&["call", "write", "g", "content=x"][..], &["log"], &["undo"], &["approve"]] {
        assert_eq!(haft(words).code, 0, "{words:?}");
    }
    haft(&["call", "nonsense"]).assert_failed(2, "Unknown tool `nonsense`");
    assert_eq!((a.starts(), b.starts()), (0, 0));

    let ran = haft(&["call", "a__go"]);
    assert_eq!((ran.out.trim(), &*ran.err, a.starts(), b.starts()), ("ran go", "", 1, 0));
    assert_has(haft(&["log"]).out, "a__go");
    haft(&["call", "b__go"])
        .assert_failed(1, "needs approval: the tool is set to require approval");
    let listed = haft(&["tools"]).out;
    assert!(listed.contains("a__go") && !listed.contains("b__go"), "{listed}");
    haft(&["call", "write", "../mcp.json", "content=x", "--allow", "write(~/**)"])
        .assert_failed(1, "is denied: it is haft's own configuration");
}

#[test]
fn the_doctor_lists_servers_and_keeps_their_keys_to_itself() {
    let script = Script::with(&["a"]);
    let broken = json!({"command": script.command("broken"), "env": {"API_KEY": "s3cret-value"}});
    let home = home_with(json!({"good": {"command": script.command("")}, "bad": broken}));
    home.put("../.config/haft/haft.toml", "policy.require_approval = ['good__b']");
    let ran = home.haft(&["doctor", FLAGS[0], FLAGS[1], "--log", "trace"]);
    for part in [
        "`good__b`, which names no tool",
        "good (local, bash): 1 tool, revision 2025-06-18",
        "bad (local, bash): not connected",
        "`bad`: it exited with code 7",
        "rules cannot see inside the MCP server `good`",
    ] {
        assert_has(&ran.out, part);
    }
    assert_has(&ran.err, "noise on standard error");
    assert!(ran.err.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{}", ran.err);
    assert!(!(ran.out + &ran.err).contains("s3cret"));
    let ran = home.haft(&["call", "bad__a", FLAGS[0], FLAGS[1]]);
    assert!(ran.code == 1 && ran.err.contains("exited with code 7"), "{ran:?}");
}

#[test]
fn every_form_of_the_file_is_read() {
    let script = Script::with(&["a", "b"]);
    let words = json!(script.command("x"));
    let line = script.command("x").join(" ");
    let table = format!(
        "[[mcp.server]]\nname = 's'\ntype = 'local'\ncommand = {words}\nexclude = ['b']\n\
         [[mcp.server]]\nname = 'off'\ncommand = 'false'\nenabled = false"
    );
    let claude = json!({"theme": "dark", "mcpServers": {
        "s": {"type": "stdio", "command": "${SHELL_NAME:-bash}", "args": script.command("x")[1..], "env": {"N": 1}, "disabledTools": ["b"], "autoApprove": []},
        "off": {"command": "${UNSET}", "disabled": true},
    }});
    let editor = json!({"servers": {"s": {"command": line, "includeTools": ["${env:WANTED}"], "timeout": 60}}});
    for (flag, text) in [
        ("--mcp-config", table.clone()),
        ("--config", table),
        ("--mcp-config", format!("\u{feff}{claude:#}")),
        ("--mcp-config", editor.to_string()),
        (
            "--mcp-config",
            format!("// Mine\r\n{}", editor.to_string().replace("}}}", "}, /* more */ }}")),
        ),
    ] {
        let home = Home::with(&[("../servers", &text)]);
        let arguments = ["tools", "--tools", "mcp", flag, "../servers"];
        let ran = run(home.command(HAFT).args(arguments).env("WANTED", "a"), "");
        let names: Vec<_> =
            ran.out.lines().skip(1).filter_map(|row| row.split(' ').next()).collect();
        assert_eq!((names, &*ran.err), (vec!["s__a"], ""), "{text}");
    }
}

#[test]
fn a_remote_server_gets_the_headers_of_its_table() {
    let server = crate::http_server::Server::always(crate::http_server::Reply::new(401, ""));
    let table = format!(
        "[mcp]\n[[mcp.server]]\nname = \"docs\"\ntype = \"remote\"\nurl = \"{}\"\ntimeout_ms = 30000\n\n\
         [mcp.server.headers]\nAuthorization = \"Bearer ${{TOKEN}}\"",
        server.url("/mcp")
    );
    let home = Home::with(&[("../mcp.toml", &table)]);
    let mut haft = home.command(HAFT);
    haft.args(["tools", "--mcp-config", "../mcp.toml"]).env("TOKEN", "t0ken");
    assert_has(run(&mut haft, "").err, "`docs`: it answered 401");
    assert_eq!(server.last().header("authorization"), Some("Bearer t0ken"));
}

#[test]
fn a_mistake_in_the_file_is_named() {
    let table = |keys: &str| format!("[[mcp.server]]\nname = 'a'\n{keys}");
    for (text, expected) in [
        (
            table("comand = 'x'"),
            "line 3, `mcp.server[0].comand`: Unknown key `comand`. Did you mean",
        ),
        (table("type = 'remote'\ncommand = 'x'"), "a remote one a `url`"),
        (table("command = '${UNSET}'"), "UNSET is not set"),
        (table("url = 'ftp://localhost'"), "not an http or https URL"),
        (table("url = 'http://localhost'\nsandbox = true"), "only a local server"),
        (
            table("url = 'http://localhost'\nheaders = 'Bearer s3cret'"),
            "a table of names and values",
        ),
        (table("url = 'http://localhost'\nheaders.A = \"s3cret\\nx\""), "control character"),
        (table("command = 'x'\n").repeat(2), "two of that name"),
        ("[policy]\ndeny = ['tool(*)']".to_owned(), "Unknown key `policy`"),
        ("{\"mcpServers\": {\"a\": {\"command\": \"x\", \"args\": 3}}}".to_owned(), "`a`: args:"),
        (json!({"servers": {"a": {"command": "x", "envFile": ".env"}}}).to_string(), "`envFile`"),
        ("{\"a\":".repeat(100_000), "not valid JSON"),
        ("{\"other\": 1}".to_owned(), "no `mcpServers`"),
    ] {
        let ran = Home::with(&[("../servers", &text)]).haft(&["log", "--mcp-config", "../servers"]);
        assert!(ran.code == 2 && ran.err.contains(expected), "{text}: {ran:?}");
        assert!(!ran.err.contains("s3cret"), "{ran:?}");
    }
}

#[test]
fn a_rule_names_a_server_as_its_file_does() {
    let script = Script::with(&["a"]);
    let servers = json!({"servers": {"my.srv": {"command": script.command("x"), "cwd": "${workspaceFolder}"}}});
    let home = Home::with(&[(".vscode/mcp.json", &servers.to_string())]);
    let call = |rule| {
        home.haft(&["call", "my_srv__a", "--mcp-config", ".vscode/mcp.json", "--deny", rule])
    };
    for rule in ["tool(my.srv__*)", "tool(my.srv)", "tool(my_srv)"] {
        call(rule).assert_failed(1, &format!("is denied: the deny rule `{rule}`"));
    }
    assert_eq!(call("tool(*srv)").out.trim(), "ran a");
}

#[test]
fn a_tool_that_is_held_back_can_be_approved_from_another_terminal() {
    let script = Script::with(&["a"]);
    let home = home_with(json!({"s": {"command": script.command("x")}}));
    home.put("../.config/haft/haft.toml", "limits.imported_bytes = 1\npolicy.ask = ['tool(s)']");
    let mut client = Client::start(&home, REVISIONS[0], json!({}), &FLAGS);
    let call = json!({"name": "s__a", "arguments": {}});
    assert_has(text_of(&client.call("mcp_call", call.clone())), "haft approve");
    let waiting: Value = home.haft(&["approve", "--json"]).out.parse().unwrap();
    assert_eq!(home.haft(&["approve", waiting[0]["id"].as_str().unwrap()]).code, 0);
    assert_eq!(text_of(&client.call("mcp_call", call)), "ran a");
}
