//! What one line of a log says about a failure, judged without its neighbours.
//!
//! The patterns describe habits that many tools share, so that an unknown tool is read well too.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// The kind of a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Signal {
    /// A command ended badly. The reason is above, in whatever words.
    Verdict,
    /// An error or a failed test, announced as such.
    Error,
    /// Words or a place in the source that often come with a failure.
    Suspect,
    /// A stack frame, a line of a diff, or a pointer into quoted source.
    Detail,
    Warning,
    /// Indented or blank, so likely part of the message above.
    Continuation,
    /// A script echoes the command that it is about to run.
    Command,
    Plain,
    /// Progress, or something that went well.
    Routine,
}

/// A pattern in which spaces mean nothing and classes are ASCII, which keeps `\b` fast.
macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $pattern:literal) => {
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| compile($pattern));
    };
}

fn compile(pattern: &str) -> Regex {
    let mut builder = RegexBuilder::new(pattern);
    builder.unicode(false).ignore_whitespace(true).dfa_size_limit(1 << 20);
    builder.build().expect("the patterns are valid")
}

pattern! {
    /// A time before the line, after the job's and the step's names if there are any.
    STAMP = r"
        ^ (?: [^\t]+ \t [^\t]+ \t )?
        \[? (?: \d{4}-\d\d-\d\d [T\x20] )? \d\d:\d\d:\d\d [.,\d]* Z? \]? \x20?"
}

pattern! {
    /// Lines that are harmless whatever else they say, as a passing test of errors is.
    PASSED = r"
        ^\s* (?: ✓ | ✔ | √ | ok\s | (?:---\x20)? PASS(?:ED)?\b | \[\s* (?:OK|RUN|PASS(?:ED)?) \s*\]
               | ===\x20(?:RUN|CONT|PAUSE) | checking\x20.*\.\.\. )
      | \.\.\s* (?: ok | OK | ignored | skipped | Passed\x20.*sec ) \s*$
      | \s (?: PASSED | SKIPPED ) (?:\s+\[.*\])? \s*$"
}

pattern! {
    /// Alarming words that report no harm: counts of zero, options and the names of files.
    DENIAL = r"
        (?i) \b (?: 0 | no | zero | without ) \x20 (?:\w+\x20)?
            (?: errors? | fail(?:ed|ures?|ing) | warnings? | problems? ) (?:$|[^:\w])
      | \b (?: errors? | fail(?:ed|ures?)? | warnings? ) \s*[:=]\s*
            (?: 0 | false | none ) \s* (?: $ | [,;)|] | \s\w+[:=] )
      | \b expected \x20 fail\w*
      | [-/] (?: errors? | fail(?:ures?)? | exceptions? | assert | expect ) \b
      | \b (?: errors? | fail(?:ures?)? | exceptions? | assert ) [-/.] [a-z]"
}

pattern! {
    VERDICT = r"
        (?i: \b (?: exit(?:ed)? (?:\x20with)? (?:\x20(?:exit|error))? [\x20_-]? (?:code|status)
                  | exited (?:\x20with)? | exit\x20value ) [:=\x20(]+ -?[1-9]
           | \b non-zero \x20 (?:exit\x20)? (?:code|status)
           | \b build \x20 (?:failed|failure) \b
           | \b no \x20 output \x20 has \x20 been )
      | \*\*\* \x20 .* \b Error \x20 [1-9]"
}

pattern! {
    ERROR = r"
        \b (?: ERROR | FAIL(?:ED|URES?)? | FATAL | PANIC | CRITICAL | SIG(?:SEGV|ABRT) ) \b
      | \b ERR! | \b Traceback \b | ✗ | ✘ | ✖ | ✕ | ❌ | ●
      | (?i: \b (?: errors? | fatal | panic | failures? | failed )
                (?: \[\w+\] | \x20[a-z]*\d+ )? \x20? [:!\]] (?:$|[^:])
           | ^\W* (?: error | fatal | failed | failure ) \b
           | \b [1-9]\d* \x20 (?:\w+\x20)?
                (?: errors? | fail(?:ed|ures?|ing) | problems? | offenses? ) \b
           | \b (?: panicked | segmentation\x20fault | core\x20dumped | undefined\x20reference
                  | assertion\x20.*failed | tests?\x20failed | out\x20of\x20memory ) \b )
      | (?: Error | Exception | Failure ) (?: :(?:$|[^:]) | \)\x20 | \x20in\x20 )
      | \.\w+ (?: Error | Exception ) $
      | \d:\d+ \s+ error \b
      | ^\s* (?: not\x20ok\b | Caused\x20by: | E\x20{3} | E:\x20 | Killed$ )"
}

