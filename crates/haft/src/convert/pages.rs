//! The `pages` argument.

use std::{borrow::Cow, fmt, ops::RangeInclusive};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::wording::clip;

/// Pages as a model names them: `3`, `10-14`, `10-`, `1, 4-6`, or a sheet's name.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Pages(String);

impl Pages {
    /// For a model, the empty string means the same as none.
    pub(crate) fn given(pages: &Option<Pages>) -> Option<&Pages> {
        pages.as_ref().filter(|pages| !matches!(pages.as_str(), "" | "all"))
    }

    pub(super) fn as_str(&self) -> &str {
        self.0.trim()
    }

    /// The numbers, from 1, or `None` if it is not numbers. An open end is `usize::MAX`.
    pub(crate) fn ranges(&self) -> Option<Vec<RangeInclusive<usize>>> {
        self.as_str().trim_matches(['[', ']']).split([',', ';']).map(range).collect()
    }
}

fn range(text: &str) -> Option<RangeInclusive<usize>> {
    let text = text.replace("..", "-").replace(" to ", "-");
    let (first, last) = text.split_once(['-', '–', '—', ':']).unwrap_or((&text, &text));
    let first = first.trim().parse().ok()?;
    let last = match last.trim() {
        "" | "end" => usize::MAX,
        number => number.parse().ok()?,
    };
    (1..=last).contains(&first).then_some(first..=last)
}

impl From<usize> for Pages {
    fn from(number: usize) -> Pages {
        Pages(number.to_string())
    }
}

impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", clip(self.as_str(), 60))
    }
}

impl JsonSchema for Pages {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
