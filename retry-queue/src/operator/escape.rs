//! Escapes stored text, so that it cannot move a terminal's cursor, change colours or reorder a
//! line.

use std::fmt::Write as _;

use serde::Serialize;

pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    // JSON itself escapes only the first 32 control characters. The other unsafe characters can
    // occur only inside its strings, where a `\u` escape is valid.
    Ok(escape(&serde_json::to_string(value)?, |line, unsafe_character| {
        let _ = write!(line, "\\u{:04x}", u32::from(unsafe_character));
    }))
}

/// The text on one line, with escapes for what a terminal would obey.
pub fn printable(text: &str) -> String {
    escape(text, |line, unsafe_character| line.extend(unsafe_character.escape_default()))
}

fn escape(text: &str, write_escape: impl Fn(&mut String, char)) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        let changes_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || changes_layout {
            write_escape(&mut line, character);
        } else {
            line.push(character);
        }
    }
    line
}
