//! Taking back what commands did.

use std::time::Duration;

use haft::{Call, ErrorKind, Limits, Runtime, journal::Undo, policy::Mode, tools::ProcessTool};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, eventually, noise, sandboxed};

/// A command that goes on until the file `ignored/NAME` is there.
fn until(name: &str) -> String {
    format!("touch ignored/{name}.began; until [ -e ignored/{name} ]; do sleep 0.01; done")
}

async fn has_begun(folder: &Folder, name: &str) {
    eventually(|| folder.has(&format!("ignored/{name}.began"))).await;
}

async fn files_of(runtime: &Runtime, id: &str) -> Vec<String> {
    let record =
        runtime.history(100).await.unwrap().into_iter().find(|record| record.id == id).unwrap();
    record.files.iter().filter(|file| file.left_out.is_none()).map(ToString::to_string).collect()
}

/// A repository that is large enough for haft to rely on its objects.
fn repository(prepare: impl Fn(&Folder)) -> Folder {
    let folder = Folder::new();
    for n in 0..6 {
        folder.put(&format!("src/{n}.txt"), noise(n, 600_000));
    }
    folder.git("init -q");
    prepare(&folder);
    // Git does not trust the stamp of a file that is as new as its index.
    std::thread::sleep(Duration::from_millis(30));
    folder.git("add .");
    folder.git("commit -qm first");
    folder
}

#[test]
async fn what_a_command_changed_is_told_and_undone() {
    for (command, told) in [
        ("rm draft.txt", "deleted draft.txt"),
        ("sed -i s/a/b/ d/a draft.txt", "modified d/a and draft.txt"),
        ("mv d e", "created e/link; deleted d/link; renamed d/a to e/a and d/sub/b to e/sub/b"),
        ("chmod 555 d; chmod 400 d/a", "changed the mode of d/ and d/a"),
        ("echo more >> d/a; chmod 444 d/a", "modified d/a"),
        ("ln -sfn sub d/link; mkdir empty", "modified d/link; created empty/"),
        ("rm -r d; ln -s /etc d", "modified d; deleted d/a, d/link and d/sub/b"),
        (
            "rm draft.txt; mkdir draft.txt; touch draft.txt/in",
            "modified draft.txt/; created draft.txt/in",
        ),
        ("ln -f d/a draft.txt", "modified draft.txt"),
        ("ln d/a twin; echo more >> twin", "modified d/a; created twin"),
        ("printf x > $'new\\nline\\xff'", "created new\\nline\u{fffd}"),
        (
            "echo draft.txt > .gitignore; echo gone > draft.txt",
            "modified draft.txt; created .gitignore",
        ),
        ("cp -p d/a /tmp/a; echo b > d/a; touch -r /tmp/a d/a", "modified d/a"),
    ] {
        let folder =
            Folder::with(&[("draft.txt", "a draft\n"), ("d/a", "a\n"), ("d/sub/b", "b\n")]);
        folder.set_mode("draft.txt", 0o640);
        folder.link("d/link", "a");
        let runtime = sandboxed(folder.journaled());
        let before = folder.tree();
        assert_eq!(runtime.ok("bash", json!(command)).await, format!("[Files: {told}.]"));
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), before, "{command}");
    }
}

#[test]
async fn so_is_what_a_failure_a_process_tool_or_an_unknown_tool_changed() {
    /// Goes round its context.
    #[haft::tool]
    async fn careless(path: String) {
        std::fs::remove_file(path).unwrap();
    }
    let folder = Folder::with(&[("f", "old")]);
    let shell = ProcessTool::new("shell", "", ["sh", "-c"]).input_as_argument();
    let runtime = sandboxed(folder.journaled().tool(shell).tool(careless));
    for (tool, arguments) in [
        ("bash", json!("rm f; exit 1")),
        ("bash", json!({"command": "rm f; sleep 60", "timeout": 0.5})),
        ("shell", json!("rm f; exit 1")),
        ("careless", json!(folder.path("f"))),
    ] {
        assert_has(runtime.call(Call::new(tool, arguments)).await.text(), "[Files: deleted f.]");
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.text("f"), "old");
    }
}

#[test]
async fn what_changes_nothing_or_came_between_commands_is_not_told() {
    let folder = Folder::with(&[("f", "old")]);
    let runtime = sandboxed(folder.journaled());
    assert_eq!(runtime.ok("bash", json!("touch f; cp f g; mv g f")).await, "[No output.]");
    folder.put("f", "the user's");
    folder.put("mine", "");
    assert_eq!(runtime.ok("bash", json!("echo x > f")).await, "[Files: modified f.]");
    runtime.ok("undo", json!({})).await;
    assert_eq!((folder.text("f"), folder.has("mine")), ("the user's".into(), true));
}

