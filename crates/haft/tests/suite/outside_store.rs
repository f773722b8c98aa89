//! Stores that are written from the documentation of `Store` alone behave as ours do.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use haft::{
    Call, ErrorKind, Result, Runtime,
    store::{
        Entry, Expect, Kind, MemoryStore, Metadata, Mount, Put, Reader, Store, Version, errors,
    },
    tools,
};
use serde_json::{Value, json};

use crate::fixture::{Expect as _, Folder, kind_of};

#[derive(Clone, Debug, PartialEq)]
enum Node {
    File(Vec<u8>),
    Folder,
    Link(PathBuf),
}

impl Node {
    fn metadata(&self) -> Metadata {
        match self {
            Node::File(bytes) => {
                Metadata::new(Kind::File, bytes.len() as u64).with_version(Version::of(bytes))
            }
            Node::Folder => Metadata::new(Kind::Folder, 0),
            Node::Link(target) => Metadata::new(Kind::Link, 0).with_target(target),
        }
    }
}

type Nodes = BTreeMap<PathBuf, Node>;

/// It has folders and links, and cannot rename.
#[derive(Clone)]
struct Table {
    nodes: Arc<Mutex<Nodes>>,
}

impl Table {
    fn new() -> Table {
        Table { nodes: Arc::new(Mutex::new([(PathBuf::new(), Node::Folder)].into())) }
    }

    fn contents(&self) -> Nodes {
        self.nodes.lock().unwrap().clone()
    }
}

fn require_folder(nodes: &Nodes, path: &Path) -> Result<()> {
    match nodes.get(path) {
        None => Err(errors::missing()),
        Some(Node::Folder) => Ok(()),
        Some(_) => Err(errors::not_a_folder()),
    }
}

fn children(nodes: &Nodes, folder: &Path) -> Vec<Entry> {
    let inside = nodes.iter().filter(|(path, _)| path.parent() == Some(folder));
    inside
        .map(|(path, node)| Entry::new(path.file_name().unwrap(), node.metadata().kind()))
        .collect()
}

impl Store for Table {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        Ok(self.nodes.lock().unwrap().get(path).map(Node::metadata))
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        let nodes = self.nodes.lock().unwrap();
        require_folder(&nodes, path)?;
        Ok(children(&nodes, path))
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        match self.nodes.lock().unwrap().get(path) {
            None => Err(errors::missing()),
            Some(node @ Node::File(bytes)) => {
                Ok(Reader::new(Cursor::new(bytes.clone()), node.metadata()))
            }
            Some(other) => Err(errors::not_a_file(other.metadata().kind())),
        }
    }

    fn write(&self, path: &Path, mut put: Put<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        put.read_to_end(&mut bytes)?;
        let mut nodes = self.nodes.lock().unwrap();
        require_folder(&nodes, path.parent().unwrap())?;
        match nodes.get(path) {
            None => put.expect().check(None)?,
            Some(_) if *put.expect() == Expect::Absent => return Err(errors::already_there()),
            Some(Node::File(old)) => put.expect().check(Some(&Version::of(old)))?,
            Some(other) => return Err(errors::not_a_file(other.metadata().kind())),
        }
        nodes.insert(path.into(), Node::File(bytes));
        Ok(())
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let mut nodes = self.nodes.lock().unwrap();
        match nodes.get(path) {
            None if matches!(expect, Expect::Any | Expect::Folder) => return Err(errors::missing()),
            Some(Node::Folder) if !children(&nodes, path).is_empty() => {
                return Err(errors::not_empty());
            }
            Some(Node::File(old)) => expect.check(Some(&Version::of(old)))?,
            _ => expect.check(None)?,
        }
        nodes.remove(path);
        Ok(())
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        let mut nodes = self.nodes.lock().unwrap();
        require_folder(&nodes, path.parent().unwrap())?;
        match nodes.entry(path.into()).or_insert(Node::Folder) {
            Node::Folder => Ok(()),
            _ => Err(errors::already_there()),
        }
    }

    fn make_link(&self, path: &Path, target: &Path) -> Result<()> {
        let mut nodes = self.nodes.lock().unwrap();
        require_folder(&nodes, path.parent().unwrap())?;
        if nodes.contains_key(path) {
            return Err(errors::already_there());
        }
        nodes.insert(path.into(), Node::Link(target.into()));
        Ok(())
    }
}

/// It has only keys, so its folders cannot be empty.
#[derive(Clone, Default)]
struct Keys {
    files: Arc<Mutex<BTreeMap<PathBuf, Vec<u8>>>>,
}

impl Keys {
    fn as_table(&self) -> Table {
        let table = Table::new();
        for (path, bytes) in self.files.lock().unwrap().iter() {
            let mut nodes = table.nodes.lock().unwrap();
            nodes.extend(path.ancestors().map(|folder| (folder.into(), Node::Folder)));
            nodes.insert(path.clone(), Node::File(bytes.clone()));
        }
        table
    }
}

