//! The modules keep to the layers that the manual gives.

use std::{collections::HashMap, fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::fixture::snapshot;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn tokens(source: &str) -> TokenStream {
    source.parse().unwrap()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// The first name of each path in `{a::b, c}`, or the name itself.
fn heads(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let inside = Vec::from_iter(group.stream());
    inside.split(|it| is(it, ",")).flat_map(|path| path.first().map(heads)).flatten().collect()
}

/// What code that is `depth` modules down names at the crate's root, less what its tests do.
fn imports(code: TokenStream, depth: usize) -> Vec<String> {
    let code = Vec::from_iter(code);
    let mut found = Vec::new();
    let mut climbed = 0;
    let mut is_test = false;
    for (index, token) in code.iter().enumerate() {
        let follows = |back, word| index >= back && is(&code[index - back], word);
        match token {
            _ if is(token, "crate") => climbed = depth,
            _ if is(token, "super") => climbed += 1,
            _ if is(token, ":") => {}
            _ if std::mem::take(&mut climbed) == depth && follows(1, ":") && !is_test => {
                found.extend(heads(token));
            }
            TokenTree::Group(group) if follows(1, "#") => {
                is_test |= group.stream().to_string().replace(' ', "").contains("(test");
            }
            TokenTree::Group(group) if is_test => is_test = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => {
                found.extend(imports(group.stream(), depth + usize::from(follows(2, "mod"))));
            }
            _ => is_test &= !is(token, ";"),
        }
    }
    found
}

/// The module of each name that the root exports.
fn exports(root: &str) -> HashMap<String, String> {
    let statements = root.split("pub use crate::").skip(1);
    let words = statements.flat_map(|rest| {
        let statement = rest.split_once(';').unwrap().0;
        statement.split([' ', '\n', ',', '{', '}']).flat_map(|word| word.split_inclusive("::"))
    });
    let mut module = "";
    let mut found = HashMap::new();
    for word in words {
        match word.strip_suffix("::") {
            Some(name) => module = name,
            None => _ = found.insert(word.to_owned(), module.to_owned()),
        }
    }
    found
}

/// The row of each module or file in the manual's table, counted from the top.
fn rows() -> HashMap<String, usize> {
    let page = fs::read_to_string(format!("{CRATE}/../../docs/architecture.md")).unwrap();
    let table = page.split_once("## Layers").unwrap().1.lines();
    let cells = table.filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let names = |(cell, row)| str::split(cell, '`').skip(1).step_by(2).map(move |it| (it, row));
    cells.zip(0..).flat_map(names).map(|(name, row)| (name.to_owned(), row)).collect()
}

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    let rows = rows();
    let files = snapshot(format!("{CRATE}/src").as_ref());
    let exports = exports(str::from_utf8(&files[Path::new("lib.rs")]).unwrap());
    let mut upward = Vec::new();
    let mut seen = 0;
    for (file, source) in &files {
        let name = file.to_str().unwrap();
        let is_test = name.contains("tests") || name.ends_with("contract.rs");
        let Some(path) = name.strip_suffix(".rs").filter(|it| !is_test && *it != "lib") else {
            continue;
        };
        let path = Vec::from_iter(path.trim_end_matches("/mod").split('/'));
        let row = |name: &str| *rows.get(name).unwrap_or_else(|| panic!("{name} is in no row"));
        let own = rows.get(name).copied().unwrap_or_else(|| row(path[0]));
        for import in imports(tokens(str::from_utf8(source).unwrap()), path.len()) {
            let module = exports.get(&import).unwrap_or(&import);
            seen += 1;
            if module != path[0] && row(module) <= own {
                upward.push(format!("{name} imports {import}"));
            }
        }
    }
    assert!(upward.is_empty() && seen > 1000, "{upward:#?} of {seen}");
}

#[test]
fn every_way_to_the_root_is_seen() {
    let code = "
        use crate::{A, b::{self, X}};
        use super::sibling;
        use super::super::c::Y;
        pub(crate) fn f() { vec![crate::d::g()]; }
        mod inner { use super::super::near; use super::super::super::e; }
        #[cfg(test)] use crate::runtime;
        #[cfg(test)] mod tests { use crate::Runtime; }
        impl crate::F {}";
    assert_eq!(imports(tokens(code), 2), ["A", "b", "c", "d", "e", "F"]);
}
