//! When a glob chooses no file, finding one like it that does.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    glob::Pattern,
    index::Index,
    visitor::{Visitor, WalkEntry},
    walk::{Purpose, walk},
};
use crate::{
    Files, Result,
    call::path::{below, order},
    wording::clip,
};

/// A longer glob was made by a program, and is taken at its word.
const MAX_GUESSED: usize = 500;

/// What regular expressions have and globs do not.
const REGEX_SIGNS: [&str; 8] = [r"\.", r"\d", r"\w", ".+", "^", "$", "|", "]+"];

/// Each part of a regular expression, and the nearest that a glob has. Longer parts come first.
const REGEX_TO_GLOB: [(&str, &str); 14] = [
    (r"\.", "."),
    (r"\d", "[0-9]"),
    (r"\w", "?"),
    (".*", "*"),
    (".+", "*"),
    ("(?:", "{"),
    ("[^/]*", "*"),
    ("[^/]+", "*"),
    ("(", "{"),
    (")", "}"),
    ("|", ","),
    ("+", "*"),
    ("^", ""),
    ("$", ""),
];

/// A search that has found nothing.
pub(super) struct Miss<'a> {
    pub(super) root: &'a Path,
    pub(super) glob: &'a str,
    pub(super) ignore_case: bool,
    pub(super) include_ignored: bool,
    /// The argument that would make the glob match in any case, if there is one.
    pub(super) case_argument: Option<&'a str>,
    /// Whether the search did choose a file, if that is not known yet.
    pub(super) chooses: Option<&'a (dyn Fn(WalkEntry<'_>) -> bool + Sync)>,
}

/// Gives `None` if the search did choose a file, and else whatever there is to say of its glob.
pub(super) fn explain(
    files: &Files,
    index: &Arc<Index>,
    miss: &Miss<'_>,
) -> Result<Option<Vec<String>>> {
    let guesses = guesses(miss);
    let has_chosen = AtomicBool::new(false);
    let mut probes = Vec::new();
    if !guesses.is_empty() || miss.chooses.is_some() {
        let start =
            || Probe { files, miss, guesses: &guesses, has_chosen: &has_chosen, best: None };
        probes = walk(files, index, miss.root, miss.include_ignored, Purpose::Hints(None), start)?;
    }
    if has_chosen.load(Ordering::Relaxed) {
        return Ok(None);
    }

    let mut notes = Vec::new();
    if let Some((rank, path)) = probes.into_iter().filter_map(|probe| probe.best).min() {
        notes.push(format!("{} matches `{}`.", guesses[rank].subject, files.show(&path)));
    } else if REGEX_SIGNS.iter().any(|sign| miss.glob.contains(sign)) {
        notes.push(
            "It is read as a glob, such as `*.{c,h}`, and not as a regular expression.".into(),
        );
    }
    if miss.glob.split('/').any(|name| name == ".git") {
        notes.push("`.git` is searched only if it is given as `path`.".into());
    }
    Ok(Some(notes))
}

struct Guess {
    pattern: Pattern,
    /// How a sentence about it starts.
    subject: String,
}

/// What the glob may have been meant as, the likeliest first.
fn guesses(miss: &Miss<'_>) -> Vec<Guess> {
    let glob = miss.glob;
    let mut guesses = Vec::new();
    if glob.is_empty() || glob.len() > MAX_GUESSED {
        return guesses;
    }
    if !miss.ignore_case
        && glob.contains(char::is_alphabetic)
        && let Ok(pattern) = Pattern::new(glob, miss.root, true)
    {
        let subject = match miss.case_argument {
            Some(argument) => format!("With `{argument}`, the glob"),
            None => "In another letter case, the glob".to_owned(),
        };
        guesses.push(Guess { pattern, subject });
    }
    // One that matches every file proves nothing.
    let is_telling = |other: &String| other != glob && other.contains(|c| c != '*' && c != '/');
    for other in rewritings(glob, miss.root).into_iter().filter(is_telling) {
        if let Ok(pattern) = Pattern::new(&other, miss.root, miss.ignore_case) {
            let subject = format!("The glob `{}`", clip(&other, MAX_GUESSED));
            guesses.push(Guess { pattern, subject });
        }
    }
    guesses
}

