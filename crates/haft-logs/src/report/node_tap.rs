//! The output of `node --test` as TAP, which Node prints to a pipe before version 23.

use super::{
    node::{self, Run},
    tally::{Case, Reader, Tally},
};

/// How far each level of subtests is indented.
const INDENT: usize = 4;

#[derive(Default)]
pub(crate) struct NodeTap {
    tally: Tally,
    run: Run,
    /// The failure whose details are being read.
    failing: Option<Failing>,
    /// Whether a run has begun and not ended.
    started: bool,
    /// Whether the last line was `1..0`, which is all that a file prints if no test matches.
    empty_plan: bool,
    /// How many files had no test to run. Node counts each as a test that passed.
    empty_files: u64,
}

#[derive(Default)]
struct Failing {
    case: Case,
    /// Without those of its suites.
    name: String,
    /// The indent of the keys of its details.
    indent: usize,
    /// The key that the next lines are the value of.
    key: String,
    /// Where it is declared.
    file: String,
    row: String,
    is_suite: bool,
    /// Whether it only echoes the failure of a subtest.
    is_echo: bool,
}

impl Reader for NodeTap {
    fn read(&mut self, line: &str) {
        if line.starts_with("TAP version ") {
            self.close();
            self.started = true;
        } else if let Some(failing) = &mut self.failing
            && (line.trim().is_empty() || indent(line) >= failing.indent)
        {
            failing.read(line);
        } else if self.started {
            self.close();
            self.read_outline(line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.close();
        if let Some(counts) = &mut self.tally.counts {
            counts.passed = counts.passed.saturating_sub(self.empty_files);
        }
        self.tally.take()
    }
}

impl NodeTap {
    fn read_outline(&mut self, line: &str) {
        let depth = indent(line) / INDENT;
        let text = line.trim_start_matches(' ');
        let result = pattern!(r"^not ok \d+ - (.*?)( # (?:TODO|SKIP).*)?$");
        let after_empty_plan = std::mem::replace(&mut self.empty_plan, line == "1..0");
        if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.run.begin(depth, &unescape(name));
            self.empty_files += u64::from(after_empty_plan);
        } else if let Some([name, ""]) = result.groups(text) {
            let name = unescape(name);
            let case = Case::new("", &self.run.full_name(depth, &name));
            self.failing =
                Some(Failing { case, name, indent: indent(line) + 1, ..Failing::default() });
        } else if let Some(comment) = line.strip_prefix("# ") {
            if !self.run.read_total(comment, &mut self.tally) {
                self.run.print(&unescape(comment));
            } else if comment.starts_with("duration_ms") {
                self.started = false;
            }
        }
    }

    fn close(&mut self) {
        let Some(mut failing) = self.failing.take() else { return };
        if failing.is_echo {
            let within = |case: &&mut Case| node::is_within(case, &failing.case.failure.name);
            if !failing.is_suite {
                for case in self.tally.cases.iter_mut().filter(within) {
                    node::select_parent(case, &failing.name);
                }
            }
        // Other programs print TAP too, but give no place in this form.
        } else if !failing.file.is_empty() {
            failing.case.failure.output = self.run.take_printed();
            node::complete(&mut failing.case, &failing.file, &failing.row);
            self.tally.keep(failing.case);
        }
    }
}

impl Failing {
    /// Reads a line of the YAML that follows a result.
    fn read(&mut self, line: &str) {
        let text = line.trim();
        if text == "---" {
            self.indent = indent(line);
            return;
        }
        self.case.add_to_trace(line.get(self.indent..).unwrap_or_default());
        if indent(line) != self.indent {
            match self.key.as_str() {
                "error" => self.case.add_to_message(text),
                "stack" => node::read_frame(&mut self.case, text),
                _ => {}
            }
            return;
        }
        let Some((key, value)) = text.split_once(": ") else { return };
        key.clone_into(&mut self.key);
        match (key, unquote(value)) {
            ("error", "|-") => {}
            ("error", message) => self.case.add_to_message(message),
            ("type", "suite") => self.is_suite = true,
            ("failureType", "subtestsFailed") => self.is_echo = true,
            ("location", place) => {
                if let Some([file, row]) = pattern!(r"^(?:file://)?(.+):(\d+):\d+$").groups(place) {
                    file.clone_into(&mut self.file);
                    row.clone_into(&mut self.row);
                }
            }
            _ => {}
        }
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn unescape(text: &str) -> String {
    text.replace(r"\#", "#").replace(r"\\", r"\")
}

/// Node picks the quotes that need no escapes.
fn unquote(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    ['\'', '"', '`'].into_iter().find_map(inside).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn only_the_innermost_failures_are_listed() {
        let tests = Tests::parse(fixture!("node-tap"));
        assert_eq!((tests.passed, tests.failed, tests.skipped), (Some(3), Some(4), Some(2)));
        let entries: Vec<_> = tests.failures.iter().map(|failure| failure.entry()).collect();
        let expected = [
            "FAILED /project/test/broken.test.js (/project/test/broken.test.js:1)\n\
             Error: Cannot find module './absent'",
            "FAILED math > sums > adds (small) #1 (/project/test/math.test.js:10)\n\
             Expected values to be strictly equal:\n4 !== 5",
            "FAILED parent > child (/project/test/math.test.js:16)\nit's no luck",
        ];
        assert_eq!(entries, expected);
        assert_eq!(tests.failures[1].output, "hi\nadding");
        assert!(tests.summary("npm test").ends_with("node --test /project/test/broken.test.js"));
    }

    #[test]
    fn a_test_is_rerun_by_its_name_and_a_subtest_by_its_parent() {
        for (first, pattern) in [("math", r"^adds \(small\) #1$"), ("parent", "^parent$")] {
            let rest = fixture!("node-tap").skip_while(|it| *it != format!("# Subtest: {first}"));
            let tests = Tests::parse(fixture!("node-tap").take(1).chain(rest));
            let rerun =
                format!("--test '--test-name-pattern={pattern}' /project/test/math.test.js");
            assert!(tests.summary("node --test test/*.js").ends_with(&rerun));
        }
    }

    #[test]
    fn a_file_in_which_nothing_matched_is_no_test() {
        check(fixture!("node-none"), "node --test", &["No tests ran"]);
    }
}
