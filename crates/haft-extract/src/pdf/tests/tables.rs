use super::{File, at, page, styled};

const XS: [u32; 3] = [72, 172, 272];

const ROWS: [[&str; 3]; 4] =
    [["Port", "In", "Out"], ["Cork", "", "35"], ["Dover", "1,200", ""], ["Hull", "7", "910"]];

const TABLE: &str = "| Port | In | Out |\n| --- | --- | --- |\n\
    | Cork |  | 35 |\n| Dover | 1,200 |  |\n| Hull | 7 | 910 |";

/// Draws `rows` from `top` down, `pitch` points apart.
fn rows(top: u32, pitch: u32, rows: &[[&str; 3]]) -> String {
    let mut content = String::new();
    for (index, row) in (0..).zip(rows) {
        content.extend(XS.iter().zip(row).map(|(&x, cell)| at(x, top - index * pitch, cell)));
    }
    content
}

/// Draws the borders of the three columns, with a horizontal one at each of `ys`.
fn borders(ys: &[u32]) -> String {
    let across = ys.iter().map(|y| format!("70 {y} m 370 {y} l S\n"));
    let bottom = ys[ys.len() - 1];
    let down = [70, 170, 270, 370].map(|x| format!("{x} {bottom} 0.5 {} re f\n", ys[0] - bottom));
    across.chain(down).collect()
}

#[test]
fn an_empty_cell_keeps_its_column_with_or_without_borders() {
    for lines in [borders(&[712, 696, 680, 664, 648]), borders(&[712, 696, 648]), String::new()] {
        assert_eq!(page(&[lines, rows(700, 16, &ROWS)]), TABLE);
    }
}

#[test]
fn a_table_may_be_drawn_column_by_column() {
    let mut content = Vec::new();
    for (column, x) in XS.into_iter().enumerate() {
        content.push(at(x, 700, &ROWS.map(|row| row[column]).join("\n")));
    }
    assert_eq!(page(&content), TABLE);
}

#[test]
fn numbers_at_the_right_belong_to_the_header_at_the_left() {
    let content = [
        rows(700, 14, &[["Port", "In", "Note"]]),
        at(72, 686, "Cork") + &at(258, 686, "35") + &at(272, 686, "Calm"),
        at(72, 672, "Dover") + &at(272, 672, "Fog"),
        at(72, 658, "Hull") + &at(252, 658, "910"),
    ];
    assert_eq!(
        page(&content),
        "| Port | In | Note |\n| --- | --- | --- |\n\
         | Cork | 35 | Calm |\n| Dover |  | Fog |\n| Hull | 910 |  |"
    );
}

#[test]
fn a_wrapped_cell_stays_in_its_row() {
    let expected = "| Port | State | Note |\n| --- | --- | --- |\n\
        | Cork | Closed for the winter months | Calm |\n| Hull | Open | Fog in the early morning |";
    let cells = [
        rows(700, 0, &[["Port", "State", "Note"]]),
        rows(684, 0, &[["Cork", "Closed for the\nwinter months", "Calm"]]),
        rows(656, 0, &[["Hull", "Open", "Fog in the\nearly morning"]]),
    ];
    assert_eq!(page(&cells), expected);
    assert_eq!(page(&[cells.concat(), borders(&[712, 696, 668, 640])]), expected);

    // A spreadsheet aligns cells at the bottom, and draws the wrapped ones last.
    let sheet = [
        rows(700, 26, &[["Port", "State", "Note"], ["Cork", "", "Calm"], ["Hull", "Open", ""]]),
        at(172, 686, "Closed for the\nwinter months"),
        at(272, 660, "Fog in the\nearly morning"),
    ];
    assert_eq!(page(&sheet), expected);
}

#[test]
fn a_row_with_one_cell_is_not_joined_to_the_row_above() {
    let content = [rows(700, 20, &ROWS), at(72, 628, "Oban"), rows(608, 0, &[["Leith", "1", "2"]])];
    assert_eq!(page(&content), format!("{TABLE}\n| Oban |  |  |\n| Leith | 1 | 2 |"));
}

#[test]
fn the_text_around_a_table_stays_out_of_it() {
    let sentence = "The harbour office counted these boats in the first week of the year.";
    let content = [
        at(72, 760, "Report") + &at(300, 760, "Draft"),
        rows(725, 16, &ROWS),
        at(72, 661, sentence),
        rows(645, 16, &ROWS),
        at(72, 565, "Office") + &at(300, 565, "Page 1"),
    ];
    let expected = format!("Report Draft\n\n{TABLE}\n\n{sentence}\n\n{TABLE}\n\nOffice Page 1");
    assert_eq!(page(&content), expected);
}

#[test]
fn a_table_keeps_its_columns_on_the_next_page() {
    let rest = rows(740, 16, &[["Leith", "", "4"], ["Oban", "", "5"]]);
    let repeated = rows(740, 16, &ROWS);
    assert_eq!(
        File::of(&[&rows(120, 16, &ROWS), &rest]).texts(),
        [TABLE, "|  |  |  |\n| --- | --- | --- |\n| Leith |  | 4 |\n| Oban |  | 5 |"]
    );
    assert_eq!(File::of(&[&rows(120, 16, &ROWS), &repeated]).texts(), [TABLE, TABLE]);
}

#[test]
fn a_frame_around_text_is_not_a_table() {
    assert_eq!(page(&["60 600 400 120 re S".to_owned(), at(72, 700, "Notice")]), "Notice");
}

#[test]
fn no_layout_loses_or_repeats_a_word() {
    let mut seed: u32 = 1;
    let mut below = |limit: u32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % limit
    };
    for round in 0..100 {
        let mut pages = vec![borders(&[712, 676, 640]).repeat(round % 2); 2];
        let mut words = Vec::new();
        for page in &mut pages {
            let mut y = 700;
            for _ in 0..30 {
                let word = format!("w{}", words.len());
                y = [y, y, y - 12, y - 16, 700 - 12 * below(4)][below(5) as usize];
                *page += &at(72 + 50 * below(6), y, &word);
                words.push(word);
            }
        }
        let text = File { pages, ..File::default() }.texts().join(" ").replace("<br>", " ");
        let mut found: Vec<_> = text.split_whitespace().filter(|w| w.starts_with('w')).collect();
        found.sort_unstable();
        words.sort_unstable();
        assert_eq!(found, words, "{text}");
    }
}

#[test]
fn text_that_overflows_its_cell_stays_out_of_the_next() {
    let content = [
        borders(&[712, 696, 680]),
        rows(700, 16, &[["Name", "In", "Out"]]),
        styled("/M 10", 72, 684, "task-mate-desktop") + &at(174, 684, "44") + &at(272, 684, "9"),
    ];
    assert!(page(&content).ends_with("| task-mate-desktop | 44 | 9 |"), "{}", page(&content));
}
