//! The output of Jest.

use super::{
    invocation::Runner,
    jest_console::Console,
    tally::{Case, Counts, Reader, Tally},
    text::escape,
};

#[derive(Default)]
pub(crate) struct Jest {
    tally: Tally,
    /// The file being reported, if it failed.
    file: Option<String>,
    console: Console,
}

impl Reader for Jest {
    fn read(&mut self, line: &str) {
        if self.tally.current.is_none() || Console::starts_early_entry(line) {
            self.close();
            self.console.read(line);
        }
        // A project's display name can come before the file, and the time and heap size after.
        let suite = pattern!(r"^ ?(PASS|FAIL) +(?:\S+ +)??(\S+\.\w+)(?: \(.*\))?$");
        if let Some([verdict, file]) = suite.groups(line) {
            self.close();
            self.console.start_file();
            self.file = (verdict == "FAIL").then(|| file.trim_start_matches("./").to_owned());
        } else if let Some([list]) = pattern!(r"^Tests: +(.*\d+ total)$").groups(line) {
            self.close();
            self.file = None;
            self.tally.count(Counts::from_list(list));
        } else if line.starts_with("No tests found, exiting with code") {
            self.tally.count(Counts::default());
        } else if let Some(title) = line.strip_prefix("  ● ")
            && let Some(file) = self.file.clone()
        {
            self.close();
            if title != "Console" {
                self.tally.open(start(&file, title));
            }
        } else if !line.is_empty() && !line.starts_with(' ') {
            self.close();
        } else if let Some(case) = &mut self.tally.current {
            case.add_to_trace(line.strip_prefix("    ").unwrap_or(line));
            let frame = pattern!(r"^ +at (?:.*? \()?(.+?):(\d+):\d+\)?$");
            if let Some([file, row]) = frame.groups(line) {
                case.in_message = false;
                case.locate(file, row);
            } else if pattern!(r"^ +(?:> +)?\d+ \|").matches(line) {
                case.in_message = false;
            } else if case.in_message {
                case.add_to_message(line);
            }
        }
    }

    fn finish(&mut self) -> Tally {
        self.close();
        self.tally.take()
    }
}

impl Jest {
    fn close(&mut self) {
        if let Some(case) = &mut self.tally.current {
            self.console.add_output(case);
        }
        self.tally.close();
    }
}

/// Jest takes a path as a pattern too. Its dots match themselves, and read better bare.
pub(crate) fn path_pattern(path: &str) -> String {
    escape(path).replace(r"\.", ".")
}

fn start(file: &str, title: &str) -> Case {
    let whole_file = title == "Test suite failed to run";
    let mut case = Case::new(file, if whole_file { file } else { title });
    case.failure.file = Some(file.to_owned());
    case.in_message = true;
    let path = path_pattern(file);
    if whole_file {
        case.select(Runner::Jest, &[&path]);
    } else {
        let name = format!("^{}$", escape(&title.replace(" › ", " ")));
        case.select(Runner::Jest, &[&path, "-t", &name]);
    }
    case
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn failed_comes_first_and_failures_are_repeated() {
        let expected = [
            "2 passed, 1 failed, 1 skipped",
            "FAILED math › adds (small) (math.test.js:4)",
            "  expect(received).toBe(expected) // Object.is equality",
            "  Expected: 5",
            "  Received: 4",
            "FAILED broken.test.js (broken.test.js:1)",
            "  Cannot find module './absent' from 'broken.test.js'",
            r"Rerun one: npm test -- math.test.js -t '^math adds \(small\)$'",
        ];
        check(fixture!("jest"), "npm test", &expected);
        // A long run lists its failures again before the totals.
        let first = fixture!("jest").take_while(|line| !line.starts_with("Test Suites:"));
        check(first.chain(fixture!("jest")), "npm test -- -t math", &expected);
    }

    #[test]
    fn nothing_matched() {
        check(fixture!("jest-none"), "npx jest", &["No tests ran"]);
    }

    #[test]
    fn a_failure_has_what_its_file_printed_above_it() {
        let printed =
            "talk.test.js:2: fine\ntalk.test.js:4: adding\n\ntwo\ntalk.test.js:5: careful";
        for log in
            [Vec::from_iter(fixture!("jest-console")), Vec::from_iter(fixture!("jest-verbose"))]
        {
            let tests = Tests::parse(log.into_iter());
            assert_eq!(tests.failures[0].output, printed);
            assert_eq!(tests.failures[1].output, format!("{printed}\ntalk.test.js:9: halving"));
        }
    }
}
