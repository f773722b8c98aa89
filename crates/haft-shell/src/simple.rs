//! One simple command, and the questions that the policy asks about it.

use super::{
    git::{self, Risk},
    word::{Word, quote},
};

/// Variables that make a program run other code. A final `*` stands for any ending.
const CODE_LOADING_VARIABLES: &str = "PATH CDPATH HOME IFS ENV SHELL SHELLOPTS BASHOPTS BASH_* ZDOTDIR PS4 \
    PROMPT_COMMAND LD_* DYLD_* GCONV_PATH GIT_* XDG_CONFIG_HOME PAGER MANPAGER EDITOR VISUAL \
    LESSOPEN SSH_ASKPASS NODE_OPTIONS PYTHONHOME PYTHONSTARTUP PERL5OPT RUBYOPT JAVA_TOOL_OPTIONS \
    RUSTC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER RIPGREP_CONFIG_PATH";

/// Programs that show files and folders, and those that stand between them in a line.
const VIEWERS: &str = "[ awk bat cat cd column cut diff echo egrep fd find grep head hexdump jq ls nl od \
    printf pwd rg sed sort strings tac tail test tr tree true uniq wc xxd yq zcat";

/// The same among git's subcommands.
const GIT_VIEWERS: &str =
    "blame branch cat-file diff grep log ls-files ls-tree shortlog show status";

/// What a [`Simple`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Program,
    /// A wrapper that does nothing but run commands that are listed by themselves.
    Transparent,
    /// A wrapper that runs commands that are only known at run time.
    Opaque,
    /// `> FILE`.
    Output,
    /// `NAME=VALUE`, for a variable that changes what runs.
    Assignment,
}

/// A program with its arguments, or a redirection or assignment that is judged like one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simple {
    pub(crate) words: Vec<Word>,
    pub(crate) role: Role,
}

impl Simple {
    /// A command that is started without a shell. Wrappers are not looked through.
    pub fn from_words(words: &[String]) -> Simple {
        Simple { words: words.iter().map(|text| Word::new(text)).collect(), role: Role::Program }
    }

    /// The stand-in for an assignment, unless it is harmless.
    pub(crate) fn assignment(word: &Word) -> Option<Simple> {
        let name = word.text.split(['=', '+', '[']).next()?;
        let loads_code =
            CODE_LOADING_VARIABLES.split(' ').any(|known| match known.strip_suffix('*') {
                Some(prefix) => name.starts_with(prefix),
                None => name == known,
            });
        // It is taken as written, or no pattern short of `*` could allow `PATH=bin:$PATH`.
        loads_code.then(|| Simple { words: vec![Word::new(&word.text)], role: Role::Assignment })
    }

