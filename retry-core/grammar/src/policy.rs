//! A whole policy on one line, as an environment variable holds it.

use crate::Schedule;
use crate::cursor::{Cursor, parse_all};
use crate::error::{ParseError, Problem};

/// How many calls are allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tries {
    /// This many, the first included.
    Count(u32),
    /// No limit.
    Forever,
}

/// The fields that a policy's text gave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PolicyFields {
    /// `tries`
    pub tries: Option<Tries>,
    /// `backoff`
    pub backoff: Option<Schedule>,
    /// `deadline`, in nanoseconds.
    pub deadline: Option<u64>,
    /// `last_try`, in nanoseconds.
    pub last_try: Option<u64>,
}

/// Parses a count or `forever`.
///
/// # Errors
/// When the text is neither.
pub fn parse_tries(text: &str) -> Result<Tries, ParseError> {
    parse_all(text, tries)
}

/// Parses `tries = 5, backoff = exp(1s), deadline = 30s`.
///
/// # Errors
/// When a field is unknown, repeated or invalid, or there is none.
pub fn parse_policy(text: &str) -> Result<PolicyFields, ParseError> {
    parse_all(text, |cursor| quoted(cursor, fields))
}

fn fields(cursor: &mut Cursor<'_>) -> Result<PolicyFields, ParseError> {
    let mut fields = PolicyFields::default();
    loop {
        let start = *cursor;
        let names = &["tries", "backoff", "deadline", "last_try"];
        let name = cursor.keyword("field", names, crate::OPTION_SYNONYMS)?;
        if !cursor.eat(":") {
            cursor.require("=", "`=` and a value")?;
        }
        let repeated = quoted(cursor, |cursor| {
            Ok(match name {
                "tries" => fields.tries.replace(tries(cursor)?).is_some(),
                "backoff" => fields.backoff.replace(crate::backoff::backoff(cursor)?).is_some(),
                "deadline" => fields.deadline.replace(crate::duration::duration(cursor)?).is_some(),
                _ => fields.last_try.replace(crate::duration::duration(cursor)?).is_some(),
            })
        });
        if repeated.map_err(|error| error.in_field(name))? {
            return Err(start.error(Problem::Repeated));
        }
        let _separator = cursor.eat(",") || cursor.eat(";");
        if cursor.peek_word().is_empty() {
            return Ok(fields);
        }
    }
}

fn quoted<'a, T>(
    cursor: &mut Cursor<'a>,
    read: impl FnOnce(&mut Cursor<'a>) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    let quote = ["\"", "'"].into_iter().find(|quote| cursor.eat(quote));
    let value = read(cursor)?;
    cursor.require(quote.unwrap_or(""), "the closing quote")?;
    Ok(value)
}

fn tries(cursor: &mut Cursor<'_>) -> Result<Tries, ParseError> {
    if cursor.eat_word("forever") {
        return Ok(Tries::Forever);
    }
    cursor.number("a whole number of calls or `forever`", |_| true).map(Tries::Count)
}
