//! What was filled in or noted on a page. It is kept in annotations, apart from the page's content.

use std::iter;

use hayro_font::kurbo::{Affine, Rect};
use hayro_syntax::object::{self, Array, Dict, Name, Object};

use super::{drawing::Field, unicode};

/// How many ancestors a field may inherit from. This also ends a cycle.
const MAX_DEPTH: usize = 32;

/// A bit of an annotation's `F`.
const HIDDEN: u32 = 1 << 1;

/// Bits of a field's `Ff`.
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;

pub(super) fn read(page: &Dict) -> Vec<Field> {
    let Some(annotations) = page.get::<Array>("Annots") else { return Vec::new() };
    annotations.filter_iter::<Dict>().filter_map(|annotation| field(&annotation)).collect()
}

/// The sticky notes, and the remarks that go with highlights and other marks.
pub(super) fn comments(page: &Dict) -> Vec<String> {
    let Some(annotations) = page.get::<Array>("Annots") else { return Vec::new() };
    annotations.filter_iter::<Dict>().filter_map(|annotation| comment(&annotation)).collect()
}

fn comment(annotation: &Dict) -> Option<String> {
    // These are read as fields, repeat their parent's text, or only describe themselves.
    let kind = annotation.get::<Name>("Subtype")?;
    if matches!(&*kind, b"Widget" | b"FreeText" | b"Popup" | b"Link") {
        return None;
    }
    let words = |key| Some(on_one_line(&text(annotation.get(key)?)?)).filter(|it| !it.is_empty());
    let by = words("T").map_or(String::new(), |author| format!(" by {author}"));
    Some(format!("Comment{by}: {}", words("Contents")?))
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn field(annotation: &Dict) -> Option<Field> {
    if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 {
        return None;
    }
    let text = match &*annotation.get::<Name>("Subtype")? {
        b"Widget" => value(annotation)?,
        b"FreeText" => text(annotation.get("Contents")?)?,
        _ => return None,
    };
    let text = on_one_line(&text);
    let area = annotation.get::<object::Rect>("Rect")?;
    let area = Affine::FLIP_Y.transform_rect_bbox(Rect::new(area.x0, area.y0, area.x1, area.y1));
    (!text.is_empty()).then_some(Field { text, area })
}

fn value(widget: &Dict) -> Option<String> {
    let flags = inherited(widget, "Ff").and_then(Object::into_i32).unwrap_or(0).cast_unsigned();
    if flags & (PASSWORD | PUSH_BUTTON) != 0 {
        return None;
    }
    if &*inherited(widget, "FT")?.into_name()? != b"Btn" {
        return text(inherited(widget, "V")?);
    }
    let state = widget.get::<Name>("AS").or_else(|| widget.get("V"));
    let is_on = state.is_some_and(|state| &*state != b"Off");
    Some(if is_on { "[x]" } else { "[ ]" }.to_owned())
}

fn inherited<'a>(field: &Dict<'a>, key: &str) -> Option<Object<'a>> {
    let ancestors = iter::successors(Some(field.clone()), |field| field.get::<Dict>("Parent"));
    ancestors.take(MAX_DEPTH).find_map(|field| field.get(key))
}

fn text(value: Object) -> Option<String> {
    match value {
        Object::String(text) => Some(unicode::decode(text.as_bytes())),
        Object::Stream(text) => Some(unicode::decode(&text.decoded_data().ok()?)),
        Object::Array(choices) => {
            let choices = choices.filter_iter::<object::String>();
            let choices: Vec<_> = choices.map(|text| unicode::decode(text.as_bytes())).collect();
            Some(choices.join(", "))
        }
        _ => None,
    }
}
