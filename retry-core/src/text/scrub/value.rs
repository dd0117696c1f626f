//! Finds where a field's value starts and ends. A quote or a bracket that is never closed reaches to the
//! end of the text, which may have been cut off.

use core::ops::Range;

use super::words::{self, count_leading};

/// How far ahead the `;` after a value with spaces, or the bracket after a type's name, is looked for.
const LOOK_AHEAD: usize = 64;

/// The value at `at`, without its quotes and any `Some(…)`. Unquoted, it is one word or a whole line.
pub(super) fn read(text: &str, mut at: usize, is_whole_line: bool) -> Range<usize> {
    while let Some(wrapper) = ["Some(", "String("].iter().find(|it| text[at..].starts_with(**it)) {
        at += wrapper.len();
        // `{:#?}` breaks the line here, and inside a string the break is an escaped `n`.
        let escapes = count_leading(&text[at..], |byte| byte == b'\\');
        if escapes > 0 && text[at + escapes..].starts_with("n ") {
            at += escapes + 1;
        }
        at += count_leading(&text[at..], |byte| byte.is_ascii_whitespace());
    }
    // The prefix of a byte string.
    let prefix = usize::from(text[at..].starts_with('b'));
    if let Some(inside) = quoted(text, at + prefix) {
        return inside;
    }
    let rest = &text[at..];
    if is_whole_line {
        let line = rest.split(['\n', '\r']).next().unwrap_or_default();
        return at..at + line.len();
    }
    let group = bracketed_length(rest).unwrap_or(0);
    at..at + group + unquoted_length(&rest[group..])
}

pub(super) fn quoted_or_word(text: &str, at: usize) -> Range<usize> {
    quoted(text, at).unwrap_or_else(|| at..at + words::trim(words::first(&text[at..])).len())
}

/// The inside of the string that opens at `at`, if one does.
fn quoted(text: &str, at: usize) -> Option<Range<usize>> {
    // A string inside another has its quotes escaped: by 1 backslash, then by 3, then by 7.
    let escapes = text[at..].bytes().take(15).take_while(|byte| *byte == b'\\').count();
    let bytes = text.as_bytes();
    let quote = *bytes.get(at + escapes).filter(|byte| b"\"'`".contains(byte))?;
    let start = at + escapes + 1;
    let (mut end, mut backslashes) = (start, 0);
    while let Some(&byte) = bytes.get(end) {
        if byte == quote && backslashes % (2 * escapes + 2) == escapes {
            match bytes.get(end + 1) {
                // SQL and connection strings escape a quote by doubling it.
                Some(next) if *next == quote && escapes == 0 => end += 1,
                // Whoever wrote the message did not escape the value.
                Some(next) if next.is_ascii_alphanumeric() => {}
                _ => return Some(start..end - escapes),
            }
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        end += 1;
    }
    Some(start..text.len())
}

/// The length of the list, object or struct that `text` starts with: `[1, 2]`, `Key { id: 1 }`.
fn bracketed_length(text: &str) -> Option<usize> {
    let name = text.bytes().take(LOOK_AHEAD).take_while(u8::is_ascii_alphanumeric).count();
    let is_type = text.starts_with(|first: char| first.is_ascii_uppercase());
    let mut at = match text.as_bytes()[name..] {
        [b'[' | b'{' | b'(', ..] if name == 0 || is_type => name,
        [b' ', b'{', ..] if is_type => name + 1,
        _ => return None,
    };
    let mut depth = 0_usize;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'[' | b'{' | b'(' => depth += 1,
            b']' | b'}' | b')' if depth == 1 => return Some(at + 1),
            b']' | b'}' | b')' => depth -= 1,
            b'"' | b'\'' | b'\\' => {
                if let Some(inside) = quoted(text, at) {
                    let escapes = inside.start - at - 1;
                    at = inside.end + escapes;
                }
            }
            _ => {}
        }
        at += 1;
    }
    Some(text.len())
}

/// An unquoted value ends with its word, or where the next field starts.
fn unquoted_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let starts_next_field = |at: usize| match bytes[at..] {
        [b',', b'"', ..] | [b',', b'\\', b'"', ..] => true,
        [b'&' | b';' | b',', ..] => words::starts_with_parameter(&text[at + 1..]),
        _ => false,
    };
    let end = (0..text.len()).find(|at| words::ends_at(bytes, *at) || starts_next_field(*at));
    let word = &text[..end.unwrap_or(text.len())];
    let trimmed = words::trim(word);
    if trimmed.len() < word.len() || word.is_empty() || !text[word.len()..].starts_with(' ') {
        return trimmed.len();
    }
    // In `Password=two words;Server=db`, only the `;` ends the value.
    let ahead = &bytes[word.len()..];
    let stop = ahead.iter().take(LOOK_AHEAD).position(|byte| b";=:,\n".contains(byte));
    let ends_field = |stop: &usize| ahead[*stop] == b';' && ahead.get(stop + 1) != Some(&b' ');
    word.len() + stop.filter(ends_field).unwrap_or(0)
}
