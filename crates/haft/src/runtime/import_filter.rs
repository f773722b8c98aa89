//! Choosing among imported tools, whose names are not known until their servers have started.

use crate::{Error, Result, Spec};

/// The group of every imported tool.
pub(crate) const IMPORTED: &str = "mcp";

/// The part of a runtime's `include` and `exclude` that is about imported tools.
#[derive(Default)]
pub(super) struct ImportFilter {
    servers: Vec<String>,
    /// Whole names, and beginnings of names with a `*` after them.
    include: Vec<String>,
    exclude: Vec<String>,
    pub(super) calls_unlisted: bool,
}

impl ImportFilter {
    pub(super) fn new(servers: Vec<String>, calls_unlisted: bool) -> Result<ImportFilter> {
        for (index, server) in servers.iter().enumerate() {
            if servers[..index].iter().any(|other| other.eq_ignore_ascii_case(server)) {
                let problem = format!("Two MCP servers are named `{server}`. Rename one.");
                return Err(Error::invalid(problem));
            }
        }
        Ok(ImportFilter { servers, calls_unlisted, ..ImportFilter::default() })
    }

    /// Whether `name` is that of the group, or one that an imported tool could have.
    pub(super) fn could_be(&self, name: &str) -> bool {
        let is_server = |name: &str| self.servers.iter().any(|server| server == name);
        (name == IMPORTED && !self.servers.is_empty())
            || name.split_once("__").is_some_and(|(server, _)| is_server(server))
    }

    /// What `name` selects of the imported tools. A server's bare name yields to a tool or group
    /// of the runtime's own, since servers are often called `git` or `fetch`.
    pub(super) fn pattern(&self, name: &str, own: &[&Spec]) -> Option<String> {
        if own.iter().any(|spec| spec.answers_to(name)) {
            None
        } else if self.could_be(name) {
            Some(if name == IMPORTED { "*" } else { name }.to_owned())
        } else {
            self.servers.iter().any(|server| server == name).then(|| format!("{name}__*"))
        }
    }

    /// Takes the names of imported tools out of the two lists.
    pub(super) fn take(
        &mut self,
        include: &mut Vec<String>,
        exclude: &mut Vec<String>,
        own: &[&Spec],
    ) -> Result<()> {
        let takes_all = include.is_empty() || include.iter().any(|name| name == "all");
        let drops_all = exclude.iter().any(|name| name == "all");
        let [mut included, mut excluded] = [include, exclude].map(|names| {
            let patterns: Vec<String> =
                names.iter().filter_map(|name| self.pattern(name, own)).collect();
            names.retain(|name| self.pattern(name, own).is_none());
            patterns
        });
        if let Some(both) = included.iter().find(|pattern| excluded.contains(pattern)) {
            return Err(Error::invalid(format!("`{both}` is both included and excluded.")));
        }
        if takes_all {
            included.push("*".to_owned());
        }
        if drops_all {
            excluded.push("*".to_owned());
        }
        self.include = included;
        self.exclude = excluded;
        Ok(())
    }

    /// Whether the tool is included by its own name, which says more than any pattern.
    pub(super) fn names(&self, tool: &str) -> bool {
        self.include.iter().any(|name| name == tool)
    }

    pub(super) fn has(&self, tool: &str) -> bool {
        let matches = |pattern: &String| {
            pattern.strip_suffix('*').map_or(pattern == tool, |start| tool.starts_with(start))
        };
        self.names(tool) || (self.include.iter().any(matches) && !self.exclude.iter().any(matches))
    }
}
