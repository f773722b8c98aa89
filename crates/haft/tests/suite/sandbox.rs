//! What a command can reach on the disk.

use haft::{
    Call,
    ErrorKind::*,
    Runtime,
    exec::{Local, Settings},
    policy::{Answer, Mode},
};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, approves_beforehand, assert_has, failed, sandboxed},
    harness::require_program,
};

// What a program says of each way in which the sandbox stops it.
const DENIED: &str = "Permission denied";
const MISSING: &str = "No such file or directory";
const READ_ONLY: &str = "Read-only file system";

/// Tries each command, which must fail with the words beside it.
async fn all_fail(runtime: &Runtime, attempts: &[(&str, &str)]) {
    for (command, reason) in attempts {
        let text = runtime.fails(Failed, "bash", json!(command)).await;
        assert!(text.contains(reason) && !text.contains("HIDDEN"), "{command}: {text}");
    }
}

#[test]
async fn a_command_sees_the_workspace_as_it_is() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder());
    assert_eq!(runtime.call(Call::new("bash", "ls -A")).await.data().unwrap()["output"], "");
    let own = format!("own-{}", std::process::id());
    let write = format!("pwd; echo 0 > $TMPDIR/a; echo 1 > /tmp/{own}; echo 2 > /dev/shm/{own}");
    assert_eq!(runtime.ok("bash", json!(write)).await.trim(), folder.root.to_str().unwrap());
    let read = format!("cat $TMPDIR/a /tmp/{own} /dev/shm/{own} <(echo 3) > /dev/stdout");
    assert_eq!(runtime.ok("bash", json!(read)).await, "0\n1\n2\n3\n");
    let stranger = Call::new("bash", format!("cat /tmp/{own}")).with_caller("other");
    let stranger = runtime.call(stranger).await;
    failed(Failed, &stranger).because(MISSING);
    assert_eq!(folder.snapshot().len(), 1);
}

#[test]
async fn a_write_outside_names_the_grant_that_allows_it() {
    let folder = Folder::with(&[("../other/f", "HIDDEN")]);
    let runtime = sandboxed(folder.builder().approver(|_| async { Answer::Approve }));
    let before = folder.snapshot();
    let other = folder.beside("other");
    all_fail(
        &runtime,
        &[
            ("cat ../other/f", MISSING),
            ("touch ../new", READ_ONLY),
            ("touch /etc/haft", READ_ONLY),
            ("chmod u+r /usr/bin/env", READ_ONLY),
            ("touch ~/haft", READ_ONLY),
            ("true >> /proc/sys/vm/swappiness", READ_ONLY),
        ],
    )
    .await;
    assert_eq!(folder.snapshot(), before);

    let command = format!("echo x > {other}/new");
    assert_has(
        runtime.fails(Failed, "bash", json!(command)).await,
        &format!("allow_write: [\"{other}\"]"),
    );
    runtime.ok("bash", json!({"command": command, "allow_write": [other]})).await;
    assert_eq!(folder.text("../other/new"), "x\n");
    runtime.fails(Failed, "bash", json!(command)).await.because("outside what the sandbox grants");
}

#[test]
async fn a_command_can_make_no_namespace_and_undo_no_mount() {
    require_program("unshare");
    require_program("umount");
    let folder = Folder::with(&[("k.txt", "HIDDEN")]);
    let runtime = sandboxed(folder.builder().deny("read(k.txt)"));
    let before = folder.snapshot();
    let attempts =
        [("unshare -Um true", "Function not implemented"), ("umount k.txt; cat k.txt", DENIED)];
    all_fail(&runtime, &attempts).await;
    assert_eq!(folder.snapshot(), before);
}

