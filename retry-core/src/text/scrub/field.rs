//! Finds the values of fields whose names say that they are secret.

use super::words::{self, count_leading};
use super::{Secrets, credentials, http_auth, prose, value};

/// How the name of a secret ends, in lower case and without separators.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "pwd",
    "passphrase",
    "token",
    "bearer",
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
const TRAILING_WORDS: &[&str] = &[
    "base",
    "confirmation",
    "dev",
    "hash",
    "live",
    "prod",
    "production",
    "provided",
    "staging",
    "string",
    "test",
    "value",
];
/// Endings that mark a secret only before a string or a list, so that "second pass: failed" is not
/// masked.
const ENDINGS_BEFORE_QUOTES: &[&str] = &["pass", "tokens"];
/// After "unexpected token", a value up to this long is taken to be a parser's input and not a
/// secret.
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
        let (before, mark) = (&text[..at], text.as_bytes()[at]);
        let name = Name::before(before.as_bytes());
        at += separator;
        // The `Debug` of a `url::Url` lists its parts, from `scheme` to `fragment`.
        let is_url_part = is_in_url && name.ends_with_any(&["username", "query", "fragment"]);
        is_in_url = name.ends_with("scheme") || is_in_url && !name.ends_with("fragment");
        let is_header = name.ends_with_any(HEADER_ENDINGS) && mark != b' ';
        // `Basic("ann", "…")` has its secret second.
        if mark == b'(' && before.ends_with("Basic") {
            at = value::read(text, at - 1, false).end;
            secrets.add(before.len()..at);
            continue;
        }
        if !(is_url_part || is_header || name.is_secret(before, mark, &text[at..]))
            || mark == b':' && is_host_and_port(before, &text[at..])
        {
            continue;
        }
        at += count_leading(&text[at..], |byte| byte == b' ' || byte == b'\t');
        if name.ends_with("token") && is_syntax(&text[at..], &name)
            || mark != b'=' && prose::continues_sentence(before, &text[at..])
        {
            continue;
        }
        let has_token_scheme =
            !is_header && text[at..].starts_with("Token ") && !text[at..].starts_with("Token {");
        let scheme =
            http_auth::scheme_length(text, at).or(has_token_scheme.then_some("Token ".len()));
        let value = value::read(text, at + scheme.unwrap_or(0), is_header && scheme.is_none());
        at = value.end;
        secrets.add(value);
    }
}

/// As in `vault-secret:8200` and `http://token:80`.
fn is_host_and_port(before: &str, after: &str) -> bool {
    let last_mark = before.bytes().rev().take(LOOK_BACK).find(|byte| !byte.is_ascii_alphanumeric());
    matches!(last_mark, Some(b'-' | b'.' | b'/')) && credentials::starts_with_port(after)
}

/// The length of what stands between a name and its value, if that starts at `at`.
fn separator_length(text: &[u8], at: usize) -> Option<usize> {
    match (&text[..at], &text[at..]) {
        // A path such as `token::Kind`.
        ([.., b':'], [b':', ..]) | (_, [b':', b':', ..]) => None,
        (_, [b'=', b'>' | b'=', b' ' | b'"' | b'\'', ..] | [b':', b'=', b' ', ..]) => Some(2),
        // The last three are structs: `ApiKey("…")` and `ApiKey { … }`.
        (_, [b'=' | b':', ..] | [b'(', b'"', ..] | [b'(', b'\\', b'"', ..])
        | ([.., b'a'..=b'z'], [b' ', b'{', b' ' | b'\n', ..]) => Some(1),
        // A pair: `("password", "…")`, or `["password", "…"]` in a list of pairs.
        (
            [before @ .., b'"' | b'\''],
            [b',', b' ', b'"' | b'\'' | b'\\', ..] | [b',', b'"' | b'\\', ..],
        ) => {
            let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-\"'\\".contains(byte);
            let name = before.iter().rev().take(LOOK_BACK).take_while(is_in_name).count();
            let opens_pair = matches!(
                before[..before.len() - name],
                [.., b'(']
                    | [.., b'[', b'[']
                    | [.., b']', b',', b'[']
                    | [.., b']', b',', b' ', b'[']
            );
            opens_pair.then_some(1)
        }
        _ => None,
    }
}

/// Whether the text after "token:" is a syntax token from a parser's error, and not a secret.
fn is_syntax(text: &str, name: &Name) -> bool {
    let is_from_parser = name.ends_with_any(&["expectedtoken", "unrecognizedtoken"]);
    let bytes = text.as_bytes();
    let Some(end) = (0..=LONGEST_SYNTAX_TOKEN).find(|at| words::ends_at(bytes, *at)) else {
        return false;
    };
    let is_quoted_symbol = matches!(bytes[..end], [open @ (b'`' | b'\''), symbol, close, ..]
        if open == close && symbol.is_ascii_punctuation());
    is_quoted_symbol || is_from_parser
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
            } else if *byte == b',' && name.letters[name.start..] == *b"value" {
                // `"name": "password", "value": "…"` reads as `password_value`.
            } else if !byte.is_ascii_digit() && !b"_- \t\"'`\\]".contains(byte) {
                break;
            }
        }
        name.end -=
            TRAILING_WORDS.iter().find(|word| name.ends_with(word)).map_or(0, |it| it.len());
        name
    }

    /// `mark` is the first byte of the separator, which stands between `before` and `after`.
    fn is_secret(&self, before: &str, mark: u8, after: &str) -> bool {
        let is_quoted =
            after.strip_prefix(' ').unwrap_or(after).starts_with(['"', '\'', '[', '\\']);
        let is_by_context = match mark {
            b'=' => self.ends_with("pass") || before.ends_with("_KEY"),
            _ => is_quoted && self.ends_with_any(ENDINGS_BEFORE_QUOTES),
        };
        is_by_context && !self.ends_with("bypass") || self.ends_with_any(SECRET_ENDINGS)
    }

    fn ends_with(&self, ending: &str) -> bool {
        self.letters[self.start..self.end].ends_with(ending.as_bytes())
    }

    fn ends_with_any(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.ends_with(ending))
    }
}
