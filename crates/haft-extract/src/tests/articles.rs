//! What belongs to an article and what does not, one signal at a time. As in `content`, what must
//! stay says `KEEP`, and what must go says `DROP`.

use super::{
    Format, Page,
    content::{self, LINE, paragraphs},
    html,
};

const PREVIEW: &str = "<meta property=og:title content='Crossing the causeway between tides'>";
const HEADLINE: &str = "<h1>Crossing the causeway between tides</h1>";
const STORY: &str = r#"<script type=application/ld+json>{"@type": "BlogPosting"}</script>"#;
const LEAD: &str =
    "KEEP an eye on the clock, say the walkers who were caught by the sea last week.";
const ASIDE: &str =
    "DROP by the harbour office, where the people who write these pages have their desks.";
const OTHER: &str = "<a href=/other>DROP anchor in one of these ten sheltered bays</a>";
const DOUBT: &str = "may not be the page's main content";

#[track_caller]
fn check(content: &str) -> Page {
    content::check(&format!("{PREVIEW}{content}"))
}

/// An article with `before`, `within` and `after` in the same box as its text.
#[track_caller]
fn check_inside(before: &str, within: &str, after: &str) -> Page {
    let text = paragraphs(8);
    check(&format!("{HEADLINE}<div class=copy>{before}{text}{within}{text}{after}</div>"))
}

fn body() -> String {
    format!("<div class=copy>{}</div>", paragraphs(16))
}

fn notes(source: &str) -> String {
    html(source, Format::Text, false).unwrap().notes.concat()
}

#[test]
fn a_lead_is_kept_wherever_the_template_puts_it() {
    let body = body();
    let unstopped = LEAD.trim_end_matches('.');
    for top in [
        format!("<header>{HEADLINE}<p>{LEAD}</p><p class=byline>{ASIDE}</p></header>"),
        format!("<header>{HEADLINE}<h2>{unstopped}</h2></header>"),
        format!("{HEADLINE}<div class=article-teaser>{unstopped}</div>"),
        format!("{HEADLINE}<div><p>{LEAD}</div><figure><div>{ASIDE}</div></figure>"),
    ] {
        let page = check(&format!("<article>{top}{body}</article>"));
        assert!(page.content.starts_with("# Crossing"), "{}", page.content);
        assert!(page.content.find("clock") < page.content.find("in mind"), "{}", page.content);
    }
}

#[test]
fn the_description_points_out_a_lead() {
    let description = format!("<meta name=description content='{LEAD}'>");
    let source = format!("{description}<div class=meta>{LEAD}</div>{HEADLINE}{}", body());
    assert!(html(&source, Format::Text, false).unwrap().content.starts_with(LEAD));
}

#[test]
fn a_lead_that_is_repeated_comes_once() {
    let header = format!("<header>{HEADLINE}<p>{LEAD}<p>{LEAD}<p>{LINE}</header>");
    let text = html(&format!("{header}{}", body()), Format::Text, false).unwrap().content;
    assert_eq!([text.matches(LEAD).count(), text.matches(LINE).count()], [1, 16]);
}

#[test]
fn the_headline_is_the_heading_that_is_like_the_title() {
    let headline = HEADLINE.replace("h1", "h2");
    let page = check(&format!("<h1><a href=/>DROP</a></h1><div>{headline}{}</div>", body()));
    assert!(page.content.starts_with("## Crossing"), "{}", page.content);
}

#[test]
fn a_heading_in_the_middle_of_a_text_stays_there() {
    let text = paragraphs(6);
    let source = format!("<div>{text}<h1>Neaps</h1>{text}</div>");
    for format in [Format::Text, Format::Markdown] {
        let text = html(&source, format, false).unwrap().content;
        assert!(text.starts_with(LINE) && text.contains("Neaps"), "{text}");
    }
}

#[test]
fn lines_above_the_text_that_give_a_date_or_a_section_go() {
    check_inside(
        "<p>DROP, 3 May 2021</p><p><a href=/staff>DROP</a></p><p>By DROP</p><p>KEEP calm</p>",
        "",
        "",
    );
    check(&format!("<div><p>DROP</p>{HEADLINE}{}</div>", paragraphs(12)));
}

#[test]
fn a_picture_loses_its_caption_and_credit() {
    let picture = format!("<div><img src=/a alt=KEEP><div>{ASIDE}</div></div>");
    check_inside("", &format!("{picture}<p>Photo: DROP</p><p>© DROP</p>"), "");
}

#[test]
fn tags_and_buttons_go() {
    check_inside("", "", "<p>Filed under DROP</p>");
    let page = check_inside("", "<p><a href=#top>Back to top</a></p>", "");
    assert!(!page.content.contains("Back to top"), "{}", page.content);
}

#[test]
fn a_tip_with_an_icon_is_not_a_caption() {
    check_inside("", &format!("<div class=tip><img src=/bulb><div>{LEAD}</div></div>"), "");
}

#[test]
fn steps_with_pictures_are_not_captions() {
    let step = |number| format!("<div class=s{number}x><img src=/a><div>{LEAD}</div></div>");
    check_inside("", &(0..20).map(step).collect::<String>(), "");
}

