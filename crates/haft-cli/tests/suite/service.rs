//! `haft serve --http`.

use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    fixture::{
        Home, assert_error, assert_has, error_of, eventually, exit_status, responses, text_of,
    },
    mcp_script::Script,
    programs::assert_fault,
    service_client::{BLUE, CONFIG, OPEN, RED, Service, callers, waiting},
};

#[test]
fn only_a_known_token_is_served() {
    let home = Home::with(&[("f", "text")]);
    let service = Service::start(&home, &callers("", "", ""));
    assert_eq!(text_of(&service.call(RED, "read", json!({"path": "f"}))), "text");
    for token in ["", "wrong", &RED[1..], &RED.to_uppercase()] {
        let response = service.post(token, json!({"name": "read", "arguments": {"path": "f"}}));
        response.assert_refused(401, "a token of this server");
        assert_eq!(response.header("www-authenticate"), Some("bearer"));
        service.get("/metrics", token).assert_refused(401, "a token of this server");
    }
    assert_eq!(service.get("/healthz", "").body, "ok\n");

    // A token does not come back, wherever it is found.
    home.put("leak", BLUE);
    assert!(!service.call(RED, "read", json!({"path": "leak"})).to_string().contains(BLUE));
    let config = service.call(RED, "read", json!({"path": CONFIG}));
    assert_error(&config, "denied", "the server's configuration");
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
    assert_error(&service.call(RED, "write", write), "denied", "in read-only mode");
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
    assert_error(&service.call(BLUE, "job", json!({"id": 1})), "not_found", "one of your jobs");

    let flood = service.call(RED, "bash", json!({"command": "seq 100000"}));
    let words = text_of(&flood).split_whitespace().map(|word| word.trim_matches(':'));
    let log = json!({"path": words.into_iter().find(|word| word.starts_with('/')).unwrap()});
    assert_eq!(error_of(&service.call(RED, "read", log.clone())), None);
    assert_error(&service.call(BLUE, "read", log), "denied", "not this caller's saved output");

    let plan = |step| json!({"plan": [{"step": step, "status": "pending"}]});
    service.call(RED, "write_plan", plan("private"));
    assert!(!service.call(BLUE, "write_plan", plan("other")).to_string().contains("private"));

    service.call(RED, "write", json!({"path": "f", "content": "x"}));
    let records: Value = home.haft(&["log", "--json", "--changes"]).out.parse().unwrap();
    for (undo, reason) in
        [(json!({}), "no change to undo"), (json!({"id": records[0]["id"]}), "no call of yours")]
    {
        assert_error(&service.call(BLUE, "undo", undo), "not_found", reason);
    }
    assert_eq!(error_of(&service.call(RED, "undo", json!({}))), None);
    assert_eq!(home.text("f"), None);
}

