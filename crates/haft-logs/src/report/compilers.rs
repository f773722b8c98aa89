//! The ways in which compilers, linkers and build tools write a diagnostic.

use super::{
    diagnostic::Diagnostic,
    text::{self, MAX_MESSAGE},
};

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Severity {
    Error,
    Warning,
    /// A line such as "could not compile". It is only of use when no error gives the cause.
    Verdict,
}

/// What can follow the first line of a diagnostic and belong to it.
#[derive(Clone, Copy)]
enum Continuation {
    Nothing,
    /// rustc's arrow to the place, and then the source with its labels.
    Snippet,
    /// Indented lines.
    Indented,
    /// javac's name of a missing symbol, or the types that it wanted and found.
    Javac,
    /// The rest of the paragraph.
    Paragraph,
}

/// A diagnostic that later lines may still add to.
struct OpenDiagnostic {
    severity: Severity,
    diagnostic: Diagnostic,
    continuation: Continuation,
}

/// Turns lines into diagnostics.
#[derive(Default)]
pub(crate) struct Reader {
    open: Option<OpenDiagnostic>,
}

impl Reader {
    /// Reads a line. If it starts a diagnostic, the one before is complete, and is returned.
    pub(crate) fn read(&mut self, line: &str) -> Option<(Severity, Diagnostic)> {
        if let Some(open) = &mut self.open
            && open.absorb(line)
        {
            return None;
        }
        let next = located(line).or_else(|| unlocated(line))?;
        self.open.replace(next).map(|open| (open.severity, open.diagnostic))
    }

    /// The last diagnostic.
    pub(crate) fn finish(self) -> Option<(Severity, Diagnostic)> {
        self.open.map(|open| (open.severity, open.diagnostic))
    }
}

impl OpenDiagnostic {
    fn new(severity: Severity, message: &str, continuation: Continuation) -> OpenDiagnostic {
        let message = text::clip(message.trim(), MAX_MESSAGE);
        OpenDiagnostic {
            severity,
            diagnostic: Diagnostic { message, ..Diagnostic::default() },
            continuation,
        }
    }

    fn at(mut self, place: [&str; 3]) -> OpenDiagnostic {
        self.locate(place);
        self
    }

    fn locate(&mut self, [file, line, column]: [&str; 3]) {
        self.diagnostic.file = Some(file.to_owned());
        self.diagnostic.line = line.parse().ok();
        self.diagnostic.column = column.parse().ok();
    }

    fn add(&mut self, detail: &str) {
        text::append(&mut self.diagnostic.message, detail.trim(), MAX_MESSAGE);
    }

    /// Takes `line` if it belongs to this diagnostic.
    fn absorb(&mut self, line: &str) -> bool {
        let continuation = self.continuation;
        match continuation {
            Continuation::Snippet if self.absorb_snippet(line) => return true,
            Continuation::Indented if line.starts_with([' ', '\t']) && located(line).is_none() => {
                self.add(line);
                return true;
            }
            Continuation::Paragraph if !line.is_empty() && located(line).is_none() => {
                self.add(line);
                return true;
            }
            Continuation::Javac if line.starts_with([' ', '\t']) => {
                if pattern!(r"^\s+(?:symbol|required|found|reason) *:").matches(line) {
                    self.add(line);
                }
            }
            _ => self.continuation = Continuation::Nothing,
        }
        false
    }

    fn absorb_snippet(&mut self, line: &str) -> bool {
        let placed = self.diagnostic.file.is_some();
        if let Some(place) = pattern!(r"^ *--> (.+):(\d+):(\d+)$").groups(line) {
            if !placed {
                self.locate(place);
            }
        } else if let Some([label]) = pattern!(r"^ +\|[ |_-]*\^+[ ^-]* ([^ ^-].*)").groups(line) {
            // "mismatched types" says little without the label under the carets.
            if self.severity == Severity::Error {
                self.add(label);
            }
        } else if !placed && is_from_linker(line) {
            self.add(line.trim_start().trim_start_matches("= note:"));
        } else if line.is_empty() {
            // Cargo gives the causes of its own errors after a blank line.
            return !placed;
        } else if line == "Caused by:" {
            self.continuation = Continuation::Indented;
        } else {
            return pattern!(r"^(?: *\d* +[|=]|\.\.\.| +::: | {10})").matches(line);
        }
        true
    }
}

