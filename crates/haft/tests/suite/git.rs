use std::{
    net::TcpListener,
    os::fd::OwnedFd,
    process::Command,
    sync::{Arc, Mutex},
};

use haft::{
    Call,
    ErrorKind::*,
    policy::{Answer, Ask, Verdict},
};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, sandboxed};

fn repository(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    folder.git("init -q -b main");
    for setting in ["user.name test", "user.email test@example.com", "commit.gpgsign false"] {
        folder.git(&format!("config {setting}"));
    }
    folder.git("add .");
    folder.git("commit -qm first --allow-empty");
    folder
}

#[test]
async fn committing_everything_leaves_out_what_is_hidden() {
    let folder = repository(&[(".gitignore", "ignored\n"), ("test.pem", "whole\n")]);
    for path in [".env", "a b/.env.local", "ignored", "new"].iter() {
        folder.put(path, "x");
    }
    let runtime = sandboxed(folder.builder());
    runtime.ok("git", json!({"command": "add", "args": "-A"})).await;
    runtime.ok("git", json!({"command": "commit", "message": "--amend $(id)"})).await;
    assert_eq!(folder.git("ls-files"), ".gitignore\nnew\ntest.pem\n");
    assert_eq!(
        (&*folder.git("show HEAD:test.pem"), &*folder.git("log --format=%s")),
        ("whole\n", "--amend $(id)\nfirst\n")
    );
    // With no message, git would open an editor.
    runtime
        .fails(Failed, "git", json!("commit --allow-empty"))
        .await
        .because("empty commit message");
    runtime
        .ok(
            "bash",
            json!("git checkout -qb topic && git mv new newer && git stash -q && git stash pop -q"),
        )
        .await;
}

#[test]
async fn a_linked_worktree_can_commit_but_not_configure() {
    let main = repository(&[("f", "1")]);
    main.git("worktree add -q ../linked");
    let runtime = sandboxed(main.builder().workspace(main.beside("linked")));
    runtime.ok("bash", json!("echo 2 > f && git commit -qam second")).await;
    assert_eq!(main.git("show linked:f"), "2\n");
    for path in
        ["../w/.git/config", "../w/.git/hooks/x", "../w/.git/worktrees/linked/commondir", ".git"]
    {
        runtime
            .fails(Failed, "bash", json!(format!("echo x >> {path}")))
            .await
            .because("The sandbox protects");
    }
    runtime
        .fails(Failed, "bash", json!("echo x >> ../w/f"))
        .await
        .because("outside what the sandbox");
}

#[test]
async fn a_new_repository_needs_no_approval() {
    let folder = Folder::with(&[("f", ""), (".env", "x")]);
    let runtime = sandboxed(folder.builder());
    let command = "git init -q && git config user.name test && git config user.email test@example.com && git add -A";
    runtime.ok("bash", json!(command)).await;
    assert_eq!(folder.git("ls-files"), "f\n");
}

#[test]
async fn arguments_cannot_make_a_safe_command_dangerous() {
    let folder = repository(&[("f", "")]);
    let runtime = sandboxed(folder.builder());
    let explain = |command: &str, args: &str| {
        runtime.explain(Call::new("git", json!({"command": command, "args": args})))
    };
    for (command, args, expected, reason) in [
        ("log", "--oneline -1 '; touch x'", Verdict::Allow, "the default"),
        ("checkout", "-b topic", Verdict::Allow, "the default"),
        ("restore", "--staged f", Verdict::Allow, "the default"),
        ("checkout", "-b topic origin/main", Verdict::Allow, "the default"),
        ("checkout", "f", Verdict::Allow, "the default"),
        ("reset", "--har", Verdict::Allow, "the default"),
        ("branch", "-D topic", Verdict::Allow, "the default"),
        ("push", "--forc", Verdict::Ask, "git push"),
    ] {
        let explanation = explain(command, args).await.unwrap();
        assert_eq!(explanation.decision, expected, "{command} {args}");
        assert_has(explanation.reasons.concat(), reason);
    }
    for (command, args, reason) in [
        ("fetch", "--upload-pa=id .", "`--upload-pa=id` would run a program"),
        ("diff", "--output f", "`--output` would run a program or write a file"),
        ("rebase", "-ix id", "`-ix` would run a program"),
        ("-c", "alias.x=!id x", "Unknown git command `-c`"),
    ] {
        assert_has(explain(command, args).await.unwrap_err().message(), reason);
    }
}

#[test]
async fn a_remote_works_once_approved() {
    let folder = repository(&[("f", "1")]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let base = folder.beside("");
    folder.git("init -q --bare -b main ../remote.git");
    folder.git(&format!("remote add origin git://127.0.0.1:{port}/remote.git"));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().map(OwnedFd::from) {
            let mut daemon = Command::new("git");
            daemon.args([
                "daemon",
                "--inetd",
                "--export-all",
                "--enable=receive-pack",
                &format!("--base-path={base}"),
            ]);
            _ = daemon.stdin(stream.try_clone().unwrap()).stdout(stream).status();
        }
    });
    let unattended = sandboxed(folder.builder());
    assert_has(
        unattended.fails(ApprovalRequired, "git", json!("fetch")).await,
        &format!("net(localhost:{port})"),
    );

    let asks = Arc::new(Mutex::new(Vec::new()));
    let log = asks.clone();
    let approver = move |ask: Ask| {
        log.lock().unwrap().push(ask.reasons().join(" "));
        async { Answer::Approve }
    };
    let runtime = sandboxed(folder.builder().approver(approver));
    runtime.ok("git", json!({"command": "push", "args": ["-u", "origin", "main"]})).await;
    assert_eq!(folder.git("config branch.main.remote"), "origin\n");
    assert!(matches!(&asks.lock().unwrap()[..], [one] if one.contains("git push")));

    folder.git("clone -q ../remote.git ../clone");
    folder.put("../clone/f", "2");
    folder.git("-C ../clone commit -qam second");
    folder.git("-C ../clone push -q");
    runtime.ok("git", json!("fetch")).await;
    runtime.ok("git", json!("pull --ff-only")).await;
    assert_eq!(folder.text("f"), "2");
}

#[test]
async fn a_hidden_path_that_is_tracked_is_never_committed_as_changed() {
    let folder = repository(&[("private/t", "1"), ("k.txt", "1"), ("f", "1")]);
    // Git reads a file again if it was changed in the moment that the index was written.
    let old = std::fs::File::options().write(true).open(folder.path("private/t")).unwrap();
    old.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
    folder.git("status");
    let runtime = sandboxed(folder.builder().deny("read(private/**)"));
    runtime.ok("bash", json!("echo 2 > f; git add -A; git commit -qm second")).await;

    folder.put("k.txt", "changed");
    let runtime = sandboxed(folder.builder().deny("read(k.txt)"));
    assert_has(runtime.fails(Failed, "bash", json!("echo 3 > f; git add -A")).await, "':!k.txt'");
    runtime.ok("bash", json!("git add -A -- . ':!k.txt' && git commit -qm third")).await;
    assert_eq!(folder.git("diff --name-only HEAD~2 HEAD"), "f\n");
}
