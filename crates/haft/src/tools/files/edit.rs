use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    changing::Change,
    editor::Editor,
    notebook,
    text::{self, Document, MAX_COUNTED, Replaced, Span, View, endings},
    write::Write,
};
use crate::{Effects, Error, ErrorKind, Output, Plan, Result, Spec, wording::count};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: String,
    /// The exact text to replace. It must match once, unless `all`.
    old: Option<String>,
    /// What takes its place. Empty deletes.
    new: String,
    /// Replace every match.
    #[serde(default)]
    all: bool,
    /// `old` is a regular expression, and `new` may use `$1`.
    #[serde(default)]
    regex: bool,
    /// Instead of `old`: the first line to replace, from 1.
    #[schemars(range(min = 1))]
    start_line: Option<usize>,
    /// The last line to replace. With `start_line - 1`, `new` is inserted.
    end_line: Option<usize>,
    /// For a file that is not UTF-8, such as `latin1`.
    encoding: Option<String>,
    command: Option<Command>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Command {
    FindReplace,
    ReplaceLines,
    Write,
}

#[derive(Clone, Copy)]
enum Target {
    Text,
    /// From 1, and both included.
    Lines {
        start: usize,
        end: usize,
    },
    Whole,
}

impl Change for Edit {
    fn spec() -> Spec {
        let description = "Replaces text, or a range of lines, in one file. Line endings and every \
                           other byte are kept. Returns a short diff.";
        super::spec::<Edit>("edit", description)
            .with_guidance("Copy `old` from the file, with enough lines to be unique.")
            .with_aliases("old", &["old_string", "old_str", "old_text", "find", "search"])
            .with_aliases(
                "new",
                &["new_string", "new_str", "new_text", "content", "replace", "replacement"],
            )
            .with_aliases("all", &["replace_all"])
            .with_unlisted(&["command"])
    }

    fn effects(&self) -> Result<Effects> {
        self.target()?;
        Ok(Effects::none().write(&self.path))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let path = Path::new(&self.path);
        let target = self.target()?;
        match target {
            Target::Text => {}
            Target::Lines { end, .. } => {
                plan.require_unchanged(path)?;
                plan.require_unmoved(path, end)?;
            }
            Target::Whole => {
                let path = self.path.clone();
                let content = self.new.clone();
                let encoding = self.encoding.clone();
                return Write { path, content, append: false, encoding }.plan(plan);
            }
        }
        let name = plan.name(path);
        let before = plan.content(path)?.ok_or_else(|| plan.missing(path))?;
        let old = self.old.as_deref().unwrap_or_default();
        let edit = || {
            let mut editor = Editor::open(path, before.clone(), self.encoding.as_deref())?;
            let outcome = editor.change(old, &self.new, |document| {
                let Replaced { text, places, note } = self.apply(document, target, plan)?;
                Ok((text, (places, note)))
            })?;
            Ok((editor.finish()?, outcome))
        };
        let (changed, (places, note)) = edit().map_err(|error: Error| error.about(&name))?;
        if let Some(shown) = changed.shown.as_ref().filter(|_| notebook::is_header(old)) {
            // A cell's number is like a line's: an edit that was sent along may have changed it.
            let alike = shown.before.lines().zip(shown.after.lines()).take_while(|(a, b)| a == b);
            plan.require_unmoved(path, alike.count() + 1)?;
        }
        if changed.bytes == *before
            && self.old.as_ref().is_some_and(|old| old.contains('\r') && *old != self.new)
        {
            return Err(Error::invalid(text::KEEPS_ENDINGS).about(name));
        }
        let data = serde_json::json!({"places": places});
        if changed.bytes == *before {
            return Ok(Output::text(format!("Nothing changed: {name} already has that text."))
                .with_data(data));
        }
        let notes = changed.write(path, plan)?;
        let places =
            if places > 1 { format!(" in {}", count(places, "place")) } else { String::new() };
        let text = format!("Edited {name}{places}.\n{}", plan.short_diff());
        Ok(Output::text(text).with_notes(note.into_iter().chain(notes)).with_data(data))
    }
}

impl Edit {
    fn target(&self) -> Result<Target> {
        let lines = self.start_line.is_some() || self.end_line.is_some();
        let old = self.old.as_deref().filter(|old| !(lines && old.is_empty()));
        let problem = match (self.command, old, self.start_line, self.end_line) {
            (Some(Command::Write), None, None, None) => return Ok(Target::Whole),
            (Some(Command::Write), ..) => "The command `write` takes only `path` and `content`.",
            (_, Some(""), ..) => {
                "`old` is empty. To insert, include a line nearby. For a new file, use write."
            }
            (_, Some(_), ..) if lines => {
                "Give either `old`, or `start_line` and `end_line`, not both."
            }
            (None | Some(Command::FindReplace), Some(_), ..) => return Ok(Target::Text),
            (None | Some(Command::ReplaceLines), _, Some(start), Some(end)) => {
                if end >= start - 1 {
                    return Ok(Target::Lines { start, end });
                } else {
                    "`end_line` comes before `start_line`."
                }
            }
            _ if lines || self.command == Some(Command::ReplaceLines) => {
                "Give both `start_line` and `end_line`."
            }
            _ => "Give `old`, the text to replace, or else `start_line` and `end_line`.",
        };
        Err(Error::invalid(problem))
    }