#[test]
async fn ignored_and_oversized_files_are_left_out_and_undo_says_so() {
    let folder = Folder::with(&[
        (".gitignore", "*.log\nout/\n"),
        ("a.log", "a"),
        ("d/out/o", "o"),
        ("d/f", "f"),
        ("large", &noise(1, 5000)),
    ]);
    let mut limits = Limits::default();
    limits.undo_file_bytes = 1000;
    let runtime = sandboxed(folder.journaled().limits(limits));
    let before = folder.tree();
    for command in ["mv d e; mv large big", "mv a.log kept.txt", "mv d/out shown"] {
        runtime.ok("bash", json!(command)).await;
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), before, "{command}");
    }

    let ran = runtime.ok("bash", json!("rm a.log large d/f; echo 2 > d/out/o")).await;
    assert_eq!(
        ran,
        "[Files: deleted d/f and large. Undo cannot restore large (too large to save).]"
    );
    runtime.ok("bash", json!("touch b.log")).await;
    let undone = runtime.ok("undo", json!({})).await;
    assert_has(&undone, "not undone: d/out and a.log (ignored); large (too large to save).");
    assert_has(&undone, "changed only ignored files");
    assert!(folder.has("d/f") && folder.has("b.log") && !folder.has("a.log"));
}

#[test]
async fn a_deletion_that_cannot_be_undone_is_not_mistaken_for_the_change_before_it() {
    let folder = Folder::with(&[(".gitignore", "out"), ("out/x", "x")]);
    let runtime = sandboxed(folder.journaled());
    runtime.ok("bash", json!("echo 1 > first")).await;
    let second = runtime.call(haft::Call::new("bash", "echo 2 > second")).await;
    runtime.ok("bash", json!("rm -r out")).await;
    let refused = runtime.call(haft::Call::new("undo", json!({}))).await;
    assert_has(refused.text(), "deleted only ignored files");
    assert_has(refused.text(), second.id());
    assert!(folder.has("second"));

    runtime.ok("undo", json!({"id": second.id()})).await;
    runtime.ok("undo", json!({})).await;
    assert!(!folder.has("first") && !folder.has("second"));
}

#[test]
async fn git_itself_is_never_touched() {
    let folder = Folder::with(&[("a", "1"), ("forced.log", "1"), (".gitignore", "*.log")]);
    for command in ["init -q", "add -f .", "commit -qm first"] {
        _ = folder.git(command);
    }
    folder.put("a", "stashed");
    folder.git("stash -q");
    folder.put("a", "staged");
    folder.git("add a");
    let runtime = sandboxed(folder.journaled());
    let before = folder.tree();
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qam second";
    runtime.ok("bash", json!(format!("echo 2 | tee a forced.log; {commit}"))).await;

    let git = crate::fixture::snapshot(&folder.path(".git"));
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);
    assert!(crate::fixture::snapshot(&folder.path(".git")) == git);
}

#[test(current_thread)]
async fn a_clean_repository_is_not_copied_unless_git_has_other_bytes() {
    let crlf = |folder: &Folder| folder.put("src/0.txt", noise(0, 600_000).replace('\n', "\r\n"));
    type Prepare<'a> = &'a dyn Fn(&Folder);
    let cases: [(Prepare, usize); 5] = [
        (&|_| {}, 0),
        (&|folder| folder.put(".gitattributes", "* text=auto\n"), 0),
        (&|folder| (crlf(folder), folder.put(".gitattributes", "*.txt text eol=crlf\n")).1, 1),
        (&|folder| (crlf(folder), _ = folder.git("config core.autocrlf true")).1, 1),
        (
            &|folder| {
                folder.put(
                    ".git/config",
                    folder.text(".git/config") + "[filter \"rot\"]\nclean = tr a-z n-za-m\n",
                );
                folder.put("src/.gitattributes", "0.txt filter=rot\n");
            },
            1,
        ),
    ];
    for (index, (prepare, copied)) in cases.into_iter().enumerate() {
        let folder = repository(prepare);
        // One has only a new stamp, and one has changed but kept its size.
        folder.put("src/1.txt", folder.text("src/1.txt"));
        folder.put("src/2.txt", noise(22, 600_000));
        let runtime = sandboxed(folder.journaled());
        let before = folder.tree();
        runtime.ok("bash", json!("true")).await;
        drop(runtime);
        assert_eq!(folder.state().len() / 600_000, copied + 1, "case {index}");

        let runtime = sandboxed(folder.journaled());
        runtime.ok("bash", json!("rm -r src")).await;
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), before, "case {index}");
    }
}

