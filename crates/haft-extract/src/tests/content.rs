//! Pages of each kind, inside a site. What must stay says `KEEP`, and what must go says `DROP`.

use super::{Format, Page, html};

/// A sentence of about 100 bytes.
pub(super) const LINE: &str = "KEEP in mind that the tide comes in twice a day, and that the causeway to the \
                    island is under water for some hours.";

pub(super) fn site(content: &str) -> String {
    let menu = "<li><a href=/menu>DROP</a>".repeat(12);
    format!(
        "<title>Tides</title><header><a href=/>DROP</a></header><nav><ul>{menu}</ul></nav>\
         <div class='page has-sidebar'>{content}<div class=sidebar><ul>{menu}</ul></div></div>\
         <div class=cookie-banner>DROP <button>DROP</button></div><footer><p>DROP</footer>"
    )
}

pub(super) fn paragraphs(count: usize) -> String {
    format!("<p>{LINE}</p>").repeat(count)
}

/// Checks `content` with and without a `<main>` around it.
#[track_caller]
pub(super) fn check(content: &str) -> Page {
    let pages = [site(content), site(&format!("<main>{content}</main>"))].map(|source| {
        let page = html(&source, Format::Markdown, false).unwrap();
        let counts = ["KEEP", "DROP"].map(|word| page.content.matches(word).count());
        assert_eq!(counts, [source.matches("KEEP").count(), 0], "{source}\n\n{}", page.content);
        page
    });
    let [page, _] = pages;
    page
}

#[test]
fn an_article_loses_its_trimmings() {
    let text = paragraphs(6);
    let page = check(&format!(
        "<article><h1>Tides</h1><p class=byline>DROP</p><div class=body>{text}\
         <div class=share-bar><a href=/s>DROP</a></div><p hidden>DROP</p><h2>KEEP</h2>\
         <ul><li><a href=/x>DROP everything and read this other story of ours</a></ul>\
         <p>{LINE} On <span class=date>KEEP</span>.</p><p><a href=/map.pdf>KEEP the map</a></p>\
         <table><tr class=header><th>KEEP<th class=date>KEEP<tr><td>KEEP<td>1</table>\
         {text}</div></article>"
    ));
    assert!(page.content.starts_with("# Tides\n\nKEEP"), "{}", page.content);
    assert_eq!((page.title.as_deref(), page.notes.len()), (Some("Tides"), 0));
}

#[test]
fn an_article_in_several_boxes_stays_whole() {
    let long = paragraphs(20);
    let short = paragraphs(1);
    check(&format!(
        "<div class=part>{short}</div><div class=ad>DROP</div><div class=part>{long}</div>"
    ));
    check(&format!("<h1>KEEP</h1>{short}<section>{long}</section>"));
    check(&format!("<div class=sidebar-layout><form>{long}</form></div>"));
    check(&format!("<div id=loading></div><div hidden>{long}</div>"));
    check(&format!("<div id=app></div><noscript>{long}</noscript>"));
}

#[test]
fn leaving_out_comments_is_announced() {
    let comment = format!("<li class=comment>{}", paragraphs(4).replace("KEEP", "DROP"));
    let content =
        format!("<article>{}</article><ol id=comments>{}</ol>", paragraphs(12), comment.repeat(9));
    assert_eq!(check(&content).notes, ["Comments were left out. Use full_page=true to get them."]);
    let source = site(&content);
    let page = html(&source, Format::Text, true).unwrap();
    assert_eq!(page.content.matches("DROP").count(), source.matches("DROP").count());
}

#[test]
fn a_reference_keeps_its_lists_and_code() {
    let entry = "<dt><code>KEEP(a, b)</code><dd><ul><li><a href=a.html>KEEP</a><li>KEEP</ul>\
                 <pre>a <span class=comment>// KEEP</span><button>DROP</button></pre>";
    let page = check(&format!(
        "<h1>KEEP</h1><div class=intro>{}</div><dl>{}</dl><div id=cookie-jar><h2>KEEP</h2>{}</div>\
         <div role=tabpanel hidden><pre>KEEP</pre></div><aside class=note>KEEP</aside>",
        paragraphs(10),
        entry.repeat(8),
        paragraphs(3),
    ));
    assert!(page.content.contains("- [KEEP](https://example.com/docs/a.html)"), "{}", page.content);
}

#[test]
fn a_guide_without_code_keeps_its_sections_and_links() {
    let links = "<li><a href=/x>KEEP reading about the tides in this other chapter</a>".repeat(3);
    check(&format!(
        "<div><h1>KEEP</h1><div id=one><h2>KEEP</h2>{}</div><div id=two><h2>KEEP</h2><ul><li>KEEP\
         <li>KEEP</ul></div><div id=three><h2>KEEP</h2><ul>{links}</ul></div></div>",
        paragraphs(15)
    ));
}

#[test]
fn a_thread_keeps_every_post() {
    let templates = [
        "<div class='post bg1'><p class=author><a href=/u>KEEP</a></p><div class=content>@</div></div>",
        "<article class=message><header>KEEP</header><div>@</div></article>",
        "<div><div class=comment><span class=meta>KEEP</span>@</div></div>",
        "<table id=post1><tr><td class=user>KEEP<td>@</table>",
        "<div class=x7><b>KEEP</b><div class=y3>@</div></div>",
    ];
    for template in templates {
        for lengths in [[30, 0, 1, 0], [1, 30, 0, 2], [3, 3, 3, 3], [0, 0, 0, 0], [30, 0, 0, 0]] {
            let post = |length| {
                template.replace('@', &format!("<p>KEEP it up!</p>{}", paragraphs(length)))
            };
            check(&format!("<h1>KEEP</h1><div>{}</div>", lengths.map(post).concat()));
        }
    }
}

