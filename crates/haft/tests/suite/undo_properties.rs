//! Whatever calls are made, undoing them all gives the same tree back.

use std::{
    collections::BTreeMap,
    env, fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use haft::{Call, ErrorKind, journal::Undo};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime as Executor;

use crate::fixture::{Folder, assert_outcome, sandboxed};

/// So few that calls keep running into each other.
const PATHS: [&str; 8] = ["a", "b", "d", "e", "d/a", "d/e", "e/b", "d/e/a"];

const COMMANDS: [&str; 13] = [
    "echo TEXT > P",
    "echo TEXT >> P",
    "sed -i s/a/TEXT/ P",
    "rm -rf P",
    "mv -T P Q",
    "cp -aT P Q",
    "mkdir -p P",
    "chmod 750 P",
    "test -f P/a && chmod 444 P/a",
    "ln -sfT Q P",
    "mv -T P swap; mv -T Q P; mv -T swap Q",
    "rm -rf P; mkdir -p P; echo TEXT > P/a",
    "find a b d e -type f -size -2c -delete",
];

fn call() -> impl Strategy<Value = (&'static str, Value)> {
    let line = (select(&COMMANDS[..]), select(&PATHS[..]), select(&PATHS[..]), "[ab]{0,3}")
        .prop_map(|(command, p, q, text)| {
            command.replace('P', p).replace('Q', q).replace("TEXT", &text)
        });
    let files = (0..7, select(&PATHS[..]), select(&PATHS[..]), "[ab\n]{0,4}").prop_map(
        |(which, p, q, text)| match which {
            0 => ("write", json!({"path": p, "content": text})),
            1 => ("write", json!({"path": p, "content": text, "append": true})),
            2 => ("edit", json!({"path": p, "old": "a", "new": text, "all": true})),
            3 => ("copy", json!({"source": p, "destination": q, "overwrite": true})),
            4 | 5 => ("move", json!({"source": p, "destination": q, "overwrite": true})),
            _ => ("delete", json!({"path": p, "recursive": true})),
        },
    );
    prop_oneof![3 => vec(line, 1..4).prop_map(|lines| ("bash", lines.join("; ").into())), 4 => files]
}

async fn check(calls: Vec<(&str, Value)>) {
    let folder = Folder::with(&[
        ("a", "a\n"),
        ("b", ""),
        ("d/a", "a\n"),
        ("d/e/a", "aa\n"),
        ("e/b", "ba\n"),
    ]);
    let runtime = sandboxed(folder.journaled());
    let mut trees = vec![folder.tree()];
    for (index, (tool, arguments)) in calls.into_iter().enumerate() {
        _ = runtime.call(Call::new(tool, arguments).with_id(index.to_string())).await;
        trees.push(folder.tree());
    }
    trees.dedup();
    if trees.len() > 1 {
        let all = runtime.undo(Undo::since("0")).await;
        assert_eq!(folder.tree(), trees[0], "{}", all.text());
        if trees.first() == trees.last() {
            // The calls cancelled out, so there is no undo to take back and step through.
            return;
        }
        runtime.undo(Undo::call(all.id())).await.into_result().unwrap();
    }
    while let Some(expected) = trees.pop() {
        assert_eq!(folder.tree(), expected);
        let mut undone = runtime.call(Call::new("undo", json!({}))).await;
        // Folders that were moved round in a circle are moved back round it.
        while undone.text().contains("moved") && folder.tree() == expected {
            undone = runtime.call(Call::new("undo", json!({}))).await;
        }
        let exhausted = (ErrorKind::NotFound, "no change to undo");
        assert_outcome(&undone, trees.is_empty().then_some(exhausted));
    }
}

/// The agent works in `kept` too, but only on names of its own.
const USERS_PATHS: [&str; 4] = ["mine", "mine.log", "kept/mine", "kept/repo/mine"];

const WIDER_COMMANDS: [&str; 10] = [
    "echo TEXT >> kept/own.log",
    "rm kept/own.log",
    "mv kept/own.log P",
    "ln P Q",
    "head -c 1100000 /dev/urandom > P",
    "git init -q P && git -C P add . && git -C P -c user.name=t -c user.email=t@t commit -qm x",
    "cd kept/repo; echo TEXT >> f; git -c user.name=t -c user.email=t@t commit -qm x f",
    "git -C kept/repo tag -d v1",
    "git -C kept/repo gc -q --prune=now",
    "rm -rf kept/repo/.git/refs/tags kept/repo/f",
];

fn wider_call() -> impl Strategy<Value = (&'static str, Value)> {
    let command =
        (select(&WIDER_COMMANDS[..]), select(&PATHS[..]), select(&PATHS[..]), "[ab]{0,3}")
            .prop_map(|(command, p, q, text)| {
                ("bash", command.replace('P', p).replace('Q', q).replace("TEXT", &text).into())
            });
    let job = "[a-z]{8}".prop_map(|name| {
        let work = format!("echo $n; echo $n >> {name}.log; mkdir -p {name}/$n; sleep 0.02");
        let command =
            format!("for n in $(seq 10); do {work}; done > kept/{name}.out; rm -r {name}/3");
        ("bash", json!({"command": command, "background": true}))
    });
    prop_oneof![6 => call(), 4 => command, 1 => job]
}

/// Writes, replaces and removes the user's files until `stop`, and gives what they hold then.
fn second_writer(folder: &Folder, stop: &AtomicBool) -> BTreeMap<&'static str, String> {
    let mut written = BTreeMap::new();
    for (round, path) in USERS_PATHS.into_iter().cycle().enumerate() {
        match round % 3 {
            _ if stop.load(Ordering::Relaxed) => break,
            0 if written.remove(path).is_some() => fs::remove_file(folder.path(path)).unwrap(),
            1 => {
                folder.put("../saving", round.to_string());
                fs::rename(folder.beside("saving"), folder.path(path)).unwrap();
                written.insert(path, round.to_string());
            }
            _ => {
                folder.put(path, round.to_string());
                written.insert(path, round.to_string());
            }
        }
        thread::sleep(Duration::from_millis(3));
    }
    written
}

