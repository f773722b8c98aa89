//! The output of `cargo test`.

use super::{
    invocation::Runner,
    nextest, rust_output,
    tally::{Case, Counts, Reader, Tally},
    text::MAX_ENTRIES,
};

#[derive(Default)]
pub(crate) struct Libtest {
    tally: Tally,
    /// What this binary's tests printed. That is no proof of failure: a test may expect a panic.
    output: Tally,
    /// The tests of this binary that did fail.
    failed: Vec<String>,
    /// How many test binaries have ended. Names repeat between them, so each is a scope.
    binaries: u64,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Running,
    /// In what was captured from one test.
    Captured,
    /// In a whole run that one test captured, whose totals are not ours.
    Nested,
    /// In the list of names after `failures:`.
    Listing,
    /// nextest shows libtest's output for each failure, and has totals of its own.
    UnderNextest,
}

impl Reader for Libtest {
    fn read(&mut self, line: &str) {
        let starts = pattern!(r"^running \d+ tests?$").matches(line);
        let totals = pattern!(r"^test result: \w+\. (.*)").groups(line);
        if self.state == State::UnderNextest {
            if nextest::totals(line).is_some() {
                self.state = State::Running;
            }
        } else if self.state == State::Nested {
            if totals.is_some() {
                self.state = State::Captured;
            }
        } else if starts && self.state == State::Captured {
            self.state = State::Nested;
        } else if starts || totals.is_some() {
            self.end_binary(totals.map(|[list]| Counts::from_list(list)));
        } else if let Some([name]) = pattern!(r"^---- (.+) stdout ----$").groups(line) {
            self.output.open(Case::new("", name));
            self.state = State::Captured;
        } else if line == "failures:" || line == "successes:" {
            self.output.close();
            self.state = if line == "failures:" { State::Listing } else { State::Running };
        } else if self.state == State::Listing && line.starts_with("    ") {
            self.fail(line.trim_start());
        } else {
            if self.state == State::Running {
                self.read_running(line);
            }
            if let Some(case) = &mut self.output.current {
                rust_output::read_line(case, line, self.state == State::Captured);
            }
        }
    }

    fn finish(&mut self) -> Tally {
        self.end_binary(None);
        self.tally.take()
    }
}

impl Libtest {
    fn read_running(&mut self, line: &str) {
        let result = pattern!(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (\w*)");
        let thread = pattern!(r"^thread '(.+?)'(?: \(\d+\))? (panicked at|has overflowed)");
        if let Some([name, verdict]) = result.groups(line) {
            self.output.close();
            if verdict == "FAILED" {
                self.fail(name);
            }
        } else if let Some([name, event]) = thread.groups(line) {
            // With `--nocapture`, only the name of the thread ties a panic to its test.
            self.output.open(Case::new("", name));
            if event == "has overflowed" {
                self.fail(name);
            }
        } else if pattern!(r"^ +Starting \d+ tests? across ").matches(line) {
            self.state = State::UnderNextest;
        }
    }

    fn fail(&mut self, name: &str) {
        if self.failed.len() < MAX_ENTRIES && !self.failed.iter().any(|old| old == name) {
            self.failed.push(name.to_owned());
        }
    }

    fn end_binary(&mut self, counts: Option<Counts>) {
        match counts {
            Some(counts) => self.tally.count(counts),
            None if self.failed.is_empty() => {}
            // The binary crashed, or was stopped, before it could count.
            None => {
                self.tally.count(Counts { failed: self.failed.len() as u64, ..Counts::default() });
                self.tally.only_failures_counted = true;
            }
        }
        let mut output = self.output.take().cases;
        for name in self.failed.drain(..) {
            let index = output.iter().position(|case| case.failure.name == name);
            let mut case = index.map_or_else(|| Case::new("", &name), |it| output.swap_remove(it));
            case.scope = self.binaries.to_string();
            let doctest = pattern!(r"^(.+?) - (?:(\S+) )?.*\(line (\d+)\)");
            if let Some([file, item, line]) = doctest.groups(&name) {
                // The panic's place is in a temporary file, and rustdoc splits filters at spaces.
                case.failure.line = None;
                case.locate(file, line);
                case.select(Runner::Doctest, &[if item.is_empty() { file } else { item }]);
            } else {
                case.select(Runner::Cargo, &["--exact", &name]);
            }
            self.tally.keep(case);
        }
        self.binaries += 1;
        self.state = State::Running;
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn binaries_and_doctests_add_up() {
        let expected = [
            "2 passed, 4 failed, 1 skipped",
            "FAILED tests::adds (src/lib.rs:9)",
            "  assertion `left == right` failed",
            "  left: 4",
            "  right: 5",
            "  Output:",
            "    adding",
            "FAILED tests::panics (src/lib.rs:11)",
            "  test did not panic as expected",
            "FAILED tests::returns",
            "  Error: \"no luck\"",
            "FAILED src/lib.rs - add (line 1) (src/lib.rs:1)",
            "  assertion `left == right` failed",
            "  left: 2",
            "  right: 3",
            "Rerun one: cargo test -p project -- --exact tests::adds",
        ];
        check(fixture!("cargo-test"), "cargo test -p project", &expected);
    }

    #[test]
    fn a_doctest_is_rerun_by_its_item() {
        let tests = Tests::parse(fixture!("cargo-test").skip_while(|it| !it.contains("Doc-tests")));
        assert!(tests.summary("cargo test").ends_with("cargo test --doc -- add"));
    }

    #[test]
    fn uncaptured_panics_find_their_tests() {
        let tests = Tests::parse(fixture!("cargo-nocapture"));
        assert_eq!((tests.failed, tests.failures.len()), (Some(3), 3));
        assert_eq!(tests.failures[0].line, Some(9));
    }

    #[test]
    fn a_run_inside_a_test_is_not_counted() {
        let inner = "running 7 tests\ntest result: ok. 7 passed; 0 failed";
        let log = include_str!("fixtures/cargo-test.txt").replace("adding", inner);
        assert_eq!(Tests::parse(log.lines().map(String::from)).passed, Some(2));
    }
}
