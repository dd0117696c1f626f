//! Masks the parts of an error's message that differ between two failures with the same cause.

/// A number after one of these words is an error code. It is kept, because it tells causes apart.
const BEFORE_A_CODE: &[&str] = &[
    "status",
    "statuscode",
    "http",
    "code",
    "error",
    "errno",
    "sqlstate",
    "signal",
    "returned",
    "responded",
    "response",
];
const NAMES_WITH_DIGITS: &[&str] = &[
    "u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "i128", "f32", "f64", "utf-8",
    "utf8",
];
const TOP_LEVEL_DOMAINS: &[&str] = &[
    "com", "org", "net", "io", "dev", "app", "cloud", "internal", "local", "lan", "test",
    "example", "invalid",
];
const MAX_CHARACTERS: usize = 300;

/// The first line, with `#` for each number, id, address, path and quoted value.
pub(super) fn mask(message: &str) -> String {
    let line = message.trim_start().lines().next().unwrap_or_default();
    let (mut masked, mut rest, mut previous) = (String::with_capacity(line.len()), line, "");
    while let Some(first) = rest.chars().next() {
        if first == '"' && is_before_a_value(&masked) {
            rest = after_quoted(&rest[1..]);
            masked.push_str("\"#\"");
        } else if is_separator(first) {
            masked.push(first);
            rest = &rest[first.len_utf8()..];
        } else {
            let word = &rest[..word_length(rest)];
            rest = &rest[word.len()..];
            let name = word.trim_end_matches(['.', ':', '!', '?']);
            masked.push_str(if varies_between_failures(name, previous, rest) { "#" } else { name });
            masked.push_str(&word[name.len()..]);
            previous = name;
        }
        if masked.len() > 4 * MAX_CHARACTERS {
            break;
        }
    }
    // A list of ids is one cause, however long it is.
    while masked.contains("#, #") {
        masked = masked.replace("#, #", "#");
    }
    masked.chars().take(MAX_CHARACTERS).collect()
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "()[]{}<>,;=\"'`".contains(character)
}

/// The length of the next word. A URL counts as one word, although it may contain separators.
fn word_length(text: &str) -> usize {
    let plain = text.find(is_separator).unwrap_or(text.len());
    if text[..plain].contains("://") {
        return text
            .find(|c: char| c.is_whitespace() || ")>\"'`".contains(c))
            .unwrap_or(text.len());
    }
    plain
}

/// Whether the quoted text that follows is input data, to be masked. `relation "users"` names a
/// part of the program, but `string "abc"` and `integer: "abc"` quote its input.
fn is_before_a_value(masked: &str) -> bool {
    masked.ends_with(": ") || masked.ends_with("string ")
}

fn after_quoted(text: &str) -> &str {
    let mut is_escaped = false;
    let ends = |character: char| {
        let ends = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        ends
    };
    text.split_once(ends).map_or("", |(_, rest)| rest)
}

fn varies_between_failures(word: &str, previous: &str, rest: &str) -> bool {
    let is_among =
        |word: &str, list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    if word.contains(|c: char| c.is_ascii_digit()) {
        let is_number = word.bytes().all(|byte| byte.is_ascii_alphanumeric()) && word.len() <= 6;
        let is_status = word.parse().is_ok_and(|status: u16| (400..600).contains(&status))
            && (previous.is_empty()
                || rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase)));
        return !(is_number && is_among(previous, BEFORE_A_CODE)
            || is_status
            || is_among(word, NAMES_WITH_DIGITS));
    }
    let is_host = word.rsplit_once('.').is_some_and(|(_, last)| is_among(last, TOP_LEVEL_DOMAINS));
    let is_path =
        word.len() > 1 && word.starts_with('/') || word.starts_with("./") || word.contains(":\\");
    let is_hex =
        word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_host || is_path || is_hex || word.contains("://") || word.contains('@') && word.contains('.')
}
