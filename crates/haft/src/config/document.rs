//! Reading TOML so that every error names the file, the line and the key.

use std::{ops::Range, path::Path};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use super::variables::expand;
use crate::{Error, Result, wording};

/// What web pages and word processors put in place of a space or a quote.
const LOOKALIKES: [(char, &str); 3] =
    [('\u{a0}', "a no-break space"), ('“', "curly quotes"), ('‘', "curly quotes")];

pub(super) struct Document<'a> {
    pub(super) file: &'a Path,
    text: &'a str,
}

impl<'a> Document<'a> {
    pub(super) fn new(file: &'a Path, text: &'a str) -> Document<'a> {
        Document { file, text }
    }

    pub(super) fn parse(&self) -> Result<Spanned<DeTable<'a>>> {
        DeTable::parse(self.text).map_err(|error| {
            let before = self.text.get(..error.span().map_or(0, |span| span.start)).unwrap_or("");
            let line = self.text.split('\n').nth(before.matches('\n').count()).unwrap_or("");
            let problem = match LOOKALIKES.iter().find(|(it, _)| line.contains(*it)) {
                Some((_, name)) => format!("{}. The line has {name}", error.message()),
                None => error.message().to_owned(),
            };
            self.error(error.span(), "", &problem)
        })
    }

    /// Expands the variables in `table`, and reads it. In an error, its keys start with `prefix`.
    pub(super) fn decode<T: DeserializeOwned>(
        &self,
        mut table: Spanned<DeTable<'a>>,
        prefix: &str,
    ) -> Result<T> {
        self.expand_all(table.get_mut(), prefix)?;
        self.deserialize(table, prefix)
    }

    pub(super) fn deserialize<T: DeserializeOwned>(
        &self,
        table: Spanned<DeTable<'a>>,
        prefix: &str,
    ) -> Result<T> {
        serde_path_to_error::deserialize(Deserializer::from(table)).map_err(|error| {
            let key =
                error.path().iter().map(ToString::to_string).filter(|name| !name.starts_with('$'));
            let key = key.collect::<Vec<_>>().join(".").replace(".[", "[");
            let span = error.inner().span();
            let message = error.inner().message();
            // serde's own message lists the keys, each in backquotes, after the unknown one.
            let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
            match names.split_first().filter(|_| message.starts_with("unknown field")) {
                Some((wrong, known)) => self.error(
                    span,
                    &format!("{prefix}{key}"),
                    &wording::unknown("key", wrong, known),
                ),
                None => {
                    let message = message
                        .replace("expected f64", "expected a number of seconds")
                        .replace("expected i64", "expected a whole number");
                    self.error(
                        span,
                        &format!("{prefix}{key}"),
                        &message.replace("a sequence", "a list in brackets"),
                    )
                }
            }
        })
    }

    pub(super) fn expand_all(&self, table: &mut DeTable<'a>, prefix: &str) -> Result<()> {
        for (name, value) in table.iter_mut() {
            self.expand_value(value, &format!("{prefix}{}", name.get_ref()))?;
        }
        Ok(())
    }

    fn expand_value(&self, value: &mut Spanned<DeValue<'a>>, key: &str) -> Result<()> {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) => {
                *text =
                    expand(text).map_err(|problem| self.error(Some(span), key, &problem))?.into()
            }
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    self.expand_value(item, key)?;
                }
            }
            DeValue::Table(table) => self.expand_all(table, &format!("{key}."))?,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn place(&self, span: Option<Range<usize>>, key: &str) -> String {
        let before =
            &self.text.as_bytes()[..span.map_or(0, |span| span.start).min(self.text.len())];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        match key.trim_end_matches('.') {
            "" => format!("{}, line {line}", self.file.display()),
            key => format!("{}, line {line}, `{key}`", self.file.display()),
        }
    }

    pub(super) fn error(&self, span: Option<Range<usize>>, key: &str, problem: &str) -> Error {
        Error::invalid(format!(
            "{}: {}.",
            self.place(span, key),
            problem.trim_end().trim_end_matches('.')
        ))
    }
}
