//! Runs a page's content stream, and keeps its glyphs and its straight lines.

use std::rc::Rc;

use hayro_font::kurbo::{Affine, Point, Rect, Vec2};
use hayro_syntax::{
    content::{TypedIter, ops::TypedInstruction as Op},
    object::{self, Array, Dict, Name, Number, Object, Stream},
    page::{Page, Resources},
};

use super::{
    drawing::{self, Drawing, Glyph},
    fields,
    font::{Font, Fonts},
    path::Path,
    unicode,
};

/// How deeply forms may draw other forms.
const MAX_DEPTH: usize = 50;

/// Text within this many degrees of an axis is taken to lie on it, as on a crooked scan.
const MAX_SKEW: f64 = 5.0;

/// Wider than this, in ems, a glyph is an ideograph: they are all one width, in prose too.
const MAX_MONOSPACE_WIDTH: f64 = 0.75;

/// The rendering mode of the text that OCR lays over a scan. Its font says nothing about the print.
const INVISIBLE: i64 = 3;

pub(super) fn draw<'a>(page: &Page<'a>, fonts: &mut Fonts<'a>) -> Drawing {
    let paper = page.media_box();
    let paper = Rect::new(paper.x0, -paper.y1, paper.x1, -paper.y0);
    let mut painter = Painter {
        fonts,
        drawing: Drawing { paper, fields: fields::read(page.raw()), ..Drawing::default() },
        state: State { transform: Affine::FLIP_Y, stretch: 1.0, ..State::default() },
        line_start: Affine::IDENTITY,
        pen: Affine::IDENTITY,
        object: 0,
        run: 0,
    };
    let content = contents(page.raw(), &mut painter.drawing.is_incomplete);
    if painter.interpret(&content, page.resources(), 0).is_err() {
        painter.drawing.is_incomplete = true;
    }
    painter.drawing
}

/// The page's content streams, joined. The parser's own way hides a failure and keeps each page's
/// content in memory.
fn contents(page: &Dict, is_incomplete: &mut bool) -> Vec<u8> {
    let streams: Vec<Option<Stream>> = match page.get::<Array>("Contents") {
        Some(array) => {
            let mut streams: Vec<_> = array.filter_iter().map(Some).collect();
            streams.resize(array.raw_iter().count(), None);
            streams
        }
        None if page.get_ref("Contents").is_some() => vec![page.get("Contents")],
        None => Vec::new(),
    };
    let mut joined = Vec::new();
    for stream in streams {
        match stream.and_then(|stream| stream.decoded_data().ok()) {
            Some(data) => joined.extend_from_slice(&data),
            None => *is_incomplete = true,
        }
        joined.push(b'\n');
    }
    joined
}

/// The part of the graphics state that places text.
#[derive(Clone, Default)]
struct State<'a> {
    transform: Affine,
    font: Option<Rc<Font<'a>>>,
    size: f64,
    character_spacing: f64,
    word_spacing: f64,
    stretch: f64,
    leading: f64,
    rise: f64,
    is_invisible: bool,
}

struct Painter<'a, 'f> {
    fonts: &'f mut Fonts<'a>,
    drawing: Drawing,
    state: State<'a>,
    /// The text line matrix.
    line_start: Affine,
    /// The text matrix.
    pen: Affine,
    /// How many text objects have begun.
    object: u32,
    /// How many operators have run.
    run: u32,
}

/// Forms are nested past [`MAX_DEPTH`], most likely in a cycle.
struct TooDeep;

