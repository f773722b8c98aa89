//! File tools, web tools and commands all see the same files and the same servers.

use serde_json::json;

use crate::{
    fixture::{assert_has, error_of, text_of},
    harness::{require_program, skip},
    project::{GUARDED, Way, each},
};

#[test]
fn there_is_one_tmp_and_it_is_the_callers_own() {
    each(&[Way::Plain, Way::Ordinary, Way::Bare], "mkdir ../other", |project| {
        let folder = format!("/tmp/haft-test-{}-{:?}", std::process::id(), project.way);
        project.ok("write", json!({"path": format!("{folder}/r.sh"), "content": "#!/bin/sh\necho made > ${0%/*}/s\n"}));
        project.bash(&format!("chmod +x {folder}/r.sh && {folder}/r.sh"));
        assert_has(project.ok("read", json!({"path": format!("{folder}/s")})), "made");
        project.ok("edit", json!({"path": format!("{folder}/s"), "old": "made", "new": "edited"}));
        assert_has(
            project.ok("grep", json!({"pattern": "edited", "path": folder})),
            &format!("{folder}/s"),
        );
        assert_eq!(
            project.ok("bash", json!({"command": "pwd -P; cat s", "cwd": folder})),
            format!("{folder}\nedited\n")
        );
        assert_has(project.undo(), &format!("{folder}/s"));

        let made = project.bash("mktemp");
        project.ok("write", json!({"path": made.trim(), "content": "filled\n"}));
        assert_eq!(project.bash(&format!("cat {}", made.trim())), "filled\n");

        assert!(!std::path::Path::new(&folder).exists());
        let other =
            project.home.haft(&["call", "bash", &format!("ls {folder}"), "--root", "../other"]);
        other.assert_failed(1, "No such file");
    });
}

#[test]
fn a_link_in_tmp_leads_file_tools_to_nothing_that_is_closed() {
    each(&GUARDED, "echo private > ../notes; echo KEY=1 > .env", |project| {
        project.bash(
            "ln -s ~/notes /tmp/to-notes; ln -s $PWD/.env /tmp/to-env; ln -s ~/new /tmp/to-new",
        );
        project.call("read", json!({"path": "/tmp/to-notes"})).assert_failed(1, "approval");
        project.call("read", json!({"path": "/tmp/to-env"})).assert_failed(1, "secret file");
        project
            .call("write", json!({"path": "/tmp/to-new", "content": "x"}))
            .assert_failed(1, "approval");
    });
}

#[test]
fn a_file_in_the_machines_tmp_is_asked_for_even_after_a_command_has_had_it() {
    each(&GUARDED, "", |project| {
        let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        std::fs::write(&file, "the user's").unwrap();
        let cat = format!("cat {}", file.path().display());
        let granted = json!({"command": cat, "allow_read": [file.path()]});
        project.approve(&project.call("bash", granted.clone()));
        assert_has(project.ok("bash", granted), "the user's");

        project.refused(&cat, "failed", "allow_read");
        project.approve(&project.call("read", json!({"path": file.path()})));
        assert_has(project.ok("read", json!({"path": file.path()})), "the user's");
    });
}

#[test]
fn file_tools_read_what_commands_may() {
    let script =
        "mkdir -p ~/.cargo/registry/src/a; echo 'fn words() {}' > ~/.cargo/registry/src/a/lib.rs
        echo 'words = 1' > ~/.cargo/credentials.toml";
    each(&GUARDED, script, |project| {
        assert_has(
            project.ok("read", json!({"path": "/usr/include/stdio.h", "limit": 400})),
            "FILE",
        );
        assert_has(
            project.ok("read", json!({"path": "~/.cargo/registry/src/a/lib.rs"})),
            "fn words",
        );
        let found = project.ok("grep", json!({"pattern": "words", "path": "~/.cargo"}));
        assert!(found.contains("fn words") && !found.contains("words = 1"), "{found}");
        project.call("read", json!({"path": "/etc/shadow"})).assert_failed(1, "haft: ");
        let write = json!({"path": "~/.cargo/registry/src/a/new.rs", "content": ""});
        project.call("write", write).assert_failed(1, "approval");
    });
}

#[test]
fn a_jobs_server_is_announced_fetched_and_published_while_it_runs() {
    require_program("python3");
    each(&GUARDED, "echo hello > page.txt", |project| {
        let mut client = project.serve_with_forms();
        let command =
            "until [ -e go ]; do sleep 0.01; done; python3 -m http.server 0 --bind 127.0.0.1";
        client.call("bash", json!({"command": command, "background": true}));
        project.sh("touch go");
        let started = client.call("job", json!({"until": "Serving"}));
        let (_, port) = text_of(&started).split_once("port ").unwrap();
        let port: u16 = port.split(' ').next().unwrap().parse().unwrap();
        assert_has(text_of(&started).rsplit_once('[').unwrap().1, &port.to_string());

        let url = format!("http://localhost:{port}/page.txt");
        assert_has(text_of(&client.call("fetch", json!({"url": url}))), "hello");
        let users = || std::net::TcpStream::connect(("127.0.0.1", port));
        if project.way == Way::Plain && project.home.has_namespaces() {
            assert!(users().is_err());
            let (questions, _) =
                client.call_answering("job", json!({"action": "expose"}), "approve");
            assert_eq!(questions.len(), 1, "{questions:?}");
        }
        users().unwrap();
    });
}

#[test]
fn a_file_that_is_mounted_by_itself_can_be_edited() {
    require_program("unshare");
    each(&[Way::Plain], "echo old > ../real; touch mounted", |project| {
        if !project.home.has_namespaces() {
            skip("nothing can be mounted");
        }
        let edit = format!("{} call edit path=mounted old=old new=new", crate::fixture::HAFT);
        project.sh(&format!("unshare -rm sh -c 'mount --bind ../real mounted && {edit}'"));
        assert_eq!(project.home.text("../real").unwrap(), "new\n");
    });
}

#[test]
fn tools_that_are_always_denied_are_not_offered() {
    each(&[Way::Plain], "", |project| {
        let mut client = project.serve();
        let names = |client: &mut crate::fixture::Client| {
            let listed = client.reply_to("tools/list", json!({}))["tools"].take();
            Vec::from_iter(listed.as_array().unwrap().iter().map(|it| it["name"].to_string()))
                .join(" ")
        };
        let all = names(&mut client);
        project.configure("mode = 'read-only'\npolicy.deny = ['tool(fetch)']");
        let fewer = names(&mut client);
        for (name, stays) in
            [("read", true), ("bash", true), ("write", false), ("edit", false), ("fetch", false)]
        {
            assert_has(&all, &format!("\"{name}\""));
            assert_eq!(fewer.contains(&format!("\"{name}\"")), stays, "{name} in {fewer}");
        }
        let write = client.reply_to(
            "tools/call",
            json!({"name": "write", "arguments": {"path": "a", "content": ""}}),
        );
        assert_eq!(error_of(&write), Some("denied"));
    });
}
