//! The horizontal and vertical lines of a page, and the grids that they form.

use std::collections::BTreeMap;

use hayro_font::kurbo::{Affine, Line};

/// Lines within this many points of each other touch.
pub(super) const TOLERANCE: f64 = 2.5;

/// A shorter line, in points, is too short for the side of a cell.
const MIN_LENGTH: f64 = 6.0;

/// A page with more lines than this in one direction is a map or a plan. They are ignored there,
/// and its tables are found by their alignment.
const MAX_RULES: usize = 2_000;

/// A line that lies `at` some place on one axis, and runs `from` one place `to` another on the other.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) at: f64,
    pub(super) from: f64,
    pub(super) to: f64,
}

impl Rule {
    fn reaches(&self, place: f64) -> bool {
        self.from - TOLERANCE <= place && place <= self.to + TOLERANCE
    }
}

/// Each list is sorted by `at`.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) horizontal: Vec<Rule>,
    pub(super) vertical: Vec<Rule>,
    /// The horizontal lines that are too short for borders.
    pub(super) dashes: Vec<Rule>,
}

impl Rules {
    pub(super) fn new(strokes: &[Line], transform: Affine) -> Rules {
        let mut horizontal = Vec::new();
        let mut vertical = Vec::new();
        for &stroke in strokes {
            let Line { p0, p1 } = transform * stroke;
            if (p0.y - p1.y).abs() < 0.5 {
                horizontal.push(Rule { at: p0.y, from: p0.x.min(p1.x), to: p0.x.max(p1.x) });
            } else if (p0.x - p1.x).abs() < 0.5 {
                vertical.push(Rule { at: p0.x, from: p0.y.min(p1.y), to: p0.y.max(p1.y) });
            }
        }
        let is_long = |rule: &Rule| rule.to - rule.from >= MIN_LENGTH;
        let (horizontal, dashes) = join(horizontal).into_iter().partition(is_long);
        let vertical = join(vertical).into_iter().filter(is_long).collect();
        let rules = Rules { horizontal, vertical, dashes };
        if rules.horizontal.len().max(rules.vertical.len()) > MAX_RULES {
            return Rules::default();
        }
        rules
    }

    /// Whether a dash lies on `baseline` between `left` and `right`. So TeX draws an underscore.
    pub(super) fn has_underscore(&self, left: f64, right: f64, baseline: f64) -> bool {
        let first = self.dashes.partition_point(|dash| dash.at < baseline - 1.0);
        let mut near = self.dashes[first..].iter().take_while(|dash| dash.at < baseline + 1.0);
        near.any(|dash| {
            dash.from > left - 0.5 && dash.to < right + 0.5 && dash.to - dash.from > 2.0
        })
    }

    /// Each set of lines that are connected by crossings.
    pub(super) fn grids(&self) -> Vec<Rules> {
        let offset = self.horizontal.len();
        let mut parents: Vec<usize> = (0..offset + self.vertical.len()).collect();
        for (h, across) in self.horizontal.iter().enumerate() {
            for (v, down) in self.vertical.iter().enumerate() {
                if across.reaches(down.at) && down.reaches(across.at) {
                    let joined = root(&mut parents, offset + v);
                    parents[joined] = root(&mut parents, h);
                }
            }
        }
        let mut grids: BTreeMap<usize, Rules> = BTreeMap::new();
        for (h, &rule) in self.horizontal.iter().enumerate() {
            grids.entry(root(&mut parents, h)).or_default().horizontal.push(rule);
        }
        for (v, &rule) in self.vertical.iter().enumerate() {
            grids.entry(root(&mut parents, offset + v)).or_default().vertical.push(rule);
        }
        let is_grid = |grid: &Rules| !grid.horizontal.is_empty() && !grid.vertical.is_empty();
        grids.into_values().filter(is_grid).collect()
    }
}

/// Whether one of `rules` lies between `low` and `high`, and reaches `place`.
pub(super) fn divides(rules: &[Rule], low: f64, high: f64, place: f64) -> bool {
    let first = rules.partition_point(|rule| rule.at < low);
    rules[first..].iter().take_while(|rule| rule.at <= high).any(|rule| rule.reaches(place))
}

/// Joins the pieces of each line: borders are often drawn cell by cell, or dash by dash.
fn join(mut pieces: Vec<Rule>) -> Vec<Rule> {
    pieces.sort_by(|a, b| a.at.total_cmp(&b.at));
    let mut rules: Vec<Rule> = Vec::new();
    for line in pieces.chunk_by_mut(|a, b| b.at - a.at < TOLERANCE / 2.0) {
        let at = line[0].at;
        line.sort_by(|a, b| a.from.total_cmp(&b.from));
        for piece in line {
            match rules.last_mut() {
                Some(last) if last.at == at && last.reaches(piece.from) => {
                    last.to = last.to.max(piece.to);
                }
                _ => rules.push(Rule { at, ..*piece }),
            }
        }
    }
    rules
}

/// The representative of `item` in a union-find forest.
fn root(parents: &mut [usize], mut item: usize) -> usize {
    while parents[item] != item {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    item
}
