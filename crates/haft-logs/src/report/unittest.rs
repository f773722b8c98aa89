//! The output of Python's unittest.

use std::collections::HashMap;

use super::{
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
    text::{self, MAX_ENTRIES},
};

/// The width of the rules above and below a failure's title.
const RULE_WIDTH: usize = 70;

#[derive(Default)]
pub(crate) struct Unittest {
    tally: Tally,
    state: State,
    /// With `-v`, the test that has no verdict yet, and what it has printed.
    running: Option<(String, String)>,
    /// With `-v`, what the tests that failed printed.
    outputs: HashMap<String, String>,
    /// The test of the last failure.
    last_test: String,
    /// How many failures are not a test of their own: a further subtest's, or a fixture's.
    extra_failures: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Elsewhere,
    /// After the rule above a title.
    Title,
    /// After the title, where the test's docstring can be.
    Description,
    /// After the rule below the title.
    Report,
    /// In the frames of a traceback.
    Frames,
    /// In what `-b` captured.
    Captured,
    /// After `Ran 3 tests`, before the verdict.
    Ran(u64),
}

impl Reader for Unittest {
    fn read(&mut self, line: &str) {
        let is_rule = |mark| line.len() == RULE_WIDTH && line.bytes().all(|byte| byte == mark);
        if is_rule(b'=') {
            self.tally.close();
            self.state = State::Title;
        } else if let Some([ran]) = pattern!(r"^Ran (\d+) tests? in [\d.]+s$").groups(line) {
            self.tally.close();
            self.state = State::Ran(ran.parse().unwrap_or(0));
        } else if is_rule(b'-') {
            if self.state == State::Description {
                self.state = State::Report;
            }
        } else {
            match self.state {
                State::Elsewhere => self.read_progress(line),
                State::Title => self.read_title(line),
                State::Description => {}
                State::Report | State::Frames | State::Captured => self.read_report(line),
                State::Ran(ran) => self.read_verdict(line, ran),
            }
        }
    }

    fn finish(&mut self) -> Tally {
        self.tally.take()
    }
}

impl Unittest {
    /// With `-v`, what a test prints comes between its name and its verdict.
    fn read_progress(&mut self, line: &str) {
        let mut rest = line;
        let start = pattern!(r"^(test\w*) \(([\w.]+)\)(?: \.\.\. ?(.*))?$");
        if let Some([method, within, printed]) = start.groups(line) {
            self.running = Some((test_id(method, within), String::new()));
            rest = printed;
        }
        let Some((test, output)) = &mut self.running else { return };
        if output.is_empty() {
            // A docstring comes first, and a subtest's name before its verdict.
            rest = rest.split_once(" ... ").map_or(rest, |(_, after)| after);
        }
        if rest == "FAIL" || rest == "ERROR" {
            if self.outputs.len() < MAX_ENTRIES {
                self.outputs.insert(std::mem::take(test), std::mem::take(output));
            }
            self.running = None;
        } else if rest == "ok" {
            self.running = None;
        } else {
            text::append_output(output, rest);
        }
    }

    fn read_title(&mut self, line: &str) {
        let title = pattern!(r"^(FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([^\s)]+)\)( .*)?$");
        let Some([kind, method, within, parameters]) = title.groups(line) else {
            self.state = State::Elsewhere;
            return;
        };
        self.state = State::Description;
        let test = test_id(method, within);
        let is_fixture = pattern!(r"^(?:setUp|tearDown)(?:Class|Module)$").matches(method);
        self.extra_failures += u64::from(is_fixture || test == self.last_test);

        let case = self.tally.open(Case::new("", &format!("{test}{parameters}")));
        case.select(Runner::Unittest, &[if is_fixture { within } else { &test }]);
        case.failure.output = self.outputs.get(&test).cloned().unwrap_or_default();
        if kind == "UNEXPECTED SUCCESS" {
            case.add_to_message("It was expected to fail.");
        }
        self.last_test = test;
    }

