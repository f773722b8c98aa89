//! From the text of a filter to what jaq runs.

use haft_wording::{clip, count, nearest};
use jaq_core::{
    Compiler, Filter,
    compile::Undefined,
    load::{
        Arena, File, Lexer, Loader, Parser,
        lex::{StrPart, Token},
        parse::{BinaryOp, Def, Pattern, Term},
    },
    path::Part,
};

use super::{builtins, native::Metered};
use crate::{
    error::{Error, Result, expected},
    text::check_length,
};

/// The longest filter, in bytes. Parsing and compiling recurse up to once for each.
const MAX_FILTER: usize = 16 << 10;

/// The name under which the filter is defined, after the builtins.
const MAIN: &str = "_main";

/// What jq has for reaching beyond its input.
const OUTSIDE: &[&str] = &["env", "$ENV", "halt", "halt_error", "input_filename", "$__loc__"];

pub(super) fn compile(source: &str) -> Result<Filter<Metered>> {
    check_length("path", source, MAX_FILTER)?;
    let mut body = parse(source)?;
    prevent_tail_calls(&mut body);

    let natives = builtins::natives();
    let mut definitions: Vec<Def<&str>> = builtins::definitions(&natives);
    let mut known: Vec<_> = definitions.iter().map(|it| (it.name, it.args.len())).collect();
    known.extend(natives.iter().map(|(name, parameters, _)| (*name, parameters.len())));
    // The loader takes only text, except for definitions. A term cannot import a module.
    definitions.push(Def { name: MAIN, args: Vec::new(), body });
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: MAIN, path: () });
    let modules = modules.unwrap_or_else(|_| unreachable!("a name is a valid filter"));
    Compiler::default().with_funs(natives).compile(modules).map_err(|errors| {
        let (name, what) = &errors[0].1[0];
        undefined(name, what, &known)
    })
}

fn parse(source: &str) -> Result<Term<&str>> {
    if source.starts_with("import ") || source.starts_with("include ") {
        return Err(Error::invalid("A filter cannot load modules."));
    }
    // Each part of an error is a slice of the source.
    let from = |part: &str| &source[jaq_core::load::span(source, part).start..];
    let tokens = Lexer::new(source).lex().map_err(|errors| {
        let (what, rest) = &errors[0];
        let error = expected(&format!("a valid {}", what.as_str()), rest);
        if rest.starts_with('\'') { error.with_hint("Strings take double quotes.") } else { error }
    })?;
    Parser::new(&tokens).parse(Parser::term).map_err(|errors| {
        let (what, found) = &errors[0];
        let rest = found.map_or("", |Token(text, _)| from(text));
        match what.as_str() {
            "nothing" => expected("an operator such as `|`", rest),
            "term" => expected("a value or a filter", rest),
            what => expected(&format!("`{what}`"), rest),
        }
    })
}

fn undefined(name: &str, what: &Undefined, known: &[(&str, usize)]) -> Error {
    let shown = clip(name, 60);
    if OUTSIDE.contains(&name) {
        return Error::invalid(format!("`{shown}` is not available: a filter sees only its JSON."));
    }
    if matches!(name, "input" | "inputs") {
        return Error::invalid(format!("`{shown}` is not available. All the input is in `.`,"))
            .with_hint("and JSON Lines are an array there.");
    }
    let Undefined::Filter(arguments) = what else {
        return Error::invalid(format!("The {} `{shown}` is not defined.", what.as_str()));
    };
    if let Some((_, wanted)) = known.iter().find(|(known, _)| *known == name) {
        let wanted = count(*wanted, "argument");
        return Error::invalid(format!("`{shown}` takes {wanted}, not {arguments}."))
            .with_hint("A `;` separates them, and the input comes through `|`.");
    }
    let error = Error::invalid(format!("jq has no `{shown}`."));
    match (name, nearest(name, known.iter().map(|(name, _)| *name))) {
        ("sum", _) => error.with_hint("Use `add`."),
        ("count" | "size" | "len", _) => error.with_hint("Use `length`."),
        ("avg" | "average" | "mean", _) => error.with_hint("Use `add / length`."),
        (_, Some(meant)) => {
            error.with_hint(format_args!("Did you mean `{meant}`, or the key `.{shown}`?"))
        }
        (_, None) => error.with_hint(format_args!("For a key, write `.{shown}`.")),
    }
}

/// Makes the body of each definition `body | .`, so that all recursion takes stack, which is
/// metered. In a tail call, `def f(g): f(g | g)` builds a chain of closures that nothing counts,
/// and dropping it would overflow the stack.
fn prevent_tail_calls(term: &mut Term<&str>) {
    let mut children: Vec<&mut Term<&str>> = Vec::new();
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => {}
        Term::Def(definitions, rest) => {
            for Def { body, .. } in definitions {
                let inner = Box::new(std::mem::take(body));
                *body = Term::BinOp(inner, BinaryOp::Pipe(None), Box::new(Term::Id));
                children.push(body);
            }
            children.push(rest);
        }
        Term::Str(_, parts) => {
            for part in parts {
                if let StrPart::Term(inner) = part {
                    children.push(inner);
                }
            }
        }
        Term::Arr(items) => children.extend(items.as_deref_mut()),
        Term::Obj(members) => {
            for (key, value) in members {
                children.push(key);
                children.extend(value);
            }
        }
        Term::Neg(inner) | Term::Label(_, inner) => children.push(inner),
        Term::BinOp(left, operator, right) => {
            children.extend([&mut **left, &mut **right]);
            if let BinaryOp::Pipe(Some(pattern)) = operator {
                keys_of(pattern, &mut children);
            }
        }
        Term::Fold(_, items, pattern, arguments) => {
            children.push(items);
            children.extend(arguments);
            keys_of(pattern, &mut children);
        }
        Term::TryCatch(body, handler) => {
            children.push(body);
            children.extend(handler.as_deref_mut());
        }
        Term::IfThenElse(branches, otherwise) => {
            children.extend(branches.iter_mut().flat_map(|(test, then)| [test, then]));
            children.extend(otherwise.as_deref_mut());
        }
        Term::Call(_, arguments) => children.extend(arguments),
        Term::Path(start, path) => {
            children.push(start);
            for (part, _) in &mut path.0 {
                match part {
                    Part::Index(index) => children.push(index),
                    Part::Range(from, to) => children.extend(from.iter_mut().chain(to)),
                }
            }
        }
    }
    for child in children {
        prevent_tail_calls(child);
    }
}

/// Collects the terms within a pattern, which are the keys of its objects.
fn keys_of<'t, 's>(pattern: &'t mut Pattern<&'s str>, keys: &mut Vec<&'t mut Term<&'s str>>) {
    match pattern {
        Pattern::Var(_) => {}
        Pattern::Arr(items) => {
            for item in items {
                keys_of(item, keys);
            }
        }
        Pattern::Obj(members) => {
            for (key, value) in members {
                keys.push(key);
                keys_of(value, keys);
            }
        }
    }
}
