use std::io::Cursor;

use super::{archive, docx, odf, ods, read, text, xlsx};
use crate::{ErrorKind, office};

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, cause: &str) {
    let error = office::read(bytes).unwrap_err();
    assert!(error.message.contains(cause), "{error}");
    assert_eq!(error.kind, kind);
}

fn compound_file(stream: &str) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream(stream).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn what_is_not_a_readable_document_is_named_with_the_next_step() {
    let manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>";
    for (bytes, cause) in [
        (archive(&[("notes.txt", "x")]), "Unpack it with `unzip`"),
        (archive(&[("content.xml", "<x/>")]), "Unpack it with `unzip`"),
        (super::ooxml("<VisioDocument/>", &[]), "not a text document, workbook or presentation"),
        (compound_file("WordDocument"), "--convert-to docx"),
        (compound_file("PowerPoint Document"), "--convert-to pptx"),
        (compound_file("Other"), "OLE compound file"),
        (compound_file("EncryptedPackage"), "saved without a password"),
        (odf("text", "", "", &[("META-INF/manifest.xml", manifest)]), "saved without a password"),
    ] {
        assert_refused(&bytes, ErrorKind::Unreadable, cause);
    }
}

#[test]
fn damage_is_an_error_and_never_a_shorter_document() {
    let whole = docx("<p><r><t>Pay 100</t></r></p>", &[]);
    assert_eq!(text(&whole), "Pay 100");
    let mut altered = whole.clone();
    altered[bstr::ByteSlice::find(&whole[..], "100").unwrap()] = b'9';
    let lost_sheet = r#"<workbook><sheets><sheet r:id="s"/></sheets></workbook>"#;
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "damaged or incomplete"),
        (altered, "checksum"),
        (docx("<p>", &[]), "damaged"),
        (super::ooxml("<document><body>", &[]), "the XML stops inside <body>"),
        (docx("<p>&laugh;</p>", &[]), "&laugh; is not defined"),
        (super::ooxml(lost_sheet, &[]), "the part for a <sheet> is missing"),
        (xlsx("", r#"<row><c t="s"><v>0</v></c></row>"#, &[]), "the text of cell A1 is missing"),
        (include_bytes!("fixtures/ledger.xls")[..2000].to_vec(), "damaged"),
    ] {
        assert_refused(&bytes, ErrorKind::Unreadable, cause);
    }
}

#[test]
fn an_archive_that_would_unpack_to_too_much_is_refused_unread() {
    /// Where a directory entry has the unpacked size.
    const SIZE_OFFSET: usize = 24;
    let mut bytes = docx("", &[]);
    let entry = bstr::ByteSlice::find(&bytes[..], b"PK\x01\x02").unwrap();
    bytes[entry + SIZE_OFFSET..][..4].copy_from_slice(&(257u32 << 20).to_le_bytes());
    assert_refused(&bytes, ErrorKind::Limit, "over 256 MiB of unpacked content");
    bytes[entry + SIZE_OFFSET..][..4].copy_from_slice(&1u32.to_le_bytes());
    assert_refused(&bytes, ErrorKind::Unreadable, "damaged");
}

#[test]
fn nesting_is_read_up_to_its_limit() {
    let nested = |depth, open: &str, close: &str| open.repeat(depth) + "x" + &close.repeat(depth);
    let spans =
        |depth| odf("text", "", &format!("<p>{}</p>", nested(depth, "<span>", "</span>")), &[]);
    assert_eq!(text(&spans(196)), "x");
    assert_refused(&spans(197), ErrorKind::Limit, "nested over 200 deep");
    let notes = read(&odf("text", "", &nested(98, "<p><note>", "</note></p>"), &[]));
    assert!(notes.parts[0].text.starts_with("[^98]"));
}

#[test]
fn a_few_bytes_cannot_stand_for_endless_text() {
    let filled = r#"<table-row number-rows-repeated="1048576">
        <table-cell number-columns-repeated="16384"><p>x</p></table-cell></table-row>"#;
    let wide = r#"<tbl><tr><tc><tcPr><gridSpan val="4000000000"/></tcPr></tc></tr></tbl>"#;
    let long = format!("<sst><si><t>{}</t></si></sst>", "x".repeat(1 << 16));
    let copies = format!("<row>{}</row>", r#"<c t="s"><v>0</v></c>"#.repeat(1025));
    for bytes in [
        ods(filled),
        odf("text", "", &format!("<table>{filled}</table>"), &[]),
        odf("text", "", r#"<p><s c="4000000000"/></p>"#, &[]),
        docx(wide, &[]),
        xlsx("", &copies, &[("sharedStrings", "strings", &long)]),
    ] {
        assert_refused(&bytes, ErrorKind::Limit, "over 64 MiB of text");
    }
}
