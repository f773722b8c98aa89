//! Parsing paths: JSONPath as RFC 9535 has it, and plain ones such as `a.0.b`.
//!
//! A plain path differs only outside its brackets, where a name is anything up to the next `.` or `[`.

use haft_wording::{clip, unknown};
use serde::de::IgnoredAny;

use super::{
    path::{Comparison, Operand, Path, Query, Segment, Selector, Test},
    value::Value,
};
use crate::{
    error::{Error, Result, expected},
    text::check_length,
};

/// The longest path, in bytes.
const MAX_PATH: usize = 64 << 10;

/// Selecting recurses once for each segment, those within filters included.
const MAX_SEGMENTS: usize = 256;

/// The RFC keeps indexes within what a float holds exactly.
const MAX_INDEX: u64 = (1 << 53) - 1;

/// How deeply filters may nest.
const MAX_DEPTH: usize = 32;

/// Longest first, so that none is mistaken for its own beginning.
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

pub(super) fn parse(source: &str) -> Result<Path<'_>> {
    check_length("path", source, MAX_PATH)?;
    let is_standard = is_standard(source);
    if is_standard && source.trim_matches(is_blank) != source {
        return Err(Error::invalid("JSONPath allows no space before or after it."));
    }
    let source = if is_standard { source } else { source.trim() };
    let mut parser = Parser { source, rest: source, segments: 0, depth: 0 };
    let segments = if is_standard { parser.standard() } else { parser.plain() };
    let segments = segments.map_err(|error| error.about("The path"))?;
    Ok(Path { source, segments, is_standard, is_per_line: false })
}

/// Whether it is meant as JSONPath. `$schema` and `$defs` are keys, and no JSONPath starts like them.
pub(super) fn is_standard(source: &str) -> bool {
    let after_root = source.trim_start().strip_prefix('$');
    after_root.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
}

