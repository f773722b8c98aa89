//! `haft serve --http`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    fixture::{HAFT, Home, PATIENCE, assert_has, error_of, text_of},
    mcp_script::Script,
};

const CONFIG: &str = "../haft.toml";
const RED: &str = "red-0123456789abcdef";
const BLUE: &str = "blue-0123456789abcdef";

struct Service {
    server: Child,
    address: String,
}

struct Response {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

/// Has the callers `red` and `blue`, with more keys for each.
fn callers(top: &str, red: &str, blue: &str) -> String {
    let caller = |name, token, more| {
        format!("[[serve.token]]\nname = '{name}'\ntoken = '{token}'\n{more}\n")
    };
    format!("{top}\n{}{}", caller("red", RED, red), caller("blue", BLUE, blue))
}

fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(10));
    }
}

impl Service {
    fn start(home: &Home, config: &str) -> Service {
        home.put(CONFIG, config);
        let mut command = home.command(HAFT);
        command.args(["serve", "--http", "0", "--config", CONFIG]).stderr(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut lines = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
        let line = lines.next().unwrap();
        thread::spawn(move || lines.for_each(drop));
        let url = line.split_once("http://").unwrap_or_else(|| panic!("{line}")).1;
        Service { server, address: url.trim_end_matches("/mcp").into() }
    }

    /// A header takes the place of an earlier one of its name.
    fn send(&self, target: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let length = body.len().to_string();
        let usual = [
            ("Host", &*self.address),
            ("Content-Length", &length),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ];
        let headers: std::collections::HashMap<_, _> =
            usual.iter().chain(headers).copied().collect();
        let head: String =
            headers.iter().map(|(name, value)| [name, ": ", value, "\r\n"].concat()).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // In this version, a response is not cut into chunks.
        stream.write_all(format!("{target} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).unwrap();
        let mut text = String::new();
        _ = stream.read_to_string(&mut text);
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.into(),
        }
    }

    fn get(&self, path: &str, token: &str) -> Response {
        self.send(&format!("GET {path}"), &[("Authorization", &format!("Bearer {token}"))], "")
    }

    /// A call on revision 2026-07-28, from a client that can show forms.
    fn post(&self, token: &str, mut params: Value) -> Response {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        });
        let headers = [
            ("Authorization", &*format!("Bearer {token}")),
            ("MCP-Protocol-Version", "2026-07-28"),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", params["name"].as_str().unwrap()),
        ];
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.send("POST /mcp", &headers, &message.to_string())
    }

    fn call(&self, token: &str, tool: &str, arguments: Value) -> Value {
        let response = self.post(token, json!({"name": tool, "arguments": arguments}));
        assert_eq!(response.status, 200, "{}", response.body);
        response.message()["result"].take()
    }

