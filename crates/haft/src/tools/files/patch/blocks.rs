//! SEARCH/REPLACE blocks.

use super::{Action, Part, malformed};
use crate::Result;

/// How many signs a marker may have. It should be seven, but models miscount.
const MARKER_SIGNS: std::ops::RangeInclusive<usize> = 5..=9;

/// Whether `line` is a run of `sign` followed by `word`.
fn is_marker(line: &str, sign: char, word: &str) -> bool {
    let line = line.trim();
    let rest = line.trim_start_matches(sign);
    MARKER_SIGNS.contains(&(line.len() - rest.len()))
        && rest.trim_end_matches('>').trim().eq_ignore_ascii_case(word)
}

pub(super) fn begins(line: &str) -> bool {
    is_marker(line, '<', "SEARCH") || is_marker(line, '-', "SEARCH")
}

pub(super) fn parse(lines: &[&str], path: Option<&str>) -> Result<Vec<Part>> {
    let mut parts = Vec::<Part>::new();
    let mut done = 0;
    let find = |from: usize, is: &dyn Fn(&str) -> bool| {
        (from..lines.len()).find(|&index| is(lines[index]))
    };
    let ends = |line: &str| is_marker(line, '>', "REPLACE") || is_marker(line, '+', "REPLACE");
    loop {
        let start = find(done, &begins);
        if let Some(stray) = (done..start.unwrap_or(lines.len())).find(|&index| ends(lines[index]))
        {
            return Err(malformed(stray, "this block has no `<<<<<<< SEARCH` line."));
        }
        super::reject_other_formats(lines, done..start.unwrap_or(lines.len()))?;
        let Some(start) = start else { return Ok(parts) };
        let end =
            find(start + 1, &|line| ends(line) || begins(line)).filter(|&end| ends(lines[end]));
        let end =
            end.ok_or_else(|| malformed(start, "this block has no `>>>>>>> REPLACE` line."))?;
        let divider = divider(lines, start, end)?;

        let before = lines[done..start].iter().rev().find(|line| !is_filler(line));
        let named = before.and_then(|line| file_name(line, parts.is_empty()));
        let path = path.or(named).or(parts.last().map(|part| &*part.path)).ok_or_else(|| {
            malformed(
                start,
                "no file is named. Pass `path`, or put it alone on the line before the block.",
            )
        })?;
        if let Some(other) = before.and_then(|line| other_file(line, path)) {
            let problem = format!(
                "this block is for `{path}`, but follows a line about `{other}`. Put its path alone on that line, and pass no `path`."
            );
            return Err(malformed(start, problem));
        }
        let text = |lines: &[&str]| lines.iter().flat_map(|line| [line, "\n"]).collect();
        let old = text(&lines[start + 1..divider]);
        let new = text(&lines[divider + 1..end]);
        parts.push(Part {
            path: path.to_owned(),
            action: Action::Block { number: parts.len() + 1, old, new },
            short: false,
        });
        done = end + 1;
    }
}

fn divider(lines: &[&str], start: usize, end: usize) -> Result<usize> {
    let dividers = |is: &dyn Fn(&str) -> bool| {
        Vec::from_iter((start + 1..end).filter(|&index| is(lines[index])))
    };
    let mut found = dividers(&|line| line.trim_end() == "=======");
    if found.is_empty() {
        found = dividers(&|line| is_marker(line, '=', ""));
    }
    match found[..] {
        [only] => Ok(only),
        [] => Err(malformed(start, "this block has no `=======` line.")),
        _ => Err(malformed(
            start,
            "this block has several `=======` lines, so it is ambiguous. Use edit or a unified diff.",
        )),
    }
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with("```") || line.trim().starts_with("~~~")
}

/// The path in the line before a block, unless that line is prose.
fn file_name(line: &str, is_first: bool) -> Option<&str> {
    let line = line.trim().trim_start_matches("// ").trim_start_matches(['#', ' ']);
    let line = ["File:", "file:", "Path:", "path:"]
        .iter()
        .find_map(|label| line.strip_prefix(label))
        .unwrap_or(line);
    let name = line.trim_matches(['`', '*', '"', '\'', ':', ' ']);
    let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| {
        !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    });
    let plausible = if name.contains(' ') {
        has_extension && !line.ends_with(':') && !name.contains('`') && !name.contains(" in ")
    } else {
        // `Makefile` is a name, but `Then:` is not.
        has_extension || name.contains('/') || is_first || !line.ends_with([':', '.', ','])
    };
    (plausible && name.contains(char::is_alphanumeric)).then_some(name)
}

/// The file that `line` ends by naming, if that is not `path`.
fn other_file<'a>(line: &'a str, path: &str) -> Option<&'a str> {
    let word =
        line.split_whitespace().next_back()?.trim_matches(['`', '*', '"', '\'', ':', ',', '.']);
    let (stem, extension) = word.rsplit_once('.')?;
    let is_name = !stem.is_empty()
        && extension.len() <= 4
        && extension.chars().all(|c| c.is_ascii_lowercase());
    (is_name && !path.ends_with(word) && !word.ends_with(path.trim_start_matches("./")))
        .then_some(word)
}
