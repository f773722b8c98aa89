//! The counts and failures of a test run.

use super::{
    ctest,
    failure::Failure,
    go, gradle, jest, libtest, maven, nextest, node_spec, node_tap, pytest, rerun,
    tally::{Counts, Reader, Selector},
    text::{self, MAX_ENTRIES, MAX_LINE, MAX_OUTPUT, MAX_SUMMARY},
    unittest, vitest,
};

/// How much of a summary is kept for output, however many failures there are to list.
const MIN_FOR_OUTPUT: usize = 400;

/// What a test run reported. A count is `None` if the output does not give it.
#[derive(Clone, Debug, Default)]
pub struct Tests {
    /// How many passed. Without `-v`, `go test` counts only the failures.
    pub passed: Option<u64>,
    /// How many failed.
    pub failed: Option<u64>,
    /// How many were skipped. Those that a filter left out count only if the runner says so.
    pub skipped: Option<u64>,
    /// The first 200 distinct failures. A run that was cut short can have these and no counts.
    pub failures: Vec<Failure>,
    /// Selects the first failure that can be run alone.
    selector: Option<Selector>,
}

impl Tests {
    /// Reads a log, whose lines have no colour codes or endings.
    pub fn parse(lines: impl Iterator<Item = String>) -> Tests {
        // One command can start several runners, so every reader sees every line.
        let mut readers: [&mut dyn Reader; 11] = [
            &mut libtest::Libtest::default(),
            &mut nextest::Nextest::default(),
            &mut pytest::Pytest::default(),
            &mut unittest::Unittest::default(),
            &mut node_tap::NodeTap::default(),
            &mut node_spec::NodeSpec::default(),
            &mut jest::Jest::default(),
            &mut vitest::Vitest::default(),
            &mut go::Go::default(),
            &mut maven::Maven::default(),
            &mut gradle::Gradle::default(),
        ];
        let mut ctest = ctest::Ctest::default();
        for line in lines {
            let line = text::head(&line, MAX_LINE);
            ctest.read(line);
            // One of ctest's tests can be a whole run of another runner, which must not count too.
            if ctest.is_in_output() {
                continue;
            }
            for reader in readers.iter_mut() {
                reader.read(line);
            }
        }
        let mut tallies = Vec::from(readers.map(|reader| reader.finish()));
        tallies.push(ctest.finish());

        let counts = tallies.iter().filter_map(|tally| tally.counts).reduce(Counts::plus);
        let complete = counts.filter(|_| !tallies.iter().any(|it| it.only_failures_counted));
        let mut tests = Tests {
            passed: complete.map(|counts| counts.passed),
            failed: counts.map(|counts| counts.failed),
            skipped: complete.map(|counts| counts.skipped),
            ..Tests::default()
        };
        for mut case in tallies.into_iter().flat_map(|tally| tally.cases) {
            case.failure.trace.truncate(case.failure.trace.trim_end().len());
            case.failure.output = text::tail(case.failure.output.trim_end(), MAX_OUTPUT);
            let known = tests.failures.iter().any(|old| old.is_same_as(&case.failure));
            if !known && tests.failures.len() < MAX_ENTRIES {
                tests.failures.push(case.failure);
                tests.selector = tests.selector.or(case.selector);
            }
        }
        tests
    }

    /// The counts, the failures and their output as far as they fit in about 2 KB, and how to run
    /// the first one again, given the `command` that ran them all.
    ///
    /// Empty if the output was not recognised.
    pub fn summary(&self, command: &str) -> String {
        let mut summary = match (self.passed, self.failed, self.skipped) {
            (Some(0), Some(0), Some(0)) => "No tests ran".to_owned(),
            (Some(passed), Some(failed), Some(skipped)) => {
                format!("{passed} passed, {failed} failed, {skipped} skipped")
            }
            (_, Some(failed), _) => format!("{failed} failed; the runner did not count the rest"),
            _ if self.failures.is_empty() => return String::new(),
            _ => "The runner gave no totals".to_owned(),
        };
        // Half a command is worse than none, so a long one is left out.
        let rerun = self.selector.as_ref().and_then(|selector| rerun::rerun(command, selector));
        let rerun = rerun.filter(|rerun| rerun.len() < MAX_SUMMARY / 3);
        let rerun = rerun.map(|rerun| format!("\nRerun one: {rerun}")).unwrap_or_default();

        let shown = self.list_failures(&mut summary, MAX_SUMMARY - rerun.len());
        let failed = self.failed.unwrap_or(0).max(self.failures.len() as u64);
        if shown < self.failures.len() {
            summary.push_str(&format!("\n[{} more not shown]", failed - shown as u64));
        }
        summary + &rerun
    }

