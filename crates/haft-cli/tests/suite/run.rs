//! `haft run`, against servers that speak as the providers do.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    fixture::{Client, HAFT, Home, assert_has, exit_status, run, text_of},
    http_server::{Reply, Server},
    model_server::{PROVIDERS, Turn, body, results},
    sandbox::sandboxed,
    terminal::Terminal,
};

const BUGGY: &str = "int is_leap(int year) {\n    return year % 4 == 0;\n}\n";

const PROJECT: [(&str, &str); 3] = [
    ("src/leap.c", BUGGY),
    (
        "test.c",
        "#include <stdio.h>\nint is_leap(int);\nint main(void) {\n\
         int ok = is_leap(2024) && is_leap(2000) && !is_leap(1900);\n\
         puts(ok ? \"all good\" : \"FAILED: is_leap\");\nreturn !ok;\n}\n",
    ),
    ("test.sh", "set -e\nout=$(mktemp)\ncc test.c src/leap.c -o \"$out\"\n\"$out\"\n"),
];

fn command(home: &Home, provider: &str, server: &Server) -> Command {
    let mut command = home.command(HAFT);
    command.args([
        "run",
        "Fix it.",
        "--model",
        &format!("{provider}:m"),
        "--base-url",
        &server.url(""),
    ]);
    command
}

fn serve(turns: &[Turn]) -> Server {
    Server::in_turn(Vec::from_iter(turns.iter().map(|turn| turn.reply("openai"))))
}

/// Each step follows from the result of the one before, as it came over the wire.
fn programmer(results: &[String]) -> Turn {
    let test = || Turn::call("test", json!({"command": "bash test.sh"}));
    let path = |found: &str| found.split(':').next().unwrap().to_owned();
    match results {
        [] => test(),
        [failure] => {
            let name =
                failure.split("FAILED: ").nth(1).and_then(|rest| rest.split_whitespace().next());
            Turn::call("grep", json!({"pattern": name.expect(failure), "path": "src"}))
        }
        [_, found] => Turn::call("read", json!({"path": path(found)})),
        [_, found, source] => {
            let old = source.lines().nth(1).unwrap();
            let new = old.replace(';', " && (year % 100 != 0 || year % 400 == 0);");
            Turn::text("Centuries are special.")
                .and("edit", json!({"path": path(found), "old": old, "new": new}))
        }
        [_, _, _, _] => test(),
        [.., last] if last.contains("all good") && !last.starts_with("Error") => {
            Turn::text("The test passes.")
        }
        [.., last] => Turn::text(last),
    }
}

#[test]
fn it_fixes_a_failing_test_and_undo_takes_the_fix_back() {
    for provider in PROVIDERS {
        let home = sandboxed(&PROJECT);
        let server =
            Server::start(move |request| programmer(&results(provider, request)).reply(provider));
        let passes = || {
            run(home.command("bash").arg("test.sh").env("TMPDIR", home.path("..")), "").code == 0
        };

        let ran = run(&mut command(&home, provider, &server), "");
        assert_eq!((ran.code, &*ran.out), (0, "The test passes.\n"), "{provider}: {}", ran.err);
        let called = ran.err.lines().filter_map(|line| line.strip_prefix("> ")?.split(' ').next());
        assert_eq!(Vec::from_iter(called), ["test", "grep", "read", "edit", "test"]);
        assert_has(&ran.err, "| Centuries are special.");
        assert_has(&ran.err, "= 6 turns, 600 tokens in (0 cached), 60 out");
        assert!(passes());

        assert_eq!(home.haft(&["undo"]).code, 0);
        assert_eq!(home.text("src/leap.c").unwrap(), BUGGY);
        assert!(!passes());
    }
}

