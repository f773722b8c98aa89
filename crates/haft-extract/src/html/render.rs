//! Writes chosen parts of a page as Markdown or as plain text.
//!
//! The reader is a model, so text is escaped only where it would pass for structure: `a_b` and
//! `Vec<T>` stay as they are.

use std::mem;

use haft_wording as wording;
use url::Url;

use super::{
    anchors,
    code::{backticks, language, on_one_line, span, verbatim},
    content::Selection,
    dom::{Dom, Id, Node},
    links::{address, is_permalink, leads_nowhere},
    math,
    table::{self, Grid},
    writer::{EMPTY_LINE, NEW_LINE, Writer},
};
use crate::{
    cancel::Cancel,
    error::{Error, Result},
    numeral::Numeral,
    page::Format,
    sections::Landmarks,
};

/// Links and indentation can make the text far longer than its source.
const MAX_OUTPUT: usize = 64 << 20;

const SOFT_HYPHEN: char = '\u{ad}';

pub(crate) fn render(
    dom: &Dom,
    selection: &Selection,
    base: &Url,
    format: Format,
    cancel: Cancel<'_>,
) -> Result<(String, Landmarks)> {
    let markdown = format == Format::Markdown;
    let dropped = &selection.dropped;
    let out = Writer::default();
    let mut renderer = Renderer {
        dom,
        dropped,
        base,
        markdown,
        cancel,
        out,
        lists: 0,
        row: 0,
        starts: Vec::new(),
    };
    // Plain text has no way to set a headline apart, and the title already gives it.
    if markdown && let Some(headline) = selection.headline {
        renderer.element(headline)?;
    }
    for &lead in &selection.leads {
        renderer.element(lead)?;
    }
    renderer.element(selection.root)?;
    let text = renderer.out.finish();
    let landmarks = anchors::landmarks(dom, selection, &text, &renderer.starts);
    Ok((text, landmarks))
}

struct Renderer<'a> {
    dom: &'a Dom,
    dropped: &'a [bool],
    base: &'a Url,
    markdown: bool,
    cancel: Cancel<'a>,
    out: Writer,
    /// How many lists are open.
    lists: usize,
    /// How much has been written for the cells of the current row, which is not yet in `out`.
    row: usize,
    /// The elements so far, each with how long `out` was when it began. None is inside a cell.
    starts: Vec<(Id, usize)>,
}

