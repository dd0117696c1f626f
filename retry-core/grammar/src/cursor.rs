//! Reads words, numbers and punctuation, skipping the spaces between them.

use crate::error::{ParseError, Problem};

const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
}

/// Runs `read` over all of `text`.
pub(crate) fn parse_all<'a, T>(
    text: &'a str,
    read: impl FnOnce(&mut Cursor<'a>) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(ParseError::new(Problem::Rule("the text is longer than 4 KiB"), 1, ""));
    }
    let mut cursor = Cursor { text, offset: 0 };
    let value = read(&mut cursor)?;
    if cursor.at_end() { Ok(value) } else { Err(cursor.expected("the end of the text")) }
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a str {
        self.text[self.offset..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
    }

    fn peek_while(&self, accept: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|c| !accept(c)).unwrap_or(rest.len())]
    }

    /// Moves past `token`, which must be what comes next.
    pub(crate) fn skip(&mut self, token: &str) {
        self.offset = self.text.len() - self.rest().len() + token.len();
    }

    pub(crate) fn at_end(&self) -> bool {
        self.rest().is_empty()
    }

    pub(crate) fn peek_word(&self) -> &'a str {
        self.peek_while(|c| c.is_alphabetic() || c == '_')
    }

    pub(crate) fn peek_number(&self) -> &'a str {
        self.peek_while(|c| c.is_ascii_digit() || c == '.')
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.skip(token);
        }
        found
    }

    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek_word().eq_ignore_ascii_case(word);
        if found {
            self.skip(word);
        }
        found
    }

    pub(crate) fn require(&mut self, token: &str, what: &'static str) -> Result<(), ParseError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(what)) }
    }

    /// Reads a number that parses as `T` and is `valid`.
    pub(crate) fn number<T: core::str::FromStr>(
        &mut self,
        what: &'static str,
        valid: impl Fn(&T) -> bool,
    ) -> Result<T, ParseError> {
        let digits = self.peek_number();
        let value = digits.parse().ok().filter(valid).ok_or_else(|| self.expected(what))?;
        self.skip(digits);
        Ok(value)
    }

    /// Reads one of `names`, or fails with the nearest.
    pub(crate) fn keyword(
        &mut self,
        what: &'static str,
        names: &'static [&'static str],
        synonyms: &'static [(&'static str, &'static str)],
    ) -> Result<&'static str, ParseError> {
        let word = self.peek_word();
        if let Some(name) = names.iter().find(|name| self.eat_word(name)) {
            return Ok(name);
        }
        let nearest = crate::suggest(word, names, synonyms);
        Err(self.error(Problem::Unknown { what, names, nearest }))
    }

    pub(crate) fn expected(&self, what: &'static str) -> ParseError {
        self.error(Problem::Expected(what))
    }

    /// An error about the next token.
    pub(crate) fn error(&self, problem: Problem) -> ParseError {
        let rest = self.rest();
        let first = &rest[..rest.chars().next().map_or(0, char::len_utf8)];
        let found = [self.peek_word(), self.peek_number()].into_iter().find(|t| !t.is_empty());
        let column = self.text[..self.text.len() - rest.len()].chars().count() + 1;
        ParseError::new(problem, column, found.unwrap_or(first))
    }
}