#[test]
async fn files_outlive_the_repository_that_had_them() {
    for commands in [&["true", "rm -rf .git src"][..], &["true", "find .git -delete", "rm -r src"]]
    {
        let folder = repository(|_| {});
        let runtime = sandboxed(folder.journaled().mode(Mode::Unrestricted));
        let before = folder.tree();
        for command in commands {
            runtime.ok("bash", json!(command)).await;
        }
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), before, "{commands:?}");
    }
}

#[test]
async fn each_change_goes_to_one_call() {
    let folder =
        Folder::with(&[(".gitignore", "ignored"), ("ignored/keep", ""), ("shared", "0\n")]);
    let runtime = sandboxed(folder.journaled());
    let other_process = folder.journaled().build().unwrap();
    let call = |id: &str, tool, arguments| runtime.call(Call::new(tool, arguments).with_id(id));
    let (long, ()) = tokio::join!(
        call(
            "long",
            "bash",
            json!(format!("touch early; echo 1 > shared; {}; touch late", until("go")))
        ),
        async {
            has_begun(&folder, "go").await;
            call("edit", "edit", json!({"path": "shared", "old": "1", "new": "2"}))
                .await
                .into_result()
                .unwrap();
            other_process.ok("write", json!({"path": "written", "content": ""})).await;
            call("short", "bash", json!("touch between")).await.into_result().unwrap();
            folder.put("ignored/go", "");
        }
    );
    assert_has(long.text(), "Another command ran at the same time");
    assert_eq!(
        files_of(&runtime, "long").await,
        ["created early", "created late", "modified shared"]
    );
    assert_eq!(files_of(&runtime, "short").await, ["created between"]);

    runtime
        .fails(ErrorKind::Conflict, "undo", json!({"id": "long"}))
        .await
        .because("shared changed since");
    runtime.undo(Undo::since("long")).await.into_result().unwrap();
    assert_eq!(
        (folder.text("shared"), folder.has("written"), folder.has("late")),
        ("0\n".into(), false, false)
    );
}

#[test]
async fn a_job_gets_what_no_command_in_the_foreground_does() {
    let folder = Folder::with(&[(".gitignore", "ignored"), ("ignored/keep", "")]);
    let runtime = sandboxed(folder.journaled());
    let job = json!({"command": format!("{}; touch jobs", until("go")), "background": true});
    runtime.call(Call::new("bash", job).with_id("job")).await.into_result().unwrap();
    has_begun(&folder, "go").await;
    assert_eq!(runtime.ok("bash", json!("touch own")).await, "[Files: created own.]");
    folder.put("ignored/go", "");
    assert_has(runtime.ok("job", json!({"action": "wait"})).await, "[Files: created jobs.]");
    assert_has(runtime.ok("undo", json!({"id": "job"})).await, "It ran in the background");
    assert!(folder.has("own") && !folder.has("jobs"));
}

#[test(current_thread)]
async fn a_flood_of_changes_and_a_renamed_folder_are_followed() {
    let folder = Folder::with(&[("a/b/f", "old"), ("many/keep", "")]);
    let runtime = sandboxed(folder.journaled());
    let before = folder.tree();
    let flood =
        "for i in $(seq 9000); do echo 1 > many/x; echo 2 > many/y; done; mv a z; echo new > z/b/f";
    assert_eq!(
        runtime.ok("bash", json!(flood)).await,
        "[Files: created many/x, many/y and z/b/f; deleted a/b/f.]"
    );
    assert_eq!(runtime.ok("bash", json!("echo newer > z/b/f")).await, "[Files: modified z/b/f.]");
    runtime.ok("undo", json!({})).await;
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);
}

