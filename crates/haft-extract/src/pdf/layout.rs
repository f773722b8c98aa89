//! Turns what is drawn on each page into paragraphs and tables.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    bands::{self, Band},
    columns,
    drawing::{self, Drawing, Glyph},
    line,
    prose::{self, Paragraph},
    ruled,
    rules::Rules,
    spans::{self, Span},
    strikes,
    table::Table,
    unruled,
};

/// How many lines of footer, or of header, may interrupt a table at a page break.
const MAX_MARGIN_LINES: usize = 2;

/// A table that ends above this share of the page's height did not run out of room.
const FULL_PAGE: f64 = 0.75;

pub(super) enum Block {
    Paragraph(Paragraph),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    /// What a reader wrote on the page.
    Comment(String),
}

/// Lays out the pages of one document, in order.
#[derive(Default)]
pub(super) struct Layout {
    /// The table that the last page ended in.
    open_table: Option<Table>,
}

impl Layout {
    pub(super) fn page(&mut self, drawing: &Drawing) -> Vec<Block> {
        let mut by_angle: BTreeMap<i16, Vec<Glyph>> = BTreeMap::from([(0, Vec::new())]);
        for run in drawing.glyphs.chunk_by(|a, b| a.angle == b.angle) {
            by_angle.entry(run[0].angle).or_default().extend_from_slice(run);
        }
        // The direction of most of the text is the page's own. Stamps and axis labels come after.
        let mut layers: Vec<_> = by_angle.into_iter().collect();
        layers.sort_by_key(|(_, glyphs)| Reverse(glyphs.len()));

        let mut blocks = Vec::new();
        for (index, (angle, glyphs)) in layers.into_iter().enumerate() {
            let is_main = index == 0;
            let upright = drawing::upright(angle);
            let is_ruled = is_main || (angle % 90 == 0 && !glyphs.is_empty());
            let rules =
                if is_ruled { Rules::new(&drawing.strokes, upright) } else { Rules::default() };
            let mut spans = spans::join(strikes::mark(glyphs, &rules), &rules);
            if !is_main {
                read(spans, &rules, None, &mut blocks);
                continue;
            }
            for field in &drawing.fields {
                insert(
                    &mut spans,
                    Span::of_field(&field.text, upright.transform_rect_bbox(field.area)),
                );
            }
            let last = read(spans, &rules, self.open_table.take(), &mut blocks);
            let paper = upright.transform_rect_bbox(drawing.paper);
            let low = paper.y0 + FULL_PAGE * paper.height();
            self.open_table = last.filter(|table| table.spans().any(|span| span.baseline > low));
        }
        blocks
    }
}

/// Puts a field beside the text nearest to it, which is its label.
fn insert(spans: &mut Vec<Span>, mut field: Span) {
    let distance = |span: &Span| {
        let across = (span.left - field.right).max(field.left - span.right).max(0.0);
        let down = field.baseline - span.baseline;
        match (span.shares_line(&field), down > 0.0) {
            (true, _) => (0, across),
            (false, true) => (1, across + down),
            (false, false) => (2, across - down),
        }
    };
    let distances = spans.iter().map(distance).enumerate();
    let nearest = distances.min_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut index = 0;
    if let Some((nearest, (side, _))) = nearest {
        let label = &spans[nearest];
        let is_after = side == 1 || (side == 0 && label.left < field.left);
        index = nearest + usize::from(is_after);
        if side == 0 {
            field.baseline = label.baseline;
            field.size = label.size;
        }
    }
    spans.insert(index, field);
}

/// Adds the blocks of `spans`, and returns the table that they end in. They may start with the rest
/// of the table `before`.
fn read(
    mut spans: Vec<Span>,
    rules: &Rules,
    mut before: Option<Table>,
    blocks: &mut Vec<Block>,
) -> Option<Table> {
    for (order, span) in spans.iter_mut().enumerate() {
        span.order = order;
    }
    let mut ruled: Vec<_> = ruled::extract(&mut spans, rules).into_iter().map(Some).collect();
    let bands = bands::of_page(spans).into_iter().flat_map(isolate_tables).collect::<Vec<_>>();

    let mut lines = Vec::new();
    let mut last = None;
    let mut rest = &bands[..];
    while let Some(band) = rest.first() {
        if lines.len() > MAX_MARGIN_LINES {
            before = None;
        }
        let mut length = 1;
        let mut table = band[0].table.and_then(|index| ruled[index].take());
        if let (Some(table), Some(before)) = (&mut table, &before) {
            if table.columns.len() == before.columns.len() {
                table.continue_from(before);
            }
        } else if let rows @ 1.. = unruled::extent(rest, rest.len() == bands.len()) {
            if let Some(columns) = columns::of_prose(&rest[..rows]) {
                lines.extend(columns);
                rest = &rest[rows..];
                continue;
            }
            table = unruled::table(&rest[..rows], before.as_ref());
            // Without its first line, which may be a caption, the rest may yet be a table.
            let is_retried = table.is_none() && unruled::table(&rest[1..rows], None).is_some();
            length = if is_retried { 1 } else { rows };
        }
        if let Some(table) = table {
            blocks.extend(prose::paragraphs(&lines).into_iter().map(Block::Paragraph));
            blocks.push(Block::Table(table.texts()));
            lines.clear();
            before = None;
            last = Some(table);
        } else {
            lines.extend(rest[..length].iter().flat_map(|band| line::lines(band)));
        }
        rest = &rest[length..];
    }
    blocks.extend(prose::paragraphs(&lines).into_iter().map(Block::Paragraph));
    last.filter(|_| lines.len() <= MAX_MARGIN_LINES)
}

/// Gives each ruled table in `band` a band of its own.
fn isolate_tables(band: Band) -> Vec<Band> {
    if band.iter().all(|span| span.table.is_none()) {
        return vec![band];
    }
    band.chunk_by(|a, b| a.table == b.table).map(<[Span]>::to_vec).collect()
}
