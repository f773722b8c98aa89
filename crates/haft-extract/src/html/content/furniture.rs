//! Finds what is in an article's box but is not its text, where no class name gives it away.
//!
//! Each rule knows one kind of furniture by its form, its place or its words.

use std::ops::Range;

use super::{
    outline::Outline, paragraph::Paragraph, phrases, selection::Selection, stats::PageStats,
    supplement,
};
use crate::html::dom::{Dom, Id};

/// The most text, in bytes other than white space, that each kind of furniture has.
const MAX_LABEL: usize = 30;
const MAX_LINE: usize = 80;
const MAX_CREDIT: usize = 150;
const MAX_CAPTION: usize = 250;
const MAX_SIGN_OFF: usize = 250;
const MAX_TEASER: usize = 300;
const MAX_TRAILER: usize = 400;
const MAX_NOTICE: usize = 600;
/// A link with this much text reads as the headline of another article.
const MIN_HEADLINE: usize = 25;

/// Runs of nodes to leave out. No two overlap.
type Found = Vec<Range<Id>>;

/// Takes the furniture out of `selection`.
pub(crate) fn remove(dom: &Dom, stats: &PageStats, selection: &mut Selection) {
    let outline = Outline::new(dom, stats, selection);
    let total = outline.size(selection.root);
    let rules = [
        kickers, datelines, captions, credits, teasers, pointers, notices, signposted, trailers,
        sign_offs,
    ];
    for rule in rules {
        let found = rule(&outline);
        let size: usize =
            found.iter().map(|nodes| selection.size_in(nodes.clone(), dom, stats)).sum();
        // A rule that finds this much has met a page that is made of such things, as a gallery is.
        if size * 3 < total {
            for nodes in found {
                selection.remove(dom, nodes);
            }
        }
    }
    // Headings with nothing left under them.
    let kept = outline
        .paragraphs
        .iter()
        .rev()
        .filter(|paragraph| !selection.dropped[paragraph.nodes.start]);
    for nodes in
        nodes_of(kept.take_while(|paragraph| paragraph.is_heading && !paragraph.is_prose()))
    {
        selection.remove(dom, nodes);
    }
}

fn nodes_of<'a>(paragraphs: impl Iterator<Item = &'a Paragraph>) -> Found {
    paragraphs.map(|paragraph| paragraph.nodes.clone()).collect()
}

/// Lines above the headline: a section's name, a trail of links.
fn kickers(outline: &Outline<'_>) -> Found {
    let Some(headline) = outline.stats.sure_headline else { return Found::new() };
    let above = outline.before_body().iter().filter(|paragraph| paragraph.nodes.end <= headline);
    nodes_of(above.filter(|paragraph| !paragraph.is_prose()))
}

/// Lines before the body that have a year or an author's name, which is often a link.
fn datelines(outline: &Outline<'_>) -> Found {
    let is_year = |number: &str| number.len() == 4 && number.starts_with("20");
    nodes_of(outline.before_body().iter().filter(|paragraph| {
        let has_year = paragraph.text.split(|c: char| !c.is_ascii_digit()).any(is_year);
        paragraph.size < MAX_LINE
            && paragraph.is_plain()
            && !paragraph.ends_sentence()
            && (has_year
                || paragraph.linked * 2 > paragraph.size
                || paragraph.says(phrases::is_byline))
    }))
}

/// The text of boxes that have a picture and only a line or two. The picture stays.
fn captions(outline: &Outline<'_>) -> Found {
    let is_caption = |paragraph: &Paragraph| paragraph.is_plain() && paragraph.size < MAX_CAPTION;
    let pictures = outline.insets().filter(|&id| {
        let images = outline.count(id, &["img"]);
        let paragraphs = outline.within(id);
        // A caption and a credit for each.
        paragraphs.len() <= images * 2
            && outline.size(id) < images * MAX_CAPTION
            && paragraphs.iter().all(is_caption)
    });
    nodes_of(pictures.flat_map(|id| outline.within(id)))
}

/// Lines about the page and not its subject: credits, tags, buttons.
fn credits(outline: &Outline<'_>) -> Found {
    nodes_of(outline.paragraphs.iter().filter(|paragraph| {
        paragraph.size < MAX_CREDIT
            && paragraph.is_plain()
            && (paragraph.says(phrases::is_credit) || paragraph.says(phrases::is_housekeeping))
    }))
}

