//! Lists everything that a line could run, looking through wrappers and inner shells.

use super::{
    cursor::{Budget, Cursor, Found, ParseResult},
    options::MAX_BUNDLE,
    simple::{Role, Simple},
    word::Word,
    wrappers::{self, Inner},
};

/// What a bash line could run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// Every simple command, whether or not it would be reached. A wrapper comes before the
    /// command that it runs.
    pub commands: Vec<Simple>,
    /// Whether any command's output is piped into another.
    pub has_pipeline: bool,
}

impl Script {
    /// Whether all that it prints is text to be read in order, such as files or a diff, and none of
    /// it is the log of some work.
    pub fn only_shows_text(&self) -> bool {
        self.commands.iter().all(Simple::only_shows_text)
    }
}

/// Finds the commands in `line`, or gives a short reason why it cannot.
pub fn parse(line: &str) -> Result<Script, String> {
    // Bash drops or stops at a NUL, depending on how the line reaches it.
    if line.contains('\0') {
        return Err("it holds a NUL byte".into());
    }
    // No panic is known, but a slip in slicing hostile text should cost only a question.
    std::panic::catch_unwind(|| {
        let mut lister = Lister { script: Script::default(), budget: Budget::new(line)? };
        lister.program(line)?;
        Ok(lister.script)
    })
    .unwrap_or_else(|_| Err("the parser failed".into()))
}

struct Lister {
    script: Script,
    budget: Budget,
}

impl Lister {
    fn program(&mut self, text: &str) -> ParseResult {
        let mut found = Found::default();
        Cursor::new(text, &mut found, &mut self.budget)?.program()?;
        self.script.has_pipeline |= found.has_pipeline;
        for raw in found.commands {
            self.script.commands.extend(raw.assignments.iter().filter_map(Simple::assignment));
            self.command(raw.words, raw.input.map(|index| &found.documents[index]))?;
            self.script.commands.extend(raw.outputs.into_iter().filter_map(Simple::output));
        }
        Ok(())
    }

    /// Says whether `text` is the whole program. If not, what is written around its expansions
    /// is still listed, for deny rules to see.
    fn inner_shell(&mut self, text: &Word) -> ParseResult<bool> {
        self.program(&text.text)?;
        Ok(text.literal().is_some())
    }

    fn command(&mut self, words: Vec<Word>, input: Option<&Word>) -> ParseResult {
        let Some((program, args)) = words.split_first() else { return Ok(()) };
        // Each letter of a bundle such as `-abc` costs as much to read as a word.
        let bundles = args.iter().filter(|word| word.is_flag() && !word.text.starts_with("--"));
        self.budget.spend_words(bundles.map(|word| word.text.len().min(MAX_BUNDLE)).sum())?;
        let wrapped = wrappers::unwrap(program.base_name().unwrap_or_default(), args);
        // `./env` probably runs its arguments too, but it could do anything besides.
        let is_transparent = wrapped.is_transparent && program.system_name().is_some();
        let role = if is_transparent { Role::Transparent } else { Role::Program };
        let index = self.script.commands.len();
        self.script.commands.push(Simple { words, role });

        self.budget.descend()?;
        for inner in wrapped.inner {
            let is_known = match (inner, input) {
                (Inner::Command(words), _) => {
                    self.budget.spend_words(words.len())?;
                    self.budget.spend_bytes(words.iter().map(|word| word.text.len()).sum())?;
                    self.command(words, input)?;
                    true
                }
                (Inner::Assignment(word), _) => {
                    if let Some(assignment) = Simple::assignment(&word) {
                        self.script.commands.push(assignment);
                    }
                    true
                }
                (Inner::Program(text), _) => self.inner_shell(&text)?,
                (Inner::Input, Some(text)) => self.inner_shell(text)?,
                (Inner::Input | Inner::Unknown, _) => false,
            };
            if !is_known {
                self.script.commands[index].role = Role::Opaque;
            }
        }
        self.budget.ascend();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread, time::Duration};

    use super::*;

    fn to_allow(line: &str) -> Vec<String> {
        let script = parse(line).unwrap_or_else(|reason| panic!("{line:.200}: {reason}"));
        script
            .commands
            .iter()
            .filter(|command| command.needs_allowing())
            .map(Simple::text)
            .collect()
    }

