//! What the gateway passes on besides a tool's text.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    fixture::{Client, Home, assert_has, eventually, text_of},
    http_server::{Reply, Seen, Server},
    mcp_script::{Script, tools},
};

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
const LONG: &str = "123456789012345678901234567890";

/// A server that gives what `answer` makes of a method and its parameters, or else as little as it can.
fn upstream(answer: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static) -> Server {
    Server::start(move |seen| {
        let message = message(seen);
        let method = message["method"].as_str().unwrap_or_default();
        let result = answer(method, &message["params"]).unwrap_or_else(|| match method {
            "server/discover" => json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
                "instructions": "Count twice.",
            }),
            "tools/list" => json!({"tools": tools(&["a"])}),
            "resources/list" => json!({"resources": [{"uri": "note://1", "name": "one"}]}),
            "resources/templates/list" => json!({"resourceTemplates": []}),
            "prompts/list" => json!({"prompts": [{"name": "p"}]}),
            _ => json!({"content": [{"type": "text", "text": "done"}]}),
        });
        Reply::json(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    })
}

fn message(seen: &Seen) -> Value {
    serde_json::from_str(&seen.body).unwrap_or_default()
}

fn home_with(servers: Value) -> Home {
    Home::with(&[("../mcp.json", &json!({"mcpServers": servers}).to_string())])
}

fn home_of(server: &Server) -> Home {
    home_with(json!({"s": {"url": server.url("/mcp")}}))
}

fn gateway(home: &Home, revision: &str, flags: &[&str]) -> Client {
    let flags = [&["--mcp-config", "../mcp.json"], flags].concat();
    Client::start(home, revision, json!({}), &flags)
}

fn text_resource(text: &str) -> Value {
    json!({"contents": [{"uri": "note://1", "text": text}]})
}

#[test]
fn structured_results_pass_without_a_schema_as_far_as_the_limit() {
    let server = upstream(|method, params| {
        let data = json!({"rows": "x".repeat(params["arguments"]["bytes"].as_u64()? as usize)});
        (method == "tools/call").then(
            || json!({"content": [{"type": "text", "text": "Found."}], "structuredContent": data}),
        )
    });
    for revision in REVISIONS {
        let home = home_of(&server);
        let mut client = gateway(&home, revision, &[]);
        let result = client.call("s__a", json!({"bytes": 2}));
        assert_eq!(
            (text_of(&result), &result["structuredContent"]),
            ("Found.", &json!({"rows": "xx"}))
        );
        let result = client.call("s__a", json!({"bytes": 1 << 20}));
        assert_eq!(result.get("structuredContent"), None);
        assert_has(text_of(&result), "The structured result was left out");
    }
}

#[test]
fn a_large_result_with_a_schema_is_cut_and_keeps_its_shape() {
    let server = upstream(|method, _| match method {
        "tools/list" => Some(
            json!({"tools": [{"name": "a", "inputSchema": {}, "outputSchema": {"type": "object"}}]}),
        ),
        "tools/call" => {
            let data =
                json!({"rows": vec![1; 100_000], "text": "x".repeat(1 << 20), "state": "ok"});
            Some(json!({"content": [], "structuredContent": data}))
        }
        _ => None,
    });
    let home = home_of(&server);
    let result = gateway(&home, REVISIONS[0], &[]).call("s__a", json!({}));
    let data = &result["structuredContent"];
    assert!(result.to_string().len() < 200_000 && data["rows"][9] == 1 && data["state"] == "ok");
    assert_has(data["text"].as_str().unwrap(), "The rest was cut.");
    assert_has(text_of(&result), "The structured result is not whole");
}

#[test]
fn a_link_stays_a_link_for_a_client_that_knows_them() {
    let link = json!({"type": "resource_link", "uri": "note://2", "name": "two"});
    let content = json!({"content": [link]});
    let server = upstream(move |method, _| (method == "tools/call").then(|| content.clone()));
    for (revision, block) in [(REVISIONS[0], link), ("2025-03-26", Value::Null)] {
        let home = home_of(&server);
        let result = gateway(&home, revision, &[]).call("s__a", json!({}));
        assert_eq!((text_of(&result), &result["content"][1]), ("Link: note://2 - two", &block));
    }
}

