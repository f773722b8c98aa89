//! `haft log`, `diff`, `undo` and `approve`, each in a process of its own.

use serde_json::{Value, json};

use crate::{
    fixture::{Client, HAFT, Home, assert_error, assert_has, run, text_of},
    harness::require_program,
    sandbox::sandboxed,
};

fn log(home: &Home) -> Vec<Value> {
    serde_json::from_str(&home.haft(&["log", "--json"]).out).unwrap()
}

#[test]
fn a_person_looks_at_what_a_server_did_and_takes_it_back() {
    let home = sandboxed(&[("a", "1\n"), ("b", "b\n")]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    let first =
        client.call("edit", json!({"path": "a", "old": "1", "new": "2"}))["_meta"]["haft/call"]
            .take();
    client.call("bash", json!({"command": "sed -i s/2/3/ a; mv b c"}));
    let first = first.as_str().unwrap();

    assert_has(home.haft(&["log"]).out, "    modified a\n    renamed b to c\n");
    assert_eq!(
        home.haft(&["diff"]).out,
        "--- a\n+++ a\n@@ -1,1 +1,1 @@\n-2\n+3\n# renamed b to c\n"
    );
    assert_has(home.haft(&["diff", &first[..6]]).out, "-1\n+2\n");
    assert_has(home.haft(&["undo", first]).err, "conflict: edit");

    home.put("a", "mine\n");
    home.haft(&["undo"]).assert_failed(1, "a changed since");
    assert_eq!(home.haft(&["undo", "--since", first, "--force"]).code, 0);
    assert_eq!(
        [home.text("a"), home.text("b"), home.text("c")],
        [Some("1\n".into()), Some("b\n".into()), None]
    );
    let log = log(&home);
    assert_eq!(
        (&log[0]["arguments"], &log[4]["undone_by"]),
        (&json!({"since": first, "force": true}), &log[0]["id"])
    );
    assert_error(&client.call("undo", json!({})), "not_found", "no change to undo");
}

#[test]
fn processes_share_a_new_journal_and_lose_nothing() {
    let home = Home::with(&[("f", &(0..12).map(|n| format!("old{n}.\n")).collect::<String>())]);
    let before = home.text("f");
    std::thread::scope(|scope| {
        for n in 0..12 {
            let home = &home;
            scope.spawn(move || {
                assert_eq!(
                    home.haft(&["call", "edit", "f", &format!("old=old{n}."), "new=new"]).err,
                    ""
                )
            });
        }
    });
    assert_eq!((home.text("f"), log(&home).len()), (Some("new\n".repeat(12)), 12));
    for _ in 0..12 {
        assert_eq!(home.haft(&["undo"]).err, "");
    }
    assert_eq!(home.text("f"), before);
}

#[test]
fn a_person_answers_from_another_terminal_when_the_client_cannot_ask() {
    let home = Home::with(&[("f", "old\n")]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &["--mode", "ask"]);
    let append = json!({"path": "f", "content": "more\n", "append": true});
    let mut ask = |arguments: &Value| {
        let result = client.call("write", arguments.clone());
        text_of(&result)
            .split_once("haft approve ")
            .map(|(_, rest)| rest[..12].to_owned())
            .ok_or(text_of(&result).to_owned())
    };
    let id = ask(&append).unwrap();
    assert_eq!(ask(&append), Ok(id.clone()));
    let listed = run(home.command(HAFT).arg("approve").current_dir("/"), "").out;
    assert_has(&listed, &id);
    assert_has(&listed, "│ +more");

    assert_eq!(home.haft(&["approve", &id]).code, 0);
    home.haft(&["approve", &id]).assert_failed(1, "No call is waiting");
    assert!(ask(&json!({"path": "f", "content": "other\n", "append": true})).is_ok());
    assert_has(ask(&append).unwrap_err(), "Appended");
    let again = ask(&append).unwrap();
    home.haft(&["approve", &again, "--refuse", "Once is enough."]);
    assert_has(ask(&append).unwrap_err(), "said: Once is enough.");

    let replace = json!({"path": "f", "content": "new\n"});
    home.haft(&["approve", &ask(&replace).unwrap()]);
    home.put("f", "not what was shown\n");
    assert!(ask(&replace).is_ok());
    assert_eq!(home.text("f").unwrap(), "not what was shown\n");
}

/// Runs a script in namespaces of its own, where `haft` is the binary.
fn isolated(home: &Home, script: &str) -> String {
    require_program("unshare");
    let script = format!("haft() {{ \"$0\" \"$@\" 2>&1; }}; {script}");
    let ran = run(home.command("unshare").args(["-Urm", "sh", "-c", &script, HAFT]), "");
    ran.out + &ran.err
}

#[test]
fn a_full_disk_fails_a_call_before_it_changes_anything() {
    let home = sandboxed(&[("f", "old\n"), ("../.local/keep", "")]);
    let said = isolated(
        &home,
        "mount -t tmpfs -o size=2m none ~/.local; haft call ls > /dev/null; cat /dev/zero > ~/.local/fill 2> /dev/null
         haft call write f content=new; haft call delete f; haft call bash 'rm f'; haft call read f
         rm ~/.local/fill; haft call delete f; haft undo",
    );
    assert_eq!(said.matches("the disk is full").count(), 3, "{said}");
    assert_has(&said, "\nold\nDeleted f.\nUndid delete");
    assert_eq!(home.text("f").unwrap(), "old\n");
}

#[test]
fn with_no_watches_left_the_disk_is_walked() {
    let home = sandboxed(&[("a/b/c/f", "old\n")]);
    for watches in [0, 2] {
        let script = format!(
            "echo {watches} > /proc/sys/user/max_inotify_watches && haft call bash 'echo new > a/b/c/f' && haft undo"
        );
        assert_has(isolated(&home, &script), "[Files: modified a/b/c/f.]\nUndid bash");
        assert_eq!(home.text("a/b/c/f").unwrap(), "old\n");
    }
}