pattern! {
    WARNING = r"(?i) \b (?: warn(?:ings?)? | deprecat\w+ ) \b"
}

pattern! {
    SUSPECT = r"
        (?i: \b (?: errors? | fail(?:s|ed|ing|ures?)? | fatal | exception | abort(?:ed|ing)?
                  | crash(?:ed)? | (?:un)?expected | assert(?:ion)? | mismatch(?:ed)? | incorrect
                  | cannot | can't | unable\x20to | (?:could|did|does|is)(?:n't|\x20not)
                  | not\x20found | no\x20such | undefined | unresolved | unknown\x20\w+ | missing
                  | invalid | illegal | denied | refused | timed\x20out | violations? )
                (?: $ | [\s:,.!;)] )
           | ^\W* (?: actual | got | want | received | but\x20was ) \s*: )
      | ^\s* \d+\) \x20 \S
      | ^\W* [^\s:]+ \.[A-Za-z]\w{0,9} (?: :\[?\d+[:,\x20] | \(\d+(?:,\d+)?\): )
      | ^\s* \d+:\d+ \s | \b (?:on|at) \x20 line \x20 \d | \.\w+ ,? \x20 line \x20 \d
      | ^ (?: @@\x20- | diff\x20- | Diff\x20in\x20 )"
}

pattern! {
    DETAIL = r#"
        ^\s+ (?: at | from ) \x20 .* [:(] | ^\s* File \x20 " | ^\s* \#\d+ \x20 | ^\s* [\^~]+ \s*$
      | \.[A-Za-z]\w{0,9} : \d+ | ^\s* >? \s* \d+ \x20 \| | ^ [-+] (?: \t | \x20\x20 | \w | $ )"#
}

pattern! {
    COMMAND = r"^ (?: \$\x20 | \#\#\[group\]Run\x20 )"
}

pattern! {
    ROUTINE = r"
        (?i) ^ (?:\[\w+\])? \W*
            (?: download(?:ing|ed) | fetch(?:ing|ed) | install(?:ing|ed) | compiling | collecting
              | unpacking | extracting | resolving | receiving | preparing | selecting | using
              | setting\x20up | processing\x20triggers | copying | creating | adding | removing
              | uploading | cleaning | requirement\x20already | (?:get|hit|ign):\d+ | progress
              | post\x20job ) \b
      | ^ (?: travis_ | \[command\] | \#\#\[(?:end)?group\] | \[\s*\d+%\] )
      | \b (?: [kmg]i?b/s | 0\x20fail(?:ed|ures) | failures:\x200 ) \b"
}

pattern! {
    /// Enough of `VERDICT` and `ERROR` to skip most of a huge log without splitting it into lines.
    ALARM = r"
        (?i: err[o!] | fail | fatal | panic | exception | traceback | exit | fault | not\x20ok
           | undefined | killed | non-zero | out\x20of\x20mem )
      | CRITICAL | SIG[SA] | ✗ | ✘ | ✖ | ✕ | ❌ | ●"
}

impl Signal {
    pub(super) fn of(line: &str) -> Signal {
        let line = unstamped(line);
        if COMMAND.is_match(line) {
            return Signal::Command;
        }
        if PASSED.is_match(line) {
            return Signal::Routine;
        }
        let words = DENIAL.replace_all(line, b"_");
        let kinds = [
            (&VERDICT, Signal::Verdict),
            (&ERROR, Signal::Error),
            (&WARNING, Signal::Warning),
            (&SUSPECT, Signal::Suspect),
        ];
        match kinds.iter().find(|(pattern, _)| pattern.is_match(&words)) {
            Some(&(_, signal)) => signal,
            None if ROUTINE.is_match(line) => Signal::Routine,
            None if DETAIL.is_match(line) => Signal::Detail,
            None if line.first().is_none_or(u8::is_ascii_whitespace) => Signal::Continuation,
            None => Signal::Plain,
        }
    }

    /// How strongly such a line points to a failure, from 0 to 1.
    pub(super) fn weight(self) -> f32 {
        match self {
            Signal::Verdict | Signal::Error => 1.0,
            Signal::Suspect => 0.5,
            Signal::Detail => 0.25,
            Signal::Warning => 0.15,
            Signal::Continuation | Signal::Command | Signal::Plain | Signal::Routine => 0.0,
        }
    }
}

/// The lines of `text` that have any part of an alarming word.
pub(super) fn alarming_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let at = ALARM.find(text.as_bytes())?.start();
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, rest) = text[start..].split_once('\n').unwrap_or((&text[start..], ""));
        text = rest;
        Some(line)
    })
}

