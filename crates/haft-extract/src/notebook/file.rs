//! A notebook's file, as cells and their places in it.

use std::{
    borrow::Cow,
    collections::HashMap,
    fmt::Display,
    ops::Range,
    time::{Duration, Instant},
};

use super::{
    json::{self, Object, Value},
    outputs::Outputs,
    payloads,
};
use crate::error::{Error, Result};

/// The only major version of the format that Jupyter has written since 2015.
const VERSION: u64 = 4;

/// The first minor version in which cells have ids. Before it they must not.
pub(super) const MINOR_WITH_IDS: u64 = 5;

/// The most cells. A long notebook has a few hundred.
const MAX_CELLS: usize = 100_000;

/// The last resort for HTML that is made to be slow. Later outputs show their plain text.
const MAX_HTML_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CellType {
    Code,
    Markdown,
    Raw,
}

impl CellType {
    pub(super) fn named(name: &str) -> Option<CellType> {
        let all = [CellType::Code, CellType::Markdown, CellType::Raw];
        all.into_iter().find(|cell_type| cell_type.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            CellType::Code => "code",
            CellType::Markdown => "markdown",
            CellType::Raw => "raw",
        }
    }
}

pub(super) struct Cell {
    /// Where its object is in the file.
    pub range: Range<usize>,
    pub cell_type: CellType,
    pub id: Option<String>,
    pub tags: Vec<String>,
    /// As it is shown, with a mark for each payload.
    pub source: String,
    /// Its outputs, or the attachments of a cell that is not code.
    pub outputs: Outputs,
}

impl Cell {
    pub(super) fn has_run(&self) -> bool {
        self.cell_type == CellType::Code && !self.outputs.is_empty()
    }
}

pub(super) struct File<'a> {
    /// Every byte of the file.
    pub bytes: Cow<'a, str>,
    /// A copy that is strictly JSON, if the file is not. Everything has the same place in both.
    finite: Option<String>,
    /// Where the list of cells is.
    pub list: Range<usize>,
    pub cells: Vec<Cell>,
    pub minor_version: u64,
    /// The base64 that each mark in a source stands for.
    pub payloads: HashMap<String, String>,
}

impl<'a> File<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<File<'a>> {
        let bytes = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8"))?;
        if let Ok(root) = root(bytes) {
            return File::from_root(bytes, bytes, &root);
        }
        let finite = json::with_finite_numbers(bytes);
        let file = File::from_root(bytes, &finite, &root(&finite)?)?;
        Ok(File { finite: Some(finite), ..file })
    }

    pub(super) fn into_owned(self) -> File<'static> {
        let File { bytes, finite, list, cells, minor_version, payloads } = self;
        File { bytes: bytes.into_owned().into(), finite, list, cells, minor_version, payloads }
    }

    /// The text to parse for the place of anything in the file.
    pub(super) fn json(&self) -> &str {
        self.finite.as_deref().unwrap_or(&self.bytes)
    }

    /// The members of a cell, as slices of [`File::json`].
    pub(super) fn members(&self, cell: &Cell) -> Object<'_> {
        Value(&self.json()[cell.range.clone()]).object().unwrap_or_default()
    }

    fn from_root(bytes: &'a str, json: &str, root: &Object<'_>) -> Result<File<'a>> {
        match root.get("nbformat").and_then(Value::integer) {
            Some(VERSION) => {}
            Some(version) => {
                return Err(Error::unreadable(format!(
                    "The notebook is in format {version}, and only {VERSION} is read as cells. \
                     `jupyter nbconvert --to notebook` converts it."
                )));
            }
            None => return Err(damaged("it has no `nbformat`")),
        }
        let list = root.get("cells").ok_or_else(|| damaged("it has no `cells`"))?;
        let items = list.array().ok_or_else(|| damaged("`cells` is not a list"))?;
        if items.len() > MAX_CELLS {
            return Err(Error::limit(format!("The notebook has more than {MAX_CELLS} cells.")));
        }

        let deadline = Instant::now() + MAX_HTML_TIME;
        let mut payloads = HashMap::new();
        let mut cells = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            let lacks = |what| damaged(format_args!("cell {} has no {what}", index + 1));
            let members = item.object().unwrap_or_default();
            let cell_type = members.string("cell_type").and_then(|name| CellType::named(&name));
            let cell_type = cell_type.ok_or_else(|| lacks("known `cell_type`"))?;
            let source = members.get("source").and_then(Value::text);
            let source = source.ok_or_else(|| lacks("text for `source`"))?;
            let source = payloads::hide(&source, |mark, payload| {
                payloads.insert(mark.to_owned(), payload.to_owned());
            });
            let outputs = match cell_type {
                CellType::Code => Outputs::of_code(members.get("outputs"), deadline),
                _ => Outputs::of_attachments(members.get("attachments")),
            };
            let id = members.string("id").map(String::from);
            let tags = members.get("metadata").and_then(|it| it.object()?.get("tags")?.array());
            let tags = tags.into_iter().flatten().filter_map(Value::string).map(String::from);
            let tags = tags.collect();
            cells.push(Cell { range: item.range_in(json), cell_type, id, tags, source, outputs });
        }
        Ok(File {
            bytes: bytes.into(),
            finite: None,
            list: list.range_in(json),
            cells,
            minor_version: root.get("nbformat_minor").and_then(Value::integer).unwrap_or(0),
            payloads,
        })
    }
}

/// The outermost object.
pub(super) fn root(json: &str) -> Result<Object<'_>> {
    let root = Value::parse(json.trim_start_matches('\u{feff}')).map_err(|error| {
        if json.contains("\n<<<<<<< ") {
            damaged(format_args!("it has a merge conflict at line {}", error.line()))
        } else {
            damaged(haft_wording::clip(&error.to_string(), 200))
        }
    })?;
    root.object().ok_or_else(|| damaged("it is not a JSON object"))
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::unreadable(format!("The notebook is not valid: {cause}."))
}
