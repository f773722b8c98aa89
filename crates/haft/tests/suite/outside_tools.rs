//! A tool from outside can do what ours do. The proof is the source of four of ours, built here.

#[path = "../../src/tools/files/changing.rs"]
mod changing;
#[path = "../../src/tools/files/delete.rs"]
mod delete;
#[path = "../../src/tools/files/find.rs"]
mod find;
#[path = "../../src/tools/files/transfer.rs"]
mod transfer;

use haft::{
    Call, Cx, ErrorKind, Find, Plan, Result, Runtime, SharedTool,
    store::{MemoryStore, Mount},
    tools,
};
use serde_json::json;

use self::changing::Changing;
use crate::fixture::{Expect, Folder, assert_has};

fn outside() -> Vec<SharedTool> {
    vec![
        find::Find.into(),
        Changing::<transfer::Copy>::tool(),
        Changing::<transfer::Move>::tool(),
        Changing::<delete::Delete>::tool(),
    ]
}

fn runtime(folder: &Folder, own: impl IntoIterator<Item = SharedTool>) -> Runtime {
    let builder = Runtime::builder().workspace(&folder.root).state_dir(folder.beside("state"));
    builder.tools(own).tool(tools::undo()).build().unwrap()
}

#[test]
async fn our_tools_work_when_they_are_built_outside() {
    let folder = Folder::with(&[("src/a.rs", "a"), ("src/deep/b.rs", "b"), ("notes", "n")]);
    let before = folder.tree();
    let runtime = runtime(&folder, outside());

    let copied = runtime.ok("copy", json!({"source": "src", "destination": "new/src"})).await;
    assert_eq!(copied, "Copied src (2 files) to new/src.");
    let moved = runtime.ok("move", json!({"source": "notes", "destination": "new/"})).await;
    assert_eq!(moved, "Moved notes to new/notes.");
    let refused = runtime.fails(ErrorKind::Conflict, "delete", json!({"path": "src"})).await;
    assert_has(refused, "Pass `recursive`");
    let deleted = runtime.ok("delete", json!({"path": "src", "recursive": true})).await;
    assert_eq!(deleted, "Deleted src (2 files).");
    let found = runtime.ok("find", json!({"pattern": "*"})).await;
    assert_eq!(found, "new/notes\nnew/src/a.rs\nnew/src/deep/b.rs\n");

    for _ in 0..3 {
        runtime.ok("undo", json!({})).await;
    }
    assert_eq!(folder.tree(), before);
}

#[test]
async fn a_tool_that_needs_to_write_is_left_out_where_nothing_is_writable() {
    let mount = Mount::new("/notes", MemoryStore::new()).read_only();
    let runtime = Runtime::builder().mount(mount).tools(outside()).build().unwrap();
    assert_eq!(runtime.ok("find", json!({"pattern": "*"})).await, "No files match.");
    assert_has(runtime.fails(ErrorKind::NotFound, "delete", json!({"path": "a"})).await, "delete");
}

async fn read_all(cx: &Cx, query: Find) -> Result<String> {
    let mut text = String::new();
    for path in cx.find(query).await?.paths() {
        text += &format!("{}={} ", cx.show(path), cx.read_to_string(path).await?);
    }
    Ok(text)
}

/// Reads all that it finds.
#[haft::tool(read_tree = path)]
async fn declared(cx: &Cx, path: String) -> Result<String> {
    read_all(cx, Find::new("*").folder(path)).await
}

/// Reads all that it finds, with unknown effects.
#[haft::tool]
async fn undeclared(cx: &Cx, path: String) -> Result<String> {
    read_all(cx, Find::new("*").folder(path)).await
}

/// Declares only the folder itself.
#[haft::tool(read = path)]
async fn shallow(cx: &Cx, path: String) -> Result<usize> {
    Ok(cx.find(Find::new("*").folder(path)).await?.total())
}

#[test]
async fn what_is_found_can_be_read_and_a_search_needs_its_whole_tree() {
    let folder = Folder::with(&[("d/a", "1"), ("~/b", "2"), (".env", "secret")]);
    let builder = folder.builder().strict_paths(true).allow("tool(undeclared)");
    let runtime = builder.tool(declared).tool(undeclared).tool(shallow).build().unwrap();
    for tool in ["declared", "undeclared"] {
        assert_eq!(runtime.ok(tool, json!({"path": "."})).await, "d/a=1 ./~/b=2 ");
    }
    let refused = runtime.fails(ErrorKind::Denied, "shallow", json!({"path": "d"})).await;
    assert_has(refused, "not among its effects");
}

fn step(plan: &mut Plan<'_>, step: &str) -> Result<()> {
    match step.split(' ').collect::<Vec<_>>()[..] {
        ["write", path] => plan.write(path, "new"),
        ["delete", path] => plan.delete(path, true).map(drop),
        ["copy", from, to] => plan.copy(from, to, true).map(drop),
        ["move", from, to] => plan.rename(from, to, true).map(drop),
        _ => panic!("no such step: {step}"),
    }
}

/// Takes several steps as one change.
#[haft::tool(write_tree = path)]
async fn steps(cx: &Cx, path: String, script: String) -> Result<String> {
    cx.change(move |plan| script.split("; ").try_for_each(|it| step(plan, it))).await?;
    Ok(path)
}

#[test]
async fn one_plan_holds_many_steps_and_refuses_those_that_overlap() {
    let folder = Folder::with(&[("d/a", "a"), ("d/b", "b"), ("f", "f")]);
    let before = folder.tree();
    let runtime = runtime(&folder, [steps(), tools::find()]);
    let call = |script| json!({"path": ".", "script": script});

    for script in [
        "write f; move f g",
        "write d/new; delete d",
        "write d/a; copy d e",
        "write g; copy f g",
        "delete d; write d/a",
        "delete d; copy d/a g",
        "move f g; write g",
        "move f g; move g h",
        "copy d/a g; copy d/b g",
    ] {
        let refused = runtime.fails(ErrorKind::Conflict, "steps", call(script)).await;
        assert_has(refused, "already does something else");
        assert_eq!(folder.tree(), before, "{script}");
    }
    for (script, files) in [
        ("move d/a old/a; move d/b old/b; delete f", "old/a old/b"),
        ("copy d e; write d/a; write e/c", "d/a d/b e/a e/b e/c f"),
        ("copy f g; delete f", "d/a d/b g"),
        ("delete d; write d/c", "d/c f"),
    ] {
        runtime.ok("steps", call(script)).await;
        let found = runtime.call(Call::new("find", "*")).await;
        assert_eq!(found.text().trim().replace('\n', " "), files, "{script}");
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), before, "{script}");
    }
}
