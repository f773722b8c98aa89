//! The errors and warnings of a build.

use std::{collections::HashSet, hash::BuildHasher};

use haft_wording as wording;

use super::{
    compilers::{Reader, Severity},
    diagnostic::Diagnostic,
    text::{self, MAX_ENTRIES, MAX_LINE, MAX_SUMMARY},
};

/// How many diagnostics are told apart. Past this, the count is only a lower bound.
const MAX_COUNTED: usize = 100_000;

/// What a build reported.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// The first 200 distinct errors.
    pub errors: Vec<Diagnostic>,
    /// The first 200 distinct warnings.
    pub warnings: Vec<Diagnostic>,
    /// How many more there were than the lists hold.
    unlisted_errors: usize,
    unlisted_warnings: usize,
}

/// Sorts diagnostics by severity, and drops those that repeat.
#[derive(Default)]
struct Collector {
    build: Build,
    /// These stand in for the errors if there are none.
    verdicts: Vec<Diagnostic>,
    /// The hash of each diagnostic so far.
    seen: HashSet<u64>,
}

impl Collector {
    fn add(&mut self, severity: Severity, found: Diagnostic) {
        // Errors are still counted after a flood of warnings.
        let most = if severity == Severity::Warning { MAX_COUNTED } else { 2 * MAX_COUNTED };
        // Maven and Gradle repeat each error at the end, with the later lines laid out anew.
        let key = (severity, &found.file, found.line, found.column, found.headline());
        if self.seen.len() >= most || !self.seen.insert(self.seen.hasher().hash_one(key)) {
            return;
        }
        let Collector { build, verdicts, .. } = self;
        match severity {
            Severity::Error if build.errors.len() < MAX_ENTRIES => build.errors.push(found),
            Severity::Error => build.unlisted_errors += 1,
            Severity::Warning if build.warnings.len() < MAX_ENTRIES => build.warnings.push(found),
            Severity::Warning => build.unlisted_warnings += 1,
            Severity::Verdict if verdicts.len() < MAX_ENTRIES => verdicts.push(found),
            Severity::Verdict => {}
        }
    }
}

impl Build {
    /// Reads a log, whose lines have no colour codes or endings.
    pub fn parse(lines: impl Iterator<Item = String>) -> Build {
        let mut collector = Collector::default();
        let mut reader = Reader::default();
        for line in lines {
            if let Some((severity, found)) = reader.read(text::head(&line, MAX_LINE)) {
                collector.add(severity, found);
            }
        }
        if let Some((severity, found)) = reader.finish() {
            collector.add(severity, found);
        }
        let Collector { mut build, verdicts, .. } = collector;
        if build.errors.is_empty() {
            build.errors = verdicts;
        }
        build
    }

    /// The counts, then the errors and warnings that fit in about 2 KB. Empty if there are none.
    pub fn summary(&self) -> String {
        let errors = self.errors.len() + self.unlisted_errors;
        let warnings = self.warnings.len() + self.unlisted_warnings;
        if errors + warnings == 0 {
            return String::new();
        }
        let mut summary =
            format!("{}, {}", wording::count(errors, "error"), wording::count(warnings, "warning"));
        let entries = self.errors.iter().map(|error| error.entry(""));
        let entries = entries.chain(self.warnings.iter().map(|it| it.entry("warning: ")));
        let left_out = errors + warnings - text::fill(&mut summary, entries, MAX_SUMMARY);
        if left_out > 0 {
            summary.push_str(&format!("\n[{left_out} more not shown]"));
        }
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_but_not_kept() {
        let warnings = (1..=300).map(|n| format!("a.c:{n}:1: warning: {}", "é".repeat(n * 5)));
        let errors = (0..1000).map(|n| format!("a.c:{}:1: error: bad", n % 500));
        let build = Build::parse(warnings.chain(errors));
        assert_eq!((build.errors.len(), build.warnings.len()), (200, 200));
        let summary = build.summary();
        assert!(summary.starts_with("500 errors, 300 warnings\na.c:0:1: bad\n"), "{summary}");
        let shown = summary.lines().count() - 2;
        assert!(summary.ends_with(&format!("[{} more not shown]", 800 - shown)), "{summary}");
        assert!(summary.len() <= 2048);
    }

    #[test]
    fn a_clean_build_has_no_summary() {
        let lines = ["   Compiling thiserror v2.0.0", "0 errors", "12:30:45: started"];
        assert_eq!(Build::parse(lines.into_iter().map(String::from)).summary(), "");
    }
}
