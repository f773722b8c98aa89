//! The output of Vitest.

use super::{
    failure::Failure,
    filter::escape,
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
    text::MAX_ENTRIES,
};

#[derive(Default)]
pub(crate) struct Vitest {
    tally: Tally,
    /// Tests that failed in the same way are listed together, above one report.
    sharing: Vec<Case>,
    in_failures: bool,
}

impl Reader for Vitest {
    fn read(&mut self, line: &str) {
        if let Some([list]) = pattern!(r"^ +Tests  (no tests|\d+ \w+.* \(\d+\))$").groups(line) {
            self.close();
            self.in_failures = false;
            self.tally.count(Counts::from_list(list));
        } else if line.starts_with("No test files found, exiting with code") {
            self.tally.count(Counts::default());
        } else if line.starts_with('⎯') {
            self.close();
            self.in_failures |= line.contains(" Failed ");
        } else if self.in_failures {
            self.read_failure(line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.close();
        self.tally.take()
    }
}

impl Vitest {
    fn read_failure(&mut self, line: &str) {
        let title = pattern!(r"^ FAIL +(?:\|.*?\| +)?(.+?)(?: > (.+)| \[ .* \])?$");
        if let Some([file, name]) = title.groups(line) {
            if self.sharing.len() < MAX_ENTRIES {
                self.sharing.push(start(file, name));
            }
        } else if let Some(case) = self.sharing.first_mut() {
            case.add_to_trace(line);
            if let Some([file, row]) = pattern!(r"^ ❯ (?:.* )?(\S+):(\d+):\d+$").groups(line) {
                case.in_message = false;
                case.locate(file, row);
            } else if case.in_message {
                case.add_to_message(line);
            }
        }
    }

    fn close(&mut self) {
        let Some(report) = self.sharing.first().map(|case| case.failure.clone()) else { return };
        for mut case in self.sharing.drain(..) {
            case.failure = Failure { name: case.failure.name, ..report.clone() };
            self.tally.keep(case);
        }
    }
}

/// Without a name, it is the whole file that failed.
fn start(file: &str, name: &str) -> Case {
    let mut case = Case::new(file, if name.is_empty() { file } else { name });
    case.failure.file = Some(file.to_owned());
    case.in_message = true;
    // The last part alone is used, so as not to depend on how Vitest joins the parts.
    match name.rsplit(" > ").next().filter(|last| !last.is_empty()) {
        Some(last) => case.select(Runner::Vitest, &[file, "-t", &format!("{}$", escape(last))]),
        None => case.select(Runner::Vitest, &[file]),
    }
    case
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn suites_and_tests() {
        let expected = [
            "2 passed, 1 failed, 1 skipped",
            "FAILED broken.test.js (broken.test.js:1)",
            "  Error: Cannot find module './absent'",
            "  Require stack:",
            "  - /project/broken.test.js",
            "FAILED math > adds (small) (math.test.js:4)",
            "  AssertionError: expected 4 to be 5 // Object.is equality",
            "  - Expected",
            "  + Received",
            "  - 5",
            "  + 4",
            "Rerun one: pnpm test broken.test.js",
        ];
        check(fixture!("vitest"), "pnpm test", &expected);
    }

    #[test]
    fn a_test_is_rerun_by_file_and_name() {
        let tests = Tests::parse(fixture!("vitest").skip_while(|it| !it.contains("Failed Tests")));
        let summary = tests.summary("npx vitest run");
        assert!(summary.ends_with(r"npx vitest run math.test.js -t 'adds \(small\)$'"));
    }
}
