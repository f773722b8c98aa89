//! Chooses a page's main content.
//!
//! An article is one run of prose, and all else on its page is noise. A manual, a thread or an
//! index is the opposite: all of it matters but the site's boilerplate. Taking one of those for an
//! article loses content, so a page is cut down to its article only when nothing speaks against it.

use std::ops::Range;

use url::Url;

use crate::{
    dom::{Dom, Id, ROOT},
    labels::{self, Label},
    locate,
    stats::{NodeStats, PageStats},
    supplement,
};

/// Less prose than this is a blurb, and not an article.
const MIN_ARTICLE: usize = 250;
/// Less prose than this may only introduce what follows it: a question, or the top of a listing.
const MAX_INTRODUCTION: usize = 800;
/// Links with this much text each read as the headlines of other articles.
const MIN_HEADLINE: usize = 30;
/// This much text beside an article is more than its date and its author.
const MAX_BYLINE: usize = 120;

/// The parts of a page to write out.
pub(crate) struct Selection {
    /// Nothing outside this node is written, but for the headline.
    pub root: Id,
    /// For each node, whether to leave it out along with all that it holds.
    pub dropped: Vec<bool>,
    /// A heading to put in front, which is not otherwise selected.
    pub headline: Option<Id>,
    /// What the model should know about the choice, such as what was left out.
    pub note: Option<String>,
}

impl Selection {
    pub(crate) fn all(dom: &Dom) -> Selection {
        Selection::of(dom, ROOT, |_| false)
    }

    fn of(dom: &Dom, root: Id, drops: impl Fn(Id) -> bool) -> Selection {
        let mut dropped = vec![false; dom.len()];
        for id in dom.subtree(root).skip(1) {
            dropped[id] = dropped[dom[id].parent] || drops(id);
        }
        Selection { root, dropped, headline: None, note: None }
    }

    fn headed_by(mut self, dom: &Dom, headline: Option<Id>) -> Selection {
        let headline = headline.filter(|&id| !dom.contains(id, self.root));
        if let Some(headline) = headline {
            for id in dom.subtree(headline).skip(1) {
                self.dropped[id] = false;
            }
        }
        Selection { headline, ..self }
    }

    fn has(&self, dom: &Dom, id: Id) -> bool {
        dom.contains(self.root, id) && !self.dropped[id]
    }

    /// How much text is selected.
    fn size(&self, dom: &Dom, stats: &PageStats) -> usize {
        self.size_in(dom.subtree(self.root), dom, stats)
    }

    fn size_in(&self, nodes: Range<Id>, dom: &Dom, stats: &PageStats) -> usize {
        let texts = nodes.filter(|&id| dom[id].is_text() && self.has(dom, id));
        texts.map(|id| stats[id].all.text).sum()
    }
}

pub(crate) fn main_content(dom: &Dom, url: &Url) -> Selection {
    let mut stats = PageStats::new(dom);
    let core = locate::core(dom, &stats);
    let series = locate::series(dom, &stats, core);
    stats.mark_as_content(dom, core);
    let page = MeasuredPage { dom, stats: &stats, core };

    let scope = series.map_or(page.scope(), |series| dom.common_ancestor(series, page.scope()));
    let document = page.document(scope);
    let is_article = series.is_none() && !page.is_discussion(url) && page.is_article(&document);
    // What looked like menus may be the content, if the page put them in its main part or has
    // little else.
    let size = document.size(dom, &stats);
    let most = if scope != ROOT || size < MAX_INTRODUCTION { stats[scope].all.text } else { size };
    let mut selection = if is_article { page.article() } else { document };
    if selection.note.is_none() {
        selection.note = page.what_is_missing(&selection, most);
    }
    selection
}

/// A page that has been measured, from which a selection is made.
struct MeasuredPage<'a> {
    dom: &'a Dom,
    stats: &'a PageStats,
    /// The element that holds the most prose and the least else.
    core: Id,
}