#[test]
fn approvals_and_sessions_are_a_callers_own() {
    let home = Home::with(&[]);
    let service = Service::start(&home, &callers("mode = 'ask'", "", ""));
    let mut write = json!({"name": "write", "arguments": {"path": "f", "content": "x"}});
    let asked = service.post(RED, write.clone()).message()["result"].take();
    write["requestState"] = asked["requestState"].clone();
    write["inputResponses"] = responses(&asked, json!({"action": "accept", "content": {}}));
    let stolen = service.post(BLUE, write.clone()).message()["error"].take();
    assert_eq!(stolen["data"]["haft/error"], "denied");
    assert_has(stolen["message"].as_str().unwrap(), "This approval was altered");
    assert_eq!(home.text("f"), None);
    service.post(RED, write);
    assert_eq!(home.text("f").unwrap(), "x");

    let opened = service.open_session(RED);
    let ping = |token: &str| {
        let session = ("Mcp-Session-Id", opened.header("mcp-session-id").unwrap());
        let headers = [("Authorization", &*format!("Bearer {token}")), session];
        service.send("POST /mcp", &headers, r#"{"jsonrpc": "2.0", "id": 2, "method": "ping"}"#)
    };
    ping(BLUE).assert_refused(404, "Session not found");
    assert_eq!(ping(RED).status, 200);
}

#[test]
fn a_tokens_caller_cannot_approve_itself_out_of_its_root() {
    let home = Home::with(&[("../other/f", "")]);
    let service = Service::start(&home, &callers("", "", "approver = 'client'"));
    for (tool, arguments) in [
        ("bash", json!({"command": "true", "unsandboxed": true})),
        ("bash", json!({"command": "true", "allow_write": ["../other"]})),
        ("bash", json!({"command": "true", "allow_hosts": ["localhost:9"]})),
        ("read", json!({"path": "../other/f"})),
    ] {
        assert_error(
            &service.call(RED, tool, arguments.clone()),
            "approval_required",
            "haft approve",
        );
        assert!(service.call(BLUE, tool, arguments)["requestState"].is_string());
    }
    let inside = service.call(RED, "write", json!({"path": ".envrc", "content": ""}));
    assert!(inside["requestState"].is_string(), "{inside}");
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_tokens_only_our_own_user_is_served() {
    let home = Home::with(&[]);
    let service = Service::start(&home, "");
    assert_eq!(error_of(&service.call("", "ls", json!({}))), None);
    thread::scope(|scope| {
        scope.spawn(|| {
            // A socket is the user's whose thread made it.
            if rustix::thread::set_thread_uid(rustix::thread::Uid::from_raw(65533)).is_ok() {
                let response = service.post("", json!({"name": "ls", "arguments": {}}));
                response.assert_refused(403, "only the user who started this server");
            }
        });
    });
}

#[test]
fn the_operator_can_keep_approvals_from_the_client() {
    let home = Home::with(&[]);
    let service = Service::start(
        &home,
        &callers("mode = 'ask'", "approver = 'operator'", "approver = 'operator'"),
    );
    let write = |token| service.call(token, "write", json!({"path": "f", "content": "x"}));
    assert_error(&write(RED), "approval_required", "Nobody has approved it");
    let asks: Value = home.haft(&["approve", "--json"]).out.parse().unwrap();
    assert_eq!(home.haft(&["approve", &asks[0]["id"].as_str().unwrap()[..6]]).code, 0);
    assert_error(&write(BLUE), "approval_required", "Nobody has approved it");
    assert_eq!(error_of(&write(RED)), None);
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let config =
        "serve.allowed_hosts = ['tools.example']\nserve.allowed_origins = ['https://app.example']";
    let home = Home::with(&[]);
    let service = Service::start(&home, config);
    for (header, refusal) in [
        (("Host", "localhost:1"), None),
        (("Host", "TOOLS.example:443"), None),
        (("Host", "rebound.example"), Some("`allowed_hosts`")),
        (("Host", "localhost.rebound.example"), Some("`allowed_hosts`")),
        (("Origin", "https://app.example"), None),
        (("Origin", "http://app.example"), Some("`allowed_origins`")),
        (("Origin", "null"), Some("`allowed_origins`")),
    ] {
        let metrics = service.send("GET /metrics", &[header], "");
        let post = service.send("POST /mcp", &[header], "{}");
        if let Some(reason) = refusal {
            metrics.assert_refused(403, reason);
            post.assert_refused(403, reason);
        } else {
            assert_eq!(metrics.status, 200, "{header:?}");
            assert_ne!(post.status, 403, "{header:?}");
        }
    }
    let preflight = service.send("OPTIONS /mcp", &[("Origin", "https://app.example")], "");
    assert_eq!(preflight.header("access-control-allow-origin"), Some("https://app.example"));
}

#[test]
fn what_is_over_a_limit_is_refused_for_that_caller_alone() {
    let home = Home::with(&[]);
    let limits = format!("{OPEN}\nserve.limits = {{body_bytes = 1000, concurrent_calls = 1}}");
    let service = Service::start(&home, &callers(&limits, "", ""));
    let large = json!({"name": "write", "arguments": {"path": "f", "content": "x".repeat(1000)}});
    service.post(RED, large).assert_refused(413, "over 1000 B");
    for body in ["", "[]", "{", "[{}]"] {
        let token = ("Authorization", &*format!("Bearer {RED}"));
        service.send("POST /mcp", &[token], body).assert_refused(400, "not one JSON-RPC message");
    }

    thread::scope(|scope| {
        scope.spawn(|| service.call(RED, "bash", waiting()));
        eventually(|| home.text("began").is_some());
        let [red, blue] = [RED, BLUE].map(|token| service.post(token, json!({"name": "job"})));
        home.put("go", "");
        red.assert_refused(429, "Too many calls are running");
        assert_eq!((red.header("retry-after"), blue.status), (Some("1"), 200));
    });
    assert_eq!(error_of(&service.call(RED, "ls", json!({}))), None);

    let service = Service::start(&home, &callers("serve.limits.requests_per_second = 1", "", ""));
    let mut responses = (0..100).map(|_| service.post(RED, json!({"name": "ls"})));
    let refused = responses.find(|response| response.status != 200).expect("none was refused");
    refused.assert_refused(429, "Too many requests in a second");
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
    service.post(METRICS, json!({"name": "ls"})).assert_refused(401, "a token of this server");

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
        let late = service.post("", json!({"name": "ls"}));
        home.put("go", "");
        late.assert_refused(503, "The server is stopping");
        assert_has(text_of(&call.join().unwrap()), "finished");
    });
    assert!(exit_status(&mut service.server).success());
}

