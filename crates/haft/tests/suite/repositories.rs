//! The guards that depend on reading a repository hold in every kind, and in one that cannot be read.

use std::{fs, process::Command};

use haft::policy::Rules;
use haft::{ErrorKind::*, Runtime};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, Folder, noise, sandboxed},
    harness::skip,
};

const HOOK: &str = ".githooks/pre-commit";

fn repository(init_flags: &str) -> Folder {
    let folder = Folder::with(&[("keys/test.pem", "a test's key\n"), ("src/a.txt", "a\n")]);
    let mut init = Command::new("git");
    init.args(["init", "-q"]).args(init_flags.split_whitespace()).current_dir(&folder.root);
    if !init.output().unwrap().status.success() {
        skip(format_args!("this git has no `init {init_flags}`"));
    }
    folder.git("config core.hooksPath .githooks");
    // Enough for git's objects to be used in place of copies.
    for seed in 0..3 {
        folder.put(&format!("src/{seed}.txt"), noise(seed, 1 << 20));
    }
    folder.git("add .");
    folder.git("commit -qm first");
    folder.put(".env", "TOKEN=real\n");
    folder
}

fn write(path: &str) -> Value {
    json!({"path": path, "content": "x"})
}

async fn assert_guarded(runtime: &Runtime) {
    runtime.fails(ApprovalRequired, "write", write(HOOK)).await.because("other programs run code");
    runtime.fails(Denied, "read", json!(".env")).await.because("a secret file");
    runtime.ok("read", json!("keys/test.pem")).await;
    runtime.ok("write", write("plain.txt")).await;
}

async fn assert_guarded_and_undone(folder: &Folder) {
    assert_guarded(&folder.runtime()).await;
    let runtime = sandboxed(folder.journaled());
    let before = folder.tree();
    runtime.ok("bash", json!("rm src/0.txt && echo more >> src/1.txt")).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);
}

#[test]
async fn a_repository_may_use_sha_256() {
    assert_guarded_and_undone(&repository("--object-format=sha256")).await;
}

#[test]
async fn a_repository_may_use_reftable() {
    assert_guarded_and_undone(&repository("--ref-format=reftable")).await;
}

#[test]
async fn an_index_may_be_split_or_of_version_4() {
    for flag in ["--split-index", "--index-version=4"] {
        let folder = repository("");
        folder.git(&format!("update-index {flag}"));
        assert_guarded_and_undone(&folder).await;
    }
}

#[test]
async fn an_index_may_be_sparse() {
    let folder = repository("");
    folder.git("sparse-checkout set --sparse-index src");
    assert!(folder.git("ls-files --sparse").contains("keys/\n"));
    folder.put("keys/test.pem", "a test's key\n");
    folder.put("keys/real.pem", "somebody's key\n");
    folder.runtime().fails(Denied, "read", json!("keys/real.pem")).await.because("a secret file");
    assert_guarded_and_undone(&folder).await;
}

#[test]
async fn a_repository_of_another_user_is_guarded_like_any_other() {
    let folder = repository("");
    let chown = Command::new("chown").args(["-R", "65533"]).arg(&folder.root).output().unwrap();
    if !chown.status.success() {
        skip("only root can give files away");
    }
    assert_guarded(&folder.runtime()).await;
}

#[test]
async fn hooks_are_guarded_under_any_condition() {
    let folder = repository("");
    folder.put("release.inc", "[CORE]\n\thookspath = \"release hooks\"\n");
    folder.git("config includeIf.onbranch:release.path ../release.inc");
    let runtime = folder.runtime();
    for path in ["release.inc", "release hooks/pre-push", ".git/../.githooks/x"] {
        runtime.fails(ApprovalRequired, "write", write(path)).await.because("run code");
    }
    assert_guarded(&runtime).await;
}

#[test]
async fn while_the_config_cannot_be_read_every_write_asks() {
    let folder = repository("");
    let runtime = folder.runtime();
    folder.git("config include.path more");
    // Git would wait for ever on a pipe.
    assert!(Command::new("mkfifo").arg(folder.path(".git/more")).status().unwrap().success());
    for path in [HOOK, "plain.txt"] {
        runtime.fails(ApprovalRequired, "write", write(path)).await.because("not a regular file");
    }
    runtime.ok("read", json!("src/a.txt")).await;

    fs::remove_file(folder.path(".git/more")).unwrap();
    folder.put(".git/more", "[core\n");
    runtime.fails(ApprovalRequired, "write", write(HOOK)).await.because("more cannot be read");

    fs::remove_file(folder.path(".git/more")).unwrap();
    assert_guarded(&runtime).await;
}

