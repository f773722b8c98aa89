//! The top of a config file and its `[project]` sections, and which of them apply to a workspace.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Config, document::Document, mounts::Layout, section::Section, variables::expand};
use crate::{Error, Result, call::path};

/// The top of the file, or a `[project]` section.
struct Scope<'a> {
    /// The project's real path.
    folder: Option<PathBuf>,
    /// What the names of its keys start with, in an error.
    key: String,
    table: Spanned<DeTable<'a>>,
}

/// Checks every section, and keeps those that apply to `workspace`.
pub(super) fn read(document: &Document<'_>, workspace: &Path) -> Result<Config> {
    let mut sections = Vec::new();
    let mut references = Vec::new();
    let mut layout = Layout::default();
    for Scope { folder, key, table } in scopes(document, workspace)? {
        let mut section: Section = document.decode(table, &key)?;
        lay_out(document, &section, &key, folder.as_deref().unwrap_or(workspace), &mut layout)?;
        for (span, rule) in section.policy.rules_mut() {
            rule.origin = Some(document.place(Some(span), &rule.text));
            rule.base.clone_from(&folder);
        }
        for (list, name) in section.references() {
            let place = document.place(Some(name.span()), &format!("{key}{list}"));
            references.push((name.get_ref().clone(), place));
        }
        sections.push(section);
    }
    if layout.guest_root.is_some() {
        // A project's folder is on this machine, and its rules are about the guest's files.
        for (_, rule) in sections.iter_mut().flat_map(|section| section.policy.rules_mut()) {
            rule.base = None;
        }
    }
    Ok(Config { file: document.file.to_owned(), sections, references, layout })
}

/// The scopes that hold `workspace`, outermost first. The others are only checked.
fn scopes<'a>(document: &Document<'a>, workspace: &Path) -> Result<Vec<Scope<'a>>> {
    let mut top = document.parse()?;
    let projects = top.get_mut().remove("project");
    let mut applying = vec![Scope { folder: None, key: String::new(), table: top }];
    let not_tables =
        |span| document.error(Some(span), "project", "write `[project.\"/path/to/it\"]`");
    let projects = projects.map(|projects| as_table(projects).map_err(not_tables)).transpose()?;

    for (name, section) in projects.map(Spanned::into_inner).into_iter().flatten() {
        let key = format!("project.{:?}.", name.get_ref());
        let mut section = as_table(section).map_err(not_tables)?;
        if let Some(serve) = section.get_ref().get("serve") {
            let problem = "one server has all the projects, so write `[serve]` at the top";
            return Err(document.error(Some(serve.span()), &format!("{key}serve"), problem));
        }
        let folder = expand(name.get_ref())
            .map_err(|problem| document.error(Some(name.span()), &key, &problem))?;
        if !folder.starts_with(['/', '~']) {
            return Err(document.error(
                Some(name.span()),
                &key,
                "a project's path starts with `/` or `~/`",
            ));
        }
        let folder = path::real(&path::absolute(workspace, folder.as_ref())?);
        if path::within(&folder, workspace) {
            applying.push(Scope { folder: Some(folder), key, table: section });
        } else if document.expand_all(section.get_mut(), &key).is_ok() {
            // Another project's variables need not be set here.
            section.get_mut().remove("secrets");
            document.deserialize::<Section>(section, &key)?;
        }
    }
    applying.sort_by(|a, b| a.folder.cmp(&b.folder));
    Ok(applying)
}

fn lay_out(
    document: &Document<'_>,
    section: &Section,
    key: &str,
    base: &Path,
    layout: &mut Layout,
) -> Result<()> {
    let at_key = |error: Error, span, name| {
        document.error(Some(span), &format!("{key}{name}"), error.message())
    };
    let mounts = section
        .mount
        .iter()
        .map(|keys| keys.get_ref().open(base).map_err(|error| at_key(error, keys.span(), "mount")));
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

fn as_table<'a>(value: Spanned<DeValue<'a>>) -> Result<Spanned<DeTable<'a>>, Range<usize>> {
    match (value.span(), value.into_inner()) {
        (span, DeValue::Table(table)) => Ok(Spanned::new(span, table)),
        (span, _) => Err(span),
    }
}
