//! Splitting an expression into tokens, with each of the ways to write one made the same.

use dashu_int::UBig;
use haft_wording::clip;

use super::arithmetic::{MAX_DIGITS, out_of_range};
use crate::error::{Error, Result, expected};

/// Signs that are skipped like spaces, so that `$5 + $3` is 8.
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    /// Digits, and the power of ten that scales them.
    Number(UBig, isize),
    /// A function or a constant, in lower case.
    Name(String),
    Plus,
    Minus,
    Times,
    Divide,
    FloorDivide,
    Remainder,
    Modulo,
    Power,
    /// A power written above the line, as in `x²`.
    Superscript(u8),
    Root,
    Factorial,
    Percent,
    Degrees,
    Open,
    Close,
    Comma,
}

impl Token {
    fn ends_operand(&self) -> bool {
        use Token::*;
        matches!(
            self,
            Number(..) | Name(_) | Superscript(_) | Factorial | Percent | Degrees | Close
        )
    }
}

pub(super) struct Lexeme<'a> {
    pub(super) token: Token,
    /// The expression from this token on, for messages.
    pub(super) rest: &'a str,
}

pub(super) fn scan(expression: &str) -> Result<Vec<Lexeme<'_>>> {
    let expression = expression.trim_matches(|c: char| c.is_whitespace() || "=?`".contains(c));
    let suggests_thousands = expression.contains(", ") || expression.contains(CURRENCIES);
    let mut scanner = Scanner { rest: expression, suggests_thousands };
    let mut lexemes: Vec<Lexeme<'_>> = Vec::new();
    // For each open parenthesis, whether it holds a function's arguments.
    let mut calls = Vec::new();
    loop {
        let spaced =
            !scanner.take_while(|c| c.is_whitespace() || CURRENCIES.contains(&c)).is_empty();
        let rest = scanner.rest;
        let token = match rest.chars().next() {
            None => return Ok(lexemes),
            Some('0'..='9' | '.') => scanner.number(calls.last() == Some(&true))?,
            Some('a'..='z' | 'A'..='Z') => scanner.word(),
            Some(symbol) => scanner.symbol(symbol, spaced)?,
        };
        let follows_operand = lexemes.last().is_some_and(|last| last.token.ends_operand());
        let token = match token {
            Token::Modulo if !follows_operand => Token::Name("mod".to_owned()),
            token => token,
        };
        match (&token, lexemes.last().map(|last| &last.token)) {
            (Token::Open, Some(Token::Open)) if rest.starts_with('[') => {
                calls.push(calls.last() == Some(&true));
            }
            (Token::Open, before) => calls.push(matches!(before, Some(Token::Name(_)))),
            (Token::Close, _) => {
                calls.pop();
            }
            _ => {}
        }
        lexemes.push(Lexeme { token, rest });
    }
}

struct Scanner<'a> {
    rest: &'a str,
    /// Whether a bare comma may well be within a number, even among arguments.
    suggests_thousands: bool,
}

