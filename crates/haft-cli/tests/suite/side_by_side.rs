//! The user, jobs and other agents at work beside a call. Nobody loses a write or is undone for another.

use serde_json::json;

use crate::{
    fixture::{assert_error, assert_has, error_of, text_of},
    project::{ALL, HEARD, Way, each},
};

#[test]
fn what_the_user_saves_during_a_test_run_is_not_undone() {
    each(&ALL, "echo old > code; echo old > notes", |project| {
        let mut client = project.serve();
        client.call("edit", json!({"path": "code", "old": "old", "new": "new"}));
        client.start_command("echo began; until [ -e fresh ]; do sleep 0.01; done");
        project.sh("echo mine > notes; echo mine > fresh");
        client.receive();

        let undone = client.call("undo", json!({}));
        if project.way == Way::Unheard {
            assert_error(&undone, "conflict", "restored notes; removed fresh");
        } else {
            assert_has(text_of(&undone), "restored code.");
            assert_eq!(project.sh("cat code"), "old\n");
        }
        assert_eq!(project.sh("cat notes fresh"), "mine\nmine\n");
    });
}

#[test]
fn what_the_user_does_later_to_a_file_that_the_command_wrote_is_not_its_work() {
    each(&HEARD, "echo old > code", |project| {
        let mut client = project.serve();
        let command =
            "echo new > code; sleep 0.5; echo began; until [ -e fresh ]; do sleep 0.01; done";
        client.start_command(command);
        project.sh("echo mine >> code; touch fresh");
        client.receive();
        assert_error(&client.call("undo", json!({})), "conflict", "code changed since");
    });
}

#[test]
fn a_jobs_log_is_no_part_of_another_command() {
    each(&HEARD, "echo old > code", |project| {
        let mut client = project.serve();
        let server =
            "exec >> server.out; while :; do echo line; echo line >> access.log; sleep 0.002; done";
        client.call("bash", json!({"command": server, "background": true}));
        let sed = client.call("bash", json!({"command": "sleep 0.1; sed -i s/old/new/ code"}));
        assert_eq!(text_of(&sed), "[Files: modified code.]");
        let length = project.sh("cat server.out").len();
        assert_has(project.undo_through(&mut client), "restored code.");
        assert!(project.sh("cat server.out").len() >= length);

        let write = client
            .call("edit", json!({"path": "server.out", "old": "line", "new": "", "all": true}));
        assert_error(&write, "conflict", "has it open for writing");
    });
}

#[test]
fn each_server_undoes_its_own_change() {
    each(&ALL, "", |project| {
        let mut one = project.serve();
        let mut other = project.serve();
        one.call("write", json!({"path": "x", "content": ""}));
        other.call("write", json!({"path": "y", "content": ""}));
        project.undo_through(&mut one);
        assert_eq!(project.sh("ls"), "y\n");
        assert_error(
            &one.call("undo", json!({})),
            "not_found",
            "The last change outside it is write",
        );
    });
}

#[test]
fn a_command_and_an_edit_that_are_sent_together_lose_nothing() {
    each(&ALL, "", |project| {
        let mut client = project.serve();
        for command in ["sed -i s/first/FIRST/ f", "echo FIRST >> f"].repeat(4) {
            project
                .home
                .put("f", &format!("first\n{}last\n", "filler filler filler\n".repeat(100_000)));
            client.begin("tools/call", json!({"name": "bash", "arguments": {"command": command}}));
            let edit = json!({"path": "f", "old": "last", "new": "LAST"});
            client.begin("tools/call", json!({"name": "edit", "arguments": edit}));
            let results = [client.receive(), client.receive()];
            let text = project.home.text("f").unwrap();
            let has_conflict = results.iter().any(|it| error_of(&it["result"]) == Some("conflict"));
            assert!(
                has_conflict || (text.contains("FIRST") && text.contains("LAST")),
                "{results:?}"
            );
        }
    });
}

#[test]
fn a_slow_command_that_writes_over_an_edit_is_a_conflict() {
    each(&ALL, "", |project| {
        let mut client = project.serve();
        for new in ["${old/one/ONE}", "$old"] {
            project.home.put("f", "one\ntwo\n");
            let command = format!(
                "old=$(cat f); echo read; until grep -q TWO f; do sleep 0.01; done; echo \"{new}\" > f"
            );
            client.start_command(&command);
            project.ok("edit", json!({"path": "f", "old": "two", "new": "TWO"}));
            assert_error(
                &client.receive()["result"],
                "conflict",
                "wrote over an edit that was made to f",
            );
        }
    });
}

#[test]
fn a_command_is_not_undone_unseen_if_another_call_wrote_to_its_open_file() {
    for (tool, arguments) in [
        ("bash", json!({"command": "echo quick >> f"})),
        ("write", json!({"path": "f", "content": "quick\n", "append": true})),
    ] {
        each(&HEARD, "echo start > f", |project| {
            let mut client = project.serve();
            let slow =
                "exec 3>> f; echo began; until grep -q quick f; do sleep 0.01; done; echo slow >&3";
            client.start_command(slow);
            project.ok(tool, arguments.clone());
            assert_eq!(error_of(&client.receive()["result"]), None);

            assert_error(&client.call("undo", json!({})), "conflict", "may be someone else's work");
            assert_eq!(project.sh("cat f"), "start\nquick\nslow\n");
        });
    }
}

#[test]
fn appends_through_two_servers_are_undone_one_by_one() {
    for uses_commands in [false, true] {
        each(if uses_commands { &HEARD } else { &ALL }, "echo start > f", |project| {
            let mut clients = [project.serve(), project.serve()];
            for round in 0..10 {
                for (index, client) in clients.iter_mut().enumerate() {
                    let line = format!("{round}.{index}");
                    client.begin("tools/call", if uses_commands && (round + index) % 3 > 0 {
                        json!({"name": "bash", "arguments": {"command": format!("echo {line} >> f")}})
                    } else {
                        json!({"name": "write", "arguments": {"path": "f", "content": line + "\n", "append": true}})
                    });
                }
                for client in &mut clients {
                    assert_eq!(error_of(&client.receive()["result"]), None);
                }
            }
            for left in (1..=20).rev() {
                assert_eq!(project.home.text("f").unwrap().lines().count(), left + 1);
                project.undo();
            }
            assert_eq!(project.sh("cat f"), "start\n");
        });
    }
}
