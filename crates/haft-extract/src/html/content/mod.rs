//! Chooses a page's main content.
//!
//! An article is one run of prose, and all else on its page is noise. A manual, a thread or an
//! index is the opposite: all of it matters but the site's boilerplate. Taking one of those for an
//! article loses content, so a page is cut down to its article only when nothing speaks against it.
//!
//! `stats` measures and `labels` the parts of the page, `locate` finds its heart, and `article` does
//! the cutting. `omissions` and `doubt` write the note about it.

mod article;
mod doubt;
mod furniture;
mod headline;
mod labels;
mod lead;
mod locate;
mod omissions;
mod outline;
mod paragraph;
mod phrases;
mod selection;
mod stats;
mod supplement;
mod vocabulary;

use url::Url;

pub(super) use self::selection::Selection;
use self::{
    stats::{MIN_ARTICLE, NodeStats, PageStats},
    vocabulary::Label,
};
use super::dom::{Dom, Id, ROOT};

/// A page that calls itself a story may have as little prose as this.
const MIN_STORY: usize = 120;
/// Less prose than this may only introduce what follows it: a question, or the top of a listing.
const MAX_INTRODUCTION: usize = 800;

pub(crate) fn main_content(dom: &Dom, url: &Url) -> Selection {
    let mut stats = PageStats::new(dom);
    let mut core = locate::core(dom, &stats);
    // On a short index, the only prose may be the footer's.
    let is_titled = stats.headline.is_some_and(|id| dom.contains(stats.main, id));
    if is_titled && !dom.contains(stats.main, core) && doubt::is_in_furniture(dom, &stats, core) {
        core = stats.main;
    }
    let series = locate::series(dom, &stats, core);
    let is_in_furniture = doubt::is_in_furniture(dom, &stats, core);
    if series.is_none() {
        core = widen(dom, &mut stats, core);
    }
    stats.mark_as_content(dom, core);
    let page = MeasuredPage { dom, stats: &stats, core };

    let scope = series.map_or(page.scope(), |series| dom.common_ancestor(series, page.scope()));
    let is_one_text = series.is_none() && !page.is_discussion(url);
    let document = page.document(scope, is_one_text && dom.metadata.is_story);
    let is_article = is_one_text && page.is_article(&document);
    // What looked like menus may be the content, if the page put them in its main part or has
    // little else.
    let size = document.size(dom, &stats);
    let most = if scope != ROOT || size < MAX_INTRODUCTION { stats[scope].all.text } else { size };
    let mut selection = if is_article { article::select(dom, &stats, core) } else { document };

    let is_doubtful = if is_article {
        is_in_furniture
            || doubt::is_apart(dom, &stats, &selection)
            || doubt::is_off_subject(dom, &stats, &selection)
    } else {
        is_one_text && is_in_furniture && stats[core].unlabelled.text * 2 > size
    };
    if selection.note.is_none() {
        let missing = omissions::what_is_missing(dom, &stats, &selection, most);
        selection.note = if is_doubtful { Some(doubt::note(dom, missing)) } else { missing };
    }
    selection
}

/// The core, once the boxes between it and the headline are no longer held back by its own names.
fn widen(dom: &Dom, stats: &mut PageStats, core: Id) -> Id {
    let scope = stats.headline.map_or(core, |headline| dom.common_ancestor(headline, core));
    stats.ignore_names_around(dom, core, scope);
    let wider = locate::core(dom, stats);
    if dom.contains(wider, core) && dom.contains(scope, wider) { wider } else { core }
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
        let is_named = places.any(vocabulary::means_discussion)
            || dom.ancestors(core).any(|id| labels::is_discussion(&dom[id]));
        let is_answer = |id| stats[id].all.prose > 0 && labels::is_answer(&dom[id]);
        dom.metadata.is_discussion || (is_named && has_replies()) || (0..dom.len()).any(is_answer)
    }

    /// Whether the core can stand for all of `document`.
    fn is_article(&self, document: &Selection) -> bool {
        let &MeasuredPage { dom, stats, core } = self;
        let text = stats[core].unlabelled;
        let around = stats[document.root].unlabelled;
        // A blog post may have code too, but it has none outside its text.
        let is_story = dom.metadata.is_story && !article::is_guide(dom, core);
        let code = if is_story { around.code.saturating_sub(text.code) } else { around.code };
        let is_manual = code * 20 > text.text;
        let is_titled = stats.sure_headline.is_some_and(|id| id < dom.subtree(core).end);
        if is_story && is_titled && !is_manual && text.prose >= MIN_STORY {
            return true;
        }
        let is_outweighed = text.prose * 2 < around.prose || text.text * 3 < around.text;
        let after = dom.subtree(core).end..dom.subtree(document.root).end;
        let is_introduction =
            text.prose < MAX_INTRODUCTION && text.text * 2 < document.size_in(after, dom, stats);
        let siblings =
            dom.children(dom[core].parent).filter(|&id| id > core && document.has(dom, id));
        let is_index = siblings.map(|id| stats[id].unlabelled.links).sum::<usize>() > text.text;
        !(text.prose < MIN_ARTICLE || is_index || is_manual || is_outweighed || is_introduction)
    }

    /// Everything in `root` but the site's boilerplate. A story also loses the furniture around its
    /// text.
    fn document(&self, root: Id, is_story: bool) -> Selection {
        let &MeasuredPage { dom, stats, core } = self;
        let mut selection = Selection::of(dom, root, |id| {
            let NodeStats { label, all, within_text, .. } = stats[id];
            match label {
                Label::Hidden | Label::Landmark => true,
                // A name alone is no reason to lose a section on cookies.
                Label::Boilerplate => {
                    !within_text
                        && (all.links > all.prose || (all.prose < MIN_ARTICLE && all.code == 0))
                }
                Label::Peripheral | Label::Comments => {
                    is_story
                        && !within_text
                        && !dom.contains(core, id)
                        && (all.code == 0 || label == Label::Comments)
                }
                Label::None | Label::Introduction => false,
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
            if dom.metadata.has_scripts {
                note += " The page may need JavaScript, which is not run.";
            }
            selection.note = Some(note);
        } else if kept == 0 {
            selection = Selection::all(dom);
        }
        let has_heading = (0..dom.len()).any(|id| dom[id].name() == "h1" && selection.has(dom, id));
        selection.headed_by(dom, stats.headline.filter(|_| !has_heading))
    }
}
