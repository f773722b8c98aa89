//! Fetching one of a server's lists, a page at a time.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{
    connection::Connection,
    inbox::{Fault, METHOD_NOT_FOUND},
};
use crate::{Error, Result, wording::size};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 5000;
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::mcp) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    fn method(self) -> &'static str {
        match self {
            List::Tools => "tools/list",
            List::Prompts => "prompts/list",
            List::Resources => "resources/list",
            List::Templates => "resources/templates/list",
        }
    }

    /// The field of a page that has the items.
    fn field(self) -> &'static str {
        match self {
            List::Templates => "resourceTemplates",
            list => list.capability(),
        }
    }

    pub(super) fn capability(self) -> &'static str {
        match self {
            List::Tools => "tools",
            List::Prompts => "prompts",
            List::Resources | List::Templates => "resources",
        }
    }

    /// The field that names an item.
    pub(super) fn key(self) -> &'static str {
        match self {
            List::Tools | List::Prompts => "name",
            List::Resources => "uri",
            List::Templates => "uriTemplate",
        }
    }
}

#[derive(Default)]
pub(super) struct Listed {
    pub(super) items: Vec<Value>,
    /// How long the server says that the list holds.
    pub(super) lifetime: Option<Duration>,
}

pub(super) async fn fetch(connection: &Connection, list: List) -> Result<Listed> {
    let method = list.method();
    let field = list.field();
    let mut listed = Listed::default();
    let mut cursors = HashSet::new();
    let mut params = json!({});
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let mut page = match connection.request(method, params.clone()).await {
            Err(Fault::Refused { code: METHOD_NOT_FOUND, .. }) => return Ok(listed),
            // It meant that there was no more.
            Err(Fault::Refused { .. }) if params["cursor"] == "" => return Ok(listed),
            page => page?,
        };
        bytes += page.to_string().len();
        let Some(Value::Array(mut items)) = page.get_mut(field).map(Value::take) else {
            return Err(Error::failed(format!("its answer to `{method}` has no list of {field}.")));
        };
        // Only from 2026-07-28 on is an empty cursor one like any other.
        let cursor =
            page["nextCursor"].as_str().filter(|it| connection.is_modern() || !it.is_empty());
        let is_repeat = cursor.is_some_and(|cursor| !cursors.insert(cursor.to_owned()));
        if is_repeat {
            let known: HashSet<&Value> = listed.items.iter().collect();
            items.retain(|item| !known.contains(item));
        }
        listed.items.extend(items);
        listed.lifetime = page["ttlMs"].as_u64().map(Duration::from_millis);
        if list == List::Tools && listed.items.len() > MAX_TOOLS {
            return Err(Error::limit(format!("it lists over {MAX_TOOLS} tools.")));
        }
        if bytes > MAX_BYTES {
            return Err(Error::limit(format!("its list of {field} is over {}.", size(MAX_BYTES))));
        }
        match cursor {
            Some(cursor) if !is_repeat => params = json!({"cursor": cursor}),
            _ => return Ok(listed),
        }
    }
    Err(Error::limit(format!("its list of {field} goes on for over {MAX_PAGES} pages.")))
}
