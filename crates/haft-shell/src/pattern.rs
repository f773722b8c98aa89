//! The pattern in `run(…)`: read strictly when it allows, and generously when it restricts.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::{
    git,
    simple::{Role, Simple},
    word::{Splitting, Word},
};

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// The most `{` in one word. The glob compiler recurses on them.
const MAX_BRACES: usize = 64;

/// Whether an ask or deny rule applies to a command. The surest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It does not.
    No,
    /// That depends on words that are only known at run time.
    Maybe,
    /// It does.
    Yes,
}

impl Fit {
    fn only_if(self, condition: bool) -> Fit {
        if condition { self } else { Fit::No }
    }
}

/// Words to compare with a command. A lone `*` stands for any number of words.
#[derive(Clone, Debug)]
pub struct Pattern {
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Star,
    Literal(String),
    Glob {
        /// The text before the first wildcard.
        head: String,
        set: GlobSet,
    },
}

impl Pattern {
    /// Splits `text` as a shell would and compiles each word as a glob.
    pub fn new(text: &str) -> Result<Pattern, String> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        if words.is_empty() {
            return Err("the pattern is empty".into());
        }
        Ok(Pattern { parts: words.iter().map(|word| Part::new(word)).collect::<Result<_, _>>()? })
    }

    /// Whether the command fits whatever its expansions turn out to be.
    pub fn allows(&self, command: &Simple) -> bool {
        let Some((program, args)) = command.words.split_first() else { return false };
        [args, skip_harmless(program, args)].into_iter().any(|args| {
            match self.parts.split_first() {
                Some((first, rest)) if !first.is_star() => {
                    first.is_program(program, command.role)
                        && fits(rest, &args.iter().collect::<Vec<_>>())
                }
                _ => fits(&self.parts, &[program].into_iter().chain(args).collect::<Vec<_>>()),
            }
        })
    }

    /// Whether the command is one that a person who wrote this pattern meant to stop.
    pub fn restricts(&self, command: &Simple) -> Fit {
        if self.allows(command) {
            return Fit::Yes;
        }
        let (Some((first, parts)), Some((program, args))) =
            (self.parts.split_first(), command.words.split_first())
        else {
            return Fit::No;
        };
        let globals = command.args_of("git").map(git::globals);
        let subcommand = globals.as_ref().map(|globals| args.len() - globals.rest.len());
        let is_aliased = globals.is_some_and(|globals| !git::aliases(&globals).is_empty());
        let name = first.fits_program(program);
        let fit = match command.role {
            Role::Assignment => Fit::No,
            _ if first.is_star() => arguments_fit(&self.parts, &command.words, None),
            _ if name == Fit::No => Fit::No,
            _ => name.min(arguments_fit(parts, args, subcommand)),
        };
        let is_hidden = command.role == Role::Opaque
            || program.splitting == Splitting::Any
            || (name != Fit::No && (is_aliased || program.splitting == Splitting::Alike));
        fit.max(Fit::Maybe.only_if(is_hidden))
    }

    /// Whether this allows the command and spells out whatever makes it destructive.
    pub fn names(&self, command: &Simple) -> bool {
        let mut needed = Vec::new();
        if let Some(repository) = command.removed_repository() {
            needed.push(repository);
        }
        if let Some(args) = command.args_of("git") {
            if let Some(subcommand) = git::globals(args).rest.first() {
                needed.push(subcommand);
            }
            // This is only asked about a dangerous command, so a word that may be a path is one.
            if let Some(danger) = git::danger(args, &|_| true) {
                needed.extend(danger.causes);
            }
        }
        self.allows(command)
            && !self.parts.iter().all(Part::is_star)
            && needed.iter().all(|word| self.parts.iter().any(|part| part.spells(word)))
    }
}

