//! The output of Gradle's test tasks, which give totals only when they fail.

use super::{
    invocation::Runner,
    maven,
    tally::{Case, Counts, Reader, Tally},
};

#[derive(Default)]
pub(crate) struct Gradle {
    tally: Tally,
    /// Whether every test task so far had no sources. `None` before the first.
    all_empty: Option<bool>,
}

impl Reader for Gradle {
    fn read(&mut self, line: &str) {
        if line.starts_with([' ', '\t']) {
            if let Some(case) = &mut self.tally.current {
                read_detail(case, line);
            }
            return;
        }
        self.tally.close();
        let totals = pattern!(r"^(\d+) tests? completed(?:, (\d+) failed)?(?:, (\d+) skipped)?$");
        if let Some([total, failed, skipped]) = totals.groups(line) {
            self.tally.count(Counts::from_total(total, &[failed], skipped));
        } else if let Some([class, rest]) = pattern!(r"^([\w.$ ]+) > (.+) FAILED$").groups(line) {
            let case = self.tally.open(Case::new(class, &format!("{class} > {rest}")));
            case.in_message = true;
            // A display name or a nested class is not something that `--tests` takes.
            match pattern!(r"^(\w+)(?:\(.*?\))?(?:$|\[| > \[)").groups(rest) {
                _ if class.contains(' ') => {}
                Some([method]) => {
                    case.select(Runner::Gradle, &["--tests", &format!("{class}.{method}")]);
                }
                None => case.select(Runner::Gradle, &["--tests", &format!("{class}*")]),
            }
        } else if let Some([state]) =
            pattern!(r"^> Task \S*:(?:test|\w+Test)(?: (\S+))?$").groups(line)
        {
            self.all_empty = Some(self.all_empty.unwrap_or(true) && state == "NO-SOURCE");
        } else if line.starts_with("> No tests found for given includes")
            || (line.starts_with("BUILD SUCCESSFUL") && self.all_empty == Some(true))
        {
            self.tally.count(Counts::default());
        }
    }

    fn finish(&mut self) -> Tally {
        self.tally.take()
    }
}

fn read_detail(case: &mut Case, line: &str) {
    // By default there is no trace, only each exception's class and place.
    if let Some([exception, file, row]) = pattern!(r"^ +(\S.*) at (\S+\.\w+):(\d+)$").groups(line) {
        case.add_to_trace(line);
        case.add_to_message(exception);
        case.locate(file, row);
    } else {
        maven::read_trace(case, line);
    }
}

#[cfg(test)]
mod tests {
    use super::super::outcome::check;

    #[test]
    fn failures_and_totals() {
        let expected = [
            "2 passed, 2 failed, 1 skipped",
            "FAILED BarTest > crashes (BarTest.java:5)",
            "  java.lang.IllegalStateException",
            "FAILED FooTest > adds (FooTest.java:5)",
            "  java.lang.AssertionError",
            "Rerun one: ./gradlew test --tests BarTest.crashes",
        ];
        check(fixture!("gradle-test"), "./gradlew test --tests '*Test'", &expected);
        check(fixture!("gradle-test"), "./gradlew build", &expected);
    }

    #[test]
    fn success_has_no_counts_unless_nothing_ran() {
        let log = |task: &str| [task.to_owned(), "BUILD SUCCESSFUL in 1s".to_owned()].into_iter();
        check(log("> Task :test"), "gradle test", &[]);
        check(log("> Task :test NO-SOURCE"), "gradle test", &["No tests ran"]);
    }
}
