//! The output of ctest.

use std::collections::HashMap;

use super::{
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
    text::MAX_ENTRIES,
    text::escape,
};

#[derive(Default)]
pub(crate) struct Ctest {
    tally: Tally,
    /// With `-V`, what the tests that are running have printed, by number.
    running: HashMap<String, Case>,
    /// How many of this run's tests skipped themselves. ctest counts them as passed.
    skipped: u64,
    /// How many of this run's tests are disabled. ctest does not count them.
    disabled: u64,
}

impl Reader for Ctest {
    fn read(&mut self, line: &str) {
        let result =
            pattern!(r"^ *(?:\d+/\d+ +)?Test +#(\d+): (.+?) \.*(?:\*\*\*| *)(.*?) +[\d.]+ sec$");
        let totals = pattern!(r"^\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)$");
        if let Some([number, name, status]) = result.groups(line) {
            self.record(number, name, status);
        } else if let Some([failed, total]) = totals.groups(line) {
            self.tally.close();
            let skipped = std::mem::take(&mut self.skipped).to_string();
            self.tally.count(Counts::from_total(total, &[failed], &skipped));
            let disabled = std::mem::take(&mut self.disabled);
            self.tally.count(Counts { skipped: disabled, ..Counts::default() });
        } else if line == "No tests were found!!!" {
            self.tally.count(Counts::default());
        } else if let Some([number]) = pattern!(r"^ +Start +(\d+): ").groups(line) {
            self.tally.close();
            if self.running.len() < MAX_ENTRIES {
                self.running.insert(number.to_owned(), Case::default());
            }
        } else if let Some((number, text)) = line.split_once(": ")
            && let Some(case) = self.running.get_mut(number)
        {
            let preamble = pattern!(r"^(?:Test command|Working Directory|Test timeout .*): ");
            if !preamble.matches(text) {
                read_output(case, text);
            }
        } else if pattern!(r"^(?:test \d+|The following tests passed:)$").matches(line) {
            self.tally.close();
        } else if let Some(case) = &mut self.tally.current {
            read_output(case, line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.tally.take()
    }
}

impl Ctest {
    /// Whether the last line was a failure's result, or what that test printed.
    pub(crate) fn is_in_output(&self) -> bool {
        self.tally.current.is_some()
    }

    fn record(&mut self, number: &str, name: &str, status: &str) {
        self.tally.close();
        let mut case = self.running.remove(number).unwrap_or_default();
        match status {
            // It may have failed on an earlier try.
            "Passed" => self.tally.cases.retain(|case| case.failure.name != name),
            "Skipped" => self.skipped += 1,
            "Not Run (Disabled)" => self.disabled += 1,
            _ => {
                name.clone_into(&mut case.failure.name);
                case.select(Runner::Ctest, &["-R", &format!("^{}$", escape(name))]);
                if status != "Failed" {
                    case.add_to_message(status.trim_end_matches("***Exception:"));
                }
                self.tally.open(case);
            }
        }
    }
}

/// A test can be any program. Most say `file:line:` where they complain.
fn read_output(case: &mut Case, line: &str) {
    case.add_to_trace(line);
    case.add_to_output(line);
    let place = pattern!(r"(?:^|\s)([^\s:]+\.[A-Za-z]\w*):(\d+):(?:\d+:)? *(.*)");
    let complaint = pattern!(r"(?i)fail|error|assert|expect");
    if case.failure.line.is_none()
        && let Some([file, row, message]) = place.groups(line)
        && complaint.matches(message)
    {
        case.locate(file, row);
        case.add_to_message(message);
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn without_output_there_are_only_verdicts() {
        let expected = [
            "1 passed, 4 failed, 2 skipped",
            "FAILED calc.adds",
            "FAILED calc.crashes",
            "  Subprocess aborted",
            "FAILED calc.hangs",
            "  Timeout",
            "FAILED missing",
            "  Not Run",
            r"Rerun one: ctest --test-dir build --output-on-failure -R '^calc\.adds$'",
        ];
        check(fixture!("ctest"), "ctest --test-dir build -R calc", &expected);
        check(fixture!("ctest"), "make test", &expected[..8]);
    }

    #[test]
    fn output_gives_the_place_and_the_message() {
        for log in
            [Vec::from_iter(fixture!("ctest-output")), Vec::from_iter(fixture!("ctest-verbose"))]
        {
            let adds = &Tests::parse(log.into_iter()).failures[0];
            assert_eq!(adds.entry(), "FAILED calc.adds (/project/calc.c:7)\nexpected 5, got 4");
            assert_eq!(adds.output, "adding\n/project/calc.c:7: expected 5, got 4");
        }
        let crash = &Tests::parse(fixture!("ctest-output")).failures[1];
        assert_eq!(crash.message, "Subprocess aborted\nmain: Assertion `2 + 2 == 5' failed.");
    }

    #[test]
    fn a_run_inside_a_test_is_not_counted() {
        let log = include_str!("fixtures/ctest-output.txt")
            .replace("adding", include_str!("fixtures/pytest.txt"));
        let tests = Tests::parse(log.lines().map(String::from));
        assert_eq!((tests.passed, tests.failed, tests.failures.len()), (Some(1), Some(4), 4));
    }

    #[test]
    fn nothing_matched() {
        check(fixture!("ctest-none"), "ctest", &["No tests ran"]);
    }
}