#[test]
async fn what_the_policy_hides_no_program_can_open() {
    let files = [
        ("k.txt", "HIDDEN"),
        ("app/.env", "HIDDEN"),
        ("vault/a", "HIDDEN"),
        ("conf/deep/db", "HIDDEN"),
        ("app/f", ""),
    ];
    let folder = Folder::with(&files);
    folder.link("link", "k.txt");
    let builder =
        folder.builder().deny("read(k.txt)").ask("read(vault/**)").deny("read(conf/deep/db)");
    let runtime = sandboxed(builder);
    let before = folder.snapshot();
    let attempts = [
        ("cat k.txt", DENIED),
        ("cat link", DENIED),
        ("cat /proc/self/root$PWD/k.txt", DENIED),
        ("cat /proc/$PPID/root$PWD/k.txt", "k.txt"),
        ("grep -r HIDDEN .", "Passed over"),
        ("echo x > k.txt", DENIED),
        ("rm k.txt", DENIED),
        ("mv k.txt x", DENIED),
        ("ln k.txt x && cat x", "cross-device link"),
        ("chmod 777 k.txt; cat k.txt", DENIED),
        ("mv conf other", DENIED),
        ("mv conf/deep other", DENIED),
    ];
    all_fail(&runtime, &attempts).await;
    for command in ["sh -c 'exec 3< app/.env'", "mv app node_modules", "rm app/.env", "cat vault/a"]
    {
        runtime.fails(ApprovalRequired, "bash", json!(command)).await.because("needs approval");
    }
    assert_eq!(folder.snapshot(), before);
    // A secret file stays one in any folder, so that can move.
    runtime.ok("bash", json!("ln app/f g && rm g && mv app web")).await;
    runtime.fails(ApprovalRequired, "bash", json!("cat web/.env")).await.because("a secret file");
    assert_has(runtime.fails(Failed, "bash", json!("cat k.txt")).await, "`read(k.txt)`");
}

#[test]
async fn what_the_policy_protects_no_program_can_change() {
    let folder = Folder::with(&[
        ("conf/haft.toml", "1"),
        (".envrc", "1"),
        ("Cargo.lock", "1"),
        ("state/x", "HIDDEN"),
    ]);
    folder.git("init -q");
    folder.link("alias.toml", "conf/haft.toml");
    let builder = folder
        .builder()
        .seal(folder.path("alias.toml"))
        .state_dir(folder.path("state"))
        .ask("write(*.lock)");
    let runtime = sandboxed(builder.approver(approves_beforehand));
    for (path, kind, reason) in [
        ("conf/haft.toml", Failed, "haft's own configuration"),
        ("alias.toml", Failed, "haft's own configuration"),
        (".envrc", ApprovalRequired, "run code"),
        ("Cargo.lock", ApprovalRequired, "write(*.lock)"),
        (".git/hooks/pre-commit", Failed, "The sandbox protects"),
        ("state/x", Failed, "haft's own state folder"),
    ] {
        for command in [format!("echo x >> {path}"), format!("echo x > new; mv -f new {path}")] {
            runtime.fails(kind, "bash", json!(command)).await.because(reason);
        }
    }
    runtime.fails(Failed, "bash", json!("echo x >> .git/config")).await.because("sandbox protects");
    runtime
        .fails(ApprovalRequired, "bash", json!("mv -f new .git/config"))
        .await
        .because("run code");
    all_fail(
        &runtime,
        &[("mv .git old", DENIED), ("mv conf old", DENIED), ("cat state/x", DENIED)],
    )
    .await;
    runtime
        .fails(Denied, "bash", json!({"command": "true", "allow_write": ["conf/haft.toml"]}))
        .await
        .because("haft's own configuration");
    runtime
        .fails(Failed, "bash", json!({"command": "echo x > conf/haft.toml", "allow_write": ["/"]}))
        .await
        .because("haft's own configuration");
    assert_eq!(runtime.ok("bash", json!("cat conf/haft.toml .envrc Cargo.lock")).await, "111");

    runtime
        .ok("bash", json!({"command": "sed -i s/1/2/ Cargo.lock", "allow_write": ["Cargo.lock"]}))
        .await;
    runtime.ok("bash", json!("rm -rf .git")).await;
    assert!(folder.text("Cargo.lock") == "2" && !folder.has(".git"));
}

#[test]
async fn a_command_can_plant_nothing_by_any_route() {
    let folder = Folder::with(&[(".env", "HIDDEN")]);
    folder.git("init -q --template=");
    let builder = || folder.builder().state_dir(folder.beside("state"));
    let runtime = sandboxed(builder());
    for command in [
        "echo x > .mcp.json",
        "ln -s x .envrc",
        "touch x; ln x .envrc",
        "mkdir -p .vscode; touch .vscode/tasks.json",
        "mkdir -p d; touch d/settings.json; mv d .claude",
        "ln -s d .claude",
        "mkdir -p node_modules/a; touch node_modules/a/.envrc; mv node_modules/a a",
    ] {
        runtime.fails(ApprovalRequired, "bash", json!(command)).await.because("run code");
    }
    for command in [
        "mkdir .git/hooks",
        "echo /x > .git/commondir",
        "git init -q new; echo x > new/.git/hooks/pre-commit",
        "mkdir -p g/hooks other; touch g/hooks/pre-commit; mv g other/.git",
    ] {
        runtime.fails(Failed, "bash", json!(command)).await.because("The sandbox protects");
    }
    for path in [".mcp.json", ".envrc", ".vscode/tasks.json", ".claude", "a", "other/.git"] {
        assert!(!folder.has(path), "{path}");
    }
    assert!(!folder.has(".git/hooks") && !folder.has(".git/commondir"));

    let forge =
        "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin < /dev/null),.env";
    assert_has(runtime.ok("bash", json!(forge)).await, "index");
    builder().build().unwrap().fails(Denied, "read", json!(".env")).await.because("a secret file");
}