#[test]
async fn while_the_config_cannot_be_read_no_command_changes_a_hook() {
    let folder = repository("");
    folder.put(HOOK, "exit 0\n");
    let runtime = sandboxed(folder.builder());
    let config = folder.text(".git/config");
    folder.put(".git/config", format!("{config}[core\n"));
    for path in [HOOK, "new.txt"] {
        let plant = json!(format!("echo planted > {path}"));
        runtime.fails(Failed, "bash", plant).await.because("config cannot be read");
    }
    assert_eq!(folder.text(HOOK), "exit 0\n");
    assert_eq!(runtime.ok("bash", json!("cat src/a.txt")).await, "a\n");

    folder.put(".git/config", config);
    runtime.ok("bash", json!("echo b > src/a.txt")).await;
}

#[test]
async fn while_the_index_cannot_be_read_keys_are_closed_and_files_are_saved() {
    let folder = repository("");
    folder.put(".gitignore", "src/a.txt\n");
    let index = folder.bytes(".git/index");
    folder.put(".git/index", &index[..index.len() / 2]);
    let runtime = sandboxed(folder.journaled());
    runtime.fails(Denied, "read", json!("keys/test.pem")).await.because("a secret file");
    let before = folder.tree();
    runtime.ok("bash", json!("rm src/a.txt src/0.txt")).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);

    folder.put(".git/index", index);
    assert_guarded(&runtime).await;
    assert_guarded(&folder.journaled().build().unwrap()).await;
}

#[test]
async fn a_command_cannot_open_a_secret_by_spoiling_the_index() {
    let folder = repository("");
    let runtime = sandboxed(folder.journaled());
    let line = "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:src/a.txt),.env \
                && mv .git/index .git/later && echo spoilt > .git/index";
    runtime.ok("bash", json!(line)).await;
    fs::rename(folder.path(".git/later"), folder.path(".git/index")).unwrap();
    let later = folder.journaled().build().unwrap();
    later.fails(Denied, "read", json!(".env")).await.because("a secret file");
}

#[test]
async fn a_syntax_error_is_given_with_its_line() {
    let folder = repository("");
    folder.put(".git/config", "[core]\nbare = false\n[user\n");
    folder.runtime().fails(ApprovalRequired, "write", write("a")).await.because("line 3");
}

#[test]
async fn a_folder_of_hooks_that_is_missing_cannot_be_made() {
    let folder = repository("");
    let runtime = sandboxed(folder.builder());
    for line in
        ["mkdir .githooks", "mkdir d; touch d/pre-commit; mv d .githooks", "ln -s d .githooks"]
    {
        runtime.fails(Failed, "bash", json!(line)).await.because("protects `.githooks`");
    }
    assert!(!folder.path(".githooks").exists());
}

#[test]
async fn hooks_at_the_top_of_the_checkout_are_guarded_by_name() {
    let folder = repository("");
    folder.git("config core.hooksPath .");
    let runtime = folder.runtime();
    runtime.fails(ApprovalRequired, "write", write("pre-commit")).await.because("run code");
    runtime.ok("write", write("plain.txt")).await;
}

#[test]
async fn a_bare_repository_is_guarded_and_can_be_pushed_to() {
    let folder = repository("");
    folder.git("init -q --bare remote.git");
    let push = "git push -q ./remote.git HEAD:refs/heads/config";
    let runtime = sandboxed(folder.builder().rules(Rules::default().allow(format!("run({push})"))));
    for name in ["hooks/post-receive", "config", "commondir"] {
        let path = format!("remote.git/{name}");
        runtime.fails(ApprovalRequired, "write", write(&path)).await.because("run code");
    }
    let plant = json!("echo x > remote.git/hooks/post-receive");
    runtime.fails(Failed, "bash", plant).await.because("The sandbox protects");
    runtime.ok("bash", json!(push)).await;
    runtime.ok("write", write("remote.git/description")).await;

    // With these changes, git would no longer take it for that repository.
    runtime.ok("bash", json!("cd remote.git && mv HEAD later && mkdir .git")).await;
    let hook = write("remote.git/hooks/post-receive");
    runtime.fails(ApprovalRequired, "write", hook).await.because("run code");
}

