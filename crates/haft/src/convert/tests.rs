use std::{fmt::Write, thread, time::Duration};

use super::{
    Converted, Kind,
    reader::{self, BUDGET},
};
use crate::{Cancel, ErrorKind, Result, child::Budget};

fn read(file: &[u8]) -> Result<Converted> {
    reader::pdf(file, BUDGET, &Cancel::new()).map(|document| Converted::new(Kind::Pdf, document))
}

/// A file with a page for each content stream. `/Form0 Do` draws `forms[0]`, and so on.
fn pdf(pages: &[&str], forms: &[String]) -> Vec<u8> {
    const FIRST: usize = 5;
    let stream =
        |keys, data: &str| format!("<<{keys}/Length {}>>\nstream\n{data}\nendstream", data.len());
    let first_page = FIRST + forms.len();
    let kids: Vec<_> = (0..pages.len()).map(|i| format!("{} 0 R", first_page + 2 * i)).collect();
    let names: Vec<_> = (0..forms.len()).map(|i| format!("/Form{i} {} 0 R", FIRST + i)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!(
            "<</Type/Pages/Count {}/Kids[{}]/MediaBox[0 0 612 792]\
             /Resources<</Font<</F 3 0 R>>/XObject<<{}>>>>>>",
            pages.len(),
            kids.join(" "),
            names.join(" "),
        ),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[174/fi]>>>>"
            .to_owned(),
        "<</Title(Tide tables)>>".to_owned(),
    ];
    objects.extend(forms.iter().map(|form| stream("/Subtype/Form", form)));
    for page in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(stream("", page));
    }

    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        writeln!(table, "{:010} 00000 n ", file.len()).unwrap();
        writeln!(file, "{number} 0 obj\n{object}\nendobj").unwrap();
    }
    let trailer = format!("trailer\n<</Size {size}/Root 1 0 R/Info 4 0 R>>");
    format!("{file}{table}{trailer}\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
}

fn text(words: &str) -> String {
    format!("BT /F 12 Tf 72 700 Td ({words}) Tj ET")
}

/// Each form draws the next one twice, so the last is drawn 2^40 times.
fn endless() -> Vec<u8> {
    let forms = (1..=40).map(|next| format!("/Form{next} Do /Form{next} Do"));
    pdf(&["/Form0 Do"], &forms.chain([String::new()]).collect::<Vec<_>>())
}

#[test]
fn text_comes_in_pages() {
    let file = pdf(&[&text("High water"), &text(r"Low \256gures")], &[]);
    let document = read(&file).unwrap();
    assert_eq!(
        document.text,
        "--- Page 1 of 2 ---\n\nHigh water\n\n--- Page 2 of 2 ---\n\nLow figures"
    );
    assert_eq!(document.title.as_deref(), Some("Tide tables"));
    assert_eq!(document.notes, [""; 0]);
}

#[test]
fn missing_pages_are_named() {
    let page = read(&pdf(&["", "BT /Missing 9 Tf (a) Tj ET", &text("Last")], &[])).unwrap();
    assert!(page.text.ends_with("Page 3 of 3 ---\n\nLast"), "{}", page.text);
    assert_eq!(
        page.notes,
        ["Pages with no text layer (there is no OCR): 1.", "Unreadable pages: 2."]
    );
}

#[test]
fn a_file_without_text_is_an_error() {
    let whole = pdf(&[&text("a")], &[]);
    for (file, expected) in [
        (pdf(&["", "0 0 9 9 re f"], &[]), "no OCR"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (b"not one at all".to_vec(), "damaged"),
        // The parser panics on the first, and overflows its stack on the second.
        (pdf(&["/Missing Do"], &[]), "damaged"),
        (pdf(&["/Form0 Do"], &["/Form0 Do".into()]), "damaged"),
    ] {
        let error = read(&file).err().unwrap();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn each_limit_holds() {
    let two_pages = pdf(&[&text("a"), &text(&"b".repeat(2000))], &[]);
    let large = pdf(&[&"q ".repeat(1 << 20)], &[]);
    for (file, budget, expected) in [
        (&two_pages, Budget { reply: 1024, ..BUDGET }, "more than 1 KiB of text"),
        (&large, Budget { memory: 16 << 20, ..BUDGET }, "16 MiB of memory"),
        (&endless(), Budget { time: Duration::from_millis(100), ..BUDGET }, "within 100ms"),
    ] {
        let error = reader::pdf(file, budget, &Cancel::new()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn cancelling_ends_the_reader() {
    let cancel = Cancel::new();
    let error = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(100));
            cancel.cancel();
        });
        reader::pdf(&endless(), BUDGET, &cancel).unwrap_err()
    });
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}
