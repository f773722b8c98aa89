//! Writes rows of cells as a Markdown table.

/// The table, with no line feed after it. The first row is its header, and short rows are filled.
pub(crate) fn markdown<S: AsRef<str>>(rows: &[Vec<S>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        push_row(&mut table, row.iter().map(S::as_ref), width);
        if index == 0 {
            push_row(&mut table, std::iter::repeat_n("---", width), width);
        }
    }
    table.pop();
    table
}

fn push_row<'a>(table: &mut String, cells: impl Iterator<Item = &'a str>, width: usize) {
    for cell in cells.chain(std::iter::repeat("")).take(width) {
        table.push_str("| ");
        for (index, line) in cell.trim().lines().enumerate() {
            if index > 0 {
                table.push_str("<br>");
            }
            table.push_str(&line.replace('|', "\\|"));
        }
        table.push(' ');
    }
    table.push_str("|\n");
}
