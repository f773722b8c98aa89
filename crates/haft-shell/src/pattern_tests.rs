//! Patterns against whole lines, as the policy uses them.

use super::{Fit, Pattern, Simple, parse};

fn last(line: &str) -> Simple {
    parse(line).unwrap().commands.pop().unwrap()
}

#[test]
fn allows_strictly_and_restricts_generously() {
    let cases = [
        ("git push *", "git push", true, Fit::Yes),
        ("git push *", "git -C \"$d\" --no-pager push o", true, Fit::Yes),
        ("git push *", "git -c a=b --git-dir x push", false, Fit::Yes),
        ("git push *", "git -C push status", false, Fit::No),
        ("git push *", "git --no-pager log push", false, Fit::No),
        ("git push *", "git commit -m \"$m\" $files", false, Fit::No),
        ("git push *", "git $SUB", false, Fit::Maybe),
        ("git push o a", "git $ARGS", false, Fit::Maybe),
        ("git push *", "git -c alias.p=push p", false, Fit::Maybe),
        ("git push -f *", "git push o a -uf", false, Fit::Yes),
        ("git push -f *", "git push o a", false, Fit::No),
        ("git push -f *", "git push o $x", false, Fit::Maybe),
        ("git push --force *", "git push o --forc", false, Fit::Yes),
        ("cargo publish *", "cargo +nightly publish", true, Fit::Yes),
        ("cargo publish *", "cargo --config a publish", false, Fit::Yes),
        ("cargo publish *", "cargo test publish", false, Fit::No),
        ("ls *", "/usr/bin/ls $x", true, Fit::Yes),
        ("ls *", "./ls", false, Fit::Yes),
        ("ls", "ls a", false, Fit::No),
        ("py* *", "py/evil", false, Fit::Yes),
        ("cat src/*", "cat src/a/b", true, Fit::Yes),
        ("cat src/*", "cat \"src/$x\"", false, Fit::Maybe),
        ("rm -rf *", "rm a -f -r", false, Fit::Yes),
        ("rm -rf *", "rm -r a", false, Fit::No),
        ("rm *", "$CMD x", false, Fit::Maybe),
        ("rm *", "/bin/r? x", false, Fit::Maybe),
        ("rm *", "{rm,x}", false, Fit::Maybe),
        ("rm *", "\"$VENV/bin/python\" x", false, Fit::No),
        ("rm *", "a | sh", false, Fit::Maybe),
        ("rm *", "bash <(a)", false, Fit::Maybe),
        ("rm *", "PATH=/a/rm", false, Fit::No),
        ("PATH=*", "PATH=/a:$PATH", true, Fit::Yes),
        ("> *.log", "a > logs/a.log", true, Fit::Yes),
        ("* --prod *", "a b --prod", true, Fit::Yes),
    ];
    for (text, line, allows, fit) in cases {
        let pattern = Pattern::new(text).unwrap();
        let command = last(line);
        assert_eq!(
            (pattern.allows(&command), pattern.restricts(&command)),
            (allows, fit),
            "{text} | {line}"
        );
    }
}

#[test]
fn names_only_what_it_spells_out() {
    let cases = [
        ("git *", "git push", false),
        ("git push *", "git push origin main", true),
        ("git push *", "git push -f", false),
        ("git push *", "git push origin +main", false),
        ("git push *", "git push $FLAGS", false),
        ("git push -*", "git push -f", false),
        ("git push -f *", "git push -f origin", true),
        ("git reset *", "git reset --hard", false),
        ("git reset --hard *", "git reset --hard @^", true),
        ("git checkout *", "git checkout -- a", false),
        ("git checkout -- *", "git checkout -- a", true),
        ("git clean *", "git clean -fd", true),
        ("rm *", "rm -rf .git", false),
    ];
    for (text, line, expected) in cases {
        assert_eq!(Pattern::new(text).unwrap().names(&last(line)), expected, "{text} | {line}");
    }
}

#[test]
fn the_narrowest_pattern_allows_its_command() {
    let cases = [
        ("ls -l 'a b'", "ls -l 'a b'"),
        ("grep '*' $x y", "grep '[*]' *"),
        (r#"./a '' '#' "it's" '\'"#, r"./a '' '#' 'it'\''s' '\'"),
        ("[ -f a ]", "'[[]' -f a '[]]'"),
        ("a > b", "> b"),
        ("PATH=a:$PATH", "'PATH=a:$PATH'"),
    ];
    for (line, expected) in cases {
        assert_eq!(last(line).narrowest_pattern(), expected);
        assert!(Pattern::new(expected).unwrap().allows(&last(line)), "{line}");
    }
}

#[test]
fn refuses_broken_patterns() {
    for (text, reason) in [("", "is empty"), ("a 'b", "not closed"), ("a [b", "unclosed")] {
        assert!(Pattern::new(text).is_err_and(|error| error.contains(reason)), "{text}");
    }
}

#[test]
fn many_stars_do_not_backtrack() {
    let pattern = Pattern::new(&format!("a {}b", "* a ".repeat(30))).unwrap();
    assert_eq!(pattern.restricts(&last(&"a ".repeat(2000))), Fit::No);
}
