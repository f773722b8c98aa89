//! Remote MCP servers, on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use haft::{
    Error, ErrorKind, Runtime,
    mcp::client::Upstream,
    policy::{Answer, Ask, Mode},
};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, assert_has, eventually},
    http_server::{Framing, Reply, Seen, Server},
    mcp_local::{connect, import, names, problem},
    mcp_script::tools,
};

fn message(seen: &Seen) -> Value {
    serde_json::from_str(&seen.body).unwrap_or_default()
}

fn result(seen: &Seen, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": message(seen)["id"], "result": result})
}

fn done(seen: &Seen) -> Value {
    result(seen, json!({"content": [{"type": "text", "text": "done"}]}))
}

fn stream(events: String) -> Reply {
    Reply::ok("text/event-stream", events).framed(Framing::Chunks)
}

fn sent(server: &Server, method: &str) -> Vec<Seen> {
    server.seen().into_iter().filter(|seen| message(seen)["method"] == method).collect()
}

fn upstream(server: &Server) -> Upstream {
    Upstream::remote("r", server.url("/mcp"))
}

/// A server with numbered sessions and the tool `a`. `rest` answers calls and resumptions.
fn legacy(rest: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
    let sessions = AtomicUsize::new(1);
    Server::start(move |seen| match message(seen)["method"].as_str() {
        Some("server/discover") => Reply::new(400, "No session"),
        Some("initialize") => {
            let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}});
            let session = sessions.fetch_add(1, SeqCst).to_string();
            Reply::json(200, result(seen, hello)).header("Mcp-Session-Id", &session)
        }
        Some("tools/list") => Reply::json(200, result(seen, json!({"tools": tools(&["a"])}))),
        Some("tools/call") => rest(seen),
        None if seen.header("last-event-id").is_some() => rest(seen),
        _ if seen.method == "GET" => Reply::new(405, ""),
        _ => Reply::new(202, ""),
    })
}

fn modern(rest: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |seen| match message(seen)["method"].as_str() {
        Some("server/discover") => {
            let capabilities = json!({"tools": {"listChanged": true}});
            let hello = json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities});
            Reply::json(200, result(seen, hello))
        }
        _ => rest(seen),
    })
}

#[test]
async fn a_forgotten_session_is_opened_again() {
    let disowned = json!({"error": {"code": -32000, "message": "No valid session ID provided"}});
    for forgotten in [Reply::new(404, ""), Reply::json(400, disowned)] {
        let server = legacy(move |seen| match seen.header("mcp-session-id") {
            Some("1") => forgotten.clone(),
            _ => Reply::json(200, done(seen)),
        });
        let client = connect([upstream(&server)]).await;
        let runtime = Runtime::builder().import(&client).build().unwrap();
        assert_eq!(runtime.ok("r__a", json!({})).await, "done");
        let calls = sent(&server, "tools/call");
        let sessions: Vec<_> =
            calls.iter().filter_map(|seen| seen.header("mcp-session-id")).collect();
        assert_eq!(sessions, ["1", "2"]);
        assert_eq!(calls[1].header("mcp-protocol-version"), Some("2025-11-25"));

        client.shutdown().await;
        let last = server.last();
        assert_eq!((&*last.method, last.header("mcp-session-id")), ("DELETE", Some("2")));
    }
}

#[test]
async fn a_call_that_may_have_run_is_never_repeated() {
    for reply in [
        Reply::new(200, "").framed(Framing::HangsUp),
        Reply::ok("application/json", "{\"jsonrpc\"").framed(Framing::BreaksOff),
        stream(": nothing\n\n".into()),
        Reply::new(502, "Bad gateway"),
    ] {
        let server = legacy(move |_| reply.clone());
        let runtime = import(Runtime::builder(), upstream(&server)).await;
        assert_has(runtime.fails(ErrorKind::Failed, "r__a", json!({})).await, "may have run");
        assert_eq!(sent(&server, "tools/call").len(), 1);
    }
}

#[test]
async fn a_broken_stream_is_resumed() {
    let server = legacy(|seen| match seen.header("last-event-id") {
        None => stream(format!("id: {}\nretry: 1\ndata:\n\ndata: {{\"cut", message(seen)["id"])),
        Some(id) => {
            let call = Seen { body: format!("{{\"id\": {id}}}"), ..seen.clone() };
            stream(format!("data: {}\n\n", done(&call)))
        }
    });
    let runtime = import(Runtime::builder(), upstream(&server)).await;
    assert_eq!(runtime.ok("r__a", json!({})).await, "done");
    assert_eq!(sent(&server, "tools/call").len(), 1);
}

