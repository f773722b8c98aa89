//! Which tables hold data, and where their cells go.

use super::dom::{Dom, Id};

/// Spans stop at this column. Cells that are really there are kept, however many.
const MAX_SPAN: usize = 64;
/// A table with more places than this is written as a run of blocks.
const MAX_PLACES: usize = 2_000_000;

/// A table's cells by row and column. A place that another cell spans is `None`.
pub(crate) type Grid = Vec<Vec<Option<Id>>>;

/// The grid of `table`, less the nodes that are `dropped`. A table that only lays out a page has
/// none, and nor has one whose cells would not survive being put on one line.
pub(crate) fn grid(dom: &Dom, table: Id, dropped: &[bool]) -> Option<Grid> {
    let has_headers = dom.subtree(table).any(|id| dom[id].name() == "th");
    let needs_lines = dom.subtree(table).skip(1).any(|id| match dom[id].name() {
        "table" | "blockquote" | "h1" | "h2" => true,
        "pre" => {
            !has_headers
                && dom.subtree(id).any(|id| {
                    dom[id].text.contains('\n') || dom[id].name() == "br" || dom[id].name() == "div"
                })
        }
        "ul" | "ol" | "dl" | "h3" => !has_headers,
        _ => false,
    });
    if needs_lines
        || has_stray_text(dom, table)
        || dom[table].attribute("role") == Some("presentation")
    {
        return None;
    }

    let mut grid = Grid::new();
    let mut places = 0;
    // For each column, the first row that no cell above reaches into.
    let mut free_from = [0; MAX_SPAN];
    for row in dom.subtree(table).filter(|&id| dom[id].name() == "tr" && !dropped[id]) {
        let mut cells = Vec::new();
        for cell in dom.children(row).filter(|&id| matches!(dom[id].name(), "td" | "th")) {
            while free_from.get(cells.len()).is_some_and(|&free| free > grid.len()) {
                cells.push(None);
            }
            let span =
                |name| dom[cell].attribute_prefix(name).trim().parse().unwrap_or(1usize).max(1);
            for free in free_from.iter_mut().skip(cells.len()).take(span("colspan")) {
                *free = grid.len().saturating_add(span("rowspan")).max(grid.len() + 1);
            }
            cells.push(Some(cell));
        }
        places += cells.len();
        if places > MAX_PLACES {
            return None;
        }
        if !cells.is_empty() {
            grid.push(cells);
        }
    }
    let has_columns = grid.iter().any(|row| row.len() > 1);
    (has_columns && (has_headers || grid.len() > 1)).then_some(grid)
}

/// Whether `id` has text that is in no row's cell. Only a table that is made of roles can.
fn has_stray_text(dom: &Dom, id: Id) -> bool {
    dom.children(id).any(|child| match dom[child].name() {
        "td" | "th" if dom[id].name() == "tr" => false,
        "caption" => false,
        _ => !dom[child].text.trim().is_empty() || has_stray_text(dom, child),
    })
}

/// What the icons and boxes in a cell stand for.
pub(crate) fn symbols(dom: &Dom, cell: Id, dropped: &[bool]) -> String {
    let meaning = |id: Id| {
        let node = &dom[id];
        if node.name() == "input" && matches!(node.attribute_prefix("type"), "checkbox" | "radio") {
            return Some(if node.attribute("checked").is_some() { "[x]" } else { "[ ]" });
        }
        // A label for screen readers is hidden, but it is all that such a cell says.
        let names = ["aria-label", "alt", "title"].map(|name| node.attribute_prefix(name));
        let names = names.into_iter().filter(|_| !dropped[id]);
        let is_spoken =
            dom[node.parent].classes().any(|class| matches!(class, "sr-only" | "visually-hidden"));
        names.chain(is_spoken.then_some(&*node.text)).find(|name| !name.trim().is_empty())
    };
    let mut meanings = Vec::from_iter(dom.subtree(cell).filter_map(meaning));
    meanings.dedup();
    Vec::from_iter(meanings.iter().flat_map(|meaning| meaning.split_whitespace())).join(" ")
}
