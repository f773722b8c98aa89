use super::{docx, read, text, texts};
use crate::Unit;

const LAYOUT_BREAK: &str = "<r><lastRenderedPageBreak/></r>";
const PAGE_BREAK: &str = r#"<r><br type="page"/></r>"#;

fn run(text: &str) -> String {
    format!("<w:r><w:t>{text}</w:t></w:r>")
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", run(text))
}

fn inline(content: &str) -> String {
    text(&docx(&format!("<p>{content}</p>"), &[]))
}

#[test]
fn a_break_that_is_recorded_twice_turns_one_page() {
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(run);
    let body = format!(
        "<p>{a}{PAGE_BREAK}</p><p>{LAYOUT_BREAK}{b}</p>\
         <p><pPr><pageBreakBefore/></pPr>{LAYOUT_BREAK}{c}</p>\
         <p>{LAYOUT_BREAK}{d}{LAYOUT_BREAK}{d}</p><p>{e}</p>"
    );
    let document = read(&docx(&body, &[]));
    assert_eq!(texts(&document), ["a", "b", "c", "dd", "e"]);
    assert_eq!(document.unit, Unit::Page);
}

#[test]
fn a_table_stays_whole_and_the_pages_after_it_keep_their_numbers() {
    let cell = format!("<tc><p>{}{LAYOUT_BREAK}{}</p></tc>", run("x"), run("y"));
    let row = format!("<tr>{cell}{cell}</tr>");
    let document = read(&docx(&format!("<tbl>{row}{row}</tbl>{}", paragraph("", "after")), &[]));
    assert_eq!(texts(&document), ["| xy | xy |\n| --- | --- |\n| xy | xy |", "", "after"]);
    assert!(document.notes[0].contains("shown whole on the page where it starts"));
}

#[test]
fn a_section_turns_the_page_unless_it_is_continuous() {
    let continuous = r#"<sectPr><type val="continuous"/></sectPr>"#;
    let body = paragraph("<sectPr/>", "a") + &paragraph(continuous, "b") + &paragraph("", "c");
    let document = read(&docx(&(body + "<sectPr/>"), &[]));
    assert_eq!(texts(&document), ["a\n\nb", "c"]);
    assert_eq!(document.unit, Unit::MarkedPage);
}