    /// The stand-in for a redirection that writes to `target`, unless that is no file.
    pub(crate) fn output(target: Word) -> Option<Simple> {
        let is_file =
            !matches!(target.literal(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr"));
        is_file.then(|| Simple { words: vec![Word::new(">"), target], role: Role::Output })
    }

    /// The command as a shell would take it, for messages.
    pub fn text(&self) -> String {
        match (self.role, self.words.as_slice()) {
            (Role::Output, [_, target]) => format!("> {}", target.quoted()),
            (_, words) => words.iter().map(Word::quoted).collect::<Vec<_>>().join(" "),
        }
    }

    /// The text of the tightest [`Pattern`](super::Pattern) that allows this command.
    pub fn narrowest_pattern(&self) -> String {
        let mut parts = Vec::new();
        for word in &self.words {
            match word.literal() {
                Some(">") => parts.push(">".to_owned()),
                Some(text) => parts.push(quote(&globset::escape(text)).into_owned()),
                None => {
                    parts.push("*".to_owned());
                    break;
                }
            }
        }
        parts.join(" ")
    }

    /// Whether a list of allowed commands has to include this one.
    pub fn needs_allowing(&self) -> bool {
        self.role != Role::Transparent && !self.words.first().is_some_and(|word| word.is("cd"))
    }

    /// Why this can lose work or publish it, if it is destructive git. `exists` says whether a
    /// word names a path, which is all that tells `git checkout FILE` from a change of branch.
    pub fn danger(&self, exists: &dyn Fn(&str) -> bool) -> Option<Risk> {
        git::danger(self.args_of("git")?, exists).map(|danger| Risk::of(danger.reason))
    }

    /// The `.git` that this removes or guts, as far as that can be told, if it is such an `rm`.
    pub fn removes_git(&self) -> Option<String> {
        let path = without_contents(&self.removed_repository()?.text);
        let folder = path.rsplit_once('/').map(|(folder, _)| folder);
        let known = folder.filter(|folder| !folder.contains(['$', '`', '*', '?', '[', '{']));
        Some(known.map_or(".git".to_owned(), |folder| format!("{folder}/.git")))
    }

    /// Whether this is git changing the repository's own config.
    pub fn writes_git_config(&self) -> bool {
        self.args_of("git").is_some_and(git::writes_config)
    }

    /// Whether git, in this command or a later one, may be at work in another repository.
    pub fn leaves_the_repository(&self) -> bool {
        let is_elsewhere =
            |args: &[Word]| args.first().is_some_and(|it| it.is("-C") || it.is("clone"));
        let is_out = |args: &[Word]| args.first().is_some_and(|it| !it.is("."));
        self.args_of("git").is_some_and(is_elsewhere) || self.args_of("cd").is_some_and(is_out)
    }

    pub(crate) fn only_shows_text(&self) -> bool {
        let subcommand = self.args_of("git").and_then(|args| git::globals(args).rest.first());
        matches!(self.role, Role::Transparent | Role::Output | Role::Assignment)
            || VIEWERS.split(' ').any(|viewer| self.args_of(viewer).is_some())
            || subcommand.is_some_and(|word| GIT_VIEWERS.split(' ').any(|viewer| word.is(viewer)))
    }

    pub(crate) fn removed_repository(&self) -> Option<&Word> {
        self.args_of("rm")?.iter().find(|word| {
            let name = without_contents(&word.text).rsplit('/').next().unwrap_or_default();
            if word.literal().is_some() {
                return name == ".git";
            }
            // A wildcard only reaches a hidden name if the dot is written.
            name.split(['{', ',', '}']).any(|name| match name.split_once(['*', '?', '[']) {
                Some((start, _)) => {
                    let end = name.rsplit(['*', '?', ']']).next().unwrap_or_default();
                    !start.is_empty() && ".git".starts_with(start) && ".git".ends_with(end)
                }
                None => name == ".git",
            })
        })
    }

    pub(crate) fn args_of(&self, program: &str) -> Option<&[Word]> {
        let (first, args) = self.words.split_first()?;
        (self.role != Role::Assignment && first.base_name() == Some(program)).then_some(args)
    }
}

/// Drops the end of a path that stands for all of a repository's history, as in `.git/*`.
fn without_contents(path: &str) -> &str {
    let mut path = path.trim_end_matches('/');
    for end in ["/*", "/objects", "/refs"] {
        path = path.strip_suffix(end).filter(|rest| rest.contains(".git")).unwrap_or(path);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::{super::parse, *};

    fn command(line: &str) -> Simple {
        parse(line).unwrap().commands.remove(0)
    }

    /// Checks two lists of git's arguments, each separated by commas.
    fn check(yes: &str, no: &str, test: impl Fn(Simple) -> bool) {
        for (list, expected) in [(yes, true), (no, false)] {
            for args in list.split(", ") {
                assert_eq!(test(command(&format!("git {args}"))), expected, "git {args}");
            }
        }
    }

    #[test]
    fn knows_destructive_git() {
        let yes = "push, -C a --no-pager -c a=b push, push -o -n, push -n --no-dry-run, rebase main, \
                   clean -fdx, clean -fe -n, reset --har, reset $x, checkout file, checkout ., \
                   checkout -- gone, checkout main a, checkout -qf main, checkout -B a, restore a, \
                   restore -SW a, switch --discard-changes a, branch -D a, branch -df a, stash drop, \
                   stash clear, fetch o +a:b, tag -f a, rm -rf a, worktree remove --force a, $SUB, \
                   -c alias.p=push p, -c 'ALIAS.p=!x' p, -c alias.r=reset r --hard, pull --rebase";
        let no = "status, push -n, push --dry-run -f, clean -nd, restore --staged a, rebase --abort, \
                  rebase --continue, add -f a, commit -m --force, tag -m --force a, checkout main, \
                  checkout -, checkout -b file, reset --soft @^, branch -d a, stash pop, grep -f a, \
                  stash -m drop, log push, -C push status, -c alias.s=status s, push --help, \
                  -C \"$d\" status, commit -m \"$m\", pull --rebase=false";
        check(yes, no, |git| git.danger(&|word| word == "file").is_some());
    }

    #[test]
    fn knows_what_writes_config() {
        let yes = "config a.b c, config --unset a.b, config set a.b c, config unset a.b, \
                   remote add o u, remote -v set-url o u, push -u o a, branch -m a, branch -d a, \
                   switch --track o/a, submodule update --init, submodule add u";
        let no = "config a.b, config --get a.b c, config get a.b, config -l, config --global a.b c, \
                  config -f x a.b c, remote -v, push, branch a, checkout -b a, submodule status";
        check(yes, no, |git| git.writes_git_config());
    }

    #[test]
    fn knows_removal_of_a_repository() {
        for path in [".git", "a/.git/", "$d/.git", ".*", ".g?t", "{a,.git}", "a/.git/*"] {
            let expected = if path.starts_with("a/") { "a/.git" } else { ".git" };
            assert_eq!(command(&format!("rm -rf {path}")).removes_git().as_deref(), Some(expected));
        }
        for line in ["rm .gitignore", "rm a.git", "rm .git/index.lock", "rm *", "ls .git"] {
            assert_eq!(command(line).removes_git(), None, "{line}");
        }
    }
}
