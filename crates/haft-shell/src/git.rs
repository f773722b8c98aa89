//! Which git commands can lose work, publish it, or change the repository's config.

use super::{options::Options, word::Word};

const DISCARDS: &str = "it discards uncommitted changes";
const FORCES: &str = "it overrides git's own safety check";
const PUBLISHES: &str = "it publishes commits";
const REWRITES: &str = "it rewrites history";
const UNKNOWN: &str = "what it does is only known at run time";
/// The spellings of "force", as [`Flag::is`](crate::options::Flag::is) takes them.
const FORCE: &str = "f --force --force-with-lease --force-if-includes";

/// What a destructive git command puts at risk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Risk {
    /// As a clause, such as "it rewrites history".
    pub reason: &'static str,
    /// Whether it is sure to reach no further than the repository and its files.
    pub is_local: bool,
}

impl Risk {
    pub(crate) fn of(reason: &'static str) -> Risk {
        Risk { reason, is_local: ![PUBLISHES, UNKNOWN].contains(&reason) }
    }
}

/// Why a git command needs more than a broad rule to allow it.
pub(crate) struct Danger<'a> {
    pub(crate) reason: &'static str,
    /// The words besides the subcommand that make it so, which a rule has to spell out.
    pub(crate) causes: Vec<&'a Word>,
}

/// Git's own options. The subcommand is the first of the words that remain.
pub(crate) fn globals(args: &[Word]) -> Options<'_> {
    let valued = "C c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix \
                  --shallow-file";
    Options::leading(args, valued)
}

/// The options of a subcommand. Knowing which take a value keeps `-m --force` from being a force
/// and `-e -n` from being a dry run.
fn options<'a>(subcommand: &str, args: &'a [Word]) -> Options<'a> {
    let valued = match subcommand {
        "branch" => "u --set-upstream-to --format --sort --points-at",
        "checkout" => "b B --orphan --conflict --pathspec-from-file",
        "clean" => "e --exclude",
        "config" => "f t --file --blob --type --default --comment --value",
        "fetch" | "pull" => "j o s X --depth --upload-pack --strategy --strategy-option",
        "push" => "o --push-option --repo --receive-pack --exec --recurse-submodules",
        "rebase" => "s x C X --onto --exec --strategy --strategy-option",
        "restore" => "s --source --conflict --pathspec-from-file",
        "stash" | "notes" => "m --message",
        "switch" => "c C --create --orphan --conflict",
        "tag" => "m u F --message --file --local-user --format --sort",
        "worktree" => "b B --reason",
        _ => "",
    };
    Options::anywhere(args, valued)
}

/// The words in which `-c` may define an alias, each with the setting that it holds.
pub(crate) fn aliases<'a>(globals: &Options<'a>) -> Vec<(&'a Word, Word)> {
    let settings = globals.flags.iter().filter(|flag| flag.is("c --config-env"));
    settings
        .filter_map(|flag| Some((flag.word, flag.value.clone()?)))
        .filter(|(_, setting)| {
            let head = setting.head().to_ascii_lowercase();
            head.starts_with("alias.") || setting.could_start_with("alias.")
        })
        .collect()
}

pub(crate) fn danger<'a>(args: &'a [Word], exists: &dyn Fn(&str) -> bool) -> Option<Danger<'a>> {
    let globals = globals(args);
    let (subcommand, rest) = globals.rest.split_first()?;
    let Some(name) = subcommand.literal() else {
        return Some(Danger { reason: UNKNOWN, causes: vec![subcommand] });
    };
    // Git prefers its own subcommand to an alias of the same name, so both are considered.
    subcommand_danger(name, rest, exists).or_else(|| {
        let reason = alias_danger(&globals, name, rest, exists)?;
        Some(Danger { reason, causes: args[..args.len() - rest.len()].iter().collect() })
    })
}

fn alias_danger(
    globals: &Options,
    name: &str,
    args: &[Word],
    exists: &dyn Fn(&str) -> bool,
) -> Option<&'static str> {
    let aliases = aliases(globals);
    let [(flag, setting)] = aliases.as_slice() else {
        // Several can call each other.
        return if aliases.is_empty() { None } else { Some(UNKNOWN) };
    };
    let Some(setting) = setting.literal().filter(|_| !flag.text.starts_with("--")) else {
        return Some(UNKNOWN);
    };
    let (key, value) = setting.split_once('=')?;
    if !key.get("alias.".len()..)?.eq_ignore_ascii_case(name) {
        return None;
    }
    match shlex::split(value).as_deref() {
        Some([name, words @ ..]) if !name.starts_with(['!', '-']) => {
            let words: Vec<_> =
                words.iter().map(|text| Word::new(text)).chain(args.to_vec()).collect();
            subcommand_danger(name, &words, exists).map(|danger| danger.reason)
        }
        _ => Some(UNKNOWN),
    }
}