    fn apply(&self, document: &Document<'_>, target: Target, plan: &Plan<'_>) -> Result<Replaced> {
        let old = self.old.as_deref().unwrap_or_default();
        // The mark is no part of the text, though a model that has seen it may copy it.
        let marked = !document.codec.bom.is_empty() && old.starts_with('\u{feff}') && old.len() > 3;
        let [old, new] = [old, &self.new]
            .map(|text| text.strip_prefix('\u{feff}').filter(|_| marked).unwrap_or(text));

        let replaced = match target {
            Target::Lines { start, end } => {
                let text = replace_lines(&document.body, start, end, new, plan);
                text.map(|text| Replaced { text, places: 1, note: None })
            }
            _ if self.regex => self.replace_pattern(document, old, new, plan),
            _ => text::replace(document, old, new, self.all, Span::Anything, plan),
        };
        replaced.map_err(|mut error| {
            if error.kind() == ErrorKind::InvalidArguments && !self.all {
                let (message, _) = error.parts_mut();
                *message = message.replacen("that you mean.", "that you mean, or pass `all`.", 1);
            }
            error
        })
    }

    fn replace_pattern(
        &self,
        document: &Document<'_>,
        old: &str,
        new: &str,
        plan: &Plan<'_>,
    ) -> Result<Replaced> {
        let pattern = RegexBuilder::new(&old.replace("\\r\\n", "\\r?\\n")).multi_line(true).build();
        let pattern = pattern
            .map_err(|error| Error::invalid(format!("`old` is not a valid regex: {error}")))?;
        let view = View::new(&document.body).within(document.scope.as_ref());
        let template = template(&pattern, new)?;
        let parts = view.parts(old.as_bytes());
        let matches = parts.iter().flat_map(|part| {
            let text = &view.bytes[part.clone()];
            // There is no line after the last line's ending, for `^` or `$` to match on.
            let phantom = (text.ends_with(b"\n") && !old.contains("\\z")).then_some(text.len());
            pattern.captures_iter(text).filter_map(move |groups| {
                let found = groups.get_match();
                let range = part.start + found.start()..part.start + found.end();
                (Some(found.start()) != phantom).then_some((range, groups))
            })
        });
        let mut matches = matches.take_while(|_| !plan.files.cancel.is_cancelled());
        let first: Vec<_> = matches.by_ref().take(MAX_COUNTED + 1).collect();
        if !self.all && first.len() > 1 {
            return Err(text::ambiguous(&view, first.iter().map(|(range, _)| range.start)));
        }
        let mut places = 0;
        let edits = first.into_iter().chain(matches).map(|(range, groups)| {
            let mut new = Vec::new();
            groups.expand(template.as_bytes(), &mut new);
            places += 1;
            (range, new)
        });
        match (view.splice(edits, plan)?, places) {
            (_, 0) if old.contains("\\r") => Err(Error::invalid(text::KEEPS_ENDINGS)),
            (_, 0) => Err(Error::not_found("the pattern matches nothing. Try it with grep.")),
            (text, places) => Ok(Replaced { text, places, note: None }),
        }
    }
}

/// Rewrites a replacement so that `$1st` is group 1 and `st`, and `$HOME` is not silently dropped.
fn template(pattern: &Regex, new: &str) -> Result<String> {
    if pattern.captures_len() > 1 && new.contains("\\1") && !new.contains('$') {
        return Err(Error::invalid("`new` has `\\1`, but a group is written `$1`."));
    }
    let mut template = String::new();
    let mut parts = new.split("$$").peekable();
    while let Some(part) = parts.next() {
        let mut pieces = part.split('$');
        template += pieces.next().unwrap_or_default();
        for piece in pieces {
            let run = |fits: fn(char) -> bool| {
                piece.split_at(piece.find(|c| !fits(c)).unwrap_or(piece.len()))
            };
            let (group, rest) = match piece.strip_prefix('{').and_then(|rest| rest.split_once('}'))
            {
                Some(braced) => braced,
                None if piece.starts_with(|c: char| c.is_ascii_digit()) => {
                    run(|c| c.is_ascii_digit())
                }
                None => run(|c| c.is_alphanumeric() || c == '_'),
            };
            match group.parse::<usize>() {
                Ok(index) if index >= pattern.captures_len() => {
                    return Err(Error::invalid(format!(
                        "`new` uses `${index}`, but the pattern has no such group. Write `$$` for a dollar sign."
                    )));
                }
                Err(_) if !pattern.capture_names().flatten().any(|name| name == group) => {
                    template.extend(["$$", piece]);
                }
                _ => template.extend(["${", group, "}", rest]),
            }
        }
        if parts.peek().is_some() {
            template += "$$";
        }
    }
    Ok(template)
}

fn replace_lines(
    body: &[u8],
    start: usize,
    end: usize,
    new: &str,
    plan: &Plan<'_>,
) -> Result<Vec<u8>> {
    let open_ended = body.last().is_some_and(|&last| last != endings::terminator(body));
    let closed =
        [body, if open_ended { endings::last(body).unwrap_or(b"\n") } else { b"" }].concat();
    let view = View::new(&closed);
    let (Some(from), Some(to)) = (view.line_start(start), view.line_start(end.saturating_add(1)))
    else {
        let lines = count(view.line_number(view.bytes.len()) - 1, "line");
        return Err(Error::invalid(format!(
            "lines {start} to {end} are not all there: it has {lines}."
        )));
    };
    let new = if new.is_empty() || new.ends_with(['\n', '\r']) {
        new.to_owned()
    } else {
        format!("{new}\n")
    };
    let text = view.splice([(from..to, new)], plan)?;
    Ok(if open_ended { text::reopen(text) } else { text })
}
