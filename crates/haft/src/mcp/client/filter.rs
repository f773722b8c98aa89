//! A server's `include` and `exclude`.

use globset::{GlobBuilder, GlobMatcher};

use crate::{
    Error, Result,
    wording::{clip, same_name},
};

/// Chooses among a server's tools, by its own names for them.
pub(super) struct Filter {
    /// With `None`, every tool is included.
    include: Option<Vec<Pattern>>,
    exclude: Vec<Pattern>,
}

/// A glob for which letter case and the way of joining words do not count: `Drop`, `drop-table` and
/// `dropT*` match `drop`, `drop_table` and `drop.table`.
struct Pattern {
    text: String,
    as_written: GlobMatcher,
    /// For names that are in [`snake_case`] too.
    by_words: GlobMatcher,
}

impl Filter {
    pub(super) fn new(include: Option<&[String]>, exclude: &[String]) -> Result<Filter> {
        let compile = |globs: &[String]| -> Result<Vec<Pattern>> {
            globs.iter().map(|glob| Pattern::new(glob)).collect()
        };
        Ok(Filter { include: include.map(compile).transpose()?, exclude: compile(exclude)? })
    }

    /// Says for each of a server's tools whether it is kept, and gives a warning for each pattern
    /// that matches none of them.
    pub(super) fn apply(&self, tools: &[&str]) -> (Vec<bool>, Vec<String>) {
        let mut kept = vec![self.include.is_none(); tools.len()];
        let mut unmatched = Vec::new();
        let include = self.include.as_deref().unwrap_or_default();
        for (key, patterns, keep) in [("include", include, true), ("exclude", &self.exclude, false)]
        {
            for pattern in patterns {
                let found = pattern.find(tools);
                if found.is_empty() {
                    let text = clip(&pattern.text, 80);
                    unmatched
                        .push(format!("`{key}` has `{text}`, which matches none of its tools."));
                }
                for index in found {
                    kept[index] = keep;
                }
            }
        }
        (kept, unmatched)
    }
}

impl Pattern {
    fn new(text: &str) -> Result<Pattern> {
        let compile = |glob: &str| match GlobBuilder::new(glob).case_insensitive(true).build() {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(Error::invalid(format!("{error}."))),
        };
        let as_written = compile(text)?;
        // In `[a-z]`, neither the `-` nor a change of case joins words.
        let by_words =
            if text.contains('[') { as_written.clone() } else { compile(&snake_case(text))? };
        Ok(Pattern { text: text.to_owned(), as_written, by_words })
    }

    /// The places of the tools that it matches. A tool's exact name means that tool alone, so that
    /// two whose names are alike can still be told apart.
    fn find(&self, tools: &[&str]) -> Vec<usize> {
        let is_exact = tools.contains(&self.text.as_str());
        let matches = |tool: &str| {
            if is_exact {
                return tool == self.text;
            }
            same_name(tool, &self.text)
                || self.as_written.is_match(tool)
                || self.by_words.is_match(snake_case(tool))
        };
        (0..tools.len()).filter(|&index| matches(tools[index])).collect()
    }
}

/// Puts `_` between the words of a name, however they were joined.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(if "-. /:".contains(c) { '_' } else { c.to_ascii_lowercase() });
        follows_lower_case = c.is_ascii_lowercase() || c.is_ascii_digit();
    }
    snake
}