impl<'a> Scanner<'a> {
    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
        if found {
            self.rest = &self.rest[prefix.len()..];
        }
        found
    }

    fn symbol(&mut self, symbol: char, spaced: bool) -> Result<Token> {
        let start = self.rest;
        self.rest = &start[symbol.len_utf8()..];
        Ok(match symbol {
            '*' if self.eat("*") => Token::Power,
            '/' if self.eat("/") => Token::FloorDivide,
            '%' if !spaced
                && self.rest.starts_with(['-', '−', '–'])
                && !self.is_percent(spaced) =>
            {
                return Err(Error::invalid(
                    "`%-` is ambiguous. Write `15% - 10` for a percentage, or `15 % (-10)` for a remainder.",
                ));
            }
            '%' if self.is_percent(spaced) => Token::Percent,
            '+' => Token::Plus,
            '-' | '−' | '–' => Token::Minus,
            '*' | '×' | '·' | '⋅' | '∗' => Token::Times,
            '/' | '÷' | '∕' => Token::Divide,
            '%' => Token::Remainder,
            '^' => Token::Power,
            '²' => Token::Superscript(2),
            '³' => Token::Superscript(3),
            '√' => Token::Root,
            '!' => Token::Factorial,
            '°' => Token::Degrees,
            'π' => Token::Name("pi".to_owned()),
            '(' | '[' => Token::Open,
            ')' | ']' => Token::Close,
            ',' => Token::Comma,
            '=' => return Err(expected("the end", start).with_hint("Equations are not solved.")),
            _ => return Err(expected("a number, a name or an operator", start)),
        })
    }

    /// Whether the `%` just read has no right operand. `5% - 3` has none, but `5 % -3` has one.
    fn is_percent(&self, spaced: bool) -> bool {
        let mut ahead = Scanner { rest: self.rest.trim_start(), ..*self };
        match ahead.rest.chars().next() {
            None | Some(')' | ']' | ',' | '*' | '×' | '·' | '/' | '÷' | '^') => true,
            Some('+') => !spaced || self.rest.trim_start().starts_with("+ "),
            Some(minus @ ('-' | '−' | '–')) => {
                (!spaced && self.rest.starts_with(' '))
                    || ahead.rest[minus.len_utf8()..].starts_with(' ')
            }
            _ => ahead.word() == Token::Times,
        }
    }

    fn word(&mut self) -> Token {
        // Python's `math.sqrt` and `np.sqrt` are `sqrt`.
        if !self.eat("math.") {
            self.eat("np.");
        }
        let mut name = self.take_while(|c| c.is_ascii_alphabetic()).to_ascii_lowercase();
        match &*name {
            "x" | "of" => Token::Times,
            "mod" => Token::Modulo,
            "deg" | "degree" => Token::Degrees,
            "degrees" if !self.rest.trim_start().starts_with('(') => Token::Degrees,
            _ => {
                name += self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
                Token::Name(name)
            }
        }
    }

    fn number(&mut self, in_call: bool) -> Result<Token> {
        let start = self.rest;
        let prefixes = [("0x", 16), ("0o", 8), ("0b", 2)];
        for (prefix, radix) in prefixes {
            if self.eat(prefix) {
                let digits = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
                return Ok(Token::Number(integer(digits, radix, start)?, 0));
            }
        }
        let mut digits = self.whole_part(in_call)?;
        let fraction = if self.eat(".") { self.digits() } else { String::new() };
        if self.rest.starts_with('.') {
            return Err(expected("a number with one decimal point", start));
        }
        digits += &fraction;
        Ok(Token::Number(integer(&digits, 10, start)?, self.exponent()? - fraction.len() as isize))
    }

    fn digits(&mut self) -> String {
        self.take_while(|c| c.is_ascii_digit() || c == '_').replace('_', "")
    }

    /// The digits before the point, with any commas between their thousands.
    fn whole_part(&mut self, in_call: bool) -> Result<String> {
        let start = self.rest;
        let mut digits = self.digits();
        let leads = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
        let doubt = |advice| {
            Error::invalid(format!("The comma in `{}` is ambiguous. {advice}", clip(start, 20)))
        };
        while let Some(after) = self.rest.strip_prefix(',') {
            let length = after.bytes().take_while(u8::is_ascii_digit).count();
            match (in_call, leads && length == 3) {
                (false, true) => digits += &after[..3],
                (false, false) if length > 0 => {
                    return Err(doubt(
                        "Write a decimal point as `.`, and nothing between thousands.",
                    ));
                }
                // `max(100,200)` has two arguments, but `max(1,200, 5)` may not have three.
                (true, true) if self.suggests_thousands || after.starts_with('0') => {
                    return Err(doubt(
                        "Write `, ` between arguments, and nothing between thousands.",
                    ));
                }
                _ => break,
            }
            self.rest = &after[3..];
        }
        Ok(digits)
    }

    fn exponent(&mut self) -> Result<isize> {
        let mut ahead = Scanner { ..*self };
        if !ahead.eat("e") {
            return Ok(0);
        }
        let negative = !ahead.eat("+") && (ahead.eat("-") || ahead.eat("−"));
        let digits = ahead.take_while(|c| c.is_ascii_digit());
        // Without digits, the `e` is the constant.
        if digits.is_empty() {
            return Ok(0);
        }
        *self = ahead;
        match digits.parse::<isize>() {
            Ok(size) if size <= MAX_DIGITS as isize => Ok(if negative { -size } else { size }),
            _ => Err(out_of_range()),
        }
    }
}

fn integer(digits: &str, radix: u32, start: &str) -> Result<UBig> {
    if digits.len() > MAX_DIGITS {
        return Err(Error::limit(format!("A number has more than {MAX_DIGITS} digits.")));
    }
    UBig::from_str_radix(digits, radix).map_err(|_| expected("a number", start))
}
