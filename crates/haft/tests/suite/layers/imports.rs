//! Which of a crate's files import from which, read from their source.

use std::{collections::BTreeMap, fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names that lead from a crate's root to a module or an item.
pub type ItemPath = Vec<String>;

/// A crate's source files, less its tests, by the module that each one is.
pub struct Source {
    files: BTreeMap<ItemPath, File>,
}

#[derive(Default)]
struct File {
    /// Every path into the crate that the file spells out.
    paths: Vec<ItemPath>,
    /// What each name that `use` brings in stands for. Other files can import it from here.
    aliases: BTreeMap<String, ItemPath>,
}

impl Source {
    /// Reads the `src` folder of a crate.
    pub fn read(folder: &Path) -> Source {
        let mut files = Vec::new();
        let mut pending = vec![folder.to_owned()];
        while let Some(path) = pending.pop() {
            let name = path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if name.ends_with(".rs") && !name.contains("tests") {
                files.push((name, fs::read_to_string(path).unwrap()));
            }
        }
        Source::parse(files.iter().map(|(name, code)| (name.as_str(), code.as_str())))
    }

    /// Takes the name and the code of each file.
    pub fn parse<'a>(sources: impl IntoIterator<Item = (&'a str, &'a str)>) -> Source {
        let mut files = BTreeMap::new();
        for (name, code) in sources {
            let name = name.trim_end_matches(".rs").trim_end_matches("/mod");
            let module: ItemPath = match name {
                "lib" | "main" => Vec::new(),
                _ => name.split('/').map(str::to_owned).collect(),
            };
            let mut file = File::default();
            file.scan(code.parse().unwrap(), &module);
            files.insert(module, file);
        }
        Source { files }
    }

    /// Each file, paired with each other file that defines something that it imports.
    pub fn imports(&self) -> Vec<(&ItemPath, ItemPath)> {
        let mut imports = Vec::new();
        for (module, file) in &self.files {
            let homes = file.paths.iter().map(|path| self.home_of(path));
            imports.extend(homes.filter(|home| home != module).map(|home| (module, home)));
        }
        imports.sort();
        imports.dedup();
        imports
    }

    /// The file that defines what `path` names, however often that is exported again.
    fn home_of(&self, path: &[String]) -> ItemPath {
        let (module, rest) = self.split_at_file(path);
        match rest.first().and_then(|name| self.files[module].aliases.get(name)) {
            Some(original) if self.split_at_file(original).0 != module => {
                self.home_of(&[original, &rest[1..]].concat())
            }
            _ => module.to_vec(),
        }
    }

    /// The deepest file on a path, and the names within it.
    fn split_at_file<'a>(&self, path: &'a [String]) -> (&'a [String], &'a [String]) {
        let is_file = |length: &usize| self.files.contains_key(&path[..*length]);
        path.split_at((0..=path.len()).rev().find(is_file).unwrap())
    }
}

impl File {
    fn scan(&mut self, code: TokenStream, module: &[String]) {
        let tokens = Vec::from_iter(code);
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            rest = match rest {
                [hash, TokenTree::Group(attribute), item @ ..]
                    if is(hash, "#") && is_for_tests(attribute.stream()) =>
                {
                    after_item(item)
                }
                [keyword, name, TokenTree::Group(body), after @ ..] if is(keyword, "mod") => {
                    self.scan(body.stream(), &[module, &[name.to_string()]].concat());
                    after
                }
                [keyword, tree @ ..] if is(keyword, "use") && is_relative(tree) => {
                    let (paths, after) = expand(module.to_vec(), tree);
                    self.paths.extend(paths.iter().map(|(_, path)| path.clone()));
                    self.aliases.extend(paths);
                    after
                }
                // `pub(in crate::a)` imports nothing.
                [keyword, TokenTree::Group(_), after @ ..] if is(keyword, "pub") => after,
                _ if is_relative(rest) => {
                    let (paths, after) = expand(module.to_vec(), rest);
                    self.paths.extend(paths.into_iter().map(|(_, path)| path));
                    after
                }
                [TokenTree::Group(group), after @ ..] => {
                    self.scan(group.stream(), module);
                    after
                }
                _ => &rest[1..],
            };
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_for_tests(attribute: TokenStream) -> bool {
    let attribute = attribute.to_string().replace(' ', "");
    attribute.starts_with("cfg(") && attribute.contains("(test")
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends_it = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is(token, ";"),
    };
    tokens.iter().position(ends_it).map_or(&[], |end| &tokens[end + 1..])
}

fn is_relative(tokens: &[TokenTree]) -> bool {
    let [first, colon, second_colon, ..] = tokens else { return false };
    ["crate", "super", "self"].iter().any(|start| is(first, start))
        && is(colon, ":")
        && is(second_colon, ":")
}

/// Reads a tree of paths such as `super::{a::B, C as D}`, which starts from `path`. It gives each
/// path with the name that `use` would give it, and the tokens that follow.
fn expand(mut path: ItemPath, tokens: &[TokenTree]) -> (Vec<(String, ItemPath)>, &[TokenTree]) {
    let mut rest = tokens;
    loop {
        match rest {
            [TokenTree::Group(group), after @ ..] => {
                let inside = Vec::from_iter(group.stream());
                let branches = inside.split(|token| is(token, ",")).filter(|it| !it.is_empty());
                return (branches.flat_map(|tree| expand(path.clone(), tree).0).collect(), after);
            }
            [TokenTree::Ident(name), after @ ..] => {
                match name.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
                rest = after;
            }
            _ => return (vec![("*".to_owned(), path)], rest),
        }
        match rest {
            [colon, second, after @ ..] if is(colon, ":") && is(second, ":") => rest = after,
            [keyword, name, after @ ..] if is(keyword, "as") => {
                return (vec![(name.to_string(), path)], after);
            }
            _ => return (vec![(path.last().cloned().unwrap_or_default(), path)], rest),
        }
    }
}
