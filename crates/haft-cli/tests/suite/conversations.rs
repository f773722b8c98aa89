//! Conversations and turns, on the command line and over MCP.

use serde_json::{Value, json};

use crate::fixture::{Client, Home, assert_error, assert_has, text_of};

fn write(home: &Home, path: &str, flags: &[&str]) {
    let ran = home.haft(&[&["call", "write", path, "content=x"], flags].concat());
    assert_eq!(ran.code, 0, "{ran:?}");
}

fn present(home: &Home) -> String {
    ["a", "b", "c", "d", "e"].into_iter().filter(|name| home.text(name).is_some()).collect()
}

#[test]
fn a_turn_or_a_conversation_is_listed_shown_and_undone_as_one() {
    let home = Home::with(&[]);
    write(&home, "a", &["--conversation", "shop", "--turn", "1"]);
    write(&home, "b", &["--conversation", "shop", "--turn", "2"]);
    write(&home, "c", &["--conversation", "blog", "--turn", "2"]);
    write(&home, "d", &["--conversation", "shop", "--turn", "2"]);
    write(&home, "e", &[]);

    let headings = |flags: &[&str]| {
        let log = home.haft(&[&["log"], flags].concat()).out;
        Vec::from_iter(log.lines().filter_map(|line| line.strip_prefix("# conversation ")))
            .join("; ")
    };
    assert_eq!(headings(&[]), "shop, turn 2; blog, turn 2; shop, turn 2; shop, turn 1");
    assert_eq!(headings(&["--conversation", "shop"]), "shop, turn 2; shop, turn 1");
    assert_eq!(headings(&["--turn", "2"]), "shop, turn 2");
    let diff = home.haft(&["diff", "--turn", "2"]).out;
    assert_eq!(
        Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix("+++ "))),
        ["b", "d"]
    );

    home.put("b", "the user's");
    home.haft(&["undo", "--turn", "2"]).assert_failed(1, "nothing was changed: b changed");
    home.put("b", "x");
    for (flags, left) in [
        (&["--turn", "2"][..], "ace"),
        (&["--conversation"], "ac"),
        (&["--conversation", "shop"], "c"),
        (&["--turn", "2", "--conversation", "blog"], ""),
    ] {
        let ran = home.haft(&[&["undo"], flags].concat());
        assert_eq!((ran.code, present(&home)), (0, left.to_owned()), "{ran:?}");
    }
    home.haft(&["undo", "--turn", "9"]).assert_failed(1, "no change to undo in the turn `9`");
    home.haft(&["call", "read", "a", "--turn", &"x".repeat(201)])
        .assert_failed(1, "at most 200 characters");
}

#[test]
fn a_client_names_them_in_its_requests() {
    let home = Home::with(&[]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    let mut call = |tool: &str, arguments: Value, meta: Value| {
        client.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta}))
    };
    let file = |path| json!({"path": path, "content": ""});
    call("write", file("a"), json!({"haft/turn": 1}));
    call("write", file("b"), json!({"haft/turn": "2"}));
    call("write", file("c"), json!({"haft/turn": "2"}));
    call("write", file("d"), json!({"haft/conversation": "other", "haft/turn": "2"}));

    let undone = call("undo", json!({"turn": "2"}), json!({"haft/turn": "3"}));
    assert_has(text_of(&undone["result"]), "and 1 later call: removed b and c.");
    assert_eq!(present(&home), "ad");
    // Taking back a turn that undid another brings that one's work back.
    call("undo", json!({"turn": "3"}), json!({}));
    assert_eq!(present(&home), "abcd");

    let refused = call("undo", json!({}), json!({"haft/conversation": "new"}))["result"].take();
    assert_error(&refused, "not_found", "The last change outside it is write ");
    let id = &text_of(&refused).split_once("is write ").unwrap().1[..12];
    call("undo", json!({"id": id}), json!({"haft/conversation": "new"}));
    assert_eq!(present(&home), "abc");
    assert_has(
        call("read", json!({"path": "a"}), json!({"haft/turn": []}))["error"].to_string(),
        "must be a string",
    );
}