impl<'a> Painter<'a, '_> {
    fn interpret(
        &mut self,
        content: &[u8],
        resources: &Resources<'a>,
        depth: usize,
    ) -> Result<(), TooDeep> {
        let mut saved = Vec::new();
        let mut marks = Vec::new();
        let mut path = Path::default();
        let mut ops = TypedIter::new(content);
        while let Some(op) = ops.next() {
            self.run = self.run.wrapping_add(1);
            match op {
                Op::SaveState(_) => saved.push(self.state.clone()),
                Op::RestoreState(_) => {
                    if let Some(state) = saved.pop() {
                        self.state = state;
                    }
                }
                Op::Transform(m) => self.state.transform *= matrix([m.0, m.1, m.2, m.3, m.4, m.5]),
                Op::XObject(name) => match resources.get_x_object(name.0) {
                    Some(form) => self.draw_form(&form, resources, depth)?,
                    None => self.drawing.is_incomplete = true,
                },
                Op::BeginMarkedContent(_) => marks.push(None),
                Op::BeginMarkedContentWithProperties(mark) => {
                    let text = actual_text(mark.1, resources);
                    marks.push(text.map(|text| (self.drawing.glyphs.len(), text)));
                }
                Op::EndMarkedContent(_) => {
                    if let Some((start, text)) = marks.pop().flatten() {
                        self.replace(start, &text);
                    }
                }
                op => {
                    path.apply(&op, self.state.transform, &mut self.drawing.strokes);
                    self.apply(&op, resources);
                }
            }
        }
        Ok(())
    }

    fn draw_form(
        &mut self,
        form: &Stream<'a>,
        inherited: &Resources<'a>,
        depth: usize,
    ) -> Result<(), TooDeep> {
        if form.dict().get::<Name>("Subtype").as_deref() != Some(b"Form") {
            // A picture fills the unit square.
            self.drawing.picture_area += self.state.transform.determinant().abs();
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(TooDeep);
        }
        let Ok(content) = form.decoded_data() else {
            self.drawing.is_incomplete = true;
            return Ok(());
        };
        let own = form.dict().get("Resources").map(Resources::new);
        let outer = self.state.clone();
        self.state.transform *= form.dict().get("Matrix").map_or(Affine::IDENTITY, Affine::new);
        self.interpret(&content, own.as_ref().unwrap_or(inherited), depth + 1)?;
        self.state = outer;
        Ok(())
    }

    /// Runs `op` if it is about text.
    fn apply(&mut self, op: &Op, resources: &Resources<'a>) {
        match op {
            Op::BeginText(_) => {
                self.object = self.object.wrapping_add(1);
                self.start_line(Affine::IDENTITY);
            }
            Op::TextFont(font) => {
                self.state.font = self.fonts.named(resources, font.0);
                self.state.size = font.1.as_f64();
            }
            Op::SetGraphicsState(name) => {
                let font = resources.get_ext_g_state(name.0).and_then(|s| s.get::<Array>("Font"));
                if let Some(font) = font {
                    let mut parts = font.flex_iter();
                    self.state.font = parts.next().and_then(|dict| self.fonts.get(&dict));
                    self.state.size = parts.next().unwrap_or(self.state.size);
                }
            }
            Op::CharacterSpacing(spacing) => self.state.character_spacing = spacing.0.as_f64(),
            Op::WordSpacing(spacing) => self.state.word_spacing = spacing.0.as_f64(),
            Op::HorizontalScaling(percent) => self.state.stretch = percent.0.as_f64() / 100.0,
            Op::TextLeading(leading) => self.state.leading = leading.0.as_f64(),
            Op::TextRise(rise) => self.state.rise = rise.0.as_f64(),
            Op::TextRenderingMode(mode) => self.state.is_invisible = mode.0.as_i64() == INVISIBLE,
            Op::SetTextMatrix(m) => self.start_line(matrix([m.0, m.1, m.2, m.3, m.4, m.5])),
            Op::NextLine(by) => self.move_line(by.0.as_f64(), by.1.as_f64()),
            Op::NextLineAndSetLeading(by) => {
                self.state.leading = -by.1.as_f64();
                self.move_line(by.0.as_f64(), by.1.as_f64());
            }
            Op::NextLineUsingLeading(_) => self.move_line(0.0, -self.state.leading),
            Op::ShowText(text) => self.show(text.0.as_bytes()),
            Op::NextLineAndShowText(text) => {
                self.move_line(0.0, -self.state.leading);
                self.show(text.0.as_bytes());
            }
            Op::ShowTextWithParameters(text) => {
                self.state.word_spacing = text.0.as_f64();
                self.state.character_spacing = text.1.as_f64();
                self.move_line(0.0, -self.state.leading);
                self.show(text.2.as_bytes());
            }
            Op::ShowTexts(parts) => {
                for part in parts.0.iter::<Object>() {
                    match part {
                        Object::String(text) => self.show(text.as_bytes()),
                        Object::Number(back) => {
                            self.advance(-back.as_f64() / 1000.0 * self.state.size);
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn start_line(&mut self, start: Affine) {
        self.line_start = start;
        self.pen = start;
    }

    fn move_line(&mut self, x: f64, y: f64) {
        self.start_line(self.line_start.pre_translate(Vec2::new(x, y)));
    }

    /// Where an advance of 1 takes the pen.
    fn step(&self) -> Vec2 {
        if self.state.font.as_ref().is_some_and(|font| font.is_vertical()) {
            Vec2::new(0.0, 1.0)
        } else {
            Vec2::new(self.state.stretch, 0.0)
        }
    }

    fn advance(&mut self, distance: f64) {
        self.pen = self.pen.pre_translate(self.step() * distance);
    }

    fn show(&mut self, mut bytes: &[u8]) {
        let state = &self.state;
        let Some(font) = &state.font else {
            self.drawing.is_incomplete |= !bytes.is_empty();
            return;
        };
        let to_page = state.transform * self.pen.pre_translate(Vec2::new(0.0, state.rise));
        let step = self.step();
        let forwards = if font.is_vertical() { -state.size } else { state.size };
        let angle = snap(to_page * (step * forwards).to_point() - to_page * Point::ZERO);
        let to_upright = drawing::upright(angle) * to_page;
        let [_, _, up_x, up_y, _, _] = to_page.as_coeffs();
        let size = up_x.hypot(up_y) * state.size.abs() * font.scale;

        let mut distance = 0.0;
        while !bytes.is_empty() {
            let character = font.read(&mut bytes);
            let start = to_upright * (step * distance).to_point();
            distance += character.advance * state.size;
            let end = to_upright * (step * distance).to_point();
            distance += state.character_spacing;
            if character.is_word_space {
                distance += state.word_spacing;
            }
            if !(start.is_finite() && end.is_finite() && size.is_normal()) {
                continue;
            }
            let is_narrow = (end.x - start.x).abs() < MAX_MONOSPACE_WIDTH * size;
            let whole = Glyph {
                text: ' ',
                angle,
                left: start.x.min(end.x),
                right: start.x.max(end.x),
                baseline: start.y,
                size,
                is_bold: font.is_bold,
                is_monospace: font.is_monospace && is_narrow && !state.is_invisible,
                object: self.object,
                run: self.run,
            };
            drawing::push_text(&mut self.drawing.glyphs, &character.text, whole);
        }
        self.advance(distance);
    }

    /// Puts `text` in the place of the glyphs from `start` on, if they are on one line.
    fn replace(&mut self, start: usize, text: &str) {
        let glyphs = &mut self.drawing.glyphs;
        let Some(&(mut whole)) = glyphs.get(start) else { return };
        for glyph in &glyphs[start..] {
            if (glyph.baseline - whole.baseline).abs() > whole.size {
                return;
            }
            whole.left = whole.left.min(glyph.left);
            whole.right = whole.right.max(glyph.right);
        }
        glyphs.truncate(start);
        drawing::push_text(glyphs, &unicode::of_glyph(text, None), whole);
    }
}

/// The text that marked content declares its glyphs to stand for.
fn actual_text(properties: &Object, resources: &Resources) -> Option<String> {
    let text: object::String = match properties {
        Object::Dict(properties) => properties.get("ActualText")?,
        Object::Name(name) => resources.properties.get::<Dict>(name)?.get("ActualText")?,
        _ => return None,
    };
    Some(unicode::decode(text.as_bytes())).filter(|text| !text.is_empty())
}

fn matrix(numbers: [Number; 6]) -> Affine {
    Affine::new(numbers.map(|number| number.as_f64()))
}

/// The angle of `direction`, from 0 to 359 degrees.
fn snap(direction: Vec2) -> i16 {
    let degrees = direction.atan2().to_degrees();
    let axis = (degrees / 90.0).round() * 90.0;
    let degrees = if (degrees - axis).abs() <= MAX_SKEW { axis } else { degrees.round() };
    degrees.rem_euclid(360.0) as i16
}
