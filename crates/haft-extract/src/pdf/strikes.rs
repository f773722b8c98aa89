//! Finds text that is struck through. In a contract, it must not read as if it stood.

use super::{
    drawing::Glyph,
    rules::{Rule, Rules},
};

/// How far above the baseline a line strikes text through, in ems. Any lower is an underline.
const LOWEST: f64 = 0.15;
const HIGHEST: f64 = 0.45;

/// How far the ends of such a line are from those of its text, in ems. A chart's grid runs on.
const OVERHANG: f64 = 0.4;

/// Puts `~~` around each stretch of `glyphs` that has a line through it.
pub(super) fn mark(glyphs: Vec<Glyph>, rules: &Rules) -> Vec<Glyph> {
    if glyphs.iter().all(|glyph| rule_through(glyph, rules).is_none()) {
        return glyphs;
    }
    let mut marked = Vec::new();
    for stretch in glyphs.chunk_by(|a, b| rule_through(a, rules) == rule_through(b, rules)) {
        let is_ink = |glyph: &Glyph| glyph.text != ' ';
        let ink = stretch.iter().position(is_ink).zip(stretch.iter().rposition(is_ink));
        let rule = rule_through(&stretch[0], rules).map(|index| &rules.horizontal[index]);
        match ink.filter(|_| rule.is_some_and(|rule| is_strike(rule, stretch))) {
            Some((first, last)) => {
                marked.extend(&stretch[..first]);
                marked.extend([tilde(stretch[first], stretch[first].left); 2]);
                marked.extend(&stretch[first..=last]);
                marked.extend([tilde(stretch[last], stretch[last].right); 2]);
                marked.extend(&stretch[last + 1..]);
            }
            None => marked.extend(stretch),
        }
    }
    marked
}

/// The index of the horizontal rule that crosses `glyph`.
fn rule_through(glyph: &Glyph, rules: &Rules) -> Option<usize> {
    let rules = &rules.horizontal;
    let middle = glyph.left.midpoint(glyph.right);
    let first = rules.partition_point(|rule| rule.at < glyph.baseline - HIGHEST * glyph.size);
    (first..rules.len())
        .take_while(|&index| rules[index].at < glyph.baseline - LOWEST * glyph.size)
        .find(|&index| (rules[index].from..rules[index].to).contains(&middle))
}

fn is_strike(rule: &Rule, stretch: &[Glyph]) -> bool {
    let first = &stretch[0];
    let last = &stretch[stretch.len() - 1];
    let overhang = (first.left - rule.from).abs().max((rule.to - last.right).abs());
    overhang < OVERHANG * first.size && stretch.iter().any(|glyph| glyph.text.is_alphanumeric())
}

/// A glyph that takes no room.
fn tilde(beside: Glyph, at: f64) -> Glyph {
    Glyph { text: '~', left: at, right: at, is_monospace: false, ..beside }
}