/// A quicker test than [`Signal::of`], which does not ask whether the line denies its words.
pub(super) fn may_be_error(line: &str) -> bool {
    let line = unstamped(line);
    ERROR.is_match(line) || VERDICT.is_match(line)
}

fn unstamped(line: &str) -> &[u8] {
    let line = line.as_bytes();
    &line[STAMP.find(line).map_or(0, |stamp| stamp.end())..]
}

/// Counts lines that differ only in their numbers, in fixed memory.
pub(super) struct Repeats {
    /// One for each value of [`hash_without_digits`]. Lines that collide share it.
    counts: Vec<u16>,
}

impl Repeats {
    pub(super) fn new() -> Repeats {
        Repeats { counts: vec![0; usize::from(u16::MAX) + 1] }
    }

    /// Counts `line`, and gives 1 the first time, then less each time.
    ///
    /// It falls slowly, so two different lines that share a counter lose little.
    pub(super) fn novelty(&mut self, line: &str) -> f32 {
        let count = &mut self.counts[usize::from(hash_without_digits(line))];
        let novelty = (1.0 + f32::from(*count) / 4.0).sqrt().recip();
        *count = count.saturating_add(1);
        novelty
    }
}

/// FNV-1a, folded to 16 bits.
fn hash_without_digits(line: &str) -> u16 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;

    let mut hash = OFFSET_BASIS;
    for byte in line.bytes().filter(|byte| !byte.is_ascii_digit()) {
        hash = (hash ^ u32::from(byte)).wrapping_mul(PRIME);
    }
    (hash ^ (hash >> 16)) as u16
}

#[cfg(test)]
mod tests {
    use super::{Signal::*, *};

    #[test]
    fn reads_lines_alike_with_and_without_a_time() {
        let cases = [
            (Verdict, "The command \"make check\" exited with 2."),
            (Verdict, "##[error]Process completed with exit code 1."),
            (Verdict, "make[1]: *** [Makefile:9: all] Error 1"),
            (Error, "error[E0308]: mismatched types"),
            (Error, "a.ts(3,1): error TS2304: Cannot find name 'x'."),
            (Error, "--- FAIL: TestSum (0.00s)"),
            (Error, "Tests run: 9, Failures: 1, Errors: 0"),
            (Error, "10 failed, 0 errors"),
            (Error, "KeyError: 'name'"),
            (Error, "not ok 4 - adds"),
            (Error, "  ✗ adds"),
            (Error, "  3:10  error  'x' is unused  no-unused-vars"),
            (Suspect, "app/main.py:3:80: E501 line too long"),
            (Suspect, "  1) Cart adds an item"),
            (Suspect, "sh: 1: tsc: not found"),
            (Detail, "\tat a.B.run(B.java:12)"),
            (Detail, "+  return 1;"),
            (Warning, "npm WARN deprecated left-pad"),
            (Command, "$ make fail-fast"),
            (Continuation, "    x = 1"),
            (Plain, "The command \"make\" exited with 0."),
            (Routine, "Tests run: 9, Failures: 0, Errors: 0, Skipped: 0"),
            (Routine, "test result: ok. 3 passed; 0 failed; 0 ignored"),
            (Plain, "cc -Werror -c src/error.c"),
            (Routine, "test reports_an_error ... ok"),
            (Routine, "  ✓ throws TypeError: when empty"),
            (Routine, "   Compiling error-chain v0.12.4"),
        ];
        for (signal, line) in cases {
            for stamp in ["", "2024-05-06T07:08:09.1234567Z ", "[07:08:09] "] {
                assert_eq!(Signal::of(&format!("{stamp}{line}")), signal, "{stamp}{line}");
            }
            if matches!(signal, Verdict | Error) {
                assert!(alarming_lines(&format!("a\n{line}\nb\n")).eq([line]), "{line}");
                assert!(may_be_error(line), "{line}");
            }
        }
    }
}