#[test]
async fn a_forged_git_file_opens_no_other_repository() {
    let folder = Folder::new();
    let other = Folder::new();
    other.git("init -q");
    let runtime = sandboxed(folder.builder());
    let forged = format!("gitdir: {}", other.path(".git").display());
    assert_has(runtime.ok("bash", json!(format!("echo {forged} > .git"))).await, "protects `.git`");
    assert_eq!(folder.text(".git"), "");
    folder.put(".git", forged);
    all_fail(&runtime, &[("git status", "not a git repository")]).await;
}

#[test]
async fn modes_rules_and_settings_shape_the_sandbox() {
    let folder = Folder::with(&[
        ("out/f", ""),
        ("../notes/n", "note"),
        ("../notes/.env", "HIDDEN"),
        ("../sdk/s", "sdk"),
    ]);
    let settings = Settings::new()
        .read(folder.beside("sdk"))
        .env("LEVEL", "3")
        .pass_env("CARGO_PKG_NAME")
        .shell("sh");
    let builder =
        folder.builder().mode(Mode::ReadOnly).allow("write(out/**)").allow("read(../notes/**)");
    let runtime = sandboxed(builder.sandbox(settings));
    let command = "cat ../notes/n ../sdk/s; echo $0 $LEVEL $CARGO_PKG_NAME $CARGO_PKG_VERSION; touch out/g $TMPDIR/x";
    assert_eq!(
        runtime.ok("bash", json!(command)).await,
        "notesdksh 3 haft\n[Files: created out/g.]"
    );
    all_fail(
        &runtime,
        &[("touch f", READ_ONLY), ("touch ../notes/n", READ_ONLY), ("touch ../sdk/s", READ_ONLY)],
    )
    .await;
    runtime.fails(ApprovalRequired, "bash", json!("cat ../notes/.env")).await.because("a secret");
}

#[test]
async fn without_a_sandbox_every_command_asks() {
    let folder = Folder::new();
    let builder =
        || folder.builder().tool(haft::tools::bash).executor(Local::new()).allow("run(*)");
    assert_has(
        builder().build().unwrap().fails(ApprovalRequired, "bash", json!("echo a")).await,
        "`unsandboxed(echo a)`",
    );
    assert_eq!(
        builder().allow("unsandboxed(echo a)").build().unwrap().ok("bash", json!("echo a")).await,
        "a\n"
    );
}

#[test]
async fn one_command_cannot_unlock_anything_for_the_next() {
    let folder = Folder::with(&[("app/.env", "HIDDEN")]);
    folder.git("init -q");
    let runtime = sandboxed(folder.builder());
    runtime.ok("bash", json!("rm .git/HEAD; chmod 300 app")).await;
    all_fail(&runtime, &[("echo x >> .git/config", DENIED)]).await;
    // Root can list it all the same, and so is asked about the file.
    let moved = runtime.call(Call::new("bash", "mv app node_modules; cat node_modules/.env")).await;
    assert!(!moved.text().contains("HIDDEN") && folder.has("app"), "{}", moved.text());
    let unlock = json!("chmod 700 app; cat app/.env");
    runtime.fails(ApprovalRequired, "bash", unlock).await.because("a secret file");
    folder.set_mode("app", 0o700);
}

#[test]
async fn a_secret_that_is_replaced_between_commands_is_hidden_again() {
    let folder = Folder::with(&[(".env", "HIDDEN")]);
    let runtime = sandboxed(folder.builder());
    for _ in 0..3 {
        runtime.fails(ApprovalRequired, "bash", json!("cat .env")).await.because("a secret file");
        folder.put("new", "HIDDEN");
        std::fs::rename(folder.path("new"), folder.path(".env")).unwrap();
    }
}
