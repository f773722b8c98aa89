//! The `haft/…` methods, as they are on the wire. The packages' own tests have the rest.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    fixture::{Client, Home, assert_has, eventually, exit_status},
    sandbox::sandboxed,
};

const PIECE: usize = 512 << 10;

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn decode(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap_or_else(|| panic!("{text} is not bytes"))).unwrap()
}

/// The kind and the errno of a response's error, and its message.
#[track_caller]
pub fn assert_fault(response: &Value, kind: &str, errno: Option<&str>, reason: &str) {
    let Value::Object(data) = &response["error"]["data"] else { panic!("no error in {response}") };
    assert_eq!((data["kind"].as_str(), data["errno"].as_str()), (Some(kind), errno), "{response}");
    assert_has(response["error"]["message"].as_str().unwrap(), reason);
}

fn host(home: &Home, flags: &[&str], mut brought: Value) -> Client {
    let mut host = Client::spawn(home, &[&["--embedded"], flags].concat());
    brought["version"] = 1.into();
    let opened = host.request("haft/open", brought);
    assert_eq!(opened["result"]["is_host"], true, "{opened}");
    host
}

impl Client {
    /// Gives each callback the result that `answer` makes of its method and its parameters.
    fn exchange(
        &mut self,
        method: &str,
        params: Value,
        mut answer: impl FnMut(&mut Client, &str, &Value) -> Value,
    ) -> Value {
        let id = self.begin(method, params);
        loop {
            let message = self.receive();
            let Some(method) = message["method"].as_str() else {
                assert_eq!(message["id"], id, "{message}");
                return message;
            };
            let result = answer(self, method, &message["params"]);
            if !message["id"].is_null() {
                self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
            }
        }
    }

    #[track_caller]
    fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params);
        assert!(response["result"].is_object(), "{response}");
        response["result"].take()
    }

    /// The result, and all of one of its streams.
    fn gather(&mut self, method: &str, params: Value, stream: &str) -> (Value, Vec<u8>) {
        let mut bytes = Vec::new();
        let response = self.exchange(method, params, |_, _, params| {
            let piece = decode(&params["data"]);
            assert!(piece.len() <= PIECE && params["stream"] == stream);
            bytes.extend(piece);
            json!({})
        });
        bytes.extend(response["result"].get(stream).map(decode).unwrap_or_default());
        (response, bytes)
    }
}

#[test]
fn a_command_gives_its_exit_code_and_each_streams_bytes() {
    let home = sandboxed(&[("sub/a", "")]);
    let mut client = Client::spawn(&home, &[]);
    let mut run = |params| {
        let ran = client.result("haft/run", params);
        (ran["exit_code"].as_i64().unwrap(), decode(&ran["stdout"]), decode(&ran["stderr"]))
    };
    assert_eq!(
        run(json!({"command": "printf out; printf err >&2; exit 7"})),
        (7, "out".into(), "err".into())
    );
    assert_eq!(run(json!({"command": r"printf 'a\0b\377\r\n\033[1m'"})).1, b"a\0b\xff\r\n\x1b[1m");
    assert_eq!(
        run(json!({"argv": ["printf", "%s|", "$HOME", "a b", "*", ""]})).1,
        b"$HOME|a b|*||"
    );
    assert_eq!(run(json!({"argv": ["printenv", "A"], "env": {"A": "it's\n$B"}})).1, b"it's\n$B\n");
    assert_eq!(run(json!({"command": "echo \"$A\"", "env": {"A": "it's $B"}})).1, b"it's $B\n");
    assert_eq!(run(json!({"argv": ["cat"], "stdin": encode(b"\0\xff")})).1, b"\0\xff");
    assert_eq!(run(json!({"argv": ["ls"], "cwd": "sub"})).1, b"a\n");
    assert_eq!(run(json!({"argv": ["no-such-program"]})).0, 127);
    assert_eq!(run(json!({"command": "kill -9 $$"})).0, 137);

    let late =
        client.request("haft/run", json!({"command": "printf so-far; sleep 60", "timeout": 1}));
    assert_fault(&late, "timeout", None, "stopped after 1s");
    assert_eq!(decode(&late["error"]["data"]["data"]["stdout"]), b"so-far");
}

