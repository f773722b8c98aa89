use super::{ooxml, read, text, texts};

fn slide(shapes: &str) -> String {
    format!("<p:sld><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>")
}

fn body(text: &str) -> String {
    format!("<a:p><a:r><a:t>{text}</a:t></a:r></a:p>")
}

fn one_slide(shapes: &str, other: (&str, &str, &str)) -> String {
    let main = r#"<presentation><sldIdLst><sldId r:id="s"/></sldIdLst></presentation>"#;
    text(&ooxml(main, &[("slide", "s", &slide(shapes)), other]))
}

#[test]
fn slides_come_in_the_order_of_the_show_and_not_of_their_names() {
    let main = r#"<presentation><sldIdLst>
        <sldId id="256" r:id="slide2"/><sldId id="257" r:id="slide1"/></sldIdLst></presentation>"#;
    let [one, two] =
        ["one", "two"].map(|it| slide(&format!("<sp><txBody>{}</txBody></sp>", body(it))));
    let document = read(&ooxml(main, &[("slide", "slide1", &one), ("slide", "slide2", &two)]));
    assert_eq!(texts(&document), ["two", "one"]);
}

#[test]
fn a_chart_gives_its_data_with_gaps_in_place() {
    let chart = format!(
        r#"<chartSpace><chart><title>{}</title><ser><tx><v>Share</v></tx>
        <cat><pt idx="0"><v>May</v></pt><pt idx="1"><v>June</v></pt></cat>
        <val><formatCode>0%</formatCode><pt idx="1"><v>0.4</v></pt></val></ser></chart></chartSpace>"#,
        body("Calls")
    );
    assert_eq!(
        one_slide(r#"<graphicFrame><c:chart r:id="c"/></graphicFrame>"#, ("chart", "c", &chart)),
        "[Chart: Calls]\n\n|  | Share |\n| --- | --- |\n| May |  |\n| June | 40% |"
    );
}

#[test]
fn smart_art_gives_its_texts() {
    let data =
        format!("<data><pt/><pt><t>{}</t></pt><pt><t>{}</t></pt></data>", body("A"), body("B"));
    let frame = r#"<graphicFrame><dgm:relIds r:dm="d"/></graphicFrame>"#;
    assert_eq!(one_slide(frame, ("diagramData", "d", &data)), "[Diagram]\n\n- A\n- B");
}

#[test]
fn a_comment_comes_before_its_replies() {
    let reply = format!("<replyLst><reply><txBody>{}</txBody></reply></replyLst>", body("Yes."));
    let comments = format!("<cmLst><cm>{reply}<txBody>{}</txBody></cm></cmLst>", body("Keep?"));
    assert_eq!(one_slide("", ("comments", "c", &comments)), "Comment: Keep?\n\nComment: Yes.");
}
