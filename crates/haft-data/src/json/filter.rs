//! Parsing the filters of JSONPath, as in `[?@.price < 10]`.
//!
//! The RFC's rules on types are those of the syntax tree: a [`Test`] is true or false, an
//! [`Operand`] is one value or none, and a [`Query`] is any number of them.

use haft_wording::unknown;
use serde::de::IgnoredAny;

use super::{
    path::{Parser, Segment},
    value::Value,
};
use crate::error::{Error, Result, expected};

const MAX_DEPTH: usize = 32;

pub(super) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(Query),
    Compare(Operand, Comparison, Operand),
    /// `match` if it is about the `whole` text, and otherwise `search`.
    Matches {
        text: Operand,
        pattern: Operand,
        whole: bool,
    },
}

pub(super) enum Operand {
    Literal(Value<'static>),
    /// The value that a query selects, if it selects exactly one.
    Only(Query),
    Count(Query),
    Length(Box<Operand>),
}

pub(super) struct Query {
    /// Whether it starts with `$` rather than `@`.
    pub(super) from_root: bool,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
}

const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

/// Something whose use is not known until what follows it has been read.
enum Term {
    Test(Test),
    Operand(Operand),
    Query(Query),
}

impl Parser<'_> {
    pub(super) fn disjunction(&mut self) -> Result<Test> {
        self.joined("||", Test::Any, |parser| parser.joined("&&", Test::All, Parser::test))
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Test>) -> Test,
        part: fn(&mut Self) -> Result<Test>,
    ) -> Result<Test> {
        let mut parts = vec![part(self)?];
        while self.eat_spaced(operator) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn test(&mut self) -> Result<Test> {
        let negated = self.eat_spaced("!");
        let start = self.rest;
        let term = self.term()?;
        if !negated
            && let Some(&(_, comparison)) =
                COMPARISONS.iter().find(|(sign, _)| self.eat_spaced(sign))
        {
            return Ok(Test::Compare(term.operand(start)?, comparison, self.operand()?));
        }
        if self.rest.starts_with('=') {
            return Err(self
                .expected("`==`")
                .with_hint("For a pattern, write `search(@.a, 'b')`."));
        }
        let test = match term {
            Term::Test(test) => test,
            Term::Query(query) => Test::Exists(query),
            Term::Operand(_) => return Err(expected("a comparison or a path", start)),
        };
        Ok(if negated { Test::Not(Box::new(test)) } else { test })
    }

    fn operand(&mut self) -> Result<Operand> {
        let start = self.rest;
        self.term()?.operand(start)
    }

    fn query(&mut self) -> Result<Query> {
        let start = self.rest;
        match self.term()? {
            Term::Query(query) => Ok(query),
            _ => Err(expected("a path", start)),
        }
    }

    /// Every way to nest passes through here.
    fn term(&mut self) -> Result<Term> {
        if self.depth > MAX_DEPTH {
            return Err(Error::limit(format!("It nests more than {MAX_DEPTH} deep.")));
        }
        self.depth += 1;
        let from_root = self.eat("$");
        let term = if from_root || self.eat("@") {
            Term::Query(Query { from_root, segments: self.segments()? })
        } else if self.eat("(") {
            let test = self.disjunction()?;
            self.expect(")")?;
            Term::Test(test)
        } else if let Some(string) = self.string()? {
            Term::literal(Value::String(string.into()))
        } else {
            self.word()?
        };
        self.depth -= 1;
        Ok(term)
    }

    /// A number, a keyword or a call.
    fn word(&mut self) -> Result<Term> {
        let start = self.rest;
        match self.take_while(|c| c.is_ascii_alphanumeric() || "_+-.".contains(c)) {
            "null" => Ok(Term::literal(Value::Null)),
            "true" => Ok(Term::literal(Value::Boolean(true))),
            "false" => Ok(Term::literal(Value::Boolean(false))),
            name if self.eat("(") => self.call(name),
            number if serde_json::from_str::<IgnoredAny>(number).is_ok() => {
                Ok(Term::literal(Value::Number(number.to_owned().into())))
            }
            _ => Err(expected("`@`, `$`, a quoted string, a number or a function", start)),
        }
    }

    fn call(&mut self, name: &str) -> Result<Term> {
        self.blanks();
        let term = match name {
            "length" => Term::Operand(Operand::Length(Box::new(self.operand()?))),
            "count" => Term::Operand(Operand::Count(self.query()?)),
            "value" => Term::Operand(Operand::Only(self.query()?)),
            "match" | "search" => {
                let text = self.operand()?;
                if !self.eat_spaced(",") {
                    return Err(self.expected("`,` and a pattern"));
                }
                Term::Test(Test::Matches { text, pattern: self.operand()?, whole: name == "match" })
            }
            _ => {
                let known = ["length", "count", "value", "match", "search"];
                return Err(Error::invalid(unknown("function", name, &known)));
            }
        };
        self.blanks();
        self.expect(")")?;
        Ok(term)
    }
}

impl Term {
    fn literal(value: Value<'static>) -> Term {
        Term::Operand(Operand::Literal(value))
    }

    /// The term as one value. `start` is the source from where it begins.
    fn operand(self, start: &str) -> Result<Operand> {
        match self {
            Term::Operand(operand) => Ok(operand),
            Term::Query(query) if query.segments.iter().all(|s| s.singular().is_some()) => {
                Ok(Operand::Only(query))
            }
            Term::Query(_) => Err(expected("a path to one value", start)
                .with_hint("To test many, nest a filter, as in `@.tags[?@ == 'a']`.")),
            Term::Test(_) => Err(expected("a value, not a test,", start)),
        }
    }
}