#[test]
fn output_is_limited_unless_it_is_streamed() {
    let home = sandboxed(&[("../.config/haft/haft.toml", "limits.log_bytes = 1_000_000")]);
    let mut client = Client::spawn(&home, &[]);
    let mut zeros = |count: usize, stream| {
        let params = json!({"command": format!("head -c {count} /dev/zero"), "stream": stream});
        client.gather("haft/run", params, "stdout")
    };
    assert_eq!(zeros(900_000, false).1, vec![0; 900_000]);
    assert_fault(&zeros(3_000_000, false).0, "limit", None, "Stream it");
    assert_eq!(zeros(3_000_000, true).1, vec![0; 3_000_000]);
}

#[test]
fn what_a_command_leaves_running_does_not_hold_up_its_result() {
    let home = sandboxed(&[]);
    let mut client = Client::spawn(&home, &[]);
    let ran = client.result("haft/run", json!({"command": "sleep 600 & echo started"}));
    assert_eq!((decode(&ran["stdout"]), &ran["job"]), (b"started\n".into(), &json!(1)));
}

#[test]
fn a_large_file_goes_both_ways_in_pieces_and_is_undone() {
    let home = Home::with(&[("big", "before")]);
    let mut client = Client::spawn(&home, &[]);
    let content = Vec::from_iter((0..3 * PIECE + 5).map(|index| (index % 251) as u8));
    let mut pieces = content.chunks(PIECE);
    let written = client.exchange("haft/write", json!({"path": "big", "more": true}), |_, _, _| {
        assert_eq!(home.text("big").unwrap(), "before");
        json!({"data": encode(pieces.next().unwrap_or_default())})
    });
    assert!(std::fs::read(home.path("big")).unwrap() == content, "{written}");
    assert!(client.gather("haft/read", json!({"path": "big"}), "data").1 == content);
    let part = json!({"path": "big", "offset": PIECE - 1, "length": 3});
    assert_eq!(client.gather("haft/read", part, "data").1, content[PIECE - 1..][..3]);

    assert_eq!(client.result("haft/undo", json!({"id": written["result"]["id"]}))["ok"], true);
    assert_eq!(home.text("big").unwrap(), "before");
}

#[test]
fn errors_tell_posix_cases_apart() {
    let home = Home::with(&[("file", "x"), ("folder/a", "")]);
    std::os::unix::fs::symlink("loop", home.path("loop")).unwrap();
    let mut client = Client::spawn(&home, &[]);
    for (method, path, errno) in [
        ("read", "missing", "ENOENT"),
        ("read", "folder", "EISDIR"),
        ("read", "file/below", "ENOTDIR"),
        ("read", "loop", "ELOOP"),
        ("write", "folder", "EISDIR"),
        ("write", "file/below", "ENOTDIR"),
        ("mkdir", "file", "EEXIST"),
        ("stat", "missing/below", "ENOENT"),
        ("stat", "file/below", "ENOTDIR"),
        ("list", "file", "ENOTDIR"),
        ("list", "missing", "ENOENT"),
    ] {
        let response = client.request(&format!("haft/{method}"), json!({"path": path}));
        assert_eq!(response["error"]["data"]["errno"], errno, "{method} {path}: {response}");
    }
    let link = client.result("haft/stat", json!({"path": "loop", "follow": false}));
    assert_eq!([&link["kind"], &link["target"]], ["link", "loop"]);
}

#[test]
fn a_secret_cannot_be_read_in_any_way_or_be_overwritten_by_its_mask() {
    const SECRET: &str = "hush-0123456789";
    let home = sandboxed(&[("notes", &format!("key={SECRET};"))]);
    let mut host = host(&home, &[], json!({"secrets": {"KEY": SECRET}}));
    let masked = b"key=[secret:KEY];";
    assert_eq!(host.gather("haft/read", json!({"path": "notes"}), "data").1, masked);
    let byte = |offset| {
        host.gather("haft/read", json!({"path": "notes", "offset": offset, "length": 1}), "data").1
    };
    assert_eq!(Vec::from_iter((0..30).flat_map(byte)), masked);
    let slowly =
        json!({"command": "head -c 9 notes; sleep 0.1; tail -c +10 notes", "stream": true});
    assert_eq!(host.gather("haft/run", slowly, "stdout").1, masked);

    for content in [masked.to_vec(), [b"\xff", &masked[..]].concat()] {
        let response =
            host.request("haft/write", json!({"path": "notes", "data": encode(content)}));
        assert_fault(&response, "denied", None, "would destroy the real value");
    }
    let input = encode([&[b' '; 5000][..], masked].concat());
    let piped = host.request("haft/run", json!({"command": "cat > notes", "stdin": input}));
    assert_fault(&piped, "denied", None, "would destroy the real value");
    assert_has(home.text("notes").unwrap(), SECRET);

    assert_eq!(
        host.result("haft/run", json!({"command": "tar cf notes.tar notes"}))["masked"],
        false
    );
    assert_eq!(host.result("haft/run", json!({"command": "cat notes.tar"}))["masked"], true);
    assert_fault(
        &host.request("haft/read", json!({"path": "notes.tar"})),
        "denied",
        None,
        "would corrupt it",
    );
}

