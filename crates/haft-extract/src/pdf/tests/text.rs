use super::{File, at, page, styled};

const LEFT: &str = "The tide comes in twice a day and the\n\
    harbour fills until the boats can leave\n\
    their moorings and make for the open\n\
    sea, where the swell is long and slow\n\
    and the wind is steady from the west.";

const RIGHT: &str = "When it goes out again the mud lies\n\
    bare for a mile and the wading birds\n\
    come down in their thousands to feed\n\
    along the edge of the channel, until\n\
    the water drives them back once more.";

fn joined(text: &str) -> String {
    text.replace('\n', " ")
}

#[test]
fn headings_are_ranked_by_their_type() {
    let content = [
        styled("/R 20", 72, 740, "Tides"),
        styled("/B 14", 72, 700, "Flood"),
        at(72, 680, LEFT),
        styled("/B 10", 72, 600, "Ebb"),
        at(72, 588, RIGHT),
    ];
    let expected =
        format!("# Tides\n\n## Flood\n\n{}\n\n### Ebb\n\n{}", joined(LEFT), joined(RIGHT));
    assert_eq!(page(&content), expected);
}

#[test]
fn short_lines_stay_apart_and_nothing_is_escaped() {
    let lines = "Harbour_office *1*\nQuay <2>\nCork";
    assert_eq!(page(&[at(72, 700, lines)]), lines);
}

#[test]
fn columns_are_read_in_turn_however_they_were_drawn() {
    let expected = format!("{}\n\n{}", joined(LEFT), joined(RIGHT));
    assert_eq!(page(&[at(72, 700, LEFT), at(300, 700, RIGHT)]), expected);

    let mut across = Vec::new();
    for ((left, right), y) in LEFT.lines().zip(RIGHT.lines()).zip([700, 688, 676, 664, 652]) {
        across.extend([at(72, y, left), at(300, y, right)]);
    }
    assert_eq!(page(&across), expected);
}

#[test]
fn a_footer_that_is_drawn_first_is_read_last() {
    let content = [at(72, 40, "Page 1"), at(72, 760, "Draft"), at(72, 700, LEFT)];
    assert_eq!(page(&content), format!("Draft\n\n{}\n\nPage 1", joined(LEFT)));
}

#[test]
fn a_hyphen_at_the_end_of_a_line_follows_the_spelling_elsewhere() {
    let text = "A well-known gauge can measure it. We mea-\nsure the water at the quay with the same well-\nknown gauge.";
    assert_eq!(
        page(&[at(72, 700, text)]),
        "A well-known gauge can measure it. We measure the water at the quay with the same \
         well-known gauge."
    );
}

#[test]
fn a_name_with_hyphens_keeps_the_one_that_it_is_broken_at() {
    let text = "You can measure it, as all of us here mea-\nsure it, with the package for tide-gauge-\nlog on the quay.";
    assert!(
        page(&[at(72, 700, text)]).contains("here measure it, with the package for tide-gauge-log")
    );
}

#[test]
fn a_long_paragraph_is_broken_between_sentences() {
    let line = "and out. The tide comes in twice a day and the harbour fills up";
    let text = page(&[at(72, 760, &[line; 60].join("\n"))]);
    assert_eq!(joined(&text), [line; 60].join(" "));
    assert!(text.lines().all(|line| line.len() < 1_200), "{text}");
    assert!(text.lines().skip(1).all(|line| line.starts_with("The tide")), "{text}");
}

#[test]
fn lists_keep_their_markers_and_levels() {
    let content = [
        at(72, 700, r"\225"),
        at(90, 700, "Check the gauge at the end of the northern\nquay first"),
        at(90, 676, r"\225"),
        at(108, 676, "Twice"),
        at(72, 664, "1."),
        at(100, 664, "Cast off"),
        at(72, 652, "2."),
        at(100, 652, "Steer"),
    ];
    assert_eq!(
        page(&content),
        "- Check the gauge at the end of the northern quay first\n  - Twice\n1. Cast off\n2. Steer"
    );
}

#[test]
fn code_keeps_its_indentation() {
    let code = "if tide:\n    sail = 1    # now\n    wait = 0    # never\n\nrest";
    assert_eq!(page(&[styled("/M 10", 72, 700, code)]), format!("```\n{code}\n```"));
}

#[test]
fn glyphs_become_the_words_that_a_reader_sees() {
    for (content, expected) in [
        (r"(\001gures) Tj", "figures"),
        ("[(W) 80 (ater) -250 (le) -20 (vel)] TJ", "Water level"),
        ("3 Tc (WIDE TITLE) Tj", "WIDE TITLE"),
        ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
        (r"[(M\250) 440 (uller)] TJ", "Müller"),
        ("(10) Tj /R 7 Tf 4 Ts (6) Tj", "10^6"),
        ("(1) Tj /R 7 Tf 4 Ts (st) Tj", "1st"),
        ("/Span <</ActualText(ffl)>> BDC (X) Tj EMC (y) Tj", "ffly"),
        ("(Tides . . . . . . . . . 7) Tj", "Tides ... 7"),
        (r"(12 \004\003) Tj", "אב 12"),
        ("/J 10 Tf <6F6E6C50> Tj 0 -14 Td <8868> Tj", "潮汐表"),
        ("[(size) -500 (t)] TJ ET 91 700 3 0.4 re f BT", "size_t"),
        ("(size) Tj ET 91 700 3 0.4 re f BT 95 700 Td (t) Tj", "size_t"),
    ] {
        assert_eq!(page(&[format!("BT /R 10 Tf 72 700 Td {content} ET")]), expected);
    }
}

#[test]
fn turned_text_reads_like_any_other() {
    let turned = format!("0 1 -1 0 612 0 cm {}", at(72, 500, LEFT));
    assert_eq!(File { page_keys: "/Rotate 90", ..File::of(&[&turned]) }.texts(), [joined(LEFT)]);

    let stamp = format!("q 0.7 0.7 -0.7 0.7 90 640 cm {} Q", at(0, 0, "Draft copy"));
    assert_eq!(page(&[stamp, at(72, 700, LEFT)]), joined(LEFT) + "\n\nDraft copy");
}

#[test]
fn wide_spaces_in_a_paragraph_are_not_columns() {
    let content = [
        at(72, 700, "The tide comes in twice a day."),
        at(225, 700, "The harbour fills up and"),
        at(72, 688, "then the boats can go to sea."),
        at(225, 688, "They return after dark."),
    ];
    assert_eq!(
        page(&content),
        "The tide comes in twice a day. The harbour fills up and then the boats can go to sea. \
         They return after dark."
    );
}

#[test]
fn what_is_struck_through_is_marked_and_what_is_underlined_or_on_a_grid_is_not() {
    for (line, expected) in [
        ("97.5 703 m 114.5 703 l S", "Price ~~500~~ 400"),
        ("97.5 698.5 m 114.5 698.5 l S", "Price 500 400"),
        ("20 703 m 400 703 l S", "Price 500 400"),
    ] {
        assert_eq!(page(&[at(72, 700, "Price 500 400"), line.into()]), expected);
    }
}

#[test]
fn spaces_that_are_made_by_spacing_letters_stay() {
    let text = "BT /R 10 Tf 72 700 Td (invoked a) Tj 2.5 Tc (sa1l) Tj 0 Tc [250 (ogin)] TJ ET";
    assert_eq!(page(&[text.into()]), "invoked as a 1 login");
}
