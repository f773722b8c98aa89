//! Whatever calls are made, undoing them all gives the same tree back.

use haft::{Call, ErrorKind, journal::Undo};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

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
    "chmod 444 P/a",
    "ln -sfT Q P",
    "mv -T P swap; mv -T Q P; mv -T swap Q",
    "rm -rf P; mkdir -p P; echo TEXT > P/a",
    "find . -type f -size -2c -delete",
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
        let undone = runtime.call(Call::new("undo", json!({}))).await;
        let exhausted = (ErrorKind::NotFound, "no change to undo");
        assert_outcome(&undone, trees.is_empty().then_some(exhausted));
    }
}

#[test]
fn all_at_once_or_one_by_one() {
    // Inside `proptest!`, a skip would count as a failing case.
    sandboxed(Folder::new().builder());
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    proptest!(config, |(calls in vec(call(), 1..20))| executor.block_on(check(calls)));
}
