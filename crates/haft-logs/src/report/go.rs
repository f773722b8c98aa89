//! The output of `go test`.
//!
//! With `-v`, what a test logs comes before its verdict, and without, after. So logs are held
//! by name until the package ends.

use std::collections::HashMap;

use super::{
    invocation::Runner,
    tally::{Case, Counts, Reader, Tally},
    text::escape,
    text::{MAX_ENTRIES, MAX_MESSAGE},
};

/// Subtests get their verdicts only when their parent ends, so many logs can be waiting.
const MAX_LOGS: usize = 1000;

#[derive(Default)]
pub(crate) struct Go {
    tally: Tally,
    /// By test, or by package for what the compiler said.
    logs: HashMap<String, Case>,
    /// Whose log the next line belongs to.
    current_log: Option<String>,
    /// Whether that test is still running, so that a line with no place is one that it printed.
    running: bool,
    /// The tests of this package that failed.
    failed: Vec<String>,
    /// The last test and those of its parents that still count.
    ancestors: Vec<Finished>,
    /// Whether it runs with `-v`, without which the tests that pass are not named.
    verbose: bool,
}

struct Finished {
    name: String,
    /// `PASS`, `FAIL` or `SKIP`.
    verdict: String,
}

impl Reader for Go {
    fn read(&mut self, line: &str) {
        let verdict = pattern!(r"^ *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$");
        let package = pattern!(r"^(ok  |FAIL|\?   )\t(\S+)\s(.*)");
        if let Some([name]) = pattern!(r"^=== (?:RUN|CONT|NAME) +(\S+)$").groups(line) {
            self.verbose = true;
            self.running = true;
            self.current_log = Some(name.to_owned());
        } else if let Some([verdict, name]) = verdict.groups(line) {
            self.record_verdict(name, verdict);
        } else if let Some([verdict, package, remark]) = package.groups(line) {
            self.end_package(verdict, package, remark);
        } else if let Some([package]) = pattern!(r"^# (\S+)(?: \[\S+\])?$").groups(line) {
            self.current_log = Some(package.trim_end_matches("_test").to_owned());
        } else if line != "FAIL" && line != "PASS" && !line.starts_with("=== ") {
            self.log(line);
        }
    }

    fn finish(&mut self) -> Tally {
        self.list_failures("");
        self.tally.take()
    }
}

impl Go {
    fn log(&mut self, line: &str) {
        let panics = line.starts_with("panic: ") || line.starts_with("fatal error: ");
        if panics {
            self.current_log.get_or_insert_default();
            self.running = false;
        }
        let Some(name) = &self.current_log else { return };
        if self.logs.len() >= MAX_LOGS && !self.logs.contains_key(name) {
            return;
        }
        let case = self.logs.entry(name.clone()).or_default();
        case.add_to_trace(line);
        if let Some([file, row, message]) =
            pattern!(r"^ *(\S+\.go):(\d+)(?::\d+)?: ?(.*)").groups(line)
        {
            case.locate(file, row);
            // `t.Log` and `t.Error` look alike, so the error may come after the message is full.
            if case.failure.message.len() >= MAX_MESSAGE {
                case.add_to_output(line.trim_start());
            }
            case.add_to_message(message);
            case.in_message = true;
        } else if panics {
            case.add_to_message(line);
            case.in_message = false;
        } else if let Some([file, row]) = pattern!(r"^\t(.+_test\.go):(\d+)").groups(line) {
            case.locate(file, row);
        } else if case.in_message && line.starts_with([' ', '\t']) {
            case.add_to_message(line);
        } else if self.running {
            case.add_to_output(line);
            case.in_message = false;
        }
    }

