//! Programs and builtins that run another command, and how to find that command.

use super::{
    options::Options,
    word::{Splitting, Word},
};

/// Something that a command does on behalf of its arguments.
pub(crate) enum Inner {
    Command(Vec<Word>),
    /// Text that a shell will parse.
    Program(Word),
    /// A shell runs whatever its standard input holds.
    Input,
    Assignment(Word),
    /// A command that cannot be seen from here.
    Unknown,
}

#[derive(Default)]
pub(crate) struct Wrapped {
    pub(crate) inner: Vec<Inner>,
    /// Whether the wrapper does nothing worth a rule beyond what `inner` lists.
    pub(crate) is_transparent: bool,
}

/// A program whose last arguments are a command for it to run.
struct Wrapper {
    name: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands of its own come before the command.
    operands: usize,
    /// As in [`Wrapped`].
    is_transparent: bool,
}

impl Wrapper {
    /// One that needs no rule of its own.
    const fn transparent(name: &'static str, valued: &'static str) -> Wrapper {
        Wrapper { name, valued, operands: 0, is_transparent: true }
    }

    /// One that does something besides, such as changing the user.
    const fn active(name: &'static str, valued: &'static str) -> Wrapper {
        Wrapper { name, valued, operands: 0, is_transparent: false }
    }

    const fn after_operands(self, operands: usize) -> Wrapper {
        Wrapper { operands, ..self }
    }
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper::transparent("builtin", ""),
    Wrapper::transparent("busybox", ""),
    Wrapper::active("chroot", "--userspec --groups").after_operands(1),
    Wrapper::active("chrt", "T P D --sched-runtime --sched-period --sched-deadline")
        .after_operands(1),
    Wrapper::transparent("command", ""),
    Wrapper::active("doas", "a C u"),
    Wrapper::transparent("env", "a u C S --argv0 --unset --chdir --split-string"),
    Wrapper::transparent("exec", "a"),
    Wrapper::active("fakeroot", "b i l s --lib --faked"),
    Wrapper::active("flock", "w E --wait --timeout --conflict-exit-code").after_operands(1),
    Wrapper::transparent("ionice", "c n p P u --class --classdata"),
    Wrapper::active("ltrace", "a e l n o p s u --output"),
    Wrapper::transparent("nice", "n --adjustment"),
    Wrapper::transparent("nohup", ""),
    Wrapper::transparent("setsid", ""),
    Wrapper::transparent("stdbuf", "i o e --input --output --error"),
    Wrapper::active("strace", "a b e o p s u E I O P S X --output"),
    Wrapper::active("sudo", SUDO),
    Wrapper::transparent("taskset", "").after_operands(1),
    Wrapper::transparent("time", "f o --format --output"),
    Wrapper::transparent("timeout", "k s --kill-after --signal").after_operands(1),
    Wrapper::transparent("toybox", ""),
    Wrapper::active("unshare", "w G R S --root --wd --setuid --setgid --propagation"),
    Wrapper::transparent("watch", "n q --interval --equexit"),
    Wrapper::active("xargs", XARGS),
];
const SUDO: &str = "g h p r t u C D R T U --group --host --prompt --role --type --user \
                    --close-from --chdir --chroot --command-timeout --other-user";
const XARGS: &str = "a d n s E I L P --arg-file --delimiter --max-args --max-chars --max-procs \
                     --process-slot-var";

/// What the program called `name` runs when it is given `args`.
pub(crate) fn unwrap(name: &str, args: &[Word]) -> Wrapped {
    let (inner, is_transparent) = match name {
        "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" | "mksh" => return shell(args),
        "eval" => (vec![program(without_dashes(args))], true),
        "trap" => match without_dashes(args) {
            [action, _, ..] if !action.is("-") && !action.is_flag() => {
                (vec![Inner::Program(action.clone())], true)
            }
            [action] if action.literal().is_none() => (vec![Inner::Unknown], false),
            _ => (Vec::new(), true),
        },
        "source" | "." => match without_dashes(args).first().and_then(script) {
            Some(inner) => (vec![inner], false),
            None => (Vec::new(), false),
        },
        "export" | "declare" | "typeset" | "local" | "readonly" => return declaration(args),
        "alias" => (args.iter().filter_map(alias).collect(), false),
        "su" | "runuser" | "script" => {
            let options = Options::anywhere(args, "c --command");
            let text = options.find("c --command").and_then(|flag| flag.value.clone());
            (text.map(Inner::Program).into_iter().collect(), false)
        }
        "find" => (find(args), false),
        "git" => (git(args).into_iter().collect(), false),
        _ => return prefix(name, args).unwrap_or_default(),
    };
    Wrapped { inner, is_transparent }
}