impl MeasuredPage<'_> {
    /// The most that the content could be.
    fn scope(&self) -> Id {
        let &MeasuredPage { dom, stats, core } = self;
        let is_blurb = stats[core].unlabelled.prose < MIN_ARTICLE;
        let is_small = stats[stats.main].all.text * 2 < stats[ROOT].unlabelled.text;
        let trusts_main = if is_blurb { !is_small } else { dom.contains(stats.main, core) };
        if trusts_main { stats.main } else { ROOT }
    }

    /// Whether the page says that it is a thread, or a question with answers.
    fn is_discussion(&self, url: &Url) -> bool {
        let &MeasuredPage { dom, stats, core } = self;
        let has_replies = || {
            let is_reply = |id| stats[id].label == Label::Comments || labels::is_post(&dom[id]);
            (0..dom.len())
                .any(|id| is_reply(id) && !dom.contains(id, core) && stats[id].all.prose > 0)
        };
        let mut places =
            url.path().split(['/', '.']).chain(url.domain().unwrap_or_default().split('.'));
        let is_named = places.any(labels::means_discussion)
            || dom.ancestors(core).any(|id| labels::is_discussion(&dom[id]));
        let is_answer = |id| stats[id].all.prose > 0 && labels::is_answer(&dom[id]);
        dom.is_discussion || (is_named && has_replies()) || (0..dom.len()).any(is_answer)
    }

    /// Whether the core can stand for all of `document`.
    fn is_article(&self, document: &Selection) -> bool {
        let &MeasuredPage { dom, stats, core } = self;
        let text = stats[core].unlabelled;
        let around = stats[document.root].unlabelled;
        let is_manual = around.code * 20 > text.text;
        let is_outweighed = text.prose * 2 < around.prose || text.text * 3 < around.text;
        let after = dom.subtree(core).end..dom.subtree(document.root).end;
        let is_introduction =
            text.prose < MAX_INTRODUCTION && text.text * 2 < document.size_in(after, dom, stats);
        let siblings =
            dom.children(dom[core].parent).filter(|&id| id > core && document.has(dom, id));
        let is_index = siblings.map(|id| stats[id].unlabelled.links).sum::<usize>() > text.text;
        !(text.prose < MIN_ARTICLE || is_index || is_manual || is_outweighed || is_introduction)
    }

    /// The core and what belongs with it, less whatever is not part of its text.
    fn article(&self) -> Selection {
        let &MeasuredPage { dom, stats, core } = self;
        // A few links interrupt an article. Many are what it is for, and a guide chooses its own.
        let is_about_links =
            stats[core].unlabelled.links * 4 > stats[core].unlabelled.text || self.is_guide();
        let preamble = supplement::preamble(dom, stats, core).filter(|_| self.is_guide());
        let supplements = supplement::find(dom, stats, core);
        let root = supplements
            .iter()
            .chain(&preamble)
            .fold(core, |root, &id| dom.common_ancestor(root, id));
        let is_in_supplement =
            |id| dom.ancestors(id).any(|id| supplements.binary_search(&id).is_ok());
        let selection = Selection::of(dom, root, |id| {
            let NodeStats { label, all, within_text, .. } = stats[id];
            match label {
                _ if Some(id) == stats.headline => true,
                Label::Hidden | Label::Landmark => true,
                _ if Some(id) == preamble || dom.contains(id, core) => false,
                _ if within_text || all.code * 4 > all.text => false,
                Label::None => !is_about_links && self.leads_elsewhere(id) && !is_in_supplement(id),
                Label::Peripheral if self.is_quotation(id) => false,
                Label::Peripheral | Label::Comments | Label::Boilerplate => true,
            }
        });
        selection.headed_by(dom, stats.headline)
    }

    /// Whether the core has sections that are made to be linked to, as documentation has.
    fn is_guide(&self) -> bool {
        let dom = self.dom;
        let is_target = |id: Id| dom[id].attribute("id").is_some();
        let headings = dom.subtree(self.core).filter(|&id| dom[id].name() == "h2");
        let is_anchored =
            |&id: &Id| is_target(id) || (dom[id].parent != self.core && is_target(dom[id].parent));
        headings.filter(is_anchored).count() > 1
    }

    /// Whether `id` is a block of links to other articles, or a bar of links with no words between.
    fn leads_elsewhere(&self, id: Id) -> bool {
        let &MeasuredPage { dom, stats, .. } = self;
        let unlabelled = stats[id].unlabelled;
        let is_box = matches!(dom[id].name(), "div" | "section" | "p" | "ul" | "ol");
        if !is_box || unlabelled.prose > 0 || unlabelled.links * 2 <= unlabelled.text {
            return false;
        }
        let links =
            dom.subtree(id).filter(|&id| dom[id].is_link() && stats[id].all.text > 0).count();
        let is_address = || dom.subtree(id).any(|id| dom[id].text.contains("://"));
        (unlabelled.links >= links * MIN_HEADLINE || dom[id].name() == "div") && !is_address()
    }

    /// Whether `id` only wraps a quotation, such as a post from another site.
    fn is_quotation(&self, id: Id) -> bool {
        let &MeasuredPage { dom, stats, .. } = self;
        let is_all = |inner: Id| stats[inner].all.text == stats[id].all.text;
        dom[id].name() != "aside"
            && dom.subtree(id).any(|id| dom[id].name() == "blockquote" && is_all(id))
    }

    /// Everything in `root` but the site's boilerplate.
    fn document(&self, root: Id) -> Selection {
        let &MeasuredPage { dom, stats, .. } = self;
        let mut selection = Selection::of(dom, root, |id| {
            let NodeStats { label, all, within_text, .. } = stats[id];
            match label {
                Label::Hidden | Label::Landmark => true,
                // A name alone is no reason to lose a section on cookies.
                Label::Boilerplate => {
                    !within_text
                        && (all.links > all.prose || (all.prose < MIN_ARTICLE && all.code == 0))
                }
                Label::None | Label::Peripheral | Label::Comments => false,
            }
        });
        // On a page with nothing else, the menus are the content.
        let kept = selection.size(dom, stats);
        let prose = stats[root].unlabelled.prose;
        let is_sparse =
            if root == ROOT { kept < MIN_ARTICLE && prose == 0 } else { prose < MAX_INTRODUCTION };
        if is_sparse && kept * 3 < stats[root].all.text && stats[root].all.text > MIN_ARTICLE {
            selection = Selection::of(dom, root, |_| false);
            let mut note = String::from("No main content stood out, so menus are included.");
            if dom.has_scripts {
                note += " The page may need JavaScript, which is not run.";
            }
            selection.note = Some(note);
        } else if kept == 0 {
            selection = Selection::all(dom);
        }
        let has_heading = (0..dom.len()).any(|id| dom[id].name() == "h1" && selection.has(dom, id));
        selection.headed_by(dom, stats.headline.filter(|_| !has_heading))
    }

    /// Whether `selection` lacks text that the page marks as content, and no label speaks against.
    fn cuts_frame(&self, selection: &Selection) -> bool {
        let &MeasuredPage { dom, stats, .. } = self;
        supplement::frame(dom, selection.root).is_some_and(|frame| {
            let headline = selection.headline.filter(|&id| dom.contains(frame, id));
            let kept = stats[selection.root].unlabelled.text
                + headline.map_or(0, |id| stats[id].unlabelled.text);
            stats[frame].unlabelled.text > kept + MAX_BYLINE
        })
    }

    /// Owns up to leaving out comments, much prose, or much of the `most` that could be content.
    fn what_is_missing(&self, selection: &Selection, most: usize) -> Option<String> {
        let &MeasuredPage { dom, stats, .. } = self;
        let mut in_comments = vec![false; dom.len()];
        let mut comments = 0;
        let mut other = 0;
        for id in 1..dom.len() {
            in_comments[id] = in_comments[dom[id].parent] || stats[id].label == Label::Comments;
            if dom[id].is_text() && !selection.has(dom, id) {
                if in_comments[id] {
                    comments += stats[id].all.prose;
                } else {
                    other += stats[id].all.prose;
                }
            }
        }
        let kept = selection.size(dom, stats);
        let is_much = other > MIN_ARTICLE.max(kept / 2) || most > MIN_ARTICLE + 2 * kept + comments;
        let what = match (comments > MIN_ARTICLE, is_much) {
            (true, false) if self.cuts_frame(selection) => {
                "Comments and other text around the main content"
            }
            (false, false) if self.cuts_frame(selection) => "Some parts beside the main text",
            (true, true) => "Comments and other text around the main content",
            (true, false) => "Comments",
            (false, true) => "Large parts of the page that did not look like its main content",
            (false, false) => return None,
        };
        Some(format!("{what} were left out. Use full_page=true to get them."))
    }
}