impl Renderer<'_> {
    fn children(&mut self, id: Id) -> Result<()> {
        for child in self.dom.children(id) {
            self.node(child)?;
        }
        Ok(())
    }

    fn node(&mut self, id: Id) -> Result<()> {
        self.check()?;
        match &*self.dom[id].text {
            _ if self.dropped[id] => {}
            "" => self.element(id)?,
            text => self.text(text),
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.out.len() + self.row > MAX_OUTPUT {
            return Err(Error::limit(format!(
                "The page makes more than {} of text. Use format=raw for its source.",
                wording::size(MAX_OUTPUT)
            )));
        }
        self.cancel.check()
    }

    fn element(&mut self, id: Id) -> Result<()> {
        let node = &self.dom[id];
        self.starts.push((id, self.out.len()));
        let gap = match node.name() {
            "li" | "dd" | "tr" | "td" | "th" => NEW_LINE,
            "ul" | "ol" | "div" if self.lists > 0 => NEW_LINE,
            _ if node.is_block() => EMPTY_LINE,
            _ => return self.inline(id),
        };
        self.out.gap(gap);
        match node.name() {
            _ if self.out.is_single_line() && node.name() != "pre" => self.children(id)?,
            "pre" | "xmp" => self.code_block(id)?,
            "ul" | "ol" | "menu" => self.list(id)?,
            "li" => self.indented(id, "- ", "  ")?,
            "blockquote" if self.markdown => self.indented(id, "> ", "> ")?,
            "hr" if self.markdown => self.out.line("---"),
            "table" => match table::grid(self.dom, id, self.dropped) {
                Some(grid) => self.table(id, &grid)?,
                None => self.children(id)?,
            },
            _ => match node.heading_level() {
                Some(level) if self.markdown => self.heading(id, level)?,
                _ => self.children(id)?,
            },
        }
        self.out.gap(if node.name() == "tr" { EMPTY_LINE } else { gap });
        Ok(())
    }

    fn inline(&mut self, id: Id) -> Result<()> {
        let node = &self.dom[id];
        match node.name() {
            "br" => self.out.line_break(),
            "math" => self.text(math::formula(self.dom, id).trim()),
            _ if math::is_drawing(self.dom, self.dropped, id) => {}
            "sup" | "sub" => match math::script(self.dom, self.dropped, id) {
                Some(script) => self.text(&script),
                None => self.children(id)?,
            },
            "a" if is_permalink(self.dom, id) => {}
            _ if !self.markdown => self.children(id)?,
            "a" if leads_nowhere(self.dom, id) => self.children(id)?,
            "a" => match address(self.base, node.attribute("href")) {
                Some(url) => self.marked(id, "[", format!("]({url})"))?,
                None => self.children(id)?,
            },
            "img" => self.image(id),
            "b" | "strong" => self.marked(id, "**", "**".into())?,
            "i" | "em" => self.marked(id, "*", "*".into())?,
            "s" | "del" | "strike" => self.marked(id, "~~", "~~".into())?,
            "code" | "kbd" | "samp" | "tt" => self.code(id)?,
            _ => self.children(id)?,
        }
        Ok(())
    }

    fn text(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.out.space();
            }
            // A browser shows these only where it breaks a line, and a search would trip on them.
            let word =
                if word.contains(SOFT_HYPHEN) { &word.replace(SOFT_HYPHEN, "") } else { word };
            if word.is_empty() {
                continue;
            }
            let is_markup = || word.starts_with("```") || word.bytes().all(|b| b"#>".contains(&b));
            if self.markdown
                && self.out.at_line_start()
                && !self.out.is_single_line()
                && is_markup()
            {
                self.out.word("\\");
            }
            self.out.word(word);
        }
    }

    fn marked(&mut self, id: Id, open: &'static str, close: String) -> Result<()> {
        let pushed = self.out.push_mark(open, close);
        self.children(id)?;
        if pushed {
            self.out.pop_mark();
        }
        Ok(())
    }

    fn indented(&mut self, id: Id, first: &str, rest: &str) -> Result<()> {
        let outer = self.out.indent(first, rest);
        self.children(id)?;
        self.out.outdent(outer);
        Ok(())
    }

    fn heading(&mut self, id: Id, level: usize) -> Result<()> {
        self.out.set_lead("#".repeat(level) + " ");
        self.out.set_single_line(true);
        self.children(id)?;
        self.out.set_single_line(false);
        self.out.set_lead(String::new());
        Ok(())
    }

    fn list(&mut self, id: Id) -> Result<()> {
        let dom = self.dom;
        let dropped = self.dropped;
        let is_item = |id: Id| dom[id].name() == "li" && !dropped[id];
        let is_reversed = dom[id].attribute("reversed").is_some();
        let first =
            if is_reversed { dom.children(id).filter(|&id| is_item(id)).count() } else { 1 };
        let start = dom[id].attribute_prefix("start").parse().unwrap_or(first as i64);
        let mut number = (dom[id].name() == "ol").then_some(start);
        self.lists += 1;
        for child in dom.children(id) {
            match &mut number {
                Some(number) if is_item(child) => {
                    *number = dom[child].attribute_prefix("value").parse().unwrap_or(*number);
                    let bullet = format!("{}. ", label(*number, &dom[id]));
                    *number = number.saturating_add(if is_reversed { -1 } else { 1 });
                    self.starts.push((child, self.out.len()));
                    self.out.gap(NEW_LINE);
                    self.indented(child, &bullet, &" ".repeat(bullet.len()))?;
                }
                _ => self.node(child)?,
            }
        }
        self.lists -= 1;
        Ok(())
    }

    fn table(&mut self, id: Id, grid: &Grid) -> Result<()> {
        for caption in self.dom.children(id).filter(|&id| self.dom[id].name() == "caption") {
            self.node(caption)?;
        }
        // Markdown fills up short rows, but cuts off any that is longer than the first.
        let mut header = grid.iter().map(Vec::len).max();
        for row in grid {
            if let Some(&cell) = row.iter().flatten().next() {
                self.starts.push((self.dom[cell].parent, self.out.len()));
            }
            let mut cells: Vec<_> = row.iter().map(|&id| self.cell(id)).collect::<Result<_>>()?;
            self.row = 0;
            if cells.iter().all(String::is_empty) {
                continue;
            }
            if !self.markdown {
                self.out.line(&cells.join("\t"));
                continue;
            }
            cells.resize(header.unwrap_or(cells.len()), String::new());
            self.out.line(&format!("| {} |", cells.join(" | ")));
            if let Some(width) = header.take() {
                self.out.line(&format!("|{}", " --- |".repeat(width)));
            }
        }
        Ok(())
    }

    fn cell(&mut self, id: Option<Id>) -> Result<String> {
        let Some(id) = id else { return Ok(String::new()) };
        self.check()?;
        let page = mem::take(&mut self.out);
        let outside = self.starts.len();
        self.out.set_single_line(true);
        self.children(id)?;
        self.starts.truncate(outside);
        let text = mem::replace(&mut self.out, page).finish();
        let text = if text.is_empty() { table::symbols(self.dom, id, self.dropped) } else { text };
        self.row += text.len();
        Ok(if self.markdown { text.replace('|', "\\|") } else { text })
    }

    fn code_block(&mut self, id: Id) -> Result<()> {
        let mut code = String::new();
        verbatim(self.dom, self.dropped, id, &mut code);
        if code.trim().is_empty() {
            return Ok(());
        }
        if self.out.is_single_line() {
            self.out.word(&on_one_line(&code, self.markdown));
            return Ok(());
        }
        let fence = self.markdown.then(|| backticks(&code, 3));
        if let Some(fence) = &fence {
            self.out.line(&format!("{fence}{}", language(self.dom, id).unwrap_or_default()));
        }
        for line in code.lines() {
            self.check()?;
            self.out.line(line);
        }
        if let Some(fence) = &fence {
            self.out.line(fence);
        }
        Ok(())
    }

    fn code(&mut self, id: Id) -> Result<()> {
        if self.dom.subtree(id).any(|id| self.dom[id].name() == "pre") {
            return self.children(id);
        }
        let mut source = String::new();
        verbatim(self.dom, self.dropped, id, &mut source);
        let is_broken = self.dom.subtree(id).any(|id| self.dom[id].name() == "br");
        if is_broken && source.trim().contains('\n') && !self.out.is_single_line() {
            self.out.gap(EMPTY_LINE);
            self.code_block(id)?;
            self.out.gap(EMPTY_LINE);
            return Ok(());
        }
        if source.starts_with(char::is_whitespace) {
            self.out.space();
        }
        let code = source.split_whitespace().collect::<Vec<_>>().join(" ");
        if code.is_empty() {
            return Ok(());
        }
        let span = span(&code);
        // A code span cannot hold a link, but a link can hold a code span.
        let link = Some(id + 1).filter(|&child| self.dom.children(id).eq([child]));
        match link.and_then(|link| address(self.base, self.dom[link].attribute("href"))) {
            Some(url) => self.out.word(&format!("[{span}]({url})")),
            None => self.out.word(&span),
        }
        if source.ends_with(char::is_whitespace) {
            self.out.space();
        }
        Ok(())
    }

    /// An image that nobody described tells a model nothing, so it is left out.
    fn image(&mut self, id: Id) {
        let node = &self.dom[id];
        let alt = node.attribute_prefix("alt").split_whitespace().collect::<Vec<_>>().join(" ");
        if alt.is_empty() {
            return;
        }
        match ["data-src", "src"].iter().find_map(|name| address(self.base, node.attribute(name))) {
            Some(url) => self.out.word(&format!("![{alt}]({url})")),
            None => self.out.word(&alt),
        }
    }
}

/// The number of an item, as `list` writes it.
fn label(number: i64, list: &Node) -> String {
    let numeral = match list.attribute_prefix("type") {
        "a" => Numeral::LowerLetter,
        "A" => Numeral::UpperLetter,
        "i" => Numeral::LowerRoman,
        "I" => Numeral::UpperRoman,
        _ => Numeral::Decimal,
    };
    u32::try_from(number).map_or_else(|_| number.to_string(), |number| numeral.write(number))
}