    /// Adds the failures that fit to `summary`, and returns how many did.
    fn list_failures(&self, summary: &mut String, limit: usize) -> usize {
        // A trial without output shows how much room is left for it.
        let reserved =
            self.failures.first().map_or(0, |first| first.output_entry(MIN_FOR_OUTPUT).len());
        let mut trial = summary.clone();
        let entries = self.failures.iter().map(Failure::entry);
        let listed = &self.failures[..text::fill(&mut trial, entries, limit - reserved)];

        let mut spare = limit.saturating_sub(trial.len() + 1);
        let mut waiting = listed.iter().filter(|failure| !failure.output.is_empty()).count();
        let entries = listed.iter().map(|failure| {
            // Equal shares, unless they would be too small to be of use.
            let share = (spare / waiting.max(1)).max(MIN_FOR_OUTPUT).min(spare);
            let output = failure.output_entry(share);
            spare = spare.saturating_sub(text::indent(&output).len());
            waiting -= usize::from(!failure.output.is_empty());
            failure.entry() + &output
        });
        text::fill(summary, entries, limit)
    }
}

/// Asserts on the summary of a log, which shows all that was parsed but the traces.
#[cfg(test)]
#[track_caller]
pub(crate) fn check(lines: impl Iterator<Item = String>, command: &str, expected: &[&str]) {
    assert_eq!(Tests::parse(lines).summary(command).lines().collect::<Vec<_>>(), expected);
}

#[cfg(test)]
mod tests {
    use super::{super::Build, *};

    #[test]
    fn other_output_has_no_counts() {
        let tests = Tests::parse(fixture!("gcc").chain(fixture!("maven-build")));
        assert_eq!((tests.passed, tests.failed, tests.skipped), (None, None, None));
        assert_eq!(tests.summary("make test"), "");
    }

    #[test]
    fn runners_add_up() {
        let log = fixture!("nextest").chain(fixture!("cargo-test")).chain(fixture!("pytest"));
        let tests = Tests::parse(log.chain(fixture!("jest")));
        assert_eq!((tests.passed, tests.failed, tests.skipped), (Some(7), Some(11), Some(4)));
    }

    #[test]
    fn a_flood_is_counted_but_not_kept() {
        let log = (0..500).flat_map(|n| {
            let noise = format!("    a_test.go:1: {}", "é".repeat(1500));
            [format!("--- FAIL: Test{n} (0.00s)"), noise.clone(), noise.clone(), noise]
        });
        let tests = Tests::parse(log);
        assert_eq!((tests.failed, tests.failures.len()), (Some(500), 200));
        assert!(tests.failures.iter().all(|it| it.message.len() < 700 && it.trace.len() < 3100));
        let summary = tests.summary("go test");
        assert!(summary.len() <= 2048);
        assert!(summary.ends_with("[498 more not shown]\nRerun one: go test -run '^Test0$'"));
    }

    #[test]
    fn the_end_of_long_output_is_shown_within_the_bounds() {
        for (failures, width) in [(1, 0), (1, 900), (3, 10), (300, 10)] {
            let log = (0..failures).flat_map(|n| {
                let printed = (0..=200).map(move |line| format!("{}{line}", "é".repeat(width)));
                let start = [format!("=== RUN   Test{n}")];
                start.into_iter().chain(printed).chain([format!("--- FAIL: Test{n} (0.00s)")])
            });
            let tests = Tests::parse(log);
            let output = &tests.failures[0].output;
            assert!(output.len() <= MAX_OUTPUT && output.ends_with("200"));
            let summary = tests.summary("go test");
            assert!(summary.len() <= 2048 && summary.contains("200\n"), "{summary}");
            assert!(summary.matches("FAILED").count() >= failures.min(50), "{summary}");
        }
    }

    #[test]
    fn mangled_logs_do_not_panic() {
        let log: Vec<String> = (fixture!("cargo-test").chain(fixture!("nextest")))
            .chain(fixture!("pytest").chain(fixture!("jest")).chain(fixture!("vitest")))
            .chain(fixture!("go-test-verbose").chain(fixture!("cargo-build")))
            .chain(fixture!("maven-test").chain(fixture!("gradle-test")))
            .chain(fixture!("node-tap").chain(fixture!("node-spec")))
            .chain(fixture!("unittest-verbose").chain(fixture!("ctest-output")))
            .chain(fixture!("jest-console").chain(fixture!("vitest-console")))
            .collect();
        let huge = u64::MAX.to_string();
        for step in 1..40 {
            let mangled = || {
                (0..log.len()).map(|index| {
                    let line = &log[index * step % log.len()];
                    match (index + step) % 4 {
                        0 => text::head(line, step).to_owned() + "é",
                        1 => line.replace(['1', '2'], &huge),
                        _ => line.clone(),
                    }
                })
            };
            assert!(Tests::parse(mangled()).summary("cargo test").len() <= 2048);
            assert!(Build::parse(mangled()).summary().len() <= 2048);
        }
    }
}
