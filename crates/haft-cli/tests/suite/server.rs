use serde_json::{Value, json};

use crate::fixture::{Client, HAFT, Home, assert_error, assert_has, error_of, run, text_of};

#[test]
fn speaks_every_revision() {
    let home = Home::with(&[("f", "hi\n")]);
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let mut client = Client::start(&home, revision, json!({}), &["--tools", "read,delete"]);
        assert_has(client.greeting.to_string(), revision);
        assert_has(client.greeting["instructions"].as_str().unwrap(), "- read: ");

        let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
        let hints = |tool: &Value| {
            ["readOnlyHint", "destructiveHint"].map(|hint| tool["annotations"][hint] == true)
        };
        assert_eq!(
            Vec::from_iter(tools.as_array().unwrap().iter().map(hints)),
            [[true, false], [false, true]]
        );

        let found = client.call("read", json!({"path": "f"}));
        assert_eq!(
            (text_of(&found), error_of(&found), found.get("structuredContent")),
            ("hi\n", None, None)
        );
        assert!(found["_meta"]["haft/call"].is_string());
        let missing = client.call("read", json!({"path": "g"}));
        assert_eq!(missing["isError"], true);
        assert_error(&missing, "not_found", "no such file or folder");
        let unlisted = client.request("tools/call", json!({"name": "grep"}))["error"].take();
        assert_eq!(unlisted["code"], -32602);
        assert_has(unlisted["message"].as_str().unwrap(), "Unknown tool `grep`");
    }
}

#[test]
fn every_bad_line_gets_an_error_and_the_server_lives_on() {
    let home = Home::with(&[("f", "hi\n"), ("small.toml", "limits.argument_bytes = 100_000")]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &["--config", "small.toml"]);
    let write = |content: &str| {
        format!(
            r#"{{"method":"tools/call","params":{{"name":"write","arguments":{{"path":"f","content":{content}}}}},"jsonrpc":"2.0","id":7}}"#
        )
    };
    let huge = write(&format!("\"{}\"", "x".repeat(3 << 20)));
    let deep = write(&("[".repeat(999) + &"]".repeat(999)));
    let cases: [(&[u8], i64, Value, &str); 9] = [
        (b"{\"jsonrpc\": \"2.0\", \"id\": 7,", -32700, Value::Null, "EOF while parsing"),
        (b"\xFF\xFE", -32700, Value::Null, "not valid JSON"),
        (b"[]", -32600, Value::Null, "not one JSON-RPC 2.0 request"),
        (b"{\"id\": 7}", -32600, json!(7), "not one JSON-RPC 2.0 request"),
        (br#"{"jsonrpc":"2.0","id":7,"method":"nope"}"#, -32601, json!(7), "nope"),
        (
            br#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":5}}"#,
            -32602,
            json!(7),
            "takes `name`, a string",
        ),
        (&write(r#""\ud800""#).into_bytes(), -32700, json!(7), "hex escape"),
        (deep.as_bytes(), -32700, json!(7), "recursion limit"),
        (huge.as_bytes(), -32600, json!(7), "over 1 MiB"),
    ];
    for (line, code, id, reason) in cases {
        client.send_bytes(line);
        client.send_bytes(b" \r");
        client.send(json!({"jsonrpc": "2.0", "id": 99, "result": {}}));
        let reply = client.receive();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
        assert_has(reply["error"]["message"].as_str().unwrap(), reason);
        assert_eq!(text_of(&client.call("read", json!({"path": "f"}))), "hi\n");
    }
    let mistyped = client.call("write", json!({"path": "f", "content": true}));
    assert_error(&mistyped, "invalid_arguments", "`content` must be a string");
}

#[test]
fn calls_in_flight_run_in_the_order_sent() {
    let home = Home::with(&[("f", "0")]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    for n in 0..50 {
        let arguments = json!({"path": "f", "old": n.to_string(), "new": (n + 1).to_string()});
        client.begin("tools/call", json!({"name": "edit", "arguments": arguments}));
    }
    for _ in 0..50 {
        assert_eq!(error_of(&client.receive()["result"]), None);
    }
    assert_eq!(home.text("f").unwrap(), "50");
}

#[test]
fn calls_in_flight_keep_their_order_through_links_and_folders() {
    let home = Home::with(&[("f", "0")]);
    std::os::unix::fs::symlink("f", home.path("link")).unwrap();
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    for n in 0..20 {
        let path = ["f", "link"][n % 2];
        let [a, b, c] = ["a", "b", "c"].map(|name| format!("{name}{n}"));
        let calls = [
            ("edit", json!({"path": path, "old": n.to_string(), "new": (n + 1).to_string()})),
            ("write", json!({"path": format!("{a}/file"), "content": "old"})),
            ("copy", json!({"source": a, "destination": b})),
            ("delete", json!({"path": a, "recursive": true})),
            ("move", json!({"source": b, "destination": c})),
        ];
        for (tool, arguments) in &calls {
            client.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        }
    }
    for _ in 0..100 {
        assert_eq!(error_of(&client.receive()["result"]), None);
    }
    assert_eq!(home.text("f").unwrap(), "20");
    assert!((0..20).all(|n| home.text(&format!("c{n}/file")).unwrap() == "old"));
}

#[test]
fn a_cancelled_call_does_not_run() {
    let home = Home::with(&[("f", "old")]);
    let mut client =
        Client::start(&home, "2025-11-25", json!({"elicitation": {}}), &["--mode", "ask"]);
    let id = client.begin(
        "tools/call",
        json!({"name": "write", "arguments": {"path": "f", "content": "new"}}),
    );
    let form = client.receive();
    client.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    client.send(json!({"jsonrpc": "2.0", "id": form["id"], "result": {"action": "accept"}}));
    assert_eq!(text_of(&client.call("read", json!({"path": "f"}))), "old");
}

#[test]
fn answers_what_it_was_sent_before_the_input_ended() {
    let home = Home::with(&[("f", "hi")]);
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "0"}});
    let input = format!(
        "\u{feff}{}\r\n{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "read", "arguments": {"path": "f"}}}),
    );
    let ran = run(home.command(HAFT).arg("serve"), &input);
    assert_eq!((ran.code, ran.out.lines().count(), &*ran.err), (0, 2, ""));
    assert_has(ran.out, r#""text":"hi""#);
    assert_eq!(home.haft(&["serve"]).code, 0);
}
