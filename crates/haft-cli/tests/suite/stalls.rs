//! While one call waits for git or for the journal, the server answers everything else.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::fixture::{Client, Home, assert_has, run};

/// A repository in which git waits for ever, since its config includes a pipe.
fn stuck_repository() -> Home {
    let home = Home::with(&[("a", "a\n")]);
    let script = "git init -q && git config core.hooksPath .githooks \
                  && git config include.path pipe && mkfifo .git/pipe";
    assert_eq!(run(home.command("sh").args(["-c", script]), "").code, 0);
    home
}

fn call(client: &mut Client, tool: &str, arguments: Value) -> u64 {
    client.begin("tools/call", json!({"name": tool, "arguments": arguments}))
}

/// Checks that a ping and a read are answered before anything else is.
fn assert_responsive(client: &mut Client) {
    let ping = client.begin("ping", json!({}));
    assert_eq!(client.receive()["id"], ping);
    let read = call(client, "read", json!({"path": "a"}));
    assert_eq!(client.receive()["id"], read);
}

#[test]
fn a_git_that_does_not_answer_holds_up_no_other_request() {
    let home = stuck_repository();
    let mut client = Client::start(&home, "2025-06-18", json!({}), &[]);
    let fetch = call(&mut client, "git", json!({"command": "fetch"}));
    assert_responsive(&mut client);
    let reply = client.receive();
    assert_eq!(reply["id"], fetch);
    assert_has(reply["result"].to_string(), "git did not answer within 5s");

    call(&mut client, "write", json!({"path": ".githooks/pre-commit", "content": "x"}));
    assert_has(client.receive()["result"].to_string(), "needs approval");
    assert_responsive(&mut client);
}

#[test]
fn a_busy_journal_holds_up_only_what_changes_files() {
    let home = Home::with(&[("a", "a\n")]);
    let journal = home.path("../state/journal");
    fs::create_dir_all(&journal).unwrap();
    let lock = File::open(&journal).unwrap();
    lock.lock().unwrap();
    let mut client = Client::start(&home, "2025-06-18", json!({}), &["--state-dir", "../state"]);
    let write = call(&mut client, "write", json!({"path": "b", "content": "b"}));
    assert_responsive(&mut client);
    assert_eq!(home.text("b"), None);

    drop(lock);
    assert_eq!(client.receive()["id"], write);
    assert_eq!(home.text("b").as_deref(), Some("b"));
}

#[test]
fn doctor_says_why_a_repository_cannot_be_read() {
    let home = stuck_repository();
    assert_has(home.haft(&["doctor"]).out, ".git/pipe cannot be read: it is not a regular file");
    fs::remove_file(home.path(".git/pipe")).unwrap();
    assert!(!home.haft(&["doctor"]).out.contains("cannot be read"));
}

#[test]
fn doctor_says_that_git_refuses_another_users_repository() {
    let home = Home::with(&[]);
    assert_eq!(run(home.command("git").args(["init", "-q"]), "").code, 0);
    if run(home.command("chown").args(["-R", "65533", "."]), "").code != 0 {
        crate::harness::skip("only root can give files away");
    }
    assert_has(home.haft(&["doctor"]).out, "dubious ownership");
}
