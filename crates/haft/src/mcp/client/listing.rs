//! From a server's list of tools to tools of ours.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Upstream,
    filter::Filter,
    names::Names,
    server::{Report, Server},
    tool::Imported,
};
use crate::{
    Error, Result, SharedTool,
    wording::{clip, size},
};

/// Bytes of one tool's definition.
const MAX_DEFINITION: usize = 256 << 10;

/// Bytes of all the different definitions that a server has ever had. Runtimes keep those, so each
/// counts as at least [`MIN_WEIGHT`].
const MAX_BYTES: usize = 32 << 20;
const MIN_WEIGHT: usize = 1 << 10;

/// What a gateway passes on besides tools. Rules and choices know them as `server__resources`.
const RELAYED: [&str; 2] = ["prompts", "resources"];

/// Makes one server's tools, and gives the same tool for the same definition.
pub(super) struct Importer {
    filter: Filter,
    /// Every tool so far, by the digest of its name and its definition.
    made: HashMap<blake3::Hash, SharedTool>,
    /// What those weigh together, which is never over [`MAX_BYTES`].
    bytes: usize,
}

pub(super) struct Import {
    pub(super) tools: Vec<SharedTool>,
    pub(super) report: Report,
}

impl Importer {
    pub(super) fn new(settings: &Upstream) -> Result<Importer> {
        let filter = Filter::new(settings.include.as_deref(), &settings.exclude)?;
        Ok(Importer { filter, made: HashMap::new(), bytes: 0 })
    }

    pub(super) fn import(&mut self, server: &Arc<Server>, definitions: &[Value]) -> Import {
        let their_names: Vec<&str> = definitions.iter().map(name_of).collect();
        // The filter chooses among these as if they were two more tools.
        let (mut kept, unmatched) = self.filter.apply(&[&their_names, &RELAYED[..]].concat());
        let mut names = Names::new(&server.name, their_names.into_iter());
        let mut tools = Vec::new();
        let mut report = Report { unmatched, ..Report::default() };
        for (capability, is_kept) in RELAYED.into_iter().zip(kept.split_off(definitions.len())) {
            report.listed.push(names.plain(capability));
            report.relayed.extend(is_kept.then_some(capability));
        }
        let mut seen = HashSet::new();
        for (definition, is_kept) in definitions.iter().zip(kept) {
            let their_name = name_of(definition);
            report.listed.push(names.plain(their_name));
            if !is_kept {
                continue;
            }
            let tool = match their_name {
                "" => Err(Error::invalid("it has no name.")),
                _ if !seen.insert(their_name) => Err(Error::invalid("it is listed a second time.")),
                _ => self.make(server, names.give(their_name), definition),
            };
            match tool {
                Ok(tool) => tools.push(tool),
                Err(error) => {
                    let why = clip(error.message(), 300);
                    report.set_aside.push(format!("`{}`: {why}", clip(their_name, 80)));
                }
            }
        }
        report.imported = tools.iter().map(|tool| tool.spec().name().to_owned()).collect();
        report.listed.extend_from_slice(&report.imported);
        Import { tools, report }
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
        let tool = SharedTool::new(Imported::new(server, name, name_of(definition), definition)?);
        self.bytes += weight;
        self.made.insert(key, tool.clone());
        Ok(tool)
    }
}

fn name_of(definition: &Value) -> &str {
    definition["name"].as_str().unwrap_or_default()
}
