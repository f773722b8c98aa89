//! Where the headings and the ids of a page ended up in its text.

use super::{
    content::Selection,
    dom::{Dom, Id},
};
use crate::sections::{Heading, Landmarks, TERM};

/// Longer names are not kept.
const MAX_NAME: usize = 512;

/// Finds the landmarks of `text`. `starts` has elements in the order in which they were written,
/// each with how long the text was by then.
pub(crate) fn landmarks(
    dom: &Dom,
    selection: &Selection,
    text: &str,
    starts: &[(Id, usize)],
) -> Landmarks {
    let mut lines = lines(dom, text, starts);
    let mut landmarks = Landmarks::default();
    for &(id, _) in starts {
        let node = &dom[id];
        let is_term = node.name() == "dt" && dom.subtree(id).any(|id| name(dom, id).is_some());
        let level = node.heading_level().map(|level| level as u8).or(is_term.then_some(TERM));
        if let (Some(level), Some(line)) = (level, lines[id])
            && landmarks.headings.last().is_none_or(|last| last.line < line)
            && !dom.text(id).trim().is_empty()
        {
            landmarks.headings.push(Heading { line, level });
        }
    }

    // What is inside a cell, a block of code or a formula is where that is.
    let mut last = None;
    for id in dom.subtree(selection.root) {
        let is_kept = !selection.dropped[id] && lines[dom[id].parent].is_some();
        // An empty anchor is often dropped, though what it stands before is not.
        let is_bare = dom.subtree(id).len() == 1 && lines[dom[id].parent].is_some();
        if lines[id].is_none() && (is_kept || is_bare) {
            lines[id] = last;
        }
        last = lines[id].or(last);
    }
    for (id, line) in lines.into_iter().enumerate() {
        if let Some(name) = name(dom, id) {
            let holds_all = dom.subtree(id).contains(&selection.root);
            landmarks.anchors.push((name.to_owned(), line.or(holds_all.then_some(1))));
        }
    }
    landmarks
}

/// For each element in `starts`, the line of the first word that was written after it began.
fn lines(dom: &Dom, text: &str, starts: &[(Id, usize)]) -> Vec<Option<u64>> {
    let bytes = text.as_bytes();
    let mut lines = vec![None; dom.len()];
    let mut line = 1;
    let mut counted = 0;
    for &(id, start) in starts {
        let gap = bytes[start..].iter().take_while(|&&byte| byte == b'\n').count();
        let word = (start + gap).max(counted);
        line += memchr::memchr_iter(b'\n', &bytes[counted..word]).count() as u64;
        counted = word;
        lines[id] = Some(line);
    }
    lines
}

/// The name by which a fragment can point at an element.
fn name(dom: &Dom, id: Id) -> Option<&str> {
    let node = &dom[id];
    let name =
        node.attribute("id").or_else(|| node.attribute("name").filter(|_| node.name() == "a"));
    name.filter(|name| (1..=MAX_NAME).contains(&name.len()))
}
