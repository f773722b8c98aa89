//! The YAML at the top of a `SKILL.md`.

use std::collections::HashMap;

use yaml_rust2::{
    ScanError,
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use crate::{Error, Result};

/// The top-level keys whose values are scalars.
pub(super) struct FrontMatter {
    fields: HashMap<String, String>,
}

impl FrontMatter {
    pub(super) fn parse(yaml: &str) -> Result<FrontMatter> {
        // Text that is copied from a web page has no-break spaces, which YAML takes for letters.
        let yaml = &yaml.replace('\u{a0}', " ");
        let error = match scalars(yaml) {
            Ok(fields) => return Ok(FrontMatter { fields }),
            Err(error) => error,
        };
        if let Ok(fields) = scalars(&as_prose(yaml)) {
            return Ok(FrontMatter { fields });
        }
        // The first error is the one about the text as it was written.
        let problem = error.info();
        let line = error.marker().line() + 1;
        Err(Error::invalid(format!("its front matter is not YAML: {problem}. See line {line}.")))
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// A value that was read as prose still has its comment.
    pub(super) fn is_true(&self, key: &str) -> bool {
        let word = self.get(key).and_then(|value| value.split_whitespace().next());
        word.is_some_and(|word| {
            ["true", "yes", "on"].iter().any(|it| word.eq_ignore_ascii_case(it))
        })
    }
}

/// It goes by events and builds no tree, so neither nesting nor aliases can make the work grow.
fn scalars(yaml: &str) -> Result<HashMap<String, String>, ScanError> {
    let mut parser = Parser::new_from_str(yaml);
    let mut depth = 0;
    // Keys and values in turn, with `None` for whatever is not text.
    let mut nodes: Vec<Option<String>> = Vec::new();
    let mut anchors = HashMap::new();
    loop {
        let (event, _) = parser.next_token()?;
        let node = match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                None
            }
            Event::Scalar(text, TScalarStyle::Plain, ..) if text == "~" || text == "null" => None,
            Event::Scalar(text, _, anchor, _) => {
                anchors.insert(anchor, text.clone());
                Some(text)
            }
            Event::Alias(anchor) if depth == 1 => anchors.get(&anchor).cloned(),
            Event::Alias(_) => None,
            _ => continue,
        };
        if depth == 1 {
            nodes.push(node);
        }
    }
    let mut fields = HashMap::new();
    for pair in nodes.chunks(2) {
        if let [Some(key), Some(value)] = pair {
            fields.insert(key.clone(), value.clone());
        }
    }
    Ok(fields)
}

/// Makes each unquoted top-level value a block of text. `description: Use when: …` and
/// `argument-hint: [file] [line]` are not YAML, but other agents load them, so people write them.
fn as_prose(yaml: &str) -> String {
    let rewrite = |line: &str| match line.split_once(": ").map(|(key, rest)| (key, rest.trim())) {
        Some((key, value))
            if key.starts_with(char::is_alphabetic)
                && !value.is_empty()
                && !value.starts_with(['"', '\'', '|', '>']) =>
        {
            format!("{key}: >-\n {value}\n")
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(rewrite).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_read_as_people_write_it() {
        let is_true = |yaml: &str| FrontMatter::parse(yaml).unwrap().is_true("a");
        assert!(
            ["a: True", "a: 'true'", "a: yes", "b: c: d\na: true # why"].into_iter().all(is_true)
        );
        assert!(!["a: false # true", "b: true", "a:"].into_iter().any(is_true));
    }
}
