//! Plans the parts of a patch, one after another.

use std::{collections::BTreeMap, path::Path};

use super::{
    Action, Part,
    hunks::{self, Hunk},
};
use crate::{
    Error, Plan, Result,
    convert::Kind,
    tools::files::{
        documents,
        editor::Editor,
        notebook,
        text::{self, Changed, Codec, Document, Replaced, Span},
    },
};

pub(super) struct Run<'a> {
    encoding: Option<&'a str>,
    /// The files that blocks have changed, by name. They are not in the plan until they are closed.
    open: BTreeMap<String, (&'a Path, Editor<'a>)>,
    /// For the model.
    notes: Vec<String>,
}

impl<'a> Run<'a> {
    pub(super) fn new(encoding: Option<&'a str>) -> Run<'a> {
        Run { encoding, open: BTreeMap::new(), notes: Vec::new() }
    }

    /// Plans one part, and says what it did.
    pub(super) fn apply(&mut self, part: &'a Part, plan: &mut Plan<'_>) -> Result<String> {
        plan.files.cancel.check()?;
        let path = Path::new(&part.path);
        let name = plan.name(path);
        match &part.action {
            Action::Create { content, executable } => {
                self.create(path, content, plan)?;
                if *executable {
                    plan.set_executable(path, true)?;
                }
                Ok(format!("Created {name}."))
            }
            Action::Block { old, new, .. } if old.is_empty() => {
                self.close(&name, plan)?;
                self.create(path, new, plan).map(|()| format!("Created {name}."))
            }
            Action::Block { number, old, new } => {
                let mut editor = match self.open.remove(&name) {
                    Some((_, editor)) => editor,
                    None => self.editor(path, plan)?,
                };
                let note = editor.change(old, new, |document| {
                    let Replaced { text, note, .. } =
                        text::replace(document, old, new, false, Span::WholeLines, plan)?;
                    Ok((text, note))
                });
                self.note(
                    &name,
                    note.map_err(|e| e.about(format_args!("{name}, block {number}")))?,
                );
                self.open.insert(name.clone(), (path, editor));
                Ok(format!("Edited {name}."))
            }
            Action::Delete(expected) => {
                if let Some(expected) = expected {
                    let before = plan.content(path)?.ok_or_else(|| plan.missing(path))?;
                    self.require_lines(path, &before, expected).map_err(|e| e.about(&name))?;
                }
                plan.remove(path).map(|()| format!("Deleted {name}."))
            }
            Action::Update { hunks, move_to, executable } => {
                let before = plan.content(path)?.ok_or_else(|| plan.missing(path))?;
                let changed = if hunks.is_empty() {
                    Changed::plain(before.to_vec())
                } else {
                    update(self.editor(path, plan)?, hunks, plan).map_err(|e| e.about(&name))?
                };
                if changed.bytes == *before && move_to.is_none() && executable.is_none() {
                    return Ok(format!(
                        "Nothing changed in {name}. (A patch keeps line endings: write converts them.)"
                    ));
                }
                let to = move_to.as_deref().map(Path::new).filter(|to| plan.name(to) != name);
                if let Some(to) = to {
                    if plan.content(to)?.is_some() {
                        return Err(Error::conflict(
                            "it exists, so nothing can move there. Delete it first.",
                        )
                        .about(plan.name(to)));
                    }
                    plan.relocate(path, to, changed.bytes)?;
                    self.note(&name, changed.notes);
                } else {
                    self.note(&name, changed.write(path, plan)?);
                }
                if let Some(yes) = *executable {
                    plan.set_executable(to.unwrap_or(path), yes)?;
                }
                Ok(match to {
                    Some(to) => format!("Moved {name} to {}.", plan.name(to)),
                    None => format!("Edited {name}."),
                })
            }
        }
    }

    /// Plans whatever is still open, and gives the notes.
    pub(super) fn finish(mut self, plan: &mut Plan<'_>) -> Result<Vec<String>> {
        while let Some(name) = self.open.keys().next().cloned() {
            self.close(&name, plan)?;
        }
        Ok(self.notes)
    }

    fn editor(&self, path: &Path, plan: &mut Plan<'_>) -> Result<Editor<'a>> {
        let before = plan.content(path)?.ok_or_else(|| plan.missing(path))?;
        Editor::open(path, before, self.encoding).map_err(|error| error.about(plan.name(path)))
    }

    fn close(&mut self, name: &str, plan: &mut Plan<'_>) -> Result<()> {
        if let Some((path, editor)) = self.open.remove(name) {
            let changed = editor.finish().map_err(|error| error.about(name))?;
            self.note(name, changed.write(path, plan)?);
        }
        Ok(())
    }

    fn note(&mut self, name: &str, notes: impl IntoIterator<Item = String>) {
        self.notes.extend(notes.into_iter().map(|note| format!("{name}: {note}")));
    }

    /// Fails unless a file holds just these lines, as it is or as `read` shows it.
    fn require_lines(&self, path: &Path, bytes: &[u8], lines: &str) -> Result<()> {
        documents::reject(path, bytes)?;
        let is_shown = Kind::of(path, bytes) == Some(Kind::Notebook)
            && haft_extract::notebook::read(bytes)
                .is_ok_and(|text| hunks::same_lines(text.shown.as_bytes(), lines));
        if is_shown || hunks::same_lines(&Document::decode(bytes, self.encoding)?.body, lines) {
            return Ok(());
        }
        Err(Error::conflict("it holds more or other lines than the patch deletes."))
    }

    /// Makes a new file, or fills an empty one.
    fn create(&mut self, path: &Path, content: &str, plan: &mut Plan<'_>) -> Result<()> {
        let name = plan.name(path);
        let before = plan.content(path)?.unwrap_or_default();
        let encode = || {
            let codec = if before.is_empty() {
                Codec::for_writing(b"", self.encoding)?
            } else {
                Codec::of(&before, self.encoding)?
            };
            if before.len() > codec.bom.len() {
                return Err(Error::conflict(
                    "it exists and is not empty. Edit it, or use write to replace it.",
                ));
            }
            if Kind::by_name(path) == Some(Kind::Notebook)
                && let Some(changed) = notebook::write(b"", content, false)?
            {
                return Ok(changed);
            }
            codec.encode(content.into()).map(Changed::plain)
        };
        let changed = encode().map_err(|error| error.about(&name))?;
        self.note(&name, documents::misnamed(path, &changed.bytes));
        self.note(&name, changed.write(path, plan)?);
        Ok(())
    }
}

fn update(mut editor: Editor<'_>, hunks: &[Hunk], plan: &Plan<'_>) -> Result<Changed> {
    let old: String = hunks.iter().map(|hunk| &*hunk.old).collect();
    let new: String = hunks.iter().map(|hunk| &*hunk.new).collect();
    let remarks = editor.change(&old, &new, |document| hunks::apply(document, hunks, plan))?;
    let mut changed = editor.finish()?;
    changed.notes.extend(remarks);
    Ok(changed)
}