impl Part {
    fn new(text: &str) -> Result<Part, String> {
        if text == "*" {
            return Ok(Part::Star);
        }
        if let Some(literal) = unescape(text) {
            return Ok(Part::Literal(literal));
        }
        if text.matches('{').count() > MAX_BRACES {
            return Err("a word has too many braces".into());
        }
        let glob = GlobBuilder::new(text).backslash_escape(false).empty_alternates(true).build();
        let set = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build());
        let head = text.split(WILDCARDS).next().unwrap_or_default();
        Ok(Part::Glob { head: head.to_owned(), set: set.map_err(|error| error.to_string())? })
    }

    fn is_star(&self) -> bool {
        matches!(self, Part::Star)
    }

    fn head(&self) -> &str {
        match self {
            Part::Star => "",
            Part::Literal(head) | Part::Glob { head, .. } => head,
        }
    }

    fn is_flag(&self) -> bool {
        self.head().starts_with('-') && !matches!(self, Part::Literal(text) if text == "-")
    }

    fn matches_text(&self, text: &str) -> bool {
        match self {
            Part::Star => true,
            Part::Literal(literal) => literal == text,
            Part::Glob { set, .. } => set.is_match(text),
        }
    }

    fn matches(&self, word: &Word) -> bool {
        word.literal().is_some_and(|text| self.matches_text(text))
    }

    /// Whether this matches `word` by more than a wildcard: `--force*` does, `-*` does not.
    fn spells(&self, word: &Word) -> bool {
        let is_specific =
            matches!(self, Part::Literal(_)) || !self.head().trim_matches('-').is_empty();
        is_specific && self.matches(word)
    }

    fn is_program(&self, program: &Word, role: Role) -> bool {
        match (program.system_name(), self) {
            (Some(name), Part::Literal(text)) => Word::new(text).system_name() == Some(name),
            (Some(name), _) => self.matches_text(name) || self.matches(program),
            // `python*` does not mean `python-tools/evil`.
            (None, Part::Glob { head, .. }) if role != Role::Assignment && !head.contains('/') => {
                false
            }
            (None, _) => self.matches(program),
        }
    }

    fn fits_program(&self, program: &Word) -> Fit {
        let Some(name) = program.base_name() else { return Fit::Maybe };
        Fit::Yes.only_if(match self {
            Part::Literal(path) => path.rsplit('/').next() == Some(name),
            _ => self.matches_text(name) || self.matches(program),
        })
    }

    fn fits_word(&self, word: &Word) -> Fit {
        match (self, word.literal()) {
            (_, Some(text)) => Fit::Yes.only_if(self.matches_text(text)),
            // `rm *.txt` is what the rule `rm *.txt` is about, whatever it expands to.
            _ if word.splitting == Splitting::Alike && self.matches_text(&word.text) => Fit::Yes,
            (Part::Literal(text), None) => Fit::Maybe.only_if(word.could_be(text)),
            (_, None) => Fit::Maybe.only_if(word.could_start_with(self.head())),
        }
    }

    /// Whether this flag is anywhere in `args`: as it is, bundled, abbreviated or with a value.
    fn fits_flag(&self, args: &[Word]) -> Fit {
        let args = args.split_inclusive(|word| word.is("--")).next().unwrap_or_default();
        let flags = || args.iter().filter(|word| word.is_flag()).map(Word::head);
        let is_present = match self {
            Part::Literal(long) if long.starts_with("--") => flags().any(|flag| {
                let is_short_for = flag.len() > 3 && long.starts_with(flag);
                flag == long || is_short_for || flag.split('=').next() == Some(long)
            }),
            Part::Literal(short) => short
                .chars()
                .all(|letter| flags().any(|flag| !flag.starts_with("--") && flag.contains(letter))),
            _ => args.iter().any(|word| self.matches(word)),
        };
        let is_possible = |word: &Word| word.literal().is_none() && word.could_start_with("-");
        if is_present { Fit::Yes } else { Fit::Maybe.only_if(args.iter().any(is_possible)) }
    }
}

/// The one word that `glob` matches, if all its wildcards are escaped as in `[*]`.
fn unescape(mut glob: &str) -> Option<String> {
    // These are everyday shell words, and useless as globs.
    if matches!(glob, "[" | "]" | "{}") {
        return Some(glob.to_owned());
    }
    let mut literal = String::new();
    while let Some(at) = glob.find(WILDCARDS) {
        let [b'[', escaped @ 0..0x80, b']', ..] = glob.as_bytes()[at..] else { return None };
        literal.push_str(&glob[..at]);
        literal.push(escaped.into());
        glob = &glob[at + 3..];
    }
    Some(literal + glob)
}