#[test]
fn headings_are_known_in_any_language_and_through_a_base_style() {
    let styles = r#"<styles>
        <style styleId="berschrift2"><name val="heading 2"/></style>
        <style styleId="Kapitel"><basedOn val="berschrift2"/></style>
        <style styleId="Inhalt"><basedOn val="Kapitel"/><pPr><outlineLvl val="9"/></pPr></style>
        <style styleId="Loop"><basedOn val="Loop"/></style></styles>"#;
    let styled = |id| paragraph(&format!(r#"<pStyle val="{id}"/>"#), id);
    let body = ["Kapitel", "Inhalt", "Loop"].map(styled).concat();
    let body = body + &paragraph(r#"<outlineLvl val="2"/>"#, "Own");
    assert_eq!(
        text(&docx(&body, &[("styles", "styles", styles)])),
        "## Kapitel\n\nInhalt\n\nLoop\n\n### Own"
    );
}

#[test]
fn lists_of_one_definition_count_on_unless_one_restarts() {
    let numbering = r#"<numbering><abstractNum abstractNumId="0">
        <lvl ilvl="0"><start val="4"/><numFmt val="upperRoman"/><lvlText val="Article %1"/></lvl>
        <lvl ilvl="1"><start val="1"/><isLgl/><lvlText val="%1.%2"/></lvl></abstractNum>
        <num numId="1"><abstractNumId val="0"/></num><num numId="2"><abstractNumId val="0"/></num>
        <num numId="3"><abstractNumId val="0"/>
        <lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num></numbering>"#;
    let item = |(list, depth)| {
        paragraph(&format!(r#"<numPr><ilvl val="{depth}"/><numId val="{list}"/></numPr>"#), "x")
    };
    let body = [(1, 0), (1, 1), (2, 0), (2, 1), (3, 0), (3, 0), (0, 0)].map(item).concat();
    assert_eq!(
        text(&docx(&body, &[("numbering", "numbering", numbering)])),
        "Article IV x\n    4.1 x\nArticle V x\n    5.1 x\nArticle I x\nArticle II x\n\nx"
    );
}

#[test]
fn a_field_gives_its_result_and_a_link_its_address() {
    let field = |instruction: &str, result| {
        let mark = |kind| format!(r#"<r><fldChar fldCharType="{kind}"/></r>"#);
        let instruction = format!("<r><instrText>{instruction}</instrText></r>");
        mark("begin") + &instruction + &mark("separate") + &run(result) + &mark("end")
    };
    assert_eq!(inline(&field("DATE", "1 May")), "1 May");
    assert_eq!(inline(&field(r#" HYPERLINK \l "_Toc1" "#, "Intro")), "Intro");
    assert_eq!(
        inline(&field(r#"HYPERLINK "https://example.com" \l "top""#, "site")),
        "[site](https://example.com#top)"
    );
    let ticked = "<ffData><checkBox><checked/></checkBox></ffData>";
    assert_eq!(inline(&format!(r#"<r><fldChar fldCharType="begin">{ticked}</fldChar></r>"#)), "☒");
}

#[test]
fn content_controls_are_read_around_runs_rows_and_cells() {
    let wrap = |inner: String| format!("<sdt><sdtPr/><sdtContent>{inner}</sdtContent></sdt>");
    let cell = wrap(format!("<tc><p>{}</p></tc>", wrap(run("x"))));
    let row = wrap(format!(r#"<tr><trPr><gridBefore val="1"/></trPr>{cell}</tr>"#));
    assert_eq!(text(&docx(&wrap(format!("<tbl>{row}</tbl>")), &[])), "|  | x |\n| --- | --- |");
}

#[test]
fn moved_text_deleted_rows_and_joined_paragraphs_read_as_accepted() {
    let moved = run("moved");
    let body = format!(
        "{}<p><moveFrom>{moved}</moveFrom>{}</p><p><moveTo>{moved}</moveTo></p>\
         <tbl><tr><trPr><del/></trPr><tc><p>{moved}</p></tc></tr></tbl>",
        paragraph("<rPr><del/></rPr>", "one "),
        run("line"),
    );
    assert_eq!(text(&docx(&body, &[])), "one line\n\nmoved");
}

#[test]
fn an_equation_keeps_its_structure() {
    let [x, one, two] = ["x+1", "1", "2"].map(run);
    let equation = format!(
        "<m:oMath><m:f><m:num>{one}</m:num><m:den>{two}</m:den></m:f>{}\
         <m:sSup><m:e><m:d><m:e>{x}</m:e></m:d></m:e><m:sup>{two}</m:sup></m:sSup>{}\
         <m:rad><m:deg/><m:e>{x}</m:e></m:rad></m:oMath>",
        run("+"),
        run("="),
    );
    assert_eq!(inline(&equation), "1/2+(x+1)^2=√(x+1)");
}

#[test]
fn special_characters_do_not_hide_a_word() {
    let content = r#"<r><t>har&#173;</t><softHyphen/><t>bour</t><noBreakHyphen/><t>5 </t>
        <sym font="Symbol" char="F06D"/><t><![CDATA[<m>]]></t></r>"#;
    assert_eq!(inline(content), "harbour-5 μ<m>");
}

#[test]
fn hidden_and_imported_content_are_noted() {
    let document = read(&docx("<p><r><rPr><vanish/></rPr><t>x</t></r></p><altChunk/>", &[]));
    assert_eq!(texts(&document), ["x"]);
    assert!(document.notes[0].starts_with("Some content is held in another format"));
    assert!(document.notes[1].starts_with("Text that the document hides"));
}

#[test]
fn a_letter_in_a_font_of_symbols_is_the_sign_that_it_draws() {
    let micro = r#"<r><rPr><rFonts ascii="Symbol"/></rPr><t>m</t></r>"#;
    assert_eq!(inline(&[&run("5\u{a0}"), micro, &run("g")].concat()), "5 μg");
}
