//! The templates of `[[pipeline]]`, such as `grep -c {{ data.title | shell }} notes.txt`.
//!
//! A template is parsed once, with the config file, and fills one string of the arguments. What is
//! put into it is never parsed again, as a template or as JSON. A general engine would render the
//! arguments as one text, and leave each quote for the author to remember.

mod placeholder;
mod quoting;

use serde_json::Value;

pub(super) use self::placeholder::Scope;
use self::placeholder::{Filter, Placeholder};
use crate::{Error, Result, tools::Flow, wording::size};

/// The most text that one template may give.
const MAX_BYTES: usize = 32 << 20;

/// What a string will be read as, which decides what may be put into it as it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Text,
    Command,
    Url,
}

pub(super) struct Template {
    /// Each placeholder, with the text before it.
    placeholders: Vec<(String, Placeholder)>,
    tail: String,
}

impl Template {
    /// `{{{{` stands for `{{`.
    pub(super) fn parse(text: &str, usage: Use, scope: &Scope<'_>) -> Result<Template> {
        let mut placeholders = Vec::new();
        let mut literal = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("{{") {
            literal += before;
            if let Some(after) = after.strip_prefix("{{") {
                literal += "{{";
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once("}}").ok_or_else(|| {
                Error::invalid("`{{` has no closing `}}`. For the braces themselves write `{{{{`.")
            })?;
            placeholders.push((std::mem::take(&mut literal), Placeholder::parse(inside, scope)?));
            rest = after;
        }
        let template = Template { placeholders, tail: literal + rest };
        template.check(usage)?;
        Ok(template)
    }

    /// Refuses a placeholder through which a value could become more than a value.
    fn check(&self, usage: Use) -> Result<()> {
        let mut line = String::new();
        for (before, placeholder) in &self.placeholders {
            line += before;
            let problem = match (usage, placeholder.filters.last()) {
                (_, Some(Filter::Shell)) if !quoting::is_bare(&line) => Some(
                    "`shell` adds its own quotes, so it cannot be inside others, or after a \
                     comment, a here-document, backquotes, `${`, `$'`, `((`, `[` or `>&`. Set a \
                     variable at the start of the command, and use that.",
                ),
                (_, Some(Filter::Value)) if self.only().is_none() => {
                    Some("with `value`, the string can hold nothing else.")
                }
                (_, Some(Filter::Raw)) | (Use::Text, _) => None,
                (Use::Command, Some(Filter::Shell)) | (Use::Url, Some(Filter::Url)) => None,
                (Use::Command, _) => {
                    Some("in a command, end it with `| shell`, or `| raw` to run it as code.")
                }
                (Use::Url, _) if self.only().is_some() => None,
                (Use::Url, _) => {
                    Some("in a URL, end it with `| url`, or `| raw` to leave it as is.")
                }
            };
            if let Some(problem) = problem {
                return Err(Error::invalid(problem).about(placeholder));
            }
            line += "word";
        }
        Ok(())
    }

    /// Makes sure that it gives text. An object in place of a main argument would be all of them.
    pub(super) fn into_text(self) -> Result<Template> {
        match self.only().filter(|placeholder| placeholder.filters.contains(&Filter::Value)) {
            Some(placeholder) => {
                Err(Error::invalid("name the argument, in a table.").about(placeholder))
            }
            None => Ok(self),
        }
    }

    /// The placeholder, if the template is nothing else.
    fn only(&self) -> Option<&Placeholder> {
        match (&self.placeholders[..], &*self.tail) {
            ([(before, placeholder)], "") if before.is_empty() => Some(placeholder),
            _ => None,
        }
    }

    /// Gives `None` if it stands for just an optional argument that was left out.
    pub(super) fn fill(&self, flow: &Flow) -> Result<Option<Value>> {
        match self.only() {
            Some(placeholder) if placeholder.is_absent_argument(flow) => return Ok(None),
            Some(placeholder) if placeholder.filters.contains(&Filter::Value) => {
                return placeholder.value(flow).map(Some);
            }
            _ => {}
        }
        let mut text = String::new();
        for (before, placeholder) in &self.placeholders {
            text += before;
            let value = placeholder.text(flow)?;
            // No encoding keeps a server from reading these as a move to another folder.
            if placeholder.filters.contains(&Filter::Url)
                && matches!(&*value, "." | "..")
                && !text.contains('?')
            {
                return Err(Error::invalid(format!("`{value}` cannot be part of a path."))
                    .about(placeholder));
            }
            if text.len() + value.len() > MAX_BYTES {
                let most = size(MAX_BYTES);
                return Err(
                    Error::limit(format!("the text would be over {most}.")).about(placeholder)
                );
            }
            text += &value;
        }
        Ok(Some((text + &self.tail).into()))
    }
}
