//! Finds the values of fields whose names say that they are secret.

use super::words::{self, count_leading};
use super::{Secrets, http_auth, value};

/// How the name of a secret ends, in lower case and without separators.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "pwd",
    "passphrase",
    "token",
    "secret",
    "secrets",
    "apikey",
    "apikeys",
    "accesskey",
    "accountkey",
    "authkey",
    "encryptionkey",
    "privatekey",
    "secretkey",
    "signingkey",
    "subscriptionkey",
];
/// Headers whose values have spaces, and are secret to the end of the line.
const HEADER_ENDINGS: &[&str] = &["authorization", "cookie"];
/// Words that may follow such an ending: `password_confirmation`, "API key provided".
const TRAILING_WORDS: &[&str] = &["base", "confirmation", "hash", "provided", "string", "value"];
/// A parser's "unexpected token" is a piece of its input, if it is no longer than this.
const LONGEST_SYNTAX_TOKEN: usize = 12;
/// How far before a separator its name is looked for.
const LOOK_BACK: usize = 48;

pub(super) fn find(text: &str, secrets: &mut Secrets) {
    let (mut at, mut is_in_url) = (0, false);
    while at < text.len() {
        let Some(separator) = separator_length(text.as_bytes(), at) else {
            at += 1;
            continue;
        };
        let name = Name::before(&text.as_bytes()[..at]);
        let is_assignment = text.as_bytes()[at] == b'=';
        at += separator;
        // The `Debug` of a `url::Url` lists its parts, from `scheme` to `fragment`.
        let is_url_part = is_in_url && name.ends_with_any(&["username", "query", "fragment"]);
        is_in_url = name.ends_with("scheme") || is_in_url && !name.ends_with("fragment");
        let is_header = name.ends_with_any(HEADER_ENDINGS);
        if !(is_url_part || is_header || name.is_secret(is_assignment)) {
            continue;
        }
        at += count_leading(&text[at..], |byte| byte == b' ' || byte == b'\t');
        if name.ends_with("token") && is_syntax(&text[at..], &name)
            || !is_assignment && continues_sentence(&text[at..])
        {
            continue;
        }
        let scheme = http_auth::scheme_length(text, at);
        let value = value::read(text, at + scheme.unwrap_or(0), is_header && scheme.is_none());
        at = value.end;
        secrets.add(value);
    }
}

/// The length of what stands between a name and its value, if that starts at `at`.
fn separator_length(text: &[u8], at: usize) -> Option<usize> {
    match (&text[..at], &text[at..]) {
        // A path such as `token::Kind`.
        ([.., b':'], [b':', ..]) | (_, [b':', b':', ..]) => None,
        (_, [b'=', b'>' | b'=', b' ' | b'"' | b'\'', ..] | [b':', b'=', b' ', ..]) => Some(2),
        // The last two are a tuple struct: `ApiKey("…")`.
        (_, [b'=' | b':', ..] | [b'(', b'"', ..] | [b'(', b'\\', b'"', ..]) => Some(1),
        // A pair: `("password", "…")`.
        ([before @ .., b'"' | b'\''], [b',', b' ', b'"' | b'\'' | b'\\', ..]) => {
            let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-\"'\\".contains(byte);
            let opening = before.iter().rev().take(LOOK_BACK).find(|byte| !is_in_name(byte));
            (opening == Some(&b'(')).then_some(1)
        }
        _ => None,
    }
}

/// Whether the text after "token:" is what a parser stumbled on.
fn is_syntax(text: &str, name: &Name) -> bool {
    let bytes = text.as_bytes();
    let Some(end) = (0..=LONGEST_SYNTAX_TOKEN).find(|at| words::ends_at(bytes, *at)) else {
        return false;
    };
    let is_quoted_symbol = matches!(bytes[..end], [open @ (b'`' | b'\''), symbol, close, ..]
        if open == close && symbol.is_ascii_punctuation());
    is_quoted_symbol || name.ends_with_any(&["expectedtoken", "unrecognizedtoken"])
}

/// Whether the text after a colon is the next part of a message, as in "no token: permission denied".
fn continues_sentence(text: &str) -> bool {
    let letters = text.bytes().take(LOOK_BACK).take_while(u8::is_ascii_alphabetic).count();
    let (word, rest) = text.split_at(letters);
    let closing = rest.bytes().take(LOOK_BACK).take_while(|it| words::is_closing(*it)).count();
    // `Token` is also a scheme of the `Authorization` header, and `Error {` starts a struct.
    words::is_prose(word)
        && words::ends_at(rest.as_bytes(), closing)
        && !word.eq_ignore_ascii_case("token")
        && !rest.starts_with(" {")
}

/// The letters before a separator, in lower case, so that `X-Api-Key`, `apiKey` and "API key" are alike.
struct Name {
    letters: [u8; LOOK_BACK],
    start: usize,
    end: usize,
}

impl Name {
    fn before(text: &[u8]) -> Self {
        let mut name = Self { letters: [0; LOOK_BACK], start: LOOK_BACK, end: LOOK_BACK };
        for byte in text.iter().rev().take(LOOK_BACK) {
            if byte.is_ascii_alphabetic() {
                name.start -= 1;
                name.letters[name.start] = byte.to_ascii_lowercase();
            } else if !byte.is_ascii_digit() && !b"_- \t\"'`\\]".contains(byte) {
                break;
            }
        }
        name.end -=
            TRAILING_WORDS.iter().find(|word| name.ends_with(word)).map_or(0, |it| it.len());
        name
    }

    fn is_secret(&self, is_assignment: bool) -> bool {
        // `DB_PASS=` is a password, but "second pass: failed" and `bypass=` are not.
        let is_pass = is_assignment && self.ends_with("pass") && !self.ends_with("bypass");
        is_pass || self.ends_with_any(SECRET_ENDINGS)
    }

    fn ends_with(&self, ending: &str) -> bool {
        self.letters[self.start..self.end].ends_with(ending.as_bytes())
    }

    fn ends_with_any(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.ends_with(ending))
    }
}
