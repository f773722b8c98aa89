//! The terminal's cleaner, on what real programs wrote to a pseudo-terminal.

use super::*;

macro_rules! recording {
    ($name:literal) => {
        include_bytes!(concat!("fixtures/", $name, ".bin")).as_slice()
    };
}

/// The final text, and what is pending, which must be just what `finish` adds.
fn clean<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (String, String) {
    let mut cleaner = Cleaner::for_terminal();
    let mut text = String::new();
    for piece in pieces {
        cleaner.push(piece, &mut text);
    }
    let pending = cleaner.pending();
    let mut rest = String::new();
    cleaner.finish(&mut rest);
    assert_eq!(rest, pending);
    (text, pending)
}

/// The stream in two pieces at every offset, and then a byte at a time.
fn splits(bytes: &[u8]) -> impl Iterator<Item = (String, String)> {
    let halves = (0..=bytes.len()).map(|at| clean([&bytes[..at], &bytes[at..]]));
    halves.chain([clean(bytes.chunks(1))])
}

#[track_caller]
fn check(bytes: &[u8], text: &str, pending: &str) {
    for (at, cleaned) in splits(bytes).enumerate() {
        assert_eq!((cleaned.0.as_str(), cleaned.1.as_str()), (text, pending), "split at {at}");
    }
}

/// A row that is taken as final just before it is redrawn comes twice, so a split can add `extra`.
#[track_caller]
fn check_redrawn(bytes: &[u8], expected: &str, extra: usize) {
    let (text, pending) = clean([bytes]);
    assert_eq!(text + &pending, expected);
    for (text, pending) in splits(bytes) {
        let all = text + &pending;
        let mut lines = all.lines();
        assert!(expected.lines().all(|wanted| lines.any(|line| line == wanted)), "{all}");
        assert!(all.lines().count() <= expected.lines().count() + extra, "{all}");
    }
}

/// The recording up to the first `end`.
fn until<'a>(bytes: &'a [u8], end: &str) -> &'a [u8] {
    &bytes[..memchr::memmem::find(bytes, end.as_bytes()).unwrap()]
}

#[test]
fn python_reads_as_a_transcript() {
    let text = ">>> 1 + 1\n2\n>>> def f():\n...   return \"é日本\"\n...\n>>> f()\n'é日本'\n";
    let text = format!("{text}>>> print(\"x\" * 200)\n{}\n", "x".repeat(200));
    check(recording!("python-3.11"), &text, ">>> ");
    let text = ">>> 1 + 1\n2\n>>> if 1:\n...     2\n...\n2\n>>> \"é日本\"\n'é日本'\n";
    check(recording!("python-3.13"), text, ">>> ");
}

#[test]
fn pdb_reads_as_a_transcript() {
    let text = "> /project/sum.py(1)<module>()\n-> total = 2\n(Pdb) n\n\
                > /project/sum.py(2)<module>()\n-> total += 3\n(Pdb) p total\n2\n";
    check(recording!("pdb"), text, "(Pdb) ");
}

#[test]
fn node_leaves_out_its_previews() {
    let text = "Welcome to Node.js v20.20.2.\nType \".help\" for more information.\n\
                > 1 + 1\n2\n> Math.max(2, 3)\n3\n> ";
    check_redrawn(recording!("node"), text, 1);
    assert_eq!(clean([recording!("node")]).1, "> ");
}

#[test]
fn bash_keeps_long_lines_whole_and_what_was_cleared() {
    let long = "y".repeat(200);
    let text = format!(
        "$ echo one\none\n$ echo two\ntwo\n$ echo {long}\n{long}\n\
         $ printf \"a\\tb\\n\"\na       b\n$ clear\n$ echo three\nthree\n"
    );
    check(recording!("bash"), &text, "$ ");
}

#[test]
fn a_menu_is_pending_until_it_is_answered() {
    let menu = recording!("menu");
    let moved = &menu[..memchr::memmem::rfind(menu, b"\x1b[23G").unwrap()];
    let (text, pending) = clean([moved]);
    assert_eq!(text, "");
    assert!(pending.starts_with("? Pick a colour\n  red\n  green\n❯ blue\n"), "{pending}");
    check_redrawn(menu, "✔ Pick a colour blue\nchose blue\n", 5);
}