#[test]
async fn the_workspace_may_be_a_bare_repository() {
    let folder = Folder::with(&[]);
    folder.git("init -q --bare");
    folder.git("config core.hooksPath own-hooks");
    let runtime = sandboxed(folder.builder());
    for path in ["config", "hooks/update", "own-hooks/update"] {
        runtime.fails(ApprovalRequired, "write", write(path)).await.because("run code");
    }
    runtime.fails(Failed, "bash", json!("echo >> config")).await.because("The sandbox protects");
}

#[test]
async fn a_file_called_config_makes_no_repository() {
    let folder = Folder::with(&[("app/config", "[core\n"), ("app/hooks/use_state.js", "")]);
    for name in ["HEAD", "objects/a", "refs/b"] {
        folder.put(&format!("app/{name}"), "plain text\n");
    }
    let runtime = folder.runtime();
    runtime.ok("write", write("app/hooks/new.js")).await;
    runtime.ok("delete", json!("app/config")).await;
}

#[test]
async fn a_repository_within_another_does_not_hide_its_hooks() {
    let folder = repository("");
    folder.put("tools/check.sh", "exit 0\n");
    std::os::unix::fs::symlink("../../tools/check.sh", folder.path(".git/hooks/pre-push")).unwrap();
    folder.git("init -q tools");
    folder.git("-C tools config core.hooksPath own-hooks");
    let runtime = sandboxed(folder.builder());
    runtime.fails(ApprovalRequired, "delete", json!("tools/check.sh")).await.because("run code");
    runtime.fails(Failed, "bash", json!("mkdir tools/own-hooks")).await.because("sandbox protects");
}

#[test]
async fn a_secret_that_a_command_makes_and_adds_stays_closed() {
    let commit = "git -c user.name=test -c user.email=test@example.com commit -qm more";
    for (path, line) in [
        (".env.prod", "touch .env.prod && git add .env.prod".to_owned()),
        (".env.prod", "touch .env.prod && git add .env.prod && rm .env.prod".to_owned()),
        ("b.pem", format!("cp keys/test.pem b.pem && git add b.pem && {commit}")),
        (
            "new/.env",
            format!("git init -q new && cd new && touch .env && git add -f . && {commit}"),
        ),
    ] {
        let folder = repository("");
        let said = sandboxed(folder.journaled()).ok("bash", json!(line)).await;
        assert!(said.contains("now names a secret file") && said.contains(path), "{said}");
        folder.put(path, "TOKEN=real\n");
        let later = folder.journaled().build().unwrap();
        later.fails(Denied, "read", json!(path)).await.because("a secret file");
    }
}

#[test]
async fn a_committed_key_is_open_wherever_git_puts_it() {
    let folder = repository("");
    folder.git("checkout -qb feature");
    folder.put("keys/feature.pem", "another test's key\n");
    folder.git("add keys");
    folder.git("commit -qm key");
    folder.git("checkout -q -");

    let runtime = sandboxed(folder.journaled());
    for (line, path) in [
        ("git merge -q --squash feature", "keys/feature.pem"),
        ("git mv keys fixtures", "fixtures/test.pem"),
        ("git clone -qb feature . copy", "copy/keys/feature.pem"),
    ] {
        let said = runtime.ok("bash", json!(line)).await;
        assert!(!said.contains("secret"), "{said}");
        runtime.ok("read", json!(path)).await;
    }
}

#[test]
async fn commands_go_round_an_inner_repository_that_cannot_be_read() {
    let folder = repository("");
    folder.git("init -q inner");
    folder.put("inner/.git/config", "[core\n");
    let runtime = sandboxed(folder.builder());
    runtime.ok("bash", json!("touch new.txt")).await;
    runtime.fails(Failed, "bash", json!("touch inner/new.txt")).await.because("cannot be read");
    let asking = json!({"command": "touch inner/new.txt", "allow_write": ["inner"]});
    runtime.fails(ApprovalRequired, "bash", asking).await.because("config cannot be read");
}