/// Skips the global options that cannot make a subcommand do more than it says.
fn skip_harmless<'a>(program: &Word, mut args: &'a [Word]) -> &'a [Word] {
    loop {
        let option = args.first().and_then(Word::literal).unwrap_or_default();
        let count = match (program.system_name(), option) {
            (Some("git"), "-C")
                if args.get(1).is_some_and(|dir| dir.splitting == Splitting::One) =>
            {
                2
            }
            (Some("git"), "-P" | "--no-pager" | "--no-optional-locks" | "--literal-pathspecs") => 1,
            (Some("cargo"), "-q" | "-v" | "--quiet" | "--verbose") => 1,
            (Some("cargo"), "--locked" | "--offline" | "--frozen") => 1,
            // A toolchain can also be a path, to any program at all.
            (Some("cargo"), _) if option.starts_with('+') && !option.contains('/') => 1,
            _ => return args,
        };
        args = &args[count..];
    }
}

/// The strict match. Only the latest star is ever retried, so it is at worst quadratic.
fn fits(parts: &[Part], words: &[&Word]) -> bool {
    let mut part = 0;
    let mut word = 0;
    // The part after the latest star, and the word to try it on if that star must take one more.
    let mut retry = None;
    while word < words.len() {
        match (parts.get(part), retry) {
            (Some(Part::Star), _) => {
                part += 1;
                retry = Some((part, word + 1));
            }
            (Some(next), _) if next.matches(words[word]) => {
                part += 1;
                word += 1;
            }
            (_, Some((after_star, next_word))) => {
                part = after_star;
                word = next_word;
                retry = Some((part, word + 1));
            }
            (_, None) => return false,
        }
    }
    parts[part..].iter().all(Part::is_star)
}

/// The generous match. `subcommand` is where the global options end, if that is known.
fn arguments_fit(parts: &[Part], args: &[Word], subcommand: Option<usize>) -> Fit {
    let (flags, operands): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.is_flag());
    let is_exact = flags.is_empty() && !operands.iter().any(|part| part.is_star());
    // `reached[n]` is how surely the arguments so far account for the first `n` operands.
    let mut reached = vec![Fit::No; operands.len() + 1];
    reached[0] = Fit::Yes;
    let pass_stars = |reached: &mut [Fit]| {
        for (n, _) in operands.iter().enumerate().filter(|(_, part)| part.is_star()) {
            reached[n + 1] = reached[n + 1].max(reached[n]);
        }
    };
    pass_stars(&mut reached);
    for (at, word) in args.iter().enumerate() {
        let is_before_subcommand = subcommand.is_some_and(|subcommand| at < subcommand);
        if is_before_subcommand && word.splitting == Splitting::One {
            continue;
        }
        // Without knowing the program, any option may take the next word as its value.
        let is_value = at > 0 && args[at - 1].is_flag() && !args[at - 1].text.contains('=');
        let is_global = is_before_subcommand
            || (subcommand.is_none()
                && (is_value || word.is_flag() || word.head().starts_with('+')));
        let mut next = vec![Fit::No; reached.len()];
        for (n, &so_far) in reached.iter().enumerate() {
            let part = operands.get(n);
            let is_skipped = part.is_some_and(|part| part.is_star())
                || (n == 0 && is_global && part.is_some())
                || (word.is_flag() && !is_exact);
            let may_be_skipped = word.literal().is_none() && word.could_start_with("-");
            let skipped = if is_skipped { Fit::Yes } else { Fit::Maybe.only_if(may_be_skipped) };
            // A word that can turn into several may account for the next operand as well.
            let again = next[n].min(Fit::Maybe).only_if(word.splitting != Splitting::One);
            next[n] = next[n].max(so_far.min(skipped));
            if let Some(part) = part.filter(|_| so_far.max(again) != Fit::No) {
                next[n + 1] = so_far.max(again).min(part.fits_word(word));
            }
        }
        reached = next;
        pass_stars(&mut reached);
    }
    flags.iter().map(|flag| flag.fits_flag(args)).fold(reached[operands.len()], Fit::min)
}
