//! `bash` and `job`, `build` and `test`, and `run` rules.

use std::sync::{Arc, Mutex};

use haft::{
    Call,
    ErrorKind::*,
    Event, Limits, Stage,
    policy::{Answer, Ask, Mode, Rules, Topic, Verdict},
};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, assert_has, failed, is_running, sandboxed},
    harness::require_program,
};

#[test]
async fn a_command_gives_its_merged_output_and_its_exit_code() {
    let folder = Folder::with(&[("d/f", "")]);
    let runtime = sandboxed(folder.builder());
    for (arguments, expected) in [
        (json!("echo a; echo b >&2; cat; echo c"), "a\nb\nc\n"),
        (json!({"command": "ls", "workingDir": "d", "timeoutSeconds": "5"}), "f\n"),
        (json!(r"printf '\033[31mred\033[0m\n10%%\r100%%\n\377'"), "red\n100%\n\u{fffd}"),
        (json!("true"), "[No output.]"),
        (json!("yes | head -1"), "y\n"),
        (json!("(exit 3) | cat"), "[Exit code 0, but stage 1 of the pipeline returned 3.]"),
        (json!("echo a >&2 | cat\r\necho b\r\n"), "a\nb\n"),
    ] {
        assert_eq!(runtime.ok("bash", arguments).await, expected);
    }
    let outcome = runtime.call(Call::new("bash", "echo no | cat; exit 7")).await;
    assert_eq!(failed(Failed, &outcome), "no\n[Exit code 7.]");
    let data = outcome.data().unwrap();
    assert_eq!((&data["exit_code"], &data["output"]), (&json!(7), &json!("no\n")));
    assert_has(runtime.fails(Failed, "bash", json!("kill -9 $$")).await, "137");
    runtime
        .fails(NotFound, "bash", json!({"command": "ls", "cwd": "nope"}))
        .await
        .because("nope: no such file or folder");
    runtime
        .fails(InvalidArguments, "bash", json!({"command": "ls", "timeout": 1e12}))
        .await
        .because("`timeout`");
}

#[test]
async fn nothing_survives_a_timeout_or_a_cancellation() {
    require_program("setsid");
    for (mode, seconds) in [(Mode::Workspace, "90.001"), (Mode::Unrestricted, "90.002")] {
        let folder = Folder::new();
        let runtime = sandboxed(folder.builder().mode(mode));
        let seconds = format!("{seconds}{}", std::process::id());
        let command = format!("trap '' TERM; echo a; setsid sleep {seconds} & sleep {seconds}");
        let text = runtime.fails(Timeout, "bash", json!({"command": command, "timeout": 1})).await;
        assert!(text.starts_with("a\n[Stopped after 1s") && !is_running(&seconds), "{text}");

        let call = Call::new("bash", command).with_timeout(std::time::Duration::from_millis(300));
        failed(Timeout, &runtime.call(call).await).because("stopped after 300ms");
        runtime.shutdown().await;
        assert!(!is_running(&seconds));
    }
}

#[test]
async fn what_a_command_leaves_running_becomes_a_job() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder());
    assert_eq!(
        runtime.ok("bash", json!("sleep 40 & echo up")).await,
        "up\n[What it left running is now job 1.]"
    );
    assert_eq!(runtime.ok("job", json!({})).await, "1 is running: sleep 40 & echo up\n");
    let stranger = Call::new("job", json!({"action": "kill", "id": 1})).with_caller("other");
    failed(NotFound, &runtime.call(stranger).await).because("one of your jobs");
    runtime
        .fails(Timeout, "job", json!({"action": "wait", "id": 1, "timeout": 0.05}))
        .await
        .because("did not end within 50ms");
    assert_eq!(
        runtime.ok("job", json!({"action": "kill", "id": "1"})).await,
        "[Job 1 was killed.]"
    );
}

#[test]
async fn a_job_can_be_talked_to() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder());
    let command = "printf 'name? '; read name; echo hello $name; read; exit 4";
    runtime.ok("bash", json!({"command": command, "background": true})).await;
    runtime.ok("job", json!({"action": "wait", "until": r"name\?"})).await;
    assert_has(
        runtime.ok("job", json!({"action": "send", "input": "you\n", "until": "hello"})).await,
        "hello you\n",
    );
    runtime.ok("job", json!({"action": "send", "input": "\n"})).await;
    assert_eq!(runtime.ok("job", json!({"action": "wait"})).await, "[Job 1 exited with code 4.]");
    runtime
        .fails(Conflict, "job", json!({"action": "send", "input": "\n"}))
        .await
        .because("The job takes no input");
}

