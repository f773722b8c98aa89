//! Follows a unified diff, a line at a time.
//!
//! A hunk's header says how many lines it has. Counting them is the only way to tell a removed
//! line that reads `--- x` from the header of the next file.

use haft_wording::clip;

/// How many files are remembered past the part of the log that could be shown.
pub(super) const MAX_FILES: usize = 50;
/// The most characters of a file's name that are kept.
const MAX_NAME: usize = 200;

/// How the output of `git show`, `git log`, `git format-patch` and `diff` can start.
const OPENINGS: &[&str] = &["commit ", "From ", "diff ", "--- ", "Only in "];
/// What Git puts between `diff --git` and `---`.
const GIT_HEADERS: &[&str] = &[
    "index ",
    "mode ",
    "old mode ",
    "new mode ",
    "new file ",
    "deleted file ",
    "similarity ",
    "dissimilarity ",
    "rename ",
    "copy ",
    "Binary files ",
];

#[derive(Clone, Copy, Default)]
pub(super) struct Changes {
    pub(super) added: usize,
    pub(super) removed: usize,
}

/// One file's part of a diff.
pub(super) struct File {
    pub(super) name: String,
    pub(super) changes: Changes,
    /// Lines of the log, from 1.
    pub(super) first_line: usize,
    pub(super) last_line: usize,
}

#[derive(Default)]
pub(super) struct Diff {
    /// The first files, in order.
    pub(super) files: Vec<File>,
    /// How many files there are. In a history, a file counts once for each commit.
    pub(super) file_count: usize,
    pub(super) changes: Changes,
    /// The last line of the first hunk, or 0 if there is none.
    pub(super) first_hunk_end: usize,
    state: State,
    hunks: usize,
    lines: usize,
    /// How many of `lines` are in headers and hunks.
    diff_lines: usize,
    opens_as_diff: bool,
    /// How many of `files` start too late to be shown.
    late_files: usize,
}

#[derive(Default)]
enum State {
    /// In a commit's message, or in what is no diff at all.
    #[default]
    Outside,
    /// After `diff --git`.
    GitHeader,
    /// After a line such as `diff -ru a b`, which is a header only if `---` follows.
    Command,
    /// After a `---` that is a header only if `+++` follows.
    OldName { name: String, first_line: usize },
    /// After a `---` in Git's header.
    GitOldName,
    /// After `+++`.
    NewName,
    /// In a hunk or just past it, with the lines left of each old version, and then of the new.
    Hunk(Vec<usize>),
}

impl Diff {
    /// Whether the log is a diff, and not some other text that quotes one.
    pub(super) fn is_diff(&self) -> bool {
        self.file_count > 0 && (self.opens_as_diff || self.diff_lines > self.lines / 2)
    }

    /// Takes the next line, and says whether the log may be cut before it.
    pub(super) fn read(&mut self, line: &str, may_be_shown: bool) -> bool {
        self.lines += 1;
        if self.lines == 1 {
            self.opens_as_diff = OPENINGS.iter().any(|opening| line.starts_with(opening));
        }
        if let State::Hunk(left) = &mut self.state
            && let Some(changes) = hunk_line(left, line)
        {
            self.extend_file(changes);
            if self.hunks == 1 {
                self.first_hunk_end = self.lines;
            }
            return false;
        }

        let state = std::mem::take(&mut self.state);
        if matches!(state, State::NewName | State::Hunk(_))
            && let Some(lengths) = hunk_header(line)
        {
            self.hunks += 1;
            self.state = State::Hunk(lengths);
            self.extend_file(Changes::default());
            return matches!(state, State::Hunk(_));
        }
        if self.continue_header(state, line, may_be_shown) {
            return false;
        }

        if let Some(name) = git_name(line) {
            self.open_file(name, self.lines, may_be_shown);
            self.state = State::GitHeader;
        } else if line.starts_with("diff ") {
            self.state = State::Command;
        } else if let Some(name) = line.strip_prefix("--- ") {
            self.state = State::OldName { name: name.to_owned(), first_line: self.lines };
        }
        true
    }