fn is_from_linker(line: &str) -> bool {
    pattern!(concat!(
        r"undefined (?:reference to|symbol)|multiple definition of|duplicate symbol",
        r"|cannot find -l|unable to find library|library not found|>>> referenced by"
    ))
    .matches(line)
}

fn severity(label: &str) -> Severity {
    if label.starts_with(['w', 'W']) { Severity::Warning } else { Severity::Error }
}

/// A diagnostic whose first line names its place.
fn located(line: &str) -> Option<OpenDiagnostic> {
    // Every form has a colon, and most lines of a log can stop here.
    if !line.contains(':') {
        return None;
    }
    let gcc = pattern!(r"^\s*(\S.*?):(\d+)(?::(\d+))?: (?:fatal )?(error|warning)(\[\w+\])?: (.*)");
    if let Some([file, row, column, label, _, message]) = gcc.groups(line) {
        let continuation =
            if file.ends_with(".java") { Continuation::Javac } else { Continuation::Nothing };
        return Some(
            OpenDiagnostic::new(severity(label), message, continuation).at([file, row, column]),
        );
    }
    let tsc = pattern!(r"^\s*(\S.*?)[(:](\d+)[,:](\d+)(?:\):| -) (error|warning) (\w+\d: .*)");
    if let Some([file, row, column, label, message]) = tsc.groups(line) {
        return Some(
            OpenDiagnostic::new(severity(label), message, Continuation::Indented)
                .at([file, row, column]),
        );
    }
    let maven = pattern!(r"^\[(ERROR|WARNING|WARN)\] (.+?):\[(\d+)(?:,(\d+))?\] (.*)");
    let kotlin = pattern!(r"^([ew]): (?:file://)?(.+?\.kts?):(\d+):(\d+):? (.*)");
    if let Some([label, file, row, column, message]) =
        maven.groups(line).or_else(|| kotlin.groups(line))
    {
        return Some(
            OpenDiagnostic::new(severity(label), message, Continuation::Javac)
                .at([file, row, column]),
        );
    }
    let go = pattern!(r"^(?:vet: )?(\S+\.go):(\d+)(?::(\d+))?: (.*)");
    if let Some([file, row, column, message]) = go.groups(line) {
        return Some(
            OpenDiagnostic::new(Severity::Error, message, Continuation::Indented)
                .at([file, row, column]),
        );
    }
    let linker = pattern!(
        r"^(?:\S*ld: )?(\S+?):(?:(\d+):)?(?:\(\S+\):)? ((?:undefined reference|multiple def).*)"
    );
    let [file, row, message] = linker.groups(line)?;
    Some(OpenDiagnostic::new(Severity::Error, message, Continuation::Nothing).at([file, row, ""]))
}