#[test]
async fn a_log_has_a_quota() {
    let folder = Folder::new();
    let mut limits = Limits::default();
    limits.log_bytes = 100_000;
    let runtime = sandboxed(folder.builder().limits(limits));
    runtime.ok("bash", json!({"command": "yes 0123456789", "background": true})).await;
    assert_has(runtime.ok("job", json!({"action": "wait"})).await, "stopped at the log quota");
    let text =
        runtime.ok("bash", json!("yes 0123456789 | head -c 5000000; echo; echo THE END")).await;
    assert_has(&text, "THE END\n[The log reached its quota");
    assert!(text.len() <= 16_000);
}

#[test]
async fn a_long_log_shows_its_error_and_can_be_read() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder().secret("KEY", "step 77 went"));
    let command = "seq -f 'step %g went well' 9000 | sed '4500s/.*/error: disk on fire/'";
    let outcome = runtime.call(Call::new("bash", command)).await;
    assert_has(outcome.text(), "step 4499 went well\nerror: disk on fire\nstep 4501");
    assert!(outcome.text().len() <= 16_000 && outcome.text().contains("step 9000"));
    let log = outcome.data().unwrap()["log"].as_str().unwrap();
    assert_has(
        runtime.ok("read", json!({"path": log, "offset": 3000, "limit": 1})).await,
        "step 3000 went well",
    );
    assert_has(std::fs::read_to_string(log).unwrap(), "[secret:KEY] well");
}

#[test]
async fn output_is_reported_as_progress() {
    let folder = Folder::new();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let go = folder.path("go");
    let listener = move |event: &Event| {
        if let Stage::Progress { message, .. } = event.stage() {
            log.lock().unwrap().push(message.to_owned());
            std::fs::write(&go, "").unwrap();
        }
    };
    let runtime = sandboxed(folder.builder().listener(listener));
    runtime.ok("bash", json!("echo halfway; until [ -e go ]; do sleep 0.01; done")).await;
    assert_eq!(*heard.lock().unwrap(), ["halfway"]);
}

#[test]
async fn rules_see_every_command_in_a_line() {
    use Verdict::{Allow, Ask, Deny};
    let asking = || Rules::new(Mode::Ask).allow("run(ls *)").allow("run(wc *)");
    let no_mkdir = || Rules::default().deny("run(mkdir *)");
    let broad = || Rules::default().allow("run(cargo *)").allow("run(git *)");
    let listed = || Rules::default().with_default(Topic::Run, Verdict::Deny).allow("run(ls *)");
    let git_folder = "write `.git` needs approval";
    let mkdir = "the deny rule `run(mkdir *)`";
    for (rules, arguments, expected, reason) in [
        (asking(), json!("ls | wc -l"), Allow, "the allow rule `run(wc *)`"),
        (asking(), json!("cd . && ls; rm f"), Ask, "`rm f` needs approval"),
        (asking(), json!("ls > f"), Ask, "`> f` needs approval"),
        (no_mkdir(), json!("Z=1 mkdir m"), Deny, mkdir),
        (no_mkdir(), json!("sh -c 'mkdir m'"), Deny, mkdir),
        (no_mkdir(), json!("echo $(mkdir m)"), Deny, mkdir),
        (no_mkdir(), json!("true\n/bin/mkdir m"), Deny, mkdir),
        (no_mkdir(), json!("echo mkdir m"), Allow, "the default in workspace mode"),
        (no_mkdir(), json!("$X m"), Ask, "could turn out to match"),
        (no_mkdir(), json!("echo 'unclosed"), Ask, "cannot be checked against the rules"),
        (listed(), json!("ls"), Allow, "the allow rule `run(ls *)`"),
        (listed(), json!("ls; id"), Deny, "`id` is denied: the policy's default"),
        (
            broad(),
            json!({"command": "cargo build", "allow_write": ["/"]}),
            Ask,
            "write `/` needs approval",
        ),
        (
            broad(),
            json!({"command": "cargo build", "allow_hosts": "example.com"}),
            Ask,
            "no network by default",
        ),
        (
            broad(),
            json!({"command": "cargo build", "unsandboxed": true}),
            Ask,
            "not be wholly in a sandbox",
        ),
        (
            broad().allow("unsandboxed(cargo *)"),
            json!({"command": "cargo build", "unsandboxed": true}),
            Allow,
            "the allow rule `unsandboxed(cargo *)`",
        ),
        (broad(), json!("git push -f"), Ask, "publishes commits"),
        (broad(), json!("git -C . push"), Ask, "publishes commits"),
        (broad().allow("run(git push -f *)"), json!("git push -f"), Allow, "the allow rule"),
        (Rules::default(), json!("rm -rf .git"), Ask, git_folder),
        (Rules::default(), json!("rm -rf .git/*"), Ask, git_folder),
        (Rules::default(), json!("rm -rf .[!.]*"), Ask, git_folder),
        (Rules::default(), json!("rm -f .git/index.lock"), Allow, "the default in workspace mode"),
        (
            Rules::default().allow("net(*)"),
            json!({"command": "true", "allow_hosts": ["10.0.0.1"]}),
            Ask,
            "Connecting to 10.0.0.1 needs approval",
        ),
        (
            Rules::default().allow("net(*)"),
            json!({"command": "true", "allow_hosts": ["169.254.1.1"]}),
            Deny,
            "link-local",
        ),
        (Rules::new(Mode::ReadOnly), json!("git clean -fd"), Deny, "deletes untracked files"),
        (
            Rules::new(Mode::ReadOnly),
            json!({"command": "true", "expose": [8000]}),
            Deny,
            "Publishing port 8000 is denied",
        ),
        (Rules::new(Mode::Unrestricted), json!("git push -f"), Allow, "unrestricted mode"),
    ] {
        let folder = Folder::new();
        let runtime = sandboxed(folder.builder().rules(rules));
        let explanation = runtime.explain(Call::new("bash", arguments.clone())).await.unwrap();
        assert_eq!(explanation.decision, expected, "{arguments}: {:?}", explanation.reasons);
        assert_has(explanation.reasons.concat(), reason);
    }
}

