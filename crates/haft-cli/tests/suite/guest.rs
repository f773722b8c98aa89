//! A workspace in a guest. The guest's root is `box`, beside the host's project.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::fixture::{
    Client, HAFT, Home, Ran, assert_error, assert_has, error_of, eventually, run, text_of,
};

struct Guest {
    home: Home,
    root: String,
}

impl Guest {
    /// Each start of the command adds its process id to `started`.
    fn with(files: &[(&str, &str)], config: &str) -> Guest {
        let guest = std::env::var("HAFT_TEST_GUEST").unwrap_or(format!("{HAFT} guest"));
        Guest::behind(&format!("echo $$ >> ../started; exec {guest}"), files, config)
    }

    fn behind(script: &str, files: &[(&str, &str)], config: &str) -> Guest {
        let home = Home::with(&[("local.txt", "on the host")]);
        fs::create_dir(home.path("../box")).unwrap();
        let root = home.path("../box").canonicalize().unwrap().display().to_string();
        let command = json!(["sh", "-c", script]);
        home.put(
            "../.config/haft/haft.toml",
            &format!("guest = {{ command = {command}, root = '{root}' }}\n{config}"),
        );
        let guest = Guest { home, root };
        for (path, content) in files.iter() {
            guest.put(path, content);
        }
        guest
    }

    fn put(&self, path: &str, content: &str) {
        self.home.put(&format!("../box/{path}"), content);
    }

    fn text(&self, path: &str) -> Option<String> {
        self.home.text(&format!("../box/{path}"))
    }

