//! Bash's grammar, read only to collect the simple commands in it.

use super::{
    cursor::{Cursor, ParseResult, RawCommand},
    word::{Splitting, Word, name_len},
};

/// The reserved words that start a compound command.
const OPENERS: &[&str] = &["{", "if", "while", "until", "for", "select", "case", "[["];
/// The reserved words that end a list of commands.
const CLOSERS: &[&str] = &["}", "then", "elif", "else", "fi", "do", "done", "esac"];
/// Builtins that evaluate the subscripts in their arguments.
const EVALUATORS: &[&str] = &["let", "declare", "typeset", "local", "read", "unset", "test", "["];

impl Cursor<'_> {
    pub(crate) fn program(&mut self) -> ParseResult {
        self.list()?;
        if self.peek().is_some() { Err(self.unexpected()) } else { Ok(()) }
    }

    pub(crate) fn list_until(&mut self, closer: &str) -> ParseResult {
        self.list()?;
        self.expect(closer)
    }

    fn expect(&mut self, token: &str) -> ParseResult {
        self.skip_blanks();
        let found = if token == ")" { self.eat(token) } else { self.eat_keyword(token) };
        if found { Ok(()) } else { Err(self.unexpected()) }
    }

    fn list(&mut self) -> ParseResult {
        self.nested(|this| {
            loop {
                this.skip_lines()?;
                if matches!(this.peek(), None | Some(b')' | b';')) || this.next_is_keyword(CLOSERS)
                {
                    return Ok(());
                }
                this.chain()?;
                let ends_case = this.next_is(";;") || this.next_is(";&");
                if ends_case || !(this.eat(";") || this.eat("&") || this.next_is("\n")) {
                    return Ok(());
                }
            }
        })
    }

    /// Commands joined by `&&`, `||` and pipes. Which of them binds tighter makes no difference.
    fn chain(&mut self) -> ParseResult {
        loop {
            self.command()?;
            self.skip_blanks();
            if !(self.eat("&&") || self.eat("||")) {
                if !(self.eat("|&") || self.eat("|")) {
                    return Ok(());
                }
                self.found.has_pipeline = true;
            }
            self.skip_lines()?;
        }
    }

    fn command(&mut self) -> ParseResult {
        loop {
            self.budget.spend_words(1)?;
            self.skip_blanks();
            if !(self.eat_keyword("!") || self.time()? || self.coproc()? || self.function()?) {
                break;
            }
        }
        if !self.compound()? {
            return self.simple();
        }
        let mut raw = RawCommand::default();
        while self.redirection(&mut raw)? {}
        self.found.commands.push(raw);
        Ok(())
    }

    /// Takes the reserved word `time`. With other options, it is the program of that name.
    fn time(&mut self) -> ParseResult<bool> {
        self.attempt(|this| {
            if !this.eat_keyword("time") {
                return Ok(false);
            }
            for option in ["-p", "--"] {
                this.skip_blanks();
                this.eat_keyword(option);
            }
            Ok(!this.next_is("-"))
        })
    }

    fn coproc(&mut self) -> ParseResult<bool> {
        if !self.eat_keyword("coproc") {
            return Ok(false);
        }
        self.skip_blanks();
        // A name is only a name before a compound command.
        self.attempt(|this| {
            if this.next_is_keyword(OPENERS) {
                return Ok(false);
            }
            this.at += name_len(this.rest());
            this.skip_blanks();
            Ok(this.next_is("(") || this.next_is_keyword(OPENERS))
        })?;
        Ok(true)
    }

    /// Takes the head of `function name { … }`.
    fn function(&mut self) -> ParseResult<bool> {
        if !self.eat_keyword("function") {
            return Ok(false);
        }
        self.skip_blanks();
        self.word()?;
        self.empty_parentheses()?;
        self.skip_lines()?;
        Ok(true)
    }

    fn empty_parentheses(&mut self) -> ParseResult<bool> {
        self.skip_blanks();
        self.attempt(|this| {
            let opened = this.eat("(");
            this.skip_blanks();
            Ok(opened && this.eat(")"))
        })
    }

    fn compound(&mut self) -> ParseResult<bool> {
        if self.arithmetic()? {
            return Ok(true);
        }
        if self.eat("(") {
            self.list_until(")")?;
        } else if self.eat_keyword("{") {
            self.list_until("}")?;
        } else if self.eat_keyword("if") {
            self.if_clause()?;
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            self.list_until("do")?;
            self.list_until("done")?;
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_clause()?;
        } else if self.eat_keyword("case") {
            self.case_clause()?;
        } else if self.eat_keyword("[[") {
            self.condition()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn if_clause(&mut self) -> ParseResult {
        loop {
            self.list_until("then")?;
            self.list()?;
            if !self.eat_keyword("elif") {
                break;
            }
        }
        if self.eat_keyword("else") { self.list_until("fi") } else { self.expect("fi") }
    }

    fn for_clause(&mut self) -> ParseResult {
        self.skip_blanks();
        if !self.arithmetic()? {
            // `for PATH in …` sets the variable as well as an assignment does.
            let assignments = vec![Word::new(&format!("{}=...", self.word()?.text))];
            self.found.commands.push(RawCommand { assignments, ..RawCommand::default() });
            self.skip_lines()?;
            if self.eat_keyword("in") {
                while self.next_word()?.is_some() {}
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.expect("do")?;
        self.list_until("done")
    }

    fn case_clause(&mut self) -> ParseResult {
        self.next_word()?;
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(());
            }
            self.eat("(");
            while self.next_word()?.is_some() || self.eat("|") {}
            self.expect(")")?;
            self.list()?;
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                return self.expect("esac");
            }
        }
    }

    /// The rest of `[[ … ]]`, where operators neither redirect nor end the command.
    fn condition(&mut self) -> ParseResult {
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(());
            }
            match self.next_word()? {
                Some(word) if word.is("=~") => self.regex()?,
                Some(word) => self.subscripts(&word)?,
                None if self.rest().starts_with(['(', ')', '&', '|', '<', '>']) => self.at += 1,
                None => return Err(self.unexpected()),
            }
        }
    }

    fn regex(&mut self) -> ParseResult {
        self.skip_blanks();
        loop {
            if self.eat("(") {
                self.enclosed(b')')?;
            } else if self.at_word() {
                self.word()?;
            } else if !self.eat("|") {
                return Ok(());
            }
        }
    }

    fn simple(&mut self) -> ParseResult {
        let start = self.at;
        let mut raw = RawCommand::default();
        loop {
            if self.redirection(&mut raw)? {
                continue;
            }
            if raw.words.is_empty() && self.assignment(&mut raw)? {
                continue;
            }
            let Some(mut word) = self.next_word()? else { break };
            if word.text.ends_with('=') {
                self.array(&mut word)?;
            }
            if raw.words.first().is_some_and(|name| EVALUATORS.contains(&name.head())) {
                self.subscripts(&word)?;
            }
            raw.words.push(word);
        }
        if self.at == start {
            return Err(self.unexpected());
        }
        if raw.words.len() == 1 && self.empty_parentheses()? {
            self.skip_lines()?;
            return self.nested(Self::command);
        }
        self.found.commands.push(raw);
        Ok(())
    }

    fn assignment(&mut self, raw: &mut RawCommand) -> ParseResult<bool> {
        let start = self.at;
        let is_assignment = self.attempt(|this| {
            if name_len(this.rest()) == 0 {
                return Ok(false);
            }
            while this.peek().is_some_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                this.at += 1;
            }
            if this.eat("[") {
                this.enclosed(b']')?;
            }
            Ok(this.eat("=") || this.eat("+="))
        })?;
        if is_assignment {
            self.budget.spend_words(1)?;
            let mut word = Word::new(&self.since(start).replace("\\\n", ""));
            if self.at_word() {
                let value = self.word()?;
                self.subscripts(&value)?;
                word.text.push_str(&value.text);
            } else {
                self.array(&mut word)?;
            }
            raw.assignments.push(word);
        }
        Ok(is_assignment)
    }

    /// Adds the `(…)` of `name=(…)` to `word`, if it comes next.
    fn array(&mut self, word: &mut Word) -> ParseResult {
        let start = self.at;
        if self.eat("(") {
            self.skip_lines()?;
            while !self.eat(")") {
                let element = self.word()?;
                self.subscripts(&element)?;
                self.skip_lines()?;
            }
            word.push_unknown(self.since(start), Splitting::Alike);
        }
        Ok(())
    }

    fn next_word(&mut self) -> ParseResult<Option<Word>> {
        self.skip_blanks();
        if !self.at_word() {
            return Ok(None);
        }
        Ok(Some(self.word()?))
    }
}
