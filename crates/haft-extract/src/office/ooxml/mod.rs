//! Office Open XML: the files of Word, Excel and PowerPoint.

mod chart;
mod drawing;
mod equation;
mod number_format;
mod relationships;
mod slides;
mod word;
mod workbook;
mod worksheet;

use self::relationships::Relationships;
use super::{failure, package::Package, xml};
use crate::{Document, Result};

pub(super) fn read(package: &Package<'_>) -> Result<Document> {
    let top = Relationships::of(package, "")?;
    let name = top.first("officeDocument").ok_or_else(failure::not_a_document)?;
    let source = package.part(name)?;
    let root = xml::parse(&source)?;
    let related = Relationships::of(package, name)?;
    let mut document = match root.name {
        "document" => word::read(&root, &related)?,
        "workbook" => workbook::read(&root, &related)?,
        "presentation" => slides::read(&root, &related)?,
        "" => return Err(failure::damaged(format!("{name} is empty"))),
        _ => return Err(failure::not_a_document()),
    };
    if let Some(name) = top.first("core-properties") {
        document.title = package.title(name)?;
    }
    Ok(document)
}