impl Store for Keys {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        self.as_table().stat(path)
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.as_table().list(path)
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        self.as_table().open(path)
    }

    fn write(&self, path: &Path, mut put: Put<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        put.read_to_end(&mut bytes)?;
        let mut files = self.files.lock().unwrap();
        put.expect().check(files.get(path).map(|old| Version::of(old)).as_ref())?;
        files.insert(path.into(), bytes);
        Ok(())
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let mut files = self.files.lock().unwrap();
        if files.keys().any(|key| key != path && key.starts_with(path)) {
            return Err(errors::not_empty());
        }
        expect.check(files.get(path).map(|old| Version::of(old)).as_ref())?;
        if files.remove(path).is_none() && *expect == Expect::Any {
            return Err(errors::missing());
        }
        Ok(())
    }
}

fn runtime(mount: Mount) -> Runtime {
    Runtime::builder().mount(mount).tools(tools::files()).tool(tools::undo()).build().unwrap()
}

/// Calls that succeed and calls that fail, and then an undo of each change. No folder is left empty.
fn script() -> Vec<(&'static str, Value)> {
    let route = |from, to| json!({"source": from, "destination": to});
    let over = |from, to| json!({"source": from, "destination": to, "overwrite": true});
    let mut script = vec![
        ("write", json!({"path": "d/a", "content": "a"})),
        ("write", json!({"path": "d/deep/b", "content": "b"})),
        ("write", json!({"path": "f", "content": "f"})),
        ("copy", route("d", "e")),
        ("copy", route("d", "e")),
        ("copy", route("gone", "x")),
        ("copy", route("d/a", "f/below")),
        ("copy", over("f", "e/a")),
        ("move", route("e", "new/place")),
        ("move", route("f", "d/a")),
        ("move", over("f", "d")),
        ("move", over("f", "d/a")),
        ("write", json!({"path": "new/kept", "content": "k"})),
        ("move", over("new/place", "d")),
        ("find", json!({"pattern": "*", "path": "gone"})),
        ("find", json!({"pattern": "*", "path": "d/a"})),
        ("read", json!({"path": "d"})),
        ("delete", json!({"path": "gone"})),
        ("delete", json!({"path": "d"})),
        ("delete", json!({"path": "d", "recursive": true})),
    ];
    script.extend(vec![("undo", json!({})); 10]);
    script
}

/// The outcome of each call in the script, and all that the files hold after it.
async fn transcript(mount: Mount) -> Vec<(Option<ErrorKind>, String, String)> {
    let runtime = runtime(mount);
    let mut transcript = Vec::new();
    for (tool, arguments) in script() {
        let outcome = runtime.call(Call::new(tool, arguments)).await;
        assert!(tool != "undo" || outcome.is_ok(), "{}", outcome.text());
        // An undo names its call, whose id is random.
        let text = if tool == "undo" { "" } else { outcome.text() };
        let names = runtime.ok("find", json!({"pattern": "*"})).await;
        let lines = runtime.ok("grep", json!({"pattern": "."})).await;
        transcript.push((kind_of(&outcome), text.to_owned(), names + &lines));
    }
    transcript
}

#[test]
async fn the_file_tools_and_undo_behave_as_on_our_own_stores() {
    let folder = Folder::new();
    let expected = transcript(Mount::local(&folder.root).unwrap()).await;
    assert_eq!(expected.iter().filter(|(kind, ..)| kind.is_some()).count(), 10);

    let table = Table::new();
    let keys = Keys::default();
    assert_eq!(transcript(Mount::new("/w", MemoryStore::new())).await, expected);
    assert_eq!(transcript(Mount::new("/w", table.clone())).await, expected);
    assert_eq!(transcript(Mount::new("/w", keys.clone())).await, expected);
    assert_eq!(table.contents(), Table::new().contents());
    assert_eq!(keys.as_table().contents(), Table::new().contents());
}

#[test]
async fn a_tree_with_a_link_moves_to_it_and_comes_back() {
    let folder = Folder::with(&[("d/a", "a")]);
    folder.link("d/link", "a");
    let before = folder.tree();
    let table = Table::new();
    let runtime = folder.journaled().mount(Mount::new("/table", table.clone())).build().unwrap();

    runtime.ok("move", json!({"source": "d", "destination": "/table/d"})).await;
    assert_eq!(table.contents()[Path::new("d/link")], Node::Link("a".into()));
    assert!(!folder.has("d"));
    runtime.ok("undo", json!({})).await;
    assert_eq!(folder.tree(), before);
    assert_eq!(table.contents(), Table::new().contents());
}
