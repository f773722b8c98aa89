//! The data that a chart keeps a copy of, as a table with a column for each series.

use std::collections::BTreeMap;

use super::number_format::{Epoch, NumberFormat};
use crate::{
    Result,
    office::{
        flow::Flow,
        paragraph::placeholder,
        xml::{self, Element},
    },
};

/// Values by their place in a series. Those that are missing are not there.
type Points = BTreeMap<u32, String>;

pub(super) fn text(source: &str, flow: &Flow) -> Result<String> {
    let root = xml::parse(source)?;
    let epoch = Epoch { is_1904: root.switch("date1904") == Some(true) };
    let title = root.at(&["chart", "title"]).map(label).unwrap_or_default();
    flow.budget.spend(title.len())?;

    let mut columns: Vec<(String, Points)> = Vec::new();
    let mut last_categories = Points::new();
    for series in root.find_all("ser") {
        let read = |names: [&str; 2]| {
            let data = names.iter().find_map(|name| series.child(name));
            data.map_or(Ok(Points::new()), |data| points(data, epoch, flow))
        };
        // The series of a scatter chart may each have their own.
        let categories = read(["cat", "xVal"])?;
        if !categories.is_empty() && categories != last_categories {
            columns.push((String::new(), categories.clone()));
            last_categories = categories;
        }
        let name = series.child("tx").map(label).unwrap_or_default();
        columns.push((name, read(["val", "yVal"])?));
    }

    let mut places: Vec<u32> = columns.iter().flat_map(|(_, it)| it.keys().copied()).collect();
    places.sort_unstable();
    places.dedup();
    let mark = placeholder("Chart", &title);
    if places.is_empty() {
        return Ok(mark);
    }
    flow.budget.spend(places.len().saturating_mul(columns.len() * size_of::<String>()))?;
    let mut rows = vec![columns.iter().map(|(name, _)| name.clone()).collect()];
    for place in places {
        rows.push(
            columns.iter_mut().map(|(_, it)| it.remove(&place).unwrap_or_default()).collect(),
        );
    }
    Ok(format!("{mark}\n\n{}", flow.table_text(&rows)?))
}

/// A title or a series' name, which is typed in or taken from a cell.
fn label(element: &Element<'_>) -> String {
    let typed = element.find_all("p").into_iter();
    let typed = typed.map(|line| line.find_all("t").into_iter().map(Element::text).collect());
    let taken = element.find_all("v").into_iter().map(Element::text);
    typed.chain(taken).collect::<Vec<String>>().join(" ")
}

fn points(data: &Element<'_>, epoch: Epoch, flow: &Flow) -> Result<Points> {
    let format = data.find("formatCode").map(|code| NumberFormat::parse(&code.text(), epoch));
    let mut points = Points::new();
    for point in data.find_all("pt") {
        let value = point.child("v").map(Element::text).unwrap_or_default();
        let value = match (&format, value.parse()) {
            (Some(format), Ok(number)) => format.apply(number),
            _ => value,
        };
        flow.budget.spend(value.len())?;
        // Categories may have several levels, the innermost first.
        let text = points.entry(point.number("idx").unwrap_or(0)).or_default();
        if !text.is_empty() {
            text.push_str(", ");
        }
        text.push_str(&value);
    }
    Ok(points)
}
