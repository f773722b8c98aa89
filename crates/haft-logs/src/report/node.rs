//! What the two reporters of `node --test` have in common.

use super::{
    invocation::Runner,
    tally::{Case, Counts, Tally},
    text,
    text::escape,
};

/// The option that selects tests by name.
pub(crate) const NAME_OPTION: &str = "--test-name-pattern";
/// What stands between the names of a suite and its test.
const SEPARATOR: &str = " > ";
/// The most levels of suites that a name includes.
const MAX_DEPTH: usize = 20;

/// Where a run has got to.
#[derive(Default)]
pub(crate) struct Run {
    /// The names of the suites that have begun, outermost first.
    suites: Vec<String>,
    /// What was printed since the last failure. A test's output comes before its result, but can
    /// also come before those of the tests that ran before it.
    printed: String,
    /// The totals so far, from their first line to their last.
    counts: Option<Counts>,
}

impl Run {
    pub(crate) fn begin(&mut self, depth: usize, name: &str) {
        self.suites.truncate(depth);
        if depth < MAX_DEPTH {
            self.suites.push(name.to_owned());
        }
    }

    /// The name of a test after those of its suites.
    pub(crate) fn full_name(&self, depth: usize, name: &str) -> String {
        let suites = self.suites.iter().take(depth).map(String::as_str);
        suites.chain([name]).collect::<Vec<_>>().join(SEPARATOR)
    }

    /// The outermost suite around a test at `depth`.
    pub(crate) fn outermost(&self, depth: usize) -> Option<String> {
        self.suites.first().filter(|_| depth > 0).cloned()
    }

    pub(crate) fn print(&mut self, line: &str) {
        text::append_output(&mut self.printed, line);
    }

    pub(crate) fn take_printed(&mut self) -> String {
        std::mem::take(&mut self.printed)
    }

    /// Reads a line such as `pass 3`, and says whether it was one. The last gives `tally` them all.
    pub(crate) fn read_total(&mut self, line: &str, tally: &mut Tally) -> bool {
        let total =
            pattern!(r"^(tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) ([\d.]+)$");
        let Some([word, number]) = total.groups(line) else { return false };
        if word == "tests" {
            self.counts = Some(Counts::default());
        }
        let Some(counts) = &mut self.counts else { return false };
        let number = number.parse().unwrap_or(0);
        match word {
            "pass" => counts.passed = number,
            "fail" | "cancelled" => counts.failed = counts.failed.saturating_add(number),
            "skipped" | "todo" => counts.skipped = counts.skipped.saturating_add(number),
            "duration_ms" => {
                tally.count(*counts);
                *self = Run::default();
            }
            _ => {}
        }
        true
    }
}

/// Reads a line of a stack, without its `at`.
pub(crate) fn read_frame(case: &mut Case, frame: &str) {
    let place = pattern!(r"^(?:.*? \(|async )?(?:file://)?(.+?):(\d+):\d+\)?(?: \{)?$");
    if let Some([file, row]) = place.groups(frame) {
        case.locate(file, row);
    }
}

/// Completes a failure that has been read, of a test that is declared at `row` of `file`.
pub(crate) fn complete(case: &mut Case, file: &str, row: &str) {
    // A file that crashed is reported as a test with its name, and only its output says why.
    let name = &case.failure.name;
    if row == "1" && name.contains('.') && (file.ends_with(name) || name.ends_with(file)) {
        let output = case.failure.output.clone();
        let error = pattern!(r"^\w*Error\b");
        let mut lines = output.lines().skip_while(|line| !error.matches(line));
        if let Some(message) = lines.next() {
            case.failure.message.clear();
            case.add_to_message(message);
        }
        for frame in lines.filter_map(|line| line.trim().strip_prefix("at ")) {
            read_frame(case, frame);
        }
        case.select(Runner::Node, &[file]);
    } else {
        let name = case.failure.name.rsplit(SEPARATOR).next().unwrap_or_default();
        case.select(Runner::Node, &[&name_option(name), file]);
    }
    case.locate(file, row);
    file.clone_into(&mut case.scope);
}

/// Makes `case` run again through its parent of the given `name`. A subtest exists only if the
/// test that makes it runs.
pub(crate) fn select_parent(case: &mut Case, name: &str) {
    let file = case.scope.clone();
    case.select(Runner::Node, &[&name_option(name), &file]);
}

/// Whether `case` is within the suite or test whose full name is `parent`.
pub(crate) fn is_within(case: &Case, parent: &str) -> bool {
    case.failure.name.strip_prefix(parent).is_some_and(|rest| rest.starts_with(SEPARATOR))
}

fn name_option(name: &str) -> String {
    format!("{NAME_OPTION}=^{}$", escape(name))
}