fn subcommand_danger<'a>(
    name: &str,
    args: &'a [Word],
    exists: &dyn Fn(&str) -> bool,
) -> Option<Danger<'a>> {
    let options = options(name, args);
    let flags = |names: &str| -> Vec<&'a Word> {
        options.flags.iter().filter(|flag| flag.is(names)).map(|flag| flag.word).collect()
    };
    let words = |test: &dyn Fn(&Word) -> bool| args.iter().filter(|word| test(word)).collect();
    let verb = |verbs: &[&str]| -> Vec<&'a Word> {
        let first = options.operands.first().copied();
        first.filter(|word| verbs.iter().any(|verb| word.could_be(verb))).into_iter().collect()
    };
    // A subcommand is dangerous either always, or only when some words make it so.
    let always = |reason, causes| Some(Danger { reason, causes });
    let when = |reason, causes: Vec<_>| (!causes.is_empty()).then_some(Danger { reason, causes });
    let is_dry = options.has("n --dry-run") && !options.has("--no-dry-run");
    if args.first().is_some_and(|word| word.is("--help") || word.is("-h")) {
        return None;
    }
    match name {
        "push" | "send-pack" | "clean" | "rm" | "mv" | "prune" | "reflog" if is_dry => None,
        "push" | "send-pack" => {
            let refspecs = words(&|word| {
                word.could_start_with("+")
                    || word.could_start_with(":")
                    || (word.literal().is_none() && word.is_flag())
            });
            always(
                PUBLISHES,
                [flags(FORCE), flags("d --delete --mirror --prune"), refspecs].concat(),
            )
        }
        "rebase" if options.has("--abort --continue --quit --show-current-patch") => None,
        "rebase" | "filter-branch" | "filter-repo" => always(REWRITES, Vec::new()),
        "clean" => always("it deletes untracked files", Vec::new()),
        "prune" => always("it deletes unreachable commits", Vec::new()),
        "reset" => {
            let unknown = options.operands.iter().copied().filter(|word| word.could_be("--hard"));
            when(DISCARDS, flags("--hard"))
                .or_else(|| when("it may discard uncommitted changes", unknown.collect()))
        }
        "restore" if options.has("S --staged") => when(DISCARDS, flags("W --worktree")),
        "restore" => always(DISCARDS, Vec::new()),
        "checkout" => {
            let forced = flags("f p --force --patch --ours --theirs --pathspec-from-file");
            when(DISCARDS, [forced, checkout_paths(&options, exists)].concat())
                .or_else(|| when("it can overwrite a branch", flags("B")))
        }
        "switch" => when(DISCARDS, flags("f --force --discard-changes"))
            .or_else(|| when("it can overwrite a branch", flags("C --force-create"))),
        "branch" => when("it can lose a branch's commits", flags("f C D M --force")),
        "stash" => when("it deletes stashed changes", verb(&["drop", "clear"])),
        "reflog" => {
            when("it deletes the record of old commits", verb(&["expire", "delete", "drop"]))
        }
        "gc" => when("it deletes unreachable commits", flags("--prune --force")),
        "update-ref" => when("it can lose a branch's commits", flags("d --stdin")),
        "read-tree" => when(DISCARDS, flags("--reset")).filter(|_| options.has("u")),
        "fetch" | "pull" if options.has("--dry-run") && !options.has("--no-dry-run") => None,
        "fetch" | "pull" => {
            let rebases =
                flags("r --rebase").into_iter().filter(|word| !word.text.ends_with("=false"));
            when(FORCES, [flags(FORCE), words(&|word| word.head().starts_with('+'))].concat())
                .or_else(|| when(REWRITES, rebases.collect()))
        }
        "subtree" => when(PUBLISHES, words(&|word| word.is("push"))),
        "rm" | "mv" | "tag" | "worktree" | "submodule" | "checkout-index" | "notes" | "replace" => {
            when(FORCES, flags(FORCE))
        }
        // Elsewhere `-f` names a file or a format, and `add --force` loses nothing.
        _ => None,
    }
}

/// The words that make a checkout overwrite files instead of changing branch.
fn checkout_paths<'a>(options: &Options<'a>, exists: &dyn Fn(&str) -> bool) -> Vec<&'a Word> {
    let is_path = |text: &str| {
        // No branch has these in its name, so they make a pathspec.
        text.starts_with(['.', ':']) || text.contains(['*', '?', '[']) || exists(text)
    };
    match (options.rest, options.operands.as_slice()) {
        ([dashes, _, ..], _) => vec![dashes],
        _ if options.has("b B --orphan --detach") => Vec::new(),
        (_, [_, paths @ ..]) if !paths.is_empty() => paths.to_vec(),
        ([], &[word]) if word.literal().is_none_or(is_path) => vec![word],
        _ => Vec::new(),
    }
}

/// Whether git, given `args`, writes to the repository's own config.
pub(crate) fn writes_config(args: &[Word]) -> bool {
    let Some((subcommand, args)) = globals(args).rest.split_first() else { return false };
    let options = options(&subcommand.text, args);
    let verb = |verbs: &str| {
        options.operands.first().is_some_and(|word| verbs.split(' ').any(|verb| word.is(verb)))
    };
    match subcommand.text.as_str() {
        "config" => {
            let is_ours = |path: &Word| path.text.ends_with(".git/config");
            let file = options.find("f --file").and_then(|flag| flag.value.as_ref());
            let is_elsewhere =
                options.has("--global --system") || file.is_some_and(|f| !is_ours(f));
            let reads = verb("get list")
                || options.has("l --list --get-all --get-regexp --get-urlmatch --get-colorbool");
            let edits = verb("edit")
                || options.has("e --edit --unset-all --remove-section --rename-section");
            let operands = options.operands.len() + options.rest.len().saturating_sub(1);
            !is_elsewhere && !reads && (edits || operands > 1)
        }
        "remote" => verb("add remove rm rename set-url set-branches"),
        "push" => options.has("u --set-upstream"),
        "fetch" | "pull" => options.has("--set-upstream"),
        "branch" => options.has(
            "c d m t u C D M --copy --delete --move --track --set-upstream-to --unset-upstream \
             --edit-description",
        ),
        "checkout" | "switch" => {
            // A branch that starts from a remote's tracks it.
            let from_remote = args
                .iter()
                .any(|word| word.text.starts_with("origin/") || word.text.starts_with("upstream/"));
            options.has("t --track")
                || (from_remote && options.has("b B c C --create") && !options.has("--no-track"))
        }
        "submodule" => verb("init add deinit sync set-url") || options.has("--init"),
        _ => false,
    }
}