/// A diagnostic whose place comes later, or never.
fn unlocated(line: &str) -> Option<OpenDiagnostic> {
    let verdict = pattern!(concat!(
        r"^(?:error: (?:could not compile|aborting due to)|collect2: error",
        r"|\S+: error: linker command failed|g?make(?:\[\d+\])?: \*\*\* |ninja: build stopped",
        r"|\[ERROR\] Failed to execute goal)"
    ));
    if verdict.matches(line) {
        let message = line.trim_start_matches("error: ").trim_start_matches("[ERROR] ");
        return Some(OpenDiagnostic::new(Severity::Verdict, message, Continuation::Nothing));
    }
    if line == "* What went wrong:" {
        return Some(OpenDiagnostic::new(Severity::Verdict, "", Continuation::Paragraph));
    }
    if let Some([label, code, message]) =
        pattern!(r"^(error|warning)(?:\[(\w+)\])?: (.*)").groups(line)
    {
        let count = pattern!(r"generated \d+ warning|^\d+ warnings? emitted|^build failed, wait");
        let coded = if code.is_empty() { message.into() } else { format!("{code}: {message}") };
        if count.matches(message) {
            return None;
        }
        return Some(OpenDiagnostic::new(severity(label), &coded, Continuation::Snippet));
    }
    if let Some([message]) = pattern!(r"^error (TS\d+: .*)").groups(line) {
        return Some(OpenDiagnostic::new(Severity::Error, message, Continuation::Indented));
    }
    if line.starts_with("Undefined symbols for architecture") {
        return Some(OpenDiagnostic::new(Severity::Error, line, Continuation::Indented));
    }
    if let Some([label, message]) =
        pattern!(r"^[\w./+-]+: (?:fatal )?(error|warning): (.*)").groups(line)
    {
        return Some(OpenDiagnostic::new(severity(label), message, Continuation::Nothing));
    }
    let [message] = pattern!(r"^(?:\S*[/-])?ld(?:\.\w+)?: (.*)").groups(line)?;
    if is_from_linker(message) || message.starts_with("cannot ") {
        return Some(OpenDiagnostic::new(Severity::Error, message, Continuation::Nothing));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::super::Build;

    #[track_caller]
    fn check(lines: impl Iterator<Item = String>, expected: &[&str]) {
        assert_eq!(Build::parse(lines).summary().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn rustc() {
        let expected = [
            "2 errors, 1 warning",
            "src/main.rs:2:31: E0308: mismatched types",
            "  expected `u32`, found `&str`",
            "src/main.rs:3:5: E0425: cannot find function `missing` in this scope",
            "  not found in this scope",
            "src/lib.rs:2:9: warning: unused variable: `unused`",
        ];
        check(fixture!("cargo-build"), &expected);
        let expected = [
            "1 error, 0 warnings",
            "linking with `cc` failed: exit status: 1",
            "  rust-lld: error: undefined symbol: missing",
            "  >>> referenced by main.rs:2 (src/main.rs:2)",
        ];
        check(fixture!("cargo-link"), &expected);
    }

    #[test]
    fn gcc_and_clang() {
        let expected = [
            "4 errors, 1 warning",
            "main.c:3:12: ‘missing’ undeclared (first use in this function)",
            "main.c:3:23: expected ‘;’ before ‘}’ token",
            "other.c:1:10: absent.h: No such file or directory",
            "/project/link.c:2: undefined reference to `missing'",
            "main.c:2:9: warning: unused variable ‘unused’ [-Wunused-variable]",
        ];
        check(fixture!("gcc"), &expected);
        let expected = [
            "4 errors, 0 warnings",
            "main.c:3:12: use of undeclared identifier 'missing'",
            "main.c:3:23: expected ';' after return statement",
            "other.c:1:10: 'absent.h' file not found",
            "link.c: undefined reference to `missing'",
        ];
        check(fixture!("clang"), &expected);
    }

    #[test]
    fn go() {
        let expected = [
            "3 errors, 0 warnings",
            "./main.go:2:8: \"os\" imported and not used",
            "./main.go:4:15: undefined: missing",
            "./main.go:4:26: not enough arguments in call to f",
            "  have ()",
            "  want (int)",
        ];
        check(fixture!("go-build"), &expected);
    }

    #[test]
    fn tsc_plain_and_pretty_agree() {
        let plain = Build::parse(fixture!("tsc"));
        assert_eq!(plain.errors, Build::parse(fixture!("tsc-pretty")).errors);
        assert!(plain.summary().starts_with("2 errors, 0 warnings\nmain.ts:1:7: TS2322: Type"));
        assert_eq!(plain.errors[1].message.lines().count(), 3);
    }

    #[test]
    fn javac_errors_count_once_though_repeated() {
        for build in [Build::parse(fixture!("maven-build")), Build::parse(fixture!("gradle-build"))]
        {
            assert_eq!((build.errors.len(), build.warnings.len()), (1, 1), "{build:?}");
            let error = &build.errors[0];
            assert_eq!(error.file.as_deref(), Some("/project/src/main/java/com/example/App.java"));
            assert_eq!(error.line, Some(3));
            assert_eq!(error.message, "cannot find symbol\nsymbol:   variable missing");
        }
    }

    #[test]
    fn errors_without_a_place() {
        for (log, message) in [
            ("make: *** No rule to make target 'x'.", "make: *** No rule to make target 'x'."),
            ("/usr/bin/ld: cannot find -lz\ncollect2: error: ld returned 1", "cannot find -lz"),
            ("error: bad manifest\n\nCaused by:\n  no targets", "bad manifest\nno targets"),
            ("* What went wrong:\nNo task.\n> Sorry\n\n* Try:", "No task.\n> Sorry"),
            ("error TS18003: No inputs were found", "TS18003: No inputs were found"),
        ] {
            let errors = Build::parse(log.lines().map(String::from)).errors;
            assert_eq!(errors.iter().map(|it| &it.message).collect::<Vec<_>>(), [message]);
        }
    }
}
