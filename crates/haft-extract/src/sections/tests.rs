use super::{Landmarks, Target, outline, search, start_of_line};
use crate::{Format, Page};

fn html(source: &str, format: Format) -> Page {
    let url = "https://example.com/".parse().unwrap();
    crate::read(source.as_bytes(), Some("text/html"), &url, format, true, &|| false).unwrap()
}

/// The line that `fragment` leads to.
fn line_at<'a>(text: &'a str, landmarks: &Landmarks, fragment: &str) -> Option<&'a str> {
    let Target::Line(line) = landmarks.find(text, fragment)? else { return None };
    text[start_of_line(text, line)..].lines().next()
}

#[test]
fn an_anchor_leads_to_its_line_in_every_format() {
    let source = "<p>Intro</p><span id=empty></span><h2 id=user-content-use>Use it</h2>\
        <ol><li>One<li id=item>Two</ol><dl><dt id=a.b>a.b()<dd>Does <a name=old>so</a></dl>\
        <table><tr><th>K<th>V<tr id=row><td>x<td>1<tr><td>y<td><b id=cell>2</b></table>\
        <pre>start\n<span id=code>end</span></pre><h2>What’s new?</h2>";
    for format in [Format::Markdown, Format::Text] {
        let page = html(source, format);
        for (fragment, expected) in [
            ("empty", "Use it"),
            ("use", "Use it"),
            ("item", "2. Two"),
            ("a.b", "a.b()"),
            ("old", "Does so"),
            ("row", "x"),
            ("cell", "y"),
            ("code", if format == Format::Text { "start" } else { "```" }),
            ("whats-new", "new?"),
        ] {
            let line = line_at(&page.content, &page.landmarks, fragment).unwrap();
            assert!(line.contains(expected), "{format:?} #{fragment}: {line}");
        }
        assert_eq!(page.landmarks.find(&page.content, "absent"), None);
        assert_eq!(page.landmarks.find(&page.content, "/"), None);
    }
}

#[test]
fn a_comment_in_code_is_no_heading() {
    let text = "# Top\n````sh\n# one\n```\n# two\n````\n## Next\n#hashtag\n```a``` b\n## Last";
    let titles = outline(text, &Landmarks::of_markdown(text), 0);
    assert_eq!(titles, [(1, "Top".into()), (7, "Next".into()), (10, "Last".into())]);
}

#[test]
fn an_outline_spans_the_text_however_many_headings_it_has() {
    let chapter = |n| format!("## Chapter {n}\n\n### Part\n\n");
    let few: String = (0..50).map(chapter).collect();
    let titles = outline(&few, &Landmarks::of_markdown(&few), 0);
    assert_eq!(titles.len(), 50, "the level that does not fit is left out");

    let many: String = (0..5000).map(chapter).collect();
    let titles = outline(&many, &Landmarks::of_markdown(&many), 0);
    assert!(titles.len() < 80 && titles.last().unwrap().0 > 19_000, "{titles:?}");
}

#[test]
fn a_definition_outranks_its_mentions() {
    let text = "# Strings\n\nSee strip and strip again, or [more](https://example.com/trim).\n\n\
        ## lstrip\n\nLike strip.\n\n## strip\n\nRemoves spaces.\n\n## Cafe\u{301}s\n\nUse `?.` 東京都庁";
    let landmarks = Landmarks::of_markdown(text);
    let best = |query| {
        let found = search(text, &landmarks, query, |_| true);
        found.passages.first().and_then(|passage| text[passage.range.clone()].lines().next())
    };
    assert_eq!(best("STRIP"), Some("## strip"));
    assert_eq!(best("what removes a space"), Some("## strip"));
    for query in ["café", "?.", "京都"] {
        assert_eq!(best(query), Some("## Cafe\u{301}s"), "{query}");
    }
    assert_eq!(best("trim"), None, "an address is not text");
    assert_eq!(search(text, &landmarks, "strip zebra", |_| true).missing, ["zebra"]);
}

#[test]
fn a_query_finds_other_forms_of_its_words() {
    let text = "## XATTR_CREATE\n\nA flag.\n\n## makedirs\n\nRecursive directory creation.\n\n\
        ## contains\n\nIt contains.\n\n## Lists\n\nSee `__contains__`.\n\n## 時刻\n\n種類が3つのタイムスタンプ";
    let landmarks = Landmarks::of_markdown(text);
    for (query, heading) in [
        ("recursively create directories", "## makedirs"),
        ("__contains__", "## Lists"),
        ("タイムスタンプの種類", "## 時刻"),
    ] {
        let found = search(text, &landmarks, query, |_| true);
        assert!(text[found.passages[0].range.clone()].starts_with(heading), "{query}");
        assert_eq!(found.missing, [""; 0]);
    }
}

#[test]
fn a_match_deep_in_one_long_line_is_in_its_passage() {
    let text = format!("# Log\n{0}needle {0}", "héy ".repeat(20_000));
    let found = search(&text, &Landmarks::of_markdown(&text), "needle", |_| true);
    let [passage] = &found.passages[..] else { panic!("{found:?}") };
    assert!(passage.range.len() <= 1200 && text[passage.range.clone()].contains("needle"));
    assert_eq!(passage.under.as_deref(), Some("Log"));
}