    fn git(&self, script: &str) {
        let script = format!("git init -q && {script}");
        let ran = run(self.home.command("sh").args(["-c", &script]).current_dir(&self.root), "");
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    fn call(&self, tool: &str, arguments: Value) -> Ran {
        self.home.haft(&["call", tool, &arguments.to_string()])
    }

    #[track_caller]
    fn output(&self, tool: &str, arguments: Value) -> String {
        let ran = self.call(tool, arguments);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }

    #[track_caller]
    #[must_use = "check the reason"]
    fn refusal(&self, tool: &str, arguments: Value) -> String {
        let ran = self.call(tool, arguments);
        assert_ne!(ran.code, 0, "{ran:?}");
        ran.err
    }

    fn client(&self) -> Client {
        Client::start(&self.home, "2025-11-25", json!({}), &[])
    }

    fn starts(&self) -> Vec<Pid> {
        let started = self.home.text("../started").unwrap_or_default();
        started.lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
    }
}

const OPEN: &str = "mode = 'unrestricted'";

#[test]
fn file_tools_work_there_and_are_undone_from_here() {
    let guest = Guest::with(&[("src/a.txt", "one\r\ntwo\r\n")], "");
    let edit = json!({"path": "src/a.txt", "old_string": "two", "new_string": "2"});
    guest.output("edit", edit);
    guest.output("write", json!({"path": "new/b.txt", "content": "b\n"}));
    guest.output("copy", json!({"source": "src", "destination": "copy"}));
    guest.output("move", json!({"source": "new/b.txt", "destination": "b.txt"}));
    guest.output("delete", json!({"path": "src", "recursive": true}));
    assert_has(guest.output("read", json!({"path": "copy/a.txt"})), "2");
    let listed = guest.output("ls", json!({}));
    assert!(listed.contains("b.txt") && !listed.contains("local.txt"), "{listed}");

    for _ in 0..5 {
        assert_eq!(guest.home.haft(&["undo"]).code, 0);
    }
    assert_eq!(guest.text("src/a.txt").unwrap(), "one\r\ntwo\r\n");
    assert_eq!(fs::read_dir(&guest.root).unwrap().count(), 1);
}

#[test]
fn a_search_gives_what_it_would_locally() {
    let files = [
        (".gitignore", "built/\n"),
        ("built/x.rs", "needle"),
        ("src/a.rs", "hay\nneedle\nhay\n"),
        ("src/b.py", "NEEDLE\n"),
        ("private/c.rs", "needle"),
        (".env", "needle"),
        (".env.test", "needle"),
    ];
    let policy = "policy.deny = ['read(private/)']";
    let guest = Guest::with(&files, policy);
    guest.git("git add .env.test");
    let odd = std::path::Path::new(&guest.root).join(std::ffi::OsStr::from_bytes(b"caf\xe9.rs"));
    fs::write(odd, "needle").unwrap();
    guest.home.put("../local.toml", policy);
    for (tool, arguments) in [
        ("grep", json!({"pattern": "needle"})),
        ("grep", json!({"pattern": "needle", "-i": true, "context": 1, "path": "src"})),
        ("grep", json!({"pattern": "needle", "include_ignored": true, "limit": 2, "offset": 1})),
        ("grep", json!({"pattern": "needle", "path": ".env.test", "output_mode": "count"})),
        ("grep", json!({"pattern": "("})),
        ("find", json!({"pattern": "*.rs", "sort": "modified"})),
        ("find", json!({"pattern": "*", "path": "srd"})),
        ("ls", json!({})),
        ("read", json!({"path": ".env.test"})),
    ] {
        let there = guest.call(tool, arguments.clone());
        let text = arguments.to_string();
        let local = ["call", tool, &text, "--root", &guest.root, "--config", "../local.toml"];
        let here = guest.home.haft(&local);
        assert_eq!((there.code, there.out, there.err), (here.code, here.out, here.err));
    }
    let found = guest.output("grep", json!({"pattern": "needle"}));
    assert!(found.contains("src/a.rs:2:") && !found.contains(".env:") && !found.contains("c.rs"));
}

#[test]
fn an_approval_on_the_host_opens_only_what_was_asked_about() {
    let files = [("notes/a", "needle"), ("notes/.env", "needle")];
    let guest = Guest::with(&files, "policy.ask = ['read(notes/)']");
    assert_has(guest.output("grep", json!({"pattern": "needle"})), "No matches");
    let mut client = guest.client();
    let search = json!({"pattern": "needle", "path": "notes"});
    assert_error(&client.call("grep", search.clone()), "approval_required", "`read(notes/)`");
    let waiting: Value = guest.home.haft(&["approve", "--json"]).out.parse().unwrap();
    assert_eq!(guest.home.haft(&["approve", waiting[0]["id"].as_str().unwrap()]).code, 0);
    let found = client.call("grep", search);
    assert!(text_of(&found).contains("notes/a:1:") && !text_of(&found).contains(".env"), "{found}");
}

#[test]
fn nothing_leads_out_of_the_root() {
    let guest = Guest::with(&[("real/a", "inside"), (".env", "KEY=1")], "[[mount]]\npath = '.'");
    let local = guest.home.path("local.txt");
    let link = |name| format!("{}/{name}", guest.root);
    for (target, name) in [(&*local, "out"), ("real".as_ref(), "in"), (".env".as_ref(), "alias")] {
        symlink(target, link(name)).unwrap();
    }
    assert_has(guest.output("read", json!({"path": "in/a"})), "inside");
    assert_has(guest.output("read", json!({"path": local})), "on the host");
    assert_has(guest.refusal("read", json!({"path": "out"})), "out of the guest's root");
    assert_has(guest.refusal("read", json!({"path": "alias"})), "denied: it is a secret file");
    assert_has(guest.refusal("read", json!({"path": "/etc/passwd"})), "nothing is mounted there");
}

#[test]
fn no_command_runs_in_a_folder_of_the_host() {
    let guest = Guest::with(&[], "[[mount]]\npath = '.'");
    guest.home.require_sandbox();
    let here = json!({"command": "true", "cwd": guest.home.path("")});
    assert_has(guest.refusal("bash", here), "only in the guest");
}

#[test]
fn a_hook_that_only_the_guests_git_knows_of_is_protected() {
    let guest = Guest::with(&[], "");
    guest.git("git config core.hooksPath scripts");
    guest.output("write", json!({"path": "other/pre-commit", "content": "x"}));
    let hook = json!({"path": "scripts/pre-commit", "content": "x"});
    assert_has(guest.refusal("write", hook), "needs approval: it makes the user's other programs");
}

#[test]
fn a_command_is_confined_there_by_the_hosts_rules() {
    let files = [(".env", "hunter2"), ("private/a", "hunter2"), ("fixed", "old")];
    let guest = Guest::with(&files, "policy.deny = ['read(private/)', 'write(fixed)']");
    guest.home.require_sandbox();
    let script = "cat private/a; echo new > fixed; echo x > ../w/stray; echo ok > made; pwd";
    let said = guest.output("bash", json!({"command": script}));
    assert!(!said.contains("hunter2") && said.contains(&guest.root), "{said}");
    assert_has(&said, "write(fixed)");
    assert_eq!((guest.text("fixed").unwrap(), guest.home.text("stray")), ("old".into(), None));
    assert_eq!(guest.text("made").unwrap(), "ok\n");
}

#[test]
fn a_command_there_asks_for_a_secret_whose_value_is_masked_here() {
    let guest = Guest::with(&[(".env", "TOKEN=hunter2\n"), ("copy", "hunter2")], "");
    guest.home.require_sandbox();
    assert_has(guest.output("read", json!({"path": "copy"})), "[secret:TOKEN]");
    let refusal = guest.refusal("bash", json!({"command": "cat .env"}));
    let (_, id) = refusal.split_once("haft approve ").unwrap();
    assert_eq!(guest.home.haft(&["approve", &id[..12]]).code, 0);
    assert_has(guest.output("bash", json!({"command": "cat .env"})), "TOKEN=[secret:TOKEN]");
}

#[test]
fn a_credential_that_is_saved_there_while_a_job_runs_is_masked_here() {
    let guest = Guest::with(&[], "");
    guest.home.require_sandbox();
    let mut client = guest.client();
    let command = "until [ -s log ]; do sleep 0.01; done; cat log";
    client.call("bash", json!({"command": command, "background": true}));
    guest.put(".env", "API_KEY=sk-live-77aa01\n");
    guest.put("log", "Key: sk-live-77aa01\n");
    assert_has(text_of(&client.call("job", json!({"action": "wait"}))), "Key: [secret:API_KEY]");
    let logs =
        run(guest.home.command("bash").args(["-c", "cat ~/.local/state/haft/output/*/*"]), "");
    assert_has(logs.out, "Key: [secret:API_KEY]");
}

#[test]
fn a_credential_that_is_saved_there_between_calls_is_masked_in_a_file_and_in_a_diff() {
    let guest = Guest::with(&[("copy", "")], "");
    let mut client = guest.client();
    client.call("read", json!({"path": "copy"}));
    guest.put(".env", "API_KEY=sk-live-77aa01\n");
    guest.put("copy", "sk-live-77aa01\n");
    assert_has(text_of(&client.call("read", json!({"path": "copy"}))), "[secret:API_KEY]");
    client.call("write", json!({"path": "copy", "content": ""}));
    assert_has(guest.home.haft(&["diff"]).out, "-[secret:API_KEY]");
    let edit = ["call", "edit", ".env", "old=77aa01", "new=77aa02", "--mode", "unrestricted"];
    assert_has(guest.home.haft(&edit).out, "+API_KEY=[secret:API_KEY]");
}

#[test]
fn no_branch_there_is_pointed_at_a_commit_that_has_been_pruned() {
    let guest = Guest::with(&[], OPEN);
    let git = "git -c user.name=test -c user.email=";
    guest.git(&format!("git branch other $({git} commit-tree -m other $(git write-tree))"));
    guest.output("bash", json!({"command": "git branch -D other"}));
    guest.git("git prune");
    guest.home.haft(&["undo"]).assert_failed(1, "which git has pruned since");
}

#[test]
fn a_secret_file_that_a_conversation_made_there_is_open_to_all_its_tools() {
    let guest = Guest::with(&[(".env.example", "API_KEY=fill-me-in\n")], "");
    guest.home.require_sandbox();
    let mut client = guest.client();
    client.call("bash", json!({"command": "cp .env.example .env"}));
    assert_has(text_of(&client.call("read", json!({"path": ".env"}))), "fill-me-in");
    client.call("edit", json!({"path": ".env", "old": "fill-me-in", "new": "first-1234"}));
    assert_has(text_of(&client.call("bash", json!({"command": "cat .env"}))), "first-1234");

    let mut read = json!({"name": "read", "arguments": {"path": ".env"}});
    read["_meta"] = json!({"haft/conversation": "other"});
    assert_error(&client.request("tools/call", read)["result"], "denied", "secret file");
    guest.put(".env", "API_KEY=the-real-1\n");
    assert_error(&client.call("read", json!({"path": ".env"})), "denied", "secret file");
}

#[test]
fn a_confined_command_is_heard_there_and_asks_about_what_does_not_fit() {
    let large = "0123456789abcde\n".repeat(200_000);
    let huge = large.repeat(3);
    let files = [(".gitignore", "*.db"), ("dev.db", "rows"), ("d/large", &large), ("huge", &huge)];
    let guest = Guest::with(&files, "limits.journal_bytes = 8000000");
    guest.home.require_sandbox();
    let said = guest.output("bash", json!({"command": "rm dev.db; mv d e; echo > e/large"}));
    assert_eq!(said, "[Files: modified e/large; deleted dev.db; renamed d/ to e/.]\n");
    assert_eq!(guest.home.haft(&["undo"]).code, 0);
    assert!(guest.text("dev.db").unwrap() == "rows" && guest.text("d/large") == Some(large));

    let asked = guest.refusal("bash", json!({"command": "rm huge"}));
    assert_has(&asked, "huge (9.2 MiB, too large to save)");
    assert!(guest.text("huge").is_some());
    guest.home.haft(&["approve", &asked.split_once("haft approve ").unwrap().1[..12]]);
    assert_has(guest.output("bash", json!({"command": "rm huge"})), "Undo cannot restore huge");
}

#[test]
fn what_a_command_destroyed_there_outlives_a_killed_host() {
    let guest = Guest::with(&[("draft", "words")], "");
    guest.home.require_sandbox();
    let mut client = Client::start(&guest.home, "2025-11-25", json!({}), &[]);
    client.begin(
        "tools/call",
        json!({"name": "bash", "arguments": {"command": "rm draft; sleep 30"}}),
    );
    eventually(|| guest.text("draft").is_none());
    drop(client);
    assert_has(guest.home.haft(&["undo"]).out, "restored draft.");
    assert_eq!(guest.text("draft").unwrap(), "words");
}

#[test]
fn a_commands_changes_are_undone_over_a_later_connection() {
    let large = "0123456789abcde\n".repeat(200_000);
    let guest = Guest::with(&[("a", "old\n"), ("d/large", &large), ("mine", "1")], OPEN);
    guest.git("git add a d");
    let script = "sed -i s/old/new/ a; rm -r d; mkdir e; ln -s ../a e/link; exit 3";
    let said = guest.refusal("bash", json!({"command": script}));
    assert!(said.contains("Exit code 3") && said.contains("Files:"), "{said}");
    guest.put("mine", "2");
    guest.home.haft(&["undo"]).assert_failed(1, "undo again");
    assert_eq!(guest.home.haft(&["undo"]).code, 0);
    assert_eq!([guest.text("a"), guest.text("mine")].map(Option::unwrap), ["old\n", "2"]);
    assert!(guest.text("d/large") == Some(large) && !guest.home.path("../box/e").exists());
}

#[test]
fn a_job_takes_input_and_is_not_credited_with_an_edit() {
    let guest = Guest::with(&[], OPEN);
    let mut client = guest.client();
    let script = "while read -r line; do echo \"got $line\"; done";
    assert_has(
        text_of(&client.call("bash", json!({"command": script, "background": true}))),
        "job 1",
    );
    client.call("write", json!({"path": "a", "content": "a"}));
    let sent = client.call("job", json!({"action": "send", "id": 1, "input": "hello\n"}));
    let waited = client.call("job", json!({"action": "wait", "id": 1, "until": "got"}));
    assert_has([text_of(&sent), text_of(&waited)].concat(), "got hello");
    let killed = client.call("job", json!({"action": "kill", "id": 1}));
    assert!(error_of(&killed).is_none() && !text_of(&killed).contains("Files:"), "{killed}");
    let slow = client.call("bash", json!({"command": "echo begun; sleep 60", "timeout": 1}));
    assert_error(&slow, "timeout", "begun\n[Stopped after 1s");
    assert_eq!(guest.starts().len(), 1);
}

#[test]
fn a_lost_connection_fails_the_call_and_repeats_nothing() {
    let guest = Guest::with(&[], OPEN);
    let mut client = guest.client();
    let call = json!({"name": "bash", "arguments": {"command": "echo once >> ran; sleep 60"}});
    client.begin("tools/call", call);
    eventually(|| guest.text("ran").is_some_and(|text| !text.is_empty()));
    kill_process(guest.starts()[0], Signal::KILL).unwrap();

    let lost = client.receive()["result"].take();
    assert_error(&lost, "failed", "The connection to the guest was lost");
    let later = client.call("bash", json!({"command": "cat ran"}));
    assert_eq!((text_of(&later).trim(), guest.starts().len()), ("once", 2));
    assert_eq!(guest.home.text("ran"), None);
}

#[test]
fn a_guest_that_is_out_of_reach_says_why_and_nothing_runs_here() {
    for (script, why) in [
        ("echo 'ssh: Connection refused' >&2; exit 255", "ssh: Connection refused"),
        ("echo 'haft guest 9.9.9 (protocol 7)'", "it is haft 9.9.9 (protocol 7), and this is haft"),
        (&format!("{HAFT} guest </dev/null | sed 's/$/\\r/'"), "Take out `-t`"),
        ("yes", "did not run `haft guest`"),
    ] {
        let guest = Guest::behind(script, &[("a", "a")], OPEN);
        assert_has(guest.refusal("bash", json!({"command": "touch ran"})), why);
        assert_has(guest.refusal("grep", json!({"pattern": "a"})), why);
        assert_has(guest.home.haft(&["doctor"]).out, why);
        assert_eq!((guest.text("ran"), guest.home.text("ran")), (None, None));
        assert_eq!(guest.home.haft(&["log"]).code, 0);
    }
}

#[test]
fn a_login_script_may_talk_but_the_root_must_be_there() {
    let guest = Guest::behind(&format!("printf Welcome; exec {HAFT} guest"), &[("a", "text")], "");
    assert_has(guest.output("read", json!({"path": "a"})), "text");
    fs::remove_dir_all(&guest.root).unwrap();
    assert_has(guest.refusal("ls", json!({})), "The guest's root");
}

#[test]
fn a_projects_rules_follow_it_into_its_guest() {
    let guest = Guest::with(&[("docs/a", "text")], "");
    let file = "../.config/haft/haft.toml";
    let project = guest.home.path("");
    let keys = guest.home.text(file).unwrap();
    let config = format!("[project.'{}']\n{keys}policy.deny = ['read(docs/a)']", project.display());
    guest.home.put(file, &config);
    assert_has(guest.home.haft(&["call", "read", "docs/a", "--root", "."]).err, "read(docs/a)");
}

/// A guest whose first connection carries so many bytes to it, and that is then away until `back`.
fn cut_off_after(bytes: usize) -> Guest {
    let script = format!(
        "[ -e ../back ] && exec {HAFT} guest; [ -e ../gone ] && exit 1; touch ../gone
         exec bash -c 'exec {HAFT} guest < <(dd bs=1 count={bytes} status=none)'"
    );
    let guest = Guest::behind(&script, &[], "");
    for n in 0..20 {
        guest.put(&format!("d/{n}"), &n.to_string());
    }
    guest
}

#[test]
fn a_change_that_an_outage_leaves_half_done_can_be_undone() {
    let left = |guest: &Guest| fs::read_dir(guest.home.path("../box/d")).map_or(0, Iterator::count);
    let mut few = 0;
    let mut many = 1 << 16;
    let (guest, ran) = loop {
        assert!(few + 1 < many, "no cut fell in the middle of the change");
        let guest = cut_off_after((few + many) / 2);
        let middle = (few + many) / 2;
        let ran = guest.call("delete", json!({"path": "d", "recursive": true}));
        match left(&guest) {
            20 => few = middle,
            0 => many = middle,
            _ => break (guest, ran),
        }
    };
    assert_has(ran.err, "could not be taken back");
    guest.home.put("../back", "");
    let undone = guest.home.haft(&["undo"]);
    assert_eq!(undone.code, 0, "{undone:?}");
    assert!((0..20).all(|n| guest.text(&format!("d/{n}")) == Some(n.to_string())));
}

#[test]
fn a_secret_that_a_command_had_git_claim_stays_closed_over_later_connections() {
    let guest = Guest::with(&[(".env", "hunter2")], "");
    guest.git("true");
    guest.home.require_sandbox();
    let claim = "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env";
    guest.output("bash", json!({"command": claim}));
    assert_has(guest.refusal("read", json!({"path": ".env"})), "denied: it is a secret file");
    assert_has(guest.output("grep", json!({"pattern": "hunter"})), "No matches");
    let refusal = guest.refusal("bash", json!({"command": "cat .env"}));
    assert!(refusal.contains("a secret file") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn in_a_rule_the_home_folder_is_the_guests() {
    let script = format!("HOME=$(realpath ../box) exec {HAFT} guest");
    let guest =
        Guest::behind(&script, &[("note", "a"), ("d/note", "b")], "policy.deny = ['read(~/note)']");
    assert_has(guest.refusal("read", json!({"path": "note"})), "read(~/note)");
    assert_has(guest.output("read", json!({"path": "d/note"})), "b");
}

#[test]
fn a_silent_guest_holds_up_only_the_calls_that_need_it() {
    let scratch = "[[mount]]\npath = '/scratch'\nurl = 'memory://'";
    let guest = Guest::behind("touch ../dialled; cat > /dev/null", &[], scratch);
    let mut client = guest.client();
    client.begin("tools/call", json!({"name": "read", "arguments": {"path": "a"}}));
    eventually(|| guest.home.path("../dialled").exists());
    let written = client.call("write", json!({"path": "/scratch/a", "content": "a"}));
    assert_eq!(error_of(&written), None, "{written}");
}
