//! The order of operations. An expression is evaluated as it is parsed, a method for each level.

use dashu_ratio::RBig;

use super::{
    arithmetic::{Arithmetic, Number, ten_to},
    functions::{self, Function},
    tokens::{Lexeme, Token},
};
use crate::error::{Error, Result, expected};

/// How deeply an expression may nest. It bounds the parser's recursion.
const MAX_DEPTH: usize = 100;

const NATURAL_LOG: &str = "log(x) is the natural logarithm. For base 10, use log10(x).";
const PLAIN_PERCENT: &str = "n% is n/100. To change x by n%, write x * (1 + n%).";

/// The value of an expression, and remarks on whatever in it has another common reading.
pub(super) fn evaluate(
    lexemes: &[Lexeme<'_>],
    math: &Arithmetic<'_>,
) -> Result<(Number, Vec<&'static str>)> {
    let mut parser = Parser { lexemes, at: 0, math, depth: 0, remarks: Vec::new() };
    let number = parser.sum()?;
    match parser.peek() {
        None => Ok((number, parser.remarks)),
        Some(Token::Close) => Err(parser.expected("the end").with_hint("Nothing is open there.")),
        Some(_) => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    lexemes: &'a [Lexeme<'a>],
    /// The index of the next lexeme.
    at: usize,
    math: &'a Arithmetic<'a>,
    depth: usize,
    remarks: Vec<&'static str>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a Token> {
        self.lexemes.get(self.at).map(|lexeme| &lexeme.token)
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == Some(&token);
        if found {
            self.at += 1;
        }
        found
    }

    fn rest(&self) -> &'a str {
        self.lexemes.get(self.at).map_or("", |lexeme| lexeme.rest)
    }

    fn expected(&self, what: &str) -> Error {
        expected(what, self.rest())
    }

    fn remark(&mut self, remark: &'static str) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn sum(&mut self) -> Result<Number> {
        let mut sum = self.product()?;
        while let Some(sign @ (Token::Plus | Token::Minus)) = self.peek() {
            self.at += 1;
            let start = self.at;
            let term = self.product()?;
            // A pocket calculator makes 230 of `200 + 15%`.
            if matches!(&self.lexemes[start..self.at], [_, last] if last.token == Token::Percent)
                && sum.value > RBig::ONE
            {
                self.remark(PLAIN_PERCENT);
            }
            let term = if *sign == Token::Plus { term } else { -term };
            sum = self.math.add(&sum, &term)?;
        }
        Ok(sum)
    }

    fn product(&mut self) -> Result<Number> {
        let mut product = self.signed()?;
        let mut dividing = false;
        loop {
            let operation = match self.peek() {
                Some(Token::Times) => Arithmetic::multiply,
                Some(Token::Divide) => Arithmetic::divide,
                Some(Token::FloorDivide) => Arithmetic::floor_divide,
                Some(Token::Remainder) => Arithmetic::remainder,
                Some(Token::Modulo) => Arithmetic::modulo,
                Some(Token::Open | Token::Name(_) | Token::Root) => {
                    let start = self.rest();
                    let factor = self.signed()?;
                    if dividing {
                        let advice = "a/b(c) is ambiguous: write a/(b*c) or a/b*c.";
                        return Err(expected("an operator", start).with_hint(advice));
                    }
                    product = self.math.multiply(&product, &factor)?;
                    continue;
                }
                _ => return Ok(product),
            };
            dividing = self.peek() != Some(&Token::Times);
            self.at += 1;
            product = operation(self.math, &product, &self.signed()?)?;
        }
    }

    /// Every way to nest passes through here.
    fn signed(&mut self) -> Result<Number> {
        if self.depth > MAX_DEPTH {
            return Err(Error::limit(format!("The expression nests more than {MAX_DEPTH} deep.")));
        }
        self.depth += 1;
        let number = if self.eat(Token::Minus) {
            -self.signed()?
        } else if self.eat(Token::Plus) {
            self.signed()?
        } else if self.eat(Token::Root) {
            functions::call(self.math, "sqrt", &[self.signed()?])?
        } else {
            self.power()?
        };
        self.depth -= 1;
        Ok(number)
    }

    fn power(&mut self) -> Result<Number> {
        let base = self.suffixed()?;
        if self.eat(Token::Power) { self.math.power(&base, &self.signed()?) } else { Ok(base) }
    }

    fn suffixed(&mut self) -> Result<Number> {
        let mut number = self.operand()?;
        let mut last = None;
        loop {
            number = match (last, self.peek()) {
                (Some(&Token::Factorial), Some(Token::Factorial)) => {
                    return Err(Error::invalid(
                        "`!!` is not supported. For (n!)!, add parentheses.",
                    ));
                }
                (Some(&Token::Superscript(_)), Some(Token::Superscript(_))) => {
                    return Err(Error::invalid("Write a power of several digits with `^`."));
                }
                (_, Some(&Token::Superscript(n))) => self.math.power(&number, &Number::exact(n))?,
                (_, Some(Token::Factorial)) => functions::call(self.math, "factorial", &[number])?,
                (_, Some(Token::Degrees)) => functions::call(self.math, "radians", &[number])?,
                (_, Some(Token::Percent)) => self.math.divide(&number, &Number::exact(100))?,
                _ => return Ok(number),
            };
            last = self.peek();
            self.at += 1;
        }
    }

    fn operand(&mut self) -> Result<Number> {
        match self.peek() {
            Some(Token::Number(digits, scale)) => {
                self.at += 1;
                self.math.number(RBig::from(digits.clone()) * ten_to(*scale), true)
            }
            Some(Token::Open) => {
                self.at += 1;
                let number = self.sum()?;
                self.close()?;
                Ok(number)
            }
            Some(Token::Name(name)) if name == "mod" => {
                self.at += 1;
                match &self.arguments(name, false)?[..] {
                    [a, b] => self.math.modulo(a, b),
                    _ => Err(Error::invalid("`mod` takes 2 arguments, as in mod(7, 3).")),
                }
            }
            Some(Token::Name(name)) => {
                self.at += 1;
                functions::constant(self.math, name).unwrap_or_else(|| self.call(name))
            }
            _ => Err(self.expected("a number")),
        }
    }

    fn call(&mut self, name: &str) -> Result<Number> {
        let takes_many = matches!(functions::find(name)?, Function::Fold(_) | Function::List(_));
        let arguments = self.arguments(name, takes_many)?;
        if name == "log" && arguments.len() == 1 {
            self.remark(NATURAL_LOG);
        }
        functions::call(self.math, name, &arguments)
    }

    fn arguments(&mut self, name: &str, takes_many: bool) -> Result<Vec<Number>> {
        if !self.eat(Token::Open) {
            return Err(self.expected(&format!("`(` after `{name}`")));
        }
        // As in Python's `sum([1, 2])`.
        let is_list = takes_many && self.rest().starts_with('[') && self.eat(Token::Open);
        let mut arguments = vec![self.sum()?];
        while self.eat(Token::Comma) {
            arguments.push(self.sum()?);
        }
        if is_list {
            self.close()?;
        }
        self.close()?;
        Ok(arguments)
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(Token::Close) { Ok(()) } else { Err(self.expected("an operator or `)`")) }
    }
}
