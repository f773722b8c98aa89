//! The words in class names, and what each says about an element.
//!
//! These are the words that pages in general use, and none belongs to one site.

/// Ordered by how sure it is that the element is not content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Label {
    #[default]
    None,
    /// A header or a teaser: furniture, unless it holds the lead of the page's own article.
    Introduction,
    /// Beside the point in an article, but not elsewhere: authors, dates, captions, tags.
    Peripheral,
    /// What readers wrote: an appendix to an article, and the whole point of a thread.
    Comments,
    /// The site around the page, to judge by a name: menus, advertisements, sharing.
    Boilerplate,
    /// The same, but on the word of a tag or a role.
    Landmark,
    /// Not shown until something is clicked, if ever.
    Hidden,
}

/// No word or compound below is longer than this.
const MAX_WORD: usize = 24;

/// Words that say nothing alone, but are run together with one that does: `authorbox`, `postmeta`.
#[rustfmt::skip]
const PREFIXES: [&str; 14] = [
    "article", "blog", "bottom", "entry", "image", "img", "main", "news", "page", "photo", "post",
    "site", "sub", "top",
];
#[rustfmt::skip]
const SUFFIXES: [&str; 20] = [
    "area", "articles", "bar", "box", "button", "buttons", "container", "content", "form",
    "icons", "info", "link", "links", "list", "media", "post", "posts", "text", "wrap",
    "wrapper",
];

/// Splits `postMeta_top-2` into `post`, `Meta` and `top`.
pub(crate) fn words(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let capitals = name.bytes().take_while(u8::is_ascii_uppercase).count();
        let end = capitals + name.bytes().skip(capitals).take_while(u8::is_ascii_lowercase).count();
        if end == 0 {
            return None;
        }
        let (word, rest) = name.split_at(end);
        name = rest;
        Some(word)
    })
}

pub(crate) fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// What `word` says, as a whole or as a compound.
pub(crate) fn meaning(word: &str) -> Label {
    // Every class of every element comes through here, so this does not allocate.
    let mut buffer = [0; MAX_WORD];
    let Some(lower) = buffer.get_mut(..word.len()) else { return Label::None };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    let heads = SUFFIXES.iter().filter_map(|suffix| lower.strip_suffix(suffix.as_bytes()));
    let tails = PREFIXES.iter().filter_map(|prefix| lower.strip_prefix(prefix.as_bytes()));
    // A split may be a false one, so it is never enough to take something out of a manual.
    let parts = heads.chain(tails).map(|part| match simple_meaning(part) {
        Label::Boilerplate => Label::Peripheral,
        label => label,
    });
    parts.fold(simple_meaning(lower), Label::max)
}

#[rustfmt::skip]
fn simple_meaning(word: &[u8]) -> Label {
    match word {
        b"ad" | b"ads" | b"adsense" | b"advert" | b"advertisement" | b"advertising"
        | b"breadcrumb" | b"breadcrumbs" | b"consent" | b"cookie" | b"dropdown" | b"footer"
        | b"gdpr" | b"masthead" | b"menu" | b"modal" | b"nav" | b"navbar" | b"navi"
        | b"navigation" | b"newsletter" | b"popup" | b"promo" | b"share" | b"sharing"
        | b"sidebar" | b"signup" | b"skip" | b"sponsor" | b"sponsored" | b"subscribe"
        | b"subscription" | b"toolbar" | b"werbung" => Label::Boilerplate,

        b"comment" | b"comments" | b"commentaires" | b"comentarios" | b"kommentare" | b"replies"
        | b"respond" => Label::Comments,

        b"affiliate" | b"aside" | b"attribution" | b"auteur" | b"author" | b"authors" | b"autor"
        | b"back" | b"banner" | b"bio" | b"btn" | b"button" | b"byline"
        | b"caption" | b"carousel" | b"categories" | b"contact" | b"copyright" | b"credit"
        | b"credits" | b"cta" | b"date" | b"dateline" | b"datum" | b"disclaimer" | b"disclosure"
        | b"donate" | b"donation" | b"feedback" | b"follow" | b"gallery" | b"keywords"
        | b"kontakt" | b"latest" | b"legend" | b"likes" | b"login" | b"meta" | b"metadata"
        | b"more" | b"next" | b"nocontent" | b"noprint" | b"overlay" | b"pager" | b"pagination"
        | b"placeholder" | b"popular" | b"prev" | b"previous" | b"print" | b"privacy"
        | b"published" | b"rail" | b"rating" | b"ratings" | b"recent"
        | b"recommendation" | b"recommendations" | b"recommended" | b"related" | b"similar"
        | b"slider" | b"slideshow" | b"social" | b"tags" | b"time" | b"timestamp" | b"tools"
        | b"trending" | b"updated" | b"vcard" | b"widget" => Label::Peripheral,

        b"excerpt" | b"header" | b"teaser" => Label::Introduction,

        _ => Label::None,
    }
}

/// Whether `word` is a name for the summary under a headline.
#[rustfmt::skip]
pub(crate) fn means_lead(word: &str) -> bool {
    is_among(word, &[
        "abstract", "chapeau", "chapo", "deck", "dek", "description", "excerpt", "intro",
        "introduction", "introtext", "lead", "leader", "leadtext", "lede", "standfirst",
        "subhead", "subheadline", "subtitle", "summary", "teaser", "vorspann",
    ])
}

#[rustfmt::skip]
pub(crate) fn means_discussion(word: &str) -> bool {
    is_among(word, &[
        "comments", "discuss", "discussion", "discussions", "forum", "forums", "issue", "issues",
        "question", "questions", "showthread", "thread", "threads", "topic", "viewtopic",
    ])
}
