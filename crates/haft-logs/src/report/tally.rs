//! What the reader of one runner's output collects.

use super::{
    failure::Failure,
    invocation::Runner,
    text::{self, MAX_ENTRIES, MAX_MESSAGE, MAX_TRACE},
};

/// Reads one runner's output, and lets all other lines pass.
pub(crate) trait Reader {
    fn read(&mut self, line: &str);
    fn finish(&mut self) -> Tally;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Counts {
    /// Reads a list such as `1 failed, 2 passed`, in any order, in any runner's words.
    pub(crate) fn from_list(list: &str) -> Counts {
        let mut counts = Counts::default();
        for item in list.split([',', ';', '|']) {
            let Some((number, word)) = item.trim().split_once(' ') else { continue };
            // A remark in brackets, as in `2 passed (1 slow, 1 flaky)`, is not a further count.
            let count = match word.split(" (").next().unwrap_or(word) {
                "passed" | "xpassed" | "expected fail" => &mut counts.passed,
                "failed" | "error" | "errors" | "timed out" | "exec failed" => &mut counts.failed,
                "skipped" | "ignored" | "todo" | "xfailed" => &mut counts.skipped,
                _ => continue,
            };
            *count = count.saturating_add(number.parse().unwrap_or(0));
        }
        counts
    }

    /// For runners that give a total and leave the passes to be worked out.
    pub(crate) fn from_total(total: &str, failed: &[&str], skipped: &str) -> Counts {
        let number = |text: &str| text.parse::<u64>().unwrap_or(0);
        let failed = failed.iter().map(|text| number(text)).fold(0, u64::saturating_add);
        let skipped = number(skipped);
        let passed = number(total).saturating_sub(failed).saturating_sub(skipped);
        Counts { passed, failed, skipped }
    }

    pub(crate) fn plus(self, other: Counts) -> Counts {
        Counts {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

/// The arguments that make a runner run one test.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub runner: Runner,
    pub arguments: Vec<String>,
}

/// A failure that is being read.
#[derive(Default)]
pub(crate) struct Case {
    pub failure: Failure,
    /// The binary, file or run within which the name is unique.
    pub scope: String,
    pub selector: Option<Selector>,
    /// Whether the next line may still be part of the message.
    pub in_message: bool,
}

impl Case {
    pub(crate) fn new(scope: &str, name: &str) -> Case {
        let failure = Failure { name: name.to_owned(), ..Failure::default() };
        Case { failure, scope: scope.to_owned(), ..Case::default() }
    }

    /// Records the arguments that make `runner` run this test alone.
    pub(crate) fn select(&mut self, runner: Runner, arguments: &[&str]) {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        self.selector = Some(Selector { runner, arguments });
    }

    /// Adds a line to the message, unless it is blank.
    pub(crate) fn add_to_message(&mut self, line: &str) {
        if !line.trim().is_empty() {
            text::append(&mut self.failure.message, line.trim(), MAX_MESSAGE);
        }
    }

    pub(crate) fn add_to_trace(&mut self, line: &str) {
        text::append(&mut self.failure.trace, line, MAX_TRACE);
    }

    pub(crate) fn add_to_output(&mut self, line: &str) {
        text::append_output(&mut self.failure.output, line);
    }

    /// Sets the place, unless it is known already or lies in code that is not the project's.
    pub(crate) fn locate(&mut self, file: &str, line: &str) {
        let foreign = pattern!(r"node_modules/|^node:|-packages/|/lib/python\d|^/rustc/|^<");
        if self.failure.line.is_none() && !foreign.matches(file) {
            self.failure.file = Some(file.to_owned());
            self.failure.line = line.parse().ok();
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    /// `None` until the runner gives totals.
    pub counts: Option<Counts>,
    /// Whether tests ran that the runner did not count, because they did not fail.
    pub only_failures_counted: bool,
    pub cases: Vec<Case>,
    /// The failure that lines are being added to.
    pub current: Option<Case>,
}

impl Tally {
    pub(crate) fn count(&mut self, counts: Counts) {
        self.counts = Some(self.counts.unwrap_or_default().plus(counts));
    }

    /// Makes `case` the current one, after keeping the one before.
    pub(crate) fn open(&mut self, case: Case) -> &mut Case {
        self.close();
        self.current.insert(case)
    }

    pub(crate) fn close(&mut self) {
        if let Some(case) = self.current.take() {
            self.keep(case);
        }
    }

    /// Lists a failure. Of two reports of one test, the fuller stays.
    pub(crate) fn keep(&mut self, case: Case) {
        let same = |old: &Case| old.failure.name == case.failure.name && old.scope == case.scope;
        match self.cases.iter().position(same) {
            Some(index) if self.cases[index].failure.trace.len() < case.failure.trace.len() => {
                self.cases[index] = case;
            }
            None if self.cases.len() < MAX_ENTRIES => self.cases.push(case),
            _ => {}
        }
    }

    pub(crate) fn take(&mut self) -> Tally {
        self.close();
        std::mem::take(self)
    }
}
