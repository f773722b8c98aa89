//! What styles say about page breaks, lists and what is hidden.

use std::{collections::HashMap, iter};

use crate::{
    office::{
        list::{LEVELS, Level, Numeral},
        xml::Element,
    },
    symbols::SymbolFont,
};

/// How many styles are followed from one to its parent. They may form a loop.
const MAX_ANCESTORS: usize = 32;
/// The name under which the numbering of headings is kept among the list styles.
pub(super) const OUTLINE: &str = "";

/// Each is `None` if it is left to the parent style.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    /// From 1. For a paragraph that is not written as a heading.
    pub(super) heading: Option<usize>,
    pub(super) starts_page: Option<bool>,
    pub(super) ends_page: Option<bool>,
    pub(super) is_hidden: Option<bool>,
    pub(super) is_struck: Option<bool>,
    pub(super) is_raised: Option<bool>,
    pub(super) font: Option<Option<SymbolFont>>,
    /// Whether it takes a heading out of the numbering of the outline.
    pub(super) is_unnumbered: Option<bool>,
}

impl Style {
    fn read(element: &Element<'_>) -> Style {
        let property = |name| element.children().find_map(|it| it.attribute(name));
        let is_break = |name| property(name).map(|kind| kind.ends_with("page"));
        let has_master = element.attribute("master-page-name").is_some_and(|it| !it.is_empty());
        let display = property("display").or_else(|| property("visibility"));
        let is_above =
            |it: &str| it.starts_with(|c| matches!(c, '1'..='9')) || it.starts_with("super");
        Style {
            heading: if element.has("name", "Title") { Some(1) } else { None },
            starts_page: if has_master { Some(true) } else { is_break("break-before") },
            ends_page: is_break("break-after"),
            is_hidden: display.map(|it| matches!(&*it, "false" | "none" | "hidden")),
            is_struck: property("text-line-through-style").map(|line| line != "none"),
            is_raised: property("text-position").map(|position| is_above(&position)),
            font: property("font-name").map(|name| SymbolFont::named(&name)),
            is_unnumbered: element.attribute("list-style-name").map(|name| name.is_empty()),
        }
    }

    pub(super) fn or(self, parent: Style) -> Style {
        Style {
            heading: self.heading.or(parent.heading),
            starts_page: self.starts_page.or(parent.starts_page),
            ends_page: self.ends_page.or(parent.ends_page),
            is_hidden: self.is_hidden.or(parent.is_hidden),
            is_struck: self.is_struck.or(parent.is_struck),
            is_raised: self.is_raised.or(parent.is_raised),
            font: self.font.or(parent.font),
            is_unnumbered: self.is_unnumbered.or(parent.is_unnumbered),
        }
    }
}

#[derive(Default)]
pub(super) struct Styles {
    /// By family and then by name, each with its parent's name.
    families: HashMap<String, HashMap<String, (Style, Option<String>)>>,
    /// The levels of each list style, by depth.
    lists: HashMap<String, HashMap<usize, Level>>,
}

impl Styles {
    /// Adds all the styles within `parent`.
    pub(super) fn add(&mut self, parent: &Element<'_>) {
        for element in parent.children() {
            let name = || element.attribute("name").unwrap_or_default().into_owned();
            match element.name {
                "styles" | "automatic-styles" => self.add(element),
                "style" => {
                    let family = element.attribute("family").unwrap_or_default().into_owned();
                    let parent = element.attribute("parent-style-name").map(String::from);
                    let styles = self.families.entry(family).or_default();
                    styles.insert(name(), (Style::read(element), parent));
                }
                "list-style" => drop(self.lists.insert(name(), levels(element))),
                "outline-style" => drop(self.lists.insert(OUTLINE.to_owned(), levels(element))),
                _ => {}
            }
        }
    }

    /// The style that an element names, with what that inherits.
    pub(super) fn of(&self, element: &Element<'_>, family: &str) -> Style {
        let Some(styles) = self.families.get(family) else { return Style::default() };
        let own = element.attribute("style-name").and_then(|name| styles.get(&*name));
        let chain = iter::successors(own, |(_, parent)| styles.get(parent.as_ref()?));
        chain.take(MAX_ANCESTORS).map(|(style, _)| *style).reduce(Style::or).unwrap_or_default()
    }

    pub(super) fn level(&self, list_style: &str, depth: usize) -> Option<&Level> {
        self.lists.get(list_style)?.get(&depth)
    }
}

fn levels(list_style: &Element<'_>) -> HashMap<usize, Level> {
    let mut levels = HashMap::new();
    for element in list_style.children() {
        let Some(number @ 1..=LEVELS) = element.number("level") else { continue };
        let numeral = match element.attribute("num-format").as_deref() {
            _ if element.name.ends_with("bullet") || element.name.ends_with("image") => {
                Numeral::Bullet
            }
            None | Some("") => Numeral::None,
            Some("a") => Numeral::LowerLetter,
            Some("A") => Numeral::UpperLetter,
            Some("i") => Numeral::LowerRoman,
            Some("I") => Numeral::UpperRoman,
            Some(_) => Numeral::Decimal,
        };
        let shown = element.number("display-levels").unwrap_or(1).clamp(1, number);
        let numbers: Vec<_> = (number + 1 - shown..=number).map(|it| format!("%{it}")).collect();
        let numbers = if numeral == Numeral::None { String::new() } else { numbers.join(".") };
        let prefix = element.attribute("num-prefix").unwrap_or_default();
        let suffix = element.attribute("num-suffix").unwrap_or_default();
        let template = format!("{prefix}{numbers}{suffix}");
        let start = element.number("start-value").unwrap_or(1);
        levels.insert(number - 1, Level { numeral, template, start, ..Level::default() });
    }
    levels
}