fn rewritings(glob: &str, root: &Path) -> Vec<String> {
    let mut others = Vec::new();
    let bare = glob.trim().trim_matches(['"', '\'', '`']);
    others.push(bare.replace('%', "*"));
    if glob.contains(".*") || REGEX_SIGNS.iter().any(|sign| glob.contains(sign)) {
        others.push(from_regex(glob));
    }
    others.push(glob.replace('\\', "/"));
    let items: Vec<&str> = glob.split([',', ';', '|', ' ']).filter(|it| !it.is_empty()).collect();
    if items.len() > 1 && !glob.contains('{') {
        others.push(format!("{{{}}}", items.join(",")));
    }

    let relative = glob.trim_start_matches("./").trim_start_matches('/');
    if let Some((folders, name)) = relative.rsplit_once('/') {
        // It may repeat the folders that `path` has named already.
        let mut cuts = relative.match_indices('/').map(|(at, _)| at);
        if let Some(at) = cuts.rfind(|&at| root.ends_with(&relative[..at])) {
            others.push(relative[at + 1..].to_owned());
        }
        if !relative.starts_with("**") {
            others.push(format!("**/{relative}"));
        }
        if !folders.ends_with("**") && !name.is_empty() {
            others.push(format!("{folders}/**/{name}"));
        }
    } else if !relative.contains(['*', '?', '[', '{']) {
        others.extend([format!("*{relative}"), format!("*{relative}*")]);
    }
    others
}

/// A glob that matches about what a regular expression would.
fn from_regex(regex: &str) -> String {
    let mut glob = String::new();
    let mut rest = regex;
    while let Some(next) = rest.chars().next() {
        let own = &rest[..next.len_utf8()];
        let known = REGEX_TO_GLOB.into_iter().find(|(part, _)| rest.starts_with(part));
        let (part, replacement) = known.unwrap_or((own, own));
        glob += replacement;
        rest = &rest[part.len()..];
    }
    if glob.contains(',') && !glob.contains('{') {
        glob = format!("{{{glob}}}");
    }
    // No regular expression starts so. It is a glob with some of their signs, and covers the name.
    if regex.starts_with('*') {
        return glob;
    }
    let is_open =
        |is_anchored: bool, has_star: bool| if is_anchored || has_star { "" } else { "*" };
    let start = is_open(regex.starts_with('^'), glob.starts_with('*'));
    let end = is_open(regex.ends_with('$'), glob.ends_with('*'));
    [start, &glob, end].concat()
}

/// One thread's share of the look for a file that a guess matches.
struct Probe<'a> {
    files: &'a Files,
    miss: &'a Miss<'a>,
    guesses: &'a [Guess],
    has_chosen: &'a AtomicBool,
    /// The earliest guess that has matched, and its first file.
    best: Option<(usize, PathBuf)>,
}

impl Probe<'_> {
    fn shows(&self, met: WalkEntry<'_>, is_folder: bool) -> bool {
        met.is_readable || self.files.shows(met.path, is_folder)
    }
}

impl Visitor for Probe<'_> {
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool {
        !self.has_chosen.load(Ordering::Relaxed) && self.shows(folder, true)
    }

    fn may_take(&self, name: &std::ffi::OsStr) -> bool {
        self.miss.chooses.is_some() || self.guesses.iter().any(|it| it.pattern.may_match(name))
    }

    fn take(&mut self, file: WalkEntry<'_>) -> bool {
        if self.miss.chooses.is_some_and(|chooses| chooses(file)) && self.shows(file, false) {
            self.has_chosen.store(true, Ordering::Relaxed);
        }
        let relative = below(self.miss.root, file.path).unwrap_or(file.path);
        let matches = |guess: &Guess| guess.pattern.matches(relative, file.name);
        if let Some(rank) = self.guesses.iter().position(matches)
            && self.best.as_ref().is_none_or(|(own, path)| {
                rank.cmp(own).then_with(|| order(file.path, path)).is_lt()
            })
            && self.shows(file, false)
        {
            self.best = Some((rank, file.path.to_owned()));
        }
        false
    }
}