    fn open_session(&self, token: &str) -> Response {
        let client = json!({"name": "test", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello});
        self.send(
            "POST /mcp",
            &[("Authorization", &format!("Bearer {token}"))],
            &message.to_string(),
        )
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

impl Response {
    fn message(&self) -> Value {
        let event = self.body.lines().filter_map(|line| line.strip_prefix("data: ")).next_back();
        event.unwrap_or(&self.body).parse().unwrap()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// A call that has begun once `began` is there, and goes on until `go` is.
fn waiting() -> Value {
    json!({"command": "touch began; until [ -e go ]; do sleep 0.01; done; echo finished"})
}

/// Commands run on any kernel.
const OPEN: &str = "mode = 'unrestricted'";

#[test]
fn only_a_known_token_is_served() {
    let home = Home::with(&[("f", "text")]);
    let service = Service::start(&home, &callers("", "", ""));
    assert_eq!(text_of(&service.call(RED, "read", json!({"path": "f"}))), "text");
    for token in ["", "wrong", &RED[1..], &RED.to_uppercase()] {
        let response = service.post(token, json!({"name": "read", "arguments": {"path": "f"}}));
        assert_eq!((response.status, response.header("www-authenticate")), (401, Some("bearer")));
        assert_eq!(service.get("/metrics", token).status, 401);
    }
    assert_eq!(service.get("/healthz", "").body, "ok\n");

    // A token does not come back, wherever it is found.
    home.put("leak", BLUE);
    assert!(!service.call(RED, "read", json!({"path": "leak"})).to_string().contains(BLUE));
    assert_eq!(error_of(&service.call(RED, "read", json!({"path": CONFIG}))), Some("denied"));
}

#[test]
fn a_mistake_in_the_callers_is_told_without_the_token() {
    let home = Home::with(&[]);
    for (config, told) in [
        (callers("", "", "").replace(BLUE, RED), "used twice"),
        (callers("", "", "").replace("'blue'", "'red'"), "two of that name"),
        (callers("", "", "").replace(BLUE, "short"), "at least 16"),
        (callers("", "root = 'relative'", ""), "starts with `/`"),
        (callers("serve.limits.sessions = 0", "", ""), "at least 1"),
    ] {
        home.put(CONFIG, &config);
        let ran = home.haft(&["serve", "--http", "0", "--config", CONFIG]);
        assert_has(&ran.err, told);
        assert!(ran.code == 2 && !ran.err.contains(RED), "{ran:?}");
    }
}

#[test]
fn each_caller_has_its_own_rules_and_root() {
    let home = Home::with(&[("f", "red's"), ("../other/f", "blue's")]);
    let service = Service::start(&home, &callers("", "mode = 'read-only'", "root = '~/other'"));
    let read = json!({"path": "f"});
    let write = json!({"path": "new", "content": "x"});
    assert_eq!(text_of(&service.call(RED, "read", read.clone())), "red's");
    assert_eq!(text_of(&service.call(BLUE, "read", read)), "blue's");
    assert_eq!(error_of(&service.call(BLUE, "write", write.clone())), None);
    service.post(RED, json!({"name": "write", "arguments": write}));
    assert_eq!((home.text("new"), home.text("../other/new")), (None, Some("x".into())));
    for (token, path) in [(RED, "../other/f"), (BLUE, "../w/f")] {
        assert_has(
            text_of(&service.call(token, "read", json!({"path": path}))),
            "another caller's",
        );
    }
}

#[test]
fn jobs_logs_plans_and_history_are_a_callers_own() {
    let home = Home::with(&[]);
    let top = format!("tools = ['base', 'files', 'bash', 'job', 'undo']\n{OPEN}");
    let service = Service::start(&home, &callers(&top, "", ""));

    let job = service.call(RED, "bash", json!({"command": "sleep 60", "background": true}));
    assert_eq!(error_of(&job), None, "{job}");
    assert_has(text_of(&service.call(RED, "job", json!({}))), "sleep 60");
    assert!(!text_of(&service.call(BLUE, "job", json!({}))).contains("sleep 60"));
    assert_eq!(error_of(&service.call(BLUE, "job", json!({"id": 1}))), Some("not_found"));

    let flood = service.call(RED, "bash", json!({"command": "seq 100000"}));
    let words = text_of(&flood).split_whitespace().map(|word| word.trim_matches(':'));
    let log = json!({"path": words.into_iter().find(|word| word.starts_with('/')).unwrap()});
    assert_eq!(error_of(&service.call(RED, "read", log.clone())), None);
    assert_eq!(error_of(&service.call(BLUE, "read", log)), Some("denied"));

    let plan = |step| json!({"plan": [{"step": step, "status": "pending"}]});
    service.call(RED, "write_plan", plan("private"));
    assert!(!service.call(BLUE, "write_plan", plan("other")).to_string().contains("private"));

    service.call(RED, "write", json!({"path": "f", "content": "x"}));
    let records: Value = home.haft(&["log", "--json", "--changes"]).out.parse().unwrap();
    for undo in [json!({}), json!({"id": records[0]["id"]})] {
        assert_eq!(error_of(&service.call(BLUE, "undo", undo)), Some("not_found"));
    }
    assert_eq!(error_of(&service.call(RED, "undo", json!({}))), None);
    assert_eq!(home.text("f"), None);
}

#[test]
fn approvals_and_sessions_are_a_callers_own() {
    let home = Home::with(&[]);
    let service = Service::start(&home, &callers("mode = 'ask'", "", ""));
    let mut write = json!({"name": "write", "arguments": {"path": "f", "content": "x"}});
    write["requestState"] =
        service.post(RED, write.clone()).message()["result"]["requestState"].take();
    write["inputResponses"] = json!({"approval": {"action": "accept", "content": {}}});
    assert_eq!(
        service.post(BLUE, write.clone()).message()["error"]["data"]["haft/error"],
        "denied"
    );
    assert_eq!(home.text("f"), None);
    service.post(RED, write);
    assert_eq!(home.text("f").unwrap(), "x");

    let opened = service.open_session(RED);
    let ping = |token: &str| {
        let session = ("Mcp-Session-Id", opened.header("mcp-session-id").unwrap());
        let headers = [("Authorization", &*format!("Bearer {token}")), session];
        service
            .send("POST /mcp", &headers, r#"{"jsonrpc": "2.0", "id": 2, "method": "ping"}"#)
            .status
    };
    assert_eq!((ping(BLUE), ping(RED)), (404, 200));
}

#[test]
fn the_operator_can_keep_approvals_from_the_client() {
    let home = Home::with(&[]);
    let service = Service::start(
        &home,
        &callers("mode = 'ask'", "approver = 'operator'", "approver = 'operator'"),
    );
    let write = |token| service.call(token, "write", json!({"path": "f", "content": "x"}));
    assert_eq!(error_of(&write(RED)), Some("approval_required"));
    let asks: Value = home.haft(&["approve", "--json"]).out.parse().unwrap();
    assert_eq!(home.haft(&["approve", &asks[0]["id"].as_str().unwrap()[..6]]).code, 0);
    assert_eq!(error_of(&write(BLUE)), Some("approval_required"));
    assert_eq!(error_of(&write(RED)), None);
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let config =
        "serve.allowed_hosts = ['tools.example']\nserve.allowed_origins = ['https://app.example']";
    let home = Home::with(&[]);
    let service = Service::start(&home, config);
    for (header, status) in [
        (("Host", "localhost:1"), 200),
        (("Host", "TOOLS.example:443"), 200),
        (("Host", "rebound.example"), 403),
        (("Host", "localhost.rebound.example"), 403),
        (("Origin", "https://app.example"), 200),
        (("Origin", "http://app.example"), 403),
        (("Origin", "null"), 403),
    ] {
        assert_eq!(service.send("GET /metrics", &[header], "").status, status, "{header:?}");
        assert_eq!(service.send("POST /mcp", &[header], "{}").status == 403, status == 403);
    }
    let preflight = service.send("OPTIONS /mcp", &[("Origin", "https://app.example")], "");
    assert_eq!(preflight.header("access-control-allow-origin"), Some("https://app.example"));
}

#[test]
fn what_is_over_a_limit_is_refused_for_that_caller_alone() {
    let home = Home::with(&[]);
    let limits =
        format!("{OPEN}\nserve.limits = {{body_bytes = 1000, concurrent_calls = 1, sessions = 1}}");
    let service = Service::start(&home, &callers(&limits, "", ""));
    let large = json!({"name": "write", "arguments": {"path": "f", "content": "x".repeat(1000)}});
    assert_eq!(service.post(RED, large).status, 413);
    assert_eq!([RED, RED, BLUE].map(|token| service.open_session(token).status), [200, 429, 200]);
    for body in ["", "[]", "{", "[{}]"] {
        let token = ("Authorization", &*format!("Bearer {RED}"));
        assert_eq!(service.send("POST /mcp", &[token], body).status, 400, "{body}");
    }

    thread::scope(|scope| {
        scope.spawn(|| service.call(RED, "bash", waiting()));
        eventually(|| home.text("began").is_some());
        let [red, blue] = [RED, BLUE].map(|token| service.post(token, json!({"name": "job"})));
        home.put("go", "");
        assert_eq!((red.status, red.header("retry-after"), blue.status), (429, Some("1"), 200));
    });
    assert_eq!(error_of(&service.call(RED, "ls", json!({}))), None);

    let service = Service::start(&home, &callers("serve.limits.requests_per_second = 1", "", ""));
    assert!((0..100).any(|_| service.post(RED, json!({"name": "ls"})).status == 429));
    assert_eq!(service.post(BLUE, json!({"name": "ls"})).status, 200);
}

#[test]
fn metrics_show_a_caller_only_its_own() {
    const METRICS: &str = "metrics-0123456789";
    let home = Home::with(&[]);
    let service =
        Service::start(&home, &callers(&format!("serve.metrics_token = '{METRICS}'"), "", ""));
    service.call(RED, "ls", json!({}));
    service.call(BLUE, "read", json!({"path": "missing"}));
    service.post(BLUE, json!({"name": "made_up"}));
    assert_eq!(service.post(METRICS, json!({"name": "ls"})).status, 401);

    let [all, own] = [METRICS, RED].map(|token| service.get("/metrics", token).body);
    assert_has(&own, r#"haft_calls_total{caller="red",tool="ls",outcome="ok"} 1"#);
    assert_has(&all, r#"haft_calls_total{caller="blue",tool="read",outcome="not_found"} 1"#);
    assert_has(&all, r#"haft_http_refusals_total{reason="token"} 1"#);
    assert!(!own.contains("blue") && !all.contains("made_up"));
}

#[test]
fn calls_in_flight_end_before_the_server_does() {
    let home = Home::with(&[]);
    let mut service = Service::start(&home, OPEN);
    thread::scope(|scope| {
        let call = scope.spawn(|| service.call("", "bash", waiting()));
        eventually(|| home.text("began").is_some());
        kill_process(Pid::from_child(&service.server), Signal::TERM).unwrap();
        eventually(|| service.get("/healthz", "").status == 503);
        let late = service.post("", json!({"name": "ls"})).status;
        home.put("go", "");
        assert_eq!(late, 503);
        assert_has(text_of(&call.join().unwrap()), "finished");
    });
    assert!(service.server.wait().unwrap().success());
}

#[test]
fn a_call_that_outlasts_the_shutdown_is_told_so() {
    let home = Home::with(&[]);
    let service = Service::start(&home, &format!("{OPEN}\nserve.limits.shutdown_timeout = 0.1"));
    thread::scope(|scope| {
        let call = scope.spawn(|| service.call("", "bash", waiting()));
        eventually(|| home.text("began").is_some());
        kill_process(Pid::from_child(&service.server), Signal::TERM).unwrap();
        assert_eq!(error_of(&call.join().unwrap()), Some("cancelled"));
    });
}

#[test]
fn a_sandboxed_server_lends_no_caller_the_reach_of_another() {
    let script = Script::with(&["a"]);
    let top = format!(
        "sandbox.write = ['{}']\nmcp.server = [{{ name = 's', command = {}, sandbox = true }}]",
        script.folder(),
        json!(script.command("x"))
    );
    for (blue, error) in [
        ("policy.deny = ['tool(bash)']", None),
        ("policy.deny = ['read(private)']", Some("denied")),
        ("root = '~/other'", Some("denied")),
    ] {
        let home = Home::with(&[("../other/f", "")]);
        if home.haft(&["doctor"]).out.contains("NO: ") {
            return assert!(std::env::var_os("HAFT_TEST_SANDBOX").is_none());
        }
        let service = Service::start(&home, &callers(&top, "", blue));
        assert_eq!(text_of(&service.call(RED, "s__a", json!({}))), "ran a");
        assert_eq!(error_of(&service.call(BLUE, "s__a", json!({}))), error, "{blue}");
    }
}
