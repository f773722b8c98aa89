//! The modules keep to the layers that the manual gives, and no siblings import each other.

mod imports;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use self::imports::Source;

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The row of each module in the manual's table, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(crates().join("../docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| Modules |").unwrap();
    let mut rows = BTreeMap::new();
    for (row, line) in table.lines().take_while(|line| !line.is_empty()).enumerate() {
        let first_cell = line.split('|').nth(1).unwrap_or_default();
        for name in first_cell.split('`').skip(1).step_by(2) {
            rows.insert(name.to_owned(), row);
        }
    }
    rows
}

/// The imports from a module's own row, or from one above it.
fn upward_imports(source: &Source, rows: &BTreeMap<String, usize>) -> Vec<String> {
    let row = |module: &String| *rows.get(module).unwrap_or_else(|| panic!("{module} has no row"));
    let mut upward = Vec::new();
    for (file, home) in source.imports() {
        if let (Some(importer), Some(imported)) = (file.first(), home.first())
            && importer != imported
            && row(imported) <= row(importer)
        {
            upward.push(format!("{} imports from {}", file.join("/"), home.join("/")));
        }
    }
    upward
}

/// The shortest import cycle through each file or folder that is in one with its siblings.
fn cycles(source: &Source) -> BTreeSet<String> {
    let mut imported: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, home) in source.imports() {
        // Where the two paths part, they name two siblings. A parent and its child do not part.
        if let Some(fork) = file.iter().zip(&home).position(|(a, b)| a != b) {
            imported.entry(file[..=fork].join("/")).or_default().insert(home[..=fork].join("/"));
        }
    }
    let mut cycles = BTreeSet::new();
    for start in imported.keys() {
        let mut seen = BTreeSet::new();
        let mut chains = VecDeque::from([vec![start.as_str()]]);
        while let Some(mut chain) = chains.pop_front() {
            let Some(next) = imported.get(chain[chain.len() - 1]) else { continue };
            if next.contains(start) {
                let least = (0..chain.len()).min_by_key(|&index| chain[index]).unwrap();
                chain.rotate_left(least);
                cycles.insert(chain.join(" -> "));
                break;
            }
            for sibling in next.iter().filter(|sibling| seen.insert(*sibling)) {
                chains.push_back([&chain[..], &[sibling]].concat());
            }
        }
    }
    cycles
}

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    let source = Source::read(&crates().join("haft/src"));
    assert!(source.imports().len() > 1000, "the imports were not found");
    let upward = upward_imports(&source, &rows());
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn siblings_do_not_import_each_other() {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(crates()).unwrap().map(Result::unwrap) {
        found.insert(entry.file_name(), cycles(&Source::read(&entry.path().join("src"))));
    }
    found.retain(|_, cycles| !cycles.is_empty());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_way_to_import_from_above_is_seen() {
    let low = "
        use crate::{Exported, high::{self, b::B as Other}};
        use super::high::c::C;
        pub(in crate::high) fn f() { vec![crate::high::d::g()]; }
        mod inner { use super::super::high::e; }
        #[cfg(test)] use crate::high::tested;
        #[cfg(test)] mod tests { use crate::high::tested; }";
    let empty = ["high/a.rs", "high/b.rs", "high/c.rs", "high/d.rs", "high/e.rs", "high/tested.rs"];
    let files = [
        ("lib.rs", "pub use crate::high::Exported;"),
        ("high/mod.rs", "pub use self::a::A as Exported; use crate::low::f;"),
        ("low.rs", low),
    ];
    let source = Source::parse(files.into_iter().chain(empty.map(|name| (name, ""))));
    let rows = BTreeMap::from([("high".to_owned(), 0), ("low".to_owned(), 1)]);
    let homes = ["high", "high/a", "high/b", "high/c", "high/d", "high/e"];
    assert_eq!(upward_imports(&source, &rows), homes.map(|it| format!("low imports from {it}")));
}

#[test]
fn a_cycle_is_seen_through_exports_and_folders() {
    let source = Source::parse([
        ("lib.rs", "pub use crate::top::A;"),
        ("top/mod.rs", "pub use self::{a::A, b::B}; struct Own;"),
        ("top/a.rs", "use super::{B, Own};"),
        ("top/b.rs", "fn f() { super::c::deep::g() }"),
        ("top/c/mod.rs", ""),
        ("top/c/deep.rs", "use crate::A;"),
        ("top/outside.rs", "use super::{A, B};"),
    ]);
    assert_eq!(Vec::from_iter(cycles(&source)), ["top/a -> top/b -> top/c"]);
}