#[test]
fn progress_bars_leave_their_last_state() {
    check_redrawn(recording!("bars"), "start\na 3/3\nb 3/3\nend\n", 1);
}

#[test]
fn a_pager_is_pending_and_leaves_nothing() {
    let page: String = (40..=78).map(|n| format!("note {n}\n")).collect();
    let less = recording!("less");
    check(until(less, "\r\x1b[K\x1b[?1l"), "$ less notes.txt\n", &(page + ":"));
    check(less, "$ less notes.txt\n", "$ ");
}

#[test]
fn an_editor_is_its_current_screen() {
    let screen = format!("otal = 2\ntotal += 3\nprint(total)\n{}", "~\n".repeat(36));
    let screen = screen + "\"sum.py\" 3L, 34B";
    for size in [1, 7, usize::MAX] {
        assert_eq!(clean(recording!("vim").chunks(size)), (String::new(), screen.clone()));
    }
}

#[test]
fn top_is_its_current_screen_though_it_has_no_alternate_one() {
    for size in [1, 7, usize::MAX] {
        let (text, screen) = clean(recording!("top").chunks(size));
        assert_eq!(text, "");
        assert!(screen.starts_with("top - ") && screen.lines().count() == 8, "{screen}");
    }
}

#[test]
fn no_line_is_lost_or_broken_in_a_flood() {
    let line = |n: usize| format!("{n}{}\n\n", "a日 b".repeat(n % 90));
    let text: String = (1..3000).map(line).collect();
    let text = text + &"z".repeat(3 * MAX_PENDING) + "\n";
    for size in [1000, usize::MAX] {
        let cleaned = clean(text.replace('\n', "\r\n").as_bytes().chunks(size));
        assert!(cleaned == (text.clone(), String::new()));
    }
}

#[test]
fn what_is_printed_again_after_a_clear_is_kept_again() {
    for clear in ["\x1b[H\x1b[2J", "\x1b[1;1H\x1b[0J", "\x1bc"] {
        check(format!("same\r\n{clear}same\r\n").as_bytes(), "same\nsame\n", "");
    }
}

#[test]
fn queries_are_answered_once() {
    let asked = b"ab\x1b[6nc\r\n\x1b[6n\x1b[5n\x1b[c\x1b[>c\x1b[18t[6n\x1b[16n";
    let replies = b"\x1b[1;3R\x1b[2;1R\x1b[0n\x1b[?1;2c\x1b[>0;0;0c\x1b[8;40;160t";
    for at in 0..=asked.len() {
        let mut cleaner = Cleaner::for_terminal();
        cleaner.push(&asked[..at], &mut String::new());
        cleaner.push(&asked[at..], &mut String::new());
        assert_eq!(cleaner.take_replies(), replies);
        assert_eq!(cleaner.take_replies(), b"");
    }
    let mut pipe = Cleaner::default();
    pipe.push(asked, &mut String::new());
    assert_eq!(pipe.take_replies(), b"");
}

#[test]
fn any_jumble_of_sequences_gives_plain_text() {
    let sequences = "H|2J|J|1J|K|9A|99B|999C|5;9r|1;9r|r|9S|9T|9L|9M|9@|9P|65535b|4h|?7l|?7h|?6h|\
                     ?25l|?25h|?1049h|?1049l|?47h|8;1;1t|6n|99;999H|99999999999X";
    let mut parts: Vec<_> =
        sequences.split('|').map(|it| format!("\x1b[{it}").into_bytes()).collect();
    let wide = "日".repeat(99);
    let others = ["\r\n", "\t", "\x08", "\x1bM", "\x1bc", "\x1b7", "\x1b8", "\x1b]", "é", &wide];
    parts.extend(others.map(|text| text.as_bytes().to_vec()));
    parts.push(vec![0xff, 0xc2, 0x9b, b'a']);
    let mut seed = 1_u32;
    for _ in 0..200 {
        let pieces = std::iter::repeat_with(|| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            parts[(seed >> 16) as usize % parts.len()].as_slice()
        });
        let (text, pending) = clean(pieces.take(100));
        assert!((text + &pending).chars().all(|it| it == '\n' || !it.is_control()));
    }
}