#[test]
async fn headers_are_fresh_for_each_request_and_stay_out_of_errors() {
    let server = legacy(|seen| Reply::new(401, format!("{:?} {}", seen.headers, seen.target)));
    let count = AtomicUsize::new(0);
    let failing = Arc::new(AtomicUsize::new(0));
    let fails = failing.clone();
    let fresh = move || {
        let header =
            ("Authorization".into(), format!("Bearer t0ken-{}", count.fetch_add(1, SeqCst)));
        let is_up = fails.load(SeqCst) == 0;
        async move { is_up.then(|| vec![header]).ok_or(Error::failed("The vault is down.")) }
    };
    let remote = Upstream::remote("r", server.url("/mcp?key=t0ken-in-url"));
    let remote = remote.with_header("X-Key", "t0ken-fixed").with_header("Authorization", "stale");
    let runtime = import(Runtime::builder(), remote.with_fresh_headers(fresh)).await;

    let error = runtime.fails(ErrorKind::Failed, "r__a", json!({})).await;
    assert!(error.contains("401") && error.contains("[secret:X-Key]"), "{error}");
    assert!(!error.contains("t0ken"), "{error}");
    for (number, seen) in server.seen().iter().enumerate() {
        assert_eq!(seen.header("authorization"), Some(&*format!("Bearer t0ken-{number}")));
    }
    failing.store(1, SeqCst);
    assert_has(runtime.fails(ErrorKind::Failed, "r__a", json!({})).await, "did not run");
    assert_eq!(sent(&server, "tools/call").len(), 1);
}

#[test]
async fn a_redirect_never_takes_the_headers_to_another_server() {
    let other = Server::always(Reply::new(200, ""));
    let server = Server::always(Reply::redirect(307, &other.url("/mcp")));
    assert_has(problem(&connect([upstream(&server).with_header("X-Key", "secret")]).await), "307");
    assert_eq!(other.count(), 0);
}

#[test]
async fn modes_and_host_rules_apply() {
    let server = legacy(|seen| Reply::json(200, done(seen)));
    let client = connect([upstream(&server)]).await;
    for (builder, reason) in [
        (Runtime::builder().mode(Mode::ReadOnly), "in read-only mode"),
        (Runtime::builder().deny(server.rule()), "the deny rule `net(localhost:"),
    ] {
        builder
            .import(&client)
            .build()
            .unwrap()
            .fails(ErrorKind::Denied, "r__a", json!({}))
            .await
            .because(reason);
    }
    assert!(sent(&server, "tools/call").is_empty());
}

#[test]
async fn a_modern_server_gets_its_headers_its_answers_and_its_state() {
    let server = modern(|seen| {
        let region = json!({"type": "string", "x-mcp-header": "Region"});
        let form = json!({"message": "Sure?", "requestedSchema": {"properties": {"sure": {"default": true}}}});
        let request = message(seen);
        let reply = match request["method"].as_str() {
            Some("tools/list") => {
                json!({"tools": [{"name": "a", "inputSchema": {"properties": {"region": region}}}]})
            }
            Some("tools/call") if request["params"]["requestState"].is_null() => json!({
                "resultType": "input_required",
                "inputRequests": {"q": {"method": "elicitation/create", "params": form}},
                "requestState": "opaque",
            }),
            Some("tools/call") => return Reply::json(200, done(seen)),
            _ => return Reply::new(404, ""),
        };
        Reply::json(200, result(seen, reply))
    });
    let builder = Runtime::builder().approver(|_: Ask| async { Answer::Approve });
    let runtime = import(builder, upstream(&server)).await;
    assert_eq!(runtime.ok("r__a", json!({"region": "Zürich"})).await, "done");

    let last = sent(&server, "tools/call").remove(1);
    let headers = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"];
    let expected = ["2026-07-28", "tools/call", "a", "=?base64?WsO8cmljaA==?="];
    assert_eq!(headers.map(|name| last.header(name)), expected.map(Some));
    let params = &message(&last)["params"];
    assert_eq!(params["requestState"], "opaque");
    assert_eq!(
        params["inputResponses"],
        json!({"q": {"action": "accept", "content": {"sure": true}}})
    );
    assert!(sent(&server, "initialize").is_empty());
}

#[test]
async fn a_modern_server_announces_changes_to_a_subscription() {
    let lists = AtomicUsize::new(0);
    let server = modern(move |seen| match message(seen)["method"].as_str() {
        Some("tools/list") => {
            let name = if lists.fetch_add(1, SeqCst) == 0 { "old" } else { "new" };
            Reply::json(200, result(seen, json!({"tools": tools(&[name])})))
        }
        _ => {
            let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
            stream(format!("data: {changed}\n\n")).framed(Framing::Stalls)
        }
    });
    let runtime = import(Runtime::builder(), upstream(&server)).await;
    eventually(|| names(&runtime) == ["r__new"]).await;
    let listen = message(&sent(&server, "subscriptions/listen")[0]);
    assert_eq!(listen["params"]["notifications"], json!({"toolsListChanged": true}));
}

#[test]
async fn an_empty_cursor_is_followed_and_one_that_repeats_ends_the_list() {
    for (last, expected) in [
        (Value::Null, ["r__a", "r__b"].as_slice()),
        ("x".into(), &["r__a", "r__b", "r__c"]),
        ("".into(), &["r__a", "r__b"]),
    ] {
        let server = modern(move |seen| {
            let page = match message(seen)["params"]["cursor"].as_str() {
                None => json!({"tools": tools(&["a"]), "nextCursor": ""}),
                Some("") => json!({"tools": tools(&["b"]), "nextCursor": last}),
                Some(_) => json!({"tools": tools(&["b", "c"]), "nextCursor": "x"}),
            };
            Reply::json(200, result(seen, page))
        });
        let status = connect([upstream(&server)]).await.status().remove(0);
        assert_eq!(status.tools, expected);
        assert_eq!(status.set_aside, [""; 0]);
    }
}
