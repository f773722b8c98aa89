//! From a server's list of tools to tools of ours.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use globset::{Glob, GlobSet};
use serde_json::{Value, json};

use super::{
    Upstream,
    connection::Connection,
    inbox::{Fault, METHOD_NOT_FOUND},
    names::Names,
    server::Server,
    tool::Imported,
};
use crate::{
    Error, Result, SharedTool,
    wording::{clip, size},
};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 5000;

/// Bytes of one tool's definition.
const MAX_DEFINITION: usize = 256 << 10;

/// Bytes of one list, and of all the different definitions that a server has ever had. Runtimes
/// keep those, so each counts as at least [`MIN_WEIGHT`].
const MAX_BYTES: usize = 32 << 20;
const MIN_WEIGHT: usize = 1 << 10;

pub(super) struct Listed {
    pub(super) definitions: Vec<Value>,
    /// How long the server says that the list holds.
    pub(super) lifetime: Option<Duration>,
}

pub(super) async fn fetch(connection: &Connection) -> Result<Listed> {
    let mut listed = Listed { definitions: Vec::new(), lifetime: None };
    let mut params = json!({});
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let mut page = match connection.request("tools/list", params).await {
            Err(Fault::Refused { code: METHOD_NOT_FOUND, .. }) => return Ok(listed),
            page => page?,
        };
        bytes += page.to_string().len();
        let Some(Value::Array(tools)) = page.get_mut("tools").map(Value::take) else {
            return Err(Error::failed("its answer to `tools/list` has no list of tools."));
        };
        listed.definitions.extend(tools);
        listed.lifetime = page["ttlMs"].as_u64().map(Duration::from_millis);
        if listed.definitions.len() > MAX_TOOLS || bytes > MAX_BYTES {
            let most = size(MAX_BYTES);
            return Err(Error::limit(format!("it lists over {MAX_TOOLS} tools, or over {most}.")));
        }
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => params = json!({"cursor": cursor}),
            None => return Ok(listed),
        }
    }
    Err(Error::limit(format!("its list of tools goes on for over {MAX_PAGES} pages.")))
}

/// Makes one server's tools, and gives the same tool for the same definition.
pub(super) struct Importer {
    include: Option<GlobSet>,
    exclude: GlobSet,
    made: HashMap<blake3::Hash, SharedTool>,
    bytes: usize,
}

impl Importer {
    pub(super) fn new(server: &Upstream) -> Result<Importer> {
        let compile = |globs: &Vec<String>| {
            let globs: Result<Vec<Glob>, _> = globs.iter().map(|glob| Glob::new(glob)).collect();
            globs.and_then(GlobSet::new).map_err(|error| Error::invalid(format!("{error}.")))
        };
        Ok(Importer {
            include: server.include.as_ref().map(compile).transpose()?,
            exclude: compile(&server.exclude)?,
            made: HashMap::new(),
            bytes: 0,
        })
    }

    /// The tools, and a sentence on each definition that is of no use.
    pub(super) fn import(
        &mut self,
        server: &Arc<Server>,
        definitions: &[Value],
    ) -> (Vec<SharedTool>, Vec<String>) {
        let mut names = Names::new(&server.name, definitions.iter().map(name_of));
        let mut tools = Vec::new();
        let mut set_aside = Vec::new();
        let mut seen = HashSet::new();
        for definition in definitions {
            let their_name = name_of(definition);
            let is_included = self.include.as_ref().is_none_or(|globs| globs.is_match(their_name));
            if !is_included || self.exclude.is_match(their_name) {
                continue;
            }
            let tool = match their_name {
                "" => Err(Error::invalid("it has no name.")),
                _ if !seen.insert(their_name) => Err(Error::invalid("it is listed a second time.")),
                _ => self.make(server, names.give(their_name), definition),
            };
            match tool {
                Ok(tool) => tools.push(tool),
                Err(error) => set_aside.push(format!(
                    "`{}`: {}",
                    clip(their_name, 80),
                    clip(error.message(), 300)
                )),
            }
        }
        (tools, set_aside)
    }

    fn make(
        &mut self,
        server: &Arc<Server>,
        name: String,
        definition: &Value,
    ) -> Result<SharedTool> {
        let text = format!("{name}{definition}");
        let key = blake3::hash(text.as_bytes());
        let weight = text.len().max(MIN_WEIGHT);
        if let Some(tool) = self.made.get(&key) {
            return Ok(tool.clone());
        }
        if weight > MAX_DEFINITION {
            return Err(Error::limit(format!("its definition is over {}.", size(MAX_DEFINITION))));
        }
        if self.bytes + weight > MAX_BYTES {
            return Err(Error::limit("the server has changed its tools too often. Restart haft."));
        }
        let tool = SharedTool::new(Imported::new(server, name, definition)?);
        self.bytes += weight;
        self.made.insert(key, tool.clone());
        Ok(tool)
    }
}

pub(super) fn name_of(definition: &Value) -> &str {
    definition["name"].as_str().unwrap_or_default()
}
