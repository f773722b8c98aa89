//! Limits, logs and records hold under load, and after a passing failure.

use std::fs;

use futures_util::future::join_all;
use haft::{Call, ErrorKind::*, Limits, Runtime, journal::Storage, policy::Rules, tools};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, eventually, failed, sandboxed};

#[test]
async fn the_log_of_a_running_job_is_never_pruned() {
    let mut limits = Limits::default();
    limits.saved_bytes = 3 << 20;
    limits.journal_bytes = 4 << 20;
    let folder = Folder::new();
    let runtime = sandboxed(folder.journaled().limits(limits.clone()));
    let job = json!({"command": "echo first; read -r; echo second; touch said; sleep 600", "background": true});
    runtime.ok("bash", job).await;
    runtime.ok("job", json!({"action": "wait", "until": "first"})).await;
    runtime.ok("job", json!({"action": "send", "input": "\n"})).await;
    eventually(|| folder.has("said")).await;

    // Another process that shares the state folder prunes it too.
    for noisy in [&runtime, &sandboxed(folder.journaled().limits(limits))] {
        for _ in 0..3 {
            noisy.ok("bash", json!("seq 250000")).await;
        }
    }
    let killed =
        runtime.call(Call::new("job", json!({"action": "kill"}))).await.into_result().unwrap();
    assert_has(killed.as_text(), "was killed");
    let log = killed.data().unwrap()["log"].as_str().unwrap();
    assert_eq!(fs::read_to_string(log).unwrap(), "first\nsecond\n");
}

#[test]
async fn a_job_that_has_ended_says_so_when_its_log_is_gone() {
    let mut limits = Limits::default();
    limits.saved_bytes = 3 << 20;
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder().limits(limits));
    runtime.ok("bash", json!({"command": "until [ -e go ]; do sleep 0.02; done; echo late", "background": true})).await;
    folder.put("go", "");
    while runtime.ok("job", json!({"action": "list"})).await.contains("is running") {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    for _ in 0..3 {
        runtime.ok("bash", json!("seq 250000")).await;
    }
    let read = runtime.ok("job", json!({"action": "read"})).await;
    assert_has(&read, "exited with code 0");
    assert_has(&read, "Its log has been removed");
}

#[test]
async fn jobs_that_start_together_keep_to_the_limit() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder());
    assert_eq!(runtime.limits().jobs, 32);
    let start = |number| {
        let command = format!("touch {number}; sleep 600");
        runtime.call(Call::new("bash", json!({"command": command, "background": true})))
    };
    let outcomes = join_all((0..50).map(start)).await;
    let refused: Vec<_> = outcomes.iter().filter(|outcome| !outcome.is_ok()).collect();
    assert_eq!(refused.len(), 18);
    for outcome in refused {
        failed(Limit, outcome).because("32 jobs are running");
    }
    eventually(|| folder.tree().len() == 32).await;

    runtime.ok("job", json!({"action": "kill", "id": 1})).await;
    assert!(start(50).await.is_ok());
    runtime.shutdown().await;
}

#[test]
async fn rows_that_could_not_be_written_are_written_later() {
    let folder = Folder::with(&[("a", "a\n")]);
    fs::create_dir(folder.beside("state")).unwrap();
    fs::write(folder.beside("state/journal"), "a file where the journal's folder belongs").unwrap();
    let runtime = folder.journaled().build().unwrap();
    for id in ["first", "second"] {
        assert!(runtime.call(Call::new("read", "a").with_id(id)).await.is_ok());
        // This tries to write the rows before it fails.
        assert_has(runtime.history(10).await.unwrap_err().message(), "cannot be used");
    }

    fs::remove_file(folder.beside("state/journal")).unwrap();
    let history = runtime.history(10).await.unwrap();
    assert_eq!(Vec::from_iter(history.iter().map(|record| &*record.id)), ["second", "first"]);
}

#[test]
async fn a_rule_that_can_match_no_tool_is_an_error() {
    let build =
        |rule: &str| Runtime::builder().tool(tools::write_plan().named("notes")).deny(rule).build();
    for (rule, reason) in [
        ("tool(delte)", "Did you mean `delete`?"),
        ("tool(web-search)", "Did you mean `web_search`?"),
        ("tool({move,delte})", "Unknown tool or group `delte`"),
        ("tool(nots*)", "Unknown tool or group `nots*`"),
    ] {
        assert_has(build(rule).unwrap_err().message(), reason);
        let refused = build("tool(notes)").unwrap().set_rules(Rules::default().ask(rule));
        assert_has(refused.unwrap_err().message(), reason);
    }
    // One set of rules may serve runtimes with fewer tools, and servers may bring more.
    let built_in = tools::all();
    let built_in = built_in.iter().flat_map(|tool| [tool.spec().name(), tool.spec().category()]);
    for name in built_in.chain(["Notes", "not*", "{notes,bash}", "github__delete", "*_drop"]) {
        build(&format!("tool({name})")).unwrap();
    }

    let folder = Folder::new();
    let runtime = folder.builder().deny("tool(Files)").build().unwrap();
    runtime.fails(Denied, "ls", json!({})).await.because("the deny rule `tool(Files)`");
}

#[test]
async fn calls_on_one_file_run_in_the_order_in_which_they_came() {
    let folder = Folder::with(&[("real/log", "")]);
    folder.link("alias", "real");
    let runtime = folder.runtime();
    for path in ["real/log", "alias/log"] {
        folder.put("real/log", "");
        let append = |number| {
            runtime.call(Call::new(
                "write",
                json!({"path": path, "content": format!("{number}\n"), "append": true}),
            ))
        };
        // Few enough for `join_all` to poll them in order.
        assert!(join_all((0..30).map(append)).await.iter().all(|outcome| outcome.is_ok()));
        assert_eq!(
            folder.text("real/log"),
            String::from_iter((0..30).map(|number| format!("{number}\n")))
        );
    }
}

#[test]
async fn a_change_that_fails_is_rolled_back_with_or_without_a_journal() {
    /// Changes some files, and then makes one that turns out to be there.
    #[haft::tool]
    async fn clash(cx: &haft::Cx, root: std::path::PathBuf) -> haft::Result<()> {
        cx.request(haft::Effects::none().write_tree(".")).await?;
        cx.change(move |plan| {
            if root.join("late").exists() {
                return Err(haft::Error::failed("It lost the race."));
            }
            plan.rename("old", "moved/new", false)?;
            plan.write("edited", "new")?;
            plan.write("late", "ours")?;
            Ok(fs::write(root.join("late"), "theirs")?)
        })
        .await
    }

    for storage in [Storage::Disk, Storage::Off] {
        let folder = Folder::with(&[("old/a", "a"), ("old/b/c", "c"), ("edited", "old")]);
        let before = folder.tree();
        let runtime = folder.journaled().journal(storage).tool(clash).build().unwrap();
        runtime.fails(Failed, "clash", json!({"root": folder.root})).await.because("lost the race");
        assert_eq!(folder.text("late"), "theirs");
        fs::remove_file(folder.path("late")).unwrap();
        assert_eq!(folder.tree(), before, "{storage:?}");
    }
}
