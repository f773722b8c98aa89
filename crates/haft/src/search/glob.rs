//! The globs that `find` and `grep` take.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use globset::{GlobBuilder, GlobMatcher};
use memchr::memmem::Finder;

use super::loose_glob::LooseGlob;
use crate::{
    Error, Result,
    call::{path::below, spelling::may_stand_for_another},
    wording::clip,
};

/// The longest glob, in bytes. It is Linux's limit on a path.
const MAX_LEN: usize = 4096;

/// A glob over the files below one folder. Without a slash it matches names at any depth.
pub(super) struct Pattern {
    matcher: GlobMatcher,
    loose: Option<LooseGlob>,
    /// Whether it has no slash, and so is matched against the last name alone.
    by_name: bool,
    /// The last name of every match fits one of these.
    outlines: Vec<Outline>,
    /// The folders that every match starts with.
    prefix: PathBuf,
    /// Whether it matches names at any depth below those folders.
    is_recursive: bool,
}

impl Pattern {
    pub(super) fn new(pattern: &str, root: &Path, ignore_case: bool) -> Result<Pattern> {
        let by_name = !pattern.contains('/');
        let relative = below(root, pattern.as_ref()).and_then(Path::to_str).unwrap_or(pattern);
        if relative.split('/').any(|name| name == "..") || relative.starts_with("~/") {
            return Err(Error::invalid(
                "A glob matches only below `path`. Put the folder in `path`.",
            ));
        }
        let relative = relative.trim_start_matches("./").trim_start_matches('/');
        let whole = if relative.is_empty() || relative.ends_with('/') {
            format!("{relative}**")
        } else {
            relative.to_owned()
        };
        // Brackets are as likely to be in a name, such as `[id].tsx`, as to be a class.
        let both = format!("{{{whole},{}}}", whole.replace('[', "\\[").replace(']', "\\]"));
        let is_ambiguous = whole.contains('[') && !whole.contains(['{', ',', '\\']);
        let spelled = if is_ambiguous { &both } else { &whole };
        let glob = GlobBuilder::new(spelled)
            .literal_separator(true)
            .case_insensitive(ignore_case)
            .empty_alternates(true)
            .build();
        let glob = glob.map_err(|error| {
            Error::invalid(format!(
                "The glob `{}` is not valid: {}.",
                clip(pattern, 200),
                error.kind()
            ))
        })?;
        if whole.len() > MAX_LEN {
            return Err(Error::limit(format!(
                "A glob can be {MAX_LEN} bytes long at most. Use wildcards."
            )));
        }
        let folders = whole.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
        let is_literal = |name: &&str| {
            !ignore_case && !name.contains(['*', '?', '[', '{']) && !may_stand_for_another(name)
        };
        let prefix: PathBuf = folders.clone().take_while(is_literal).collect();
        let mut wild = folders.skip_while(is_literal).peekable();
        let is_recursive = by_name
            || (wild.peek().is_some() || whole.ends_with("**")) && wild.all(|name| name == "**");
        let outlines = Outline::all(&whole, ignore_case);
        Ok(Pattern {
            matcher: glob.compile_matcher(),
            loose: LooseGlob::new(spelled, ignore_case),
            by_name,
            outlines,
            prefix,
            is_recursive,
        })
    }

    /// Whether a path with this last name could match.
    pub(super) fn may_match(&self, name: &OsStr) -> bool {
        self.fits_an_outline(name) || self.loose.as_ref().is_some_and(|it| it.bears_on(name))
    }

    fn fits_an_outline(&self, name: &OsStr) -> bool {
        self.outlines.iter().any(|outline| outline.fits(name.as_encoded_bytes()))
    }

    /// Matches a path that is relative to the root, and ends in `name`.
    pub(super) fn matches(&self, relative: &Path, name: &OsStr) -> bool {
        let subject = if self.by_name { name } else { relative.as_os_str() };
        self.matches_bytes(relative, name)
            || self.loose.as_ref().is_some_and(|it| it.matches(subject))
    }

    fn matches_bytes(&self, relative: &Path, name: &OsStr) -> bool {
        if !self.fits_an_outline(name) {
            return false;
        }
        if self.by_name {
            self.outlines.iter().all(|it| it.is_whole) || self.matcher.is_match(name)
        } else {
            self.matcher.is_match(relative)
        }
    }