    #[test]
    #[rustfmt::skip]
    fn finds_a_command_wherever_it_is() {
        let places = [
            "a; %", "a && b || % &", "a |& %", "a # '\n%", "(%)", "((%) )", "{ %; }", "!(%)",
            "if a; then b; elif %; then c; else d; fi", "until a; do %; done", "coproc X { %; }",
            "for x in $(%); do a; done", "for ((i=0; i<2; i++)) do %; done", "time -p { %; }",
            "case x in (a|b) c;& *) %; esac", "a $(case x in y) %;; esac)", "f() { %; }",
            "function f { %; }", "a \"$(%)\"", "a \"`%`\"", "a `b \\`%\\``", "a <(%)", "a > >(%)",
            "a \"$\\\n(%)\"", "X=$(%)", "X=(a $(%))", "X[1 + $(%)]=2", "Z=1 %", "2>&1 %", "a < $(%)",
            "a <<E\n'$(%)'\nE", "a <<'E'; b\n$(\nE\n%", "a <<-E\n\tE\n%", "a <<E\nE\\\n\n%",
            "a $(b <<E\nE)\n%", "a ${x:-$(%)}", "a \"${x:-'$(%)'}\"", "[[ a < $(%) ]]",
            "[[ a =~ (#$(%)) ]]", "[[ 'a[$(%)]' -eq 1 ]]", "((1 << $(%)))", "a $((1 + $(%)))",
            "a $((%) )", "a @(b|$(%))", "env -i -u A B=1 %", "env -S '%'", "sudo -Eu root A=1 %",
            "nice -n5 nohup setsid -f stdbuf -o L %", "timeout --sig KILL 5 %", "command -p %",
            "builtin exec -a x %", "time -f x %", "watch -n 1 '%'", "busybox %", "xargs -n 1 -I@ %",
            "find . -exec a {} + -exec % \\;", "flock f -c '%'", "git submodule foreach '%'",
            "/bin/sh -c '%'", "bash -o pipefail -lc \"sh -c '%'\"", "sh -c \"cd $d; %\"", "eval %",
            "trap '%' EXIT", "sudo sh <<E\n%\nE", "bash -s a <<< '%'", ". /dev/stdin <<< '%'",
        ];
        let spellings = ["m\\kdir 'm'", "\"mk\"dir m", "$'\\x6d\\153\\u0064ir\\0x' m", "mk\\\ndir m"];
        let lines = places.iter().map(|place| place.replace('%', "mkdir m"));
        for line in lines.chain(spellings.map(String::from)) {
            assert!(to_allow(&line).contains(&"mkdir m".into()), "{line}: {:?}", to_allow(&line));
        }
    }

    #[test]
    fn lists_only_what_needs_allowing() {
        let cases: &[(&str, &[&str])] = &[
            ("", &[]),
            ("cd a && X=1; export Y=2; command -v mkdir", &[]),
            ("echo '$(a)' \\`b\\` # $(c)", &["echo '$(a)' '`b`'"]),
            ("cat <<'E'\n$(a)\nE", &["cat"]),
            ("env A=1 timeout 5 sh -c 'ls | wc -l'", &["ls", "wc -l"]),
            ("env", &["env"]),
            ("./env ls", &["./env ls", "ls"]),
            ("sudo ls", &["sudo ls", "ls"]),
            ("xargs rm", &["xargs rm", "rm ..."]),
            ("bash run.sh", &["bash run.sh"]),
            ("a >/dev/null 2>&1 <in >>'my log' &>$f", &["a", "> 'my log'", "> $f"]),
            ("{ a; } >&out", &["a", "> out"]),
            ("PATH=.:$PATH a", &["'PATH=.:$PATH'", "a"]),
            ("export LD_PRELOAD=x; env GIT_DIR=y a", &["LD_PRELOAD=x", "GIT_DIR=y", "a"]),
        ];
        for (line, expected) in cases {
            assert_eq!(to_allow(line), *expected, "{line}");
        }
    }

    #[test]
    fn notices_pipelines() {
        for (line, expected) in [("a | b", true), ("sh -c 'a | b'", true), ("a || b '|'", false)] {
            assert_eq!(parse(line).unwrap().has_pipeline, expected, "{line}");
        }
    }

    #[test]
    fn refuses_broken_lines() {
        assert_eq!(parse("a 'b").unwrap_err(), "a quote or bracket is not closed");
        for line in ["a $(b", "if a; then b", "a &&", "sh -c '('"] {
            assert_eq!(parse(line).unwrap_err(), "it ends too early", "{line}");
        }
        for (line, token) in [("a )", ")"), ("a;;", ";;"), ("fi", "fi")] {
            assert_eq!(parse(line).unwrap_err(), format!("`{token}` is out of place"));
        }
        assert_eq!(parse("a\0").unwrap_err(), "it holds a NUL byte");
    }

    #[test]
    fn reads_large_honest_lines() {
        let text = "f([{(\"$(`".repeat(120_000);
        assert_eq!(to_allow(&format!("cat <<'E'\n{text}\nE")), ["cat"]);
        assert_eq!(to_allow(&format!("a \"$(cat <<'E'\n{text}\nE\n)\"")).len(), 2);
        assert_eq!(to_allow(&format!("python3 -c '{text}'")).len(), 1);
    }

    #[test]
    #[rustfmt::skip]
    fn gives_up_quickly_on_hostile_nesting() {
        let shapes = [
            ("(", ")"), ("$(", ")"), ("\"$(", ")\""), ("$((", ") )"), ("${a[", "]}"), ("{ ", ";}"),
            ("a[$(", ")]"), ("eval ", ""), ("env ", ""), ("! ", ""), ("f() ", ""), ("sh <<E\n", ""),
            ("eval \"$(", ")\""), ("find -exec ", ""), ("case a in a) ", ";; esac"), ("a <<E\n$(", ")"),
        ];
        for (open, close) in shapes {
            for depth in [12, 19, 35, 1000, 100_000] {
                let line = format!("{}a{}", open.repeat(depth), close.repeat(depth));
                let (sender, receiver) = mpsc::channel();
                thread::spawn(move || sender.send(parse(&line)));
                // Only a deadline. Backtracking would take years.
                let parsed = receiver.recv_timeout(Duration::from_secs(60));
                assert_ne!(parsed.expect(open), Err("the parser failed".into()), "{open} {depth}");
            }
        }
    }
}
