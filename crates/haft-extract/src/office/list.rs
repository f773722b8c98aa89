//! Works out the numbers of list items and headings, which files do not store.

pub(super) use crate::numeral::Numeral;

pub(super) const LEVELS: usize = 10;
pub(super) const BULLET: &str = "-";

/// How the items at one depth of a list are labelled.
#[derive(Clone, Default)]
pub(super) struct Level {
    pub(super) numeral: Numeral,
    /// The label, in which `%1` stands for the number at the outermost level, and so on.
    pub(super) template: String,
    pub(super) start: u32,
    /// Whether the outer levels' numbers are shown in digits, whatever their own numerals.
    pub(super) is_legal: bool,
    /// Whether it counts on after an item of an outer level.
    pub(super) never_restarts: bool,
}

/// The last number at each level of one list.
#[derive(Clone, Copy, Default)]
pub(super) struct Counter {
    numbers: [Option<u32>; LEVELS],
}

impl Counter {
    /// Counts an item and gives its label. `restart` is its number, if the file sets one.
    pub(super) fn next<'a>(
        &mut self,
        level_at: impl Fn(usize) -> Option<&'a Level>,
        depth: usize,
        restart: Option<u32>,
    ) -> String {
        let depth = depth.min(LEVELS - 1);
        let Some(level) = level_at(depth) else { return BULLET.to_owned() };
        let following = self.numbers[depth].map(|number| number.saturating_add(1));
        self.numbers[depth] = restart.or(following).or(Some(level.start));
        for inner in depth + 1..LEVELS {
            if !level_at(inner).is_some_and(|level| level.never_restarts) {
                self.numbers[inner] = None;
            }
        }
        if level.numeral == Numeral::Bullet {
            return BULLET.to_owned();
        }
        let mut label = level.template.clone();
        for outer in (0..=depth).rev() {
            let Some(shown) = level_at(outer) else { continue };
            let number = *self.numbers[outer].get_or_insert(shown.start);
            let numeral = if level.is_legal { Numeral::Decimal } else { shown.numeral };
            label = label.replacen(&format!("%{}", outer + 1), &numeral.write(number), 1);
        }
        label
    }
}
