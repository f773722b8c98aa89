//! What Jest's tests wrote to the console.
//!
//! Jest names the place of each call, but not the test. The entries of a file come after its
//! `FAIL` line, or before it, and less indented, if it is the only file or with `--verbose`.

use std::collections::VecDeque;

use super::{
    tally::Case,
    text::{self, MAX_ENTRIES},
};

/// The indent of the heading of an entry that comes before its file's line.
const EARLY_INDENT: usize = 2;
/// How much further the text is indented than its heading.
const TEXT_INDENT: usize = 2;

#[derive(Default)]
pub(crate) struct Console {
    /// The last entries of the file being reported.
    entries: VecDeque<Entry>,
    /// The last entries of the file that is reported next.
    early: VecDeque<Entry>,
    /// The indent of its heading and the text so far, of an entry whose place has not come.
    open: Option<(usize, String)>,
}

struct Entry {
    text: String,
    file: String,
    line: u32,
}

impl Console {
    pub(crate) fn starts_early_entry(line: &str) -> bool {
        heading_indent(line) == Some(EARLY_INDENT)
    }

    pub(crate) fn start_file(&mut self) {
        self.entries = std::mem::take(&mut self.early);
        self.open = None;
    }

    pub(crate) fn read(&mut self, line: &str) {
        if let Some(indent) = heading_indent(line) {
            self.open = Some((indent, String::new()));
            return;
        }
        let Some((indent, text)) = &mut self.open else { return };
        if let Some([file, row]) = pattern!(r"^ {6}at (?:.*? \()?(.+?):(\d+):\d+\)?$").groups(line)
        {
            let entries = if *indent == EARLY_INDENT { &mut self.early } else { &mut self.entries };
            if entries.len() == MAX_ENTRIES {
                entries.pop_front();
            }
            let text = text.trim_end().to_owned();
            entries.push_back(Entry {
                text,
                file: file.to_owned(),
                line: row.parse().unwrap_or(0),
            });
            self.open = None;
        } else if !pattern!(r"^ +(?:> +)?(?:\d+)? \|").matches(line) {
            // Not the source that Jest quotes for a warning or an error.
            text::append_output(text, line.get(*indent + TEXT_INDENT..).unwrap_or_default());
        }
    }

    /// Gives `case` the entries of its file, each with its place, but for those of later tests.
    pub(crate) fn add_output(&self, case: &mut Case) {
        for Entry { text, file, line } in &self.entries {
            let later = *file == case.scope
                && case.failure.file.as_ref() == Some(file)
                && case.failure.line.is_some_and(|failed| *line > failed);
            if !later {
                case.add_to_output(&format!("{file}:{line}: {text}"));
            }
        }
    }
}

fn heading_indent(line: &str) -> Option<usize> {
    pattern!(r"^(  |    )console\.\w+$").groups(line).map(|[indent]| indent.len())
}
