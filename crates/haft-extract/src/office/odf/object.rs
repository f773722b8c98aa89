//! Equations and charts, which are small documents within the document.

use ssfmt::{DateSystem, date_serial::serial_to_date};

use crate::{
    Result,
    office::{
        flow::Flow,
        package::Package,
        paragraph::placeholder,
        sheet::general,
        xml::{self, Element},
    },
};

pub(super) enum Object {
    /// Text that belongs in its sentence.
    Inline(String),
    Block(String),
}

pub(super) fn read(element: &Element<'_>, package: &Package<'_>, flow: &Flow) -> Result<Object> {
    let folder = element.attribute("href").unwrap_or_default();
    let folder = folder.trim_start_matches("./").trim_end_matches('/');
    let source = match folder {
        "" => String::new(),
        _ => package.optional_part(&format!("{folder}/content.xml"))?,
    };
    let root = xml::parse(&source)?;
    if let Some(math) = element.child("math").or(Some(&root).filter(|it| it.name == "math")) {
        // The annotation is the equation as its author typed it.
        let text = math.find("annotation").unwrap_or(math).text();
        return Ok(Object::Inline(text.split_whitespace().collect::<Vec<_>>().join(" ")));
    }
    match root.at(&["body", "chart", "chart"]) {
        Some(element) => chart(element, flow).map(Object::Block),
        None => Ok(Object::Inline(placeholder("Embedded object", ""))),
    }
}

fn chart(chart: &Element<'_>, flow: &Flow) -> Result<String> {
    let mut rows = Vec::new();
    let has_dates = chart.find_all("axis").iter().any(|axis| axis.has("axis-type", "date"));
    for row in chart.find_all("table-row") {
        let mut cells: Vec<String> = row.children().map(cell).collect();
        let day = row.children().next().and_then(|first| first.number("value"));
        let date =
            day.filter(|_| has_dates).and_then(|day| serial_to_date(day, DateSystem::Date1900));
        if let Some((year, month, day)) = date {
            cells[0] = format!("{year:04}-{month:02}-{day:02}");
        }
        rows.push(cells);
    }
    let title = chart.child("title").map(Element::text).unwrap_or_default();
    let text = format!("{}\n\n{}", placeholder("Chart", &title), flow.table_text(&rows)?);
    flow.budget.spend(text.len())?;
    Ok(text.trim_end().to_owned())
}

fn cell(element: &Element<'_>) -> String {
    match element.number::<f64>("value") {
        Some(number) if number.is_nan() => String::new(),
        Some(number) => general(number),
        None => element.children_named("p").map(Element::text).collect::<Vec<_>>().join(" "),
    }
}