#[test]
async fn a_reviewer_sees_the_whole_command_and_can_edit_it() {
    let folder = Folder::new();
    let reviewer = |ask: Ask| async move {
        match ask.preview() {
            "touch a\ntouch b" | "touch edited" => Answer::edit(json!({"command": "touch edited"})),
            "touch c" => Answer::edit(json!({"command": "mkdir m"})),
            _ => Answer::refuse(""),
        }
    };
    let runtime =
        sandboxed(folder.builder().mode(Mode::Ask).deny("run(mkdir *)").approver(reviewer));
    runtime.ok("bash", json!("touch a\ntouch b")).await;
    assert_has(runtime.fails(Denied, "bash", json!("touch c")).await, "run(mkdir *)");
    runtime.fails(Denied, "bash", json!("touch d")).await.because("The user refused this call");
    assert_eq!(runtime.ok("find", json!("*")).await, "edited\n");
}

#[test]
async fn a_command_in_a_batch_keeps_its_place() {
    let folder = Folder::new();
    let runtime = sandboxed(folder.builder());
    let write = Call::new("write", json!({"path": "a", "content": "1"}));
    let outcomes = runtime
        .batch([write, Call::new("bash", "sleep 0.1; cp a b"), Call::new("read", "b")])
        .await;
    assert_eq!(outcomes[2].text(), "1");
}

#[test(current_thread)]
async fn build_and_test_follow_the_project() {
    require_program("cargo");
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n";
    let folder =
        Folder::with(&[("Cargo.toml", manifest), ("src/lib.rs", "pub fn one() -> u8 { two }\n")]);
    let runtime = sandboxed(folder.builder());
    let strict = sandboxed(folder.builder().deny("run(cargo *)"));
    let explanation = strict.explain(Call::new("build", json!({}))).await.unwrap();
    assert_eq!(explanation.decision, Verdict::Deny);
    assert_has(explanation.reasons.concat(), "the deny rule `run(cargo *)`");
    strict.fails(Denied, "build", json!({})).await.because("the deny rule `run(cargo *)`");

    let build = runtime.call(Call::new("build", json!({}))).await;
    let error = &build.data().unwrap()["errors"][0];
    failed(Failed, &build).because("cannot find value `two`");
    assert_eq!((&error["file"], &error["line"]), (&json!("src/lib.rs"), &json!(1)));

    runtime
        .fails(Failed, "build", json!("cargo build; echo done"))
        .await
        .because("cannot find value `two`");
    runtime
        .fails(Failed, "test", json!("false | cat"))
        .await
        .because("stage 1 of the pipeline returned 1");

    folder.put(
        "src/lib.rs",
        "#[test]\nfn good() {}\n#[test]\nfn bad() {\n    assert_eq!(1, 2);\n}\n",
    );
    let test = runtime.call(Call::new("test", json!({}))).await;
    let data = test.data().unwrap();
    assert_eq!(
        [&data["passed"], &data["failed"], &data["failures"][0]["line"]],
        [1, 1, 5],
        "{}",
        test.text()
    );
    failed(Failed, &test).because("FAILED bad");
    assert!(test.text().len() < 2500);
    runtime.ok("test", json!({"filter": "good"})).await;
    assert_has(
        runtime.fails(Failed, "test", json!({"filter": "absent; touch x"})).await,
        "No test ran",
    );
    assert!(!folder.has("x"));
    let unknown = runtime.call(Call::new("test", "echo fine")).await;
    assert!(unknown.is_ok() && unknown.data().unwrap()["passed"].is_null());
}
