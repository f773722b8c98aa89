//! The output of Vitest.

use std::collections::HashMap;

use super::{
    failure::Failure,
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
    text::escape,
    text::{self, MAX_ENTRIES},
};

/// Output comes before any verdict, so that of many tests can be waiting.
const MAX_OUTPUTS: usize = 1000;

#[derive(Default)]
pub(crate) struct Vitest {
    tally: Tally,
    /// Tests that failed in the same way are listed together, above one report.
    sharing: Vec<Case>,
    in_failures: bool,
    /// What each test printed, by `file > name`, or by `file` for what was printed as it loaded.
    outputs: HashMap<String, String>,
    /// Whose output the next line belongs to.
    printing: Option<String>,
}

impl Reader for Vitest {
    fn read(&mut self, line: &str) {
        if let Some([list]) = pattern!(r"^ +Tests  (no tests|\d+ \w+.* \(\d+\))$").groups(line) {
            self.close();
            self.in_failures = false;
            self.printing = None;
            self.tally.count(Counts::from_list(list));
        } else if line.starts_with("No test files found, exiting with code") {
            self.tally.count(Counts::default());
        } else if line.starts_with('⎯') {
            self.close();
            self.printing = None;
            self.in_failures |= line.contains(" Failed ");
        } else if self.in_failures {
            self.read_failure(line);
        } else {
            self.read_output(line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.close();
        self.tally.take()
    }
}

impl Vitest {
    fn read_output(&mut self, line: &str) {
        if let Some([test]) = pattern!(r"^std(?:out|err) \| (.+)").groups(line) {
            if self.outputs.len() < MAX_OUTPUTS || self.outputs.contains_key(test) {
                let output = self.outputs.entry(test.to_owned()).or_default();
                // A blank line ends each block.
                output.truncate(output.trim_end().len());
            }
            self.printing = Some(test.to_owned());
        } else if pattern!(r"^ +[✓❯×↓] ").matches(line) {
            self.printing = None;
            if let Some([file]) = pattern!(r"^ ✓ (\S+) +\(\d+ tests?").groups(line) {
                self.outputs.retain(|test, _| test.split(" > ").next() != Some(file));
            }
        } else if let Some(output) = self.printing.as_ref().and_then(|it| self.outputs.get_mut(it))
        {
            text::append_output(output, line);
        }
    }

    fn read_failure(&mut self, line: &str) {
        let title = pattern!(r"^ FAIL +(?:\|.*?\| +)?(.+?)(?: > (.+)| \[ .* \])?$");
        if let Some([file, name]) = title.groups(line) {
            if self.sharing.len() < MAX_ENTRIES {
                let mut case = start(file, name);
                let test =
                    if name.is_empty() { file.to_owned() } else { format!("{file} > {name}") };
                case.failure.output = self.outputs.get(&test).cloned().unwrap_or_default();
                self.sharing.push(case);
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
            let Failure { name, output, .. } = case.failure;
            case.failure = Failure { name, output, ..report.clone() };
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
        let summary = tests.summary("npx vitest run src/");
        assert!(summary.ends_with(r"npx vitest run math.test.js -t 'adds \(small\)$'"));
    }

    #[test]
    fn each_failure_has_its_own_output() {
        let tests = Tests::parse(fixture!("vitest-console"));
        let outputs: Vec<_> = tests.failures.iter().map(|it| it.output.as_str()).collect();
        assert_eq!(outputs, ["adding\n\ntwo\ncareful", "halving"]);
    }
}
