//! Finding the test runner in a command line, and changing its arguments.

use std::ops::Range;

use super::shell::{self, Word};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Runner {
    Cargo,
    /// `cargo test --doc`.
    Doctest,
    Nextest,
    Pytest,
    Jest,
    Vitest,
    Mocha,
    Go,
    Maven,
    Gradle,
    Ctest,
    /// A script in `package.json`, which starts one of the others.
    Script,
}

/// Programs that start another and hand it their last arguments as they are, and their verbs.
const WRAPPERS: &[&str] = &[
    "env",
    "time",
    "timeout",
    "nice",
    "exec",
    "run",
    "cross-env",
    "xvfb-run",
    "npx",
    "bunx",
    "node",
    "uv",
    "uvx",
    "poetry",
    "pdm",
    "pipenv",
    "hatch",
    "coverage",
];

/// One simple command of a line, and the changes to be made to it.
pub(crate) struct Invocation<'a> {
    line: &'a str,
    words: Vec<Word>,
    /// The index of the word that names the runner.
    program: usize,
    /// Spans of `line`, each a word with the blanks before it. No two overlap.
    removed: Vec<Range<usize>>,
    /// Arguments to put at the end, not yet quoted.
    added: Vec<String>,
    pub runner: Option<Runner>,
}

impl<'a> Invocation<'a> {
    /// The last command that starts a known runner, or else the last command.
    pub(crate) fn find(line: &'a str) -> Option<Invocation<'a>> {
        let invocations = shell::commands(line)?.into_iter().map(|words| {
            let (program, runner) = match identify(&words) {
                Some((program, runner)) => (program, Some(runner)),
                None => (0, None),
            };
            Invocation { line, words, program, removed: Vec::new(), added: Vec::new(), runner }
        });
        invocations.max_by_key(|invocation| invocation.runner.is_some())
    }

    pub(crate) fn has(&self, text: &str) -> bool {
        let mut kept = self.words.iter().filter(|word| !self.is_removed(word));
        kept.any(|word| word.text == text) || self.added.iter().any(|added| added == text)
    }

    fn is_removed(&self, word: &Word) -> bool {
        self.removed.iter().any(|span| span.contains(&word.span.start))
    }

    /// The name of the script that a package manager is told to run.
    pub(crate) fn script(&self) -> Option<&str> {
        let mut words = self.words[self.program + 1..].iter().map(|word| word.text.as_str());
        let name = words.find(|it| !it.starts_with('-') && !matches!(*it, "run" | "run-script"))?;
        Some(if name == "t" { "test" } else { name })
    }

    /// Removes an option and its value, whether that follows a space or `=`.
    pub(crate) fn remove_option(&mut self, name: &str) {
        for index in self.program + 1..self.words.len() {
            match self.words[index].text.strip_prefix(name) {
                Some("") => {
                    self.remove(index);
                    self.remove(index + 1);
                }
                Some(rest) if rest.starts_with('=') => self.remove(index),
                _ => {}
            }
        }
    }

    /// Removes the runner's arguments for which `unwanted` holds.
    pub(crate) fn remove_if(&mut self, unwanted: impl Fn(&str) -> bool) {
        for index in self.program + 1..self.words.len() {
            if unwanted(&self.words[index].text) {
                self.remove(index);
            }
        }
    }

    /// Removes `--` and all after it.
    pub(crate) fn remove_passed_on(&mut self) {
        let start = self.words.iter().rposition(|word| word.text == "--");
        if let Some(start) = start.filter(|&start| start > self.program) {
            for index in start..self.words.len() {
                self.remove(index);
            }
        }
    }

    fn remove(&mut self, index: usize) {
        if let Some(word) = self.words.get(index).filter(|word| !self.is_removed(word)) {
            let before = self.line[..word.span.start].trim_end_matches([' ', '\t']);
            self.removed.push(before.len()..word.span.end);
        }
    }

    pub(crate) fn add(&mut self, argument: &str) {
        self.added.push(argument.to_owned());
    }

    /// Adds `--`, unless it is there.
    pub(crate) fn pass_on(&mut self) {
        if !self.has("--") {
            self.add("--");
        }
    }

    /// The whole line, changed. All else stays as it was written.
    pub(crate) fn render(mut self) -> String {
        let end = self.words.last().map_or(0, |word| word.span.end);
        let added = self.added.iter().map(|argument| format!(" {}", shell::quote(argument)));
        let mut line = self.line.to_owned();
        line.insert_str(end, &added.collect::<String>());
        self.removed.sort_by_key(|span| span.start);
        for span in self.removed.into_iter().rev() {
            line.replace_range(span, "");
        }
        line
    }
}

/// The runner that a command starts, and the index of the word that names it.
fn identify(words: &[Word]) -> Option<(usize, Runner)> {
    for (index, word) in words.iter().enumerate() {
        let follows = |text: &str| words[index + 1..].iter().any(|word| word.text == text);
        let name = word.text.rsplit('/').next().unwrap_or_default();
        let runner = match name {
            "cargo" if follows("nextest") => Runner::Nextest,
            "cargo" if follows("test") || follows("t") => Runner::Cargo,
            "pytest" | "py.test" => Runner::Pytest,
            "jest" | "jest.js" | "react-scripts" => Runner::Jest,
            "vitest" => Runner::Vitest,
            "mocha" => Runner::Mocha,
            "go" if follows("test") => Runner::Go,
            "mvn" | "mvnw" => Runner::Maven,
            "gradle" | "gradlew" => Runner::Gradle,
            "ctest" => Runner::Ctest,
            "pnpm" | "yarn" if ["jest", "vitest", "mocha"].into_iter().any(follows) => continue,
            "npm" | "pnpm" | "yarn" => Runner::Script,
            _ if WRAPPERS.contains(&name) => continue,
            // An assignment, a wrapper's option or time limit, or Python before `-m`.
            _ if pattern!(r"^(?:\w+=|-|\d)|(?:^|/)python[\d.]*$").matches(&word.text) => continue,
            _ => return None,
        };
        return Some((index, runner));
    }
    None
}