/// Looks through a wrapper whose last arguments are a command.
fn prefix(name: &str, args: &[Word]) -> Option<Wrapped> {
    let wrapper = WRAPPERS.iter().find(|wrapper| wrapper.name == name)?;
    let &Wrapper { valued, operands, mut is_transparent, .. } = wrapper;
    let options = Options::leading(args, valued);
    let mut command = options.rest.get(operands..)?;
    let mut inner = Vec::new();
    while let ("env" | "sudo", [word, rest @ ..]) = (name, command)
        && word.head().contains('=')
    {
        inner.push(Inner::Assignment(word.clone()));
        command = rest;
    }
    // An unquoted expansion among the options can bring a command of its own.
    if args[..args.len() - command.len()].iter().any(|word| word.splitting == Splitting::Any) {
        inner.push(Inner::Unknown);
    }
    let split = options.find("S --split-string").and_then(|flag| flag.value.as_ref());
    match (name, command) {
        ("command", _) if options.has("v V") => {}
        ("env", _) if let Some(split) = split => {
            let rest = command.iter().map(|word| Word::new(&word.quoted()));
            inner.push(program(
                &[Word::new("env"), split.clone()].into_iter().chain(rest).collect::<Vec<_>>(),
            ));
        }
        ("sudo" | "doas", []) if options.has("s i --shell --login") => inner.push(Inner::Input),
        // Alone, `env` prints the environment, whereas `exec` only holds redirections.
        (_, []) => is_transparent = name == "exec",
        ("flock", [flag, text, ..]) if flag.is("-c") || flag.is("--command") => {
            inner.push(Inner::Program(text.clone()));
        }
        ("watch", _) if !options.has("x --exec") => inner.push(program(command)),
        ("xargs", _) => inner.push(xargs(&options)),
        _ => inner.push(Inner::Command(command.to_vec())),
    }
    // It writes a file too.
    if name == "time" && options.has("o --output") {
        is_transparent = false;
    }
    Some(Wrapped { inner, is_transparent })
}

/// What `sh` or the like runs: the text after `-c`, a script, or its standard input.
fn shell(mut args: &[Word]) -> Wrapped {
    let mut has_text = false;
    let mut reads_input = false;
    let mut is_transparent = true;
    while let [word, rest @ ..] = args
        && let Some(option) = word.literal().filter(|text| text.starts_with(['-', '+']))
    {
        args = rest;
        let values = match option {
            "-" | "--" => break,
            "--version" | "--help" => return Wrapped::default(),
            "--rcfile" | "--init-file" => {
                is_transparent = false;
                1
            }
            _ if option.starts_with("--") => 0,
            _ => {
                has_text |= option.contains('c');
                reads_input |= option.contains('s');
                option.matches(['o', 'O']).count()
            }
        };
        args = args.get(values..).unwrap_or_default();
    }
    let inner = match args.first() {
        Some(text) if has_text => Some(Inner::Program(text.clone())),
        Some(path) if !reads_input => script(path),
        _ => Some(Inner::Input),
    };
    Wrapped {
        is_transparent: is_transparent && inner.is_some(),
        inner: inner.into_iter().collect(),
    }
}

/// A script in a file is a program like any other, but a stream is part of this line.
fn script(path: &Word) -> Option<Inner> {
    match path.literal() {
        Some("/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0") => Some(Inner::Input),
        Some(path) => path.starts_with("/dev/fd/").then_some(Inner::Unknown),
        None => path.base_name().is_none().then_some(Inner::Unknown),
    }
}

fn declaration(args: &[Word]) -> Wrapped {
    let assignments = args.iter().filter(|word| word.assigned_name().is_some());
    let inner: Vec<_> = assignments.cloned().map(Inner::Assignment).collect();
    Wrapped { is_transparent: !args.is_empty() && inner.len() == args.len(), inner }
}

fn alias(definition: &Word) -> Option<Inner> {
    Some(Inner::Program(definition.after(definition.head().find('=')? + 1)))
}

fn xargs(options: &Options) -> Inner {
    let mut command = options.rest.to_vec();
    match options.find("I i --replace") {
        Some(flag) => fill(&mut command, flag.value.as_ref().map_or("{}", |marker| &marker.text)),
        None => command.push(Word::anything()),
    }
    Inner::Command(command)
}

fn find(mut args: &[Word]) -> Vec<Inner> {
    let is_action = |word: &Word| ["-exec", "-execdir", "-ok", "-okdir"].iter().any(|a| word.is(a));
    let mut inner = Vec::new();
    while let Some(action) = args.iter().position(is_action) {
        let rest = &args[action + 1..];
        let is_end = |&at: &usize| rest[at].is(";") || (rest[at].is("+") && rest[at - 1].is("{}"));
        let (command, after) = rest.split_at((1..rest.len()).find(is_end).unwrap_or(rest.len()));
        let mut command = command.to_vec();
        fill(&mut command, "{}");
        inner.push(Inner::Command(command));
        args = after;
    }
    inner
}

fn git(args: &[Word]) -> Option<Inner> {
    let (subcommand, args) = super::git::globals(args).rest.split_first()?;
    let after = |verb| args.iter().position(|word| word.is(verb)).map(|at| &args[at + 1..]);
    match subcommand.literal()? {
        "submodule" => Some(program(Options::leading(after("foreach")?, "").rest)),
        "bisect" => Some(Inner::Command(after("run")?.to_vec())),
        "rebase" => {
            let options = Options::anywhere(args, "x --exec");
            options.find("x --exec")?.value.clone().map(Inner::Program)
        }
        _ => None,
    }
}

/// Marks the places where a wrapper will put a name instead of `marker`.
fn fill(command: &mut [Word], marker: &str) {
    for word in command {
        if let (Some(first), Some(last)) = (word.text.find(marker), word.text.rfind(marker)) {
            word.mark_unknown(first..last + marker.len(), Splitting::Alike);
        }
    }
}

/// The program that `eval` makes of its arguments.
fn program(words: &[Word]) -> Inner {
    let mut text = Word::default();
    for word in words {
        match word.literal() {
            Some(literal) => text.text.push_str(literal),
            None => text.push_unknown(&word.text, Splitting::One),
        }
        text.text.push(' ');
    }
    Inner::Program(text)
}

fn without_dashes(args: &[Word]) -> &[Word] {
    match args {
        [first, rest @ ..] if first.is("--") => rest,
        _ => args,
    }
}
