//! The output of pytest.

use super::{
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
};

#[derive(Default)]
pub(crate) struct Pytest {
    tally: Tally,
    /// Titles repeat from file to file, so each report is a scope of its own.
    reports: u64,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Elsewhere,
    /// Under `FAILURES` or `ERRORS`.
    Traceback,
    /// In what was captured from one test.
    Captured,
    /// In a whole session that one test captured, whose totals are not ours.
    Nested,
    /// Under `short test summary info`.
    Summary,
}

impl Reader for Pytest {
    fn read(&mut self, line: &str) {
        let totals = pattern!(concat!(
            r"^(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|x\w+|errors?",
            r"|warnings?)(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)(?: \(.*\))?(?: =+)?$"
        ));
        if let Some([list]) = totals.groups(line) {
            if self.state == State::Nested {
                self.state = State::Captured;
            } else {
                self.enter(State::Elsewhere);
                self.tally.count(Counts::from_list(list));
            }
            return;
        }
        match (self.state, pattern!(r"^={3,} (.+?) ={3,}$").groups(line)) {
            (State::Nested, _) | (State::Elsewhere, None) => {}
            (State::Captured, Some(["test session starts"])) => self.state = State::Nested,
            (_, Some(["FAILURES" | "ERRORS"])) => self.enter(State::Traceback),
            (_, Some(["short test summary info"])) => self.enter(State::Summary),
            // A test can print a banner of its own.
            (State::Captured, Some([title])) if !pattern!("summary|PASSES|^XF").matches(title) => {
                self.read_report(line)
            }
            (_, Some(_)) => self.enter(State::Elsewhere),
            (State::Summary, None) => self.read_summary(line),
            (State::Traceback | State::Captured, None) => self.read_report(line),
        }
    }

    fn finish(&mut self) -> Tally {
        self.tally.take()
    }
}

impl Pytest {
    fn enter(&mut self, state: State) {
        self.tally.close();
        self.state = state;
    }

    fn read_report(&mut self, line: &str) {
        let title = pattern!(r"^_+ (?:ERROR (?:collecting|at \w+ of) )?(.*[^_ ].*?) _+$");
        if let Some([title]) = title.groups(line) {
            self.reports += 1;
            self.tally.open(Case::new(&self.reports.to_string(), title));
            self.state = State::Traceback;
            return;
        }
        let Some(case) = &mut self.tally.current else { return };
        case.add_to_trace(line);
        if pattern!(r"^-+ Captured .* -+$").matches(line) {
            self.state = State::Captured;
            return;
        }
        if self.state == State::Captured {
            case.add_to_output(line);
            return;
        }
        let explanation = line.strip_prefix('E').filter(|it| it.is_empty() || it.starts_with(' '));
        if let Some(explanation) = explanation {
            // Of a chain of exceptions, the last is the one that failed the test.
            if !case.in_message {
                case.failure.message.clear();
            }
            case.add_to_message(explanation);
        } else if let Some([file, row]) = pattern!(r"^(\S+\.py):(\d+):(?: |$)").groups(line) {
            case.locate(file, row);
        }
        case.in_message = explanation.is_some();
    }

    /// Only the summary has the full id of a test, which is what pytest takes to run it.
    fn read_summary(&mut self, line: &str) {
        let entry = pattern!(r"^(?:FAILED|ERROR) ([^\[]+?(?:\[.*?\])?)(?: - (.*))?$");
        let Some([id, message]) = entry.groups(line) else { return };
        let (file, test) = id.split_once("::").unwrap_or((id, id));
        let title = test.replace("::", ".");
        let complete = |case: &mut Case| {
            case.failure.name = id.to_owned();
            case.failure.file.get_or_insert_with(|| file.to_owned());
            case.select(Runner::Pytest, &[id]);
            if case.failure.message.is_empty() {
                case.add_to_message(message);
            }
        };
        let reported = |case: &&mut Case| {
            case.selector.is_none() && case.failure.name.replace("::", ".") == title
        };
        if let Some(case) = self.tally.cases.iter_mut().find(reported) {
            complete(case);
        } else {
            complete(self.tally.open(Case::new("", id)));
            self.tally.close();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::outcome::check;

    #[test]
    fn long_and_quiet_agree() {
        let expected = [
            "1 passed, 3 failed, 1 skipped",
            "FAILED tests/test_math.py::test_query (tests/test_math.py:8)",
            "  RuntimeError: no database",
            "FAILED tests/test_math.py::test_adds[a - b] (tests/test_math.py:18)",
            "  assert (2 + 2) == 5",
            "  Output:",
            "    other.py:1: noise",
            "FAILED tests/test_math.py::TestHalf::test_odd (tests/test_math.py:22)",
            "  ValueError: odd number",
            "Rerun one: .venv/bin/python -m pytest tests/test_math.py::test_query",
        ];
        check(fixture!("pytest"), ".venv/bin/python -m pytest tests", &expected);
        check(fixture!("pytest-quiet"), ".venv/bin/python -m pytest -q", &expected);
    }

    #[test]
    fn a_collection_error_is_a_failure() {
        let expected = [
            "0 passed, 1 failed, 0 skipped",
            "FAILED tests/test_broken.py (tests/test_broken.py:1)",
            "  ModuleNotFoundError: No module named 'absent'",
            "Rerun one: pytest tests/test_broken.py",
        ];
        check(fixture!("pytest-collect"), "make test", &expected);
    }

    #[test]
    fn nothing_matched() {
        check(fixture!("pytest-none"), "pytest", &["No tests ran"]);
    }
}
