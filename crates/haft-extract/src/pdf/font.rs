//! Fonts: which characters a string stands for, and how wide they are.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use hayro_cmap::BfString;
use hayro_font::{
    CMapResolverFn, CharCode, FontCache, FontGlyph, FontQuery, FontResolverFn, UNITS_PER_EM,
};
use hayro_syntax::{
    object::{Array, Dict, Name, ObjRef},
    page::Resources,
};

use super::unicode;
use crate::symbols::SymbolFont;

/// Parts of the names of fonts, in lower case. The short ones are TeX's.
const BOLD_NAMES: [&str; 8] = ["bold", "black", "heavy", "demi", "-medi", "cmbx", "sfbx", "cmssbx"];
const MONOSPACE_NAMES: [&str; 11] = [
    "mono",
    "courier",
    "consol",
    "menlo",
    "typewriter",
    "code",
    "nimbusmon",
    "cmtt",
    "sltt",
    "sftt",
    "txtt",
];

/// Bits of a font descriptor's `Flags`.
const FIXED_PITCH: u32 = 1;
const FORCE_BOLD: u32 = 1 << 18;

/// The width of an average letter, in ems.
const USUAL_WIDTH: f64 = 0.5;

/// The fonts of a document, each parsed once.
pub(super) struct Fonts<'a> {
    /// By the source text of their dictionaries.
    loaded: HashMap<&'a [u8], Option<Rc<Font<'a>>>>,
    /// Saves parsing a dictionary each time that its font is chosen.
    referenced: HashMap<ObjRef, Rc<Font<'a>>>,
    programs: FontCache<'a>,
    substitutes: FontResolverFn,
    cmaps: CMapResolverFn,
}

impl<'a> Fonts<'a> {
    pub(super) fn new() -> Fonts<'a> {
        Fonts {
            loaded: HashMap::new(),
            referenced: HashMap::new(),
            programs: FontCache::new(),
            substitutes: Arc::new(|query| match query {
                FontQuery::Standard(font) => Some(font.get_font_data()),
                FontQuery::Fallback(font) => Some(font.pick_standard_font().get_font_data()),
            }),
            cmaps: Arc::new(hayro_cmap::load_embedded),
        }
    }

    /// The font that `resources` call `name`.
    pub(super) fn named(&mut self, resources: &Resources<'a>, name: &Name) -> Option<Rc<Font<'a>>> {
        let reference = resources.fonts.get_ref(name);
        if let Some(font) = reference.and_then(|reference| self.referenced.get(&reference)) {
            return Some(Rc::clone(font));
        }
        let font = self.get(&resources.get_font(name)?)?;
        self.referenced.extend(reference.map(|reference| (reference, Rc::clone(&font))));
        Some(font)
    }

    pub(super) fn get(&mut self, dict: &Dict<'a>) -> Option<Rc<Font<'a>>> {
        let load = || {
            let parsed = self.programs.font(dict, &self.substitutes, &self.cmaps)?;
            Some(Rc::new(Font::new(parsed, dict)))
        };
        self.loaded.entry(dict.data()).or_insert_with(load).clone()
    }
}

pub(super) struct Font<'a> {
    parsed: hayro_font::Font<'a>,
    characters: RefCell<HashMap<CharCode, Rc<Character>>>,
    symbols: Option<SymbolFont>,
    pub(super) is_bold: bool,
    pub(super) is_monospace: bool,
    /// How large its letters are at size 1. Only a Type 3 font can make this other than 1.
    pub(super) scale: f64,
}

/// What one code of a font draws.
pub(super) struct Character {
    pub(super) text: Vec<char>,
    /// How far it moves the pen along the line, at size 1.
    pub(super) advance: f64,
    /// Whether word spacing applies to it.
    pub(super) is_word_space: bool,
}

impl<'a> Font<'a> {
    fn new(parsed: hayro_font::Font<'a>, dict: &Dict<'a>) -> Font<'a> {
        let descendant = dict.get::<Array>("DescendantFonts").and_then(|fonts| fonts.iter().next());
        let descriptor = descendant.as_ref().unwrap_or(dict).get::<Dict>("FontDescriptor");
        let flags = descriptor.and_then(|descriptor| descriptor.get::<u32>("Flags")).unwrap_or(0);
        let name = dict.get::<Name>("BaseFont").map(|name| name.as_str().to_lowercase());
        let name = name.unwrap_or_default();
        // A subset's name starts with random letters, and two other words merely look like clues.
        let name = name.rsplit('+').next().unwrap_or_default();
        let name = name.replace("unicode", "").replace("monotype", "");
        let is_named = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        Font {
            scale: if dict.contains_key("CharProcs") { type3_scale(&parsed) } else { 1.0 },
            parsed,
            characters: RefCell::default(),
            symbols: SymbolFont::in_name(&name),
            is_bold: flags & FORCE_BOLD != 0 || is_named(&BOLD_NAMES),
            is_monospace: flags & FIXED_PITCH != 0 || is_named(&MONOSPACE_NAMES),
        }
    }

    pub(super) fn is_vertical(&self) -> bool {
        !self.parsed.is_horizontal()
    }

    /// Takes one character off the start of `bytes`, which is not empty.
    pub(super) fn read(&self, bytes: &mut &[u8]) -> Rc<Character> {
        let code = self.parsed.read_code(bytes, 0);
        *bytes = bytes.get(usize::from(code.len.max(1))..).unwrap_or_default();
        let mut characters = self.characters.borrow_mut();
        Rc::clone(characters.entry(code).or_insert_with(|| Rc::new(self.look_up(code))))
    }

    fn look_up(&self, code: CharCode) -> Character {
        let text = match self.parsed.glyph(self.parsed.map_code(code), code) {
            FontGlyph::Outline(glyph) => glyph.as_unicode(),
            // TeX's bitmap fonts name no characters, but keep the letters where ASCII has them.
            FontGlyph::Type3(glyph) => glyph.as_unicode().or_else(|| {
                char::from_u32(code.value).filter(char::is_ascii_graphic).map(BfString::Char)
            }),
        };
        let text = match text {
            Some(BfString::Char(c)) => unicode::of_glyph(&c.to_string(), self.symbols),
            Some(BfString::String(text)) => unicode::of_glyph(&text, self.symbols),
            None => vec![char::REPLACEMENT_CHARACTER],
        };
        let advance = self.parsed.code_advance(code);
        let advance = if self.is_vertical() { advance.y } else { advance.x };
        Character {
            text,
            advance: advance / f64::from(UNITS_PER_EM),
            is_word_space: code == CharCode { value: b' '.into(), len: 1 },
        }
    }
}

/// A Type 3 font may draw at any scale, so its size shows only in the widths of its glyphs.
fn type3_scale(font: &hayro_font::Font) -> f64 {
    let widths = (0..=255).map(|value| font.code_advance(CharCode { value, len: 1 }).x.abs());
    let widths: Vec<f64> = widths.filter(|&width| width > 0.0).collect();
    let mean = widths.iter().sum::<f64>() / widths.len() as f64 / f64::from(UNITS_PER_EM);
    let scale = mean / USUAL_WIDTH;
    if widths.is_empty() || (0.4..2.5).contains(&scale) { 1.0 } else { scale }
}
