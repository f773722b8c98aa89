//! Picks what to show of a log that is too long: the errors with their context, and both ends.

mod line;
mod sample;
mod score;
mod selection;
mod signals;

use std::{
    borrow::Cow,
    collections::BinaryHeap,
    io::{self, BufRead},
};

use self::{
    line::Line,
    selection::{Selection, Size},
};

/// Lines at the start, which say what ran, and at the end, which say how it went.
const FIRST_LINES: usize = 5;
const LAST_LINES: usize = 20;
/// What a line's score counts for when it would need a gap marker of its own.
const ALONE: f32 = 0.6;
/// And when it would take the place of one.
const JOINING: f32 = 4.0;

/// How many lines may fail to fit before the search ends. A miss or two may be a long line. After
/// many, what still fits is scraps from anywhere.
const MAX_MISSES: usize = 16;

/// How full, in percent, the excerpt may be once it has the last lines, and then the first too.
/// The rest is for the errors.
const PERCENT_WITH_LAST: usize = 12;
const PERCENT_WITH_FIRST: usize = 30;
/// The share of the end, in an excerpt of a log that shows no errors.
const PERCENT_FOR_END: usize = 70;

/// Shortens a cleaned log to at most `max_bytes` and `max_lines`, gap markers included.
///
/// Lines keep their order and their text, except that a very long one has `…` for its middle.
/// Each ends in a newline.
pub fn excerpt(log: impl BufRead, max_bytes: usize, max_lines: usize) -> io::Result<String> {
    let blocks = sample::sample(log, max_bytes)?;
    let count: usize = blocks.iter().map(|block| block.lines).sum();
    // No line may crowd out the others, but a log of very few can give each an equal share.
    let width = (max_bytes / 8).max((max_bytes / count.max(1)).saturating_sub(1));
    let mut lines = Vec::with_capacity(count);
    for block in &blocks {
        let numbered = block.text.split_terminator('\n').zip(block.first..);
        lines.extend(numbered.map(|(text, number)| Line { number, text: cut(text, width) }));
    }

    let mut selection = Selection::new(&lines, Size { bytes: max_bytes, lines: max_lines });
    let from_start = || 0..count;
    let from_end = || (0..count).rev();
    selection.keep_run(from_end().take(1), 100);
    if let Some(scores) = score::scores(&lines) {
        selection.keep_run(from_end().take(LAST_LINES), PERCENT_WITH_LAST);
        selection.keep_run(from_start().take(FIRST_LINES), PERCENT_WITH_FIRST);
        keep_best(&mut selection, &scores);
    } else {
        selection.keep_run(from_end(), PERCENT_FOR_END);
        selection.keep_run(from_start(), 100);
        selection.keep_run(from_end(), 100);
    }
    Ok(selection.render())
}

/// Fills the selection, best line first, but prefers lengthening a passage to starting another.
fn keep_best(selection: &mut Selection<'_>, scores: &[f32]) {
    // The bits of floats that are not negative sort as the floats do.
    let offer = |at: usize, factor: f32| ((scores[at] * factor).to_bits(), at);
    let mut offers: BinaryHeap<_> = (0..scores.len())
        .map(|at| offer(at, if selection.contains(at) { 1.0 } else { ALONE }))
        .collect();
    let mut misses = 0;
    while misses < MAX_MISSES
        && let Some((_, at)) = offers.pop()
    {
        if !selection.keep(at) {
            misses += 1;
            continue;
        }
        for step in [-1, 1] {
            let next = at.wrapping_add_signed(step);
            if next < scores.len() && !selection.contains(next) {
                let closes_gap = selection.contains(next.wrapping_add_signed(step));
                offers.push(offer(next, if closes_gap { JOINING } else { 1.0 }));
            }
        }
    }
}