#[test]
fn a_client_can_do_only_what_its_tools_could_and_a_host_what_the_rules_allow() {
    let home = sandboxed(&[("a", "x"), ("private/b", "x")]);
    let flags = ["--tools", "read", "--deny", "read(private/**)"];
    let beyond = [
        ("haft/run", json!({"argv": ["true"]})),
        ("haft/write", json!({"path": "new"})),
        ("haft/mkdir", json!({"path": "folder"})),
        ("haft/call", json!({"tool": "delete", "arguments": {"path": "new"}, "unlisted": true})),
        ("haft/stat", json!({"path": "a", "options": {"caller": "another"}})),
        ("haft/forget", json!({})),
    ];
    let mut client = Client::spawn(&home, &flags);
    let mut host = host(&home, &flags, json!({}));
    for (method, params) in beyond {
        assert_fault(&client.request(method, params.clone()), "denied", None, "");
        assert_ne!(host.result(method, params)["ok"], false);
    }
    for mut program in [client, host] {
        assert_eq!(decode(&program.result("haft/read", json!({"path": "a"}))["data"]), b"x");
        let hidden = program.request("haft/read", json!({"path": "private/b"}));
        assert_fault(&hidden, "denied", None, "read(private/**)");
    }
}

#[test]
fn a_clients_own_tool_reaches_no_further_than_the_client() {
    let home = Home::with(&[("a", "x")]);
    let mut client = Client::spawn(&home, &["--deny", "tool(write)"]);
    let call = |name| json!({"tool": name, "options": {"tools": [{"name": name, "description": "", "schema": {}}]}});
    let response = client.exchange("haft/call", call("own"), |client, _, params| {
        let within = json!({"path": "a", "options": {"within": params["cx"]}});
        assert_fault(&client.request("haft/write", within.clone()), "denied", None, "`write`");
        json!({"data": client.result("haft/read", within)["data"]})
    });
    assert_eq!(response["result"]["text"], encode("x"));
    assert_fault(&client.request("haft/call", call("read")), "invalid_arguments", None, "already");
}

#[test]
fn a_clients_variables_are_seen_by_the_rules() {
    let home = sandboxed(&[]);
    let mut client = Client::spawn(&home, &["--mode", "ask", "--allow", "run(printenv *)"]);
    assert_eq!(client.result("haft/run", json!({"argv": ["printenv", "PATH"]}))["exit_code"], 0);
    let preloaded = json!({"argv": ["printenv", "PATH"], "env": {"LD_PRELOAD": "./other.so"}});
    assert_fault(&client.request("haft/run", preloaded), "approval_required", None, "LD_PRELOAD");
}

#[test]
fn a_ticket_approves_what_was_first_shown_once_and_in_any_process() {
    let home = Home::with(&[("f", "old\n")]);
    let write = json!({"tool": "write", "arguments": {"path": "f", "content": "new\n"}});
    let start = || host(&home, &["--mode", "ask"], json!({}));
    let prepare = |renew| {
        let params = json!({"method": "haft/call", "params": write, "options": {"ticket": "t", "renew": renew}});
        start().result("haft/prepare", params)["asks"][0]["preview"].to_string()
    };
    let call = |approved| {
        let mut params = write.clone();
        params["options"] = json!({"ticket": "t", "approved": approved});
        let outcome = start().result("haft/call", params);
        (outcome["ok"] == true, outcome["again"] == true)
    };
    assert_eq!(call(true), (false, true));
    assert_has(prepare(false), "-old");
    assert_eq!(call(false), (false, true));

    home.put("f", "changed\n");
    assert_has(prepare(false), "has changed since");
    assert_eq!(call(true), (false, true));
    assert_eq!(home.text("f").unwrap(), "changed\n");

    assert_has(prepare(true), "-changed");
    assert_eq!(call(true), (true, false));
    home.put("f", "changed\n");
    assert_eq!(call(true), (false, true));
}

