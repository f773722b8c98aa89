//! Word processors' files, workbooks and slides.
//!
//! A `package` gives the parts of the archive and `xml` parses them. `ooxml` and `odf` know what
//! the elements mean, and `binary` reads Excel's two formats that are not XML. All of them write
//! Markdown through a `flow` of paragraphs or a `sheet` of cells, within the `limits`.

mod binary;
mod failure;
mod flow;
mod limits;
mod list;
mod odf;
mod ooxml;
mod package;
mod pager;
mod paragraph;
mod sheet;
mod table;
mod xml;

use self::{limits::Budget, package::Package};
use crate::{Document, Result};

const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

/// Reads a ZIP archive or an OLE compound file. The format is told by what it holds.
pub fn read(bytes: &[u8]) -> Result<Document> {
    let document = if bytes.starts_with(OLE_SIGNATURE) {
        binary::read_compound_file(bytes)?
    } else {
        read_archive(bytes)?
    };
    // The readers have paid for the text, but not for all of the markup around it.
    Budget::default().spend(document.parts.iter().map(|part| part.text.len()).sum())?;
    Ok(document)
}

fn read_archive(bytes: &[u8]) -> Result<Document> {
    let package = Package::open(bytes)?;
    if package.has("xl/workbook.bin") {
        package.check_unpacked_size()?;
        binary::read_xlsb(bytes)
    } else if package.has("_rels/.rels") {
        ooxml::read(&package)
    } else if odf::is_in(&package) {
        odf::read(&package)
    } else {
        Err(failure::not_a_document())
    }
}