/// Shortens a line to `width` bytes. Its end stays, since a message often ends with the reason.
fn cut(line: &str, width: usize) -> Cow<'_, str> {
    if line.len() <= width {
        return line.into();
    }
    let room = width.saturating_sub('…'.len_utf8());
    let start = &line[..line.floor_char_boundary(room - room / 4)];
    let end = &line[line.ceil_char_boundary(line.len() - room / 4)..];
    format!("{start}…{end}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(count: usize, pattern: &str) -> String {
        (1..=count).map(|n| pattern.replace('#', &n.to_string()) + "\n").collect()
    }

    /// Makes an excerpt, and checks that it is within its limits and accounts for every line.
    fn checked(log: &str, max_bytes: usize, max_lines: usize) -> String {
        let text = excerpt(log.as_bytes(), max_bytes, max_lines).unwrap();
        assert!(text.len() <= max_bytes && text.lines().count() <= max_lines, "{text}");
        let source: Vec<_> = log.lines().collect();
        let mut next = 0;
        for line in text.lines() {
            if let Some(gap) = line.strip_prefix(&format!("[… lines {}-", next + 1)) {
                next = gap.strip_suffix(" left out …]").unwrap().parse().unwrap();
                continue;
            }
            match line.split_once('…') {
                Some((a, b)) => assert!(source[next].starts_with(a) && source[next].ends_with(b)),
                None => assert_eq!(line, source[next]),
            }
            next += 1;
        }
        assert!(text.is_empty() || next == source.len(), "{text}");
        text
    }

    #[test]
    fn keeps_a_failure_whole_amid_other_output() {
        let trace = format!("a.BadException: no\n{}", numbered(30, "\tat a.B.c(B.java:#)"));
        let failures = [
            "just before\nerror: it broke\njust after\n",
            "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\nKeyError: 1\n",
            "a.py:1:80: E501 line too long\nb.py:9:1: W391 blank line at end of file\n",
            &trace,
            "$ ./style\nthese need work\nsrc/a\nsrc/b\nThe command \"./style\" exited with 1.\n",
        ];
        let fillers = ["line #", "test error_# ... ok", "suite #: 0 failed", "warning: old API #"];
        for filler in fillers.map(|filler| numbered(4500, filler)) {
            for failure in failures {
                let text = checked(&format!("first\n{filler}{failure}{filler}last"), 15_600, 2000);
                assert!(text.contains(failure), "{failure} is not in {text}");
                assert!(text.starts_with("first\n") && text.ends_with("\nlast\n"));
            }
        }
    }

    #[test]
    fn finds_a_rare_error_in_a_log_too_large_to_hold() {
        for filler in ["line #", "error: attempt # was refused"] {
            let filler = numbered(60_000, filler);
            let failure = "before\nfatal: the disk is full\nafter\n";
            assert!(checked(&format!("{filler}{failure}{filler}"), 15_600, 2000).contains(failure));
        }
    }

    #[test]
    fn fills_the_budget_with_both_ends_when_nothing_failed() {
        let text = checked(&numbered(9000, "line #"), 15_600, 2000);
        assert!(text.starts_with("line 1\n") && text.ends_with("line 9000\n"));
        assert_eq!(text.matches("left out").count(), 1);
        assert!(text.len() > 15_580);
    }

    #[test]
    fn cuts_the_middle_out_of_a_long_line() {
        let text = checked(&format!("start {} end", "日".repeat(100_000)), 15_600, 2000);
        assert!(text.starts_with("start 日") && text.ends_with("日 end\n") && text.len() > 15_500);
    }

    #[test]
    fn stays_within_any_limits() {
        let wide = numbered(9, &"é".repeat(5000));
        for log in ["", "\n", "a", &"\n".repeat(900), &numbered(300, "error: #\nok"), &wide] {
            for max_bytes in [0, 1, 30, 40, 64, 100, 1000, usize::MAX] {
                for max_lines in [0, 1, 2, 3, 10, usize::MAX] {
                    checked(log, max_bytes, max_lines);
                }
            }
        }
    }
}
