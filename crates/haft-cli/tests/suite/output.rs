//! What is kept of a command's output.

use serde_json::json;

use crate::{
    fixture::assert_has,
    harness::require_program,
    project::{Way, each},
};

#[test]
fn a_long_file_gives_a_whole_beginning_and_where_to_go_on() {
    let script = "seq -f 'line %g of a file that is long enough to be cut, with some more words to fill it' 520 |
        sed '400s/$/ error/' > f";
    each(&[Way::Plain], script, |project| {
        let said = project.bash("sed -n 1,520p f");
        let (text, notes) = said.split_once('[').unwrap();
        assert!(text.len() > 10_000 && project.home.text("f").unwrap().starts_with(text), "{said}");
        assert_has(notes, &(text.lines().count() + 1).to_string());
    });
}

#[test]
fn a_long_diff_gives_a_summary_and_whole_hunks() {
    let script = "git init -q; for name in a b c d; do seq -f \"$name %g\" 4000 > $name; done; git add .; git commit -qm first
        sed -i '0~20s/$/ has an error in it/' a b c d";
    each(&[Way::Plain], script, |project| {
        let said = project.bash("git diff");
        let whole = project.sh("git diff");
        let start = said.find("diff --git").unwrap();
        let shown = &said[start..start + said[start..].find("\n[").unwrap() + 1];
        assert!(
            whole.strip_prefix(shown).is_some_and(|rest| rest.starts_with(['@', 'd'])),
            "{said}"
        );
        assert_has(said.replace(shown, ""), "4 files");
    });
}

#[test]
fn many_short_lines_keep_the_exit_code_and_the_right_log() {
    each(&[Way::Plain], "", |project| {
        let said = project.refused("seq 9000; exit 1", "failed", "Exit code 1").err;
        let log = said.split([' ', '`']).find(|word| word.starts_with('/')).unwrap();
        assert_eq!(
            project.sh(&format!("cat {}", log.trim_end_matches(['.', ':']))),
            project.sh("seq 9000")
        );
    });
}

#[test]
fn a_signal_is_named() {
    each(&[Way::Plain], "", |project| {
        project.refused("sh -c 'kill -SEGV $$'", "failed", "139 (SIGSEGV");
    });
}

#[test]
fn what_a_failing_test_printed_is_kept() {
    require_program("pytest");
    let script = r#"printf 'def test_it():\n    print("the", "clue")\n    assert 1 == 2\n' > test_it.py; touch pytest.ini"#;
    each(&[Way::Plain], script, |project| {
        project.call("test", json!({})).assert_failed(1, "the clue");
    });
}
