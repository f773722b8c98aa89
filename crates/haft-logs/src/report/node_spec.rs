//! The output of `node --test` from its `spec` reporter.
//!
//! An outline of the run has the suites that each test is in. The list after the totals has the
//! places and the errors.

use super::{
    node::{self, Run},
    tally::{Case, Reader, Tally},
    text::MAX_ENTRIES,
};

/// How far each level of subtests is indented.
const INDENT: usize = 2;

#[derive(Default)]
pub(crate) struct NodeSpec {
    tally: Tally,
    run: Run,
    /// The failures of the outline that the list has not come to.
    outlined: Vec<Outlined>,
    /// The file and line that the list gave last.
    place: (String, String),
    /// The outermost suite or test around the failure being read, if it is in one.
    parent: Option<String>,
    state: State,
}

struct Outlined {
    name: String,
    parent: Option<String>,
    case: Case,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Outline,
    /// After a failure in the outline, where Node 20 also prints the error.
    OutlineError,
    List,
}

impl Reader for NodeSpec {
    fn read(&mut self, line: &str) {
        if line == "✖ failing tests:" {
            self.state = State::List;
        } else if self.state == State::List {
            self.read_list(line);
        } else {
            self.read_outline(line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.close();
        self.tally.take()
    }
}

impl NodeSpec {
    fn read_outline(&mut self, line: &str) {
        let Some([indent, mark, text]) = pattern!(r"^( *)([▶✔✖﹣⚠ℹ]) (.*)").groups(line)
        else {
            if !line.is_empty() && !line.starts_with(' ') {
                self.state = State::Outline;
            }
            // npm announces its script after a `>`.
            if self.state == State::Outline && !line.starts_with("> ") {
                self.run.print(line);
            }
            return;
        };
        let depth = indent.len() / INDENT;
        self.state = if mark == "✖" { State::OutlineError } else { State::Outline };
        match mark {
            "▶" => self.run.begin(depth, text),
            "ℹ" => _ = self.run.read_total(text, &mut self.tally),
            "✖" => self.outline_failure(depth, text),
            _ => {}
        }
    }

    fn outline_failure(&mut self, depth: usize, title: &str) {
        let Some(name) = failed_name(title) else { return };
        let mut case = Case::new("", &self.run.full_name(depth, name));
        let is_echo = self
            .outlined
            .last()
            .is_some_and(|last| node::is_within(&last.case, &case.failure.name));
        if !is_echo && self.outlined.len() < MAX_ENTRIES {
            case.failure.output = self.run.take_printed();
            let parent = self.run.outermost(depth);
            self.outlined.push(Outlined { name: name.to_owned(), parent, case });
        }
    }

    fn read_list(&mut self, line: &str) {
        if let Some([file, row]) = pattern!(r"^test at (?:file://)?(.+):(\d+):\d+$").groups(line) {
            self.close();
            self.place = (file.to_owned(), row.to_owned());
        } else if let Some(title) = line.strip_prefix("✖ ").or(line.strip_prefix("⚠ ")) {
            self.close();
            let Some(name) = failed_name(title) else { return };
            let mut case = Case::new("", name);
            if let Some(index) = self.outlined.iter().position(|it| it.name == name) {
                Outlined { case, parent: self.parent, .. } = self.outlined.remove(index);
            }
            self.tally.open(case).in_message = true;
        } else if !line.is_empty() && !line.starts_with(' ') {
            self.close();
            self.outlined.clear();
            self.state = State::Outline;
            self.read_outline(line);
        } else if let Some(case) = &mut self.tally.current {
            case.add_to_trace(line.strip_prefix("  ").unwrap_or(line));
            if let Some(frame) = line.strip_prefix("      at ") {
                case.in_message = false;
                node::read_frame(case, frame);
            } else if case.in_message {
                case.add_to_message(line);
            }
        }
    }

    fn close(&mut self) {
        if let Some(case) = &mut self.tally.current {
            node::complete(case, &self.place.0, &self.place.1);
            // A suite cannot be told from a test with subtests here.
            if let Some(parent) = self.parent.take() {
                node::select_parent(case, &parent);
            }
        }
        self.tally.close();
    }
}

/// The name in `name (1.5ms)`. `None` for a test that is marked as to do, whose failure is none.
fn failed_name(title: &str) -> Option<&str> {
    match pattern!(r"^(.*?)(?: \([\d.]+ms\)( # .*)?)?$").groups(title)? {
        [name, ""] => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::Tests;

    #[test]
    fn the_outline_and_the_list_make_one_report() {
        for log in [Vec::from_iter(fixture!("node-spec")), Vec::from_iter(fixture!("node-spec-20"))]
        {
            let tests = Tests::parse(log.into_iter());
            assert_eq!((tests.passed, tests.failed, tests.skipped), (Some(3), Some(4), Some(2)));
            let [broken, adds, child] = &tests.failures[..] else { panic!("{tests:?}") };
            assert_eq!(broken.message, "Error: Cannot find module './absent'");
            let entry = "FAILED math > sums > adds (small) #1 (/project/test/math.test.js:10)\n\
                AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:\n4 !== 5";
            assert_eq!((adds.entry().as_str(), adds.output.as_str()), (entry, "hi\nadding"));
            assert_eq!((child.name.as_str(), child.line), ("parent > child", Some(16)));
            assert_eq!(child.output, "");
        }
    }

    #[test]
    fn a_nested_test_is_rerun_by_its_outermost_parent() {
        let tests = Tests::parse(fixture!("node-spec").filter(|line| !line.contains("broken")));
        let rerun = "node --test '--test-name-pattern=^math$' test/math.test.js";
        assert!(tests.summary("npm test").ends_with(rerun));
    }
}