fn check_beside_a_second_writer(executor: &Executor, calls: Vec<(&str, Value)>, at_once: bool) {
    let folder = Folder::with(&[
        (".gitignore", "*.log\n/e\n"),
        ("a", "a\n"),
        ("d/e/a", "aa\n"),
        ("e/b", "ba\n"),
        ("kept/own.log", "log\n"),
        ("kept/repo/f", "f\n"),
    ]);
    folder.link("b", "d/e/a");
    folder.git("init -q");
    for command in ["init -q", "add .", "commit -qm first", "tag v1"] {
        folder.git(&format!("-C kept/repo {command}"));
    }
    // New objects stay, and so may the times in an index.
    let is_exempt = |path: &Path| {
        path.starts_with("kept/repo/.git/objects") || path == Path::new("kept/repo/.git/index")
    };
    let state = || {
        let mut tree = folder.tree();
        tree.retain(|path, _| {
            !is_exempt(path) && !USERS_PATHS.iter().any(|it| path == Path::new(it))
        });
        (
            tree,
            folder.git("-C kept/repo ls-files -s"),
            folder.git("-C kept/repo fsck --no-dangling"),
        )
    };
    let before = state();

    let runtime = sandboxed(folder.journaled());
    let work = async {
        for (tool, arguments) in calls {
            _ = runtime.call(Call::new(tool, arguments).with_conversation("agent")).await;
        }
        while runtime
            .call(Call::new("job", json!({"action": "list"})))
            .await
            .text()
            .contains("running")
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let which = if at_once { Undo::conversation("agent") } else { Undo::last() };
        loop {
            let undone = runtime.undo(which.clone()).await;
            if !undone.is_ok() {
                break undone;
            }
        }
    };
    let stop = AtomicBool::new(false);
    let (last, written) = thread::scope(|scope| {
        let writer = scope.spawn(|| second_writer(&folder, &stop));
        let last = executor.block_on(work);
        stop.store(true, Ordering::Relaxed);
        (last, writer.join().unwrap())
    });
    assert_outcome(&last, Some((ErrorKind::NotFound, "no change to undo")));
    assert_eq!(state(), before);
    let found = USERS_PATHS.into_iter().filter(|path| folder.has(path));
    assert_eq!(BTreeMap::from_iter(found.map(|path| (path, folder.text(path)))), written);
}

/// The same cases each time in CI, and others each time elsewhere.
fn config(cases: u32) -> Config {
    // Inside `proptest!`, a skip would count as a failing case.
    sandboxed(Folder::new().builder());
    let rng_seed = if env::var_os("CI").is_some() { RngSeed::Fixed(5) } else { RngSeed::Random };
    let cases = env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    }
}

#[test]
fn all_at_once_or_one_by_one() {
    let executor = Executor::new().unwrap();
    proptest!(config(40), |(calls in vec(call(), 1..20))| executor.block_on(check(calls)));
}

#[test]
fn undoing_the_agents_calls_leaves_exactly_the_second_writers_work() {
    let executor = Executor::new().unwrap();
    proptest!(config(20), |(calls in vec(wider_call(), 1..16), at_once: bool)| {
        check_beside_a_second_writer(&executor, calls, at_once);
    });
}
