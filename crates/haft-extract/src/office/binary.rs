//! OLE compound files, of which only workbooks are read, and Excel's binary workbooks.

use std::{io::Cursor, panic};

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Xls, XlsError, Xlsb};

use super::{
    failure,
    flow::Flow,
    sheet::{self, Address, Sheet},
};
use crate::{Document, Error, Result, Unit};

const VALUES_ONLY: &str = "From this kind of workbook only the cells' values are read, so 15% \
                           reads as 0.15. For number formats and comments, convert it with \
                           `soffice --headless --convert-to xlsx`.";

const SECONDS_PER_DAY: f64 = 86_400.0;

pub(super) fn read_compound_file(bytes: &[u8]) -> Result<Document> {
    let file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(failure::damaged)?;
    if file.is_stream("EncryptedPackage") {
        Err(failure::encrypted())
    } else if file.is_stream("WordDocument") {
        Err(needs_converting("Word 97-2003 document (.doc)", "docx"))
    } else if file.is_stream("PowerPoint Document") {
        Err(needs_converting("PowerPoint 97-2003 presentation (.ppt)", "pptx"))
    } else if file.is_stream("Workbook") || file.is_stream("Book") {
        with_calamine(|| match Xls::new(Cursor::new(bytes)) {
            Ok(workbook) => read_xls(workbook),
            Err(XlsError::Password) => Err(failure::encrypted()),
            Err(error) => Err(failure::damaged(error)),
        })
    } else {
        Err(Error::unreadable(
            "The file is an OLE compound file, such as an Outlook message or an installer, and not \
             a document that can be read. Export it as text or PDF from the program that made it.",
        ))
    }
}

fn needs_converting(name: &str, extension: &str) -> Error {
    Error::unreadable(format!(
        "The file is a {name}, which cannot be read. Convert it with \
         `soffice --headless --convert-to {extension}`, and read the result."
    ))
}

fn read_xls(mut workbook: Xls<Cursor<&[u8]>>) -> Result<Document> {
    read_sheets(workbook.sheets_metadata().to_vec(), &mut |sheet, flow| {
        let range = workbook.worksheet_range(&sheet.name).map_err(failure::damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            add_cell(sheet, flow, (top + row as u32, left + column as u32), value)?;
        }
        Ok(())
    })
}

pub(super) fn read_xlsb(bytes: &[u8]) -> Result<Document> {
    with_calamine(|| {
        let mut workbook = Xlsb::new(Cursor::new(bytes)).map_err(failure::damaged)?;
        read_sheets(workbook.sheets_metadata().to_vec(), &mut |sheet, flow| {
            let name = sheet.name.clone();
            let mut cells = workbook.worksheet_cells_reader(&name).map_err(failure::damaged)?;
            while let Some(cell) = cells.next_cell().map_err(failure::damaged)? {
                add_cell(sheet, flow, cell.get_position(), &cell.get_value().clone().into())?;
            }
            Ok(())
        })
    })
}

fn read_sheets(
    listed: Vec<calamine::Sheet>,
    fill: &mut dyn FnMut(&mut Sheet, &Flow) -> Result<()>,
) -> Result<Document> {
    let mut flow = Flow::default();
    flow.remarks.insert(VALUES_ONLY);
    let mut parts = Vec::new();
    for entry in listed {
        let mut sheet = Sheet::default();
        sheet.name = entry.name;
        sheet.is_hidden = entry.visible != SheetVisible::Visible;
        if entry.typ == SheetType::WorkSheet {
            fill(&mut sheet, &flow)?;
        }
        parts.push(sheet.into_part(&mut flow)?);
    }
    Ok(flow.into_document(Unit::Sheet, parts))
}

fn add_cell(sheet: &mut Sheet, flow: &Flow, (row, column): (u32, u32), value: &Data) -> Result<()> {
    let text = match value {
        Data::Float(number) => sheet::general(*number),
        Data::Bool(value) => sheet::boolean(*value).to_owned(),
        Data::DateTime(moment) => date_or_time(moment),
        other => other.to_string(),
    };
    flow.budget.spend(text.len())?;
    sheet.add(Address { row, column }, text)
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let seconds = (days.abs() * SECONDS_PER_DAY).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

/// calamine trusts the lengths that a file states. It may panic, and it has no limit on memory, so
/// it is used only where documents are read in a process that has one.
fn with_calamine(read: impl FnOnce() -> Result<Document> + panic::UnwindSafe) -> Result<Document> {
    if !cfg!(target_os = "linux") {
        return Err(needs_converting("binary Excel workbook (.xls or .xlsb)", "xlsx"));
    }
    panic::catch_unwind(read).unwrap_or_else(|_| Err(failure::damaged("a record is malformed")))
}
