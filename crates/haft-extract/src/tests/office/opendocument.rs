use super::{odf, ods, read, text, texts};
use crate::Unit;

#[test]
fn pages_turn_where_the_layout_and_the_author_broke_them() {
    let style = r#"<style name="New" family="paragraph"><properties break-before="page"/></style>"#;
    let body = r#"<p style-name="New">a</p><p><soft-page-break/>b<soft-page-break/>b</p><p>c</p>
        <p style-name="New">d</p>"#;
    let document = read(&odf("text", style, body, &[]));
    assert_eq!(texts(&document), ["a", "bb", "c", "d"]);
    assert_eq!(document.unit, Unit::Page);
}

#[test]
fn only_the_spaces_that_are_spelled_out_are_repeated() {
    let body = "<p>\n  a <span> b</span><s c=\"2\"/>c</p>";
    assert_eq!(text(&odf("text", "", body, &[])), "a b  c");
}

#[test]
fn an_equation_is_read_in_its_sentence_and_a_chart_after_it() {
    let frame = |name| format!(r#"<frame><object href="./{name}"/><image/></frame>"#);
    let body = format!("<p>It is {} m.{}</p>", frame("Object 1"), frame("Object 2"));
    let math = "<math><mn>1</mn><mn>2</mn><annotation>1 over 2</annotation></math>";
    let chart = r#"<content><body><chart><chart><title><p>Calls</p></title><table><table-row>
        <table-cell><p>May</p></table-cell><table-cell value="4"/></table-row></table>
        </chart></chart></body></content>"#;
    let objects = [("Object 1/content.xml", math), ("Object 2/content.xml", chart)];
    assert_eq!(
        text(&odf("text", "", &body, &objects)),
        "It is 1 over 2 m.\n\n[Chart: Calls]\n\n| May | 4 |\n| --- | --- |"
    );
}

#[test]
fn repeated_cells_are_all_there_and_empty_ones_cost_nothing() {
    let rows = r#"<table-row number-rows-repeated="2">
        <table-cell number-columns-repeated="2"><p>x</p></table-cell>
        <table-cell number-columns-repeated="16382"/></table-row>
        <table-row number-rows-repeated="1048574">
        <table-cell number-columns-repeated="16384"/></table-row>"#;
    assert_eq!(text(&ods(rows)), "| x | x |\n| --- | --- |\n| x | x |");
}

#[test]
fn a_cell_with_no_text_shows_its_value_or_else_its_formula() {
    let row =
        r#"<table-row><table-cell value="2"/><table-cell formula="of:=[.A1]*2"/></table-row>"#;
    assert_eq!(text(&ods(row)), "| Row | A | B |\n| --- | --- | --- |\n| 1 | 2 | =[.A1]*2 |");
}

#[test]
fn a_form_shows_what_was_filled_in() {
    let body = r#"<forms><form><text id="a" current-value="Tern"/>
        <checkbox id="b" label="Paid" current-state="checked"/></form></forms>
        <p>Ship: <control control="a"/> <control control="b"/></p>"#;
    assert_eq!(text(&odf("text", "", body, &[])), "Ship: Tern ☒ Paid");
}

#[test]
fn symbols_and_boxes_from_word_keep_their_meaning() {
    let style = r#"<style name="S" family="text"><properties font-name="Symbol1"/></style>"#;
    let body = r#"<p><span style-name="S">&#xF0B3;m</span> <fieldmark type="x.FORMCHECKBOX">
        <param name="Checkbox_Checked" value="true"/></fieldmark></p>"#;
    assert_eq!(text(&odf("text", style, body, &[])), "≥μ ☒");
}

#[test]
fn a_negative_number_has_a_sign_whatever_its_format() {
    let cell = |shown| format!(r#"<table-cell value="-5"><p>{shown}</p></table-cell>"#);
    let row = format!("<table-row>{}</table-row>", ["5.00", "(5)", "-5"].map(cell).concat());
    assert!(text(&ods(&row)).starts_with("| -5.00 | (5) | -5 |"));
}