struct Parser<'a> {
    source: &'a str,
    /// The end of `source` that is not read yet.
    rest: &'a str,
    /// How many segments have been read, those within filters included.
    segments: usize,
    /// How deep the parser is within filters.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn standard(&mut self) -> Result<Vec<Segment>> {
        self.expect("$")?;
        let segments = self.segments()?;
        if self.rest.is_empty() {
            return Ok(segments);
        }
        Err(self.expected("`.` or `[`").with_hint("Write an unusual name as `['a-b']`."))
    }

    fn plain(&mut self) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        // A dot may lead, as in jq, where it also stands alone for the whole document.
        while !self.rest.is_empty() && self.source != "." {
            let start = self.offset();
            let descends = self.eat("..");
            let dotted = descends || self.eat(".") || start == 0;
            let selectors = if self.eat("[]") {
                vec![Selector::Wildcard]
            } else if self.eat("[") {
                self.bracketed()?
            } else if !dotted {
                return Err(self.expected("`.` or `[`"));
            } else {
                match self.take_while(|c| !matches!(c, '.' | '[')) {
                    "" => return Err(self.expected("a name")),
                    "*" => vec![Selector::Wildcard],
                    name => vec![Selector::NameOrIndex(name.to_owned())],
                }
            };
            segments.push(self.segment(selectors, descends, start)?);
        }
        Ok(segments)
    }

    /// The segments after `$` or `@`.
    fn segments(&mut self) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        while self.rest.trim_start_matches(is_blank).starts_with(['.', '[']) {
            self.blanks();
            let start = self.offset();
            let descends = self.eat("..");
            let dotted = !descends && self.eat(".");
            let selectors = if !dotted && self.eat("[") {
                self.bracketed()?
            } else if self.eat("*") {
                vec![Selector::Wildcard]
            } else if self.rest.starts_with(|c: char| is_name(c) && !c.is_ascii_digit()) {
                vec![Selector::Name(self.take_while(is_name).to_owned())]
            } else if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
                let error = self.expected("a name or `*`");
                let name = clip(self.take_while(is_name), 40);
                return Err(error.with_hint(format_args!(
                    "In place of `.{name}`, write `[{name}]` for an index or `['{name}']` for a key."
                )));
            } else {
                let advice = "Write an index as `[0]`, and an unusual name as `['a-b']`.";
                return Err(self.expected("a name or `*`").with_hint(advice));
            };
            segments.push(self.segment(selectors, descends, start)?);
        }
        Ok(segments)
    }

    fn segment(
        &mut self,
        selectors: Vec<Selector>,
        descends: bool,
        start: usize,
    ) -> Result<Segment> {
        self.segments += 1;
        if self.segments > MAX_SEGMENTS {
            return Err(Error::limit(format!("It has more than {MAX_SEGMENTS} steps.")));
        }
        Ok(Segment { selectors, descends, start })
    }

    fn bracketed(&mut self) -> Result<Vec<Selector>> {
        let mut selectors = vec![self.selector()?];
        while self.eat_spaced(",") {
            selectors.push(self.selector()?);
        }
        self.expect("]")?;
        Ok(selectors)
    }

    fn selector(&mut self) -> Result<Selector> {
        if self.eat_spaced("*") {
            return Ok(Selector::Wildcard);
        }
        if self.eat("?") {
            return self.disjunction().map(Selector::Filter);
        }
        if let Some(name) = self.string()? {
            return Ok(Selector::Name(name));
        }
        let start = self.index()?;
        if !self.eat_spaced(":") {
            let what = "an index, a quoted name, a slice, `*` or a `?` filter";
            return start.map(Selector::Index).ok_or_else(|| self.expected(what));
        }
        let end = self.index()?;
        let step = if self.eat_spaced(":") { self.index()? } else { None };
        Ok(Selector::Slice { start, end, step: step.unwrap_or(1) })
    }

    fn index(&mut self) -> Result<Option<i64>> {
        let start = self.rest;
        let digits = self.take_while(|c| c == '-' || c.is_ascii_digit());
        if digits.is_empty() {
            return Ok(None);
        }
        match digits.parse::<i64>() {
            Ok(index) if index.unsigned_abs() <= MAX_INDEX && index.to_string() == digits => {
                Ok(Some(index))
            }
            _ => Err(expected("an index below 2^53 with no leading zero", start)),
        }
    }

    /// A string in either kind of quotes, if one starts here.
    fn string(&mut self) -> Result<Option<String>> {
        let mut chars = self.rest.chars();
        let Some(quote @ ('\'' | '"')) = chars.next() else { return Ok(None) };
        // But for its quotes, it is a JSON string.
        let mut json = String::from('"');
        loop {
            match chars.next().ok_or_else(|| self.expected("a string with a closing quote"))? {
                c if c == quote => break,
                '"' => json += "\\\"",
                '\\' => match (quote, chars.next()) {
                    ('\'', Some('\'')) => json.push('\''),
                    ('\'', Some('"')) => return Err(self.expected("a string with a bare `\"`")),
                    (_, Some(escaped)) => json.extend(['\\', escaped]),
                    (_, None) => json.push('\\'),
                },
                c => json.push(c),
            }
        }
        json.push('"');
        let string = serde_json::from_str(&json).map_err(|_| {
            self.expected("a string with only JSON's escapes")
                .with_hint(r"Write `\\` for a backslash.")
        })?;
        self.rest = chars.as_str();
        Ok(Some(string))
    }

    fn disjunction(&mut self) -> Result<Test> {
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

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn blanks(&mut self) {
        self.take_while(is_blank);
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Like [`eat`](Self::eat), where blanks may stand on either side.
    fn eat_spaced(&mut self, prefix: &str) -> bool {
        self.blanks();
        let found = self.eat(prefix);
        self.blanks();
        found
    }

    fn expect(&mut self, prefix: &str) -> Result<()> {
        if self.eat(prefix) { Ok(()) } else { Err(self.expected(&format!("`{prefix}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        expected(what, self.rest)
    }

    fn offset(&self) -> usize {
        self.source.len() - self.rest.len()
    }
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}
