//! Which lists count on from which.

use std::{collections::HashMap, rc::Rc};

use super::styles::{OUTLINE, Styles};
use crate::office::{list::Counter, xml::Element};

/// A list, or a list within one.
#[derive(Clone)]
pub(super) struct List {
    style: Rc<str>,
    /// Its place among the counters.
    counter: usize,
    pub(super) depth: usize,
}

#[derive(Default)]
pub(super) struct Lists {
    counters: Vec<Counter>,
    by_id: HashMap<String, usize>,
    /// The counter of the last list of each style.
    by_style: HashMap<Rc<str>, usize>,
    outline: Counter,
}

impl Lists {
    pub(super) fn open(&mut self, element: &Element<'_>, outer: Option<&List>) -> List {
        let style = element.attribute("style-name").map(Rc::from);
        if let Some(outer) = outer {
            let style = style.unwrap_or_else(|| outer.style.clone());
            return List { style, counter: outer.counter, depth: outer.depth + 1 };
        }
        // No style has this name, so the list gets bullets.
        let style = style.unwrap_or_else(|| Rc::from(" "));
        let continued = match element.attribute("continue-list") {
            Some(id) => self.by_id.get(&*id),
            None if element.flag("continue-numbering") == Some(true) => self.by_style.get(&style),
            None => None,
        };
        let counter = continued.copied().unwrap_or_else(|| {
            self.counters.push(Counter::default());
            self.counters.len() - 1
        });
        self.by_id.extend(element.attribute("id").map(|id| (id.into(), counter)));
        self.by_style.insert(style.clone(), counter);
        List { style, counter, depth: 0 }
    }

    /// Counts an item, and gives its label.
    pub(super) fn next(&mut self, list: &List, item: &Element<'_>, styles: &Styles) -> String {
        let level_at = |depth| styles.level(&list.style, depth);
        self.counters[list.counter].next(level_at, list.depth, item.number("start-value"))
    }

    /// Counts a heading that is in no list, and gives its label.
    pub(super) fn next_heading(
        &mut self,
        heading: &Element<'_>,
        level: usize,
        styles: &Styles,
    ) -> Option<String> {
        let depth = level.checked_sub(1)?;
        styles.level(OUTLINE, depth)?;
        let restarts = heading.flag("restart-numbering") == Some(true);
        let restart = heading.number("start-value").filter(|_| restarts);
        Some(self.outline.next(|depth| styles.level(OUTLINE, depth), depth, restart))
    }
}