    fn record_verdict(&mut self, name: &str, verdict: &str) {
        self.running = false;
        self.ancestors.retain(|parent| {
            name.strip_prefix(parent.name.as_str()).is_some_and(|rest| rest.starts_with('/'))
        });
        // A parent only echoes its subtests, so the first that shares its verdict takes its place.
        if let Some(parent) = self.ancestors.pop_if(|parent| parent.verdict == verdict) {
            if !self.logs.contains_key(&parent.name) {
                self.failed.pop_if(|last| *last == parent.name);
            }
        } else {
            let is = |expected| u64::from(verdict == expected);
            let counts = Counts { passed: is("PASS"), failed: is("FAIL"), skipped: is("SKIP") };
            self.tally.count(counts);
        }
        self.ancestors.push(Finished { name: name.to_owned(), verdict: verdict.to_owned() });
        self.tally.only_failures_counted |= !self.verbose;
        self.current_log = (verdict == "FAIL").then(|| name.to_owned());
        if verdict != "FAIL" {
            self.logs.remove(name);
        } else if self.failed.len() < MAX_ENTRIES {
            self.failed.push(name.to_owned());
        }
    }

    fn end_package(&mut self, verdict: &str, package: &str, remark: &str) {
        let unbuilt = remark.ends_with(" failed]");
        self.tally.only_failures_counted |=
            !self.verbose && !unbuilt && !remark.contains("[no test");
        // It did not compile, or it died with no verdict on the test that was running.
        let failed_as_a_whole = verdict == "FAIL" && self.failed.is_empty();
        self.tally.count(Counts { failed: failed_as_a_whole.into(), ..Counts::default() });
        if failed_as_a_whole {
            let log = self.logs.remove(package);
            let log = log.or_else(|| self.logs.remove(self.current_log.as_ref()?));
            let mut case = log.unwrap_or_default();
            case.failure.name = package.to_owned();
            if unbuilt && case.failure.message.is_empty() {
                case.add_to_message(remark);
            }
            self.tally.keep(case);
        }
        self.list_failures(package);
        // What the compiler said of other packages is still waiting for their turn.
        self.logs.retain(|name, _| !pattern!("^(?:Test|Example|Fuzz|Benchmark|$)").matches(name));
        self.ancestors.clear();
        self.running = false;
        self.current_log = None;
    }

    fn list_failures(&mut self, package: &str) {
        for name in self.failed.drain(..) {
            let mut case = self.logs.remove(&name).unwrap_or_default();
            let parts: Vec<_> = name.split('/').map(|part| format!("^{}$", escape(part))).collect();
            case.select(Runner::Go, &["-run", &parts.join("/")]);
            case.scope = package.to_owned();
            case.failure.name = name;
            self.tally.keep(case);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn only_verbose_output_counts_the_passes() {
        let mut expected = [
            "3 passed, 3 failed, 1 skipped",
            "FAILED TestAdds (calc_test.go:5)",
            "  got 4",
            "  want 5",
            "FAILED TestTable/bad_(one) (calc_test.go:8)",
            "  no luck",
            "FAILED TestCrash (/project/crash/crash_test.go:3)",
            "  panic: assignment to entry in nil map [recovered, repanicked]",
            "Rerun one: go test ./... -run '^TestAdds$'",
        ];
        check(fixture!("go-test-verbose"), "go test -run Test ./...", &expected);
        expected[0] = "3 failed; the runner did not count the rest";
        check(fixture!("go-test"), "go test ./...", &expected);
    }

    #[test]
    fn a_package_that_does_not_compile_is_a_failure() {
        let tests = Tests::parse(fixture!("go-broken"));
        assert_eq!((tests.passed, tests.failed), (None, Some(1)));
        assert!(tests.summary("go test").contains("example.com/project (./main.go:2)\n  \"os\""));
    }

    #[test]
    fn nothing_matched() {
        check(fixture!("go-none"), "go test ./...", &["No tests ran"]);
    }

    #[test]
    fn a_failure_keeps_what_it_printed() {
        let failure = &Tests::parse(fixture!("go-print")).failures[0];
        assert_eq!((failure.message.as_str(), failure.output.as_str()), ("got 4", "adding"));
    }
}
