//! Follows the operators that draw shapes, to find the straight lines among them.

use hayro_font::kurbo::{Affine, Line, Point, Rect};
use hayro_syntax::{content::ops::TypedInstruction as Op, object::Number};

/// A filled shape up to this many points thick is a line.
const MAX_THICKNESS: f64 = 3.5;

/// The shapes that have been described and not yet painted.
#[derive(Default)]
pub(super) struct Path {
    /// The straight edges of each.
    shapes: Vec<Vec<Line>>,
    start: Point,
    pen: Point,
}

impl Path {
    /// Runs `op` if it is about paths, and adds the lines that it paints to `strokes`.
    pub(super) fn apply(&mut self, op: &Op, transform: Affine, strokes: &mut Vec<Line>) {
        let point = |x: Number, y: Number| transform * Point::new(x.as_f64(), y.as_f64());
        match op {
            Op::MoveTo(to) => self.move_to(point(to.0, to.1)),
            Op::LineTo(to) => self.line_to(point(to.0, to.1)),
            Op::CubicTo(to) => self.pen = point(to.4, to.5),
            Op::CubicStartTo(to) => self.pen = point(to.2, to.3),
            Op::CubicEndTo(to) => self.pen = point(to.2, to.3),
            Op::ClosePath(_) => self.line_to(self.start),
            Op::RectPath(rect) => {
                let [x, y, width, height] = [rect.0, rect.1, rect.2, rect.3].map(|n| n.as_f64());
                self.move_to(transform * Point::new(x, y));
                for corner in [(x + width, y), (x + width, y + height), (x, y + height), (x, y)] {
                    self.line_to(transform * Point::from(corner));
                }
            }
            Op::StrokePath(_) | Op::FillAndStrokeEvenOdd(_) | Op::FillAndStrokeNonZero(_) => {
                strokes.extend(self.shapes.drain(..).flatten());
            }
            Op::CloseAndStrokePath(_)
            | Op::CloseFillAndStrokeEvenOdd(_)
            | Op::CloseFillAndStrokeNonZero(_) => {
                self.line_to(self.start);
                strokes.extend(self.shapes.drain(..).flatten());
            }
            Op::FillPathEvenOdd(_)
            | Op::FillPathNonZero(_)
            | Op::FillPathNonZeroCompatibility(_) => {
                strokes.extend(self.shapes.drain(..).filter_map(|edges| as_line(&edges)));
            }
            Op::EndPath(_) => self.shapes.clear(),
            _ => {}
        }
    }

    fn move_to(&mut self, point: Point) {
        self.shapes.push(Vec::new());
        self.start = point;
        self.pen = point;
    }

    fn line_to(&mut self, point: Point) {
        if let Some(edges) = self.shapes.last_mut() {
            edges.push(Line::new(self.pen, point));
        }
        self.pen = point;
    }
}

/// The line along the middle of a shape, if the shape is thin.
fn as_line(edges: &[Line]) -> Option<Line> {
    let boxes = edges.iter().map(|edge| Rect::from_points(edge.p0, edge.p1));
    let area = boxes.reduce(|a, b| a.union(b))?;
    let middle = area.center();
    if area.width().min(area.height()) > MAX_THICKNESS {
        None
    } else if area.width() > area.height() {
        Some(Line::new((area.x0, middle.y), (area.x1, middle.y)))
    } else {
        Some(Line::new((middle.x, area.y0), (middle.x, area.y1)))
    }
}
