//! Writes changed cells into a notebook's file, and leaves every other byte as it is.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    align::Wanted,
    file::{self, CellType, File, MINOR_WITH_IDS},
    json::Value,
    payloads,
    style::Style,
};
use crate::error::{Error, Result};

/// How many brackets are around each of these.
const LIST_DEPTH: usize = 1;
const CELL_DEPTH: usize = 2;
const SOURCE_DEPTH: usize = 3;

/// What only a code cell has, with the values for one that has not been run.
const CODE_MEMBERS: [(&str, &str); 2] = [("execution_count", "null"), ("outputs", "[]")];

/// The file with `wanted` for its cells. `origins` says which of its own each of them is.
pub(super) fn rewrite(
    file: &File<'_>,
    wanted: &[Wanted],
    origins: &[Option<usize>],
) -> Result<String> {
    let mut writer = Writer {
        file,
        style: Style::of(file.json(), &file::root(file.json())?),
        ids: file.cells.iter().filter_map(|cell| cell.id.clone()).collect(),
    };
    let mut cells = Vec::new();
    for (wanted, origin) in wanted.iter().zip(origins) {
        cells.push(match origin {
            Some(index) => writer.changed_cell(*index, wanted)?,
            None => writer.new_cell(wanted)?.into(),
        });
    }
    let places = file.cells.iter().map(|cell| cell.range.clone());
    let list = writer.refill(file.list.clone(), places, &cells, LIST_DEPTH);
    Ok([&file.bytes[..file.list.start], &list, &file.bytes[file.list.end..]].concat())
}

struct Writer<'a> {
    file: &'a File<'a>,
    style: Style,
    /// Those of the file and those given out since.
    ids: HashSet<String>,
}

impl<'a> Writer<'a> {
    fn changed_cell(&self, index: usize, wanted: &Wanted) -> Result<Cow<'a, str>> {
        let file = self.file;
        let cell = &file.cells[index];
        let is_retyped = cell.cell_type != wanted.cell_type;
        if !is_retyped && cell.source == wanted.source {
            return Ok(file.bytes[cell.range.clone()].into());
        }
        let becomes_code = is_retyped && wanted.cell_type == CellType::Code;
        if becomes_code && !cell.outputs.is_empty() {
            return Err(Error::unreadable(format!(
                "cell {} has attachments, which a code cell cannot hold. Add a new cell instead.",
                index + 1
            )));
        }

        let mut places = Vec::new();
        let mut members: Vec<(Cow<'_, str>, String)> = Vec::new();
        for (key, value) in file.members(cell).members {
            let start = key.range_in(file.json()).start;
            let range = value.range_in(file.json());
            places.push(start..range.end);
            let name = key.string().unwrap_or_default();
            let value = match &*name {
                "source" if cell.source != wanted.source => self.source(value, wanted)?,
                "cell_type" if is_retyped => self.style.string(wanted.cell_type.name()),
                "execution_count" | "outputs" if is_retyped => continue,
                "attachments" if becomes_code => continue,
                _ => file.bytes[range.clone()].to_owned(),
            };
            members.push((name, [&file.bytes[start..range.start], &value].concat()));
        }
        if becomes_code {
            for (key, value) in CODE_MEMBERS {
                // Jupyter sorts the keys.
                let place = members.iter().take_while(|(name, _)| **name < *key).count();
                members.insert(place, (key.into(), self.style.member(key, value)));
            }
        }
        let members: Vec<String> = members.into_iter().map(|(_, member)| member).collect();
        Ok(self.refill(cell.range.clone(), places.into_iter(), &members, CELL_DEPTH).into())
    }

    fn new_cell(&mut self, wanted: &Wanted) -> Result<String> {
        let cell_type = self.style.string(wanted.cell_type.name());
        let source = self.source(Value("[]"), wanted)?;
        let mut members = vec![("cell_type", &*cell_type), ("metadata", "{}"), ("source", &source)];
        if wanted.cell_type == CellType::Code {
            members.extend(CODE_MEMBERS);
        }
        let id = self.new_id(&wanted.source);
        if self.file.minor_version >= MINOR_WITH_IDS {
            members.push(("id", &id));
        }
        members.sort_unstable();
        let members: Vec<_> =
            members.iter().map(|(key, value)| self.style.member(key, value)).collect();
        Ok(self.style.refill("{}", &[], &members, CELL_DEPTH))
    }

    /// In quotes. It is not random, so that what a reviewer approves is what is written.
    fn new_id(&mut self, source: &str) -> String {
        let mut id = payloads::short_hash(format!("{}{source}", self.ids.len()).as_bytes());
        while !self.ids.insert(id.clone()) {
            id = payloads::short_hash(id.as_bytes());
        }
        self.style.string(&id)
    }

    /// The wanted source, as a list or a string like `old`.
    fn source(&self, old: Value<'_>, wanted: &Wanted) -> Result<String> {
        let source = payloads::restore(&wanted.source, &self.file.payloads);
        if payloads::has_mark(&source) && !old.text().is_some_and(|old| payloads::has_mark(&old)) {
            return Err(Error::unreadable(
                "a mark `[…]` after `base64,` stands for an image. Keep it exactly, or remove the \
                 whole `data:` address.",
            ));
        }
        let Some(lines) = old.array() else { return Ok(self.style.string(&source)) };
        // A line that stays keeps its escapes.
        let spellings: HashMap<_, _> =
            lines.iter().filter_map(|line| Some((line.string()?, line.0))).collect();
        let spell = |line: &str| match spellings.get(line) {
            Some(&spelling) => spelling.to_owned(),
            None => self.style.string(line),
        };
        let items: Vec<String> = source.split_inclusive('\n').map(spell).collect();
        let places: Vec<_> = lines.iter().map(|line| line.range_in(old.0)).collect();
        Ok(self.style.refill(old.0, &places, &items, SOURCE_DEPTH))
    }

    /// [`Style::refill`] for places in the file.
    fn refill(
        &self,
        old: Range<usize>,
        places: impl Iterator<Item = Range<usize>>,
        items: &[impl AsRef<str>],
        depth: usize,
    ) -> String {
        let places: Vec<_> =
            places.map(|place| place.start - old.start..place.end - old.start).collect();
        self.style.refill(&self.file.bytes[old], &places, items, depth)
    }
}
