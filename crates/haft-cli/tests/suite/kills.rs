//! `kill -9` in the middle of a patch.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    fixture::{Client, Home},
    harness::TIMEOUT,
};

const FILES: usize = 24;
const RUNS: usize = 200;

/// Every file, as a round of patching leaves them. One is created and one deleted in each.
fn files(round: usize) -> BTreeMap<String, String> {
    let names =
        (0..FILES).map(|n| format!("f{n:02}")).chain([format!("only{round}/f"), "twin".into()]);
    names.map(|name| (name, format!("round {round}\n{}", "the same\n".repeat(50)))).collect()
}

fn on_disk(home: &Home, folder: &str) -> BTreeMap<String, String> {
    let names = fs::read_dir(home.path(folder))
        .unwrap()
        .map(|entry| folder.to_owned() + entry.unwrap().file_name().to_str().unwrap());
    names
        .flat_map(|name| {
            home.text(&name).map_or_else(
                || on_disk(home, &format!("{name}/")),
                |text| [(name.clone(), text)].into(),
            )
        })
        .collect()
}

fn patch(round: usize) -> String {
    let change = format!("@@\n-round {round}\n+round {}\n", round + 1);
    let updates: String =
        (0..FILES).map(|n| format!("*** Update File: f{n:02}\n{change}")).collect();
    format!(
        "*** Begin Patch\n{updates}*** Update File: only{round}/f\n*** Move to: only{}/f\n{change}*** End Patch",
        round + 1
    )
}

#[test]
fn the_next_start_finds_every_file_old_or_every_file_new() {
    let home = Home::with(&[]);
    for (name, text) in files(0).iter().filter(|(name, _)| *name != "twin") {
        home.put(name, text);
    }
    // A file with two names is written in place.
    fs::hard_link(home.path("f07"), home.path("twin")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut round = 0;
    let mut mixed = 0;
    let mut span = Duration::ZERO;

    for run in 0..=RUNS {
        let mut client = Client::start(&home, "2025-11-25", json!({}), &["--tools", "patch"]);
        round += usize::from(on_disk(&home, "") == files(round + 1));
        assert_eq!(on_disk(&home, ""), files(round), "after run {run}");

        client.begin("tools/call", json!({"name": "patch", "arguments": {"edits": patch(round)}}));
        let sent = Instant::now();
        while home.text("f00") == files(round).remove("f00") {
            assert!(sent.elapsed() < TIMEOUT, "{}", client.receive());
            std::thread::sleep(Duration::from_micros(20));
        }
        // The first run finds out how long the writing takes.
        let began = Instant::now();
        if run == 0 {
            client.receive();
            span = began.elapsed();
        }
        std::thread::sleep(span.mul_f64(random.f64().powi(2) * 1.5));
        drop(client);
        mixed += usize::from(![files(round), files(round + 1)].contains(&on_disk(&home, "")));
    }
    assert!(mixed > 0, "no kill left a mixture, and {round} of {RUNS} patches went through");
    assert_eq!(home.haft(&["log"]).code, 0);
    assert!([files(round), files(round + 1)].contains(&on_disk(&home, "")));
}
