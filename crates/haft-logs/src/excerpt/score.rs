//! How much each line of a log is worth showing, given the lines around it.

use super::{
    line::Line,
    signals::{Repeats, Signal},
};

/// The bytes before an end at which a line's claim to be shown, whatever it says, has halved.
const ENDING_REACH: f32 = 3000.0;
/// The bytes before an end at which an error's claim to have caused it has halved.
const ERROR_REACH: f32 = 20_000.0;
/// How many lines from the first error on keep their whole score, however early they are.
const FIRST_ERROR_LINES: usize = 4;
/// What is left of the score of a routine line, and of any line in a step that did not fail.
const UNLIKELY: f32 = 0.4;
/// The bytes that are assumed where blocks were dropped. Such gaps are seldom small.
const GAP_BYTES: f32 = 100_000.0;

/// The score of each line for the room that it takes, or `None` if nothing looks like a failure.
pub(super) fn scores(lines: &[Line<'_>]) -> Option<Vec<f32>> {
    let signals: Vec<_> = lines.iter().map(|line| Signal::of(&line.text)).collect();
    if signals.iter().all(|signal| signal.weight() < Signal::Suspect.weight()) {
        return None;
    }
    let mut repeats = Repeats::new();
    let novelty: Vec<_> = lines.iter().map(|line| repeats.novelty(&line.text)).collect();
    let mut scores = spread(lines, &signals, &novelty);

    let first_error = signals.iter().position(|&signal| signal == Signal::Error);
    let has_steps = signals.contains(&Signal::Command) && signals.contains(&Signal::Verdict);
    // Bytes up to the end of the log, and up to the next verdict.
    let mut to_end = 0.0;
    let mut to_verdict = f32::INFINITY;
    let mut verdict_weight = 0.0;
    let mut in_failed_step = false;
    for (at, line) in lines.iter().enumerate().rev() {
        // A last word on the whole build does not blame the step before it, often a clean-up.
        let sums_up = at + 2 >= lines.len() && line.text.contains("build");
        if signals[at] == Signal::Verdict && !sums_up {
            in_failed_step = true;
            if novelty[at] >= verdict_weight * fade(to_verdict, ENDING_REACH) {
                to_verdict = 0.0;
                verdict_weight = novelty[at];
            }
        }
        let near = |half| fade(to_end, half).max(verdict_weight * fade(to_verdict, half));
        // Errors that a run outlived matter less, except that the first may have caused the rest.
        let is_first =
            first_error.is_some_and(|first| (first..first + FIRST_ERROR_LINES).contains(&at));
        let lateness = if is_first { 1.0 } else { 0.3 + 0.7 * near(ERROR_REACH) };
        // What comes just before an end is worth showing even when its words say nothing.
        let mut value = scores[at] * lateness + 0.5 * near(ENDING_REACH);
        // A script that echoes its commands shows which of them failed.
        if has_steps && !in_failed_step {
            value *= UNLIKELY;
        }
        let mut length = line.cost() as f32;
        if signals[at] == Signal::Routine {
            value *= UNLIKELY;
            // A failure is no less likely for having many passing tests after it.
            length *= 0.25;
        }
        // Less than in proportion, since a long line also tends to say more.
        scores[at] = value / (line.cost() as f32 + 100.0).sqrt();

        if !follows(lines, at) {
            length += GAP_BYTES;
        }
        to_end += length;
        to_verdict += length;
        if signals[at] == Signal::Command {
            in_failed_step = false;
        }
    }
    Some(scores)
}

/// Spreads each sign of failure over its context: far down, where details go, and a little up.
fn spread(lines: &[Line<'_>], signals: &[Signal], novelty: &[f32]) -> Vec<f32> {
    let own = |at: usize| signals[at].weight() * novelty[at];
    let mut spread = Vec::with_capacity(lines.len());
    let mut carried = 0.0;
    for (at, signal) in signals.iter().enumerate() {
        carried *= match signal {
            _ if !follows(lines, at) => 0.0,
            Signal::Command => 0.3,
            Signal::Routine => 0.6,
            Signal::Detail => 0.99,
            Signal::Continuation | Signal::Suspect => 0.96,
            _ => 0.88,
        };
        carried = own(at).max(carried);
        spread.push(carried);
    }
    carried = 0.0;
    for at in (0..lines.len()).rev() {
        carried = own(at).max(carried);
        spread[at] = spread[at].max(carried);
        carried *= match signals[at] {
            _ if !follows(lines, at) => 0.0,
            // Some languages print the stack or the source first and the error last.
            Signal::Detail | Signal::Continuation => 0.9,
            _ => 0.75,
        };
    }
    spread
}

/// Whether the line before this one is in the sample too.
fn follows(lines: &[Line<'_>], at: usize) -> bool {
    at > 0 && lines[at - 1].number + 1 == lines[at].number
}

/// Falls from 1, to a half at `half` and ever more slowly after that.
fn fade(distance: f32, half: f32) -> f32 {
    half / (half + distance)
}