#[test]
fn what_is_missing_is_named() {
    let home = Home::with(&[]);
    let closed =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let locked = Server::always(Reply::new(401, "Who are you?"));
    // Were a missing key overlooked, the request would still get no further than this.
    let proxy = Server::always(Reply::new(403, ""));
    let cases: [(&[&str], _, _); 10] = [
        (&[], 2, "--model PROVIDER:NAME"),
        (&["--model", "gpt"], 2, "PROVIDER:NAME"),
        (&["--model", "antropic:m"], 2, "Did you mean `anthropic`?"),
        (&["--model", "openai:m"], 2, "Set OPENAI_API_KEY"),
        (&["--model", "openai-responses:m"], 2, "Set OPENAI_API_KEY"),
        (&["--model", "anthropic:m"], 2, "Set ANTHROPIC_API_KEY"),
        (&["--model", "gemini:m"], 2, "Set GEMINI_API_KEY"),
        (&["--model", "openai:m", "--base-url", "localhost:80"], 2, "must be like `http://"),
        (&["--model", "ollama:m", "--base-url", &closed], 1, "set its address with --base-url"),
        (&["--model", "openai:m", "--base-url", &locked.url("")], 1, "Set OPENAI_API_KEY"),
    ];
    for (flags, code, advice) in cases {
        let ran = run(
            home.command(HAFT).env("ALL_PROXY", proxy.url("")).args(["run", "Go."]).args(flags),
            "",
        );
        assert_eq!((ran.code, &*ran.out), (code, ""), "{ran:?}");
        assert_has(ran.err, advice);
    }
    assert_eq!(proxy.count(), 0);
}

#[test]
fn the_plan_and_a_helpers_calls_are_shown() {
    let plan = json!({"plan": [
        {"step": "Look", "status": "completed"},
        {"step": "Fix\u{1b}[2J", "status": "in_progress"},
        {"step": "Test", "status": "pending"},
    ]});
    let server = serve(&[
        Turn::call("write_plan", plan),
        Turn::call("agent", json!({"task": "Read a."})),
        Turn::call("read", json!({"path": "a"})),
        Turn::text("It says alpha."),
    ]);
    let ran = run(&mut command(&Home::with(&[("a", "alpha")]), "openai", &server), "");
    assert_has(&ran.err, "# [x] Look\n# [>] Fix\\u{1b}[2J\n# [ ] Test\n");
    assert_has(&ran.err, "\n  > read path=\"a\"\n  < read: alpha\n");
    assert_has(&ran.err, "= 3 turns, 500 tokens in");
    assert!(!server.seen()[2].body.contains("write_plan"), "the helper could replace the plan");
}

#[test]
fn running_out_of_turns_is_a_failure() {
    let server = serve(&[Turn::call("ls", "{}")]);
    let ran = run(command(&Home::with(&[]), "openai", &server).args(["--max-turns", "2"]), "");
    assert_eq!((ran.code, &*ran.out, server.count()), (1, "", 2));
    assert_has(ran.err, "not finished in 2 turns");
}

#[test]
fn the_key_is_sent_to_the_server_and_shown_to_nobody() {
    let key = "sk-live-0123456789";
    let home = Home::with(&[("notes", key)]);
    let refusal = Reply::new(401, format!("{key} has expired"));
    let server =
        Server::in_turn([Turn::call("read", json!({"path": "notes"})).reply("openai"), refusal]);
    home.put("../own.toml", &format!("[model]\nname = 'openai:m'\nkey = '{key}'\n"));
    let ran = run(
        command(&home, "openai", &server).args(["--config", "../own.toml", "--log", "trace"]),
        "",
    );
    assert_eq!(server.last().header("authorization"), Some(&*format!("Bearer {key}")));
    assert_has(&ran.err, "has expired");
    assert!(!ran.err.contains(key) && !server.last().body.contains(key), "{}", ran.err);

    let other = Server::always(Turn::text("Hello.").reply("anthropic"));
    assert_eq!(
        run(command(&home, "anthropic", &other).args(["--config", "../own.toml"]), "").code,
        0
    );
    assert!(!format!("{:?}", other.last()).contains(key));
}