#[test]
fn a_long_integer_in_a_result_is_exact_in_its_text() {
    let server = Server::start(|seen| {
        let result = json!({"supportedVersions": ["2026-07-28"], "tools": tools(&["a"]), "structuredContent": {"id": 7777}});
        let reply = json!({"jsonrpc": "2.0", "id": message(seen)["id"], "result": result});
        Reply::ok("application/json", reply.to_string().replace("7777", LONG))
    });
    let home = home_of(&server);
    let result = gateway(&home, REVISIONS[0], &[]).call("s__a", json!({}));
    assert_has(text_of(&result), &format!(r#"{{"id":{LONG}}}"#));
    assert_eq!(result.get("structuredContent"), None);
}

#[test]
fn an_imported_image_is_scaled_as_read_would() {
    // A bitmap of 9000 by 1 pixels.
    let mut bitmap = b"BM".to_vec();
    for field in [27_054_u32, 0, 54, 40, 9000, 1, 24 << 16 | 1, 0, 27_000, 0, 0, 0, 0] {
        bitmap.extend(field.to_le_bytes());
    }
    bitmap.resize(27_054, 0);
    let image =
        json!({"type": "image", "mimeType": "image/bmp", "data": BASE64_STANDARD.encode(bitmap)});
    let server = upstream(move |method, _| match method {
        "tools/call" => Some(json!({"content": [image]})),
        "prompts/get" => Some(json!({"messages": [{"role": "user", "content": image}]})),
        _ => None,
    });
    let home = home_of(&server);
    let mut client = gateway(&home, REVISIONS[0], &[]);
    assert_has(text_of(&client.call("s__a", json!({}))), "The image of 9000×1 is scaled");
    let prompt = client.request("prompts/get", json!({"name": "s__p"}));
    assert_ne!(
        prompt["result"]["messages"][0]["content"]["mimeType"].as_str().unwrap(),
        "image/bmp"
    );
}

#[test]
fn instructions_pass_unless_the_server_is_shut_out() {
    let server = upstream(|_, _| None);
    let home = home_of(&server);
    for (flags, is_told) in
        [(&[][..], true), (&["--deny", "tool(s)"], false), (&["--tools", "read"], false)]
    {
        let hello = gateway(&home, REVISIONS[1], flags).request("server/discover", json!({}));
        let instructions = hello["result"]["instructions"].as_str().unwrap();
        assert_eq!(
            instructions.contains("From the MCP server `s`:\nCount twice."),
            is_told,
            "{flags:?}"
        );
    }
}

#[test]
fn a_union_at_the_root_of_a_schema_is_made_portable_and_still_checked() {
    let branch = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    let tool = json!({"name": "a", "inputSchema": {"oneOf": [branch("id"), branch("name")]}});
    let server =
        upstream(move |method, _| (method == "tools/list").then(|| json!({"tools": [tool]})));
    let home = home_of(&server);
    let mut client = gateway(&home, REVISIONS[0], &["--tools", "s"]);
    let schema =
        client.request("tools/list", json!({}))["result"]["tools"][0]["inputSchema"].take();
    assert_eq!((schema.get("oneOf"), schema["properties"].as_object().unwrap().len()), (None, 2));
    assert_eq!(text_of(&client.call("s__a", json!({"id": "1"}))), "done");
    assert_eq!(client.call("s__a", json!({}))["isError"], true);
}

#[test]
fn a_server_that_does_not_answer_holds_nothing_up_and_joins_later_with_its_instructions() {
    let is_held = Arc::new(Mutex::new(true));
    let held = is_held.clone();
    let server = upstream(move |_, _| {
        while *held.lock().unwrap() {
            std::thread::sleep(Duration::from_millis(10));
        }
        None
    });
    let home = home_of(&server);
    let mut client = gateway(&home, REVISIONS[0], &[]);
    assert!(!client.request("tools/list", json!({})).to_string().contains("s__a"));
    *is_held.lock().unwrap() = false;
    let mut heard =
        Vec::from_iter((0..3).map(|_| client.receive()["method"].as_str().unwrap().to_owned()));
    heard.sort();
    assert_eq!(
        heard,
        ["prompts", "resources", "tools"].map(|it| format!("notifications/{it}/list_changed"))
    );
    assert_has(text_of(&client.call("s__a", json!({}))), "Count twice.");
    assert_eq!(text_of(&client.call("s__a", json!({}))), "done");
}

#[test]
fn a_long_integer_reaches_the_server_unchanged() {
    let server = upstream(|_, _| None);
    let home = home_of(&server);
    let sent =
        || server.seen().into_iter().filter(|seen| seen.body.contains(&format!(":{LONG}"))).count();
    let mut client = gateway(&home, REVISIONS[0], &[]);
    let params = format!(r#"{{"name": "s__a", "arguments": {{"id": {LONG}}}}}"#);
    client.send_bytes(
        format!(r#"{{"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {params}}}"#)
            .as_bytes(),
    );
    assert_eq!((text_of(&client.receive()["result"]), sent()), ("done", 1));
    home.haft(&["call", "s__a", &format!(r#"{{"id": {LONG}}}"#), "--mcp-config", "../mcp.json"]);
    assert_eq!(sent(), 2);
}

#[test]
fn a_batch_is_answered_as_one_on_the_revision_that_has_them() {
    let home = Home::with(&[("f", "text")]);
    let read = json!({"name": "read", "arguments": {"path": "f"}});
    let batch = json!([
        {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": read},
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
        {"jsonrpc": "2.0", "id": "b", "method": "ping"},
        7,
    ]);
    let mut client = Client::start(&home, "2025-03-26", json!({}), &[]);
    client.send(batch.clone());
    let Value::Array(mut replies) = client.receive() else { panic!("the replies are no batch") };
    replies.sort_by_key(|reply| reply["id"].to_string());
    assert_eq!((replies.len(), text_of(&replies[0]["result"])), (3, "text"));
    assert_eq!((&replies[1]["result"], &replies[2]["error"]["code"]), (&json!({}), &json!(-32600)));

    client.send(json!([batch[2], batch[2]]));
    assert_has(client.receive().to_string(), "no two requests with one id");

    let mut client = Client::start(&home, "2025-06-18", json!({}), &[]);
    client.send(batch);
    assert_eq!(client.receive()["error"]["code"], -32600);
}

#[test]
fn a_resource_is_masked_cut_and_recorded() {
    let text = format!("The key is hunter2-hunter2.\n{}", "A line.\n".repeat(100_000));
    let server =
        upstream(move |method, _| (method == "resources/read").then(|| text_resource(&text)));
    for revision in REVISIONS {
        let home = home_of(&server);
        home.put(".env", "API_KEY=hunter2-hunter2\n");
        let mut client = gateway(&home, revision, &[]);
        let reply = client.request("resources/read", json!({"uri": "note://1"}));
        let text = reply["result"]["contents"][0]["text"].as_str().unwrap();
        assert!(text.starts_with("The key is [secret:") && text.len() < 100_000, "{text:.200}");
        assert_has(text, "Cut from 100001 lines");
        eventually(|| home.haft(&["log"]).out.contains("s__resources"));
    }
}

#[test]
fn rules_and_choices_apply_to_prompts_and_resources() {
    let server = upstream(|method, _| (method == "resources/read").then(|| text_resource("Read.")));
    let reads =
        || server.seen().iter().filter(|it| message(it)["method"] == "resources/read").count();
    for (include, flags, is_listed, error) in [
        (None, &["--mode", "read-only"][..], true, None),
        (None, &["--deny", "tool(s__prompts)"], true, None),
        (Some(["resources"]), &[], true, None),
        (Some(["a"]), &[], false, Some("No server has")),
        (None, &["--deny", "tool(s)"], false, Some("No server has")),
        (None, &["--tools", "read"], false, Some("No server has")),
        (None, &["--deny", "net(127.0.0.1)"], true, Some("net(127.0.0.1)")),
        (None, &["--ask", "tool(s__resources)"], true, Some("approv")),
    ] {
        let home = home_with(json!({"s": {"url": server.url("/mcp"), "include": include}}));
        let mut client = gateway(&home, REVISIONS[0], flags);
        let listed = client.request("resources/list", json!({}));
        assert_eq!(listed.to_string().contains("note://1"), is_listed, "{flags:?}");
        let before = reads();
        let reply = client.request("resources/read", json!({"uri": "note://1"}));
        assert_has(reply.to_string(), error.unwrap_or("Read."));
        assert_eq!(reads() - before, usize::from(error.is_none()), "{flags:?}");
        // It is no tool.
        assert_has(
            client.request("tools/call", json!({"name": "s__resources"})).to_string(),
            "error",
        );
    }
}

#[test]
fn two_servers_with_one_uri_are_both_read_and_neither_hears_of_an_unknown_one() {
    let saying = |text: &'static str| {
        upstream(move |method, _| (method == "resources/read").then(|| text_resource(text)))
    };
    let servers = [saying("First."), saying("Second.")];
    let home = home_with(
        json!({"a": {"url": servers[0].url("/mcp")}, "b": {"url": servers[1].url("/mcp")}}),
    );
    let mut client = gateway(&home, REVISIONS[1], &[]);
    let listed = client.request("resources/list", json!({}))["result"]["resources"].take();
    for (place, (uri, text)) in
        [("note://1", "First."), ("b+note://1", "Second.")].into_iter().enumerate()
    {
        assert_eq!(listed[place]["uri"], uri);
        let reply = client.request("resources/read", json!({"uri": uri}));
        assert_eq!(reply["result"]["contents"], json!([{"uri": uri, "text": text}]));
    }
    let reply = client.request("resources/read", json!({"uri": "private://plans"}));
    assert_eq!(reply["error"]["data"]["uri"], "private://plans");
    assert!(servers.iter().flat_map(Server::seen).all(|seen| !seen.body.contains("private")));
    assert_has(client.request("prompts/get", json!({"name": "p"})).to_string(), "no prompt");
}

/// A local server from before 2026-07-28, whose tool `a` says that `note://1` has changed.
fn local_resources() -> Script {
    let script = Script::with(&[]);
    script.put("server.sh", include_str!("resource_server.sh"));
    script
}

#[test]
fn a_subscription_passes_in_either_style_and_ends_with_the_client() {
    for revision in REVISIONS {
        let script = local_resources();
        let home = home_with(json!({"s": {"command": script.command(""), "legacy": true}}));
        let mut client = gateway(&home, revision, &[]);
        let uri = json!({"uri": "note://1"});
        let stream = if revision == REVISIONS[0] {
            assert_eq!(client.request("resources/subscribe", uri.clone())["result"], json!({}));
            None
        } else {
            let wanted = json!({"notifications": {"resourceSubscriptions": ["note://1"]}});
            let id = client.begin("subscriptions/listen", wanted);
            assert_eq!(client.receive()["method"], "notifications/subscriptions/acknowledged");
            Some(id)
        };
        eventually(|| script.heard("resources/subscribe") == 1);
        client.begin("tools/call", json!({"name": "s__a"}));
        let update =
            [client.receive(), client.receive()].into_iter().find(|it| it["id"].is_null()).unwrap();
        assert_eq!(update["method"], "notifications/resources/updated");
        assert_eq!(update["params"]["uri"], "note://1");
        match stream {
            None => _ = client.request("resources/unsubscribe", uri),
            Some(id) => client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})),
        }
        eventually(|| script.heard("resources/unsubscribe") == 1);
    }
}

#[test]
fn a_local_servers_resource_is_no_way_round_the_path_rules() {
    let script = local_resources();
    let home = home_with(json!({"s": {"command": script.command(""), "legacy": true}}));
    home.put(".env", "A=b");
    let mut client = gateway(&home, REVISIONS[0], &["--deny", "read(plans/**)"]);
    for (file, said) in
        [("notes.md", "Read."), ("plans/a.md", "keep closed"), ("x/../.env", "keep closed")]
    {
        let uri = format!("file://{}", home.path(file).display());
        assert_has(client.request("resources/read", json!({"uri": uri})).to_string(), said);
    }
    assert_eq!(script.heard("resources/read"), 1);
}