#[test]
fn a_question_keeps_its_answers() {
    let long = paragraphs(20);
    let short = paragraphs(1);
    let comments = format!("<div class=comments><div class=comment>{short}</div></div>");
    check(&format!(
        "<div class=question>{short}{comments}</div><div id=answers><div class=answer>{long}</div></div>"
    ));
    check(&format!("<div class=topic><div class=opening>{long}</div>{comments}</div>"));
    check(&format!("<div itemtype=https://schema.org/QAPage><div>{long}</div>{comments}</div>"));
    check(&format!("<div>{}</div>{}", paragraphs(4), comments.repeat(12)));
}

#[test]
fn an_index_keeps_its_links() {
    let link = "<a href=/x>KEEP up with the tides of the northern coast</a>";
    for (introduction, item) in [
        (0, format!("<li>{link}")),
        (5, format!("<li>{link}")),
        (12, format!("<li>{link}")),
        (5, format!("<div class=teaser><h2>{link}</h2>{}</div>", paragraphs(1))),
        (0, format!("<article><h2>{link}</h2>{}</article>", paragraphs(4))),
        (0, format!("<div class=widget><h2>{link}</h2>{}</div>", paragraphs(10))),
    ] {
        let introduction = paragraphs(introduction);
        let items = item.repeat(40);
        check(&format!("<h1>KEEP</h1><div>{introduction}</div><ul class=latest>{items}</ul>"));
    }
}

#[test]
fn a_page_of_menus_is_given_whole() {
    let menu = format!("<nav>{}</nav>", "<a href=/x>Chapter the next</a> ".repeat(10));
    let page = html(&format!("<h1>Contents</h1>{}", menu.repeat(3)), Format::Text, false).unwrap();
    assert_eq!(page.content.matches("Chapter").count(), 30);
    assert!(page.notes[0].contains("menus are included"), "{page:?}");
}

#[test]
fn leaving_out_most_of_a_page_is_announced() {
    let menu = "<a href=/x>Chapter the next</a> ".repeat(60);
    let page = html(&format!("{}<nav>{menu}</nav>", paragraphs(1)), Format::Text, false).unwrap();
    assert_eq!(page.content, LINE);
    assert!(page.notes[0].contains("full_page=true"), "{page:?}");
}

#[test]
fn an_empty_page_says_why() {
    for (source, expected) in [
        ("<div id=root></div><script src=app.js></script>", "without JavaScript"),
        ("<noscript>Turn scripts on.</noscript><script>go()</script>", "without JavaScript"),
        ("<meta http-equiv=Refresh content='0; URL=../b'>", "on to https://example.com/b."),
        ("", "has no text"),
    ] {
        let page = html(source, Format::Markdown, false).unwrap();
        assert!(page.notes.concat().contains(expected), "{source}: {page:?}");
    }
}

#[test]
fn prose_keeps_the_list_or_table_beside_it() {
    let prose = format!("<div>{}</div>", paragraphs(12));
    let steps = format!("<div><h2>KEEP</h2><ol>{}</ol></div>", "<li>KEEP stirring it".repeat(8));
    let table = format!("<div><table>{}</table></div>", "<tr><th>KEEP<td>12 kg".repeat(8));
    let files = format!("<div><ul>{}</ul></div>", "<li><a href=/v>KEEP.tgz</a>".repeat(20));
    for beside in [&steps, &table, &files] {
        check(&format!("<article><h1>KEEP</h1>{prose}{beside}</article>"));
        check(&format!("<article><h1>KEEP</h1>{beside}{prose}</article>"));
    }
    check(&format!("<h1>KEEP</h1><div class=price>KEEP</div>{prose}{table}"));
}

#[test]
fn a_page_sent_in_pieces_keeps_its_start() {
    let source = format!("<main>{}</main><div hidden>{}</div>", paragraphs(1), paragraphs(12));
    assert_eq!(html(&source, Format::Text, false).unwrap().content.matches("KEEP").count(), 13);
}

#[test]
fn a_manual_page_keeps_its_name() {
    let section = format!("<div><h2 id=a>KEEP</h2>{}</div>", paragraphs(6));
    check(&format!(
        "<div id=header><h1>KEEP</h1><h2>KEEP</h2><div><p>KEEP - tell the tide</div></div>\
         <div id=content>{}</div>",
        section.repeat(3)
    ));
}

#[test]
fn an_accordion_keeps_its_questions() {
    let item = format!("<h3 class=item-header><button>KEEP?</button></h3>{}", paragraphs(2));
    check(&format!("<h2>KEEP<button>DROP</button></h2>{}", item.repeat(4)));
}

#[test]
fn leaving_out_part_of_an_article_is_announced() {
    let prose = paragraphs(20);
    let lines = "<div>DROP me a line some day</div>".repeat(9);
    let page = check(&format!("<article><div>{prose}</div><div>{lines}</div></article>"));
    assert!(page.notes[0].contains("full_page=true"), "{page:?}");
}

#[test]
fn a_short_index_is_not_passed_over_for_the_footer() {
    let notice =
        "<p>DROP: this page is licensed under the terms that are given on the page for licences.";
    let source = format!(
        "<title>Questions</title><div role=main><h1>Questions</h1><ul>{}</ul></div>\
         <div class=footer>{}</div>",
        "<li><a href=/faq>KEEP asking</a>".repeat(8),
        notice.repeat(5),
    );
    let content = html(&source, Format::Markdown, false).unwrap().content;
    assert!(content.matches("KEEP").count() == 8 && !content.contains("DROP"), "{content}");
}