#[test]
fn a_call_that_outlasts_the_shutdown_is_told_so() {
    let home = Home::with(&[]);
    let service = Service::start(&home, &format!("{OPEN}\nserve.limits.shutdown_timeout = 0.1"));
    thread::scope(|scope| {
        let call = scope.spawn(|| service.call("", "bash", waiting()));
        eventually(|| home.text("began").is_some());
        kill_process(Pid::from_child(&service.server), Signal::TERM).unwrap();
        assert_error(&call.join().unwrap(), "cancelled", "was cancelled");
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
    for (blue, is_shared) in [
        ("policy.deny = ['tool(bash)']", true),
        ("policy.deny = ['read(private)']", false),
        ("root = '~/other'", false),
    ] {
        let home = Home::with(&[("../other/f", "")]);
        home.require_sandbox();
        let service = Service::start(&home, &callers(&top, "", blue));
        assert_eq!(text_of(&service.call(RED, "s__a", json!({}))), "ran a");
        let result = service.call(BLUE, "s__a", json!({}));
        if is_shared {
            assert_eq!(text_of(&result), "ran a");
        } else {
            assert_error(&result, "denied", "runs in the sandbox of a caller with another root");
        }
    }
}

#[test]
fn a_change_to_the_tokens_and_rules_reaches_the_running_service() {
    let home = Home::with(&[("a", "words")]);
    let service = Service::start(&home, &callers("", "", ""));
    let read = json!({"name": "read", "arguments": {"path": "a"}});
    assert_eq!(service.post(BLUE, read.clone()).status, 200);

    let green = "green-0123456789abcdef";
    home.put(CONFIG, &callers("policy.deny = ['read(./a)']", "", "").replace(BLUE, green));
    assert_eq!(service.post(BLUE, read.clone()).status, 401);
    assert_error(&service.call(green, "read", json!({"path": "a"})), "denied", "read(./a)");

    home.put(CONFIG, "[[serve.token");
    assert_eq!(service.post(BLUE, read).status, 401);
    assert_error(&service.call(RED, "read", json!({"path": "a"})), "denied", "read(./a)");
}

#[test]
fn a_program_sees_and_undoes_only_its_own_callers_calls() {
    let home = Home::with(&[]);
    let service = Service::start(&home, &callers("", "", ""));
    let last = |token, method, params| service.request(token, method, params).pop().unwrap();
    let id = last(RED, "haft/write", json!({"path": "reds"}))["result"]["id"].take();
    assert_eq!(last(BLUE, "haft/history", json!({}))["result"]["calls"], json!([]));
    assert_fault(&last(BLUE, "haft/diff", json!({"id": id})), "not_found", None, "");
    assert_eq!(last(BLUE, "haft/undo", json!({"id": id}))["result"]["error"]["kind"], "not_found");
    assert_fault(&last(BLUE, "haft/undo", json!({"since": id})), "denied", None, "Only the host");

    assert_eq!(last(RED, "haft/history", json!({}))["result"]["calls"][0]["id"], id);
    assert_has(last(RED, "haft/diff", json!({"id": id}))["result"]["diff"].to_string(), "reds");
    assert_eq!(last(RED, "haft/undo", json!({"id": id}))["result"]["ok"], true);
    assert_eq!(home.text("reds"), None);
}

#[test]
fn a_program_with_a_token_can_neither_approve_nor_preview_what_is_outside() {
    let home = Home::with(&[("../outside.txt", "for the operator\n")]);
    let service = Service::start(&home, &callers("", "", ""));
    let write = json!({"path": "../outside.txt"});
    let inner = json!({"method": "haft/write", "params": write});
    let with = |mut params: Value, options| {
        params["options"] = options;
        params
    };
    let requests = [
        ("haft/explain", inner.clone()),
        ("haft/prepare", with(inner, json!({"ticket": "t"}))),
        (
            "haft/write",
            with(write.clone(), json!({"ticket": "t", "approved": true, "callbacks": ["event"]})),
        ),
        ("haft/write", with(write, json!({"callbacks": ["ask", "event"]}))),
    ];
    for (method, params) in requests {
        let messages = service.request(RED, method, params);
        assert!(!json!(messages).to_string().contains("for the operator"), "{messages:?}");
        if method == "haft/write" {
            assert_fault(messages.last().unwrap(), "approval_required", None, "haft approve");
        }
    }
    assert_eq!(home.text("../outside.txt").unwrap(), "for the operator\n");
}