    /// Whether the glob names a path, or a folder on the way to what it matches.
    pub(super) fn is_aimed_at(&self, relative: &Path, name: &OsStr, is_folder: bool) -> bool {
        self.matches(relative, name) || (is_folder && self.prefix.starts_with(relative))
    }

    /// Whether it looks through all of a folder, which is relative to the root.
    pub(super) fn covers(&self, folder: &Path) -> bool {
        self.is_recursive && folder.starts_with(&self.prefix)
    }

    /// Whether anything in a folder, relative to the root, could match.
    pub(super) fn may_match_in(&self, folder: &Path) -> bool {
        self.prefix.components().zip(folder.components()).all(|(a, b)| a == b)
    }
}

/// The text that a glob for a name spells out. It tells most names apart at a tenth of the cost of a
/// match.
#[derive(Default)]
struct Outline {
    head: Vec<u8>,
    middle: Option<Finder<'static>>,
    tail: Vec<u8>,
    /// Whether every name that fits it matches.
    is_whole: bool,
    /// The bits in which a byte may differ: none, or the one that is an ASCII letter's case.
    slack: u8,
}

impl Outline {
    /// The last name of every path that `glob` matches fits one of these.
    fn all(glob: &str, ignore_case: bool) -> Vec<Outline> {
        // With a slash in braces or brackets, there is no telling where the last part begins.
        let (folders, name) = glob.rsplit_once('/').unwrap_or(("", glob));
        if folders.contains(['{', '[', '\\']) || name.contains('\\') || name.contains("**") {
            return vec![Outline::default()];
        }
        let of = |name: &str| {
            let exact = Outline::of(name);
            if ignore_case {
                Outline { middle: None, is_whole: false, slack: b'a' ^ b'A', ..exact }
            } else {
                exact
            }
        };
        match name.split(['{', '}']).collect::<Vec<_>>()[..] {
            [before, choices, after] if !name.contains('[') => {
                choices.split(',').map(|it| of(&[before, it, after].concat())).collect()
            }
            _ => vec![of(name)],
        }
    }

    fn of(name: &str) -> Outline {
        let is_special = |c| "*?[]{}".contains(c);
        let head = name.split(is_special).next().unwrap_or_default();
        let tail = name.rsplit(is_special).next().unwrap_or_default();
        let between = name.get(head.len()..name.len() - tail.len()).unwrap_or_default();
        let middle = between.strip_prefix('*').and_then(|between| between.strip_suffix('*'));
        let middle = middle.filter(|middle| !middle.contains(is_special));
        Outline {
            head: head.into(),
            middle: middle.map(|middle| Finder::new(middle).into_owned()),
            tail: if head == name { Vec::new() } else { tail.into() },
            is_whole: between == "*" || middle.is_some(),
            slack: 0,
        }
    }

    fn fits(&self, name: &[u8]) -> bool {
        let Outline { head, middle, tail, slack, .. } = self;
        let same = |(a, b): (&u8, &u8)| (a ^ b) & !slack == 0;
        // Byte by byte, since most names differ in the first, and `memcmp` is slow to start.
        name.len() >= head.len() + tail.len()
            && head.iter().zip(name).all(same)
            && tail.iter().rev().zip(name.iter().rev()).all(same)
            && middle.iter().all(|it| it.find(&name[head.len()..name.len() - tail.len()]).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outline_never_changes_what_a_glob_matches() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut spell = |parts: &[&str], most| -> String {
            (0..random.usize(1..=most)).map(|_| parts[random.usize(..parts.len())]).collect()
        };
        let mut matches = 0;
        for round in 0..1500 {
            let parts = [
                "a", "b", "é", "*", "*", "**", "?", "/", "{a,b/a}", "{a,b*}", "{,é}", "[ab]",
                "[a/]", "\\*", ",",
            ];
            let glob = spell(&parts, 5);
            let Ok(pattern) = Pattern::new(&glob, "/root".as_ref(), round % 3 == 0) else {
                continue;
            };
            for _ in 0..60 {
                let path =
                    PathBuf::from(spell(&["a", "A", "b", "é", "a/b", "b/a", "*", ",", "[ab]"], 3));
                let name = path.file_name().unwrap();
                let expected =
                    pattern.matcher.is_match(if pattern.by_name { name.as_ref() } else { &*path });
                assert_eq!(pattern.matches_bytes(&path, name), expected, "{glob} on {path:?}");
                matches += usize::from(expected);
            }
        }
        assert!(matches > 3000, "{matches}");
    }
}
