//! Files that LibreOffice wrote, and archives built here for what it does not write.

mod faults;
mod libreoffice;
mod opendocument;
mod slides;
mod word;
mod workbooks;

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{Document, office};

fn archive<T: AsRef<[u8]>>(parts: &[(&str, T)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, text) in parts {
        writer.start_file(*name, options).unwrap();
        writer.write_all(text.as_ref()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Each pair is a kind and a target. The target is also the id.
fn relationships(pairs: &[(&str, &str)]) -> String {
    let mut text = String::from("<Relationships>");
    for (kind, target) in pairs {
        text += &format!(r#"<Relationship Id="{target}" Type="x/{kind}" Target="{target}"/>"#);
    }
    text + "</Relationships>"
}

/// Each of the other parts is a kind, a name and a text. Every part refers to all of them.
fn ooxml(main: &str, others: &[(&str, &str, &str)]) -> Vec<u8> {
    let top = relationships(&[("officeDocument", "main")]);
    let pairs: Vec<_> = others.iter().map(|&(kind, name, _)| (kind, name)).collect();
    let related = relationships(&pairs);
    let lists: Vec<_> = others.iter().map(|(_, name, _)| format!("_rels/{name}.rels")).collect();
    let mut parts = vec![("_rels/.rels", &*top), ("main", main), ("_rels/main.rels", &related)];
    parts.extend(others.iter().map(|&(_, name, text)| (name, text)));
    parts.extend(lists.iter().map(|name| (&**name, &*related)));
    archive(&parts)
}

fn docx(body: &str, others: &[(&str, &str, &str)]) -> Vec<u8> {
    ooxml(&format!("<w:document><w:body>{body}</w:body></w:document>"), others)
}

/// A workbook of one sheet.
fn xlsx(settings: &str, rows: &str, others: &[(&str, &str, &str)]) -> Vec<u8> {
    let main =
        format!(r#"<workbook>{settings}<sheets><sheet name="S" r:id="s"/></sheets></workbook>"#);
    let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    ooxml(&main, &[&[("worksheet", "s", &*sheet)], others].concat())
}

fn odf(kind: &str, styles: &str, body: &str, others: &[(&str, &str)]) -> Vec<u8> {
    let media_type = format!("application/vnd.oasis.opendocument.{kind}");
    let content = format!(
        "<document-content><automatic-styles>{styles}</automatic-styles>\
         <body><{kind}>{body}</{kind}></body></document-content>"
    );
    archive(&[&[("mimetype", &*media_type), ("content.xml", &content)], others].concat())
}

fn ods(rows: &str) -> Vec<u8> {
    odf("spreadsheet", "", &format!(r#"<table name="S">{rows}</table>"#), &[])
}

fn read(bytes: &[u8]) -> Document {
    office::read(bytes).unwrap()
}

fn texts(document: &Document) -> Vec<&str> {
    document.parts.iter().map(|part| part.text.as_str()).collect()
}

/// The text of a document of one part.
fn text(bytes: &[u8]) -> String {
    let [part] = read(bytes).parts.try_into().unwrap();
    part.text
}
