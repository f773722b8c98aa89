use super::{read, text, texts, xlsx};

/// `format` is a code, or the number of a built-in one.
fn shown_with(settings: &str, format: &str, value: &str) -> String {
    let id = format.strip_prefix("id ").unwrap_or("200");
    let styles = format!(
        "<styleSheet><numFmts><numFmt numFmtId='200' formatCode='{}'/></numFmts>\
         <cellXfs><xf numFmtId='{id}'/></cellXfs></styleSheet>",
        format.replace('<', "&lt;"),
    );
    let row = format!("<row><c><v>{value}</v></c></row>");
    let table = text(&xlsx(settings, &row, &[("styles", "styles", &styles)]));
    table.strip_prefix("| ").unwrap().strip_suffix(" |\n| --- |").unwrap().to_owned()
}

fn cells(addresses: &[&str]) -> String {
    let cell = |address| format!(r#"<row><c r="{address}"><v>1</v></c></row>"#);
    text(&xlsx("", &addresses.iter().map(cell).collect::<String>(), &[]))
}

#[test]
fn numbers_are_rounded_and_signed_as_a_spreadsheet_does() {
    for (format, value, expected) in [
        ("General", "0.30000000000000004", "0.3"),
        ("General", "1234567890123456", "1234567890123456"),
        ("General", "1.5E+30", "1.5E30"),
        ("0.00", "1.005", "1.01"),
        ("0.00", "-0.004", "0.00"),
        ("0.00;@", "-1", "-1.00"),
        ("0", "1E+20", "100000000000000000000"),
        ("0.00E+00", "999.995", "1.00E+03"),
        (r#"#,##0,"K""#, "5551234567", "5,551,235K"),
        (r#""No. "General"#, "7", "No. 7"),
        ("General;[Red]-General", "-1.5", "-1.5"),
        (r#"_("$"* #,##0_);_("$"* \(#,##0\);_("$"* "-"_)"#, "-1200", "$(1,200)"),
        (r#"[>=1000]0.0,"K";0"#, "-5", "-5"),
        (r#"[<0]"owes "0;0"#, "-5", "owes 5"),
        ("#,##0.00;[Red]#,##0.00", "-500", "-500.00"),
        ("# ?/?", "-2.5", "-2 1/2"),
        (";;;", "12", "12"),
        ("@", "12", "12"),
    ] {
        assert_eq!(shown_with("", format, value), expected, "{value} as {format}");
    }
}

#[test]
fn dates_are_right_at_the_edges_and_iso_where_the_country_decides() {
    for (format, value, expected) in [
        ("id 14", "45293", "2024-01-02"),
        ("id 22", "45293.5", "2024-01-02 12:00"),
        ("[$-F800]dddd, mmmm dd, yyyy", "45293", "2024-01-02"),
        ("[$-411]ggge.m.d", "45293", "2024-01-02"),
        ("yyyy-mm-dd hh:mm:ss", "45351.999999999", "2024-03-01 00:00:00"),
        ("[h]:mm", "-1.5", "-36:00"),
        ("dd/mm/yyyy", "-2", "1899-12-28"),
    ] {
        assert_eq!(shown_with("", format, value), expected, "{value} as {format}");
    }
    let from_1904 = r#"<workbookPr date1904="1"/>"#;
    assert_eq!(shown_with(from_1904, "id 14", "43831"), "2024-01-02");
    assert_eq!(shown_with(from_1904, "id 14", "0"), "1904-01-01");
}

#[test]
fn what_is_raised_or_struck_through_shows_it() {
    let styles = "<styleSheet><fonts><font/><font><strike/></font></fonts>\
        <cellXfs><xf/><xf fontId='1'/></cellXfs></styleSheet>";
    let row = "<row><c t='inlineStr'><is><r><t>10</t></r>\
        <r><rPr><vertAlign val='superscript'/></rPr><t>6</t></r></is></c><c s='1'><v>5</v></c></row>";
    assert!(text(&xlsx("", row, &[("styles", "styles", styles)])).starts_with("| 10⁶ | ~~5~~ |"));
}

#[test]
fn a_formula_with_no_result_is_shown_and_never_a_false_zero() {
    let row = r#"<row><c><f t="shared" si="0">A2+$A$3</f><v/></c><c><f t="shared" si="0"/></c>
        <c><f>1+1</f><v>0</v></c><c><f>2+2</f><v>4</v></c></row>"#;
    let document = read(&xlsx(r#"<calcPr fullCalcOnLoad="1"/>"#, row, &[]));
    assert!(texts(&document)[0].ends_with("| 1 | =A2+$A$3 | =B2+$A$3 | =1+1 | 4 |"));
    assert!(document.notes[0].starts_with("Some formulas were saved without their results"));

    let row = r#"<row><c><f t="array" ref="A1:B1">A2:B2</f><v>0</v></c><c><v>0</v></c><c><v>0</v></c></row>"#;
    let array = text(&xlsx(r#"<calcPr fullCalcOnLoad="1"/>"#, row, &[]));
    assert!(array.ends_with("| 1 | =A2:B2 | =A2:B2 | 0 |"), "{array}");

    let row = r#"<row><c><f>1-1</f><v>0</v></c><c t="str"><f>""</f><v/></c></row>"#;
    let calculated = read(&xlsx("", row, &[]));
    assert_eq!(texts(&calculated), ["| 0 |\n| --- |"]);
    assert!(calculated.notes.is_empty());
}

#[test]
fn a_string_is_its_runs_without_their_reading() {
    let strings = "<sst><si><r><t>東</t></r><r><t>京_x000D_\na_x005F_x0031_</t></r><rPh><t>ト</t></rPh></si></sst>";
    let row = r#"<row><c t="s"><v>0</v></c><c t="inlineStr"><is><t>007</t></is></c></row>"#;
    assert_eq!(
        text(&xlsx("", row, &[("sharedStrings", "strings", strings)])),
        "| 東京<br>a_x0031_ | 007 |\n| --- | --- |"
    );
}

#[test]
fn addresses_are_shown_unless_the_sheet_is_one_table_from_its_corner() {
    assert_eq!(cells(&["A1", "B1", "B2"]), "| 1 | 1 |\n| --- | --- |\n|  | 1 |");
    assert_eq!(
        cells(&["A1", "A2", "B2"]),
        "| Row | A | B |\n| --- | --- | --- |\n| 1 | 1 |  |\n| 2 | 1 | 1 |"
    );
    assert_eq!(
        cells(&["A1", "XFD1048576"]),
        "| Row | A | XFD |\n| --- | --- | --- |\n| 1 | 1 |  |\n| 1048576 |  | 1 |"
    );
}

#[test]
fn cells_that_are_scattered_widely_are_listed() {
    let letters = || 'A'..='K';
    let columns =
        letters().flat_map(|first| letters().map(move |second| format!("{first}{second}")));
    let diagonal: Vec<_> = columns.zip(1..).map(|(column, row)| format!("{column}{row}")).collect();
    let listed = cells(&diagonal.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(listed.starts_with("AA1: 1\nAB2: 1\n") && listed.ends_with("\nKK121: 1"), "{listed}");
}

#[test]
fn a_thread_of_comments_is_shown_once() {
    let thread = r#"<list><item ref="A1" personId="p"><text>Why?</text></item></list>"#;
    let people = r#"<list><person id="p" displayName="Finance"/></list>"#;
    let copy =
        r#"<comments><comment ref="A1"><text><t>[Threaded] Why?</t></text></comment></comments>"#;
    let parts =
        [("threadedComment", "t", thread), ("person", "p", people), ("comments", "c", copy)];
    assert_eq!(text(&xlsx("", "", &parts)), "Comment on A1 by Finance: Why?");
}

#[test]
#[cfg(target_os = "linux")]
fn a_binary_workbook_gives_its_values() {
    /// Its type, seven bits to a byte, then its length and its data.
    fn record(kind: u16, data: &[u8]) -> Vec<u8> {
        let low = (kind & 0x7F) as u8;
        let kind = if kind < 0x80 { vec![low] } else { vec![low | 0x80, (kind >> 7) as u8] };
        [&kind, &[data.len() as u8][..], data].concat()
    }
    let name = b"\x01\0\0\0s\0";
    let book =
        [record(0x9C, &[&[0; 8][..], name, name].concat()), record(0x90, &[]), record(0x9D, &[])];
    let number = [&[0; 8][..], &2.5f64.to_le_bytes()].concat();
    let sheet =
        [(0x81, &[][..]), (0x94, &[0; 16]), (0x91, &[]), (0, &[0; 17]), (5, &number), (0x92, &[])];
    let bytes = super::archive(&[
        (
            "_rels/.rels",
            super::relationships(&[("officeDocument", "xl/workbook.bin")]).into_bytes(),
        ),
        (
            "xl/_rels/workbook.bin.rels",
            super::relationships(&[("worksheet", "s")])
                .replace("Target=\"", "Target=\"worksheets/")
                .into_bytes(),
        ),
        ("xl/workbook.bin", book.concat()),
        ("xl/worksheets/s", sheet.map(|(kind, data)| record(kind, data)).concat()),
    ]);
    assert_eq!(text(&bytes), "| 2.5 |\n| --- |");
}
