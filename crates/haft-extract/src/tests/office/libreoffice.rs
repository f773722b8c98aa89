//! `fixtures/make.py` writes these files. Both formats of each must read the same.

use super::{read, texts};
use crate::Unit;

const REPORT: [&str; 2] = [
    "\
Page header: Port authority

# 1 Überblick

The north quay costs 5 * 3 & more_or_less.[^1]

It covers ~~90~~ 10² m.\tSee [the map](https://example.com/map).
Second line.

Work starts on Friday at six sharp.[^c1]

## 1.1 Steps

3. Drain
    a) Pump
    b) Wait
        - A week

Then:

4. Dig

[^1]: Before tax.

[^c1]: Comment on \"six\" by Editor: Too early?

Page footer: Draft",
    r"Costs follow.[^e1]

| Item |  | Cost |
| --- | --- | --- |
| Stone | a\|b | 12 |
|  |  | low \| 7<br>high \| 9 |

Plan: [Image: The quay from above]

Beside a box.

In the box.

[^e1]: From the ledger.",
];

const TALK: [&str; 3] = [
    "\
# Harbour plan

- Tides
    1. Spring
    2. Neap
- [Wind](https://example.com/wind)

Speaker notes: Speak slowly.",
    "\
[Hidden slide]

Left

Right

| Berth |  | Depth |
| --- | --- | --- |
| North |  | 9 |

[Image: A crane]",
    "",
];

const LEDGER: [&str; 3] = [
    "\
| Kind | Shown |
| --- | --- |
| date | 29 Feb 2024 |
| moment | 2024-02-29 13:05 |
| time | 1:05 PM |
| duration | 36:00:00 |
| share | 25.6% |
| price | ($1,234.50) |
| postcode | 00501 |
| flag | TRUE |
| sum | 0.3 |
| error | #DIV/0! |",
    "\
| Row | C | D | E |
| --- | --- | --- | --- |
| 2 | Berths in use |  |  |
| 5 | Berth | Ship | Days |
| 6 | North |  | 3 |
| 7 | South | Tern<br>and tug | 4 |

Merged cells: C2:E2
Hidden rows: 7
Comment on E6: Estimated.",
    "\
[Hidden sheet]

| [Archive](https://example.com/old) |
| --- |",
];

#[test]
fn a_text_document_arrives_whole_and_in_order() {
    for bytes in
        [&include_bytes!("fixtures/report.docx")[..], include_bytes!("fixtures/report.odt")]
    {
        let document = read(bytes);
        assert_eq!(texts(&document), REPORT);
        assert_eq!(document.title.as_deref(), Some("Harbour report"));
        assert_eq!(document.unit, Unit::MarkedPage);
        assert_eq!(
            document.notes,
            ["The document has tracked changes. It is shown as if they were all accepted."]
        );
    }
}

#[test]
fn slides_arrive_with_their_titles_first_and_their_notes() {
    for bytes in [&include_bytes!("fixtures/talk.pptx")[..], include_bytes!("fixtures/talk.odp")] {
        let document = read(bytes);
        assert_eq!(texts(&document), TALK);
        assert_eq!(document.unit, Unit::Slide);
    }
}

#[test]
fn cells_read_as_the_user_sees_them() {
    for bytes in
        [&include_bytes!("fixtures/ledger.xlsx")[..], include_bytes!("fixtures/ledger.ods")]
    {
        let document = read(bytes);
        assert_eq!(texts(&document), LEDGER);
        let names: Vec<_> = document.parts.iter().flat_map(|part| &part.name).collect();
        assert_eq!(names, ["Formats", "Berths", "Old"]);
        assert_eq!(document.unit, Unit::Sheet);
        assert!(document.notes.is_empty());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_old_workbook_gives_its_values_and_says_that_formats_are_missing() {
    let document = read(include_bytes!("fixtures/ledger.xls"));
    let values: Vec<_> = document.parts[0].text.split(" | ").skip(3).collect();
    let values: Vec<_> = values.iter().filter_map(|rest| rest.split(" |").next()).collect();
    assert_eq!(
        values.join(", "),
        "2024-02-29, 2024-02-29 13:05:00, 13:05:00, 36:00:00, 0.256, -1234.5, 501, TRUE, 0.3, #DIV/0!"
    );
    assert!(LEDGER[1].starts_with(&document.parts[1].text));
    assert_eq!(document.parts[2].text, "[Hidden sheet]\n\n| Archive |\n| --- |");
    assert!(document.notes[0].contains("15% reads as 0.15"));
}
