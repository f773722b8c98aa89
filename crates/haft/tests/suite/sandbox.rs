//! What a command can reach on the disk.

use haft::{
    Call,
    ErrorKind::*,
    Runtime,
    exec::{Local, Settings},
    policy::{Answer, Mode},
};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, sandboxed};

/// Tries each command, of which none may succeed.
async fn all_fail(runtime: &Runtime, commands: &[&str]) {
    for command in commands {
        let text = runtime.fails(Failed, "bash", json!(command)).await;
        assert!(!text.contains("HIDDEN"), "{command}: {text}");
    }
}

#[tokio::test]
async fn a_command_sees_the_workspace_as_it_is() {
    let folder = Folder::new();
    let Some(runtime) = sandboxed(folder.builder()) else { return };
    assert_eq!(runtime.call(Call::new("bash", "ls -A")).await.data().unwrap()["output"], "");
    assert_eq!(
        runtime.ok("bash", json!("pwd; echo 1 > $TMPDIR/own; echo 2 > /dev/shm/own")).await.trim(),
        folder.root.to_str().unwrap()
    );
    assert_eq!(
        runtime.ok("bash", json!("cat /tmp/own /dev/shm/own <(echo 3) > /dev/stdout")).await,
        "1\n2\n3\n"
    );
    assert!(!runtime.call(Call::new("bash", "cat /tmp/own").with_caller("other")).await.is_ok());
    assert_eq!(folder.snapshot().len(), 1);
}

#[tokio::test]
async fn a_write_outside_names_the_grant_that_allows_it() {
    let folder = Folder::with(&[("../other/f", "HIDDEN")]);
    let Some(runtime) = sandboxed(folder.builder().approver(|_| async { Answer::Approve })) else {
        return;
    };
    let before = folder.snapshot();
    let other = folder.beside("other");
    all_fail(
        &runtime,
        &[
            "cat ../other/f",
            "touch ../new",
            "touch /etc/haft",
            "chmod 777 /usr/bin/env",
            "touch ~/haft",
            "echo 1 > /proc/sys/vm/swappiness",
            "unshare -Um true",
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
    runtime.fails(Failed, "bash", json!(command)).await;
}

#[tokio::test]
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
    let Some(runtime) = sandboxed(builder) else { return };
    let before = folder.snapshot();
    let attempts = [
        "cat k.txt",
        "cat link",
        "sh -c 'exec 3< app/.env'",
        "cat vault/a",
        "cat /proc/self/root$PWD/k.txt",
        "cat /proc/1/root$PWD/k.txt",
        "grep -r HIDDEN .",
        "echo x > k.txt",
        "rm k.txt",
        "mv k.txt x",
        "ln k.txt x && cat x",
        "chmod 777 k.txt; cat k.txt",
        "mv conf other",
        "mv conf/deep other",
        "mv app node_modules",
        "umount k.txt; cat k.txt",
    ];
    all_fail(&runtime, &attempts).await;
    assert_eq!(folder.snapshot(), before);
    // The folders that are held in place are no boundary to other files.
    runtime.ok("bash", json!("ln app/f g && rm g")).await;
    assert_has(runtime.fails(Failed, "bash", json!("cat k.txt")).await, "`read(k.txt)`");
}

#[tokio::test]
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
    let Some(runtime) = sandboxed(builder.approver(|_| async { Answer::Approve })) else { return };
    for path in [
        "conf/haft.toml",
        "alias.toml",
        ".envrc",
        "Cargo.lock",
        ".git/config",
        ".git/hooks/pre-commit",
        "state/x",
    ] {
        all_fail(
            &runtime,
            &[&format!("echo x >> {path}"), &format!("echo x > new; mv -f new {path}")],
        )
        .await;
    }
    all_fail(&runtime, &["mv .git old", "mv conf old", "cat state/x"]).await;
    runtime
        .fails(Denied, "bash", json!({"command": "true", "allow_write": ["conf/haft.toml"]}))
        .await;
    runtime
        .fails(Failed, "bash", json!({"command": "echo x > conf/haft.toml", "allow_write": ["/"]}))
        .await;
    assert_eq!(runtime.ok("bash", json!("cat conf/haft.toml .envrc Cargo.lock")).await, "111");

    runtime
        .ok("bash", json!({"command": "sed -i s/1/2/ Cargo.lock", "allow_write": ["Cargo.lock"]}))
        .await;
    runtime.ok("bash", json!("rm -rf .git")).await;
    assert!(folder.text("Cargo.lock") == "2" && !folder.has(".git"));
}

#[tokio::test]
async fn what_a_command_plants_is_reported_or_set_aside() {
    let folder = Folder::with(&[(".env", "HIDDEN")]);
    folder.git("init -q --template=");
    let builder = || folder.builder().state_dir(folder.beside("state"));
    let Some(runtime) = sandboxed(builder()) else { return };
    assert_has(
        runtime.ok("bash", json!("echo x > .mcp.json; ln -s x .envrc")).await,
        "created .envrc and .mcp.json",
    );
    let text = runtime
        .ok(
            "bash",
            json!("mkdir .git/hooks; echo x > .git/hooks/pre-commit; echo /x > .git/commondir"),
        )
        .await;
    assert_has(text, "Set aside");
    assert!(!folder.has(".git/hooks") && !folder.has(".git/commondir"));

    let forge =
        "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin < /dev/null),.env";
    assert_has(runtime.ok("bash", json!(forge)).await, "index");
    builder().build().unwrap().fails(Denied, "read", json!(".env")).await;
}

#[tokio::test]
async fn a_forged_git_file_opens_no_other_repository() {
    let folder = Folder::new();
    let other = Folder::new();
    other.git("init -q");
    let Some(runtime) = sandboxed(folder.builder()) else { return };
    runtime
        .ok("bash", json!(format!("echo gitdir: {} > .git", other.path(".git").display())))
        .await;
    all_fail(&runtime, &["git status"]).await;
}

#[tokio::test]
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
    let Some(runtime) = sandboxed(builder.sandbox(settings)) else { return };
    let command = "cat ../notes/n ../sdk/s; echo $0 $LEVEL $CARGO_PKG_NAME $CARGO_PKG_VERSION; touch out/g /tmp/x";
    assert_eq!(
        runtime.ok("bash", json!(command)).await,
        "notesdksh 3 haft\n[Files: created out/g.]"
    );
    all_fail(&runtime, &["touch f", "touch ../notes/n", "touch ../sdk/s", "cat ../notes/.env"])
        .await;
}

#[tokio::test]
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

#[tokio::test]
async fn one_command_cannot_unlock_anything_for_the_next() {
    let folder = Folder::with(&[("app/.env", "HIDDEN")]);
    folder.git("init -q");
    let Some(runtime) = sandboxed(folder.builder()) else { return };
    runtime.ok("bash", json!("rm .git/HEAD; chmod 300 app")).await;
    all_fail(&runtime, &["echo x >> .git/config", "chmod 700 app; cat app/.env"]).await;
    folder.set_mode("app", 0o700);
}

#[tokio::test]
async fn a_secret_that_is_replaced_between_commands_is_hidden_again() {
    let folder = Folder::with(&[(".env", "HIDDEN")]);
    let Some(runtime) = sandboxed(folder.builder()) else { return };
    for _ in 0..3 {
        all_fail(&runtime, &["cat .env"]).await;
        folder.put("new", "HIDDEN");
        std::fs::rename(folder.path("new"), folder.path(".env")).unwrap();
    }
}
