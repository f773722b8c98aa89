//! The output of Maven's Surefire and Failsafe plugins.

use super::{
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
};

#[derive(Default)]
pub(crate) struct Maven {
    tally: Tally,
    /// This module's classes. Its own totals replace theirs, unless the run is cut short.
    module: Tally,
    /// The class that was last reported.
    class: String,
    /// Whether the plugin started. If so, a build that succeeds with no totals ran no tests.
    surefire_ran: bool,
}

impl Reader for Maven {
    fn read(&mut self, line: &str) {
        let level = pattern!(r"^\[(?:INFO|WARNING|WARN|ERROR)\] ?(.*)").groups(line);
        let text = level.map_or(line, |[text]| text);
        let totals =
            pattern!(r"^Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(.*)");
        let title = pattern!(r"^(\S.*?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!$");
        if let Some([run, failures, errors, skipped, rest]) = totals.groups(text) {
            let counts = Counts::from_total(run, &[failures, errors], skipped);
            if rest.contains("Time elapsed") {
                self.module.close();
                self.module.count(counts);
                self.class = rest.rsplit_once(" in ").map_or("", |(_, class)| class).to_owned();
            } else {
                self.end_module(Some(counts));
            }
        } else if let Some([title]) = title.groups(text) {
            self.open(title);
        } else if level.is_some() || text.starts_with("Running ") || text.starts_with("Results") {
            self.module.close();
            self.surefire_ran |= pattern!(r"^--- (?:maven-)?surefire\S*:test ").matches(text);
            // A filter that matches nothing leaves no totals at all.
            let none_ran = pattern!(r"No tests (?:were executed!|matching pattern)").matches(text);
            if none_ran || (self.surefire_ran && text == "BUILD SUCCESS") {
                self.tally.count(Counts::default());
            }
        } else if let Some(case) = &mut self.module.current {
            read_trace(case, line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.end_module(None);
        self.tally.take()
    }
}

impl Maven {
    /// The title is `method(Class)`, `Class.method` or `method`, by version and framework.
    fn open(&mut self, title: &str) {
        if let Some([class]) = pattern!(r"^[^.(]+\(([\w$]+(?:\.[\w$]+)+)\)$").groups(title)
            && self.class.is_empty()
        {
            self.class = class.to_owned();
        }
        let bare = title.split(['(', '[', '{']).next().unwrap_or(title);
        let (class, method) = match bare.rsplit_once('.') {
            _ if bare == self.class => (bare, ""),
            Some(split) => split,
            None => (self.class.as_str(), bare),
        };
        let parameters = title.find('[').map_or("", |start| &title[start..]);
        let parameters = parameters.split_inclusive(']').next().unwrap_or_default();
        let test = if method.is_empty() { class.to_owned() } else { format!("{class}#{method}") };
        let case = self.module.open(Case::new(class, &format!("{test}{parameters}")));
        case.in_message = true;
        case.select(Runner::Maven, &[&format!("-Dtest={test}"), ALLOW_EMPTY_MODULES]);
    }

    fn end_module(&mut self, totals: Option<Counts>) {
        let module = self.module.take();
        let Some(counts) = totals.or(module.counts) else { return };
        self.tally.count(counts);
        // Otherwise they were flaky, and passed on a later try.
        if counts.failed > 0 {
            for case in module.cases {
                self.tally.keep(case);
            }
        }
    }
}

/// Without this, a filter fails the build in the first module that has no such test.
pub(crate) const ALLOW_EMPTY_MODULES: &str = "-Dsurefire.failIfNoSpecifiedTests=false";

/// Reads a line of a Java stack trace. The place is the first frame in the case's scope, which
/// is its class: the frames above that are the assertion library's.
pub(crate) fn read_trace(case: &mut Case, line: &str) {
    case.add_to_trace(line);
    if let Some([method, file, row]) = pattern!(r"^\s+at (.+)\((.+):(\d+)\)$").groups(line) {
        case.in_message = false;
        if method.contains(&case.scope) {
            case.locate(file, row);
        }
    } else if case.in_message {
        case.add_to_message(line);
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    const EXPECTED: [&str; 6] = [
        "2 passed, 2 failed, 1 skipped",
        "FAILED com.example.BarTest#crashes (BarTest.java:5)",
        "  java.lang.IllegalStateException: no luck",
        "FAILED com.example.FooTest#adds (FooTest.java:5)",
        "  java.lang.AssertionError: expected:<5> but was:<4>",
        "Rerun one: mvn test '-Dtest=com.example.BarTest#crashes' \
         -Dsurefire.failIfNoSpecifiedTests=false",
    ];

    #[test]
    fn classes_are_not_counted_on_top_of_the_totals() {
        check(fixture!("maven-test"), "mvn test -Dtest=*Test", &EXPECTED);
        let cut_short = fixture!("maven-test").take_while(|line| !line.contains("Results:"));
        check(cut_short, "mvn test", &EXPECTED);
    }

    #[test]
    fn surefire_3_puts_the_class_first() {
        let log = fixture!("maven-test")
            .map(|it| it.replace("adds(com.example.FooTest)  ", "com.example.FooTest.adds -- "));
        check(log, "mvn test", &EXPECTED);
    }

    #[test]
    fn modules_add_up() {
        let tests = Tests::parse(fixture!("maven-test").chain(fixture!("maven-test")));
        assert_eq!((tests.passed, tests.failed, tests.skipped), (Some(4), Some(4), Some(2)));
    }
}