    fn read_report(&mut self, line: &str) {
        let Some(case) = &mut self.tally.current else { return };
        case.add_to_trace(line);
        if line == "Stdout:" || line == "Stderr:" {
            self.state = State::Captured;
        } else if self.state == State::Captured {
            case.add_to_output(line);
        } else if line == "Traceback (most recent call last):" {
            // Of a chain of exceptions, the last is the one that failed the test.
            case.failure.message.clear();
            case.failure.line = None;
            self.state = State::Frames;
        } else if self.state == State::Frames && line.starts_with(' ') {
            if let Some([file, row]) = pattern!(r#"^  File "(.+)", line (\d+)"#).groups(line) {
                case.locate(file, row);
            }
        } else {
            case.add_to_message(line);
            self.state = State::Report;
        }
    }

    fn read_verdict(&mut self, line: &str, ran: u64) {
        let verdict = pattern!(r"^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$");
        let Some([list]) = verdict.groups(line) else { return };
        let mut counts = Counts::default();
        for (word, number) in list.split(", ").filter_map(|item| item.split_once('=')) {
            let count = match word {
                "skipped" | "expected failures" => &mut counts.skipped,
                _ => &mut counts.failed,
            };
            *count = count.saturating_add(number.parse().unwrap_or(0));
        }
        let failed_tests = counts.failed.saturating_sub(self.extra_failures);
        counts.passed = ran.saturating_sub(failed_tests).saturating_sub(counts.skipped);
        self.tally.count(counts);
        *self = Unittest { tally: self.tally.take(), ..Unittest::default() };
    }
}

/// The dotted name of a test. Before Python 3.11, what it is `within` leaves out the method.
fn test_id(method: &str, within: &str) -> String {
    if within.starts_with("unittest.loader.") {
        // It is a module that could not be imported.
        method.to_owned()
    } else if within.strip_suffix(method).is_some_and(|class| class.ends_with('.')) {
        within.to_owned()
    } else {
        format!("{within}.{method}")
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn buffered_and_verbose_agree() {
        let expected = [
            "1 passed, 7 failed, 2 skipped",
            "FAILED tests.test_broken (/project/tests/test_broken.py:1)",
            "  ModuleNotFoundError: No module named 'absent'",
            "FAILED tests.test_math.MathTest.test_half (/project/tests/test_math.py:15)",
            "  ValueError: odd number",
            "FAILED tests.test_math.SetupTest.setUpClass (/project/tests/test_math.py:31)",
            "  RuntimeError: no database",
            "FAILED tests.test_math.MathTest.test_adds (/project/tests/test_math.py:10)",
            "  AssertionError: Lists differ: [4] != [5]",
            "  First differing element 0:",
            "  4",
            "  5",
            "  - [4]",
            "  + [5]",
            "  Output:",
            "    adding",
            "FAILED tests.test_math.MathTest.test_each (n=1) (/project/tests/test_math.py:19)",
            "  AssertionError: 1 not less than 1",
            "FAILED tests.test_math.MathTest.test_each (n=2) (/project/tests/test_math.py:19)",
            "  AssertionError: 2 not less than 1",
            "FAILED tests.test_math.MathTest.test_lucky",
            "  It was expected to fail.",
            "Rerun one: python -m unittest -b tests.test_broken",
        ];
        check(fixture!("unittest"), "python -m unittest -b tests", &expected);
        check(fixture!("unittest-verbose"), "python -m unittest -b -k test", &expected);
    }

    #[test]
    fn a_discovered_test_is_rerun_by_a_pattern() {
        let summary =
            Tests::parse(fixture!("unittest")).summary("python -m unittest discover -s a");
        assert!(summary.ends_with("discover -s a -k tests.test_broken"));
    }

    #[test]
    fn nothing_matched() {
        check(fixture!("unittest-none"), "python -m unittest", &["No tests ran"]);
    }
}
