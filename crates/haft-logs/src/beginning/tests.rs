use super::*;

const GIT_DIFF: &str = include_str!("fixtures/git-diff.txt");
const GIT_LOG: &str = include_str!("fixtures/git-log.txt");
const GIT_CONFLICT: &str = include_str!("fixtures/git-conflict.txt");
const DIFF_RU: &str = include_str!("fixtures/diff-ru.txt");

/// Checks what holds of every beginning. Gives the line that it stops before, and what it has
/// after the whole lines.
#[track_caller]
fn checked(log: &str, bytes: usize, lines: usize) -> (usize, String) {
    let start = beginning(log.as_bytes(), bytes, lines).unwrap();
    assert!(start.text.len() <= bytes && start.text.lines().count() <= lines, "{}", start.text);
    assert_eq!(start.total_lines, log.lines().count());
    let shown: String = log.split_inclusive('\n').take(start.next_line - 1).collect();
    (start.next_line, start.text.strip_prefix(&shown).unwrap().to_owned())
}

#[test]
fn text_is_cut_between_lines() {
    let log = "one\ntwo\nthree";
    assert_eq!(checked(log, 13, 3), (4, String::new()));
    assert_eq!(checked(log, 12, 3), (3, String::new()));
    assert_eq!(checked(log, 7, 3), (2, String::new()));
    assert_eq!(checked(log, 100, 1), (2, String::new()));
    assert_eq!(checked("", 0, 0), (1, String::new()));
}

#[test]
fn a_long_first_line_is_cut_between_characters() {
    let log = "日".repeat(100_000) + "\nnext\n";
    assert_eq!(checked(&log, 10, 5), (1, "日日日".to_owned()));
    assert_eq!(checked(&log, 30_001, 5), (1, "日".repeat(10_000)));
}

#[test]
fn a_diff_is_followed_by_its_files() {
    let summary = "\
[… the diff goes on. Its files:]
  gone.txt +0 -31
  logo.bin +0 -0
  new name.txt +0 -0
  numbers.txt +3 -3, from line 45
  query.sql +2 -2, from line 76
  zoo.txt +40 -0, from line 88
[In all: 6 files, +45 -36]
";
    assert_eq!(checked(GIT_DIFF, 9000, 70), (58, summary.to_owned()));
    assert_eq!(checked(GIT_DIFF, 9000, 900).1, "");
}

#[test]
fn a_diff_is_cut_only_between_hunks_once_the_first_fits() {
    for (log, totals) in [
        (GIT_DIFF, "6 files, +45 -36]\n"),
        (GIT_LOG, "11 files, +140 -36]\n"),
        (DIFF_RU, "6 files, +46 -37]\n"),
    ] {
        let lines: Vec<_> = log.lines().collect();
        for room in 60..lines.len() {
            let (next_line, summary) = checked(log, 9000, room);
            assert!(summary.ends_with(totals), "{summary}");
            let next = lines[next_line - 1];
            assert!(!next.starts_with(['+', '-', '\\']) && !next.starts_with("index"), "{next}");
            assert!(!next.starts_with(' ') || next == "    Start", "{next}");
            assert!(!next.starts_with("@@") || !lines[next_line - 2].starts_with("+++"));
        }
    }
}

#[test]
fn a_first_hunk_that_is_too_large_is_cut_at_a_line() {
    let (next_line, summary) = checked(GIT_DIFF, 9000, 30);
    assert!(next_line > 20 && summary.contains("gone.txt +0 -31, from line 1\n"), "{summary}");
}

#[test]
fn the_hunks_of_a_merge_are_whole_too() {
    let (next_line, summary) = checked(GIT_CONFLICT, 9000, 30);
    assert!(GIT_CONFLICT.lines().nth(next_line - 1).unwrap().starts_with("@@@ "));
    assert!(summary.ends_with("  numbers.txt +15 -0, from line 1\n[In all: 1 file, +15 -0]\n"));
}

#[test]
fn of_many_files_the_next_ones_are_listed() {
    let file = |n| format!("--- {n}\n+++ {n}\n@@ -1 +1 @@\n-a\n+b\n");
    let (next_line, summary) = checked(&(0..5000).map(file).collect::<String>(), 16_000, 2000);
    let next = format!("  {} +1 -1, from line {next_line}", next_line / 5);
    assert_eq!(summary.lines().nth(1), Some(next.as_str()));
    assert!(summary.ends_with("[In all: 5000 files (4950 not listed), +5000 -5000]\n"));
}

#[test]
fn text_that_quotes_a_diff_is_not_one() {
    let log = format!("# Patches\n{GIT_DIFF}{}", "Some prose.\n".repeat(300));
    assert_eq!(checked(&log, 9000, 70), (71, String::new()));
}

#[test]
fn stays_within_any_limits() {
    let mangled = GIT_DIFF.replace(",7", &format!(",{}", usize::MAX)).replace("ex ", "é");
    for log in ["\n", "a", "--- a\n+++ b\n@@ @@\n", GIT_LOG, GIT_CONFLICT, DIFF_RU, &mangled] {
        for bytes in [0, 1, 30, 50, 64, 100, 300, 1000, usize::MAX] {
            for lines in [0, 1, 2, 3, 10, 50, usize::MAX] {
                checked(log, bytes, lines);
            }
        }
    }
}
