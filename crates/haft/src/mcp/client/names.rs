//! Names that every provider accepts, for servers and tools that are called anything at all.

use std::collections::HashSet;

use crate::{Error, Result};

/// The longest name that every provider takes.
const MAX_NAME: usize = 64;

/// How much of a digest keeps a changed name apart from the others.
const TAG_DIGITS: usize = 8;

/// So that at least half of a name is left for the tool.
const MAX_SERVER: usize = 30;

/// The part before the `__`. It holds no `__` itself, so no two servers can make the same name.
pub(super) fn server(name: &str) -> Result<String> {
    let portable = portable(name);
    let words: Vec<&str> = portable.split('_').filter(|word| !word.is_empty()).collect();
    let mut short = words.join("_");
    if name.trim().is_empty() {
        return Err(Error::invalid("it needs a name."));
    }
    if !short.starts_with(|c: char| c.is_ascii_alphabetic()) {
        short.insert_str(0, "mcp-");
    }
    Ok(if short.len() > MAX_SERVER || words.is_empty() {
        tagged(&short, name, MAX_SERVER)
    } else {
        short
    })
}

/// Names a server's tools. A name that needs no change never loses its place to one that does.
pub(super) struct Names<'a> {
    server: &'a str,
    /// In lower case, which is how rules compare them.
    taken: HashSet<String>,
    /// The names that are kept for the tools which need no change, also in lower case.
    unchanged: HashSet<String>,
}

impl<'a> Names<'a> {
    pub(super) fn new<'b>(server: &'a str, tools: impl Iterator<Item = &'b str>) -> Names<'a> {
        let unchanged = tools.filter(|tool| portable(tool) == *tool);
        let unchanged = unchanged.map(|tool| format!("{server}__{tool}").to_lowercase()).collect();
        Names { server, taken: HashSet::new(), unchanged }
    }

    /// The name that a tool gets unless that is too long or is taken.
    pub(super) fn plain(&self, tool: &str) -> String {
        format!("{}__{}", self.server, portable(tool))
    }

    pub(super) fn give(&mut self, tool: &str) -> String {
        let plain = self.plain(tool);
        let key = plain.to_lowercase();
        let yields = portable(tool) != tool && self.unchanged.contains(&key);
        if plain.len() <= MAX_NAME && !yields && self.taken.insert(key) {
            return plain;
        }
        tagged(&plain, tool, MAX_NAME)
    }
}

fn portable(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

/// The start of `name` and a digest of `original`, in `room` characters.
fn tagged(name: &str, original: &str, room: usize) -> String {
    let digest = blake3::hash(original.as_bytes()).to_hex();
    format!("{}-{}", &name[..name.len().min(room - TAG_DIGITS - 1)], &digest[..TAG_DIGITS])
}
