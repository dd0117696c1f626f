//! The values that an operator types. Each error is a plain clause about the text.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use crate::{JobId, Json, State};

pub fn parse_id(text: &str) -> Result<JobId, String> {
    let digits = text.trim().trim_start_matches('#');
    digits.parse().map_err(|_| format!("`{text}` is no job's id, which is a number such as 17"))
}

pub fn parse_number<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    let (lowest, highest) = range.into_inner();
    number.ok_or_else(|| format!("it must be a whole number from {lowest} to {highest}"))
}

pub fn parse_state(text: &str) -> Result<State, String> {
    State::named(&text.to_lowercase()).ok_or_else(|| {
        let names: Vec<&str> = State::ALL.iter().map(|state| state.as_str()).collect();
        format!("`{text}` is not one of {}", names.join(", "))
    })
}

pub fn parse_group(text: &str) -> Result<&str, &'static str> {
    let is_group = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_group
        .then_some(text)
        .ok_or("a group is 8 hexadecimal digits, as the list of errors gives them")
}

pub fn parse_duration(text: &str) -> Result<Duration, retry_grammar::ParseError> {
    retry_grammar::parse_duration(text).map(Duration::from_nanos)
}

/// People type a date or a time of day here, in many ways, so the error says what is wanted.
pub fn parse_age(text: &str) -> Result<Duration, String> {
    parse_duration(text).map_err(|_| {
        format!(
            "`{}` is no length of time; write a number and a unit, such as 90m, 12h or 30d",
            text.trim()
        )
    })
}

pub fn parse_assignment(text: &str) -> Result<(String, Json), String> {
    let (name, value) = text.split_once('=').ok_or("expected an argument's name, `=` and JSON")?;
    let broken =
        |error| format!("the value is not JSON: {error}; text needs quotes, as in 'name=\"text\"'");
    Ok((name.trim().to_owned(), value.parse().map_err(broken)?))
}
