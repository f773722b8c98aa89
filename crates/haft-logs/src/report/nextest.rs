//! The output of `cargo nextest run`.

use super::{
    invocation::Runner,
    rust_output,
    tally::{Case, Counts, Reader, Tally},
};

#[derive(Default)]
pub(crate) struct Nextest {
    tally: Tally,
}

/// The counts, if this is the line that ends a run.
pub(crate) fn totals(line: &str) -> Option<Counts> {
    let [list] = pattern!(r"^ +Summary \[.*?\] [\d/]+ tests? run: (.*)").groups(line)?;
    Some(Counts::from_list(list))
}

impl Reader for Nextest {
    fn read(&mut self, line: &str) {
        let status = pattern!(
            r"^ *(?:TRY \d+ )?([A-Z][A-Z +/\d-]*) \[[ >]*[\d.]+s\] (?:\(.*?\) )?(\S+) (\S.*)"
        );
        if let Some(counts) = totals(line) {
            self.tally.close();
            self.tally.count(counts);
        } else if let Some([status, binary, name]) = status.groups(line) {
            self.tally.close();
            if status == "PASS" {
                // It may have failed on an earlier try.
                self.tally.cases.retain(|case| case.failure.name != name || case.scope != binary);
            } else if pattern!(r"FAIL|^SIG|^ABORT|^TIMEOUT$|^TMT$").matches(status) {
                let case = self.tally.open(Case::new(binary, name));
                case.select(Runner::Nextest, &["-E", &format!("test(={name})")]);
                if status != "FAIL" {
                    case.add_to_message(status);
                }
            }
        } else if pattern!(r"^(?:error: test run failed|────| +Cancell?ing )").matches(line)
        {
            self.tally.close();
        } else if let Some(case) = &mut self.tally.current {
            let line = line.strip_prefix("    ").unwrap_or(line);
            let framing = pattern!(concat!(
                r"^(?: *std(?:out|err) ─+|--- STD(?:OUT|ERR): .*|---- .* stdout ----",
                r"|running 1 test|failures:|test result: .*|test \S+ .*\.\.\. FAILED)$"
            ));
            let own = !framing.matches(line) && line.trim() != case.failure.name;
            rust_output::read_line(case, line, own);
        }
    }

    fn finish(&mut self) -> Tally {
        self.tally.take()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Tests, outcome::check};

    #[test]
    fn failures_count_once() {
        let expected = [
            "2 passed, 3 failed, 1 skipped",
            "FAILED tests::adds (src/lib.rs:9)",
            "  assertion `left == right` failed",
            "  left: 4",
            "  right: 5",
            "  Output:",
            "    adding",
            "FAILED tests::panics (src/lib.rs:11)",
            "  test did not panic as expected",
            "FAILED tests::returns",
            "  Error: \"no luck\"",
            "Rerun one: cargo nextest run -E 'test(=tests::adds)'",
        ];
        check(fixture!("nextest"), "cargo nextest run", &expected);
        // Older versions do not indent what libtest printed.
        let flush = fixture!("nextest").map(|line| line.replace("    test ", "test "));
        check(flush, "cargo nextest run", &expected);
    }

    #[test]
    fn nothing_matched() {
        let tests = Tests::parse(fixture!("nextest-none"));
        assert_eq!((tests.passed, tests.failed, tests.skipped), (Some(0), Some(0), Some(6)));
    }
}
