use super::{Format, URL, html, read};
use crate::ErrorKind;

#[test]
fn deep_nesting_fits_a_small_stack() {
    let test = || {
        for tags in ["<div>", "<b>", "<ol><li>", "<blockquote>", "<table><tr><td>", "<pre><i>"] {
            for full_page in [false, true] {
                let source = format!("{}needle", tags.repeat(450));
                let page = html(&source, Format::Markdown, full_page).unwrap();
                assert!(page.content.contains("needle"), "{tags}");
            }
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn absurd_nesting_is_refused() {
    for tag in ["<div>", "<b>", "<template>", "<svg>"] {
        let error = html(&tag.repeat(100_000), Format::Markdown, false).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Limit);
        assert!(error.message.contains("2000 deep"), "{error}");
    }
}

#[test]
fn misnested_tags_cannot_multiply_without_end() {
    // Each paragraph gets its own copy of the open `<b>`.
    let attributes: String = (0..1000).map(|number| format!(" a{number}")).collect();
    let source = format!("<p><b{attributes}>{}", "<p>x".repeat(100_000));
    let error = html(&source, Format::Markdown, false).unwrap_err();
    assert!(error.message.contains("4000000 attributes"), "{error}");
}

#[test]
fn huge_spans_are_cut_short() {
    let row = "<tr><td colspan=4000000000 rowspan=18446744073709551615>a<td>b";
    let page = html(&format!("<table>{}", row.repeat(10)), Format::Markdown, false).unwrap();
    assert_eq!(page.content.matches('b').count(), 10);
    assert!(page.content.len() < 4000, "{}", page.content.len());
}

#[test]
fn cancelling_stops_the_work() {
    let url = URL.parse().unwrap();
    let error = read(b"<html>a", None, &url, Format::Text, false, &|| true).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
}
