//! The list of a diff's files, which follows the part of it that is shown.

use haft_wording::count;

use super::{
    Size,
    diff::{Changes, Diff, File, MAX_FILES},
};

/// The summary takes at most one part in this many of the room. The rest is for hunks.
const SHARE: usize = 3;

const TITLE: &str = "[… the diff goes on. Its files:]\n";

/// How much of `room` to set aside, before it is known where the diff will be cut.
pub(super) fn size(diff: &Diff, room: Size) -> Size {
    // It is at its longest when no file is shown.
    let mut longest: Vec<_> = diff.files.iter().map(|file| entry(file, 1)).collect();
    longest.sort_by_key(String::len);
    let entries: String = longest.into_iter().rev().take(MAX_FILES).collect();
    let wanted = Size::of(&format!("{TITLE}{entries}{}", totals(diff, diff.file_count)));
    Size {
        bytes: wanted.bytes.min(room.bytes / SHARE),
        lines: wanted.lines.min(room.lines / SHARE),
    }
}

/// Lists the files that fit in `room`, if the log is shown up to `next_line`, and then the totals.
pub(super) fn render(diff: &Diff, next_line: usize, room: Size) -> String {
    // Files that are wholly shown are the first to be left out, and then the last ones.
    let shown = diff.files.iter().take_while(|file| file.last_line < next_line).count();
    let mut listed = shown.saturating_sub(MAX_FILES)..diff.files.len().min(shown + MAX_FILES);
    loop {
        let files = &diff.files[listed.clone()];
        let entries: String = files.iter().map(|file| entry(file, next_line)).collect();
        let title = if files.is_empty() { "" } else { TITLE };
        let summary = format!("{title}{entries}{}", totals(diff, diff.file_count - files.len()));
        if files.len() <= MAX_FILES && Size::of(&summary).fits(room) {
            return summary;
        } else if files.is_empty() {
            return String::new();
        } else if listed.start < shown {
            listed.start += 1;
        } else {
            listed.end -= 1;
        }
    }
}

fn entry(file: &File, next_line: usize) -> String {
    let Changes { added, removed } = file.changes;
    let mut entry = format!("  {} +{added} -{removed}", file.name);
    if file.last_line >= next_line {
        entry.push_str(&format!(", from line {}", file.first_line));
    }
    entry + "\n"
}

fn totals(diff: &Diff, unlisted: usize) -> String {
    let Changes { added, removed } = diff.changes;
    let files = count(diff.file_count, "file");
    match unlisted {
        0 => format!("[In all: {files}, +{added} -{removed}]\n"),
        _ => format!("[In all: {files} ({unlisted} not listed), +{added} -{removed}]\n"),
    }
}
