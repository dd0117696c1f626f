//! The values that an operator types.

use std::time::Duration;

use crate::Json;

pub fn parse_group(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_group = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_group
        .then(|| text.to_owned())
        .ok_or("a group is 8 hexadecimal digits, as the list of errors gives them")
}

pub fn parse_duration(text: &str) -> Result<Duration, retry_grammar::ParseError> {
    retry_grammar::parse_duration(text).map(Duration::from_nanos)
}

pub fn parse_assignment(text: &str) -> Result<(String, Json), String> {
    let (name, value) = text.split_once('=').ok_or("expected an argument's name, `=` and JSON")?;
    let broken =
        |error| format!("the value is not JSON: {error}; text needs quotes, as in 'name=\"text\"'");
    Ok((name.trim().to_owned(), value.parse().map_err(broken)?))
}
