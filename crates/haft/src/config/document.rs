//! From the text of a config file to its sections, keeping track of lines.

use std::{ops::Range, path::Path};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use super::{Section, mounts::Layout};
use crate::{Error, Result, call::path, wording};

pub(super) struct Document<'a> {
    pub(super) file: &'a Path,
    pub(super) text: &'a str,
}

/// Names of tools, each with the place where the file has it.
type References = Vec<(String, String)>;

impl<'a> Document<'a> {
    /// Checks every section, and gives those that apply to `workspace`.
    pub(super) fn read(&self, workspace: &Path) -> Result<(Vec<Section>, References, Layout)> {
        let mut top = DeTable::parse(self.text)
            .map_err(|error| self.error(error.span(), "", error.message()))?;
        let projects = top.get_mut().remove("project");
        let mut applying = vec![(None, String::new(), top)];
        let not_tables =
            |span| self.error(Some(span), "project", "write `[project.\"/path/to/it\"]`");
        let projects =
            projects.map(|projects| self.table(projects).map_err(not_tables)).transpose()?;

        for (name, section) in projects.map(Spanned::into_inner).into_iter().flatten() {
            let key = format!("project.{:?}.", name.get_ref());
            let mut section = self.table(section).map_err(not_tables)?;
            if let Some(serve) = section.get_ref().get("serve") {
                let problem = "one server has all the projects, so write `[serve]` at the top";
                return Err(self.error(Some(serve.span()), &format!("{key}serve"), problem));
            }
            let folder = expand(name.get_ref())
                .map_err(|problem| self.error(Some(name.span()), &key, &problem))?;
            if !folder.starts_with(['/', '~']) {
                return Err(self.error(
                    Some(name.span()),
                    &key,
                    "a project's path starts with `/` or `~/`",
                ));
            }
            let folder = path::real(&path::absolute(workspace, folder.as_ref())?);
            if path::within(&folder, workspace) {
                applying.push((Some(folder), key, section));
            } else if self.expand_all(section.get_mut(), &key).is_ok() {
                // Another project's variables need not be set here.
                section.get_mut().remove("secrets");
                self.section::<Section>(section, &key)?;
            }
        }
        applying.sort_by(|a, b| a.0.cmp(&b.0));

        let mut sections = Vec::new();
        let mut references = Vec::new();
        let mut layout = Layout::default();
        for (folder, key, mut table) in applying {
            self.expand_all(table.get_mut(), &key)?;
            let mut section: Section = self.section(table, &key)?;
            self.lay_out(&section, &key, folder.as_deref().unwrap_or(workspace), &mut layout)?;
            let policy = &mut section.policy;
            for rule in policy.allow.iter_mut().chain(&mut policy.ask).chain(&mut policy.deny) {
                rule.0.base.clone_from(&folder);
            }
            references.extend(section.references().map(|(list, name)| {
                (name.get_ref().clone(), self.place(Some(name.span()), &format!("{key}{list}")))
            }));
            sections.push(section);
        }
        if layout.guest_root.is_some() {
            // A project's folder is on this machine, and its rules are about the guest's files.
            for Section { policy, .. } in &mut sections {
                let rules = policy.allow.iter_mut().chain(&mut policy.ask).chain(&mut policy.deny);
                for rule in rules {
                    rule.0.base = None;
                }
            }
        }
        Ok((sections, references, layout))
    }

    fn lay_out(
        &self,
        section: &Section,
        key: &str,
        base: &Path,
        layout: &mut Layout,
    ) -> Result<()> {
        let at_key = |error: Error, span, name| {
            self.error(Some(span), &format!("{key}{name}"), error.message())
        };
        let mounts = section.mount.iter().map(|keys| {
            keys.get_ref().open(base).map_err(|error| at_key(error, keys.span(), "mount"))
        });
        layout.add(mounts.collect::<Result<_>>()?);
        #[cfg(feature = "guest")]
        if let Some(guest) = &section.guest {
            layout.guest_root = Some(guest.0.root.clone());
        }
        if let Some(cwd) = &section.cwd {
            let base = layout.guest_root.as_deref().unwrap_or(base);
            let found = path::absolute(base, cwd.get_ref());
            layout.cwd = Some(found.map_err(|error| at_key(error, cwd.span(), "cwd"))?);
        }
        Ok(())
    }

    /// Reads a file that has no `[project]` sections.
    pub(super) fn read_whole<T: DeserializeOwned>(&self) -> Result<T> {
        let mut top = DeTable::parse(self.text)
            .map_err(|error| self.error(error.span(), "", error.message()))?;
        self.expand_all(top.get_mut(), "")?;
        self.section(top, "")
    }

    fn table(&self, value: Spanned<DeValue<'a>>) -> Result<Spanned<DeTable<'a>>, Range<usize>> {
        match (value.span(), value.into_inner()) {
            (span, DeValue::Table(table)) => Ok(Spanned::new(span, table)),
            (span, _) => Err(span),
        }
    }

    fn section<T: DeserializeOwned>(&self, table: Spanned<DeTable<'a>>, prefix: &str) -> Result<T> {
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

    fn expand_all(&self, table: &mut DeTable<'a>, prefix: &str) -> Result<()> {
        table.iter_mut().try_for_each(|(name, value)| {
            self.expand_value(value, &format!("{prefix}{}", name.get_ref()))
        })
    }

    fn expand_value(&self, value: &mut Spanned<DeValue<'a>>, key: &str) -> Result<()> {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) => {
                *text =
                    expand(text).map_err(|problem| self.error(Some(span), key, &problem))?.into()
            }
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.expand_value(item, key))?
            }
            DeValue::Table(table) => self.expand_all(table, &format!("{key}."))?,
            _ => {}
        }
        Ok(())
    }

    fn place(&self, span: Option<Range<usize>>, key: &str) -> String {
        let before =
            &self.text.as_bytes()[..span.map_or(0, |span| span.start).min(self.text.len())];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        match key.trim_end_matches('.') {
            "" => format!("{}, line {line}", self.file.display()),
            key => format!("{}, line {line}, `{key}`", self.file.display()),
        }
    }

    fn error(&self, span: Option<Range<usize>>, key: &str, problem: &str) -> Error {
        Error::invalid(format!(
            "{}: {}.",
            self.place(span, key),
            problem.trim_end().trim_end_matches('.')
        ))
    }
}

/// Replaces each `${NAME}` with that environment variable. `$${` stands for `${`.
fn expand(text: &str) -> Result<String, String> {
    expand_with(text, variable)
}

pub(super) fn expand_with(
    text: &str,
    variable: impl Fn(&str) -> Result<String, String>,
) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (name, after) = after.split_once('}').ok_or("`${` has no closing `}`")?;
        expanded.extend([before, &variable(name)?]);
        rest = after;
    }
    Ok(expanded + rest)
}

pub(super) fn variable(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
}
