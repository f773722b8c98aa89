use super::{File, at, read, stream};
use crate::{ErrorKind, Unit, pdf::MAX_PAGES};

fn refusal(bytes: &[u8]) -> String {
    read(bytes).unwrap_err().message
}

#[test]
fn each_page_is_a_part() {
    let document = read(&File::of(&[&at(72, 700, "High"), &at(72, 700, "Low")]).bytes()).unwrap();
    let texts: Vec<_> = document.parts.iter().map(|part| &part.text).collect();
    assert_eq!(texts, ["High", "Low"]);
    assert_eq!(document.unit, Unit::Page);
    assert_eq!(document.title.as_deref(), Some("Tide—tables"));
    assert!(document.notes.is_empty());
}

#[test]
fn pages_with_missing_text_are_named() {
    let lost = "BT /Missing 9 Tf (a) Tj ET ";
    let partly = at(72, 700, "Kept") + lost;
    let file = File::of(&["", lost, &partly, &at(72, 700, r"\002\002")]);
    assert_eq!(file.texts(), ["", "", "Kept", "\u{fffd}\u{fffd}"]);
    assert_eq!(
        read(&file.bytes()).unwrap().notes,
        [
            "Pages with no text layer (there is no OCR): 1.",
            "Unreadable pages: 2.",
            "Pages that could be read only in part: 3.",
            "Pages whose fonts do not say which characters they draw (shown as \u{fffd}): 4.",
        ]
    );
}

#[test]
fn a_file_without_text_is_refused_with_the_cause() {
    assert!(
        refusal(&File::of(&["", "0 0 9 9 re f"]).bytes()).contains("(2 pages) has no text layer")
    );
    assert!(refusal(b"not one at all").contains("damaged"));
    assert!(refusal(b"").contains("damaged"));
    assert!(refusal(&File::of(&["/Missing Do"]).bytes()).contains("damaged"));
}

#[test]
fn a_form_is_drawn_unless_it_draws_itself() {
    let file = |form: &str| File {
        objects: vec![stream("/Subtype/Form", form)],
        ..File::of(&["/Form Do"])
    };
    assert_eq!(file(&at(72, 700, "Inside")).texts(), ["Inside"]);
    assert!(refusal(&file("/Form Do /Form Do").bytes()).contains("damaged"));
}

#[test]
fn a_file_that_is_cut_short_never_passes_for_whole() {
    let whole = File::of(&[&at(72, 700, "High"), &at(72, 700, "Low")]).bytes();
    for length in (0..whole.len() - 2).step_by(13) {
        match read(&whole[..length]) {
            Ok(document) => assert!(document.notes.concat().contains("cut short"), "{length}"),
            Err(error) => assert!(error.message.contains("damaged"), "{length}: {error}"),
        }
    }
}

#[test]
fn a_password_is_asked_for() {
    let key = "(0123456789abcdef0123456789abcdef)";
    let file = File {
        objects: vec![format!("<</Filter/Standard/V 1/R 2/P -4/O{key}/U{key}>>")],
        trailer_keys: "/Encrypt 4 0 R/ID[(a)(a)]",
        ..File::of(&[&at(72, 700, "Secret")])
    };
    assert!(refusal(&file.bytes()).starts_with("The PDF needs a password."));
}

#[test]
fn too_many_pages_are_refused() {
    let error = read(&File::of(&vec![""; MAX_PAGES + 1]).bytes()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit);
    assert!(error.message.starts_with("The PDF has 5001 pages, and the limit is 5000."));
}

#[test]
fn filled_fields_stand_beside_their_labels() {
    let file = File {
        page_keys: "/Annots[\
            <</Subtype/Widget/Parent<</FT/Tx/V<FEFF004D00FC006C006C00650072>>>/Rect[150 695 300 712]>>\
            <</Subtype/Widget/FT/Btn/AS/Yes/Rect[150 678 162 690]>>\
            <</Subtype/Widget/FT/Btn/AS/Off/Rect[150 658 162 670]>>\
            <</Subtype/Widget/FT/Tx/Ff 8192/V(secret)/Rect[150 600 300 612]>>]",
        ..File::of(&[&[at(72, 700, "Name"), at(72, 680, "Pilot"), at(72, 660, "Master")].concat()])
    };
    assert_eq!(
        file.texts(),
        ["| Name | Müller |\n| --- | --- |\n| Pilot | [x] |\n| Master | [ ] |"]
    );
}

#[test]
fn a_comment_follows_its_page() {
    let file = File {
        page_keys: "/Annots[<</Subtype/Text/T(Clerk)/Contents(Wrong\rtotal)>>\
            <</Subtype/Popup/Contents(Wrong total)>><</Subtype/Highlight>>]",
        ..File::of(&[&at(72, 700, "Total")])
    };
    assert_eq!(file.texts(), ["Total\n\nComment by Clerk: Wrong total"]);
}

#[test]
fn a_scan_with_a_stamp_does_not_pass_for_read() {
    let stamp = at(72, 20, "Copy 123");
    let pages =
        ["612 0 0 792", "60 0 0 60"].map(|size| format!("q {size} 0 0 cm /Form Do Q {stamp}"));
    let file = File {
        objects: vec![stream("/Subtype/Image", "")],
        pages: pages.into(),
        ..File::default()
    };
    let notes = read(&file.bytes()).unwrap().notes;
    assert_eq!(
        notes,
        ["Pages that are a picture, with little text beside it (there is no OCR): 1."]
    );
}