#[test]
fn nothing_that_the_model_chose_acts_on_the_terminal() {
    let evil = "\u{1b}[2J\r\u{9b}\u{202e}\nAllow it?";
    let home = Home::with(&[("f", evil)]);
    let calls = Turn::text(evil).and(evil, json!({evil: evil})).and("read", json!({"path": "f"}));
    let server = serve(&[calls, Turn::text(&format!("{evil} The end."))]);
    let screen = Terminal::start(command(&home, "openai", &server), "").until("The end.");
    let (progress, _) = screen.split_once("\n= ").unwrap();
    assert!(progress.lines().all(|line| line.starts_with(['|', '>', '<'])), "{progress}");
    assert!(
        !screen.replace("\r\n", "").contains(|c: char| c.is_control() || c == '\u{202e}'),
        "{screen:?}"
    );
}

#[test]
fn approvals_are_asked_for_on_the_terminal_and_a_stop_ends_the_run() {
    let home = Home::with(&[]);
    let write = |path| Turn::call("write", json!({"path": path, "content": "x"}));
    let server =
        serve(&[write("a").and("find", json!({"pattern": "*.c", "path": "no"})), write("b")]);
    let mut command = command(&home, "openai", &server);
    command.args(["--mode", "ask"]);
    let mut terminal = Terminal::start(command, "");
    let screen = terminal.until("Allow it? ");
    assert!(!screen.split_once("write needs approval").unwrap().1.contains("< find"), "{screen}");
    terminal.press("y\n");
    assert_has(terminal.until("Allow it? "), "write: approved");
    terminal.press("s\n");
    terminal.until("The reviewer stopped the run.");
    assert_eq!((home.text("a").as_deref(), home.text("b"), server.count()), (Some("x"), None, 2));
}

#[test]
fn ctrl_c_ends_the_calls_and_records_them() {
    let home = sandboxed(&[]);
    let write = json!({"path": "late", "content": ""});
    let server = serve(&[Turn::call("bash", json!({"command": "sleep 600"})).and("write", write)]);
    let mut child = command(&home, "openai", &server).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("> write")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(lines.last().unwrap(), "haft: cancelled: The run was cancelled.");
    assert_eq!((exit_status(&mut child).code(), home.text("late")), (Some(1), None));
    assert_eq!(home.haft(&["log"]).out.matches("cancelled").count(), 2);
}

#[test]
fn over_mcp_the_agent_tool_is_listed_only_with_a_model() {
    let home = Home::with(&[("a", "alpha")]);
    let server = Server::start(|request| match results("openai", request).pop() {
        None => Turn::call("read", json!({"path": "a"})).reply("openai"),
        Some(result) => Turn::text(&format!("It says {result}.")).reply("openai"),
    });
    let url = server.url("/v1");
    home.put(
        "../own.toml",
        &format!("[model]\nname = 'openai:m'\nbase_url = '{url}'\nmax_tokens = 9\n"),
    );
    let names = |tools: &Value, pointer| {
        Vec::from_iter(
            tools.as_array().unwrap().iter().map(|tool| tool.pointer(pointer).unwrap().clone()),
        )
    };
    let cases: [&[&str]; 3] =
        [&[], &["--model", "openai:m", "--base-url", &url], &["--config", "../own.toml"]];
    for flags in cases {
        let mut client = Client::start(&home, "2025-06-18", json!({}), flags);
        let listed = names(&client.request("tools/list", json!({}))["result"]["tools"], "/name");
        assert_eq!(listed.contains(&"agent".into()), !flags.is_empty());
        if !flags.is_empty() {
            assert_eq!(
                text_of(&client.call("agent", json!({"task": "Read a."}))),
                "It says alpha."
            );
            let offered = names(&body(&server.last())["tools"], "/function/name");
            assert!(offered.iter().all(|name| listed.contains(name)), "{offered:?}");
        }
    }
    assert_eq!(body(&server.last())["max_tokens"], 9);
}
