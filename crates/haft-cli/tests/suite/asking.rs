//! Asking while a command waits, and asking each thing once.

use serde_json::json;

use crate::{
    fixture::{Client, assert_error, assert_has, error_of, text_of},
    http_server::{Reply, Server},
    project::{GUARDED, Way, each},
};

fn server() -> Server {
    Server::always(Reply::ok("text/plain", "served\n"))
}

/// A command that fails unless `server` answers it, through the proxy or not.
fn get(server: &Server, uses_proxy: bool) -> String {
    let port = if uses_proxy { "${HTTP_PROXY##*:}".to_owned() } else { server.port.to_string() };
    let target = if uses_proxy { server.url("/") } else { "/".to_owned() };
    format!(
        r"(exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET {target} HTTP/1.1\r\n\r\n' >&3 && grep -am1 served <&3)"
    )
}

/// Like pip, it needs an index, and only then a host for the files.
fn install(index: &Server, files: &Server) -> String {
    format!("echo >> /tmp/runs; {} && {}", get(index, true), get(files, true))
}

#[test]
fn after_always_for_each_host_a_new_server_asks_nothing() {
    let [index, files] = [server(), server()];
    each(&GUARDED, "mkdir ../other", |project| {
        let install = json!({"command": install(&index, &files)});
        let (questions, result) =
            project.serve_with_forms().call_answering("bash", install.clone(), "always");
        assert_eq!((questions.len(), text_of(&result)), (2, "served\nserved\n"), "{questions:?}");
        assert_eq!(project.bash("wc -l < /tmp/runs"), "1\n");

        let mut client = project.serve_with_forms();
        assert_eq!(text_of(&client.call("bash", install.clone())), "served\nserved\n");
        let elsewhere =
            project.home.haft(&["call", "bash", &install.to_string(), "--root", "../other"]);
        elsewhere.assert_failed(1, "approval_required");

        let rules = project.home.haft(&["rules"]).out;
        let rule =
            rules.split_whitespace().find(|word| word.contains(&files.port.to_string())).unwrap();
        assert_eq!(project.home.haft(&["rules", "forget", rule]).code, 0);
        project.home.haft(&["rules", "forget", rule]).assert_failed(1, rule);
        let (questions, result) = client.call_answering("bash", install, "refuse");
        assert_eq!((questions.len(), error_of(&result)), (1, Some("failed")), "{result}");
    });
}

#[test]
fn with_nobody_to_ask_all_that_it_needed_is_one_approval() {
    let [one, other] = [server(), server()];
    each(&GUARDED, "", |project| {
        let command = format!("{}; {}", get(&one, true), get(&other, true));
        let asked = project.refused(&command, "approval_required", &one.port.to_string());
        asked.assert_failed(1, &other.port.to_string());
        let (_, id) = asked.err.split_once("haft approve ").unwrap();
        assert_has(project.home.haft(&["approve", "--always", &id[..12]]).out, "kept");
        for _ in 0..2 {
            assert_eq!(project.bash(&command), "served\nserved\n");
        }
    });
}

#[test]
fn with_nobody_to_ask_a_program_that_keeps_trying_is_stopped() {
    let server = server();
    each(&GUARDED, "", |project| {
        let command = format!("until {}; do sleep 0.3; done", get(&server, true));
        project.refused(&command, "approval_required", "kept trying");
    });
    assert_eq!(server.count(), 0);
}

#[test]
fn a_server_of_the_users_is_asked_for_by_its_port() {
    let database = server();
    each(&GUARDED, "", |project| {
        let mut client = project.serve_with_forms();
        let connect = json!({"command": get(&database, false)});
        let before = database.count();
        let (questions, result) = client.call_answering("bash", connect.clone(), "refuse");
        assert_has(&questions[0], &format!("localhost:{}", database.port));
        assert_eq!((error_of(&result), database.count()), (Some("failed"), before));
        let (questions, result) = client.call_answering("bash", connect, "approve");
        assert_eq!((questions.len(), text_of(&result)), (1, "served\n"));
    });
}

#[test]
fn a_jobs_question_is_put_by_the_call_that_waits_for_it() {
    let server = server();
    each(&GUARDED, "", |project| {
        let mut client = project.serve_with_forms();
        let command = format!("until [ -e go ]; do sleep 0.01; done; {}", get(&server, true));
        client.call("bash", json!({"command": command, "background": true}));
        project.sh("touch go");
        let (questions, result) =
            client.call_answering("job", json!({"action": "wait"}), "approve");
        assert_eq!(questions.len(), 1);
        assert_has(text_of(&result), "served");
    });
}

#[test]
fn a_command_that_passes_without_its_update_check_is_not_to_be_run_again() {
    let server = server();
    each(&GUARDED, "", |project| {
        let said = project.bash(&format!("{}; echo passed", get(&server, true)));
        assert!(said.contains("blocked") && !said.contains("again"), "{said}");
        assert_eq!(project.home.haft(&["approve"]).out, "");
    });
}

#[test]
fn an_approval_holds_whatever_the_ignored_arguments() {
    each(&[Way::Plain], "echo outside > ../notes", |project| {
        let call = |caption| json!({"command": "cat ../notes", "allow_read": ["../notes"], "description": caption});
        project.approve(&project.call("bash", call("Read the notes")));
        assert_eq!(project.ok("bash", call("Try again")), "outside\n");
    });
}

#[test]
fn this_workspaces_asks_are_listed_first_with_their_age() {
    each(&[Way::Plain], "mkdir ../a ../z", |project| {
        for root in ["../a", ".", "../z"] {
            project.home.haft(&[
                "call",
                "write",
                "path=f",
                "content=x",
                "--mode",
                "ask",
                "--root",
                root,
            ]);
        }
        let listed = project.home.haft(&["approve"]).out;
        let headings = Vec::from_iter(listed.lines().filter(|line| line.ends_with(" s ago")));
        assert_eq!(headings.len(), 3, "{listed}");
        assert_has(headings[0], "/w, ");
    });
}

#[test]
fn a_change_to_the_config_reaches_a_running_server_unless_it_is_broken() {
    each(&[Way::Plain], "echo words > a", |project| {
        let mut client = project.serve();
        let read = |client: &mut Client| {
            client.reply_to("tools/call", json!({"name": "read", "arguments": {"path": "a"}}))
        };
        assert_eq!(error_of(&read(&mut client)), None);
        project.configure("policy.deny = ['read(./a)']");
        assert_error(&read(&mut client), "denied", "read(./a)");
        project.configure("policy.deny = [");
        assert_error(&read(&mut client), "denied", "the old one stays in force");
        project.configure("");
        assert_eq!(error_of(&read(&mut client)), None);
    });
}

/// What a release has stored has to open in every later one.
#[test]
fn kept_rules_of_the_first_format_still_hold() {
    let server = server();
    each(&[Way::Plain], "", |project| {
        let workspace = project.sh("pwd -P");
        let stored = include_str!("kept_rules.json").replace("WORKSPACE", workspace.trim());
        project.home.put(
            "../.local/state/haft/rules.json",
            &stored.replace("1234", &server.port.to_string()),
        );
        project.home.put(".env", "PORT=80\n");
        assert_eq!(
            project.bash(&format!("{} && cat .env", get(&server, true))),
            "served\nPORT=80\n"
        );
    });
}