#[test]
fn teasers_and_pointers_to_other_articles_go() {
    check_inside("", &format!("<div><h3>{OTHER}</h3><div>{ASIDE}</div></div>"), "");
    check_inside(
        "",
        &format!("<blockquote>Read also: {OTHER}, <b>at once, today</b></blockquote>"),
        "",
    );
}

#[test]
fn a_request_for_consent_or_an_address_goes() {
    check_inside("", "<div>DROP your objection to cookies. <button>Yes</button></div>", "");
    check_inside("", &format!("<div><div>{ASIDE}</div><form><input></form></div>"), "");
}

#[test]
fn a_signpost_goes_with_what_it_announces() {
    check_inside("", "", &format!("<h3>About the author</h3><ul><li>{ASIDE}</ul>"));
    let links = "<p><a href=/a>DROP</a></p>".repeat(2);
    check_inside("", &format!("<h3>Mehr zum Thema</h3><div>{links}<p>{LEAD}</div>"), "");
    check_inside("", "<h2>KEEP walking, and get more from a day out</h2>", "");
}

#[test]
fn small_boxes_after_the_text_go_but_lists_stay() {
    let list = format!("<div><ul>{}</ul></div>", "<li>KEEP a torch at hand".repeat(4));
    check_inside("", "", &format!("{list}<div class=x1>{ASIDE}</div><h3>DROP</h3>"));
}

#[test]
fn taking_prose_for_furniture_is_announced() {
    let page = check_inside("", "", &format!("<div class=x1>{ASIDE} {ASIDE}</div>"));
    assert!(page.notes.concat().contains("beside the main text"), "{page:?}");
}

#[test]
fn a_plea_to_subscribe_goes_only_from_the_end() {
    let plea = "<p><i>DROP us a line, or <a href=/n>subscribe</a>.</i></p>";
    check_inside("", &plea.replace("DROP", "KEEP"), plea);
}

#[test]
fn a_plain_document_has_no_furniture() {
    content::check(&format!("<div>{}<div>© KEEP, 2021</div></div>", paragraphs(12)));
}

#[test]
fn names_are_read_as_compounds_and_states() {
    check_inside("", &format!("<p class=authorbox>{ASIDE}<p class=no-print>{ASIDE}"), "");
    check_inside("", "<p class=copy--with-sidebar>KEEP<p class=timeline>KEEP", "");
    check_inside("", "<div id=how-to-share-a-small-boat>KEEP</div>", "");
}

#[test]
fn a_section_and_its_header_outweigh_their_names() {
    check_inside("", "<header><h2>KEEP</h2></header>", "");
    check_inside("", &format!("<div id=contact>{}</div>", paragraphs(9)), "");
}

#[test]
fn a_name_that_every_box_has_says_nothing() {
    let boxes = [3, 12, 2].map(|count| format!("<div class=widget>{}</div>", paragraphs(count)));
    check(&format!("<div>{HEADLINE}{}<div class=related>{ASIDE}</div></div>", boxes.concat()));
}

#[test]
fn a_box_that_is_named_as_the_body_is_preferred() {
    let text = paragraphs(10);
    let rest = format!("<p>{ASIDE}</p>").repeat(6);
    check(&format!("<div>{HEADLINE}<div class=entry-content>{text}</div><div>{rest}</div></div>"));
}

#[test]
fn a_text_is_not_lost_to_a_longer_one_below_it() {
    let replies = paragraphs(80);
    check(&format!(
        "<div><div class=a>{HEADLINE}{}</div><div class=b>{replies}</div></div>",
        body()
    ));
}

#[test]
fn a_story_is_no_manual_for_having_code() {
    let code = "<pre>KEEP(the, tide, tables, near, to, hand)</pre>".repeat(6);
    let sections = "<h2 id=a>KEEP</h2><h2 id=b>KEEP</h2>";
    let around = format!("<div class=author>{ASIDE}</div><div id=comments>{ASIDE}</div>");
    for within in [code.clone(), format!("{sections}{code}")] {
        check(&format!("{STORY}{HEADLINE}<div>{}{within}</div>{around}", paragraphs(8)));
    }
}

#[test]
fn a_story_is_no_thread_for_having_others_beside_it() {
    let other = format!("<div class=post>{ASIDE}</div>").repeat(2);
    check(&format!(
        "{STORY}<div class=a><div><div class=post>{HEADLINE}{}</div></div></div>\
         <div class=b><div>{other}</div></div>",
        body()
    ));
}

#[test]
fn a_short_story_loses_its_surroundings() {
    let links = "<p><a href=/x>DROP me off here</a>".repeat(30);
    check(&format!("{STORY}<div>{HEADLINE}{}</div><div class=x1>{links}</div>", paragraphs(2)));
}

#[test]
fn a_text_that_may_be_the_wrong_one_says_so() {
    let text = paragraphs(8);
    for source in [
        format!("{HEADLINE}<div id=app></div><div class=consent>{text}</div>"),
        format!("{PREVIEW}<div>{text}</div><div>{HEADLINE}</div>"),
        format!("<h1>Parliament debates railway budget</h1><div>{text}</div>"),
    ] {
        assert!(notes(&source).contains(DOUBT), "{source}");
    }
    assert_eq!(notes(&format!("{PREVIEW}{HEADLINE}<div>{text}</div>")), "");
}