    /// Takes `line` if it is the next of a file's header, and says whether it was.
    fn continue_header(&mut self, state: State, line: &str, may_be_shown: bool) -> bool {
        match (state, line.split_at_checked("--- ".len())) {
            (State::Command, Some(("--- ", name))) => {
                self.state = State::OldName { name: name.to_owned(), first_line: self.lines - 1 };
                return true;
            }
            (State::OldName { name: old, first_line }, Some(("+++ ", new))) => {
                let name = if new.starts_with("/dev/null") { &old } else { new };
                // A time follows the tab.
                self.open_file(name.split('\t').next().unwrap_or(name), first_line, may_be_shown);
                self.state = State::NewName;
            }
            (State::GitHeader, Some(("--- ", _))) => self.state = State::GitOldName,
            (State::GitOldName, Some(("+++ ", _))) => self.state = State::NewName,
            (State::GitHeader, _) if GIT_HEADERS.iter().any(|it| line.starts_with(it)) => {
                self.state = State::GitHeader;
            }
            _ => return false,
        }
        self.extend_file(Changes::default());
        true
    }

    fn open_file(&mut self, name: &str, first_line: usize, may_be_shown: bool) {
        self.file_count += 1;
        if self.late_files < MAX_FILES {
            self.late_files += usize::from(!may_be_shown);
            let name = clip(name, MAX_NAME).into_owned();
            let changes = Changes::default();
            self.files.push(File { name, changes, first_line, last_line: self.lines });
        }
    }

    /// Counts the line that was just read as a part of the latest file.
    fn extend_file(&mut self, changes: Changes) {
        self.diff_lines += 1;
        self.changes.added += changes.added;
        self.changes.removed += changes.removed;
        if self.files.len() == self.file_count
            && let Some(file) = self.files.last_mut()
        {
            file.changes.added += changes.added;
            file.changes.removed += changes.removed;
            file.last_line = self.lines;
        }
    }
}

/// The file's new name, if this is the first line of Git's header.
fn git_name(line: &str) -> Option<&str> {
    if let Some(name) = line.strip_prefix("diff --cc ").or(line.strip_prefix("diff --combined ")) {
        return Some(name);
    }
    let names = line.strip_prefix("diff --git ")?;
    let split = [" b/", " \"b/", " "].into_iter().find_map(|between| names.rsplit_once(between));
    Some(split.map_or(names, |(_, new)| new.trim_end_matches('"')))
}

/// The lengths in `@@ -1,2 +1,3 @@`. A merge has a further `@` and range for each further parent.
fn hunk_header(line: &str) -> Option<Vec<usize>> {
    let (marker, rest) = line.split_once(' ')?;
    if marker.len() < "@@".len() || marker.bytes().any(|byte| byte != b'@') {
        return None;
    }
    let length = |range: &str| match range.strip_prefix(['-', '+'])?.split_once(',') {
        Some((_, length)) => length.parse().ok(),
        None => Some(1),
    };
    let lengths: Vec<_> = rest.split(' ').map_while(length).collect();
    (lengths.len() == marker.len()).then_some(lengths)
}

/// Counts `line` off the lines that a hunk has `left`, or gives `None` if it is not one of them.
fn hunk_line(left: &mut [usize], line: &str) -> Option<Changes> {
    // "\ No newline at end of file", which can also follow the last line.
    if line.starts_with('\\') {
        return Some(Changes::default());
    }
    let (new, old) = left.split_last_mut()?;
    // A column for each old version. Some tools trim a blank line of context to nothing.
    let marks = &line.as_bytes()[..old.len().min(line.len())];
    if !marks.iter().all(|mark| b" +-".contains(mark)) {
        return None;
    }
    let removed = marks.contains(&b'-');
    if !removed {
        *new = new.checked_sub(1)?;
    }
    for (column, old) in old.iter_mut().enumerate() {
        let mark = marks.get(column).copied().unwrap_or(b' ');
        if mark == b'-' || (mark == b' ' && !removed) {
            *old = old.checked_sub(1)?;
        }
    }
    Some(Changes { added: marks.contains(&b'+').into(), removed: removed.into() })
}
