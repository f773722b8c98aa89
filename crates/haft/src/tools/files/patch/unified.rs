//! Unified diffs, as `diff -u`, git and models write them. Line numbers are only hints.

use super::{Action, Hunk, Part, malformed};
use crate::Result;

pub(super) fn begins(lines: &[&str]) -> bool {
    starts_file(lines) || lines[0].starts_with("@@")
}

fn starts_file(lines: &[&str]) -> bool {
    lines[0].starts_with("diff --git ") || names_file(lines)
}

fn names_file(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

/// What a diff says about one file.
#[derive(Default)]
struct Section {
    start: usize,
    /// The names on the two sides, as written. `/dev/null` stands for no file.
    names: Option<(String, String)>,
    rename_from: Option<String>,
    rename_to: Option<String>,
    created: bool,
    deleted: bool,
    executable: Option<bool>,
    hunks: Vec<Hunk>,
}

pub(super) fn parse(lines: &[&str], start: usize, path: Option<&str>) -> Result<Vec<Part>> {
    let mut sections = vec![Section { start, ..Section::default() }];
    let mut index = start;
    let mut after_git_line = false;
    while let Some(&line) = lines.get(index) {
        if starts_file(&lines[index..])
            && !(after_git_line && line.starts_with("--- "))
            && index > start
        {
            sections.push(Section { start: index, ..Section::default() });
        }
        let Some(section) = sections.last_mut() else { break };
        if line.starts_with("@@") {
            index = read_hunk(lines, index, &mut section.hunks)?;
            after_git_line = false;
            continue;
        }
        if names_file(&lines[index..]) {
            section.names = Some((unquote(&line[4..]), unquote(&lines[index + 1][4..])));
            index += 1;
            after_git_line = false;
        } else if let Some(both) = line.strip_prefix("diff --git ") {
            // The two names are the same, unless later lines say otherwise.
            let halves = both.split_at_checked(both.len() / 2);
            section.names = halves.map(|(old, new)| (unquote(old.trim()), unquote(new.trim())));
            after_git_line = true;
        } else if after_git_line {
            section.read_header(line, index)?;
        } else if line.starts_with('+') && !section.hunks.is_empty() {
            return Err(malformed(
                index,
                "this line is outside any hunk. Start context lines with a space.",
            ));
        }
        if !line.starts_with("diff --git ") && !line.starts_with("--- ") {
            super::reject_other_formats(lines, index..index + 1)?;
        }
        index += 1;
    }
    let only = path.filter(|_| sections.len() == 1);
    sections.into_iter().map(|section| section.into_part(only)).collect()
}

/// Reads the hunk whose header is at `start`, and gives the index of the line after it.
fn read_hunk(lines: &[&str], start: usize, hunks: &mut Vec<Hunk>) -> Result<usize> {
    let (mut hunk, counts) = Hunk::numbered(lines[start]).unwrap_or_default();
    let mut end = start + 1;
    while let Some(&line) = lines.get(end) {
        let complete = counts == Some(hunk.counts());
        // Deleting `-- x` and adding `++ y` looks like a header, but no `@@` follows that.
        let next_file = names_file(&lines[end..])
            && lines.get(end + 2).is_none_or(|l| complete || l.starts_with("@@"));
        let signature = complete && line == "-- ";
        if next_file || signature || !hunk.push(line) {
            break;
        }
        end += 1;
    }
    // Prose may follow a hunk, but not interrupt one: that is a context line that lost its space.
    let ends_well = |line: &&&str| {
        !line.starts_with("@@") && !line.starts_with("```") && !line.starts_with("diff ")
    };
    let rest =
        lines[end..].iter().take_while(ends_well).take_while(|line| !line.starts_with("--- "));
    let interrupted =
        rest.take_while(|line| !line.is_empty()).any(|line| line.starts_with(['+', '-']));
    if interrupted && counts != Some(hunk.counts()) && !lines[end - 1].is_empty() {
        return Err(malformed(end, "each line of a hunk starts with a space, `-` or `+`."));
    }
    // Models miscount, so running short is only sure to be a cut where lines go and none come.
    let have = hunk.counts();
    let want = counts.unwrap_or_default();
    hunk.short = end == lines.len() && have.new < want.new && !lines[end - 1].starts_with(' ');
    if hunk.short
        && lines[end - 1].starts_with('-')
        && have.old.saturating_add(want.new) > want.old.saturating_add(have.new)
    {
        return Err(malformed(
            end - 1,
            "the hunk ends before its new lines, so it may be cut short.",
        ));
    }
    hunks.push(hunk);
    Ok(end)
}

impl Section {
    fn read_header(&mut self, line: &str, index: usize) -> Result<()> {
        let value = |prefix| line.strip_prefix(prefix);
        if let Some(mode) = value("new file mode ").or_else(|| value("new mode ")) {
            if !mode.starts_with("100") {
                return Err(malformed(index, "a patch cannot make a link or a submodule."));
            }
            self.created = line.starts_with("new file");
            self.executable = Some(mode.ends_with("755"));
        } else if let Some(name) = value("rename from ") {
            self.rename_from = Some(unquote(name));
        } else if let Some(name) = value("rename to ") {
            self.rename_to = Some(unquote(name));
        } else if ["Binary files ", "GIT binary patch", "copy from "]
            .iter()
            .any(|word| line.starts_with(word))
        {
            return Err(malformed(index, "a patch cannot change binary files or make copies."));
        }
        self.deleted |= line.starts_with("deleted file mode ");
        Ok(())
    }

    fn into_part(mut self, given: Option<&str>) -> Result<Part> {
        let (old, new) = self.names.take().unwrap_or_default();
        let created = self.created || old == "/dev/null";
        let deleted = self.deleted || new == "/dev/null";
        let prefixed = (created || old.starts_with("a/")) && (deleted || new.starts_with("b/"));
        // `diff -u f f.new` names the file first, and `diff -u f.orig f` names it last.
        let name = if deleted || (!old.is_empty() && new.starts_with(&old)) { &old } else { &new };
        let name = name.get(if prefixed { 2 } else { 0 }..).unwrap_or_default();
        let path = self.rename_from.as_deref().or(given).unwrap_or(name).to_owned();
        if path.is_empty() {
            return Err(malformed(
                self.start,
                "no file is named. Pass `path`, or add `---` and `+++` lines.",
            ));
        }
        let short = self.hunks.last().is_some_and(|hunk| hunk.short);
        let action = if created {
            let content = self.hunks.iter().map(Hunk::new_content).collect();
            Action::Create { content, executable: self.executable == Some(true) }
        } else if deleted {
            Action::Delete(
                (!self.hunks.is_empty())
                    .then(|| self.hunks.iter().map(|hunk| &*hunk.old).collect()),
            )
        } else if self.hunks.iter().all(Hunk::is_empty)
            && self.rename_to.is_none()
            && self.executable.is_none()
        {
            return Err(malformed(self.start, "no hunk follows. A hunk starts with `@@`."));
        } else {
            Action::Update {
                hunks: self.hunks,
                move_to: self.rename_to,
                executable: self.executable,
            }
        };
        Ok(Part { path, action, short })
    }
}

/// Drops the date after a name, and undoes the quoting that git gives an unusual one.
fn unquote(name: &str) -> String {
    let name = name.split('\t').next().unwrap_or(name).trim();
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.to_owned();
    };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [plain, ..] => (plain, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