#[test]
fn what_a_command_turns_out_to_need_is_in_the_next_ticket() {
    let home = sandboxed(&[(".env", "MODE=fast\n")]);
    let mut host = host(&home, &[], json!({}));
    let mut attempt = |ticket: &str| {
        let prepare = json!({"method": "haft/run", "params": {"argv": ["cat", ".env"]}, "options": {"ticket": ticket}});
        let asks = host.result("haft/prepare", prepare)["asks"].to_string();
        let run = json!({"argv": ["cat", ".env"], "options": {"ticket": ticket, "approved": true}});
        (asks, host.request("haft/run", run))
    };
    let (asks, stopped) = attempt("first");
    assert_eq!((&*asks, &stopped["error"]["data"]["data"]["again"]), ("[]", &json!(false)));
    assert_fault(&stopped, "approval_required", None, "make the same call again");
    let (asks, ran) = attempt("second");
    assert_has(asks, ".env");
    assert_eq!(decode(&ran["result"]["stdout"]), b"MODE=fast\n");
}

#[test]
fn a_tool_does_not_write_over_what_has_changed_since_it_looked() {
    let home = Home::with(&[("log", "one")]);
    let mut host =
        host(&home, &[], json!({"tools": [{"name": "add", "description": "", "schema": {}}]}));
    let response = host.exchange("haft/call", json!({"tool": "add"}), |host, _, params| {
        for (look, path) in [("haft/read", "log"), ("haft/read", "new"), ("haft/stat", "newer")] {
            let within = json!({"path": path, "options": {"within": params["cx"]}});
            host.request(look, within.clone());
            home.put(path, "another's");
            assert_fault(
                &host.request("haft/write", within.clone()),
                "conflict",
                None,
                "changed while",
            );
            assert_eq!(home.text(path).unwrap(), "another's");
            host.result("haft/read", within.clone());
            host.result("haft/write", within.clone());
            host.result("haft/write", within);
        }
        json!({})
    });
    assert_eq!(response["result"]["ok"], true);
}

#[test]
fn an_approval_is_for_the_files_that_a_tool_declares_and_for_all_of_a_commands_input() {
    let home = sandboxed(&[("f", "old")]);
    let schema = json!({"properties": {"path": {"type": "string"}}});
    let tool =
        json!({"name": "own", "description": "", "schema": schema, "effects": {"write": ["path"]}});
    let mut host = host(&home, &["--mode", "ask"], json!({"tools": [tool]}));
    let prepare = |method, params: &Value| json!({"method": method, "params": params, "options": {"ticket": "t"}});
    let approved = |mut params: Value| {
        params["options"] = json!({"ticket": "t", "approved": true});
        params
    };

    let call = json!({"tool": "own", "arguments": {"path": "f"}});
    host.result("haft/prepare", prepare("haft/call", &call));
    home.put("f", "changed");
    assert_eq!(host.result("haft/call", approved(call))["again"], true);

    let script = |end: &str| json!({"argv": ["sh"], "stdin": encode("\n".repeat(2 * PIECE) + end)});
    host.result("haft/prepare", prepare("haft/run", &script("echo a")));
    assert_fault(
        &host.request("haft/run", approved(script("echo b"))),
        "approval_required",
        None,
        "",
    );
    assert_eq!(decode(&host.result("haft/run", approved(script("echo a")))["stdout"]), b"a\n");
    let endless = prepare("haft/run", &json!({"argv": ["sh"], "more": true}));
    assert_fault(&host.request("haft/prepare", endless), "invalid_arguments", None, "yet to come");
}

#[test]
fn a_command_whose_output_nobody_takes_still_runs_out_of_time() {
    let home = sandboxed(&[]);
    let mut client = Client::spawn(&home, &[]);
    client.begin("haft/run", json!({"argv": ["yes"], "stream": true, "timeout": 0.5}));
    let response = std::iter::repeat_with(|| client.receive()).find(|it| it["method"].is_null());
    assert_fault(&response.unwrap(), "timeout", None, "nothing was taking its output");
}

#[test]
fn a_hosts_tool_replaces_the_built_in_one_of_its_name() {
    let home = Home::with(&[]);
    let build = json!({"name": "build", "description": "Builds.", "schema": {}, "effects": {}});
    let mut host = host(&home, &[], json!({"tools": [build]}));
    let response =
        host.exchange("haft/call", json!({"tool": "build"}), |_, _, _| json!({"text": "Mine."}));
    assert_eq!(response["result"]["text"], "Mine.");
}

