//! Word's lists. Each is an instance of a definition, and those of one definition count together.

use std::collections::HashMap;

use crate::office::{
    list::{Counter, Level, Numeral},
    xml::Element,
};

#[derive(Default)]
pub(super) struct Numbering {
    /// The levels of the definitions, by id and depth.
    levels: HashMap<(u32, usize), Level>,
    /// The depth that a definition gives to paragraphs of a style.
    style_depths: HashMap<(u32, String), usize>,
    /// Each list's definition.
    definitions: HashMap<u32, u32>,
    /// The levels that lists have in place of their definitions'.
    overrides: HashMap<(u32, usize), Level>,
    /// The number that a list's first item at a depth has. It is removed once it is used.
    restarts: HashMap<(u32, usize), u32>,
    /// By definition.
    counters: HashMap<u32, Counter>,
}

impl Numbering {
    pub(super) fn read(root: &Element<'_>) -> Numbering {
        let mut numbering = Numbering::default();
        // A definition may only name a list style, whose levels another definition has.
        let mut style_definitions = HashMap::new();
        let mut linked_styles = HashMap::new();
        for definition in root.children_named("abstractNum") {
            let Some(id) = definition.number::<u32>("abstractNumId") else { continue };
            style_definitions.extend(definition.property("styleLink").map(|style| (style, id)));
            linked_styles.extend(definition.property("numStyleLink").map(|style| (id, style)));
            for element in definition.children_named("lvl") {
                let depth = element.number("ilvl").unwrap_or(0);
                numbering.levels.insert((id, depth), level(element));
                if let Some(style) = element.property("pStyle") {
                    numbering.style_depths.insert((id, style.into()), depth);
                }
            }
        }
        for list in root.children_named("num") {
            let Some(id) = list.number("numId") else { continue };
            let Some(own) = list.child("abstractNumId").and_then(|it| it.number("val")) else {
                continue;
            };
            let linked = linked_styles.get(&own).and_then(|style| style_definitions.get(style));
            numbering.definitions.insert(id, linked.copied().unwrap_or(own));
            for change in list.children_named("lvlOverride") {
                let key = (id, change.number("ilvl").unwrap_or(0));
                let start = change.child("startOverride").and_then(|it| it.number::<u32>("val"));
                numbering.restarts.extend(start.map(|start| (key, start)));
                numbering.overrides.extend(change.child("lvl").map(|it| (key, level(it))));
            }
        }
        numbering
    }

    pub(super) fn depth_of_style(&self, list: u32, style: &str) -> Option<usize> {
        self.style_depths.get(&(*self.definitions.get(&list)?, style.to_owned())).copied()
    }

    /// Counts an item, and gives its label. List 0, which is never defined, means no list.
    pub(super) fn next(&mut self, list: u32, depth: usize) -> Option<String> {
        let definition = *self.definitions.get(&list)?;
        let level_at =
            |depth| self.overrides.get(&(list, depth)).or(self.levels.get(&(definition, depth)));
        let restart = self.restarts.remove(&(list, depth));
        Some(self.counters.entry(definition).or_default().next(level_at, depth, restart))
    }
}

fn level(element: &Element<'_>) -> Level {
    let numeral = match element.property("numFmt").as_deref() {
        Some("bullet") => Numeral::Bullet,
        Some("none") => Numeral::None,
        Some("decimalZero") => Numeral::TwoDigits,
        Some("lowerLetter") => Numeral::LowerLetter,
        Some("upperLetter") => Numeral::UpperLetter,
        Some("lowerRoman") => Numeral::LowerRoman,
        Some("upperRoman") => Numeral::UpperRoman,
        _ => Numeral::Decimal,
    };
    Level {
        numeral,
        template: element.property("lvlText").unwrap_or_default().into(),
        start: element.child("start").and_then(|it| it.number("val")).unwrap_or(0),
        is_legal: element.switch("isLgl") == Some(true),
        never_restarts: element.property("lvlRestart").is_some_and(|after| after == "0"),
    }
}