/// Boxes of linked headlines, each with no more than a summary.
fn teasers(outline: &Outline<'_>) -> Found {
    let is_title = |paragraph: &&Paragraph| {
        paragraph.linked == paragraph.size
            && (paragraph.is_heading || (paragraph.is_plain() && paragraph.size >= MIN_HEADLINE))
            && !paragraph.has_address()
    };
    let titles = |id| outline.within(id).iter().filter(is_title).count();
    let boxes = outline.insets().filter(|&id| outline.size(id) < titles(id) * MAX_TEASER);
    boxes.map(|id| outline.dom.subtree(id)).collect()
}

/// Lines such as "Read also:" and the linked headline of another article.
fn pointers(outline: &Outline<'_>) -> Found {
    nodes_of(outline.paragraphs.iter().filter(|paragraph| {
        let Some((label, _)) = paragraph.text.split_once(':') else { return false };
        let is_shouted =
            label.chars().any(char::is_uppercase) && !label.chars().any(char::is_lowercase);
        paragraph.linked >= MIN_HEADLINE
            && paragraph.size - paragraph.linked <= MAX_LABEL
            && label.len() <= MAX_LABEL
            && (phrases::is_signpost(&label.to_lowercase()) || (is_shouted && paragraph.is_plain()))
    }))
}

/// Boxes that ask for consent or for an address to write to.
fn notices(outline: &Outline<'_>) -> Found {
    let boxes = outline.insets().filter(|&id| {
        let has_controls = outline.count(id, &["a", "button", "input"]) > 0;
        outline.size(id) < MAX_NOTICE
            && (outline.count(id, &["form"]) > 0
                || (has_controls
                    && outline
                        .within(id)
                        .iter()
                        .any(|paragraph| paragraph.says(phrases::is_notice))))
    });
    boxes.map(|id| outline.dom.subtree(id)).collect()
}

/// Lines such as "Related posts", and after the body also what they announce.
fn signposted(outline: &Outline<'_>) -> Found {
    let is_signpost = |paragraph: &Paragraph| {
        let is_title = paragraph.is_heading
            || (paragraph.is_plain()
                && paragraph.size < 2 * MAX_LABEL
                && !paragraph.ends_sentence());
        is_title && paragraph.size < MAX_LINE && paragraph.says(phrases::is_signpost)
    };
    let mut found = Found::new();
    let mut paragraphs = outline.paragraphs.iter().peekable();
    while let Some(signpost) = paragraphs.find(|paragraph| is_signpost(paragraph)) {
        let is_last = outline.last_of_body().is_some_and(|last| last.block < signpost.block);
        let is_announced = |next: &&Paragraph| {
            next.linked * 2 > next.size
                || (is_last && !next.is_heading && outline.stats[next.block].all.code == 0)
        };
        let mut nodes = signpost.nodes.clone();
        while let Some(next) = paragraphs.next_if(is_announced) {
            nodes.end = next.nodes.end;
        }
        // Otherwise it is the heading of a section that happens to have such words.
        let heads_body = signpost.is_heading
            && nodes == signpost.nodes
            && paragraphs.peek().is_some_and(|next| outline.is_body(next));
        if !heads_body {
            found.push(nodes);
        }
    }
    found
}

/// Small boxes after the body, unless they have a list or are shaped like the body's own.
fn trailers(outline: &Outline<'_>) -> Found {
    let Outline { dom, stats, .. } = *outline;
    let Some(last) = outline.last_of_body() else { return Found::new() };
    let boxes = outline.insets().filter(|&id| id >= last.nodes.end).filter(|&id| {
        let unlinked: usize =
            outline.within(id).iter().map(|paragraph| paragraph.size - paragraph.linked).sum();
        let is_alike = dom
            .ancestors(last.block)
            .any(|own| dom[own].parent == dom[id].parent && dom.shape(own) == dom.shape(id));
        unlinked < MAX_TRAILER && !is_alike && !supplement::holds_data(dom, stats, id, true)
    });
    boxes.map(|id| dom.subtree(id)).collect()
}

/// Last lines that ask the reader to subscribe or to follow.
fn sign_offs(outline: &Outline<'_>) -> Found {
    let is_sign_off = |paragraph: &&Paragraph| {
        let is_italic = paragraph.italic * 10 > paragraph.size * 9;
        // A plain sentence with a link is more often the article's own.
        let is_set_apart =
            (is_italic && paragraph.linked > 0) || paragraph.linked * 4 > paragraph.size;
        !paragraph.is_structured
            && paragraph.size < MAX_SIGN_OFF
            && is_set_apart
            && paragraph.says(phrases::is_plea)
    };
    let last = outline.paragraphs.iter().rev();
    nodes_of(
        last.take_while(|paragraph| is_sign_off(paragraph) || !outline.is_body(paragraph))
            .filter(is_sign_off),
    )
}