#[test]
async fn a_secret_that_appears_in_a_quiet_tree_is_hidden_from_the_next_command() {
    let folder =
        Folder::with(&[("a/b/c/f", ""), ("../parked/d/.env", "SECRET"), ("hooks/pre-commit", "")]);
    folder.git("init -q");
    let runtime = sandboxed(folder.journaled());
    runtime.ok("bash", json!("echo >> hooks/pre-commit")).await;
    runtime.ok("bash", json!("true")).await;
    folder.put("a/b/c/.env", "SECRET");
    std::fs::rename(folder.beside("parked"), folder.path("a/moved")).unwrap();
    folder.git("config core.hooksPath hooks");
    for (command, reason) in [
        ("cat a/b/c/.env", "Permission denied"),
        ("cat a/moved/d/.env", "Permission denied"),
        ("echo >> hooks/pre-commit", "Read-only file system"),
    ] {
        let refusal = runtime.fails(ErrorKind::Failed, "bash", json!(command)).await;
        refusal.because(reason);
        assert!(!refusal.contains("SECRET"));
    }
}

#[test]
async fn the_only_copy_of_what_was_never_saved_is_not_removed() {
    let folder = Folder::new();
    folder.put("big", noise(1, 2000));
    let mut limits = Limits::default();
    limits.undo_file_bytes = 1000;
    let runtime = sandboxed(folder.journaled().limits(limits));
    runtime.ok("bash", json!("head -c 900 big > packed; rm big")).await;
    let refusal = runtime.fails(ErrorKind::Conflict, "undo", json!({})).await;
    assert_has(refusal, "packed may be the only copy");

    // Nor is anything overwritten that cannot be saved first, even by force.
    folder.put("packed", noise(2, 2000));
    let forced = runtime.undo(Undo::last().force(true)).await;
    assert_has(forced.text(), "cannot be saved first");
    assert!(folder.has("packed"));
}

#[test]
async fn a_moved_repository_is_not_parted_from_its_files() {
    let folder = Folder::with(&[("inner/a", "a")]);
    folder.git("init -q inner");
    let runtime = folder.journaled().mode(haft::policy::Mode::Unrestricted);
    let runtime = sandboxed(runtime);
    runtime.ok("bash", json!("mv inner moved")).await;
    assert_has(runtime.fails(ErrorKind::Conflict, "undo", json!({})).await, "without their .git");
    assert!(folder.has("moved/a"));
}

#[test]
async fn a_running_job_is_not_the_last_change() {
    let folder = Folder::with(&[(".gitignore", "ignored"), ("ignored/x", ""), ("mine", "old")]);
    let runtime = sandboxed(folder.journaled());
    runtime.ok("write", json!({"path": "theirs", "content": "x"})).await;
    runtime.ok("bash", json!({"command": until("go"), "background": true})).await;
    has_begun(&folder, "go").await;
    folder.put("mine", "new");
    runtime.ok("bash", json!("true")).await;
    assert_has(runtime.ok("undo", json!({})).await, "only by its id");
    assert_eq!((folder.has("theirs"), folder.text("mine")), (false, "new".into()));
}

#[test]
async fn what_git_stops_ignoring_is_saved_from_then_on() {
    let folder = Folder::with(&[(".gitignore", "forced"), ("forced", "1"), ("excluded", "2")]);
    folder.git("init -q");
    folder.put(".git/info/exclude", "excluded");
    let runtime = sandboxed(folder.journaled());
    runtime.ok("bash", json!("true")).await;
    folder.git("add -f forced");
    runtime.ok("bash", json!("rm forced")).await;
    runtime.ok("undo", json!({})).await;
    folder.put(".git/info/exclude", "");
    runtime.ok("bash", json!("rm excluded")).await;
    runtime.ok("undo", json!({})).await;
    assert!(folder.has("forced") && folder.has("excluded"));
}

#[test]
async fn a_command_in_another_runtime_counts_as_overlapping() {
    let folder = Folder::with(&[(".gitignore", "ignored"), ("ignored/x", "")]);
    let one = sandboxed(folder.journaled());
    let other = sandboxed(folder.journaled());
    let (waited, quick) = tokio::join!(one.ok("bash", json!(until("go"))), async {
        has_begun(&folder, "go").await;
        let told = other.ok("bash", json!("touch new")).await;
        folder.put("ignored/go", "");
        told
    });
    assert_eq!(waited, "[No output.]");
    assert_has(quick, "Another command ran at the same time");
}

#[test]
async fn nothing_runs_in_a_workspace_that_has_been_replaced() {
    let folder = Folder::with(&[("a", "a")]);
    let runtime = sandboxed(folder.journaled());
    std::fs::rename(&folder.root, folder.beside("old")).unwrap();
    folder.put("a", "new");
    assert_has(
        runtime.fails(ErrorKind::Conflict, "bash", json!("rm a")).await,
        "moved or replaced",
    );
    assert!(folder.has("a"));
}
