//! What a paragraph's style says about its part in the document.

use std::collections::HashMap;

use crate::office::xml::Element;

/// How many styles are followed from one to its base. They may form a loop.
const MAX_ANCESTORS: usize = 32;
/// The outline level of text that is not a heading.
const BODY_TEXT: usize = 9;

/// Each is `None` if it is left to the style, or to the style's base.
#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    /// From 0.
    outline_level: Option<usize>,
    pub(super) list: Option<u32>,
    pub(super) list_level: Option<usize>,
    /// How deep a style such as List Bullet 2 looks. It has a list of its own, of one level.
    pub(super) indent: Option<usize>,
    pub(super) starts_page: Option<bool>,
}

impl Properties {
    fn read(element: &Element<'_>) -> Properties {
        Properties {
            outline_level: element.child("outlineLvl").and_then(|it| it.number("val")),
            list: element.at(&["numPr", "numId"]).and_then(|it| it.number("val")),
            list_level: element.at(&["numPr", "ilvl"]).and_then(|it| it.number("val")),
            indent: None,
            starts_page: element.switch("pageBreakBefore"),
        }
    }

    fn or(self, base: Properties) -> Properties {
        Properties {
            outline_level: self.outline_level.or(base.outline_level),
            list: self.list.or(base.list),
            list_level: self.list_level.or(base.list_level),
            indent: self.indent.or(base.indent),
            starts_page: self.starts_page.or(base.starts_page),
        }
    }

    /// From 1.
    pub(super) fn heading(&self) -> Option<usize> {
        self.outline_level.filter(|&level| level < BODY_TEXT).map(|level| level + 1)
    }
}

#[derive(Default)]
pub(super) struct Styles {
    /// With what each inherits.
    by_id: HashMap<String, Properties>,
}

impl Styles {
    pub(super) fn read(root: &Element<'_>) -> Styles {
        let mut own = HashMap::new();
        for style in root.children_named("style") {
            let mut properties = style.child("pPr").map(Properties::read).unwrap_or_default();
            // A built-in style's id is translated, but its name is English in every language.
            let name = style.property("name").unwrap_or_default().to_lowercase();
            let level = |prefix| match name.strip_prefix(prefix)?.as_bytes() {
                [digit @ b'1'..=b'9'] => Some(usize::from(digit - b'1')),
                _ => None,
            };
            let named = if name == "title" { Some(0) } else { level("heading ") };
            properties.outline_level = named.or(properties.outline_level);
            properties.indent = level("list bullet ").or(level("list number "));
            let id = style.attribute("styleId").unwrap_or_default();
            own.insert(id, (properties, style.property("basedOn")));
        }
        let mut by_id = HashMap::new();
        for (id, style) in &own {
            let chain = std::iter::successors(Some(style), |(_, base)| own.get(base.as_ref()?));
            let inherited = chain.take(MAX_ANCESTORS).map(|(it, _)| *it).reduce(Properties::or);
            by_id.insert(id.to_string(), inherited.unwrap_or_default());
        }
        Styles { by_id }
    }

    /// The properties of a paragraph, given its `pPr`.
    pub(super) fn resolve(&self, element: &Element<'_>) -> Properties {
        let style = element.property("pStyle").and_then(|id| self.by_id.get(&*id));
        Properties::read(element).or(style.copied().unwrap_or_default())
    }
}