#[test]
fn a_policy_that_fails_is_unclear_or_is_silent_refuses() {
    let home = Home::with(&[("../.config/haft/haft.toml", "limits.callback_timeout = 1")]);
    let mut host = host(&home, &[], json!({}));
    let write = json!({"path": "f", "options": {"callbacks": ["policy"]}});
    let callback = host.request("haft/write", write.clone());
    host.send(
        json!({"jsonrpc": "2.0", "id": callback["id"], "error": {"code": 1, "message": "oops"}}),
    );
    assert_fault(&host.receive(), "denied", None, "oops");

    let unclear =
        host.exchange("haft/write", write.clone(), |_, _, _| json!({"decision": "maybe"}));
    assert_fault(&unclear, "denied", None, "policy failed");

    let callback = host.request("haft/write", write.clone());
    let withdrawn = host.receive();
    assert_eq!(
        (&withdrawn["method"], &withdrawn["params"]["id"]),
        (&json!("haft/cancel"), &callback["id"])
    );
    assert_fault(&host.receive(), "denied", None, "no answer within 1s");
    assert_eq!(home.text("f"), None);

    host.exchange("haft/write", write, |_, _, _| json!({"decision": "allow"}));
    assert_eq!(home.text("f").unwrap(), "");
}

#[test]
fn a_cancelled_command_ends_and_can_be_undone_at_once() {
    let home = sandboxed(&[]);
    let mut host = host(&home, &[], json!({}));
    let id = host.begin("haft/run", json!({"command": "touch began; sleep 600"}));
    eventually(|| home.path("began").exists());
    host.send(json!({"jsonrpc": "2.0", "method": "haft/cancel", "params": {"id": id}}));
    assert_fault(&host.receive(), "cancelled", None, "");
    assert_has(host.result("haft/undo", json!({}))["text"].to_string(), "began");
    assert_eq!(home.text("began"), None);
}

#[test]
fn a_turn_is_undone_in_its_own_conversation_only() {
    let home = Home::with(&[]);
    let mut host = host(&home, &[], json!({}));
    for (path, conversation) in [("a1", "a"), ("b1", "b"), ("a2", "a"), ("c1", "c")] {
        host.result(
            "haft/write",
            json!({"path": path, "options": {"conversation": conversation, "turn": "1"}}),
        );
    }
    let undone = host.result("haft/undo", json!({"turn": "1", "options": {"conversation": "a"}}));
    let left = ["a1", "a2", "b1", "c1"].map(|path| home.text(path).is_some());
    assert_eq!(left, [false, false, true, true], "{undone}");
}

#[test]
fn a_wrong_request_gets_a_clear_error_and_mcp_goes_on_beside_it() {
    let home = Home::with(&[("a", "x")]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    for (method, params, reason) in [
        ("haft/open", json!({"version": 2}), "speaks version 1"),
        ("haft/read", json!({}), "missing field `path`"),
        ("haft/read", json!({"path": "a", "options": {"tiket": "t"}}), "unknown field `tiket`"),
        ("haft/write", json!({"path": "a", "data": "not base64!"}), "not base64"),
        ("haft/run", json!({"argv": ["a"], "command": "b"}), "either `argv` or `command`"),
        ("haft/run", json!({"argv": []}), "empty"),
        ("haft/run", json!({"argv": ["a"], "timeout": -1}), "above 0"),
        ("haft/run", json!({"argv": ["a"], "env": {"A=B": ""}}), "cannot be set"),
        ("haft/progress", json!({"message": ""}), "`within`"),
    ] {
        assert_fault(&client.request(method, params), "invalid_arguments", None, reason);
    }
    assert_eq!(client.request("haft/nothing", json!({}))["error"]["code"], -32601);
    assert_has(client.call("read", json!({"path": "a"})).to_string(), "x");
}

#[test]
fn a_host_with_wrong_settings_is_told_and_haft_exits() {
    let home = Home::with(&[]);
    let mut host = Client::spawn(&home, &["--embedded", "--tools", "raed"]);
    assert_fault(
        &host.request("haft/open", json!({"version": 1})),
        "invalid_arguments",
        None,
        "`read`",
    );
    assert_eq!(exit_status(&mut host.server).code(), Some(2));
}
