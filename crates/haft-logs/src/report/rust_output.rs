//! What a Rust test printed, which `cargo test` and nextest both pass on.

use super::tally::Case;

/// The most bytes of a test's own output that stay in its trace once it panics.
const MAX_BEFORE_PANIC: usize = 1000;

/// Reads a line that a Rust test printed. Only if it was `captured` is it sure to be this test's.
pub(crate) fn read_line(case: &mut Case, line: &str, captured: bool) {
    let text = line.trim();
    let panic = pattern!(r"^thread '.*'(?: \(\d+\))? panicked at (.+):(\d+):\d+:$");
    if let Some([file, row]) = panic.groups(text) {
        if case.failure.line.is_none() {
            case.failure.message.clear();
            case.in_message = true;
            case.locate(file, row);
            // A talkative test must not crowd its own panic out of the trace.
            if case.failure.trace.len() > MAX_BEFORE_PANIC {
                case.failure.trace.clear();
            }
        }
    } else if text.is_empty() || pattern!(r"^(?:note: run with|stack backtrace:)").matches(text) {
        case.in_message = false;
    } else if case.in_message {
        case.add_to_message(text);
    } else if let Some([message, file, row]) =
        pattern!(r"^note: (test did not panic as expected)(?: at (.+):(\d+):\d+)?").groups(text)
    {
        case.add_to_message(message);
        if !file.is_empty() {
            case.locate(file, row);
        }
    } else if case.failure.message.is_empty()
        && pattern!(r"^(?:Error|error(?:\[\w+\])?): |^thread .* has overflowed").matches(text)
    {
        case.add_to_message(text);
    } else if captured && !is_boilerplate(line) {
        case.add_to_output(line);
    }
    case.add_to_trace(line);
}

/// Whether a line is a backtrace's, or what rustdoc puts around a test's output.
fn is_boilerplate(line: &str) -> bool {
    pattern!(concat!(
        r"^(?: {2,3}\d+: \S| {13}at |note: Some details are omitted",
        r"|Test executable failed |std(?:out|err):$)"
    ))
    .matches(line)
}
